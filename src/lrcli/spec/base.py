"""The base of every Spec, and how a field describes its flag."""

from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple, Self

from lrcli.errors import UsageError
from lrcli.spec.values import value_of
from lrcli.text import quoted, suggestion

Rivals = tuple[tuple[str, str], ...]  # pairs of options that cannot be given together


class Flag(NamedTuple):
    """An option's default, and how it appears on the command line."""

    default: Any
    group: str
    metavar: str
    help: str
    short: str = ""
    positional: bool = False
    repeats: bool = False  # each use gives one more item
    lists: bool = False  # each use gives more items, separated by commas
    is_path: bool = False

    def __get__(self, spec: object, owner: type) -> Any:
        return self.default


def flag(default: Any, group: str, metavar: str, help: str, **traits: Any) -> Any:
    """A Spec field. An empty `metavar` makes a switch."""
    return Flag(default, group, metavar, help, **traits)


def long_name(field: str) -> str:
    return "--" + field.replace("_", "-")


class Spec:
    """Validated options. Subclasses declare the fields; an instance holds those that were given."""

    rivals: ClassVar[Rivals] = ()

    def __init__(self, **values: Any) -> None:
        vars(self).update(values)

    def __setattr__(self, name: str, value: Any) -> None:
        raise AttributeError("A Spec is frozen: use `replaced`.")

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and vars(other) == vars(self)

    def replaced(self, **values: Any) -> Self:
        return type(self)(**vars(self) | values)

    @classmethod
    def flags(cls) -> dict[str, Flag]:
        members = (item for base in cls.__mro__[::-1] for item in vars(base).items())
        return {name: member for name, member in members if isinstance(member, Flag)}

    @classmethod
    def field_named(cls, key: str) -> str:
        name, flags = key.replace("-", "_"), cls.flags()
        if name not in flags:
            known = (long_name(field)[2:] for field in flags)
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
        values = {name: cls._validated(name, value) for name, value in options.items()}
        for first, second in cls.rivals:
            if values.get(first, False) is not False and values.get(second, False) is not False:
                raise UsageError(f"Give {long_name(first)} or {long_name(second)}, not both.")
        spec = cls(**values)
        spec.check()
        return spec

    @classmethod
    def _validated(cls, name: str, value: Any) -> Any:
        owner = next(base for base in cls.__mro__ if name in vars(base))
        try:
            return value_of(owner.__annotations__[name], value)
        except ValueError as reason:
            message = f"{long_name(name)} cannot be {quoted(str(value))}: {reason}."
            raise UsageError(message) from None

    def check(self) -> None:
        """Refuse options that make no sense together."""

    def given(self, *names: str) -> list[str]:
        """The flags, among these, that the user set."""
        return [long_name(name) for name in names if name in vars(self)]
