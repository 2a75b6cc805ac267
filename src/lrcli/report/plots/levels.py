"""A fit at the levels of a category: its estimates, bars and points."""

from collections.abc import Sequence

import numpy as np

from lrcli.core.arrays import Floats, Ints, hashed
from lrcli.design.frame import Variable
from lrcli.errors import UsageError
from lrcli.report.plots.canvas import (
    line_style,
)
from lrcli.report.plots.layers import Layer, Panel, lines_of, x_axis
from lrcli.workflows.plot_data import (
    level_codes,
    levels_of,
    typical_rows,
)

MOST_LEVELS = 40


def draw_levels(
    panel: Panel, layer: Layer, along: Variable, split: Variable | None, layers: Sequence[Layer]
) -> None:
    if idle := panel.spec.given("truth", "range"):
        raise UsageError(f"{idle[0]} needs a number on the x axis, and {along.name} is a category.")
    canvas, axes, model = panel.canvas, panel.axes, layer.model
    levels = levels_of(along)
    shared = levels_of(x_axis(layers[0].design, panel.spec))[:MOST_LEVELS]
    places = np.array([shared.index(level) if level in shared else np.nan for level in levels])
    if len(levels) > len(shared):
        canvas.footnote(f"The first {len(shared)} of {len(levels):,} levels.")
    panel.xs.append(np.array([-0.5, len(shared) - 0.5]))
    lines = lines_of(layer, split, len(levels))
    count = len(lines) if split else len(layers)

    def beside(turn: Ints | int) -> Floats:
        return np.asarray(0.7 * ((turn + 0.5) / count - 0.5))

    if (points := layer.points) and layer.shows_points:
        is_shared = not (split or layer.is_group)
        offsets = (
            0 if is_shared else beside(level_codes(split, points.frame) if split else layer.turn)
        )
        jitter = (hashed(points.frame.places, 0) - 0.5) * 0.4 / (1 if is_shared else count)
        panel.scatter(
            layer,
            places[level_codes(along, points.frame)] + offsets + jitter,
            [along, *filter(None, [split])],
            split,
        )
    for label, turn, level in lines if model or split else ():
        style = {"color": line_style(turn)["color"], "zorder": 6}
        x = places + beside(turn)
        if model is None:
            canvas.line(axes, [], [], label, marker="o", linestyle="", **style)
            continue
        frame = typical_rows(layer.design, {along: np.arange(len(levels)), **level})
        panel.anchors.append(means := model.typical(frame))
        canvas.line(
            axes,
            x,
            panel.drawn(means),
            label,
            marker="D",
            markersize=7,
            markeredgecolor="white",
            linestyle="",
            **style,
        )
        if (margins := panel.margins(model, frame)) is not None:
            panel.curves += (ends := [means - margins, means + margins])
            axes.vlines(x, *map(panel.drawn, ends), linewidth=2.4, **style)
            canvas.footnote(f"Bars are {panel.interval_name} intervals.")
