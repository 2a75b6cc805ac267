"""The common irregularities of a block, handled on whole arrays of bytes so that it stays fast."""

import numpy as np

from lrcli.core.arrays import Ints
from lrcli.io.text.blocks import Bytes, line_ends
from lrcli.io.text.records import Dialect

_LINE_FEED, _RETURN, _SPACE, _QUOTE, _HASH = b'\n\r "#'


def plain_form(data: Bytes, dialect: Dialect) -> Bytes | None:
    """The block as Arrow can split it, line for line. None if it must be read record by record."""
    has_comment = b"#" in data and _has_comment(data)
    has_quotes = b'"' in data
    if has_comment or b"`" in data[-8:] or dialect.wide_gaps or (dialect.aligned and has_quotes):
        return None
    if dialect.aligned:
        return _single_spaced(data)
    if dialect.padded and has_quotes:
        codes = np.frombuffer(data, np.uint8)
        before = np.maximum(np.flatnonzero(codes == _QUOTE)[::2] - 1, 0)
        data = np.delete(codes, before[codes[before] == _SPACE]).tobytes()
        return None if record_starts(data, dialect) is None else data
    return data


def _has_comment(data: Bytes) -> bool:
    """Whether a line starts with "# ". A plain search takes half as long as parsing."""
    codes = np.frombuffer(data, np.uint8)
    hashes = np.flatnonzero(codes[:-1] == _HASH)
    spaced = hashes[codes[hashes + 1] == _SPACE]
    return bool(((spaced == 0) | np.isin(codes[spaced - 1], (_LINE_FEED, _RETURN))).any())


def record_starts(data: Bytes, dialect: Dialect) -> Ints | None:
    """The lines on which records start, if every quote opens a field or properly closes one."""
    codes = np.frombuffer(b"\n" + data + b"\n", np.uint8)
    quotes = np.flatnonzero(codes == _QUOTE)
    outer = np.concatenate([codes[quotes[::2] - 1], codes[quotes[1::2] + 1]])
    if not np.isin(outer, [ord(dialect.delimiter), _LINE_FEED, _RETURN, _QUOTE]).all():
        return None
    ends = np.flatnonzero(line_ends(codes[:-1])[:-1])
    return np.flatnonzero(np.searchsorted(quotes, ends) % 2 == 0)


def blank_lines(data: Bytes, dialect: Dialect) -> Ints:
    """The lines that hold nothing but spaces, quotes and separators."""
    codes = np.frombuffer(data + b"\n", np.uint8)
    is_filler = np.zeros(256, bool)
    is_filler[list(b' \t"\x1a\xc2\xa0' + dialect.delimiter.encode())] = True
    cursors = np.flatnonzero(np.append(True, line_ends(codes[:-1])[:-1]))
    lines, blank = np.arange(len(cursors)), []
    # Walk along every line at once, until each has shown something or ended.
    while len(lines):
        seen = codes[cursors]
        blank.append(lines[(seen == _LINE_FEED) | (seen == _RETURN)])
        lines = lines[is_filler[seen]]
        cursors = cursors[is_filler[seen]] + 1
    return np.concatenate(blank)


def _single_spaced(data: Bytes) -> bytes:
    """Aligned columns with one space between them, and none at either end of a line."""
    codes = np.frombuffer(b"\n" + data.replace(b"\t", b" "), np.uint8)
    is_blank = codes <= _SPACE
    codes = codes[1:][~((codes[1:] == _SPACE) & is_blank[:-1])]
    at_line_end = np.append(codes[1:] < _SPACE, True)
    return codes[~((codes == _SPACE) & at_line_end)].tobytes() or b"\n"
