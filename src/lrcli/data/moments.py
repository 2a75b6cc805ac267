"""Moments: what stands in for a design's training rows, fold by fold."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lrcli.core.arrays import Floats, Ints
from lrcli.core.cross_products import CrossProducts
from lrcli.core.matrix import Key
from lrcli.core.problem import GramProblem, Problem
from lrcli.core.row_problem import RowProblem
from lrcli.data.effects import EffectLevels, Sets
from lrcli.data.rows import Rows
from lrcli.data.smoother import Smoother
from lrcli.design.aliasing import column_order, column_rounding
from lrcli.design.arithmetic import LARGEST, evaluate
from lrcli.design.design import Design
from lrcli.errors import DataError

_ABSORBING_ERROR = 1e-8

Extremes = dict[Key, tuple[float, float]]


def widest(first: Extremes, second: Extremes) -> Extremes:
    """A column that one side never met is zero on all of that side's rows."""
    if not (first and second):
        return first or second
    pairs = {key: (*first.get(key, (0, 0)), *second.get(key, (0, 0))) for key in first | second}
    return {key: (min(values), max(values)) for key, values in pairs.items()}


@dataclass(frozen=True)
class Absorbed:
    """The effects that were taken out of the columns."""

    levels: Sequence[EffectLevels]
    fitted: Sequence[Floats]  # for each, (columns and then the target, levels)
    weights: Sequence[Floats]  # of each level
    sets: Sequence[Sets]
    total_squares: float  # of the target about its mean, before

    def size(self, nested: Collection[int] = ()) -> int:
        """The degrees of freedom that they spend, as fixest counts them."""
        return 1 + sum(len(own.ids) - 1 for at, own in enumerate(self.levels) if at not in nested)

    def in_residuals(self, working: Floats) -> list[Floats]:
        """Each level's effect, for a fit with these coefficients of the first columns."""
        return [own[-1] - working @ own[: len(working)] for own in self.fitted]


@dataclass(frozen=True)
class Moments(ABC):
    design: Design
    sizes: Ints  # of the folds
    log_weights: float  # their sum, for the likelihood
    first_rows: Rows  # a few, to show predictions of
    first_folds: Ints

    @property
    def effects(self) -> Absorbed | None:
        return None

    @property
    def folds(self) -> list[int]:
        """Those that have rows."""
        return np.flatnonzero(self.sizes).tolist()

    @cached_property
    def problem(self) -> Problem:
        """The regression on all of the rows."""
        return self.problem_of(self.folds)

    @abstractmethod
    def problem_of(self, folds: Sequence[int]) -> Problem: ...

    @abstractmethod
    def folds_using(self, keys: Sequence[Key]) -> Ints:
        """In how many folds each of these columns is not all zero."""


@dataclass(frozen=True)
class SummedMoments(Moments):
    """The usual kind. Nested designs share their cross-products, and each selects its columns."""

    cross_products: CrossProducts
    extremes: Sequence[Extremes]  # of the raw columns; empty unless min-max scaling needs them
    rounding: Mapping[str, float]  # of the inputs
    suspects: Rows | None  # those that may rule the fit
    absorbed: Absorbed | None = None

    @property
    def effects(self) -> Absorbed | None:
        return self.absorbed

    def smoother(self, working: Floats, factor: Floats, of_target: bool = True) -> Smoother:
        """`working` and `factor` have a row for each column, and perhaps for each instrument."""
        design = self.design.wider if len(working) > len(self.design.columns) else self.design
        offsets = [
            np.vstack(
                [factor.T @ own[: len(factor)], of_target * own[-1] - working @ own[: len(working)]]
            )
            for own in (self.absorbed.fitted if self.absorbed else ())
        ]
        return Smoother(design, working, factor, of_target, offsets)

    def problem_of(self, folds: Sequence[int]) -> GramProblem:
        design = self.design
        is_whole = list(folds) == self.folds
        is_rounded = not (is_whole or self.problem.least_squares.is_worth_precision)
        gram = self.cross_products.gram(design.gram_keys, folds, is_rounded)
        if not (np.diagonal(gram.high) < LARGEST**2 * 1e20).all():
            raise DataError(
                "The values are too large to square. Divide the largest, as in I(x/1e9)."
            )
        return GramProblem(
            int(self.sizes[list(folds)].sum()),
            design.intercept,
            design.centring,
            design.bounded,
            gram,
            self._extremes(folds) if self.extremes else None,
            column_order(design, gram.high) if is_whole else None,
            self._rounding,
        )

    def folds_using(self, keys: Sequence[Key]) -> Ints:
        return (self.cross_products.squares(keys) > 0).sum(axis=0)

    def _extremes(self, folds: Sequence[int]) -> Floats:
        found: Extremes = {}
        for fold in folds:
            found = widest(found, self.extremes[fold])
        return np.array([found.get(key, (0.0, 0.0)) for key in self.design.positions]).T

    @cached_property
    def _rounding(self) -> Floats:
        if not self.absorbed:
            return column_rounding(self.design, self.rounding)
        # A share of what is left of each column, whatever centre was taken from it.
        squares = self.cross_products.squares(self.design.gram_keys[:-1])[0]
        norms = np.sqrt(squares[1:])
        offsets = np.abs(self.design.centring.input_offsets) * np.sqrt(squares[0])
        return _ABSORBING_ERROR * norms / np.where(norms > 0, norms + offsets, 1)


@dataclass(frozen=True)
class RowMoments(Moments):
    """The rows themselves, which take less room than cross-products when terms outnumber them."""

    rows: Rows
    row_folds: Ints

    def problem_of(self, folds: Sequence[int]) -> RowProblem:
        design = self.design
        chosen = np.isin(self.row_folds, folds)
        target = evaluate(design.target, self.rows.frame)
        weights = self.rows.weights_or_ones
        return RowProblem(
            int(chosen.sum()),
            design.intercept,
            design.centring,
            design.bounded,
            self._columns[chosen],
            target[chosen],
            weights[chosen],
        )

    def folds_using(self, keys: Sequence[Key]) -> Ints:
        columns = self._columns[:, [self.design.positions[key] for key in keys]]
        return np.sum([columns[self.row_folds == fold].any(axis=0) for fold in self.folds], axis=0)

    @cached_property
    def _columns(self) -> Floats:
        return self.design.defined_rows(self.rows.frame)
