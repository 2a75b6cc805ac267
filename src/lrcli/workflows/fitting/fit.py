"""fit: from a Spec and a table to a Model, its test figures and its notes."""

from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from lrcli.core.problem import Problem
from lrcli.design.design import Design
from lrcli.errors import DataError, UsageError
from lrcli.io.table import Table
from lrcli.model import Descent, Method, Model, RowCounts
from lrcli.notes import Notes
from lrcli.spec.commands import FitSpec
from lrcli.workflows.cluster import open_passes
from lrcli.workflows.fitting import testing
from lrcli.workflows.fitting.choosing import Contender, choose, contenders_for, score
from lrcli.workflows.fitting.descend import descend, rerun_on_fold
from lrcli.workflows.fitting.results import Candidate, FitResult, TestResult
from lrcli.workflows.fitting.statistics import coefficient_table, dependency_checks, fit_statistics
from lrcli.workflows.fitting.summarise import described, summarise
from lrcli.workflows.fitting.trained import Trained
from lrcli.workflows.fitting.uncertainty import infer
from lrcli.workflows.fitting.validation import k_fold
from lrcli.workflows.passes import Passes, Progress, no_progress
from lrcli.workflows.preparing import receipt
from lrcli.workflows.preparing.blueprint import Blueprint, Drafter
from lrcli.workflows.preparing.survey import has_high_powers, plan_training, sample_training
from lrcli.workflows.preparing.tally import Tally
from lrcli.workflows.solve import Solver, too_few_rows

_ALWAYS_PRECISE_TERMS = 150  # a small table with no more terms gets every digit, as it is cheap
_LANDSCAPE_TERMS = 50  # an exact fit with no more terms can still be plotted as descent


class _FoundTotals(Exception):
    """A last row turned out to be the sum of the others, so the fit starts again without it."""


def fit(spec: FitSpec, data: Any = None, progress: Progress = no_progress) -> FitResult:
    """`data` is a DataFrame to fit in place of the Spec's files."""
    if data is None and not spec.data:
        raise UsageError("Give the data to fit: files, globs, or - for stdin.")
    table = Table(spec.data if data is None else data, spec)
    with closing(open_passes(spec, progress)) as passes, np.errstate(all="ignore"):
        try:
            return _fit(spec, table, passes)
        except _FoundTotals:
            return _fit(spec, table, passes)


def _fit(spec: FitSpec, table: Table, passes: Passes) -> FitResult:
    notes = Notes()
    blueprint = Drafter(spec, table, passes, notes).draft(spec.weights, spec.cluster)
    trained, tally, problems = _train(spec, blueprint, table, passes, notes)
    groups = [contenders_for(label, *pair, spec) for label, pair in problems.items()]
    chosen, candidates = (
        choose(groups, trained, notes) if spec.chooses_model else (groups[0][0], [])
    )
    model, rates = _solve(chosen, trained, blueprint, notes)
    test, test_rows = _test(model, chosen, trained, notes)
    read, used = tally.fates["read"], tally.fates["used"]
    rows = RowCounts(read, used, test_rows, read - used - (test_rows if spec.test_size else 0))
    model = replace(model, rows=rows)
    return FitResult(model, test, candidates or rates, notes, blueprint.target_guess, table)


def _train(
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
        raise _FoundTotals
    receipt.account_for_rows(tally, table, spec, notes)
    receipt.refuse_late_numbers(tally, table, spec.categorical)
    receipt.account_for_levels(tally, table, notes)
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


def _solve(
    chosen: Contender, trained: Trained, blueprint: Blueprint, notes: Notes
) -> tuple[Model, list[Candidate]]:
    spec, solver = trained.spec, trained.solver
    design, problem, penalty = chosen.design, chosen.problem, chosen.penalty
    rank = problem.least_squares.rank
    if not chosen.is_solvable(solver):
        raise too_few_rows(problem.size, problem.rows)
    if not rank:
        raise DataError("Every term is zero in every row, so there is nothing to fit.")
    landscape, descent, rates = None, None, list[Candidate]()
    if spec.descends or (problem.size <= _LANDSCAPE_TERMS and not penalty.lasso):
        landscape = solver.landscape(problem, penalty.ridge)
    if landscape and spec.descends:
        estimate, descent, rates = descend(chosen, landscape, trained, notes)
    else:
        estimate = solver.estimates(problem, [penalty])[0]
    is_least_squares = not penalty and (descent is None or descent.gap_to_exact <= 1e-8)
    is_unique = estimate.active.sum() == rank
    found = None
    if not penalty and is_unique and (descent is None or descent.converged):
        found = infer(chosen, trained, blueprint.cluster, notes)
    elif penalty:
        notes.add("A penalised fit is biased on purpose, so it has no standard errors or p-values.")
    elif descent and not descent.converged:
        notes.add("An unconverged fit has no standard errors or p-values.")
    else:
        notes.add(
            f"The {problem.size} terms span {rank} dimensions. These are the smallest coefficients "
            "that fit best, and have no standard errors."
        )
    if not estimate.active.all():
        receipt.note_dependencies(design, problem, notes)
    if not design.intercept:
        shift = "" if solver.scale == "none" else " Scaling divides, and does not shift."
        notes.add(f"With no intercept, R² is uncentred: it compares the fit with zero.{shift}")
    errors = found.description if found else "none"
    model = Model(
        rows=RowCounts(0, problem.rows, 0, 0),
        method=Method(solver.scale, penalty.ridge, penalty.lasso, errors, spec.level),
        coefficients=coefficient_table(chosen, estimate, found, trained),
        fit=fit_statistics(chosen, estimate, is_least_squares, found, trained),
        descent=descent,
        design=design,
        working=estimate.working,
        deviations=problem.deviations,
        dependencies=dependency_checks(problem)[: 0 if estimate.active.all() else None],
        uncertainty=found.uncertainty if found else None,
        landscape=landscape,
    )
    return model, rates


def _test(
    model: Model, chosen: Contender, trained: Trained, notes: Notes
) -> tuple[TestResult | None, int]:
    spec = trained.spec
    if spec.test or spec.test_size:
        return testing.held_out(model, trained, notes)
    if spec.cv == 0:
        return None, 0
    obstacle = "the rows are too few for this model"
    if model.descent and not model.descent.converged:
        obstacle = _validate_descent(model.descent, chosen, trained) or obstacle
    elif not spec.chooses_model:
        score([[chosen]], trained)
    if chosen.score is None:
        notes.add(f"Skipped cross-validation: {obstacle}.")
    return testing.cross_validated(chosen, trained, notes), 0


def _validate_descent(descent: Descent, chosen: Contender, trained: Trained) -> str | None:
    """Score an unfinished descent as it is. Returns what may have stood in the way."""
    chosen.score = None
    if descent.batch_size or trained.spec.cv == "loo":
        return "this descent would have to be rerun on the rows; --test-size tests it"
    if not trained.can_validate:
        return None
    fitter = partial(rerun_on_fold, descent, chosen, trained)
    chosen.score = k_fold(trained, chosen.design, chosen.problem, fitter)[0]
    return "some fold has too few rows, or diverges at this rate"
