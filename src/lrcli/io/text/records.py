"""Records one at a time, by Python's csv module: for a file's head and its irregular blocks."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from lrcli import limits

csv.field_size_limit(max(csv.field_size_limit(), limits.LINE_BYTES))


@dataclass(frozen=True)
class Dialect:
    delimiter: str  # a space means any run of them
    padded: bool = False  # spaces may stand before an opening quote
    wide_gaps: bool = False  # only two spaces or more separate fields

    @property
    def aligned(self) -> bool:
        return self.delimiter == " "


class Record(NamedTuple):
    start: int  # lines before it
    cells: list[str]
    text: str

    @property
    def end(self) -> int:
        return self.start + max(len(split_lines(self.text)), 1)

    @property
    def is_lone(self) -> bool:
        return bool(self.cells[0].strip()) and not "".join(self.cells[1:]).strip()

    @property
    def is_blank(self) -> bool:
        return not "".join(self.cells).strip(" \t\xa0\x1a")

    @property
    def is_remark(self) -> bool:
        """A comment, or the fence of a pasted code block."""
        return self.text.startswith(("#", "```"))

    def is_comment(self, fields: int, dialect: Dialect) -> bool:
        """A full row is data, even if its first cell starts with #."""
        if not self.is_remark:
            return False
        if self.text.startswith("```") or (dialect.aligned and self.cells[0] == "#"):
            return True
        is_full = len(self.cells) >= fields and "".join(self.cells[1:]).strip()
        return not is_full and (self.text.startswith("# ") or len(self.cells) < fields)


def split_lines(text: str) -> list[str]:
    """At \\n, \\r and \\r\\n only, keeping the line ends."""
    return io.StringIO(text, newline="").readlines()


def records(lines: list[str], dialect: Dialect, start: int = 0) -> Iterator[Record]:
    at = start
    while at < len(lines):
        first, line = at, lines[at]
        if '"' not in line or (line.startswith("# ") and line.count('"') % 2):
            cells = _unquoted_cells(line.rstrip("\r\n"), dialect)
            at += 1
        else:
            reader = _reader((lines[i] for i in range(at, len(lines))), dialect, strict=False)
            cells = next(reader)
            at += reader.line_num
            line = "".join(lines[first:at])
        yield Record(first, cells, line)


def swallows_rows(record: Record, dialect: Dialect) -> bool:
    """Whether a record of several lines owes them to a quote that never properly closes."""
    lines = split_lines(record.text)
    if len(lines) == 1:
        return False
    try:
        list(_reader(iter(lines), dialect, strict=True))
    except csv.Error:
        return True
    return False


def _unquoted_cells(line: str, dialect: Dialect) -> list[str]:
    if not dialect.aligned:
        return line.split(dialect.delimiter)
    return re.split(r"\t[ \t]*| [ \t]+" if dialect.wide_gaps else r"[ \t]+", line.strip(" \t"))


def _reader(lines: Iterator[str], dialect: Dialect, strict: bool) -> Any:
    if dialect.aligned:
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    skips = dialect.padded or dialect.aligned
    return csv.reader(lines, delimiter=dialect.delimiter, skipinitialspace=skips, strict=strict)
