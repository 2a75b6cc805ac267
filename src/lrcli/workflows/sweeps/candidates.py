"""The models of a sweep, each fitted to many data sets at once by the estimator that fit uses."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from lrcli import limits
from lrcli.core.arrays import Floats
from lrcli.core.row_problem import Stack
from lrcli.design.design import Design
from lrcli.errors import DataError, UsageError
from lrcli.estimators.base import Estimator, too_few_rows
from lrcli.estimators.registry import estimators_for
from lrcli.spec.commands import BiasvarSpec

DRAWN_FITS = 20
_BATCH_CELLS = 1 << 18
_MOST_CELLS = 20_000_000  # of one data set's design matrix


@dataclass(frozen=True)
class SweptModel:
    label: str
    design: Design
    estimator: Estimator
    rows: int

    def fit(self, rows: Floats, targets: Floats) -> Floats:
        """Working rows (sets, n, p) and targets (sets, n, k) give coefficients (sets, p, k)."""
        design = self.design
        return self.estimator.fit_each(
            Stack(rows, design.intercept, design.centring, design.bounded), targets
        )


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
        mean = self.mean + gap * later.count / count
        first = np.vstack([self.first, later.first])
        return Spread(count, mean, self.scatter + later.scatter + between, first[:DRAWN_FITS])


def swept_models(
    spec: BiasvarSpec, designs: Mapping[str, Design], rows: Sequence[int]
) -> list[SweptModel]:
    sweeps: list[list[Any]] = [list(designs), estimators_for(spec), list(dict.fromkeys(rows))]
    if np.prod([len(sweep) for sweep in sweeps]) > limits.CANDIDATES:
        raise UsageError(f"This sweep is past the limit of {limits.CANDIDATES:,} models.")
    all_swept = []
    for name, estimator, count in itertools.product(*sweeps):
        parts = (name, estimator.label, f"rows {count}")
        label = ", ".join(part for part, sweep in zip(parts, sweeps) if len(sweep) > 1)
        swept = SweptModel(
            label or name or "linear", designs[name], estimator.for_design(designs[name]), count
        )
        size = len(swept.design.columns)
        if size > count and estimator.needs_rows:
            raise DataError(f"{swept.label}: {too_few_rows(size, count)}")
        if count * size > _MOST_CELLS:
            raise UsageError(f"{count:,} rows of {size} terms are too many to hold. Lower --rows.")
        all_swept.append(swept)
    return all_swept


def batch_sizes(datasets: int, all_swept: Sequence[SweptModel]) -> Iterator[int]:
    cells = max(max(m.rows, len(m.design.columns)) * len(m.design.columns) for m in all_swept)
    step = max(_BATCH_CELLS // cells, 1)
    return (min(step, datasets - start) for start in range(0, datasets, step))
