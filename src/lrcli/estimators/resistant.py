"""What Huber's fit and quantiles share: an exact answer from a few passes over any number of rows.

Each loss is smooth but for kinks at a few values of the residual. A fit to a sample shows which
rows lie far from every kink, and those are only summed. The band of other rows is held, and solved
with the sums. A last pass confirms that no summed row has crossed a kink; else the band is widened.
This is Portnoy and Koenker's preprocessing.
"""

import math
from abc import abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, ClassVar, NamedTuple

import numpy as np

from lrcli import limits
from lrcli.core.arrays import Floats, Ints, hashed
from lrcli.core.problem import Estimate, GramProblem, Problem
from lrcli.core.statistics import row_norms, usual_size
from lrcli.data.dataset import Dataset
from lrcli.data.moments import Moments
from lrcli.data.rows import Rows
from lrcli.data.runner import merged
from lrcli.data.smoother import Smoother
from lrcli.design.arithmetic import evaluate
from lrcli.design.design import Design
from lrcli.errors import DataError
from lrcli.estimators.base import Covariance, Estimator, Fit
from lrcli.estimators.least_squares import Exact
from lrcli.notes import Notes
from lrcli.results.model import Uncertainty

WHOLE_ROWS = 50_000  # up to which every row is held
_REACH = 4.5  # standard errors of the sample's fit, that the band first spans
_WIDENING = 3


class Held(NamedTuple):
    """Rows in the whitened columns of least squares, with their residuals from the start."""

    columns: Floats  # (k, n)
    residuals: Floats
    counts: Floats  # how many of the table's rows each stands for


class Solution(NamedTuple):
    shift: Floats  # from the start
    scale: float  # of the residuals
    is_unique: bool = True


class Spread(NamedTuple):
    """What a last pass finds."""

    root: Floats | None  # of the shift's covariance
    figures: dict[str, Any]


@dataclass
class _Gathered:
    pieces: list[Floats]  # each (k + 2, n), as a Held
    sums: Any = 0.0
    crossed: int = 0

    def merge(self, later: "_Gathered") -> "_Gathered":
        self.pieces += later.pieces
        return _Gathered(self.pieces, self.sums + later.sums, self.crossed + later.crossed)

    def held(self) -> Held:
        rows, self.pieces = np.hstack(self.pieces), []
        return Held(rows[:-2], rows[-2], rows[-1])


@dataclass(frozen=True)
class Resistant(Estimator):
    insists_on_folds: bool = False  # though each is a fit of its own

    is_refitted = True
    errors: ClassVar[str]

    @abstractmethod
    def solved(self, held: Held, rest: Floats | None, start: Solution | None) -> Solution:
        """`rest` is the total of `summed` over the rows that are not held."""

    @abstractmethod
    def kinks(self, scale: float) -> Floats: ...

    @abstractmethod
    def summed(self, columns: Floats, residuals: Floats, zones: Ints) -> Floats:
        """Zones are numbered from 0, between the kinks. Rows of zone -1 count for nothing."""

    @abstractmethod
    def evidence(self, columns: Floats, residuals: Floats, scale: float, rows: int) -> Floats:
        """Sums over the residuals of the solution, for `spread`."""

    @abstractmethod
    def spread(self, evidence: Floats, scale: float, problem: GramProblem) -> Spread: ...

    @property
    @abstractmethod
    def looseness(self) -> float:
        """The share of rows within one standard error of a kink, if one row fitted one term."""

    def weighted(self, rows: Rows) -> Rows:
        return rows

    @property
    def is_linear(self) -> bool:
        return False

    def estimate(self, problem: Problem) -> Estimate:
        raise NotImplementedError("It needs the rows.")

    def fit(self, moments: Moments, dataset: Dataset) -> Fit:
        problem = moments.problem.summed
        plain = Exact(self.scale).fit(moments, dataset)
        if not problem.least_squares.rss:
            why = "The fit is exact to rounding, so every loss gives it, with no standard errors."
            return Fit(self, plain.estimate, plain.size, why_no_errors=why)
        start = _start(moments, problem)
        solution, evidence = _Passes.of(self, moments.design, problem, start, dataset).solved()
        whitener, notes = problem.least_squares.whitener, Notes()
        raw = start.raw + problem.raw_whitener @ solution.shift
        rounding = 1e-15 * row_norms(problem.raw_whitener) * np.linalg.norm(solution.shift)
        estimate = Estimate(
            start.working + whitener @ solution.shift, raw * (np.abs(raw) > rounding), start.active
        )
        if not solution.is_unique:
            notes.add("Other estimates fit just as well, as can happen with ties or few rows.")
        root, figures = self.spread(evidence, solution.scale, problem)
        fit = Fit(self, estimate, plain.size, notes=notes, figures=figures)
        if problem.rows > WHOLE_ROWS and not self.insists_on_folds:
            fit = replace(
                fit, why_no_folds="each fold is a fit of its own, so --cv must ask for it"
            )
        if root is None:
            why = "So many rows lie exactly on the fit that it has no standard errors."
            return replace(fit, why_no_errors=why)
        uncertainty = Uncertainty(whitener @ root, problem.rows - plain.size)
        errors = row_norms(problem.raw_whitener @ root)
        return replace(fit, covariance=Covariance(uncertainty, errors, None, self.errors))

    def without(self, fold: int, moments: Moments, dataset: Dataset) -> Floats:
        problem = moments.problem_of([own for own in moments.folds if own != fold]).summed
        if not problem.least_squares.rss:
            return problem.exact.working
        start = _start(moments, problem)
        passes = replace(_Passes.of(self, moments.design, problem, start, dataset), left_out=fold)
        return start.working + problem.least_squares.whitener @ passes.solved()[0].shift


def _start(moments: Moments, problem: GramProblem) -> Estimate:
    """Least squares; or zero, if a wild target has dragged that so far as to cost digits."""
    design, frame, plain = moments.design, moments.first_rows.frame, problem.exact
    target = evaluate(design.target, frame)
    if usual_size(target - design.working_rows(frame) @ plain.working) <= 10 * usual_size(target):
        return plain
    return Estimate(np.zeros(problem.size), np.zeros(problem.size), plain.active)


class _Band(NamedTuple):
    centre: Solution
    kinks: Floats
    reach: float  # in roots of leverage

    def zones(self, columns: Floats, residuals: Floats) -> Ints:
        """-1 for a row in the band."""
        misses = residuals - self.centre.shift @ columns
        is_near = _distances(columns, misses, self.kinks) <= self.reach
        return np.where(is_near, -1, _zones(misses, self.kinks))


def _zones(misses: Floats, kinks: Floats) -> Ints:
    return np.sum([misses > kink for kink in kinks], axis=0, dtype=np.int8)


def _distances(columns: Floats, misses: Floats, kinks: Floats) -> Floats:
    nearest = np.min([np.abs(misses - kink) for kink in kinks], axis=0)
    return nearest / np.sqrt(np.einsum("ij,ij->j", columns, columns) + 1e-300)


@dataclass(frozen=True)
class _Passes:
    estimator: Resistant
    smoother: Smoother
    rows: int
    dataset: Dataset | None = field(repr=False)  # workers get none
    fold_of: Callable[..., Ints]
    left_out: int | None = None

    @staticmethod
    def of(
        estimator: Resistant,
        design: Design,
        problem: GramProblem,
        start: Estimate,
        dataset: Dataset,
    ) -> "_Passes":
        smoother = Smoother(design, start.working, problem.least_squares.whitener)
        return _Passes(estimator, smoother, problem.rows, dataset, dataset.rule.folds.of)

    def solved(self) -> tuple[Solution, Floats]:
        """With the evidence for its errors."""
        estimator, size = self.estimator, self.smoother.factor.shape[1]
        wanted = max(WHOLE_ROWS, int(self.rows ** (2 / 3) * math.sqrt(size)))
        self._check_size(min(wanted, self.rows))
        sample = self._run(_Passes._sampled, wanted).held()
        solution = estimator.solved(sample, None, None)
        if wanted >= self.rows:
            misses = sample.residuals - solution.shift @ sample.columns
            return solution, estimator.evidence(sample.columns, misses, solution.scale, self.rows)
        share = estimator.looseness * math.sqrt(size / wanted) * min(1 + math.sqrt(size), _REACH)
        while True:
            self._check_size(min(share, 1) * self.rows)
            band = self._band(sample, solution, share)
            found = self._run(_Passes._banded, band)
            solution = estimator.solved(found.held(), found.sums, solution)
            found = self._run(_Passes._confirmed, band, solution)
            if not found.crossed:
                return solution, found.sums
            share, solution = share * _WIDENING, band.centre

    def _check_size(self, rows: float) -> None:
        if rows * self.smoother.factor.shape[1] > limits.HELD_CELLS:
            raise DataError(
                f"This fit would hold {rows:,.0f} rows of {self.smoother.factor.shape[1]:,} terms, "
                f"past the limit of {limits.HELD_CELLS:,} cells. Use fewer terms, or --by."
            )

    def _band(self, sample: Held, centre: Solution, share: float) -> _Band:
        kinks = self.estimator.kinks(centre.scale)
        if share >= 1:
            return _Band(centre, kinks, math.inf)
        misses = sample.residuals - centre.shift @ sample.columns
        distances = _distances(sample.columns, misses, kinks)
        # Rows that tie with a kink differ from it by rounding, and all belong to the band.
        least = 1e-9 * float(np.quantile(distances, 0.99))
        return _Band(centre, kinks, max(float(np.quantile(distances, share)), least))

    def _run(self, step: Callable[..., _Gathered], *arguments: object) -> _Gathered:
        assert self.dataset is not None
        function = partial(replace(self, dataset=None)._of_block, step, arguments)
        return self.dataset.reduce(function, "Refining")

    def _of_block(
        self, step: Callable[..., _Gathered], arguments: tuple[object, ...], rows: Rows
    ) -> _Gathered | None:
        return merged(step(self, *part, *arguments) for part in self._parts(rows))

    def _parts(self, rows: Rows) -> Iterator[tuple[Floats, Floats, Ints]]:
        if self.left_out is not None:
            rows = rows.where(self.fold_of(rows.frame, rows.numbers) != self.left_out)
        for own in self.estimator.weighted(rows).slices(2 * len(self.smoother.working)):
            yield *self.smoother.whitened(own), own.numbers

    def _sampled(self, columns: Floats, residuals: Floats, numbers: Ints, wanted: int) -> _Gathered:
        """Rows of high leverage are likelier, so that no rare level is missed."""
        leverages = np.einsum("ij,ij->j", columns, columns)
        chances = np.minimum(wanted * np.maximum(leverages / (4 * len(columns)), 1 / self.rows), 1)
        chosen = np.flatnonzero(hashed(numbers, 7919) < chances)
        return _Gathered([np.vstack([columns[:, chosen], residuals[chosen], 1 / chances[chosen]])])

    def _banded(self, columns: Floats, residuals: Floats, _: Ints, band: _Band) -> _Gathered:
        zones = band.zones(columns, residuals)
        near = np.flatnonzero(zones < 0)
        piece = np.vstack([columns[:, near], residuals[near], np.ones(len(near))])
        return _Gathered([piece], self.estimator.summed(columns, residuals, zones))

    def _confirmed(
        self, columns: Floats, residuals: Floats, _: Ints, band: _Band, solution: Solution
    ) -> _Gathered:
        before = band.zones(columns, residuals)
        misses = residuals - solution.shift @ columns
        crossed = (before >= 0) & (before != _zones(misses, self.estimator.kinks(solution.scale)))
        evidence = self.estimator.evidence(columns, misses, solution.scale, self.rows)
        return _Gathered([], evidence, int(np.count_nonzero(crossed)))


def typical_rows(held: Held) -> Ints | slice:
    """Some that stand for the table equally, by a systematic draw."""
    if held.counts.min(initial=1) == held.counts.max(initial=1):
        return slice(None)
    ends = np.cumsum(held.counts)
    return np.searchsorted(ends, np.arange(0.5, ends[-1], held.counts.max()))
