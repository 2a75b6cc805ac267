"""The Python API: the command line's own code, with DataFrames in and out."""

import os
import warnings
from collections import deque
from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from lrcli.errors import UsageError
from lrcli.io.config import read_config
from lrcli.io.output import check_outputs, writing
from lrcli.notes import Notes
from lrcli.report.deliver import fit_and_save
from lrcli.report.fits.long_table import long_table
from lrcli.report.fits.one import Shown
from lrcli.report.fits.whole import fit_report
from lrcli.report.predictions import prediction_bytes
from lrcli.results.fits import FitResult, FittedGroups, FittedModel
from lrcli.results.model import Model
from lrcli.results.model_file import load_models, save_models
from lrcli.spec.base import Spec
from lrcli.spec.commands import FitSpec, PredictSpec, Testing
from lrcli.spec.extensions import format_for
from lrcli.text import listed, quoted, suggestion
from lrcli.workflows.predict import Predicted, Predictor
from lrcli.workflows.report import result_of

Path = str | os.PathLike[str]
Data = Any  # a pandas DataFrame, a path or glob, or a list of paths


class _Fitted:
    """What one model and several have in common."""

    def __init__(
        self, result: FitResult, is_loaded: bool = False, shown: Shown | None = None
    ) -> None:
        self._shown = shown or Shown()
        self._result, self._is_loaded = result, is_loaded
        self._models = [fit.model for fit in result.fits]

    @property
    def notes(self) -> list[str]:
        """What the fit dropped, filled in or reinterpreted. Empty for a loaded model."""
        return [] if self._is_loaded else self._result.notes.messages

    @cached_property
    def report(self) -> dict[str, Any]:
        """All of `lrcli fit --format json`. Empty for a loaded model."""
        return {} if self._is_loaded else fit_report(self._result).content()

    def predict(self, data: Data = None, **options: Any) -> pd.DataFrame:
        """`prediction`, any interval, and `note`, with a row for each row of `data`.

        Takes predict's long flags as keywords. A DataFrame's index is kept, and input columns are
        passed through only if `keep` names them. `output` also writes what the command would.
        """
        frame, spec = _spec(PredictSpec, data, options)
        if spec.given("format") and not spec.given("output"):
            raise UsageError("format goes with output. Without it, the result is a DataFrame.")
        named = list(spec.keep or ()) if spec.keep != ("none",) else []
        if not spec.given("output") and (frame is not None or not (named or spec.grid)):
            spec = spec.replaced(keep=("none",))
        check_outputs(
            [spec.output] if spec.given("output") else [], [*self._result.data_paths, *spec.data]
        )
        predictor = Predictor(self._models, spec, frame)
        blocks = predictor.kept_blocks = []
        if spec.given("output"):
            with writing(spec.output) as stream:
                stream.writelines(prediction_bytes(predictor, spec.written_format or "csv", False))
        else:
            deque(predictor.blocks(lambda block: None), maxlen=0)
        _warn(predictor.notes)
        columns = [np.concatenate(parts) for parts in zip(*map(_columns, blocks))]
        names = predictor.input_names + predictor.output_names
        result = pd.DataFrame(dict(enumerate(columns)), columns=range(len(names))).set_axis(
            names, axis=1
        )
        if frame is None and (named or spec.grid):
            return result
        result = result.iloc[:, len(predictor.input_names) :]
        if frame is None:
            return result
        rows = frame.iloc[
            np.concatenate([np.empty(0, int), *(block.places - 1 for block in blocks)])
        ]
        kept = rows.iloc[:, [predictor.dataset.names.position(name) for name in named]]
        return pd.concat([kept, result.set_axis(rows.index)], axis=1)

    def save(self, path: Path) -> None:
        """Write the model file that `lrcli predict` and `lrcli.load` read."""
        format_for(os.fspath(path), None, ("json",))
        check_outputs([os.fspath(path)], self._result.data_paths)
        save_models(self._models, os.fspath(path))

    def __str__(self) -> str:
        return b"".join(
            fit_report(self._result, self._shown).blocks("table", to_stdout=False)
        ).decode()


class Regression(_Fitted):
    """A fitted model. `lrcli.fit` and `lrcli.load` make one."""

    @property
    def _model(self) -> Model:
        assert self._result.lone is not None
        return self._result.lone.model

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

    def __repr__(self) -> str:
        return f"<lrcli.Regression {self.formula}>"


class Regressions(_Fitted, Sequence[Regression | None]):
    """Several fits: of formulas, targets or groups. A group with no fit is None."""

    @cached_property
    def _places(self) -> dict[str, tuple[FittedModel | FittedGroups, int]]:
        places: dict[str, tuple[FittedModel | FittedGroups, int]] = {}
        for fit in self._result.fits:
            if isinstance(fit, FittedModel):
                places[fit.model.label] = fit, 0
            else:
                places |= {fit.model.name(at): (fit, at) for at in range(len(fit.model))}
        return places

    @cached_property
    def labels(self) -> list[str]:
        """Each fit's formula or target, or its group as in `site=north`."""
        return list(self._places)

    @property
    def coefficients(self) -> pd.DataFrame:
        """One row for each term of each fit, as `--format csv` has them."""
        return pd.DataFrame(long_table(self._models).columns())

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, key: int | str) -> Regression | None:  # type: ignore[override]
        """By position or by label."""
        if isinstance(key, str) and key not in self._places:
            raise KeyError(
                f"No fit is labelled {quoted(key)}. {suggestion(key, self.labels[:1000])}"
            )
        fit, at = self._places[key if isinstance(key, str) else self.labels[key]]
        fitted = fit if isinstance(fit, FittedModel) else fit.fitted(at)
        if fitted is None:
            return None
        return Regression(
            replace(self._result, fits=[fitted], notes=fitted.notes, comparisons=()),
            self._is_loaded,
        )

    def __repr__(self) -> str:
        return f"<lrcli.Regressions {listed(self.labels, 4)}>"


def fit(
    data: Data = None, formula: str | Sequence[str] | None = None, **options: Any
) -> Regression | Regressions:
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
    return (Regression if result.lone else Regressions)(
        result, shown=Shown(spec.details, spec.checks)
    )


def load(path: Path) -> Regression | Regressions:
    """Read a model saved by `save` or by `lrcli fit -o`."""
    result = result_of(load_models(os.fspath(path)), Testing())
    return (Regression if result.lone else Regressions)(result, is_loaded=True)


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
