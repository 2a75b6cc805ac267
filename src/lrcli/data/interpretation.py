"""How a table is read: its columns' types and its rows of data. The one place that confirms them.

The head proposes. The first pass works under that proposal and reports its findings, from which
`confirm` decides. Where they leave a doubt, a pass of its own settles it.
"""

import itertools
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from lrcli.data import parsing
from lrcli.data.codes import check_codes
from lrcli.data.columns import Columns
from lrcli.data.filtering import Filter, kept
from lrcli.data.parsing import Findings, Work, scan_of
from lrcli.data.runner import Runner, Scan, merged
from lrcli.data.sifting import Sifter
from lrcli.data.totals.labels import Totals
from lrcli.data.totals.ledger import MOST_COLUMNS
from lrcli.data.totals.search import with_finds
from lrcli.design.frame import Variable, place_name
from lrcli.errors import LrcliError, NoRows, UsageError, WorkersError
from lrcli.formula.expression import parsed
from lrcli.formula.tree import uses
from lrcli.io.cells.evidence import Evidence
from lrcli.io.reader import Request, want_for
from lrcli.io.source import LEVELS, TEXT, Want
from lrcli.io.table import Table
from lrcli.notes import Notes
from lrcli.text import listed, quoted, visible

_SPLIT_DECIMAL = re.compile(r"(?<![-\d.])(?:-\d+,\d\d?|\d+,00?|99+,9)(?![\d.])")
_LEFTMOST_LABELS, _TEXT_LABELS = 2, 3  # the columns in which totals are looked for
_FEWEST_KEPT = 20  # rows that can propose how the rest are read
_SIFTED_COLUMNS = 2 * MOST_COLUMNS


class Misread(Exception):
    """The reading that a pass was made under may not stand."""


class Interpretation:
    columns: Columns
    sifter: Sifter
    filter: Filter | None
    _all_rows: Columns  # for the filter, where `columns` knows only the rows that it keeps

    def __init__(
        self,
        table: Table,
        runner: Runner,
        expected: Sequence[Variable],
        constants: Mapping[str, str],
    ) -> None:
        self.table, self._runner = table, runner
        self._expected, self._constants = expected, constants
        self.is_confirmed = False
        self._consulted: dict[str, None] = {}  # through every proposal
        self.has_sought_totals = table.reading.keep_totals
        self._read_head(Totals(spared=frozenset(level for v in expected for level in v.levels)))
        if table.is_all_head:
            self.seek_totals()

    def request(
        self,
        variables: Sequence[Variable] = (),
        identified: Sequence[str] = (),
        extras: Iterable[str] = (),
    ) -> Request:
        """Beside what it asks for, every pass reads the columns that tell which rows are data."""
        table = self.table
        variables = [v for v in variables if not v.is_derived]
        extras = [*table.columns.distinct[:_LEFTMOST_LABELS], *self.sifter.totals.columns, *extras]
        return Request(
            table.reading,
            table.origins,
            variables,
            {name: self.columns.peek(name) for name in [*(v.name for v in variables), *identified]},
            self.columns.by_file or {},
            {name: self._want(name) for name in extras if name not in self._constants}
            | (self.filter.wants if self.filter else {}),
            identified,
            constants=self._constants,
        )

    def scan(
        self, step: str, request: Request, work: Work, finish: Callable[..., Any] | None = None
    ) -> Scan:
        """Of the rows that the filter keeps."""
        work = partial(self.filter.before, work) if self.filter else work
        return scan_of(step, request, self.sifter, work, finish)

    def on_head(self, scan: Scan) -> list[Any]:
        results: list[Any] = []
        for source, group in itertools.groupby(self.table.head, lambda piece: piece.source):
            pieces = list(group)
            with np.errstate(all="ignore"):
                results += map(scan.reader_for(source, pieces[0].files[0]), pieces)
        return results

    def confirm(self, findings: Findings, numeric: Sequence[Variable]) -> None:
        """Accept the reading, or change it and raise Misread."""
        if self.finds_totals(findings):
            raise Misread
        if self.filter:
            changed = self._all_rows.learn(findings.log.filter_census.evidence)
            if self._settle_filter([], findings.log.delimiters) or changed:
                self._propose()
                raise Misread
            self.check_filter(findings.rows)
        changed = self.columns.learn(findings.census.evidence)
        stale = self.columns.under_floor([v.name for v in numeric], findings.ranges.lows)
        if self.take_census(stale, findings.log.delimiters) or changed:
            self._update_sifter()
            raise Misread
        self.is_confirmed = True

    def recheck(self, names: Sequence[str]) -> bool:
        """For columns whose bad cells were passed over. True if the reading changes."""
        unproven = [name for name in names if name in self.columns.unproven]
        if changed := bool(unproven) and (self.seek_totals() or self.take_census(unproven)):
            self.is_confirmed = False
        return changed

    def learn_levels(self, findings: Findings) -> None:
        """After a pass whose results have left, and so cannot be made again."""
        self._all_rows.learn(findings.log.filter_census.evidence)

    def check_filter(self, rows: int) -> None:
        """Refuse one that names a level which no row has, or keeps no row."""
        faults = self._filter_faults(rows)
        if faults and not (rows and self._expected):  # new data need not have every level
            self.is_confirmed = True
            raise NoRows(faults[0])

    def _filter_faults(self, rows: int) -> list[str]:
        if not self.filter:
            return []
        faults = [
            f"--where: {fault}"
            for name, _, levels in uses(parsed(self.filter.condition))
            if levels and (fault := self._all_rows.absent_level(name, levels))
        ]
        nothing = f"--where keeps no row of {self.table.name}: {visible(self.filter.condition)}"
        return faults if rows else [*faults, f"{nothing} is never true."]

    def _settle_filter(self, names: Sequence[str], delimiters: Iterable[str] = ()) -> bool:
        scan = partial(scan_of, "Reading types")
        changed = self._take_census(
            self._all_rows,
            lambda request, work: scan(request, self.sifter, work),
            names,
            delimiters,
        )
        self.filter = Filter.of(self.table.reading.where, self._all_rows)
        return changed

    def reconsider(self, error: LrcliError) -> bool:
        """Look at the whole table after a fault. True if the reading, or the advice, changes."""
        unproven = self.columns.unproven
        has_unknowns = any(self.columns.peek(name).kind == "empty" for name in unproven)
        is_beside_the_point = isinstance(error, WorkersError) or (
            isinstance(error, UsageError) and not has_unknowns
        )
        if self.is_confirmed or is_beside_the_point:
            return False
        if self.filter and self._settle_filter(self._all_rows.unproven):
            self._propose()
            return True
        advice = self.columns.advice
        return self.seek_totals() or self.take_census(unproven) or self.columns.advice != advice

    def take_census(self, names: Sequence[str], delimiters: Iterable[str] = ()) -> bool:
        """Gather these columns' evidence from every row. True if the reading changes."""
        scan = partial(self.scan, "Reading types")
        if changed := self._take_census(self.columns, scan, names, delimiters):
            self._update_sifter()
        return changed

    def _take_census(
        self,
        columns: Columns,
        scan: Callable[[Request, Work], Scan],
        names: Sequence[str],
        delimiters: Iterable[str],
    ) -> bool:
        def census(names: Sequence[str], work: Callable[..., Any]) -> Any:
            request = self.request()
            request = replace(request, extras={**request.extras, **dict.fromkeys(names, TEXT)})
            return self._runner.reduce(self.table, scan(request, partial(work, names)))

        changed = False
        if names:
            found = census(names, parsing.census)
            nothing = {name: Evidence() for name in names}
            changed = columns.learn(nothing | (found.evidence if found else {}))
        if columns.may_differ_by_file(delimiters):
            spelt = [n for n in columns.consulted if columns.peek(n).kind in ("number", "date")]
            joined, self.table.joins_files = self.table.joins_files, False
            found = census(
                [*dict.fromkeys([*self._columns_of("number"), *spelt])], parsing.file_census
            )
            differs = columns.learn_by_file(*(found or ({}, {})))
            self.table.joins_files, changed = not differs and joined, changed or differs
        return changed

    def finds_totals(self, findings: Findings) -> bool:
        cells = findings.rows * len(self.table.columns.names)
        return findings.hints.suggest_totals(cells, *findings.ranges[:2]) and self.seek_totals()

    def seek_totals(self) -> bool:
        """Search the whole table, once for each reading. True if rows are found."""
        if self.has_sought_totals:
            return False
        before = self.sifter.totals
        names = self._columns_of("number")[:MOST_COLUMNS]
        request = replace(self.request([Variable(name, "number") for name in names]), lenient=names)
        may_find_more = bool(names)
        while may_find_more:
            scan = scan_of("Looking for totals", request, self.sifter, parsing.ledger)
            is_at_hand = self.table.is_all_head
            ledger = (
                merged(self.on_head(scan)) if is_at_hand else self._runner.reduce(self.table, scan)
            )
            found, may_find_more = (
                with_finds(self.sifter.totals, ledger) if ledger else (self.sifter.totals, False)
            )
            self.sifter = replace(self.sifter, totals=found)
        if has_found := self.sifter.totals != before:  # they were evidence, and must not be
            self._read_head(self.sifter.totals)
        self.has_sought_totals = True
        return has_found

    def notes(self, findings: Findings, variables: Sequence[Variable], stops: bool) -> Notes:
        """What there is to say of the reading. If it `stops`, a code for missing is refused."""
        notes, table = Notes(), self.table
        findings.log.add_to(notes, table)
        variables = [variable for variable in variables if not variable.is_derived]
        notes.add(*self.columns.spellings(variables))
        if self.filter:
            notes.add(
                *self._all_rows.spellings(
                    v
                    for v in self.filter.request.variables
                    if v.name not in {own.name for own in variables}
                )
            )
        for name in (mark.rpartition("=")[0] for mark in table.reading.na):
            if re.fullmatch(r"\w.*", name) and name not in table.columns and not self._expected:
                notes.warn(f"--na names no column: {table.columns.absence(name)}")
        split = _SPLIT_DECIMAL.search(",".join(table.reading.na))
        if split and any(self.columns.peek(v.name).mark == "," for v in variables):
            raise UsageError(
                f"--na {split[0]} may be one value, since the table has decimal commas. For one, "
                f"write {split[0].replace(',', '.')}; for two, {split[0]}.0."
            )
        for fault in self._filter_faults(findings.rows):
            notes.warn(fault)
        if doubted := self.sifter.totals.doubted:
            notes.warn(
                f"Rows marked {listed((quoted(label) for _, label in doubted), 5)} are read as "
                "data, since their numbers are not the sums of others (first at "
                f"{place_name(table.origins, doubted[0][0])}). If they are summaries, remove them; "
                "if not, --keep-totals silences this."
            )
        numeric = [variable for variable in variables if not variable.has_levels]
        check_codes(
            findings.ends,
            findings.ranges,
            numeric,
            table.origins,
            table.reading.not_na,
            notes,
            stops,
        )
        return notes

    def _read_head(self, found: Totals) -> None:
        table, names = self.table, self.table.columns
        self.sifter = Sifter(table.origins, "".join(names.names[:1]), None, found)
        request = Request(table.reading, table.origins, extras=dict.fromkeys(names.distinct, TEXT))
        head = self.on_head(scan_of("", request, self.sifter, parsing.data_cells))
        self.is_empty = table.is_all_head and not any(map(len, head))
        self._head, self._all_rows = head, Columns(table, head)
        self._propose()

    def _propose(self) -> None:
        """From the head's kept rows. If a longer table has few there, from all of the head's."""
        table, head, self.filter = self.table, self._head, None
        self.kept_head = head
        if table.reading.where and not self.is_empty:
            self.filter = Filter.of(table.reading.where, self._all_rows)
            with np.errstate(all="ignore"):
                own = self.kept_head = [
                    cells.where(kept(self.filter.truths(piece, cells, is_strict=False)))
                    for piece, cells in zip(table.head, head)
                ]
            head = own if table.is_all_head or sum(map(len, own)) >= _FEWEST_KEPT else head
        self.columns = Columns(table, head, self._expected, self._constants)
        self.columns.consulted = self._consulted
        self._update_sifter()

    def _columns_of(self, *kinds: str) -> list[str]:
        names = (
            n for n in self.table.columns.distinct[:_SIFTED_COLUMNS] if n not in self._constants
        )
        return [name for name in names if self.columns.peek(name).kind in kinds]

    def _update_sifter(self) -> None:
        """New types may show other totals."""
        found, keeps_totals = self.sifter.totals, self.table.reading.keep_totals
        labels = [
            *self.table.columns.distinct[:_LEFTMOST_LABELS],
            *self._columns_of("text", "codes")[:_TEXT_LABELS],
            *(name for name, _ in found.families),
        ]
        found = replace(found, columns=() if keeps_totals else tuple(dict.fromkeys(labels)))
        numeric = frozenset(self._columns_of("number", "date"))
        self.sifter = replace(self.sifter, numeric=numeric, totals=found)
        self.has_sought_totals = keeps_totals

    def _want(self, name: str) -> Want:
        profile = self.columns.peek(name)
        repeats = profile.kind in ("text", "codes", "empty") and not profile.is_label
        return LEVELS if repeats else want_for(profile)
