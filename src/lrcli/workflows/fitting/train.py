"""The passes that turn a blueprint into a Problem for each candidate design."""

from lrcli.core.problem import Problem
from lrcli.data.dataset import Dataset
from lrcli.data.tally import Tally
from lrcli.design.design import Design
from lrcli.design.frame import Frame
from lrcli.notes import Notes
from lrcli.spec.commands import FitSpec
from lrcli.workflows.fitting.summarise import Folded, described, summarise
from lrcli.workflows.fitting.trained import Trained
from lrcli.workflows.preparing import receipt
from lrcli.workflows.preparing.blueprint import Blueprint
from lrcli.workflows.preparing.survey import has_high_powers, plan_splits, sample_training, survey
from lrcli.workflows.solve import Solver, too_few_rows

_ALWAYS_PRECISE_TERMS = 150  # a small table with no more terms gets every digit, as it is cheap
_MANY_COLUMNS = 1000


def train(
    spec: FitSpec, blueprint: Blueprint, dataset: Dataset, notes: Notes
) -> tuple[Trained, Tally, dict[str, tuple[Design, Folded, Problem]]]:
    """Read the training rows into a summary, precisely if plain precision will not do."""
    with_extremes = Solver.of(spec).scale == "minmax"
    plan_splits(spec, blueprint, dataset)
    sample, is_fair = sample_training(dataset, blueprint, spec.seed)
    drafts = _drafts(blueprint, dataset, sample)
    is_cheap = (
        dataset.table.is_all_head and drafts[-1].encoder.width(sample) <= _ALWAYS_PRECISE_TERMS
    )
    if not (spec.penalised or spec.min_norm):
        _refuse_too_few_rows(
            dataset,
            min(draft.intercept + sum(not t.categories for t in draft.terms) for draft in drafts),
            len(sample),
        )
    precise = is_cheap or has_high_powers(blueprint.products)
    tally, folded = summarise(dataset, drafts, sample, precise, with_extremes)
    receipt.account_for_input(tally, dataset, spec, notes)
    designs = [described(draft, tally) for draft in drafts]
    receipt.note_serial_dates(designs[-1], notes)
    receipt.note_leaks(designs[-1], sample, notes)
    smallest = min(len(design.columns) for design in designs)
    if smallest > tally.fates["used"] and not (spec.penalised or spec.min_norm):
        raise too_few_rows(smallest, tally.fates["used"])
    problems = [each.problem(design) for each, design in zip(folded, designs)]
    if any(problem.least_squares.needs_precision for problem in problems):
        if not is_fair and any(term.multiplies_centred for term in drafts[-1].terms):
            dataset.expect_more_passes()  # the centres of an odd head may be the cause
            drafts = _drafts(blueprint, dataset, survey(dataset, spec.seed)[0])
            designs = [described(draft, tally) for draft in drafts]
        folded = summarise(dataset, drafts, sample, True, with_extremes)[1]
        problems = [each.problem(design) for each, design in zip(folded, designs)]
    trained = Trained(spec, dataset, tally.log_weights)
    return trained, tally, dict(zip(blueprint.candidates, zip(designs, folded, problems)))


def _refuse_too_few_rows(dataset: Dataset, columns: int, known_rows: int) -> None:
    """Counting the rows costs far less than the cross-products of thousands of columns."""
    if columns > max(known_rows, _MANY_COLUMNS) and (rows := dataset.count()) < columns:
        raise too_few_rows(columns, rows)


def _drafts(blueprint: Blueprint, dataset: Dataset, sample: Frame) -> list[Design]:
    variables = dataset.rule.variables
    return [
        Design.learn(
            blueprint.target, terms, blueprint.intercept, sample, variables, blueprint.weights
        )
        for terms in blueprint.candidates.values()
    ]
