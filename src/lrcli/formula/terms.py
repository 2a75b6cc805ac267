"""Terms: products of powers, categories and bases."""

import itertools
import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from lrcli import limits
from lrcli.errors import UsageError
from lrcli.formula.expression import columns_in, parsed
from lrcli.formula.names import backticked
from lrcli.formula.tree import CALENDAR, PRECEDENCE, Expression, Operation, Text, spelled
from lrcli.text import plain_number

PERIODS = {"year": 365.25, "week": 7.0, "day": 1.0}  # in days, as dates are

Setting = float | str | tuple[float | str, ...] | tuple[tuple[float, ...], ...]


@dataclass(frozen=True)
class Power:
    """An expression raised to a whole power."""

    expression: str
    power: int
    label: str = field(default="", compare=False, repr=False)  # as written, if inside I(...)

    def __str__(self) -> str:
        base = parsed(self.expression)
        is_atom = not isinstance(base, Operation) or base.operator not in PRECEDENCE
        text = self.expression if is_atom else f"I({self.expression})"
        return self.label or (text if self.power == 1 else f"{text}^{self.power}")


@dataclass(frozen=True)
class Category:
    column: str  # or, if it is derived, the spelled expression
    is_derived: bool = field(default=False, repr=False)
    reference: str | None = field(default=None, compare=False, repr=False)  # if one was chosen

    @property
    def name(self) -> str:
        """As its coefficients spell it."""
        if not self.is_derived:
            return backticked(self.column)
        return str(Power(self.column, 1))

    @property
    def calendar_part(self) -> str | None:
        tree = parsed(self.column) if self.is_derived else None
        return tree.operator if isinstance(tree, Operation) and tree.operator in CALENDAR else None

    def __str__(self) -> str:
        inner = self.column if self.is_derived else self.name
        if self.reference is not None:
            return f"C({inner}, ref={spelled(Text(self.reference))})"
        return inner if self.calendar_part not in (None, "year") else f"C({inner})"


@dataclass(frozen=True)
class Basis:
    """A family of functions of some inputs. Its settings are complete once it is placed."""

    kind: str
    inputs: tuple[str, ...]
    settings: tuple[tuple[str, Setting], ...]
    is_placed: bool = field(default=False, compare=False, repr=False)

    def __str__(self) -> str:
        settings = (f"{name}={_spelled_setting(value)}" for name, value in self.settings)
        return f"{self.kind}({', '.join([*self.inputs, *settings])})"


Factor = Power | Category | Basis
Product = tuple[Factor, ...]


def _spelled_setting(value: Any) -> str:
    if isinstance(value, tuple):
        return f"[{', '.join(map(_spelled_setting, value))}]"
    return value if isinstance(value, str) else plain_number(value)


def power_of(expression: Expression, label: str = "") -> Power:
    """The factor for an expression, with a whole exponent split off."""
    if isinstance(expression, Operation) and expression.operator == "^":
        base, exponent = expression.operands
        if isinstance(exponent, float) and exponent.is_integer() and 1 <= exponent <= limits.POWER:
            return Power(spelled(base), int(exponent), label)
    return Power(spelled(expression), 1, label)


def multiplied(left: Product, right: Product) -> Product:
    """The interaction of two terms. As in R, x:x is x."""
    merged: dict[object, Factor] = {}
    for factor in dict.fromkeys(left + right):
        key = factor.expression if isinstance(factor, Power) else factor
        held = merged.get(key)
        if isinstance(held, Power) and isinstance(factor, Power):
            factor = Power(held.expression, held.power + factor.power)
        merged[key] = factor
    return tuple(merged.values())


def distinct(products: Iterable[Product]) -> list[Product]:
    """The first of each term, whatever the order of its factors."""
    first: dict[frozenset[Factor], Product] = {}
    for product in products:
        first.setdefault(frozenset(product), product)
    return list(first.values())


def check_term_count(count: int, what: str, fix: str) -> None:
    if count > limits.TERMS:
        size = f"{count:,}" if count < 10**15 else "over 10^15"
        raise UsageError(f"{what} makes {size} terms, past the limit of {limits.TERMS:,}. {fix}")


def monomials(inputs: Sequence[str], degree: int) -> list[Product]:
    """Every product of the inputs up to this degree, the lowest degrees first."""
    inputs = list(dict.fromkeys(inputs))
    check_term_count(
        math.comb(len(inputs) + degree, degree) - 1,
        f"A polynomial of degree {degree} in {len(inputs)} inputs",
        "Lower the degree, or name fewer inputs.",
    )
    return [
        tuple(Power(expression, power) for expression, power in Counter(chosen).items())
        for order in range(1, degree + 1)
        for chosen in itertools.combinations_with_replacement(inputs, order)
    ]


def expressions_in(products: Iterable[Product]) -> list[str]:
    """The arithmetic that these terms evaluate."""
    found: list[str] = []
    for factor in itertools.chain.from_iterable(products):
        if isinstance(factor, Power):
            found.append(factor.expression)
        elif isinstance(factor, Basis):
            found += factor.inputs
        elif factor.is_derived:
            found.append(factor.column)
    return list(dict.fromkeys(found))


def number_columns(products: Iterable[Product]) -> list[str]:
    return columns_in(*expressions_in(products))


def category_columns(products: Iterable[Product]) -> list[str]:
    return list(dict.fromkeys(category.column for category in categories_in(products)))


def categories_in(products: Iterable[Product]) -> list[Category]:
    return [factor for product in products for factor in product if isinstance(factor, Category)]
