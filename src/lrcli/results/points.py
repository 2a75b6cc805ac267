"""A bounded sample of a table's rows with their predictions, for plots."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from lrcli.core.arrays import Floats, hashed
from lrcli.core.influence import Influence
from lrcli.data.dataset import Dataset
from lrcli.data.rows import Rows, every_row
from lrcli.design.arithmetic import evaluate
from lrcli.design.frame import Frame, Sample, joined
from lrcli.errors import NoRows
from lrcli.results.influence import influence_of
from lrcli.results.model import Model
from lrcli.results.predicting import Errors, Predictions, predict_frame

SAMPLE_ROWS = 5000
_INFLUENTIAL_ROWS = 10


@dataclass(frozen=True)
class Points:
    """Rows that have both a target and a prediction."""

    frame: Frame
    actual: Floats
    predicted: Floats
    weights: Floats
    influence: Influence
    sampled_from: int | None  # the table's rows, if these are only some


@dataclass
class _Drawn:
    samples: list[Sample]  # at random, and then the most influential for each model
    rows: int

    def merge(self, later: "_Drawn") -> "_Drawn":
        return _Drawn(
            [a.merge(b) for a, b in zip(self.samples, later.samples)], self.rows + later.rows
        )


def _draw_rows(seed: int, models: Sequence[Model], rows: Rows) -> _Drawn:
    samples = [Sample.of(rows.frame, hashed(rows.numbers, seed), SAMPLE_ROWS)]
    for model in models:
        predicted = predict_frame(model, rows.frame, model.design.variables, False)
        residuals, influence = influence_of(model, predicted)
        for scores in (influence.cooks_d, np.abs(residuals), influence.leverages):
            samples.append(Sample.of(rows.frame, -np.nan_to_num(scores), _INFLUENTIAL_ROWS))
    return _Drawn(samples, len(rows))


def sample_rows(
    dataset: Dataset, seed: int, models: Sequence[Model] = ()
) -> tuple[Frame, int | None]:
    """A bounded sample in the table's order, with the rows that weigh most on these models.

    Then the table's rows, if these are only some.
    """
    found = dataset.reduce(partial(_draw_rows, seed, models), "Sampling", every_row)
    frame = joined([sample.frame for sample in found.samples])
    distinct = np.unique(frame.places, return_index=True)[1]
    return frame.take(distinct), found.rows if found.rows > SAMPLE_ROWS else None


def points_of(model: Model, sample: Frame, total: int | None, source: str) -> Points:
    design = model.design
    predicted = predict_frame(model, sample, design.variables, False)
    weights = evaluate(design.weights or "1", predicted.frame)
    usable = Errors.of(design, predicted.frame, predicted.predictions, weights)[1]
    if not usable.any():
        raise NoRows(f"No row of {source} has both a target and a prediction to draw.")
    frame = predicted.frame.where(usable)
    actual = evaluate(design.target, frame)
    predicted = Predictions(frame, predicted.predictions[usable], None, [])
    influence = influence_of(model, predicted)[1]
    return Points(frame, actual, predicted.predictions, weights[usable], influence, total)
