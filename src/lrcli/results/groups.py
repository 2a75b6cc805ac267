"""A model for each group of a table: what `--by` makes, and how a row finds its own."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from lrcli.core.arrays import Ints
from lrcli.design.design import Design
from lrcli.design.levels import level_key
from lrcli.formula.expression import parsed
from lrcli.formula.terms import Category
from lrcli.formula.tree import Operation, Text, spelled
from lrcli.io import arrow
from lrcli.results.level_index import LevelIndex
from lrcli.results.model import Coefficient, Method, Model, RowCounts
from lrcli.results.stack import StackedFits
from lrcli.text import visible


@dataclass(frozen=True)
class GroupedModel:
    """Each group is in `own`, in the stack, or in `reasons`."""

    label: str
    design: Design  # of all the groups together
    rows: RowCounts
    levels: Mapping[str, Sequence[str]]  # for each column of --by, each group's
    read: Ints
    used: Ints
    own: Mapping[int, Model]
    stack: StackedFits | None  # in the order of its groups
    reasons: Mapping[int, str]  # why a group has no fit

    def __len__(self) -> int:
        return len(self.read)

    @cached_property
    def places(self) -> Ints:
        """Each group's place in the stack, or -1."""
        is_stacked = np.ones(len(self), bool)
        is_stacked[[*self.own, *self.reasons]] = False
        return np.where(is_stacked, np.cumsum(is_stacked) - 1, -1)

    def group(self, at: int) -> dict[str, str]:
        return {name: levels[at] for name, levels in self.levels.items()}

    def name(self, at: int) -> str:
        own = (f"{name}={level}" for name, level in self.group(at).items())
        return visible(", ".join([*filter(None, [self.label]), *own]))

    def rows_of(self, at: int) -> RowCounts:
        read, used = int(self.read[at]), int(self.used[at])
        return self.own[at].rows if at in self.own else RowCounts(read, used, 0, read - used)

    def of(self, at: int) -> Model | None:
        if self.stack is None or self.places[at] < 0:
            return self.own.get(at)
        return self.stack.model(self.places[at], self.rows_of(at), self.label)

    def coefficients(self, model: Model | None) -> Sequence[Coefficient]:
        """A group's, with a row for each of the shared columns, and each meaning the same."""
        shared = self.design
        if model and (model.design.columns is shared.columns or model.design.terms != shared.terms):
            return model.coefficients
        found = {}
        if model:
            unlike = _measured_otherwise(model.design, shared)
            pairs = zip(model.design.columns, model.coefficients)
            found = {c.key: row for c, row in pairs if frozenset(c.term.factors) not in unlike}
        return [
            replace(found[c.key], term=c.name) if c.key in found else Coefficient.blank(c.name)
            for c in shared.columns
        ]

    @cached_property
    def index(self) -> LevelIndex:
        return LevelIndex({name: arrow.from_strings(own) for name, own in self.levels.items()})


def _measured_otherwise(own: Design, shared: Design) -> set[frozenset[object]]:
    """The terms whose coefficients are measured from a reference that the group lacks."""
    unlike: set[frozenset[object]] = set()
    for term in own.terms:
        for factor in (f for f in term.factors if isinstance(f, Category)):
            name = factor.column
            lacks = level_key(own.references[name]) != level_key(shared.references[name])
            if lacks and name in term.contrasted and len(own.levels[name]) > 1:
                unlike |= {frozenset(term.factors), frozenset(term.factors) - {factor}}
    return unlike


Saved = Model | GroupedModel


def labelled_columns(models: Sequence[Saved]) -> tuple[str, ...]:
    """Those whose levels name these models' groups and effects."""
    by = (name for saved in models if isinstance(saved, GroupedModel) for name in saved.levels)
    effects = (name for saved in models for name in saved.design.effect_columns)
    return tuple(dict.fromkeys([*by, *effects]))


def methods_of(saved: Saved) -> list[Method]:
    if isinstance(saved, Model):
        return [saved.method]
    return [fit.method for fit in (*saved.own.values(), saved.stack) if fit]


def level_conditions(levels: Mapping[str, str], derived: Collection[str]) -> list[str]:
    """Those that pick a group's rows. `derived` names are expressions, and not columns."""
    return [
        spelled(Operation("==", (parsed(name) if name in derived else name, Text(level))))
        for name, level in levels.items()
    ]
