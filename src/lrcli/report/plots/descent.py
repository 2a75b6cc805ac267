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
    Axes,
    Canvas,
    frame_x,
    label_axes,
    line_style,
    log_y,
    tame_limits,
)
from lrcli.report.plots.curves import Sweep
from lrcli.results.model import Landscape
from lrcli.spec.commands import PlotSpec
from lrcli.text import listed, quoted, suggestion
from lrcli.workflows.plot_data import Subject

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

    @property
    def diverges(self) -> bool:
        return self.alpha >= self.landscape.surface.max_stable_alpha

    def path(self, steps: Ints) -> Floats:
        return self.landscape.surface.path(self.start, self.alpha, steps)


def _runs(subjects: Sequence[Subject], spec: PlotSpec) -> list[_Run]:
    runs = []
    for subject in subjects:
        model = subject.model
        landscape, descent = model.landscape, model.descent
        assert landscape is not None
        start = starting_point(spec.init or "zeros", len(model.working), landscape)
        start = descent.start if descent and spec.init is None else start
        steps = spec.steps or max(descent.iterations if descent else _DEFAULT_STEPS, 1)
        for alpha in spec.alpha or [descent.alpha if descent else landscape.surface.best_alpha]:
            label = f"{subject.label}, " * (len(subjects) > 1) + f"α = {alpha:.4g}"
            label += " (diverges)" * (alpha >= landscape.surface.max_stable_alpha)
            runs.append(_Run(subject, landscape, alpha, start, steps, label))
    return runs


def _note_batches(canvas: Canvas, run: _Run) -> None:
    if run.subject.model.descent and run.subject.model.descent.batch_size:
        canvas.footnote("Steps are rerun on all rows at once, and not in mini-batches.")


def draw_cost(subjects: Sequence[Subject], spec: PlotSpec) -> Canvas:
    runs = _runs(subjects, spec)
    canvas = Canvas(len(runs) if spec.panels else 1)
    drawn: list[Floats] = []
    for at, run in enumerate(runs):
        descent = run.subject.model.descent
        if descent and not (spec.alpha or spec.init or spec.steps):
            steps, costs = np.array(descent.history_steps), descent.history_costs
        else:
            steps = thinned(run.steps)
            costs = run.landscape.surface.cost(run.path(steps))
            _note_batches(canvas, run)
        costs = np.where(costs < 1e8 * costs[0], costs, np.nan)
        axes = canvas.axes[at if spec.panels else 0]
        canvas.line(axes, steps, costs, run.label, **line_style(at))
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
            log_y(axes, low / (high / low) ** 0.05, high * (high / low) ** 0.05)
        frame_x(axes, np.array(spec.range or (0, longest)))
        if longest > 1000 and not spec.range:
            axes.set_xscale("symlog", linthresh=1, linscale=0.4)
            axes.set_xlim(-0.1, longest)
            axes.xaxis.set_major_formatter("{x:g}")
        label_axes(axes, "iteration", "cost J")
    return canvas


def _axis_terms(run: _Run, asked: Sequence[str] | None) -> dict[str, int]:
    design = run.subject.model.design
    names = {design.columns[column].name: at for at, column in enumerate(run.landscape.columns)}
    if asked is None:
        return dict(list(names.items())[design.intercept and len(names) > 2 :][:2])
    known = {name.casefold().strip("`()"): name for name in names}
    for term in asked:
        if term.casefold().strip("`()") not in known:
            raise UsageError(f"The model has no term {quoted(term)}. {suggestion(term, names)}")
    chosen = {name: names[name] for name in (known[term.casefold().strip("`()")] for term in asked)}
    if len(chosen) != 2:
        raise UsageError(f"--terms takes two different terms, from {listed(names, 20)}.")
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
            steps = np.arange(min(run.steps, 8 if run.diverges else 100) + 1)
            path = run.path(steps if run.diverges else np.union1d(steps, thinned(run.steps)))[pair]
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
        scaled = " (scaled)" * (first.subject.model.method.scale != "none")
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


def draw_steps(subjects: Sequence[Subject], spec: PlotSpec) -> Canvas:
    runs, count = _runs(subjects, spec), spec.steps or _FIRST_STEPS
    if count > _MOST_LINES:
        raise UsageError(
            f"--kind steps draws up to {_MOST_LINES} lines. For more, try --kind cost."
        )
    canvas = Canvas(len(runs))
    for axes, run in zip(canvas.axes, runs):
        sweep = Sweep(run.subject.model.design, spec, run.subject.points)
        anchors = sweep.draw_setting(canvas, axes, spec, run.label)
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
