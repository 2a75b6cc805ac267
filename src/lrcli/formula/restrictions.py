"""Reading linear restrictions on coefficients, such as `a = 0, b = 2*c`."""

import math
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

from lrcli.errors import UsageError
from lrcli.formula.expression import ExpressionParser
from lrcli.formula.names import unbackticked
from lrcli.formula.tokens import Tokens
from lrcli.formula.tree import Expression, Operation
from lrcli.text import quoted, suggestion

_CONSTANT = -1
_NOT_NAMES = re.compile(r"[-+*/(),=\s]|(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?(?![\w.])")
_WORD = re.compile(r"`(?:[^`]|``)+`(?:=[\w.]+)?|[^-+*/,=\s]+(?:=[^\W\d][\w.]*)?")

Form = dict[int, float]  # the weight of each coefficient, by position, and a constant


class Restriction(NamedTuple):
    weights: Form
    value: float


class UnknownName(UsageError):
    """The model has no such coefficient."""


def parse_restrictions(text: str, names: Mapping[str, Sequence[int]]) -> list[Restriction]:
    """A name may stand for several coefficients, and then can only be set to a number."""
    found, restrictions = list[str](), list[Restriction]()
    for part in _with_placeholders(text, names, found).split(","):
        sides = [_side(side, text) for side in re.split("==?", part)]
        for left, right in pairwise([*sides, 0.0][: max(len(sides), 2)]):
            if isinstance(left, str) and isinstance(right, float):
                restrictions += [
                    Restriction({at: 1.0}, right) for at in names[found[int(left[1:])]]
                ]
                continue
            form = _form(Operation("-", (left, right)), [names[name] for name in found], text)
            value = -form.pop(_CONSTANT, 0.0)
            if not any(form.values()):
                raise UsageError(f"The hypothesis {quoted(text)} has a part with no coefficient.")
            restrictions.append(Restriction(form, value + 0.0))
    return restrictions


def _with_placeholders(text: str, names: Mapping[str, object], found: list[str]) -> str:
    """Names such as g=b and x^2 hold operators, so the longest known one is taken first."""
    longest_first = sorted(names, key=len, reverse=True)
    pieces = []
    at = 0
    while at < len(text):
        starts = (n for n in longest_first if text.startswith(n, at))
        name = next((n for n in starts if not re.match(r"[\w.^:(]", text[at + len(n) :])), None)
        if name is None and (other := _NOT_NAMES.match(text, at)):
            pieces.append(other[0])
            at = other.end()
            continue
        word = name or _WORD.match(text, at)[0]  # type: ignore[index]
        alike = (n for n in names if n.casefold() == unbackticked(word).casefold())
        if (name := name or next(alike, None)) is None:
            hint = suggestion(word, (n for n in names if n != "intercept"))
            raise UnknownName(f"The model has no coefficient {quoted(word)}. {hint}")
        level = re.match(r"=[\w.]+", text[at + len(word) :])
        levels = [n for n in names if n.startswith(name + "=")]
        if (
            level
            and levels
            and (level[0] != "=0" or "=" in text[at + len(word) + 2 :].split(",")[0])
        ):
            word += level[0]
            raise UnknownName(
                f"The model has no coefficient {quoted(word)}; a reference level has none. "
                + suggestion(word, levels)
            )
        pieces.append(f" b{len(found)} ")
        found.append(name)
        at += len(word)
    return "".join(pieces)


def _side(side: str, text: str) -> Expression:
    try:
        tokens = Tokens(side)
        expression = ExpressionParser(tokens, None).sum()
        tokens.expect("")
    except UsageError:
        raise UsageError(
            f"Cannot read the hypothesis {quoted(text)}. Write it like 'a = 0, b = 2*c'."
        ) from None
    return expression


def _form(expression: Expression, positions: Sequence[Sequence[int]], text: str) -> Form:
    if isinstance(expression, float):
        return {_CONSTANT: expression}
    if isinstance(expression, str):
        first, *others = positions[int(expression[1:])]
        if others:
            raise UsageError(
                f"In the hypothesis {quoted(text)}, a term of several coefficients can only be "
                "set to 0. Name one of them, as in g=b."
            )
        return {first: 1.0}
    assert isinstance(expression, Operation)
    forms = [_form(operand, positions, text) for operand in expression.operands]
    numbers = [form[_CONSTANT] if form.keys() == {_CONSTANT} else None for form in forms]
    match expression.operator, numbers:
        case "negate", _:
            factors = [-1.0]
        case (("+" | "-") as sign, _):
            factors = [1.0, float(sign + "1")]
        case "*", [float(number), _]:
            factors = [0.0, number]
        case "*", [_, float(number)]:
            factors = [number, 0.0]
        case "/", [_, float(number)] if number:
            factors = [1 / number, 0.0]
        case _:
            raise UsageError(f"The hypothesis {quoted(text)} is not linear in the coefficients.")
    total: Form = defaultdict(float)
    for form, factor in zip(forms, factors):
        for at, weight in form.items() if factor else ():
            total[at] += weight * factor
    if not all(map(math.isfinite, total.values())):
        raise UsageError(f"The hypothesis {quoted(text)} has a number that is too large.")
    return dict(total) or {_CONSTANT: 0.0}
