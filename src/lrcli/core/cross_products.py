"""The cross-products of a design's columns, fold by fold."""

import functools
import itertools
import operator
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from lrcli.core.arrays import Floats, Ints, Mask
from lrcli.core.extended import Extended
from lrcli.core.matrix import Key, Matrix, positions_of

_DENSE = "dense"
_DIAGONAL = "diagonal"


@dataclass
class _Panel:
    """Cross-products between two groups of columns."""

    rows: Sequence[Key]
    columns: Sequence[Key]
    values: Extended  # (folds, rows, columns)

    def add(self, other: "_Panel") -> None:
        if self.rows == other.rows and self.columns == other.columns:
            self.values += other.values
            return
        rows, columns = _union(self.rows, other.rows), _union(self.columns, other.columns)
        padding = ((0, 0), (0, len(rows) - len(self.rows)), (0, len(columns) - len(self.columns)))
        if any(after for _, after in padding):
            self.values = self.values.map(lambda part: np.pad(part, padding))
        self.rows, self.columns = list(rows), list(columns)
        cells = _cells([rows[k] for k in other.rows], [columns[k] for k in other.columns])
        self.values[cells] += other.values


@dataclass
class CrossProducts:
    """Kept in panels, so that a wide category costs its levels and not their square."""

    panels: dict[tuple[Hashable, Hashable], _Panel]

    @staticmethod
    def of(matrix: Matrix, fold_sizes: Ints) -> "CrossProducts":
        """Summarise a block whose rows are sorted by fold."""
        folds = len(fold_sizes)
        panels: dict[tuple[Hashable, Hashable], _Panel] = {
            (_DENSE, _DENSE): _Panel(
                matrix.keys, matrix.keys, matrix.dense.cross_products(fold_sizes)
            )
        }

        def summed(values: Extended, codes: Ints, count: int) -> Extended:
            """(k, n) values become (folds, count, k) sums."""
            sums = values.sums_by(
                codes + np.repeat(np.arange(folds) * count, fold_sizes), folds * count
            )
            return sums.map(lambda part: part.T.reshape(folds, count, -1))

        for at, group in enumerate(matrix.indicators):
            size = len(group.keys)
            crossed = summed(matrix.dense * group.values, group.codes, size)
            squares = summed((group.values * group.values)[None], group.codes, size)
            panels[group.name, _DENSE] = _Panel(group.keys, matrix.keys, crossed)
            panels[group.name, _DIAGONAL] = _Panel(group.keys, [_DIAGONAL], squares)
            for other in matrix.indicators[:at]:
                width = len(other.keys)
                products = (group.values * other.values)[None]
                table = summed(products, group.codes * width + other.codes, size * width)
                shaped = table.map(lambda part: part.reshape(folds, size, -1))  # noqa: B023
                panels[group.name, other.name] = _Panel(group.keys, other.keys, shaped)
        return CrossProducts(panels)

    def merge(self, other: "CrossProducts") -> "CrossProducts":
        for name, panel in other.panels.items():
            if name in self.panels:
                self.panels[name].add(panel)
            else:
                self.panels[name] = panel
        return self

    @property
    def by_fold(self) -> Floats:
        """Of the dense columns, (folds, q, q)."""
        return self.panels[_DENSE, _DENSE].values.high

    def clear(self, unwanted: Mask) -> None:
        """Make these of the dense columns zero."""
        values = self.panels[_DENSE, _DENSE].values
        values[:, unwanted] = values[:, :, unwanted] = Extended(np.zeros(1))

    def take_out(self, explained: Floats) -> None:
        """Leave what a fit that spans the column of ones does not explain of the dense columns."""
        (products,) = self.panels[_DENSE, _DENSE].values.high
        products[1:, 1:] -= explained
        products[0, 1:] = products[1:, 0] = 0

    def is_below(self, bound: float) -> bool:
        """False if any sum of squares is NaN, or reaches the bound."""
        squares = [np.diagonal(self.panels[_DENSE, _DENSE].values.high, axis1=1, axis2=2)]
        squares += [p.values.high for (_, kind), p in self.panels.items() if kind == _DIAGONAL]
        return all((part < bound).all() for part in squares)

    def squares(self, keys: Sequence[Key]) -> Floats:
        """(folds, len(keys)): each column's sum of squares in each fold."""
        dense = self.panels[_DENSE, _DENSE]
        positions = {key: at for at, key in enumerate(keys)}
        parts = [(dense.rows, np.diagonal(dense.values.high, axis1=1, axis2=2))]
        parts += [
            (p.rows, p.values.high[:, :, 0])
            for (_, kind), p in self.panels.items()
            if kind == _DIAGONAL
        ]
        squares = np.zeros((len(dense.values.high), len(keys)))
        for own_keys, values in parts:
            own, at = _located(own_keys, positions)
            squares[:, at] += values[:, own]
        return squares

    def gram(self, keys: Sequence[Key], folds: Sequence[int], is_rounded: bool) -> Extended:
        """The (q, q) cross-products of these columns over these folds. Unseen keys are zeros."""
        positions = {key: at for at, key in enumerate(keys)}
        precise = self.panels[_DENSE, _DENSE].values.precise and not is_rounded
        gram = Extended.of(np.zeros((len(keys), len(keys))), precise)
        for (_, partner), panel in self.panels.items():
            by_fold = panel.values if precise else Extended(panel.values.high)
            values = functools.reduce(operator.add, (by_fold[fold] for fold in folds))
            own_rows, rows = _located(panel.rows, positions)
            if partner == _DIAGONAL:
                gram[rows, rows] += values[own_rows, 0]
                continue
            own_columns, columns = _located(panel.columns, positions)
            if len(self.panels) == 1 and list(panel.rows) == list(keys):
                return values
            values = values[np.ix_(own_rows, own_columns)]
            gram[np.ix_(rows, columns)] += values
            if panel is not self.panels[_DENSE, _DENSE]:
                gram[np.ix_(columns, rows)] += values.T
        return gram


def _union(first: Sequence[Key], second: Sequence[Key]) -> dict[Key, int]:
    return {key: at for at, key in enumerate(dict.fromkeys(itertools.chain(first, second)))}


def _cells(rows: list[int], columns: list[int]) -> tuple[Any, ...]:
    return (slice(None), *np.ix_(rows, columns))


def _located(keys: Sequence[Key], positions: Mapping[Key, int]) -> tuple[Ints, Ints]:
    at = positions_of(keys, positions)
    return np.flatnonzero(at >= 0), at[at >= 0]
