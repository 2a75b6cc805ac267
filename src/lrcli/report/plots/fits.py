"""The fit through its points: curves along a number, or estimates at the levels of a category."""

from collections.abc import Sequence

import numpy as np

from lrcli.design.arithmetic import logged_column
from lrcli.design.design import Design
from lrcli.design.frame import Variable
from lrcli.errors import UsageError
from lrcli.formula.expression import columns_in
from lrcli.formula.terms import expressions_in
from lrcli.report.equation import equation
from lrcli.report.plots.canvas import (
    Canvas,
    frame_x,
    label_axes,
    literal,
    log_axis,
)
from lrcli.report.plots.curves import draw_curves
from lrcli.report.plots.layers import Layer, Panel, is_bayes, x_axis
from lrcli.report.plots.levels import MOST_LEVELS, draw_levels
from lrcli.report.plots.sweep import Sweep, holds_others, note_held
from lrcli.results.points import Points
from lrcli.spec.plot import PlotSpec
from lrcli.workflows.plot_data import (
    Subject,
    drawable,
    feature_named,
    levels_of,
)

_MOST_LINES = 12


def draw_data(design: Design, points: Points, spec: PlotSpec) -> Canvas:
    if not drawable(design):
        raise UsageError("The data needs a feature to be drawn along, as in -f 'y ~ x'.")
    return _draw([[Layer(design, None, points, "", 0, True)]], [""], spec)


def draw_fit(subjects: Sequence[Subject], spec: PlotSpec) -> Canvas:
    if spec.panels or len(subjects) == 1:
        layers = [
            [Layer(s.model.design, s.model, s.points, "", 0, True, s.group is not None)]
            for s in subjects
        ]
        return _draw(
            layers,
            [s.label if spec.panels else equation(s.model, 4, 60) or "" for s in subjects],
            spec,
        )
    if len({x_axis(s.model.design, spec).name for s in subjects}) > 1:
        raise UsageError("These models differ in their x axis. Give --panels, or --along.")
    together = [
        Layer(
            s.model.design,
            s.model,
            s.points,
            s.label,
            at,
            at == 0 or s.group is not None,
            s.group is not None,
        )
        for at, s in enumerate(subjects)
    ]
    return _draw([together], [""], spec)


def _split(layer: Layer, along: Variable, spec: PlotSpec) -> Variable | None:
    """The category with a colour for each level: by choice, one that changes the curve."""
    design = layer.design
    able = [
        v
        for v in drawable(design)
        if not v.is_numeric and v != along and 1 < len(levels_of(v)) <= _MOST_LINES
    ]
    if spec.lines not in (None, "none"):
        if layer.label:
            raise UsageError("--lines colours the levels of one model. Give --panels.")
        return feature_named(able, spec.lines or "", "--lines")
    if layer.model and layer.model.method.lasso:  # the levels of one that it zeroed share a line
        pairs = zip(design.columns, layer.model.coefficients)
        used = {name for column, row in pairs if row.estimate for name in column.term.categories}
        able = [variable for variable in able if variable.name in used]
    crossed = {
        n
        for t in design.terms
        if along.name in (*t.categories, *columns_in(*expressions_in([t.factors])))
        for n in t.categories
    }
    return (
        None
        if layer.label or spec.lines
        else max(able, key=lambda v: v.name in crossed, default=None)
    )


def _draw(by_panel: Sequence[Sequence[Layer]], titles: Sequence[str], spec: PlotSpec) -> Canvas:
    canvas = Canvas(len(by_panel))
    panels = [
        Panel(canvas, axes, spec, layers[0].design.target, is_bayes(layers[0].model))
        for axes, layers in zip(canvas.axes, by_panel)
    ]
    for panel, layers, title in zip(panels, by_panel, titles):
        along = x_axis(layers[0].design, spec)
        design = layers[0].design
        is_log = along.is_numeric and all(_is_logged(layer, along, spec) for layer in layers)
        for layer in layers:
            own = x_axis(layer.design, spec)
            split = _split(layer, own, spec)
            if own.is_numeric:
                draw_curves(panel, layer, Sweep(layer.design, spec, layer.points, is_log), split)
            else:
                draw_levels(panel, layer, own, split, layers)
            shown = [own, *filter(None, [split])]
            if layer.model:
                moves = bool(layers[0].points) and holds_others(design, shown)
                note_held(canvas, layer.design, shown, moves)
            elif holds_others(design, shown):
                canvas.footnote(
                    "Other features are not shown; --along and --lines pick among them."
                )
        x = np.sort(np.concatenate(panel.xs))
        if is_log:
            log_axis(panel.axes, "x", x[0], x[-1])
        frame_x(panel.axes, x)
        label_axes(
            panel.axes, along, panel.logged[1] if panel.logged else design.target_name, title
        )
        if not along.is_numeric:
            names = [literal(level, 18) for level in levels_of(along)[:MOST_LEVELS]]
            is_crowded = max(map(len, names)) * len(names) > 9 * canvas.width / len(panels[:3])
            slant = {"rotation": 45, "ha": "right"} if len(names) < 20 else {"rotation": 90}
            panel.axes.set_xticks(range(len(names)), names, **(slant if is_crowded else {}))
    is_one_scale = len({panel.target for panel in panels}) == 1 and not by_panel[0][0].is_group
    for panel in panels:
        panel.set_limits(
            [c for own in panels for c in own.curves] if is_one_scale else panel.curves
        )
    return canvas


def _is_logged(layer: Layer, along: Variable, spec: PlotSpec) -> bool:
    """Whether the model reads the feature only through its log."""
    readers = [
        e
        for e in expressions_in(t.factors for t in layer.design.terms)
        if along.name in columns_in(e)
    ]
    values = [
        along.low,
        *(spec.range or ()),
        *(layer.points.frame.number(along.name) if layer.points else ()),
    ]
    return all(map(logged_column, readers)) and min(values) > 0
