"""The one style of every figure, and laying out its panels, legend and footnote."""

import io
import math
import os
import textwrap
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib
import numpy as np
from matplotlib.collections import PathCollection
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator

from lrcli.core.arrays import Floats, Mask
from lrcli.design.frame import Variable
from lrcli.errors import UsageError
from lrcli.results.points import SAMPLE_ROWS, Points
from lrcli.spec.plot import PlotSpec
from lrcli.text import visible
from lrcli.workflows.plot_data import MOST_PANELS

Axes = Any  # Matplotlib's own types are stricter than its functions

# Okabe and Ito's palette, which people with any common colour blindness can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")
POINTS = "#555555"
TRUTH = {"color": "black", "linestyle": (0, (4, 2.5)), "linewidth": 1.4, "zorder": 4}
_FORMATS = (".png", ".svg", ".pdf")
_STYLE: Any = {
    "figure.constrained_layout.h_pad": 0.07,
    "figure.constrained_layout.w_pad": 0.09,
    "font.size": 11,
    "axes.titlesize": 11.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.formatter.limits": (-4, 6),
    "axes.formatter.useoffset": False,
    "grid.color": "#E6E6E6",
    "lines.linewidth": 2,
    "legend.frameon": False,
    "legend.fontsize": 10,
    "date.converter": "concise",
    "text.usetex": False,
    "text.parse_math": False,
    "svg.hashsalt": "lrcli",
}


def literal(text: str, width: int = 60) -> str:
    """Users' text, short enough to fit and with no control characters."""
    text, half = visible(text), width // 2
    return text if len(text) <= width else f"{text[:half]}…{text[1 - half :]}"


def line_style(index: int) -> dict[str, Any]:
    dashes = ("-", "-.", ":")[index // len(COLOURS) % 3]
    return {"color": COLOURS[index % len(COLOURS)], "linestyle": dashes}


@contextmanager
def styled() -> Iterator[None]:
    """Draw inside this. Undefined and overflowing points are simply left out of a curve."""
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        yield


def image_format(path: str) -> str:
    suffix = ".png" if path == "-" else os.path.splitext(path)[1].lower()
    if suffix not in _FORMATS:
        raise UsageError(f"{path}: a plot's name must end in .png, .svg or .pdf.")
    return suffix[1:]


class _NotebookFigure(Figure):
    """Notebooks draw a plain Figure only once pyplot has been used."""

    def _repr_png_(self) -> bytes:
        data = io.BytesIO()
        with styled():
            self.savefig(data, format="png")
        return data.getvalue()


class Canvas:
    """Panels above a shared legend and a footnote, so that neither can cover data."""

    def __init__(
        self, panels: int = 1, columns: int = 0, rows: int = 0, height: float | None = None
    ) -> None:
        if panels > MOST_PANELS:
            raise UsageError(f"A figure holds up to {MOST_PANELS} panels. Draw fewer at a time.")
        columns = columns or (panels if panels <= 3 else 2 if panels == 4 else 3)
        rows = rows or math.ceil(panels / columns)
        self.width = {1: 7.5, 2: 9.6, 3: 12.6}.get(columns, 4 + 2.4 * columns)
        height = height or (4.8 if columns == 1 else 4.4 if rows == 1 else 2.8 * rows + 1)
        self.figure = _NotebookFigure((self.width, height), layout="constrained")
        self._body = self.figure.add_subfigure(self.figure.add_gridspec()[0])
        self._grid = self._body.add_gridspec(rows, columns)
        self.axes: list[Axes] = []
        for at in range(panels):
            self.add_axes(at)
        self._keys: dict[str, Any] = {}
        self._is_sized = False
        self.footnotes: list[str] = []

    def add_axes(self, cell: Any, **options: Any) -> Axes:
        self.axes.append(self._body.add_subplot(self._grid[cell], **options))
        return self.axes[-1]

    def key(self, label: str, artist: Any) -> None:
        """Name an artist, and enter it in the legend once."""
        artist.set_label(label)
        self._keys.setdefault(literal(label, 44), artist)

    def line(self, axes: Axes, x: Any, y: Any, label: str, **style: Any) -> None:
        self.key(label, axes.plot(x, y, **style)[0])

    def scatter(
        self, axes: Axes, x: Floats, y: Floats, label: str = "", colour: Any = POINTS
    ) -> None:
        size, alpha = (30, 0.9) if len(x) < 60 else (14, 0.5) if len(x) < 1000 else (6, 0.25)
        dots = axes.scatter(
            x, y, size, colour, alpha=alpha, linewidths=0, zorder=5 if len(x) < 60 else 1
        )
        if label:
            self.key(label, dots)
        if len(x) >= 60 and (is_far := _is_far(x) | _is_far(y)).any():  # faint, they would be lost
            own = colour if isinstance(colour, str) else colour[is_far]
            axes.scatter(x[is_far], y[is_far], 24, own, linewidths=0, zorder=2)

    def footnote(self, text: str) -> None:
        if text not in self.footnotes:
            self.footnotes.append(text)

    def note_sample(self, points: Points) -> None:
        if points.sampled_from:
            weighty = (
                ", and those that weigh most on the fit"
                if np.isfinite(points.predicted).any()
                else ""
            )
            self.footnote(
                f"A random sample of {SAMPLE_ROWS:,} of the {points.sampled_from:,} rows{weighty}."
            )

    def restyle(self, spec: PlotSpec) -> None:
        """With the labels and the size that were asked for."""
        for axes in self.axes:
            axes.set_xlabel(axes.get_xlabel() if spec.xlabel is None else visible(spec.xlabel))
            axes.set_ylabel(axes.get_ylabel() if spec.ylabel is None else visible(spec.ylabel))
            if spec.yrange:
                axes.set_ylim(spec.yrange)
        if spec.size:
            self.width, self._is_sized = spec.size[0], True
            self.figure.set_size_inches(spec.size[0], spec.size[1])

    def finished(self, title: str | None = None) -> Figure:
        if title:
            self.figure.suptitle(self._wrapped(title, 9), fontsize=13, fontweight="bold")
        if self._keys:
            inches = [0.7 + 0.085 * len(label) for label in self._keys]
            across = len(inches) if sum(inches) < self.width else int(self.width / max(inches))
            rows = math.ceil(len(inches) / max(across, 1))
            if not self._is_sized:
                self.figure.set_figheight(self.figure.get_figheight() + 0.22 * (rows - 1))
            columns = math.ceil(len(self._keys) / rows)
            legend = self._body.legend(
                self._keys.values(), self._keys, loc="outside lower center", ncols=columns
            )
            for handle in legend.legend_handles:
                if isinstance(handle, PathCollection):  # a faint dot among thousands is lost alone
                    handle.set(alpha=0.9, sizes=[30])
        if self.footnotes:
            text = self._wrapped(" ".join(self.footnotes), 14)
            self.figure.supxlabel(text, fontsize=9, color=POINTS)
        return self.figure

    def _wrapped(self, text: str, letters_per_inch: int) -> str:
        lines = textwrap.wrap(visible(text), int(self.width * letters_per_inch), max_lines=4)
        return "\n".join(lines)

    def image(self, path: str, title: str | None = None) -> bytes:
        kind, data = image_format(path), io.BytesIO()
        undated = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}.get(kind)
        self.finished(title).savefig(data, format=kind, dpi=150, metadata=undated)
        return data.getvalue()


def _is_far(values: Floats) -> Mask:
    """Beyond the middle nine tenths by more than their span."""
    low, high = np.nanquantile(values, [0.05, 0.95])
    return (np.abs(values - (low + high) / 2) > 1.5 * (high - low)) & (high > low)


def frame_x(axes: Axes, x: Floats) -> None:
    """The range of x, and just enough more to show a point at either end whole."""
    if axes.get_xscale() == "log":
        ratio = (x[-1] / x[0]) ** 0.015
        axes.set_xlim(x[0] / ratio, x[-1] * ratio)
        return
    margin = 0.015 * (x[-1] - x[0])
    axes.set_xlim(x[0] - margin, x[-1] + margin)


def log_axis(axes: Axes, name: str, low: float, high: float) -> None:
    """Make x or y a log axis, with plain numbers on it."""
    axes.set(**{f"{name}scale": "log", f"{name}lim": (low, high)})
    axis = getattr(axes, f"{name}axis")
    steps = (1,) if high > 300 * low else (1, 2, 5) if high > 12 * low else (1, 1.5, 2, 3, 5, 7)
    axis.set_major_locator(LogLocator(subs=steps) if high > 3 * low else MaxNLocator(5))
    axis.set_major_formatter(
        lambda value, _: f"{value:,.0f}" if 1000 <= value < 1e7 else f"{value:g}"
    )
    axis.set_minor_locator(NullLocator())


def label_axes(axes: Axes, x: str | Variable, y: str, title: str = "") -> None:
    if isinstance(x, Variable) and x.kind == "date":
        axes.xaxis_date()  # Matplotlib counts days from 1970 too
        if axes.get_gridspec().ncols > 1:
            axes.xaxis.get_major_locator().minticks = 3  # so that the labels stay apart
    elif axes.get_xscale() == "linear":
        axes.locator_params(axis="x", nbins=5 if axes.get_gridspec().ncols < 4 else 4)
    axes.set_xlabel(literal(x.name if isinstance(x, Variable) else x, 44))
    axes.set_ylabel(literal(y, 34))
    axes.set_title(literal(title, 44 if axes.get_gridspec().ncols > 1 else 72))


def tame_limits(
    anchors: Sequence[Floats], curves: Sequence[Floats], reach: float = 0.6
) -> tuple[float, float]:
    """A y range that holds the anchors, and as much of the curves as does not flatten them."""
    anchors, curves = (
        [a[np.isfinite(a)] for a in arrays if np.isfinite(a).any()] for arrays in (anchors, curves)
    )
    if not anchors:
        anchors = [min(curves, key=np.ptp)] if curves else [np.zeros(1)]
        reach = 3
    low = min(map(np.min, anchors))
    high = max(map(np.max, anchors))
    span = high - low or abs(high) or 1.0
    low = max(min([low, *map(np.min, curves)]), low - reach * span)
    high = min(max([high, *map(np.max, curves)]), high + reach * span)
    margin = 0.05 * (high - low or span)
    return float(low - margin), float(high + margin)
