"""biasvar: noise, bias² and variance of each model in a sweep."""

import numpy as np

from lrcli.data.runner import Progress, no_progress
from lrcli.errors import DataError
from lrcli.spec.commands import BiasvarSpec
from lrcli.workflows.sweeps.resampled import resampled
from lrcli.workflows.sweeps.results import BiasvarResult
from lrcli.workflows.sweeps.simulated import simulated


def biasvar(spec: BiasvarSpec, progress: Progress = no_progress) -> BiasvarResult:
    with np.errstate(all="ignore"):
        result = resampled(spec, progress) if spec.data else simulated(spec, progress)
    for model in result.models:
        if not np.isfinite(model.expected_loss):
            raise DataError(f"The fits of {model.label} overflow. Use a simpler model, or --ridge.")
    return result
