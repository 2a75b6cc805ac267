"""Sources whose columns come typed: Parquet files and DataFrames."""

import itertools
import os
from abc import abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from lrcli.io import arrow
from lrcli.io.source import Cells, Part, Source, Split
from lrcli.io.streams import reading_errors
from lrcli.spec.groups import Reading

BLOCK_CELLS = 1 << 19
_HEAD_CELLS = 100_000


class _Batch(NamedTuple):
    rows_before: int
    rows: int
    columns: Any


class _TypedSource(Source):
    line_word = "row"
    rows: int

    @abstractmethod
    def _batches(self, positions: list[int], rows: int, part: Part | None) -> Iterator[_Batch]: ...

    @abstractmethod
    def _column(self, batch: _Batch, position: int) -> arrow.Array: ...

    def _read_head(self) -> None:
        width = max(len(self.given_names), 1)
        rows = max(_HEAD_CELLS // width, 200)
        self.head_blocks = list(itertools.islice(self._batches(list(range(width)), rows, None), 1))
        self.is_all_head = sum(batch.rows for batch in self.head_blocks) == self.rows

    def blocks(self, positions: list[int], part: Part | None = None) -> Iterator[_Batch]:
        rows = max(BLOCK_CELLS // max(len(positions), 4), 1)
        for batch in self._batches(positions, rows, part):
            self.share_read = batch.rows_before / self.rows
            yield batch

    def splitter(self, types: Mapping[int, pa.DataType], keeps_empty_records: bool) -> Split:
        def split(batch: _Batch, as_text: bool) -> Cells:
            columns = {at: self._column(batch, at) for at in types}
            if as_text:
                columns = {at: arrow.as_text(column) for at, column in columns.items()}
            return Cells(columns, np.arange(1, batch.rows + 1) + batch.rows_before)

        return split

    def measure(self, part: Part | None) -> tuple[int, bool]:
        return self.rows, False


class ParquetSource(_TypedSource):
    def __init__(self, path: str, reading: Reading) -> None:
        self.name, self.path, self.reading = path, os.path.abspath(path), reading
        with self._open() as file:
            schema, metadata = file.schema_arrow, file.metadata
        self._fields = schema.names
        self._categories = [pa.types.is_dictionary(kind) for kind in schema.types]
        self._texts = [field.name for field in schema if "string" in str(field.type)[:12]]
        self.given_names = [
            "" if n.startswith("__index_level_") else n.strip() for n in schema.names
        ]
        self._group_rows = [metadata.row_group(i).num_rows for i in range(metadata.num_row_groups)]
        self.rows = sum(self._group_rows)
        self._read_head()

    @contextmanager
    def _open(self, **options: Any) -> Iterator[Any]:
        from pyarrow.parquet import ParquetFile

        with (
            reading_errors(self.name, pa.ArrowException),
            ParquetFile(self.path, buffer_size=1 << 17, pre_buffer=False, **options) as file,
        ):
            yield file

    def _batches(self, positions: list[int], rows: int, part: Part | None) -> Iterator[_Batch]:
        groups = range(part.start, part.end) if part else range(len(self._group_rows))
        before = sum(self._group_rows[: groups.start])
        names = [self._fields[at] for at in positions or [0]]
        with self._open(read_dictionary=self._texts) as file:
            for batch in (
                file.iter_batches(rows, groups, names, use_threads=False) if groups else ()
            ):
                yield _Batch(before, len(batch), batch)
                before += len(batch)

    def _column(self, batch: _Batch, position: int) -> arrow.Array:
        name = self._fields[position]
        repeats = self._fields[:position].count(name)
        return batch.columns.column(batch.columns.schema.get_all_field_indices(name)[repeats])

    def is_category(self, position: int) -> bool:
        return self._categories[position]

    def parts(self, size: int) -> list[Part | None]:
        groups = len(self._group_rows)
        step = max(groups * size // max(os.path.getsize(self.path), 1), 1)
        return [Part(start, min(start + step, groups)) for start in range(0, groups, step)]

    def measure(self, part: Part | None) -> tuple[int, bool]:
        return sum(self._group_rows[part.start : part.end] if part else self._group_rows), False


class DataFrameSource(_TypedSource):
    def __init__(self, frame: Any, reading: Reading) -> None:
        self.name, self.reading, self.rows = "the DataFrame", reading, len(frame)
        self.given_names = [str(name).strip() for name in frame.columns]
        self._series = [series for _, series in frame.items()]
        self._arrays = [
            series.to_numpy()
            if series.dtype.kind in "fiu" and isinstance(series.dtype, np.dtype)
            else None
            for series in self._series
        ]
        self._read_head()

    def _batches(self, positions: list[int], rows: int, part: Part | None) -> Iterator[_Batch]:
        for start in range(0, self.rows, rows):
            yield _Batch(start, min(rows, self.rows - start), None)

    def _column(self, batch: _Batch, position: int) -> arrow.Array:
        rows = slice(batch.rows_before, batch.rows_before + batch.rows)
        if (values := self._arrays[position]) is not None:
            return arrow.from_numpy(values[rows])
        series = self._series[position].iloc[rows]
        try:
            return arrow.single(pa.array(series, from_pandas=True))
        except (pa.ArrowException, OverflowError):  # numbers and text in one column
            return arrow.single(pa.array(series.astype("string"), from_pandas=True))

    def is_category(self, position: int) -> bool:
        return self._series[position].dtype.name == "category"
