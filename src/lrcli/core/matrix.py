"""A block of the design matrix, with its columns known by key and not by position."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from lrcli.core.arrays import Floats, Ints
from lrcli.core.extended import Extended

Key = Hashable


def positions_of(keys: Sequence[Key], positions: Mapping[Key, int]) -> Ints:
    """Where each key stands, or -1."""
    return np.array([positions.get(key, -1) for key in keys], dtype=int)


@dataclass(frozen=True)
class Indicators:
    """Many columns, of which each row fills one: a wide category, or one times a number."""

    name: Hashable
    keys: Sequence[Key]
    codes: Ints  # (n,) which column each row fills
    values: Extended  # (n,) with what


@dataclass(frozen=True)
class Factor:
    root: Floats  # L

    @cached_property
    def square(self) -> Floats:
        """LLᵀ, with a last row and column of zeros for keys that count for nothing."""
        return np.pad(self.root @ self.root.T, (0, 1))


@dataclass(frozen=True)
class Matrix:
    """Stored transposed, so that each of the design's columns is contiguous."""

    keys: Sequence[Key]
    dense: Extended  # (len(keys), n)
    indicators: Sequence[Indicators] = field(default_factory=list)

    def scaled(self, factors: Floats) -> "Matrix":
        """Each data row times its factor."""
        by = Extended(factors)
        groups = [Indicators(g.name, g.keys, g.codes, g.values * by) for g in self.indicators]
        return Matrix(self.keys, self.dense * by, groups)

    def combined(self, positions: Mapping[Key, int], weights: Floats) -> Floats:
        """Φ times `weights`, transposed: (p,) gives (n,), and (p, k) gives (k, n).

        `positions` says which row of `weights` goes with each key. Other keys count for nothing.
        """

        def rows_for(keys: Sequence[Key]) -> Floats:
            at = positions_of(keys, positions)
            return weights[at].T * (at >= 0)

        result = rows_for(self.keys) @ self.dense.high
        for group in self.indicators:
            result += rows_for(group.keys)[..., group.codes] * group.values.high
        return result

    def squared_norms(self, positions: Mapping[Key, int], factor: Factor) -> Floats:
        """‖Lᵀφ‖² of each row. With wide categories it costs their number, and not their levels."""
        if not self.indicators:
            spread = self.combined(positions, factor.root)
            return np.einsum("ij,ij->j", spread, spread)
        square = factor.square
        dense = self.dense.high
        at = positions_of(self.keys, positions)
        total = np.einsum("ij,ij->j", square[np.ix_(at, at)] @ dense, dense)
        groups = [
            (positions_of(g.keys, positions)[g.codes], g.values.high) for g in self.indicators
        ]
        for rows, values in groups:
            total += 2 * values * np.einsum("ij,ij->j", square[at].take(rows, axis=1), dense)
            total += values * sum(square[rows, others] * more for others, more in groups)
        return np.maximum(total, 0)

    def sums_by(self, positions: Mapping[Key, int], values: Floats, groups: Ints) -> Floats:
        """(groups, p): the sum of each column times the values."""
        count, size = int(groups.max()) + 1, len(positions) + 1  # other keys land in the last
        sums = np.zeros((count, size))
        for at, column in zip(positions_of(self.keys, positions), self.dense.high):
            sums[:, at] = np.bincount(groups, column * values, count)
        for own in self.indicators:
            np.add.at(
                sums.reshape(-1),
                groups * size + positions_of(own.keys, positions)[own.codes] % size,
                own.values.high * values,
            )
        return sums[:, :-1]

    def arranged(self, positions: Mapping[Key, int]) -> Floats:
        """The dense (p, n) array of just these columns, in this order."""
        dense = self.dense.high
        result = np.zeros((len(positions) + 1, dense.shape[1]))  # other keys land in the last row
        result[positions_of(self.keys, positions)] = dense
        for group in self.indicators:
            rows = positions_of(group.keys, positions)[group.codes]
            result[rows, np.arange(len(rows))] = group.values.high
        return result[:-1]

    def extremes(self) -> dict[Key, tuple[float, float]]:
        """The lowest and highest value of each column."""
        dense = self.dense.high
        found = dict(zip(self.keys, zip(dense.min(axis=1), dense.max(axis=1))))
        for group in self.indicators:
            low, high = np.zeros((2, len(group.keys)))
            np.minimum.at(low, group.codes, group.values.high)
            np.maximum.at(high, group.codes, group.values.high)
            found.update(zip(group.keys, zip(low, high)))
        return found
