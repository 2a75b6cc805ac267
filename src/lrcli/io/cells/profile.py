"""What a sample of its cells says a column holds."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from lrcli.io import arrow
from lrcli.io.arrow import Array, call, matching
from lrcli.io.cells import dates, numbers
from lrcli.spec.groups import Reading

_LABEL_LEVELS = 20


@dataclass(frozen=True)
class Profile:
    kind: Literal["number", "date", "codes", "text", "empty"]
    unit: str = ""
    date_formats: tuple[str, ...] = ()
    is_label: bool = False  # text that names rows, and does not group them
    groups_thousands: bool = False
    example: str = ""

    @property
    def is_settled(self) -> bool:
        return self.kind != "empty" and len(self.date_formats) < 2


def profile_of(strings: Array, reading: Reading) -> Profile:
    values = None if reading.date_format else numbers.plain_numbers(strings)
    if values is not None and np.any(values % 1 > 0):  # the usual column, told in one step
        return Profile("number")
    cells, _ = numbers.present_cells(strings, reading.na)
    if not len(cells):
        return Profile("empty")
    example = cells[0].as_py()
    distinct = call("unique", cells)
    is_label = len(distinct) > _LABEL_LEVELS and 2 * len(distinct) > len(cells)
    if not matching(distinct, r"(?s).*\d.*").any():
        return Profile("text", is_label=is_label, example=example)
    if values is None and (formats := dates.formats_fitting(cells, reading.date_format)):
        return Profile("date", date_formats=tuple(formats), example=example)
    if _holds_codes(distinct):
        return Profile("codes", is_label=is_label, example=example)
    if values is not None:
        return Profile("number")
    unit = numbers.unit_of(cells)
    # Many different quantities are numbers too, even in mixed units or among a repeated word.
    quantities = numbers.numeric_cells(distinct, unit, any_unit=True)
    mostly_numbers = numbers.numeric_cells(cells, unit).mean() > 0.5 or (
        quantities.mean() > 0.5 and quantities.sum() >= 10
    )
    if not mostly_numbers:
        return Profile("text", is_label=is_label, example=example)
    grouped = matching(cells, r".*\d[., ']\d{3}[.,]\d.*|.*\d[ ']\d{3}.*").any()
    return Profile("number", unit, groups_thousands=bool(grouped))


def _holds_codes(distinct: Array) -> bool:
    """Leading zeros throughout (007, 120), or beside text (01, 2B)."""
    if not matching(distinct, r"0\d+").any() or not matching(distinct, r"[\w-]+").all():
        return False
    digits = matching(distinct, r"\d+")
    lengths = arrow.to_numpy(call("binary_length", distinct), np.int32, 0)
    has_letters = matching(distinct, r".*[A-Za-z].*").any()
    return bool(has_letters or (digits.all() and np.ptp(lengths) == 0))


def counts_rows(strings: Array, must_rise: bool) -> bool:
    """Whether the cells are whole numbers, each different."""
    cells, _ = numbers.present_cells(strings, ())
    values = numbers.plain_numbers(cells)
    if values is None or not len(values) or np.any(values % 1 != 0):
        return False
    return bool(np.all(np.diff(values if must_rise else np.sort(values)) > 0))
