"""Reading linear restrictions on coefficients, such as `a = 0, b = 2*c`."""

import math
import operator
import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from itertools import chain, pairwise
from typing import NamedTuple

from lrcli.errors import UsageError
from lrcli.formula.expression import ExpressionParser
from lrcli.formula.names import unbackticked
from lrcli.formula.tokens import Tokens
from lrcli.formula.tree import Expression, Operation, spelled
from lrcli.text import quoted, suggestion, visible

_CONSTANT = -1
_NOT_NAMES = re.compile(r"[-+*/(),=\s]|(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?(?![\w.])")
_WORD = re.compile(r"`(?:[^`]|``)+`(?:=[\w.]+)?|[^-+*/,=\s][^-+*/,=<>\s]*(?:=[^\W\d][\w.]*)?")

_PATTERN = re.compile(r"[^\W\d](?:[\w.:]|=-?)*\*(?=\s*(?:,|=|$))")
_PLACE = r"(\d{4}-\d\d-\d\d|-?\d+(?:\.\d+)?)"  # of a level among others: a date or a number
_BOUND = re.compile(rf"\s*([<>]=?)\s*{_PLACE}")
_LOWER_BOUND = re.compile(rf"{_PLACE}\s*(<=?)\s*(?=\S)")
_NUMBERED = re.compile(rf"(?<![<>=!])={_PLACE}(?::|$)")
_TESTS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
Form = dict[int, float]  # the weight of each coefficient, by position, and a constant


class Restriction(NamedTuple):
    weights: Form
    value: float


class UnknownName(UsageError):
    """The model has no such coefficient."""

    def __init__(self, message: str, name: str = "") -> None:
        super().__init__(message)
        self.name = name


def parse_restrictions(
    text: str, names: Mapping[str, Sequence[int]], references: Collection[int] = ()
) -> list[Restriction]:
    """A name may stand for several coefficients, and then can only be set to 0.

    Such a name passes over the `references`, which are held at zero.
    """
    spelt, found = _with_placeholders(text, names)
    found = [own if len(own) == 1 else [at for at in own if at not in references] for own in found]
    restrictions = list[Restriction]()
    for part in spelt.split(","):
        sides = [_side(side, text) for side in re.split("==?", part)]
        for left, right in pairwise([*sides, 0.0][: max(len(sides), 2)]):
            if isinstance(left, str) and right == 0:
                restrictions += [Restriction({at: 1.0}, 0.0) for at in found[int(left[1:])]]
                continue
            form = _form(Operation("-", (left, right)), found, text)
            value = -form.pop(_CONSTANT, 0.0)
            if not any(form.values()):
                raise UsageError(f"The hypothesis {quoted(text)} has a part with no coefficient.")
            restrictions.append(Restriction(form, value + 0.0))
    return restrictions


def _with_placeholders(
    text: str, names: Mapping[str, Sequence[int]]
) -> tuple[str, list[Sequence[int]]]:
    """The text with b0, b1, ... for its names, and the coefficients that each stands for."""
    pieces, found, rest = list[str](), list[Sequence[int]](), text
    # Names such as g=b and x^2 hold operators, so the longest known one is taken first.
    longest_first = sorted(names, key=len, reverse=True)

    def name_starting(rest: str) -> str | None:
        starts = (name for name in longest_first if rest.startswith(name))
        return next((n for n in starts if not re.match(r"[\w.^:(]", rest[len(n) :])), None)

    while rest:
        lower = _LOWER_BOUND.match(rest)
        rest = rest[lower.end() :] if lower else rest
        name = name_starting(rest) or name_starting(rest := respelt(rest))
        if name is None and not lower and (other := _NOT_NAMES.match(rest)):
            pieces.append(other[0])
            rest = rest[other.end() :]
            continue
        positions, length = _named(rest, name, names)
        if lower:
            positions = _levels_within(positions, lower[2].replace("<", ">"), lower[1], names)
        pieces.append(f" b{len(found)} ")
        found.append(positions)
        rest = rest[length:]
    return "".join(pieces), found


def respelt(text: str) -> str:
    """With any call at its start spelt as the table of coefficients has it, less any ref=."""
    if crossed := re.match(r"[\w.]+:", text):
        return crossed[0] + respelt(text[crossed.end() :])
    if not re.match(r"\w+\(", text):
        return text
    parser = ExpressionParser(tokens := Tokens(text), None)
    try:
        if text.startswith(("I(", "C(")):
            tokens.index = 2
            call = f"{text[0]}({spelled(parser.expression())})"
            while tokens.peek().text not in (")", ""):
                tokens.take()
            tokens.expect(")")
        else:
            call = spelled(parser.atom())
    except UsageError:
        return text
    rest = text[tokens.peek(-1).start + 1 :]
    return f"{call}:{respelt(rest[1:])}" if rest.startswith(":") else call + rest


def _named(
    text: str, name: str | None, names: Mapping[str, Sequence[int]]
) -> tuple[Sequence[int], int]:
    """The coefficients that the start of the text names, and how much of it does."""
    word = name or (found[0] if (found := _WORD.match(text)) else text[0])
    if pattern := _PATTERN.match(text):
        word = pattern[0]
        matches = (at for own, at in names.items() if own.startswith(word[:-1]))
        if positions := sorted(set(chain(*matches))):
            return positions, len(word)
    alike = (own for own in names if own.casefold() == unbackticked(word).casefold())
    if (name := name or next(alike, None)) is None:
        hint = suggestion(word, (own for own in names if own != "intercept"))
        raise UnknownName(f"The model has no coefficient {quoted(word)}. {hint}", word)
    rest = text[len(word) :]
    if bound := _BOUND.match(rest):
        if _NUMBERED.search(name):
            raise UsageError(f"Tests are two-sided: write {visible(name)} = {bound[2]}.")
        return _levels_within(names[name], bound[1], bound[2], names), len(word) + bound.end()
    level, levels = re.match(r"=[\w.]+", rest), [n for n in names if n.startswith(name + "=")]
    if level and levels and (level[0] != "=0" or "=" in rest[2:].split(",")[0]):
        word += level[0]
        hint = suggestion(word, levels)
        raise UnknownName(
            f"The model has no coefficient {quoted(word)}; a reference level has none. {hint}", word
        )
    return names[name], len(word)


def _levels_within(
    own: Sequence[int], comparison: str, bound: str, names: Mapping[str, Sequence[int]]
) -> list[int]:
    """Of the coefficients of a term with numbered levels, as in treated:year < 2018."""
    found = {at[0]: level[1] for name, at in names.items() if (level := _NUMBERED.search(name))}
    test, is_date = _TESTS[comparison], "-" in bound[1:]
    alike = [at for at in own if at in found and ("-" in found[at][1:]) == is_date]
    value = str if is_date else float
    if within := [at for at in alike if test(value(found[at]), value(bound))]:
        return within
    raise UnknownName(
        f"The term has no numbered level {comparison} {bound}. Tests are two-sided, so a "
        "coefficient is compared with =."
    )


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
