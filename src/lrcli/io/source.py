"""What every kind of input offers: names, a head, and blocks that split into cells."""

import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import pyarrow as pa

from lrcli.core.arrays import Ints
from lrcli.formula.names import ColumnNames
from lrcli.io import arrow
from lrcli.io.arrow import Array
from lrcli.io.cells import numbers
from lrcli.spec.groups import Reading

# Plain numbers, of which one has a fraction too short or too long to be a group of thousands.
_PLAIN_DECIMALS = {
    mark: re.compile(rf"(?s)(?=.*\{mark}(\d\d?|\d{{4,}})\n)(-?\d+(\{mark}\d+)?\n)+")
    for mark in ".,"
}


@dataclass(frozen=True)
class Cells:
    """One block's columns, by position: typed where the source could type them, else text."""

    columns: Mapping[int, Array]
    lines: Ints
    skipped: Counter[str] = field(default_factory=Counter)
    verbatim: Any = None  # the block's own bytes, if they are plain CSV with one row a line


Split = Callable[[Any, bool], Cells]  # a block, and whether numbers must stay text


class Part(NamedTuple):
    """A share of a file that a worker can read alone: bytes of text, or Parquet row groups."""

    start: int
    end: int
    lines_before: int = 0


class Source(ABC):
    line_word = "line"
    points_may_group = False  # whether 1.040 might be a thousand and forty

    name: str
    reading: Reading
    given_names: list[str]  # empty where a column has none
    has_header: bool = True
    notes: tuple[str, ...] = ()
    head_blocks: list[Any]
    is_all_head: bool
    share_read: float | None = None  # of the current pass, where it can be known

    @abstractmethod
    def blocks(self, positions: list[int], part: Part | None = None) -> Iterator[Any]: ...

    @abstractmethod
    def splitter(self, types: Mapping[int, pa.DataType], keeps_empty_records: bool) -> Split: ...

    def parts(self, size: int) -> list[Part | None]:
        """Shares of about this many bytes. None is the whole file."""
        return [None]

    @abstractmethod
    def measure(self, part: Part | None) -> tuple[int, bool]:
        """A part's lines, and whether its quotes are unbalanced."""

    def is_category(self, position: int) -> bool:
        """Whether the file itself says that the column is one."""
        return False

    @cached_property
    def columns(self) -> ColumnNames:
        names = [name or f"V{at + 1}" for at, name in enumerate(self.given_names)]
        return ColumnNames(names, self.name)

    @cached_property
    def head(self) -> list[Array]:
        """The first rows of every column, as text."""
        positions = range(len(self.given_names))
        split = self.splitter(dict.fromkeys(positions, pa.string()), False)
        blocks = [split(b, True) for b in self.head_blocks if not getattr(b, "is_totals", False)]
        parts = [[arrow.as_text(cells.columns[at]) for cells in blocks] for at in positions]
        return [arrow.single(pa.chunked_array(part, pa.string())) for part in parts]

    @cached_property
    def decimal_marks(self) -> list[str | None]:
        """Each column's own, else the one that the file's other columns agree on."""
        if self.reading.decimal:
            return [self.reading.decimal] * len(self.given_names)
        own = [self._mark_shown(column) for column in self.head]
        shown = set(own) - {None}
        return [mark or (next(iter(shown)) if len(shown) == 1 else None) for mark in own]

    def __getstate__(self) -> dict[str, Any]:
        """Between machines goes what the head showed, and none of its rows."""
        settled = {"decimal_marks": self.decimal_marks, "head_blocks": []}
        return {name: value for name, value in vars(self).items() if name != "head"} | settled

    def _mark_shown(self, column: Array) -> str | None:
        # A few cells nearly always tell, and a wide table has many columns to ask.
        first = "\n".join(column[:8].to_pylist()) + "\n"
        for mark, pattern in _PLAIN_DECIMALS.items():
            if pattern.fullmatch(first):
                return mark
        text = arrow.text_bytes(column)
        if (b"." not in text and b"," not in text) or not re.search(rb"\d", text):
            return None
        cells, _ = numbers.present_cells(column, self.reading.na)
        shown = numbers.marks_shown(cells)
        if shown and numbers.numeric_cells(cells, numbers.unit_of(cells)).mean() > 0.5:
            return shown.most_common(1)[0][0]
        return None
