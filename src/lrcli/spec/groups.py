"""Options that several commands share."""

from typing import ClassVar, Literal

from lrcli.errors import UsageError
from lrcli.spec import values as v
from lrcli.spec.base import Rivals, Spec, flag

DATA = flag(
    (), "", "DATA...", "Files, globs, or - for stdin.", positional=True, repeats=True, is_path=True
)
QUIET = flag(False, "Output", "", "Hide notes and progress; warnings stay.", short="-q")
FORMATS = "table, json, csv, markdown, latex or html."


class Running(Spec):
    threads: v.Threads | None = flag(
        None, "Scale", "N", "Threads. Default: up to 8, by cores and memory."
    )
    quiet: bool = QUIET


class Seeded(Spec):
    seed: v.Seed = flag(0, "Testing", "N", "Seed of every random choice.")


class Reading(Running):
    rivals: ClassVar[Rivals] = (("header", "no_header"),)

    delimiter: v.Delimiter | None = flag(
        None, "Reading", "CHAR", "Field separator, or tab or space. Default: found from the file."
    )
    decimal: Literal[".", ","] | None = flag(
        None, "Reading", ".|,", "Decimal mark. Default: found from the file."
    )
    encoding: v.Encoding = flag("utf-8", "Reading", "NAME", "Text encoding.")
    skip_rows: v.Whole = flag(0, "Reading", "N", "Lines to skip at the top of each file.")
    header: bool = flag(False, "Reading", "", "The first row is names, even if they are numbers.")
    no_header: bool = flag(False, "Reading", "", "The first row is data; columns are V1, V2, ...")
    na: v.Names = flag(
        (), "Reading", "A,B", "More values that mean missing, or COL=VALUE.", lists=True
    )
    not_na: v.Names = flag(
        (), "Reading", "A,B", "Values that only look missing, as NA or -999.", lists=True
    )
    sheet: str | None = flag(None, "Reading", "NAME", "Sheet of a workbook, by name or number.")
    date_format: str | None = flag(None, "Reading", "FORMAT", "Such as %d/%m/%Y.")
    where: v.Texts = flag(
        (), "Reading", "EXPR", "Keep the rows where it holds, as 'age >= 25'.", repeats=True
    )
    keep_totals: bool = flag(False, "Reading", "", "Treat rows of totals as data.")

    def na_in(self, column: str) -> tuple[str, ...]:
        """The values that mean missing everywhere, and those given for this column."""
        pairs = (mark.rpartition("=") for mark in self.na)
        own = (value for name, _, value in pairs if name.casefold() == column.casefold())
        return (*self.na, *own)


class Typing(Reading):
    categorical: v.Names = flag(
        (), "Columns", "A,B", "Read these columns as categories.", lists=True
    )


class Modelling(Typing):
    """Which columns make the model, and through what basis and penalty."""

    rivals: ClassVar[Rivals] = (("formula", "target"), ("formula", "features"), *Reading.rivals)

    data: v.Paths = DATA
    target: v.Texts = flag(
        (),
        "Model",
        "EXPR",
        "What to predict, such as price/1000. Repeatable.",
        short="-y",
        repeats=True,
    )
    features: v.Names | None = flag(
        None, "Model", "A,B", "Columns to predict from. Default: the rest.", short="-x", lists=True
    )
    exclude: v.Names = flag((), "Model", "A,B", "Columns to leave out.", lists=True)
    formula: v.Texts = flag(
        (), "Model", "TEXT", "Such as 'log(y) ~ a*b + x^2'. Repeatable.", short="-f", repeats=True
    )
    no_intercept: bool = flag(False, "Model", "", "Fit through the origin.")

    reference: v.Assignments = flag(
        (), "Columns", "COL=LEVEL", "The level to measure from. Repeatable.", repeats=True
    )
    ordinal: v.Orders = flag(
        (), "Columns", "COL=A,B,C", "Code these levels 0, 1, 2. Repeatable.", repeats=True
    )
    missing: Literal["drop", "impute", "error"] = flag(
        "drop", "Columns", "HOW", "Rows with gaps: drop, impute or error."
    )
    scale: v.Scale | None = flag(
        None, "Columns", "HOW", "none, minmax or standard. Default: none; standard for penalties."
    )

    basis: Literal["poly", "gaussian", "rbf", "sigmoid", "sinc", "fourier", "spline"] | None = flag(
        None, "Basis", "NAME", "poly, gaussian, rbf, sigmoid, sinc, fourier or spline."
    )
    degree: v.Degrees | None = flag(
        None, "Basis", "N", "Polynomial degree; 1..10 compares them.", lists=True
    )
    centers: v.CenterChoice | None = flag(
        None,
        "Basis",
        "N|[A,B]",
        "A count, counts to compare, or positions in brackets.",
        lists=True,
    )
    width: v.Positives | None = flag(
        None, "Basis", "W", "Width. Default: from the spacing.", lists=True
    )
    frequency: v.Positives | None = flag(
        None, "Basis", "F", "Frequency for sinc or fourier.", lists=True
    )
    harmonics: v.Count | None = flag(None, "Basis", "N", "Pairs of cosine and sine for fourier.")
    period: v.Periods | None = flag(
        None, "Basis", "P", "For fourier: a number, year, week or day.", lists=True
    )

    ridge: v.Strengths = flag(
        (0.0,), "Solver", "L|auto", "Ridge penalty, or a list to compare.", lists=True
    )
    lasso: v.Strengths = flag(
        (0.0,), "Solver", "L|auto", "Lasso penalty, or a list to compare.", lists=True
    )
    min_norm: bool = flag(False, "Solver", "", "Of many exact fits, take the smallest.")
    bayes: bool = flag(False, "Solver", "", "A Gaussian prior, as strong as the evidence favours.")
    select: Literal["forward", "backward", "best"] | None = flag(
        None, "Solver", "HOW", "Choose among the terms: forward, backward or best."
    )
    criterion: Literal["bic", "aic", "cv"] = flag(
        "bic", "Solver", "NAME", "For --select: bic, aic or cv."
    )

    format: v.ReportFormat = flag("table", "Output", "NAME", FORMATS)

    @property
    def penalised(self) -> bool:
        return self.ridge != (0.0,) or self.lasso != (0.0,)

    @property
    def other_estimators(self) -> list[str]:
        """The flags given for those that are not least squares on every term."""
        return [f"--{name}" for name in ("bayes", "select") if getattr(self, name)]

    @property
    def basis_kind(self) -> str | None:
        return self.basis or ("poly" if self.degree else None)

    def check(self) -> None:
        if (
            self.sheet
            and self.data
            and not any("xls" in path.lower() or "*" in path for path in self.data)
        ):
            raise UsageError("--sheet goes with a workbook. Leave it out.")
        if self.given("criterion") and not self.select:
            raise UsageError("--criterion goes with --select.")
        others = {"a penalty": self.penalised, "--min-norm": self.min_norm}
        rivals = self.other_estimators + [name for name, is_given in others.items() if is_given]
        if self.other_estimators and len(rivals) > 1:
            raise UsageError(f"{rivals[0]} does not go with {rivals[1]}. Leave one out.")
        shaping = self.given("centers", "width", "frequency", "harmonics", "period")
        if shaping and not self.basis:
            raise UsageError(f"{shaping[0]} needs --basis, such as gaussian, sinc or fourier.")


class Sampling(Seeded):
    """A known truth, and how data is drawn from it."""

    truth: str | None = flag(None, "Truth", "EXPR", "The true function, such as '4 + 6*x'.")
    noise: v.NotNegative = flag(1.0, "Truth", "SD", "Standard deviation of the noise.")
    range: v.Range = flag((0.0, 1.0), "Truth", "LOW,HIGH", "Where each input lies.")
    sampling: Literal["random", "grid"] = flag("random", "Truth", "HOW", "random or grid.")
    endpoint: bool = flag(False, "Truth", "", "Include the upper end in a grid.")
    seed: v.Seed = flag(0, "Truth", "N", "Seed of the inputs and the noise.")

    def check(self) -> None:
        if self.endpoint and self.sampling != "grid":
            raise UsageError("--endpoint goes with --sampling grid.")
