"""Giving the two sides of a comparison one type, so that its spelling alone says how to test it."""

import math
from collections.abc import Sequence
from contextlib import suppress

from lrcli.formula.names import ColumnNames, Kind
from lrcli.formula.tree import CALENDAR, Day, Expression, Operation, Text, spelled, uses
from lrcli.text import listed, plain_number, quoted

_NOT_A_DATE = "{} is a date. Compare it with one written like 2024-01-31, or use year()."
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}


def comparison(
    operator: str, left: Expression, rights: Sequence[Expression], columns: ColumnNames | None
) -> Operation:
    """`rights` has several items for `in`. Raises ValueError with the reason."""
    is_constant = isinstance(left, float | Text | Day) or (
        not any(uses(left)) and any(uses(rights[0]))
    )
    if operator != "in" and is_constant:
        operator, left, rights = _MIRRORED.get(operator, operator), rights[0], [left]
    if isinstance(left, Text) or not isinstance(left, str | Operation):
        raise ValueError(
            "One side must use a column. Quotes make text; a column's name takes `backticks`."
        )
    kind = _kind(left, columns)
    are_long = any(isinstance(right, Text) and is_long_id(right.value) for right in rights)
    if are_long and isinstance(left, str) and operator not in _MIRRORED:
        kind = "text"
    elif kind == "codes":  # 007 is 7 beside a number, and itself beside text
        kind = "text" if all(isinstance(right, Text) for right in rights) else "number"
    elif kind == "boolean" and all(right in (0.0, 1.0) for right in rights):
        kind = "number"
    elif kind == "text" and operator in _MIRRORED and not isinstance(rights[0], Text | Day):
        kind = "number"  # its words may all be in rows that are left out
    matched = tuple(_matched(left, kind, right, operator, columns) for right in rights)
    if len({isinstance(right, Text) for right in matched}) > 1:
        raise ValueError("Quote all of the list, or none of it.")
    return Operation(operator, (left, *matched))


def is_long_id(text: str) -> bool:
    """Digits too many for a float to tell from their neighbours."""
    return text.isdigit() and len(text) > 15


def _kind(expression: Expression, columns: ColumnNames | None) -> Kind | None:
    if isinstance(expression, str):
        return columns.kind_of(expression) if columns else None
    is_shift = isinstance(expression, Operation) and expression.operator in ("+", "-")
    return None if is_shift else "number"  # a date less a date is a number, and plus 1 a date


def _has_day(expression: Expression) -> bool:
    operands = expression.operands if isinstance(expression, Operation) else ()
    return isinstance(expression, Day) or any(map(_has_day, operands))


def _matched(
    left: Expression,
    kind: Kind | None,
    right: Expression,
    operator: str,
    columns: ColumnNames | None,
) -> Expression:
    name = spelled(left)
    if isinstance(right, str | Operation):
        other = _kind(right, columns)
        is_arithmetic = not any(uses(right)) and not _has_day(right)  # as 2024/01/31 would be
        if kind == "date" and (other == "number" or is_arithmetic):
            raise ValueError(_NOT_A_DATE.format(name))
        if kind and other and (kind == "text") != (other == "text") and other != "boolean":
            raise ValueError(f"One of {name} and {spelled(right)} is text, and the other is not.")
        return right
    text = plain_number(right) if isinstance(right, float) else spelled(right)
    text = right.value if isinstance(right, Text) else text
    is_level = kind in ("text", "boolean") or (kind is None and isinstance(right, Text))
    if is_level and isinstance(left, str) and operator not in _MIRRORED:
        return Text(text)
    if kind in ("text", "boolean"):
        raise ValueError(f'{name} is text, which has no order. List its levels: in ["a", "b"].')
    if kind == "date" or (kind is None and Day.of(text)):
        if day := Day.of(text):
            return day
        raise ValueError(_NOT_A_DATE.format(name))
    names = CALENDAR.get(left.operator, ()) if isinstance(left, Operation) else ()
    if text[:3].title() in names:
        return names.index(text[:3].title()) + 1.0
    with suppress(ValueError):
        if math.isfinite(number := float(text)):
            return number
    holds = (
        f"is one of {listed(names)}" if names else "holds numbers (write 6:30 as 6.5, and 5% as 5)"
    )
    raise ValueError(f"{name} {holds}, so it cannot be compared with {quoted(text)}.")
