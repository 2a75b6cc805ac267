"""A fit along a number: its curves, bands and points."""

import numpy as np

from lrcli.design.frame import Variable
from lrcli.report.plots.canvas import (
    POINTS,
    TRUTH,
    line_style,
)
from lrcli.report.plots.layers import Layer, Panel, is_bayes, lines_of
from lrcli.report.plots.sweep import Sweep
from lrcli.workflows.plot_data import (
    typical_rows,
)

_MOST_BANDS = 4
_DRAWS = 5


def draw_curves(panel: Panel, layer: Layer, sweep: Sweep, split: Variable | None) -> None:
    canvas, axes, model, x = panel.canvas, panel.axes, layer.model, sweep.x
    panel.xs.append(x)
    if layer.points and layer.shows_points:
        panel.scatter(
            layer,
            layer.points.frame.number(sweep.along.name),
            [sweep.along, *filter(None, [split])],
            split,
        )
    if panel.spec.truth and not layer.turn:
        panel.anchors.append(sweep.truth(panel.spec.truth))
        canvas.line(axes, x, panel.drawn(panel.anchors[-1]), "truth", **TRUTH)
    if model and not layer.turn and sweep.along.kind == "date":
        _mark_end_of_training(panel, sweep)
    lines = lines_of(layer, split, len(x))
    has_bands = panel.spec.given("interval") or (not layer.label and len(lines) <= _MOST_BANDS)
    for label, turn, level in lines:
        style = line_style(turn)
        if model is None:
            if split:
                canvas.line(axes, [], [], label, color=style["color"], marker="o", linestyle="")
            continue
        frame = typical_rows(layer.design, {sweep.along: x, **level})
        panel.curves.append(curve := model.typical(frame))
        canvas.line(axes, x, panel.drawn(curve), label, **style)
        if not has_bands or (margins := panel.margins(model, frame)) is None:
            continue
        if (
            layer.points
            and np.nanmedian(margins) > np.ptp(layer.points.actual)
            and not panel.spec.given("interval")
        ):
            canvas.footnote(
                f"A {panel.interval_name} band that is wider than the data is not drawn."
            )
            continue
        if is_bayes(model) and model.uncertainty and len(lines) == 1:
            draws = np.random.default_rng(panel.spec.seed).normal(size=(len(model.working), _DRAWS))
            curves = (
                curve[:, None] + layer.design.working_rows(frame) @ model.uncertainty.factor @ draws
            )
            drawn = axes.plot(
                x, panel.drawn(curves), color=style["color"], linewidth=0.7, alpha=0.6
            )
            canvas.key("posterior draws", drawn[0])
        panel.curves += (edges := [curve - margins, curve + margins])
        band = axes.fill_between(
            x, *map(panel.drawn, edges), color=style["color"], alpha=0.16, linewidth=0
        )
        if len(lines) > 1 or layer.label:
            canvas.footnote(f"Bands are {panel.interval_name} intervals.")
        else:
            canvas.key(f"{panel.interval_name} band", band)


def _mark_end_of_training(panel: Panel, sweep: Sweep) -> None:
    end, x = sweep.along.high, sweep.x
    if x[0] < end < x[-1] - 0.04 * (x[-1] - x[0]):
        line = panel.axes.axvline(end, color=POINTS, linestyle=":", linewidth=1.4)
        panel.canvas.key("end of the training rows", line)
