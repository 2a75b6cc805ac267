"""Comparisons and logic. A truth is 1 or 0, and NaN where a missing value leaves it open."""

from collections.abc import Callable
from typing import Any

import numpy as np

from lrcli.core.arrays import Floats
from lrcli.design.frame import Frame
from lrcli.design.levels import level_key
from lrcli.errors import UsageError
from lrcli.formula.tree import Operation, Text, spelled
from lrcli.text import quoted


def _comparing(test: Callable[[Any, Any], Any]) -> Callable[..., Floats]:
    def compare(left: Any, right: Any) -> Floats:
        return np.where(np.isnan(left) | np.isnan(right), np.nan, test(left, right))

    return compare


def _among(left: Any, *items: Any) -> Floats:
    found = np.zeros(np.shape(left), bool)
    for item in items:
        found = found | (left == item)
    return np.where(np.isnan(left), np.nan, found)


def _not(value: Any) -> Floats:
    return np.where(np.isnan(value), np.nan, value == 0)


def _and(left: Any, right: Any) -> Floats:
    """One false side settles it, whatever the other."""
    return np.where((left == 0) | (right == 0), 0.0, np.abs(np.sign(left) * np.sign(right)))


LOGIC: dict[str, Callable[..., Floats]] = {
    "==": _comparing(np.equal),
    "!=": _comparing(np.not_equal),
    "<": _comparing(np.less),
    "<=": _comparing(np.less_equal),
    ">": _comparing(np.greater),
    ">=": _comparing(np.greater_equal),
    "in": _among,
    "not": _not,
    "and": _and,
    "ifelse": lambda test, yes, no: np.where(np.isnan(test), np.nan, np.where(test != 0, yes, no)),
    "or": lambda left, right: 1 - _and(_not(left), _not(right)),
}


def of_cells(operation: Operation, frame: Frame) -> Floats | None:
    """The truth of an operation on gaps or levels. None if it is one on numbers."""
    match operation:
        case Operation("missing", (str(column),)):
            return _is_missing(operation, column, frame)
        case Operation(operator, (str(column), Text(), *_) as operands):
            if column not in frame.categories:
                raise UsageError(f"{quoted(column)} holds numbers, so it cannot equal any text.")
            levels = frame.categories[column]
            wanted = [text.value for text in operands if isinstance(text, Text)]
            is_equal = levels.positions_in(wanted) >= 0
            return np.where(levels.codes < 0, np.nan, is_equal != (operator == "!="))
        case Operation("==" | "!=" as operator, (str(a), str(b))) if a not in frame.positions:
            first, second = frame.categories[a], frame.categories[b]
            keys = list(dict.fromkeys(map(level_key, first.spellings)))
            is_equal = first.positions_in(keys) == second.positions_in(keys)
            is_open = (first.codes < 0) | (second.codes < 0)
            return np.where(is_open, np.nan, is_equal != (operator == "!="))
    return None


def _is_missing(operation: Operation, column: str, frame: Frame) -> Floats:
    if spelled(operation) in frame.positions:  # noted before the gaps were filled
        return frame.number(spelled(operation))
    if column not in frame.positions:
        return (frame.categories[column].codes < 0).astype(float)
    return np.where(frame.unread.get(column, False), np.nan, np.isnan(frame.number(column)))
