"""How each column is read: proposed by the head, and decided by the whole table."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from lrcli import limits
from lrcli.core.arrays import Floats
from lrcli.design.frame import Variable
from lrcli.design.levels import level_key
from lrcli.formula.names import ColumnNames, Kind, backticked
from lrcli.io import arrow
from lrcli.io.cells import dates
from lrcli.io.cells.evidence import Evidence
from lrcli.io.cells.forms import GAP
from lrcli.io.cells.numbers import CLOCK_UNIT, MISSING_MARKS, RACE_UNIT
from lrcli.io.cells.profile import Context, Profile, as_spelt_in_file, profile_of
from lrcli.io.source import Cells
from lrcli.io.table import Table
from lrcli.text import listed, quoted, suggestion

_IDENTIFIERS = re.compile(r"(?i)|id|rownames|row_?(?:id|number)|unnamed: 0")
_INDEXES = ("index", "row")  # which may as well name a measure
_FEW_FILES = 100  # each is checked for a date order of its own


@dataclass
class Census:
    """Evidence by column; or by file and column."""

    evidence: dict[Any, Evidence]

    def merge(self, later: "Census") -> "Census":
        for key, more in later.evidence.items():
            own = self.evidence.get(key)
            self.evidence[key] = own.merge(more) if own else more
        return self


def _mark_shown(evidence: Evidence) -> str | None:
    marks = evidence.marks
    is_numeric = 2 * evidence.count("number") > evidence.present
    return max(".,", key=marks.__getitem__) if marks and is_numeric else None


class Columns:
    def __init__(
        self,
        table: Table,
        head: Sequence[Cells],
        expected: Iterable[Variable] = (),
        constants: Mapping[str, str] = {},
    ) -> None:
        self.table, self._head, self._constants = table, head, constants
        # A column that a model reads both ways has its levels as they stand.
        self._expected = {v.name: v for v in sorted(expected, key=lambda v: not v.has_levels)}
        self._evidence: dict[str, Evidence] = {}
        self._whole: set[str] = set()  # columns whose evidence is of every row
        self._profiles: dict[str, Profile] = {}
        self._marks: dict[str, str | None] | None = None
        self._counted: set[str] = set()  # those that `is_counter` judged by their values
        self._asked: set[str] = set()  # whether they are labels
        self._identified: set[str] = set()
        self.consulted: dict[str, None] = {}  # the columns that some decision rests on
        self.by_file: dict[int, dict[str, Profile]] | None = None

    def profile(self, name: str) -> Profile:
        if name not in self._constants:
            self.table.columns.position(name)
            self.consulted[name] = None
        return self.peek(name)

    def peek(self, name: str) -> Profile:
        """The profile, for a use that need not be confirmed."""
        if name not in self._profiles:
            self._profiles[name] = profile_of(self.evidence(name), self._context(name))
        return self._profiles[name]

    def typed_names(self, ordinals: Collection[str] = ()) -> ColumnNames:
        """The table's names, which tell an expression what each column holds."""

        def kind_of(name: str) -> Kind | None:
            profile = self.profile(name)
            if name in ordinals or profile.kind == "codes":
                return "text" if name not in ordinals and self.evidence(name).words else "codes"
            if profile.kind in ("number", "date", "text"):
                return "boolean" if profile.is_boolean else profile.kind
            return None

        return ColumnNames(self.table.columns.names, self.table.columns.source, kind_of)

    def expect(self, variable: Variable) -> None:
        """Read the column as this, whatever most of its cells are."""
        self._expected[variable.name] = variable
        self._profiles.pop(variable.name, None)

    def absent_level(self, name: str, levels: Iterable[str]) -> str | None:
        """A message on the first of these levels that no row has, if every level is known."""
        evidence = self.evidence(name)
        cells = evidence.words | evidence.numbers
        if name in self.unproven or len(cells) > limits.LEVELS or self.peek(name).kind == "number":
            return None
        keys = set(map(level_key, cells))
        for level in (v for v in levels if level_key(v) not in keys):
            if level in MISSING_MARKS and not self.peek(name).keeps_na:
                return f"{quoted(level)} means missing. Ask for missing({backticked(name)})."
            if level != "NA":
                hint = suggestion(level, sorted(cells)) if cells else ""
                return f"Column {quoted(name)} has no level {quoted(level)}. {hint}".strip()
        return None

    def is_counter(self, name: str) -> bool:
        """Whether the column only numbers or identifies the rows."""
        first = self.table.first
        given = first.given_names[self.table.columns.position(name)]
        if not first.has_header or not (_IDENTIFIERS.fullmatch(given) or given.lower() in _INDEXES):
            return False
        if self.profile(name).kind not in ("number", "codes") or not self.evidence(name).is_whole:
            return False
        self._counted.add(name)
        evidence = self.evidence(name)
        can_be_distinct = 0 <= evidence.low <= evidence.present <= evidence.high - evidence.low + 1
        return can_be_distinct or given.lower() not in _INDEXES

    def is_label(self, name: str) -> bool:
        self._asked.add(name)
        return self.profile(name).is_label

    def consult_for_identities(self, name: str) -> None:
        """Text tells rows apart whatever else it is, so later rows cannot change how it is read."""
        if name not in self._constants:
            self.table.columns.position(name)
        if self.peek(name).kind != "text" or self.peek(name).keeps_na:
            self.profile(name)
            self._identified.add(name)

    def level_order(self, name: str) -> tuple[str, ...]:
        return self.table.first.level_order(self.table.columns.position(name))

    def evidence(self, name: str) -> Evidence:
        if name not in self._evidence:
            self._evidence[name] = self._head_evidence(name)
        return self._evidence[name]

    def _head_evidence(self, name: str) -> Evidence:
        if name in self._constants:
            return Evidence.of(
                arrow.from_strings([self._constants[name]]), self.table.reading, name
            )
        name = self.table.columns.resolve(name)
        by_type = defaultdict(list)
        for cells in self._head:
            if name in cells.columns:
                by_type[cells.columns[name].type].append(cells.columns[name])
        evidence = Evidence()
        for parts in by_type.values():
            evidence.merge(
                Evidence.of(arrow.single(pa.chunked_array(parts)), self.table.reading, name)
            )
        return evidence

    def _context(self, name: str) -> Context:
        table, first = self.table, self.table.first
        if name in self._constants:
            return Context(name, table.reading, set, expected=self._expected.get(name))
        declared = first.declared_kind(table.columns.position(name))
        other_marks = partial(self._other_marks, name)
        return Context(
            name,
            table.reading,
            other_marks,
            first.delimiter == ";",
            declared,
            self._expected.get(name),
        )

    def _may_show_mark(self, name: str) -> bool:
        """A glance at the bytes spares a wide table of whole numbers most of its evidence."""
        columns = [cells.columns[name] for cells in self._head if name in cells.columns]
        if name in self._evidence or any(column.type != pa.string() for column in columns):
            return True
        return any(re.search(rb"[.,\x80-\xff]", arrow.text_bytes(column)) for column in columns)

    def _other_marks(self, name: str) -> set[str]:
        if self._marks is None:
            names = [other for other in self.table.columns.distinct if other not in self._constants]
            telling = filter(self._may_show_mark, names)
            self._marks = {
                other: mark for other in telling if (mark := _mark_shown(self.evidence(other)))
            }
        return {mark for other, mark in self._marks.items() if other != name and mark}

    @property
    def unproven(self) -> list[str]:
        """The consulted columns of which only the head is known."""
        return [] if self.table.is_all_head else [n for n in self.consulted if n not in self._whole]

    @property
    def open(self) -> list[str]:
        """Those that a later cell could change, though it reads without fault."""
        return [name for name in self.unproven if self.peek(name).is_open or name in self._counted]

    def under_floor(self, names: Sequence[str], lows: Floats) -> list[str]:
        """Of these, the columns with lower numbers than the head led to expect."""
        floors = {name: self.peek(name).floor or -np.inf for name in self.unproven}
        return [name for name, low in zip(names, lows) if low < floors.get(name, -np.inf)]

    def learn(self, evidence: Mapping[str, Evidence]) -> bool:
        """Take these columns' evidence from the whole table. True if the reading changes."""
        if not evidence:
            return False
        gapless = {name for name, found in evidence.items() if not found.forms[GAP]}
        before = self._decisions(gapless)
        for name, found in evidence.items():
            self._evidence[name] = found
            self._whole.add(name)
        self._profiles, self._marks = {}, None
        return self._decisions(gapless) != before

    @property
    def advice(self) -> list[tuple[str, str]]:
        return [(self.peek(name).advice, self.peek(name).doubt) for name in self.consulted]

    def _decisions(self, gapless: set[str]) -> list[object]:
        profiles = {name: self.peek(name) for name in self.consulted}
        for name in gapless & profiles.keys():  # no cell is NA, so what it would mean is no matter
            profiles[name] = replace(profiles[name], keeps_na=False)
        return [
            profiles,
            {name: profiles[name].is_label for name in self._asked},
            {name: profiles[name].has_exact_floats for name in self._identified},
            {name: self.is_counter(name) for name in list(self._counted)},
        ]

    def may_differ_by_file(self, delimiters: Iterable[str] = ()) -> bool:
        if self.by_file is not None or len(self.table.files) == 1:
            return False
        profiles = [self.peek(name) for name in self.consulted]
        could_swap = len(self.table.files) <= _FEW_FILES and any(
            map(dates.could_swap, (p.date_format for p in profiles))
        )
        return (
            len(set(delimiters)) > 1 or could_swap or any(p.is_mixed or p.doubt for p in profiles)
        )

    def learn_by_file(
        self, evidence: Mapping[tuple[int, str], Evidence], delimiters: Mapping[int, str]
    ) -> bool:
        """Give each file its own spellings. True if any differs from the table's."""
        self.by_file = defaultdict(dict)
        # Files that agree in all that they show are one table, cut in pieces.
        has_dialects = len(set(delimiters.values())) > 1 or any(
            self.peek(name).is_mixed for _, name in evidence
        )
        marks: dict[int, dict[str, str | None]] = defaultdict(dict)
        for (file, name), own in evidence.items():
            marks[file][name] = _mark_shown(own)
        for (file, name), own in evidence.items():
            pooled = self.peek(name)
            if pooled.kind == "number" and not has_dialects:
                continue
            others = {mark for other, mark in marks[file].items() if mark and other != name}
            context = Context(
                name,
                self.table.reading,
                others.copy,
                delimiters.get(file) == ";",
                None,
                self._expected.get(name),
            )
            if (found := as_spelt_in_file(pooled, own, context)) != pooled:
                self.by_file[file][name] = found
        return bool(self.by_file)

    def spellings(self, variables: Iterable[Variable]) -> list[str]:
        """Notes on the columns that were read as something other than they look."""
        columns = defaultdict(list)
        for variable in (v for v in variables if v.name not in self._constants):
            name = variable.name
            profiles = [
                self.peek(name),
                *(own[name] for own in (self.by_file or {}).values() if name in own),
            ]
            profile = profiles[0]
            if variable.kind == "date":
                formats = listed(dict.fromkeys(filter(None, (p.date_format for p in profiles))))
                last = profile.last_year
                years = f", {last - 99} to {last}" if last != dates.LAST_SHORT_YEAR else ""
                columns["Read dates as days since 1970-01-01 (--date-format)"].append(
                    f"{name} ({formats}{years})"
                )
            elif variable.kind == "number":
                if any(each.mark == "," for each in profiles):
                    columns["Read with a decimal comma (--decimal)"].append(name)
                if profile.groups_thousands:
                    columns["Read with thousands marks (--decimal)"].append(name)
                if profile.unit == CLOCK_UNIT:
                    columns["Read times as numbers, so 1:30 is 1.5 (--categorical)"].append(name)
                elif profile.unit == RACE_UNIT:
                    columns["Read times as hours, with 59:30 as minutes and seconds"].append(name)
                elif profile.unit:
                    columns["Read as numbers, less a unit (--categorical)"].append(
                        f"{name} ({profile.unit})"
                    )
            elif variable.kind == "category" and profile.kind == "codes":
                columns[
                    "Read as codes, for leading zeros or a type of text (I(COL) reads numbers)"
                ].append(name)
        return [f"{how}: {listed(names, 12)}." for how, names in columns.items()]
