"""The form of a cell: what it could be, judged alone."""

import re
from functools import cache, lru_cache
from typing import Literal, NamedTuple

import numpy as np

from lrcli.core.arrays import Ints
from lrcli.io import arrow
from lrcli.io.arrow import Array
from lrcli.io.cells import dates
from lrcli.io.cells.numbers import (
    CLOCK,
    CLOCK_UNIT,
    CURRENCY,
    MISSING,
    NUMBERS,
    quantity_pattern,
)

_LETTER = r"[^\x00-\x40\x5b-\x60\x7b-\x7f]"  # the class of all letters is slow to compile
_UNIT = rf"(?:%|{_LETTER}+(?:/{_LETTER}+)?\^?[23]?\.?)"
_EITHER = f"(?:{NUMBERS['.']}|{NUMBERS[',']})"
# What stands where a number is wanting: a dash, "not detected", a bound.
PLACEHOLDER = (
    r"[-–—.*_/:xX]+|[<>≤≥]=? ?[-+]?[0-9.,]+|[-+]?(?i:inf|infinity)"
    r"|(?i:n\.?[ /]?[adms]\.?|k\.? ?a\.?|<? ?(?:lo[dq]|bdl|bql|m?dl)|missing|unknown|pending|tbd)"
)
_FEW_SHAPES = 200


class Form(NamedTuple):
    kind: Literal["gap", "number", "date", "placeholder", "word", "nested"]
    unit: str = ""  # of a date, its pattern
    marks: str = ""  # the decimal marks that a number can be read with, if it holds either
    doubtful: str = ""  # the point in 1.040 or the comma in 1,040
    digits: int = 0  # of a bare whole number
    padded: bool = False  # with a leading zero
    glued: bool = False  # a whole number run into letters, like the code 2B
    grouped: bool = False  # in thousands, whichever the mark


GAP, WORD, NESTED = Form("gap"), Form("word"), Form("nested")
ZERO = Form("number", digits=1, unit="0")  # at home among numbers of any unit


def forms_of(cells: Array) -> tuple[list[Form], Ints]:
    """The forms among tidied cells, and which of them each cell has."""
    shapes = shapes_of(cells).dictionary_encode()
    distinct = shapes.dictionary
    telling = np.ones(len(distinct), bool)
    if len(distinct) > _FEW_SHAPES:  # names and the like, which are best set aside in bulk
        starts_like_a_number = rf"(?:[-+(., ]|{CURRENCY})*\d.*|.*{CURRENCY}.*"
        others = "|".join(f"(?:{pattern}){dates.TIME}" for pattern in dates.PATTERNS)
        pattern = f"{starts_like_a_number}|{others}|(?i:{MISSING})|{PLACEHOLDER}"
        telling = arrow.matching(distinct, pattern)
    positions = {WORD: 0}
    codes = np.zeros(len(distinct), np.intp)
    codes[telling] = [
        positions.setdefault(_form(shape), len(positions))
        for shape in arrow.where(distinct, telling).to_pylist()
    ]
    return list(positions), codes[arrow.to_codes(shapes)]


def shapes_of(cells: Array) -> Array:
    """Each digit as 9, but for a leading zero and the 2 of m2. Numbers have few shapes."""
    codes = np.frombuffer(arrow.text_bytes(cells), np.uint8)
    offsets = arrow.text_offsets(cells)
    is_digit = np.append(codes - np.uint8(ord("0")) < 10, False)
    follows_digit = np.roll(is_digit, 1)
    follows_letter = np.append(False, codes >= ord("A"))
    follows_digit[offsets] = follows_letter[offsets] = False
    is_kept = ((codes == ord("0")) & ~follows_digit[:-1]) | follows_letter[:-1]
    is_nine = is_digit[:-1] & ~is_kept
    return arrow.from_bytes(np.where(is_nine, np.uint8(ord("9")), codes), offsets)


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.ASCII)


def _fits(pattern: str, shape: str) -> bool:
    return bool(_compiled(pattern).fullmatch(shape))


@lru_cache(maxsize=1 << 14)
def _form(shape: str) -> Form:
    if shape.isascii() and shape.isdigit():
        return ZERO if shape == "0" else Form("number", digits=len(shape), padded=shape[0] == "0")
    if _fits(r"-?(?:[09]+\.[09]{1,2}|[09]+\.[09]{4,})", shape):  # spares compiling the rest
        return Form("number", marks=".")
    if _fits(f"(?i:{MISSING})", shape):
        return GAP
    if _fits(PLACEHOLDER, shape):
        return Form("placeholder")
    if not re.search("[0-9]", shape):
        is_nil = "-" in shape and _fits(CURRENCY, shape.strip("- "))
        return Form("number", shape.strip("- ")) if is_nil else WORD
    if _fits(r".*[-/. A-Za-z].*", shape[1:]) and len(shape) > 5:
        for pattern in dates.PATTERNS:
            if _fits(f"(?:{pattern}){dates.TIME}", shape):
                return Form("date", pattern)
    if _fits(CLOCK.replace("[0-5]", r"\d"), shape):
        return Form("number", CLOCK_UNIT)
    return _quantity(shape)


def _quantity(shape: str) -> Form:
    found = _compiled(
        rf"[-+(]?(?P<before>{CURRENCY})? *[-+(]?(?P<number>{_EITHER})\)?"
        rf"(?P<space> *)(?P<after>{CURRENCY}|{_UNIT})?\)?"
    ).fullmatch(shape)
    if not found or _fits(r"\d+\. .*", shape):  # a numbered choice, such as "2. Married"
        return WORD
    number = found["number"]
    unit = found["before"] or found["after"] or ""
    if not _fits(quantity_pattern("N", "U?", "U?"), _sketch(shape, found)):
        return WORD
    doubtful = ""
    marks = "".join(mark for mark in ".," if _fits(NUMBERS[mark], number))
    if marks == ".,":
        marks = ""
        doubtful = "".join(mark for mark in ".," if mark in number)[:1]
    return Form(
        "number",
        unit,
        marks,
        doubtful,
        glued=is_lettered(unit) and number.isdigit() and not found["space"],
        grouped=_fits(r".*\d[., ']\d{3}[.,]\d.*|.*\d[ ']\d{3}.*", number),
    )


def _sketch(shape: str, found: re.Match[str]) -> str:
    """The shape with its number as N and its unit as U, which leaves the signs to check."""
    for group, letter in (("after", "U"), ("number", "N"), ("before", "U")):
        if found[group]:
            shape = shape[: found.start(group)] + letter + shape[found.end(group) :]
    return shape


def is_currency(unit: str) -> bool:
    return _fits(CURRENCY, unit)


def is_lettered(unit: str) -> bool:
    return unit not in ("", "0", "%", CLOCK_UNIT) and not is_currency(unit)
