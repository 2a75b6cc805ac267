"""Matching the names that users type to a table's columns."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Literal

from lrcli.errors import DataError, UsageError
from lrcli.text import listed, quoted, suggestion

Kind = Literal["number", "date", "text", "codes", "boolean"]

_PLAIN_NAME = re.compile(r"[^\W\d][\w.]*")


def backticked(name: str) -> str:
    """The name as a formula spells it."""
    if _PLAIN_NAME.fullmatch(name) and name != "pi":
        return name
    return "`" + name.replace("`", "``") + "`"


def unbackticked(text: str) -> str:
    if len(text) > 2 and text[0] == text[-1] == "`":
        return text[1:-1].replace("``", "`")
    return text


def _folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).strip().casefold()


def _unhashed(name: str) -> str:
    return _folded(unbackticked(name)).removeprefix("#").strip() or name


def _unknown(name: str) -> None:
    """The kind of a column that nothing is known of."""


class ColumnNames:
    """A table's columns, found whatever their case and outer spaces."""

    def __init__(
        self, names: Sequence[str], source: str, kind_of: Callable[[str], Kind | None] = _unknown
    ) -> None:
        self.names = list(names)
        self.source = source
        self.kind_of = kind_of
        self._positions: dict[str, list[int]] = defaultdict(list)
        for position, name in enumerate(names):
            self._positions[_folded(name)].append(position)

    @cached_property
    def distinct(self) -> list[str]:
        """The names that belong to one column each."""
        return [name for name in self.names if len(self.matches(name)) == 1]

    def __contains__(self, name: str) -> bool:
        return bool(self.matches(name))

    def matches(self, name: str) -> list[int]:
        """Where the name stands: exactly as spelt if it does, else in any case."""
        alike = self._positions.get(_folded(name)) or self._positions.get(
            _folded(unbackticked(name)), []
        )
        # A # before the first name may be part of it, or only mark the header as a comment.
        if not alike and self.names and _unhashed(name) == _unhashed(self.names[0]):
            return [0]
        exact = [at for at in alike if self.names[at] in (name.strip(), unbackticked(name))]
        return exact or alike

    def position(self, name: str) -> int:
        found = self.matches(name)
        if not found:
            raise UsageError(self.absence(name))
        if len(found) > 1:
            raise DataError(
                f"{self.source} has {len(found)} columns named {quoted(name)} (columns "
                f"{listed(str(at + 1) for at in found)}). Rename one, or --exclude them."
            )
        return found[0]

    def resolve(self, name: str) -> str:
        """The table's own spelling of the name."""
        return self.names[self.position(name)]

    def absence(self, name: str) -> str:
        return f"{self.source} has no column {quoted(name)}. {suggestion(name, self.names)}"
