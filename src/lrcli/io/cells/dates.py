"""Dates and times, read as days since 1970-01-01."""

import itertools
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from lrcli.core.arrays import Floats, Ints
from lrcli.io import arrow
from lrcli.io.arrow import Array, call
from lrcli.io.cells.numbers import present_cells

ISO = "%Y-%m-%d"
_QUARTERS = "%Y Q%q"
LAST_SHORT_YEAR = 2049  # two digits mean 1950 to 2049, unless the dates say otherwise
_FAR_FUTURE = 2036
_FEW_DATES = 5
_CLEARLY = 3  # times closer
_FIRST_DAY = -719_162  # 0001-01-01
_TICKS = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}
_DAY = 86_400
_MONTH = "(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[A-Za-z]*"
TIME = r"(?:[ T,]+\d\d?:\d\d.*)?"
_CLOCK = re.compile(
    r"(\d\d?):([0-5]\d)(?::([0-5]\d(?:[.,]\d+)?))? ?(?i:([ap])m)? ?(?:Z|UTC|([-+])(\d\d):?(\d\d)?)?"
)


def _either_order(separator: str, year: str) -> list[str]:
    return [separator.join(parts) for parts in (("%d", "%m", year), ("%m", "%d", year))]


def _any_month(*formats: str) -> list[str]:
    return [*formats, *(date_format.replace("%b", "%B") for date_format in formats)]


# The look of a date, and the formats that have that look. No pattern tells 1 to 9 apart.
PATTERNS = {
    r"\d{4}-\d\d?-\d\d?": [ISO],
    r"\d{4}[/.]\d\d?[/.]\d\d?": ["%Y/%m/%d", "%Y.%m.%d"],
    r"[1-9]\d{3}[-/]\d\d": ["%Y-%m", "%Y/%m"],
    r"\d\d?/[1-9]\d{3}": ["%m/%Y"],
    r"\d\d?[-/.]\d\d?[-/.]\d{4}": [f for mark in "/.-" for f in _either_order(mark, "%Y")],
    r"\d\d?/\d\d?/\d\d|\d\d[-.]\d\d[-.]\d\d": [
        f for m in "/.-" for f in (*_either_order(m, "%y"), m.join(("%y", "%m", "%d")))
    ],
    rf"\d\d?[ -]?{_MONTH}[ -]?\d\d(?:\d\d)?": _any_month(
        "%d %b %Y", "%d-%b-%Y", "%d-%b-%y", "%d %b %y", "%d%b%Y"
    ),
    rf"{_MONTH} \d\d?,? \d{{4}}": _any_month("%b %d, %Y", "%b %d %Y"),
    rf"[1-9]\d{{3}}[ -]{_MONTH}": _any_month("%Y %b", "%Y-%b"),
    r"[1-9]\d{3}[ -]?Q\d": [_QUARTERS],
    rf"{_MONTH}(?:[ -]\d{{4}}|-\d\d)": _any_month("%b %Y", "%b-%Y", "%b-%y"),
}


class Span(NamedTuple):
    """The cells that one format reads."""

    cells: int
    first: float
    last: float
    short_years: frozenset[int]  # those written with two digits

    @staticmethod
    def of(days: Floats, counts: Ints, date_format: str) -> "Span | None":
        is_read = np.isfinite(days)
        if not is_read.any():
            return None
        days, years = days[is_read], frozenset[int]()
        if "%y" in date_format:
            years = frozenset((_years(days) % 100).tolist())
        return Span(int(counts[is_read].sum()), days.min(), days.max(), years)

    def merge(self, other: "Span | None") -> "Span":
        if other is None:
            return self
        first = min(self.first, other.first)
        last = max(self.last, other.last)
        return Span(self.cells + other.cells, first, last, self.short_years | other.short_years)


def _years(days: Floats) -> Ints:
    return np.floor(days).astype("datetime64[D]").astype("datetime64[Y]").astype(int) + 1970


def most_read(readings: Mapping[str, Span]) -> int:
    """The most cells that one format reads. ISO dates cannot be mistaken, so they always count."""
    others = (span.cells for name, span in readings.items() if name != ISO)
    return max(others, default=0) + (readings[ISO].cells if ISO in readings else 0)


def best_formats(readings: Mapping[str, Span], given: str | None) -> list[str]:
    """Those that read the most cells."""
    counts = {name: span.cells for name, span in readings.items() if name != ISO}
    most = max(counts.values(), default=0)
    if given and given in readings and readings[given].cells >= most:
        return [given]
    known = [name for names in PATTERNS.values() for name in names]
    best = [name for name in known if counts.get(name) == most] or (
        [ISO] if ISO in readings else []
    )
    # Month names settle the order, so a tie among those formats is only May.
    return best if best and "%m" in best[0] else best[:1]


def closest_formats(formats: list[str], readings: Mapping[str, Span]) -> list[str]:
    """Those with the year where it keeps the dates close together, if it clearly does.

    Closeness cannot tell days from months: the firsts of twelve months look like twelve days.
    """
    if len(formats) < 2 or not formats[-1].startswith("%y"):
        return formats
    *year_last, year_first = formats
    span = readings[year_first]
    length = readings[year_first].last - readings[year_first].first
    rival = min(readings[name].last - readings[name].first for name in year_last)
    # Only with dashes is the year about as likely to come first.
    if length > rival * (_CLEARLY if "-" in year_first else 1):
        return year_last
    # Years of monthly dates also read as one year's days, but not as all the days of its months.
    fills_months = length <= 31 or rival > 26 * 365
    is_clear = rival > _CLEARLY * length and fills_months and min(span.short_years) > 12
    return [year_first] if is_clear else formats


def is_year_span(text: str) -> bool:
    """Such as the fiscal year 2008-09, which is no September."""
    found = re.fullmatch(r"(\d{4})[-/](\d\d)", text)
    return bool(found and (int(found[1]) + 1) % 100 == int(found[2]))


def could_swap(date_format: str | None) -> bool:
    """Whether the same look serves for both day-first and month-first dates."""
    return bool(re.match(r"%d.%m|%m.%d", date_format or ""))


def has_closer_reading(date_format: str, readings: Mapping[str, Span]) -> bool:
    """Whether another format reads as many dates, and clearly keeps them closer together."""
    own = readings[date_format]
    return own.cells > _FEW_DATES and any(
        span.cells == own.cells and _CLEARLY * (span.last - span.first) < own.last - own.first
        for span in readings.values()
    )


def last_year_for(short_years: frozenset[int]) -> int | None:
    """Where the century of two-digit years ends. None if they do not tell."""
    years = sorted(LAST_SHORT_YEAR - (LAST_SHORT_YEAR - year) % 100 for year in short_years)
    if years[-1] < _FAR_FUTURE or len(years) == 1:
        return LAST_SHORT_YEAR
    # The latest years may belong a century earlier, before the first.
    gap, last = max((later - year, year) for year, later in itertools.pairwise(years))
    gap_at_ends = years[0] + 100 - years[-1]
    if gap <= gap_at_ends and gap_at_ends > 1:
        return LAST_SHORT_YEAR
    return last + gap // 2 if gap > _CLEARLY * gap_at_ends else None


def last_year_around(day: float) -> int:
    return int(_years(np.array([day]))[0]) + 50


def reads_any(cells: Array, date_format: str) -> bool:
    return bool(np.isfinite(days_as(cells[:50], date_format)).any())


def to_days(strings: Array, date_format: str | None, last_year: int, na: Sequence[str]) -> Floats:
    """NaN for a missing cell, and infinity for one that cannot be read."""
    cells, present = present_cells(strings, na)
    read = days_as(cells, date_format or ISO, last_year)
    if date_format != ISO and (unread := np.isnan(read)).any():
        read[unread] = days_as(arrow.where(cells, unread), ISO)
    days = np.full(len(strings), np.nan)
    days[present] = np.nan_to_num(read, nan=np.inf)
    return days


def is_duration(kind: pa.DataType) -> bool:
    return pa.types.is_duration(kind) or pa.types.is_time(kind)


def typed_numbers(array: Array) -> Floats:
    """Arrow's dates and timestamps in days, and its times and durations in hours."""
    kind = array.type
    if pa.types.is_date(kind):
        return typed_numbers(array.cast(pa.timestamp("ms")))
    ticks = array.view(pa.int32() if kind.bit_width == 32 else pa.int64())
    seconds = 3600 if is_duration(kind) else _DAY
    return arrow.to_floats(ticks) / (seconds * _TICKS[kind.unit])


def written(day: float) -> str:
    return str(np.datetime64(int(day // 1), "D"))


def days_as(cells: Array, date_format: str, last_year: int = LAST_SHORT_YEAR) -> Floats:
    """NaN for a cell that does not fit."""
    if date_format == ISO:
        with suppress(pa.ArrowInvalid):
            days = typed_numbers(cells.cast(pa.timestamp("us")))
            return np.where(days >= _FIRST_DAY, days, np.nan)
    date_seconds = partial(_date_seconds, date_format, last_year)
    if re.search("%[HIXTc]", date_format) or b":" not in arrow.text_bytes(cells):
        return arrow.each_distinct(cells, date_seconds) / _DAY
    # Dates and times of day each repeat, so each distinct one is parsed once.
    dates, times = _cut_before_hour(cells)
    seconds = arrow.each_distinct(dates, date_seconds)
    return (seconds + _times_of_day(times)) / _DAY if np.isfinite(seconds).any() else seconds


def _cut_before_hour(cells: Array) -> tuple[Array, Array]:
    """The hour is the two characters before the first colon; the first may be a space."""
    lengths = arrow.to_numpy(call("binary_length", cells), np.int32, 0)
    colons = arrow.to_numpy(call("find_substring", cells, ":"), np.int32, 0)
    text = arrow.text_bytes(cells)
    starts = np.cumsum(lengths) - lengths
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
    return arrow.each_distinct(times, _clock_seconds)


@lru_cache(maxsize=1 << 16)
def _date_seconds(date_format: str, last_year: int, text: str) -> float:
    if date_format == _QUARTERS and (found := re.fullmatch(r"(\d{4})[ -]?Q([1-4])", text)):
        date_format = ISO
        text = f"{found[1]}-{3 * int(found[2]) - 2}-1"
    with suppress(ValueError, re.error):
        moment = datetime.strptime(text, date_format)
        if "%y" in date_format:
            moment = moment.replace(year=last_year - (last_year - moment.year) % 100)
        # strptime would take 123456 for a %Y%m%d date, and 1/2/24 for the year 1 first.
        is_exact = text.isdigit() or date_format.startswith("%y")
        if not is_exact or moment.strftime(date_format) == text:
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
