"""Reading expressions: the one language of targets, weights, filters, truths and I(...)."""

import math
import re
from functools import lru_cache

from lrcli import limits
from lrcli.errors import UsageError
from lrcli.formula.comparisons import comparison, is_long_id
from lrcli.formula.names import ColumnNames, unbackticked
from lrcli.formula.tokens import Token, Tokens
from lrcli.formula.tree import CALENDAR, COMPARISONS, Day, Expression, Operation, Text, uses
from lrcli.text import listed, nearest, quoted

FUNCTIONS = (
    *("log", "log2", "log10", "log1p", "exp", "sqrt", "abs"),
    *("sin", "cos", "tan", "tanh", "sigmoid", "sinc"),
    *("floor", "ceil", "round", "min", "max", "ifelse"),
)
_USAGES = {"min": "min(a, b)", "max": "max(a, b)", "ifelse": "ifelse(x > 0, a, b)"}
_COLUMN_FUNCTIONS = ("missing", *CALENDAR)
CALLS = (*FUNCTIONS, "ln", "line", *_COLUMN_FUNCTIONS)
_STRAY_TEXT = (
    'Text goes in a comparison, as in sex == "female". A column\'s name takes `backticks`.'
)


class ExpressionParser:
    """Reads one expression. With no `columns`, any name is a variable."""

    def __init__(self, tokens: Tokens, columns: ColumnNames | None) -> None:
        self.tokens = tokens
        self.columns = columns
        self._operators = 0

    def expression(self) -> Expression:
        start, left = self.tokens.peek(), self._conjunction()
        while self.tokens.accept("or", "|", "||"):
            left = self._operation("or", left, self._conjunction())
        if isinstance(left, Text):
            raise self.tokens.error(_STRAY_TEXT, start)
        return left

    def _conjunction(self) -> Expression:
        left = self._negation()
        while self.tokens.accept("and", "&", "&&"):
            left = self._operation("and", left, self._negation())
        return left

    def _negation(self) -> Expression:
        tokens, following = self.tokens, self.tokens.peek(1)
        # A column may be named `not`, and then an operator follows it.
        has_operand = following.kind not in ("symbol", "end") or following.text in ("(", "!")
        if tokens.accept("!") or (has_operand and tokens.accept("not")):
            with tokens.nested():
                return self._operation("not", self._negation())
        return self._comparisons()

    def _comparisons(self) -> Expression:
        """As in Python, 1 < x < 3 is two comparisons."""
        tokens, left = self.tokens, self.sum()
        if tokens.peek().text == "not" and tokens.peek(1).text == "in":
            tokens.take()
            return self._operation("not", self._membership(left))
        if tokens.peek().text in ("in", "%in%"):
            return self._membership(left)
        chain = None
        while tokens.peek().text in COMPARISONS:
            token = tokens.take()
            right = self._compared_value()
            link = self._comparison(token, token.text, left, [right])
            chain = link if chain is None else self._operation("and", chain, link)
            left = right
        return left if chain is None else chain

    def _membership(self, left: Expression) -> Expression:
        token = self.tokens.take()
        self.tokens.expect("[")
        items = [self._compared_value()]
        while self.tokens.accept(","):
            items.append(self._compared_value())
        self.tokens.expect("]")
        return self._comparison(token, "in", left, items)

    def _compared_value(self) -> Expression:
        token, columns = self.tokens.peek(), self.columns
        is_alone = self.tokens.peek(1).text not in ("+", "-", "*", "/", "^", "**")
        if token.kind == "number" and is_long_id(token.text) and is_alone:
            return Text(self.tokens.take().text)
        is_word = token.kind == "name" and self.tokens.peek(1).text != "(" and token.text != "pi"
        if is_word and columns is not None and token.text not in columns:
            if token.text.lower() in ("true", "false"):
                return Text(self.tokens.take().text)
            hint = "missing(COL) finds gaps" if token.text == "NA" else f'text is "{token.text}"'
            message = f"{columns.absence(token.text)} If it is no column, {hint}."
            raise self.tokens.error(message, token)
        value = self.sum()
        match value:
            case Operation("negate", (float(number),)):
                return -number
        return value

    def _comparison(
        self, token: Token, operator: str, left: Expression, rights: list[Expression]
    ) -> Expression:
        self._count_operator()
        try:
            return comparison(operator, left, rights, self.columns)
        except ValueError as reason:
            raise self.tokens.error(str(reason), token) from None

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
        if token.kind in ("symbol", "end"):
            raise tokens.unexpected("a number, a name or '('")
        tokens.take()
        if token.kind == "text":
            return Text(token.text[1:-1].replace(2 * token.text[0], token.text[0]))
        if token.kind == "day":
            if not (day := Day.of(token.text)):
                raise tokens.error("There is no such date.", token)
            return day
        if token.kind == "number":
            if not math.isfinite(float(token.text)):
                raise tokens.error("This number is too large.", token)
            return float(token.text)
        if token.kind == "name" and tokens.peek().text == "(":
            return self._call(token)
        return self._name(token)

    def _bracketed(self) -> Expression:
        self.tokens.expect("(")
        inner = self.expression()
        self.tokens.expect(")")
        return inner

    def _call(self, token: Token) -> Expression:
        if token.text == "I":
            return self._bracketed()
        if token.text not in CALLS:
            hint = f"{nearest(token.text, CALLS)} The functions are {listed(CALLS)}.".strip()
            raise self.tokens.error(f"Unknown function {quoted(token.text)}. {hint}", token)
        if token.text == "line":
            self.tokens.expect("(")
            self.tokens.expect(")")
            return Operation("line")
        if token.text in _USAGES:
            return self._operation(token.text, *self._operands(token))
        operand = self._bracketed()
        if token.text in _COLUMN_FUNCTIONS and not isinstance(operand, str):
            raise self.tokens.error(f"{token.text}() takes the name of one column.", token)
        kind = (
            self.columns.kind_of(str(operand)) if token.text in CALENDAR and self.columns else None
        )
        if kind not in ("date", None):
            message = f"{token.text}() takes a date, and {quoted(str(operand))} is not read as one."
            raise self.tokens.error(f"{message} If it is one, give --date-format.", token)
        return self._operation("log" if token.text == "ln" else token.text, operand)

    def _operands(self, call: Token) -> list[Expression]:
        self.tokens.expect("(")
        operands, usage = [self.expression()], _USAGES[call.text]
        while self.tokens.accept(","):
            operands.append(self.expression())
        self.tokens.expect(")")
        if len(operands) != usage.count(",") + 1:
            raise self.tokens.error(f"Write it as {usage}.", call)
        return operands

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
        self._count_operator()
        if operator in ("and", "or", "not") and any(
            isinstance(o, float | Text | Day) for o in operands
        ):
            message = (
                f"'{operator}' joins whole comparisons. For several values, write x in [4, 6]."
            )
            raise self.tokens.error(message, self.tokens.peek(-1))
        if any(isinstance(operand, Text) for operand in operands):
            raise self.tokens.error(_STRAY_TEXT, self.tokens.peek(-1))
        return Operation(operator, operands)

    def _count_operator(self) -> None:
        self._operators += 1
        if self._operators > limits.EXPRESSION_OPERATORS:
            message = f"This is past the limit of {limits.EXPRESSION_OPERATORS} operators."
            raise self.tokens.error(message, self.tokens.peek())


def parse_expression(text: str, columns: ColumnNames | None = None) -> Expression:
    """Read what a user typed. A column's exact name wins over reading it as arithmetic."""
    if columns is not None and text in columns:
        return columns.resolve(text)
    has_logic = re.search(r"\b(?:and|or|not) ", text)
    if columns is not None and re.fullmatch(r"(?!pi$)[^\W\d][\w .]*", text) and not has_logic:
        raise UsageError(columns.absence(text))
    tokens = Tokens(text)
    expression = ExpressionParser(tokens, columns).expression()
    tokens.expect("")
    return expression


@lru_cache(maxsize=2 * limits.TERMS)
def parsed(text: str) -> Expression:
    """Read back what `spelled` wrote."""
    return parse_expression(text)


def columns_in(*texts: str | None) -> list[str]:
    """The columns that these spelled expressions read, in order."""
    return list(dict.fromkeys(name for text in texts if text for name, *_ in uses(parsed(text))))


def column_of(text: str) -> str | None:
    """The column's name, if the spelled expression is nothing more than a column."""
    expression = parsed(text)
    return expression if isinstance(expression, str) else None
