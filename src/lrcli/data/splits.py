"""Which rows are held out for testing, and which fold each training row is in.

Both depend only on a row's number or its cluster, so blocks, threads and files do not matter.
"""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from lrcli.core.arrays import Floats, Ints, hashed
from lrcli.design.frame import Frame
from lrcli.errors import DataError

MOST_PERMUTED_ROWS = 2_000_000
_BUCKETS = 1 << 14

Split = Literal["random", "last", "first"]


def _wanted_rows(test_size: float, rows: int) -> float:
    return test_size * rows if test_size < 1 else test_size


@dataclass(frozen=True)
class Holdout:
    """Rows are ranked, and those that rank under `size` are the test rows, in order."""

    size: float
    rows: int
    seed: int
    split: Split
    order: Ints | None = None
    cluster: str | None = None
    clusters: Ints | None = None  # those held out, sorted

    @staticmethod
    def of(test_size: float, rows: int, seed: int, split: Split) -> "Holdout":
        size, order = math.ceil(_wanted_rows(test_size, rows)), None
        if size >= rows:
            raise DataError(
                f"--test-size {test_size:g} leaves none of the {rows} rows to fit. Lower it."
            )
        if split == "random" and rows <= MOST_PERMUTED_ROWS:  # as scikit-learn's train_test_split
            order = np.empty(rows, np.int32)
            order[np.random.RandomState(seed).permutation(rows)] = np.arange(rows)
        return Holdout(size, rows, seed, split, order)

    @staticmethod
    def of_clusters(
        test_size: float, cluster: str, sizes: "ClusterSizes", seed: int, split: Split
    ) -> "Holdout":
        """Whole clusters, as many as come nearest to the share of rows."""
        if len(sizes.ids) < 3:
            raise DataError("--test-size holds out whole clusters, and needs three or more.")
        turns = {
            "random": hashed(sizes.ids, ~seed),
            "first": sizes.last_rows,
            "last": -sizes.last_rows,
        }
        order = np.argsort(turns[split])
        rows = int(sizes.counts.sum())
        count = (
            1 + np.abs(sizes.counts[order].cumsum()[:-2] - _wanted_rows(test_size, rows)).argmin()
        )
        is_at_end = (
            sizes.last_rows[order[count:]].max() < rows - sizes.counts[order[:count]].sum() / 2
        )
        is_at_start = sizes.last_rows[order[:count]].max() < 2 * sizes.counts[order[:count]].sum()
        if not {"random": True, "last": is_at_end, "first": is_at_start}[split]:
            raise DataError(
                f"The clusters run through the table, so its {split} rows cannot be held out with "
                "each cluster whole. Give --split random, or save those rows as --test FILE."
            )
        return Holdout(np.inf, rows, seed, split, None, cluster, np.sort(sizes.ids[order[:count]]))

    def ranks(self, frame: Frame, rows: Ints) -> Floats | Ints:
        if self.cluster and self.clusters is not None:
            ids = frame.identities[self.cluster].numbers
            nearest = self.clusters.take(np.searchsorted(self.clusters, ids), mode="clip")
            return np.where(nearest == ids, rows, np.inf)
        if self.split != "random":
            return (rows + self.size * (self.split == "last")) % self.rows
        # Another stream than the folds', so that the two choices are independent.
        return hashed(rows, ~self.seed) * self.rows if self.order is None else self.order[rows]


@dataclass(frozen=True)
class ClusterSizes:
    ids: Ints
    counts: Floats
    last_rows: Ints

    @staticmethod
    def of(ids: Ints, counts: Floats, rows: Ints) -> "ClusterSizes":
        """From entries in the order of their rows. Zero is no cluster, but a gap."""
        distinct, lasts, codes = np.unique(ids[::-1], return_index=True, return_inverse=True)
        is_cluster = distinct != 0
        totals = np.bincount(codes, counts[::-1], len(distinct))
        return ClusterSizes(distinct[is_cluster], totals[is_cluster], rows[::-1][lasts][is_cluster])

    def merge(self, later: "ClusterSizes") -> "ClusterSizes":
        parts = zip(
            (self.ids, self.counts, self.last_rows), (later.ids, later.counts, later.last_rows)
        )
        return ClusterSizes.of(*map(np.concatenate, parts))


@dataclass(frozen=True)
class Folds:
    count: int = 1
    seed: int = 0
    contiguous_rows: range | None = None  # cut these into runs
    cluster: str | None = None
    dealt: tuple[int, ...] = ()  # clusters that take the folds in turn

    @staticmethod
    def by_cluster(count: int, seed: int, cluster: str, first: "FirstClusters") -> "Folds":
        """The first clusters are dealt out in turn, so that a few still fill every fold."""
        ids = np.array(first.ids, int)
        return Folds(count, seed, None, cluster, tuple(ids[hashed(ids, seed).argsort()].tolist()))

    def of(self, frame: Frame, rows: Ints) -> Ints:
        count = self.count
        if count == 1 or not len(rows):
            return np.zeros(len(rows), np.uint8)
        if self.cluster:
            return self._of_clusters(frame.identities[self.cluster].numbers)
        if self.contiguous_rows:
            return (
                (rows - self.contiguous_rows.start) * count // len(self.contiguous_rows)
            ).astype(np.uint8)
        # Each run of `count` rows is dealt from a random fold on, so the folds are even.
        first_run = rows[0] // count
        turns = hashed(np.arange(first_run, rows[-1] // count + 1), self.seed) * count
        rotations = (np.arange(count)[:, None] + np.arange(count)).astype(np.uint8) % count
        return rotations.take(turns.astype(np.intp), axis=0).ravel()[rows - first_run * count]

    def _of_clusters(self, clusters: Ints) -> Ints:
        shares = hashed(clusters, self.seed)
        dealt = np.array(self.dealt, int)
        folds = (shares * self.count).astype(np.uint8)
        dealt_shares = hashed(dealt, self.seed)
        # The dealt clusters are in the order of their shares. A table of buckets finds their rows.
        has_dealt = np.zeros(_BUCKETS, bool)
        has_dealt[(dealt_shares * _BUCKETS).astype(np.intp)] = True
        rows = np.flatnonzero(has_dealt[(shares * _BUCKETS).astype(np.intp)])
        turns = np.searchsorted(dealt_shares, shares[rows])
        is_dealt = dealt.take(turns, mode="clip") == clusters[rows]
        folds[rows[is_dealt]] = turns[is_dealt] % self.count
        return folds

    @property
    def description(self) -> str:
        how = " by cluster" if self.cluster else " in row order" if self.contiguous_rows else ""
        return f"cross-validation{how}"


@dataclass(frozen=True)
class FirstClusters:
    wanted: int
    ids: list[int]

    @staticmethod
    def of(wanted: int, cluster: str, frame: Frame) -> "FirstClusters":
        ids = frame.identities[cluster].numbers
        starts = np.sort(np.unique(ids, return_index=True)[1])
        return FirstClusters(wanted, ids[starts[:wanted]].tolist())

    def merge(self, later: "FirstClusters") -> "FirstClusters":
        return FirstClusters(
            self.wanted, list(dict.fromkeys([*self.ids, *later.ids]))[: self.wanted]
        )
