"""A fitted model: all that predict and plot need. `schema.py` says how it is saved."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from lrcli.core.arrays import Floats, Mask
from lrcli.core.descent import Surface
from lrcli.core.extended import Extended
from lrcli.core.matrix import Factor
from lrcli.core.statistics import FitStatistics
from lrcli.design.design import Design
from lrcli.design.frame import Frame
from lrcli.results.effects import Effects


@dataclass(frozen=True)
class Coefficient:
    """A dropped term has nothing but its name."""

    term: str
    estimate: float | None
    scaled_estimate: float | None
    std_error: float | None
    t: float | None
    p_value: float | None
    lower: float | None
    upper: float | None
    vif: float | None

    @staticmethod
    def blank(term: str) -> "Coefficient":
        return Coefficient(term, None, None, None, None, None, None, None, None)


@dataclass(frozen=True)
class RowCounts:
    read: int
    used: int
    test: int
    dropped: int
    filtered: int = 0  # left out by --where


@dataclass(frozen=True)
class Method:
    scale: Literal["none", "minmax", "standard"]
    ridge: float
    lasso: float
    errors: str
    level: float
    where: str = ""  # the condition that its rows met
    estimator: str = ""  # empty for least squares, penalised or not
    quantile: float | None = None

    @property
    def title(self) -> str:
        if self.quantile is not None:
            return f"quantile {self.quantile:g}"
        return {"huber": "Huber", "bayes": "Bayes"}.get(self.estimator, self.estimator)


@dataclass(frozen=True)
class Descent:
    alpha: float
    iterations: int
    converged: bool
    gap_to_exact: float
    max_stable_alpha: float
    batch_size: int | None
    start: Floats
    history_steps: tuple[int, ...]
    history_costs: Floats
    history_path: Floats | None = None  # (p, steps), for mini-batches, whose steps cannot be rerun


@dataclass(frozen=True)
class TestFigures:
    method: str
    rmse: float
    r_squared: float | None
    mae: float | None = None  # of Huber's fit
    check_loss: float | None = None  # of a quantile


@dataclass(frozen=True)
class CandidateRow:
    label: str
    cv_mse: float | None
    cv_se: float | None
    cost: float | None
    chosen: bool
    remark: str = ""
    train_mse: float | None = None
    test_mse: float | None = None
    design: str = ""  # the part of the label that is no penalty
    ridge: float = 0.0
    lasso: float = 0.0
    aic: float | None = None  # these, if they were the ground of the choice
    bic: float | None = None
    log_evidence: float | None = None


@dataclass(frozen=True)
class PenaltyPath:
    along: str  # ridge or lasso
    strengths: Floats
    estimates: Floats  # (p, strengths)


@dataclass(frozen=True)
class FirstStage:
    term: str
    f: float | None


@dataclass(frozen=True)
class Sargan:
    statistic: float
    df: int
    p_value: float


@dataclass(frozen=True)
class Uncertainty:
    factor: Floats  # L, where LLᵀ is the covariance of the working coefficients
    df: float  # of the t distribution

    @cached_property
    def spread(self) -> Factor:
        return Factor(self.factor)


@dataclass(frozen=True)
class Landscape:
    """The cost as a function of the scaled coefficients, from which plots rerun descent."""

    columns: tuple[int, ...]  # which of the model's columns these are
    root: Floats
    target: Floats
    floor: float
    optimum: Floats
    to_working: Floats  # (p, len(columns))

    @cached_property
    def surface(self) -> Surface:
        return Surface(self.root, self.target, self.floor)


@dataclass(frozen=True)
class Model:
    rows: RowCounts
    method: Method
    coefficients: tuple[Coefficient, ...]
    fit: FitStatistics
    descent: Descent | None
    design: Design
    working: Floats  # the coefficients that predict uses
    deviations: Floats  # of each raw column
    dependencies: Floats  # (dropped, p): rows like the training ones give under 1 with each
    uncertainty: Uncertainty | None
    # B with leverage w‖Bᵀφ‖². Classical ones have it in their own factor.
    leverage_factor: Floats | None
    landscape: Landscape | None
    label: str = ""  # what tells it from the other fits of its run
    test: TestFigures | None = None
    candidates: tuple[CandidateRow, ...] = ()
    path: PenaltyPath | None = None
    effects: Effects | None = None
    first_stage: tuple[FirstStage, ...] = ()
    sargan: Sargan | None = None
    affected_terms: tuple[str, ...] = ()  # whose estimates depend on which terms were dropped

    @property
    def is_dropped(self) -> Mask:
        return np.array([row.estimate is None for row in self.coefficients])

    @property
    def null_vectors(self) -> Floats:
        """(p, dropped): directions of the working coefficients that the data do not determine."""
        return self.dependencies.reshape(-1, len(self.working)).T

    def raw_factor(self) -> Floats:
        """L, where LLᵀ is the covariance of the coefficients as they are printed."""
        assert self.uncertainty is not None
        centring, is_dropped = self.design.centring, self.is_dropped
        factor = centring.to_raw_precisely(Extended.of(self.uncertainty.factor, precise=True))
        if is_dropped.any():  # centring put some of it on those
            null = centring.to_raw(self.null_vectors)
            factor -= null @ np.linalg.solve(null[is_dropped], factor[is_dropped])
        return factor

    def typical(self, frame: Frame) -> Floats:
        """The fit of rows that have no levels of the effects: at their average."""
        return self.design.working_rows(frame) @ self.working + (
            self.effects.mean if self.effects else 0
        )
