"""fit --plots: every figure that suits the fit."""

import os

from lrcli.errors import DataError
from lrcli.io.output import check_outputs, write_bytes
from lrcli.report.plots.canvas import styled
from lrcli.report.plots.kinds import KINDS, routine_kinds
from lrcli.results.fits import FitResult
from lrcli.spec.commands import FitSpec, PlotSpec
from lrcli.workflows.plot_data import Subject


def write_routine_plots(result: FitResult, spec: FitSpec, folder: str) -> None:
    (fitted,) = result.fits
    model, settings = fitted.model, PlotSpec(level=spec.level)
    paths = {name: os.path.join(folder, f"{name}.png") for name in routine_kinds(model)}
    with styled():
        subject = Subject("model", model, fitted.points)
        images = {
            path: KINDS[name].draw([subject], settings).image(path) for name, path in paths.items()
        }
    try:
        os.makedirs(folder, exist_ok=True)
    except OSError as error:
        raise DataError(f"Cannot make the folder {folder}: {error.strerror}.") from None
    check_outputs(images, [*spec.data, spec.test])
    for path, image in images.items():
        write_bytes(path, image)
    result.notes.add(f"Drew {', '.join(paths)} in {folder}.")
