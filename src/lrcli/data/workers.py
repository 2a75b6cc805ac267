"""The same passes on a Dask cluster. Workers read their own parts and merge in a tree."""

import copy
import logging
import os
import re
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from lrcli import __version__
from lrcli.data.runner import Progress, Runner, Scan, merged, ready_for_blocks
from lrcli.errors import UsageError, WorkersError
from lrcli.io import source as sources
from lrcli.io.files import File
from lrcli.io.source import Extent, Source
from lrcli.io.table import Piece, Table, open_source
from lrcli.spec.groups import Reading
from lrcli.text import quoted

PART_BYTES = 64 << 20
_CONNECT_SECONDS = 5
_RESTART_SECONDS = 15  # for a nanny to replace the last worker
_FAN_IN = 8


def open_runner(scheduler: str | None, threads: int | None, progress: Progress) -> Runner:
    """On a cluster if one is named. Dask is loaded only then."""
    return (
        Runner(threads, progress) if scheduler is None else DaskRunner(scheduler, threads, progress)
    )


@dataclass
class _Share:
    """One task's rows. `rows` starts as the count of lines, and is corrected by reading them."""

    source: Source
    file: int
    part: Extent | None
    rows: int


class DaskRunner(Runner):
    is_local = False

    def __init__(self, address: str, threads: int | None, progress: Progress) -> None:
        super().__init__(threads, progress)
        if not re.fullmatch(r"(?:(?:tcp|tls)://)?[\w.:\[\]-]+:\d{1,5}", address):
            raise UsageError(f"--scheduler cannot be {quoted(address)}: write tcp://HOST:8786.")
        try:
            import distributed
        except ImportError:
            raise UsageError(
                "--scheduler needs Dask. Install lrcli with its extra: pip install '.[cluster]'."
            ) from None
        logging.getLogger("distributed").setLevel(logging.CRITICAL)
        self._address, self._dask = address, distributed
        self._shares: dict[Table, list[_Share]] = {}
        # Connecting raises whatever the transport or its settings happen to raise.
        with self._faults(Exception):
            self._client = distributed.Client(
                address, timeout=_CONNECT_SECONDS, set_as_default=False
            )
        try:
            with self._faults():
                self._check_workers()
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._client.close()

    def reduce(self, table: Table, scan: Scan) -> Any:
        with self._faults():
            if table not in self._shares:
                self._shares[table] = self._divide(table)
            shares = self._shares[table]
            while True:
                expected = [share.rows for share in shares]
                rows, result = self._run(shares, scan)
                if scan.finish is None:
                    return result
                for share, count in zip(shares, rows):
                    share.rows = count
                # Blank or multi-line records shift the later rows' numbers, and so their folds.
                if rows[:-1] == expected[:-1]:
                    return result

    def _run(self, shares: list[_Share], scan: Scan) -> Any:
        starts = np.cumsum([0, *(share.rows for share in shares)]).tolist()
        job = self._submit(copy.copy, scan)  # so that it travels once
        level = [self._submit(_read_share, job, *task) for task in zip(shares, starts)]
        if not level:
            return [], None
        while len(level) > 1:
            groups = [level[at : at + _FAN_IN] for at in range(0, len(level), _FAN_IN)]
            level = [self._submit(_merge, *group) for group in groups]
        return self._awaited(level[0], scan.step)

    def _awaited(self, future: Any, step: str) -> Any:
        """Dask itself would wait for ever for a worker to come."""
        last_seen = time.monotonic()
        while True:
            try:
                return future.result(timeout=1)
            except TimeoutError:
                self.progress(step, 0, None)
            if self._client.nthreads():
                last_seen = time.monotonic()
            elif time.monotonic() - last_seen > _RESTART_SECONDS:
                raise WorkersError(
                    f"The scheduler at {self._address} has lost all of its workers. Check their "
                    f"logs, and start more with: dask worker {self._address}"
                )

    def _divide(self, table: Table) -> list[_Share]:
        if not table.first.is_reopenable or any(file.size is None for file in table.files):
            raise _local_only()
        self._client.run(_check_seen, table.files[0])
        opening = [
            self._submit(_open_file, file, table.reading, table.first.given_names, PART_BYTES)
            for file in table.files
        ]
        opened = [self._awaited(future, "Opening") for future in opening]
        measuring = [
            [self._submit(source.measure, part) for part in parts] for source, parts in opened
        ]
        sizes = [[self._awaited(future, "Counting lines") for future in each] for each in measuring]
        return [
            share
            for file, ((source, parts), size) in enumerate(zip(opened, sizes))
            for share in _shares_of(source, file, parts, size)
        ]

    def _submit(self, function: Callable[..., Any], *arguments: Any) -> Any:
        return self._client.submit(function, *arguments, pure=False)

    def _check_workers(self) -> None:
        try:
            self._client.wait_for_workers(1, timeout=_CONNECT_SECONDS)
        except TimeoutError:
            raise WorkersError(
                f"The scheduler at {self._address} has no workers. "
                f"Start some with: dask worker {self._address}"
            ) from None
        # A lambda travels by value, so it runs even where lrcli is not installed.
        found = self._client.run(lambda: __import__("lrcli").__version__, on_error="return")
        for worker, version in found.items():
            if version != __version__:
                raise WorkersError(f"The worker at {worker} needs lrcli {__version__} installed.")

    @contextmanager
    def _faults(self, *others: type[Exception]) -> Iterator[None]:
        from concurrent.futures import CancelledError

        faults: tuple[type[Exception], ...] = (OSError, CancelledError, *others)
        try:
            yield
        except self._dask.KilledWorker:
            raise WorkersError(
                "Workers kept dying on one part of the data. Check their logs."
            ) from None
        except faults:
            advice = "Start one with 'dask scheduler', or leave out --scheduler."
            if self._address.startswith("tls:"):
                advice = (
                    "tls:// needs certificates in Dask's settings; a plain scheduler takes tcp://."
                )
            raise WorkersError(
                f"Cannot reach a Dask scheduler at {self._address}. {advice}"
            ) from None


def _local_only() -> UsageError:
    return UsageError("Workers read the data, so --scheduler needs CSV or Parquet files.")


def _shares_of(
    source: Source, file: int, parts: list[Extent | None], sizes: Sequence[tuple[int, bool]]
) -> Iterator[_Share]:
    """The parts, with those joined whose border may lie inside a quoted field."""
    start, lines_before, lines, inside = None, 0, 0, False
    for part, (count, is_unbalanced) in zip(parts, sizes):
        start = start or part
        lines, inside = lines + count, inside != is_unbalanced
        if not inside or part is parts[-1]:
            whole = start and part and Extent(start.start, part.end, lines_before)
            yield _Share(source, file, whole, lines)
            start = None
            lines_before = lines_before + lines
            lines = 0


def _check_seen(file: File) -> None:
    if not os.path.isfile(file.path) or os.path.getsize(file.path) != file.size:
        raise WorkersError(
            f"A worker cannot see {file.path} as this machine does. Put the data on a disk that "
            "every worker has at the same path."
        )


def _open_file(
    file: File, reading: Reading, names: list[str], part_bytes: int
) -> tuple[Source, list[Extent | None]]:
    _check_seen(file)
    source = open_source(file, reading, names)
    if not source.is_reopenable:
        raise _local_only()
    return source, source.parts(part_bytes)


def _read_share(scan: Scan, share: _Share, first_row: int) -> tuple[list[int], Any]:
    source, rows = share.source, 0
    read = scan.reader_for(source, share.file)

    def results() -> Iterator[Any]:
        nonlocal rows
        for block in source.blocks(
            source.positions(scan.names), sources.BLOCK_BYTES // 2, share.part
        ):
            result = read(Piece(source, [share.file], [block]))
            yield scan.finish(result, first_row + rows) if scan.finish else result
            rows += len(result) if scan.finish else 0

    ready_for_blocks()  # and left so, since the worker's other threads may be in such a task too
    with np.errstate(all="ignore"):
        result = merged(results())
    return [rows], result


def _merge(*parts: tuple[list[int], Any]) -> tuple[list[int], Any]:
    # Merging works in place, and Dask may need a task's inputs again after losing a worker.
    results = (copy.deepcopy(result) for _, result in parts)
    return [count for rows, _ in parts for count in rows], merged(results)
