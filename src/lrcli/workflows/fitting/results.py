"""What fit hands to its report."""

from dataclasses import dataclass

from lrcli.model import Model
from lrcli.notes import Notes
from lrcli.workflows.plot_data import Points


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
class Candidate:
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
    terms: list[str]
    affected_terms: list[str]  # whose estimates depend on which terms were dropped


@dataclass(frozen=True)
class FitResult:
    model: Model
    test: TestResult | None
    candidates: list[Candidate]
    notes: Notes
    target_guess: str | None
    left_out: LeftOut
    data_name: str
    data_paths: list[str]
    points: Points | None  # to draw, if plots were asked for
