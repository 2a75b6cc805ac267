"""Coding ordinal columns, and filling gaps."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np

from lrcli.core.arrays import Mask
from lrcli.design.frame import Frame, Variable
from lrcli.design.levels import MISSING_LEVEL, Levels


def with_ordinals(frame: Frame, variables: Iterable[Variable]) -> Frame:
    """Add each ordinal column's codes as numbers. A level not in its order becomes NaN."""
    columns = {}
    for variable in variables:
        if variable.kind == "ordinal":
            codes = frame.categories[variable.name].positions_in(variable.levels)
            columns[variable.name] = np.where(codes < 0, np.nan, codes)
    return frame.with_numbers(columns)


def stand_in_level(variable: Variable) -> str:
    """Gaps are a level of their own, unless training is over and showed none."""
    is_known = MISSING_LEVEL in variable.levels or not variable.commonest
    return MISSING_LEVEL if is_known else variable.commonest


def filled(frame: Frame, variables: Iterable[Variable], gaps: Mapping[str, Mask]) -> Frame:
    """Put the training mean, or the stand-in level, in these variables' gaps."""
    numbers, categories = {}, dict(frame.categories)
    for variable in variables:
        name = variable.name
        if name in gaps and variable.kind == "category":
            codes, spellings = categories[name].codes, categories[name].spellings
            codes = np.where(gaps[name], len(spellings), codes)
            categories[name] = Levels(codes, [*spellings, stand_in_level(variable)])
        elif name in gaps:
            numbers[name] = np.where(
                np.isnan(frame.number(name)), variable.mean, frame.number(name)
            )
    return replace(frame.with_numbers(numbers), categories=categories)


def any_of(masks: Iterable[Mask], size: int) -> Mask:
    result = np.zeros(size, bool)
    for mask in masks:
        result |= mask
    return result
