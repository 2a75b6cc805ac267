"""plot: saved models, and perhaps rows, as one figure."""

import os
from dataclasses import replace

from lrcli.data.runner import Progress
from lrcli.notes import Notes
from lrcli.report.plots.canvas import image_format, styled
from lrcli.report.plots.curves import draw_formula
from lrcli.report.plots.kinds import check_kind
from lrcli.results.model_file import load_model
from lrcli.spec.commands import PlotSpec
from lrcli.workflows.plot import points_for
from lrcli.workflows.plot_data import Subject


def plot_image(spec: PlotSpec, path: str, progress: Progress) -> tuple[bytes, Notes]:
    """The image in the format of `path`, and the notes on reading its rows."""
    image_format(path)
    stems = [os.path.splitext(os.path.basename(model))[0] for model in spec.model]
    labels = stems if len(set(stems)) == len(stems) else spec.model
    subjects = [Subject(label, load_model(model)) for label, model in zip(labels, spec.model)]
    kind, notes = check_kind(spec, subjects), Notes()
    if subjects and spec.data and kind.reads_data:
        samples, notes = points_for([subject.model for subject in subjects], spec, progress)
        subjects = [replace(subject, points=points) for subject, points in zip(subjects, samples)]
    with styled():
        canvas = kind.draw(subjects, spec) if subjects else draw_formula(spec)
        return canvas.image(path, spec.title), notes
