"""The test figures of a fit on rows that it never saw: held out, or in another file."""

import shlex
from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial

import numpy as np

from lrcli.core.arrays import Floats
from lrcli.core.statistics import finite
from lrcli.data.dataset import Dataset
from lrcli.data.gathering import SHOWN_ROWS
from lrcli.data.new_data import read_as_saved
from lrcli.data.rows import Rows
from lrcli.data.runner import Runner
from lrcli.data.splits import Holdout
from lrcli.design.arithmetic import evaluate
from lrcli.design.design import Design
from lrcli.design.frame import Frame, Sample, Variable, line_of
from lrcli.errors import DataError, NoRows
from lrcli.formula.expression import columns_in
from lrcli.io.cells import dates
from lrcli.notes import Notes
from lrcli.results.fits import TestPrediction, TestResult
from lrcli.results.model import Model
from lrcli.results.predicting import Errors, predict_frame
from lrcli.spec.fit import FitSpec
from lrcli.spec.values import InMemory
from lrcli.text import counted, listed, quoted, visible

_SHOWN_FEATURES = 4

Rivals = Sequence[tuple[Design, Floats]]  # other candidates, with (p, k) coefficients


def unseen_levels(category: str) -> str:
    return f"whole clusters are held out, and no fit has seen their levels of {visible(category)}"


def _cell(variable: Variable, frame: Frame, row: int) -> float | str | None:
    if variable.has_levels:
        levels = frame.categories[variable.name]
        return levels.spellings[levels.codes[row]] if levels.codes[row] >= 0 else None
    value = float(frame.number(variable.name)[row])
    return dates.written(value) if variable.kind == "date" and np.isfinite(value) else finite(value)


def listed_predictions(design: Design, frame: Frame, predicted: Floats) -> list[TestPrediction]:
    actual = evaluate(design.target, frame)
    return [
        TestPrediction(
            int(line_of(frame.places[row])),
            float(actual[row]),
            float(predicted[row]),
            {v.name: _cell(v, frame, row) for v in design.features[:_SHOWN_FEATURES]},
        )
        for row in np.flatnonzero(np.isfinite(predicted)).tolist()
    ]


@dataclass
class _Tested:
    errors: Errors
    first: Sample
    offered: int
    obstacles: Counter[str]
    rival_squares: Floats

    def merge(self, later: "_Tested") -> "_Tested":
        return _Tested(
            self.errors.merge(later.errors),
            self.first.merge(later.first),
            self.offered + later.offered,
            self.obstacles + later.obstacles,
            self.rival_squares + later.rival_squares,
        )


def _test_block(model: Model, rivals: Rivals, holdout: Holdout | None, rows: Rows) -> _Tested:
    frame = rows.frame
    ranks = holdout.ranks(rows.frame, rows.numbers) if holdout else rows.numbers
    predicted = predict_frame(model, frame, model.design.variables, with_variances=False)
    expression = model.design.weights
    errors, counts = Errors.of(
        model.design,
        predicted.frame,
        predicted.predictions,
        evaluate(expression, predicted.frame) if expression else None,
    )
    first = Sample.of(predicted.frame.where(counts), ranks[counts], SHOWN_ROWS)
    obstacles = Counter(remark.kind for remark in predicted.remarks if remark.blocks)
    if (np.isfinite(predicted.predictions) & ~counts).any():
        obstacles["no usable target" + (" or weight" if expression else "")] += 1
    counted_rows = predicted.frame.where(counts) if rivals else frame
    squares = [_squares(design, working, counted_rows) for design, working in rivals]
    return _Tested(errors, first, len(frame), obstacles, np.concatenate([[], *squares]))


def _squares(design: Design, working: Floats, frame: Frame) -> Floats:
    """The weighted sum of squared errors, for each column of coefficients."""
    total = np.zeros(working.shape[1])
    for own in map(frame.take, frame.slices(sum(working.shape))):
        predictions = design.encoder.encode(own).combined(design.positions, working)
        total += (predictions - evaluate(design.target, own)) ** 2 @ evaluate(
            design.weights or "1", own
        )
    return total


def _tested(model: Model, rivals: Rivals, dataset: Dataset) -> _Tested | None:
    rule = dataset.rule
    return dataset.reduce_if_any(
        partial(_test_block, model, rivals, rule.holdout), "Testing", rule.held_out
    )


def _how_to_predict(path: str) -> str:
    if isinstance(path, InMemory):
        return "give it to the model's predict."
    saving = "save the model with -o model.json in place of --test"
    return f"{saving}, and run: lrcli predict model.json {shlex.quote(path)}"


def _tested_on_file(
    model: Model, rivals: Rivals, path: str, spec: FitSpec, runner: Runner, notes: Notes
) -> _Tested | None:
    design = model.design
    derived = [v.name for v in design.variables if v.is_derived and v.name in design.effect_columns]
    variables = design.features + design.variables_of(design.target, design.weights, *derived)
    with closing(Dataset([path], spec, runner, design.variables)) as dataset:
        for name in columns_in(design.target):
            if name not in dataset.names:
                raise DataError(
                    f"{dataset.name} has no column {quoted(name)}, the target. To predict "
                    f"its rows, {_how_to_predict(path)}"
                )
        read_as_saved(dataset, variables, by=design.effect_columns)
        found = dataset.settled(partial(_tested, model, rivals, dataset))
    notes.extend(dataset.notes, f"In {dataset.name}: ")
    return found


def tested_on_held_out(
    model: Model, rivals: Rivals, spec: FitSpec, dataset: Dataset, notes: Notes
) -> tuple[TestResult | None, int]:
    """The figures on rows that the fit never saw, and how many of those rows counted."""
    holdout = dataset.rule.holdout
    found = (
        _tested_on_file(model, rivals, spec.test, spec, dataset.runner, notes)
        if spec.test
        else _tested(model, rivals, dataset)
    )
    reasons = listed(found.obstacles) if found else ""
    if (
        found
        and not found.errors.rows
        and holdout
        and holdout.cluster
        and "unseen levels" in found.obstacles
    ):
        notes.warn(f"No test figures: {unseen_levels('some category')}.")
        return None, found.offered
    if found is None or not found.errors.rows:
        raise NoRows(f"None of the test rows can be predicted: {reasons or 'there are none'}.")
    if lost := found.offered - found.errors.rows:
        notes.warn(f"Left {counted(lost, 'test row')} out of the test figures: {reasons}.")
    frame = found.first.frame
    predicted = predict_frame(model, frame, (), with_variances=False).predictions
    method = "stdin" if spec.test == "-" else str(spec.test)
    if spec.test_size:
        size = spec.test_size
        amount = f"{100 * size:.4g}%" if size < 1 else counted(int(size), "row")
        method = f"{spec.split} {amount} held out"
        method += ", by cluster" if spec.cluster else ""
    predictions = listed_predictions(model.design, frame, predicted)
    errors = found.errors
    rival_errors = (found.rival_squares / errors.weight).tolist()
    return TestResult(errors.figures(method, model.method), predictions, rival_errors), errors.rows
