"""Draw saved models: their fits, diagnostics, descent or bases."""

import os
from dataclasses import replace
from typing import TYPE_CHECKING

from lrcli.io.output import check_outputs, write_bytes
from lrcli.report.messages import progress_bar, show_notes
from lrcli.spec.commands import PlotSpec

if TYPE_CHECKING:
    from lrcli.report.plots.canvas import Canvas

SPEC = PlotSpec
EXAMPLES = (
    "lrcli plot model.json --data rows.csv --kind residuals -o residuals.png",
    "lrcli plot d1.json d8.json --data rows.csv --truth 'x^2' --panels -o fits.svg",
    "lrcli plot model.json --kind cost --alpha 0.01,0.1,1 -o rates.png",
    "lrcli plot --kind basis -f '0 + rbf(x, centers=5)' --range 0,10 -o rbf.pdf",
)


def run(spec: PlotSpec, config: str | None) -> None:
    from lrcli.report.plots.canvas import image_format, styled

    assert spec.output is not None
    image_format(spec.output)
    check_outputs([spec.output], [*spec.model, *spec.data, config])
    with styled():
        write_bytes(spec.output, draw(spec).image(spec.output, spec.title))


def draw(spec: PlotSpec) -> "Canvas":
    from lrcli.io.model_file import load_model
    from lrcli.report.plots.curves import draw_formula
    from lrcli.report.plots.kinds import check_kind
    from lrcli.workflows.plot import points_for
    from lrcli.workflows.plot_data import Subject

    stems = [os.path.splitext(os.path.basename(path))[0] for path in spec.model]
    labels = stems if len(set(stems)) == len(stems) else spec.model
    subjects = [Subject(label, load_model(path)) for label, path in zip(labels, spec.model)]
    kind = check_kind(spec, subjects)
    if not subjects:
        return draw_formula(spec)
    if spec.data and kind.reads_data:
        models = [subject.model for subject in subjects]
        with progress_bar(spec.quiet) as progress:
            samples, notes = points_for(models, spec, progress)
        show_notes(notes, spec.quiet)
        subjects = [replace(subject, points=points) for subject, points in zip(subjects, samples)]
    return kind.draw(subjects, spec)
