"""Splitting a block into columns. Arrow does it; an irregular block is rewritten for it first."""

import csv
import io
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.csv

from lrcli.core.arrays import Ints
from lrcli.errors import DataError
from lrcli.io import arrow
from lrcli.io.cells.numbers import MISSING_MARKS
from lrcli.io.source import Cells
from lrcli.io.text.blocks import Block, Bytes, count_line_ends, line_ends, unclosed_quote
from lrcli.io.text.layout import Layout
from lrcli.io.text.records import Record, records, split_lines, swallows_rows
from lrcli.text import counted, quoted

_LINE_FEED, _RETURN, _SPACE, _QUOTE = b'\n\r "'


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
    ) -> None:
        self.layout, self.source, self.keeps_empty_records = layout, source, keeps_empty_records
        self.positions = list(types)
        self._spare = range(len(layout.names), layout.fields)
        # Something must be read for the rows to be counted.
        types = {**(types or {0: pa.string()}), **dict.fromkeys(self._spare, pa.string())}
        as_text = {at: pa.string() if kind == pa.float64() else kind for at, kind in types.items()}
        self._conversions = [
            pyarrow.csv.ConvertOptions(
                column_types={str(at): kind for at, kind in chosen.items()},
                include_columns=[str(at) for at in chosen],
                null_values=[*MISSING_MARKS, *na],
                decimal_point=decimal,
                check_utf8=False,
            )
            for chosen in ([types, as_text] if types != as_text else [types])
        ]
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
        """None unless each record is a full row of data, so that lines can be counted."""
        data, dialect = block.data, self.layout.dialect
        has_quotes = b'"' in data
        has_remarks = b"#" in data and (
            data.startswith(b"# ") or b"\n# " in data or b"\r# " in data
        )
        if has_remarks or dialect.wide_gaps or (has_quotes and (dialect.padded or dialect.aligned)):
            return None
        data = _single_spaced(data) if dialect.aligned else data
        table = self._parse(data, dialect.delimiter, conversions)
        if table is None or b"`" in data[-8:]:
            return None
        columns = table.columns
        if any(arrow.text_bytes(column) for column in columns[len(columns) - len(self._spare) :]):
            return None
        starts: Ints | None = np.arange(block.lines)
        if len(table) != block.lines:
            starts = _record_starts(data, dialect.delimiter)
        if starts is None or len(starts) != len(table) or self._has_blank_record(data, columns):
            return None
        text = data if len(table) == block.lines and dialect.delimiter == "," else None
        cells = dict(zip(self.positions, columns))
        return Cells(cells, block.first_line + starts, verbatim=None if self._spare else text)

    def _has_blank_record(self, data: Bytes, columns: list[arrow.Array]) -> bool:
        if not all(map(_may_have_empty_cell, columns)):
            return False
        codes = np.frombuffer(data, np.uint8)
        is_filler = np.zeros(256, bool)
        is_filler[list(b' \t"\r\n\x1a\xc2\xa0' + self.layout.dialect.delimiter.encode())] = True
        starts = np.flatnonzero(np.concatenate([[True], line_ends(codes)[:-1]]))
        suspects = starts[is_filler[codes[starts]]]
        # Walk along the lines that start with filler, until each shows something or ends.
        while len(suspects):
            if suspects[-1] == len(codes) or np.isin(codes[suspects], (10, 13)).any():
                return True
            suspects = suspects[is_filler[codes[suspects]]] + 1
        return False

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


def _record_starts(data: Bytes, delimiter: str) -> Ints | None:
    """The lines on which records start, if every quote opens a field or properly closes one."""
    codes = np.frombuffer(b"\n" + data + b"\n", np.uint8)
    quotes = np.flatnonzero(codes == _QUOTE)
    borders = [ord(delimiter), _LINE_FEED, _RETURN, _QUOTE]
    if not np.isin(
        np.concatenate([codes[quotes[::2] - 1], codes[quotes[1::2] + 1]]), borders
    ).all():
        return None
    ends = np.flatnonzero(line_ends(codes[:-1])[:-1])
    return np.flatnonzero(np.searchsorted(quotes, ends) % 2 == 0)


def _single_spaced(data: Bytes) -> bytes:
    """Aligned columns with one space between them, and none at either end of a line."""
    codes = np.frombuffer(b"\n" + data.replace(b"\t", b" "), np.uint8)
    is_blank = codes <= _SPACE
    codes = codes[1:][~((codes[1:] == _SPACE) & is_blank[:-1])]
    at_line_end = np.append(codes[1:] < _SPACE, True)
    return codes[~((codes == _SPACE) & at_line_end)].tobytes() or b"\n"
