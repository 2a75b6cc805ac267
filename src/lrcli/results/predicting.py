"""Predicting the rows of one frame, and saying why any row gets less than a sound prediction."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from lrcli.core.arrays import Floats, Ints, Mask
from lrcli.core.statistics import r_squared
from lrcli.design.arithmetic import evaluate
from lrcli.design.derived import with_derived
from lrcli.design.design import Design
from lrcli.design.frame import Frame, Variable
from lrcli.design.gaps import filled, stand_in_level
from lrcli.design.levels import Levels
from lrcli.results.model import Method, Model, TestFigures
from lrcli.text import quoted, visible


@dataclass(frozen=True)
class Remark:
    """Something to say of some rows. `choices` picks each row's message."""

    kind: str
    rows: Ints
    messages: Sequence[str]
    choices: Ints | int = 0
    blocks: bool = False  # the rows get no prediction

    def without(self, unwanted: Mask) -> "Remark":
        kept = ~unwanted[self.rows]
        choices = self.choices if isinstance(self.choices, int) else self.choices[kept]
        return replace(self, rows=self.rows[kept], choices=choices)


@dataclass(frozen=True)
class Predictions:
    frame: Frame  # with ordinals coded and gaps filled
    predictions: Floats  # NaN where there is none
    variances: Floats | None  # of the fitted mean
    remarks: list[Remark]


def predict_frame(
    model: Model, frame: Frame, variables: Sequence[Variable], with_variances: bool
) -> Predictions:
    """`variables` are all those in the frame, whether features or not."""
    design = model.design
    frame, remarks = completed(with_derived(frame, variables), design.features)
    predictions = np.empty(len(frame))
    variances = np.empty(len(frame)) if with_variances else None
    breaks = np.zeros(len(frame), bool)
    width = design.encoder.width(frame) * (1 + with_variances) + len(model.dependencies)
    for part in frame.slices(width):
        matrix = design.encoder.encode(frame.take(part))
        predictions[part] = matrix.combined(design.positions, model.working)
        if variances is not None and model.uncertainty:
            variances[part] = matrix.squared_norms(design.positions, model.uncertainty.spread)
        if len(model.dependencies):
            checks = matrix.combined(design.positions, model.dependencies.T)
            breaks[part] = np.abs(checks).max(axis=0) > 1
    if model.effects:
        remarks += _with_effects(model, frame, predictions)
    return judged(Predictions(frame, predictions, variances, remarks), breaks)


def _with_effects(model: Model, frame: Frame, predictions: Floats) -> list[Remark]:
    assert model.effects is not None
    effects, names, remarks = model.effects, model.design.effect_names, list[Remark]()
    codes = [index.codes(frame) for index in effects.levels]
    for name, own, values in zip(names, codes, effects.values):
        predictions += values[own]
        remarks += remarks_on(
            "unseen levels", own < 0, f"unseen or missing level of {visible(name)}", True
        )
    for sets in effects.sets:
        a, b = sets.effects
        is_apart = (
            (sets.first[codes[a]] != sets.second[codes[b]]) & (codes[a] >= 0) & (codes[b] >= 0)
        )
        message = f"the data never connect this {visible(names[a])} with this {visible(names[b])}"
        remarks += remarks_on("unconnected levels", is_apart, message, True)
    return remarks


def judged(predicted: Predictions, breaks: Mask) -> Predictions:
    """Empty where a remark forbids a prediction. `breaks` are rows unlike the training ones."""
    frame, predictions, remarks = predicted.frame, predicted.predictions, predicted.remarks
    sound = np.ones(len(frame), bool)
    for remark in remarks:
        sound[remark.rows] &= not remark.blocks
    undefined = sound & ~np.isfinite(predictions)
    remarks += remarks_on("undefined terms", undefined, "a term is undefined or overflows", True)
    unlike = "unlike the training rows: a term that was dropped as collinear matters here"
    remarks += remarks_on("a dropped term that matters", breaks & sound, unlike)
    predictions[undefined | ~sound] = np.nan
    return predicted


def remarks_on(kind: str, rows: Mask, message: str, blocks: bool = False) -> list[Remark]:
    return [Remark(kind, np.flatnonzero(rows), [message], 0, blocks)] if rows.any() else []


def completed(frame: Frame, features: Sequence[Variable]) -> tuple[Frame, list[Remark]]:
    """Give every cell a value that the model knows, so that the whole block can be encoded."""
    remarks: list[Remark] = []
    numbers, categories = {}, dict(frame.categories)
    lows = frame.values.min(axis=1, initial=np.inf).tolist()
    highs = frame.values.max(axis=1, initial=-np.inf).tolist()
    for variable in features:
        name = variable.name
        if variable.is_optional:
            continue
        if variable.kind == "text":
            if (gaps := frame.categories[name].codes < 0).any():
                remarks += _gap_remarks(variable, frame, gaps, "none of its levels")
                categories[name] = filled(frame, [variable], {name: gaps}).categories[name]
            continue
        if variable.kind == "category":
            codes = frame.categories[name].positions_in(variable.levels)
            if (gaps := codes < 0).any():
                level = stand_in_level(variable)
                remarks += _gap_remarks(variable, frame, gaps, quoted(level))
                codes[gaps] = variable.levels.index(level)
            categories[name] = Levels(codes, variable.levels)
            continue
        at = frame.positions[name]
        if variable.low <= lows[at] and highs[at] <= variable.high:  # false if any is NaN
            continue
        values = frame.values[at]
        if (gaps := np.isnan(values)).any():
            remarks += _gap_remarks(variable, frame, gaps, "the mean")
            numbers[name] = np.where(gaps, variable.mean, values)
        remarks += range_remarks(name, (values < variable.low) | (values > variable.high))
    return replace(frame.with_numbers(numbers), categories=categories), remarks


def outside_range(name: str) -> str:
    return f"outside the training range of {visible(name)}"


def range_remarks(name: str, is_outside: Mask) -> list[Remark]:
    return remarks_on("values outside the training range", is_outside, outside_range(name))


def _gap_remarks(variable: Variable, frame: Frame, gaps: Mask, stand_in: str) -> list[Remark]:
    name = visible(variable.name)
    blocks = not variable.imputed
    outcome = "" if blocks else f", taken as {stand_in}"
    if not variable.has_levels:
        return remarks_on("missing values", gaps, f"missing {name}{outcome}", blocks)
    levels = frame.categories[variable.name]
    remarks = remarks_on("missing values", levels.codes < 0, f"missing {name}{outcome}", blocks)
    unseen = np.flatnonzero(gaps & (levels.codes >= 0))
    if len(unseen):
        messages = [
            f"unseen level {quoted(level)} of {name}{outcome}" for level in levels.spellings
        ]
        remarks.append(Remark("unseen levels", unseen, messages, levels.codes[unseen], blocks))
    return remarks


@dataclass(frozen=True)
class Errors:
    """Mergeable sums from which come RMSE, MAE and R²."""

    rows: int
    weight: float
    squares: float
    sizes: float
    total: float
    centred_target: float
    centred_squares: float

    @staticmethod
    def of(
        design: Design, frame: Frame, predictions: Floats, weights: Floats | None = None
    ) -> tuple["Errors", Mask]:
        """The sums, and which rows had a target and a prediction to count."""
        actual = evaluate(design.target, frame)
        errors = actual - predictions
        weights = np.ones(len(errors)) if weights is None else weights
        counts = np.isfinite(errors) & np.isfinite(weights) & (weights > 0)
        errors, weights = errors[counts], weights[counts]
        centred = actual[counts] - design.centres[design.target]
        parts = (errors**2, np.abs(errors), errors, centred, centred**2)
        return Errors(len(errors), weights.sum(), *(weights @ own for own in parts)), counts

    def merge(self, later: "Errors") -> "Errors":
        return Errors(*map(operator.add, vars(self).values(), vars(later).values()))

    @property
    def rmse(self) -> float:
        return float(np.sqrt(self.squares / self.weight))

    @property
    def mae(self) -> float:
        return float(self.sizes / self.weight)

    def figures(self, name: str, method: Method) -> TestFigures:
        """A quantile is no estimate of the mean, and is scored by its own loss."""
        if method.quantile is not None:
            loss = (self.mae + (2 * method.quantile - 1) * float(self.total / self.weight)) / 2
            return TestFigures(name, self.rmse, None, check_loss=loss)
        mae = self.mae if method.estimator == "huber" else None
        return TestFigures(name, self.rmse, self.r_squared, mae)

    @property
    def r_squared(self) -> float | None:
        spread = self.centred_squares - self.centred_target**2 / self.weight
        return r_squared(self.squares, spread if spread > 1e-13 * self.centred_squares else 0)
