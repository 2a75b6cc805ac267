"""A Feather file, which is Arrow's own format, as a Source."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pyarrow as pa

from lrcli.io.files import File
from lrcli.io.source import Block, Extent
from lrcli.io.streams import reading_errors
from lrcli.io.typed.source import SchemaSource


class FeatherSource(SchemaSource):
    rows = 0  # not known until it is read

    def __init__(self, file: File) -> None:
        self.name, self.file = file.name, file
        with self._opened() as reader:
            self.read_schema(reader.schema)

    @contextmanager
    def _opened(self) -> Iterator[Any]:
        with reading_errors(self.name, pa.ArrowException), pa.OSFile(self.file.path) as stream:
            yield pa.ipc.open_file(stream)

    def blocks(
        self, positions: list[int], size: int, part: Extent | None = None
    ) -> Iterator[Block]:
        before, rows = 0, self.rows_per_block(positions, size)
        with self._opened() as reader:
            for number in range(reader.num_record_batches):
                self.share_read = number / reader.num_record_batches
                stored = reader.get_batch(number)
                for start in range(0, len(stored), rows):
                    batch = stored.slice(start, rows)
                    columns = {at: batch.column(self.fields[at]) for at in positions}
                    yield self.block(columns, before, len(batch), len(positions))
                    before += len(batch)
