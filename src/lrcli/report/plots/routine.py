"""fit --plots: every figure that suits the fit."""

import os

from lrcli.errors import DataError
from lrcli.io.output import check_outputs, write_bytes
from lrcli.report.plots.canvas import styled
from lrcli.report.plots.kinds import KINDS, routine_kinds
from lrcli.results.fits import FitResult, FittedGroups, FittedModel
from lrcli.spec.commands import FitSpec, PlotSpec
from lrcli.workflows.plot_data import Subject


def write_routine_plots(result: FitResult, spec: FitSpec, folder: str) -> None:
    subjects = [subject for fit in result.fits for subject in _subjects(fit)]
    targets = {
        (s.model.design.target, *(v.name for v in s.model.design.features[:1])) for s in subjects
    }
    settings = PlotSpec(level=spec.level, panels=len(targets) > 1)
    suited = [routine_kinds(subject.model) for subject in subjects]
    names = [name for name in suited[0] if all(name in own for own in suited)]
    paths = {name: os.path.join(folder, f"{name}.png") for name in names}
    with styled():
        images = {
            path: KINDS[name].draw(subjects, settings).image(path) for name, path in paths.items()
        }
    try:
        os.makedirs(folder, exist_ok=True)
    except OSError as error:
        raise DataError(f"Cannot make the folder {folder}: {error.strerror}.") from None
    check_outputs(images, [*spec.data, spec.test])
    for path, image in images.items():
        write_bytes(path, image)
    result.notes.add(f"Drew {', '.join(paths)} in {folder}.")


def _subjects(fit: FittedModel | FittedGroups) -> list[Subject]:
    if isinstance(fit, FittedModel):
        return [Subject(fit.model.label or "model", fit.model, fit.points)]
    return [Subject(fit.model.name(at), f.model, f.points, at) for at, f in sorted(fit.own.items())]
