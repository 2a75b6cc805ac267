"""The basis functions behind a fit, and their weighted sum."""

from collections.abc import Sequence

import numpy as np

from lrcli.core.arrays import Floats
from lrcli.design.bases import family_of
from lrcli.design.design import Column
from lrcli.errors import DataError, UsageError
from lrcli.formula.expression import columns_in
from lrcli.formula.terms import number_columns
from lrcli.report.plots.canvas import (
    Axes,
    Canvas,
    line_style,
    tame_limits,
)
from lrcli.report.plots.sweep import Sweep, note_held
from lrcli.spec.plot import PlotSpec
from lrcli.text import listed
from lrcli.workflows.plot_data import (
    Subject,
    design_for_formula,
)

_NAMED_FUNCTIONS = 12


def draw_basis(subjects: Sequence[Subject], spec: PlotSpec) -> Canvas:
    canvas = Canvas(2 * len(subjects), columns=2)
    for at, subject in enumerate(subjects):
        weights = np.array([c.estimate or 0.0 for c in subject.model.coefficients])
        sweep = Sweep(subject.model.design, spec)
        panels = canvas.axes[2 * at : 2 * at + 2]
        prefix = f"{subject.label}: " if len(subjects) > 1 else ""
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
    canvas = Canvas(2)
    sweep = Sweep(design, spec.replaced(range=bounds))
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
    design = sweep.design
    plain, weighted = panels
    values = design.centring.raw_columns(sweep.rows).T
    shown = [
        at
        for at, column in enumerate(design.columns)
        if (not column.term.factors or sweep.along.name in number_columns([column.term.factors]))
        and values[at].any()
    ]
    for number, at in enumerate(shown):
        style = line_style(number) | {"linewidth": 1.5}
        drawn = plain.plot(sweep.x, values[at], **style)[0]
        weighted.plot(sweep.x, weights[at] * values[at], **style, alpha=0.7)
        if len(shown) <= _NAMED_FUNCTIONS and not prefix:
            canvas.key(_legend(design.columns[at]), drawn)
    note_held(canvas, design, [sweep.along])
    canvas.line(weighted, sweep.x, total, "weighted sum", color="black", linewidth=2.6)
    weighted.set_ylim(
        tame_limits([total, np.zeros(1)], [weights[at] * values[at] for at in shown], reach=2)
    )
    sweep.frame_axes(plain, "value", prefix + "Basis functions")
    target = design.target_name if columns_in(design.target) else "value"
    sweep.frame_axes(weighted, target, prefix + "Weighted, and summed")


def _legend(column: Column) -> str:
    term = column.term
    if len(term.factors) == len(term.bases) == 1:
        return family_of(term.bases[0]).legends()[column.parts[0]]
    return column.name if term.factors else "constant"
