"""The kinds of value that options take, each read from a flag's text or from Python's values.

A kind is a Literal, or a type annotated with the function that reads it. That function raises
ValueError with the reason.
"""

import json
import math
import os
import re
from collections.abc import Callable, Iterable, Mapping
from numbers import Integral, Real
from types import NoneType
from typing import Annotated, Any, Literal, NamedTuple, TypeVar, get_args, get_origin

from lrcli import limits
from lrcli.formula.names import unbackticked
from lrcli.formula.terms import PERIODS
from lrcli.formula.tree import Day

Value = TypeVar("Value")

_PIECE = re.compile(r"`[^`]*`|.", re.DOTALL)
_SWITCHES = dict.fromkeys(("true", "yes", "on", "y", "t", "1"), True) | dict.fromkeys(
    ("false", "no", "off", "n", "f", "0"), False
)


class InMemory(str):
    """In place of a path: the name of a DataFrame, which it carries."""

    frame: Any

    @staticmethod
    def of(name: str, frame: Any) -> "InMemory":
        own = InMemory(name)
        own.frame = frame
        return own


def value_of(kind: Any, value: Any) -> Any:
    if NoneType in get_args(kind):
        kind = get_args(kind)[0]
    if get_origin(kind) is Literal:
        return _one_of(value, *get_args(kind))
    read = _text if kind is str else _switch if kind is bool else get_args(kind)[-1]
    return read(value)


def _one_of(value: Any, *words: str) -> str:
    """In any case, so that HC1 is hc1."""
    if not isinstance(value, str) or value.lower() not in words:
        *others, last = map(repr, words)
        raise ValueError(f"it should be {', '.join(others)} or {last}")
    return value.lower()


def _text(value: Any) -> str:
    if not isinstance(value, str | Real):
        raise ValueError("it should be text")
    if re.search("[\ud800-\udfff]", text := str(value)):
        raise ValueError("it is not valid UTF-8")
    return text


def _cell(value: Any) -> str:
    """From Python, it may be a date or an interval too."""
    return _text(value if isinstance(value, Iterable) or value is None else str(value))


def _level(value: Any) -> str:
    return _name(_cell(value))


def _switch(value: Any) -> bool:
    if str(value).lower() not in _SWITCHES:
        raise ValueError("it should be true or false")
    return _SWITCHES[str(value).lower()]


def _number(value: Any) -> float:
    try:
        if math.isfinite(number := float(value)):
            return number
    except (TypeError, ValueError, OverflowError):
        pass
    raise ValueError("it should be a finite number")


def _positive(value: Any) -> float:
    if (number := _number(value)) <= 0:
        raise ValueError("it should be greater than 0")
    return number


def _not_negative(value: Any) -> float:
    if (number := _number(value)) < 0:
        raise ValueError("it should be 0 or more")
    return number


def _share(value: Any) -> float:
    if not 0 < (number := _number(value)) < 1:
        raise ValueError("it should be greater than 0 and less than 1")
    return number


def _share_or_count(value: Any) -> float:
    if (number := _number(value)) >= 2 and number.is_integer():
        return number
    if not 0 < number < 1:
        raise ValueError("it should be a share between 0 and 1, or a count of 2 rows or more")
    return number


def _whole(least: int, most: int = 10**15) -> Callable[[Any], int]:
    def read(value: Any) -> int:
        if not (number := _number(value)).is_integer():
            raise ValueError("it should be a whole number")
        if not least <= number <= most:
            bound = f"{least} or more" if number < least else f"at most {most:,}"
            raise ValueError(f"it should be {bound}")
        return int(number)

    return read


def _items(value: Any) -> list[Any]:
    """Commas inside backticks or brackets belong to the item."""
    if isinstance(value, Mapping):
        raise ValueError("it should be a list, and not a dict")
    if not isinstance(value, str):
        return list(value) if isinstance(value, Iterable) else [value]
    pieces, items, depth = _PIECE.findall(value), [""], 0
    is_balanced = pieces.count("(") == pieces.count(")")
    for piece in pieces:
        depth += (piece == "(") - (piece == ")")
        if piece == "," and not (depth > 0 and is_balanced):
            items.append("")
        else:
            items[-1] += piece
    return [item.strip() for item in items if item.strip()]


def _uses(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def _numbers(value: Any) -> list[Any]:
    items = _items(value.strip("[] ") if isinstance(value, str) else value)
    if not items:
        raise ValueError("it needs a number")
    return items


def _whole_numbers(value: Any) -> list[Any]:
    """Expand ranges such as 1..10."""
    numbers: list[Any] = []
    for item in _numbers(value):
        span = re.fullmatch(r"(\d+) *\.\. *(\d+)", str(item))
        if span and int(span[1]) > int(span[2]):
            raise ValueError("a range runs upwards, as in 1..10")
        numbers += (
            range(int(span[1]), int(span[2]) + 1)[: limits.CANDIDATES + 1] if span else [item]
        )
        if len(numbers) > limits.CANDIDATES:
            raise ValueError(f"the limit is {limits.CANDIDATES:,} candidates")
    return numbers


def _each(
    read: Callable[[Any], Value], split: Callable[[Any], list[Any]] = _numbers
) -> Callable[[Any], tuple[Value, ...]]:
    return lambda value: tuple(map(read, split(value)))


def _words_or_each(read: Callable[[Any], float], *words: str) -> Callable[[Any], Any]:
    def either(value: Any) -> Any:
        if not (isinstance(value, str) and value.isalpha()):
            return _each(read)(value)
        if value not in words:
            raise ValueError(f"it should be {', '.join(map(repr, words))} or numbers")
        return value

    return either


def _period(value: Any) -> float | str:
    return _one_of(value, *PERIODS) if str(value).isalpha() else _positive(value)


def _name(value: Any) -> str:
    name = _text(value)
    return unbackticked(name) if name.count("`") == 2 else name


def _path(value: Any) -> str:
    path = os.fspath(value) if isinstance(value, os.PathLike) else value
    if not isinstance(path, str | Real) or path == "" or "\0" in str(path):
        raise ValueError("it should be the path of a file")
    return str(path)


def _assignments(read: Callable[[Any], Value]) -> Callable[[Any], tuple[tuple[str, Value], ...]]:
    def pair(item: Any) -> tuple[str, str]:
        found = re.fullmatch(r"(`[^`]*`|[^=]+)=(.*)", str(item), re.DOTALL)
        if not found:
            raise ValueError("write it as COLUMN=VALUE")
        return found[1].strip(), found[2]

    def pairs(value: Any) -> tuple[tuple[str, Value], ...]:
        items = value.items() if isinstance(value, Mapping) else map(pair, _uses(value))
        return tuple((_text(name), read(given)) for name, given in items)

    return pairs


def _axis(value: Any) -> str:
    """From Python, a list stands for its items with commas between."""
    if isinstance(value, str) or not isinstance(value, Iterable):
        return _text(value)
    return ",".join('"' + str(item).replace('"', '""') + '"' for item in value)


def _rising(value: Any) -> tuple[float, ...]:
    bounds = _each(_number)(value)
    if len(bounds) != 2 or not 0 < bounds[1] - bounds[0] < float("inf"):
        raise ValueError("give two numbers, the lower first, as in 0,1")
    return bounds


class Days(tuple[float, ...]):
    """Numbers that were given as dates."""


def _axis_range(value: Any) -> tuple[float, ...]:
    ends = _numbers(value)
    days = [day.value for end in ends if (day := Day.of(str(end)))]
    return Days(_rising(days)) if len(days) == len(ends) else _rising(ends)


def _inches(value: Any) -> tuple[float, ...]:
    sides = _each(_number)(value.replace("x", ",") if isinstance(value, str) else value)
    if len(sides) != 2 or not 2 <= min(sides) <= max(sides) <= 40:
        raise ValueError("give a width and a height from 2 to 40 inches, as in 6,4")
    return sides


def _delimiter(value: Any) -> str:
    names = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";", "pipe": "|"}
    character = names.get(_text(value).lower(), _text(value))
    if len(character.encode()) != 1 or character in '"\r\n\0':
        raise ValueError("give one ASCII character, tab or space")
    return character


def _encoding(value: Any) -> str:
    try:
        "a".encode(name := _text(value))
    except LookupError:
        raise ValueError("no such encoding; try cp1252, latin-1 or utf-16") from None
    return name


def _fold_count(value: Any) -> int | str:
    if str(value) == "loo":
        return "loo"
    if not str(value).isdecimal() or int(value) == 1 or int(value) > limits.FOLDS:
        raise ValueError(f"give 2 to {limits.FOLDS} folds, loo, or 0 for none")
    return int(value)


class Centers(NamedTuple):
    """Either counts of centres to place, or the positions of one set."""

    counts: tuple[int, ...] = ()
    positions: tuple[Any, ...] = ()


def _nested_floats(value: Any, depth: int = 2) -> Any:
    if isinstance(value, Iterable) and not isinstance(value, str) and depth:
        return tuple(_nested_floats(item, depth - 1) for item in value)
    return float(value)


def _centers(value: Any) -> Centers:
    try:
        if isinstance(value, str) and value.lstrip().startswith("["):
            value = json.loads(re.sub(r"(?<!\d)\.", "0.", value))
        if isinstance(value, Integral | str | range):
            return Centers(counts=tuple(int(str(count)) for count in _whole_numbers(value)))
        return Centers(positions=_nested_floats(list(value)))
    except (TypeError, ValueError, RecursionError):
        raise ValueError("give counts such as 9 or 3..9, or positions such as [1,2,3]") from None


Positive = Annotated[float, _positive]
NotNegative = Annotated[float, _not_negative]
Share = Annotated[float, _share]
ShareOrCount = Annotated[float, _share_or_count]
Count = Annotated[int, _whole(1)]
Whole = Annotated[int, _whole(0)]
Seed = Annotated[int, _whole(0, 2**32 - 1)]
Threads = Annotated[int, _whole(1, 1024)]
Lags = Annotated[int, _whole(0, limits.LAGS)]
Path = Annotated[str, _path]
Paths = Annotated[tuple[str, ...], _each(_path, _uses)]
Texts = Annotated[tuple[str, ...], _each(_text, _uses)]
Periods = Annotated[tuple[float | str, ...], _each(_period)]
Names = Annotated[tuple[str, ...], _each(_name, _items)]
Numbers = Annotated[tuple[float, ...], _each(_number)]
Shares = Annotated[tuple[float, ...], _each(_share)]
Positives = Annotated[tuple[float, ...], _each(_positive)]
Counts = Annotated[tuple[int, ...], _each(_whole(1), _whole_numbers)]
Degrees = Annotated[tuple[int, ...], _each(_whole(0, limits.POWER), _whole_numbers)]
Rates = Annotated[tuple[float, ...] | Literal["auto"], _words_or_each(_positive, "auto")]
Strengths = Annotated[tuple[float, ...] | Literal["auto"], _words_or_each(_not_negative, "auto")]
Start = Annotated[
    tuple[float, ...] | Literal["zeros", "ones"], _words_or_each(_number, "zeros", "ones")
]
Stars = Annotated[tuple[float, ...] | Literal["none"], _words_or_each(_share, "none")]
Decimals = Annotated[int, _whole(0, 15)]
Range = Annotated[tuple[float, ...], _rising]
AxisRange = Annotated[tuple[float, ...], _axis_range]
Inches = Annotated[tuple[float, ...], _inches]
Orders = Annotated[tuple[tuple[str, tuple[str, ...]], ...], _assignments(_each(_level, _items))]
Assignments = Annotated[tuple[tuple[str, str], ...], _assignments(_cell)]
Axes = Annotated[tuple[tuple[str, str], ...], _assignments(_axis)]
Delimiter = Annotated[str, _delimiter]
Encoding = Annotated[str, _encoding]
FoldCount = Annotated[int | Literal["loo"], _fold_count]
CenterChoice = Annotated[Centers, _centers]
Format = Literal["table", "json", "csv", "markdown"]
ReportFormat = Literal["table", "json", "csv", "markdown", "latex", "html"]
Scale = Literal["none", "minmax", "standard"]
