"""Statistics of a fit, each a small function of sums of squares."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lrcli.core.arrays import Floats
from lrcli.core.distributions import f_tail


class Sizes(NamedTuple):
    rows: int
    weight: float
    log_weights: float
    intercept: bool


@dataclass(frozen=True)
class FitStatistics:
    """None stands for a figure that this fit does not define."""

    r_squared: float | None
    adj_r_squared: float | None
    residual_sd: float | None
    sigma2_ml: float
    cost: float
    df_residual: int | float
    f: float | None
    f_p_value: float | None
    log_likelihood: float | None
    aic: float | None
    bic: float | None
    within_r_squared: float | None = None
    log_evidence: float | None = None
    check_loss: float | None = None

    @staticmethod
    def of(
        sizes: Sizes,
        size: float,
        rss: float,
        r_squared: float | None,
        f: float | None,
        f_dfs: tuple[float, float],
    ) -> "FitStatistics":
        """`size` is the degrees of freedom that the fit spends, and `f_dfs` those of F."""
        rows, weight, log_weights, intercept = sizes
        df, f = rows - size, finite(f)
        has_df = df > 1e-6
        likelihood = log_likelihood(rss, rows, log_weights)
        deviance = math.nan if likelihood is None else -2 * likelihood
        adjusted = None
        if has_df and r_squared is not None:
            adjusted = 1 - (1 - r_squared) * (rows - intercept) / df
        return FitStatistics(
            r_squared=r_squared,
            adj_r_squared=adjusted,
            residual_sd=math.sqrt(rss / df) if has_df else None,
            sigma2_ml=rss / rows,
            cost=rss / weight / 2,
            df_residual=df,
            f=f,
            f_p_value=None if f is None else f_tail(f, *f_dfs),
            log_likelihood=likelihood,
            aic=finite(deviance + 2 * (size + 1)),
            bic=finite(deviance + math.log(rows) * (size + 1)),
        )


def finite(value: float | None) -> float | None:
    return float(value) if value is not None and math.isfinite(value) else None


def r_squared(rss: float, total: float) -> float | None:
    return finite(1 - rss / total) if total > 0 else None


def log_likelihood(rss: float, rows: int, log_weights: float) -> float | None:
    if rss <= 0:
        return None
    return -rows / 2 * (math.log(2 * math.pi * rss / rows) + 1) + log_weights / 2


def wald_f(effects: Floats, factor: Floats) -> float | None:
    """F for the test that all effects are zero, given a factor of their covariance."""
    left, values, _ = np.linalg.svd(factor, full_matrices=False)
    if len(values) < len(effects) or values[-1] <= 1e-7 * values[0]:
        return None
    return finite(((left.T @ effects / values) ** 2).mean())


def usual_size(values: Floats) -> float:
    """The median size of those that are not zero."""
    return float(np.median(np.abs(values[values != 0]))) if values.any() else 1.0


def row_norms(matrix: Floats) -> Floats:
    """Scaled first, so that squaring cannot overflow."""
    sizes = np.abs(matrix).max(axis=1, initial=0.0)
    unit = matrix / np.where(sizes > 0, sizes, 1.0)[:, None]
    return sizes * np.sqrt(np.einsum("ij,ij->i", unit, unit))
