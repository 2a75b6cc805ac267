"""One saved model's columns of output for a frame, with each row sent to its group's fit."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from lrcli.core.arrays import Floats, Ints
from lrcli.core.distributions import t_quantile
from lrcli.data.dataset import Dataset
from lrcli.design.arithmetic import INVERSE_LOGS, evaluate, logged_column
from lrcli.design.frame import Frame
from lrcli.errors import DataError
from lrcli.formula.expression import columns_in
from lrcli.notes import Notes
from lrcli.results.groups import GroupedModel, Saved, methods_of
from lrcli.results.influence import influence_of, leverage_factor
from lrcli.results.model import Model
from lrcli.results.predicting import Predictions, Remark, predict_frame, remarks_on
from lrcli.spec.commands import PredictSpec
from lrcli.text import listed, prefixed, visible
from lrcli.workflows.predicting.solving import Inverse, solvable

_LISTED_LIMITS = 30
_DIAGNOSTICS = ("residual", "leverage", "studentized", "cooks_d")


class Answer(NamedTuple):
    numbers: Floats  # (columns, n): the prediction or solved value, and any interval
    remarks: list[Remark]


@dataclass(frozen=True)
class Answerer:
    saved: Saved
    spec: PredictSpec
    _inverses: dict[int, Inverse] = field(default_factory=dict)  # by group

    def check(self, notes: Notes) -> None:
        """Refuse what no row could get, and note what holds for all."""
        saved, spec = self.saved, self.spec
        if isinstance(saved, Model):
            has_errors = bool(saved.uncertainty)
        else:
            has_errors = bool(saved.stack) or any(own.uncertainty for own in saved.own.values())
        if spec.interval and not has_errors:
            raise DataError(
                "This model has no standard errors, so it has no intervals: it is penalised, "
                "selected, unconverged, or has too few rows. Leave out --interval, or fit it "
                "exactly."
            )
        if saved.design.effects and (asked := spec.given("interval", "solve", "diagnostics")):
            raise DataError(
                f"{asked[0]} needs the errors of the effects, which absorbing does not give. Write "
                "them as terms, C(COL), if their levels are few enough."
            )
        methods = methods_of(saved)
        if spec.diagnostics and (saved.design.instruments or any(m.estimator for m in methods)):
            raise DataError("--diagnostics is of plain least squares, and this model is not.")
        if any(m.quantile for m in methods) and (spec.solve or spec.interval == "prediction"):
            raise DataError(
                "A quantile says nothing of the noise, so it has only --interval confidence. For "
                "a range of new rows, fit --quantile 0.025,0.975."
            )
        lone = saved if isinstance(saved, Model) else None
        if spec.diagnostics and not (
            has_errors and (lone is None or leverage_factor(lone) is not None)
        ):
            raise DataError(
                "--diagnostics needs a least-squares fit that leaves residuals. This one is "
                "penalised, unconverged or exact, or has robust errors from before they kept "
                "leverages: fit it again."
            )
        if not spec.solve:
            return
        along = solvable(saved.design, spec.solve)
        name = visible(along.name)
        if along.kind == "date":
            notes.add(f"{name} is a date, so the solved values count days from 1970-01-01.")
        if isinstance(saved, Model) and (obstacle := self._inverse(0, saved).obstacle):
            raise DataError(
                f"Cannot solve for {name}: {obstacle}. Fit a simpler curve, or the monotone part "
                "alone with --where."
            )
        for at in range(1 if isinstance(saved, Model) else min(len(saved), _LISTED_LIMITS)):
            model, label = (
                (saved, saved.label) if isinstance(saved, Model) else (saved.of(at), saved.name(at))
            )
            if model and (limits := self._inverse(at, model).limits):
                figures = f"detection {limits[0]:.4g}, quantification {limits[1]:.4g}"
                notes.add(prefixed(label, f"Limits of {name}: {figures}."))
            elif model and along.kind != "date":
                notes.add(
                    "No detection limits: they are for a straight line in one feature, which under "
                    "weights needs an intercept. --by fits a line for each analyte."
                )

    @property
    def names(self) -> list[str]:
        if self.spec.solve:
            return ["solved", "lower", "upper"]
        names = ["prediction", *(["lower", "upper"] if self.spec.interval else [])]
        logged = logged_column(self.saved.design.target)
        names += [f"{name}_{visible(logged[1])}" for name in names if logged]
        return names + list(_DIAGNOSTICS) * self.spec.diagnostics

    @property
    def _width(self) -> int:
        """Of a value and any interval."""
        return 3 if self.spec.interval or self.spec.solve else 1

    def answer(self, frame: Frame, dataset: Dataset) -> Answer:
        saved = self.saved
        if isinstance(saved, Model):
            found = self._of_model(0, saved, frame, dataset)
        else:
            found = self._of_groups(saved, frame, dataset)
        if not self.spec.solve and (logged := logged_column(saved.design.target)):
            own, others = np.split(found.numbers, [self._width])
            return found._replace(numbers=np.vstack([own, INVERSE_LOGS[logged[0]](own), others]))
        return found

    def _inverse(self, group: int, model: Model) -> Inverse:
        return self._inverses.setdefault(group, Inverse(model, self.spec.solve or ""))

    def _of_model(self, group: int, model: Model, frame: Frame, dataset: Dataset) -> Answer:
        spec = self.spec
        variables = dataset.rule.variables
        slopes, weighed = np.ones(1), None
        if spec.solve:
            inverse = self._inverse(group, model)
            found, slopes = inverse.solved(frame, variables)
            weighed = inverse.as_standards(frame, variables)
        else:
            found = predict_frame(
                model, frame, variables, bool(spec.interval and model.uncertainty)
            )
        quantile = (
            t_quantile(spec.level, model.uncertainty.df)
            if found.variances is not None and model.uncertainty
            else np.nan
        )
        multiples, noise = quantile / np.abs(slopes), model.fit.residual_sd or 0.0
        answer = self._with_interval(found, multiples, noise, weighed)
        if not spec.diagnostics:
            return answer
        residuals, (leverages, _, studentized, distances) = influence_of(model, found)
        return answer._replace(
            numbers=np.vstack([answer.numbers, residuals, leverages, studentized, distances])
        )

    def _with_interval(
        self, found: Predictions, multiples: Any, noise: Any, weighed: Frame | None = None
    ) -> Answer:
        """`multiples` turn standard errors into margins, and `noise` is the residual sd.

        The weights are those of the rows, or else of `weighed`.
        """
        spec, centres, remarks = self.spec, found.predictions, found.remarks
        if not (spec.interval or spec.solve):
            return Answer(centres[None], remarks)
        variances = np.full(len(centres), np.nan) if found.variances is None else found.variances
        is_unknown = np.isnan(variances) & np.isfinite(centres)
        remarks += remarks_on(
            "fits with no errors", is_unknown, "no interval, as the fit has no standard errors"
        )
        if spec.interval != "confidence":
            expression = self.saved.design.weights
            weights = evaluate(expression or "1", weighed or found.frame)
            usable = np.isfinite(weights) & (weights > 0)
            message = f"no interval without a positive weight from {listed(columns_in(expression))}"
            remarks += remarks_on("no usable weight", ~usable & np.isfinite(centres), message)
            variances = variances + noise**2 / np.where(usable, weights, np.nan)
        margins = multiples * np.sqrt(variances)
        return Answer(np.array([centres, centres - margins, centres + margins]), remarks)

    def _of_groups(self, saved: GroupedModel, frame: Frame, dataset: Dataset) -> Answer:
        spec, groups = self.spec, saved.index.codes(frame)
        numbers = np.full((self._width + len(_DIAGNOSTICS) * spec.diagnostics, len(frame)), np.nan)
        unknown = f"no fit for this {listed(saved.levels)}"
        remarks = remarks_on("unseen groups", groups < 0, unknown, True)

        def place(rows: Ints, answer: Answer) -> None:
            numbers[:, rows] = answer.numbers
            remarks.extend(replace(remark, rows=rows[remark.rows]) for remark in answer.remarks)

        is_stacked = (
            (groups >= 0) & (saved.places[groups] >= 0) & (not (spec.solve or spec.diagnostics))
        )
        if (stack := saved.stack) and is_stacked.any():
            own = saved.places[groups[is_stacked]]
            found = stack.predicted(
                frame.where(is_stacked), own, dataset.rule.variables, bool(spec.interval)
            )
            quantiles = stack.quantiles_at(spec.level)[own] if spec.interval else np.nan
            place(
                np.flatnonzero(is_stacked),
                self._with_interval(found, quantiles, stack.residual_sd[own]),
            )
        rest = np.flatnonzero((groups >= 0) & ~is_stacked)
        rest = rest[np.argsort(groups[rest], kind="stable")]
        failed = np.zeros(len(frame), bool)
        for rows in np.split(rest, np.flatnonzero(np.diff(groups[rest])) + 1) if len(rest) else ():
            if model := saved.of(group := int(groups[rows[0]])):
                place(rows, self._of_model(group, model, frame.take(rows), dataset))
            else:
                failed[rows] = True
        return Answer(
            numbers,
            remarks
            + remarks_on("groups with no fit", failed, "its group could not be fitted", True),
        )
