"""fit --plots and --report: every figure that suits the fit."""

import os
from collections.abc import Mapping
from dataclasses import replace

from lrcli.errors import DataError
from lrcli.io.output import check_outputs, write_bytes
from lrcli.report.document import Picture
from lrcli.report.plots.canvas import styled
from lrcli.report.plots.kinds import KINDS, differ_in_target, routine_kinds
from lrcli.results.fits import FitResult, FittedGroups, FittedModel
from lrcli.spec.fit import FitSpec
from lrcli.spec.plot import PlotSpec
from lrcli.workflows.plot_data import MOST_PANELS, Subject, drawable, model_names


def routine_pictures(result: FitResult, spec: FitSpec) -> dict[str, Picture]:
    """By kind. One that suits only some of several models shows those."""
    subjects = [subject for fit in result.fits for subject in _subjects(fit)]
    pictures = {}
    if all(s.group is None for s in subjects) and (
        names := model_names([s.model for s in subjects])
    ):
        subjects = [replace(subject, label=name) for subject, name in zip(subjects, names)]
    for name, kind in KINDS.items():
        own = [subject for subject in subjects if name in routine_kinds(subject.model)]
        x_axes = {v.name for subject in own for v in drawable(subject.model.design)[:1]}
        needs_panels = differ_in_target(own) or (name == "fit" and len(x_axes) > 1)
        per_subject = {"residuals": 4 * needs_panels, "basis": 2}.get(name, 1)
        if own and len(own) * per_subject <= MOST_PANELS:
            with styled():
                canvas = kind.draw(own, PlotSpec(level=spec.level, panels=needs_panels))
                pictures[name] = Picture(kind.title, canvas.image("-"))
    return pictures


def write_pictures(
    pictures: Mapping[str, Picture], result: FitResult, spec: FitSpec, folder: str
) -> None:
    try:
        os.makedirs(folder, exist_ok=True)
    except OSError as error:
        raise DataError(f"Cannot make the folder {folder}: {error.strerror}.") from None
    images = {
        os.path.join(folder, f"{name}.png"): picture.png for name, picture in pictures.items()
    }
    check_outputs(images, [*spec.data, spec.test])
    for path, image in images.items():
        write_bytes(path, image)
    result.notes.add(f"Drew {', '.join(pictures)} in {folder}.")


def _subjects(fit: FittedModel | FittedGroups) -> list[Subject]:
    if isinstance(fit, FittedModel):
        return [Subject(fit.model.label or "model", fit.model, fit.points)]
    return [Subject(fit.model.name(at), f.model, f.points, at) for at, f in sorted(fit.own.items())]
