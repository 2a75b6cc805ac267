"""Evaluating expressions on a frame."""

from collections.abc import Callable
from typing import Any

import numpy as np

from lrcli.core.arrays import Floats
from lrcli.design.conditions import LOGIC, of_cells
from lrcli.design.frame import Frame, line_of
from lrcli.errors import DataError
from lrcli.formula.expression import columns_in, parsed
from lrcli.formula.tree import Day, Expression, Operation
from lrcli.text import listed, visible

# Cross-products square each value, and double-double products need room above that.
LARGEST = 1e135


def sigmoid(z: Floats) -> Floats:
    small = np.exp(-np.abs(z))
    return np.where(z >= 0, 1.0, small) / (1 + small)


def sinc(u: Floats) -> Floats:
    return np.divide(np.sin(u), u, out=np.ones_like(u), where=u != 0)


def _months(days: Floats) -> Floats:
    """Since January 1970."""
    months = np.floor(np.nan_to_num(days)).astype("datetime64[D]").astype("datetime64[M]")
    return np.where(np.isnan(days), np.nan, months.astype(np.int64))


_OPERATIONS: dict[str, Callable[..., Any]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "^": np.power,
    "negate": np.negative,
    "pi": lambda: np.pi,
    "sigmoid": sigmoid,
    "sinc": sinc,
    "min": np.minimum,
    "max": np.maximum,
    "year": lambda days: _months(days) // 12 + 1970,
    "quarter": lambda days: _months(days) % 12 // 3 + 1,
    "month": lambda days: _months(days) % 12 + 1,
    "weekday": lambda days: (np.floor(days) + 3) % 7 + 1,  # 1970 began on a Thursday
    "hour": lambda days: np.rint(days * 86_400_000) // 3_600_000 % 24,
    **LOGIC,
}
INVERSE_LOGS: dict[str, Callable[[Floats], Floats]] = {
    "log": np.exp,
    "log2": np.exp2,
    "log10": lambda values: 10.0**values,
    "log1p": np.expm1,
}


def evaluate(text: str, frame: Frame) -> Floats:
    """A spelled expression's value in each row; NaN or infinite where it is undefined."""
    with np.errstate(all="ignore"):
        return np.broadcast_to(_value(parsed(text), frame), len(frame))


def _value(expression: Expression, frame: Frame) -> Any:
    if isinstance(expression, str):
        return frame.number(expression)
    if not isinstance(expression, Operation):
        return expression.value if isinstance(expression, Day) else expression
    if expression.operator == "line":
        return line_of(frame.places).astype(float)
    if (truths := of_cells(expression, frame)) is not None:
        return truths
    operation = _OPERATIONS.get(expression.operator) or getattr(np, expression.operator)
    return operation(*(_value(operand, frame) for operand in expression.operands))


def evaluate_defined(text: str, frame: Frame) -> Floats:
    values = evaluate(text, frame)
    check_defined(text, values, columns_in(text), frame, text)
    return values


def check_defined(
    label: str, values: Floats, columns: list[str], frame: Frame, expression: str | None = None
) -> None:
    """Refuse the first row in which a value is undefined, or too large to square."""
    bad = np.flatnonzero(~(np.abs(values) < LARGEST))
    if not len(bad):
        return
    row = int(bad[0])
    label = visible(label)
    cells = cell_values(columns, frame, row)
    has_zero = any(frame.number(name)[row] == 0 for name in columns if name in frame.positions)
    if np.isnan(values[row]) or (
        np.isinf(values[row]) and expression and _divides_by_zero(expression, frame, row)
    ):
        fix = "Leave such rows out with --where, or use a function that allows them."
        if has_zero and expression and logged_column(expression):
            fix = "Leave such rows out with --where or, if no value is negative, use log1p."
        raise DataError(f"{frame.place(row)}: {label} is undefined for {cells}. {fix}")
    raise DataError(
        f"{frame.place(row)}: {label} overflows for {cells}. "
        "Divide the column by a large number, as in I(x/1e9), or lower the power."
    )


def _divides_by_zero(text: str, frame: Frame, row: int) -> bool:
    """As NumPy counts it, which takes in the log of zero."""
    try:
        with np.errstate(all="ignore", divide="raise"):
            _value(parsed(text), frame.take(slice(row, row + 1)))
    except FloatingPointError:
        return True
    return False


def cell_values(columns: list[str], frame: Frame, row: int) -> str:
    numeric = (name for name in columns if name in frame.positions)
    return listed(f"{name} = {frame.number(name)[row]:.10g}" for name in numeric) or "this row"


def logged_column(target: str) -> tuple[str, str] | None:
    """The kind of log and the column, if the target is the log of one column."""
    match parsed(target):
        case Operation(operator, (str(column),)) if operator in INVERSE_LOGS:
            return operator, column
    return None
