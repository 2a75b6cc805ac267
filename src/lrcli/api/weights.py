"""Weights that are given as values, and so must become a column of the table."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from lrcli.errors import UsageError

_GLANCE = 50  # rows, by which a table is known again
Fingerprint = set[tuple[Any, ...]]  # an entry for each column


def _fingerprint(frame: pd.DataFrame) -> Fingerprint:
    glance = frame.iloc[:: max(len(frame) // _GLANCE, 1)]
    return {
        (len(frame), name, *map(str, cells.index), *map(str, cells))
        for name, cells in glance.items()
    }


def aligned(weights: Any, frame: pd.DataFrame | None) -> np.ndarray:
    """A Series goes by its index, and anything else by position."""
    if frame is None:
        raise UsageError("As values, weights need a table in memory.")
    if isinstance(weights, pd.Series) and not weights.index.equals(frame.index):
        if not weights.index.is_unique or not frame.index.isin(weights.index).all():
            raise UsageError("The weights have another index than the table. Align them first.")
        weights = weights.reindex(frame.index)
    if not np.ndim(weights):
        return np.full(len(frame), weights)
    if len(weights) != len(frame):
        raise UsageError(f"There are {len(weights):,} weights for {len(frame):,} rows.")
    return np.asarray(weights)


@dataclass(frozen=True)
class GivenWeights:
    """A model keeps them, to weigh the same table again when it plots or predicts."""

    column: str
    values: np.ndarray
    table: Fingerprint

    @staticmethod
    def of(weights: Any, frame: pd.DataFrame | None) -> "GivenWeights":
        values, column = aligned(weights, frame), getattr(weights, "name", None)
        assert frame is not None
        if not (isinstance(column, str) and np.array_equal(frame.get(column), values)):
            column = "weights"
            while column in frame:
                column += "_"
        return GivenWeights(column, values, _fingerprint(frame))

    def added_to(self, frame: pd.DataFrame) -> pd.DataFrame:
        """It may have gained columns. Any other table is left as it is."""
        is_own = self.column not in frame and _fingerprint(frame) >= self.table
        return frame.assign(**{self.column: self.values}) if is_own else frame
