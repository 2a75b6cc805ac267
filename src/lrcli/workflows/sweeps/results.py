"""What biasvar hands to its report."""

from dataclasses import dataclass

from lrcli.core.arrays import Floats
from lrcli.notes import Notes


@dataclass(frozen=True)
class Decomposition:
    label: str
    bias2: float | None  # on real data, only its sum with the noise is known
    variance: float
    noise: float | None
    bias2_plus_noise: float
    expected_loss: float
    exact: dict[str, float] | None
    simulated: dict[str, float]  # the figures of the fits as drawn, chance included


@dataclass(frozen=True)
class Curves:
    """Some of a model's fits, and its mean fit, along its one input."""

    x: Floats
    fits: Floats
    mean: Floats


@dataclass(frozen=True)
class BiasvarResult:
    subject: str
    target: str
    datasets: int
    models: list[Decomposition]
    notes: Notes
    along: str | None  # the input, if there is only one
    curves: list[Curves]
    truth: Floats | None = None  # at the curves' x
    points: tuple[Floats, Floats] | None = None  # of real data

    @property
    def best(self) -> Decomposition:
        return min(self.models, key=lambda model: model.expected_loss)
