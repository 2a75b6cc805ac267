"""Formulas in R's notation, such as `log(wage) ~ female*educ + exper^2 - id`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from lrcli import limits
from lrcli.errors import UsageError
from lrcli.formula.arguments import parse_arguments
from lrcli.formula.expression import (
    CALLS,
    ExpressionParser,
    columns_in,
    parse_expression,
)
from lrcli.formula.names import ColumnNames, backticked
from lrcli.formula.terms import (
    Basis,
    Category,
    Power,
    Product,
    check_term_count,
    distinct,
    monomials,
    multiplied,
    power_of,
)
from lrcli.formula.tokens import Tokens
from lrcli.formula.tree import (
    CALENDAR,
    COMPARISONS,
    Expression,
    Operation,
    Text,
    spelled,
    uses,
)
from lrcli.text import quoted, suggestion


@dataclass(frozen=True)
class Vocabulary:
    """What the words of a formula can mean."""

    columns: ColumnNames | None  # with none, any name is a variable
    bases: Mapping[str, Sequence[str]]  # each basis and its settings, the usual one first
    rest: Callable[[], list[str]] = list  # the columns that `.` stands for


def parse_target(formula: str, columns: ColumnNames | None) -> str:
    """The spelled left side of a formula."""
    tokens = Tokens(formula)
    if not _skip_target(tokens) or tokens.index == 1:
        raise UsageError(f"A formula reads 'target ~ terms', but {quoted(formula)} has no target.")
    return spelled(parse_expression(formula[: tokens.peek(-1).start].strip(), columns))


class RightSide(NamedTuple):
    """`terms | effects | instrumented ~ instruments`."""

    terms: list[Product]
    intercept: bool
    effects: list[tuple[Expression, ...]]  # each a column or an expression, or a crossing of them
    instrumented: list[Product]
    instruments: list[Product]


def parse_right_side(formula: str, vocabulary: Vocabulary) -> RightSide:
    tokens = Tokens(formula)
    if not _skip_target(tokens):
        tokens.index = 0
    parser = _TermParser(tokens, vocabulary)
    effects = list[tuple[Expression, ...]]()
    instrumented = list[Product]()
    instruments = list[Product]()
    terms = parser.sum()
    if tokens.peek().text == "|" and not _has_instruments_next(tokens):
        tokens.take()
        effects = _effects(tokens, vocabulary)
    if tokens.accept("|"):
        instrumented = _TermParser(tokens, vocabulary).sum()
        tokens.expect("~")
        instruments = _TermParser(tokens, vocabulary).sum()
        if not (instrumented and instruments):
            raise tokens.error("Write instruments as in 'y ~ x | price ~ tax'.", tokens.peek(-1))
    if tokens.peek().text == "/":
        raise tokens.error("Put arithmetic inside I(...), as in I(a/b).", tokens.peek())
    if tokens.peek().text in (*COMPARISONS, "in", "and", "or", "&"):
        raise tokens.error("Put a comparison inside I(...), as in I(age > 40).", tokens.peek())
    tokens.expect("")
    return RightSide(terms, parser.intercept, effects, instrumented, instruments)


def parse_terms(formula: str, vocabulary: Vocabulary) -> tuple[list[Product], bool]:
    """The terms on a formula's right side, and whether it has an intercept."""
    right = parse_right_side(formula, vocabulary)
    if right.effects or right.instruments:
        raise UsageError("Effects and instruments, after |, go only in a --formula of fit.")
    return right.terms, right.intercept


def _has_instruments_next(tokens: Tokens) -> bool:
    ahead, depth = 1, 0
    while (text := tokens.peek(ahead).text) not in ("", "~") and (depth or text != "|"):
        ahead, depth = ahead + 1, depth + (text == "(") - (text == ")")
    return text == "~"


def _effects(tokens: Tokens, vocabulary: Vocabulary) -> list[tuple[Expression, ...]]:
    if tokens.accept("0"):
        return []
    effects, parts = dict[frozenset[Expression], tuple[Expression, ...]](), list[Expression]()
    while True:
        token = tokens.peek()
        if token.text == "C" and tokens.peek(1).text == "(":
            tokens.take()
        parts.append(part := ExpressionParser(tokens, vocabulary.columns).atom())
        if not any(uses(part)):
            raise tokens.error("An effect is a column, as in 'y ~ x | firm + year:region'.", token)
        if tokens.peek().text in ("*", "["):
            message = (
                "Cross effects with a:b. For a slope at each level, write x:C(a) before the |."
            )
            raise tokens.error(message, tokens.peek())
        if not tokens.accept(":", "^"):
            effects.setdefault(frozenset(parts), tuple(dict.fromkeys(parts)))
            if not tokens.accept("+"):
                return list(effects.values())
            parts = []


def _skip_target(tokens: Tokens) -> bool:
    while tokens.peek().kind != "end":
        if tokens.take().text == "~":
            return True
    return False


class _TermParser:
    def __init__(self, tokens: Tokens, vocabulary: Vocabulary) -> None:
        self.tokens = tokens
        self.vocabulary = vocabulary
        self.intercept = True

    def sum(self) -> list[Product]:
        tokens = self.tokens
        held: dict[frozenset[object], Product] = {}
        sign = tokens.accept("+", "-") or "+"
        while sign:
            if tokens.peek().text in ("0", "1") and tokens.peek(1).text in ("+", "-", ")", "|", ""):
                self.intercept = (tokens.take().text == "1") == (sign == "+")
            else:
                for product in self._crossing():
                    if sign == "+":
                        held.setdefault(frozenset(product), product)
                    else:
                        held.pop(frozenset(product), None)
            self._limit(len(held))
            sign = tokens.accept("+", "-") or ""
        return list(held.values())

    def _crossing(self) -> list[Product]:
        left = self._interaction()
        while self.tokens.accept("*"):
            right = self._interaction()
            left = distinct(left + right + self._products(left, right))
        return left

    def _interaction(self) -> list[Product]:
        left = self._primary()
        while self.tokens.accept(":"):
            left = self._products(left, self._primary())
        return left

    def _products(self, left: list[Product], right: list[Product]) -> list[Product]:
        self._limit(len(left) * len(right) // (2 if left == right else 1))
        return distinct(multiplied(a, b) for a in left for b in right)

    def _limit(self, count: int) -> None:
        try:
            check_term_count(count, "This formula", "Cross fewer of them.")
        except UsageError as error:
            raise self.tokens.error(str(error), self.tokens.peek(-1)) from None

    def _primary(self) -> list[Product]:
        tokens = self.tokens
        token = tokens.peek()
        if tokens.accept("."):
            products: list[Product] = [(Power(backticked(n), 1),) for n in self.vocabulary.rest()]
        elif tokens.accept("("):
            with tokens.nested():
                products = self.sum()
            tokens.expect(")")
        elif token.kind == "name" and tokens.peek(1).text == "(" and self._is_term_call():
            products = self._call()
        else:
            return [(self._power(),)]
        if tokens.peek().text == "^":
            raise tokens.error(
                "A power of several terms is ambiguous. Write a*b for the terms and their "
                "interaction, or I((a + b)^2) for the square.",
                tokens.peek(),
            )
        return products

    def _power(self) -> Power:
        tokens = self.tokens
        token = tokens.peek()
        if token.kind == "number":
            raise tokens.error("Put arithmetic inside I(...), as in I(2*x).", token)
        if token.kind not in ("name", "quoted"):
            raise tokens.unexpected("a term")
        parser = self._arithmetic()
        base = parser.atom()
        if tokens.accept("^"):
            return power_of(Operation("^", (base, parser.signed())))
        protected = token.text == "I" and tokens.peek(-1).text == ")"
        return power_of(base, f"I({spelled(base)})" if protected else "")

    def _arithmetic(self) -> ExpressionParser:
        return ExpressionParser(self.tokens, self.vocabulary.columns)

    def _is_term_call(self) -> bool:
        """Whether the call ahead is a basis or C(). sigmoid(x) and sinc(x) are plain functions."""
        tokens = self.tokens
        token = tokens.peek()
        if token.text == "I":
            return False
        if token.text in CALENDAR:
            return token.text != "year"
        if token.text in ("factor", "as.factor"):
            raise tokens.error("Write a category as C(x), or C(x, ref=LEVEL).", token)
        if token.text not in CALLS:
            known = ("C", *self.vocabulary.bases)
            if token.text not in known:
                hint = suggestion(token.text, ("I", *known, *CALLS))
                raise tokens.error(f"Unknown function {quoted(token.text)}. {hint}", token)
            return True
        depth, ahead = 1, 2
        while depth and (text := tokens.peek(ahead).text) not in (",", ""):
            depth += (text == "(") - (text == ")")
            ahead += 1
        return depth == 1 and text == "," and token.text in self.vocabulary.bases

    def _call(self) -> list[Product]:
        tokens = self.tokens
        if tokens.peek().text in CALENDAR:
            return [(Category(spelled(self._arithmetic().atom()), is_derived=True),)]
        call = tokens.take()
        tokens.expect("(")
        if call.text == "C":
            return [(self._category(),)]
        known = self.vocabulary.bases[call.text]
        inputs, settings = parse_arguments(tokens, call, known, self.vocabulary.columns)
        if call.text != "poly":
            return [(Basis(call.text, tuple(inputs), tuple(settings.items())),)]
        degree = settings.get("degree")
        if not isinstance(degree, float) or degree not in range(1, limits.POWER + 1):
            message = f"poly needs a whole degree from 1 to {limits.POWER}, as in poly(x, 3)."
            raise tokens.error(message, call)
        return monomials(inputs, int(degree))

    def _category(self) -> Category:
        tokens, start = self.tokens, self.tokens.peek()
        inner = self._arithmetic().expression()
        reference = None
        if not columns_in(spelled(inner)):
            raise tokens.error("C() takes a column, or an expression of columns.", start)
        if tokens.accept(","):
            if tokens.peek().text != "ref" or tokens.peek(1).text != "=":
                raise tokens.error('Name the reference level as in C(x, ref="b").', tokens.peek())
            tokens.index += 2
            reference = self._level()
        tokens.expect(")")
        is_column = isinstance(inner, str)
        return Category(str(inner) if is_column else spelled(inner), not is_column, reference)

    def _level(self) -> str:
        tokens = self.tokens
        if tokens.peek().kind == "text":
            text = self._arithmetic().atom()
            assert isinstance(text, Text)
            return text.value
        sign = tokens.accept("-") or ""
        if tokens.peek().kind not in ("number", "name", "day"):
            raise tokens.unexpected("a level")
        return sign + tokens.take().text
