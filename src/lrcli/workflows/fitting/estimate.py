"""Solving the chosen problem, and assembling the Model."""

import numpy as np

from lrcli.errors import DataError
from lrcli.model import Method, Model, RowCounts
from lrcli.notes import Notes
from lrcli.workflows.fitting.choosing import Contender
from lrcli.workflows.fitting.descend import descend
from lrcli.workflows.fitting.results import Candidate
from lrcli.workflows.fitting.statistics import coefficient_table, dependency_checks, fit_statistics
from lrcli.workflows.fitting.trained import Trained
from lrcli.workflows.fitting.uncertainty import infer
from lrcli.workflows.preparing import receipt
from lrcli.workflows.preparing.blueprint import Blueprint
from lrcli.workflows.solve import too_few_rows

_LANDSCAPE_TERMS = 50  # an exact fit with no more terms can still be plotted as descent


def estimate_model(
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
        dependencies=np.empty((0, problem.size))
        if estimate.active.all()
        else dependency_checks(problem),
        uncertainty=found.uncertainty if found else None,
        landscape=landscape,
    )
    return model, rates
