"""Settling how each column is read, looking past the head where the head cannot tell."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial

from lrcli.design.frame import Frame, Variable
from lrcli.errors import DataError
from lrcli.io.cells.profile import Profile, profile_of
from lrcli.io.reader import Request
from lrcli.io.table import Table
from lrcli.notes import Notes
from lrcli.spec.groups import Reading
from lrcli.text import listed, quoted
from lrcli.workflows.passes import Passes


@dataclass
class _Telling:
    """For each column, the first block that settles it, else the first with any value."""

    profiles: dict[str, Profile]

    def merge(self, later: "_Telling") -> "_Telling":
        for name, profile in later.profiles.items():
            held = self.profiles[name]
            is_better = profile.is_settled and profile.kind == held.kind
            if held.kind == "empty" or (not held.is_settled and is_better):
                self.profiles[name] = profile
        return self

    def is_complete(self) -> bool:
        return all(profile.is_settled for profile in self.profiles.values())


def _telling(names: Sequence[str], reading: Reading, frame: Frame) -> _Telling | None:
    columns = zip(names, frame.text.columns)
    return _Telling({name: profile_of(cells, reading) for name, cells in columns})


def look_ahead(table: Table, names: Iterable[str], passes: Passes) -> None:
    """Read on for columns that are empty in the head, or whose dates could go either way."""
    unsettled = [name for name in dict.fromkeys(names) if not table.profile(name).is_settled]
    if unsettled and not table.is_all_head:
        function = partial(_telling, unsettled, table.reading)
        found = passes.reduce(
            table, Request(kept=unsettled), function, "Finding types", _Telling.is_complete
        )
        for name, profile in found.profiles.items() if found else ():
            table.settle(name, profile)


def numeric_variable(table: Table, name: str, known_date_format: str | None = None) -> Variable:
    """A column of numbers or dates, spelt as this table spells it."""
    profile = table.profile(name)
    if profile.kind != "date":
        return Variable(name, "number", profile.unit)
    formats = profile.date_formats
    if len(formats) > 1 and known_date_format not in formats:
        raise DataError(
            f"{table.name}, column {quoted(name)}: dates such as {quoted(profile.example)} could "
            f"be day-first or month-first. Give --date-format {formats[0]} or {formats[1]}."
        )
    return Variable(name, "date", date_format=known_date_format if len(formats) > 1 else formats[0])


def note_spellings(table: Table, variables: Iterable[Variable], notes: Notes) -> None:
    """Say which columns were read as something other than they look."""
    source = table.head_sources[0]
    columns = defaultdict(list)
    for variable in variables:
        name = variable.name
        if name not in table.columns:
            continue
        profile = table.profile(name)
        if variable.kind == "date":
            columns["Read dates as days since 1970-01-01 (--date-format)"].append(
                f"{name} ({variable.date_format})"
            )
        elif variable.kind == "number":
            if source.decimal_marks[source.columns.position(name)] == ",":
                columns["Read with a decimal comma (--decimal)"].append(name)
            if profile.groups_thousands:
                columns["Read with thousands marks (--decimal)"].append(name)
            if variable.unit:
                columns["Read as numbers, less a unit (--categorical)"].append(
                    f"{name} ({variable.unit})"
                )
        elif variable.kind == "category" and profile.kind == "codes":
            columns["Read as codes, for their leading zeros (I(COL) reads numbers)"].append(name)
    notes.add(*(f"{how}: {listed(names, 12)}." for how, names in columns.items()))
