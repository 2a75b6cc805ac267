"""The passes that turn a blueprint into the moments of each candidate design."""

from lrcli.data.dataset import Dataset
from lrcli.data.gathering import row_moments, summed_moments
from lrcli.data.moments import Moments
from lrcli.data.tally import Tally
from lrcli.design.design import Design
from lrcli.design.frame import Frame
from lrcli.estimators.base import too_few_rows
from lrcli.estimators.registry import scale_rule
from lrcli.notes import Notes
from lrcli.spec.commands import FitSpec
from lrcli.workflows.preparing import receipt
from lrcli.workflows.preparing.blueprint import Blueprint
from lrcli.workflows.preparing.survey import has_high_powers, plan_splits, sample_training, survey

_ALWAYS_PRECISE_TERMS = 150  # a small table with no more terms gets every digit, as it is cheap
_MANY_COLUMNS = 300


def gather_moments(
    spec: FitSpec, blueprint: Blueprint, dataset: Dataset, notes: Notes
) -> tuple[Tally, dict[str, Moments]]:
    """By the label of each design. They are summed precisely if plain precision will not do."""
    plan_splits(spec, blueprint, dataset)
    sample, is_fair = sample_training(dataset, blueprint, spec.seed)
    drafts, with_extremes = _drafts(blueprint, dataset, sample), scale_rule(spec).kind == "minmax"
    needs_rows = not (spec.penalised or spec.min_norm)
    # Counting the rows costs far less than the cross-products of thousands of columns.
    columns = min(draft.size_on(sample) for draft in drafts)
    may_be_wide = columns > max(len(sample), _MANY_COLUMNS, (dataset.table.estimated_rows or 0) / 4)
    is_wide = may_be_wide and (rows := dataset.count()) < columns
    if is_wide and needs_rows:
        raise too_few_rows(columns, rows)
    if in_row_space := is_wide and spec.is_always_penalised and not spec.descends:
        tally, moments = row_moments(dataset, drafts)
    else:
        is_cheap = (
            dataset.table.is_all_head and drafts[-1].encoder.width(sample) <= _ALWAYS_PRECISE_TERMS
        )
        precise = is_cheap or has_high_powers(blueprint.products)
        tally, moments = summed_moments(dataset, drafts, sample, precise, with_extremes)
    receipt.account_for_input(tally, dataset, spec, notes)
    receipt.note_serial_dates(moments[-1].design, notes)
    receipt.note_leaks(moments[-1].design, sample, notes)
    smallest = min(len(each.design.columns) for each in moments)
    if needs_rows and smallest > tally.fates["used"]:
        raise too_few_rows(smallest, tally.fates["used"])
    if not in_row_space and any(each.problem.least_squares.needs_precision for each in moments):
        if not is_fair and any(term.multiplies_centred for term in drafts[-1].terms):
            dataset.expect_more_passes()  # the centres of an odd head may be the cause
            drafts = _drafts(blueprint, dataset, survey(dataset, spec.seed)[0])
        moments = summed_moments(dataset, drafts, sample, True, with_extremes)[1]
    return tally, dict(zip(blueprint.candidates, moments))


def _drafts(blueprint: Blueprint, dataset: Dataset, sample: Frame) -> list[Design]:
    variables = dataset.rule.variables
    return [
        Design.learn(
            blueprint.target, terms, blueprint.intercept, sample, variables, blueprint.weights
        )
        for terms in blueprint.candidates.values()
    ]
