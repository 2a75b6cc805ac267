"""Plots that judge a fit: its predictions, residuals and coefficients."""

from collections.abc import Sequence
from statistics import NormalDist

import numpy as np

from lrcli.core.distributions import t_quantile
from lrcli.report.plots.canvas import (
    COLOURS,
    POINTS,
    TRUTH,
    Axes,
    Canvas,
    label_axes,
    line_style,
    literal,
)
from lrcli.report.plots.curves import note_sample
from lrcli.results.points import Points
from lrcli.spec.commands import PlotSpec
from lrcli.workflows.plot_data import Influence, Subject

_SHOWN_TERMS = 30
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
        note_sample(canvas, points)
        target = subject.model.design.target_name
        label_axes(axes, f"actual {target}", f"predicted {target}", subject.label * spec.panels)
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
        influence = Influence.of(subject.model, points)
        standardised = influence.standardised
        ordered = np.sort(standardised[np.isfinite(standardised)])
        quantiles = np.array(
            [NormalDist().inv_cdf((i + 0.5) / len(ordered)) for i in range(len(ordered))]
        )
        canvas.scatter(
            against_fitted,
            points.predicted,
            influence.residuals,
            "" if alone else subject.label,
            colour,
        )
        canvas.scatter(normal, quantiles, ordered, colour=colour)
        canvas.scatter(spread, points.predicted, np.sqrt(np.abs(standardised)), colour=colour)
        canvas.scatter(leverage, influence.leverages, standardised, colour=colour)
        if alone:
            _draw_trend(canvas, against_fitted, points.predicted, influence.residuals)
            _draw_trend(canvas, spread, points.predicted, np.sqrt(np.abs(standardised)))
            _draw_cooks_distance(canvas, leverage, influence, points)
        against_fitted.axhline(0, **TRUTH)
        normal.axline((0, 0), slope=1, **TRUTH)
        prefix = f"{subject.label}: " * spec.panels
        fitted = f"fitted {subject.model.design.target_name}"
        residual = "weighted residual" if subject.model.design.weights else "residual"
        label_axes(against_fitted, fitted, residual, prefix + "Residuals against fitted")
        label_axes(normal, "normal quantile", "standardised residual", prefix + "Normal Q-Q")
        label_axes(spread, fitted, "√|standardised residual|", prefix + "Scale-location")
        within = " within the sample" if points.sampled_from else ""
        label_axes(leverage, "leverage" + within, "standardised residual", prefix + "Leverage")
        if spec.range:
            against_fitted.set_xlim(spec.range)
            spread.set_xlim(spec.range)
        note_sample(canvas, points)
    return canvas


def _draw_trend(canvas: Canvas, axes: Axes, x: np.ndarray, y: np.ndarray) -> None:
    order = np.argsort(x)[np.isfinite(y[np.argsort(x)])]
    if len(order) >= 30:
        groups = np.array_split(order, min(len(order) // 10, 12))
        means = np.array([(x[group].mean(), y[group].mean()) for group in groups])
        canvas.line(axes, *means.T, label="local mean", color=COLOURS[1], zorder=6)  # type: ignore[misc]


def _draw_cooks_distance(canvas: Canvas, axes: Axes, influence: Influence, points: Points) -> None:
    leverages, standardised = influence.leverages, influence.standardised
    distances = np.nan_to_num(standardised**2 * leverages / (1 - leverages) / influence.rank)
    if distances.any():
        worst = int(distances.argmax())
        canvas.footnote(
            f"The largest Cook's distance (ringed) is {distances[worst]:.2g}, at "
            f"{points.frame.short_place(worst)}."
        )
        ring = {"s": 110, "facecolors": "none", "edgecolors": COLOURS[1], "zorder": 6}
        axes.scatter(leverages[worst], standardised[worst], **ring)
    axes.margins(0.08)
    (bottom, top), right = axes.get_ylim(), min(axes.get_xlim()[1], 1)
    grid = np.linspace(0, right, 200)[1:]
    for distance, dashes in _COOKS_DISTANCES.items():
        bound = np.sqrt(distance * influence.rank * (1 - grid) / grid)
        if bound.min() < max(top, -bottom):
            both = np.r_[grid, np.nan, grid], np.r_[bound, np.nan, -bound]
            canvas.line(
                axes, *both, f"Cook's distance {distance:g}", color=POINTS, ls=dashes, lw=1.2
            )
    axes.set(xlim=(0, right), ylim=(bottom, top))


def _effects(subject: Subject, level: float) -> dict[str, tuple[float, float]]:
    """Each varying term's estimate and half-interval, for a step of one standard deviation."""
    model = subject.model
    quantile = t_quantile(level, model.uncertainty.df) if model.uncertainty else 0.0
    return {
        row.term: (row.estimate * deviation, quantile * (row.std_error or 0.0) * deviation)
        for row, deviation in zip(model.coefficients, model.deviations)
        if row.estimate is not None and deviation > 0
    }


def draw_coefficients(subjects: Sequence[Subject], spec: PlotSpec) -> Canvas:
    effects = [_effects(subject, spec.level) for subject in subjects]
    sizes = {term: abs(estimate) for each in effects[::-1] for term, (estimate, _) in each.items()}
    terms = sorted(sizes, key=sizes.__getitem__, reverse=True)[:_SHOWN_TERMS]
    together = 1 if spec.panels else len(subjects)
    panels = len(subjects) // together
    height = 1.7 + len(terms) * (0.16 + 0.12 * together)
    canvas = Canvas(panels, columns=panels, height=max(height, 2.6))
    for at, (subject, each) in enumerate(zip(subjects, effects)):
        axes, place = canvas.axes[at // together], at % together
        rows = [row for row, term in enumerate(terms) if term in each]
        estimates, margins = np.reshape([each[terms[row]] for row in rows], (-1, 2)).T
        y = np.array(rows) + 0.7 * ((place + 0.5) / together - 0.5)
        colour = _colour(at, together == 1)
        axes.hlines(y, estimates - margins, estimates + margins, colour)
        dots = axes.plot(estimates, y, "o", color=colour, markersize=5.5)[0]
        if together > 1:
            canvas.key(subject.label, dots)
        axes.axvline(0, **TRUTH)
        axes.set_yticks(range(len(terms)), [literal(term, 36) for term in terms])
        axes.set(ylim=(len(terms) - 0.4, -0.6), xlim=spec.range or axes.get_xlim())
        axes.tick_params(labelleft=at < together)
        target = subject.model.design.target_name
        label_axes(axes, f"change in {target} per sd of the term", "", subject.label * spec.panels)
        if subject.model.uncertainty:
            canvas.footnote(f"Bars are {100 * spec.level:g}% confidence intervals.")
    if len(sizes) > len(terms):
        canvas.footnote(f"The {len(terms)} largest of {len(sizes):,} terms.")
    return canvas
