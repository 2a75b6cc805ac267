"""Splitting a block into columns. Arrow does it; an irregular block is rewritten for it first."""

import csv
import io
import re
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
from lrcli.io.source import TEXT, Block, Cells, Want
from lrcli.io.text.blocks import Bytes, count_line_ends, unclosed_quote
from lrcli.io.text.irregularities import blank_lines, plain_form, record_starts
from lrcli.io.text.layout import Layout
from lrcli.io.text.records import Dialect, Record, records, split_lines, swallows_rows
from lrcli.text import counted, quoted

_NO_MARK = "\x01"  # so that Arrow refuses every number with a point
_FOOTNOTE = re.compile(r"(?i)(?:sources?|notes?|quelle|fuente) ?:|[*†]+ ?[^\W\d]")
_OTHER_SEPARATORS = re.compile(r"[;\t|]|\d,\d.*\d,\d")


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
        wants: Mapping[int, Want],
        usual_marks: Sequence[str],
        na: Sequence[str],
        keeps_empty_records: bool,
    ) -> None:
        self.layout, self.keeps_empty_records = layout, keeps_empty_records
        self.positions = list(wants)
        self._spare = range(len(layout.names), layout.fields)
        # Something must be read for the rows to be counted.
        wants = {**(wants or {0: TEXT}), **dict.fromkeys(self._spare, TEXT)}
        numeric = {at: want.mark for at, want in wants.items() if want.type == pa.float64()}
        # Arrow takes one decimal mark, so columns with another stay text.
        decimal = max((".", ",", None), key=list(numeric.values()).count)
        as_text = {at: pa.string() if at in numeric else want.type for at, want in wants.items()}
        types = as_text | {at: pa.float64() for at, mark in numeric.items() if mark == decimal}

        def conversion(kinds: Mapping[int, pa.DataType], marks: Sequence[str]) -> object:
            return pyarrow.csv.ConvertOptions(
                column_types={str(at): kind for at, kind in kinds.items()},
                include_columns=[str(at) for at in kinds],
                null_values=[*marks, *na],
                decimal_point=decimal or _NO_MARK,
                check_utf8=False,
            )

        # Tried in turn. Arrow indexes the marks anew for each column of each block, so the first
        # has only those that the top of the file shows.
        self._conversions = [conversion(as_text, ())]
        if numeric:
            self._conversions[:0] = [conversion(types, m) for m in (usual_marks, MISSING_MARKS)]
        self._names = [str(at) for at in range(layout.fields)]

    def split(self, block: Block) -> Cells:
        if not block.data.isascii():
            decoded(block.data, block.file_name, block.first_line)
        if (regular := self._split_regular(block)) is not None:
            return regular
        data, lines, skipped = self._rewritten(block)
        table = self._parse(data, "\t") if len(lines) else None
        if table is None:
            assert not len(lines), "a rewritten block always parses"
            return Cells({at: arrow.from_strings([]) for at in self.positions}, lines, skipped)
        return Cells(dict(zip(self.positions, table.columns)), lines, skipped)

    def _parse(self, data: Bytes, delimiter: str) -> pa.RecordBatch | None:
        reading = pyarrow.csv.ReadOptions(
            use_threads=False, block_size=len(data) + 1, column_names=self._names
        )
        has_quotes = b'"' in data  # Arrow is quicker if it need not look for them
        parsing = pyarrow.csv.ParseOptions(
            delimiter=delimiter,
            quote_char='"' if has_quotes else False,
            newlines_in_values=has_quotes,
            ignore_empty_lines=False,
        )
        conversions = self._conversions
        for at, conversion in enumerate(conversions):
            with suppress(pa.ArrowInvalid):
                table = pyarrow.csv.read_csv(pa.py_buffer(data), reading, parsing, conversion)
                if 0 < at < len(conversions) - 1:  # a new mark, which later blocks will have too
                    self._conversions = conversions[at:]
                batches = table.to_batches()
                return batches[0] if len(batches) == 1 else table.combine_chunks().to_batches()[0]
        return None

    def _split_regular(self, block: Block) -> Cells | None:
        """None unless each record is a full row or a blank one, so that lines can be counted."""
        data = plain_form(block.data, self.layout.dialect)
        dialect = self.layout.dialect
        table = None if data is None else self._parse(data, dialect.delimiter)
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
                columns = [arrow.where(column, filled) for column in columns]
                starts = starts[filled]
        is_csv = has_row_per_line and dialect == Dialect(",") and not (self._spare or skipped)
        cells = dict(zip(self.positions, columns))
        return Cells(cells, block.first_line + starts, skipped, data if is_csv else None)

    def _rewritten(self, block: Block) -> tuple[bytes, Ints, Counter[str]]:
        """The block's rows of data as plain tab-separated text, and the line of each."""
        layout, text = self.layout, io.StringIO()
        writer = csv.writer(text, delimiter="\t", lineterminator="\r\n")
        width = len(layout.names)
        lines = []
        skipped = Counter[str]()
        for record in records(split_lines(block.data.decode()), layout.dialect):
            line = block.first_line + record.start
            cells = record.cells
            if record.is_blank and not (self.keeps_empty_records and len(cells) >= width):
                skipped["blank line"] += 1
            elif record.is_comment(width, layout.dialect):
                skipped["comment line"] += 1
            else:
                if len(cells) != width and _FOOTNOTE.match(cells[0]):
                    cells = [record.text.strip()]  # its commas are its own
                elif not record.is_blank:
                    self._check(record, block.file_name, line)
                writer.writerow(cells[:width] + [""] * (layout.fields - min(len(cells), width)))
                lines.append(line)
        return text.getvalue().encode(), np.array(lines, dtype=int), skipped

    def _check(self, record: Record, file_name: str, line: int) -> None:
        """Refuse a record that is not a row. Notes and titles pass, as rows of one cell."""
        layout, cells = self.layout, record.cells
        if '"' in record.text and swallows_rows(record, layout.dialect):
            raise unclosed_quote(file_name, line)
        width = len(layout.names)
        if len(cells) in (width, layout.fields) and not "".join(cells[width:]).strip():
            return
        if _is_prose(cells) or tuple(cells) in layout.headings:
            return
        count = len(cells) - (layout.fields - width if len(cells) > layout.fields else 0)
        advice = "Fix the row, or check --delimiter and --skip-rows."
        if not any(re.search(r"\d", cell) for cell in cells):
            advice = "If a second table starts here, save it as a file of its own. " + advice
        raise DataError(
            f"{file_name}, line {line}: {counted(count, 'field')} where the table has {width}: "
            f"{quoted(record.text.strip())}. {advice}"
        )


def _is_prose(cells: Sequence[str]) -> bool:
    """Words alone on their line, or a total with its empty cells left off."""
    first = cells[0].strip()
    if "".join(cells[1:]).strip():
        return first.rstrip(":").lower() == "total"
    letters, digits = sum(map(str.isalpha, first)), sum(map(str.isdigit, first))
    return letters > digits and not (digits and _OTHER_SEPARATORS.search(first))


def _may_have_empty_cell(column: arrow.Array) -> bool:
    if pa.types.is_floating(column.type):
        return column.null_count > 0
    if pa.types.is_dictionary(column.type):
        return len(column.dictionary) > 64 or not all(map(str.strip, column.dictionary.to_pylist()))
    return True
