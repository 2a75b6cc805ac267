"""A pass over a table: one pure function of each block, on a pool of threads."""

import functools
import itertools
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, Self, TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

from lrcli.data.budget import Plan, default_threads, plan_for
from lrcli.data.parsed_copy import ParsedCopy
from lrcli.design.frame import Frame
from lrcli.io.source import Source
from lrcli.io.table import Piece, Table

_KEPT_BYTES = 20 << 20

Progress = Callable[[str, int, float | None], None]  # the step, rows done, and share done


class Mergeable(Protocol):
    def merge(self, later: Self, /) -> Self: ...


Item = TypeVar("Item")
Result = TypeVar("Result")
Merged = TypeVar("Merged", bound=Mergeable)


def no_progress(step: str, rows: int, share: float | None) -> None:
    """The Progress that shows nothing."""


def merged(results: Iterable[Merged | None]) -> Merged | None:
    total = None
    for result in results:
        if result is not None:
            total = result if total is None else total.merge(result)
    return total


@dataclass
class Sums:
    """An array that merges by adding."""

    values: Any

    def merge(self, later: "Sums") -> "Sums":
        return Sums(self.values + later.values)


@functools.cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController()


def ready_for_blocks() -> Any:
    """Hold BLAS to one thread, since the blocks are what runs in parallel. A context manager."""
    # Once glibc has freed a block this large, it keeps that much instead of returning it to the
    # system after every block and faulting it back in.
    np.empty(_KEPT_BYTES, np.uint8)
    return _blas().limit(limits=1)


def ordered_map(
    function: Callable[[Item], Result], items: Iterable[Item], threads: int | None
) -> Iterator[Result]:
    """Results in order, with only a few items in flight."""
    threads = threads or default_threads()
    pending: deque[Future[Result]] = deque()
    pool = ThreadPoolExecutor(threads)
    # Overflow and NaN are found in the results and named, so NumPy need not warn of them.
    quietly = np.errstate(all="ignore")(function)
    with ready_for_blocks():
        try:
            for item in items:
                pending.append(pool.submit(quietly, item))
                if len(pending) > threads + 1:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)


@dataclass(frozen=True)
class Scan:
    """One pass. Each piece is read, and the result is finished once its first row is known."""

    step: str
    names: Sequence[str]  # the columns that it needs
    reader_for: Callable[[Source, int], Callable[[Piece], Any]]  # given a source and its file
    finish: Callable[[Any, int], Any] | None = None  # if it has none, the rows need no numbers


class Runner:
    """Runs passes on this machine."""

    is_local = True

    def __init__(self, threads: int | None, progress: Progress = no_progress) -> None:
        self.threads, self.progress = threads, progress

    def plan(self, scan: Scan) -> Plan:
        return plan_for(len(set(scan.names)), self.threads)

    def pieces(self, table: Table, scan: Scan) -> Iterator[Piece]:
        return table.pieces(scan.names, self.plan(scan).block_bytes)

    def stream(self, pieces: Iterable[Piece], scan: Scan) -> Iterator[Any]:
        """The result for each piece, in order."""

        def tasks() -> Iterator[_Task]:
            rows_before: Future[int] = Future()
            rows_before.set_result(0)
            for source, own_pieces in itertools.groupby(pieces, lambda piece: piece.source):
                read = None
                for piece in own_pieces:
                    read = read or scan.reader_for(source, piece.files[0])
                    yield (task := _Task(read, piece, rows_before, Future()))
                    rows_before = task.rows_after

        def work(task: _Task) -> tuple[int, float | None, Any]:
            # Only parsing tells how many rows a block has, so the count is handed down the line.
            rows = 0
            try:
                result = task.read(task.piece)
                rows = len(result) if scan.finish else 0
            finally:
                task.rows_after.set_result(task.rows_before.result() + rows)
            result = scan.finish(result, task.rows_before.result()) if scan.finish else result
            return task.rows_after.result(), task.piece.share, result

        with closing(ordered_map(work, tasks(), self.plan(scan).threads)) as results:  # type: ignore[type-var]
            for rows, share, result in results:
                self.progress(scan.step, rows, share)
                yield result

    def reduce(self, table: Table, scan: Scan) -> Any:
        """The results, merged in order; None if there were none."""
        return merged(self.stream(self.pieces(table, scan), scan))

    def replay(
        self, copy: ParsedCopy, function: Callable[[Frame, int], Result], step: str
    ) -> Iterator[Result]:
        starts = copy.first_rows
        with closing(
            ordered_map(lambda row: function(copy.frame(row), row), starts, self.threads)
        ) as results:  # type: ignore[type-var]
            for done, result in enumerate(results):
                self.progress(step, starts[done], done / len(starts))
                yield result

    def close(self) -> None:
        """Release whatever the runner holds."""


class _Task(NamedTuple):
    read: Callable[[Piece], Any]
    piece: Piece
    rows_before: Future[int]
    rows_after: Future[int]
