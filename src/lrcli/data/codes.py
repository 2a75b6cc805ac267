"""Codes for missing values, such as -999, found by how far they lie from all else in a column."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from lrcli.core.arrays import Floats
from lrcli.design.frame import Frame, Origins, Ranges, Variable, place_name
from lrcli.errors import DataError
from lrcli.io.cells import dates
from lrcli.io.cells.numbers import numbers_among
from lrcli.notes import Notes
from lrcli.text import counted, flag_value, listed, quoted

_NINES = re.compile(r"(?:-9+|99+)(?:\.9+)?")
_BESIDE_NINES = re.compile(rf"{_NINES.pattern}|-?(?:9+[5-8]|([5-8])\1+)")  # 998, or 777
_MOST_CODES = 6  # at one end
_SIGNS = (-1.0, 1.0)  # each end is kept as a maximum, so the low one is negated
# How many times the range of the other values a far one lies beyond them. Doses and sizes go up
# in powers of ten, so a high value that is not nines must lie farther.
_FAR, _VERY_FAR = 3, 10
_DEAREST_PRICE = 30  # times the next

End = tuple[int, int]  # the side and the column


def _text(value: float) -> str:
    """As it was written, even if it has been through single precision."""
    is_single = abs(value) < 1e6 and float(np.float32(value)) == value
    return f"{value:.7g}" if is_single else f"{value:.15g}"


def _is_peeled(value: float, depth: int) -> bool:
    """Whether a value at an end may be a code, so that the next must be known too."""
    is_outermost_whole = not depth and abs(value) >= 9 and value.is_integer()
    return depth < _MOST_CODES and (
        is_outermost_whole or bool(_BESIDE_NINES.fullmatch(_text(value)))
    )


@dataclass(frozen=True)
class Ends:
    inner: Floats  # (2, columns): the outermost values that were not peeled off
    peeled: dict[End, dict[float, tuple[int, int]]]  # each value's count and first place

    @staticmethod
    def of(frame: Frame) -> "Ends":
        ends = Ends(np.stack([-frame.ranges.lows, frame.ranges.highs]), {})
        hundredths = ends.inner * 100
        is_round = (np.abs(ends.inner) >= 9) & (np.abs(hundredths - np.rint(hundredths)) < 0.02)
        for side, at in np.argwhere(is_round).tolist():
            sign, values, peeled = _SIGNS[side], frame.values[at], dict[float, tuple[int, int]]()
            while _is_peeled(value := float(ends.inner[side, at] * sign), len(peeled)):
                is_end = values == value
                peeled[value] = int(np.count_nonzero(is_end)), int(frame.places[is_end.argmax()])
                values = np.where(is_end, np.nan, values)
                ends.inner[side, at] = sign * (np.fmin, np.fmax)[side].reduce(
                    values, initial=-sign * np.inf
                )
                ends.peeled[side, at] = peeled
        return ends

    def merge(self, later: "Ends") -> "Ends":
        merged = Ends(np.maximum(self.inner, later.inner), self.peeled)
        for end, values in later.peeled.items():
            own = self.peeled.setdefault(end, {})
            for value, (count, place) in values.items():
                earlier, place = own.get(value, (0, place))
                own[value] = earlier + count, place
            *codes, inner = merged.outermost(end)
            merged.peeled[end] = {v: own[v] for v in codes}
            merged.inner[end] = inner * _SIGNS[end[0]]
        return merged

    def outermost(self, end: End) -> list[float]:
        """From the outside in, as far as the first value that is no code."""
        sign, inner = _SIGNS[end[0]], float(self.inner[end])
        values = sorted((v for v in self.peeled.get(end, ()) if v * sign > inner), reverse=sign > 0)
        depth = next(
            (at for at, value in enumerate(values) if not _is_peeled(value, at)), len(values)
        )
        return [*values, inner * sign][: depth + 1]


@dataclass(frozen=True)
class _Far:
    variable: Variable
    value: float
    count: int
    place: int
    others: tuple[float, float]  # the range of the rest
    is_sure: bool  # it is nines, or stands beside them

    def written(self, value: float) -> str:
        return dates.written(value) if self.variable.kind == "date" else _text(value)

    def described(self, origins: Origins) -> str:
        low, high = map(self.written, self.others)
        return (
            f"{place_name(origins, self.place)}, column {quoted(self.variable.name)}: "
            f"{self.written(self.value)}, in {counted(self.count, 'row')}, is far from the other "
            f"values ({low} to {high})"
        )


def _is_far(value: float, low: float, high: float, has_nines: bool) -> bool:
    beyond, width = max(low - value, value - high), high - low
    if not has_nines:
        return beyond > (_FAR if value < 0 else _VERY_FAR) * width
    if value < 0:
        return value < low and (beyond > _FAR * width or (low >= 0 and value <= -77))
    # 999 above 249 is a price among prices.
    is_price = _text(low)[-1] == _text(high)[-1] == "9" and value < _DEAREST_PRICE * high
    return value > high and beyond > _FAR * width and not is_price


def _far_values(ends: Ends, variables: Sequence[Variable]) -> Iterator[_Far]:
    for (side, at), peeled in sorted(ends.peeled.items(), key=lambda item: item[0][::-1]):
        variable = variables[at]
        own = ends.outermost((side, at))
        opposite = ends.outermost((1 - side, at))
        other_end = opposite[-1 if _NINES.fullmatch(_text(opposite[0])) else 0]
        for depth in range(len(own) - 1, 0, -1):
            low, high = (own[depth], other_end)[:: 1 - 2 * side]
            if variable.low < variable.high:  # what a saved model was fitted on
                low = min(low, variable.low)
                high = max(high, variable.high)
            has_nines = variable.kind == "number" and any(
                _NINES.fullmatch(_text(v)) for v in own[:depth]
            )
            if low < high and _is_far(own[depth - 1], low, high, has_nines):
                yield from (
                    _Far(variable, v, *peeled[v], (low, high), has_nines) for v in own[:depth]
                )
                break


@dataclass(frozen=True)
class _Codes:
    """The far values of a table that the user has not called true."""

    by_value: dict[str, list[_Far]]
    spans: list[tuple[str, float, float]]  # each column's name and range

    @staticmethod
    def of(
        ends: Ends, ranges: Ranges, variables: Sequence[Variable], kept: Sequence[str]
    ) -> "_Codes":
        by_value = defaultdict(list)
        kept_numbers = numbers_among(kept)
        for far in _far_values(ends, variables):
            if far.value not in kept_numbers and far.written(far.value) not in kept:
                by_value[far.written(far.value)].append(far)
        return _Codes(by_value, list(zip((v.name for v in variables), ranges.lows, ranges.highs)))

    @property
    def repeated(self) -> list[str]:
        return [text for text, fars in self.by_value.items() if max(far.count for far in fars) > 1]

    @property
    def sure(self) -> list[str]:
        return [
            text
            for text, fars in self.by_value.items()
            if fars[0].is_sure or (len(fars) > 1 and text in self.repeated)
        ]

    def advice(self, texts: Sequence[str]) -> str:
        marks = []
        for text in texts:  # by column, if another may hold the same value as a true one
            value = self.by_value[text][0].value
            names = [far.variable.name for far in self.by_value[text]]
            spanning = {name for name, low, high in self.spans if low <= value <= high}
            marks += [text] if spanning <= set(names) else [f"{name}={text}" for name in names]
        return (
            f"Give --na {flag_value(*marks)} if it is a code for missing, or --not-na "
            f"{flag_value(*texts)} if it is a true value."
        )


def code_refusals(
    ends: Ends, ranges: Ranges, variables: Sequence[Variable], origins: Origins, kept: Sequence[str]
) -> dict[str, str]:
    """Why `check_codes` would stop at each column that it would."""
    codes = _Codes.of(ends, ranges, variables, kept)
    return {
        far.variable.name: f"{far.described(origins)}. {codes.advice([text])}"
        for text in codes.sure
        for far in codes.by_value[text]
    }


def check_codes(
    ends: Ends,
    ranges: Ranges,
    variables: Sequence[Variable],
    origins: Origins,
    kept: Sequence[str],
    notes: Notes,
    stops: bool,
) -> None:
    """Stop at a far value that is surely a code, and warn of one that may be."""
    codes = _Codes.of(ends, ranges, variables, kept)
    if (sure := codes.sure) and stops:
        first = codes.by_value[sure[0]][0]
        others = dict.fromkeys(far.variable.name for text in sure for far in codes.by_value[text])
        del others[first.variable.name]
        also = f"Such values stand in {listed(others, 8)} too. " if others else ""
        raise DataError(f"{first.described(origins)}. {also}{codes.advice(sure)}")
    for text in dict.fromkeys([*sure, *codes.repeated]):
        notes.warn(f"{codes.by_value[text][0].described(origins)}. {codes.advice([text])}")
