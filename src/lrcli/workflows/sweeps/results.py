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


@dataclass(frozen=True)
class Curves:
    """Some of a model's fits, and the mean of all of them, along its one input."""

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
        def loss(model: Decomposition) -> float:
            return (
                sum(model.exact.values()) + (model.noise or 0)
                if model.exact
                else model.expected_loss
            )

        return min(self.models, key=loss)
