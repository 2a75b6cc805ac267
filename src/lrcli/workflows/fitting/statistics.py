"""A solved problem's two tables: one row per term, and one for the whole fit."""

import math

import numpy as np

from lrcli.core import inference
from lrcli.core.arrays import Floats
from lrcli.core.distributions import f_tail, t_quantile, t_tails
from lrcli.core.inference import FitStatistics, finite
from lrcli.core.problem import Estimate, Problem
from lrcli.model import Coefficient
from lrcli.workflows.fitting.choosing import Contender
from lrcli.workflows.fitting.trained import Trained
from lrcli.workflows.fitting.uncertainty import Inference


def coefficient_table(
    chosen: Contender, estimate: Estimate, found: Inference | None, trained: Trained
) -> tuple[Coefficient, ...]:
    problem, raw = chosen.problem, estimate.raw
    blank = np.full(len(raw), np.nan)
    solver = trained.solver
    scaled = blank if solver.scale == "none" else solver.scaling(problem).to_scaled(raw)
    errors = t = p_values = margins = inflation = blank
    if found:
        errors, df = found.std_errors, found.uncertainty.df
        t = np.where(errors > 0, raw / errors, np.nan)
        p_values = np.array([t_tails(x, df) if math.isfinite(x) else x for x in t.tolist()])
        margins = errors * t_quantile(trained.spec.level, df)
    if (estimate.active == problem.least_squares.kept).all():
        sizes = (
            problem.deviations if problem.intercept else np.hypot(problem.deviations, problem.means)
        )
        unit_errors = inference.row_norms(problem.raw_whitener)
        inflation = np.where(sizes > 0, (unit_errors * sizes) ** 2 * problem.weight, np.nan)
    table = np.column_stack(
        [raw, scaled, errors, t, p_values, raw - margins, raw + margins, inflation]
    )
    table[~estimate.active] = np.nan
    return tuple(
        Coefficient(column.name, *map(finite, row))
        for column, row in zip(chosen.design.columns, (table + 0.0).tolist())
    )


def fit_statistics(
    chosen: Contender,
    estimate: Estimate,
    is_least_squares: bool,
    found: Inference | None,
    trained: Trained,
) -> FitStatistics:
    problem, penalty = chosen.problem, chosen.penalty
    solution, rows = problem.least_squares, problem.rows
    size: float = solution.rank
    if is_least_squares:
        rss = solution.rss
        explained = float((solution.effects[problem.intercept :] ** 2).sum())
        r_squared = explained / (explained + rss) if explained + rss else None
    else:
        rss = max(float(problem.rss(estimate.working[:, None])[0]), solution.rss)
        r_squared = inference.r_squared(rss, problem.total_squares(centred=problem.intercept))
    if penalty:
        scaled = trained.solver.scaling(problem).to_scaled(estimate.raw)
        size = trained.solver.penalised(problem).effective_size(penalty, scaled)
    df = rows - size
    has_df = df > 1e-6
    likelihood = inference.log_likelihood(rss, rows, trained.log_weights)
    deviance = -2 * likelihood if likelihood is not None and is_least_squares else math.nan
    adjusted = None
    if has_df and r_squared is not None:
        adjusted = 1 - (1 - r_squared) * (rows - problem.intercept) / df
    f = finite(found.f) if found else None
    p_value = None
    if found and f is not None:
        p_value = f_tail(f, solution.rank - problem.intercept, found.uncertainty.df)
    return FitStatistics(
        r_squared=r_squared,
        adj_r_squared=adjusted,
        residual_sd=math.sqrt(rss / df) if has_df else None,
        sigma2_ml=rss / rows,
        cost=rss / problem.weight / 2,
        df_residual=df,
        f=f,
        f_p_value=p_value,
        log_likelihood=likelihood,
        aic=finite(deviance + 2 * (size + 1)),
        bic=finite(deviance + math.log(rows) * (size + 1)),
    )


def dependency_checks(problem: Problem) -> Floats:
    """(dropped, p): combinations of working columns that stay far under 1 on training rows."""
    null = problem.least_squares.null_vectors.T
    sizes = np.sqrt(np.diagonal(problem.gram.high)[-problem.size - 1 : -1] / problem.weight)
    allowance = np.abs(null) @ (
        max(1e-6, 100 * problem.most_rounding) * sizes
        + 1e-13 * np.abs(problem.centring.input_offsets)
    )
    return null / np.maximum(allowance, 1e-100)[:, None]
