"""What the steps after the main pass share."""

from dataclasses import dataclass

from lrcli.data.dataset import Dataset
from lrcli.spec.commands import FitSpec
from lrcli.workflows.fitting.summarise import Folded
from lrcli.workflows.solve import Solver


@dataclass(frozen=True)
class Trained:
    """Everything that the passes over the training rows have established."""

    spec: FitSpec
    dataset: Dataset
    folded: Folded
    log_weights: float

    @property
    def solver(self) -> Solver:
        return Solver.of(self.spec)

    @property
    def can_validate(self) -> bool:
        count, folded = self.dataset.rule.folds.count, self.folded
        return len(folded.folds) > 1 and folded.sizes.sum() >= count
