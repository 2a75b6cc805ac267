"""Plots along one feature: the fitted curve, and the basis functions behind it."""

from collections.abc import Sequence

import numpy as np

from lrcli.core.arrays import Floats
from lrcli.core.distributions import t_quantile
from lrcli.design.arithmetic import evaluate
from lrcli.design.design import Design
from lrcli.design.frame import Frame, Variable
from lrcli.errors import DataError, UsageError
from lrcli.formula.expression import columns_in, parse_expression
from lrcli.formula.names import ColumnNames
from lrcli.formula.terms import number_columns
from lrcli.formula.tree import spelled
from lrcli.report.plots.canvas import (
    COLOURS,
    POINTS,
    TRUTH,
    Axes,
    Canvas,
    frame_x,
    label_axes,
    line_style,
    tame_limits,
)
from lrcli.results.points import Points
from lrcli.spec.commands import PlotSpec
from lrcli.text import listed
from lrcli.workflows.plot_data import (
    CURVE_POINTS,
    Subject,
    axis_variable,
    design_for_formula,
    typical_rows,
)

_NAMED_FUNCTIONS = 12


def note_sample(canvas: Canvas, points: Points) -> None:
    if points.sampled_from:
        canvas.footnote(
            f"A random sample of {len(points.actual):,} of the {points.sampled_from:,} rows."
        )


class Sweep:
    """One model's rows along the x axis, with its other features held typical."""

    def __init__(self, design: Design, spec: PlotSpec, points: Points | None = None) -> None:
        along = axis_variable(design, spec.along)
        assert along is not None
        self.design, self.points = design, points
        self.along: Variable = along
        seen = [along.low, along.high, *(points.frame.number(along.name) if points else ())]
        margin = 0.03 * np.ptp(seen) or 1.0
        low, high = spec.range or (min(seen) - margin, max(seen) + margin)
        self.x: Floats = np.linspace(low, high, CURVE_POINTS)
        self.frame: Frame = typical_rows(design, along.name, self.x)
        self.rows = design.working_rows(self.frame)

    def draw_setting(
        self, canvas: Canvas, axes: Axes, spec: PlotSpec, title: str = "", colour: str | None = None
    ) -> list[Floats]:
        """The points, the truth and the labels. Returns the values that must stay in view."""
        anchors = []
        if self.points:
            x = self.points.frame.number(self.along.name)
            canvas.scatter(axes, x, self.points.actual, "" if colour else "data", colour or POINTS)
            anchors.append(self.points.actual[(x >= self.x[0]) & (x <= self.x[-1])])
            note_sample(canvas, self.points)
        if spec.truth:
            anchors.append(self._truth(spec.truth))
            canvas.line(axes, self.x, anchors[-1], "truth", **TRUTH)
        self.frame_axes(canvas, axes, self.design.target_name, title)
        return anchors

    def frame_axes(self, canvas: Canvas, axes: Axes, y: str, title: str) -> None:
        if len(self.design.features) > 1:
            canvas.footnote("The other features are held at their mean or commonest level.")
        frame_x(axes, self.x)
        label_axes(axes, self.along, y, title)

    def _truth(self, text: str) -> Floats:
        names = ColumnNames(list(self.frame.positions), "The model")
        values = evaluate(spelled(parse_expression(text, names)), self.frame)
        if not np.isfinite(values).any():
            raise DataError(
                "--truth is undefined all along the x axis. Give a --range on which it is defined."
            )
        return values


def draw_fit(subjects: Sequence[Subject], spec: PlotSpec) -> Canvas:
    sweeps = [Sweep(subject.model.design, spec, subject.points) for subject in subjects]
    settings = {(sweep.along.name, sweep.design.target) for sweep in sweeps}
    if len(settings) > 1 and not spec.panels:
        raise UsageError(
            "These models differ in their target or x axis. Give --panels, or --along."
        )
    canvas = Canvas(len(subjects) if spec.panels else 1)
    is_one_scale = len(settings) == 1 and not (spec.panels and subjects[0].group is not None)
    anchors, curves, bands = [], [], []
    for at, (subject, sweep) in enumerate(zip(subjects, sweeps)):
        axes, model = canvas.axes[at if spec.panels else 0], subject.model
        alone = spec.panels or len(subjects) == 1
        style = line_style(0 if alone else at)
        if alone or at == 0 or subject.group is not None:
            colour = None if alone or subject.group is None else style["color"]
            anchors.append(
                sweep.draw_setting(canvas, axes, spec, subject.label if spec.panels else "", colour)
            )
        curves.append(sweep.rows @ model.working)
        canvas.line(axes, sweep.x, curves[-1], "fit" if alone else subject.label, **style)
        if alone:
            bands += _draw_band(canvas, axes, subject, sweep, spec.level)
    if not spec.panels:
        anchors = [[values for own in anchors for values in own]]
        frame_x(canvas.axes[0], np.sort(np.concatenate([sweep.x for sweep in sweeps])))
    for at, axes in enumerate(canvas.axes):
        shown = [*curves, *bands] if is_one_scale else [curves[at]]
        axes.set_ylim(tame_limits(anchors[at], shown))
    return canvas


def _draw_band(
    canvas: Canvas, axes: Axes, subject: Subject, sweep: Sweep, level: float
) -> list[Floats]:
    """Returns its edges. A band that would flood the panel is described instead."""
    model, label = subject.model, f"{100 * level:g}% confidence band"
    if model.uncertainty is None:
        return []
    spread = np.linalg.norm(sweep.rows @ model.uncertainty.factor, axis=1)
    curve, margin = sweep.rows @ model.working, t_quantile(level, model.uncertainty.df) * spread
    if subject.points and np.nanmedian(margin) > np.ptp(subject.points.actual):
        canvas.footnote(f"The {label} of {subject.label} is wider than the data, and is not drawn.")
        return []
    edges = [curve - margin, curve + margin]
    canvas.key(label, axes.fill_between(sweep.x, *edges, color=COLOURS[0], alpha=0.16, linewidth=0))
    return edges


def draw_basis(subjects: Sequence[Subject], spec: PlotSpec) -> Canvas:
    canvas = Canvas(2 * len(subjects), columns=2)
    for at, subject in enumerate(subjects):
        weights = np.array([c.estimate or 0.0 for c in subject.model.coefficients])
        sweep, panels = Sweep(subject.model.design, spec), canvas.axes[2 * at : 2 * at + 2]
        prefix = f"{subject.label}: " * (len(subjects) > 1)
        _draw_functions(canvas, panels, sweep, weights, sweep.rows @ subject.model.working, prefix)
    return canvas


def draw_formula(spec: PlotSpec) -> Canvas:
    bounds = spec.range or (0.0, 1.0)
    design = design_for_formula(spec.formula or "", bounds)
    names = [column.name for column in design.columns]
    weights = np.array(spec.coefficients or [float(bool(c.term.factors)) for c in design.columns])
    if len(weights) != len(names):
        raise UsageError(
            f"--coefficients has {len(weights)} values, but there are {len(names)} terms: "
            f"{listed(names, 12)}. A formula that starts with '0 +' has no intercept."
        )
    canvas, sweep = Canvas(2), Sweep(design, spec.replaced(range=bounds))
    total = sweep.rows @ design.centring.to_working(weights)
    if not np.isfinite(total).any():
        raise DataError(
            "The formula is undefined all along the x axis. Give a --range on which it is defined."
        )
    _draw_functions(canvas, canvas.axes, sweep, weights, total, "")
    return canvas


def _draw_functions(
    canvas: Canvas,
    panels: Sequence[Axes],
    sweep: Sweep,
    weights: Floats,
    total: Floats,
    prefix: str,
) -> None:
    design, (plain, weighted) = sweep.design, panels
    values = design.centring.raw_columns(sweep.rows).T
    shown = [
        at
        for at, column in enumerate(design.columns)
        if sweep.along.name in number_columns([column.term.factors]) and values[at].any()
    ]
    for number, at in enumerate(shown):
        style = line_style(number) | {"linewidth": 1.5}
        drawn = plain.plot(sweep.x, values[at], **style)[0]
        weighted.plot(sweep.x, weights[at] * values[at], **style, alpha=0.7)
        if len(shown) <= _NAMED_FUNCTIONS and not prefix:
            canvas.key(design.columns[at].name, drawn)
    label = "weighted sum" + (", with the intercept" if design.intercept and weights[0] else "")
    canvas.line(weighted, sweep.x, total, label, color="black", linewidth=2.6)
    weighted.set_ylim(tame_limits([total], [weights[at] * values[at] for at in shown], reach=2))
    sweep.frame_axes(canvas, plain, "value", prefix + "Basis functions")
    target = design.target_name if columns_in(design.target) else "value"
    sweep.frame_axes(canvas, weighted, target, prefix + "Weighted, and summed")
