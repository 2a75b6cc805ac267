"""The Python API: the command line's own code, with DataFrames in and out."""

import os
import warnings
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd

from lrcli.errors import UsageError
from lrcli.io.config import read_config
from lrcli.io.output import check_outputs, writing
from lrcli.notes import Notes
from lrcli.report.deliver import fit_and_save
from lrcli.report.fit_report import fit_content, fit_parts, model_parts
from lrcli.report.predictions import prediction_bytes
from lrcli.results.fits import FitResult
from lrcli.results.model import Model
from lrcli.results.model_file import load_model, save_models
from lrcli.spec.base import Spec
from lrcli.spec.commands import FitSpec, PredictSpec
from lrcli.spec.extensions import format_for
from lrcli.workflows.predict import Predicted, Predictor

Path = str | os.PathLike[str]
Data = Any  # a pandas DataFrame, a path or glob, or a list of paths


class Regression:
    """A fitted model. `lrcli.fit` and `lrcli.load` make one."""

    def __init__(self, model: Model, result: FitResult | None = None) -> None:
        self._model = model
        self._report = fit_content(result) if result else {}
        self._parts = fit_parts(result) if result else model_parts(model)
        self._inputs = result.data_paths if result else []

    @property
    def formula(self) -> str:
        """The model as fitted, with `.` spelt out and bases placed."""
        return self._model.design.formula

    @property
    def coefficients(self) -> pd.DataFrame:
        """One row for each term, indexed by name, with the JSON report's columns."""
        rows = pd.DataFrame([vars(row) for row in self._model.coefficients])
        return rows.set_index("term").astype(float)

    @property
    def statistics(self) -> dict[str, float | None]:
        """R², the residual sd, F, the likelihood figures: the JSON report's `fit`."""
        return asdict(self._model.fit)

    @property
    def notes(self) -> list[str]:
        """What the fit dropped, filled in or reinterpreted. Empty for a loaded model."""
        return self._report.get("notes", [])

    @property
    def report(self) -> dict[str, Any]:
        """All of `lrcli fit --format json`. Empty for a loaded model."""
        return self._report

    def predict(self, data: Data = None, **options: Any) -> pd.DataFrame:
        """`prediction`, any interval, and `note`, with a row for each row of `data`.

        Takes predict's long flags as keywords. A DataFrame's index is kept, and input columns are
        passed through only if `keep` names them. `output` also writes what the command would.
        """
        frame, spec = _spec(PredictSpec, data, options)
        if spec.given("format") and not spec.given("output"):
            raise UsageError("format goes with output. Without it, the result is a DataFrame.")
        if spec.given("output"):
            self._write_predictions(frame, spec)
        kept = list(spec.keep or ()) if frame is not None and spec.keep != ("none",) else []
        if frame is not None or spec.keep is None:
            spec = spec.replaced(keep=("none",))
        predictor = Predictor(self._model, spec, frame)
        names = predictor.input_names + predictor.output_names
        blocks = list(predictor.blocks(_columns))
        result = pd.DataFrame(
            {
                name: np.concatenate([block[at] for block in blocks] or [[]])
                for at, name in enumerate(names)
            },
            index=None if frame is None else frame.index,
        )
        _warn(predictor.notes)
        if not kept:
            return result
        positions = [predictor.dataset.names.position(name) for name in kept]
        return pd.concat([frame.iloc[:, positions], result], axis=1)

    def _write_predictions(self, frame: Any, spec: PredictSpec) -> None:
        check_outputs([spec.output], [*self._inputs, *spec.data])
        predictor = Predictor(self._model, spec, frame)
        with writing(spec.output) as stream:
            stream.writelines(prediction_bytes(predictor, spec.written_format or "csv", False))

    def save(self, path: Path) -> None:
        """Write the model file that `lrcli predict` and `lrcli.load` read."""
        format_for(os.fspath(path), None, ("json",))
        check_outputs([os.fspath(path)], self._inputs)
        save_models([self._model], os.fspath(path))

    def __str__(self) -> str:
        from lrcli.report.terminal import terminal_bytes

        return terminal_bytes(self._parts, to_stdout=False).decode()

    def __repr__(self) -> str:
        return f"<lrcli.Regression {self.formula}>"


def fit(data: Data = None, formula: str | None = None, **options: Any) -> Regression:
    """Fit a linear model, as `lrcli fit` does.

    `data` is a DataFrame, a path or glob, or a list of paths. `options` are the long flags, such
    as `ridge="auto"` or `test_size=0.3`. Raises `UsageError` for a wrong call and `DataError` for
    data that cannot work. What the command line warns of becomes a Python warning.
    """
    frame, spec = _spec(FitSpec, data, options | {"formula": formula})
    if options.get("format"):
        raise UsageError("format does not apply in Python: use print(model), or model.report.")
    result = fit_and_save(spec, frame)
    _warn(result.notes)
    return Regression(result.fits[0].model, result)


def load(path: Path) -> Regression:
    """Read a model saved by `save` or by `lrcli fit -o`."""
    return Regression(load_model(os.fspath(path)))


def _spec(spec_type: type[Spec], data: Data, options: dict[str, Any]) -> tuple[Any, Any]:
    """The DataFrame if `data` is one, and the Spec."""
    frame = data if isinstance(data, pd.DataFrame) else None
    if frame is None and not isinstance(data, str | os.PathLike | Sequence | None):
        raise UsageError(
            f"The data must be a pandas DataFrame or a path, not {type(data).__name__}."
        )
    given = dict(options)
    config = given.pop("config", None)
    settings = read_config(os.fspath(config), spec_type) if config else None
    return frame, spec_type.build(given | {"data": data if frame is None else None}, settings)


def _columns(block: Predicted) -> list[Any]:
    passed = [np.array(column.to_pylist(), object) for column in block.passed.columns]
    return [*passed, *block.numbers, np.array(block.note_texts, object)[block.note_codes]]


def _warn(notes: Notes) -> None:
    for message in notes.messages:
        if message in notes.warnings:
            warnings.warn(message, stacklevel=3)
