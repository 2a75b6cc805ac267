"""A block of rows as typed columns."""

from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
import pyarrow as pa

from lrcli.core.arrays import Floats, Ints, Mask
from lrcli.design.levels import Levels

_SLICE_CELLS = 600_000
LINE_BITS = 40  # of a place; the number of its file stands above them

Origins = Sequence[tuple[str, str]]  # each file's name, and its word for a line


@dataclass(frozen=True)
class Variable:
    """A column that a model reads: how to read it, and what training showed of it."""

    name: str
    kind: Literal["number", "date", "ordinal", "category", "text"]  # text is only compared
    unit: str = ""
    date_format: str | None = None
    imputed: bool = False  # gaps take the mean, or a level of their own
    levels: tuple[str, ...] = ()
    commonest: str = ""
    low: float = 0.0
    high: float = 0.0
    mean: float = 0.0
    is_derived: bool = False  # its name is an expression of other variables
    is_optional: bool = False  # its gaps lose no row, unless they leave a term without a value
    na: tuple[str, ...] = ()  # the values that were declared missing

    @property
    def is_numeric(self) -> bool:
        return self.kind not in ("category", "text")

    @property
    def has_levels(self) -> bool:
        return self.kind in ("ordinal", "category", "text")


class Ranges(NamedTuple):
    """Of each numeric column's present values."""

    lows: Floats
    highs: Floats
    sums: Floats
    counts: Floats

    @staticmethod
    def of(values: Floats) -> "Ranges":
        sums = values.sum(axis=1)
        counts = np.full(len(values), float(values.shape[1]))
        for at in np.flatnonzero(np.isnan(sums)):
            present = values[at][~np.isnan(values[at])]
            sums[at], counts[at] = present.sum(), len(present)
        lows = np.fmin.reduce(values, axis=1, initial=np.inf)
        return Ranges(lows, np.fmax.reduce(values, axis=1, initial=-np.inf), sums, counts)

    def merge(self, other: "Ranges") -> "Ranges":
        lows = np.fmin(self.lows, other.lows)
        highs = np.fmax(self.highs, other.highs)
        return Ranges(lows, highs, self.sums + other.sums, self.counts + other.counts)


class Identities(NamedTuple):
    """Which rows share a level, in a column whose levels are never listed."""

    numbers: Ints  # 0 where missing
    spellings: frozenset[str]  # those that may be one level with another
    are_numbers: bool = False  # and not hashes of text
    # Where levels must be named: the text that was read, and these rows' places in it.
    cells: Any = None
    rows: Ints | None = None

    def take(self, rows: Ints | slice) -> "Identities":
        own = None if self.rows is None else self.rows[rows]
        return self._replace(numbers=self.numbers[rows], rows=own)

    @staticmethod
    def joined(parts: Sequence["Identities"]) -> "Identities":
        numbers = np.concatenate([part.numbers for part in parts])
        first = parts[0]
        if first.cells is None:
            return Identities(numbers, frozenset(), first.are_numbers)
        cells = pa.concat_arrays([part.texts(slice(None)) for part in parts])
        return Identities(numbers, frozenset(), False, cells, np.arange(len(numbers)))

    def texts(self, rows: Ints | slice) -> Any:
        assert self.rows is not None
        places = np.ascontiguousarray(self.rows[rows], np.int64)
        return self.cells.take(
            pa.Array.from_buffers(pa.int64(), len(places), [None, pa.py_buffer(places)])
        )


def line_of(places: Any) -> Any:
    return places & ((1 << LINE_BITS) - 1)


def place_name(origins: Origins, place: int) -> str:
    name, line_word = origins[place >> LINE_BITS]
    return f"{name}, {line_word} {line_of(place)}"


@dataclass(frozen=True)
class Frame:
    positions: Mapping[str, int]  # each numeric column's row in `values`
    values: Floats  # (columns, n), NaN where missing
    categories: Mapping[str, Levels]
    places: Ints  # each row's file and the line that it starts on, in one number that sorts
    origins: Origins
    identities: Mapping[str, Identities] = field(default_factory=dict)
    unread: Mapping[str, Mask] = field(default_factory=dict)  # bad cells that were taken as gaps

    @staticmethod
    def of(columns: Mapping[str, Floats], size: int, source: str = "") -> "Frame":
        values = np.array(list(columns.values()), dtype=float).reshape(len(columns), size)
        positions = {name: at for at, name in enumerate(columns)}
        return Frame(positions, values, {}, np.arange(1, size + 1), [(source, "row")])

    def __len__(self) -> int:
        return len(self.places)

    @cached_property
    def ranges(self) -> Ranges:
        return Ranges.of(self.values)

    def number(self, name: str) -> Floats:
        return self.values[self.positions[name]]

    def place(self, row: int) -> str:
        return place_name(self.origins, self.places[row])

    def short_place(self, row: int) -> str:
        """Without the file's name, if there is only one."""
        is_one_file = len(self.origins) == 1
        return f"{self.origins[0][1]} {self.places[row]}" if is_one_file else self.place(row)

    def take(self, rows: Ints | slice) -> "Frame":
        values = (
            self.values[:, rows]
            if isinstance(rows, slice)
            else self.values.take(rows, axis=1, mode="clip")
        )
        categories = {n: Levels(c.codes[rows], c.spellings) for n, c in self.categories.items()}
        identities = {name: each.take(rows) for name, each in self.identities.items()}
        return Frame(
            self.positions, values, categories, self.places[rows], self.origins, identities
        )

    def where(self, wanted: Mask) -> "Frame":
        return self if wanted.all() else self.take(np.flatnonzero(wanted))

    def only(self, names: Set[str]) -> "Frame":
        """The other numbers and categories are hidden, and nothing is copied."""
        if names >= {*self.positions, *self.categories}:
            return self
        positions = {name: at for name, at in self.positions.items() if name in names}
        categories = {name: levels for name, levels in self.categories.items() if name in names}
        return replace(self, positions=positions, categories=categories)

    def with_numbers(self, columns: Mapping[str, Floats]) -> "Frame":
        """A copy in which these columns are added or replaced."""
        if not columns:
            return self
        added = [name for name in columns if name not in self.positions]
        positions = {**self.positions, **{n: at for at, n in enumerate(added, len(self.values))}}
        values = np.empty((len(self.values) + len(added), len(self)))
        values[: len(self.values)] = self.values
        for name, column in columns.items():
            values[positions[name]] = column
        return replace(self, positions=positions, values=values)

    def gaps(self) -> dict[str, Mask]:
        """The missing cells of each column that has any."""
        gaps = {n: c.codes < 0 for n, c in self.categories.items() if c.codes.min(initial=0) < 0}
        gaps |= {
            n: each.numbers == 0 for n, each in self.identities.items() if not each.numbers.all()
        }
        has_gaps = (self.ranges.counts < len(self)).tolist()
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
    places = np.concatenate([frame.places for frame in frames])
    identities = {
        n: Identities.joined([f.identities[n] for f in frames]) for n in frames[0].identities
    }
    return Frame(frames[0].positions, values, categories, places, frames[0].origins, identities)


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
