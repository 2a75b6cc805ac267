"""Counts and ranges of the training rows, merged block by block."""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from lrcli import limits
from lrcli.data.rows import Rows
from lrcli.design.frame import Ranges, Variable
from lrcli.design.levels import sorted_levels, spellings_by_level
from lrcli.errors import DataError
from lrcli.formula.names import backticked
from lrcli.io import arrow
from lrcli.io.cells import dates
from lrcli.text import flag_value, quoted, visible


@dataclass
class Tally:
    fates: Counter[str]
    dropped_for: Counter[str]
    imputed_in: Counter[str]
    levels: dict[str, Counter[str]]
    positions: dict[str, int]
    ranges: Ranges
    log_weights: float
    spellings: dict[str, set[str]]  # of identities, as many as levels may be

    @staticmethod
    def of(rows: Rows, categories: list[str]) -> "Tally":
        frame = rows.frame
        tally = Tally(
            rows.fates,
            rows.dropped_for,
            rows.imputed_in,
            {name: frame.categories[name].counts() for name in categories},
            dict(frame.positions),
            frame.ranges,
            0.0 if rows.weights is None else float(np.log(rows.weights).sum()),
            {name: set(each.spellings) for name, each in frame.identities.items()},
        )
        tally._check_levels()
        return tally

    def merge(self, later: "Tally") -> "Tally":
        for name in ("fates", "dropped_for", "imputed_in"):
            getattr(self, name).update(getattr(later, name))
        for name, counts in self.levels.items():
            counts.update(later.levels[name])
        self.ranges = self.ranges.merge(later.ranges)
        self.log_weights += later.log_weights
        for name, spellings in self.spellings.items():
            spellings.update(later.spellings[name] if len(spellings) < limits.LEVELS else ())
        self._check_levels()
        return self

    def described(self, variable: Variable) -> Variable:
        """The variable, with the levels or the range that training showed."""
        if variable.kind == "text":
            return variable
        if variable.kind == "category":
            levels = list(spellings_by_level(self.levels.get(variable.name, Counter())))
            ordered = tuple(sorted_levels(levels, variable.levels or _by_date(levels, variable)))
            return (
                replace(variable, levels=ordered, commonest="".join(levels[:1]))
                if levels
                else variable
            )
        low, high, total, count = (
            float(each[self.positions[variable.name]]) for each in self.ranges
        )
        if not count:
            return replace(variable, mean=0.0)
        mean = float(np.clip(total / count, low, high))
        keeps_mean = variable.imputed and not np.isnan(variable.mean)  # it filled the gaps
        return replace(variable, low=low, high=high, mean=variable.mean if keeps_mean else mean)

    def _check_levels(self) -> None:
        for name, counts in self.levels.items():
            if len(counts) > limits.LEVELS:
                raise DataError(
                    f"Column {quoted(name)} has more levels than the limit of {limits.LEVELS:,}. "
                    f"Absorb it, as in -f 'y ~ x | {visible(backticked(name))}', or leave it out "
                    f"with --exclude {flag_value(name)}."
                )


def _by_date(levels: list[str], variable: Variable) -> list[str]:
    if not variable.date_format:
        return []
    days = dates.days_as(arrow.from_strings(levels), variable.date_format)
    return [levels[at] for at in np.argsort(days).tolist() if np.isfinite(days[at])]
