"""Cutting a stream of bytes into blocks of whole records."""

from collections.abc import Iterator
from typing import IO

import numpy as np

from lrcli import limits
from lrcli.core.arrays import Ints, Mask
from lrcli.errors import DataError
from lrcli.io.source import Block
from lrcli.io.text.records import Dialect

Bytes = bytes | bytearray
_QUOTE = ord('"')


def block_of(data: Bytes, first_line: int, file_name: str) -> Block:
    unfinished = bool(data) and not data.endswith((b"\n", b"\r"))
    return Block(data, first_line, count_line_ends(data) + unfinished, len(data), file_name)


def line_ends(codes: Ints) -> Mask:
    """The last byte of each \\n, \\r\\n or lone \\r."""
    ends = codes == ord("\n")
    returns = codes == ord("\r")
    returns[:-1] &= ~ends[1:]
    return ends | returns


def count_line_ends(data: Bytes) -> int:
    codes = np.frombuffer(data, np.uint8)
    return int(np.count_nonzero(line_ends(codes) if b"\r" in data else codes == ord("\n")))


def line_start(data: Bytes, position: int) -> int:
    """Just past the last line end before `position`."""
    feed = data.rfind(b"\n", 0, position)
    return max(feed, data.rfind(b"\r", feed + 1, position)) + 1


def open_quote(data: Bytes, end: int, dialect: Dialect) -> int | None:
    """Where the quoted field that is still open at `end` begins, if one is.

    An odd run of quotes at the start of a field flips the state. One anywhere else leaves it
    closed, whether it ends a field or is a stray inch mark. So looking back is short.
    """
    starts = b"\r\n" + (b" \t" if dialect.aligned else dialect.delimiter.encode())
    skips_spaces = dialect.padded and not dialect.aligned
    latest, inside = None, False
    while (last := data.rfind(b'"', 0, end)) >= 0:
        end = last
        while end and data[end - 1] == _QUOTE:
            end -= 1
        if (last - end) % 2:
            continue
        before = end
        while skips_spaces and before and data[before - 1] == ord(" "):
            before -= 1
        if before and data[before - 1] not in starts:
            break
        latest = end if latest is None else latest
        inside = not inside
    return latest if inside else None


def records_end(data: Bytes, dialect: Dialect) -> int:
    """The end of the last whole record. A final \\r may yet be followed by \\n."""
    end = line_start(data, len(data) - data.endswith(b"\r"))
    while (quote := open_quote(data, end, dialect)) is not None:
        end = line_start(data, quote)
    return end


def cut_blocks(
    stream: IO[bytes], size: int, first_line: int, dialect: Dialect, source: str
) -> Iterator[Block]:
    rest: Bytes = b""
    while True:
        data = bytearray(len(rest) + size)
        data[: len(rest)] = rest
        with memoryview(data) as view:
            count = stream.readinto(view[len(rest) :])  # type: ignore[attr-defined]
        del data[len(rest) + count :]
        end = records_end(data, dialect) if count else len(data)
        if not count or len(data) - end > limits.LINE_BYTES:
            _refuse_endless_record(data, end if count else 0, first_line, dialect, source)
        rest = data[end:]
        del data[end:]
        if data:
            block = block_of(data, first_line, source)
            first_line += block.lines
            yield block
        if not count:
            return


def _refuse_endless_record(
    data: Bytes, start: int, first_line: int, dialect: Dialect, source: str
) -> None:
    quote = open_quote(data, len(data), dialect)
    if quote is not None:
        raise unclosed_quote(source, first_line + count_line_ends(data[:quote]))
    if len(data) - start > limits.LINE_BYTES:
        raise line_too_long(source, first_line + count_line_ends(data[:start]))


def unclosed_quote(source: str, line: int) -> DataError:
    return DataError(f"{source}, line {line}: a quote opens and never closes. Close or remove it.")


def line_too_long(source: str, line: int) -> DataError:
    limit = limits.LINE_BYTES >> 20
    return DataError(f"{source}, line {line}: the line is longer than the limit of {limit} MB.")
