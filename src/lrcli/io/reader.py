"""From a source's blocks to frames of typed columns."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa

from lrcli.core.arrays import Floats
from lrcli.design.frame import Frame, Variable
from lrcli.design.levels import Levels, tidy_level
from lrcli.errors import DataError
from lrcli.io import arrow
from lrcli.io.arrow import Array
from lrcli.io.cells import dates, numbers
from lrcli.io.source import Cells, Part, Source
from lrcli.text import quoted

_LEVELS = pa.dictionary(pa.int32(), pa.string())


@dataclass(frozen=True)
class Request:
    """What to read of each block."""

    variables: Sequence[Variable] = ()
    kept: Sequence[str] = ()  # columns to pass through as text
    as_lines: bool = False  # whole lines of CSV may stand for the kept cells
    every_record: bool = False  # keep empty records and totals rows in their places
    constants: Mapping[str, str] = field(default_factory=dict)  # cells that override a column
    optional: Sequence[str] = ()  # numeric columns in which a bad cell is merely missing
    closing_totals: frozenset[tuple[str, int]] = frozenset()  # by source and line


@dataclass(frozen=True)
class Passed:
    """Cells passed through: columns of text, or else the block's own lines."""

    columns: Sequence[Array] = ()
    verbatim: Any = None


class Reader:
    """Answers one request for one source. `read` is pure, and safe on any thread."""

    def __init__(self, source: Source, request: Request) -> None:
        self.source, self.request = source, request
        self._numeric = [v for v in request.variables if not v.has_levels]
        self._rows = {variable.name: row for row, variable in enumerate(self._numeric)}
        self._categories = list(dict.fromkeys(v.name for v in request.variables if v.has_levels))
        read = [v for v in request.variables if v.name not in request.constants]
        self._positions = {v.name: source.columns.position(v.name) for v in read}
        everything = list(request.kept) == source.columns.names  # even names that repeat
        self._kept = (
            list(range(len(request.kept)))
            if everything
            else [
                source.columns.position(n) if n not in request.constants else 0
                for n in request.kept
            ]
        )
        types: dict[int, pa.DataType] = {}
        for variable in read:
            at, kind = self._positions[variable.name], _arrow_type(variable)
            types[at] = kind if types.get(at, kind) == kind else pa.string()
        self._split = source.splitter(types, request.every_record)
        self._split_kept = source.splitter(
            dict.fromkeys(self._kept, pa.string()), request.every_record
        )
        self._passes_lines = request.as_lines and everything and not request.constants
        self._needed = sorted({*types, *self._kept})
        self._na_numbers = [n for n in map(_number_or_none, source.reading.na) if n is not None]

    def blocks(self, part: Part | None = None) -> Iterator[Any]:
        return self.source.blocks(self._needed, part)

    def read(self, block: Any) -> Frame:
        source, request = self.source, self.request
        is_totals = getattr(block, "is_totals", False)
        reads_text_only = self._kept and not self._positions
        cells = (self._split_kept if reads_text_only else self._split)(block, False)
        notes = list(source.notes)
        if is_totals:
            notes += [_totals_note(source, line) for line in cells.lines]
            lines = cells.lines[: None if request.every_record else 0]
            cells = Cells(dict.fromkeys(cells.columns, arrow.repeated("", len(lines))), lines)
        values = self._numbers(cells)
        if np.isinf(values).any():
            values = self._numbers(self._split(block, True))  # as text, to name the cell
        categories = {name: self._levels(self._column(cells, name)) for name in self._categories}
        frame = Frame(
            self._rows,
            values,
            categories,
            cells.lines,
            source.name,
            source.line_word,
            text=self._passed(block, cells, reuse=bool(reads_text_only) and not is_totals),
            is_totals=is_totals,
            notes=notes,
            skipped=Counter(cells.skipped),
        )
        if len(frame) and (source.name, int(frame.lines[-1])) in request.closing_totals:
            notes.append(_totals_note(source, frame.lines[-1]))
            return frame.take(slice(-1))
        return frame

    def _column(self, cells: Cells, name: str) -> Array:
        if name in self.request.constants:
            return arrow.repeated(self.request.constants[name], len(cells.lines))
        return cells.columns[self._positions[name]]

    def _numbers(self, cells: Cells) -> Floats:
        columns = [self._column(cells, variable.name) for variable in self._numeric]
        if not columns or not len(cells.lines):
            return np.empty((len(columns), len(cells.lines)))
        double = pa.float64()
        for at, (variable, column) in enumerate(zip(self._numeric, columns)):
            if column.type != double:
                columns[at] = arrow.from_numpy(self._converted(variable, column, cells))
        batch = pa.RecordBatch.from_arrays(columns, list(self._rows))
        values = np.asarray(batch.to_tensor(null_to_nan=True, row_major=False)).T
        if self._na_numbers:
            return np.where(np.isin(values, self._na_numbers), np.nan, values)
        return values

    def _converted(self, variable: Variable, column: Array, cells: Cells) -> Floats:
        source, kind, na = self.source, column.type, self.source.reading.na
        if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
            return dates.timestamp_days(column)
        is_number = pa.types.is_integer(kind) or pa.types.is_floating(kind)
        if variable.kind == "number" and (is_number or pa.types.is_boolean(kind)):
            return arrow.to_floats(column)
        text, is_set = arrow.as_text(column), variable.name in self.request.constants
        if variable.name in self.request.optional and variable.kind == "number":
            text = numbers.without_words(text, variable.unit)
        try:
            if variable.kind == "date":
                return dates.to_days(text, variable.date_format or dates.ISO, na)
            if is_set:
                return numbers.to_numbers(text, source.reading.decimal, False, variable.unit, na)
            mark = source.decimal_marks[self._positions[variable.name]]
            return numbers.to_numbers(text, mark, source.points_may_group, variable.unit, na)
        except numbers.BadCell as bad:
            place = (
                "--set" if is_set else f"{source.name}, {source.line_word} {cells.lines[bad.row]}"
            )
            cell = quoted(text[bad.row].as_py())
            raise DataError(
                f"{place}, column {quoted(variable.name)}: {cell} {bad.reason}"
            ) from None

    def _levels(self, column: Array) -> Levels:
        if not pa.types.is_dictionary(column.type) or column.null_count:
            is_float = pa.types.is_floating(column.type)
            if is_float:  # NaN is a gap, and not a level
                values = arrow.to_floats(column)
                column = arrow.from_numpy(values, ~np.isnan(values))
            column = arrow.as_text(column).dictionary_encode()
        spellings = list(map(tidy_level, arrow.as_text(column.dictionary).to_pylist()))
        codes, gaps = arrow.to_codes(column), {"", *self.source.reading.na}
        if gaps.isdisjoint(spellings):
            return Levels(codes, spellings)
        is_level = np.array([spelling not in gaps for spelling in spellings])
        recoded = np.where(is_level, np.cumsum(is_level) - 1, -1)
        return Levels(recoded[codes], [spelling for spelling in spellings if spelling not in gaps])

    def _passed(self, block: Any, cells: Cells, reuse: bool) -> Passed:
        if self._passes_lines and cells.verbatim is not None:
            return Passed(verbatim=cells.verbatim)
        if not self._kept:
            return Passed()
        columns = (cells if reuse else self._split_kept(block, True)).columns
        passed = [arrow.as_text(columns[at])[: len(cells.lines)] for at in self._kept]
        for at, name in enumerate(self.request.kept):
            if name in self.request.constants:
                passed[at] = arrow.repeated(self.request.constants[name], len(cells.lines))
        return Passed(passed)


def _totals_note(source: Source, line: int) -> str:
    return f"{source.line_word.title()} {line} is closing totals, not data (--keep-totals)."


def _arrow_type(variable: Variable) -> pa.DataType:
    if variable.has_levels:
        return _LEVELS
    is_plain = variable.kind == "number" and not variable.unit
    return pa.float64() if is_plain else pa.string()


def _number_or_none(text: str) -> float | None:
    with suppress(ValueError):
        return float(text)
    return None
