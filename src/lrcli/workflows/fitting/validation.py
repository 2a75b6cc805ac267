"""Cross-validation: k folds from the summary alone, and leave-one-out from one more pass."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from lrcli.core.arrays import Floats, Mask
from lrcli.core.penalties import Penalty
from lrcli.core.problem import Problem
from lrcli.core.sandwich import left_out_residuals
from lrcli.data.rows import Rows
from lrcli.data.runner import Sums, merged, ordered_map
from lrcli.design.arithmetic import evaluate
from lrcli.design.design import Design
from lrcli.text import visible
from lrcli.workflows.fitting.summarise import Folded
from lrcli.workflows.fitting.trained import Trained
from lrcli.workflows.solve import Solver

_THREADED_TERMS = range(100, 1500)


@dataclass(frozen=True)
class Score:
    mse: float
    standard_error: float
    first_predictions: Floats  # of the first training rows, each by a fit without it
    unpredictable: int = 0


Fitter = Callable[[Problem], Sequence[Floats | None]]  # working coefficients for each candidate


def category_within_clusters(trained: Trained, design: Design, folded: Folded) -> str | None:
    """One whose every level lies in one fold of clusters, so that no fold can be predicted."""
    if not trained.dataset.rule.cluster or len(folded.folds) < 2:
        return None
    for term in design.terms:
        keys = [column.key for column in design.columns if column.term is term]
        if term.categories and len(keys) >= len(folded.folds) - 1:
            folds_with = (folded.summary.squares(keys) > 0).sum(axis=0)
            if (folds_with <= 1).all():
                return ":".join(term.categories)
    return None


def unseen_in_tests(category: str) -> str:
    return f"whole clusters are held out, and no fit has seen their levels of {visible(category)}"


def k_fold(
    trained: Trained, design: Design, folded: Folded, whole: Problem, fitter: Fitter
) -> list[Score | None]:
    """None for a candidate that some fold cannot fit, and nothing if there are no sound folds."""
    if (
        len(folded.folds) < 2
        or whole.rows < len(folded.sizes)
        or category_within_clusters(trained, design, folded)
    ):
        return []
    folds, first = folded.folds, folded.first_rows
    first_folds = trained.dataset.rule.folds.of(first.frame, first.ranks.astype(int))
    first_rows = design.working_rows(first.frame)
    rounded = not whole.least_squares.is_worth_precision

    def tested(fold: int) -> tuple[Floats, float, Floats]:
        fits = fitter(folded.problem(design, [other for other in folds if other != fold], rounded))
        unfitted = np.full(len(design.columns), np.nan)
        working = np.column_stack([unfitted if fit is None else fit for fit in fits])
        held_out = folded.problem(design, [fold], rounded)
        is_fitted = np.isfinite(working).all(axis=0)
        errors = np.where(is_fitted, held_out.rss(np.nan_to_num(working)), np.nan)
        return errors, held_out.weight, first_rows @ working * (first_folds == fold)[:, None]

    # Small folds gain nothing from threads, and huge ones would each want their own memory.
    is_threaded = len(design.columns) in _THREADED_TERMS
    results = (
        ordered_map(tested, folds, trained.spec.threads) if is_threaded else map(tested, folds)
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


@dataclass(frozen=True)
class Smoother:
    """A fit that is linear in y: its coefficients, and B with leverage w‖Bᵀφ‖²."""

    design: Design
    working: Floats
    factor: Floats

    @staticmethod
    def each(
        design: Design, problem: Problem, solver: Solver, penalties: Sequence[Penalty]
    ) -> list["Smoother"]:
        if any(penalties):
            penalised = solver.penalised(problem)
            to_working = problem.scaled_to_working(solver.scaling(problem)) / np.sqrt(
                problem.weight
            )
        return [
            Smoother(
                design,
                estimate.working,
                to_working @ penalised.smoother(penalty.ridge)
                if penalty
                else problem.least_squares.whitener,
            )
            for penalty, estimate in zip(penalties, solver.estimates(problem, penalties))
        ]

    def whitened(self, rows: Rows) -> tuple[Floats, Floats]:
        """The rows' Bᵀφ, (k, n), and residuals, both times the root of the weight."""
        design = self.design
        matrix = design.encoder.encode(rows.frame)
        both = matrix.combined(design.positions, np.column_stack([self.factor, self.working]))
        columns, residuals = both[:-1], evaluate(design.target, rows.frame) - both[-1]
        if rows.weights is None:
            return columns, residuals
        return columns * np.sqrt(rows.weights), residuals * np.sqrt(rows.weights)

    def left_out(self, rows: Rows) -> tuple[Floats, Mask]:
        columns, residuals = self.whitened(rows)
        return left_out_residuals(residuals, np.einsum("ij,ij->j", columns, columns))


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


def leave_one_out(
    trained: Trained, folded: Folded, smoothers: Sequence[Smoother]
) -> list[Score | None]:
    rule = trained.dataset.rule
    found = trained.dataset.reduce(partial(_left_out_block, smoothers), "Leaving one out")
    assert found is not None
    frame, rows = folded.first_rows.frame, int(folded.sizes.sum())
    weights = None if rule.weights is None else evaluate(rule.weights, frame)
    first = Rows(frame, frame.places, weights)
    scores: list[Score | None] = []
    for smoother, (count, weight, squares, fourths) in zip(smoothers, found.values):
        if 2 * count <= rows or not np.isfinite(fourths):
            scores.append(None)
            continue
        residuals, defined = smoother.left_out(first)
        actual = evaluate(smoother.design.target, frame)
        predictions = np.where(defined, actual - residuals / np.sqrt(first.weights_or_ones), np.nan)
        spread = np.sqrt(max(fourths - squares**2 / count, 0) * count / max(count - 1, 1)) / weight
        scores.append(Score(float(squares / weight), float(spread), predictions, rows - int(count)))
    return scores
