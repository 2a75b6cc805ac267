"""The same passes on a Dask cluster. Workers read their own parts and merge in a tree."""

import copy
import logging
import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from lrcli import __version__
from lrcli.design.frame import Frame
from lrcli.errors import DataError, UsageError
from lrcli.io.reader import Reader, Request
from lrcli.io.source import Part, Source
from lrcli.io.streams import suffix_of
from lrcli.io.table import HEAD_BYTES, Table, open_source
from lrcli.spec.commands import FitSpec
from lrcli.spec.groups import Reading
from lrcli.text import quoted
from lrcli.workflows.passes import (
    Enough,
    Merged,
    OfBlock,
    Passes,
    Progress,
    merged,
    ready_for_blocks,
)

PART_BYTES = 64 << 20
_CONNECT_SECONDS = 5
_FAN_IN = 8


def open_passes(spec: FitSpec, progress: Progress) -> Passes:
    """On the cluster if the Spec names one. Dask is loaded only then."""
    if spec.scheduler is None:
        return Passes(spec.threads, progress)
    return ClusterPasses(spec.scheduler, spec.threads, progress)


@dataclass
class _Share:
    """One task's rows. `rows` starts as the count of lines, and is corrected by reading them."""

    source: Source
    part: Part | None
    rows: int


class ClusterPasses(Passes):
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
        with self._faults():
            self._client = distributed.Client(
                address, timeout=_CONNECT_SECONDS, set_as_default=False
            )
        try:
            self._check_workers()
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._client.close()

    def reduce(
        self,
        table: Table,
        request: Request,
        function: OfBlock[Merged],
        step: str,
        until: Enough = None,
    ) -> Merged | None:
        request = replace(request, closing_totals=table.closing_totals)
        with self._faults():
            if table not in self._shares:
                self._shares[table] = self._divide(table)
            shares = self._shares[table]
            while True:
                expected = [share.rows for share in shares]
                rows, result = self._run(shares, request, function, step)
                for share, count in zip(shares, rows):
                    share.rows = count
                # Blank or multi-line records shift the later rows' numbers, and so their folds.
                if rows[:-1] == expected[:-1]:
                    return result

    def _run(self, shares: list[_Share], request: Request, function: Any, step: str) -> Any:
        starts = np.cumsum([0, *(share.rows for share in shares)]).tolist()
        job = self._submit(_Job, request, function)
        level = [self._submit(_read_share, job, *task) for task in zip(shares, starts)]
        if not level:
            return [], None
        while len(level) > 1:
            groups = [level[at : at + _FAN_IN] for at in range(0, len(level), _FAN_IN)]
            level = [self._submit(_merge, *group) for group in groups]
        while True:
            try:
                return level[0].result(timeout=1)
            except TimeoutError:
                self.progress(step, 0, None)

    def _divide(self, table: Table) -> list[_Share]:
        for path in table.paths:
            if not os.path.isfile(path) or suffix_of(path) in (".xlsx", ".xlsm"):
                raise UsageError(
                    "Workers read the data, so --scheduler needs CSV or Parquet files."
                )
        files = [(path, os.path.abspath(path), os.path.getsize(path)) for path in table.paths]
        self._client.run(_check_seen, *files[0][1:])
        opened = self._client.gather(
            [self._submit(_open_file, *file, table.reading, PART_BYTES) for file in files]
        )
        sizes = self._client.gather(
            [[self._submit(source.measure, part) for part in parts] for source, parts in opened]
        )
        return [
            share
            for (source, parts), size in zip(opened, sizes)
            for share in _shares_of(source, parts, size)
        ]

    def _submit(self, function: Callable[..., Any], *arguments: Any) -> Any:
        return self._client.submit(function, *arguments, pure=False)

    def _check_workers(self) -> None:
        try:
            self._client.wait_for_workers(1, timeout=_CONNECT_SECONDS)
        except TimeoutError:
            raise DataError(
                f"The scheduler at {self._address} has no workers. "
                f"Start some with: dask worker {self._address}"
            ) from None
        # A lambda travels by value, so it runs even where lrcli is not installed.
        found = self._client.run(lambda: __import__("lrcli").__version__, on_error="return")
        for worker, version in found.items():
            if version != __version__:
                raise DataError(f"The worker at {worker} needs lrcli {__version__} installed.")

    @contextmanager
    def _faults(self) -> Iterator[None]:
        from concurrent.futures import CancelledError

        try:
            yield
        except (OSError, CancelledError):
            raise DataError(
                f"Cannot reach a Dask scheduler at {self._address}. Start one with "
                "'dask scheduler', or leave out --scheduler."
            ) from None
        except self._dask.KilledWorker:
            raise DataError(
                "Workers kept dying on one part of the data. Check their logs."
            ) from None


def _shares_of(
    source: Source, parts: list[Part | None], sizes: Sequence[tuple[int, bool]]
) -> Iterator[_Share]:
    """The parts, with those joined whose border may lie inside a quoted field."""
    start, lines_before, lines, inside = None, 0, 0, False
    for part, (count, is_unbalanced) in zip(parts, sizes):
        start = start or part
        lines, inside = lines + count, inside != is_unbalanced
        if not inside or part is parts[-1]:
            whole = start and part and Part(start.start, part.end, lines_before)
            yield _Share(source, whole, lines)
            start, lines_before, lines = None, lines_before + lines, 0


def _check_seen(path: str, size: int) -> None:
    if not os.path.isfile(path) or os.path.getsize(path) != size:
        raise DataError(
            f"A worker cannot see {path} as this machine does. Put the data on a disk that every "
            "worker has at the same path."
        )


def _open_file(
    name: str, path: str, size: int, reading: Reading, part_bytes: int
) -> tuple[Source, list[Part | None]]:
    _check_seen(path, size)
    source = open_source(path, reading, HEAD_BYTES)
    source.name = name
    return source, source.parts(part_bytes)


@dataclass
class _Job:
    request: Request
    function: Callable[[Frame], Any]


def _read_share(job: _Job, share: _Share, first_row: int) -> tuple[list[int], Any]:
    reader, rows = Reader(share.source, job.request), 0

    def results() -> Iterator[Any]:
        nonlocal rows
        for block in reader.blocks(share.part):
            frame = reader.read(block)
            yield job.function(replace(frame, first_row=first_row + rows))
            rows += len(frame)

    ready_for_blocks()  # and left so, since the worker's other threads may be in such a task too
    with np.errstate(all="ignore"):
        result = merged(results())
    return [rows], result


def _merge(*parts: tuple[list[int], Any]) -> tuple[list[int], Any]:
    # Merging works in place, and Dask may need a task's inputs again after losing a worker.
    results = (copy.deepcopy(result) for _, result in parts)
    return [count for rows, _ in parts for count in rows], merged(results)
