"""A delimited text file, or a pipe, as a Source."""

import codecs
import itertools
import re
from collections.abc import Iterator, Mapping, Sequence

from lrcli import limits
from lrcli.errors import DataError
from lrcli.io.cells.numbers import MISSING_MARKS
from lrcli.io.files import File
from lrcli.io.source import Block, Extent, Source, Split, Want
from lrcli.io.streams import ByteSource, limited
from lrcli.io.text import blocks
from lrcli.io.text.layout import find_layout
from lrcli.io.text.records import split_lines
from lrcli.io.text.splitting import Splitter, decoded
from lrcli.spec.groups import Reading

_TOP_BYTES = 1 << 16
_TOP_LINES = 300
_LARGEST_TOP = 1 << 20
_CONTROLS = re.compile(rb"[\x00-\x08\x0e-\x19]")


class TextSource(Source):
    def __init__(self, stream: ByteSource, reading: Reading) -> None:
        self.stream, self.reading, self.name = stream, reading, stream.file.name
        self.is_reopenable = stream.spool is None
        top, is_all = self._read_top()
        _refuse_binary(top, stream)
        whole = top if is_all else top[: blocks.line_start(top, len(top) - 1)]
        lines = split_lines(decoded(whole, self.name, 1).removeprefix("\ufeff"))
        self.layout = layout = find_layout(lines, reading, self.name)
        self.given_names = list(layout.names)
        self.has_header = layout.has_header
        self.headings, self.notes = layout.headings, layout.notes
        self.delimiter = layout.dialect.delimiter
        above = "".join(lines[: layout.lines_before]).encode()
        self._above = top[: len(above) + 3 * top.startswith(codecs.BOM_UTF8)]
        quote = blocks.open_quote(above, len(above), layout.dialect)
        if quote is not None and layout.has_header and len(self._above) == len(whole):
            raise blocks.unclosed_quote(self.name, 1 + blocks.count_line_ends(above[:quote]))
        self._first_row = self._outline(top[len(self._above) :])
        # A single byte is ruled out many times faster than a word.
        marks = [mark for mark in MISSING_MARKS if mark[:1].encode() in top]
        self._missing_marks = [mark for mark in marks if mark.encode() in top]

    def _read_top(self) -> tuple[bytes, bool]:
        """Enough to find the layout by, and whether that is all."""
        top, lines = b"", -self.reading.skip_rows
        with self.stream.open() as (stream, _):
            while True:
                more = stream.read(size := max(_TOP_BYTES, len(top) // 2))
                top += more
                lines += blocks.count_line_ends(more)
                if len(top) - (start := blocks.line_start(top, len(top))) > limits.LINE_BYTES:
                    raise blocks.line_too_long(self.name, 1 + blocks.count_line_ends(top[:start]))
                if len(more) < size or lines >= (_TOP_LINES if len(top) < _LARGEST_TOP else 3):
                    return top, len(more) < size

    def blocks(
        self, positions: list[int], size: int, part: Extent | None = None
    ) -> Iterator[Block]:
        first_line = self.layout.lines_before + (part.lines_before if part else 0) + 1
        with self.stream.open(part.start if part else len(self._above)) as (stream, share_read):
            share = limited(stream, part.end - part.start) if part else stream
            for block in blocks.cut_blocks(share, size, first_line, self.layout.dialect, self.name):
                self.share_read = share_read()
                yield block

    def splitter(self, wants: Mapping[int, Want], keeps_empty_records: bool) -> Split:
        marks = self._missing_marks
        return Splitter(self.layout, wants, marks, self.reading.na, keeps_empty_records).split

    def _outline(self, rows: bytes) -> tuple[int, bool]:
        """The separators in the first row, and whether it has a number, as no row of units has."""
        row = re.match(rb"[^\r\n]*", rows)[0]  # type: ignore[index]
        mark = self.delimiter.encode()
        has_number = any(cell.strip(b' "-$')[:1].isdigit() for cell in row.split(mark))
        return re.sub(rb'"[^"]*"', b"", row).count(mark), has_number

    def block_like_own(self, file: File, positions: list[int]) -> Block | None:
        if file.suffix != self.stream.file.suffix or not self.is_reopenable:
            return None
        with ByteSource(file, self.reading.encoding).open() as (stream, _):
            data = stream.read(most := 20 * (file.size or 0) + 1)
        rows = data[len(self._above) :]
        is_alike = data.startswith(self._above) and self._outline(rows) == self._first_row
        if (
            not is_alike
            or len(data) == most
            or rows.count(b'"') % 2
            or rows.startswith(codecs.BOM_UTF8)
        ):
            return None
        rows += b"" if rows.endswith(b"\n") else b"\n"
        return blocks.block_of(rows, self.layout.lines_before + 1, file.name)

    def joined(self, blocks: Sequence[Block]) -> bytes:
        return b"".join(block.data for block in blocks)

    def parts(self, size: int) -> list[Extent | None]:
        if not self.stream.is_seekable:
            return [None]
        total = self.stream.file.size or 0
        edges = [len(self._above)]
        with self.stream.open() as (stream, _):
            while edges[-1] + size * 3 // 2 < total:
                stream.seek(edges[-1] + size)
                if not stream.readline(limits.LINE_BYTES).endswith(b"\n"):
                    break
                edges.append(stream.tell())
        edges = [edge for edge in edges if edge < total] + [total]
        return [Extent(start, end) for start, end in itertools.pairwise(edges)]

    def measure(self, part: Extent | None) -> tuple[int, bool]:
        """A part with an odd number of quotes may end inside a field."""
        lines = quotes = 0
        last = b"\n"
        with self.stream.open(part.start if part else len(self._above)) as (stream, _):
            share = limited(stream, part.end - part.start) if part else stream
            while data := share.read(_LARGEST_TOP):
                lines += blocks.count_line_ends(data) - (last + data[:1] == b"\r\n")
                quotes += data.count(b'"') if b'"' in data else 0
                last = data[-1:]
        return lines + (last not in b"\r\n"), quotes % 2 == 1


def _refuse_binary(top: bytes, stream: ByteSource) -> None:
    """Text in another encoding gets --encoding as its advice, and so nothing else must."""
    start, name = top[:200], stream.file.name
    if not _CONTROLS.search(start.splitlines()[0] if start else b"") and b"\0" not in start:
        return
    unpadded = start.replace(b"\0", b"")
    has_mark = start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    if has_mark or (len(unpadded) <= 0.6 * len(start) and not _CONTROLS.search(unpadded)):
        raise DataError(f"{name} is not UTF-8 text. If it is UTF-16, give --encoding utf-16.")
    if len(_CONTROLS.findall(start)) < 3:  # a stray byte, which will be named with its line
        return
    if stream.file.size is None:
        raise DataError(
            f"{name} is not text. Unpack it first, as in 'gzip -dc FILE | lrcli ...', or give the "
            "file by its name."
        )
    raise DataError(
        f"{name} is not text. Give it the extension of its format, such as .gz, .zip, .xlsx or "
        ".parquet, or save the table as CSV."
    )
