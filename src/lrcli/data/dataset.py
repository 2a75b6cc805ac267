"""The Dataset: the one owner of a table, its reading, the rule for its rows, and the runner.

The head proposes a reading. The first pass does its own work under that proposal and also reports
its findings, from which `_confirm` decides. Where the whole table says otherwise, the job that
`settled` runs starts again.
"""

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from lrcli.data import parsing, totals
from lrcli.data.codes import check_codes
from lrcli.data.columns import Columns
from lrcli.data.parsed_copy import ParsedCopy
from lrcli.data.parsing import Findings, Parsed, scan_of
from lrcli.data.rows import RowRule, Rows, every_row
from lrcli.data.runner import Merged, Result, Runner, Scan, Sums, merged
from lrcli.data.sifting import Sifter
from lrcli.data.totals import Totals
from lrcli.design.frame import Frame, Variable, joined, place_name
from lrcli.errors import DataError, LrcliError, UsageError, WorkersError
from lrcli.io.cells.evidence import Evidence
from lrcli.io.reader import Request, want_for
from lrcli.io.source import LEVELS, TEXT, Want
from lrcli.io.table import Piece, Table
from lrcli.notes import Notes
from lrcli.spec.groups import Reading
from lrcli.text import listed, quoted

Pick = Callable[[Rows], Rows]
_LEFTMOST_LABELS, _TEXT_LABELS = 2, 3  # the columns in which totals are looked for


class _Misread(Exception):
    """The whole table has changed the reading that a pass was made under."""


class Dataset:
    def __init__(
        self,
        data: Any,
        reading: Reading,
        runner: Runner,
        expected: Sequence[Variable] = (),
        constants: Mapping[str, str] = {},
    ) -> None:
        """For new data, `expected` is what a model saved, and `constants` override columns."""
        self.table, self.runner = Table(data, reading), runner
        self.name, self.names = self.table.name, self.table.columns
        self.rule = RowRule()
        self.notes = Notes()  # on the reading, once it is confirmed
        self.totals_rows, self.later_columns = 0, list[str]()
        self._expected, self._constants = expected, constants
        self._is_confirmed = self._expects_more = self._has_read = False
        self._has_sought_totals = reading.keep_totals
        self._copy: ParsedCopy | None = None
        self._read_head(Totals(spared=frozenset(level for v in expected for level in v.levels)))
        if self.table.is_all_head:
            self._seek_totals()

    def close(self) -> None:
        if self._copy:
            self._copy.close()
        self._copy = None

    def settled(self, job: Callable[[], Result]) -> Result:
        """The job's result under the reading that the whole table gives.

        A fault is believed only then, since a misread column or a row of totals may cause it.
        """
        while True:
            try:
                return job()
            except _Misread:
                pass
            except LrcliError as error:
                if not self._reconsider(error):
                    raise
            self.close()

    def expect_more_passes(self) -> None:
        """Have the next pass keep its parsed columns for those after it."""
        self._expects_more = self.runner.is_local and not self.table.first.is_in_memory

    def reduce(
        self, function: Callable[[Rows], Merged | None], step: str, pick: Pick | None = None
    ) -> Merged | None:
        """The function's results for each block, merged. It gets the training rows, or the pick."""
        if self.runner.is_local:
            return merged(self.stream(function, step, pick))
        self._check_unchanged()
        found = self.runner.reduce(
            self.table, self._scan(step, _Finish(function, pick or self.rule.training))
        )
        self._confirm(found and found.findings)
        return found and found.result

    def stream(
        self, function: Callable[[Rows], Result], step: str, pick: Pick | None = None
    ) -> Iterator[Result]:
        """The function's result for each block, in order, on this machine."""
        finish = _Finish(function, pick or self.rule.training)
        if self._copy and self._copy.is_whole and self._is_confirmed:
            yield from self.runner.replay(self._copy, finish.of_frame, step)
            return
        self._check_unchanged()
        if self._expects_more and not self._copy:
            self._copy = ParsedCopy()
        scan, findings = self._scan(step, replace(finish, copy=self._copy)), None
        for outcome in self.runner.stream(self.table.pieces(scan.names), scan):
            findings = merged([findings, outcome.findings])
            yield outcome.result
        self._confirm(findings)

    def count(self) -> int:
        """The rows of the table, held out or not. Other passes are sure to follow."""
        self.expect_more_passes()
        found = self.reduce(_count, "Counting rows", every_row)
        return found.values if found else 0

    def head(self) -> Rows:
        """The training rows of the head."""
        scan = self._scan("", None, watches=False)
        frames = [parsed.frame for parsed in self._on_head(scan)]
        if not frames:
            raise DataError(f"{self.name} has no rows of data.")
        return self.rule.training(Rows.of(joined(frames), 0))

    def records(
        self, function: Callable[[Parsed], Result], step: str, **passing: Any
    ) -> Iterator[Result]:
        """The function's result for each block of all records, totals and empty ones included.

        Results leave as they come, so when the reading changes, the pass goes on from where it was.
        """
        findings, last_place = None, -1
        if self.columns.open or self.columns.may_differ_by_file():
            self._take_census(self.columns.open)
        while True:
            request = replace(self._request(), every_record=True, **passing)
            work = partial(parsing.parsed, [])
            scan = scan_of(
                step,
                request,
                self._sifter,
                work,
                partial(_finish_record, function, self._has_sought_totals),
            )
            pieces = (
                piece for piece in self.table.pieces(scan.names) if piece.first_place > last_place
            )
            try:
                for place, outcome in self.runner.stream(pieces, scan):
                    findings, last_place = (
                        merged([findings, outcome.findings]),
                        max(place, last_place),
                    )
                    yield outcome.result
                break
            except _Misread:
                self._seek_totals()
            except LrcliError as error:
                before = self._request().profiles
                if not self._reconsider(error) or (findings and self._respelt(before)):
                    raise
        if findings:
            if findings.hints.suggest_totals(*self._size(findings)) and self._seek_totals():
                self.notes.warn(
                    "Some rows look like totals of the others, and were predicted all the same."
                )
            self._take_notes(findings, stops=False)

    def _respelt(self, before: Mapping[str, Any]) -> bool:
        """Whether cells that have already been read would now read otherwise."""
        now = self._request().profiles
        pairs = [
            (getattr(old, key), getattr(now[name], key))
            for name, old in before.items()
            for key in ("mark", "date_format")
        ]
        is_by_file = bool(self.columns.by_file)
        return any(old is not None and old != new for old, new in pairs) and not is_by_file

    def _read_head(self, found: Totals) -> None:
        table = self.table
        self._sifter = Sifter(
            table.origins, self.names.names[0] if self.names.names else "", None, found
        )
        request = Request(
            table.reading, table.origins, extras=dict.fromkeys(self.names.distinct, TEXT)
        )
        head = self._on_head(scan_of("", request, self._sifter, parsing.data_cells))
        self.is_empty = table.is_all_head and not any(map(len, head))
        self.columns = Columns(table, head, self._expected, self._constants)
        self._update_sifter()

    def _on_head(self, scan: Scan) -> list[Any]:
        results: list[Any] = []
        for source, pieces in itertools.groupby(self.table.head, lambda piece: piece.source):
            own: list[Piece] = list(pieces)
            results += map(scan.reader_for(source, own[0].files[0]), own)
        return results

    def _kinds(self) -> dict[str, str]:
        names = (
            name
            for name in self.names.distinct[: totals.MOST_COLUMNS * 2]
            if name not in self._constants
        )
        return {name: self.columns.peek(name).kind for name in names}

    def _update_sifter(self) -> None:
        kinds, found = self._kinds(), self._sifter.totals
        texts = [name for name, kind in kinds.items() if kind in ("text", "codes")]
        labels = [
            *list(kinds)[:_LEFTMOST_LABELS],
            *texts[:_TEXT_LABELS],
            *(name for name, _ in found.families),
        ]
        found = replace(
            found, columns=() if self.table.reading.keep_totals else tuple(dict.fromkeys(labels))
        )
        numeric = frozenset(name for name, kind in kinds.items() if kind in ("number", "date"))
        self._sifter = replace(self._sifter, numeric=numeric, totals=found)

    def _want(self, name: str) -> Want:
        profile = self.columns.peek(name)
        repeats = profile.kind in ("text", "codes", "empty") and not profile.is_label
        return LEVELS if repeats else want_for(profile)

    def _request(
        self, variables: Iterable[Variable] | None = None, extras: Iterable[str] = ()
    ) -> Request:
        """Every pass reads the columns that tell which rows are data."""
        variables = list(self.rule.variables if variables is None else variables)
        sifted_by = [*self.names.distinct[:_LEFTMOST_LABELS], *self._sifter.totals.columns]
        return Request(
            self.table.reading,
            self.table.origins,
            variables,
            {variable.name: self.columns.peek(variable.name) for variable in variables},
            self.columns.by_file or {},
            {
                name: self._want(name)
                for name in [*sifted_by, *extras]
                if name not in self._constants
            },
            constants=self._constants,
        )

    def _scan(self, step: str, finish: "_Finish | None", watches: bool = True) -> Scan:
        watched = self.columns.open if watches and not self._is_confirmed else None
        request = self._request(extras=watched or ())
        return scan_of(step, request, self._sifter, partial(parsing.parsed, watched), finish)

    def _check_unchanged(self) -> None:
        if self._has_read and not self.table.is_all_head:
            self.table.check_unchanged()
        self._has_read = True

    def _confirm(self, findings: Findings | None) -> None:
        """The one place where a reading is accepted."""
        if self._is_confirmed:
            self._check_unchanged()
            return
        if findings:
            if findings.hints.suggest_totals(*self._size(findings)) and self._seek_totals():
                raise _Misread
            columns, rows = self.columns, {v.name: at for at, v in enumerate(self._numeric)}
            changed = columns.learn(findings.census.evidence)
            changed |= self._take_census(
                columns.out_of_bounds(rows, findings.ranges), findings.log.delimiters
            )
            if changed:
                self._reading_changed()
                raise _Misread
        self._is_confirmed = True
        if findings:
            self._take_notes(findings, stops=True)

    @property
    def _numeric(self) -> list[Variable]:
        return [variable for variable in self.rule.variables if not variable.has_levels]

    def _size(self, findings: Findings) -> tuple[int, Any, Any]:
        return findings.rows * len(self.names.names), findings.ranges.lows, findings.ranges.highs

    def _reconsider(self, error: LrcliError) -> bool:
        """Look at the whole table after a fault. True if the reading, or the advice, changes."""
        if self._is_confirmed or isinstance(error, WorkersError):
            return False
        unproven = self.columns.unproven
        if isinstance(error, UsageError) and all(
            self.columns.peek(n).kind != "empty" for n in unproven
        ):
            return False
        if self._seek_totals():
            return True
        advice = self.columns.advice
        if changed := self._take_census(unproven):
            self._reading_changed()
        return changed or self.columns.advice != advice

    def _reading_changed(self) -> None:
        self._has_sought_totals = self.table.reading.keep_totals
        self._update_sifter()

    def _take_census(self, names: Sequence[str], delimiters: Iterable[str] = ()) -> bool:
        """Gather these columns' evidence from every row. True if the reading changes."""
        columns, changed = self.columns, False
        if names:
            found = self._survey(names, parsing.census)
            changed = columns.learn(
                {name: Evidence() for name in names} | (found.evidence if found else {})
            )
        if columns.may_differ_by_file(delimiters):
            names = [n for n, kind in self._kinds().items() if kind == "number"]
            names += [n for n in columns.consulted if columns.peek(n).kind in ("number", "date")]
            self.table.joins_files = False
            found = self._survey(list(dict.fromkeys(names)), parsing.file_census)
            differs = (
                columns.learn_by_file(found.census.evidence, found.delimiters) if found else False
            )
            self.table.joins_files = not differs
            changed |= differs
        return changed

    def _survey(self, names: Sequence[str], work: Any) -> Any:
        request = self._request(())
        request = replace(request, extras={**request.extras, **dict.fromkeys(names, TEXT)})
        self._check_unchanged()
        return self.runner.reduce(
            self.table, scan_of("Reading types", request, self._sifter, partial(work, names))
        )

    def _seek_totals(self) -> bool:
        """Search the whole table, once for each reading. True if rows are found."""
        if self._has_sought_totals:
            return False
        self._has_sought_totals, before, again = True, self._sifter.totals, True
        names = [name for name, kind in self._kinds().items() if kind == "number"][
            : totals.MOST_COLUMNS
        ]
        while names and again:
            request = replace(
                self._request(Variable(name, "number") for name in names), lenient=names
            )
            scan = scan_of("Looking for totals", request, self._sifter, parsing.ledger)
            if self.table.is_all_head:
                with np.errstate(all="ignore"):
                    ledger = merged(self._on_head(scan))
            else:
                ledger = self.runner.reduce(self.table, scan)
            if ledger is None:
                break
            found, again = totals.with_finds(self._sifter.totals, ledger)
            self._sifter = replace(self._sifter, totals=found)
        if self._sifter.totals == before:
            return False
        consulted = self.columns.consulted
        self._read_head(self._sifter.totals)
        self.columns.consulted = consulted
        return True

    def _take_notes(self, findings: Findings, stops: bool) -> None:
        table, self.totals_rows = self.table, findings.log.totals.count
        self.later_columns = [name for name in findings.log.columns if name not in self.names]
        findings.log.add_to(self.notes, table)
        self.notes.add(*self.columns.spellings(self.rule.variables))
        if doubted := self._sifter.totals.doubted:
            labels = listed((quoted(label) for _, label in doubted), 5)
            self.notes.warn(
                f"Rows marked {labels} are read as data, since their numbers are not the sums of "
                f"others (first at {place_name(table.origins, doubted[0][0])}). If they are "
                "summaries, remove them; if not, --keep-totals silences this."
            )
        check_codes(
            findings.ends,
            findings.ranges,
            self._numeric,
            table.origins,
            table.reading.not_na,
            self.notes,
            stops,
        )


@dataclass
class _Outcome:
    findings: Findings | None
    result: Any

    def merge(self, later: "_Outcome") -> "_Outcome":
        return _Outcome(
            merged([self.findings, later.findings]), merged([self.result, later.result])
        )


@dataclass(frozen=True)
class _Finish:
    function: Callable[[Rows], Any]
    pick: Pick
    copy: ParsedCopy | None = None

    def __call__(self, parsed: Parsed, first_row: int) -> _Outcome:
        if self.copy:
            self.copy.add(first_row, parsed.frame)
        return _Outcome(parsed.findings, self.of_frame(parsed.frame, first_row))

    def of_frame(self, frame: Frame, first_row: int) -> Any:
        return self.function(self.pick(Rows.of(frame, first_row)))


def _finish_record(
    function: Callable[[Parsed], Any], has_sought_totals: bool, parsed: Parsed, first_row: int
) -> tuple[int, _Outcome]:
    assert parsed.findings is not None
    if parsed.findings.hints.worded_rows and not has_sought_totals:
        raise _Misread
    return int(parsed.frame.places.max(initial=-1)), _Outcome(parsed.findings, function(parsed))


def _count(rows: Rows) -> Sums:
    return Sums(len(rows))
