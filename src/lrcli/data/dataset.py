"""The Dataset: the one owner of a table, the rule for its rows, and the runner of its passes."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from lrcli.core.arrays import Floats
from lrcli.data.codes import code_refusals
from lrcli.data.columns import Columns
from lrcli.data.interpretation import Interpretation, Misread
from lrcli.data.parsed_copy import ParsedCopy
from lrcli.data.parsing import Findings, Parsed, parsed
from lrcli.data.rows import RowRule, Rows, every_row, joint_rule
from lrcli.data.runner import Merged, Result, Runner, Scan, Sums, merged
from lrcli.design.frame import LINE_BITS, Frame, Variable, joined
from lrcli.errors import DataError, LrcliError
from lrcli.io import arrow
from lrcli.io.table import Table
from lrcli.notes import Notes
from lrcli.spec.groups import Reading

Pick = Callable[[Rows], Rows]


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
        saved = [f"{v.name}={m}" for v in expected for m in v.na if m not in reading.not_na]
        reading = reading.replaced(na=(*reading.na, *saved)) if saved else reading
        self.table, self.runner = Table(data, reading), runner
        self.name, self.names = self.table.name, self.table.columns
        self.rule = RowRule()
        # Of the reading, once it is confirmed:
        self.notes, self.totals_rows, self.later_columns = Notes(), 0, list[str]()
        self._reading = Interpretation(self.table, runner, expected, constants)
        self.filtered_rows = 0
        # If it does, a bad cell is a gap, and what would refuse a column is kept by its name.
        self.tolerates_faults, self.refusals = False, dict[str, str]()
        self._shared_rule: RowRule | None = None
        self._expects_more = False
        self._copy: ParsedCopy | None = None

    @property
    def columns(self) -> Columns:
        return self._reading.columns

    @property
    def condition(self) -> str:
        """That of --where, spelled."""
        return self._reading.filter.condition if self._reading.filter else ""

    @property
    def is_small(self) -> bool:
        """Whether the head is all of it."""
        return self.table.is_all_head

    @property
    def estimated_rows(self) -> float | None:
        return None if self._reading.filter else self.table.estimated_rows

    @property
    def emptiness(self) -> DataError:
        return DataError(f"{self.name} has no rows of data.")

    def check_has_rows(self) -> None:
        """As far as the head can tell."""
        if self._reading.is_empty:
            raise self.emptiness
        if self.is_small and not any(map(len, self._reading.kept_head)):
            self.count()  # a bad cell may be the cause; else the end of the pass names the filter

    def read_for(self, rules: Sequence[RowRule]) -> None:
        """Have every pass read what any of these rules needs."""
        self._shared_rule = joint_rule(rules)

    def close(self) -> None:
        if self._copy:
            self._copy.close()
        self._copy = None

    def settled(self, job: Callable[[], Result]) -> Result:
        """The job's result under the reading that the whole table gives, which may take a rerun.

        A fault is believed only then, since a misread column or a row of totals may cause it.
        """
        while True:
            try:
                return job()
            except Misread:
                pass
            except LrcliError as error:
                if not self._reading.reconsider(error):
                    raise
            self.close()

    def expect_more_passes(self) -> None:
        """Have the next pass keep its parsed columns for those after it."""
        self._expects_more = self.runner.is_local and not self.table.first.is_in_memory

    def reduce(
        self, function: Callable[[Rows], Merged | None], step: str, pick: Pick | None = None
    ) -> Merged:
        """The function's results for each block, merged. It gets the training rows, or the pick."""
        if (found := self.reduce_if_any(function, step, pick)) is None:
            raise self.emptiness
        return found

    def reduce_if_any(
        self, function: Callable[[Rows], Merged | None], step: str, pick: Pick | None = None
    ) -> Merged | None:
        if self.runner.is_local:
            return merged(self.stream(function, step, pick))
        self._check_unchanged()
        scan = self._scan(step, _Finish(function, pick or self.rule.training))
        outcome = self.runner.reduce(self.table, scan) or _Outcome(None, None)
        self._end_pass(outcome.findings)
        return outcome.result

    def stream(
        self, function: Callable[[Rows], Result], step: str, pick: Pick | None = None
    ) -> Iterator[Result]:
        """The function's result for each block, in order, on this machine."""
        finish = _Finish(function, pick or self.rule.training)
        if self._copy and self._copy.is_whole:
            yield from self.runner.replay(self._copy, finish.of_frame, step)
            return
        self._check_unchanged()
        if self._expects_more and not self._copy:
            self._copy = ParsedCopy()
        scan = self._scan(step, replace(finish, copy=self._copy))
        findings = None
        for outcome in self.runner.stream(self.runner.pieces(self.table, scan), scan):
            findings = merged([findings, outcome.findings])
            yield outcome.result
        self._end_pass(findings)

    def count(self) -> int:
        """The rows of the table, held out or not. Other passes are sure to follow."""
        self.expect_more_passes()
        found = self.reduce_if_any(_count, "Counting rows", every_row)
        return found.values if found else 0

    def head(self) -> Rows:
        """The training rows of the head."""
        frames = [each.frame for each in self._reading.on_head(self._scan("", None))]
        if not frames:
            raise self.emptiness
        return self.rule.training(Rows.of(joined(frames), 0))

    def first_cells(self, count: int) -> dict[str, list[str]]:
        """The first rows as they are written, by column."""
        blocks = [cells.where(np.arange(len(cells)) < count) for cells in self._reading.kept_head]
        return {
            name: [
                text
                for cells in blocks
                if name in cells.columns
                for text in arrow.as_text(cells.columns[name]).to_pylist()
            ][:count]
            for name in self.names.distinct
        }

    def recheck(self, names: Sequence[str]) -> None:
        """Have every row judge these columns: their bad cells may show them to be text."""
        if self._reading.recheck(names):
            raise Misread

    def head_values(self, variable: Variable) -> Floats:
        """Of any column of numbers or dates, with NaN where a cell cannot be read."""
        reading = self._reading
        request = replace(reading.request([variable]), lenient=[variable.name])
        blocks = reading.on_head(reading.scan("", request, partial(parsed, None)))
        return np.concatenate([[], *(block.frame.values[0] for block in blocks)])

    def records(
        self, function: Callable[[Parsed], Result], step: str, **passing: Any
    ) -> Iterator[Result]:
        """The function's result for each block of all records, totals and empty ones included.

        Results leave as they come, so when the reading changes, the pass goes on from where it was.
        """
        reading, variables = self._reading, self.rule.variables
        findings, size, done = None, 0, -1  # the place of the last record that has left
        reading.take_census(self.columns.open)
        while True:
            request = replace(
                reading.request(variables, self.rule.labelled), every_record=True, **passing
            )
            delimiter = self.table.first.delimiter if self.columns.by_file is None else None
            finish = partial(_finish_records, function, reading.has_sought_totals, delimiter)
            scan = reading.scan(step, request, partial(parsed, ()), finish)
            size = size or self.runner.plan(scan).block_bytes  # so that a pass resumes at a border
            pieces = (
                piece for piece in self.table.pieces(scan.names, size) if piece.first_place > done
            )
            try:
                for place, outcome in self.runner.stream(pieces, scan):
                    findings = merged([findings, outcome.findings])
                    done = max(place, done)
                    yield outcome.result
                break
            except Misread as doubt:
                if delimiters := doubt.args:
                    reading.take_census((), delimiters)
                else:
                    reading.seek_totals()
            except LrcliError as error:
                files_begun = range((done >> LINE_BITS) + 1)
                if not reading.reconsider(error) or not reading.request(
                    variables, self.rule.labelled
                ).agrees_with(request, files_begun):
                    raise
        if findings:
            reading.learn_levels(findings)
            self.notes = reading.notes(findings, variables, stops=False)
            if reading.finds_totals(findings):
                self.notes.warn("Some rows are totals of others, but were predicted like the rest.")

    def _scan(self, step: str, finish: "_Finish | None") -> Scan:
        reading = self._reading
        rule = self._shared_rule or self.rule
        watched = self.columns.open if finish and not reading.is_confirmed else None
        identified = list(dict.fromkeys([*rule.clusters, *rule.labelled]))
        request = replace(
            reading.request(rule.variables, identified, watched or ()),
            labelled=rule.labelled,
            lenient=self.names.distinct * self.tolerates_faults,
        )
        return reading.scan(step, request, partial(parsed, watched), finish)

    def _check_unchanged(self) -> None:
        if self._reading.is_confirmed and not self.table.is_all_head:
            self.table.check_unchanged()

    def _end_pass(self, findings: Findings | None) -> None:
        self._check_unchanged()
        arrow.release_memory()
        if findings:
            variables = [v for v in (self._shared_rule or self.rule).variables if not v.is_derived]
            self._reading.confirm(findings, [v for v in variables if not v.has_levels])
            self.notes = self._reading.notes(findings, variables, stops=not self.tolerates_faults)
            if self.tolerates_faults:
                self.refusals = code_refusals(
                    findings.ends,
                    findings.ranges,
                    [v for v in variables if not v.has_levels],
                    self.table.origins,
                    self.table.reading.not_na,
                )
            self.totals_rows, self.filtered_rows = findings.log.totals.count, findings.log.filtered
            self.later_columns = [name for name in findings.log.columns if name not in self.names]


@dataclass
class _Outcome:
    findings: Findings | None
    result: Any

    def merge(self, later: "_Outcome") -> "_Outcome":
        findings = merged([self.findings, later.findings])
        return _Outcome(findings, merged([self.result, later.result]))


@dataclass(frozen=True)
class _Finish:
    function: Callable[[Rows], Any]
    pick: Pick
    copy: ParsedCopy | None = None

    def __call__(self, block: Parsed, first_row: int) -> _Outcome:
        if self.copy:
            self.copy.add(first_row, block.frame)
        return _Outcome(block.findings, self.of_frame(block.frame, first_row))

    def of_frame(self, frame: Frame, first_row: int) -> Any:
        return self.function(self.pick(Rows.of(frame, first_row)))


def _finish_records(
    function: Callable[[Parsed], Any],
    has_sought_totals: bool,
    delimiter: str | None,
    block: Parsed,
    first_row: int,
) -> tuple[int, _Outcome]:
    """Hold back a block that may have totals, or whose file may spell its numbers otherwise."""
    assert block.findings is not None
    if block.findings.hints.worded_rows and not has_sought_totals:
        raise Misread
    if delimiter is not None and block.findings.log.delimiters - {delimiter}:
        raise Misread(delimiter, *block.findings.log.delimiters)
    return int(block.frame.places.max(initial=-1)), _Outcome(block.findings, function(block))


def _count(rows: Rows) -> Sums:
    return Sums(len(rows))
