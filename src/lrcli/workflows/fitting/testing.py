"""The test figures of a fit: on held-out rows, on another file, or from cross-validation."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from functools import partial

import numpy as np

from lrcli.core.arrays import Floats
from lrcli.core.inference import r_squared
from lrcli.design.arithmetic import evaluate
from lrcli.design.design import Design
from lrcli.design.frame import Frame, Sample, Variable
from lrcli.errors import DataError
from lrcli.io.reader import Request
from lrcli.model import Descent, Model
from lrcli.notes import Notes
from lrcli.text import counted, listed
from lrcli.workflows.fitting.choosing import Contender, score
from lrcli.workflows.fitting.descend import rerun_on_fold
from lrcli.workflows.fitting.results import TestPrediction, TestResult
from lrcli.workflows.fitting.summarise import SHOWN_ROWS
from lrcli.workflows.fitting.trained import Trained
from lrcli.workflows.fitting.validation import k_fold
from lrcli.workflows.preparing.new_data import as_spelt_in, open_for
from lrcli.workflows.preparing.splits import Holdout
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
    if not trained.can_validate:
        return None
    fitter = partial(rerun_on_fold, descent, chosen, trained)
    chosen.score = k_fold(trained, chosen.design, chosen.problem, fitter)[0]
    return "some fold has too few rows, or diverges at this rate"


def _cell(variable: Variable, frame: Frame, row: int) -> float | str | None:
    if variable.has_levels:
        levels = frame.categories[variable.name]
        return levels.spellings[levels.codes[row]] if levels.codes[row] >= 0 else None
    value = float(frame.number(variable.name)[row])
    return str(date(1970, 1, 1) + timedelta(value // 1)) if variable.kind == "date" else value


def _listed_predictions(design: Design, frame: Frame, predicted: Floats) -> list[TestPrediction]:
    actual = evaluate(design.target, frame)
    return [
        TestPrediction(
            int(frame.lines[row]),
            float(actual[row]),
            float(predicted[row]),
            {v.name: _cell(v, frame, row) for v in design.features[:_SHOWN_FEATURES]},
        )
        for row in np.flatnonzero(np.isfinite(predicted)).tolist()
    ]


def _cross_validated(chosen: Contender, trained: Trained, notes: Notes) -> TestResult | None:
    found, problem, folded = chosen.score, chosen.problem, trained.folded
    if found is None:
        return None
    if found.unpredictable:
        notes.add(f"Leave-one-out skipped {counted(found.unpredictable, 'row')} of leverage 1.")
    folds = f"{len(folded.folds)}-fold {trained.training.folds.description}"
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


def _test_block(
    model: Model, variables: Sequence[Variable], holdout: Holdout | None, frame: Frame
) -> _Tested:
    ranks = holdout.ranks(frame.row_numbers) if holdout else frame.row_numbers
    if holdout:
        frame, ranks = frame.where(ranks < holdout.size), ranks[ranks < holdout.size]
    scored = score_frame(model, frame, variables, with_variances=False)
    expression = model.design.weights
    errors, counts = Errors.of(
        model, scored, evaluate(expression, scored.frame) if expression else None
    )
    first = Sample.of(scored.frame.where(counts), ranks[counts], SHOWN_ROWS)
    obstacles = Counter(remark.kind for remark in scored.remarks if remark.blocks)
    if (np.isfinite(scored.predictions) & ~counts).any():
        obstacles["no usable target" + (" or weight" if expression else "")] += 1
    return _Tested(errors, first, len(frame), obstacles)


def _held_out(model: Model, trained: Trained, notes: Notes) -> tuple[TestResult, int]:
    """The figures on rows that the fit never saw, and how many of those rows counted."""
    spec, table, holdout = trained.spec, trained.table, trained.training.holdout
    variables: Sequence[Variable] = model.design.variables
    if spec.test:
        table = open_for(model, [spec.test], spec)
        variables = as_spelt_in(table, variables, trained.passes)
    function = partial(_test_block, model, variables, holdout)
    found = trained.passes.reduce(table, Request(variables), function, "Testing")
    reasons = listed(found.obstacles) if found else ""
    if found is None or not found.errors.rows:
        raise DataError(f"None of the test rows can be scored: {reasons or 'there are none'}.")
    if lost := found.offered - found.errors.rows:
        notes.add(f"Left {counted(lost, 'test row')} out of the test figures: {reasons}.")
    frame = found.first.frame
    predicted = model.design.working_rows(frame) @ model.working
    which = "last" if holdout and holdout.takes_last else "random"
    method = f"{which} {100 * spec.test_size:.4g}% held out" if spec.test_size else table.name
    predictions = _listed_predictions(model.design, frame, predicted)
    return TestResult(
        method, found.errors.rmse, found.errors.r_squared, predictions
    ), found.errors.rows
