"""A delimited text file, or a pipe, as a Source."""

import codecs
import io
import itertools
import os
from collections.abc import Iterator, Mapping
from typing import IO

import pyarrow as pa

from lrcli import limits
from lrcli.errors import DataError
from lrcli.io.source import Part, Source, Split
from lrcli.io.streams import ByteSource, limited
from lrcli.io.text import blocks
from lrcli.io.text.blocks import Block
from lrcli.io.text.layout import find_layout
from lrcli.io.text.records import split_lines
from lrcli.io.text.splitting import Splitter, decoded
from lrcli.io.text.totals import with_totals_apart
from lrcli.spec.groups import Reading

BLOCK_BYTES = 2 << 20
# Wide rows get larger heads and blocks, since much of the work is once per column.
_WANTED_ROWS = 1000
_LARGEST_BLOCK = 4 << 20
_MARKS_BYTES = 1 << 18  # searched for missing marks


class TextSource(Source):
    def __init__(self, stream: ByteSource, reading: Reading, head_bytes: int) -> None:
        self.stream, self.reading, self.name = stream, reading, stream.name
        head = self._read_head(head_bytes)
        whole = head if self.is_all_head else head[: blocks.line_start(head, len(head) - 1)]
        lines = split_lines(decoded(whole, self.name, 1).removeprefix("\ufeff"))
        if "\0" in "".join(lines[:1]):
            raise DataError(
                f"{self.name} is not UTF-8 text. If it is UTF-16, give --encoding utf-16."
            )
        self.layout = layout = find_layout(lines, reading, self.name)
        self.given_names, self.has_header = list(layout.names), layout.has_header
        self.notes = layout.notes
        self.points_may_group = layout.dialect.delimiter == ";"
        above = "".join(lines[: layout.lines_before]).encode()
        self._data_start = len(above) + 3 * head.startswith(codecs.BOM_UTF8)
        quote = blocks.open_quote(above, len(above), layout.dialect)
        if quote is not None and layout.has_header and self._data_start == len(whole):
            raise blocks.unclosed_quote(self.name, 1 + blocks.count_line_ends(above[:quote]))
        body = head[self._data_start :]
        rows = body if self.is_all_head else body[: blocks.records_end(body, layout.dialect)]
        row_bytes = len(whole) // max(len(lines), 1)
        self._block_bytes = min(max(BLOCK_BYTES, _WANTED_ROWS * row_bytes), _LARGEST_BLOCK)
        self.head_blocks = []
        self.head_blocks = list(self._cut(io.BytesIO(rows), len(rows) + 1, 0, self.is_all_head))

    def _read_head(self, size: int) -> bytes:
        wanted_rows = _WANTED_ROWS // 2 if size >= 1 << 20 else 20
        head, lines = b"", -self.reading.skip_rows
        with self.stream.open() as (stream, _):
            while True:
                more = stream.read(max(size, len(head) // 2))
                self.is_all_head = len(more) < max(size, len(head) // 2)
                head += more
                lines += blocks.count_line_ends(more)
                if len(head) - (start := blocks.line_start(head, len(head))) > limits.LINE_BYTES:
                    raise blocks.line_too_long(self.name, 1 + blocks.count_line_ends(head[:start]))
                if self.is_all_head or lines >= (wanted_rows if len(head) < _LARGEST_BLOCK else 3):
                    return head

    def _cut(
        self, stream: IO[bytes], size: int, lines_before: int, ends_file: bool
    ) -> Iterator[Block]:
        dialect, first_line = self.layout.dialect, self.layout.lines_before + lines_before + 1
        cut = blocks.cut_blocks(stream, size, first_line, dialect, self.name)
        finds_totals = ends_file and not self.reading.keep_totals
        return with_totals_apart(cut, dialect, self._head) if finds_totals else cut

    @property
    def _head(self) -> blocks.Bytes:
        return self.head_blocks[0].data if self.head_blocks else b""

    def blocks(self, positions: list[int], part: Part | None = None) -> Iterator[Block]:
        size = self._block_bytes
        with self.stream.open(part.start if part else self._data_start) as (stream, share_read):
            if part:
                ends_file = part.end == os.path.getsize(self.stream.path)
                share = limited(stream, part.end - part.start)
                yield from self._cut(share, size, part.lines_before, ends_file)
                return
            for block in self._cut(stream, size, 0, ends_file=True):
                self.share_read = share_read()
                yield block

    def splitter(self, types: Mapping[int, pa.DataType], keeps_empty_records: bool) -> Split:
        # Arrow takes one decimal mark, so columns with another, or in doubt, stay text.
        numeric = [at for at, kind in types.items() if kind == pa.float64()]
        unsure = None if self.points_may_group else "."
        marks = {at: self.decimal_marks[at] or unsure for at in numeric}
        mark = "," if 2 * list(marks.values()).count(",") > len(marks) else "."
        types = {**types, **{at: pa.string() for at in numeric if marks[at] != mark}}
        na = self.reading.na
        return Splitter(
            self.layout, self.name, types, mark, na, keeps_empty_records, self._head[:_MARKS_BYTES]
        ).split

    def parts(self, size: int) -> list[Part | None]:
        if not self.stream.is_seekable:
            return [None]
        total = os.path.getsize(self.stream.path)
        edges = [self._data_start]
        with self.stream.open() as (stream, _):
            while edges[-1] + size * 3 // 2 < total:
                stream.seek(edges[-1] + size)
                if not stream.readline(limits.LINE_BYTES).endswith(b"\n"):
                    break
                edges.append(stream.tell())
        edges = [edge for edge in edges if edge < total] + [total]
        return [Part(start, end) for start, end in itertools.pairwise(edges)]

    def measure(self, part: Part | None) -> tuple[int, bool]:
        """A part with an odd number of quotes may end inside a field."""
        lines = quotes = 0
        last = b"\n"
        with self.stream.open(part.start if part else self._data_start) as (stream, _):
            share = limited(stream, part.end - part.start) if part else stream
            while data := share.read(BLOCK_BYTES):
                lines += blocks.count_line_ends(data) - (last + data[:1] == b"\r\n")
                quotes += data.count(b'"') if b'"' in data else 0
                last = data[-1:]
        return lines + (last not in b"\r\n"), quotes % 2 == 1
