"""Blocks of predictions as one DataFrame."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from lrcli.core.arrays import Ints
from lrcli.workflows.predict import Predicted, Predictor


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
        is_made_up = predictor.spec.grid or name in predictor.constants
        numbers = pd.to_numeric(cells, errors="coerce") if is_made_up else [np.nan]
        return np.array(cells, object) if np.isnan(numbers).any() else numbers

    numbers = np.hstack([np.empty((layout.numbers, 0)), *(block.numbers for block in blocks)])
    notes = [np.array(block.note_texts, object)[block.note_codes] for block in blocks]
    inputs = [passed(at, name) for at, name in enumerate(layout.kept)]
    columns = layout.picked([*inputs, *numbers, np.concatenate([np.empty(0, object), *notes])])
    result = pd.DataFrame(dict(enumerate(columns))).set_axis(layout.headings, axis=1)
    return result if frame is None else result.set_axis(frame.index[rows])
