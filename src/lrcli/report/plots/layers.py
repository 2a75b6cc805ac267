"""A panel of the fit's figure, and the models that are laid on it."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from lrcli.core.arrays import Floats, Ints
from lrcli.core.distributions import t_quantile
from lrcli.design.arithmetic import INVERSE_LOGS, evaluate, logged_column
from lrcli.design.design import Design
from lrcli.design.frame import LINE_BITS, Frame, Variable
from lrcli.report.plots.canvas import (
    COLOURS,
    POINTS,
    Axes,
    Canvas,
    line_style,
    log_axis,
    tame_limits,
)
from lrcli.report.plots.sweep import holds_others
from lrcli.results.model import Model
from lrcli.results.points import Points
from lrcli.spec.plot import PlotSpec
from lrcli.text import listed
from lrcli.workflows.plot_data import (
    drawable,
    feature_named,
    level_codes,
    levels_of,
    partial_residuals,
)

_BY_FILE = (POINTS, COLOURS[4], COLOURS[5])  # such as training, validation and test rows


@dataclass(frozen=True)
class Layer:
    """One model on one panel; or, with no model, the data alone."""

    design: Design
    model: Model | None
    points: Points | None
    label: str  # empty if it has the panel to itself
    turn: int  # among the panel's layers
    shows_points: bool
    is_group: bool = False


@dataclass
class Panel:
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
        self, layer: Layer, x: Floats, shown: Sequence[Variable], split: Variable | None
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
        elif 1 < len(origins := points.frame.origins) <= len(_BY_FILE):
            for at, ((name, _), colour) in enumerate(zip(origins, _BY_FILE)):
                own = points.frame.places >> LINE_BITS == at
                self.canvas.scatter(self.axes, x[own], self.drawn(y)[own], name, colour)
        else:
            self.canvas.scatter(
                self.axes, x, self.drawn(y), "data" if model is not None else "", POINTS
            )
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


def is_bayes(model: Model | None) -> bool:
    return model is not None and model.method.estimator == "bayes"


def lines_of(
    layer: Layer, split: Variable | None, size: int
) -> list[tuple[str, int, dict[Variable, Ints]]]:
    """Each line's label, its turn among the styles, and the level that it holds."""
    if split is None:
        return [(layer.label or "fit", layer.turn, {})]
    return [
        (f"{split.name}={level}", at, {split: np.full(size, at)})
        for at, level in enumerate(levels_of(split))
    ]


def x_axis(design: Design, spec: PlotSpec) -> Variable:
    features = drawable(design)
    return feature_named(features, spec.along[0], "--along") if spec.along else features[0]
