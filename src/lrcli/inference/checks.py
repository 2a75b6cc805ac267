"""Tests of a least-squares fit's assumptions, and which of them clearly fail.

A check fails only if chance hardly explains it and it is large enough to matter, since on a long
table every real fit is significantly imperfect.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from lrcli.core.arrays import Floats
from lrcli.core.distributions import chi_squared_tail, f_tail
from lrcli.core.influence import Influence
from lrcli.core.rank import whiten
from lrcli.core.statistics import finite
from lrcli.data.dataset import Dataset
from lrcli.data.moments import Moments
from lrcli.data.rows import Rows
from lrcli.data.smoother import Smoother
from lrcli.design.design import Design
from lrcli.design.frame import Frame, line_of
from lrcli.formula.expression import column_of
from lrcli.formula.terms import Power
from lrcli.inference.residual_sums import ResidualPass, ResidualSums, setting_ids
from lrcli.results.checks import Check, Checks, Failure, InfluentialRow
from lrcli.text import visible

ROUTINE_ROWS = 100_000
_ROUTINE_WORK = 2e9  # rows × terms², which is what leverages cost
_MOST_BENT = 20  # terms whose squares are tried
_SQUARED_CELLS = 20_000_000
_INFLUENTIAL_ROWS = 5
_LEAST_SHARE = 0.02  # of the variation, that a failure must explain
_SPREAD_DF = 8  # fewer residuals say nothing of their spread
_LEAST_CORRELATION = 0.2
# The chances that a sound fit fails each. Together they stay under 2%.
_FUNNEL, _UNEVEN, _BEND, _SQUARE, _MISFIT, _ORDER = 0.001, 0.002, 0.002, 0.001, 0.002, 0.001
_LIKELY_FUNNEL, _LIKELY = 0.006, 0.05  # by the likelihood, if the sturdier test leans that way
_FEW_ROWS = 500


def is_routine(rows: float, terms: int) -> bool:
    return rows <= ROUTINE_ROWS and rows * terms**2 <= _ROUTINE_WORK


class _Gain(NamedTuple):
    """What some more columns explain of what was left."""

    share: float
    added: int
    df: float  # left after them

    @property
    def check(self) -> Check | None:
        if not self.added or self.df < 1 or not 0 <= self.share < 1:
            return None
        f = self.share / self.added / ((1 - self.share) / self.df)
        return Check(f, f_tail(f, self.added, self.df))

    def fails(self, chance: float) -> bool:
        if self.check is None or self.check.p_value >= chance:
            return False
        return self.share - self.added / (self.added + self.df) > _LEAST_SHARE

    @property
    def p(self) -> str:
        value = self.check.p_value if self.check else 1.0
        return "p < 1e-99" if value < 1e-99 else f"p = {value:.1g}"


def _gain(products: Floats, sizes: Floats, df: float) -> _Gain:
    """Of the last column by the others. One that has next to none of its size left adds nothing."""
    factor = (
        whiten(products[:-1, :-1], 1e-9 * sizes[:-1] + 1e-300)
        if len(sizes) > 1
        else np.empty((0, 0))
    )
    effects = factor.T @ products[:-1, -1]
    count = int(np.count_nonzero(np.diagonal(factor)))
    varies = products[-1, -1] > 1e-9 * sizes[-1]
    share = min(float(effects @ effects / products[-1, -1]), 1 - 1e-15) if varies else math.nan
    return _Gain(share, count, df - count)


@dataclass(frozen=True)
class _Examiner:
    design: Design
    of_pass: ResidualPass
    sums: ResidualSums
    rows: int

    def spread(self, measure: int, by_fitted: bool = False) -> _Gain:
        """Of the squared residuals (2) or their fourth roots (3), by the columns or the fit."""
        sums = self.sums
        if by_fitted:
            products = sums.spreads[np.ix_([0, 1, measure], [0, 1, measure])]
        else:
            crossed = sums.spreads_by_column[:, [0, measure]]
            ends = sums.spreads[np.ix_([0, measure], [0, measure])]
            products = np.empty((len(crossed) + 2,) * 2)
            products[1:-1, 1:-1] = np.eye(len(crossed)) if sums.columns is None else sums.columns
            products[1:-1, [0, -1]], products[[0, -1], 1:-1] = crossed, crossed.T
            products[np.ix_([0, -1], [0, -1])] = ends
        centred = products - np.outer(products[0], products[0]) / products[0, 0]
        return _gain(centred[1:, 1:], np.diagonal(products)[1:], self.rows - 1)

    def bend(self, *added: int) -> _Gain:
        chosen = [*added, -1]
        products = self.sums.bends[np.ix_(chosen, chosen)]
        explained = self.sums.bends_by_column[:, chosen]
        return _gain(products - explained.T @ explained, np.diagonal(products), self.of_pass.df)

    @property
    def misfit(self) -> _Gain:
        """What a mean for each setting of the inputs would gain."""
        repeats, df = self.sums.repeats, self.of_pass.df
        if repeats is None:
            return _Gain(0.0, 0, df)
        weights, totals = (own[: len(repeats.ids)] for own in repeats.sums)
        share = float((totals**2 / weights).sum() / self.sums.bends[-1, -1])
        left = self.rows - len(weights)
        # Rows that are mere copies have no error between them.
        return _Gain(share if share < 1 - 1e-11 else math.nan, max(df - left, 0), left)

    @property
    def durbin_watson(self) -> Check | None:
        """Two-sided, by a normal curve with the statistic's exact mean."""
        steps, of_columns, *_ = self.sums.serial.steps
        df = self.of_pass.df
        if df < 2:
            return None
        statistic = float(steps / self.sums.bends[-1, -1])
        mean = (2 * (self.rows - 1) - of_columns) / df
        spread = math.sqrt(4 * (df - 1) / (df * (df + 2)))
        return Check(statistic, math.erfc(abs(statistic - mean) / spread / math.sqrt(2)))

    @property
    def breusch_pagan(self) -> Check | None:
        gain = self.spread(2)
        statistic = self.rows * gain.share
        return Check(statistic, chi_squared_tail(statistic, gain.added)) if gain.check else None

    @property
    def influential(self) -> list[InfluentialRow]:
        rows, of_pass = self.sums.suspects.rows, self.of_pass
        columns, residuals = of_pass.smoother.whitened(rows)
        leverages, _, studentized, distances = Influence.of(
            residuals, (columns**2).sum(axis=0), of_pass.rss, of_pass.df, len(columns)
        )
        return [
            InfluentialRow(
                int(line_of(rows.frame.places[at])),
                float(distances[at]),
                float(leverages[at]),
                finite(studentized[at]),
            )
            for at in np.argsort(-distances, kind="stable")[:_INFLUENTIAL_ROWS]
            if np.isfinite(distances[at])
        ]

    def failures(self, errors: str, tests_at_random: bool) -> Iterator[Failure]:
        """Those that the fit's own kind of standard error does not already allow for."""
        shape = self._bend_failure() or self._misfit_failure()
        spread = (
            self._spread_failure()
            if errors == "classical" and self.of_pass.df >= _SPREAD_DF
            else None
        )
        # A bend also makes neighbours alike, but in a dated series that needs saying either way.
        may_be_serial = errors not in ("hac", "cluster") and (self._is_dated or not shape)
        order = self._order_failure(tests_at_random) if may_be_serial else None
        if order and spread:
            spread = replace(spread, remedy="--se hac and --cluster allow for that too.")
        return filter(None, [shape, spread, order])

    @property
    def _is_dated(self) -> bool:
        return any(variable.kind == "date" for variable in self.design.features)

    @property
    def _log_target(self) -> str:
        own = self.design.variables_of(self.design.target)
        is_positive = column_of(self.design.target) and own[0].is_numeric and own[0].low > 0
        return f", or fit log({visible(self.design.target)})" if is_positive else ""

    def _bend_failure(self) -> Failure | None:
        reset, bent = self.bend(0, 1), self.of_pass.bent
        squares = [(self.bend(2 + at), text) for at, (text, _, _) in enumerate(bent)]
        square, text = max((pair for pair in squares if pair[0].check), default=(None, ""))
        if square and (
            square.fails(_SQUARE / len(bent))
            or (reset.fails(_BEND) and square.share > reset.share / 2)
        ):
            finding = f"The residuals bend along {visible(text)} ({square.p})."
            return Failure(
                "bend",
                finding,
                f"Add {visible(str(Power(text, 2)))}, or use spline({visible(text)}).",
            )
        if not reset.fails(_BEND):
            return None
        terms = (
            f"spline({visible(bent[0][0])})"
            if len(bent) == 1
            else "interactions (a*b) or spline(x)"
        )
        return Failure(
            "bend",
            f"The residuals bend with the fit (RESET {reset.p}).",
            f"Try {terms}{self._log_target}.",
        )

    def _misfit_failure(self) -> Failure | None:
        if not (misfit := self.misfit).fails(_MISFIT):
            return None
        is_one = len(self.design.features) == 1
        terms = (
            f"a curve, as spline({visible(self.design.features[0].name)})"
            if is_one
            else "interactions (a*b) or curves"
        )
        finding = f"The fit misses repeats by more than they scatter ({misfit.p})."
        return Failure(
            "lack_of_fit", finding, f"Try {terms}; --cluster, if they are of one sample."
        )

    @property
    def _funnel_chance(self) -> float:
        """By the likelihood ratio. On few rows it sees far more, but heavy tails can fool it."""
        tilts, sums = self.of_pass.tilts, self.sums
        if not len(tilts):
            return 1.0
        logs = np.log(sums.tilted) + tilts * sums.spreads[0, 1] / self.rows
        return chi_squared_tail(self.of_pass.df * (logs[len(tilts) // 2] - logs.min()), 1)

    def _spread_failure(self) -> Failure | None:
        funnel, uneven = self.spread(3, by_fitted=True), self.spread(3)
        if funnel.fails(_FUNNEL) or (
            funnel.fails(_LIKELY) and self._funnel_chance < _LIKELY_FUNNEL
        ):
            sums = self.sums.spreads
            grows = bool(sums[1, 3] * sums[0, 0] > sums[0, 1] * sums[0, 3])
            finding = f"The spread {'grows' if grows else 'shrinks'} with the fit ({funnel.p})."
            return Failure(
                "spread", finding, f"Give --se hc3 or --weights{self._log_target * grows}."
            )
        if uneven.fails(_UNEVEN):
            return Failure(
                "spread", f"The spread varies with the features ({uneven.p}).", "Give --se hc3."
            )
        return None

    def _order_failure(self, tests_at_random: bool) -> Failure | None:
        check = self.durbin_watson
        *_, falls, rises = self.sums.serial.steps
        is_sorted_by_target = not (falls and rises) and len(self.design.features) > 1
        if not check or is_sorted_by_target or check.p_value >= _ORDER:
            return None
        if abs(1 - check.statistic / 2) < _LEAST_CORRELATION:
            return None
        finding = f"Neighbouring rows' residuals are related (Durbin-Watson {check.statistic:.2f})."
        remedy = "Give --se hac for a series, or --cluster COL for groups."
        if self._is_dated and tests_at_random:
            remedy += " Random folds flatter a forecast; --split last tests one."
        return Failure("order", finding, remedy)


def _has_repeats(design: Design, sample: Frame) -> bool:
    return len(np.unique(setting_ids(design, sample))) < 0.9 * len(sample)


def run_checks(
    moments: Moments, sample: Frame, errors: str, dataset: Dataset
) -> tuple[Checks, Rows] | None:
    """With the rows that weigh most on the fit. None if it leaves no residuals."""
    problem, design = moments.problem.summed, moments.design
    solution = problem.least_squares
    if not solution.rss:
        return None
    explained = (solution.effects[design.intercept :] ** 2).sum()
    bent = [
        (column.term.powers[0].expression, design.intercept * problem.means[at], size)
        for at, column in enumerate(design.columns)
        if len(column.term.factors) == len(column.term.powers) == 1
        and column.term.powers[0].power == 1
        if (size := problem.deviations[at])
    ]
    may_repeat = problem.rows <= ROUTINE_ROWS or _has_repeats(design, sample)
    of_pass = ResidualPass(
        Smoother(design, problem.exact.working, solution.whitener),
        solution.rss,
        problem.rows - solution.rank,
        design.intercept * float(problem.means @ problem.exact.raw),
        math.sqrt(explained / problem.weight) if explained > 1e-14 * solution.rss else math.inf,
        bent[:_MOST_BENT] if min(len(bent), _MOST_BENT) * problem.rows <= _SQUARED_CELLS else [],
        may_repeat and "line()" not in design.formula,
        np.linspace(-2.5, 2.5, 21 * (problem.rows <= _FEW_ROWS)),
    )
    sums = dataset.reduce(of_pass.of_block, "Checking")
    found = _Examiner(design, of_pass, sums, problem.rows)
    tests = (found.breusch_pagan, found.durbin_watson, found.bend(0, 1).check, found.misfit.check)
    holdout, folds = dataset.rule.holdout, dataset.rule.folds
    at_random = holdout.split == "random" if holdout else not folds.contiguous_rows
    failures = list(found.failures(errors, at_random))
    return Checks(*tests, found.influential, failures), sums.suspects.rows
