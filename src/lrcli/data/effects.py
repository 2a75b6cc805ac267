"""The levels of the absorbed effects, and which combinations of them occur."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from lrcli.core.arrays import Floats, Ints, Mask
from lrcli.data.groups import ByGroup, combined_ids, factorised, group_ids, labels_at
from lrcli.data.rows import Rows
from lrcli.data.tally import Tally
from lrcli.io import arrow
from lrcli.io.arrow import Array

_FIRST_ROWS = 200_000
_MERGED_FROM = 8_000_000  # combinations held, from which those of different blocks are merged


@dataclass
class Combinations:
    codes: list[Ints]  # for each effect
    counts: Ints  # of rows
    weights: Floats | None

    def __len__(self) -> int:
        return len(self.counts)

    @staticmethod
    def joined(pieces: list["Combinations"]) -> "Combinations":
        """The pieces are emptied as they are taken, so that little is held twice."""
        codes = [
            np.concatenate([piece.codes.pop(0) for piece in pieces]) for _ in list(pieces[0].codes)
        ]
        weights = [piece.weights for piece in pieces if piece.weights is not None]
        counts = np.concatenate([piece.counts for piece in pieces])
        return Combinations(codes, counts, np.concatenate(weights) if weights else None)

    def distinct(self) -> "Combinations":
        own, firsts = factorised(combined_ids([codes + np.int64(1) for codes in self.codes]))
        weights = None if self.weights is None else np.bincount(own, self.weights)
        counts = np.bincount(own, self.counts).astype(np.int64)
        return Combinations([codes[firsts] for codes in self.codes], counts, weights)

    def where(self, wanted: Mask) -> "Combinations":
        weights = None if self.weights is None else self.weights[wanted]
        return Combinations([codes[wanted] for codes in self.codes], self.counts[wanted], weights)


@dataclass
class Layout:
    """What the first pass finds."""

    tally: Tally
    levels: list[ByGroup]
    pieces: list[Combinations]
    merged_at: int = 0  # how many combinations there were when they were last made distinct

    @staticmethod
    def of(effects: Sequence[Sequence[str]], categories: list[str], rows: Rows) -> "Layout":
        levels, codes = [], list[Ints]()
        for effect in effects:
            ids = group_ids(rows.frame, effect)
            own, firsts = factorised(ids)
            labels = [[labels_at(rows.frame, name, firsts)] for name in effect]
            levels.append(ByGroup(ids[firsts], [], [], labels))
            codes.append(own.astype(np.int32))
        piece = Combinations(codes, np.ones(len(rows), np.int8), rows.weights)
        repeats = math.prod(len(own.ids) for own in levels) < 2 * len(rows)
        return Layout(Tally.of(rows, categories), levels, [piece.distinct() if repeats else piece])

    def merge(self, later: "Layout") -> "Layout":
        places = [
            own.take_in(more).astype(np.int32) for own, more in zip(self.levels, later.levels)
        ]
        for piece in later.pieces:
            piece.codes = [own.take(codes) for own, codes in zip(places, piece.codes)]
        self.tally = self.tally.merge(later.tally)
        self.pieces = self.pieces + later.pieces
        if sum(map(len, self.pieces)) > max(_MERGED_FROM, 3 * self.merged_at):
            self.pieces = [Combinations.joined(self.pieces).distinct()]
            self.merged_at = len(self.pieces[0])
        return self


@dataclass(frozen=True)
class EffectLevels:
    """Of one effect, less its singletons."""

    ids: Ints
    labels: list[Array]  # for each of its columns


def without_singletons(layout: Layout) -> tuple[list[EffectLevels], Combinations]:
    """A row alone in some level tells nothing, and without it another may be alone."""
    found = Combinations.joined(layout.pieces)
    layout.pieces = []
    counts = None if found.counts.max() == 1 else found.counts
    sizes = [np.bincount(c, counts, len(own.ids)) for c, own in zip(found.codes, layout.levels)]
    if any((own == 1).any() for own in sizes):
        found = found.where(_survivors(found, sizes))
    levels = []
    for at, own in enumerate(layout.levels):
        is_live = sizes[at] > 0
        if not is_live.all():
            found.codes[at] = (np.cumsum(is_live, dtype=np.int32) - 1).take(found.codes[at])
        labels = [arrow.where(pa.concat_arrays(pieces), is_live) for pieces in own.labels]
        levels.append(EffectLevels(own.ids[is_live], labels))
    return levels, found


def _survivors(found: Combinations, sizes: list[Floats]) -> Mask:
    """`sizes` are brought up to date. The sum of a lone level's row numbers is its row."""
    numbers = np.arange(len(found), dtype=float)
    is_kept = np.ones(len(found), bool)
    sums = [np.bincount(codes, numbers, len(own)) for codes, own in zip(found.codes, sizes)]
    touched: list[Ints] = [np.flatnonzero(own == 1) for own in sizes]
    while True:
        alone = [
            own_sums[levels[own_sizes[levels] == 1]]
            for own_sums, own_sizes, levels in zip(sums, sizes, touched)
        ]
        gone = np.unique(np.concatenate(alone)).astype(np.intp)
        if not len(gone):
            return is_kept
        is_kept[gone] = False
        touched = [codes[gone] for codes in found.codes]
        for own_sums, own_sizes, codes in zip(sums, sizes, touched):
            np.subtract.at(own_sizes, codes, 1)
            np.subtract.at(own_sums, codes, gone)


@dataclass(frozen=True)
class Sets:
    """For two effects whose levels the rows do not all connect: the set that each level is in."""

    effects: tuple[int, int]
    first: Ints
    second: Ints

    @property
    def count(self) -> int:
        return int(self.second.max()) + 1


def disconnected_sets(found: Combinations, sizes: Sequence[int]) -> list[Sets]:
    from lrcli.core.absorbing import linked_sets

    by_size = sorted(range(len(sizes)), key=lambda at: -sizes[at])
    apart = []
    for a, b in itertools.combinations(by_size, 2):
        # The first rows mostly suffice to connect a small effect.
        many, few = (found.codes[at][:_FIRST_ROWS] for at in (a, b))
        if few.max() + 1 < sizes[b] or linked_sets(many, few)[1].any():
            apart.append(Sets((a, b), *linked_sets(found.codes[a], found.codes[b])))
    return [sets for sets in apart if sets.count > 1]
