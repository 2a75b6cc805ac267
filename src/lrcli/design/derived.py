"""The variables that are worked out from the columns: ordinal codes, and categories of values."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from lrcli.design.arithmetic import evaluate
from lrcli.design.frame import Frame, Variable
from lrcli.design.levels import Levels
from lrcli.formula.expression import columns_in
from lrcli.formula.terms import Category
from lrcli.formula.tree import CALENDAR
from lrcli.text import plain_number


def with_derived(frame: Frame, variables: Iterable[Variable]) -> Frame:
    """This comes before gaps are filled. A level outside an ordinal's order becomes NaN."""
    variables, codes = list(variables), {}
    for variable in (v for v in variables if v.kind == "ordinal" and v.name in frame.categories):
        positions = frame.categories[variable.name].positions_in(variable.levels)
        codes[variable.name] = np.where(positions < 0, np.nan, positions)
    at_hand = {*frame.positions, *frame.categories}
    derived = [v for v in variables if v.is_derived and at_hand.issuperset(columns_in(v.name))]
    frame = frame.with_numbers(codes)
    frame = frame.with_numbers({v.name: evaluate(v.name, frame) for v in derived if v.is_numeric})
    levels = {v.name: _levels(v.name, frame) for v in derived if not v.is_numeric}
    return replace(frame, categories={**frame.categories, **levels}) if levels else frame


def natural_levels(category: Category) -> tuple[str, ...]:
    return CALENDAR.get(category.calendar_part or "", ())


def _levels(expression: str, frame: Frame) -> Levels:
    values = evaluate(expression, frame)
    is_known = np.isfinite(values)
    if names := natural_levels(Category(expression, is_derived=True)):
        return Levels(np.where(is_known, values - 1, -1).astype(int), names)
    distinct = np.unique(values[is_known])
    codes = np.where(is_known, np.searchsorted(distinct, values), -1)
    # Arithmetic leaves a tail on fractions, as in 0.6000000000000001.
    shown = (v + 0.0 if v.is_integer() else float(f"{v:.14g}") for v in distinct.tolist())
    return Levels(codes, list(map(plain_number, shown)))
