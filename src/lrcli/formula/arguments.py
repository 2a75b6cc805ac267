"""The arguments of a basis, as in `spline(x, knots=[2, 4])`."""

import math
import re
from collections.abc import Sequence

from lrcli.formula.expression import ExpressionParser, column_of
from lrcli.formula.names import ColumnNames
from lrcli.formula.terms import PERIODS, Setting
from lrcli.formula.tokens import Token, Tokens
from lrcli.formula.tree import Day, spelled
from lrcli.text import listed, quoted, visible

_YEAR = re.compile(r"(?:1[89]|2[01])\d\d(?:\.\d+)?")


def parse_arguments(
    tokens: Tokens, call: Token, known: Sequence[str], columns: ColumnNames | None
) -> tuple[list[str], dict[str, Setting]]:
    """The inputs and the `known` settings, up to the closing bracket."""
    inputs = [spelled(ExpressionParser(tokens, columns).expression())]
    settings: dict[str, Setting] = {}
    while tokens.accept(","):
        token = tokens.peek()
        if tokens.peek(1).text == "=":
            if token.text not in known:
                message = f"{call.text} takes {listed(known)}, not {quoted(token.text)}."
                raise tokens.error(message, token)
            tokens.index += 2
            settings[token.text] = _setting_for(tokens, token.text, inputs[0], columns)
        elif token.text == "[" or (token.kind == "number" and tokens.peek(1).text in ",)"):
            if settings:
                raise tokens.error(f"Name this setting: {listed(known)}.", token)
            settings[known[0]] = _setting_for(tokens, known[0], inputs[0], columns)
        else:
            inputs.append(spelled(ExpressionParser(tokens, columns).expression()))
    tokens.expect(")")
    return inputs, settings


def _setting_for(tokens: Tokens, name: str, along: str, columns: ColumnNames | None) -> Setting:
    """Dates count days, so a year among the knots would fall in 1975."""
    start = tokens.index
    setting, column = _setting(tokens), column_of(along)
    is_date = column and columns and columns.kind_of(column) == "date"
    if name in ("knots", "centers") and is_date:
        for token in map(tokens.peek, range(start - tokens.index, 0)):
            if token.kind == "number" and _YEAR.fullmatch(token.text):
                message = f"{visible(along)} is a date. Write {token.text}-01-01 for the year."
                raise tokens.error(message, token)
    return setting


def _setting(tokens: Tokens, depth: int = 2) -> Setting:
    """A number, a date, a fraction such as 1/12, or a list of them or of such lists."""
    if depth and tokens.accept("["):
        items = [_setting(tokens, depth - 1)]
        while tokens.accept(","):
            items.append(_setting(tokens, depth - 1))
        tokens.expect("]")
        return tuple(items)  # type: ignore[return-value]
    if word := tokens.accept(*PERIODS):
        return word
    token = tokens.peek()
    if token.kind in ("day", "text") and (day := Day.of(token.text.strip("'\""))):
        tokens.take()
        return day.value
    value = _number(tokens)
    while operator := tokens.accept("*", "/"):
        token = tokens.peek()
        other = _number(tokens)
        if operator == "/" and not other:
            raise tokens.error("This divides by zero.", token)
        value = value * other if operator == "*" else value / other
    return value


def _number(tokens: Tokens) -> float:
    sign = -1 if tokens.accept("-", "+") == "-" else 1
    if tokens.accept("pi"):
        return sign * math.pi
    if tokens.peek().kind != "number":
        raise tokens.unexpected("a number")
    return sign * float(tokens.take().text)
