"""Running fit and writing the files that it asks for, from the command line and Python alike."""

from lrcli.data.runner import Progress, no_progress
from lrcli.io.output import check_outputs
from lrcli.report.document import Picture
from lrcli.report.fits.one import Shown
from lrcli.report.fits.whole import fit_report
from lrcli.results.fits import FitResult
from lrcli.spec.fit import FitSpec
from lrcli.workflows.fit import fit


def fit_and_save(
    spec: FitSpec,
    progress: Progress = no_progress,
    config: str | None = None,
    prints: bool = False,
) -> FitResult:
    check_outputs(
        [spec.output, spec.report, "-" if prints else None], [*spec.data, spec.test, config]
    )
    result = fit(spec, progress)
    pictures: list[Picture] = []
    if spec.draws:
        from lrcli.report.plots.routine import routine_pictures, write_pictures

        by_kind = routine_pictures(result, spec)
        pictures = list(by_kind.values())
        if spec.plots:
            write_pictures(by_kind, result, spec, spec.plots)
    if spec.report and spec.report_format:
        fit_report(result, Shown(spec.details, checks=True), pictures).write(
            spec.report, spec.report_format
        )
    if spec.output:
        from lrcli.results.model_file import save_models

        save_models([fitted.model for fitted in result.fits], spec.output)
    return result
