"""Numbers as people write them: decimal commas, thousands marks, units, clocks and gaps."""

import re
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache, partial

import numpy as np
import pyarrow as pa

from lrcli.core.arrays import Floats, Mask
from lrcli.io import arrow
from lrcli.io.arrow import Array, call, matching

MISSING_MARKS = (
    *("", "?", "NA", "N/A", "n/a", "na", "<NA>", "NaN", "nan", "NaT", "null", "NULL", "Null"),
    *("#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#CALC!"),
    *("#NV", "#WERT!", "#ZAHL!", "#BEZUG!", "#VALEUR!", "#N/D", "#ERROR!"),
)
# These patterns serve both Python's re and Arrow's RE2.
MISSING = "|".join(map(re.escape, MISSING_MARKS))
CURRENCY = r"(?:[A-Z]{0,2}\$|[€£¥₹₩₽₺₪฿]|USD|EUR|GBP|CHF|JPY|(?:kr|Rs|Rp)\.?)"
CLOCK = (
    r"(?:(-?\d+) days?,? \+?)?(-?)(\d+):([0-5]\d(?:[.,]\d+)?)(?::([0-5]\d(?:[.,]\d+)?))?"
    r"(?: ?([AaPp])\.?[Mm]\.?)?"
)
CLOCK_UNIT = "h:mm"
RACE_UNIT = "[h:]mm:ss"  # hours, where 59:30 comes just before 1:00:10
TRUTHS = {"false": 0.0, "true": 1.0}
_MANY_CELLS, _FIRST_CELLS = 1000, 16


def _number_pattern(mark: str) -> str:
    point, comma = (r"\.", ",") if mark == "." else (",", r"\.")
    plain = rf"(?:\d+{point}?\d*|{point}\d+)(?:[eE][-+]?\d+)?"
    grouped = rf"[1-9]\d{{0,2}}(?:(?:{comma}\d\d)*(?:{comma}\d{{3}})+|(?:[ ']\d{{3}})+)"
    return rf"(?:{plain}|{grouped}(?:{point}\d*)?)"


NUMBERS = {mark: _number_pattern(mark) for mark in ".,"}


def quantity_pattern(number: str, before: str, after: str) -> str:
    """A number with a symbol on one side, signed as accountants and others sign it."""
    body = rf"(?:{before} *{number}|{number} *{after})"
    return rf"[-+]?{body}|\({body}\)|{before} *(?:[-+]{number}|\({number}\))|\({number}\) *{after}"


def tidied(strings: Array) -> Array:
    """Trimmed, and in ASCII forms where Unicode has several."""
    if not arrow.text_bytes(strings).isascii():
        # Normalising would turn 10² into 102.
        strings = call("replace_substring_regex", strings, r"(\d)([²³¹⁰-⁹¼-¾])", r"\1^\2")
        strings = call("utf8_normalize", strings, "NFKC")
        for fancy, plain in ("−-", "’'"):
            strings = call("replace_substring", strings, fancy, plain)
    return call("ascii_trim", strings, " \t\r\n\x1a")  # DOS ends a file with \x1a


def present_cells(strings: Array, na: Sequence[str]) -> tuple[Array, Mask]:
    """The cells that are not missing marks, tidied, and where they stood."""
    strings = tidied(strings)
    present = ~matching(strings, "|".join([f"(?i:{MISSING})", *map(_literal, na)]))
    return arrow.where(strings, present), present


def _literal(text: str) -> str:
    return "".join(c if c.isalnum() else f"\\x{{{ord(c):x}}}" for c in text)


def numbers_among(texts: Sequence[str]) -> list[float]:
    """The values of those that are numbers, also as single precision holds them."""
    values = []
    for text in texts:
        with suppress(ValueError), np.errstate(over="ignore"):
            values += [float(text), float(np.float32(text))]
    return values


def plain_numbers(strings: Array) -> Floats | None:
    """The values, if every cell is a finite number as a program would write it."""
    with suppress(pa.ArrowInvalid):
        if len(strings) > _MANY_CELLS:  # Arrow words an error for every cell that it cannot read
            arrow.to_floats(strings[:_FIRST_CELLS])
        values = arrow.to_floats(strings)
        if not np.isinf(values).any():
            return values
    return None


def to_numbers(strings: Array, mark: str | None, unit: str, na: Sequence[str]) -> Floats:
    """NaN for a missing cell, and infinity for one that cannot be read.

    With no decimal `mark`, only cells that need none can be read.
    """
    is_plain = not unit and (mark == "." or b"." not in arrow.text_bytes(strings))
    if is_plain and (values := plain_numbers(strings)) is not None:
        return values
    cells, present = present_cells(strings, na)
    read = plain_numbers(cells) if is_plain else None
    if read is None:
        if unit in (CLOCK_UNIT, RACE_UNIT):
            read = arrow.each_distinct(cells, partial(hours_of, is_race=unit == RACE_UNIT))
        else:
            read = _spelt_numbers(cells, mark, unit)
    values = np.full(len(strings), np.nan)
    values[present] = read
    return values


def to_truths(strings: Array, na: Sequence[str]) -> Floats:
    cells, present = present_cells(strings, na)
    values = np.full(len(strings), np.nan)
    values[present] = arrow.each_distinct(cells, lambda cell: TRUTHS.get(cell.lower(), np.inf))
    return values


def _spelt_numbers(cells: Array, mark: str | None, unit: str) -> Floats:
    number, symbol = NUMBERS[mark or "."], _literal(unit)
    is_money = bool(re.fullmatch(CURRENCY, unit))
    # A currency sign may be left off, but 0.05 beside 5% is another scale.
    optional = f"(?:{symbol}){'?' * is_money}"
    valid = matching(cells, quantity_pattern(number, optional, optional) + "|0")
    text = arrow.text_bytes(cells)
    values = np.full(len(cells), np.inf)
    if mark is None and (b"." in text or b"," in text):
        valid &= ~matching(cells, r".*\d[.,].*|[-+(]*[.,]\d.*")
    if is_money and not valid.all():
        values[matching(cells, rf"{symbol} *-+|-+ *{symbol}")] = 0
    cells = arrow.where(cells, valid)
    removed = (unit, " ", "'", "." if mark == "," else ",", ")")
    for old, new in (*((old, "") for old in removed), (",", "."), ("(", "-")):
        if old and old.encode() in text:
            cells = call("replace_substring", cells, old, new)
    values[valid] = arrow.to_floats(cells)
    return values


@lru_cache(maxsize=1 << 17)
def hours_of(cell: str, is_race: bool = False) -> float:
    """18:30 is 18.5, in whatever unit its first field counts."""
    found = re.fullmatch(CLOCK, "0:00" if cell == "0" else cell)
    if not found:
        return np.inf
    days, sign, *fields, half = found.groups("")
    if is_race and not fields[2]:
        fields = ["", *fields[:2]]
    hours, minutes, seconds = (float(field.replace(",", ".") or 0) for field in fields)
    if half:
        hours = hours % 12 + 12 * (half in "pP") if hours <= 12 else np.inf
    return 24 * int(days or 0) + (hours * 3600 + minutes * 60 + seconds) / (-3600 if sign else 3600)
