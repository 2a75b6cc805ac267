"""Which rows count: the one rule that every pass shares."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from lrcli.core.arrays import Floats, Ints, Mask
from lrcli.core.id_index import IdIndex
from lrcli.data.groups import with_level_codes
from lrcli.data.splits import Folds, Holdout
from lrcli.design.arithmetic import LARGEST, cell_values, evaluate_defined
from lrcli.design.derived import with_derived
from lrcli.design.frame import Frame, Variable, joined
from lrcli.design.gaps import any_of, filled
from lrcli.errors import DataError
from lrcli.formula.expression import columns_in
from lrcli.text import flag_value, listed, nearest, quoted, visible


@dataclass(frozen=True)
class Rows:
    """Some of a block's rows, and what became of the others."""

    frame: Frame
    numbers: Ints  # in the whole table, from 0
    weights: Floats | None = None
    fates: Counter[str] = field(default_factory=Counter)
    dropped_for: Counter[str] = field(default_factory=Counter)  # gaps, by column
    imputed_in: Counter[str] = field(default_factory=Counter)

    @staticmethod
    def of(frame: Frame, first_row: int) -> "Rows":
        return Rows(frame, np.arange(first_row, first_row + len(frame)))

    def __len__(self) -> int:
        return len(self.frame)

    def take(self, rows: Ints | slice) -> "Rows":
        weights = None if self.weights is None else self.weights[rows]
        return Rows(self.frame.take(rows), self.numbers[rows], weights)

    def merge(self, later: "Rows") -> "Rows":
        weights = (
            None if self.weights is None else np.concatenate([self.weights, later.weights_or_ones])
        )
        return Rows(
            joined([self.frame, later.frame]),
            np.concatenate([self.numbers, later.numbers]),
            weights,
        )

    def where(self, wanted: Mask) -> "Rows":
        return self if wanted.all() else self.take(np.flatnonzero(wanted))

    def slices(self, width: int) -> Iterator["Rows"]:
        """Runs short enough that `width` numbers for each row stay small."""
        return map(self.take, self.frame.slices(width))

    @property
    def weights_or_ones(self) -> Floats:
        return np.ones(len(self.frame)) if self.weights is None else self.weights


def every_row(rows: Rows) -> Rows:
    return rows


@dataclass(frozen=True)
class RowRule:
    variables: tuple[Variable, ...] = ()
    weights: str | None = None
    clusters: tuple[str, ...] = ()
    essential: frozenset[str] = frozenset()  # columns whose gaps nothing can fill
    refuses_gaps: bool = False
    holdout: Holdout | None = None
    folds: Folds = field(default_factory=Folds)
    by: tuple[str, ...] = ()  # the columns whose levels make groups; or derived variables

    effects: tuple[tuple[str, ...], ...] = ()
    live_levels: tuple[IdIndex, ...] = ()  # of each effect, once singletons are known

    @property
    def cluster(self) -> str | None:
        """That which folds and hold-outs keep whole."""
        return self.clusters[0] if self.clusters else None

    @property
    def labelled(self) -> list[str]:
        """The columns of groups and effects."""
        derived = {variable.name for variable in self.variables if variable.is_derived}
        names = dict.fromkeys([*self.by, *(name for effect in self.effects for name in effect)])
        return [name for name in names if name not in derived]

    def held_out(self, rows: Rows) -> Rows:
        """The test rows, as they were read."""
        return (
            rows.where(self.holdout.ranks(rows.frame, rows.numbers) < self.holdout.size)
            if self.holdout
            else rows
        )

    def training(self, rows: Rows) -> Rows:
        """The rows to fit, weighted and with no gaps left."""
        frame, numbers, fates = rows.frame, rows.numbers, Counter(read=len(rows))
        if self.holdout:
            trains = self.holdout.ranks(frame, numbers) >= self.holdout.size
            frame = frame.where(trains)
            numbers = numbers[trains]
            fates["held out"] = len(trains) - len(frame)
        frame = self._with_derived(frame.only({variable.name for variable in self.variables}))
        gaps = self._gaps(frame)
        if gaps and self.refuses_gaps:
            name = min(gaps, key=lambda name: gaps[name].argmax())
            raise DataError(
                f"{frame.place(int(gaps[name].argmax()))}, column {quoted(name)}: the value is "
                "missing. Allow that with --missing drop"
                + ("." if name in self.essential else " or --missing impute.")
            )
        imputed = [variable for variable in self.variables if variable.imputed]
        fillable = {variable.name for variable in imputed}
        fatal = {name: mask for name, mask in gaps.items() if name not in fillable}
        if fatal:
            complete = ~any_of(fatal.values(), len(frame))
            essential = (mask for name, mask in fatal.items() if name in self.essential)
            fates["unfillable"] = int(any_of(essential, len(frame)).sum())
            fates["missing"] = len(frame) - int(complete.sum())
            frame = frame.where(complete)
            numbers = numbers[complete]
            gaps = self._gaps(frame) if fillable else {}
        frame = filled(frame, imputed, gaps) if gaps else frame
        weights = None
        if self.weights is not None:
            weights = self._weights(self.weights, frame)
            counts = weights > 0
            fates["weightless"] = len(frame) - int(counts.sum())
            frame = frame.where(counts)
            numbers = numbers[counts]
            weights = weights[counts]
        if self.live_levels:
            frame, is_live = with_level_codes(frame, self.effects, self.live_levels)
            frame = frame.where(is_live)
            numbers = numbers[is_live]
            weights = None if weights is None else weights[is_live]
        fates["used"] = len(frame)
        dropped_for, imputed_in = (
            Counter({name: np.count_nonzero(mask) for name, mask in masks.items()})
            for masks in (fatal, gaps)
        )
        return Rows(frame, numbers, weights, fates, dropped_for, imputed_in)

    @cached_property
    def _identified(self) -> set[str]:
        return {*self.clusters, *self.labelled}

    @cached_property
    def _names(self) -> set[str]:
        return {variable.name for variable in self.variables} | self._identified

    def _gaps(self, frame: Frame) -> dict[str, Mask]:
        """Those that matter. A derived variable's are its column's, and are counted there."""
        gaps = {name: mask for name, mask in frame.gaps().items() if name in self._names}
        for variable in self.variables if gaps else ():
            sources = columns_in(variable.name) if variable.is_derived else []
            is_explained = not variable.imputed and np.array_equal(
                gaps.get(variable.name, ()),
                any_of((gaps[n] for n in sources if n in gaps), len(frame)),
            )
            is_spared = variable.is_optional and variable.name not in self._identified
            if is_spared or (sources and is_explained):
                gaps.pop(variable.name, None)
        return gaps

    def _with_derived(self, frame: Frame) -> Frame:
        frame = with_derived(frame, self.variables)
        for variable in (v for v in self.variables if v.kind == "ordinal"):
            levels = frame.categories[variable.name]
            unknown = np.isnan(frame.number(variable.name)) & (levels.codes >= 0)
            if unknown.any():
                row = int(unknown.argmax())
                level = levels.spellings[levels.codes[row]]
                hint = nearest(level, variable.levels)
                raise DataError(
                    f"{frame.place(row)}, column {quoted(variable.name)}: {quoted(level)} is not "
                    f"in the order {listed(variable.levels, 12)}. Add it to --ordinal, or call it "
                    f"missing with --na {flag_value(level)}. {hint}".strip()
                )
        return frame

    @staticmethod
    def _weights(expression: str, frame: Frame) -> Floats:
        weights = evaluate_defined(expression, frame)
        bad = (weights < 0) | ((weights > 0) & (weights < 1 / LARGEST))
        if bad.any():
            row = int(bad.argmax())
            fault = "negative" if weights[row] < 0 else "too small to use"
            raise DataError(
                f"{frame.place(row)}: the weight {visible(expression)} is {fault} for "
                f"{cell_values(columns_in(expression), frame, row)}. Fix the row or --weights."
            )
        return weights


def joint_rule(rules: Sequence[RowRule]) -> RowRule:
    """The first, with the variables of all."""
    variables: dict[tuple[str, str], Variable] = {}
    for variable in (v for rule in rules for v in rule.variables):
        held = variables.setdefault((variable.name, variable.kind), variable)
        if variable.kind == "text":
            levels = held.levels + variable.levels if held.levels and variable.levels else ()
            variables[variable.name, "text"] = replace(held, levels=tuple(dict.fromkeys(levels)))
    return replace(
        rules[0],
        variables=tuple(variables.values()),
        effects=tuple(dict.fromkeys(e for rule in rules for e in rule.effects)),
    )
