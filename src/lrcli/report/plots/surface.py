"""The fit as a surface over two features."""

from collections.abc import Sequence

import numpy as np

from lrcli.errors import UsageError
from lrcli.report.plots.canvas import COLOURS, POINTS, Canvas, literal
from lrcli.report.plots.sweep import holds_others, note_held
from lrcli.spec.plot import PlotSpec
from lrcli.workflows.plot_data import (
    Subject,
    drawable,
    feature_named,
    partial_residuals,
    typical_rows,
)

_MESH = 33
_STEMMED_POINTS = 100


def draw_surface(subjects: Sequence[Subject], spec: PlotSpec) -> Canvas:
    columns = min(len(subjects), 3)
    canvas = Canvas(
        0, columns, rows := -(-len(subjects) // columns), height=6.0 if columns == 1 else 4.6 * rows
    )
    for at, subject in enumerate(subjects):
        model, points, design = subject.model, subject.points, subject.model.design
        numeric = [variable for variable in drawable(design) if variable.is_numeric]
        asked = [feature_named(numeric, name, "--along") for name in spec.along]
        pair = list(dict.fromkeys([*asked, *numeric]))[:2]
        if len(set(asked)) < len(asked):
            raise UsageError("--along needs two different features.")
        left, right = spec.range or (pair[0].low, pair[0].high)
        x, y = np.meshgrid(
            np.linspace(left, right, _MESH), np.linspace(pair[1].low, pair[1].high, _MESH)
        )
        over = typical_rows(design, dict(zip(pair, (x.ravel(), y.ravel()))))
        axes = canvas.add_axes(at, projection="3d", computed_zorder=False)
        heights = model.typical(over).reshape(x.shape)
        axes.plot_surface(x, y, heights, color=COLOURS[5], alpha=0.4, linewidth=0, shade=False)
        axes.plot_wireframe(x, y, heights, rstride=4, cstride=4, color=COLOURS[0], linewidth=0.6)
        if points:
            z = (
                partial_residuals(model, points, pair)
                if holds_others(design, pair)
                else points.actual
            )
            across, deep = (points.frame.number(variable.name) for variable in pair)
            is_few = len(z) <= _STEMMED_POINTS
            axes.scatter(
                across,
                deep,
                z,
                s=18 if is_few else 9,
                color=POINTS,
                alpha=0.9 if is_few else 0.7 if len(z) < 1500 else 0.35,
                linewidths=0,
                zorder=5,
            )
            feet = z - points.actual + points.predicted
            for own in zip(across, deep, z, feet) if is_few else ():
                axes.plot(
                    [own[0]] * 2, [own[1]] * 2, own[2:], color=COLOURS[1], linewidth=0.9, zorder=4
                )
            if is_few:
                canvas.footnote("A stem joins each point to the surface.")
            canvas.note_sample(points)
        note_held(canvas, design, pair, moves_points=bool(points))
        axes.set(
            xlabel=literal(pair[0].name, 30),
            ylabel=literal(pair[1].name, 30),
            zlabel=literal(design.target_name, 30),
        )
        axes.set_title(literal(subject.label, 44) if len(subjects) > 1 else "")
        axes.locator_params(nbins=5)
        axes.view_init(elev=22, azim=-125)
        axes.set_box_aspect(None, zoom=0.9)
    return canvas
