"""A Gaussian prior on the slopes, whose precision and the noise's maximise the evidence."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lrcli.core.arrays import Floats
from lrcli.core.problem import Estimate, Problem
from lrcli.core.row_problem import Stack, roots_of
from lrcli.core.statistics import row_norms
from lrcli.data.dataset import Dataset
from lrcli.data.moments import Moments
from lrcli.errors import DataError
from lrcli.estimators.base import Covariance, Estimator, Fit
from lrcli.notes import Notes
from lrcli.results.model import Uncertainty

_LOG_RATIOS = np.arange(-60.0, 28.0, 0.25)  # of the precisions, over the largest eigenvalue


class _Posterior:
    """Of scaled coefficients, from R and b for which the squared error is floor + ‖Rθ - b‖²."""

    def __init__(self, root: Floats, target: Floats, floor: float, rows: int, intercept: bool):
        self._root, self._target, self._skip = root, target, int(intercept)
        left, values, self._axes = np.linalg.svd(root[self._skip :, self._skip :])
        effects = left.T @ target[self._skip :]
        rank = int((values > 1e-13 * values[:1]).sum())
        self._squares = values[:rank] ** 2
        self._effects = effects[:rank]
        self._floor = floor + float(effects[rank:] @ effects[rank:])
        # With no residual left, counting the intercept's row too would always favour no noise.
        self.is_saturated = rank + intercept >= rows
        self._rows = rows - (intercept and self.is_saturated)

    def _misfit(self, ratios: Floats) -> Floats:
        return (
            self._floor + (ratios[:, None] / (ratios[:, None] + self._squares)) @ self._effects**2
        )

    def _evidence(self, ratios: Floats) -> Floats:
        """At the best noise for each ratio of the prior's precision to the noise's."""
        fit = self._rows * (np.log(2 * math.pi * self._misfit(ratios) / self._rows + 1e-300) + 1)
        return -(fit + np.log1p(self._squares / ratios[:, None]).sum(axis=1)) / 2

    def _rises(self, ratios: Floats) -> Floats:
        shares = self._squares / (ratios[:, None] + self._squares)
        prior_part = (
            shares * ratios[:, None] / (ratios[:, None] + self._squares)
        ) @ self._effects**2
        return shares.sum(axis=1) * self._misfit(ratios) > self._rows * prior_part

    @cached_property
    def ratio(self) -> float:
        """The highest peak on a grid, narrowed by the sign of the slope."""
        ratios = self._squares.max(initial=1e-100) * np.exp(_LOG_RATIOS)
        rises = np.r_[True, self._rises(ratios)[1:-1], False]
        peaks = np.flatnonzero(rises[:-1] & ~rises[1:])
        at = peaks[self._evidence(ratios[peaks]).argmax()]
        for _ in range(7):
            ratios = np.linspace(ratios[at], ratios[at + 1], 65)
            at = np.argmin(np.r_[self._rises(ratios[1:-1]), False])
        return float(ratios[at])

    @property
    def log_evidence(self) -> float:
        return float(self._evidence(np.array([self.ratio]))[0])

    @property
    def noise(self) -> float:
        return math.sqrt(self._misfit(np.array([self.ratio]))[0] / self._rows)

    @property
    def size(self) -> float:
        return self._skip + float((self._squares / (self._squares + self.ratio)).sum())

    @property
    def mean(self) -> Floats:
        along = self._effects * np.sqrt(self._squares) / (self._squares + self.ratio)
        return self._with_intercept(along @ self._axes[: len(along)], self._target[0])

    @property
    def factor(self) -> Floats:
        squares = np.pad(self._squares, (0, len(self._axes) - len(self._squares)))
        slopes = np.pad(self._axes.T / np.sqrt(squares + self.ratio), ((0, 0), (self._skip, 0)))
        return self.noise * self._with_intercept(slopes, np.eye(1, slopes.shape[1])[0])

    def _with_intercept(self, slopes: Floats, target: Floats) -> Floats:
        """Its prior is flat, so it fits the first row of R exactly."""
        if not self._skip:
            return slopes
        return np.concatenate([[(target - self._root[0, 1:] @ slopes) / self._root[0, 0]], slopes])


@dataclass(frozen=True)
class Bayes(Estimator):
    name = "bayes"
    needs_rows = False

    @property
    def is_linear(self) -> bool:
        return False

    def _posterior(self, problem: Problem) -> _Posterior:
        root, target = (
            own * math.sqrt(problem.weight) for own in problem.scaled_root(self.scale.of(problem))
        )
        floor = problem.least_squares.floor
        return _Posterior(root, target, floor, problem.rows, problem.intercept)

    def log_evidence(self, moments: Moments) -> float | None:
        """None if the terms can fit every row, since that is on another footing."""
        posterior = self._posterior(moments.problem)
        return None if posterior.is_saturated else posterior.log_evidence + moments.log_weights / 2

    def estimate(self, problem: Problem) -> Estimate:
        scaling = self.scale.of(problem)
        scaled = self._posterior(problem).mean
        working = problem.to_working(scaling, scaled)
        return Estimate(working, scaling.to_raw(scaled), np.ones(problem.size, bool))

    def fit(self, moments: Moments, dataset: Dataset) -> Fit:
        problem, notes = moments.problem, Notes()
        if problem.rows < 2 or not problem.least_squares.rank:
            raise DataError("--bayes needs two rows or more, and a term that is not all zero.")
        posterior = self._posterior(problem)
        scaling = self.scale.of(problem)
        figures = {"log_evidence": self.log_evidence(moments), "residual_sd": posterior.noise}
        estimate = self.estimate(problem)
        size = posterior.size
        df = problem.rows - posterior.size
        if df < 0.01:
            why = (
                "The evidence favours a fit through every row, which leaves nothing to tell the "
                "noise by, and so no intervals. Use fewer terms, or more rows."
            )
            return Fit(self, estimate, size, why_no_errors=why, figures={"residual_sd": None})
        if problem.size > problem.intercept and size - problem.intercept < 1e-6:
            notes.warn(
                "The evidence favours no slopes at all, so the prior holds them at zero. Their "
                "intervals are then the prior's; fit without --bayes to see what the data allow."
            )
        uncertainty = Uncertainty(problem.to_working(scaling, posterior.factor), max(df, 1.0))
        errors = row_norms(scaling.to_raw(posterior.factor))
        covariance = Covariance(uncertainty, errors, None, "posterior sd", is_posterior=True)
        return Fit(self, estimate, size, notes=notes, covariance=covariance, figures=figures)

    def fit_each(self, stack: Stack, targets: Floats) -> Floats:
        to_working = np.linalg.inv(stack.to_scaled(self.scale.of(stack)))
        scaled = [
            [_Posterior(*own, len(each), stack.intercept).mean for own in roots_of(rows, each)]
            for rows, each in zip(stack.columns @ to_working, targets)
        ]
        return to_working @ np.array(scaled).mT
