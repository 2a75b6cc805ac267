"""A bounded sample of a table's rows with their predictions, for plots."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from lrcli.core.arrays import Floats, hashed
from lrcli.data.dataset import Dataset
from lrcli.data.rows import Rows, every_row
from lrcli.design.arithmetic import evaluate
from lrcli.design.frame import Frame, Sample
from lrcli.errors import DataError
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


def sample_points(models: Sequence[Model], dataset: Dataset, seed: int) -> list[Points]:
    """For each model, the same bounded sample of the table."""
    found = dataset.reduce(partial(_draw_rows, seed), "Sampling", every_row)
    if found is None:
        raise DataError(f"{dataset.name} has no rows of data.")
    sample, points = found.sample.frame.take(np.argsort(found.sample.frame.places)), []
    for model in models:
        predicted = predict_frame(model, sample, model.design.variables, False)
        weights = evaluate(model.design.weights or "1", predicted.frame)
        usable = Errors.of(model, predicted, weights)[1]
        if not usable.any():
            raise DataError(f"No row of {dataset.name} has both a target and a prediction to draw.")
        frame = predicted.frame.where(usable)
        total = found.rows if found.rows > SAMPLE_ROWS else None
        actual = evaluate(model.design.target, frame)
        points.append(Points(frame, actual, predicted.predictions[usable], weights[usable], total))
    return points
