"""What fit hands to its report: a list of fitted models."""

from dataclasses import dataclass, field

from lrcli.notes import Notes
from lrcli.results.model import Model
from lrcli.results.points import Points


@dataclass(frozen=True)
class TestPrediction:
    line: int
    actual: float
    predicted: float
    features: dict[str, float | str | None]  # a few, to know the row by


@dataclass(frozen=True)
class TestResult:
    method: str
    rmse: float
    r_squared: float | None
    predictions: list[TestPrediction]


@dataclass(frozen=True)
class CandidateRow:
    label: str
    cv_mse: float | None
    cv_se: float | None
    cost: float | None
    chosen: bool
    remark: str = ""


@dataclass(frozen=True)
class LeftOut:
    """What the user did not ask to lose, beside the dropped rows."""

    totals_rows: int
    columns: list[str]
    terms: list[str] = field(default_factory=list)
    # Those whose estimates depend on which terms were dropped.
    affected_terms: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class FittedModel:
    """A model, and what only the run that fitted it can say."""

    model: Model
    test: TestResult | None
    candidates: list[CandidateRow]
    left_out: LeftOut
    points: Points | None  # to draw, if plots were asked for


@dataclass(frozen=True)
class FitResult:
    fits: list[FittedModel]
    notes: Notes
    target_guess: str | None
    data_name: str
    data_paths: list[str]
