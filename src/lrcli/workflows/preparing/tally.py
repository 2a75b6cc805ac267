"""Counts and ranges of the training rows, merged block by block."""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from lrcli import limits
from lrcli.core.arrays import Floats
from lrcli.design.frame import Frame, Variable
from lrcli.design.levels import sorted_levels, spellings_by_level
from lrcli.errors import DataError
from lrcli.text import quoted
from lrcli.workflows.preparing.reading_log import ReadingLog
from lrcli.workflows.preparing.training import Rows

_FEWEST_ROWS_SUMMED = 5


def _sums_and_counts(values: Floats) -> tuple[Floats, Floats]:
    sums, counts = values.sum(axis=1), np.full(len(values), float(values.shape[1]))
    for at in np.flatnonzero(np.isnan(sums)):
        present = values[at][~np.isnan(values[at])]
        sums[at], counts[at] = present.sum(), len(present)
    return sums, counts


@dataclass
class _Ending:
    """A file's last row beside its columns' sums: a totals row needs no label to be found."""

    rows: int
    sums: Floats
    last: Floats
    line: int

    def merge(self, later: "_Ending") -> "_Ending":
        return replace(later, rows=self.rows + later.rows, sums=self.sums + later.sums)

    @property
    def is_totals(self) -> bool:
        filled = ~np.isnan(self.last)
        last, others = self.last[filled], (self.sums - self.last)[filled]
        # A spreadsheet sums the cells before it rounds them for saving.
        matches = np.isclose(last, others, rtol=1e-4, atol=0)
        return self.rows > _FEWEST_ROWS_SUMMED and bool(matches.all() and (last != 0).sum() >= 2)


@dataclass
class Tally:
    fates: Counter[str]
    dropped_for: Counter[str]
    imputed_in: Counter[str]
    reading: ReadingLog
    endings: dict[str, _Ending]
    levels: dict[str, Counter[str]]
    positions: dict[str, int]
    lows: Floats
    highs: Floats
    sums: Floats
    counts: Floats
    log_weights: float

    @staticmethod
    def of(block: Frame, rows: Rows, categories: list[str]) -> "Tally":
        frame = rows.frame
        sums, counts = _sums_and_counts(frame.values)
        endings = {}
        if len(block):
            all_sums = sums if frame.values is block.values else _sums_and_counts(block.values)[0]
            last = block.values[:, -1].copy()
            endings[block.source] = _Ending(len(block), all_sums, last, int(block.lines[-1]))
        tally = Tally(
            rows.fates,
            rows.dropped_for,
            rows.imputed_in,
            ReadingLog.of(block),
            endings,
            {name: frame.categories[name].counts() for name in categories},
            dict(frame.positions),
            np.fmin.reduce(frame.values, axis=1, initial=np.inf),
            np.fmax.reduce(frame.values, axis=1, initial=-np.inf),
            sums,
            counts,
            0.0 if rows.weights is None else float(np.log(rows.weights).sum()),
        )
        tally._check_levels()
        return tally

    def merge(self, later: "Tally") -> "Tally":
        for name in ("fates", "dropped_for", "imputed_in"):
            getattr(self, name).update(getattr(later, name))
        self.reading = self.reading.merge(later.reading)
        for source, ending in later.endings.items():
            # A file named twice starts again.
            goes_on = source in self.endings and self.endings[source].line < ending.line
            self.endings[source] = self.endings[source].merge(ending) if goes_on else ending
        for name, counts in later.levels.items():
            self.levels[name].update(counts)
        self.lows, self.highs = np.fmin(self.lows, later.lows), np.fmax(self.highs, later.highs)
        self.sums, self.counts = self.sums + later.sums, self.counts + later.counts
        self.log_weights += later.log_weights
        self._check_levels()
        return self

    @property
    def totals_rows(self) -> frozenset[tuple[str, int]]:
        return frozenset((name, end.line) for name, end in self.endings.items() if end.is_totals)

    def described(self, variable: Variable) -> Variable:
        """The variable, with the levels or the range that training showed."""
        if variable.kind == "category":
            levels = list(spellings_by_level(self.levels.get(variable.name, Counter())))
            return replace(
                variable, levels=tuple(sorted_levels(levels)), commonest="".join(levels[:1])
            )
        at = self.positions[variable.name]
        if not self.counts[at]:
            return replace(variable, mean=0.0)
        low, high = float(self.lows[at]), float(self.highs[at])
        mean = float(np.clip(self.sums[at] / self.counts[at], low, high))
        keeps_mean = variable.imputed and not np.isnan(variable.mean)  # it filled the gaps
        return replace(variable, low=low, high=high, mean=variable.mean if keeps_mean else mean)

    def _check_levels(self) -> None:
        for name, counts in self.levels.items():
            if len(counts) > limits.LEVELS:
                raise DataError(
                    f"Column {quoted(name)} has more levels than the limit of {limits.LEVELS:,}. "
                    "Leave it out with --exclude."
                )
