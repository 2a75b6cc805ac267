"""What becomes of one piece of a table. These run on threads and workers, and change nothing."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from lrcli.core.arrays import Mask
from lrcli.data.codes import Ends
from lrcli.data.columns import Census
from lrcli.data.reading_log import ReadingLog
from lrcli.data.runner import Scan
from lrcli.data.sifting import Sifted, Sifter
from lrcli.data.totals.ledger import Hints, Ledger
from lrcli.design.frame import Frame, Ranges
from lrcli.io import arrow
from lrcli.io.cells.evidence import Evidence
from lrcli.io.reader import Passed, Reader, Request
from lrcli.io.source import Source
from lrcli.io.table import Piece


@dataclass
class Findings:
    """All that a first pass shows of whether the table was read rightly."""

    rows: int
    log: ReadingLog
    census: Census  # of the open columns
    ranges: Ranges
    ends: Ends
    hints: Hints

    def merge(self, later: "Findings") -> "Findings":
        names = ("log", "census", "ranges", "ends", "hints")
        parts = (getattr(self, name).merge(getattr(later, name)) for name in names)
        return Findings(self.rows + later.rows, *parts)


@dataclass(frozen=True)
class Parsed:
    frame: Frame
    findings: Findings | None
    # Where every record keeps its place:
    is_totals: Mask | None = None
    passed: Passed = field(default_factory=Passed)

    def __len__(self) -> int:
        return len(self.frame)


Work = Callable[[Reader, Piece, Sifted], Any]


def scan_of(
    step: str,
    request: Request,
    sifter: Sifter,
    work: Work,
    finish: Callable[[Any, int], Any] | None = None,
) -> Scan:
    return Scan(step, request.names, partial(_reader_for, request, sifter, work), finish)


def _reader_for(
    request: Request, sifter: Sifter, work: Work, source: Source, file: int
) -> Callable[[Piece], Any]:
    reader = Reader(source, file, request)
    return lambda piece: work(reader, piece, sifter.sifted(piece, reader.cells(piece)))


def data_cells(reader: Reader, piece: Piece, sifted: Sifted) -> Any:
    return sifted.data[0]


def parsed(watched: Sequence[str] | None, reader: Reader, piece: Piece, sifted: Sifted) -> Parsed:
    """With findings, unless `watched` is None: it names the columns whose evidence is wanted."""
    cells, marks = sifted.data
    frame, findings = reader.frame(piece, cells), None
    if watched is not None:
        evidence = census(watched, reader, piece, sifted)
        findings = Findings(
            len(frame), sifted.log, evidence, frame.ranges, Ends.of(frame), Hints.of(frame, marks)
        )
    if not reader.request.every_record:
        return Parsed(frame, findings)
    if sifted.is_totals.any():
        emptied = arrow.from_numpy(np.arange(len(sifted.cells)), ~sifted.is_totals)
        columns = {name: column.take(emptied) for name, column in sifted.cells.columns.items()}
        frame = reader.frame(piece, replace(sifted.cells, columns=columns))
    return Parsed(frame, findings, sifted.is_totals, reader.passed(piece, sifted.cells))


def census(names: Sequence[str], reader: Reader, piece: Piece, sifted: Sifted) -> Census:
    columns, reading = sifted.data[0].columns, reader.request.reading
    return Census(
        {name: Evidence.of(columns[name], reading, name) for name in names if name in columns}
    )


class FileCensus(NamedTuple):
    evidence: dict[tuple[int, str], Evidence]  # by file and column
    delimiters: dict[int, str]  # of the files of text

    def merge(self, later: "FileCensus") -> "FileCensus":
        Census(self.evidence).merge(Census(later.evidence))
        self.delimiters.update(later.delimiters)
        return self


def file_census(names: Sequence[str], reader: Reader, piece: Piece, sifted: Sifted) -> FileCensus:
    file, found = piece.files[0], census(names, reader, piece, sifted).evidence
    by_file = {(file, name): evidence.without_cells() for name, evidence in found.items()}
    return FileCensus(by_file, {file: piece.source.delimiter} if piece.source.delimiter else {})


def ledger(reader: Reader, piece: Piece, sifted: Sifted) -> Ledger | None:
    cells, marks = sifted.data
    return Ledger.of(reader.frame(piece, cells), cells, marks)
