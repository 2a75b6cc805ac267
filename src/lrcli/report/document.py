"""A report as plain parts, which each format draws in its own way."""

import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from lrcli.io import arrow
from lrcli.io.csv_writer import csv_line
from lrcli.text import visible

GAP = 2  # letters between columns
_FORMULA = re.compile(r"\s*(?:[=@]|[-+](?![\d.]*(?:[eE][-+]?\d+)?$))")


@dataclass(frozen=True)
class Facts:
    pairs: Sequence[tuple[str, str]]


@dataclass(frozen=True)
class Grid:
    """Columns of text."""

    title: str
    columns: Sequence[tuple[str, Sequence[str]]]
    text_columns: frozenset[int] = frozenset([0])  # aligned left
    highlight: int | None = None
    split_before: int | None = None  # where to split first, if the columns do not fit
    spare: str = ""  # the heading of a column to leave out, before the table would be split
    named_by: int = 1  # the first columns, which are repeated if the rest must be split
    rule_before: int | None = None  # the row from which a footer starts
    note: str = ""  # under the table
    stays_whole: bool = False  # on paper, it shrinks sooner than be split


@dataclass(frozen=True)
class Picture:
    """Only HTML shows it."""

    title: str
    png: bytes


Part = str | Facts | Grid | Picture


def column_groups(
    widths: list[int], width: int, named_by: int, split_before: int | None
) -> list[list[int]]:
    """The columns of each piece of a table that is too wide to stay whole."""
    groups = [list(range(named_by))]
    for at in range(named_by, len(widths)):
        needed = sum(widths[held] + GAP for held in groups[-1]) + widths[at]
        if len(groups[-1]) > named_by and (needed > width or at == split_before):
            groups.append(list(range(named_by)))
        groups[-1].append(at)
    return groups


def filled(columns: Sequence[tuple[str, list[str]]]) -> list[tuple[str, list[str]]]:
    return [(heading, cells) for heading, cells in columns if any(cells)]


def share(value: float | None) -> str:
    """R², with the digits that tell it from 1."""
    return fixed(value, 9 if value is not None and 0.9999 < value < 1 else 4)


def number(value: float | None, digits: int = 6) -> str:
    """To this many digits, with whole numbers written out for as long as they stay readable."""
    if value is None:
        return ""
    return f"{value:.0f}" if 10**digits - 0.5 <= abs(value) < 1e12 else f"{value:.{digits}g}"


def fixed(value: float | None, decimals: int) -> str:
    if value is None or abs(value) >= 1e5:
        return number(value, 3)
    return f"{value:.{decimals}f}"


def p_value(value: float | None) -> str:
    if value is None or value >= 1e-4:
        return fixed(value, 4)
    return "<1e-99" if value < 1e-99 else f"{value:.0e}"


def on_the_point(values: Iterable[float | None], digits: int = 6) -> list[str]:
    """Numbers padded so that, aligned right, their decimal points line up if that costs little."""
    return aligned([number(value, digits) for value in values], digits + 7)


def aligned(cells: list[str], widest: int = 13) -> list[str]:
    heads = [len(cell.partition(".")[0].partition("e")[0]) for cell in cells]
    tail = max((len(cell) - head for cell, head in zip(cells, heads)), default=0)
    if max(heads, default=0) + tail > widest:
        return cells
    return [cell and cell.ljust(head + tail) for cell, head in zip(cells, heads)]


def json_bytes(content: Any) -> bytes:
    import msgspec  # which indents many times faster than json does

    return msgspec.json.format(json.dumps(content, allow_nan=False).encode(), indent=2) + b"\n"


def as_text(text: str) -> str:
    """A cell that no spreadsheet takes for a formula, as it would =1+1."""
    return ("'" if _FORMULA.match(text) else "") + visible(text)


def as_text_cells(texts: Sequence[str]) -> arrow.Array:
    """Many at once, of which few need any change."""
    cells = arrow.from_strings(texts)
    is_plain = arrow.matching(cells, r"\w[ -~]*")
    return cells if is_plain.all() else arrow.from_strings(list(map(as_text, texts)))


def csv_lines(records: Sequence[dict[str, Any]]) -> list[bytes]:
    def cell(value: Any) -> str:
        return (
            "" if value is None else as_text(value) if isinstance(value, str) else json.dumps(value)
        )

    rows = [list(records[0]), *(list(map(cell, record.values())) for record in records)]
    return list(map(csv_line, rows))
