"""Arithmetic: the one language of targets, weights, truths and I(...)."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

from lrcli import limits
from lrcli.errors import UsageError
from lrcli.formula.names import ColumnNames, backticked, unbackticked
from lrcli.formula.tokens import Token, Tokens
from lrcli.text import listed, nearest, plain_number, quoted

FUNCTIONS = (
    *("log", "log2", "log10", "log1p", "exp", "sqrt", "abs"),
    *("sin", "cos", "tan", "tanh", "sigmoid", "sinc"),
)
_PRECEDENCE = {"+": 1, "-": 1, "*": 2, "/": 2, "negate": 3, "^": 4}


@dataclass(frozen=True)
class Operation:
    operator: str
    operands: tuple["Expression", ...] = ()


Expression = float | str | Operation  # a number, a column's name, or an operation


class ExpressionParser:
    """Reads one expression. With no `columns`, any name is a variable."""

    def __init__(self, tokens: Tokens, columns: ColumnNames | None) -> None:
        self.tokens = tokens
        self.columns = columns
        self._operators = 0

    def sum(self) -> Expression:
        left = self._product()
        while operator := self.tokens.accept("+", "-"):
            left = self._operation(operator, left, self._product())
        return left

    def _product(self) -> Expression:
        left = self.signed()
        while operator := self.tokens.accept("*", "/"):
            left = self._operation(operator, left, self.signed())
        return left

    def signed(self) -> Expression:
        with self.tokens.nested():
            if sign := self.tokens.accept("-", "+"):
                return self._operation("negate", self.signed()) if sign == "-" else self.signed()
            base = self.atom()
            return self._operation("^", base, self.signed()) if self.tokens.accept("^") else base

    def atom(self) -> Expression:
        tokens = self.tokens
        token = tokens.peek()
        if token.text == "(":
            return self._bracketed()
        if token.kind not in ("number", "name", "quoted"):
            raise tokens.unexpected("a number, a name or '('")
        tokens.take()
        if token.kind == "number":
            if not math.isfinite(float(token.text)):
                raise tokens.error("This number is too large.", token)
            return float(token.text)
        if token.kind == "name" and tokens.peek().text == "(":
            return self._call(token)
        return self._name(token)

    def _bracketed(self) -> Expression:
        self.tokens.expect("(")
        inner = self.sum()
        self.tokens.expect(")")
        return inner

    def _call(self, token: Token) -> Expression:
        if token.text == "I":
            return self._bracketed()
        if token.text not in FUNCTIONS:
            hint = (
                f"{nearest(token.text, FUNCTIONS)} The functions are {listed(FUNCTIONS)}.".strip()
            )
            raise self.tokens.error(f"Unknown function {quoted(token.text)}. {hint}", token)
        return self._operation(token.text, self._bracketed())

    def _name(self, token: Token) -> Expression:
        if token.text == "pi" and (self.columns is None or "pi" not in self.columns.names):
            return Operation("pi")
        name = unbackticked(token.text)
        if self.columns is None:
            if token.text[0].isdigit():
                raise self.tokens.error("Write a product with *, as in 2*x.", token)
            return name
        if name not in self.columns:
            raise self.tokens.error(self.columns.absence(name), token)
        return self.columns.resolve(name)

    def _operation(self, operator: str, *operands: Expression) -> Operation:
        self._operators += 1
        if self._operators > limits.EXPRESSION_OPERATORS:
            message = f"This is past the limit of {limits.EXPRESSION_OPERATORS} operators."
            raise self.tokens.error(message, self.tokens.peek())
        return Operation(operator, operands)


def parse_expression(text: str, columns: ColumnNames | None = None) -> Expression:
    """Read what a user typed. A column's exact name wins over reading it as arithmetic."""
    if columns is not None and text in columns:
        return columns.resolve(text)
    if columns is not None and re.fullmatch(r"[^\W\d][\w .]*", text) and text != "pi":
        raise UsageError(columns.absence(text))
    tokens = Tokens(text)
    expression = ExpressionParser(tokens, columns).sum()
    tokens.expect("")
    return expression


@lru_cache(maxsize=2 * limits.TERMS)
def parsed(text: str) -> Expression:
    """Read back what `spelled` wrote."""
    return parse_expression(text)


def spelled(expression: Expression, binding: int = 0) -> str:
    """The one spelling of an expression, in brackets if it binds less tightly than `binding`."""
    if isinstance(expression, str):
        return backticked(expression)
    if not isinstance(expression, Operation):
        return plain_number(expression)
    operator, operands = expression.operator, expression.operands
    if operator not in _PRECEDENCE:
        return f"{operator}({spelled(operands[0])})" if operands else operator
    own = _PRECEDENCE[operator]
    if operator == "negate":
        text = "-" + spelled(operands[0], own)
    elif operator == "^":
        text = f"{spelled(operands[0], own + 1)}^{spelled(operands[1], own - 1)}"
    else:
        joint = f" {operator} " if own == 1 else operator
        text = spelled(operands[0], own) + joint + spelled(operands[1], own + 1)
    return f"({text})" if own < binding else text


def _leaves(expression: Expression) -> Iterator[str]:
    if isinstance(expression, str):
        yield expression
    elif isinstance(expression, Operation):
        for operand in expression.operands:
            yield from _leaves(operand)


def columns_in(*texts: str | None) -> list[str]:
    """The columns that these spelled expressions read, in order."""
    return list(dict.fromkeys(name for text in texts if text for name in _leaves(parsed(text))))


def column_of(text: str) -> str | None:
    """The column's name, if the spelled expression is nothing more than a column."""
    expression = parsed(text)
    return expression if isinstance(expression, str) else None
