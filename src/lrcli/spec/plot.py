"""The Spec of plot."""

from typing import Literal, get_args

from lrcli.errors import UsageError
from lrcli.spec import values as v
from lrcli.spec.base import flag
from lrcli.spec.groups import (
    Reading,
    Seeded,
)

PlotKind = Literal[
    "fit",
    "predictions",
    "residuals",
    "coefficients",
    "cost",
    "contour",
    "bowl",
    "steps",
    "basis",
    "surface",
    "validation",
    "path",
]


class PlotSpec(Seeded, Reading):
    model: v.Paths = flag(
        (), "", "MODEL...", "Saved models.", positional=True, repeats=True, is_path=True
    )
    data: v.Paths = flag((), "Plot", "FILE", "Rows to draw.", is_path=True, repeats=True)
    kind: PlotKind = flag(
        "fit",
        "Plot",
        "KIND",
        ", ".join(get_args(PlotKind)) + ".",
    )
    panels: bool = flag(False, "Plot", "", "Draw several models side by side.")
    range: v.AxisRange | None = flag(None, "Plot", "LOW,HIGH", "The x axis: numbers or dates.")
    yrange: v.Range | None = flag(None, "Plot", "LOW,HIGH", "The y axis.")
    labels: v.Names | None = flag(None, "Plot", "A,B", "A name for each model.", lists=True)
    xlabel: str | None = flag(None, "Plot", "TEXT", "The x axis's label.")
    ylabel: str | None = flag(None, "Plot", "TEXT", "The y axis's label.")
    size: v.Inches | None = flag(None, "Plot", "W,H", "In inches, at 150 dots each.")
    title: str | None = flag(None, "Plot", "TEXT", "A title above the figure.")
    seed: v.Seed = flag(0, "Plot", "N", "Seed of the sample drawn from a big file.")

    truth: str | None = flag(None, "Curves", "EXPR", "The true function, drawn dashed.")
    along: v.Names = flag(
        (), "Curves", "COL", "The feature on the x axis; two for a surface.", lists=True
    )
    lines: str | None = flag(None, "Curves", "COL|none", "The category with a line for each level.")
    interval: Literal["confidence", "prediction", "none"] = flag(
        "confidence", "Curves", "KIND", "The band: confidence, prediction or none."
    )
    per: Literal["unit", "sd"] | None = flag(
        None, "Curves", "unit|sd", "Step of each coefficient. Default: unit, where that reads well."
    )
    level: v.Share = flag(0.95, "Curves", "P", "Level of bands and intervals.")
    formula: str | None = flag(
        None, "Curves", "TEXT", "With no model: a basis to draw, or the data as y ~ x.", short="-f"
    )
    coefficients: v.Numbers | None = flag(
        None, "Curves", "A,B", "Their weights. Default: ones.", lists=True
    )

    alpha: v.Positives | None = flag(
        None, "Descent", "A,B,C", "Rerun descent at these rates.", lists=True
    )
    init: v.Start | None = flag(None, "Descent", "START", "zeros, ones or a list.")
    steps: v.Count | None = flag(None, "Descent", "N", "Steps to draw.")
    terms: v.Names | None = flag(
        None, "Plot", "A,B", "Terms or coefficients to draw, or to put on the axes.", lists=True
    )

    output: v.Path | None = flag(
        None, "Output", "FILE", "A .png, .svg or .pdf file; - for PNG.", short="-o", is_path=True
    )

    def check(self) -> None:
        if self.output is None:
            raise UsageError("Say where the plot goes, as in -o plot.png.")
        is_data = self.kind == "fit" and bool(self.data)
        if self.formula is not None and (self.model or not (self.kind == "basis" or is_data)):
            raise UsageError("--formula goes with --kind basis or --data, in place of a model.")
        if self.formula is None and not (self.model or is_data):
            raise UsageError(
                "Give a MODEL saved by fit -o, or --data alone, or --kind basis with --formula."
            )
        if len(self.along) > 1 + (self.kind == "surface"):
            raise UsageError("--along takes one feature, or two for --kind surface.")
        if self.where and not self.data:
            raise UsageError("--where picks among the rows of --data.")
        if not self.model and (idle := self.given("labels", "panels", "interval", "level")):
            raise UsageError(f"{idle[0]} goes with a MODEL.")
        if self.coefficients and (self.formula is None or self.kind != "basis"):
            raise UsageError("--coefficients goes with --formula; a model has its own.")
