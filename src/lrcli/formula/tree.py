"""An expression as data, and its one spelling."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal, NamedTuple

from lrcli.formula.names import backticked
from lrcli.text import plain_number

COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")
PRECEDENCE = {
    **{"or": 1, "and": 2, "not": 3},
    **dict.fromkeys((*COMPARISONS, "in"), 4),
    **{"+": 5, "-": 5, "*": 6, "/": 6, "negate": 7, "^": 8},
}
CONDITIONS = ("or", "and", "not", *COMPARISONS, "in", "missing")
# The names of each part of a date, from the one that counts as 1. Years and hours go by number.
CALENDAR: dict[str, tuple[str, ...]] = {
    "year": (),
    "quarter": ("Q1", "Q2", "Q3", "Q4"),
    "month": ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"),
    "weekday": ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"),
    "hour": (),
}
_ISO_DAY = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}(?:[T ][0-9]{2}:[0-9]{2}(?::[0-9]{2})?)?")


@dataclass(frozen=True)
class Text:
    value: str


@dataclass(frozen=True)
class Day:
    iso: str

    @staticmethod
    def of(text: str) -> "Day | None":
        text += "-01" if re.fullmatch(r"[0-9]{4}-[0-9]{2}", text) else ""
        try:
            datetime.fromisoformat(text)
        except ValueError:
            return None
        return Day(text.replace(" ", "T")) if _ISO_DAY.fullmatch(text) else None

    @property
    def value(self) -> float:
        """In days since 1970."""
        return datetime.fromisoformat(self.iso).replace(tzinfo=UTC).timestamp() / 86_400


@dataclass(frozen=True)
class Operation:
    operator: str
    operands: tuple["Expression", ...] = ()


Expression = float | str | Text | Day | Operation  # a str is a column's name


def spelled(expression: Expression, binding: int = 0) -> str:
    """The one spelling of an expression, in brackets if it binds less tightly than `binding`."""
    if isinstance(expression, str):
        return backticked(expression)
    if isinstance(expression, Text):
        return '"' + expression.value.replace('"', '""') + '"'
    if isinstance(expression, Day):
        return expression.iso
    if not isinstance(expression, Operation):
        return plain_number(expression)
    operator, operands = expression.operator, expression.operands
    if operator not in PRECEDENCE:
        return "pi" if operator == "pi" else f"{operator}({', '.join(map(spelled, operands))})"
    own = PRECEDENCE[operator]
    if operator in ("negate", "not"):
        text = ("not " if operator == "not" else "-") + spelled(operands[0], own)
    elif operator == "in":
        text = f"{spelled(operands[0], own + 1)} in [{', '.join(map(spelled, operands[1:]))}]"
    elif operator == "^":
        text = f"{spelled(operands[0], own + 1)}^{spelled(operands[1], own - 1)}"
    else:
        joint = operator if operator in "*/" else f" {operator} "
        left = spelled(operands[0], own + (operator in COMPARISONS))
        text = left + joint + spelled(operands[1], own + 1)
    return f"({text})" if own < binding else text


class Use(NamedTuple):
    """What an expression needs of a column."""

    column: str
    need: Literal["numbers", "levels", "either", "gaps"]
    levels: tuple[str, ...] = ()  # those that it names


def uses(expression: Expression) -> Iterator[Use]:
    match expression:
        case str(column):
            yield Use(column, "numbers")
        case Operation("missing", (str(column),)):
            yield Use(column, "gaps")
        case Operation("==" | "!=", (str(first), str(second))):
            yield from (Use(first, "either"), Use(second, "either"))
        case Operation(_, (str(column), Text(), *_) as operands):
            yield Use(column, "levels", tuple(o.value for o in operands if isinstance(o, Text)))
        case Operation(_, operands):
            for operand in operands:
                yield from uses(operand)


def may_pass_gaps(expression: Expression) -> bool:
    """Whether it can have a value in a row that lacks one of its columns."""
    if not isinstance(expression, Operation):
        return False
    is_choice = expression.operator in ("and", "or", "ifelse")
    return is_choice or any(map(may_pass_gaps, expression.operands))


def compared_columns(expression: Expression) -> Iterator[str]:
    """Those that it compares as numbers."""
    if isinstance(expression, Operation) and expression.operator in COMPARISONS:
        yield from (use.column for use in uses(expression) if use.need == "numbers")
    elif isinstance(expression, Operation):
        for operand in expression.operands:
            yield from compared_columns(operand)


def calendar_columns(expression: Expression) -> Iterator[str]:
    """Those of which it takes the year, the month or the like."""
    match expression:
        case Operation(operator, (str(column),)) if operator in CALENDAR:
            yield column
        case Operation(_, operands):
            for operand in operands:
                yield from calendar_columns(operand)
