"""A fit's two tables: one row for each term, and one for the whole."""

import math
from dataclasses import replace

import numpy as np

from lrcli.core import statistics
from lrcli.core.arrays import Floats
from lrcli.core.distributions import t_quantile, t_tails
from lrcli.core.problem import GramProblem, Problem
from lrcli.core.statistics import FitStatistics, finite
from lrcli.data.moments import Moments
from lrcli.estimators.base import Covariance, Fit
from lrcli.results.model import Coefficient


def coefficient_table(
    fit: Fit, moments: Moments, covariance: Covariance | None, level: float
) -> tuple[Coefficient, ...]:
    problem, raw, scale = moments.problem, fit.estimate.raw, fit.estimator.scale
    errors = t = p_values = margins = blank = np.full(len(raw), np.nan)
    scaled = blank if scale.kind == "none" else scale.of(problem).to_scaled(raw)
    if covariance:
        errors, df = covariance.std_errors, covariance.uncertainty.df
        t = np.where((errors > 0) & (not covariance.is_posterior), raw / errors, np.nan)
        p_values = np.array([t_tails(x, df) if math.isfinite(x) else x for x in t.tolist()])
        margins = errors * t_quantile(level, df)
    has_inflation = (
        isinstance(problem, GramProblem)
        and not fit.stages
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
    problem, effects = moments.problem, moments.effects
    rss, r_squared = _rss_and_r_squared(fit, problem)
    within = None
    if effects:
        r_squared, within = statistics.r_squared(rss, effects.total_squares), r_squared
    figures = FitStatistics.of(
        statistics.Sizes(
            problem.rows, problem.weight, moments.log_weights, problem.intercept or bool(effects)
        ),
        fit.size + (effects.size() if effects else 0),
        rss,
        r_squared,
        covariance.f if covariance else None,
        (fit.size - problem.intercept, covariance.uncertainty.df if covariance else 0),
    )
    figures = replace(
        figures,
        within_r_squared=within,
        log_likelihood=None if fit.stages else figures.log_likelihood,
    )
    if fit.figures:  # the Gaussian likelihood is not of its model
        figures = replace(figures, log_likelihood=None, **fit.figures)
    return figures if fit.is_least_squares else replace(figures, aic=None, bic=None)
