"""Fitted models, as Python sees them."""

import os
from collections import deque
from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
import pandas as pd

from lrcli.api.arguments import Data, frame_of, keyword_errors, spec_of, warn
from lrcli.api.options import Path, PlotOptions, PredictOptions, documenting
from lrcli.api.predictions import predictions_frame, rows_of
from lrcli.api.weights import GivenWeights, aligned
from lrcli.errors import DataError, UsageError
from lrcli.formula.expression import column_of
from lrcli.io.output import check_outputs, writing
from lrcli.report.fits.long_table import long_table
from lrcli.report.fits.one import Shown
from lrcli.report.fits.whole import fit_report
from lrcli.report.html import fragment
from lrcli.report.predictions import prediction_bytes
from lrcli.results.fits import FitResult, FittedGroups, FittedModel
from lrcli.results.groups import level_conditions
from lrcli.results.model import Model
from lrcli.results.model_file import save_models
from lrcli.spec.commands import PredictSpec
from lrcli.spec.extensions import format_for
from lrcli.spec.plot import PlotSpec
from lrcli.text import listed, quoted, suggestion
from lrcli.workflows.predict import Predicted, Predictor

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Fitted:
    """What one model and several have in common."""

    def __init__(
        self,
        result: FitResult,
        is_loaded: bool = False,
        shown: Shown | None = None,
        weights: GivenWeights | None = None,
    ) -> None:
        self._shown, self._weights = shown or Shown(), weights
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

    @documenting(PredictSpec, PredictOptions)
    def predict(
        self, data: Data = None, *, weights: Any = None, **options: Unpack[PredictOptions]
    ) -> pd.DataFrame:
        """`prediction`, any interval, and `note`, with a row for each row of `data`.

        A DataFrame's index is kept, and input columns are passed through only if `keep` names
        them. `output` also writes what the command would. `weights` are these rows' own, for a
        model that was given its weights as values.
        """
        with keyword_errors(data, weighs=True):
            frame, spec = spec_of(PredictSpec, self.weighted(data, weights), options)
            writes = bool(spec.given("output"))
            if spec.given("format") and not writes:
                raise UsageError("format goes with output. Without it, the result is a DataFrame.")
            passes_inputs = bool(spec.keep or spec.grid or spec.columns)
            if not (writes or passes_inputs):
                spec = spec.replaced(keep=("none",))
            check_outputs([spec.output] if writes else [], [*self.data_paths, *spec.data])
            predictor, blocks = self._predicted(spec)
        warn(predictor.notes)
        result = predictions_frame(predictor, blocks, frame)
        return result if passes_inputs else result.iloc[:, len(predictor.layout.kept) :]

    def residuals(self, data: Data) -> Any:
        """The target less the prediction, for each row of `data`. A model holds no rows.

        A Series; or, for several formulas or targets, a DataFrame with a column for each.
        """
        with keyword_errors(data):
            frame, spec = spec_of(PredictSpec, data, {"keep": "none"})
            predictor, blocks = self._predicted(spec)
        warn(predictor.notes)
        if any(len(block.residuals) < len(self.models) for block in blocks):
            targets = dict.fromkeys(model.design.target_name for model in self.models)
            raise DataError(f"Residuals need the target, {listed(targets)}.")
        values = np.hstack([np.empty((len(self.models), 0)), *(b.residuals for b in blocks)])
        index = None if frame is None else frame.index[rows_of(blocks)]
        if len(values) == 1:
            return pd.Series(values[0], index, name="residual")
        return pd.DataFrame(values.T, index, [model.label for model in self.models])

    def _predicted(self, spec: PredictSpec) -> tuple[Predictor, list[Predicted]]:
        predictor = Predictor(self.models, spec)
        blocks = predictor.kept_blocks = list[Predicted]()
        if spec.given("output"):
            with writing(spec.output) as stream:
                stream.writelines(prediction_bytes(predictor, spec.written_format or "csv", False))
        else:
            deque(predictor.blocks(lambda block: None), maxlen=0)
        return predictor, blocks

    @documenting(PlotSpec, PlotOptions)
    def plot(
        self, data: Data = None, *, weights: Any = None, **options: Unpack[PlotOptions]
    ) -> "Figure":
        """A Matplotlib figure, such as `kind="residuals"`."""
        from lrcli.api.commands import plot

        return plot(self, data=data, weights=weights, **options)

    def weighted(self, data: Data, weights: Any = None) -> Data:
        """The data with these weights, or with those that the fit was given for it."""
        if weights is None:
            frame = frame_of(data) if self._weights else None
            return self._weights.added_to(frame) if self._weights and frame is not None else data
        if not (column := column_of(self.models[0].design.weights or "1")):
            raise UsageError("weights are for a model whose own were values, or one column.")
        if data is None:
            raise UsageError(f"With no table, give the weight as a column: set={{{column!r}: 1}}.")
        values = aligned(weights, data := frame_of(data))
        return data.assign(**{column: values})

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

    def __repr__(self) -> str:
        return f"<lrcli.Regression {self.formula}>"


class Regressions(Fitted, Sequence[Regression | None]):
    """Several fits: of formulas, targets or groups. A group with no fit is None."""

    @cached_property
    def _places(self) -> dict[str, tuple[FittedModel | FittedGroups, int]]:
        places: dict[str, tuple[FittedModel | FittedGroups, int]] = {}
        for fit in self._result.fits:
            if isinstance(fit, FittedModel):
                places[fit.model.label or fit.model.design.formula] = fit, 0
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

    def __getitem__(self, key: int | str | slice) -> Any:
        """By position or by label; a slice gives a list."""
        if isinstance(key, slice):
            return [self[label] for label in self.labels[key]]
        if isinstance(key, str) and key not in self._places:
            raise KeyError(
                f"No fit is labelled {quoted(key)}. {suggestion(key, self.labels[:1000])}"
            )
        label = key if isinstance(key, str) else self.labels[key]
        if label not in self._taken:
            self._taken[label] = self._regression(*self._places[label])
        return self._taken[label]

    @cached_property
    def _taken(self) -> dict[str, Regression | None]:
        return {}

    def _regression(self, fit: FittedModel | FittedGroups, at: int) -> Regression | None:
        fitted = fit if isinstance(fit, FittedModel) else _alone(fit, at)
        if fitted is None:
            return None
        return Regression(
            replace(self._result, fits=[fitted], notes=fitted.notes, comparisons=()),
            self._is_loaded,
            self._shown,
            self._weights,
        )

    def __repr__(self) -> str:
        return f"<lrcli.Regressions {listed(self.labels, 4)}>"


def _alone(groups: FittedGroups, at: int) -> FittedModel | None:
    """As if `where` had picked the group, so that its plots draw its own rows."""
    if (fitted := groups.fitted(at)) is None:
        return None
    derived = [variable.name for variable in groups.model.design.variables if variable.is_derived]
    own, method = level_conditions(groups.model.group(at), derived), fitted.model.method
    where = " and ".join([f"({method.where})", *own] if method.where else own)
    return replace(fitted, model=replace(fitted.model, method=replace(method, where=where)))
