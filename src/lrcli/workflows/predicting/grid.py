"""--grid: every combination of some values, as a table."""

import calendar
import csv
import io
import itertools
import math
import re
from collections.abc import Iterator, Sequence
from datetime import date, datetime, time, timedelta
from decimal import Decimal, DecimalException

from lrcli import limits
from lrcli.errors import UsageError
from lrcli.text import quoted

_SPAN = re.compile(r"([-+]?[\d.][-+\w.]*?) *\.\. *([-+]?[\d.][-+\w.]*)(?: *:(.+))?")
_DAYS = {"day": 1, "week": 7}
_MONTHS = {"month": 1, "quarter": 3, "year": 12}
_TOO_MANY = f"--grid makes more rows than the limit of {limits.GRID_ROWS:,}. Take longer steps."


def grid_csv(axes: Sequence[tuple[str, str]]) -> bytes:
    """The first column varies slowest."""
    values: dict[str, list[str]] = {}
    for name, text in axes:
        (items,) = csv.reader([re.sub("[\r\n]", " ", text)], skipinitialspace=True)
        for item in items or [""]:
            values.setdefault(name, []).extend(
                itertools.islice(_values(item.strip()), limits.GRID_ROWS + 1)
            )
            if math.prod(map(len, values.values())) > limits.GRID_ROWS:
                raise UsageError(_TOO_MANY)
    table = io.StringIO()
    csv.writer(table).writerows(itertools.chain([values], itertools.product(*values.values())))
    return table.getvalue().encode()


def _values(item: str) -> Iterator[str]:
    if not item:
        raise UsageError("--grid has an empty value. Write COL=A,B,C or COL=FROM..TO:STEP.")
    if not (span := _SPAN.fullmatch(item)):
        yield item
        return
    is_dated = re.match(r"\d{4}-[\dQ]", span[1])
    try:
        yield from (_dates if is_dated else _numbers)(span[1], span[2], (span[3] or "").strip())
    except (ValueError, DecimalException, OverflowError):
        like = (
            "2025-01-01..2025-12-01:month (or hour, day, week, quarter, year)"
            if is_dated
            else "0..1:0.25"
        )
        raise UsageError(
            f"--grid cannot step through {quoted(item)}. Write it like {like}."
        ) from None


def _numbers(first: str, last: str, step: str) -> Iterator[str]:
    """In decimals, so that 0.1 three times is 0.3."""
    start = Decimal(first)
    length = Decimal(last) - Decimal(first)
    size = Decimal(step or 1)
    if length < 0 or size <= 0 or (not step and length % 1):
        raise ValueError
    return (f"{start + size * k:f}" for k in range(int(length // size) + 1))


def _dates(first: str, last: str, step: str) -> Iterator[str]:
    start, end = (
        date.fromisoformat(text + ("-01" if len(text) == 7 else "")) for text in (first, last)
    )
    found = re.fullmatch(r"([1-9]\d*)? *(hour|day|week|month|quarter|year)?s?", step)
    if not found or end < start:
        raise ValueError
    count = int(found[1] or 1)
    unit = found[2] or ("month" if len(first) == 7 else "day")
    if unit == "hour":
        midnight = datetime.combine(start, time())
        hours = range(0, 24 * (end - start).days + 1, count)
        return (str(midnight + timedelta(hours=hour)) for hour in hours)
    if unit in _DAYS:
        days = range(0, (end - start).days + 1, count * _DAYS[unit])
        return (str(start + timedelta(day)) for day in days)
    months = range(
        12 * start.year + start.month - 1, 12 * end.year + end.month, count * _MONTHS[unit]
    )
    dates = (_day_of(month // 12, month % 12 + 1, start.day) for month in months)
    return (str(day) for day in dates if day <= end)


def _day_of(year: int, month: int, day: int) -> date:
    return date(year, month, min(day, calendar.monthrange(year, month)[1]))
