"""Numbers as people write them: decimal commas, thousands marks, units and missing marks."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pyarrow as pa

from lrcli.core.arrays import Floats, Mask
from lrcli.io import arrow
from lrcli.io.arrow import Array, call, matching
from lrcli.text import quoted

MISSING_MARKS = (
    *("", "?", "NA", "N/A", "n/a", "na", "<NA>", "NaN", "nan", "NaT", "null", "NULL", "Null"),
    *("#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#CALC!"),
    *("#NV", "#WERT!", "#ZAHL!", "#BEZUG!", "#VALEUR!", "#N/D", "#ERROR!"),
)
_MISSING = "|".join(map(re.escape, MISSING_MARKS))
_CURRENCY = r"(?:[A-Z]{0,2}\$|[€£¥₹₩₽₺₪฿]|USD|EUR|GBP|CHF|JPY)"
_LETTER = r"[A-Za-z\x{80}-\x{ffff}]"  # the class of all letters is slow to compile
_UNIT = rf"(?:%|{_LETTER}+(?:/{_LETTER}+)?\^?[23]?\.?)"


def _number_pattern(mark: str) -> str:
    point, comma = (r"\.", ",") if mark == "." else (",", r"\.")
    plain = rf"(?:\d+{point}?\d*|{point}\d+)(?:[eE][-+]?\d+)?"
    grouped = rf"[1-9]\d{{0,2}}(?:(?:{comma}\d\d)*(?:{comma}\d{{3}})+|(?:[ ']\d{{3}})+)"
    return rf"(?:{plain}|{grouped}(?:{point}\d*)?)"


_NUMBERS = {mark: _number_pattern(mark) for mark in ".,"}
_EITHER = f"(?:{_NUMBERS['.']}|{_NUMBERS[',']})"


class BadCell(Exception):
    """A cell that cannot be read as its column's type. The reader adds where it is."""

    def __init__(self, row: int, reason: str) -> None:
        self.row, self.reason = row, reason


def present_cells(strings: Array, na: Sequence[str]) -> tuple[Array, Mask]:
    """The cells that are not missing marks, trimmed and in ASCII forms, and where they stood."""
    if not arrow.text_bytes(strings).isascii():
        # Normalising would turn 10² into 102.
        strings = call("replace_substring_regex", strings, r"(\d)([²³¹⁰-⁹¼-¾])", r"\1^\2")
        strings = call("utf8_normalize", strings, "NFKC")
        for fancy, plain in ("−-", "’'"):
            strings = call("replace_substring", strings, fancy, plain)
    strings = call("ascii_trim", strings, " \t\r\n\x1a")  # DOS ends a file with \x1a
    present = ~matching(strings, "|".join([f"(?i:{_MISSING})", *map(_literal, na)]))
    return arrow.where(strings, present), present


def _literal(text: str) -> str:
    return "".join(c if c.isalnum() else f"\\x{{{ord(c):x}}}" for c in text)


def _with_any_unit(number: str) -> str:
    signed = rf"[-+]?(?:{_CURRENCY} ?[-+]?)?{number}(?: ?(?:{_CURRENCY}|{_UNIT}))?"
    return rf"{signed}|\({signed}\)"


def numeric_cells(cells: Array, unit: str, any_unit: bool = False) -> Mask:
    """Which present cells are plainly quantities. Codes such as 2B or 1st are not."""
    endings = rf"(?: ?(?:{_CURRENCY}|%|{_literal(unit)}){f'| {_UNIT}' * any_unit})?"
    fraction = rf"[-+]?\d*[.,]\d+ ?{_UNIT}"
    signed = rf"[-+]?(?:{_CURRENCY} ?[-+]?)?{_EITHER}{endings}"
    return matching(cells, rf"{signed}|\({signed}\)|{fraction}|[-+]?(?i:inf|infinity)")


def without_words(strings: Array, unit: str) -> Array:
    """The column with each cell that is no finite quantity emptied."""
    cells, present = present_cells(strings, ())
    present[present] = numeric_cells(cells, unit) & matching(cells, r".*\d.*")
    return arrow.as_text(strings.take(arrow.from_numpy(np.arange(len(strings)), present)))


def unit_of(cells: Array) -> str:
    """The currency or unit on most of the present cells, zeros aside."""
    pattern = (
        rf"^[-+(]?(?P<before>{_CURRENCY})? ?[-+]?{_EITHER} ?(?P<after>{_CURRENCY}|{_UNIT})?\)?$"
    )
    cells = arrow.where(cells, ~matching(cells, "0"))[:1000]
    numbered = matching(cells, r"\d+\. .*")  # a list of choices, such as "2. Married"
    parts = call("extract_regex", arrow.where(cells, ~numbered), pattern).to_pylist()
    units = Counter(part["before"] or part["after"] for part in parts if part)
    unit, count = units.most_common(1)[0] if units else ("", 0)
    return unit if 2 * count > len(cells) and unit not in ("e", "E") else ""


def marks_shown(cells: Array) -> Counter[str]:
    """How many present cells can only be read with each decimal mark."""
    point, comma = (matching(cells, _with_any_unit(_NUMBERS[mark])) for mark in ".,")
    return +Counter({".": int((point & ~comma).sum()), ",": int((comma & ~point).sum())})


def plain_numbers(strings: Array) -> Floats | None:
    """The values, if every cell is a finite number as a program would write it."""
    with suppress(pa.ArrowInvalid):
        values = arrow.to_floats(strings)
        if not np.isinf(values).any():
            return values
    return None


def to_numbers(
    strings: Array, mark: str | None, points_may_group: bool, unit: str, na: Sequence[str]
) -> Floats:
    """Read a column of text. Where the file has not settled `mark`, the cells must."""
    doubts_points = mark == "," or (mark is None and points_may_group)
    is_plain = not unit and not (doubts_points and b"." in arrow.text_bytes(strings))
    if is_plain and (values := plain_numbers(strings)) is not None:
        return values
    cells, present = present_cells(strings, na)
    rows = np.flatnonzero(present)
    values = np.full(len(strings), np.nan)
    try:
        read = plain_numbers(cells) if is_plain else None
        if read is None:
            read = _spelt_numbers(cells, mark or _mark_from(cells, points_may_group), unit)
    except BadCell as bad:
        raise BadCell(int(rows[bad.row]), bad.reason) from None
    values[rows] = read
    return values


def _mark_from(cells: Array, points_may_group: bool) -> str:
    if shown := marks_shown(cells):
        return shown.most_common(1)[0][0]
    marks = "[.,]" if points_may_group else ","
    unsettled = matching(cells, _with_any_unit(rf"\d{{1,3}}{marks}\d{{3}}"))
    if unsettled.any():
        raise BadCell(
            int(unsettled.argmax()),
            "could hold a decimal mark or a thousands mark, and no other number tells which. "
            "Give the decimal mark with --decimal . or --decimal ,",
        )
    return "."


def _spelt_numbers(cells: Array, mark: str, unit: str) -> Floats:
    number, symbol = _NUMBERS[mark], _literal(unit)
    # A currency sign may be left off, but 0.05 beside 5% is another scale.
    bare = "0" if unit and not re.fullmatch(_CURRENCY, unit) else number
    body = rf"{symbol} ?{number}|{number} ?{symbol}|{bare}"
    valid = matching(cells, rf"[-+]?(?:{body})|{symbol} ?[-+]{number}|\((?:{body})\)")
    if not valid.all():
        raise BadCell(row := int(valid.argmin()), _fault(cells[row : row + 1], mark, unit))
    text = arrow.text_bytes(cells)
    removed = (unit, " ", "'", "," if mark == "." else ".", ")")
    for old, new in (*((old, "") for old in removed), (",", "."), ("(", "-")):
        if old and old.encode() in text:
            cells = call("replace_substring", cells, old, new)
    values = arrow.to_floats(cells)
    if np.isinf(values).any():
        raise BadCell(int(np.isinf(values).argmax()), "is too large to be a number.")
    return values


def _fault(cell: Array, mark: str, unit: str) -> str:
    if matching(cell, _EITHER)[0] and not matching(cell, _NUMBERS[mark])[0]:
        return f"is not a number with the decimal mark {quoted(mark)}. Fix it, or give --decimal."
    what = f"a number in {quoted(unit)}" if unit else "a finite number"
    return (
        f"is not {what}, as the rest of the column is. Fix it, call it missing with --na, "
        "or read the column as text with --categorical."
    )
