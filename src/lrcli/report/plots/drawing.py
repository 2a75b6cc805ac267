"""plot: saved models, and perhaps rows, as one figure."""

from collections.abc import Sequence

from matplotlib.figure import Figure

from lrcli.data.runner import Progress, no_progress
from lrcli.notes import Notes
from lrcli.report.plots.basis import draw_formula
from lrcli.report.plots.canvas import image_format, styled
from lrcli.report.plots.fits import draw_data
from lrcli.report.plots.kinds import KINDS, check_kind
from lrcli.results.groups import Saved
from lrcli.spec.plot import PlotSpec
from lrcli.workflows.plot import data_alone, subjects_for
from lrcli.workflows.plot_data import with_shared_axis


def plot_figure(
    models: Sequence[Saved], spec: PlotSpec, path: str, progress: Progress = no_progress
) -> tuple[Figure, bytes, Notes]:
    """With its image in the format of `path`, and the notes on reading its rows."""
    image_format(path)
    subjects, notes = subjects_for(models, spec, KINDS[spec.kind].reads_data, progress)
    subjects = with_shared_axis(subjects) if spec.kind == "fit" else subjects
    kind = check_kind(spec, subjects)
    if spec.data and not kind.reads_data and all(subject.group is None for subject in subjects):
        notes.add(f"--data does nothing here, since --kind {spec.kind} draws no rows.")
    with styled():
        if subjects:
            canvas = kind.figure(subjects, spec)
        elif spec.kind == "basis":
            canvas = draw_formula(spec)
        else:
            design, points, notes = data_alone(spec, progress)
            canvas = draw_data(design, points, spec)
        canvas.restyle(spec)
        return canvas.figure, canvas.image(path, spec.title), notes
