"""Fitting one model to many data sets at once, as fit would fit each."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from lrcli import limits
from lrcli.core.arrays import Floats
from lrcli.core.batched import solve_each
from lrcli.core.penalties import Penalised, Penalty
from lrcli.design.arithmetic import LARGEST
from lrcli.design.design import Design
from lrcli.design.frame import Frame
from lrcli.errors import DataError, UsageError
from lrcli.spec.commands import BiasvarSpec
from lrcli.workflows.solve import Solver, too_few_rows

DRAWN_FITS = 20
_BATCH_CELLS = 1 << 18
_MOST_CELLS = 20_000_000  # of one data set's design matrix


@dataclass(frozen=True)
class Learner:
    """One model of a sweep."""

    label: str
    design: Design
    penalty: Penalty
    rows: int
    solver: Solver

    @property
    def is_linear(self) -> bool:
        return not self.penalty.lasso

    def fit(self, rows: Floats, targets: Floats) -> Floats:
        """Working rows (sets, n, p) and targets (sets, n, k) give coefficients (sets, p, k)."""
        if self.solver.needs_rows(self.penalty):
            return solve_each(rows, targets)
        to_scaled = self._to_scaled(rows)
        if not self.penalty:
            return solve_each(rows, targets, to_scaled)
        if self.is_linear:
            pull = (
                np.sqrt(rows.shape[1] * self.penalty.ridge) * to_scaled[:, self.design.intercept :]
            )
            padded = np.pad(targets, ((0, 0), (0, pull.shape[1]), (0, 0)))
            return solve_each(np.concatenate([rows, pull], axis=1), padded)
        to_working = np.linalg.inv(to_scaled)
        basis, roots = np.linalg.qr(rows @ to_working)
        share = 1 / np.sqrt(rows.shape[1])
        scaled = [
            [
                Penalised(root, target, self.design.intercept).path([self.penalty])[:, 0]
                for target in each.T
            ]
            for root, each in zip(roots * share, basis.mT @ targets * share)
        ]
        return to_working @ np.array(scaled).mT

    def _to_scaled(self, rows: Floats) -> Floats:
        """For each set, the (p, p) map from working coefficients to scaled ones."""
        centring, size = self.design.centring, rows.shape[2]
        raw = centring.raw_columns(rows)
        shift, spread = np.zeros((len(rows), size)), np.ones((len(rows), size))
        if self.solver.scale == "standard":
            shift, spread = raw.mean(axis=1), raw.std(axis=1)
        elif self.solver.scale == "minmax":
            shift, spread = raw.min(axis=1), np.ptp(raw, axis=1)
        spread[(np.ptp(raw, axis=1) == 0) | (self.design.bounded & self.solver.spares_bounded)] = 1
        matrix = spread[:, :, None] * np.eye(size)
        if self.design.intercept:
            matrix[:, 0, 1:] = shift[:, 1:]
        return matrix @ centring.to_raw(np.eye(size))


@dataclass
class Spread:
    """The running mean and scatter of vectors."""

    count: int
    mean: Floats
    scatter: float  # the summed squared distances from the mean
    first: Floats  # a few of the vectors, to draw

    @staticmethod
    def of(vectors: Floats) -> "Spread":
        mean = vectors.mean(axis=0)
        return Spread(
            len(vectors), mean, float(((vectors - mean) ** 2).sum()), vectors[:DRAWN_FITS]
        )

    def merge(self, later: "Spread") -> "Spread":
        count, gap = self.count + later.count, later.mean - self.mean
        between = float(gap @ gap) * self.count * later.count / count
        mean, first = self.mean + gap * later.count / count, np.vstack([self.first, later.first])
        return Spread(count, mean, self.scatter + later.scatter + between, first[:DRAWN_FITS])


def learners_for(
    spec: BiasvarSpec, designs: Mapping[str, Design], rows: Sequence[int]
) -> list[Learner]:
    sweeps: list[list[Any]] = [
        list(dict.fromkeys(values)) for values in (designs, spec.ridge, spec.lasso, rows)
    ]
    if np.prod([len(sweep) for sweep in sweeps]) > limits.CANDIDATES:
        raise UsageError(f"This sweep is past the limit of {limits.CANDIDATES:,} models.")
    learners, solver = [], Solver.of(spec)
    for name, ridge, lasso, count in itertools.product(*sweeps):
        parts = (name, f"ridge {ridge:g}", f"lasso {lasso:g}", f"rows {count}")
        label = ", ".join(part for part, sweep in zip(parts, sweeps) if len(sweep) > 1)
        learner = Learner(
            label or name or "linear", designs[name], Penalty(lasso, ridge), count, solver
        )
        size = len(learner.design.columns)
        if size > count and solver.needs_rows(learner.penalty):
            raise DataError(f"{learner.label}: {too_few_rows(size, count)}")
        if count * size > _MOST_CELLS:
            raise UsageError(f"{count:,} rows of {size} terms are too many to hold. Lower --rows.")
        learners.append(learner)
    return learners


def batch_sizes(datasets: int, learners: Sequence[Learner]) -> Iterator[int]:
    cells = max(max(m.rows, len(m.design.columns)) * len(m.design.columns) for m in learners)
    step = max(_BATCH_CELLS // cells, 1)
    return (min(step, datasets - start) for start in range(0, datasets, step))


def defined_rows(design: Design, frame: Frame) -> Floats:
    rows = design.working_rows(frame)
    if not (np.abs(rows) < LARGEST).all():
        design.encoder.refuse_undefined(frame)
    return rows
