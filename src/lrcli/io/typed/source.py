"""What typed sources share. A block's data gives each column, by position, when asked."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from lrcli.design.levels import tidy_level
from lrcli.io import arrow
from lrcli.io.arrow import Array
from lrcli.io.cells.profile import Kind
from lrcli.io.source import Block, Cells, Extent, Source, Split, Want

_CELL_BYTES = 8  # a typed cell is about as much work as this much text


class TypedSource(Source):
    rows: int

    def rows_per_block(self, positions: Sequence[int], size: int) -> int:
        return max(size // _CELL_BYTES // max(len(positions), 4), 1)

    def block(self, columns: Any, rows_before: int, rows: int, width: int) -> Block:
        return Block(columns, rows_before + 1, rows, rows * max(width, 4) * _CELL_BYTES, self.name)

    def splitter(self, wants: Mapping[int, Want], keeps_empty_records: bool) -> Split:
        def split(block: Block) -> Cells:
            columns = {at: _stored(block.data[at]) for at in wants}
            return Cells(columns, np.arange(block.lines) + block.first_line)

        return split

    def measure(self, part: Extent | None) -> tuple[int, bool]:
        return self.rows, False


def _stored(column: Array) -> Array:
    return column.storage if isinstance(column.type, pa.BaseExtensionType) else column


def is_text(kind: pa.DataType) -> bool:
    return str(kind) in ("string", "large_string", "string_view")


def chosen_order(levels: Sequence[Any], is_ordered: bool) -> tuple[str, ...]:
    """A categorical's levels, unless they are only in the order that pandas gives unasked."""
    spellings = tuple(tidy_level(str(level)) for level in levels)
    return spellings if is_ordered or list(spellings) != sorted(spellings) else ()


class SchemaSource(TypedSource):
    """A file with an Arrow schema, and perhaps with what pandas or Dask noted in it."""

    def read_schema(self, schema: pa.Schema) -> None:
        self.schema = schema
        try:
            noted = schema.pandas_metadata or {}
            columns = {column.get("field_name"): column for column in noted.get("columns", ())}
        except (ValueError, AttributeError):
            noted, columns = {}, {}
        self._categoricals = {
            n for n, c in columns.items() if c.get("pandas_type") == "categorical"
        }
        unnamed = [n for n in schema.names if n.startswith(("__index_level_", "__null_dask_index"))]
        self.fields = [at for at, name in enumerate(schema.names) if name not in unnamed]
        self.given_names = [schema.names[at].strip() for at in self.fields]

    def declared_kind(self, position: int) -> Kind | None:
        if position >= len(self.fields):
            return None
        field = self.schema.field(self.fields[position])
        if pa.types.is_dictionary(field.type) or field.name in self._categoricals:
            return "text"
        return "codes" if is_text(field.type) and self._has_numbers else None

    def level_order(self, position: int) -> tuple[str, ...]:
        if self.declared_kind(position) != "text":
            return ()
        field = self.schema.field(self.fields[position])
        block = next(self.blocks([position], 1), None)
        if block is None or not pa.types.is_dictionary(field.type):
            return ()
        if not (field.type.ordered or field.name in self._categoricals):
            return ()  # in the order met, which nobody chose
        return chosen_order(block.data[position].dictionary.to_pylist(), field.type.ordered)

    @cached_property
    def _has_numbers(self) -> bool:
        """Only a writer that typed some numbers meant anything by leaving digits as text."""
        return any(arrow.is_numeric(self.schema.types[at]) for at in self.fields)
