"""Sums for each group of rows, which merge however the groups fall into blocks."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa

from lrcli import limits
from lrcli.core.arrays import Floats, Ints, Mask, mixed
from lrcli.core.id_index import IdIndex
from lrcli.design.arithmetic import evaluate
from lrcli.design.frame import Frame, Identities
from lrcli.errors import DataError
from lrcli.io import arrow
from lrcli.io.arrow import Array
from lrcli.io.cells import identities


def combined_ids(columns: Sequence[Ints]) -> Ints:
    """One id for each combination; zero where any part is missing."""
    ids, *others = columns
    for more in others:
        ids = np.where((ids == 0) | (more == 0), 0, mixed(ids, 0).view(np.int64) + more)
    return ids


def group_ids(frame: Frame, by: Sequence[str]) -> Ints:
    return combined_ids([identities_of(frame, name).numbers for name in by])


def identities_of(frame: Frame, name: str) -> Identities:
    """Of a column, or of an expression such as year(day)."""
    if name in frame.identities:
        return frame.identities[name]
    return identities.of_numbers(evaluate(name, frame))


def factorised(ids: Ints) -> tuple[Ints, Ints]:
    """Each row's code, numbered in the order met, and the first row of each."""
    codes = arrow.to_codes(arrow.from_numpy(ids).dictionary_encode())
    firsts = np.full(codes.max(initial=-1) + 1, len(ids))
    np.minimum.at(firsts, codes, np.arange(len(ids)))
    return codes, firsts


def labels_at(frame: Frame, name: str, rows: Ints) -> Array:
    """Numbers or text."""
    own = identities_of(frame, name)
    return (
        arrow.from_numpy(identities.as_numbers(own.numbers[rows]))
        if own.are_numbers
        else own.texts(rows)
    )


@dataclass
class ByGroup:
    """Arrays with an entry for each id, and perhaps spare ones to grow into."""

    ids: Ints
    sums: list[Floats]
    lows: list[Floats] = field(default_factory=list)  # merged by taking the lesser
    labels: list[list[Array]] = field(default_factory=list)  # for each column, in pieces
    _index: IdIndex | None = None

    def merge(self, later: "ByGroup") -> "ByGroup":
        self.take_in(later)
        return self

    def take_in(self, later: "ByGroup") -> Ints:
        """Merge, and return where each of its ids now stands."""
        index = self._index = self._index or IdIndex(self.ids)
        codes = index.codes(later.ids)
        count = len(self.ids)
        size = len(later.ids)
        if len(new := np.flatnonzero(codes < 0)):
            codes[new] = np.arange(count, count + len(new))
            index.add(later.ids[new])
            self.ids = index.ids
            for pieces, more in zip(self.labels, later.labels):
                pieces.append(pa.concat_arrays(more).take(arrow.from_numpy(new)))
            self._grow(count)
        for merging, own, more in (
            (np.add, self.sums, later.sums),
            (np.minimum, self.lows, later.lows),
        ):
            for totals, values in zip(own, more):
                merging.at(totals, codes, values[:size])
        return codes

    def _grow(self, held: int) -> None:
        if len(self.ids) > len([*self.sums, *self.lows, self.ids][0]):
            spare = (0, len(self.ids) * 3 // 2 - held)
            self.sums = [np.pad(own[:held], spare) for own in self.sums]
            self.lows = [np.pad(own[:held], spare, constant_values=np.inf) for own in self.lows]


def check_group_count(count: int) -> None:
    if count > limits.GROUPS:
        raise DataError(f"--by makes more groups than the limit of {limits.GROUPS:,}.")


def lowest_by(values: Floats, codes: Ints, count: int) -> Floats:
    lows = np.full(count, np.inf)
    np.minimum.at(lows, codes, values)
    return lows


def with_level_codes(
    frame: Frame, effects: Sequence[Sequence[str]], levels: Sequence[IdIndex]
) -> tuple[Frame, Mask]:
    """With each effect's codes for `level_codes` to find; and which rows have all of theirs."""
    codes = [index.codes(group_ids(frame, effect)) for effect, index in zip(effects, levels)]
    own = {f"|{at}": Identities(each, frozenset(), True) for at, each in enumerate(codes)}
    return replace(frame, identities={**frame.identities, **own}), np.min(codes, axis=0) >= 0


def level_codes(frame: Frame, effect: int) -> Ints:
    return frame.identities[f"|{effect}"].numbers
