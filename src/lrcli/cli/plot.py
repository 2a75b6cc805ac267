"""Draw saved models: their fits, diagnostics, descent or bases."""

from lrcli.io.output import check_outputs, write_bytes
from lrcli.report.messages import progress_bar, show_notes
from lrcli.spec.plot import PlotSpec

SPEC = PlotSpec
EXAMPLES = (
    "lrcli plot model.json --data rows.csv --kind residuals -o residuals.png",
    "lrcli plot d1.json d8.json --data rows.csv --truth 'x^2' --panels -o fits.svg",
    "lrcli plot model.json --kind cost --alpha 0.01,0.1,1 -o rates.png",
    "lrcli plot --kind basis -f '0 + rbf(x, centers=5)' --range 0,10 -o rbf.pdf",
)


def run(spec: PlotSpec, config: str | None) -> None:
    from lrcli.report.plots.drawing import plot_figure
    from lrcli.results.model_file import load_labelled

    assert spec.output is not None
    check_outputs([spec.output], [*spec.model, *spec.data, config])
    with progress_bar(spec.quiet) as progress:
        _, image, notes = plot_figure(load_labelled(spec.model), spec, spec.output, progress)
    write_bytes(spec.output, image)
    show_notes(notes, spec.quiet)
