"""The rank-revealing step: which columns depend on earlier ones, from their cross-products."""

from typing import NamedTuple

import numpy as np

from lrcli.core.arrays import Floats, Ints, Mask
from lrcli.core.extended import Extended

# A column whose squared residual is under this share of its own is weak: plain precision
# cannot tell whether it depends on the earlier ones.
_WEAK = 1e-9
_MOST_TRIES = 4
_SOUND_SIZE = 1e6  # of a null vector
_LEAST_PIVOT = 1e-14  # a residual of a ten-millionth, as in R


class Noise(NamedTuple):
    """For each column, the norm of an error that it may hold."""

    arithmetic: Floats
    rounding: Floats  # from inputs that were written to few digits

    def in_residuals(self, columns: Ints, combinations: Floats) -> Floats:
        sizes = np.abs(combinations)
        return self.arithmetic @ sizes + (self.rounding[columns] > 0) * (self.rounding @ sizes)


def orthonormalise(
    gram: Extended, noise: Noise, rows: int, order: Ints | None = None
) -> tuple[Floats, Floats]:
    """F, (p, p), with FᵀGF = I but for zeros in dependent columns; and their null vectors.

    Each column is judged against those before it in `order`, in which F is triangular.
    """
    if order is None:
        return _Search(gram, noise, rows).finished()
    ordered = Noise(noise.arithmetic[order], noise.rounding[order])
    factor, null = _Search(gram[np.ix_(order, order)], ordered, rows).finished()
    back = np.argsort(order)
    dropped = order[np.diagonal(factor) == 0][: null.shape[1]]
    return factor[np.ix_(back, back)], null[np.ix_(back, np.argsort(dropped))]


def has_broken_down(gram: Extended, factor: Floats, null: Floats) -> bool:
    """A long run of columns that are each barely independent can outgrow any precision.

    The factor then overflows, or later columns are dropped though much of them is left.
    """
    is_dropped = np.diagonal(factor) == 0
    if (
        not np.isfinite(factor).all()
        or not np.isfinite(null).all()
        or is_dropped.sum() != null.shape[1]
    ):
        return True
    is_large = np.abs(null).max(axis=0, initial=0.0) > _SOUND_SIZE
    if not is_large.any():
        return False
    vectors = Extended(null[:, is_large])
    left = np.abs(((gram @ vectors) * vectors).T.sum().high)
    return not (left < _LEAST_PIVOT * np.diagonal(gram.high)[is_dropped][is_large]).all()


def strongest_first(gram: Floats) -> tuple[Ints, int]:
    """After the first, the columns by how much each adds; and how many add anything."""
    left = np.diagonal(gram).copy()
    sizes = np.where(np.diagonal(gram) > 0, np.diagonal(gram), 1.0)
    root, order = np.zeros_like(gram), list[int]()
    at = 0 if left[0] > 0 else int(left.argmax())
    while left[at] > _LEAST_PIVOT * sizes[at]:
        row = (gram[at] - root[: len(order), at] @ root[: len(order)]) / np.sqrt(left[at])
        root[len(order)] = row
        order.append(at)
        left -= row**2
        left[order] = 0
        at = int((left / sizes).argmax())
    return np.array([*order, *np.setdiff1d(np.arange(len(gram)), order)], int), len(order)


class _Search:
    """Each round replaces the weak columns by their residuals on the earlier ones.

    A precise Gram matrix gives the residuals' cross-products without another look at the data. A
    residual is then either strong, or within the noise, and its column dependent.
    """

    def __init__(self, gram: Extended, noise: Noise, rows: int) -> None:
        self.gram, self.noise, self.rows, self.size = gram, noise, rows, len(gram.high)
        self.current = gram.high.copy() if gram.precise else gram.high  # of the current columns
        self.mixture = np.eye(self.size)  # the current columns, in terms of the original ones
        self.resolution = noise.arithmetic.copy()
        self.is_replaced = np.zeros(self.size, bool)
        self.is_dependent = np.diagonal(self.current) <= self.resolution**2

    def finished(self) -> tuple[Floats, Floats]:
        tries = np.zeros(self.size, int)
        factor, is_weak = self._factorised()
        while (is_weak & ~self._is_surplus).any():
            if not self.gram.precise:  # it can tell no more, so every weak column goes
                self._replace(np.flatnonzero(is_weak), factor)
                return factor, self.mixture[:, self.is_dependent | is_weak]
            weak = np.flatnonzero(is_weak & ~self._is_surplus)
            self._replace(weak, factor)
            self._measure(weak)
            # The first weak column has settled ones before it, so a few rounds must settle it too.
            tries[weak[0]] += 1
            self.is_dependent |= tries > _MOST_TRIES
            factor, is_weak = self._factorised()
        return self._in_original_columns(factor)

    @property
    def _is_surplus(self) -> Mask:
        """Once a column is kept for each row, all later ones are dependent without a test."""
        is_kept = ~self.is_dependent
        return np.greater_equal(np.cumsum(is_kept) - is_kept, self.rows)

    def _factorised(self) -> tuple[Floats, Mask]:
        """The factor of the current columns, and which of them are weak."""
        squares = np.diagonal(self.current).copy()
        floors = np.maximum(_WEAK * squares, self.resolution**2)
        factor = whiten(self.current, np.where(self.is_dependent, np.inf, floors))
        is_inflated = np.einsum("i,ij,ij->j", squares, factor, factor) > 1 / _WEAK
        is_weak = (np.diagonal(factor) == 0) | (is_inflated & self.gram.precise)
        return factor, is_weak & ~self.is_dependent

    def _replace(self, weak: Ints, factor: Floats) -> None:
        is_earlier = np.arange(self.size)[:, None] < weak
        loadings = (factor.T @ self.current[:, weak]) * is_earlier
        self.mixture[:, weak] -= self.mixture @ (factor @ loadings)
        self.is_replaced[weak] = True

    def _measure(self, weak: Ints) -> None:
        """Find the new columns' cross-products, and whether anything is left of them."""
        residuals, replaced = self.mixture[:, weak], self.is_replaced
        products = self.gram @ Extended(residuals)
        products[replaced] = Extended(self.mixture[:, replaced].T) @ products
        self.current[:, weak], self.current[weak] = products.high, products.high.T
        self.resolution[weak] = self.noise.in_residuals(weak, residuals)
        self.is_dependent[weak] = self.current[weak, weak] <= (2 * self.resolution[weak]) ** 2

    def _in_original_columns(self, factor: Floats) -> tuple[Floats, Floats]:
        is_surplus = self._is_surplus
        is_dropped = self.is_dependent | is_surplus
        factor[:, is_surplus] = 0
        if (is_mixed := self.is_replaced & ~is_dropped).any():
            factor = factor * ~is_mixed[:, None] + self.mixture[:, is_mixed] @ factor[is_mixed]
        if is_surplus.any():
            vectors = np.eye(self.size)[:, is_surplus]
            self.mixture[:, is_surplus] = _residuals(self.gram, factor, vectors)
        return factor, self.mixture[:, is_dropped]


def spectral_root(gram: Floats) -> Floats:
    """R with RᵀR = G to plain precision, but for the last column's own square."""
    first = gram[:1] / np.sqrt(gram[0, 0] or 1.0)
    rest = (gram - first.T @ first)[1:, 1:]
    values, vectors = np.linalg.eigh(rest[:-1, :-1])
    is_resolved = values > 1e-15 * len(gram) * np.abs(gram).max()
    others = (vectors[:, is_resolved] / np.sqrt(values[is_resolved])).T @ rest[:-1]
    return np.vstack([first, np.pad(others, ((0, 0), (1, 0)))])


def _residuals(gram: Extended, factor: Floats, vectors: Floats) -> Floats:
    """These combinations of the columns, less their projections on the kept ones."""
    used, kept = factor.any(axis=1), np.diagonal(factor) != 0
    factor = factor[used][:, kept]
    for _ in range(3):
        vectors[used] -= factor @ (factor.T @ (gram[used] @ Extended(vectors)).high)
    return vectors


def whiten(gram: Floats, floors: Floats) -> Floats:
    """The inverse Cholesky factor, skipping each column whose pivot is under its floor."""
    size = len(floors)
    if size <= 48:
        try:
            lower = np.linalg.cholesky(gram)
            pivots = np.diagonal(lower)
            if (pivots**2 > floors).all():
                return np.linalg.inv(lower.T / pivots[:, None]) / pivots
        except np.linalg.LinAlgError:
            pass
        if size == 1:
            return np.zeros((1, 1))
    half = size // 2
    factor = np.zeros((size, size))
    factor[:half, :half] = first = whiten(gram[:half, :half], floors[:half])
    shared = first.T @ gram[:half, half:]
    factor[half:, half:] = second = whiten(gram[half:, half:] - shared.T @ shared, floors[half:])
    factor[:half, half:] = -(first @ shared) @ second
    return factor
