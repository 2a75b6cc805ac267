"""Arrays in plain or double-double precision, behind the same operators.

A precise array is the unrounded sum `high + low`. Sums and products use Knuth's and Dekker's
error-free transformations. Matrix products follow Ozaki: each side is cut into slices so short
that BLAS multiplies them without rounding, which gives about 28 digits at BLAS speed.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from lrcli.core.arrays import Floats, Ints, power_of_two_above

_BAND_ROWS = 128  # sliced at a time, to stay in the cache
_LARGE_RESULT = 32  # rows, from which @ lets go of the GIL


@dataclass(frozen=True, slots=True)
class Extended:
    high: Floats
    low: Floats | None = None  # None means plain precision

    @staticmethod
    def of(values: Any, precise: bool) -> "Extended":
        values = np.asarray(values, dtype=float)
        return Extended(values, np.zeros_like(values) if precise else None)

    @property
    def precise(self) -> bool:
        return self.low is not None

    @property
    def T(self) -> "Extended":
        return self.map(np.transpose)

    def map(self, exact: Callable[[Floats], Floats]) -> "Extended":
        """Apply a linear operation that does not round, such as indexing."""
        return Extended(exact(self.high), None if self.low is None else exact(self.low))

    def __getitem__(self, index: Any) -> "Extended":
        return self.map(lambda part: part[index])

    def __setitem__(self, index: Any, value: "Extended") -> None:
        self.high[index] = value.high
        if self.low is not None:
            self.low[index] = value._low_or_zero

    def __neg__(self) -> "Extended":
        return self.map(np.negative)

    def __sub__(self, other: "Extended") -> "Extended":
        return self + -other

    def __add__(self, other: "Extended") -> "Extended":
        if not (self.precise or other.precise):
            return Extended(self.high + other.high)
        total, error = _two_sum(self.high, other.high)
        return Extended(*_two_sum(total, error + (self._low_or_zero + other._low_or_zero)))

    def __iadd__(self, other: "Extended") -> "Extended":
        if self.precise or other.precise:
            return self + other
        np.add(self.high, other.high, out=self.high)
        return self

    def __mul__(self, other: "Extended") -> "Extended":
        product = self.high * other.high
        if not (self.precise or other.precise):
            return Extended(product)
        a1, a2 = _halves(self.high)
        b1, b2 = _halves(other.high)
        error = ((a1 * b1 - product) + a1 * b2 + a2 * b1) + a2 * b2
        error += self.high * other._low_or_zero + self._low_or_zero * other.high
        total = product + error
        return Extended(total, error - (total - product))

    def __matmul__(self, other: "Extended") -> "Extended":
        if not (self.precise or other.precise):
            return Extended(self.high @ other.high)
        if other.high.ndim == 1:
            return (self @ other[:, None])[:, 0]
        # Slices are cut by each row's largest entry, so bring the inner index to one scale.
        sizes = np.abs(other.high).max(axis=1, initial=0.0)
        balance = power_of_two_above(sizes)
        b1, b2, b3 = (s.T for s in other.T.map(lambda part: part / balance)._slices())
        balance *= sizes > 0
        result = Extended.of(np.empty((len(self.high), b1.shape[1])), precise=True)
        for start in range(0, len(self.high), _BAND_ROWS):
            band = slice(start, start + _BAND_ROWS)
            a1, a2, a3 = self[band].map(lambda part: part * balance)._slices()
            small = a1 @ b3 + a3 @ b1 + (a2 + a3) @ (b2 + b3)
            result[band] = _added(a1 @ b1, a1 @ b2, a2 @ b1, small)
        return result

    def cross_products(self, sizes: Ints) -> "Extended":
        """`run @ run.T` for each run of this many columns: (rows, n) becomes (runs, rows, rows)."""
        shape = (len(sizes), len(self.high), len(self.high))
        result = Extended(np.empty(shape), np.empty(shape) if self.precise else None)
        for at, (size, end) in enumerate(zip(sizes, np.cumsum(sizes))):
            run = self[:, end - size : end]
            # Unlike @, np.dot lets go of the GIL even when the result is small.
            if self.precise:
                first, second, rest = run._slices()
                middle, small = np.dot(first, second.T), np.dot(first, rest.T)
                rest += second
                last = small + small.T + np.dot(rest, rest.T)
                result[at] = _added(np.dot(first, first.T), middle, middle.T, last)
            elif len(run.high) >= _LARGE_RESULT:
                np.matmul(run.high, run.high.T, out=result.high[at])  # which needs no copy
            else:
                values = np.ascontiguousarray(run.high)
                np.dot(values, values.T, out=result.high[at])
        return result

    def sums_by(self, groups: Ints, count: int) -> "Extended":
        """Sum each row's entries by group: (rows, n) becomes (rows, count)."""

        def summed(part: Floats) -> Floats:
            return np.stack([np.bincount(groups, row, count) for row in part])

        return _added(*map(summed, self._slices())) if self.precise else Extended(summed(self.high))

    def sum(self) -> "Extended":
        """Sum along the last axis of a matrix."""
        return self @ Extended(np.ones(self.high.shape[1]))

    @property
    def _low_or_zero(self) -> Any:
        return 0.0 if self.low is None else self.low

    def _slices(self) -> tuple[Floats, Floats, Floats]:
        """Two slices whose products sum exactly along a row, and what is left."""
        bits = (53 - max(self.high.shape[-1], 1).bit_length()) // 2
        top = power_of_two_above(np.abs(self.high).max(axis=-1, keepdims=True, initial=0.0))
        rounder = top * 0.75 * 2.0 ** (53 - bits)
        first = self.high + rounder
        first -= rounder
        rest = self.high - first
        rounder *= 2.0**-bits
        second = rest + rounder
        second -= rounder
        rest -= second
        rest += self._low_or_zero
        return first, second, rest


def _added(first: Floats, *others: Floats) -> Extended:
    total, errors = first, np.zeros_like(first)
    for other in others:
        total, error = _two_sum(total, other)
        errors += error
    return Extended(*_two_sum(total, errors))


def _two_sum(a: Floats, b: Floats) -> tuple[Floats, Floats]:
    total = a + b
    from_b = total - a
    return total, (a - (total - from_b)) + (b - from_b)


def _halves(values: Floats) -> tuple[Floats, Floats]:
    spread = values * (2.0**27 + 1)
    top = spread - (spread - values)
    return top, values - top
