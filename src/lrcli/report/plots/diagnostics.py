"""Plots that judge a fit: its predictions and residuals."""

from collections.abc import Sequence
from statistics import NormalDist

import numpy as np

from lrcli.core.influence import FULL_LEVERAGE
from lrcli.report.document import number
from lrcli.report.plots.canvas import (
    COLOURS,
    POINTS,
    TRUTH,
    Axes,
    Canvas,
    label_axes,
    line_style,
)
from lrcli.report.plots.sweep import range_along
from lrcli.results.points import Points
from lrcli.spec.plot import PlotSpec
from lrcli.text import listed
from lrcli.workflows.plot_data import Subject, axis_variable

_COOKS_DISTANCES = {0.5: ":", 1.0: "-."}


def _colour(at: int, alone: bool) -> str:
    return COLOURS[0] if alone else line_style(at)["color"]


def draw_predictions(subjects: Sequence[Subject], spec: PlotSpec) -> Canvas:
    canvas = Canvas(len(subjects) if spec.panels else 1)
    alone = spec.panels or len(subjects) == 1
    for at, subject in enumerate(subjects):
        axes, points = canvas.axes[at if spec.panels else 0], subject.points
        assert points is not None
        label = "" if alone else subject.label
        canvas.scatter(axes, points.actual, points.predicted, label, _colour(at, alone))
        canvas.note_sample(points)
        target = subject.model.design.target_name
        label_axes(
            axes, f"actual {target}", f"predicted {target}", subject.label if spec.panels else ""
        )
    for axes in canvas.axes:
        bounds = spec.range or (*axes.get_xlim(), *axes.get_ylim())
        ends = [min(bounds), max(bounds)]
        canvas.line(axes, ends, ends, "perfect prediction", **TRUTH)
        axes.set(xlim=ends, ylim=ends)
    return canvas


def draw_residuals(subjects: Sequence[Subject], spec: PlotSpec) -> Canvas:
    canvas = Canvas(4 * len(subjects), columns=4) if spec.panels else Canvas(4)
    alone = spec.panels or len(subjects) == 1
    for at, subject in enumerate(subjects):
        points, colour = subject.points, _colour(at, alone)
        assert points is not None
        against_fitted, normal, spread, leverage = canvas.axes[4 * at * spec.panels :][:4]
        influence = points.influence
        residuals = (points.actual - points.predicted) * np.sqrt(points.weights)
        has_leverages = np.isfinite(influence.leverages).any()
        standardised = (
            influence.standardised
            if has_leverages
            else residuals / (subject.model.fit.residual_sd or np.nan)
        )
        ordered = np.sort(standardised[np.isfinite(standardised)])
        quantiles = np.array(
            [NormalDist().inv_cdf((i + 0.5) / len(ordered)) for i in range(len(ordered))]
        )
        along = axis_variable(subject.model.design, spec.along) if spec.along else None
        x = points.frame.number(along.name) if along else points.predicted
        canvas.scatter(
            against_fitted,
            x,
            residuals,
            "" if alone else subject.label,
            colour,
        )
        canvas.scatter(normal, quantiles, ordered, colour=colour)
        canvas.scatter(spread, points.predicted, np.sqrt(np.abs(standardised)), colour=colour)
        canvas.scatter(leverage, influence.leverages, standardised, colour=colour)
        if alone:
            _draw_trend(canvas, against_fitted, x, residuals)
            _draw_trend(canvas, spread, points.predicted, np.sqrt(np.abs(standardised)))
            _draw_cooks_distance(canvas, leverage, subject, points)
        against_fitted.axhline(0, **TRUTH)
        normal.axline((0, 0), slope=1, **TRUTH)
        prefix = f"{subject.label}: " if spec.panels else ""
        fitted = f"fitted {subject.model.design.target_name}"
        residual = "weighted residual" if subject.model.design.weights else "residual"
        title = f"Residuals against {along.name if along else 'fitted'}"
        label_axes(against_fitted, along or fitted, residual, prefix + title)
        label_axes(normal, "normal quantile", "standardised residual", prefix + "Normal Q-Q")
        label_axes(spread, fitted, "√|standardised residual|", prefix + "Scale-location")
        if not has_leverages:
            canvas.footnote("This model keeps no leverages; a plain least-squares fit does.")
        elif not subject.model.uncertainty or subject.model.method.estimator:
            canvas.footnote("Leverages are those of plain least squares.")
        label_axes(leverage, "leverage", "standardised residual", prefix + "Leverage")
        if spec.range:
            against_fitted.set_xlim(range_along(along, spec))
            spread.set_xlim(None if along else spec.range)
        canvas.note_sample(points)
    return canvas


def _draw_trend(canvas: Canvas, axes: Axes, x: np.ndarray, y: np.ndarray) -> None:
    order = np.argsort(x)[np.isfinite(y[np.argsort(x)])]
    if len(order) >= 30:
        groups = np.array_split(order, min(len(order) // 10, 12))
        means = np.array([(x[group].mean(), y[group].mean()) for group in groups])
        canvas.line(axes, *means.T, label="local mean", color=COLOURS[1], zorder=6)  # type: ignore[misc]


def _draw_cooks_distance(canvas: Canvas, axes: Axes, subject: Subject, points: Points) -> None:
    model, is_group = subject.model, subject.group is not None
    leverages, standardised, _, distances = points.influence
    distances = np.nan_to_num(distances)
    rank = sum(row.estimate is not None for row in model.coefficients)
    if distances.any():
        worst = int(distances.argmax())
        canvas.footnote(
            f"The largest Cook's distance (ringed) is {number(distances[worst], 2)}, at "
            f"{points.frame.short_place(worst)}."
        )
        ring = {"s": 110, "facecolors": "none", "edgecolors": COLOURS[1], "zorder": 6}
        axes.scatter(leverages[worst], standardised[worst], **ring)
    if len(lone := np.flatnonzero(leverages >= FULL_LEVERAGE)):
        axes.scatter(leverages[lone], np.zeros(len(lone)), marker="x", color=COLOURS[1], zorder=6)
        places = listed(map(points.frame.short_place, lone.tolist()), 3)
        canvas.footnote(f"A cross has leverage 1, and alone sets a coefficient: {places}.")
    rows = model.rows
    is_sampled = bool(points.sampled_from)
    count = points.sampled_from or len(distances)
    if not rows.used <= count <= rows.used + is_sampled * rows.dropped and not is_group:
        canvas.footnote(f"Leverages hold only for the {rows.used:,} fitted rows, and these differ.")
    axes.margins(0.08)
    bottom, top = axes.get_ylim()
    right = min(axes.get_xlim()[1], 1.03)
    grid = np.linspace(0, min(right, 1), 200)[1:]
    for distance, dashes in _COOKS_DISTANCES.items():
        bound = np.sqrt(distance * rank * (1 - grid) / grid)
        if bound.min() < max(top, -bottom):
            both = np.r_[grid, np.nan, grid], np.r_[bound, np.nan, -bound]
            canvas.line(
                axes, *both, f"Cook's distance {distance:g}", color=POINTS, ls=dashes, lw=1.2
            )
    axes.set(xlim=(0, right), ylim=(bottom, top))
