"""Exact least squares from cross-products, with dependent columns found in order."""

from functools import cached_property

import numpy as np

from lrcli.core.arrays import Floats, Ints, Mask, power_of_two_above
from lrcli.core.extended import Extended
from lrcli.core.rank import (
    Noise,
    has_broken_down,
    orthonormalise,
    spectral_root,
    strongest_first,
    whiten,
)

# A residual under these shares of the columns' working and raw sizes is rounding, not signal.
# The second allows for files written to fifteen digits.
_ARITHMETIC_NOISE = 1e-13
_INPUT_NOISE = 2e-15
# Plain cross-products keep about ten digits while nothing is inflated more than this.
PLAIN_INFLATION = 1e5
PLAIN_RSS_SHARE = 1e-6
_FAIR_INFLATION = 1e7  # about nine digits, for figures that are only estimates
_ROOT_TOLERANCE = 1e-9
_CHEAP_SIZE = 400
_REFINEMENTS = 6


class LeastSquares:
    """The fit of the last column on the others.

    `gram` is (p + 1, p + 1). `offsets` is (p,): the norm that centring took out of each column.
    Of dependent columns, the last in `order` is dropped. `rounding` is (p,): the share of its raw
    size by which each column of input may be off.
    """

    def __init__(
        self,
        gram: Extended,
        offsets: Floats,
        rows: int,
        order: Ints | None = None,
        rounding: Floats | None = None,
    ) -> None:
        norms = np.sqrt(np.abs(np.diagonal(gram.high)))
        self._scale = scale = 1 / power_of_two_above(norms)
        self._gram = gram.map(lambda part: np.einsum("i,ij,j->ij", scale, part, scale))
        self._columns = self._gram[:-1, :-1]
        self._empty = norms[:-1] == 0
        noise = Noise(
            (_ARITHMETIC_NOISE * norms[:-1] + _INPUT_NOISE * offsets) * scale[:-1],
            np.zeros(len(offsets))
            if rounding is None
            else rounding * (norms[:-1] + offsets) * scale[:-1],
        )
        self._whitener, self._null = orthonormalise(self._columns, noise, rows, order)
        if gram.precise and has_broken_down(self._columns, self._whitener, self._null):
            order, rank = strongest_first(self._columns.high)
            self._whitener, self._null = orthonormalise(
                self._columns, noise, min(rank, rows), order
            )
        self._turns = np.arange(len(offsets)) if order is None else np.argsort(order)
        self.kept: Mask = np.diagonal(self._whitener) != 0
        self._kept_in_order = np.flatnonzero(self.kept)[np.argsort(self._turns[self.kept])]
        self.rank = int(self.kept.sum())
        # With a column kept for each row, the rest are surely dependent and the fit is exact.
        self._is_saturated = self.rank >= rows
        self._solution = self._refined()
        self.coefficients: Extended = self._solution.map(lambda x: x * scale[:-1] / scale[-1])

    @cached_property
    def rss(self) -> float:
        """The residual sum of squares; zero where the arithmetic cannot resolve it."""
        weights = Extended.of(np.full(len(self._scale), -1.0), self._gram.precise)
        weights[:-1] = self._solution
        rss = float((weights[None] @ (self._gram @ weights)).high[0])
        resolution = (1e-28 if self._gram.precise else 1e-16) * np.abs(weights.high).sum() ** 2
        return (
            rss / self._scale[-1] / self._scale[-1]
            if rss > resolution and not self._is_saturated
            else 0.0
        )

    @property
    def whitener(self) -> Floats:
        """F, (p, rank) and triangular in `order`, for which ΦF is orthonormal. FFᵀ is (ΦᵀΦ)⁻¹."""
        return self.unrounded_whitener.high

    @cached_property
    def unrounded_whitener(self) -> Extended:
        factor = Extended.of(self._whitener[:, self._kept_in_order], self.is_worth_precision)
        if factor.precise:
            nearly_identity = (factor.T @ (self._columns @ factor)).high
            factor = factor @ Extended(whiten(nearly_identity, np.zeros(self.rank)))
        return factor.map(lambda part: part * self._scale[:-1, None])

    @cached_property
    def effects(self) -> Floats:
        """Qᵀy: their squares are what each kept column adds to the explained sum of squares."""
        factor = Extended(self.whitener.T / self._scale[:-1])
        return (factor @ self._gram[:-1, -1]).high / self._scale[-1]

    @property
    def root(self) -> Floats:
        """[R | b], (k, p + 1): a few rows that have the same fit as all of them.

        Only the first row holds the first column.
        """
        return self._root_and_floor[0]

    @property
    def floor(self) -> float:
        """What the rows' squared residuals have beyond the root's."""
        return self._root_and_floor[1]

    @cached_property
    def _root_and_floor(self) -> tuple[Floats, float]:
        gram = self._gram.high
        turns = np.append(self._turns, len(self._turns))
        factor = Extended(self.whitener.T / self._scale[:-1])
        root = (factor @ self._gram[:-1]).high * (turns >= self._turns[self._kept_in_order, None])
        # A dropped column may have a little of its own. Least squares does without that, but a
        # penalty must see it.
        if not np.abs(root.T @ root - gram)[:-1].max(initial=0.0) < _ROOT_TOLERANCE:
            root = spectral_root(gram)
            floor = max(gram[-1, -1] - root[:, -1] @ root[:, -1], 0.0)
            return root / self._scale, floor / self._scale[-1] ** 2
        return root / self._scale, self.rss

    @cached_property
    def null_vectors(self) -> Floats:
        """(p, dropped): for each dropped column, the combination with earlier ones that is zero."""
        scale = self._scale[:-1]
        return self._null * scale[:, None] / scale[~self.kept]

    @cached_property
    def inflation(self) -> float:
        """The largest variance inflation among the working columns."""
        return float(np.einsum("ij,ij->i", self._whitener, self._whitener).max(initial=0.0))

    @property
    def needs_precision(self) -> bool:
        """Whether plain cross-products lost digits that a precise pass would keep."""
        if self._is_saturated:
            return not self._gram.precise and self._is_delicate(_FAIR_INFLATION)
        has_weak = bool((~self.kept & ~self._empty).any())
        return not self._gram.precise and (has_weak or self._is_delicate(PLAIN_INFLATION))

    @property
    def is_delicate(self) -> bool:
        """Whether plain cross-products lose digits of the kept columns' fit."""
        return self._is_delicate(PLAIN_INFLATION)

    @property
    def is_worth_precision(self) -> bool:
        """Whether further work should be precise too: where that is cheap, or needed.

        A large problem may have needed precision only to tell which of its columns are dependent.
        """
        return self._gram.precise and (
            len(self.kept) <= _CHEAP_SIZE or self._is_delicate(_FAIR_INFLATION)
        )

    def _is_delicate(self, most_inflation: float) -> bool:
        fits_closely = self.rss * self._scale[-1] ** 2 < PLAIN_RSS_SHARE * self._gram.high[-1, -1]
        return bool(self.inflation > most_inflation or (fits_closely and not self._is_saturated))

    def _refined(self) -> Extended:
        factor, moments = self._whitener, self._gram[:-1, -1]
        solution = Extended.of(factor @ (factor.T @ moments.high), self._gram.precise)
        for _ in range(_REFINEMENTS if self._gram.precise else 1):
            step = factor.T @ (moments - self._columns @ solution).high
            solution = solution + Extended(factor @ step)
            if np.abs(step).max(initial=0.0) < 1e-22:
                break
        return solution
