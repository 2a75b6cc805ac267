"""How a column is read, decided from its evidence alone."""

import re
import shlex
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Literal

from lrcli import limits
from lrcli.design.frame import Variable
from lrcli.design.levels import tidy_level
from lrcli.io import arrow
from lrcli.io.cells import dates
from lrcli.io.cells.evidence import FEW_VALUES, Evidence
from lrcli.io.cells.forms import ZERO, forms_of, is_currency, is_lettered
from lrcli.io.cells.numbers import CLOCK_UNIT, NUMBERS, RACE_UNIT, TRUTHS
from lrcli.spec.groups import Reading
from lrcli.text import flag_value, quoted

Kind = Literal["number", "date", "codes", "text", "empty", "nested"]
LONGEST_EXACT = 1e15  # longer whole numbers would run together as floats
_NOT_ABBREVIATIONS = ({"TRUE", "FALSE"}, {"YES", "NO"}, {"MALE", "FEMALE"})
_LISTED_STRAYS = 6
_MOST_UNITS = 5
_MANY_LEVELS = 1000
# As in a spreadsheet's formula, in Fortran, or with a sign or a flag behind it.
_DRESSED = re.compile(r'="[-+]?[\d.,]+"|[-+]?[\d.,]+(?:[dD][-+]\d+| ?[-*]+)')
_SCALES = re.compile(
    r"%|‰|[kKMBT]|MM|(?i:bn|mn|mio|mrd|tsd|[mb]illions?|thousands?|lakhs?|crores?|pct|percent|bps?)\.?"
)


@dataclass(frozen=True)
class Profile:
    """Two profiles are equal if they read every cell alike."""

    kind: Kind
    mark: str | None = None  # the decimal mark; None if nothing settles it
    unit: str = ""
    date_format: str | None = None
    last_year: int = dates.LAST_SHORT_YEAR  # the latest that two digits can mean
    keeps_na: bool = False  # NA is an abbreviation like the other levels
    is_boolean: bool = False

    is_label: bool = field(default=False, compare=False)  # names rows, and does not group them
    has_exact_floats: bool = field(default=False, compare=False)  # no two cells share one
    is_open: bool = field(default=False, compare=False)  # readable cells could yet change it
    floor: float | None = field(default=None, compare=False)  # a lower number could change it too
    is_mixed: bool = field(default=False, compare=False)  # no one spelling reads all its cells
    groups_thousands: bool = field(default=False, compare=False)
    example: str = field(default="", compare=False)
    doubt: str = field(default="", compare=False)  # why it has no mark or no date format
    advice: str = field(default="", compare=False)  # on its cells that are not numbers

    @property
    def has_numeric_identities(self) -> bool:
        return self.kind == "number" and self.has_exact_floats


@dataclass(frozen=True)
class Context:
    """What is known of a column beside its cells."""

    name: str
    reading: Reading
    other_marks: Callable[[], set[str]]  # the decimal marks that the other columns show
    points_may_group: bool = False  # the separator is the one that goes with decimal commas
    declared: Kind | None = None  # by a typed file
    expected: Variable | None = None  # by a saved model


def profile_of(evidence: Evidence, context: Context) -> Profile:
    kind = _kind(evidence, context)
    wanted = context.expected.kind if context.expected else kind
    if kind == "nested" or not evidence.present:
        return Profile(kind, is_open=kind == "empty")
    if wanted == "date":
        return _as_dates(evidence, context, kind)
    profile = _as_levels(evidence, kind) if kind in ("text", "codes") else Profile(kind)
    if wanted == "number" or kind == "codes":
        profile = _as_numbers(evidence, context, profile)
    shown = {cell for cell in evidence.numbers if profile.is_mixed and _shows(cell, profile.mark)}
    return replace(profile, example=min(shown or evidence.words or evidence.numbers, default=""))


def _shows(cell: str, mark: str | None) -> bool:
    return bool(mark) and not re.search(NUMBERS["," if mark == "." else "."].join("^$"), cell)


def _units(evidence: Evidence) -> Counter[str]:
    units: Counter[str] = Counter()
    for form, count in evidence.forms.items():
        units[form.unit] += count * (form.kind == "number" and form != ZERO)
    return +units


def _main_unit(units: Counter[str]) -> str:
    """The commonest. A currency sign may be left off, so it counts however rare it is."""
    unit = max(sorted(units), key=units.__getitem__, default="")
    signs = [other for other in sorted(units) if is_currency(other)]
    return unit or max(signs, key=units.__getitem__, default="")


def _kind(evidence: Evidence, context: Context) -> Kind:
    forms, present = evidence.forms, evidence.present
    if evidence.count("nested"):
        return "nested"
    if not present:
        return "empty"
    if context.declared == "text":
        return "text"
    if len(evidence.words) > 1 and all(map(dates.is_year_span, evidence.words)):
        return "text"
    if 2 * dates.most_read(evidence.readings) > present:
        return "date"
    numbers = [form for form in forms if form.kind == "number"]
    has_words = evidence.count("word", "date") > 0
    if _are_dressed_numbers(evidence.words):
        return "number"
    fractions = sum(forms[form] for form in numbers if form.marks or form.doubtful)
    is_past_limit = has_words and len(evidence.words) > limits.LEVELS
    if not numbers or (is_past_limit and 2 * fractions <= present):
        return "text"
    if all(form.digits or form.glued for form in numbers):
        widths = {form.digits for form in numbers}
        are_digits = 0 not in widths and not evidence.words
        # A mark for missing is reason enough for pandas to have left numbers as text.
        if are_digits and context.declared == "codes" and not evidence.has_missing_marks:
            return "codes"
        # Leading zeros throughout (007, 120), or beside text (01, 2B).
        if any(form.padded for form in numbers) and (len(widths) == 1 or 0 in widths or has_words):
            return "codes"
    return "number" if _holds_quantities(evidence, has_words) else "text"


def _are_dressed_numbers(words: set[str]) -> bool:
    """Too many for levels, and each a number in a form that is not read."""
    are_dressed = len(words) > FEW_VALUES and all(map(_DRESSED.fullmatch, words))
    return are_dressed and any("." in word or "," in word for word in words)


def _holds_quantities(evidence: Evidence, has_words: bool) -> bool:
    """Whether the numbers are the column's nature, so that any other cell is a fault."""
    units = _units(evidence)
    unit = _main_unit(units)
    distinct = len(evidence.numbers)
    words = len(evidence.words)
    if not has_words and len(units) <= 1:
        return True
    repeat = distinct + words <= min(FEW_VALUES, evidence.present // 2)
    glued = sum(count for form, count in evidence.forms.items() if form.glued)
    are_named = len(units) > 1 and (glued == units.total() or min(map(len, units)) > 2)
    if repeat and is_lettered(unit) and (has_words or are_named):
        return False  # 1Fam, 2Story, Duplex; 1st, 2nd, 3rd
    has_fractions = any(form.marks or form.doubtful for form in evidence.forms)
    are_choices = all(word[0].isdigit() for word in evidence.words)
    if repeat and has_words and are_choices and not has_fractions:
        return False  # 1 - Poor, 2, 3, 4 or more
    has_many_words = has_words and words > max(FEW_VALUES, distinct / 10)
    if (has_many_words or (glued and len(units) > _MOST_UNITS)) and not has_fractions:
        return False  # serial numbers, some with letters
    alike = units[unit] + evidence.forms[ZERO] + units[""] * is_currency(unit)
    if 2 * alike > evidence.present:
        return True
    are_measures = len(units) <= 1 or 2 * glued < units.total()
    are_many = distinct >= 10 or (has_fractions and not is_lettered(unit))
    return are_measures and are_many and distinct > words


def _as_levels(evidence: Evidence, kind: Kind) -> Profile:
    words = evidence.words
    distinct = len(evidence.words) + len(evidence.numbers)
    rows = evidence.present
    most_levels = min(max(FEW_VALUES, rows / 2), max(_MANY_LEVELS, rows / 10))
    are_abbreviations = (
        len(words) <= _MANY_LEVELS
        and all(len(word) > 1 and word.isupper() for word in words)
        and not any(words <= pair for pair in _NOT_ABBREVIATIONS)
    )
    return Profile(
        kind,
        keeps_na=are_abbreviations and not evidence.numbers,
        is_label=distinct > min(most_levels, limits.LEVELS),
        is_boolean=not evidence.numbers
        and len(words) < 7
        and {*map(str.lower, words)} <= {*TRUTHS},
        is_open=len(words) <= limits.LEVELS,
    )


def _as_numbers(evidence: Evidence, context: Context, profile: Profile) -> Profile:
    forms, unit = evidence.forms, _main_unit(_units(evidence))
    advice = _advice(evidence, context, unit)
    saved = context.expected
    short, long = evidence.latest_times
    is_race = 0 <= long < short and 24 < short < 60  # no time of day, and never an hour's worth
    if unit == CLOCK_UNIT and (is_race or (saved and saved.unit == RACE_UNIT)):
        unit = RACE_UNIT
    if saved and unit not in ("", saved.unit) and (saved.unit or _SCALES.fullmatch(unit)):
        fitted = quoted(saved.unit) if saved.unit else "plain numbers"
        advice = (
            f"is in {quoted(unit)}, but the model was fitted on {fitted}, from {saved.low:g} to "
            f"{saved.high:g}. Write it as the training data did."
        )
        unit = saved.unit
    mark, doubt, is_shown = _decimal_mark(evidence, context)
    widths = {form.digits for form in forms if form.kind == "number"}
    floor = None
    if evidence.is_whole and evidence.low <= evidence.high:
        # A number of fewer digits may have come with leading zeros, which would make codes.
        is_even = len(widths) == 1 and min(widths) > 1
        floor = 10.0 ** (min(widths) - 1) if is_even else None
    return replace(
        profile,
        mark=mark,
        unit=unit,
        has_exact_floats=not (unit or evidence.words)
        and max(map(len, evidence.numbers), default=0) < 15
        and evidence.high < LONGEST_EXACT
        and not any(form.padded for form in forms)
        and not _share_values(evidence),
        is_open=profile.is_open
        or unit in (CLOCK_UNIT, RACE_UNIT)
        or (mark is not None and not is_shown),
        floor=floor,
        is_mixed=len(evidence.marks) > 1,
        groups_thousands=any(f.grouped or f.doubtful not in ("", mark) for f in forms),
        doubt=doubt,
        advice=advice,
    )


def _share_values(evidence: Evidence) -> bool:
    """Whether two levels are one number, as 1.1 and 1.10 are, or 10E1 and 1E2."""
    if all(form.digits for form in evidence.forms):
        return False
    cells = [cell.replace(",", ".") for cell in evidence.numbers]
    with suppress(ValueError):
        values = set(map(float, cells))
        return len(values) < len(cells) and len(values) < len(set(map(tidy_level, cells)))
    return False


def _decimal_mark(evidence: Evidence, context: Context) -> tuple[str | None, str, bool]:
    """The mark; if there is none, why; and whether some cell or flag shows it."""
    forms, shown = evidence.forms, evidence.marks
    if context.reading.decimal:
        return context.reading.decimal, "", True
    if "," in shown and "." not in shown:
        has_bare = any(form.digits for form in forms)
        if has_bare and not any(form.grouped for form in forms) and "." in context.other_marks():
            choices = (
                "has a comma, in a table with decimal points. If such cells list several choices, "
                f"give --categorical {flag_value(context.name)}; if they are numbers, write them "
                "with points."
            )
            return None, choices, False
    if shown:
        return max(".,", key=shown.__getitem__), "", True
    if len(others := context.other_marks()) == 1:
        return others.pop(), "", True
    doubtful = {form.doubtful for form in forms} - {""}
    # 950 beside 1.040 is as likely a thousand and forty.
    if doubtful == {"."} and not (
        context.points_may_group
        or any(2 <= f.digits <= 3 for f in forms)
        or _fall_short(evidence.numbers, context.expected)
    ):
        return ".", "", False
    unsettled = (
        "could hold a decimal mark or a thousands mark, and no other number tells which. "
        "Give the decimal mark with --decimal . or --decimal ,"
    )
    return None, unsettled, False


def _fall_short(cells: set[str], saved: Variable | None) -> bool:
    """Whether, as decimals, all lie under the range of a column that ran into thousands."""
    with suppress(ValueError):
        return bool(saved and saved.high >= 1000 and all(0 < float(c) < saved.low for c in cells))
    return False


def _advice(evidence: Evidence, context: Context, unit: str) -> str:
    """What is wrong with the cells that are not numbers like the rest, and what mends it."""
    strays = set(evidence.words)
    allowed = {unit, "0", ""} if is_currency(unit) else {unit, "0"}
    what = f"a number in {quoted(unit)}" if unit else "a finite number"
    fault = f"is not {what}, as the rest of the column is."
    name = flag_value(context.name)
    if not allowed.issuperset(_units(evidence)):
        cells = sorted(evidence.numbers)
        forms, codes = forms_of(arrow.from_strings(cells))
        strays.update(cell for cell, code in zip(cells, codes) if forms[code].unit not in allowed)
        if not any(form.glued for form in evidence.forms):  # they are values all the same
            return f"{fault} Write all in one unit, with no other marks, or give --exclude {name}."
    if context.expected:  # a saved model can do without no column
        return f"is not {what}. Fix it, or give --na VALUE if it means missing."
    mend = f"Fix such cells, or give --exclude {name}."
    if 0 < len(strays) <= _LISTED_STRAYS:
        mend = f"Give --na {flag_value(*sorted(strays))} if that means missing."
    return f"{fault} {mend} If the column holds categories, give --categorical {name}."


def as_spelt_in_file(pooled: Profile, evidence: Evidence, context: Context) -> Profile:
    """Each file may have its own decimal mark and date format. One that shows none borrows."""
    if pooled.date_format is None and pooled.kind != "date":
        mark, doubt, is_shown = _decimal_mark(evidence, context)
        borrows = not (is_shown or pooled.is_mixed or context.points_may_group) and pooled.mark
        return pooled if borrows else replace(pooled, mark=mark, doubt=doubt)
    if not evidence.readings:
        return pooled
    own = _as_dates(evidence, context, pooled.kind)
    if own.date_format or pooled.is_mixed or pooled.date_format not in evidence.readings:
        return replace(own, last_year=pooled.last_year)
    is_given = pooled.date_format == context.reading.date_format
    is_unlike = dates.has_closer_reading(pooled.date_format, evidence.readings)
    return own if is_unlike and not is_given else pooled


def _as_dates(evidence: Evidence, context: Context, kind: Kind) -> Profile:
    expected, given = context.expected, context.reading.date_format
    example = min(evidence.words, default="")
    formats = dates.best_formats(evidence.readings, given)
    is_open = len(formats) > 1
    if expected and (expected.date_format in formats or not formats):
        formats = [expected.date_format or dates.ISO]
    is_mixed = dates.most_read(evidence.readings) < evidence.count("date")
    formats = formats[:1] if is_mixed else dates.closest_formats(formats, evidence.readings)
    profile = Profile(kind, is_open=is_open, is_mixed=is_mixed, example=example)
    if len(formats) > 1:
        flags = " or ".join(f"--date-format {shlex.quote(name)}" for name in formats)
        doubt = f"is a date that can be read in {len(formats)} ways. Give {flags}."
        return replace(profile, doubt=doubt)
    if "%y" not in formats[0] or formats[0] not in evidence.readings:
        return replace(profile, date_format=formats[0])
    if expected:
        last_year = dates.last_year_around((expected.low + expected.high) / 2)
        return replace(profile, date_format=formats[0], last_year=last_year)
    if (found := dates.last_year_for(evidence.readings[formats[0]].short_years)) is None:
        doubt = (
            f"has a year of two digits, like {quoted(max(evidence.words, default=''))}, and they "
            "span too much to tell their centuries. Write the years in full."
        )
        return replace(profile, is_open=True, doubt=doubt)
    return replace(profile, date_format=formats[0], last_year=found, is_open=True)
