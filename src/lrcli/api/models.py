"""Fitted models, as Python sees them."""

import os
from collections import deque
from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from lrcli.api.arguments import Data, Path, keyword_errors, spec_of, warn
from lrcli.errors import DataError, UsageError
from lrcli.io.output import check_outputs, writing
from lrcli.report.fits.long_table import long_table
from lrcli.report.fits.one import Shown
from lrcli.report.fits.whole import fit_report
from lrcli.report.html import fragment
from lrcli.report.predictions import prediction_bytes
from lrcli.results.fits import FitResult, FittedGroups, FittedModel
from lrcli.results.model import Model
from lrcli.results.model_file import save_models
from lrcli.spec.commands import PredictSpec
from lrcli.spec.extensions import format_for
from lrcli.text import listed, quoted, suggestion
from lrcli.workflows.predict import Predicted, Predictor

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Fitted:
    """What one model and several have in common."""

    def __init__(
        self, result: FitResult, is_loaded: bool = False, shown: Shown | None = None
    ) -> None:
        self._shown = shown or Shown()
        self._result, self._is_loaded = result, is_loaded
        self.models = [fit.model for fit in result.fits]
        self.data_paths = result.data_paths

    @property
    def notes(self) -> list[str]:
        """What the fit dropped, filled in or reinterpreted. Empty for a loaded model."""
        return [] if self._is_loaded else self._result.notes.messages

    @cached_property
    def report(self) -> dict[str, Any]:
        """All of `lrcli fit --format json`. Empty for a loaded model."""
        return {} if self._is_loaded else fit_report(self._result).content()

    @keyword_errors()
    def predict(self, data: Data = None, **options: Any) -> pd.DataFrame:
        """`prediction`, any interval, and `note`, with a row for each row of `data`.

        Takes predict's long flags as keywords. A DataFrame's index is kept, and input columns are
        passed through only if `keep` names them. `output` also writes what the command would.
        """
        frame, spec = spec_of(PredictSpec, data, options)
        if spec.given("format") and not spec.given("output"):
            raise UsageError("format goes with output. Without it, the result is a DataFrame.")
        named = list(spec.keep or ()) if spec.keep != ("none",) else []
        if not spec.given("output") and (frame is not None or not (named or spec.grid)):
            spec = spec.replaced(keep=("none",))
        check_outputs([spec.output] if spec.given("output") else [], [*self.data_paths, *spec.data])
        predictor = Predictor(self.models, spec)
        blocks = predictor.kept_blocks = []
        if spec.given("output"):
            with writing(spec.output) as stream:
                stream.writelines(prediction_bytes(predictor, spec.written_format or "csv", False))
        else:
            deque(predictor.blocks(lambda block: None), maxlen=0)
        warn(predictor.notes)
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
        rows = frame.iloc[_places(blocks)]
        kept = rows.iloc[:, [predictor.dataset.names.position(name) for name in named]]
        return pd.concat([kept, result.set_axis(rows.index)], axis=1)

    def plot(self, data: Data = None, **options: Any) -> "Figure":
        """A Matplotlib figure. Takes plot's long flags as keywords, such as `kind="residuals"`."""
        from lrcli.api.commands import plot

        return plot(self, data=data, **options)

    @keyword_errors()
    def save(self, path: Path) -> None:
        """Write the model file that `lrcli predict` and `lrcli.load` read."""
        format_for(os.fspath(path), None, ("json",))
        check_outputs([os.fspath(path)], self.data_paths)
        save_models(self.models, os.fspath(path))

    def _repr_html_(self) -> str:
        return fragment(fit_report(self._result, self._shown).parts(), self.notes)

    def __str__(self) -> str:
        return b"".join(
            fit_report(self._result, self._shown).blocks("table", to_stdout=False)
        ).decode()


class Regression(Fitted):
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

    @property
    def covariance(self) -> pd.DataFrame:
        """Of the coefficients, under the fit's kind of errors. NaN for a dropped term."""
        model, terms = self._model, self.coefficients.index
        if model.uncertainty is None:
            raise DataError("This model has no standard errors, and so no covariance.")
        factor = np.where(model.is_dropped[:, None], np.nan, model.raw_factor())
        return pd.DataFrame(factor @ factor.T, terms, terms)

    @keyword_errors()
    def residuals(self, data: Data) -> pd.Series:
        """The target less the prediction, for each row of `data`. A model holds no rows."""
        frame, spec = spec_of(PredictSpec, data, {"keep": "none"})
        predictor = Predictor(self.models, spec)
        blocks = predictor.kept_blocks = []
        deque(predictor.blocks(lambda block: None), maxlen=0)
        warn(predictor.notes)
        if not all(block.residuals for block in blocks):
            raise DataError(f"Residuals need the target, {self._model.design.target_name}.")
        values = np.concatenate([[], *(block.residuals[0] for block in blocks)])
        index = None if frame is None else frame.index[_places(blocks)]
        return pd.Series(values, index, name="residual")

    def __repr__(self) -> str:
        return f"<lrcli.Regression {self.formula}>"


class Regressions(Fitted, Sequence[Regression | None]):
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
        return pd.DataFrame(long_table(self.models).columns())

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


def _places(blocks: Sequence[Predicted]) -> Any:
    return np.concatenate([np.empty(0, int), *(block.places - 1 for block in blocks)])


def _columns(block: Predicted) -> list[Any]:
    passed = [np.array(column.to_pylist(), object) for column in block.passed.columns]
    return [*passed, *block.numbers, np.array(block.note_texts, object)[block.note_codes]]
