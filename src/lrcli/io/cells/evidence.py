"""What a column's cells show. Evidence merges, and the order of the cells never matters to it."""

import itertools
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np
import pyarrow as pa

from lrcli import limits
from lrcli.core.arrays import Floats, Ints
from lrcli.io import arrow
from lrcli.io.arrow import Array
from lrcli.io.cells import dates, numbers
from lrcli.io.cells.forms import GAP, NESTED, Form, forms_of
from lrcli.spec.groups import Reading

FEW_VALUES = 20
_GLANCE = 32
_ZONE = re.compile(r":\d\d.*[-+](?!00:?0*$)\d\d(?::?\d\d)?$")
_THOUSANDTHS = re.compile(r"-?[1-9]\d{0,2}\.\d{3}", re.ASCII)
_CACHED_CELLS = 2000


@dataclass
class Evidence:
    forms: Counter[Form] = field(default_factory=Counter)
    # Distinct cells, up to one past the limit on levels.
    numbers: set[str] = field(default_factory=set)
    words: set[str] = field(default_factory=set)
    readings: dict[str, dates.Span] = field(default_factory=dict)  # by date format
    # Of the numbers, while all are whole.
    low: float = np.inf
    high: float = -np.inf
    is_whole: bool = True
    latest_times: tuple[float, float] = (-1.0, -1.0)  # of those with two fields, and with three
    has_zone: bool = False  # other than UTC
    has_missing_marks: bool = False  # beside empty cells

    @staticmethod
    def of(column: Array, reading: Reading, name: str) -> "Evidence":
        kind = column.type
        if pa.types.is_dictionary(kind) and pa.types.is_string(kind.value_type):
            codes = arrow.to_codes(arrow.without_nulls(column))
            counts = np.bincount(codes, minlength=len(column.dictionary))
            return _of_distinct(
                arrow.where(column.dictionary, counts > 0), counts[counts > 0], reading, name
            )
        if pa.types.is_dictionary(kind):
            return Evidence.of(column.dictionary_decode(), reading, name)
        if pa.types.is_nested(kind):
            return Evidence(Counter({NESTED: len(column)}))
        if pa.types.is_temporal(kind):
            return _of_moments(column)
        if arrow.is_numeric(kind) and not reading.date_format:
            return _of_values(arrow.to_floats(column))
        strings = arrow.as_text(column)
        first = set(strings[:_GLANCE].to_pylist())
        quickly = _of_decimals(strings, first) or _of_thousandths(strings, first - {""})
        return quickly or Evidence.of(strings.dictionary_encode(), reading, name)

    def merge(self, later: "Evidence") -> "Evidence":
        self.forms.update(later.forms)
        for own, more in ((self.numbers, later.numbers), (self.words, later.words)):
            if len(own) <= limits.LEVELS:
                own |= more
        for date_format, span in later.readings.items():
            self.readings[date_format] = span.merge(self.readings.get(date_format))
        self.low, self.high = min(self.low, later.low), max(self.high, later.high)
        self.is_whole &= later.is_whole
        self.has_zone |= later.has_zone
        self.has_missing_marks |= later.has_missing_marks
        short, long = map(max, self.latest_times, later.latest_times)
        self.latest_times = short, long
        return self

    def count(self, *kinds: str) -> int:
        return sum(count for form, count in self.forms.items() if form.kind in kinds)

    @property
    def present(self) -> int:
        return self.forms.total() - self.forms[GAP]

    @property
    def marks(self) -> Counter[str]:
        """How many cells can only be read with each decimal mark."""
        shown: Counter[str] = Counter()
        for form, count in self.forms.items():
            shown[form.marks] += count * bool(form.marks)
        return +shown

    def without_cells(self) -> "Evidence":
        """All that tells how numbers and dates are spelt, in little memory."""
        return Evidence(self.forms.copy(), readings=dict(self.readings))


def _of_values(values: Floats) -> Evidence:
    values = values[~np.isnan(values)]
    if not len(values):
        return Evidence()
    is_whole = bool((values == np.rint(values)).all())
    forms = Counter({Form("number", marks="" if is_whole else "."): len(values)})
    some = set(map(repr, values[:_GLANCE].tolist()))
    return Evidence(forms, some, low=values.min(), high=values.max(), is_whole=is_whole)


def _of_moments(column: Array) -> Evidence:
    count = len(column) - column.null_count
    if not count:
        return Evidence()
    if dates.is_duration(column.type):
        return Evidence(Counter({Form("number", numbers.CLOCK_UNIT): count}), is_whole=False)
    span = dates.Span(count, 0.0, 0.0, frozenset())
    forms = Counter({Form("date", next(iter(dates.PATTERNS))): count})
    has_zone = getattr(column.type, "tz", None) not in (None, "UTC", "Etc/UTC", "+00:00")
    return Evidence(forms, readings={dates.ISO: span}, has_zone=has_zone)


def _of_decimals(strings: Array, first: set[str]) -> Evidence | None:
    """The usual column, told in one step: many plain numbers, of which one shows its point."""
    fractions = (cell.partition(".")[2] for cell in first)
    may_have_more = len(first) <= FEW_VALUES < _GLANCE < len(strings)  # distinct values than these
    if may_have_more or not any(f.strip("0") and len(f) != 3 for f in fractions):
        return None
    values = numbers.plain_numbers(strings)
    if values is None or np.isnan(values).any():
        return None
    return Evidence(Counter({Form("number", marks="."): len(values)}), first, is_whole=False)


def _of_thousandths(strings: Array, first: set[str]) -> Evidence | None:
    """Many numbers like 12.345. No point is shown, so every block of such a column comes here."""
    if len(first) <= FEW_VALUES or not all(map(_THOUSANDTHS.fullmatch, first)):
        return None
    forms, codes = forms_of(strings)
    counts = +Counter(dict(zip(forms, np.bincount(codes, minlength=len(forms)).tolist())))
    is_alike = set(counts) <= {GAP, Form("number", doubtful=".")}
    is_whole = all(cell.endswith("000") for cell in first)
    return Evidence(counts, first, is_whole=False) if is_alike and not is_whole else None


@dataclass(frozen=True)
class _Sorted:
    """Distinct cells, sorted into forms. Only their counts are still to come."""

    forms: list[Form]
    codes: Ints
    numbers: frozenset[str]
    words: frozenset[str]
    whole_numbers: Floats | None
    days: dict[str, Floats]  # of every cell, by date format
    latest_times: tuple[float, float]
    has_missing_marks: bool


def _of_distinct(cells: Array, counts: Ints, reading: Reading, name: str) -> Evidence:
    options = reading.na_in(name), reading.date_format
    if len(cells) > _CACHED_CELLS:
        found = _sorted(cells, *options)
    else:  # a category shows the same few levels in every block
        texts = cells.to_pylist()
        order = sorted(range(len(texts)), key=texts.__getitem__)
        found = _sorted_once(tuple(texts[at] for at in order), *options)
        counts = counts[order]
    by_form = np.bincount(found.codes, counts, len(found.forms)).astype(int).tolist()
    spans = {form: dates.Span.of(days, counts, form) for form, days in found.days.items()}
    whole = np.empty(0) if found.whole_numbers is None else found.whole_numbers
    return Evidence(
        +Counter(dict(zip(found.forms, by_form))),
        set(found.numbers),
        set(found.words),
        {form: span for form, span in spans.items() if span},
        whole.min(initial=np.inf),
        whole.max(initial=-np.inf),
        found.whole_numbers is not None,
        found.latest_times,
        bool(spans) and any(map(_ZONE.search, itertools.islice(found.words, _GLANCE))),
        found.has_missing_marks,
    )


@lru_cache(maxsize=64)
def _sorted_once(cells: tuple[str, ...], na: Sequence[str], date_format: str | None) -> _Sorted:
    return _sorted(arrow.from_strings(cells), na, date_format)


def _sorted(cells: Array, na: Sequence[str], date_format: str | None) -> _Sorted:
    cells = numbers.tidied(cells)
    is_written = np.diff(arrow.text_offsets(cells)) > 0
    if na:
        cells = arrow.emptied(cells, ~numbers.present_cells(cells, na)[1])
    forms, codes = forms_of(cells)

    def having(*kinds: str) -> Array:
        return arrow.where(cells, np.array([form.kind in kinds for form in forms])[codes])

    quantities = having("number")
    values = numbers.plain_numbers(quantities)
    formats = [name for form in forms if form.kind == "date" for name in dates.PATTERNS[form.unit]]
    if date_format and dates.reads_any(having("number", "date", "word"), date_format):
        formats.append(date_format)
    is_date = np.array([form.kind == "date" for form in forms])[codes] | bool(date_format)
    days = {name: np.full(len(cells), np.nan) for name in formats}
    for name, read in days.items():
        read[is_date] = dates.days_as(arrow.where(cells, is_date), name)
    return _Sorted(
        forms,
        codes,
        frozenset(quantities[: limits.LEVELS + 1].to_pylist()),
        frozenset(having("word", "placeholder", "date")[: limits.LEVELS + 1].to_pylist()),
        values if values is not None and (values == np.rint(values)).all() else None,
        days,
        _latest_times(
            quantities if Form("number", numbers.CLOCK_UNIT) in forms else quantities[:0]
        ),
        GAP in forms and bool(is_written[codes == forms.index(GAP)].any()),
    )


def _latest_times(cells: Array) -> tuple[float, float]:
    latest = [-1.0, -1.0]
    for cell in cells.to_pylist():
        if (colons := cell.count(":")) and (hours := numbers.hours_of(cell)) < np.inf:
            latest[colons - 1] = max(latest[colons - 1], hours)
    return latest[0], latest[1]
