"""biasvar's figure: each model's fits beside their mean, and then the trade-off."""

import math

import numpy as np

from lrcli.io.output import write_bytes
from lrcli.report.plots.canvas import (
    COLOURS,
    TRUTH,
    Axes,
    Canvas,
    frame_x,
    label_axes,
    literal,
    log_axis,
    styled,
    tame_limits,
)
from lrcli.workflows.sweeps.results import BiasvarResult

_MODELS_DRAWN = 12
_SIDE_BY_SIDE = 6


def save_biasvar(result: BiasvarResult, path: str) -> None:
    with styled():
        write_bytes(path, _figure(result).image(path))


def _figure(result: BiasvarResult) -> Canvas:
    models = result.models
    spread_out = (
        np.linspace(0, len(models) - 1, min(len(models), _MODELS_DRAWN)).round().astype(int)
    )
    shown = spread_out.tolist() if result.along else []
    # Models stand side by side, as many as fit a slide: fits above, their mean below.
    bands = math.ceil(len(shown) / _SIDE_BY_SIDE)
    columns = math.ceil(len(shown) / bands) if len(shown) > 1 else 2
    compares = len(models) > 1 or not shown
    rows = (2 * bands if len(shown) > 1 else bands) + compares
    canvas = Canvas(0, columns=columns, rows=rows)
    anchors = (
        [result.truth] if result.truth is not None else [result.points[1]] if result.points else []
    )
    for place, at in enumerate(shown):
        band, column = divmod(place, columns)
        cells = [(2 * band + row, column) for row in (0, 1)] if len(shown) > 1 else [(0, 0), (0, 1)]
        fits, mean = (canvas.add_axes(cell) for cell in cells)
        curves = result.curves[at]
        lines = fits.plot(curves.x, curves.fits.T, color=COLOURS[0], alpha=0.4, linewidth=1)
        canvas.key(
            f"{len(lines)} fits"
            + (f" of {result.datasets:,}" if len(lines) < result.datasets else ""),
            lines[0],
        )
        canvas.line(mean, curves.x, curves.mean, "mean fit", color=COLOURS[1], linewidth=2.6)
        for axes, title in ((fits, "fits"), (mean, "mean")):
            if result.truth is not None:
                canvas.line(axes, curves.x, result.truth, "truth", **TRUTH)
            elif result.points:
                canvas.scatter(axes, *result.points, "data")
            everything = [each.fits for each in result.curves]
            axes.set_ylim(tame_limits(anchors, everything, reach=0.4))
            frame_x(axes, curves.x)
            label_axes(axes, result.along or "", result.target, f"{models[at].label}: {title}")
    canvas.footnote(f"{result.subject}.")
    if compares:
        _draw_tradeoff(canvas, canvas.add_axes((rows - 1, slice(None))), result)
    if not result.along:
        canvas.footnote("Fits are drawn only for a model of one numeric input.")
    elif len(shown) < len(models):
        canvas.footnote(f"Fits are drawn for {len(shown)} of the {len(models)} models.")
    return canvas


def _draw_tradeoff(canvas: Canvas, axes: Axes, result: BiasvarResult) -> None:
    models = result.models
    x = np.arange(len(models))
    bias = "bias2" if models[0].noise is not None else "bias2_plus_noise"
    series = {
        "expected loss": ("expected_loss", "black", "o"),
        "bias²" if bias == "bias2" else "bias² + noise": (bias, COLOURS[3], "s"),
        "variance": ("variance", COLOURS[2], "^"),
    }
    losses = [model.expected_loss for model in models]
    is_log = max(losses) > 8 * min(losses) > 0
    parts = [getattr(model, name) for model in models for name in (bias, "variance")]
    floor = max(min(filter(None, parts), default=0) / 10, min(losses) / 1e4) if is_log else 0.0
    # Of two sweeps, the lines run along the second, and start afresh for each value of the first.
    firsts = [model.label.rpartition(", ")[0] for model in models]
    breaks = [at for at in range(1, len(models)) if firsts[at] != firsts[at - 1]]
    for label, (name, colour, marker) in series.items():
        values = [max(getattr(model, name), floor) for model in models]
        across, up = np.insert(np.array([x, values], float), breaks, np.nan, axis=1)
        canvas.line(axes, across, up, label, color=colour, marker=marker)
    if min(parts) < floor:
        canvas.footnote(f"Values under {floor:.1g}, zeros included, are drawn there.")
    if models[0].noise:
        canvas.key("noise", axes.axhline(models[0].noise, color="#777777", linestyle=":"))
    best = result.best
    ring = {"marker": "o", "ms": 15, "mfc": "none", "mew": 2, "ls": "", "color": COLOURS[4]}
    canvas.line(axes, [models.index(best)], [best.expected_loss], "best", **ring)
    if is_log:
        log_axis(axes, "y", floor / 2, max(losses) * 3)
    else:
        axes.set_ylim(-0.04 * max(losses), 1.15 * max(losses) or 1)
    label_axes(axes, "", "mean squared error", "The trade-off")
    labels = [literal(model.label).replace(", ", "\n") for model in models]
    step = -(
        -len(models)
        * max(len(line) for text in labels for line in text.split("\n"))
        // int(canvas.width * 8)
    )
    axes.set_xticks(x[::step], labels[::step])
