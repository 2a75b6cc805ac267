"""Rows that run along the x axis, with the other features held typical."""

from collections.abc import Sequence

import numpy as np

from lrcli.core.arrays import Floats
from lrcli.design.arithmetic import evaluate
from lrcli.design.design import Design
from lrcli.design.frame import Frame, Variable
from lrcli.errors import DataError
from lrcli.formula.expression import parse_expression
from lrcli.formula.names import ColumnNames
from lrcli.formula.tree import Day, spelled
from lrcli.report.plots.canvas import Axes, Canvas, frame_x, label_axes
from lrcli.results.points import Points
from lrcli.spec.plot import PlotSpec
from lrcli.spec.values import Days
from lrcli.text import listed
from lrcli.workflows.plot_data import CURVE_POINTS, axis_variable, drawable, typical_rows


def range_along(variable: Variable | None, spec: PlotSpec) -> tuple[float, ...]:
    """On an axis of dates, 2005,2018 is years."""
    ends = spec.range or ()
    are_years = all(end in range(1000, 3000) for end in ends) and not isinstance(ends, Days)
    if variable and variable.kind == "date" and are_years:
        return tuple(Day(f"{end:.0f}-01-01").value for end in ends)
    return ends


class Sweep:
    def __init__(
        self, design: Design, spec: PlotSpec, points: Points | None = None, is_log: bool = False
    ) -> None:
        along = axis_variable(design, spec.along)
        assert along is not None
        self.design, self.is_log = design, is_log
        self.along: Variable = along
        scale = np.log if is_log else np.asarray
        seen = scale([along.low, along.high, *(points.frame.number(along.name) if points else ())])
        low, high = np.nanmin(seen), np.nanmax(seen)
        margin = 0.03 * (high - low) or 1.0
        low, high = scale(range_along(along, spec)) if spec.range else (low - margin, high + margin)
        x = np.linspace(low, high, CURVE_POINTS)
        self.x: Floats = np.exp(x) if is_log else x
        self.frame: Frame = typical_rows(design, {along: self.x})
        self.rows = design.working_rows(self.frame)

    def frame_axes(self, axes: Axes, y: str, title: str) -> None:
        frame_x(axes, self.x)
        label_axes(axes, self.along, y, title)

    def truth(self, text: str) -> Floats:
        names = ColumnNames(list(self.frame.positions), "The model")
        values = evaluate(spelled(parse_expression(text, names)), self.frame)
        if not np.isfinite(values).any():
            raise DataError(
                "--truth is undefined all along the x axis. Give a --range on which it is defined."
            )
        return values


def holds_others(design: Design, shown: Sequence[Variable]) -> bool:
    return bool(design.effects or {v.name for v in drawable(design)} - {v.name for v in shown})


def note_held(
    canvas: Canvas, design: Design, shown: Sequence[Variable], moves_points: bool = False
) -> None:
    held = [v for v in drawable(design) if v not in shown]
    places = ["their means"] if any(v.is_numeric for v in held) else []
    if levels := [f"{v.name}={v.commonest}" for v in held if not v.is_numeric]:
        places.append(listed(levels, 4))
    said = [f"other features are held at {' and '.join(places)}"] if places else []
    if design.effects:
        said.append("absorbed effects are held at their average")
    if said:
        moved = ", and the points are moved to match (partial residuals)" if moves_points else ""
        canvas.footnote(f"The {'; the '.join(said)}{moved}.")
