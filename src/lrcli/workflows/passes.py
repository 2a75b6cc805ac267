"""A pass over a table: one pure function of each block, on a pool of threads."""

import functools
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any, Protocol, Self, TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

from lrcli.design.frame import Frame
from lrcli.io.reader import Reader, Request
from lrcli.io.table import Table

# Each thread holds a few blocks, so this bounds memory on machines with many cores.
_MOST_THREADS = 6
_KEPT_BYTES = 12 << 20

Progress = Callable[[str, int, float | None], None]  # the step, rows done, and share done


class Mergeable(Protocol):
    def merge(self, later: Self, /) -> Self: ...


Item = TypeVar("Item")
Result = TypeVar("Result")
Merged = TypeVar("Merged", bound=Mergeable)
OfBlock = Callable[[Frame], Merged | None]
Enough = Callable[[Any], bool] | None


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
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    threads = threads or min(cores or 1, _MOST_THREADS)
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


class Passes:
    """Runs passes on this machine."""

    def __init__(self, threads: int | None, progress: Progress = no_progress) -> None:
        self.threads, self.progress = threads, progress

    def stream(
        self, table: Table, request: Request, function: Callable[[Frame], Result], step: str
    ) -> Iterator[Result]:
        """The function's result for each block, in order."""
        request = replace(request, closing_totals=table.closing_totals)

        def tasks() -> Iterator[tuple[Reader, Any, Future[int], Future[int]]]:
            rows_before: Future[int] = Future()
            rows_before.set_result(0)
            for index, source in enumerate(table.sources()):
                reader = Reader(source, request)
                for block in reader.blocks():
                    rows_after: Future[int] = Future()
                    yield reader, block, rows_before, rows_after
                    rows_before, share = rows_after, source.share_read
                    shares.append(None if share is None else (index + share) / len(table.paths))

        def work(task: tuple[Reader, Any, Future[int], Future[int]]) -> tuple[int, Result]:
            # Only parsing tells how many rows a block has, so the count is handed down the line.
            reader, block, rows_before, rows_after = task
            rows = 0
            try:
                frame = reader.read(block)
                rows = len(frame)
            finally:
                rows_after.set_result(rows_before.result() + rows)
            return rows_after.result(), function(replace(frame, first_row=rows_before.result()))

        shares: deque[float | None] = deque([None], maxlen=1)
        with closing(ordered_map(work, tasks(), self.threads)) as results:  # type: ignore[type-var]
            for rows, result in results:
                self.progress(step, rows, shares[0])
                yield result

    def reduce(
        self,
        table: Table,
        request: Request,
        function: OfBlock[Merged],
        step: str,
        until: Enough = None,
    ) -> Merged | None:
        """The function's results, merged in order; None if there were none.

        The pass may stop early, once `until` accepts what has been merged.
        """
        total = None
        for result in self.stream(table, request, function, step):
            if (total := merged([total, result])) and until and until(total):
                break
        return total

    def close(self) -> None:
        """Release whatever the passes hold."""
