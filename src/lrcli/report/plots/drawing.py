"""plot: saved models, and perhaps rows, as one figure."""

from lrcli.data.runner import Progress
from lrcli.notes import Notes
from lrcli.report.plots.canvas import image_format, styled
from lrcli.report.plots.curves import draw_formula
from lrcli.report.plots.kinds import KINDS, check_kind
from lrcli.spec.commands import PlotSpec
from lrcli.workflows.plot import subjects_for


def plot_image(spec: PlotSpec, path: str, progress: Progress) -> tuple[bytes, Notes]:
    """The image in the format of `path`, and the notes on reading its rows."""
    image_format(path)
    subjects, notes = subjects_for(spec, KINDS[spec.kind].reads_data, progress)
    kind = check_kind(spec, subjects)
    with styled():
        canvas = kind.draw(subjects, spec) if subjects else draw_formula(spec)
        return canvas.image(path, spec.title), notes
