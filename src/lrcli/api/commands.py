"""A function for each command. Each takes the command's long flags as keywords."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
import pandas as pd

from lrcli.api.arguments import Data, frame_of, keyword_errors, spec_of, warn
from lrcli.api.models import Fitted, Regression, Regressions
from lrcli.api.options import (
    BiasvarOptions,
    DescribeOptions,
    FitOptions,
    Path,
    PlotOptions,
    SimulateOptions,
    TabulateOptions,
    documenting,
)
from lrcli.api.weights import GivenWeights
from lrcli.errors import UsageError
from lrcli.formula.names import backticked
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
from lrcli.workflows.simulate import simulated_columns

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@documenting(FitSpec, FitOptions)
def fit(
    data: Data = None, formula: str | Sequence[str] | None = None, **options: Unpack[FitOptions]
) -> Regression | Regressions:
    """Fit a linear model, as `lrcli fit` does.

    `data` is a table in memory, a path or glob, or a list of paths. `test` may be a table too, and
    `weights` a Series or an array.

    Raises `UsageError` for a wrong call and `DataError` for data that cannot work. What the
    command line warns of becomes a Python warning.
    """
    given, weights = _without("format", options) | {"formula": formula}, None
    with keyword_errors(data, options.get("test")):
        if np.ndim(options.get("weights", "")):
            weights = GivenWeights.of(options["weights"], data := frame_of(data))
            if options.get("test") is not None and weights.column not in data:
                raise UsageError(
                    "The test rows need weights too. Make them a column of both tables."
                )
            data, given["weights"] = weights.added_to(data), backticked(weights.column)
        spec = spec_of(FitSpec, data, given)[1]
        result = fit_and_save(spec)
    warn(result.notes)
    has_list = isinstance(formula or options.get("target"), list | tuple)
    kind = Regression if result.lone and not has_list else Regressions
    return kind(result, shown=Shown(spec.details, spec.checks), weights=weights)


def load(path: Path) -> Regression | Regressions:
    """Read a model saved by `save` or by `lrcli fit -o`."""
    result = result_of(load_models(os.fspath(path)), Testing())
    return (Regression if result.lone else Regressions)(result, is_loaded=True)


@documenting(DescribeSpec, DescribeOptions)
def describe(data: Data, **options: Unpack[DescribeOptions]) -> pd.DataFrame:
    """How each column is read and what it holds, a row for each."""
    with keyword_errors(data):
        result = describing.describe(spec_of(DescribeSpec, data, _without("format", options))[1])
    warn(result.notes)
    return pd.DataFrame(map(asdict, result.columns)).set_index("name")


@documenting(SimulateSpec, SimulateOptions)
def simulate(truth: str | None = None, **options: Unpack[SimulateOptions]) -> pd.DataFrame:
    """Rows from a known truth, such as `4 + 6*x`, plus Gaussian noise."""
    with keyword_errors():
        spec = spec_of(SimulateSpec, None, _without("output", options) | {"truth": truth})[1]
        return pd.DataFrame(simulated_columns(spec))


@documenting(BiasvarSpec, BiasvarOptions)
def biasvar(data: Data = None, **options: Unpack[BiasvarOptions]) -> pd.DataFrame:
    """Noise, bias² and variance, a row for each model, from `truth` or by resampling `data`."""
    with keyword_errors(data):
        spec = spec_of(BiasvarSpec, data, _without("format", options))[1]
        check_outputs([spec.plot], spec.data)
        result = sweeping.biasvar(spec)
        if spec.plot:
            from lrcli.report.plots.tradeoff import save_biasvar

            save_biasvar(result, spec.plot)
    warn(result.notes)
    return pd.json_normalize(biasvar_report(result).content()["models"]).set_index("label")


@documenting(ReportSpec, TabulateOptions)
def tabulate(*models: Fitted | list[Fitted], **options: Unpack[TabulateOptions]) -> str:
    """Models side by side, as `lrcli report` prints them."""
    fitted = _flattened(models)
    saved = _labelled(fitted)
    with keyword_errors():
        spec = spec_of(ReportSpec, None, {**options, "model": ["model"] * len(saved)})[1]
        result = result_of(saved, spec)
        report = fit_report(result, Shown(spec.details, table=spec))
        text = b"".join(report.blocks(spec.written_format, to_stdout=False))
        if spec.given("output"):
            check_outputs([spec.output], [path for model in fitted for path in model.data_paths])
            write_bytes(spec.output, text)
    warn(result.notes)
    return text.decode()


@documenting(PlotSpec, PlotOptions)
def plot(
    *models: Fitted | list[Fitted],
    data: Data = None,
    weights: Any = None,
    **options: Unpack[PlotOptions],
) -> "Figure":
    """A Matplotlib figure of these models, or of the data alone."""
    from lrcli.report.plots.drawing import plot_figure

    fitted = _flattened(models)
    saved = _labelled(fitted)
    given = {"output": "-", **options, "model": ["model"] * len(saved) or None}
    with keyword_errors(data, weighs=True):
        for model in fitted:
            data = model.weighted(data, weights)
        spec = spec_of(PlotSpec, data, given)[1]
        check_outputs([spec.output] if "output" in options else [], spec.data)
        figure, image, notes = plot_figure(saved, spec, spec.output or "-")
    warn(notes)
    if "output" in options:
        write_bytes(spec.output or "-", image)
    return figure


def _flattened(models: Sequence[Fitted | list[Fitted]]) -> list[Fitted]:
    flat = [own for each in models for own in (each if isinstance(each, list) else [each])]
    if strays := [model for model in flat if not isinstance(model, Fitted)]:
        raise UsageError(f"Give models from fit or load, not {type(strays[0]).__name__}.")
    return flat


def _labelled(models: Sequence[Fitted]) -> list[Saved]:
    if len(models) == 1:
        return list(models[0].models)
    return [
        replace(own, label=f"model {number}: {own.label}".removesuffix(": "))
        for number, model in enumerate(models, 1)
        for own in model.models
    ]


def _without(name: str, options: Mapping[str, Any]) -> dict[str, Any]:
    if options.get(name):
        raise UsageError(f"{name} does not apply in Python: use the result that is returned.")
    return dict(options)
