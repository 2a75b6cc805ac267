"""Filling gaps."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np

from lrcli.core.arrays import Mask
from lrcli.design.frame import Frame, Variable
from lrcli.design.levels import MISSING_LEVEL, Levels


def stand_in_level(variable: Variable) -> str:
    """Gaps are a level of their own, unless training is over and showed none."""
    is_known = MISSING_LEVEL in variable.levels or not variable.commonest
    return MISSING_LEVEL if is_known else variable.commonest


def filled(frame: Frame, variables: Iterable[Variable], gaps: Mapping[str, Mask]) -> Frame:
    """Put the training mean, or the stand-in level, in these variables' gaps."""
    numbers, categories = {}, dict(frame.categories)
    for variable in variables:
        name = variable.name
        if name in gaps and not variable.is_numeric:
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
