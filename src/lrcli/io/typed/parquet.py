"""A Parquet file as a Source. The keys of its folders follow its own columns."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import pyarrow as pa
from pyarrow.parquet import ParquetFile

from lrcli.io import arrow
from lrcli.io.arrow import Array
from lrcli.io.files import File
from lrcli.io.source import Block, Extent
from lrcli.io.streams import reading_errors
from lrcli.io.typed.source import SchemaSource, is_text


@contextmanager
def _opened(file: File, **options: Any) -> Iterator[Any]:
    # In nanoseconds, the default, INT96 timestamps wrap round outside 1677 to 2262.
    options |= {"pre_buffer": False, "coerce_int96_timestamp_unit": "us"}
    with (
        reading_errors(file.name, pa.ArrowException),
        ParquetFile(file.path, buffer_size=1 << 17, **options) as parquet,
    ):
        yield parquet


class ParquetSource(SchemaSource):
    def __init__(self, file: File) -> None:
        self.name, self.file = file.name, file
        with _opened(file) as parquet:
            self.read_schema(parquet.schema_arrow)
            groups = list(map(parquet.metadata.row_group, range(parquet.metadata.num_row_groups)))
            self._coded = self._coded_texts(groups)
        self._keys = [key for key, _ in file.keys if key not in self.schema.names]
        self.given_names += self._keys
        self._group_rows = [group.num_rows for group in groups]
        self.rows = sum(self._group_rows)

    def _coded_texts(self, groups: list[Any]) -> list[str]:
        """Text that can be read straight into codes, which Arrow cannot do for deltas."""
        texts = {field.name for field in self.schema if is_text(field.type)}
        first = [groups[0].column(at) for at in range(groups[0].num_columns)] if groups else []
        return [
            chunk.path_in_schema
            for at, chunk in enumerate(first)
            if chunk.path_in_schema in texts
            and not any("DELTA" in name for group in groups for name in group.column(at).encodings)
        ]

    def blocks(
        self, positions: list[int], size: int, part: Extent | None = None
    ) -> Iterator[Block]:
        groups = range(part.start, part.end) if part else range(len(self._group_rows))
        before = sum(self._group_rows[: groups.start])
        rows = self.rows_per_block(positions, size)
        with _opened(self.file, read_dictionary=self._coded) as parquet:
            names = self._stored_names(positions)
            for batch in parquet.iter_batches(rows, groups, names, False) if groups else ():
                self.share_read = before / self.rows
                columns = self._columns(batch, positions, self.file)
                yield self.block(columns, before, len(batch), len(positions))
                before += len(batch)

    def _stored_names(self, positions: list[int]) -> list[str]:
        names = self.schema.names
        stored = [names[self.fields[at]] for at in positions if at < len(self.fields)]
        return list(dict.fromkeys(stored)) or names[:1]  # something must be read to count the rows

    def _columns(self, batch: Any, positions: list[int], file: File) -> dict[int, Array]:
        columns, names, schema = {}, self.schema.names, batch.schema
        for at in positions:
            if at < len(self.fields):
                name = names[self.fields[at]]
                copies = schema.get_all_field_indices(name)
                repeats = names[: self.fields[at]].count(name) if len(copies) > 1 else 0
                columns[at] = arrow.single(batch.column(copies[repeats]))
            else:
                columns[at] = arrow.repeated(dict(file.keys)[self.given_names[at]], len(batch))
        return columns

    def block_like_own(self, file: File, positions: list[int]) -> Block | None:
        if file.suffix != self.file.suffix or dict(file.keys).keys() != dict(self.file.keys).keys():
            return None
        with _opened(file) as parquet:
            rows = parquet.metadata.num_rows
            if not parquet.schema_arrow.equals(self.schema) or not 0 < rows <= (file.size or 0):
                return None  # a file that packs many rows into each byte is not small
            table = parquet.read(self._stored_names(positions), use_threads=False)
        block = self.block(self._columns(table, positions, file), 0, rows, len(positions))
        return replace(block, file_name=file.name)

    def joined(self, blocks: Sequence[Block]) -> dict[int, Array]:
        return {at: pa.concat_arrays([block.data[at] for block in blocks]) for at in blocks[0].data}

    def parts(self, size: int) -> list[Extent | None]:
        groups = len(self._group_rows)
        step = max(groups * size // (self.file.size or 1), 1)
        return [Extent(start, min(start + step, groups)) for start in range(0, groups, step)]

    def measure(self, part: Extent | None) -> tuple[int, bool]:
        return sum(self._group_rows[part.start : part.end] if part else self._group_rows), False
