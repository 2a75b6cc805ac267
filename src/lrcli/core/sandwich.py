"""The middle of a robust covariance, summed over blocks of scores.

Scores are (rank, n): each row's whitened columns times its residual. With whitened columns the
bread is the identity, so the meat is the covariance.
"""

from dataclasses import dataclass

import numpy as np

from lrcli.core.arrays import Floats, Ints, Mask
from lrcli.core.influence import FULL_LEVERAGE

ROUNDING = 1e-6  # of the classical error, under which a robust one is rounding noise


def left_out_residuals(residuals: Floats, leverages: Floats) -> tuple[Floats, Mask]:
    """Each row's residual under a fit without it, and which rows have one.

    A row of leverage 1 alone decides some coefficient, so nothing can predict it. It gets zero.
    """
    defined = leverages < FULL_LEVERAGE
    return np.divide(residuals, 1 - leverages, out=np.zeros_like(residuals), where=defined), defined


@dataclass
class SerialMeat:
    """Bartlett-weighted products of scores up to `lags` apart. No lags gives White's meat."""

    lags: int
    meat: Floats
    first: Floats  # the scores at each end, for pairs that straddle two blocks
    last: Floats

    @staticmethod
    def of(scores: Floats, lags: int) -> "SerialMeat":
        tail = scores[:, max(scores.shape[1] - lags, 0) :]
        return SerialMeat(lags, _bartlett(scores, lags), scores[:, :lags].copy(), tail.copy())

    def merge(self, later: "SerialMeat") -> "SerialMeat":
        lags = self.lags
        self.meat = self.meat + later.meat
        if lags:
            seam = _bartlett(np.hstack([self.last, later.first]), lags)
            self.meat += seam - _bartlett(self.last, lags) - _bartlett(later.first, lags)
            self.first = np.hstack([self.first, later.first])[:, :lags]
            self.last = np.hstack([self.last, later.last])[:, -lags:]
        return self


def _bartlett(scores: Floats, lags: int) -> Floats:
    """Two scores j apart share lags + 1 - j moving windows, which is their Bartlett weight."""
    if not lags:
        return scores @ scores.T
    running = np.cumsum(np.pad(scores, ((0, 0), (lags + 1, lags))), axis=1)
    windows = running[:, lags + 1 :] - running[:, : -lags - 1]
    return windows @ windows.T / (lags + 1)


@dataclass
class ClusterMeat:
    """The sum of the scores in each cluster."""

    clusters: Ints  # sorted
    slots: Ints  # each cluster's row in `sums`, which has spare rows of zeros to grow into
    sums: Floats  # (at least clusters, rank)

    @staticmethod
    def of(scores: Floats, clusters: Ints) -> "ClusterMeat":
        distinct, codes = np.unique(clusters, return_inverse=True)
        sums = np.column_stack([np.bincount(codes, row) for row in scores])
        return ClusterMeat(distinct, np.arange(len(distinct)), sums)

    def merge(self, other: "ClusterMeat") -> "ClusterMeat":
        at = np.searchsorted(self.clusters, other.clusters)
        count = len(self.clusters)
        is_new = self.clusters.take(at, mode="clip") != other.clusters
        slots = self.slots.take(at, mode="clip")
        if new := np.count_nonzero(is_new):
            slots[is_new] = np.arange(count, count + new)
            self.clusters = np.insert(self.clusters, at[is_new], other.clusters[is_new])
            self.slots = np.insert(self.slots, at[is_new], slots[is_new])
            if count + new > len(self.sums):
                earlier = self.sums
                self.sums = np.zeros((2 * (count + new), self.sums.shape[1]))
                self.sums[:count] = earlier[:count]
        self.sums[slots] = self.sums.take(slots, axis=0) + other.sums.take(other.slots, axis=0)
        return self


def square_root(meat: Floats) -> Floats:
    """L with LLᵀ = meat, which may be singular."""
    values, vectors = np.linalg.eigh(meat)
    return vectors * np.sqrt(np.where(values > 1e-15 * abs(values[-1]), values, 0))


def usual_lags(rows: int) -> int:
    """Newey and West's rule of thumb."""
    return int(4 * (rows / 100) ** (2 / 9))
