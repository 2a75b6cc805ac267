"""The Specs of the smaller commands."""

from typing import Literal

from lrcli.errors import UsageError
from lrcli.spec import values as v
from lrcli.spec.base import Spec, flag
from lrcli.spec.extensions import format_for
from lrcli.spec.fit import Testing
from lrcli.spec.groups import (
    DATA,
    FORMATS,
    QUIET,
    Modelling,
    Reading,
    Running,
    Sampling,
    Typing,
)

_PREDICTION_FORMATS = ("csv", "json", "markdown")
_REPORT_FORMATS = (*_PREDICTION_FORMATS, "latex", "html")
_TEXT_FLAGS = ("delimiter", "decimal", "encoding", "skip_rows", "no_header", "sheet")


class PredictSpec(Reading):
    rivals = (*Reading.rivals, ("keep", "columns"))

    model: v.Path | None = flag(
        None, "", "MODEL", "A saved model, or - for stdin.", positional=True, is_path=True
    )
    data: v.Paths = DATA
    set: v.Assignments = flag(
        (), "Predicting", "COL=VALUE", "Give every row this value. Repeatable.", repeats=True
    )
    grid: v.Axes = flag(
        (),
        "Predicting",
        "COL=VALUES",
        "Predict on every combination: A,B,C or FROM..TO[:STEP]. Repeatable.",
        repeats=True,
    )
    solve: str | None = flag(None, "Predicting", "COL", "Read this feature back from the target.")
    interval: Literal["confidence", "prediction"] | None = flag(
        None, "Predicting", "KIND", "confidence (of the mean) or prediction (of a new row)."
    )
    level: v.Share = flag(0.95, "Predicting", "P", "Level of the interval.")
    diagnostics: bool = flag(
        False,
        "Predicting",
        "",
        "On the training rows, add residuals, leverage and Cook's distance.",
    )
    strict: bool = flag(False, "Predicting", "", "Fail on a row that cannot be predicted.")
    keep: v.Names | None = flag(
        None, "Output", "A,B|none", "Input columns to pass through. Default: all.", lists=True
    )
    columns: v.Names = flag(
        (), "Output", "A,NEW=OLD", "Write just these, as in id,price=prediction.", lists=True
    )
    format: v.Format | None = flag(
        None, "Output", "NAME", "table, json, csv or markdown. Default: by -o, else csv or a table."
    )
    output: v.Path = flag("-", "Output", "FILE", "Where to write.", short="-o", is_path=True)

    def check(self) -> None:
        if self.diagnostics and (others := self.given("solve", "set", "grid")):
            raise UsageError(f"--diagnostics is of the training rows. Leave out {others[0]}.")
        if self.solve and self.interval:
            raise UsageError("--solve gives its own interval. Leave out --interval.")
        if self.grid and (self.data or (reading := self.given(*_TEXT_FLAGS))):
            raise UsageError(
                f"--grid makes the rows. Leave out {'DATA' if self.data else reading[0]}."
            )
        if self.where and self.set and not (self.data or self.grid):
            raise UsageError("--where goes with DATA or --grid.")
        if self.given("level") and not (self.interval or self.solve):
            raise UsageError("--level goes with --interval confidence or --interval prediction.")
        format_for(self.output, self.format, _PREDICTION_FORMATS)

    @property
    def written_format(self) -> str | None:
        return format_for(self.output, self.format, _PREDICTION_FORMATS)


class Tabling(Spec):
    """The look of the table that sets models side by side."""

    bare: bool = flag(False, "Table", "", "One table alone, with any tests as its rows.")
    labels: v.Names = flag((), "Table", "A,B", "A heading for each model.", lists=True)
    terms: v.Names = flag((), "Table", "A,B*", "The terms to show, in this order.", lists=True)
    rename: v.Texts = flag((), "Table", "OLD=NEW", "Rename a row. Repeatable.", repeats=True)
    digits: v.Decimals | None = flag(
        None, "Table", "N", "Decimals. Default: four significant digits."
    )
    stars: v.Stars = flag(
        (0.05, 0.01, 0.001), "Table", "P,P|none", "The p of each star.", lists=True
    )

    @property
    def table_flags(self) -> list[str]:
        return self.given(*Tabling.flags())


class ReportSpec(Testing, Tabling):
    model: v.Paths = flag(
        (), "", "MODEL...", "Saved models.", positional=True, repeats=True, is_path=True
    )
    format: v.ReportFormat | None = flag(None, "Output", "NAME", f"{FORMATS} Default: by -o.")
    output: v.Path = flag("-", "Output", "FILE", "Where to write.", short="-o", is_path=True)
    quiet: bool = QUIET

    def check(self) -> None:
        if not self.model:
            raise UsageError("Give the models to print, as saved by fit -o.")
        self.check_format(self.written_format)
        if self.table_flags and self.written_format in ("csv", "json"):
            raise UsageError(f"{self.table_flags[0]} is for people's tables, and not CSV or JSON.")

    @property
    def written_format(self) -> str:
        return format_for(self.output, self.format, _REPORT_FORMATS) or "table"


class DescribeSpec(Typing):
    data: v.Paths = DATA
    target: v.Texts = flag((), "Model", "COL", "What fit would predict.", short="-y")
    format: v.ReportFormat = flag("table", "Output", "NAME", FORMATS)


class SimulateSpec(Sampling, Running):
    rows: v.Count = flag(100, "Truth", "N", "Rows to draw.")
    output: v.Path = flag("-", "Output", "FILE", "Where to write.", short="-o", is_path=True)

    def check(self) -> None:
        super().check()
        format_for(self.output, None, ("csv",))
        if self.truth is None:
            raise UsageError("Give the true function, as in --truth '4 + 6*x'.")


class BiasvarSpec(Sampling, Modelling):
    rows: v.Counts | None = flag(
        None,
        "Truth",
        "N",
        "Rows in a data set, or a list. Default: 25, or all of DATA.",
        lists=True,
    )
    datasets: v.Count = flag(200, "Truth", "N", "Data sets to fit.")
    plot: v.Path | None = flag(None, "Output", "FILE", "Draw fits and trade-off.", is_path=True)

    def check(self) -> None:
        Sampling.check(self)
        Modelling.check(self)
        if (self.truth is None) == (not self.data):
            raise UsageError("Give either --truth EXPR to simulate, or a DATA file to resample.")
        if self.data and (unused := self.given("noise", "range", "sampling", "endpoint")):
            raise UsageError(f"{unused[0]} goes with --truth; real data is resampled as it is.")
        if len(self.formula) > 1 or len(self.target) > 1:
            raise UsageError("biasvar takes one formula or target; --degree and the like compare.")
        if self.where and not self.data:
            raise UsageError("--where goes with a DATA file.")
        if "auto" in (self.ridge, self.lasso):
            raise UsageError("biasvar compares the penalties that you list, as in --ridge 0.01,1.")
        if self.criterion == "cv":
            raise UsageError("biasvar has no folds. Give --criterion bic or aic.")
        if self.datasets < 2:
            raise UsageError("A variance needs at least --datasets 2.")
