"""predict: one row out for each row in, a block at a time."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import numpy as np

from lrcli.core.arrays import Floats, Ints
from lrcli.core.distributions import t_quantile
from lrcli.data.dataset import Dataset
from lrcli.data.new_data import read_as_saved
from lrcli.data.parsing import Parsed
from lrcli.data.runner import Progress, Runner, merged, no_progress
from lrcli.design.arithmetic import INVERSE_LOGS, evaluate, logged_column
from lrcli.design.frame import Variable
from lrcli.errors import DataError, UsageError
from lrcli.formula.expression import columns_in
from lrcli.formula.names import ColumnNames
from lrcli.io.reader import Passed
from lrcli.io.table import one_row_source
from lrcli.notes import Notes
from lrcli.results.model import Model
from lrcli.results.predicting import Errors, Predictions, Remark, predict_frame
from lrcli.spec.commands import PredictSpec
from lrcli.text import counted, listed, visible

Rendered = TypeVar("Rendered")


@dataclass(frozen=True)
class Predicted:
    """One block of output."""

    passed: Passed
    numbers: list[Floats]  # the prediction, and the columns that go with it
    note_codes: Ints
    note_texts: list[str]  # the first is empty


@dataclass
class _Counts:
    rows: int
    empty: int
    remarks: Counter[tuple[str, bool]]
    errors: Errors | None

    def merge(self, later: "_Counts") -> "_Counts":
        return _Counts(
            self.rows + later.rows,
            self.empty + later.empty,
            self.remarks + later.remarks,
            merged([self.errors, later.errors]),
        )


class Predictor:
    """Checks everything that it can before the first row is written."""

    def __init__(
        self, model: Model, spec: PredictSpec, data: Any = None, progress: Progress = no_progress
    ) -> None:
        self.model, self.spec, self.notes = model, spec, Notes()
        design = model.design
        self._only_constants = data is None and not spec.data
        if self._only_constants and design.features and not spec.set:
            raise UsageError("Give rows to predict: files, - for stdin, or --set COLUMN=VALUE.")
        data = one_row_source() if self._only_constants else spec.data if data is None else data
        self._quantile = self._t_quantile()
        self._constants = self._set_values()
        runner = Runner(spec.threads, progress)
        self.dataset = Dataset(data, spec, runner, design.variables, self._constants)
        needed = list(design.features)
        if spec.interval == "prediction":
            needed += design.variables_of(design.weights)
        if self._only_constants and (
            unset := {v.name: 0 for v in needed if v.name not in self._constants}
        ):
            raise UsageError(f"The model also needs --set for {listed(unset, 30)}.")
        targets = self._target_variables()
        self._measures = bool(targets)
        read_as_saved(self.dataset, needed + targets, self._constants)
        self._optional = [variable.name for variable in targets if variable not in needed]
        self._kept, self.input_names = self._kept_columns()
        self.output_names = self._output_names()

    def blocks(
        self, render: Callable[[Predicted], Rendered], as_lines: bool = False
    ) -> Iterator[Rendered]:
        """Each block, rendered on the pool. `notes` is complete once they have all been taken."""
        passing = {"kept": self._kept, "as_lines": as_lines, "lenient": self._optional}
        total = None
        function = partial(self._predict, render)
        for rendered, counts in self.dataset.records(function, "Predicting", **passing):
            total = merged([total, counts])
            yield rendered
        if total:
            self._summarise(total)

    def _t_quantile(self) -> float:
        if not self.spec.interval:
            return 0.0
        if self.model.uncertainty is None:
            raise DataError(
                "This model has no standard errors, so it has no intervals: it is penalised, "
                "unconverged, or has too few rows. Leave out --interval, or fit it exactly."
            )
        return t_quantile(self.spec.level, self.model.uncertainty.df)

    def _set_values(self) -> dict[str, str]:
        names = ColumnNames(
            list(dict.fromkeys(v.name for v in self.model.design.variables)), "The model"
        )
        constants = {names.resolve(name): value for name, value in self.spec.set}
        if len(constants) < len(self.spec.set):
            raise UsageError("--set gives one column two values. For several rows, give a file.")
        return constants

    def _target_variables(self) -> list[Variable]:
        """Those of the target, if the data has them to measure the predictions by."""
        variables = self.model.design.variables_of(self.model.design.target)
        for variable in variables:
            if self._only_constants or len(self.dataset.names.matches(variable.name)) != 1:
                return []
        return variables

    def _kept_columns(self) -> tuple[list[str], list[str]]:
        """The columns to pass through, and their headings."""
        source, columns = self.dataset.table.first, self.dataset.names
        headings = source.given_names if source.has_header else columns.names
        pairs = [] if self._only_constants else list(zip(columns.names, headings))
        for name in self._constants:
            if name in columns and not self._only_constants:
                at = columns.position(name)
                pairs[at] = (name, headings[at])
            else:
                pairs.append((name, name))
        keep = self.spec.keep
        if keep is not None:
            available = ColumnNames([name for name, _ in pairs], self.dataset.name)
            pairs = [
                pairs[available.position(name)] for name in (() if keep == ("none",) else keep)
            ]
        return [name for name, _ in pairs], [heading for _, heading in pairs]

    def _output_names(self) -> list[str]:
        names = ["prediction", *(["lower", "upper"] if self.spec.interval else [])]
        if logged := logged_column(self.model.design.target):
            names += [f"{name}_{visible(logged[1])}" for name in names]
        taken, unique = {name.casefold() for name in self.input_names}, []
        for name in [*names, "note"]:
            choices = (
                name if number == 1 else f"{name}_{number}" for number in range(1, len(taken) + 2)
            )
            unique.append(next(choice for choice in choices if choice.casefold() not in taken))
        if renamed := [new for old, new in zip([*names, "note"], unique) if new != old]:
            self.notes.add(
                f"The input has such columns already, so the new ones are {listed(renamed)}."
            )
        return unique

    def _predict(
        self, render: Callable[[Predicted], Rendered], parsed: Parsed
    ) -> tuple[Rendered, _Counts]:
        model, frame, is_totals = self.model, parsed.frame, parsed.is_totals
        assert is_totals is not None
        predicted = predict_frame(
            model, frame, self.dataset.rule.variables, bool(self.spec.interval)
        )
        remarks, predictions = predicted.remarks, predicted.predictions
        predictions[is_totals] = np.nan
        numbers = [predictions]
        if self.spec.interval:
            margins = self._margins(predicted, remarks)
            numbers += [predictions - margins, predictions + margins]
        if logged := logged_column(model.design.target):
            numbers += [INVERSE_LOGS[logged[0]](values) for values in numbers]
        if is_totals.any():
            remarks = [remark.without(is_totals) for remark in remarks]
            remarks.append(
                Remark("totals rows", np.flatnonzero(is_totals), ["a totals row"], 0, True)
            )
        codes, texts = _notes_by_row(remarks, len(frame))
        empty = np.isnan(predictions)
        if self.spec.strict and (empty & ~is_totals).any():
            row = int((empty & ~is_totals).argmax())
            raise DataError(
                f"{frame.place(row)}: no prediction ({texts[codes[row]]}), under --strict."
            )
        counts = _Counts(
            len(frame),
            int(np.count_nonzero(empty)),
            _rows_by_kind(remarks, len(frame)),
            Errors.of(model, predicted)[0] if self._measures else None,
        )
        return render(Predicted(parsed.passed, numbers, codes, texts)), counts

    def _margins(self, predicted: Predictions, remarks: list[Remark]) -> Floats:
        variances, expression = predicted.variances, self.model.design.weights
        assert variances is not None
        if self.spec.interval == "prediction":
            weights = evaluate(expression or "1", predicted.frame)
            usable = np.isfinite(weights) & (weights > 0)
            if not usable.all():
                message = (
                    f"no interval without a positive weight from {listed(columns_in(expression))}"
                )
                remarks.append(Remark("no usable weight", np.flatnonzero(~usable), [message]))
            noise = (self.model.fit.residual_sd or 0.0) ** 2
            variances = variances + noise / np.where(usable, weights, np.nan)
        return self._quantile * np.sqrt(variances)

    def _summarise(self, counts: _Counts) -> None:
        self.notes.extend(self.dataset.notes)
        kinds = {
            blocks: listed(
                f"{kind} ({n:,})" for (kind, b), n in counts.remarks.items() if n and b == blocks
            )
            for blocks in (True, False)
        }
        if counts.empty:
            self.notes.warn(
                f"No prediction for {counts.empty:,} of {counted(counts.rows, 'row')}: "
                f"{kinds[True]}."
            )
        if kinds[False]:
            self.notes.add(f"Rows with a note: {kinds[False]}.")
        if (errors := counts.errors) and errors.rows:
            r_squared = "" if errors.r_squared is None else f", R² {errors.r_squared:.4f}"
            target, rows = visible(self.model.design.target_name), counted(errors.rows, "row")
            figures = f"RMSE {errors.rmse:.6g}, MAE {errors.mae:.6g}{r_squared}"
            self.notes.add(f"Against {target} in {rows}: {figures}.")


def _rows_by_kind(remarks: Sequence[Remark], size: int) -> Counter[tuple[str, bool]]:
    masks: dict[tuple[str, bool], Any] = {}
    for remark in remarks:
        masks.setdefault((remark.kind, remark.blocks), np.zeros(size, bool))[remark.rows] = True
    return Counter({kind: int(np.count_nonzero(mask)) for kind, mask in masks.items()})


def _notes_by_row(remarks: Sequence[Remark], size: int) -> tuple[Ints, list[str]]:
    """Each row's note as a code, so that a note shared by many rows is composed once."""
    codes, texts = np.zeros(size, np.intp), [""]
    for remark in sorted(remarks, key=lambda remark: not remark.blocks):
        count = len(remark.messages)
        pairs, inverse = np.unique(codes[remark.rows] * count + remark.choices, return_inverse=True)
        codes[remark.rows] = len(texts) + inverse
        for earlier, choice in (divmod(pair, count) for pair in pairs.tolist()):
            texts.append(texts[earlier] + "; " * bool(earlier) + remark.messages[choice])
    return codes, texts
