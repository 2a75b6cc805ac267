"""A function for each command. Each takes the command's long flags as keywords."""

import io
import os
from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Any

import pandas as pd
import pyarrow.csv

from lrcli.api.arguments import Data, Path, keyword_errors, spec_of, warn
from lrcli.api.models import Fitted, Regression, Regressions
from lrcli.errors import UsageError
from lrcli.io.output import check_outputs, write_bytes
from lrcli.report.biasvar_report import biasvar_report
from lrcli.report.deliver import fit_and_save
from lrcli.report.fits.one import Shown
from lrcli.report.fits.whole import fit_report
from lrcli.results.groups import Saved
from lrcli.results.model_file import load_models
from lrcli.spec.commands import BiasvarSpec, DescribeSpec, ReportSpec, SimulateSpec
from lrcli.spec.fit import FitSpec, Testing
from lrcli.spec.plot import PlotSpec
from lrcli.workflows import biasvar as sweeping
from lrcli.workflows import describe as describing
from lrcli.workflows.report import result_of
from lrcli.workflows.simulate import simulated_csv

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@keyword_errors()
def fit(
    data: Data = None, formula: str | Sequence[str] | None = None, **options: Any
) -> Regression | Regressions:
    """Fit a linear model, as `lrcli fit` does.

    `data` is a table in memory, a path or glob, or a list of paths. The common options:

    - Model: `target`, `features`, `exclude`, `weights`, `where`, `by`, `missing`, `degree`, `basis`
    - Estimator: `ridge`, `lasso`, `loss="huber"`, `quantile`, `bayes`, `select`, `alpha`
    - Errors: `se`, `cluster`, `level`, `anova`, `hypothesis`, `checks`
    - Testing: `cv`, `test_size`, `test`, `seed`

    Raises `UsageError` for a wrong call and `DataError` for data that cannot work. What the
    command line warns of becomes a Python warning.
    """
    _refuse(options, "format")
    spec = spec_of(FitSpec, data, options | {"formula": formula})[1]
    result = fit_and_save(spec)
    warn(result.notes)
    shown = Shown(spec.details, spec.checks)
    return (Regression if result.lone else Regressions)(result, shown=shown)


@keyword_errors()
def load(path: Path) -> Regression | Regressions:
    """Read a model saved by `save` or by `lrcli fit -o`."""
    result = result_of(load_models(os.fspath(path)), Testing())
    return (Regression if result.lone else Regressions)(result, is_loaded=True)


@keyword_errors()
def describe(data: Data, **options: Any) -> pd.DataFrame:
    """How each column is read and what it holds, a row for each."""
    _refuse(options, "format")
    result = describing.describe(spec_of(DescribeSpec, data, options)[1])
    warn(result.notes)
    return pd.DataFrame(map(asdict, result.columns)).set_index("name")


@keyword_errors()
def simulate(truth: str | None = None, **options: Any) -> pd.DataFrame:
    """Rows from a known truth: `rows`, `noise`, `range`, `sampling`, `seed`."""
    _refuse(options, "output")
    spec = spec_of(SimulateSpec, None, options | {"truth": truth})[1]
    text = io.BytesIO(b"".join(simulated_csv(spec)))
    return pyarrow.csv.read_csv(text).to_pandas().astype(float)


@keyword_errors()
def biasvar(data: Data = None, **options: Any) -> pd.DataFrame:
    """Noise, bias² and variance, a row for each model, from `truth` or by resampling `data`."""
    _refuse(options, "format")
    spec = spec_of(BiasvarSpec, data, options)[1]
    check_outputs([spec.plot], spec.data)
    result = sweeping.biasvar(spec)
    warn(result.notes)
    if spec.plot:
        from lrcli.report.plots.tradeoff import save_biasvar

        save_biasvar(result, spec.plot)
    return pd.json_normalize(biasvar_report(result).content()["models"]).set_index("label")


@keyword_errors()
def tabulate(*models: Fitted, **options: Any) -> str:
    """Models side by side, as `lrcli report` prints them: `format`, `output`, `anova`."""
    saved = _labelled(models)
    spec = spec_of(ReportSpec, None, options | {"model": ["model"] * len(saved)})[1]
    result = result_of(saved, spec)
    warn(result.notes)
    text = b"".join(fit_report(result, Shown(spec.details)).blocks(spec.written_format, False))
    if spec.given("output"):
        check_outputs([spec.output], [path for model in models for path in model.data_paths])
        write_bytes(spec.output, text)
    return text.decode()


@keyword_errors()
def plot(*models: Fitted, data: Data = None, **options: Any) -> "Figure":
    """A Matplotlib figure of these models, or of the data alone: `kind`, `along`, `output`."""
    from lrcli.report.plots.drawing import plot_figure

    saved = _labelled(models)
    given = {"output": "-"} | options | {"model": ["model"] * len(saved) or None}
    spec = spec_of(PlotSpec, data, given)[1]
    check_outputs([spec.output] if "output" in options else [], spec.data)
    figure, image, notes = plot_figure(saved, spec, spec.output or "-")
    warn(notes)
    if "output" in options:
        write_bytes(spec.output or "-", image)
    return figure


def _labelled(models: Sequence[Fitted]) -> list[Saved]:
    if strays := [model for model in models if not isinstance(model, Fitted)]:
        raise UsageError(f"Give models from fit or load, not {type(strays[0]).__name__}.")
    if len(models) == 1:
        return list(models[0].models)
    return [
        replace(own, label=f"model {number}{': ' * bool(own.label)}{own.label}")
        for number, model in enumerate(models, 1)
        for own in model.models
    ]


def _refuse(options: dict[str, Any], name: str) -> None:
    if options.get(name):
        raise UsageError(f"{name} does not apply in Python: use the result that is returned.")
