"""The test figures of a fit: on held-out rows, on another file, or from cross-validation."""

import shlex
from collections import Counter
from contextlib import closing
from dataclasses import dataclass
from functools import partial

import numpy as np

from lrcli.core.arrays import Floats
from lrcli.core.inference import r_squared
from lrcli.data.dataset import Dataset
from lrcli.data.new_data import read_as_saved
from lrcli.data.rows import Rows
from lrcli.data.splits import Holdout
from lrcli.design.arithmetic import evaluate
from lrcli.design.design import Design
from lrcli.design.frame import Frame, Sample, Variable, line_of
from lrcli.errors import DataError
from lrcli.io.cells import dates
from lrcli.model import Descent, Model
from lrcli.notes import Notes
from lrcli.text import counted, listed, quoted
from lrcli.workflows.fitting.choosing import Contender, score
from lrcli.workflows.fitting.descend import rerun_on_fold
from lrcli.workflows.fitting.results import TestPrediction, TestResult
from lrcli.workflows.fitting.summarise import SHOWN_ROWS
from lrcli.workflows.fitting.trained import Trained
from lrcli.workflows.fitting.validation import category_within_clusters, k_fold, unseen_in_tests
from lrcli.workflows.scoring import Errors, score_frame

_SHOWN_FEATURES = 4


def test_figures(
    model: Model, chosen: Contender, trained: Trained, notes: Notes
) -> tuple[TestResult | None, int]:
    spec = trained.spec
    if spec.test or spec.test_size:
        return _held_out(model, trained, notes)
    if spec.cv == 0:
        return None, 0
    if name := category_within_clusters(trained, chosen.design, chosen.folded):
        notes.add(f"Skipped cross-validation: {unseen_in_tests(name)}.")
        return None, 0
    obstacle = "the rows are too few for this model"
    if model.descent and not model.descent.converged:
        obstacle = _validate_descent(model.descent, chosen, trained) or obstacle
    elif not spec.chooses_model:
        score([[chosen]], trained)
    if chosen.score is None:
        notes.add(f"Skipped cross-validation: {obstacle}.")
    return _cross_validated(chosen, trained, notes), 0


def _validate_descent(descent: Descent, chosen: Contender, trained: Trained) -> str | None:
    """Score an unfinished descent as it is. Returns what may have stood in the way."""
    chosen.score = None
    if descent.batch_size or trained.spec.cv == "loo":
        return "this descent would have to be rerun on the rows; --test-size tests it"
    fitter = partial(rerun_on_fold, descent, chosen, trained)
    chosen.score = next(
        iter(k_fold(trained, chosen.design, chosen.folded, chosen.problem, fitter)), None
    )
    return "some fold has too few rows, or diverges at this rate"


def _cell(variable: Variable, frame: Frame, row: int) -> float | str | None:
    if variable.has_levels:
        levels = frame.categories[variable.name]
        return levels.spellings[levels.codes[row]] if levels.codes[row] >= 0 else None
    value = float(frame.number(variable.name)[row])
    return dates.written(value) if variable.kind == "date" else value


def _listed_predictions(design: Design, frame: Frame, predicted: Floats) -> list[TestPrediction]:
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


def _cross_validated(chosen: Contender, trained: Trained, notes: Notes) -> TestResult | None:
    found, problem, folded = chosen.score, chosen.problem, chosen.folded
    if found is None:
        return None
    if found.unpredictable:
        notes.add(f"Leave-one-out skipped {counted(found.unpredictable, 'row')} of leverage 1.")
    folds = f"{len(folded.folds)}-fold {trained.dataset.rule.folds.description}"
    return TestResult(
        "leave-one-out cross-validation" if trained.spec.cv == "loo" else folds,
        float(np.sqrt(found.mse)),
        r_squared(found.mse * problem.weight, problem.total_squares(centred=True)),
        _listed_predictions(chosen.design, folded.first_rows.frame, found.first_predictions),
    )


@dataclass
class _Tested:
    errors: Errors
    first: Sample
    offered: int
    obstacles: Counter[str]

    def merge(self, later: "_Tested") -> "_Tested":
        return _Tested(
            self.errors.merge(later.errors),
            self.first.merge(later.first),
            self.offered + later.offered,
            self.obstacles + later.obstacles,
        )


def _test_block(model: Model, holdout: Holdout | None, rows: Rows) -> _Tested:
    frame, ranks = rows.frame, holdout.ranks(rows.frame, rows.numbers) if holdout else rows.numbers
    scored = score_frame(model, frame, model.design.variables, with_variances=False)
    expression = model.design.weights
    errors, counts = Errors.of(
        model, scored, evaluate(expression, scored.frame) if expression else None
    )
    first = Sample.of(scored.frame.where(counts), ranks[counts], SHOWN_ROWS)
    obstacles = Counter(remark.kind for remark in scored.remarks if remark.blocks)
    if (np.isfinite(scored.predictions) & ~counts).any():
        obstacles["no usable target" + (" or weight" if expression else "")] += 1
    return _Tested(errors, first, len(frame), obstacles)


def _tested(model: Model, dataset: Dataset) -> _Tested | None:
    rule = dataset.rule
    return dataset.reduce(partial(_test_block, model, rule.holdout), "Testing", rule.held_out)


def _tested_on_file(model: Model, path: str, trained: Trained, notes: Notes) -> _Tested | None:
    design = model.design
    with closing(
        Dataset([path], trained.spec, trained.dataset.runner, design.variables)
    ) as dataset:
        for variable in design.variables_of(design.target):
            if variable.name not in dataset.names:
                raise DataError(
                    f"{dataset.name} has no column {quoted(variable.name)}, the target. To predict "
                    "its rows, save the model with -o model.json in place of --test, and "
                    f"run: lrcli predict model.json {shlex.quote(path)}"
                )
        read_as_saved(dataset, design.variables)
        found = dataset.settled(partial(_tested, model, dataset))
    notes.extend(dataset.notes, f"In {dataset.name}: ")
    return found


def _held_out(model: Model, trained: Trained, notes: Notes) -> tuple[TestResult | None, int]:
    """The figures on rows that the fit never saw, and how many of those rows counted."""
    spec, holdout = trained.spec, trained.dataset.rule.holdout
    found = (
        _tested_on_file(model, spec.test, trained, notes)
        if spec.test
        else _tested(model, trained.dataset)
    )
    reasons = listed(found.obstacles) if found else ""
    if (
        found
        and not found.errors.rows
        and holdout
        and holdout.cluster
        and "unseen levels" in found.obstacles
    ):
        notes.warn(f"No test figures: {unseen_in_tests('some category')}.")
        return None, found.offered
    if found is None or not found.errors.rows:
        raise DataError(f"None of the test rows can be scored: {reasons or 'there are none'}.")
    if lost := found.offered - found.errors.rows:
        notes.warn(f"Left {counted(lost, 'test row')} out of the test figures: {reasons}.")
    frame = found.first.frame
    predicted = model.design.working_rows(frame) @ model.working
    method = (
        f"{spec.split} {100 * spec.test_size:.4g}% held out{', by cluster' * bool(spec.cluster)}"
        if spec.test_size
        else "stdin"
        if spec.test == "-"
        else str(spec.test)
    )
    predictions = _listed_predictions(model.design, frame, predicted)
    return TestResult(
        method, found.errors.rmse, found.errors.r_squared, predictions
    ), found.errors.rows
