"""predict: one row out for each row in, a block at a time."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, TypeVar

import numpy as np

from lrcli.core.arrays import Floats, Ints
from lrcli.data.dataset import Dataset
from lrcli.data.new_data import read_as_saved
from lrcli.data.parsing import Parsed
from lrcli.data.runner import Progress, Runner, merged, no_progress
from lrcli.design.arithmetic import evaluate
from lrcli.design.derived import with_derived
from lrcli.design.design import Design
from lrcli.design.frame import Variable
from lrcli.design.gaps import any_of
from lrcli.errors import DataError, UsageError
from lrcli.formula.expression import columns_in
from lrcli.formula.names import ColumnNames
from lrcli.io.reader import Passed
from lrcli.io.table import text_source
from lrcli.notes import Notes
from lrcli.results.groups import Saved, labelled_columns, methods_of
from lrcli.results.model import Model
from lrcli.results.predicting import Errors, Remark
from lrcli.spec.commands import PredictSpec
from lrcli.spec.groups import Reading
from lrcli.text import counted, listed, prefixed, visible
from lrcli.workflows.predicting.answers import Answerer
from lrcli.workflows.predicting.grid import grid_csv
from lrcli.workflows.predicting.layout import Layout
from lrcli.workflows.predicting.remarks import notes_by_row, rows_by_kind, told_apart
from lrcli.workflows.predicting.solving import solvable

Rendered = TypeVar("Rendered")


@dataclass(frozen=True)
class Predicted:
    """One block of output."""

    places: Ints
    passed: Passed
    numbers: list[Floats]  # the prediction, and the columns that go with it
    note_codes: Ints
    note_texts: list[str]  # the first is empty
    residuals: list[Floats]  # of each model, if blocks are kept and the rows have its target


@dataclass
class _Counts:
    rows: int
    empty: int
    remarks: Counter[tuple[str, bool]]
    errors: list[Errors | None]  # of each model; then weighted, for --diagnostics

    def merge(self, later: "_Counts") -> "_Counts":
        return _Counts(
            self.rows + later.rows,
            self.empty + later.empty,
            self.remarks + later.remarks,
            list(map(merged, zip(self.errors, later.errors))),
        )


class Predictor:
    """Checks everything that it can before the first row is written."""

    def __init__(
        self,
        models: Sequence[Saved],
        spec: PredictSpec,
        progress: Progress = no_progress,
    ) -> None:
        self.spec, self.notes = spec, Notes()
        self.kept_blocks: list[Predicted] | None = None  # make it a list to have them kept
        self._answerers = [Answerer(model, spec) for model in models]
        for answerer in self._answerers:
            answerer.check(self.notes)
        self._designs = [model.design for model in models]
        self._by = labelled_columns(models)
        needed = [variable for design in self._designs for variable in self._needed(design)]
        derived = {v.name for design in self._designs for v in design.variables if v.is_derived}
        of_groups = [name for name in self._by if name in derived]
        needed += [
            variable for design in self._designs for variable in design.variables_of(*of_groups)
        ]
        self._only_constants = not (spec.data or spec.grid)
        if self._only_constants and needed and not spec.set:
            raise UsageError(
                "Give rows to predict: files, - for stdin, --grid, or --set COLUMN=VALUE."
            )
        self.constants = self._set_values()
        self.dataset = self._opened(Runner(spec.threads, progress))
        names = dict.fromkeys(n for n in [*(v.name for v in needed), *self._by] if n not in derived)
        unset = [
            n
            for n in names
            if n not in self.constants and (self._only_constants or n not in self.dataset.names)
        ]
        if unset and (self._only_constants or spec.grid):
            flags = "--set or --grid" if spec.grid else "--set"
            raise UsageError(f"The model also needs {flags} for {listed(unset, 30)}.")
        targets = list(map(self._target_variables, self._designs))
        self._measures = list(map(bool, targets))
        measured = [variable for own in targets for variable in own]
        read_as_saved(self.dataset, needed + measured, self.constants, self._by)
        self._optional = list({v.name for v in measured} - {v.name for v in needed})
        self.layout = Layout.of(spec, self._input_columns(), self._output_names(), self.notes)

    def blocks(
        self, render: Callable[[Predicted], Rendered], as_lines: bool = False
    ) -> Iterator[Rendered]:
        """Each block, rendered on the pool. `notes` is complete once they have all been taken."""
        as_lines &= self.kept_blocks is None and not self.spec.columns
        passing = {"kept": self.layout.kept, "as_lines": as_lines, "lenient": self._optional}
        total = None
        function = partial(self._predict, render)
        for block, rendered, counts in self.dataset.records(function, "Predicting", **passing):
            total = merged([total, counts])
            if self.kept_blocks is not None:
                self.kept_blocks.append(block)
            yield rendered
        if total:
            self._summarise(total)

    def _needed(self, design: Design) -> list[Variable]:
        spec = self.spec
        if not spec.solve:
            weights = design.weights if spec.interval == "prediction" or spec.diagnostics else None
            target = design.target if spec.diagnostics else None
            return design.features + design.variables_of(weights, target)
        own = design.features + design.variables_of(design.target, design.weights)
        return [variable for variable in own if variable.name != solvable(design, spec.solve).name]

    def _opened(self, runner: Runner) -> Dataset:
        spec = self.spec
        expected = [v for design in self._designs for v in design.variables]
        data: Any = spec.data
        if spec.grid:
            axes = [(self._known.resolve(name), values) for name, values in spec.grid]
            if both := [name for name, _ in axes if name in self.constants]:
                raise UsageError(f"{visible(both[0])} has both --set and --grid. Leave one out.")
            spec = spec.replaced(delimiter=",", decimal=".", header=True, keep_totals=True)
            data = text_source("--grid", grid_csv(axes), spec)
        elif self._only_constants:
            data = text_source("--set", b"row\n1\n", Reading())
        return Dataset(data, spec, runner, expected, self.constants)

    @cached_property
    def _known(self) -> ColumnNames:
        names = (v.name for design in self._designs for v in design.variables if not v.is_derived)
        return ColumnNames(list(dict.fromkeys([*names, *self._by])), "The model")

    def _set_values(self) -> dict[str, str]:
        constants = {self._known.resolve(name): value for name, value in self.spec.set}
        if len(constants) < len(self.spec.set):
            raise UsageError("--set gives one column two values. For several rows, give a file.")
        return constants

    def _target_variables(self, design: Design) -> list[Variable]:
        """Those of the target, if the data has them to measure the predictions by."""
        variables = design.variables_of(design.target)
        is_there = all(len(self.dataset.names.matches(n)) == 1 for n in columns_in(design.target))
        return variables if is_there and not (self._only_constants or self.spec.solve) else []

    def _input_columns(self) -> list[tuple[str, str]]:
        """Each that could be passed through, and its heading."""
        source, columns = self.dataset.table.first, self.dataset.names
        headings = source.given_names if source.has_header else columns.names
        pairs = [] if self._only_constants else list(zip(columns.names, headings))
        for name in self.constants:
            if name in columns and not self._only_constants:
                at = columns.position(name)
                pairs[at] = (name, headings[at])
            else:
                pairs.append((name, name))
        return pairs

    @cached_property
    def _tags(self) -> list[str]:
        """What tells each model's columns from the others'."""
        methods = [methods_of(answerer.saved)[0] for answerer in self._answerers]
        quantiles = [f"q{method.quantile:g}" for method in methods if method.quantile]
        targets = [visible(design.target_name) for design in self._designs]
        numbers = [str(number) for number in range(1, len(targets) + 1)]
        return next(own for own in (quantiles, targets, numbers) if len(set(own)) == len(targets))

    def _output_names(self) -> list[str]:
        if len(self._answerers) == 1:
            return self._answerers[0].names
        pairs = zip(self._tags, self._answerers)
        return [f"{name}_{tag}" for tag, answerer in pairs for name in answerer.names]

    def _predict(
        self, render: Callable[[Predicted], Rendered], parsed: Parsed
    ) -> tuple[Predicted, Rendered, _Counts]:
        frame, is_totals = parsed.frame, parsed.is_totals
        assert is_totals is not None
        answers = [answerer.answer(frame, self.dataset) for answerer in self._answerers]
        for answer in answers:
            answer.numbers[:, is_totals] = np.nan
        remarks = told_apart([answer.remarks for answer in answers], self._tags)
        if is_totals.any():
            remarks = [remark.without(is_totals) for remark in remarks]
            remarks.append(
                Remark("totals rows", np.flatnonzero(is_totals), ["a totals row"], 0, True)
            )
        codes, texts = notes_by_row(remarks, len(frame))
        empty = any_of((np.isnan(answer.numbers[0]) for answer in answers), len(frame))
        if self.spec.strict and (empty & ~is_totals).any():
            row = int((empty & ~is_totals).argmax())
            raise DataError(
                f"{frame.place(row)}: no prediction ({texts[codes[row]]}), under --strict."
            )
        frame = with_derived(frame, [v for v in self.dataset.rule.variables if v.kind == "ordinal"])
        errors = [
            Errors.of(design, frame, answer.numbers[0])[0] if measures else None
            for design, answer, measures in zip(self._designs, answers, self._measures)
        ]
        for design, answer in zip(self._designs, answers) if self.spec.diagnostics else ():
            weights = evaluate(design.weights or "1", frame)
            errors.append(Errors.of(design, frame, answer.numbers[0], weights)[0])
        counts = _Counts(
            len(frame), int(np.count_nonzero(empty)), rows_by_kind(remarks, len(frame)), errors
        )
        numbers = [column for answer in answers for column in answer.numbers]
        residuals = [
            evaluate(design.target, frame) - answer.numbers[0]
            for design, answer, measures in zip(self._designs, answers, self._measures)
            if measures and self.kept_blocks is not None
        ]
        block = Predicted(frame.places, parsed.passed, numbers, codes, texts, residuals)
        return block, render(block), counts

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
        for answerer, errors in zip(self._answerers, counts.errors[len(self._answerers) :]):
            if not _are_training_rows(answerer.saved, errors):
                rows = answerer.saved.rows
                remedy = "fit with no test rows" if rows.test else "give the fit's data and --where"
                self.notes.warn(
                    f"These are not just the {rows.used:,} rows that were fitted. "
                    f"The diagnostics hold only for those; {remedy}."
                )
        for answerer, errors in zip(self._answerers, counts.errors):
            if errors and errors.rows:
                label = answerer.saved.label
                target = visible(answerer.saved.design.target_name)
                r_squared = "" if errors.r_squared is None else f", R² {errors.r_squared:.4f}"
                figures = f"RMSE {errors.rmse:.6g}, MAE {errors.mae:.6g}{r_squared}"
                saved = answerer.saved
                if isinstance(saved, Model) and saved.method.quantile is not None:
                    figures = f"check loss {errors.figures('', saved.method).check_loss:.6g}"
                count = counted(errors.rows, "row")
                self.notes.add(prefixed(label, f"Against {target} in {count}: {figures}."))


def _are_training_rows(saved: Saved, errors: Errors | None) -> bool:
    if errors is None or not isinstance(saved, Model):
        return errors is not None and errors.rows <= saved.rows.used
    return errors.rows == saved.rows.used and math.isclose(
        errors.squares / errors.rows, saved.fit.sigma2_ml, rel_tol=1e-6
    )
