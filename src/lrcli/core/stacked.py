"""Least squares for many groups at once, from their cross-products. Groups are the last axis."""

from functools import cached_property

import numpy as np

from lrcli.core.arrays import Floats, Ints, Mask
from lrcli.core.least_squares import PLAIN_INFLATION, PLAIN_RSS_SHARE

_WEAK = 1e-9


def summed_products(columns: Floats, codes: Ints, count: int) -> list[Floats]:
    """Of (q, n) columns, each pair's sum in each group: the upper triangle, row by row."""
    pairs = zip(*np.triu_indices(len(columns)))
    return [
        np.bincount(codes, columns[i] * columns[j], count).astype(float, copy=False)
        for i, j in pairs
    ]


def symmetric(triangles: Floats) -> Floats:
    """(pairs, groups) upper triangles become (q, q, groups)."""
    size = int(np.sqrt(2 * len(triangles)))
    pairs = np.zeros((size, size), int)
    pairs[np.triu_indices(size)] = np.arange(len(triangles))
    return triangles[np.maximum(pairs, pairs.T)]


def times(matrices: Floats, vectors: Floats) -> Floats:
    """(a, b, groups) and (b, groups) give (a, groups)."""
    return np.einsum("ijg,jg->ig", matrices, vectors)


def transposed_times(matrices: Floats, vectors: Floats) -> Floats:
    return np.einsum("jig,jg->ig", matrices, vectors)


class StackedLeastSquares:
    """`gram` is of a column of ones, the terms, and the target."""

    def __init__(self, gram: Floats, intercept: bool) -> None:
        self.gram, self.intercept = gram, intercept
        own = gram if intercept else gram[1:, 1:]
        self._columns, self._moments = own[:-1, :-1], own[:-1, -1]
        self.squares: Floats = np.einsum("iig->ig", self._columns)
        self.sums = gram[0, int(not intercept) : -1]

    @cached_property
    def whitener(self) -> Floats:
        """F, with FFᵀ = (ΦᵀΦ)⁻¹. A column that depends on the earlier ones has zeros."""
        factor = np.zeros_like(self._columns)
        for at, squares in enumerate(self.squares):
            loadings = transposed_times(factor[:at, :at], self._columns[:at, at])
            pivot = squares - np.einsum("ig,ig->g", loadings, loadings)
            is_strong = pivot > _WEAK * squares
            factor[at, at] = is_strong / np.sqrt(np.where(is_strong, pivot, 1))
            factor[:at, at] = -times(factor[:at, :at], loadings) * factor[at, at]
        return factor

    @cached_property
    def kept(self) -> Mask:
        return np.einsum("iig->ig", self.whitener) != 0

    @cached_property
    def effects(self) -> Floats:
        return transposed_times(self.whitener, self._moments)

    @property
    def coefficients(self) -> Floats:
        first = times(self.whitener, self.effects)
        left = transposed_times(self.whitener, self._moments - times(self._columns, first))
        return first + times(self.whitener, left)

    @cached_property
    def rss(self) -> Floats:
        return np.maximum(self.gram[-1, -1] - (self.effects**2).sum(axis=0), 0)

    @property
    def is_sound(self) -> Mask:
        """Whether plain precision keeps about ten digits, and each dropped column is constant."""
        weight = self.gram[0, 0]
        is_ones = self.intercept & (self.squares == weight) & (self.sums == weight)
        inflation = np.einsum("ijg,ijg,ig->ig", self.whitener, self.whitener, self.squares)
        is_plain = (self.kept | is_ones | (self.squares == 0)) & (inflation < PLAIN_INFLATION)
        return is_plain.all(axis=0) & self.kept.any(axis=0) & np.isfinite(self.rss)

    @property
    def fits_closely(self) -> Mask:
        """So that the residual sum of squares needs the rows."""
        return self.rss < PLAIN_RSS_SHARE * self.gram[-1, -1]

    @property
    def centred_products(self) -> Floats:
        return self._columns - self.sums * (self.sums / self.gram[0, 0])[:, None]
