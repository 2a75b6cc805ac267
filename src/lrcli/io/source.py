"""What every kind of input offers: names, and blocks that split into cells."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from lrcli.core.arrays import Ints, Mask
from lrcli.formula.names import ColumnNames
from lrcli.io import arrow
from lrcli.io.arrow import Array
from lrcli.io.cells.profile import Kind
from lrcli.io.files import File

BLOCK_BYTES = 4 << 20  # at most


@dataclass(frozen=True)
class Block:
    """Whole records of one file, not yet split."""

    data: Any
    first_line: int
    lines: int
    size: int  # in bytes of text, or about as much work
    file_name: str


@dataclass(frozen=True)
class Cells:
    """A block's columns: typed where the source could type them, else text."""

    columns: Mapping[Any, Array]  # by position in a source, and by name in a table
    places: Ints  # lines in a source; files and lines in a table
    skipped: Counter[str] = field(default_factory=Counter)
    verbatim: Any = None  # the block's own bytes, if they are plain CSV with one row a line

    def __len__(self) -> int:
        return len(self.places)

    def where(self, wanted: Mask) -> "Cells":
        if wanted.all():
            return self
        rows = arrow.from_numpy(np.flatnonzero(wanted))
        columns = {key: arrow.compacted(column.take(rows)) for key, column in self.columns.items()}
        return Cells(columns, self.places[wanted], self.skipped)


class Want(NamedTuple):
    """How a column would best arrive. A source that cannot manage that gives what it has."""

    type: pa.DataType
    mark: str | None = None  # of numbers


TEXT = Want(pa.string())
LEVELS = Want(pa.dictionary(pa.int32(), pa.string()))
Split = Callable[[Block], Cells]


class Extent(NamedTuple):
    """A share of a file that a worker can read alone: bytes of text, or Parquet row groups."""

    start: int
    end: int
    lines_before: int = 0


class Source(ABC):
    name: str
    given_names: list[str]  # empty where a column has none
    has_header: bool = True
    headings: Sequence[Sequence[str]] = ()  # the rows above the data: titles, names and units
    delimiter: str = ""
    notes: Sequence[str] = ()
    warnings: Sequence[str] = ()
    is_reopenable: bool = True  # cheaply, and by another machine
    is_in_memory: bool = False
    share_read: float | None = None  # of the current pass, where it can be known

    @abstractmethod
    def blocks(
        self, positions: list[int], size: int, part: Extent | None = None
    ) -> Iterator[Block]:
        """Blocks of about `size`, which hold at least these columns."""

    @abstractmethod
    def splitter(self, wants: Mapping[int, Want], keeps_empty_records: bool) -> Split: ...

    def block_like_own(self, file: File, positions: list[int]) -> Block | None:
        """The whole of another, small file, if this source's splitter can read it."""
        return None

    def joined(self, blocks: Sequence[Block]) -> Any:
        """The data of such blocks, end to end."""
        raise NotImplementedError

    def parts(self, size: int) -> list[Extent | None]:
        return [None]

    @abstractmethod
    def measure(self, part: Extent | None) -> tuple[int, bool]:
        """A part's lines, and whether its quotes are unbalanced."""

    def declared_kind(self, position: int) -> Kind | None:
        """Where the file's own types say that a column is categories, or codes if it is digits."""
        return None

    def level_order(self, position: int) -> tuple[str, ...]:
        return ()

    @cached_property
    def columns(self) -> ColumnNames:
        names = [name or f"V{at + 1}" for at, name in enumerate(self.given_names)]
        return ColumnNames(names, self.name)

    def positions(self, names: Sequence[str] | None) -> list[int]:
        """Of those of these columns that it has, or of all."""
        if names is None:
            return list(range(len(self.given_names)))
        return sorted({at for name in names for at in self.columns.matches(name)})
