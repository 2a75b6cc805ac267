"""Problems held as rows: one with more terms than rows, and a stack of many small ones."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lrcli.core.arrays import Floats, Mask
from lrcli.core.problem import Centring, Problem
from lrcli.core.scaling import Scaling


def _deviations(raw: Floats, means: Floats, shares: Floats | float) -> Floats:
    """Of (..., n, p) values. What rounding leaves of a constant column is not spread."""
    squares = (shares * (raw - means[..., None, :]) ** 2).sum(axis=-2)
    return np.sqrt(squares) * (np.ptp(raw, axis=-2) > 0)


@dataclass(frozen=True)
class RowProblem(Problem):
    """A penalty is solved in the space of the rows, so nothing here is p × p."""

    columns: Floats  # (n, p), working
    target: Floats
    weights: Floats

    @property
    def weight(self) -> float:
        return float(self.weights.sum())

    @cached_property
    def _raw(self) -> Floats:
        return self.centring.raw_columns(self.columns)

    @cached_property
    def means(self) -> Floats:
        return self.weights @ self._raw / self.weight

    @cached_property
    def deviations(self) -> Floats:
        return _deviations(self._raw, self.means, self.weights[:, None] / self.weight)

    @property
    def extremes(self) -> Floats:
        return np.stack([self._raw.min(axis=0), self._raw.max(axis=0)])

    def rss(self, working: Floats) -> Floats:
        return self.weights @ (self.columns @ working - self.target[:, None]) ** 2

    def total_squares(self, centred: bool) -> float:
        centre = centred * (self.weights @ self.target) / self.weight
        return float(self.weights @ (self.target - centre) ** 2)

    def scaled_root(self, scaling: Scaling) -> tuple[Floats, Floats]:
        rows = np.column_stack([(self._raw - scaling.shift) / scaling.spread, self.target])
        means = self.weights @ rows / self.weight
        roots = np.sqrt(self.weights / self.weight)[:, None]
        root = np.vstack([means, roots * (rows - means)]) if self.intercept else roots * rows
        return root[:, :-1], root[:, -1]


def roots_of(rows: Floats, targets: Floats) -> Iterator[tuple[Floats, Floats, float]]:
    """For each of (n, k) targets: R, b and a floor, with squared error floor + ‖Rθ - b‖²."""
    basis, root = np.linalg.qr(rows)
    for target in targets.T:
        effects = target @ basis
        yield root, effects, float(np.square(target - basis @ effects).sum())


@dataclass(frozen=True)
class Stack:
    """Many data sets of one design, to be fitted at once."""

    columns: Floats  # (sets, n, p), working
    intercept: bool
    centring: Centring
    bounded: Mask

    @cached_property
    def _raw(self) -> Floats:
        return self.centring.raw_columns(self.columns)

    @cached_property
    def means(self) -> Floats:
        return self._raw.mean(axis=1)

    @property
    def deviations(self) -> Floats:
        return _deviations(self._raw, self.means, 1 / self.columns.shape[1])

    @property
    def extremes(self) -> Floats:
        return np.stack([self._raw.min(axis=1), self._raw.max(axis=1)])

    def to_scaled(self, scaling: Scaling) -> Floats:
        """For each set, the (p, p) map from working coefficients to scaled ones."""
        return scaling.to_scaled(self.centring.to_raw(np.eye(self.columns.shape[2])))
