"""A fit's two tables: one row for each term, and one for the whole."""

import math

import numpy as np

from lrcli.core import statistics
from lrcli.core.arrays import Floats
from lrcli.core.distributions import f_tail, t_quantile, t_tails
from lrcli.core.problem import GramProblem, Problem
from lrcli.core.statistics import FitStatistics, finite
from lrcli.data.moments import Moments
from lrcli.estimators.base import Fit
from lrcli.inference.covariances import Covariance
from lrcli.results.model import Coefficient


def coefficient_table(
    fit: Fit, moments: Moments, covariance: Covariance | None, level: float
) -> tuple[Coefficient, ...]:
    problem, raw, scale = moments.problem, fit.estimate.raw, fit.estimator.scale
    errors = t = p_values = margins = blank = np.full(len(raw), np.nan)
    scaled = blank if scale.kind == "none" else scale.of(problem).to_scaled(raw)
    if covariance:
        errors, df = covariance.std_errors, covariance.uncertainty.df
        t = np.where(errors > 0, raw / errors, np.nan)
        p_values = np.array([t_tails(x, df) if math.isfinite(x) else x for x in t.tolist()])
        margins = errors * t_quantile(level, df)
    has_inflation = (
        isinstance(problem, GramProblem)
        and (fit.estimate.active == problem.least_squares.kept).all()
    )
    inflation = _inflation(problem.summed) if has_inflation else blank
    table = np.column_stack(
        [raw, scaled, errors, t, p_values, raw - margins, raw + margins, inflation]
    )
    table[~fit.estimate.active] = np.nan
    return tuple(
        Coefficient(column.name, *map(finite, row))
        for column, row in zip(moments.design.columns, (table + 0.0).tolist())
    )


def _inflation(problem: GramProblem) -> Floats:
    sizes = problem.deviations if problem.intercept else np.hypot(problem.deviations, problem.means)
    unit_errors = statistics.row_norms(problem.raw_whitener)
    return np.where(sizes > 0, (unit_errors * sizes) ** 2 * problem.weight, np.nan)


def _rss_and_r_squared(fit: Fit, problem: Problem) -> tuple[float, float | None]:
    if not fit.is_least_squares:
        rss = float(problem.rss(fit.estimate.working[:, None])[0])
        return rss, statistics.r_squared(rss, problem.total_squares(centred=problem.intercept))
    rss, effects = problem.least_squares.rss, problem.least_squares.effects[problem.intercept :]
    explained = float(effects @ effects)
    return rss, explained / (explained + rss) if explained + rss else None


def fit_statistics(fit: Fit, moments: Moments, covariance: Covariance | None) -> FitStatistics:
    problem, rows, size = moments.problem, moments.problem.rows, fit.size
    rss, r_squared = _rss_and_r_squared(fit, problem)
    df = rows - size
    has_df = df > 1e-6
    likelihood = statistics.log_likelihood(rss, rows, moments.log_weights)
    deviance = -2 * likelihood if likelihood is not None and fit.is_least_squares else math.nan
    adjusted = p_value = None
    if has_df and r_squared is not None:
        adjusted = 1 - (1 - r_squared) * (rows - problem.intercept) / df
    f = finite(covariance.f) if covariance else None
    if covariance and f is not None:
        p_value = f_tail(f, size - problem.intercept, covariance.uncertainty.df)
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
