"""Turning a frame into working columns. Every level gets one; references are dropped later."""

import functools
import itertools
import math
import operator
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from lrcli import limits
from lrcli.core.arrays import Floats, Ints
from lrcli.core.extended import Extended
from lrcli.core.matrix import Indicators, Key, Matrix
from lrcli.design.arithmetic import check_defined, evaluate, evaluate_defined
from lrcli.design.bases import family_of
from lrcli.design.coding import INTERCEPT, Term
from lrcli.design.frame import Frame
from lrcli.errors import DataError
from lrcli.formula.terms import expressions_in, number_columns
from lrcli.text import visible

# Up to this many levels, rows of zeros and ones are faster than counting.
_DENSE_LEVELS = 24


class Target(NamedTuple):
    """A target's column, which is its own key."""

    expression: str
    centre: float


class ColumnKey(NamedTuple):
    term: str
    levels: tuple[str, ...]  # for each of the term's categories
    parts: tuple[int, ...]  # which function of each of its bases


def column_key(term: Term, levels: tuple[str, ...] = (), parts: tuple[int, ...] = ()) -> Key:
    return ColumnKey(term.key, levels, parts)


ONES = column_key(INTERCEPT)


class Encoder:
    """Encodes a column of ones, the terms, and last any targets.

    A centre is a number, or one for each row of the frame that is to be encoded.
    """

    def __init__(
        self,
        terms: Sequence[Term],
        centres: Mapping[str, Any],
        targets: Sequence[Target] = (),
        precise: bool = False,
    ) -> None:
        self.terms = list({term.key: term for term in terms}.values())
        self.centres, self.targets, self.precise = centres, targets, precise
        # Plain columns, which may be hundreds, are gathered in one step.
        plain = [term for term in self.terms if term.plain_column]
        self._plain_keys = [column_key(term) for term in plain]
        self._plain_names = [term.plain_column or "" for term in plain]
        own = [self._centre(term, term.powers[0].expression) for term in plain]
        own = list(np.broadcast_arrays(*own)) if any(map(np.ndim, own)) else [[c] for c in own]
        self._plain_centres = np.array(own) if own else np.empty((0, 1))
        self._others = [term for term in self.terms if not term.plain_column]
        self._parts = {
            term.key: list(
                itertools.product(*(range(len(family_of(b).names())) for b in term.bases))
            )
            for term in self._others
        }

    def width(self, frame: Frame) -> int:
        """About how many numbers each row takes to encode."""
        width = len(self._plain_keys) + 2
        for term in self._others:
            cells = math.prod(len(frame.categories[name].spellings) for name in term.categories)
            width += len(self._parts[term.key]) * (cells if cells <= _DENSE_LEVELS else 2)
        return width * (4 if self.precise else 1)

    def encode(self, frame: Frame) -> Matrix:
        """The frame must have no gaps in the columns that the terms read."""
        keys = [ONES, *self._plain_keys]
        pieces = []
        indicators = []
        powers: dict[tuple[str, bool], list[Extended]] = {}
        for term in self._others:
            parts = self._parts[term.key]
            numbers = self._numbers(term, frame, powers)
            codes, cells = _cells(term, frame, len(parts))
            if len(cells) > _DENSE_LEVELS:
                numbers = numbers or Extended.of(np.ones((1, len(frame))), self.precise)
                for at, part in enumerate(parts):
                    group_keys = [column_key(term, cell, part) for cell in cells]
                    indicators.append(Indicators((term.key, part), group_keys, codes, numbers[at]))
            else:
                keys += [column_key(term, cell, part) for cell in cells for part in parts]
                pieces.append(_spread(numbers, codes, len(cells)))
        for target in self.targets:
            keys.append(target)
            pieces.append(self._less(evaluate(target.expression, frame)[None], target.centre))
        return Matrix(keys, self._stacked(frame, len(keys), pieces), indicators)

    def refuse_undefined(self, frame: Frame) -> None:
        """Name the first value that made the cross-products overflow or turn NaN."""
        products = [term.factors for term in self.terms]
        for expression in [*(t.expression for t in self.targets), *expressions_in(products)]:
            evaluate_defined(expression, frame)
        raw = Encoder(self.terms, {})
        for term in self.terms:
            if numbers := raw._numbers(term, frame, {}):
                largest = np.abs(numbers.high).max(axis=0)
                check_defined(str(term), largest, number_columns([term.factors]), frame)
        raise DataError(
            "The values are too large to square. Divide the largest columns or "
            "the weights by a large number, as in I(x/1e9)."
        )

    def _centre(self, term: Term, expression: str) -> Any:
        return self.centres.get(expression, 0.0) if expression in term.centred else 0.0

    def _less(self, values: Floats, centre: Floats | float) -> Extended:
        if self.precise:
            return Extended(values) - Extended.of(centre, precise=True)
        return Extended(values - centre)

    def _numbers(
        self, term: Term, frame: Frame, powers: dict[tuple[str, bool], list[Extended]]
    ) -> Extended | None:
        """The product of the term's numeric factors, (parts, n). `powers` caches their powers."""
        factors = []
        for factor in term.powers:
            base = factor.expression, factor.expression in term.centred
            if base not in powers:
                centre = self._centre(term, factor.expression)
                powers[base] = [self._less(evaluate(factor.expression, frame)[None], centre)]
            ladder = powers[base]
            while len(ladder) < factor.power:
                ladder.append(ladder[-1] * ladder[0])
            factors.append(ladder[factor.power - 1])
        for basis in term.bases:
            inputs = np.stack([evaluate(text, frame) for text in basis.inputs])
            factors.append(Extended.of(family_of(basis).values(inputs), self.precise))
        return functools.reduce(_every_product, factors) if factors else None

    def _stacked(self, frame: Frame, count: int, pieces: list[Extended]) -> Extended:
        """The ones, the plain columns and then the pieces, each written once."""
        shape = (count, len(frame))
        dense = Extended(np.empty(shape), np.zeros(shape) if self.precise else None)
        dense.high[0] = 1
        end = 1 + len(self._plain_names)
        plain, centres = dense.high[1:end], self._plain_centres
        rows = np.array([frame.positions[name] for name in self._plain_names], dtype=int)
        is_run = len(rows) > 0 and (np.diff(rows) == 1).all()  # as is usual, and it needs no copy
        values = frame.values[slice(rows[0], rows[-1] + 1) if is_run else rows]
        if self.precise:
            dense[1:end] = self._less(values, centres)
        else:
            np.subtract(values, centres, out=plain)
        for piece in pieces:
            dense[end : end + len(piece.high)] = piece
            end += len(piece.high)
        return dense


def _every_product(left: Extended, right: Extended) -> Extended:
    return (left[:, None] * right).map(lambda part: part.reshape(-1, part.shape[-1]))


def _cells(term: Term, frame: Frame, parts: int) -> tuple[Ints, list[tuple[str, ...]]]:
    """Each row's combination of levels, as a code into the list of combinations."""
    columns = [frame.categories[name].by_key() for name in term.categories]
    if not columns:
        return np.zeros(len(frame), int), [()]
    count = functools.reduce(operator.mul, (len(keys) for _, keys in columns), parts)
    if count > 2 * limits.TERMS:  # the exact limit applies once references are dropped
        raise DataError(
            f"{visible(str(term))} makes {count:,} terms, past the limit of {limits.TERMS:,}. "
            "Leave it out, merge levels, or absorb it, as in -f 'y ~ x | firm'."
        )
    codes = columns[0][0]
    for more_codes, keys in columns[1:]:
        codes = codes * len(keys) + more_codes
    return codes, list(itertools.product(*(keys for _, keys in columns)))


def _spread(numbers: Extended | None, codes: Ints, cells: int) -> Extended:
    """The numbers once for each cell, zero in the rows of other cells."""
    if numbers and cells == 1:
        return numbers
    chosen = codes.astype(np.uint8) == np.arange(cells, dtype=np.uint8)[:, None]
    if not numbers:
        return Extended(chosen)
    return numbers.map(lambda part: (chosen[:, None] * part).reshape(-1, len(codes)))
