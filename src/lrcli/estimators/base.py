"""What every estimator is: a pure function from moments, and rows if it asks for them, to a Fit."""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

import numpy as np

from lrcli.core.arrays import Floats
from lrcli.core.penalties import Penalty
from lrcli.core.problem import Estimate, GramProblem, Problem
from lrcli.core.row_problem import Stack
from lrcli.core.scaling import ScaleRule
from lrcli.data.dataset import Dataset
from lrcli.data.moments import Moments
from lrcli.design.design import Design
from lrcli.errors import DataError
from lrcli.notes import Notes
from lrcli.results.model import CandidateRow, Descent, Uncertainty
from lrcli.text import counted


@dataclass(frozen=True)
class Covariance:
    uncertainty: Uncertainty
    std_errors: Floats
    f: float | None
    description: str
    is_posterior: bool = False  # and so no ground for p-values


@dataclass(frozen=True)
class Fit:
    estimator: "Estimator"
    estimate: Estimate
    size: float  # the degrees of freedom that it spends
    is_least_squares: bool = False  # so that its sums of squares and likelihood are the usual ones
    why_no_errors: str | None = None
    why_no_folds: str | None = None  # if `estimator` cannot repeat this fit on a fold
    descent: Descent | None = None
    trials: Sequence[CandidateRow] = ()  # what the estimator itself chose among
    notes: Notes = field(default_factory=Notes)
    stages: "Stages | None" = None
    covariance: Covariance | None = None  # if it has its own kind
    figures: Mapping[str, Any] = field(default_factory=dict)  # of FitStatistics, that are its own
    moments: Moments | None = None  # of the terms that it kept, if it chose among them


@dataclass(frozen=True)
class Stages:
    """Of a fit with instruments. Factors have a row for each column and each instrument."""

    projected: GramProblem  # of the columns' fits from the instruments
    factor: Floats  # which gives those fits, whitened
    instruments: Floats  # which gives the exogenous columns and the instruments, whitened
    first_effects: Floats  # (instruments' rank, p): of each column on those
    excluded: int  # the rank that the instruments add
    misfit: float  # the squares of the residuals' fit from the instruments


@dataclass(frozen=True)
class Estimator(ABC):
    scale: ScaleRule
    label: str = ""  # what tells it from the other candidates
    penalty: Penalty = field(default_factory=Penalty)

    name: ClassVar[str] = ""  # empty for least squares, penalised or not
    needs_rows: ClassVar[bool] = True  # one for each coefficient
    is_refitted: ClassVar[bool] = False  # on each fold by `without`, and not by `path`

    @abstractmethod
    def estimate(self, problem: Problem) -> Estimate: ...

    @abstractmethod
    def fit(self, moments: Moments, dataset: Dataset) -> Fit: ...

    @classmethod
    def path(cls, estimators: Sequence[Self], problem: Problem) -> Floats:
        """The working coefficients of each, (p, k), for estimators that can share their work."""
        return np.column_stack([estimator.estimate(problem).working for estimator in estimators])

    def without(self, fold: int, moments: Moments, dataset: Dataset) -> Floats:
        """The working coefficients that the other folds give."""
        raise NotImplementedError

    def for_design(self, design: Design) -> Self:
        return self

    @property
    def is_linear(self) -> bool:
        """Whether the fit is linear in y."""
        return True

    def smoother(self, problem: Problem) -> Floats:
        """For a linear fit, B with leverage w‖Bᵀφ‖²."""
        return problem.least_squares.whitener

    def fit_each(self, stack: Stack, targets: Floats) -> Floats:
        """Targets (sets, n, k) give working coefficients (sets, p, k)."""
        raise NotImplementedError

    def can_fit(self, problem: Problem) -> bool:
        return problem.rows >= problem.size or not self.needs_rows


def paths(estimators: Sequence[Estimator], problem: Problem) -> Floats:
    """The working coefficients of each, (p, k)."""
    groups = itertools.groupby(estimators, lambda estimator: type(estimator))
    return np.hstack(
        [np.empty((problem.size, 0)), *(kind.path(list(own), problem) for kind, own in groups)]
    )


def too_few_rows(coefficients: int, rows: int) -> DataError:
    return DataError(
        f"The model has {coefficients:,} coefficients but only {counted(rows, 'row')}, so many "
        "fits are exact. Use fewer terms, a penalty such as --ridge 0.1, or --min-norm."
    )
