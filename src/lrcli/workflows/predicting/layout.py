"""Which columns predict writes, in what order, and under what headings."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

from lrcli.errors import UsageError
from lrcli.formula.names import ColumnNames
from lrcli.notes import Notes
from lrcli.spec.commands import PredictSpec
from lrcli.text import listed, quoted

Column = TypeVar("Column")


@dataclass(frozen=True)
class Layout:
    """A block holds the kept columns, then the numbers, then the note."""

    kept: list[str]
    numbers: int
    picks: Sequence[int]  # among those
    headings: list[str]

    @staticmethod
    def of(
        spec: PredictSpec, inputs: list[tuple[str, str]], outputs: list[str], notes: Notes
    ) -> "Layout":
        """`inputs` are the table's names and headings, and `outputs` the names of the numbers."""
        if spec.columns:
            names = [name for name, _ in inputs]
            if hidden := [name for name in names if name in (*outputs, "note")]:
                notes.add(
                    f"In --columns, these are the new ones, and not the input's: {listed(hidden)}."
                )
            return _chosen(spec.columns, names, outputs, notes)
        if spec.keep is not None:
            available = ColumnNames([name for name, _ in inputs], "The data")
            asked = () if spec.keep == ("none",) else spec.keep
            inputs = [inputs[available.position(name)] for name in asked]
        headings = [heading for _, heading in inputs]
        headings += _unlike(headings, [*outputs, "note"], notes)
        return Layout([name for name, _ in inputs], len(outputs), range(len(headings)), headings)

    def picked(self, columns: Sequence[Column]) -> list[Column]:
        return [columns[at] for at in self.picks]

    @property
    def are_numbers(self) -> list[bool]:
        return self.picked([False] * len(self.kept) + [True] * self.numbers + [False])

    @property
    def are_notes(self) -> list[bool]:
        return self.picked([False] * (len(self.kept) + self.numbers) + [True])


def _unlike(headings: Sequence[str], names: Sequence[str], notes: Notes) -> list[str]:
    taken, unique = {heading.casefold() for heading in headings}, []
    for name in names:
        choices = itertools.chain([name], (f"{name}_{number}" for number in itertools.count(2)))
        unique.append(next(choice for choice in choices if choice.casefold() not in taken))
    if renamed := [new for old, new in zip(names, unique) if new != old]:
        notes.add(f"The input has such columns already, so the new ones are {listed(renamed)}.")
    return unique


def _advice_on_logs(name: str, numbers: Sequence[str]) -> str:
    """If this is the column whose log the model predicts."""
    unlogged = f"prediction_{name}"
    advice = f"prediction is a log. For {name} itself, give {name}={unlogged}."
    return advice if unlogged in numbers else ""


def _chosen(items: Sequence[str], inputs: list[str], numbers: list[str], notes: Notes) -> Layout:
    outputs = [*numbers, "note"]
    known = ColumnNames(outputs + [name for name in inputs if name not in outputs], "The output")
    pairs = [("", "", item) if item in known else item.rpartition("=") for item in items]
    for heading, _, name in pairs:
        if not heading and name not in known and (advice := _advice_on_logs(name, numbers)):
            raise UsageError(f"The output has no column {quoted(name)}, and {advice}")
        if name.strip() == "prediction" and (advice := _advice_on_logs(heading.strip(), numbers)):
            notes.warn(f"In --columns, {advice}")
    names = [known.resolve(name.strip()) for _, _, name in pairs]
    headings = [heading.strip() or name for (heading, _, _), name in zip(pairs, names)]
    if len(set(headings)) < len(headings):
        raise UsageError("--columns gives two columns one heading. Rename one, as in NEW=OLD.")
    kept = [name for name in dict.fromkeys(names) if name not in outputs]
    return Layout(kept, len(numbers), [[*kept, *outputs].index(name) for name in names], headings)
