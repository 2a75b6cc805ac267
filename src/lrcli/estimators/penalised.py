"""Ridge, the lasso, and both together."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from lrcli.core.arrays import Floats
from lrcli.core.batched import solve_each
from lrcli.core.penalties import PenalisedCost, Penalty
from lrcli.core.problem import Estimate, Problem
from lrcli.core.row_problem import Stack
from lrcli.core.scaling import ScaleRule
from lrcli.data.dataset import Dataset
from lrcli.data.moments import Moments
from lrcli.estimators.base import Estimator, Fit
from lrcli.spec.groups import Modelling


def _cost(scale: ScaleRule, problem: Problem) -> PenalisedCost:
    return PenalisedCost(*problem.scaled_root(scale.of(problem)), problem.intercept)


def penalties(
    spec: Modelling, scale: ScaleRule, problem: Problem | None
) -> Iterator[tuple[str, Penalty]]:
    """Each that the Spec asks to try, with its label. `auto` needs the problem."""
    ridges: Any = spec.ridge
    lassos: Any = spec.lasso
    if problem and "auto" in (ridges, lassos):
        cost, both = _cost(scale, problem), ridges == lassos
        ridges = cost.ridge_grid(1 if both else 4) if ridges == "auto" else ridges
        lassos = cost.lasso_grid(4 if both else 10) if lassos == "auto" else lassos
    ridges, lassos = dict.fromkeys(ridges), dict.fromkeys(lassos)
    for ridge, lasso in itertools.product(ridges, lassos):
        parts = {f"ridge {ridge:g}": ridges, f"lasso {lasso:g}": lassos}
        yield (
            ", ".join(part for part, tried in parts.items() if len(tried) > 1),
            Penalty(lasso, ridge),
        )


@dataclass(frozen=True)
class Penalised(Estimator):
    needs_rows = False

    def estimate(self, problem: Problem) -> Estimate:
        scaling = self.scale.of(problem)
        scaled = _cost(self.scale, problem).path([self.penalty])[:, 0]
        working = problem.to_working(scaling, scaled)
        return Estimate(working, scaling.to_raw(scaled), np.ones(problem.size, bool))

    def fit(self, moments: Moments, dataset: Dataset) -> Fit:
        problem = moments.problem
        estimate = self.estimate(moments.problem)
        size = _cost(self.scale, problem).effective_size(self.penalty, estimate.raw)
        why = "A penalised fit is biased on purpose, so it has no standard errors or p-values."
        return Fit(self, estimate, size, why_no_errors=why)

    @classmethod
    def path(cls, estimators: Sequence[Self], problem: Problem) -> Floats:
        scale = estimators[0].scale
        scaled = _cost(scale, problem).path([estimator.penalty for estimator in estimators])
        return problem.to_working(scale.of(problem), scaled)

    @property
    def is_linear(self) -> bool:
        return not self.penalty.lasso

    def smoother(self, problem: Problem) -> Floats:
        scaled = _cost(self.scale, problem).smoother(self.penalty.ridge)
        return problem.to_working(self.scale.of(problem), scaled) / np.sqrt(problem.weight)

    def fit_each(self, stack: Stack, targets: Floats) -> Floats:
        rows = stack.columns
        to_scaled = stack.to_scaled(self.scale.of(stack))
        if self.is_linear:  # ridge is least squares with a row for each slope
            pull = np.sqrt(rows.shape[1] * self.penalty.ridge) * to_scaled[:, stack.intercept :]
            padded = np.pad(targets, ((0, 0), (0, pull.shape[1]), (0, 0)))
            return solve_each(np.concatenate([rows, pull], axis=1), padded)
        to_working = np.linalg.inv(to_scaled)
        basis, roots = np.linalg.qr(rows @ to_working)
        share = 1 / np.sqrt(rows.shape[1])
        scaled = [
            [
                PenalisedCost(root, target, stack.intercept).path([self.penalty])[:, 0]
                for target in each.T
            ]
            for root, each in zip(roots * share, basis.mT @ targets * share)
        ]
        return to_working @ np.array(scaled).mT
