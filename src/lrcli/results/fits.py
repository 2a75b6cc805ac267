"""What fit hands to its report: a list of fitted models."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from lrcli.notes import Notes
from lrcli.results.checks import Checks
from lrcli.results.groups import GroupedModel
from lrcli.results.model import Model, TestFigures
from lrcli.results.points import Points
from lrcli.text import listed


@dataclass(frozen=True)
class TestPrediction:
    line: int
    actual: float
    predicted: float
    features: dict[str, float | str | None]  # a few, to know the row by


@dataclass(frozen=True)
class TestResult:
    figures: TestFigures
    predictions: list[TestPrediction]
    rival_errors: Sequence[float] = ()  # the mean squared error of each candidate


@dataclass(frozen=True)
class LeftOut:
    """What the user did not ask to lose, beside the dropped rows."""

    totals_rows: int
    columns: list[str]
    terms: list[str] = field(default_factory=list)
    # Those whose estimates depend on which terms were dropped.
    affected_terms: list[str] = field(default_factory=list)
    singletons: int = 0  # among the dropped rows


@dataclass(frozen=True)
class AnovaRow:
    term: str
    df: int
    sum_sq: float | None
    f: float | None
    p_value: float | None


@dataclass(frozen=True)
class Hypothesis:
    hypothesis: str
    df: int
    f: float | None
    p_value: float | None
    # Of a single restriction's left side less its right:
    estimate: float | None = None
    std_error: float | None = None
    lower: float | None = None
    upper: float | None = None


@dataclass(frozen=True)
class Comparison:
    smaller: str
    larger: str
    df: int
    f: float | None
    p_value: float | None


@dataclass(frozen=True)
class FittedModel:
    """A model, and what only the run that fitted or tested it can say."""

    model: Model
    notes: Notes = field(default_factory=Notes)
    left_out: LeftOut | None = None
    test_predictions: Sequence[TestPrediction] = ()
    checks: Checks | None = None
    points: Points | None = None  # to draw, if plots were asked for
    anova: list[AnovaRow] | None = None
    hypotheses: list[Hypothesis] | None = None


@dataclass(frozen=True)
class FittedGroups:
    model: GroupedModel
    notes: Notes = field(default_factory=Notes)
    left_out: LeftOut | None = None
    own: Mapping[int, FittedModel] = field(default_factory=dict)  # where there is more to say

    def fitted(self, group: int) -> FittedModel | None:
        if group in self.own or group in self.model.reasons:
            return self.own.get(group)
        model = self.model.of(group)
        assert model is not None
        dropped = [row.term for row in model.coefficients if row.estimate is None]
        notes = Notes()
        if dropped:
            notes.warn(f"Dropped as constant or absent in this group: {listed(dropped, 40)}.")
        return FittedModel(model, notes, self.left_out and replace(self.left_out, terms=dropped))


@dataclass(frozen=True)
class FitResult:
    fits: Sequence[FittedModel | FittedGroups]
    notes: Notes
    comparisons: Sequence[Comparison] = ()
    target_guess: str | None = None
    data_name: str = ""
    data_paths: Sequence[str] = ()

    @property
    def lone(self) -> FittedModel | None:
        first, *others = self.fits
        return first if isinstance(first, FittedModel) and not others else None
