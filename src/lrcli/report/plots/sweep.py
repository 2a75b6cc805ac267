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
from lrcli.formula.tree import spelled
from lrcli.report.plots.canvas import Axes, Canvas, frame_x, label_axes
from lrcli.results.points import Points
from lrcli.spec.plot import PlotSpec
from lrcli.text import listed
from lrcli.workflows.plot_data import CURVE_POINTS, axis_variable, drawable, typical_rows


class Sweep:
    def __init__(
        self, design: Design, spec: PlotSpec, points: Points | None = None, is_log: bool = False
    ) -> None:
        along = axis_variable(design, spec.along)
        assert along is not None
        self.design, self.is_log = design, is_log
        self.along: Variable = along
        seen = np.array(
            [along.low, along.high, *(points.frame.number(along.name) if points else ())]
        )
        seen, bounds = (
            np.log(each) if is_log else each for each in (seen, np.array(spec.range or ()))
        )
        margin = 0.03 * np.ptp(seen) or 1.0
        x = np.linspace(
            *(bounds if spec.range else (seen.min() - margin, seen.max() + margin)), CURVE_POINTS
        )  # type: ignore[call-overload]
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
    if holds_others(design, shown):
        moved = ", and the points are moved to match (partial residuals)" if moves_points else ""
        held = [v for v in drawable(design) if v not in shown]
        levels = [f"{v.name}={v.commonest}" for v in held if not v.is_numeric]
        places = ["their means"] * (len(levels) < len(held)) + [listed(levels, 4)] * bool(levels)
        said = [f"other features are held at {' and '.join(places)}"] if places else []
        said += ["absorbed effects are held at their average"] if design.effects else []
        canvas.footnote(f"The {'; the '.join(said)}{moved}.")
