"""plot: the rows to draw beside saved models."""

from collections.abc import Sequence
from contextlib import closing

import numpy as np

from lrcli.data.dataset import Dataset
from lrcli.data.new_data import read_as_saved
from lrcli.data.runner import Progress, Runner
from lrcli.errors import UsageError
from lrcli.notes import Notes
from lrcli.results.model import Model
from lrcli.results.points import Points, sample_points
from lrcli.spec.commands import PlotSpec
from lrcli.text import quoted


def points_for(
    models: Sequence[Model], spec: PlotSpec, progress: Progress
) -> tuple[list[Points], Notes]:
    """The same rows for every model, and the notes on reading them."""
    variables = {
        (v.name, v.has_levels): v for model in models[::-1] for v in model.design.variables
    }
    for variable in (v for model in models for v in model.design.variables):
        if not variable.has_levels and variable.unit != variables[variable.name, False].unit:
            raise UsageError(
                f"The models read {quoted(variable.name)} in different units. Plot them apart."
            )
    runner = Runner(spec.threads, progress)
    with (
        np.errstate(all="ignore"),
        closing(Dataset(spec.data, spec, runner, [*variables.values()])) as dataset,
    ):
        read_as_saved(dataset, variables.values())
        return dataset.settled(lambda: sample_points(models, dataset, spec.seed)), dataset.notes
