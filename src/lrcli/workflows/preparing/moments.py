"""The passes that turn blueprints into the moments of each candidate design."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from lrcli.data.dataset import Dataset
from lrcli.data.gathering import Drafts, row_moments, summed_moments
from lrcli.data.moments import Moments
from lrcli.data.rows import RowRule
from lrcli.data.tally import Tally
from lrcli.design.design import Design
from lrcli.design.frame import Frame
from lrcli.estimators.base import too_few_rows
from lrcli.estimators.registry import scale_rule
from lrcli.notes import Notes
from lrcli.spec.fit import FitSpec
from lrcli.workflows.preparing import receipt
from lrcli.workflows.preparing.blueprint import Blueprint
from lrcli.workflows.preparing.survey import has_high_powers, plan_splits, sample_training, survey

_ALWAYS_PRECISE_TERMS = 150  # a small table with no more terms gets every digit, as it is cheap
_MANY_COLUMNS = 300


class Task(NamedTuple):
    """One model to fit."""

    spec: FitSpec
    blueprint: Blueprint
    notes: Notes


class Gathered(NamedTuple):
    rule: RowRule
    tally: Tally
    sample: Frame
    designs: dict[str, Moments]  # by label


@dataclass
class _Plan:
    task: Task
    drafts: Drafts
    is_fair: bool  # the sample stands for the whole table
    in_row_space: bool
    precise: bool
    found: tuple[Tally, list[Moments]] | None = None

    def shares_pass_with(self, other: "_Plan") -> bool:
        rule = self.drafts.rule
        is_alike = self.precise == other.precise and rule.folds == other.drafts.rule.folds
        return is_alike and not (self.in_row_space or rule.effects)


def gather_moments(tasks: Sequence[Task], dataset: Dataset) -> list[Gathered]:
    """The tasks share a pass where they can. Plain precision is redone if it will not do."""
    centres: dict[str, float] = {}
    plans = [_plan(task, dataset, centres) for task in tasks]
    with_extremes = scale_rule(tasks[0].spec).kind == "minmax"
    for plan in plans:
        dataset.rule = plan.drafts.rule
        if dataset.rule.effects:
            from lrcli.data.absorbed import absorbed_moments  # which loads SciPy

            tally, moments = absorbed_moments(dataset, plan.drafts.designs[0])
            plan.found, plan.drafts = (tally, [*moments]), plan.drafts._replace(rule=dataset.rule)
        elif plan.in_row_space:
            plan.found = row_moments(dataset, plan.drafts.designs)
        elif plan.found is None:
            alike = [other for other in plans if other.shares_pass_with(plan)]
            models = [other.drafts for other in alike]
            for other, found in zip(
                alike, summed_moments(dataset, models, plan.precise, with_extremes)
            ):
                other.found = found
    return [_finished(plan, dataset, with_extremes) for plan in plans]


def _plan(task: Task, dataset: Dataset, centres: dict[str, float]) -> _Plan:
    spec, blueprint, _ = task
    dataset.rule = blueprint.rule
    plan_splits(spec, blueprint, dataset)
    sample, is_fair = sample_training(dataset, blueprint, spec.seed)
    designs = drafted(blueprint, dataset, sample, centres)
    for design in designs:
        centres |= design.centres
    # Counting the rows costs far less than the cross-products of thousands of columns.
    columns = min(design.size_on(sample) for design in designs)
    may_be_wide = columns > max(len(sample), _MANY_COLUMNS, (dataset.estimated_rows or 0) / 4)
    is_wide = may_be_wide and (rows := dataset.count()) < columns
    if is_wide and _needs_rows(spec):
        raise too_few_rows(columns, rows)
    is_cheap = dataset.is_small and designs[-1].encoder.width(sample) <= _ALWAYS_PRECISE_TERMS
    return _Plan(
        task,
        Drafts(designs, dataset.rule, sample),
        is_fair,
        in_row_space=is_wide
        and spec.is_always_penalised
        and not (spec.descends or blueprint.is_structural),
        precise=is_cheap or has_high_powers(blueprint.products),
    )


def _needs_rows(spec: FitSpec) -> bool:
    return not (spec.penalised or spec.min_norm or spec.bayes or spec.select)


def _finished(plan: _Plan, dataset: Dataset, with_extremes: bool) -> Gathered:
    assert plan.found is not None
    spec, blueprint, notes = plan.task
    designs, rule, sample = plan.drafts
    tally, moments = plan.found
    dataset.rule = rule
    receipt.account_for_input(tally, dataset, blueprint, notes)
    smallest = min(len(each.design.columns) for each in moments)
    if _needs_rows(spec) and smallest > tally.fates["used"]:
        raise too_few_rows(smallest, tally.fates["used"])
    if not (plan.in_row_space or rule.effects) and any(
        m.problem.least_squares.needs_precision for m in moments
    ):
        if not plan.is_fair and any(term.multiplies_centred for term in designs[-1].terms):
            dataset.expect_more_passes()  # the centres of an odd head may be the cause
            designs = drafted(blueprint, dataset, survey(dataset, spec.seed)[0])
        again = Drafts(designs, dataset.rule, sample)
        moments = summed_moments(dataset, [again], True, with_extremes)[0][1]
    if blueprint.instruments:
        moments = [
            replace(
                m, design=m.design.with_instruments(blueprint.instrumented, blueprint.instruments)
            )
            for m in moments
        ]
    return Gathered(dataset.rule, tally, sample, dict(zip(blueprint.candidates, moments)))


def drafted(
    blueprint: Blueprint, dataset: Dataset, sample: Frame, centres: Mapping[str, float] = {}
) -> list[Design]:
    target, intercept, variables = blueprint.target, blueprint.intercept, dataset.rule.variables
    return [
        Design.learn(
            target,
            terms,
            intercept,
            sample,
            variables,
            blueprint.weights,
            centres,
            blueprint.rule.effects,
        )
        for terms in blueprint.candidates.values()
    ]
