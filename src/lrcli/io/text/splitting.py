"""Splitting a block into columns. Arrow does it; an irregular block is rewritten for it first."""

import csv
import io
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.csv

from lrcli.core.arrays import Ints
from lrcli.errors import DataError
from lrcli.io import arrow
from lrcli.io.cells.numbers import MISSING_MARKS
from lrcli.io.source import Cells
from lrcli.io.text.blocks import Block, Bytes, count_line_ends, unclosed_quote
from lrcli.io.text.irregularities import blank_lines, plain_form, record_starts
from lrcli.io.text.layout import Layout
from lrcli.io.text.records import Dialect, Record, records, split_lines, swallows_rows
from lrcli.text import counted, quoted


def decoded(data: Bytes, source: str, first_line: int) -> str:
    try:
        return data.decode()
    except UnicodeDecodeError as error:
        line = first_line + count_line_ends(data[: error.start])
        raise DataError(
            f"{source}, line {line}: this is not UTF-8 text. Give its encoding, as in "
            "--encoding cp1252 or --encoding utf-16."
        ) from None


class Splitter:
    """Reads the wanted columns of one file's blocks, each as the Arrow type asked for if it can."""

    def __init__(
        self,
        layout: Layout,
        source: str,
        types: Mapping[int, pa.DataType],
        decimal: str,
        na: tuple[str, ...],
        keeps_empty_records: bool,
        head: Bytes,
    ) -> None:
        self.layout, self.source, self.keeps_empty_records = layout, source, keeps_empty_records
        self.positions = list(types)
        self._spare = range(len(layout.names), layout.fields)
        # Something must be read for the rows to be counted.
        types = {**(types or {0: pa.string()}), **dict.fromkeys(self._spare, pa.string())}
        as_text = {at: pa.string() if kind == pa.float64() else kind for at, kind in types.items()}

        def conversion(kinds: Mapping[int, pa.DataType], marks: Sequence[str]) -> object:
            return pyarrow.csv.ConvertOptions(
                column_types={str(at): kind for at, kind in kinds.items()},
                include_columns=[str(at) for at in kinds],
                null_values=[*marks, *na],
                decimal_point=decimal,
                check_utf8=False,
            )

        # Tried in turn. Arrow indexes the marks anew for each column of each block, so the first
        # has only those that the head shows.
        self._conversions = [conversion(as_text, ())]
        if types != as_text:
            seen = [mark for mark in MISSING_MARKS if mark.encode() in head]
            self._conversions[:0] = [conversion(types, marks) for marks in (seen, MISSING_MARKS)]
        self._names = [str(at) for at in range(layout.fields)]

    def split(self, block: Block, as_text: bool = False) -> Cells:
        if not block.data.isascii():
            decoded(block.data, self.source, block.first_line)
        conversions = self._conversions[-1:] if as_text else self._conversions
        regular = None if block.is_totals else self._split_regular(block, conversions)
        if regular:
            return regular
        data, lines, skipped = self._rewritten(block)
        table = self._parse(data, "\t", conversions) if len(lines) else None
        if table is None:
            assert not len(lines), "a rewritten block always parses"
            return Cells({at: arrow.from_strings([]) for at in self.positions}, lines, skipped)
        return Cells(dict(zip(self.positions, table.columns)), lines, skipped)

    def _parse(
        self, data: Bytes, delimiter: str, conversions: list[object]
    ) -> pa.RecordBatch | None:
        reading = pyarrow.csv.ReadOptions(
            use_threads=False, block_size=len(data) + 1, column_names=self._names
        )
        parsing = pyarrow.csv.ParseOptions(
            delimiter=delimiter, newlines_in_values=True, ignore_empty_lines=False
        )
        for conversion in conversions:
            with suppress(pa.ArrowInvalid):
                table = pyarrow.csv.read_csv(pa.py_buffer(data), reading, parsing, conversion)
                return table.combine_chunks().to_batches()[0]
        return None

    def _split_regular(self, block: Block, conversions: list[object]) -> Cells | None:
        """None unless each record is a full row or a blank one, so that lines can be counted."""
        data, dialect = plain_form(block.data, self.layout.dialect), self.layout.dialect
        table = None if data is None else self._parse(data, dialect.delimiter, conversions)
        if data is None or table is None:
            return None
        columns = table.columns
        if any(arrow.text_bytes(column) for column in columns[len(columns) - len(self._spare) :]):
            return None
        has_row_per_line = len(table) == block.lines
        starts = np.arange(block.lines) if has_row_per_line else record_starts(data, dialect)
        if starts is None or len(starts) != len(table):
            return None
        skipped = Counter[str]()
        if all(map(_may_have_empty_cell, columns)):
            filled = ~np.isin(starts, blank_lines(data, dialect))
            if not filled.all():
                if self.keeps_empty_records:
                    return None
                skipped["blank line"] = len(starts) - int(filled.sum())
                columns, starts = (
                    [arrow.where(column, filled) for column in columns],
                    starts[filled],
                )
        is_csv = has_row_per_line and dialect == Dialect(",") and not (self._spare or skipped)
        cells = dict(zip(self.positions, columns))
        return Cells(cells, block.first_line + starts, skipped, data if is_csv else None)

    def _rewritten(self, block: Block) -> tuple[bytes, Ints, Counter[str]]:
        """The block's rows of data as plain tab-separated text, and the line of each."""
        layout, text = self.layout, io.StringIO()
        writer = csv.writer(text, delimiter="\t", lineterminator="\r\n")
        width, lines, skipped = len(layout.names), [], Counter[str]()
        for record in records(split_lines(block.data.decode()), layout.dialect):
            line = block.first_line + record.start
            cells = record.cells
            if record.is_blank and not (self.keeps_empty_records and len(cells) >= width):
                skipped["blank line"] += 1
            elif record.text.startswith(("# ", "```")) or (record.is_remark and len(cells) < width):
                skipped["comment line"] += 1
            else:
                if not (record.is_blank or block.is_totals):
                    self._check(record, line)
                writer.writerow(cells[:width] + [""] * (layout.fields - min(len(cells), width)))
                lines.append(line)
        return text.getvalue().encode(), np.array(lines, dtype=int), skipped

    def _check(self, record: Record, line: int) -> None:
        layout, cells = self.layout, record.cells
        if '"' in record.text and swallows_rows(record, layout.dialect):
            raise unclosed_quote(self.source, line)
        width = len(layout.names)
        if len(cells) in (width, layout.fields) and not "".join(cells[width:]).strip():
            return
        count = len(cells) - (layout.fields - width if len(cells) > layout.fields else 0)
        raise DataError(
            f"{self.source}, line {line}: {counted(count, 'field')} where the table has {width}: "
            f"{quoted(record.text.strip())}. Fix the row, or check --delimiter and --skip-rows."
        )


def _may_have_empty_cell(column: arrow.Array) -> bool:
    if pa.types.is_floating(column.type):
        return column.null_count > 0
    if pa.types.is_dictionary(column.type):
        return len(column.dictionary) > 64 or not all(map(str.strip, column.dictionary.to_pylist()))
    return True
