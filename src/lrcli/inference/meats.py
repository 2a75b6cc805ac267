"""The pass that sums the middle of a robust covariance."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lrcli.core.arrays import Floats, Ints
from lrcli.core.sandwich import ClusterMeat, SerialMeat, left_out_residuals
from lrcli.data.groups import group_ids, level_codes
from lrcli.data.rows import Rows
from lrcli.data.runner import merged
from lrcli.data.smoother import Smoother
from lrcli.design.arithmetic import evaluate

_WIDE_LEVELS = 100


@dataclass
class Nesting:
    """Whether each level of an effect lies within one cluster."""

    size: int
    waiting: tuple[Ints, Ints] | None  # a block's levels and clusters
    owners: Ints | None = None  # each level's cluster, or 0 if none is known
    holds: bool = True

    def merge(self, later: "Nesting") -> "Nesting":
        self.holds = self.is_nested and later.holds
        if self.holds and later.owners is not None:
            known = np.flatnonzero(later.owners)
            self._take(known, later.owners[known])
        if self.holds and later.waiting:
            self._take(*later.waiting)
        return self

    @property
    def is_nested(self) -> bool:
        if self.waiting:
            self._take(*self.waiting)
        return self.holds

    def _take(self, levels: Ints, clusters: Ints) -> None:
        owners = self.owners = np.zeros(self.size, np.int64) if self.owners is None else self.owners
        before, self.waiting = owners[levels], None
        owners[levels] = clusters
        self.holds &= bool(
            (owners[levels] == clusters).all() and ((before == clusters) | (before == 0)).all()
        )


@dataclass
class Meats:
    serial: SerialMeat | None
    clustered: list[ClusterMeat]  # by each column, and then by both
    nestings: list[Nesting]  # for each effect, in each column
    full_leverage: int

    def merge(self, later: "Meats") -> "Meats":
        return Meats(
            merged([self.serial, later.serial]),
            [own.merge(more) for own, more in zip(self.clustered, later.clustered)],
            [own.merge(more) for own, more in zip(self.nestings, later.nestings)],
            self.full_leverage + later.full_leverage,
        )


@dataclass(frozen=True)
class MeatPass:
    smoother: Smoother
    kind: str
    lags: int
    clusters: Sequence[str]

    @property
    def whitens_later(self) -> bool:
        """Under clusters, a wide category's scores are summed as they are: one number a row."""
        design = self.smoother.design
        is_wide = sum(map(len, design.levels.values())) > _WIDE_LEVELS
        return bool(self.clusters and is_wide and not design.effects)

    def of_block(self, rows: Rows) -> Meats | None:
        if self.whitens_later:
            return self._by_column(rows) if len(rows) else None
        return merged(map(self._of_rows, rows.slices(2 * len(self.smoother.working))))

    def _ids(self, rows: Rows) -> list[Ints]:
        crossings = [[name] for name in self.clusters]
        if len(self.clusters) > 1:
            crossings.append(list(self.clusters))
        return [group_ids(rows.frame, names) for names in crossings]

    def _of_rows(self, rows: Rows) -> Meats:
        scores, residuals = self.smoother.whitened(rows)
        left_out, defined = left_out_residuals(residuals, np.einsum("ij,ij->j", scores, scores))
        scores *= left_out if self.kind == "hc3" else residuals
        full_leverage = len(defined) - int(np.count_nonzero(defined))
        if not self.clusters:
            return Meats(SerialMeat.of(scores, self.lags), [], [], full_leverage)
        ids = self._ids(rows)
        nestings = [
            Nesting(
                offsets.shape[1], None if name in effect else (level_codes(rows.frame, at), own)
            )
            for at, (effect, offsets) in enumerate(
                zip(self.smoother.design.effects, self.smoother.offsets)
            )
            for name, own in zip(self.clusters, ids)
        ]
        return Meats(None, [ClusterMeat.of(scores, own) for own in ids], nestings, full_leverage)

    def _by_column(self, rows: Rows) -> Meats:
        smoother, design = self.smoother, self.smoother.design
        matrix = design.encoder.encode(rows.frame)
        clustered = []
        target = evaluate(design.target, rows.frame) * smoother.of_target
        weighted = (
            target - matrix.combined(design.positions, smoother.working)
        ) * rows.weights_or_ones
        for ids in self._ids(rows):
            distinct, codes = np.unique(ids, return_inverse=True)
            sums = matrix.sums_by(design.positions, weighted, codes)
            clustered.append(ClusterMeat(distinct, np.arange(len(distinct)), sums))
        return Meats(None, clustered, [], 0)

    def meat_of(self, clustered: ClusterMeat) -> Floats:
        sums = clustered.sums[: len(clustered.clusters)]
        sums = sums @ self.smoother.factor if self.whitens_later else sums
        return sums.T @ sums
