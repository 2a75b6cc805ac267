"""Statistics of a fit, each a small function of sums of squares."""

import math
from dataclasses import dataclass

import numpy as np

from lrcli.core.arrays import Floats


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


def row_norms(matrix: Floats) -> Floats:
    """Scaled first, so that squaring cannot overflow."""
    sizes = np.abs(matrix).max(axis=1, initial=0.0)
    unit = matrix / np.where(sizes > 0, sizes, 1.0)[:, None]
    return sizes * np.sqrt(np.einsum("ij,ij->i", unit, unit))
