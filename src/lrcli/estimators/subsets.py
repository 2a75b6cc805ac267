"""Choosing a subset of the terms: forwards, backwards, or the best of each size."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from lrcli.core.arrays import Floats, Ints, Mask
from lrcli.core.problem import Estimate, Problem
from lrcli.core.row_problem import Stack, roots_of
from lrcli.core.statistics import finite, log_likelihood
from lrcli.core.subsets import Search, Step, TooBig
from lrcli.data.dataset import Dataset
from lrcli.data.moments import Moments
from lrcli.design.coding import Term, lowered
from lrcli.design.design import Design
from lrcli.errors import DataError
from lrcli.estimators.base import Estimator, Fit
from lrcli.estimators.least_squares import Exact
from lrcli.notes import Notes
from lrcli.results.model import CandidateRow
from lrcli.text import listed, visible

_ROUNDING = 1e-14  # of the target's squares, under which fits are equally exact


def _contains(larger: Term, smaller: Term) -> bool:
    own = frozenset(smaller.factors)
    powers = [power.expression for power in larger.powers]
    lower = (factors for factors, _ in lowered(larger.factors, powers))
    return own < frozenset(larger.factors) or any(own <= factors for factors in lower)


@dataclass(frozen=True)
class Subsets(Estimator):
    search: str = "forward"
    criterion: str = "bic"
    terms: Sequence[Term] = ()
    columns: Sequence[Ints] = ()
    needs: Sequence[frozenset[int]] = ()

    needs_rows = False
    is_refitted = True

    @property
    def name(self) -> str:  # type: ignore[override]
        return f"{self.search} subset by {self.criterion.upper()}"

    @property
    def is_linear(self) -> bool:
        return False

    def for_design(self, design: Design) -> Self:
        terms = design.terms
        owners = [column.term for column in design.columns]
        columns = [np.flatnonzero([own is term for own in owners]) for term in terms]
        needs = [
            frozenset(
                () if t.plain_column else (at for at, s in enumerate(terms) if _contains(t, s))
            )
            for t in terms
        ]
        return replace(self, terms=terms, columns=columns, needs=needs)

    def _price(self, rows: int) -> float:
        return (2 if self.criterion == "aic" else math.log(rows)) / rows

    def _steps(self, root: Floats, rows: int, kept: Mask) -> list[Step]:
        """`root` has the cross-products of the columns and target. `kept` are independent."""
        size = root.shape[1] - 1
        intercept = size - sum(map(len, self.columns))
        is_wide = size >= rows - 1
        if intercept:
            root = root - np.outer(root[:, 0], root[:, 0] @ root / (root[:, 0] @ root[:, 0]))
        # What the intercept leaves of a constant column is rounding.
        root = root * np.append(kept | (self.search == "forward" and is_wide), True)
        search = Search(
            root, [own[kept[own] | is_wide] for own in self.columns], self.needs, self._price(rows)
        )
        if self.search == "forward":
            # Near a fit through every row, each criterion would favour it.
            steps = list(search.forward((rows // 2 if is_wide else size) - intercept))
        elif is_wide:
            raise DataError(
                f"--select {self.search} starts from all {size:,} coefficients, and {rows:,} rows "
                "are too few for that. Give --select forward."
            )
        else:
            try:
                steps = search.best() if self.search == "best" else search.backward
            except TooBig:
                raise DataError(
                    f"{len(self.terms):,} such terms have too many subsets to search. Give "
                    "--select forward or backward, or fewer terms."
                ) from None
        least = _ROUNDING * steps[0].rss
        steps = [Step(s.terms, s.size + intercept, max(s.rss, least)) for s in steps]
        if not steps[-1].size:
            raise DataError("Every term is zero in every row, so there is nothing to fit.")
        return [step for step in steps if step.size]

    def _lowest(self, steps: Sequence[Step], rows: int) -> int:
        return int(
            np.argmin([math.log(s.rss + 1e-300) + s.size * self._price(rows) for s in steps])
        )

    def _working(self, root: Floats, step: Step) -> Floats:
        working = np.zeros(root.shape[1] - 1)
        first = np.arange(len(working) - sum(map(len, self.columns)))
        own = np.concatenate([first, *(self.columns[term] for term in step.terms)])
        lengths = np.linalg.norm(root[:, own], axis=0) + 1e-300
        working[own] = np.linalg.lstsq(root[:, own] / lengths, root[:, -1], 1e-10)[0] / lengths
        return working

    def _path(self, problem: Problem) -> tuple[Floats, list[Step]]:
        solution = problem.least_squares
        root = _stacked(solution.root[:, :-1], solution.root[:, -1], solution.floor)
        return root, self._steps(root, problem.rows, solution.kept)

    def _fitted(self, problem: Problem, root: Floats, step: Step) -> Floats:
        working = self._working(root, step)
        working[0] += problem.centring.target_offset
        return working

    def _errors_by_fold(self, moments: Moments, folds: list[int], steps: list[Step]) -> Floats:
        """(folds, steps): each fold searches afresh, and is scored at each step's size."""
        if len(folds) < 2:
            raise DataError("--criterion cv needs more rows, and --cv 3 or more.")
        errors = []
        for fold in folds:
            rest = moments.problem_of([f for f in folds if f != fold])
            held_out = moments.problem_of([fold])
            root, own = self._path(rest)
            places = np.searchsorted([s.size for s in own], [s.size for s in steps], "right") - 1
            working = np.column_stack([self._fitted(rest, root, own[max(at, 0)]) for at in places])
            errors.append(held_out.rss(working) / held_out.weight)
        return np.array(errors)

    def _choice(
        self, moments: Moments, folds: list[int]
    ) -> tuple[Floats, list[Step], int, Floats | None]:
        problem = moments.problem if folds == moments.folds else moments.problem_of(folds)
        root, steps = self._path(problem)
        errors = self._errors_by_fold(moments, folds, steps) if self.criterion == "cv" else None
        at = (
            self._lowest(steps, problem.rows)
            if errors is None
            else int(errors.mean(axis=0).argmin())
        )
        return self._fitted(problem, root, steps[at]), steps, at, errors

    def estimate(self, problem: Problem) -> Estimate:
        raise NotImplementedError("It may need the folds.")

    def without(self, fold: int, moments: Moments, dataset: Dataset) -> Floats:
        return self._choice(moments, [own for own in moments.folds if own != fold])[0]

    def fit(self, moments: Moments, dataset: Dataset) -> Fit:
        _, steps, chosen, errors = self._choice(moments, moments.folds)
        terms = tuple(self.terms[at] for at in sorted(steps[chosen].terms))
        notes = Notes()
        smaller = replace(moments, design=replace(moments.design, terms=terms))
        problem = moments.problem
        if problem.size < problem.rows - 1 and not (kept := problem.least_squares.kept).all():
            names = (column.name for column, own in zip(moments.design.columns, kept) if not own)
            notes.warn(f"Not searched, as the other terms make them up: {listed(names, 6)}.")
        if problem.size >= problem.rows - 1 and chosen == len(steps) - 1:
            notes.warn(
                "The search was cut off at half the rows, with the criterion still falling. With "
                "so many terms to pick from, that happens by chance too; go by the test figures."
            )
        why = (
            "The data chose these terms, so the usual standard errors would be too small. To get "
            f"them on other rows, fit -f '{visible(smaller.design.formula)}'."
        )
        trials = [self._trial(moments, steps, at, chosen, errors) for at in range(len(steps))]
        fit = Exact(self.scale).fit(smaller, dataset)
        return replace(
            fit, estimator=self, why_no_errors=why, trials=trials, notes=notes, moments=smaller
        )

    def _trial(
        self, moments: Moments, steps: list[Step], at: int, chosen: int, errors: Floats | None
    ) -> CandidateRow:
        step = steps[at]
        before = steps[at - 1].terms if at else frozenset()
        problem = moments.problem
        changes = [
            f"{sign} {self.terms[term]}"
            for sign, own in (("+", step.terms - before), ("−", before - step.terms))
            for term in sorted(own)
        ]
        likelihood = log_likelihood(step.rss, problem.rows, moments.log_weights)
        score = finite(
            problem.rows * self._price(problem.rows) * (step.size + 1)
            - 2 * (likelihood or math.nan)
        )
        return CandidateRow(
            " ".join(changes) or "(intercept)",
            None if errors is None else float(errors[:, at].mean()),
            None if errors is None else float(errors[:, at].std(ddof=1) / math.sqrt(len(errors))),
            step.rss / problem.weight / 2,
            at == chosen,
            train_mse=step.rss / problem.weight,
            design=f"coefficients {step.size}",
            aic=score if self.criterion == "aic" else None,
            bic=score if self.criterion == "bic" else None,
        )

    def fit_each(self, stack: Stack, targets: Floats) -> Floats:
        def chosen(columns: Floats, target: Floats, floor: float, rows: int) -> Floats:
            root = _stacked(columns, target, floor)
            pivots = np.zeros(columns.shape[1])
            pivots[: len(columns)] = np.abs(np.diagonal(columns))
            steps = self._steps(root, rows, pivots > 1e-9 * np.linalg.norm(columns, axis=0))
            return self._working(root, steps[self._lowest(steps, rows)])

        return np.array(
            [
                [chosen(*own, len(rows)) for own in roots_of(rows, each)]
                for rows, each in zip(stack.columns, targets)
            ]
        ).mT


def _stacked(root: Floats, target: Floats, floor: float) -> Floats:
    rows = np.pad(np.column_stack([root, target]), ((0, 1), (0, 0)))
    rows[-1, -1] = math.sqrt(floor)
    return rows
