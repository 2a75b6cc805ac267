"""Codes for missing values, such as -999, found by how far they lie from all else in a column."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from lrcli.core.arrays import Floats, Ints
from lrcli.design.frame import Frame, Origins, Variable, place_name
from lrcli.errors import DataError
from lrcli.io.cells import dates
from lrcli.notes import Notes
from lrcli.text import counted, flag_value, listed, plain_number, quoted

_NINES = re.compile(r"(?:-9+|99+)(?:\.9+)?")
_SIGNS = np.array([[-1.0], [1.0]])
# How many times the range of the other values a far one lies beyond them. Doses and sizes go up
# in powers of ten, so a high value that is not nines must lie farther.
_FAR, _VERY_FAR = 3, 10


def _may_be_code(value: float) -> bool:
    is_whole = abs(value) >= 9 and value.is_integer()
    return is_whole or bool(_NINES.fullmatch(plain_number(value)))


@dataclass(frozen=True)
class Ends:
    """Each column's two ends, as (2, columns): its lowest value negated, and its highest."""

    outer: Floats
    inner: Floats  # the next value, where the outer one may be a code; else the outer one
    counts: Ints
    places: Ints

    @staticmethod
    def of(frame: Frame) -> "Ends":
        outer = np.stack(frame.ranges[:2]) * _SIGNS
        ends = Ends(outer, outer.copy(), *np.zeros((2, *outer.shape), int))
        hundredths = outer * 100
        is_round = (np.abs(outer) >= 9) & (np.abs(hundredths - np.rint(hundredths)) < 1e-6)
        for side, at in zip(*np.nonzero(is_round)):
            sign, values = _SIGNS[side, 0], frame.values[at]
            if _may_be_code(value := float(outer[side, at] * sign)):
                is_end = values == value
                others = np.where(is_end, np.nan, values)
                nearest = (np.fmin, np.fmax)[side].reduce(others, initial=-sign * np.inf)
                ends.inner[side, at], ends.counts[side, at] = (
                    nearest * sign,
                    np.count_nonzero(is_end),
                )
                ends.places[side, at] = frame.places[is_end.argmax()]
        return ends

    def merge(self, later: "Ends") -> "Ends":
        outer = np.maximum(self.outer, later.outer)
        own, theirs = self.outer == outer, later.outer == outer
        inner = np.maximum(
            np.where(own, self.inner, self.outer), np.where(theirs, later.inner, later.outer)
        )
        counts = own * self.counts + theirs * later.counts
        return Ends(outer, inner, counts, np.where(own, self.places, later.places))


@dataclass(frozen=True)
class _Far:
    variable: Variable
    value: float
    count: int
    place: int
    others: tuple[float, float]  # the range of the rest

    @property
    def is_nines(self) -> bool:
        return self.variable.kind == "number" and bool(_NINES.fullmatch(plain_number(self.value)))

    def written(self, value: float) -> str:
        return dates.written(value) if self.variable.kind == "date" else f"{value:.15g}"

    def described(self, origins: Origins) -> str:
        low, high = map(self.written, self.others)
        return (
            f"{place_name(origins, self.place)}, column {quoted(self.variable.name)}: "
            f"{self.written(self.value)}, in {counted(self.count, 'row')}, is far from the other "
            f"values ({low} to {high})"
        )


def _far_values(ends: Ends, variables: Sequence[Variable]) -> Iterator[_Far]:
    outer, inner = ends.outer * _SIGNS, ends.inner * _SIGNS
    for side, at in zip(*np.nonzero(ends.counts)):
        value, nearest, opposite = outer[side, at], inner[side, at], outer[1 - side, at]
        if _NINES.fullmatch(plain_number(opposite)) and inner[1 - side, at] != nearest:
            opposite = inner[1 - side, at]
        low, high = (nearest, opposite) if side == 0 else (opposite, nearest)
        far = _Far(
            variables[at],
            value,
            int(ends.counts[side, at]),
            int(ends.places[side, at]),
            (low, high),
        )
        if not low < high:
            continue
        if not far.is_nines:
            is_far = abs(value - nearest) > (_FAR if value < 0 else _VERY_FAR) * (high - low)
        elif value > 0:  # 999 above 249 is a price among prices
            is_price = all(plain_number(other).endswith("9") for other in (low, high))
            is_far = side == 1 and value - high > _FAR * (high - low) and not is_price
        else:
            is_far = side == 0 and (
                low - value > _FAR * (high - low) or (low >= 0 and value <= -99)
            )
        if is_far:
            yield far


def check_codes(
    ends: Ends,
    variables: Sequence[Variable],
    origins: Origins,
    kept: Sequence[str],
    notes: Notes,
    stops: bool,
) -> None:
    """Stop at a far value that is surely a code, and warn of one that may be."""
    numbers = set()
    for text in kept:
        with suppress(ValueError):
            numbers.add(float(text))
    by_value = defaultdict(list)
    for far in _far_values(ends, variables):
        variable = far.variable
        is_known = variable.low <= far.value <= variable.high  # to a saved model
        if not (is_known or far.value in numbers or far.written(far.value) in kept):
            by_value[far.written(far.value)].append(far)
    repeated = {text: fars for text, fars in by_value.items() if max(far.count for far in fars) > 1}
    sure = {
        t: fars for t, fars in by_value.items() if fars[0].is_nines or len(repeated.get(t, ())) > 1
    }
    if sure and stops:
        fars, values = next(iter(sure.values())), flag_value(*sure)
        also = [far.variable.name for each in sure.values() for far in each if far is not fars[0]]
        raise DataError(
            f"{fars[0].described(origins)}, like a code for missing. "
            + (f"Such values stand in {listed(also, 8)} too. " if also else "")
            + f"If it is one, give --na {values}; if it is a true value, give --not-na {values}."
        )
    for text, fars in (repeated | sure).items():
        notes.warn(
            f"{fars[0].described(origins)}. If it is a code for missing, give --na "
            f"{flag_value(text)}; --not-na {flag_value(text)} silences this."
        )
