"""The warning that one row or a few rule a fit, and what it would be without them."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

import numpy as np

from lrcli.core.arrays import Floats
from lrcli.core.distributions import t_tails
from lrcli.core.influence import FULL_LEVERAGE, Influence
from lrcli.core.statistics import row_norms
from lrcli.data.groups import level_codes
from lrcli.data.moments import Moments, SummedMoments
from lrcli.data.reading_log import Places
from lrcli.data.rows import Rows
from lrcli.design.frame import line_of
from lrcli.text import visible

_MOST_ROWS = 25
# The chance that any row of a sound fit seems so far out. Rows that may mask one another get
# more tries, and so less of it.
_FIRST_CHANCE, _LATER_CHANCE = 1e-3, 2e-4
_RULING_LEVERAGE = 0.8
_ORDINARY = 4  # sds, within which a row that was taken out on the way is put back


class Ruling(NamedTuple):
    finding: str
    warning: str
    is_resistible: bool = False  # out in the target alone, and not in the features


@dataclass(frozen=True)
class _Without:
    """The fit without some of the suspects, in the whitened columns of the whole."""

    gone: tuple[int, ...]
    columns: Floats  # (rank, suspects)
    inverse: Floats  # of the remaining rows' cross-products, times `columns`
    residuals: Floats
    shift: Floats
    rss: float
    df: int

    @property
    def influence(self) -> Influence:
        leverages = np.einsum("ij,ij->j", self.columns, self.inverse)
        leverages[list(self.gone)] = 1
        return Influence.of(self.residuals, leverages, self.rss, self.df, len(self.shift))

    @property
    def strays(self) -> list[int]:
        """Of those gone, the last and any other that this fit misses by far."""
        spreads = 1 + np.einsum("ij,ij->j", self.columns, self.inverse)
        is_far = self.residuals**2 > _ORDINARY**2 * spreads * self.rss / self.df
        return [row for row in self.gone if is_far[row] or row == self.gone[-1]]

    def less(self, row: int) -> "_Without":
        hats = self.inverse[:, row] @ self.columns
        rest, residual = 1 - hats[row], self.residuals[row]
        return _Without(
            (*self.gone, row),
            self.columns,
            self.inverse + np.outer(self.inverse[:, row], hats / rest),
            self.residuals + hats * residual / rest,
            self.shift - self.inverse[:, row] * residual / rest,
            max(self.rss - residual**2 / rest, 0.0),
            self.df - 1,
        )


def ruling_rows(moments: SummedMoments, suspects: Rows, is_exact_fit: bool) -> Ruling | None:
    """A row rules if chance cannot explain it, and it moves the estimates or their errors."""
    problem = moments.problem.summed
    solution = problem.least_squares
    df = problem.rows - solution.rank - (moments.effects.size() if moments.effects else 0)
    if not solution.rss or df < 2:
        return None
    columns, residuals = moments.smoother(problem.exact.working, solution.whitener).whitened(
        suspects
    )
    if effects := moments.effects:  # the largest, whose levels shift most without a row
        at = max(range(len(effects.weights)), key=lambda at: len(effects.weights[at]))
        codes = level_codes(suspects.frame, at)
        shares = np.sqrt(suspects.weights_or_ones / effects.weights[at][codes])
        columns = np.vstack([columns, (np.unique(codes)[:, None] == codes) * shares])
    whole = _Without((), columns, columns, residuals, np.zeros(len(columns)), solution.rss, df)
    found = [fit for by in ("studentized", "cooks_d") for fit in _peeled(whole, by, problem.rows)]
    if found:
        best = min(found, key=lambda fit: (fit.rss / fit.df, len(fit.gone)))
        without = reduce(_Without.less, best.strays, whole)
        gone = list(without.gone)
        change = _change(moments, whole, without, is_exact_fit)
        # Their leverage as new rows, since rows that are far out together share their own.
        leverages = np.einsum("ij,ij->j", columns, without.inverse)[gone]
        is_resistible = leverages.max() < max(0.05, 6 * len(columns) / problem.rows)
        return _warning(suspects, gone, change)._replace(is_resistible=bool(is_resistible))
    if lone := _lone_extremes(moments, suspects, whole):
        return _warning(suspects, lone, "it alone sets a slope, whatever its target")
    return None


def _peeled(whole: _Without, by: str, rows: int) -> Iterator[_Without]:
    """Take out the worst row in turn, since two bad rows can hide each other."""
    fit = whole
    for turn in range(min(_MOST_ROWS, 1 + whole.df // 8)):
        influence = fit.influence
        scores = np.abs(getattr(influence, by))
        if not fit.rss > 1e-14 * whole.rss or not np.isfinite(scores).any():
            return
        row = int(np.nanargmax(scores))
        leverage, _, t, distance = (float(each[row]) for each in influence)
        # Its share of the errors: a fifth, or less where it lies very far out.
        matters = t**2 > min(0.2 * fit.df, max(15**2, 0.02 * fit.df)) or distance > 0.5
        chance = _LATER_CHANCE if turn else _FIRST_CHANCE
        is_outlier = matters and rows * t_tails(t, fit.df - 1) < chance
        is_lever = leverage > max(_RULING_LEVERAGE, 12 * len(fit.shift) / rows) and distance > 1
        fit = fit.less(row)
        if is_outlier or (is_lever and not turn):
            yield fit


def _lone_extremes(moments: Moments, suspects: Rows, whole: _Without) -> list[int]:
    """Rows of leverage 1 in a plain column of numbers. With an indicator, that is intended."""
    design, gram = moments.design, moments.problem.summed.gram.high
    rows = np.flatnonzero(whole.influence.leverages >= FULL_LEVERAGE)
    if not len(rows) or design.effects or moments.problem.rows < 5 * len(whole.shift):
        return []
    columns = design.working_rows(suspects.frame)
    shares = (
        columns**2
        * suspects.weights_or_ones[:, None]
        / np.diagonal(gram)[-len(design.columns) - 1 : -1]
    )
    measured = {v.name for v in design.features if v.is_numeric and (v.low, v.high) != (0, 1)}
    is_plain = [column.term.plain_column in measured for column in design.columns]
    return [row for row in rows.tolist() if (shares[row, is_plain] > 0.5).any()]


def _change(moments: Moments, whole: _Without, without: _Without, is_exact_fit: bool) -> str:
    problem, design = moments.problem.summed, moments.design
    shifts = problem.raw_whitener @ without.shift[: problem.least_squares.rank]
    errors = row_norms(problem.raw_whitener)
    moves = np.abs(shifts) / np.where(errors > 0, errors, np.inf)
    at = int(moves[design.intercept :].argmax()) + design.intercept if len(moves) > 1 else 0
    name = visible(design.columns[at].name)
    estimate = problem.exact.raw[at]
    spread, was = (np.sqrt(fit.rss / fit.df) for fit in (without, whole))
    # Only the largest effect's levels are refitted.
    is_rough = len(design.effects) > 1
    telling = 2 - np.log10(abs(shifts[at] / estimate) + 1e-9) if estimate else 0
    digits = int(np.clip(telling, 2 if is_rough else 4, 9))
    return (
        f"without {'it' if len(without.gone) == 1 else 'them'}, "
        + ("" if is_exact_fit else "in plain least squares, ")
        + f"{name} would be {'roughly ' if is_rough else ''}"
        f"{estimate + shifts[at]:.{digits}g} and not {estimate:.{digits}g}, and "
        f"the residual sd {f'{spread:.3g}' if spread > 1e-6 * was else 'next to nothing'} and not "
        f"{was:.3g}"
    )


def _warning(suspects: Rows, rows: list[int], consequence: str) -> Ruling:
    frame, places = suspects.frame, Places()
    places.add(own := np.sort(frame.places[rows]))
    is_one = len(rows) == 1
    lines = ", ".join(map(str, line_of(own)))
    condition = f"line() != {lines}" if is_one else f"line() not in [{lines}]"
    leave_out = (
        f"; --where '{condition}' leaves {'it' if is_one else 'them'} out"
        if len(frame.origins) == 1
        else ""
    )
    count = f"{'At least ' if len(rows) == _MOST_ROWS else ''}{len(rows)} rows rule"
    finding = f"{'One row rules' if is_one else count} this fit ({places.named(frame.origins)})"
    advice = f"Check {'its' if is_one else 'their'} values{leave_out}."
    return Ruling(f"{finding}.", f"{finding}: {consequence}. {advice}")
