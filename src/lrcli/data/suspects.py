"""The few rows that may rule a fit, kept from a pass so that no other is needed to judge them."""

from dataclasses import dataclass

import numpy as np

from lrcli.core.arrays import Floats, Ints
from lrcli.core.matrix import Matrix
from lrcli.data.rows import Rows
from lrcli.design.encoder import ColumnKey, Target

_KEPT = 25  # for each kind of score
_FAR = 6**2  # times the mean square; a row that rules a long table lies many times farther
_PILOT_COLUMNS = 64


@dataclass(frozen=True)
class Suspects:
    rows: Rows
    scores: Floats  # (kinds, rows)

    @staticmethod
    def of(rows: Rows, scores: Floats) -> "Suspects":
        """The rows that score highest in any kind."""
        chosen = np.unique(np.concatenate([_highest(own) for own in scores]))
        return Suspects(rows.take(chosen), scores[:, chosen])

    def merge(self, later: "Suspects") -> "Suspects":
        return Suspects.of(self.rows.merge(later.rows), np.hstack([self.scores, later.scores]))


def _highest(scores: Floats) -> Ints:
    if len(scores) <= _KEPT:
        return np.arange(len(scores))
    # Few rows come near the top, and it is cheaper to find those than to partition them all.
    near = np.flatnonzero(scores >= np.partition(scores[: 50 * _KEPT], -_KEPT)[-_KEPT])
    return near[np.argsort(-scores[near], kind="stable")[:_KEPT]]


def suspects_in(rows: Rows, matrix: Matrix, by_fold: Floats) -> Suspects | None:
    """Rows far out in some column, or far from the block's own fit. Most blocks have none."""
    dense = matrix.dense.high
    squares = np.einsum("fii->i", by_fold)
    count = len(rows)
    peaks = np.maximum(dense.max(axis=1), -dense.min(axis=1)) ** 2
    is_target = np.array([isinstance(key, Target) for key in matrix.keys])
    is_level = np.array([isinstance(key, ColumnKey) and bool(key.levels) for key in matrix.keys])
    far = np.flatnonzero((peaks * count > _FAR * squares) & ~is_level)
    scores = np.zeros((2, count))
    for at in far:
        others = max(squares[at] - peaks[at], 1e-30 * peaks[at]) / count
        np.maximum(scores[0], dense[at] ** 2 / others, out=scores[0])
    if (size := int(is_target.argmax())) <= min(_PILOT_COLUMNS, count // 4):
        gram = by_fold.sum(axis=0)
        steadied = gram[:size, :size] + np.diag(1e-12 * squares[:size] + 1e-300)
        fitted = np.linalg.solve(steadied, gram[:size, size:]).T @ dense[:size]
        for misses in (dense[size:] - fitted) ** 2:
            if misses.max() > _FAR * misses.mean():
                np.maximum(
                    scores[1], misses * count / np.partition(misses, -2)[:-1].sum(), out=scores[1]
                )
    return Suspects.of(rows, np.nan_to_num(scores)) if scores.any() else None
