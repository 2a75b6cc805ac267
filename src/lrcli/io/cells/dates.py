"""Dates and times, read as days since 1970-01-01."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache, partial

import numpy as np
import pyarrow as pa

from lrcli.core.arrays import Floats
from lrcli.io import arrow
from lrcli.io.arrow import Array, call, matching
from lrcli.io.cells.numbers import BadCell, present_cells

ISO = "%Y-%m-%d"
_QUARTERS = "%Y Q%q"
_LAST_SHORT_YEAR = 2049  # two digits mean 1950 to 2049
_DAY = 86_400
_MONTH = "(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[A-Za-z]*"
_TIME = r"(?:[ T,]+\d\d?:\d\d.*)?"
_CLOCK = re.compile(
    r"(\d\d?):([0-5]\d)(?::([0-5]\d(?:[.,]\d+)?))? ?(?i:([ap])m)? ?(?:Z|UTC|([-+])(\d\d):?(\d\d)?)?"
)


def _either_order(separator: str, year: str) -> list[str]:
    return [separator.join(parts) for parts in (("%d", "%m", year), ("%m", "%d", year))]


def _any_month(*formats: str) -> list[str]:
    return [*formats, *(date_format.replace("%b", "%B") for date_format in formats)]


# The look of a date, and the formats that have that look.
_SHAPES = {
    r"\d{4}-\d\d?-\d\d?": [ISO],
    r"\d{4}[/.]\d\d?[/.]\d\d?": ["%Y/%m/%d", "%Y.%m.%d"],
    r"[12]\d{3}[-/]\d\d": ["%Y-%m", "%Y/%m"],
    r"\d\d?/[12]\d{3}": ["%m/%Y"],
    r"\d\d?[-/.]\d\d?[-/.]\d{4}": [f for mark in "/.-" for f in _either_order(mark, "%Y")],
    r"\d\d?/\d\d?/\d\d|\d\d[-.]\d\d[-.]\d\d": [f for m in "/.-" for f in _either_order(m, "%y")],
    rf"\d\d?[ -]?{_MONTH}[ -]?\d\d(?:\d\d)?": _any_month(
        "%d %b %Y", "%d-%b-%Y", "%d-%b-%y", "%d %b %y", "%d%b%Y"
    ),
    rf"{_MONTH} \d\d?,? \d{{4}}": _any_month("%b %d, %Y", "%b %d %Y"),
    rf"[12]\d{{3}}[ -]{_MONTH}": _any_month("%Y %b", "%Y-%b"),
    r"[12]\d{3}[ -]?Q[1-4]": [_QUARTERS],
    rf"{_MONTH}(?:[ -]\d{{4}}|-\d\d)": _any_month("%b %Y", "%b-%Y", "%b-%y"),
}


def formats_fitting(cells: Array, given: str | None) -> list[str]:
    """The formats that read most of these present cells. Two means that the order is open."""
    if given and np.isfinite(_days(cells[:20], given, iso_too=False)).mean() > 0.5:
        return [given]
    if matching(cells[:100], f"(?:{'|'.join(_SHAPES)}){_TIME}").mean() <= 0.5:
        return []
    shape = max(_SHAPES, key=lambda shape: matching(cells, f"(?:{shape}){_TIME}").sum())
    readings = {date_format: _days(cells, date_format) for date_format in _SHAPES[shape]}
    counts = {date_format: np.isfinite(days).sum() for date_format, days in readings.items()}
    most = max(counts.values())
    # Month names settle the order, so a tie among those formats is only May.
    best = [date_format for date_format, count in counts.items() if count == most]
    return [] if 2 * most <= len(cells) else best if "%m" in best[0] else best[:1]


def to_days(strings: Array, date_format: str, na: Sequence[str]) -> Floats:
    cells, present = present_cells(strings, na)
    days = np.full(len(strings), np.nan)
    days[present] = _days(cells, date_format)
    bad = present & np.isnan(days)
    if bad.any():
        reason = f"is not a date like {date_format}. Fix it, or give --date-format."
        raise BadCell(int(bad.argmax()), reason)
    return days


def timestamp_days(array: Array) -> Floats:
    """Of Arrow dates or timestamps."""
    zone = getattr(array.type, "tz", None)
    micros = array.cast(pa.timestamp("us", zone), safe=False).cast(pa.int64())
    return arrow.to_floats(micros) / (_DAY * 1e6)


def _days(cells: Array, date_format: str, iso_too: bool = True) -> Floats:
    """NaN for a cell that does not fit. ISO dates cannot be mistaken, so they always fit."""
    if date_format == ISO:
        with suppress(pa.ArrowInvalid):
            return timestamp_days(cells.cast(pa.timestamp("us")))
    formats = (date_format, ISO) if iso_too else (date_format,)
    date_seconds = partial(_date_seconds, formats)
    if re.search("%[HIXTc]", date_format) or b":" not in arrow.text_bytes(cells):
        return _each_distinct(cells, date_seconds) / _DAY
    # Dates and times of day each repeat, so each distinct one is parsed once.
    dates, times = _cut_before_hour(cells)
    return (_each_distinct(dates, date_seconds) + _times_of_day(times)) / _DAY


def _cut_before_hour(cells: Array) -> tuple[Array, Array]:
    """The hour is the two characters before the first colon; the first may be a space."""
    lengths = arrow.to_numpy(call("binary_length", cells), np.int32, 0)
    colons = arrow.to_numpy(call("find_substring", cells, ":"), np.int32, 0)
    text, starts = arrow.text_bytes(cells), np.cumsum(lengths) - lengths
    is_ascii = arrow.to_numpy(call("string_is_ascii", cells), bool, False)
    cuts = starts + np.where((colons > 2) & is_ascii, colons - 2, lengths)
    halves = arrow.from_bytes(text, np.append(np.column_stack([starts, cuts]), len(text)))
    dates, times = (halves.take(arrow.from_numpy(2 * np.arange(len(cells)) + at)) for at in (0, 1))
    return call("ascii_rtrim", dates, " T,"), call("ascii_ltrim", times, " T,")


def _times_of_day(times: Array) -> Floats:
    """In seconds."""
    epoch, nothing = arrow.from_strings(["1970-01-01 ", ""])
    with suppress(pa.ArrowInvalid):
        moments = call("binary_join_element_wise", epoch, times, nothing).cast(pa.timestamp("us"))
        return arrow.to_floats(moments.cast(pa.int64())) / 1e6
    return _each_distinct(times, _clock_seconds)


def _each_distinct(strings: Array, parse: Callable[[str], float]) -> Floats:
    encoded = strings.dictionary_encode()
    values = np.array([parse(text) for text in encoded.dictionary.to_pylist()], dtype=float)
    return values[arrow.to_codes(encoded)]


@lru_cache(maxsize=1 << 16)
def _date_seconds(formats: tuple[str, ...], text: str) -> float:
    if _QUARTERS in formats and (found := re.fullmatch(r"(\d{4})[ -]?Q([1-4])", text)):
        text = f"{found[1]}-{3 * int(found[2]) - 2}-1"
    for date_format in formats:
        with suppress(ValueError, re.error):
            moment = datetime.strptime(text, date_format)
            if "%y" in date_format and moment.year > _LAST_SHORT_YEAR:
                moment = moment.replace(year=moment.year - 100)
            # strptime would take 123456 for a %Y%m%d date.
            if not text.isdigit() or moment.strftime(date_format) == text:
                return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    return np.nan


@lru_cache(maxsize=1 << 17)
def _clock_seconds(text: str) -> float:
    found = _CLOCK.fullmatch(text or "0:00")
    if not found or int(found[1]) > (12 if found[4] else 24):
        return np.nan
    hours, minutes, seconds, half, sign, zone_hours, zone_minutes = found.groups("")
    hour = int(hours) % 12 + 12 * (half in "pP") if half else int(hours)
    zone = (int(zone_hours or 0) * 60 + int(zone_minutes or 0)) * (-1 if sign == "-" else 1)
    return (hour * 60 + int(minutes) - zone) * 60 + float(seconds.replace(",", ".") or 0)
