"""One regression problem: cross-products in the working basis, and the way back to raw units.

Three sets of coordinates describe the same fit. *Raw* columns are the terms as the user wrote
them. *Working* columns are built from centred inputs, for accuracy. *Scaled* columns are the raw
ones as `--scale` leaves them, which is where penalties and descent act.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lrcli.core.arrays import Floats, Ints, Mask
from lrcli.core.extended import Extended
from lrcli.core.least_squares import LeastSquares
from lrcli.core.scaling import Scaling


@dataclass(frozen=True)
class Centring:
    """Unit triangular maps between raw and working coefficients, less their identity part."""

    rows: Ints  # the few rows that differ from the identity
    to_raw_rows: Extended  # (len(rows), p)
    to_working_rows: Floats  # (len(rows), p)
    input_offsets: Floats  # (p,) what was taken from each plain column
    target_offset: float

    def to_raw(self, working: Floats) -> Floats:
        raw = working.copy()
        raw[self.rows] += self.to_raw_rows.high @ working
        return raw

    def to_raw_precisely(self, working: Extended) -> Floats:
        raw = working.map(np.copy)
        raw[self.rows] += self.to_raw_rows @ working
        return raw.high

    def to_working(self, raw: Floats) -> Floats:
        working = raw.copy()
        working[self.rows] += self.to_working_rows @ raw
        return working

    def raw_columns(self, working_columns: Floats) -> Floats:
        """Turn (..., p) values of the working columns into values of the raw ones."""
        return working_columns + working_columns[..., self.rows] @ self.to_working_rows


@dataclass(frozen=True)
class Estimate:
    """Coefficients in both bases. Dropped terms are zero in `raw`, and not `active`."""

    working: Floats
    raw: Floats
    active: Mask


@dataclass(frozen=True)
class Problem(ABC):
    rows: int
    intercept: bool
    centring: Centring
    bounded: Mask  # columns of bases whose values lie within ±1

    @property
    def size(self) -> int:
        return len(self.centring.input_offsets)

    @property
    @abstractmethod
    def weight(self) -> float: ...

    @property
    @abstractmethod
    def means(self) -> Floats:
        """Of the raw columns."""

    @property
    @abstractmethod
    def deviations(self) -> Floats:
        """Standard deviations of the raw columns, over m."""

    @property
    @abstractmethod
    def extremes(self) -> Floats | None:
        """(2, p) of the raw columns, if they were gathered."""

    @abstractmethod
    def rss(self, working: Floats) -> Floats:
        """The residual sum of squares for each of k sets of coefficients, (p, k)."""

    @abstractmethod
    def total_squares(self, centred: bool) -> float:
        """The target's sum of squares, about its mean or about zero."""

    @abstractmethod
    def scaled_root(self, scaling: Scaling) -> tuple[Floats, Floats]:
        """R and b for which the cost is J* + ‖Rθ - b‖² / 2 in scaled coefficients.

        With an intercept, only the first row of R holds it.
        """

    @property
    def summed(self) -> "GramProblem":
        """Itself, for what only cross-products give: all but penalties need them."""
        assert isinstance(self, GramProblem)
        return self

    @property
    def least_squares(self) -> LeastSquares:
        return self.summed._least_squares

    def to_working(self, scaling: Scaling, scaled: Floats) -> Floats:
        """Of (p,) or (p, k) scaled coefficients."""
        rows, mixed_in = self.centring.rows, self.centring.to_working_rows
        # The centre and the shift nearly cancel, so they must meet before they are multiplied.
        first = mixed_in[rows == 0].sum(axis=0) - scaling.shift
        unscaled = (scaled.T / scaling.spread).T
        working = unscaled.copy()
        working[rows[rows > 0]] += mixed_in[rows > 0] @ unscaled
        working[0] += first @ unscaled
        return working


@dataclass(frozen=True)
class GramProblem(Problem):
    gram: Extended  # of a column of ones, the terms, and the target
    raw_extremes: Floats | None = None
    order: Ints | None = None  # of dependent columns, the last in it is dropped
    rounding: Floats | None = None  # (p,) the relative precision of inputs written to few digits

    @property
    def weight(self) -> float:
        return float(self.gram.high[0, 0])

    @property
    def extremes(self) -> Floats | None:
        return self.raw_extremes

    @cached_property
    def _model_gram(self) -> Extended:
        return self.gram if self.intercept else self.gram[1:, 1:]

    @cached_property
    def _least_squares(self) -> LeastSquares:
        offsets = np.abs(self.centring.input_offsets) * np.sqrt(self.weight)
        return LeastSquares(self._model_gram, offsets, self.rows, self.order, self.rounding)

    @cached_property
    def exact_working(self) -> Extended:
        coefficients = self.least_squares.coefficients.map(np.copy)
        coefficients[:1] += Extended(np.array([self.centring.target_offset]))
        return coefficients

    @cached_property
    def exact(self) -> Estimate:
        working, kept = self.exact_working, self.least_squares.kept
        raw = self.without_dropped(self.centring.to_raw_precisely(working))
        return Estimate(working.high, raw, kept)

    @cached_property
    def raw_whitener(self) -> Floats:
        """F for which FFᵀ is (ΦᵀΦ)⁻¹ of the raw columns, with zero rows for dropped ones."""
        factor = self.least_squares.unrounded_whitener
        centring = self.centring
        raw = centring.to_raw_precisely(factor) if factor.precise else centring.to_raw(factor.high)
        return self.without_dropped(raw)

    @cached_property
    def dependencies(self) -> Floats:
        """(p, dropped): each dropped raw column, less its make-up from the kept ones."""
        null = self.centring.to_raw(self.least_squares.null_vectors)
        return np.linalg.solve(null[~self.least_squares.kept].T, null.T).T

    @cached_property
    def make_ups(self) -> dict[int, list[int]]:
        """For each dropped column, the kept ones that make it up."""
        dropped = np.flatnonzero(~self.least_squares.kept).tolist()
        sizes = np.where(self.deviations > 0, self.deviations, np.abs(self.means))
        least = max(1e-7, 100 * self.most_rounding)
        return {
            at: [
                part
                for part in np.flatnonzero(np.abs(vector) * sizes > least * sizes[at]).tolist()
                if part != at
            ]
            for at, vector in zip(dropped, self.dependencies.T if dropped else ())
        }

    @property
    def most_rounding(self) -> float:
        return 0.0 if self.rounding is None else float(self.rounding.max())

    @property
    def dependency_checks(self) -> Floats:
        """(dropped, p): combinations of working columns that stay far under 1 on training rows."""
        null = self.least_squares.null_vectors.T
        slack = max(1e-6, 100 * self.most_rounding)
        sizes = np.sqrt(np.diagonal(self.gram.high)[-self.size - 1 : -1] / self.weight)
        allowance = np.abs(null) @ (slack * sizes + 1e-13 * np.abs(self.centring.input_offsets))
        return null / np.maximum(allowance, 1e-100)[:, None]

    def without_dropped(self, raw: Floats) -> Floats:
        """The same fit, with what centring put on dropped terms moved to the kept ones."""
        dropped = ~self.least_squares.kept
        if not raw[dropped].any():
            return raw
        moved = raw - self.dependencies @ raw[dropped]
        moved[dropped] = 0
        return moved

    def rss(self, working: Floats) -> Floats:
        weights = np.vstack([working, np.full(working.shape[1], -1.0)])
        weights[0] -= self.centring.target_offset
        exact = Extended(weights)
        return np.maximum(((self._model_gram @ exact) * exact).T.sum().high, 0)

    def _about_means(self, first: Ints, second: Ints) -> Floats:
        """Centred cross-products of these pairs of the model's columns and target."""
        sums = self.gram[0, 0 if self.intercept else 1 :]
        inverse = Extended(np.array(1 / self.weight))
        means = sums * inverse
        means = means + (sums - means * self.gram[0, 0]) * inverse  # the rounding of `inverse`
        return (self._model_gram[first, second] - means[first] * sums[second]).high

    def total_squares(self, centred: bool) -> float:
        target = np.array([-1])
        return max(
            float(self._about_means(target, target)[0]) if centred else self.gram.high[-1, -1], 0.0
        )

    @cached_property
    def means(self) -> Floats:
        working = self.gram.high[0, 0 if self.intercept else 1 : -1] / self.weight
        return self.centring.raw_columns(working)

    @cached_property
    def deviations(self) -> Floats:
        rows = self.centring.rows
        mixed_in = self.centring.to_working_rows
        every = np.arange(self.size)
        own = self._about_means(every, every)
        # What rounding leaves of a constant column is not spread.
        resolution = 1e-26 if self.gram.precise else 1e-13
        varies = own > resolution * np.diagonal(self._model_gram.high)[:-1]
        shared = self._about_means(rows[:, None], every) * varies * varies[rows, None]
        squares = own * varies + (mixed_in * (2 * shared + shared[:, rows] @ mixed_in)).sum(axis=0)
        return np.sqrt(np.maximum(squares, 0) / self.weight)

    def scaled_root(self, scaling: Scaling) -> tuple[Floats, Floats]:
        root = self.least_squares.root / np.sqrt(self.weight)
        target = root[:, -1] + self.centring.target_offset * root[:, 0]
        return root[:, :-1] @ self.to_working(scaling, np.eye(self.size)), target

    def smallest(self, scaling: Scaling) -> Estimate:
        """Of all exact fits, the one whose scaled coefficients have the least norm."""
        null, working = self.least_squares.null_vectors, self.exact_working.high
        raw, raw_null = self.centring.to_raw(working), self.centring.to_raw(null)
        directions, triangle = np.linalg.qr(scaling.to_scaled(raw_null))
        surplus = np.linalg.solve(triangle, directions.T @ scaling.to_scaled(raw))
        return Estimate(working - null @ surplus, raw - raw_null @ surplus, np.ones(len(raw), bool))
