"""What the steps after the main pass share."""

from dataclasses import dataclass

from lrcli.data.dataset import Dataset
from lrcli.spec.commands import FitSpec
from lrcli.workflows.solve import Solver


@dataclass(frozen=True)
class Trained:
    """Everything that the passes over the training rows have established."""

    spec: FitSpec
    dataset: Dataset
    log_weights: float

    @property
    def solver(self) -> Solver:
        return Solver.of(self.spec)
