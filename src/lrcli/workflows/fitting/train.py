"""The passes that turn a blueprint into a Problem for each candidate design."""

from functools import partial

from lrcli.core.problem import Problem
from lrcli.design.design import Design
from lrcli.io.table import Table
from lrcli.notes import Notes
from lrcli.spec.commands import FitSpec
from lrcli.workflows.fitting.summarise import described, summarise
from lrcli.workflows.fitting.trained import Trained
from lrcli.workflows.passes import Passes
from lrcli.workflows.preparing import receipt
from lrcli.workflows.preparing.blueprint import Blueprint
from lrcli.workflows.preparing.survey import has_high_powers, plan_training, sample_training
from lrcli.workflows.preparing.tally import Tally
from lrcli.workflows.solve import Solver, too_few_rows

_ALWAYS_PRECISE_TERMS = 150  # a small table with no more terms gets every digit, as it is cheap


def train(
    spec: FitSpec, blueprint: Blueprint, table: Table, passes: Passes, notes: Notes
) -> tuple[Trained, Tally, dict[str, tuple[Design, Problem]]]:
    """Read the training rows into a summary, precisely if plain precision will not do."""
    solver = Solver.of(spec)
    training = plan_training(spec, blueprint, table, passes)
    training, sample = sample_training(training, blueprint, table, passes, spec.seed)
    drafts = [
        Design.learn(
            blueprint.target,
            terms,
            blueprint.intercept,
            sample,
            training.variables,
            blueprint.weights,
        )
        for terms in blueprint.candidates.values()
    ]
    read = partial(
        summarise, training, drafts, table, passes, with_extremes=solver.scale == "minmax"
    )
    is_cheap = table.is_all_head and drafts[-1].encoder.width(sample) <= _ALWAYS_PRECISE_TERMS
    found = read(precise=is_cheap or has_high_powers(blueprint.products))
    tally = found.tally
    if tally.totals_rows and not table.closing_totals and not spec.keep_totals:
        table.closing_totals = tally.totals_rows
        return train(spec, blueprint, table, passes, notes)  # again, without those rows
    receipt.account_for_input(tally, table, spec, notes)
    designs = [described(draft, tally) for draft in drafts]
    receipt.note_serial_dates(designs[-1], notes)
    receipt.note_leaks(designs[-1], sample, notes)
    smallest = min(len(design.columns) for design in designs)
    if smallest > tally.fates["used"] and not (spec.penalised or spec.min_norm):
        raise too_few_rows(smallest, tally.fates["used"])
    folded = found.folded
    assert folded is not None
    problems = [folded.problem(design) for design in designs]
    if any(problem.least_squares.needs_precision for problem in problems):
        folded = read(precise=True).folded
        assert folded is not None
        problems = [folded.problem(design) for design in designs]
    trained = Trained(spec, table, passes, training, folded, tally.log_weights)
    return trained, tally, dict(zip(blueprint.candidates, zip(designs, problems)))
