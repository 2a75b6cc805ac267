"""A bounded sample of a table's rows with their predictions, for plots."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from lrcli.core.arrays import Floats, hashed
from lrcli.data.dataset import Dataset
from lrcli.data.rows import Rows, every_row
from lrcli.design.arithmetic import evaluate
from lrcli.design.frame import Frame, Sample
from lrcli.errors import DataError, NoRows
from lrcli.results.model import Model
from lrcli.results.predicting import Errors, predict_frame

SAMPLE_ROWS = 5000


@dataclass(frozen=True)
class Points:
    """Rows that have both a target and a prediction."""

    frame: Frame
    actual: Floats
    predicted: Floats
    weights: Floats
    sampled_from: int | None  # the table's rows, if these are only some


@dataclass
class _Drawn:
    sample: Sample
    rows: int

    def merge(self, later: "_Drawn") -> "_Drawn":
        return _Drawn(self.sample.merge(later.sample), self.rows + later.rows)


def _draw_rows(seed: int, rows: Rows) -> _Drawn:
    return _Drawn(Sample.of(rows.frame, hashed(rows.numbers, seed), SAMPLE_ROWS), len(rows))


def sample_rows(dataset: Dataset, seed: int) -> tuple[Frame, int | None]:
    """A bounded sample, in the table's order; and the table's rows, if these are only some."""
    found = dataset.reduce(partial(_draw_rows, seed), "Sampling", every_row)
    if found is None:
        raise DataError(f"{dataset.name} has no rows of data.")
    frame = found.sample.frame
    return frame.take(np.argsort(frame.places)), found.rows if found.rows > SAMPLE_ROWS else None


def points_of(model: Model, sample: Frame, total: int | None, source: str) -> Points:
    design = model.design
    predicted = predict_frame(model, sample, design.variables, False)
    weights = evaluate(design.weights or "1", predicted.frame)
    usable = Errors.of(design, predicted.frame, predicted.predictions, weights)[1]
    if not usable.any():
        raise NoRows(f"No row of {source} has both a target and a prediction to draw.")
    frame = predicted.frame.where(usable)
    actual = evaluate(design.target, frame)
    return Points(frame, actual, predicted.predictions[usable], weights[usable], total)
