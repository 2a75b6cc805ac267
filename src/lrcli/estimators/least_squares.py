"""Exact least squares. Of dependent terms it drops some, or else takes the smallest fit."""

from dataclasses import dataclass

from lrcli.core.arrays import Floats
from lrcli.core.batched import solve_each
from lrcli.core.problem import Estimate, Problem
from lrcli.core.row_problem import Stack
from lrcli.data.dataset import Dataset
from lrcli.data.moments import Moments
from lrcli.errors import DataError
from lrcli.estimators.base import Estimator, Fit


@dataclass(frozen=True)
class Exact(Estimator):
    def estimate(self, problem: Problem) -> Estimate:
        return problem.summed.exact

    def fit(self, moments: Moments, dataset: Dataset) -> Fit:
        problem = moments.problem
        rank = problem.least_squares.rank
        estimate = self.estimate(problem)
        if not rank:
            cause = "absorbed by the effects" if moments.effects else "zero in every row"
            raise DataError(f"Every term is {cause}, so there is nothing to fit.")
        why_no_errors = (
            f"The {problem.size} terms span {rank} dimensions. These are the smallest coefficients "
            "that fit best, and have no standard errors."
        )
        return Fit(
            self, estimate, rank, True, why_no_errors if estimate.active.sum() > rank else None
        )

    def fit_each(self, stack: Stack, targets: Floats) -> Floats:
        return solve_each(stack.columns, targets)


@dataclass(frozen=True)
class MinNorm(Exact):
    needs_rows = False

    def estimate(self, problem: Problem) -> Estimate:
        is_unique = problem.least_squares.rank == problem.size
        return (
            problem.summed.exact if is_unique else problem.summed.smallest(self.scale.of(problem))
        )

    def fit_each(self, stack: Stack, targets: Floats) -> Floats:
        return solve_each(stack.columns, targets, stack.to_scaled(self.scale.of(stack)))
