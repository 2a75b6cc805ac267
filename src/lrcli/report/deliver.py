"""Running fit and writing the files that it asks for, from the command line and Python alike."""

from typing import Any

from lrcli.data.runner import Progress, no_progress
from lrcli.io.output import check_outputs
from lrcli.results.fits import FitResult
from lrcli.spec.commands import FitSpec
from lrcli.workflows.fit import fit


def fit_and_save(
    spec: FitSpec,
    data: Any = None,
    progress: Progress = no_progress,
    config: str | None = None,
    prints: bool = False,
) -> FitResult:
    check_outputs([spec.output, "-" if prints else None], [*spec.data, spec.test, config])
    result = fit(spec, data, progress)
    if spec.plots:
        from lrcli.report.plots.routine import write_routine_plots

        write_routine_plots(result, spec, spec.plots)
    if spec.output:
        from lrcli.results.model_file import save_models

        save_models([fitted.model for fitted in result.fits], spec.output)
    return result
