"""What one row does to a least-squares fit, from its weighted residual and its leverage."""

from typing import NamedTuple

import numpy as np

from lrcli.core.arrays import Floats

FULL_LEVERAGE = 1 - 1e-10


class Influence(NamedTuple):
    """NaN where a row alone decides some coefficient."""

    leverages: Floats
    standardised: Floats
    studentized: Floats  # by the residual sd without the row
    cooks_d: Floats

    @staticmethod
    def of(residuals: Floats, leverages: Floats, rss: float, df: float, rank: float) -> "Influence":
        rests = np.where(leverages < FULL_LEVERAGE, 1 - leverages, np.nan)
        standardised = residuals / np.sqrt(rests * rss / df)
        squares = standardised**2
        left = np.maximum(df - squares, 1e-15 * df) if df > 1 else np.nan
        studentized = standardised * np.sqrt((df - 1) / left)
        return Influence(leverages, standardised, studentized, squares * leverages / rests / rank)
