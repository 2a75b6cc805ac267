"""Blocks of predictions as one DataFrame."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from lrcli.core.arrays import Ints
from lrcli.workflows.predict import Predicted, Predictor

_CONVERTERS = {"number": pd.to_numeric, "date": partial(pd.to_datetime, format="ISO8601")}


def rows_of(blocks: Sequence[Predicted]) -> Ints:
    """Their positions in a table in memory."""
    return np.concatenate([np.empty(0, int), *(block.places - 1 for block in blocks)])


def predictions_frame(
    predictor: Predictor, blocks: Sequence[Predicted], frame: pd.DataFrame | None
) -> pd.DataFrame:
    """Columns that are passed through from `frame` keep their types."""
    layout, rows = predictor.layout, rows_of(blocks)

    def passed(at: int, name: str) -> Any:
        if frame is not None and name not in predictor.constants:
            return frame.iloc[rows, predictor.dataset.names.position(name)].array
        cells = [cell for block in blocks for cell in block.passed.columns[at].to_pylist()]
        kinds = {variable.name: variable.kind for variable in predictor.dataset.rule.variables}
        if predictor.spec.grid or name in predictor.constants:  # these were never text
            with suppress(ValueError, KeyError):
                return _CONVERTERS[kinds[name]](cells)
        return np.array(cells, object)

    numbers = np.hstack([np.empty((layout.numbers, 0)), *(block.numbers for block in blocks)])
    notes = [np.array(block.note_texts, object)[block.note_codes] for block in blocks]
    inputs = [passed(at, name) for at, name in enumerate(layout.kept)]
    columns = layout.picked([*inputs, *numbers, np.concatenate([np.empty(0, object), *notes])])
    labels = {} if frame is None else {str(label): label for label in frame.columns}
    headings = [labels.get(heading, heading) for heading in layout.headings]
    result = pd.DataFrame(dict(enumerate(columns))).set_axis(headings, axis=1)
    return result if frame is None else result.set_axis(frame.index[rows])
