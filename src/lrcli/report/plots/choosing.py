"""Plots of the candidates: their errors against complexity, and estimates against the penalty."""

from collections.abc import Sequence

import numpy as np

from lrcli.report.plots.canvas import (
    COLOURS,
    POINTS,
    TRUTH,
    Axes,
    Canvas,
    label_axes,
    line_style,
    log_axis,
)
from lrcli.results.model import CandidateRow
from lrcli.spec.plot import PlotSpec
from lrcli.workflows.plot_data import Subject

_NAMED_PATHS = 12
_GROUNDS = {"log_evidence": "log evidence", "bic": "BIC", "aic": "AIC"}
_TALLEST = 300  # times the best error, past which a curve leaves the panel


def _along_one_axis(rows: Sequence[CandidateRow]) -> tuple[str, list[float], list[CandidateRow]]:
    """Designs, each at its best penalty; else the penalty that varies, the other held as chosen."""
    chosen = next(row for row in rows if row.chosen)
    designs = dict.fromkeys(row.design for row in rows)
    if len(designs) > 1 or len(rows) == 1:
        best = [
            min((r for r in rows if r.design == name), key=lambda r: r.cv_mse or np.inf)
            for name in designs
        ]
        best.sort(key=lambda row: float(row.design.split()[-1]))
        return (
            chosen.design.rpartition(" ")[0],
            [float(row.design.split()[-1]) for row in best],
            best,
        )
    along, held = ("lasso", "ridge") if len({row.lasso for row in rows}) > 1 else ("ridge", "lasso")
    own = sorted(
        (r for r in rows if getattr(r, held) == getattr(chosen, held)),
        key=lambda r: getattr(r, along),
    )
    return along, [getattr(row, along) for row in own], own


def _penalty_axis(canvas: Canvas, axes: Axes, strengths: Sequence[float]) -> np.ndarray:
    """Where each strength stands. Zero has no place on a log axis, so it goes left of the rest."""
    x = np.array(strengths)
    if not x.all():
        x[x == 0] = x[x > 0].min() / 10
        canvas.footnote(f"No penalty is drawn at {x.min():g}.")
    log_axis(axes, "x", x.min() / 1.3, x.max() * 1.3)
    return x


def draw_validation(subjects: Sequence[Subject], spec: PlotSpec) -> Canvas:
    rows: Sequence[CandidateRow] = [row for s in subjects for row in s.model.candidates]
    ground = next((key for key in _GROUNDS if any(getattr(row, key) for row in rows)), None)
    canvas = Canvas(2 * len(subjects), columns=2) if ground else Canvas(len(subjects))
    for turn, subject in enumerate(subjects):
        axes = canvas.axes[turn * (2 if ground else 1)]
        name, places, rows = _along_one_axis(subject.model.candidates)
        is_penalty = name in ("ridge", "lasso")
        x = _penalty_axis(canvas, axes, places) if is_penalty else np.array(places)
        train, tested, spread, held_out = np.array(
            [(r.train_mse, r.cv_mse, r.cv_se, r.test_mse) for r in rows], float
        ).T
        marker = "o" if len(rows) <= 25 else ""
        canvas.line(axes, x, train, "training", color=COLOURS[0], marker=marker)
        if np.isfinite(tested).any():
            label = "cross-validation, ± 1 se"
            canvas.line(axes, x, tested, label, color=COLOURS[1], marker=marker)
        axes.fill_between(
            x, tested - spread, tested + spread, color=COLOURS[1], alpha=0.16, linewidth=0
        )
        if np.isfinite(held_out).any():
            canvas.line(axes, x, held_out, "test", color=COLOURS[2], marker=marker)
        at = next(at for at, row in enumerate(rows) if row.chosen)
        canvas.key("chosen", axes.axvline(x[at], **TRUTH))
        if ground:
            beside = canvas.axes[2 * turn + 1]
            values = np.array([getattr(row, ground) for row in rows], float)
            beside.plot(x, values, color=COLOURS[3], marker=marker)
            beside.axvline(x[at], **TRUTH)
            beside.locator_params(axis="x", integer=True)
            label_axes(beside, name, _GROUNDS[ground], "")
        errors = np.concatenate([train, tested, held_out])
        best = np.nanmin(tested) if np.isfinite(tested).any() else train[at]
        low = max(np.nanmin(errors), best / _TALLEST)
        high = min(np.nanmax(errors), best * _TALLEST)
        if high > 8 * low > 0:
            log_axis(axes, "y", low / 1.3, high * 1.3)
        label_axes(
            axes,
            name + (" penalty" if is_penalty else ""),
            "mean squared error",
            subject.label if len(subjects) > 1 else "",
        )
        if not is_penalty:
            axes.locator_params(axis="x", integer=True, nbins=12)
        axes.set_xlim(spec.range or axes.get_xlim())
    return canvas


def draw_path(subjects: Sequence[Subject], spec: PlotSpec) -> Canvas:
    canvas, turns = Canvas(len(subjects)), dict[str, int]()
    for axes, subject in zip(canvas.axes, subjects):
        model, path = subject.model, subject.model.path
        assert path is not None
        x = _penalty_axis(canvas, axes, path.strengths.tolist())
        is_per_sd = spec.per != "unit"
        estimates = path.estimates * (model.deviations[:, None] if is_per_sd else 1)
        varying = np.flatnonzero(model.deviations > 0)
        named = varying[np.argsort(-np.abs(estimates[varying]).max(axis=1))[:_NAMED_PATHS]]
        for at in varying:
            term = model.coefficients[at].term
            if at in named:
                canvas.line(
                    axes, x, estimates[at], term, **line_style(turns.setdefault(term, len(turns)))
                )
            else:
                axes.plot(x, estimates[at], color=POINTS, alpha=0.3, linewidth=1, zorder=1)
                canvas.footnote(f"The {_NAMED_PATHS} largest terms are named.")
        canvas.key("chosen", axes.axvline(max(getattr(model.method, path.along), x.min()), **TRUTH))
        axes.axhline(0, color="black", linewidth=0.7)
        label_axes(
            axes,
            f"{path.along} penalty",
            "estimate" + (", per sd of the term" if is_per_sd else ""),
            subject.label if len(subjects) > 1 else "",
        )
        axes.set_xlim(spec.range or axes.get_xlim())
    return canvas
