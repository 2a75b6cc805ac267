"""The keywords of each function, for editors and type checkers. A test holds them to the Specs."""

import inspect
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Literal, TypedDict, TypeVar

from lrcli.api.arguments import in_keywords
from lrcli.spec.base import Spec
from lrcli.spec.plot import PlotKind
from lrcli.spec.values import Format, ReportFormat, Scale

Path = str | os.PathLike[str]
Texts = str | Sequence[str]
Numbers = float | str | Iterable[float]
Function = TypeVar("Function", bound=Callable[..., Any])


class _Running(TypedDict, total=False):
    config: Path
    threads: int
    quiet: bool


class _Reading(_Running, total=False):
    delimiter: str
    decimal: Literal[".", ","]
    encoding: str
    skip_rows: int
    header: bool
    no_header: bool
    na: Mapping[str, Any] | Texts | Numbers
    not_na: Texts | Numbers
    sheet: str | int
    date_format: str
    where: Texts
    keep_totals: bool


class DescribeOptions(_Reading, total=False):
    categorical: Texts
    target: Texts


class _Modelling(DescribeOptions, total=False):
    features: Texts
    exclude: Texts
    no_intercept: bool
    reference: Mapping[str, Any] | Texts
    ordinal: Mapping[str, Sequence[Any]] | Texts
    missing: Literal["drop", "impute", "error"]
    scale: Scale
    basis: Literal["poly", "gaussian", "rbf", "sigmoid", "sinc", "fourier", "spline"]
    degree: Numbers
    centers: Numbers | Iterable[Iterable[float]]
    width: Numbers
    frequency: Numbers
    harmonics: int
    period: Numbers
    ridge: Numbers
    lasso: Numbers
    min_norm: bool
    bayes: bool
    select: Literal["forward", "backward", "best"]
    criterion: Literal["bic", "aic", "cv"]
    seed: int


class _Testing(TypedDict, total=False):
    anova: bool
    hypothesis: Texts
    details: bool


class FitOptions(_Modelling, _Testing, total=False):
    weights: Any
    by: Texts
    loss: Literal["squared", "huber"]
    quantile: Numbers
    solver: Literal["exact", "gd"]
    alpha: Numbers
    iterations: int
    tolerance: float
    init: Numbers
    batch_size: int
    cv: int | Literal["loo"]
    test_size: float
    test: Any
    split: Literal["random", "last", "first"]
    se: str
    cluster: Texts
    lags: int
    level: float
    checks: bool
    report: Path
    output: Path
    plots: Path
    scheduler: str


class _Sampling(TypedDict, total=False):
    rows: Numbers
    noise: float
    range: Numbers
    sampling: Literal["random", "grid"]
    endpoint: bool


class SimulateOptions(_Running, _Sampling, total=False):
    seed: int


class BiasvarOptions(_Modelling, _Sampling, total=False):
    truth: str
    formula: str
    datasets: int
    plot: Path


class PredictOptions(_Reading, total=False):
    set: Mapping[str, Any] | Texts
    grid: Mapping[str, Any] | Texts
    solve: str
    interval: Literal["confidence", "prediction"]
    level: float
    diagnostics: bool
    strict: bool
    keep: Texts
    columns: Mapping[str, str] | Texts
    format: Format
    output: Path


class TabulateOptions(_Testing, total=False):
    config: Path
    quiet: bool
    bare: bool
    labels: Texts
    terms: Texts
    rename: Mapping[str, str] | Texts
    digits: int
    stars: Numbers
    format: ReportFormat
    output: Path


class PlotOptions(_Reading, total=False):
    kind: PlotKind
    panels: bool
    range: Numbers | Texts
    yrange: Numbers
    labels: Texts
    xlabel: str
    ylabel: str
    size: Numbers
    title: str
    seed: int
    truth: str
    along: Texts
    lines: str
    interval: Literal["confidence", "prediction", "none"]
    per: Literal["unit", "sd"]
    level: float
    formula: str
    coefficients: Numbers
    alpha: Numbers
    init: Numbers
    steps: int
    terms: Texts
    output: Path


def documenting(spec: type[Spec], options: Any) -> Callable[[Function], Function]:
    """Add each option's help to a function's docstring."""

    def documented(function: Function) -> Function:
        flags = [(n, flag) for n, flag in spec.flags().items() if n in options.__annotations__]
        lines = [f"{name}: {in_keywords(flag.help)}" for name, flag in flags]
        text = inspect.cleandoc(function.__doc__ or "")
        function.__doc__ = "\n    ".join([f"{text}\n\nOptions:", *sorted(lines)])
        return function

    return documented
