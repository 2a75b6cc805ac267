"""Plots of gradient descent: its cost, its path over the contours, and its first steps."""

from collections.abc import Sequence
from dataclasses import dataclass

import matplotlib
import numpy as np

from lrcli.core.arrays import Floats, Ints
from lrcli.core.descent import thinned
from lrcli.errors import UsageError
from lrcli.estimators.descent import starting_point
from lrcli.report.plots.canvas import (
    COLOURS,
    TRUTH,
    Axes,
    Canvas,
    frame_x,
    label_axes,
    line_style,
    log_axis,
    tame_limits,
)
from lrcli.report.plots.sweep import Sweep, note_held
from lrcli.results.model import Descent, Landscape
from lrcli.results.points import Points
from lrcli.spec.plot import PlotSpec
from lrcli.text import counted, listed, quoted, suggestion
from lrcli.workflows.plot_data import Subject, partial_residuals

_DEFAULT_STEPS = 100
_FIRST_STEPS = 5
_MOST_LINES = 50


@dataclass(frozen=True)
class _Run:
    """Descent as a model ran it, or as the flags ask to run it again."""

    subject: Subject
    landscape: Landscape
    alpha: float
    start: Floats
    steps: int
    label: str
    recorded: Descent | None  # of mini-batches, if they are not to be run again

    @property
    def diverges(self) -> bool:
        return self.alpha >= self.landscape.surface.max_stable_alpha

    def shown_steps(self, first: int) -> Ints:
        """Every one of the first few, and then fewer and fewer."""
        if self.recorded:
            return np.array([step for step in self.recorded.history_steps if step <= self.steps])
        steps = np.arange(min(self.steps, 8 if self.diverges else first) + 1)
        return steps if self.diverges else np.union1d(steps, thinned(self.steps))

    def path(self, steps: Ints) -> Floats:
        if self.recorded and self.recorded.history_path is not None:
            places = np.searchsorted(self.recorded.history_steps, steps)
            return self.recorded.history_path.take(places, axis=1, mode="clip")
        return self.landscape.surface.path(self.start, self.alpha, steps)


def _runs(subjects: Sequence[Subject], spec: PlotSpec) -> list[_Run]:
    runs = []
    for subject in subjects:
        model = subject.model
        landscape, descent = model.landscape, model.descent
        assert landscape is not None
        start = starting_point(spec.init or "zeros", len(model.working), landscape)
        start = descent.start if descent and spec.init is None else start
        taken = descent.iterations if descent else _DEFAULT_STEPS
        # Other rates need more steps than a lucky one did.
        steps = spec.steps or (_DEFAULT_STEPS if spec.alpha and taken < 10 else max(taken, 1))
        is_recorded = descent and descent.history_path is not None and not (spec.alpha or spec.init)
        for alpha in spec.alpha or [descent.alpha if descent else landscape.surface.best_alpha]:
            label = (f"{subject.label}, " if len(subjects) > 1 else "") + f"α = {alpha:.4g}"
            label += " (diverges)" if alpha >= landscape.surface.max_stable_alpha else ""
            runs.append(
                _Run(
                    subject, landscape, alpha, start, steps, label, descent if is_recorded else None
                )
            )
    return runs


def _note_batches(canvas: Canvas, run: _Run) -> None:
    if run.subject.model.descent and run.subject.model.descent.batch_size and not run.recorded:
        canvas.footnote("Steps are rerun on all rows at once, and not in mini-batches.")


def draw_cost(subjects: Sequence[Subject], spec: PlotSpec) -> Canvas:
    runs = _runs(subjects, spec)
    canvas = Canvas(len(runs) if spec.panels else 1)
    drawn: list[Floats] = []
    for at, run in enumerate(runs):
        descent = run.subject.model.descent
        if descent and not (spec.alpha or spec.init or spec.steps):
            steps = np.array(descent.history_steps)
            costs = descent.history_costs
        else:
            steps = run.shown_steps(0) if run.recorded else thinned(run.steps)
            costs = run.landscape.surface.cost(run.path(steps))
            _note_batches(canvas, run)
        costs = np.where(costs < 1e8 * costs[0], costs, np.nan)
        axes = canvas.axes[at if spec.panels else 0]
        canvas.line(axes, steps, costs, run.label, **line_style(at))
        if spec.data and (points := run.subject.points):
            drawn.append(_draw_cost_on(canvas, axes, run, points, at))
        least = run.landscape.surface.cost(run.landscape.optimum[:, None])[0]
        floor = axes.axhline(least, color="black", linestyle=":", linewidth=1.2)
        drawn.append(np.r_[costs[0] * 10 if run.diverges else costs, costs[0], least])
    canvas.key("least cost", floor)
    everything = np.concatenate(drawn)
    high = float(np.nanmax(everything)) or 1.0
    low = max(float(np.nanmin(everything)), 1e-16 * high)
    longest = max(run.steps for run in runs)
    for axes in canvas.axes:
        if high > 10 * low:
            log_axis(axes, "y", low / (high / low) ** 0.05, high * (high / low) ** 0.05)
        frame_x(axes, np.array(spec.range or (0, longest)))
        if longest > 1000 and not spec.range:
            axes.set_xscale("symlog", linthresh=1, linscale=0.4)
            axes.set_xlim(-0.1, longest)
            axes.xaxis.set_major_formatter("{x:g}")
        label_axes(axes, "iteration", "cost J")
    return canvas


def _draw_cost_on(canvas: Canvas, axes: Axes, run: _Run, points: Points, turn: int) -> Floats:
    """On other rows, the cost may turn upwards: where it does is the place to stop early."""
    steps = run.shown_steps(0) if run.recorded else thinned(run.steps)
    rows = run.subject.model.design.working_rows(points.frame) @ run.landscape.to_working
    errors = rows @ run.path(steps) - points.actual[:, None]
    costs = np.average(errors**2, axis=0, weights=points.weights) / 2
    costs = np.where(costs < 1e8 * costs[0], costs, np.nan)
    label = f"{run.label}, on {points.frame.origins[0][0]}"
    canvas.line(axes, steps, costs, label, **line_style(turn) | {"linestyle": "--"})
    if (best := int(np.nanargmin(costs))) and costs[best] < 0.99 * costs[-1]:
        ring = axes.plot(steps[best], costs[best], "o", ms=11, mfc="none", color="black")[0]
        canvas.key("best place to stop", ring)
    canvas.note_sample(points)
    return costs[:1] if run.diverges else costs


def _axis_terms(run: _Run, asked: Sequence[str] | None, count: int = 2) -> dict[str, int]:
    design = run.subject.model.design
    names = {design.columns[column].name: at for at, column in enumerate(run.landscape.columns)}
    if asked is None:
        return dict(list(names.items())[design.intercept and len(names) > count :][:count])
    known = {name.casefold().strip("`()"): name for name in names}
    for term in asked:
        if term.casefold().strip("`()") not in known:
            raise UsageError(f"The model has no term {quoted(term)}. {suggestion(term, names)}")
    chosen = {name: names[name] for name in (known[term.casefold().strip("`()")] for term in asked)}
    if len(chosen) != count:
        raise UsageError(f"--terms takes {counted(count, 'term')} here, from {listed(names, 20)}.")
    return chosen


def draw_contour(subjects: Sequence[Subject], spec: PlotSpec) -> Canvas:
    runs = _runs(subjects, spec)
    groups = (
        [[run] for run in runs]
        if spec.panels
        else [[r for r in runs if r.subject is s] for s in subjects]
    )
    canvas = Canvas(len(groups), height=5.8 if len(groups) == 1 else None)
    for axes, group in zip(canvas.axes, groups):
        first = group[0]
        terms = _axis_terms(first, spec.terms)
        pair = list(terms.values())
        optimum = first.landscape.optimum
        seen = [optimum[pair, None], first.start[pair, None]]
        for number, run in enumerate(group):
            path = run.path(run.shown_steps(100))[pair]
            seen.append(path[:, :2] if run.diverges else path)
            style = line_style(number) | {"linewidth": 1.3, "marker": "o", "markersize": 3}
            drawn = axes.plot(*path, **style, label=run.label)[0]
            if len(group) > 1 or len(groups) == 1:
                canvas.key(run.label, drawn)
            _note_batches(canvas, run)
        _draw_contours(axes, first.landscape, pair, np.hstack(seen), spec)
        for label, marker, size, theta in (
            ("start", "s", 6, first.start),
            ("optimum", "*", 13, optimum),
        ):
            point = axes.plot(*theta[pair], marker, markersize=size, color="black", zorder=5)[0]
            canvas.key(label, point)
        scaled = " (scaled)" if first.subject.model.method.scale != "none" else ""
        x, y = (f"θ for {name}{scaled}" for name in terms)
        label_axes(
            axes,
            x,
            y,
            "" if len(groups) == 1 else first.label if len(group) == 1 else first.subject.label,
        )
        if len(optimum) > 2:
            canvas.footnote("Contours hold the other coefficients at their optimum.")
    return canvas


def _draw_contours(
    axes: Axes, landscape: Landscape, pair: list[int], seen: Floats, spec: PlotSpec
) -> None:
    """Both axes get the same span, so that a narrow valley looks narrow."""
    middle = (seen.min(axis=1) + seen.max(axis=1)) / 2
    half = 0.72 * np.ptp(seen, axis=1).max() or 1.0
    x = np.linspace(*(spec.range or (middle[0] - 1.3 * half, middle[0] + 1.3 * half)), 240)  # type: ignore[call-overload]
    y = np.linspace(middle[1] - half, middle[1] + half, 240)
    offsets = np.stack(np.meshgrid(x, y)) - landscape.optimum[pair, None, None]
    hessian = landscape.root[:, pair].T @ landscape.root[:, pair]
    excess = np.einsum("iyx,ij,jyx->yx", offsets, hessian, offsets) / 2
    levels = excess.max() * np.linspace(0, 1, 15)[1:-1] ** 3.5
    axes.contour(x, y, excess, levels, colors="#A9B4BE", linewidths=0.9, zorder=1)
    axes.set(xlim=x[[0, -1]], ylim=y[[0, -1]])
    axes.grid(False)


def draw_bowl(subjects: Sequence[Subject], spec: PlotSpec) -> Canvas:
    runs = _runs(subjects, spec)
    canvas = Canvas(len(runs))
    for axes, run in zip(canvas.axes, runs):
        ((name, at),) = _axis_terms(run, spec.terms, 1).items()
        surface, optimum = run.landscape.surface, run.landscape.optimum
        path = run.path(np.arange(min(run.steps, spec.steps or (4 if run.diverges else 20)) + 1))
        reach = 1.15 * np.abs(path[at] - optimum[at]).max() or 1.0
        low, high = spec.range or (optimum[at] - reach, optimum[at] + reach)
        along, others = np.ones(len(optimum)), np.arange(len(optimum)) != at
        along[others] = -np.linalg.lstsq(surface.root[:, others], surface.root[:, at])[0]
        thetas = optimum[:, None] + np.outer(along, np.linspace(low, high, 200) - optimum[at])
        canvas.line(axes, thetas[at], surface.cost(thetas), "cost", color=COLOURS[0])
        steps = {"color": COLOURS[1], "linewidth": 1.2, "marker": "o", "markersize": 4}
        canvas.line(axes, path[at], surface.cost(path), "steps of descent", **steps)
        least = axes.plot(
            optimum[at], surface.cost(optimum[:, None]), "*", markersize=13, color="black", zorder=5
        )
        canvas.key("optimum", least[0])
        scaled = " (scaled)" if run.subject.model.method.scale != "none" else ""
        label_axes(axes, f"θ for {name}{scaled}", "cost J", run.label)
        frame_x(axes, thetas[at])
        if path.shape[1] <= run.steps and not run.diverges:
            canvas.footnote(f"The first {path.shape[1] - 1} steps.")
        _note_batches(canvas, run)
        if len(optimum) > 1:
            canvas.footnote(
                "In the bowl the other coefficients are at their best, so steps lie above it."
            )
    return canvas


def draw_steps(subjects: Sequence[Subject], spec: PlotSpec) -> Canvas:
    runs = _runs(subjects, spec)
    count = spec.steps or _FIRST_STEPS
    if count > _MOST_LINES:
        raise UsageError(
            f"--kind steps draws up to {_MOST_LINES} lines. For more, try --kind cost."
        )
    canvas = Canvas(len(runs))
    for axes, run in zip(canvas.axes, runs):
        sweep = Sweep(run.subject.model.design, spec, run.subject.points)
        anchors, model, points = [], run.subject.model, run.subject.points
        if points:
            anchors.append(partial_residuals(model, points, [sweep.along]))
            canvas.scatter(axes, points.frame.number(sweep.along.name), anchors[0], "data")
            canvas.note_sample(points)
        if spec.truth:
            anchors.append(sweep.truth(spec.truth))
            canvas.line(axes, sweep.x, anchors[-1], "truth", **TRUTH)
        note_held(canvas, model.design, [sweep.along], moves_points=bool(points))
        sweep.frame_axes(axes, model.design.target_name, run.label)
        lines = (sweep.rows @ run.landscape.to_working @ run.path(np.arange(count + 1))).T
        canvas.line(axes, sweep.x, lines[0], "start", color="#999999", linestyle=":")
        shades = matplotlib.colormaps["viridis"](np.linspace(0.85, 0.05, count))
        for step, (line, shade) in enumerate(zip(lines[1:], shades), 1):
            drawn = axes.plot(sweep.x, line, color=shade, label=f"step {step}")[0]
            if count <= 10 or step in (1, count // 2, count):
                canvas.key(f"step {step}", drawn)
        axes.set_ylim(
            tame_limits([*anchors, lines[0], sweep.rows @ run.subject.model.working], list(lines))
        )
        _note_batches(canvas, run)
    return canvas
