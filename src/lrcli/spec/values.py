"""The kinds of value that options take, each read from a flag's text or from a list."""

import json
import os
import re
from collections.abc import Iterable, Mapping
from numbers import Integral
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import AfterValidator, BeforeValidator, Field, PlainValidator

from lrcli import limits
from lrcli.formula.names import unbackticked

# Commas inside backticks or brackets belong to the item.
_ITEM = re.compile(r"(?:`[^`]*`|\([^()]*\)|[^,])+")


def _items(value: Any) -> Any:
    if isinstance(value, str):
        return [item.strip() for item in _ITEM.findall(value) if item.strip()]
    return list(value) if isinstance(value, Iterable) else [value]


def _names(value: Any) -> Any:
    names = _items(value)
    return [
        unbackticked(name) if isinstance(name, str) and name.count("`") == 2 else name
        for name in names
    ]


def _numbers(value: Any) -> Any:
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


def _word_or_numbers(value: Any) -> Any:
    is_word = isinstance(value, str) and value.isalpha()
    return value if is_word else _numbers(value)


def _path(value: Any) -> Any:
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _paths(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def _assignments(value: Any) -> list[tuple[Any, Any]]:
    if isinstance(value, Mapping):
        return list(value.items())
    pairs = []
    for item in _paths(value):
        found = re.fullmatch(r"(`[^`]*`|[^=]+)=(.*)", str(item), re.DOTALL)
        if not found:
            raise ValueError("write it as COLUMN=VALUE")
        pairs.append((found[1].strip(), found[2]))
    return pairs


def _rising(bounds: tuple[float, ...]) -> tuple[float, ...]:
    if len(bounds) != 2 or not 0 < bounds[1] - bounds[0] < float("inf"):
        raise ValueError("give two numbers, the lower first, as in 0,1")
    return bounds


def _delimiter(text: str) -> str:
    names = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";", "pipe": "|"}
    character = names.get(text.lower(), text)
    if len(character.encode(errors="replace")) != 1 or character in '"\r\n\0':
        raise ValueError("give one ASCII character, tab or space")
    return character


def _encoding(name: str) -> str:
    try:
        "a".encode(name)
    except LookupError:
        raise ValueError("no such encoding; try cp1252, latin-1 or utf-16") from None
    return name


def _folds(value: Any) -> int | str:
    if value == "loo":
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


Number = Annotated[float, Field(allow_inf_nan=False)]
Positive = Annotated[Number, Field(gt=0)]
NotNegative = Annotated[Number, Field(ge=0)]
Share = Annotated[Number, Field(gt=0, lt=1)]
Count = Annotated[int, Field(ge=1, le=10**15)]
Whole = Annotated[int, Field(ge=0, le=10**15)]
Seed = Annotated[int, Field(ge=0, lt=2**32)]
Threads = Annotated[int, Field(ge=1, le=1024)]
Lags = Annotated[int, Field(ge=0, le=limits.LAGS)]

Path = Annotated[str, BeforeValidator(_path), Field(min_length=1, pattern=r"^[^\x00]*$")]
Paths = Annotated[tuple[Path, ...], BeforeValidator(_paths)]
Names = Annotated[tuple[str, ...], BeforeValidator(_names)]
Numbers = Annotated[tuple[Number, ...], BeforeValidator(_numbers)]
Positives = Annotated[tuple[Positive, ...], BeforeValidator(_numbers)]
Counts = Annotated[tuple[Count, ...], BeforeValidator(_whole_numbers)]
Degrees = Annotated[
    tuple[Annotated[int, Field(ge=0, le=limits.POWER)], ...], BeforeValidator(_whole_numbers)
]
Rates = Annotated[tuple[Positive, ...] | Literal["auto"], BeforeValidator(_word_or_numbers)]
Strengths = Annotated[tuple[NotNegative, ...] | Literal["auto"], BeforeValidator(_word_or_numbers)]
Start = Annotated[tuple[Number, ...] | Literal["zeros", "ones"], BeforeValidator(_word_or_numbers)]
Range = Annotated[Numbers, AfterValidator(_rising)]
Orders = Annotated[tuple[tuple[str, Names], ...], BeforeValidator(_assignments)]
Cells = Annotated[tuple[tuple[str, str], ...], BeforeValidator(_assignments)]
Delimiter = Annotated[str, AfterValidator(_delimiter)]
Encoding = Annotated[str, AfterValidator(_encoding)]
Folds = Annotated[int | Literal["loo"], PlainValidator(_folds)]
CenterChoice = Annotated[Centers, PlainValidator(_centers)]
Format = Literal["table", "json", "csv", "markdown"]
Scale = Literal["none", "minmax", "standard"]
