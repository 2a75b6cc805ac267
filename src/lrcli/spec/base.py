"""The base of every Spec, and how a field describes its flag."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from lrcli.errors import UsageError
from lrcli.text import quoted, suggestion


@dataclass(frozen=True)
class Flag:
    """How a field appears on the command line."""

    group: str
    metavar: str
    help: str
    short: str = ""
    positional: bool = False
    repeats: bool = False  # each use gives one more item
    lists: bool = False  # each use gives more items, separated by commas
    is_path: bool = False


def flag(default: Any, group: str, metavar: str, help: str, **traits: Any) -> Any:
    """A Spec field. An empty `metavar` makes a switch."""
    field = Field(default)
    field.metadata.append(Flag(group, metavar, help, **traits))
    return field


def long_name(field: str) -> str:
    return "--" + field.replace("_", "-")


class Spec(BaseModel):
    """Validated options. Subclasses hold the fields, their defaults and their help."""

    model_config = ConfigDict(
        frozen=True, defer_build=True, coerce_numbers_to_str=True, protected_namespaces=()
    )
    rivals: ClassVar[tuple[tuple[str, str], ...]] = ()  # options that cannot be given together

    @classmethod
    def flags(cls) -> dict[str, Flag]:
        return {
            name: next(item for item in field.metadata if isinstance(item, Flag))
            for name, field in cls.model_fields.items()
        }

    @classmethod
    def field_named(cls, key: str) -> str:
        name = key.replace("-", "_")
        if name not in cls.model_fields:
            known = (long_name(field)[2:] for field in cls.model_fields)
            raise UsageError(f"Unknown option {quoted(key)}. {suggestion(key, known)}")
        return name

    @classmethod
    def build(cls, given: Mapping[str, Any], config: Mapping[str, Any] | None = None) -> Self:
        """Lay the options given over a config's, and validate them once."""
        options = {cls.field_named(key): value for key, value in given.items() if value is not None}
        for name, value in options.items():
            if isinstance(value, bool) and cls.flags()[name].metavar:
                raise UsageError(f"{long_name(name)} cannot be {value}: it takes a value.")
        overruled = {
            b
            for pair in cls.rivals
            for a, b in (pair, pair[::-1])
            if options.get(a, False) is not False
        }
        options = {k: v for k, v in (config or {}).items() if k not in overruled} | options
        for first, second in cls.rivals:
            if options.get(first, False) is not False and options.get(second, False) is not False:
                raise UsageError(f"Give {long_name(first)} or {long_name(second)}, not both.")
        try:
            spec = cls.model_validate(options)
        except ValidationError as error:
            raise UsageError(_first_fault(error, options)) from None
        spec.check()
        return spec

    def check(self) -> None:
        """Refuse options that make no sense together."""

    def given(self, *names: str) -> list[str]:
        """The flags, among these, that the user set."""
        return [long_name(name) for name in names if name in self.model_fields_set]


def _first_fault(error: ValidationError, options: Mapping[str, Any]) -> str:
    faults = error.errors()
    name = str(faults[0]["loc"][0])
    # A word-or-numbers option fails once as each; the fault that fits what was typed is kept.
    fault = next(
        (f for f in faults if f["loc"][0] == name and f["type"] != "tuple_type"), faults[0]
    )
    reason = fault["msg"].removeprefix("Value error, ").replace("Input should", "it should")
    return f"{long_name(name)} cannot be {quoted(str(options[name]))}: {reason}."
