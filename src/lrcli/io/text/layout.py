"""Settling a text file's layout, once, from its head."""

import itertools
import re
import unicodedata
from collections import Counter
from dataclasses import dataclass
from functools import cached_property

from lrcli.errors import DataError
from lrcli.io.cells.forms import PLACEHOLDER
from lrcli.io.cells.numbers import MISSING_MARKS
from lrcli.io.text.records import Dialect, Record, records
from lrcli.spec.groups import Reading
from lrcli.text import quoted

NO_HEADER = "No header found, so the columns are V1, V2, ... (--header forces one)."
_RECORDS_EXAMINED = 150
_STARTS_LIKE_A_NUMBER = re.compile(r"[-+−(]*(?:[A-Z]{0,2}\$|[€£¥₹])? ?[-+]?[.,]?\d")
_NUMBER_PARTS = re.compile(r"(?<=\d)[eET](?=[-+]?\d)|[-+−()\d.,:/' $€£¥₹%]")
_BARE_NUMBER = re.compile(r" *[-+]?[\d.,]*\d(?:[eE][-+]?\d+)? *")
_ALIGNED_NUMBERS = re.compile(
    r" *[-+.\deE?]+(?: +[-+.\deE?]+)* {2,}[-+.\deE?]+(?: +[-+.\deE?]+)* *"
)
_MOST_HEADINGS = 5  # under the names
_SEPARATOR_NAMES = {";": "semicolons", "\t": "tabs", "|": "pipes", " ": "spaces"}


@dataclass(frozen=True)
class Layout:
    dialect: Dialect
    names: tuple[str, ...]  # empty where the header gives none
    has_header: bool
    fields: int  # in each row, counting the empty ones after trailing separators
    lines_before: int  # above the first row of data
    headings: tuple[tuple[str, ...], ...]  # the cells of those lines
    notes: tuple[str, ...]


def find_layout(lines: list[str], reading: Reading, source: str) -> Layout:
    start = reading.skip_rows
    delimiter = reading.delimiter
    if start < len(lines) and (told := re.match(r'(?i)"?sep=([\t -~])\W*$', lines[start])):
        delimiter, start = delimiter or told[1], start + 1
    sample = "".join(lines[start : start + 2 * _RECORDS_EXAMINED])
    marks = [delimiter] if delimiter else [mark for mark in "\t;|, " if mark in sample] or [","]
    dialects = [
        Dialect(mark, bool(re.search(re.escape(mark) + ' +"[^"]', sample))) for mark in marks
    ]
    if " " in marks:
        dialects.append(Dialect(" ", wide_gaps=True))
    guesses: list[_Guess] = []
    for dialect in dialects:
        # Spaces come last, and count only if no real separator explains the file.
        if not (dialect.aligned and any(guess.explains_top for guess in guesses)):
            guesses.append(_Guess(lines, start, dialect, reading))
    guess = max(guesses, key=_Guess.merit)
    if not delimiter and not guess.is_table:
        guess = _Guess(lines, start, Dialect(","), reading)
    if not guess.rows:
        raise DataError(
            f"{source} is empty" + (" after --skip-rows." if reading.skip_rows else ".")
        )
    return guess.layout(source)


class _Guess:
    """The head of a file as one dialect reads it."""

    def __init__(self, lines: list[str], start: int, dialect: Dialect, reading: Reading) -> None:
        self.dialect, self.reading, self.start = dialect, reading, start
        self._gaps = {*MISSING_MARKS, *reading.na}
        filled = (record for record in records(lines, dialect, start) if not record.is_blank)
        self.rows: list[Record] = []
        plain = 0
        for record in filled:
            self.rows.append(record)
            plain += not record.is_remark
            if plain == _RECORDS_EXAMINED:
                break
        self.plain = [row for row in self.rows if not row.is_remark]
        widths = Counter(len(row.cells) for row in self.plain if len(row.cells) > 1)
        self.fields = widths.most_common(1)[0][0] if widths else 1
        if self.plain and not self.is_table and 2 * widths.total() < len(self.plain):
            self.fields = 1

    @cached_property
    def regularity(self) -> float:
        """The share of rows with the usual number of fields, from the first such row on."""
        fitting = (len(row.cells) == self.fields for row in self.plain)
        below = list(itertools.dropwhile(lambda fits: not fits, fitting))
        return sum(below) / len(below) if below else 0.0

    @property
    def is_table(self) -> bool:
        needs_numbers = self.dialect.aligned  # else any column of phrases would be a table
        return (
            self.fields > 1 and self.regularity >= 0.5 and (not needs_numbers or bool(self.shapes))
        )

    @property
    def explains_top(self) -> bool:
        """Whether it makes a table, with no row of names that misfits it."""
        fits = self.is_table and (self.header is None or self._fits(self.header))
        return fits and not self._leaves_columns_joined

    @property
    def _leaves_columns_joined(self) -> bool:
        """Whether its cells are themselves numbers aligned by spaces."""
        joined = [any(map(_ALIGNED_NUMBERS.fullmatch, cells)) for cells in self.body]
        return self.dialect.delimiter == "\t" and bool(joined) and all(joined)

    def merit(self) -> tuple[object, ...]:
        covered = sum(len(row.cells) == self.fields for row in self.plain)
        spaced = self.dialect.aligned
        return self.is_table, self.explains_top, not spaced, covered, bool(self.shapes)

    @cached_property
    def body(self) -> list[list[str]]:
        """Rows low enough in the head to be data."""
        full = [row.cells for row in self.rows if len(row.cells) == self.fields]
        return full[len(full) // 2 :][: 15 if self.fields < 200 else 4]

    @cached_property
    def shapes(self) -> dict[int, str]:
        """For each column of numbers or dates, the letters (a unit) that its cells carry."""
        shapes = {}
        for at, cells in enumerate(zip(*self.body)):
            seen = Counter(_shape(cell) for cell in cells if not self._is_gap(cell))
            shape, count = max(seen.items(), key=lambda s: (s[1], s[0] == ""), default=(None, 0))
            if shape is not None and 2 * count >= seen.total() and (count > 1 or not shape):
                shapes[at] = shape
        return shapes

    def _is_gap(self, cell: str) -> bool:
        return cell.strip() in self._gaps

    def _values_and_words(self, row: Record) -> tuple[int, int]:
        """How many of the row's cells, in the columns of numbers, are each."""
        cells = [(row.cells[at], shape) for at, shape in self.shapes.items() if at < len(row.cells)]
        found = [_shape(cell) in ("", shape) for cell, shape in cells if not self._is_gap(cell)]
        return sum(found), len(found) - sum(found)

    def _is_data(self, row: Record) -> bool:
        values, words = self._values_and_words(row)
        return (
            len(row.cells) == self.fields
            and not row.is_comment(self.fields, self.dialect)
            and not words
            and 2 * values >= len(self.shapes) > 0
        )

    def _fits(self, header: Record) -> bool:
        """Whether it has a name for each field, trailing separators aside."""
        count = len(header.cells)
        if count > self.fields:
            return not "".join(header.cells[self.fields :]).strip()
        spare = [cell for cells in self.body for cell in cells[count:]]
        return not "".join(spare).strip() or self._lacks_counter_name(header)

    def _lacks_counter_name(self, header: Record) -> bool:
        """R's write.table gives its row names, which it numbers or quotes, no name."""
        below = [row for row in self.rows if row.start > header.start]
        firsts = [row.cells[0] for row in below]
        are_counted = any(
            firsts == [str(n + start) for n in range(len(firsts))] for start in (0, 1)
        )
        are_quoted = all(row.text.startswith('"') for row in (header, *below))
        are_names = are_counted or (are_quoted and len(set(firsts)) == len(firsts))
        return len(header.cells) + 1 == self.fields > 2 and len(firsts) > 2 and are_names

    @cached_property
    def header(self) -> Record | None:
        if self.reading.no_header or not self.plain:
            return None
        first = next((row for row in self.plain if self._fits(row)), self.plain[0])
        if self.reading.header:
            return first
        if not self.shapes:
            named = (row for row in self.plain if 2 * _names_in(row) > self.fields)
            return next(filter(self._fits, named), first)
        above = list(itertools.takewhile(lambda row: not self._is_data(row), self.rows))
        worded = [row for row in above if self._values_and_words(row)[1] or row is above[0]]
        candidates = [row for row in worded if self._fits(row) and not row.is_remark]
        best = max(candidates, key=self._header_merit, default=None)
        remarks = (_uncommented(row, self.dialect) for row in above[::-1])
        remark = next(
            (row for row in itertools.takewhile(bool, remarks) if row and self._fits(row)), None
        )
        values, words = self._values_and_words(best) if best else (0, 0)
        if words > values or (words and best is first):
            return best
        if remark and self._values_and_words(remark)[1]:
            return remark
        if self._names_are_numbers(first):
            return first
        # Names that do not fit the rows are still the header, so that the misfit is reported.
        named = (row for row in above if not row.is_remark and self._has_only_names(row))
        return next(named, None)

    def _has_only_names(self, row: Record) -> bool:
        cells = [cell for cell in row.cells if not self._is_gap(cell)]
        return bool(cells) and all(_shape(cell) != "" for cell in cells)

    def _header_merit(self, row: Record) -> tuple[int, int, bool]:
        """The most names win; a title is set off from what follows by a blank line."""
        runs_on = any(other.start == row.start + 1 for other in self.rows)
        names = len(row.cells) if self._is_spanned(row) else _names_in(row)
        return names, self._values_and_words(row)[1], runs_on

    def _is_spanned(self, row: Record) -> bool:
        """Whether it is all names, under labels that each stand for several columns."""
        above = next((other.cells for other in self.rows if other.start == row.start - 1), [])
        blanks = sum(not cell.strip() for cell in above[1:])
        is_named = all(cell.strip() and _shape(cell) != "" for cell in row.cells[1:])
        return is_named and len(above) == len(row.cells) and 3 * blanks >= len(above) and blanks > 1

    def _names_are_numbers(self, row: Record) -> bool:
        """Years side by side, or the 0, 1, 2 that pandas writes, above other kinds of number."""
        cells = [row.cells[at].strip() for at in self.shapes if at < len(row.cells)]
        run = [int(cell) for cell in cells if cell.isdecimal() and len(cell) < 5]
        if len(run) < 2 or sorted(set(run)) not in (run, run[::-1]):
            return False
        below = [cells[max(self.shapes)].strip() for cells in self.body]
        if run == list(range(len(run))):
            return not any(cell.isdecimal() for cell in below)
        are_years = len(run) >= len(cells) - 1 and min(run) >= 1800 and max(run) <= 2100
        return are_years and not all(re.fullmatch(r"\d{4}", cell) for cell in below)

    def _is_heading(self, row: Record) -> bool:
        """Whether a row under the names is more of them: units, tickers, questions or a rule."""
        if re.fullmatch(r"[-=|:+\s,;]*--[-=|:+\s,;]*", row.text):
            return True
        values, words = self._values_and_words(row)
        cells = [unicodedata.normalize("NFKC", cell).strip() for cell in row.cells]
        if values or not words or len(self.shapes) < 2 or row.is_remark:
            return False
        in_numbers = [cell for at, cell in enumerate(cells) if at in self.shapes and cell]
        if all(re.fullmatch(PLACEHOLDER, cell) for cell in in_numbers):
            return False
        # A cell that stands lower down too is a value.
        lower = [other.cells for other in self.rows if other.start > row.start + _MOST_HEADINGS]
        own = [(at, cell) for at, cell in enumerate(row.cells) if not self._is_gap(cell)]
        names = self.header.cells[1:] if self.header else None
        is_repeat = row.cells in lower and any(other[1:] == names for other in lower)
        return is_repeat or not any(
            other[at : at + 1] == [cell] for at, cell in own for other in (*lower, *self.body)
        )

    def _told_apart(self, names: list[str], header: Record, end: int) -> list[str] | None:
        """Names that repeat, each with the label that spans it or that stands under it."""
        counts = Counter(filter(None, names))
        for row in (row for row in self.rows if len(row.cells) == len(names) > len(counts)):
            cells = [cell.strip() for cell in row.cells]
            if row.end == header.start:
                for at in range(1, len(cells)):
                    cells[at] = cells[at] or cells[at - 1]
                pairs = zip(cells, names)
            elif row.start == header.end < end:
                pairs = zip(names, cells)
            else:
                continue
            joined = [" ".join(two).strip() if counts[n] > 1 else n for n, two in zip(names, pairs)]
            if joined != names and len(set(filter(None, joined))) == counts.total():
                return joined
        return None

    def _refuse_numbers_above(self, top: int, source: str) -> None:
        for row in (row for row in self.rows if row.start < top):
            cells = [cell for cell in row.cells if not self._is_gap(cell)]
            if len(cells) > 1 and all(map(_BARE_NUMBER.fullmatch, cells)):
                raise DataError(
                    f"{source}, line {row.start + 1}: a row of numbers stands above the table, and "
                    f"does not fit it: {quoted(row.text.strip())}. Fix the row, or give "
                    f"--skip-rows {top}."
                )

    def layout(self, source: str) -> Layout:
        header, notes = self.header, []
        if self.dialect.delimiter in _SEPARATOR_NAMES and not self.reading.delimiter:
            notes.append(f"Fields are separated by {_SEPARATOR_NAMES[self.dialect.delimiter]}.")
        if header is None:
            full = (row for row in self.rows if self._is_data(row) or not row.is_remark)
            first = next((r for r in full if len(r.cells) == self.fields), self.rows[0])
            top, end, fields = first.start, first.start, self.fields
            names = [""] * fields
            if not self.reading.no_header:
                notes.append(NO_HEADER)
        else:
            top, end = header.start, header.end
            names = [cell.strip() for cell in header.cells]
            if self._lacks_counter_name(header):
                names.insert(0, "")
            fields = self.fields if self._fits(header) else len(names)
            below = [row for row in self.rows if row.start >= end][:_MOST_HEADINGS]
            for at, row in enumerate(below):
                # As pandas writes the name of its index under several rows of names.
                if row.is_lone and len(row.cells) > 1 and _shape(row.cells[0]) is None:
                    if not at and names[0]:
                        break
                    names[0] = row.cells[0].strip()
                    end = row.end
                    break
                if not self._is_heading(row):
                    break
                end = row.end
                shown = quoted(row.text.strip())
                notes.append(f"Skipped line {row.start + 1}, a row of units or labels: {shown}.")
            if joined := self._told_apart(names, header, end):
                example = next(new for old, new in zip(names, joined) if new != old)
                notes.append(
                    f"Joined two rows of names where one repeats, as in {quoted(example)}."
                )
                names = joined
        self._refuse_numbers_above(top, source)
        names = names[:fields]
        filled = [row.cells for row in self.rows if row.start >= end]
        while len(names) > 1 and not names[-1] and not any(_has(r, len(names) - 1) for r in filled):
            names.pop()
        if top > self.start:
            lines = f"line {top}" if top == self.start + 1 else f"lines {self.start + 1} to {top}"
            notes.append(f"Skipped {lines}, above the table (--skip-rows sets this).")
        headings = tuple(tuple(row.cells) for row in self.rows if row.start < end)
        has_header = header is not None
        return Layout(self.dialect, tuple(names), has_header, fields, end, headings, tuple(notes))


def _shape(cell: str) -> str | None:
    """What is left of a number or date without its digits and marks; None for other text."""
    if cell.isascii() and cell.lstrip("-").replace(".", "", 1).isdigit():
        return ""
    text = unicodedata.normalize("NFKC", cell).strip()
    return _NUMBER_PARTS.sub("", text) if _STARTS_LIKE_A_NUMBER.match(text) else None


def _names_in(row: Record) -> int:
    return len({cell for cell in row.cells if cell.strip() and _shape(cell) != ""})


def _has(cells: list[str], position: int) -> bool:
    return position < len(cells) and bool(cells[position].strip())


def _uncommented(row: Record, dialect: Dialect) -> Record | None:
    """A header written as a comment, as NumPy's savetxt does. A bare # is itself a name."""
    if not row.is_remark or (row.cells[0] == "#" and not dialect.aligned):
        return row if row.is_remark else None
    # Among names with spaces, a # is a word of the first: "# of rooms".
    if not dialect.aligned and any(" " in cell.removeprefix("#").strip() for cell in row.cells):
        return row
    return row._replace(cells=next(records([row.text[1:]], dialect)).cells)
