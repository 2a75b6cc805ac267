"""A block of rows as typed columns."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np

from lrcli.core.arrays import Floats, Ints, Mask
from lrcli.design.levels import Levels

_SLICE_CELLS = 600_000


@dataclass(frozen=True)
class Variable:
    """A column that a model reads: how to read it, and what training showed of it."""

    name: str
    kind: Literal["number", "date", "ordinal", "category"]
    unit: str = ""
    date_format: str | None = None
    imputed: bool = False  # gaps take the mean, or a level of their own
    levels: tuple[str, ...] = ()
    commonest: str = ""
    low: float = 0.0
    high: float = 0.0
    mean: float = 0.0

    @property
    def has_levels(self) -> bool:
        return self.kind in ("ordinal", "category")


@dataclass(frozen=True)
class Frame:
    positions: Mapping[str, int]  # each numeric column's row in `values`
    values: Floats  # (columns, n), NaN where missing
    categories: Mapping[str, Levels]
    lines: Ints  # where each row starts in its file
    source: str = ""
    line_word: str = "line"
    first_row: int = 0  # rows before this block, over all files
    text: Any = None  # cells to pass through, for the reader and writer alone
    is_totals: bool = False
    notes: Sequence[str] = ()
    skipped: Counter[str] = field(default_factory=Counter)  # lines that hold no data, by kind

    @staticmethod
    def of(columns: Mapping[str, Floats], size: int, source: str = "") -> "Frame":
        values = np.array(list(columns.values()), dtype=float).reshape(len(columns), size)
        positions = {name: at for at, name in enumerate(columns)}
        return Frame(positions, values, {}, np.arange(1, size + 1), source, "row")

    def __len__(self) -> int:
        return len(self.lines)

    @property
    def row_numbers(self) -> Ints:
        """Of a block as it was read, before any rows are taken out."""
        return np.arange(self.first_row, self.first_row + len(self))

    def number(self, name: str) -> Floats:
        return self.values[self.positions[name]]

    def place(self, row: int) -> str:
        return f"{self.source}, {self.line_word} {self.lines[row]}"

    def take(self, rows: Ints | slice) -> "Frame":
        values = (
            self.values[:, rows]
            if isinstance(rows, slice)
            else self.values.take(rows, axis=1, mode="clip")
        )
        categories = {n: Levels(c.codes[rows], c.spellings) for n, c in self.categories.items()}
        return replace(
            self, values=values, categories=categories, lines=self.lines[rows], text=None
        )

    def where(self, wanted: Mask) -> "Frame":
        return self if wanted.all() else self.take(np.flatnonzero(wanted))

    def with_numbers(self, columns: Mapping[str, Floats]) -> "Frame":
        """A copy in which these columns are added or replaced."""
        if not columns:
            return self
        positions = dict(self.positions)
        for name in columns:
            positions.setdefault(name, len(positions))
        values = np.empty((len(positions), len(self)))
        values[: len(self.values)] = self.values
        for name, column in columns.items():
            values[positions[name]] = column
        return replace(self, positions=positions, values=values)

    def gaps(self) -> dict[str, Mask]:
        """The missing cells of each column that has any."""
        gaps = {n: c.codes < 0 for n, c in self.categories.items() if c.codes.min(initial=0) < 0}
        has_gaps = np.isnan(self.values.min(axis=1, initial=0.0)).tolist()
        for name, at in self.positions.items():
            if has_gaps[at]:
                gaps[name] = np.isnan(self.values[at])
        return gaps

    def slices(self, width: int) -> Iterator[slice]:
        """Even runs of rows, short enough that `width` numbers for each stay small."""
        count = -(-len(self) // max(_SLICE_CELLS // max(width, 1), 512))
        for at in range(count):
            yield slice(len(self) * at // count, len(self) * (at + 1) // count)


def joined(frames: Sequence[Frame]) -> Frame:
    """Frames with the same columns, end to end, keeping only the spellings in use."""
    categories = {}
    for name in frames[0].categories:
        positions: dict[str, int] = {}
        parts = []
        for frame in frames:
            levels = frame.categories[name]
            codes = np.full(len(levels.spellings) + 1, -1)
            for code in np.flatnonzero(np.bincount(levels.codes + 1)[1:]).tolist():
                codes[code] = positions.setdefault(levels.spellings[code], len(positions))
            parts.append(codes[levels.codes])
        categories[name] = Levels(np.concatenate(parts), list(positions))
    values = np.hstack([frame.values for frame in frames])
    lines = np.concatenate([frame.lines for frame in frames])
    return replace(frames[0], values=values, categories=categories, lines=lines, text=None)


@dataclass(frozen=True)
class Sample:
    """The rows of lowest rank, in order. The same rows win however the blocks are cut."""

    size: int
    ranks: Floats | Ints
    frame: Frame

    @staticmethod
    def of(frame: Frame, ranks: Floats | Ints, size: int) -> "Sample":
        lowest = np.argpartition(ranks, size)[:size] if len(ranks) > size else np.arange(len(ranks))
        lowest = lowest[np.argsort(ranks[lowest], kind="stable")]
        return Sample(size, ranks[lowest], frame.take(lowest))

    def merge(self, other: "Sample") -> "Sample":
        if len(self.ranks) == self.size:
            better = other.ranks < self.ranks[-1]
            if not better.any():
                return self
            other = Sample(self.size, other.ranks[better], other.frame.where(better))
        ranks: Any = np.concatenate([self.ranks, other.ranks])
        return Sample.of(joined([self.frame, other.frame]), ranks, self.size)
