"""The fit through its points: curves along a number, or estimates at the levels of a category."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from lrcli.core.arrays import Floats, Ints, hashed
from lrcli.core.distributions import t_quantile
from lrcli.design.arithmetic import INVERSE_LOGS, evaluate, logged_column
from lrcli.design.design import Design
from lrcli.design.frame import Frame, Variable
from lrcli.errors import UsageError
from lrcli.formula.expression import columns_in
from lrcli.formula.terms import expressions_in
from lrcli.report.equation import equation
from lrcli.report.plots.canvas import (
    POINTS,
    TRUTH,
    Axes,
    Canvas,
    frame_x,
    label_axes,
    line_style,
    literal,
    log_axis,
    tame_limits,
)
from lrcli.report.plots.sweep import Sweep, holds_others, note_held
from lrcli.results.model import Model
from lrcli.results.points import Points
from lrcli.spec.commands import PlotSpec
from lrcli.text import listed
from lrcli.workflows.plot_data import (
    Subject,
    drawable,
    feature_named,
    level_codes,
    levels_of,
    partial_residuals,
    typical_rows,
)

_MOST_LINES = 12
_MOST_BANDS = 4
_DRAWS = 5
_MOST_LEVELS = 40


@dataclass(frozen=True)
class _Layer:
    """One model on one panel; or, with no model, the data alone."""

    design: Design
    model: Model | None
    points: Points | None
    label: str  # empty if it has the panel to itself
    turn: int  # among the panel's layers
    shows_points: bool
    is_group: bool = False


@dataclass
class _Panel:
    """y is worked in the target's units, and drawn in its column's if it is a log."""

    canvas: Canvas
    axes: Axes
    spec: PlotSpec
    target: str
    is_bayes: bool
    anchors: list[Floats] = field(default_factory=list)  # that must stay in view
    curves: list[Floats] = field(default_factory=list)
    xs: list[Floats] = field(default_factory=list)

    @property
    def logged(self) -> tuple[str, str] | None:
        found = logged_column(self.target)
        return found if found and found[0] != "log1p" else None

    def drawn(self, values: Floats) -> Floats:
        return INVERSE_LOGS[self.logged[0]](values) if self.logged else values

    def scatter(
        self, layer: _Layer, x: Floats, shown: Sequence[Variable], split: Variable | None
    ) -> None:
        model, points = layer.model, layer.points
        assert points is not None
        moves = model is not None and holds_others(layer.design, shown)
        y = partial_residuals(model, points, shown) if model and moves else points.actual
        if split:
            colours = np.array([line_style(at)["color"] for at in range(len(levels_of(split)))])
            self.canvas.scatter(
                self.axes, x, self.drawn(y), "", colours[level_codes(split, points.frame)]
            )
        elif layer.is_group and layer.label:
            self.canvas.scatter(self.axes, x, self.drawn(y), "", line_style(layer.turn)["color"])
        else:
            self.canvas.scatter(self.axes, x, self.drawn(y), "data" * (model is not None), POINTS)
        self.anchors.append(y[(x >= self.xs[-1][0]) & (x <= self.xs[-1][-1])])
        self.canvas.note_sample(points)

    def margins(self, model: Model, frame: Frame) -> Floats | None:
        spec, design = self.spec, model.design
        if model.uncertainty is None or spec.interval == "none" or model.effects:
            return None
        variances = ((design.working_rows(frame) @ model.uncertainty.factor) ** 2).sum(axis=1)
        if spec.interval == "prediction":
            unknown = [
                v for v in design.variables_of(design.weights) if v.name not in frame.positions
            ]
            if unknown:
                held = listed(f"{v.name} = {v.mean:.3g}" for v in unknown)
                self.canvas.footnote(f"Weights vary; the band is for a row with {held}, the mean.")
            frame = frame.with_numbers({v.name: np.full(len(frame), v.mean) for v in unknown})
            variances += (model.fit.residual_sd or 0.0) ** 2 / evaluate(
                design.weights or "1", frame
            )
        return t_quantile(spec.level, model.uncertainty.df) * np.sqrt(variances)

    @property
    def interval_name(self) -> str:
        is_credible = self.is_bayes and self.spec.interval == "confidence"
        return f"{100 * self.spec.level:g}% {'credible' if is_credible else self.spec.interval}"

    def set_limits(self, curves: Sequence[Floats]) -> None:
        low, high = self.drawn(np.array(tame_limits(self.anchors, curves)))
        if self.logged and 0 < low < high < np.inf:
            log_axis(self.axes, "y", low, high)
        else:
            self.axes.set_ylim(low, high)


def draw_data(design: Design, points: Points, spec: PlotSpec) -> Canvas:
    if not drawable(design):
        raise UsageError("The data needs a feature to be drawn along, as in -f 'y ~ x'.")
    return _draw([[_Layer(design, None, points, "", 0, True)]], [""], spec)


def draw_fit(subjects: Sequence[Subject], spec: PlotSpec) -> Canvas:
    if spec.panels or len(subjects) == 1:
        layers = [
            [_Layer(s.model.design, s.model, s.points, "", 0, True, s.group is not None)]
            for s in subjects
        ]
        return _draw(
            layers,
            [s.label if spec.panels else equation(s.model, 4, 60) or "" for s in subjects],
            spec,
        )
    if len({_along(s.model.design, spec).name for s in subjects}) > 1:
        raise UsageError("These models differ in their x axis. Give --panels, or --along.")
    together = [
        _Layer(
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


def _along(design: Design, spec: PlotSpec) -> Variable:
    features = drawable(design)
    return feature_named(features, spec.along[0], "--along") if spec.along else features[0]


def _split(layer: _Layer, along: Variable, spec: PlotSpec) -> Variable | None:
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


def _draw(by_panel: Sequence[Sequence[_Layer]], titles: Sequence[str], spec: PlotSpec) -> Canvas:
    canvas = Canvas(len(by_panel))
    panels = [
        _Panel(canvas, axes, spec, layers[0].design.target, _is_bayes(layers[0].model))
        for axes, layers in zip(canvas.axes, by_panel)
    ]
    for panel, layers, title in zip(panels, by_panel, titles):
        along, design = _along(layers[0].design, spec), layers[0].design
        is_log = along.is_numeric and all(_is_logged(layer, along, spec) for layer in layers)
        for layer in layers:
            own = _along(layer.design, spec)
            split = _split(layer, own, spec)
            if own.is_numeric:
                _draw_curves(panel, layer, Sweep(layer.design, spec, layer.points, is_log), split)
            else:
                _draw_levels(panel, layer, own, split, layers)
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
            names = [literal(level, 18) for level in levels_of(along)[:_MOST_LEVELS]]
            is_crowded = max(map(len, names)) * len(names) > 9 * canvas.width / len(panels[:3])
            slant = {"rotation": 45, "ha": "right"} if len(names) < 20 else {"rotation": 90}
            panel.axes.set_xticks(range(len(names)), names, **(slant if is_crowded else {}))
    is_one_scale = len({panel.target for panel in panels}) == 1 and not by_panel[0][0].is_group
    for panel in panels:
        panel.set_limits(
            [c for own in panels for c in own.curves] if is_one_scale else panel.curves
        )
    return canvas


def _is_bayes(model: Model | None) -> bool:
    return model is not None and model.method.estimator == "bayes"


def _is_logged(layer: _Layer, along: Variable, spec: PlotSpec) -> bool:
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


def _lines(
    layer: _Layer, split: Variable | None, size: int
) -> list[tuple[str, int, dict[Variable, Ints]]]:
    """Each line's label, its turn among the styles, and the level that it holds."""
    if split is None:
        return [(layer.label or "fit", layer.turn, {})]
    return [
        (f"{split.name}={level}", at, {split: np.full(size, at)})
        for at, level in enumerate(levels_of(split))
    ]


def _draw_curves(panel: _Panel, layer: _Layer, sweep: Sweep, split: Variable | None) -> None:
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
    lines = _lines(layer, split, len(x))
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
        if _is_bayes(model) and model.uncertainty and len(lines) == 1:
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


def _draw_levels(
    panel: _Panel, layer: _Layer, along: Variable, split: Variable | None, layers: Sequence[_Layer]
) -> None:
    if idle := panel.spec.given("truth", "range"):
        raise UsageError(f"{idle[0]} needs a number on the x axis, and {along.name} is a category.")
    canvas, axes, model = panel.canvas, panel.axes, layer.model
    levels, shared = (
        levels_of(along),
        levels_of(_along(layers[0].design, panel.spec))[:_MOST_LEVELS],
    )
    places = np.array([shared.index(level) if level in shared else np.nan for level in levels])
    if len(levels) > len(shared):
        canvas.footnote(f"The first {len(shared)} of {len(levels):,} levels.")
    panel.xs.append(np.array([-0.5, len(shared) - 0.5]))
    lines = _lines(layer, split, len(levels))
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
        style, x = {"color": line_style(turn)["color"], "zorder": 6}, places + beside(turn)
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
