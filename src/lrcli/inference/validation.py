"""Cross-validation: k folds from the moments alone, and leave-one-out from one more pass."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from lrcli.core.arrays import Floats
from lrcli.core.statistics import r_squared
from lrcli.data.dataset import Dataset
from lrcli.data.moments import Moments
from lrcli.data.rows import Rows
from lrcli.data.runner import Sums, merged, ordered_map
from lrcli.data.smoother import Smoother
from lrcli.data.splits import Folds
from lrcli.design.arithmetic import evaluate
from lrcli.design.design import Design
from lrcli.errors import DataError
from lrcli.estimators.base import Estimator, Fit, paths
from lrcli.inference.held_out import listed_predictions, unseen_levels
from lrcli.notes import Notes
from lrcli.results.fits import TestResult
from lrcli.results.model import Method, TestFigures
from lrcli.results.predicting import Errors
from lrcli.spec.fit import FitSpec
from lrcli.text import counted

_THREADED_TERMS = range(100, 1500)

Trial = tuple[Moments, Sequence[Estimator]]


@dataclass(frozen=True)
class Score:
    mse: float
    standard_error: float
    first_predictions: Floats  # of the first training rows, each by a fit without it
    unpredictable: int = 0
    errors: Errors | None = None  # if squares are not its loss


def cross_validate(
    trials: Sequence[Trial], spec: FitSpec, dataset: Dataset
) -> list[list[Score | None]]:
    """A score for each estimator of each trial; None where the rows do not allow one."""
    able = [(m, [e for e in estimators if e.can_fit(m.problem)]) for m, estimators in trials]
    if spec.cv == "loo":
        scores = iter(_leave_one_out(able, dataset))
    else:
        scores = itertools.chain.from_iterable(
            _k_fold(*trial, dataset) for trial in able if trial[1]
        )
    return [
        [next(scores) if e.can_fit(m.problem) else None for e in estimators]
        for m, estimators in trials
    ]


def cross_validated(
    fit: Fit,
    method: Method,
    moments: Moments,
    known: Score | None,
    spec: FitSpec,
    dataset: Dataset,
    notes: Notes,
) -> TestResult | None:
    """The test of a fit by its folds. `known` is its score, if choosing has found it."""
    reason = fit.why_no_folds or why_no_folds(moments, dataset)
    score = None
    if fit.estimator.is_refitted and not reason:
        try:
            score = _refitted(fit.estimator, moments, spec, dataset)
        except DataError as fault:
            reason = f"a fold has no fit. {str(fault).rstrip('.')}"
    elif not reason:
        score = known or cross_validate([(moments, [fit.estimator])], spec, dataset)[0][0]
    if score is None:
        diverges = (
            ", or some fold diverges at this rate"
            if fit.descent and not fit.descent.converged
            else ""
        )
        reason = reason or f"the rows are too few for this model{diverges}"
        notes.add(f"Skipped cross-validation: {reason}.")
        return None
    if score.unpredictable:
        notes.add(f"Leave-one-out skipped {counted(score.unpredictable, 'row')} of leverage 1.")
    problem = moments.problem
    folds = f"{len(moments.folds)}-fold {dataset.rule.folds.description}"
    figures = TestFigures(
        "leave-one-out cross-validation" if spec.cv == "loo" else folds,
        float(np.sqrt(score.mse)),
        r_squared(score.mse * problem.weight, problem.total_squares(centred=True)),
    )
    figures = score.errors.figures(figures.method, method) if score.errors else figures
    rows, design = moments.first_rows.frame, (fit.moments or moments).design
    return TestResult(figures, listed_predictions(design, rows, score.first_predictions))


def why_no_folds(moments: Moments, dataset: Dataset) -> str | None:
    """If each level of some category lies in one fold of clusters, no fold can be predicted."""
    folds, design = len(moments.folds), moments.design
    for term in design.terms if dataset.rule.cluster and folds > 1 else ():
        keys = (
            [column.key for column in design.columns if column.term is term]
            if term.categories
            else []
        )
        if len(keys) >= folds - 1 and (moments.folds_using(keys) <= 1).all():
            return unseen_levels(":".join(term.categories))
    return None


def _k_fold(
    moments: Moments, estimators: Sequence[Estimator], dataset: Dataset
) -> list[Score | None]:
    folds, whole = moments.folds, moments.problem
    if len(folds) < 2 or whole.rows < len(moments.sizes) or why_no_folds(moments, dataset):
        return [None] * len(estimators)
    first_rows = moments.design.working_rows(moments.first_rows.frame)

    def tested(fold: int) -> tuple[Floats, float, Floats]:
        rest = moments.problem_of([f for f in folds if f != fold])
        held_out = moments.problem_of([fold])
        is_able = [not e.needs_rows or rest.rows > whole.least_squares.rank for e in estimators]
        working = np.full((whole.size, len(estimators)), np.nan)
        working[:, is_able] = paths(list(itertools.compress(estimators, is_able)), rest)
        errors = np.where(
            np.isfinite(working).all(axis=0), held_out.rss(np.nan_to_num(working)), np.nan
        )
        return (
            errors,
            held_out.weight,
            first_rows @ working * (moments.first_folds == fold)[:, None],
        )

    # Small folds gain nothing from threads, and huge ones would each want their own memory.
    is_threaded = whole.size in _THREADED_TERMS
    results = (
        ordered_map(tested, folds, dataset.runner.threads) if is_threaded else map(tested, folds)
    )
    errors, weights, by_own_fold = zip(*results)
    predictions = np.sum(by_own_fold, axis=0)
    by_fold = np.array(errors) / np.array(weights)[:, None]
    pooled = np.sum(errors, axis=0) / sum(weights)
    spreads = by_fold.std(axis=0, ddof=1) / np.sqrt(len(folds))
    return [
        Score(float(mse), float(spread), first) if np.isfinite(mse + spread) else None
        for mse, spread, first in zip(pooled, spreads, np.transpose(predictions))
    ]


def _refitted(
    estimator: Estimator, moments: Moments, spec: FitSpec, dataset: Dataset
) -> Score | None:
    folds, whole, design = moments.folds, moments.problem, moments.design
    fewest = whole.least_squares.rank * estimator.needs_rows + 1
    if len(folds) < len(moments.sizes) or whole.rows - moments.sizes.max() < fewest:
        return None
    working = np.column_stack([estimator.without(fold, moments, dataset) for fold in folds])
    squares = sum(moments.problem_of([fold]).rss(working[:, [fold]])[0] for fold in folds)
    first = (design.working_rows(moments.first_rows.frame) * working.T[moments.first_folds]).sum(1)
    scoring = partial(_errors_by_own_fold, design, working, dataset.rule.folds)
    errors = dataset.reduce(scoring, "Testing") if spec.resists else None
    return Score(float(squares / whole.weight), np.nan, first, errors=errors)


def _errors_by_own_fold(design: Design, working: Floats, folds: Folds, rows: Rows) -> Errors | None:
    def of_rows(own: Rows) -> Errors:
        every = design.encoder.encode(own.frame).combined(design.positions, working)
        predictions = every[folds.of(own.frame, own.numbers), np.arange(len(own))]
        return Errors.of(design, own.frame, predictions, own.weights)[0]

    return merged(map(of_rows, rows.slices(sum(working.shape))))


def _left_out_sums(smoothers: Sequence[Smoother], rows: Rows) -> Sums:
    sums = []
    for smoother in smoothers:
        residuals, defined = smoother.left_out(rows)
        squares = residuals**2
        sums.append(
            [defined.sum(), rows.weights_or_ones @ defined, squares.sum(), squares @ squares]
        )
    return Sums(np.array(sums))


def _left_out_block(smoothers: Sequence[Smoother], rows: Rows) -> Sums | None:
    parts = rows.slices(2 * max(len(smoother.working) for smoother in smoothers))
    return merged(_left_out_sums(smoothers, part) for part in parts)


def _leave_one_out(trials: Sequence[Trial], dataset: Dataset) -> list[Score | None]:
    smoothers = [
        Smoother(moments.design, working, estimator.smoother(moments.problem))
        for moments, estimators in trials
        for estimator, working in zip(estimators, paths(estimators, moments.problem).T)
    ]
    found = (
        dataset.reduce(partial(_left_out_block, smoothers), "Leaving one out")
        if smoothers
        else None
    )
    first, rows = trials[0][0].first_rows, trials[0][0].problem.rows
    scores: list[Score | None] = []
    for smoother, (count, weight, squares, fourths) in zip(
        smoothers, found.values if found else ()
    ):
        if 2 * count <= rows or not np.isfinite(fourths):
            scores.append(None)
            continue
        residuals, defined = smoother.left_out(first)
        actual = evaluate(smoother.design.target, first.frame)
        predictions = np.where(defined, actual - residuals / np.sqrt(first.weights_or_ones), np.nan)
        spread = np.sqrt(max(fourths - squares**2 / count, 0) * count / max(count - 1, 1)) / weight
        scores.append(Score(float(squares / weight), float(spread), predictions, rows - int(count)))
    return scores
