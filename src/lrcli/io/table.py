"""A table: one or more sources with the same columns, read in order."""

import glob
import io
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import pyarrow as pa

from lrcli.design.frame import Frame, joined
from lrcli.errors import DataError, UsageError
from lrcli.io import arrow
from lrcli.io.cells.profile import Profile, profile_of
from lrcli.io.reader import Reader, Request
from lrcli.io.source import Source
from lrcli.io.streams import ByteSource, Spool, suffix_of
from lrcli.io.text.source import TextSource
from lrcli.spec.groups import Reading
from lrcli.text import suggestion

HEAD_BYTES = 1 << 20
_LATER_HEAD_BYTES = 1 << 15  # of files that the types do not depend on
_HEAD_FILES = 200


def expand_paths(patterns: Sequence[str]) -> list[str]:
    """Each pattern's files in natural order, so that part2 comes before part10."""
    paths = []
    for pattern in patterns:
        if pattern == "-" or os.path.exists(pattern):
            paths.append(pattern)
        elif found := glob.glob(os.path.expanduser(pattern), recursive=True):
            paths += sorted(found, key=lambda path: re.sub(r"\d+", lambda n: n[0].zfill(20), path))
        else:
            folder = os.path.dirname(pattern)
            nearby = (
                os.listdir(folder or ".") if os.access(folder or ".", os.R_OK | os.X_OK) else []
            )
            hint = suggestion(os.path.basename(pattern), nearby)
            raise DataError(
                f"{pattern}: no such file. {hint if hint.endswith('?') else ''}".strip()
            )
    if paths.count("-") > 1:
        raise UsageError("Stdin can be read only once: give - a single time.")
    return paths


def open_source(path: str, reading: Reading, head_bytes: int = _LATER_HEAD_BYTES) -> Source:
    suffix = suffix_of(path)
    if suffix in (".parquet", ".pq"):
        from lrcli.io.typed_sources import ParquetSource

        return ParquetSource(path, reading)
    if suffix in (".xlsx", ".xlsm"):
        from lrcli.io.workbook import sheet_as_csv

        text, notes = sheet_as_csv(path, reading.sheet)
        as_csv = reading.model_copy(update={"delimiter": ","})
        source = TextSource(ByteSource(path, "utf-8", Spool(text, path)), as_csv, head_bytes)
        source.notes += tuple(notes)
        return source
    if suffix in (".xls", ".ods", ".zip", ".xz"):
        raise DataError(f"{path}: lrcli cannot read {suffix} files. Save it as .csv or .xlsx.")
    return TextSource(ByteSource(path, reading.encoding), reading, head_bytes)


def one_row_source(reading: Reading) -> Source:
    """A table of a single row, for a request whose cells are all constants."""
    stream = ByteSource("--set", "utf-8", Spool(io.BytesIO(b"row\n1\n"), "--set"))
    return TextSource(stream, Reading(decimal=reading.decimal, na=reading.na), HEAD_BYTES)


class Table:
    """Columns' types are settled from its head: the first megabyte or so, across its files."""

    def __init__(self, data: Sequence[str] | Source | Any, reading: Reading) -> None:
        """`data` is paths and globs, one open source, or a pandas DataFrame."""
        self.reading = reading
        self.closing_totals: frozenset[tuple[str, int]] = frozenset()  # found by their sums
        self._profiles: dict[str, Profile] = {}
        self._open: dict[int, Source] = {}
        if isinstance(data, Sequence):
            self.paths = expand_paths(data)
        elif isinstance(data, Source):
            self.paths, self._open[0] = [""], data
        else:
            from lrcli.io.typed_sources import DataFrameSource

            self.paths, self._open[0] = [""], DataFrameSource(data, reading)
        self.head_sources: list[Source] = []
        cells = 0
        for at, path in enumerate(self.paths[:_HEAD_FILES]):
            source = self._open[at] = self._open.get(at) or open_source(path, reading, HEAD_BYTES)
            self.head_sources.append(source)
            cells += sum(map(len, source.head))
            if not source.is_all_head or cells > HEAD_BYTES // 8:
                break
        self.columns = self.head_sources[0].columns

    @cached_property
    def name(self) -> str:
        more = len(self.paths) - 1
        return self.head_sources[0].name + (f" and {more:,} more" if more else "")

    @property
    def is_all_head(self) -> bool:
        return len(self.head_sources) == len(self.paths) and self.head_sources[-1].is_all_head

    def sources(self) -> Iterator[Source]:
        for at, path in enumerate(self.paths):
            source = self._open.get(at) or open_source(path, self.reading)
            if isinstance(source, TextSource) and source.stream.spool:
                self._open[at] = source
            yield source

    def read_only_once(self) -> None:
        """Promise that one pass remains, so that a pipe need not be copied to disk."""
        for source in self._open.values():
            if isinstance(source, TextSource) and source.stream.spool:
                source.stream.spool.is_last_pass = True

    def head(self, name: str) -> arrow.Array:
        parts = [source.head[source.columns.position(name)] for source in self.head_sources]
        return arrow.single(pa.chunked_array(parts, pa.string()))

    def profile(self, name: str) -> Profile:
        if name not in self._profiles:
            cells = self.head(name)
            is_category = self.head_sources[0].is_category(self.columns.position(name))
            self._profiles[name] = (
                Profile("text") if is_category else profile_of(cells, self.reading)
            )
        return self._profiles[name]

    def settle(self, name: str, profile: Profile) -> None:
        self._profiles[name] = profile

    def head_frame(self, request: Request) -> Frame | None:
        """The head's rows, typed. None if the table has no rows."""
        request = replace(request, closing_totals=self.closing_totals)
        frames = [
            Reader(source, request).read(block)
            for source in self.head_sources
            for block in source.head_blocks
        ]
        return joined(frames) if frames else None
