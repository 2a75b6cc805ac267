"""A pandas DataFrame as a Source, with each type as pandas means it."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from lrcli.io import arrow
from lrcli.io.arrow import Array
from lrcli.io.cells.profile import Kind
from lrcli.io.files import File
from lrcli.io.source import Block, Extent
from lrcli.io.streams import reading_errors
from lrcli.io.typed.source import TypedSource, chosen_order
from lrcli.text import listed


@dataclass(frozen=True)
class _Slice:
    """Some rows, whose columns are converted on the thread that asks for them."""

    columns: list[Any]
    rows: slice

    def __getitem__(self, position: int) -> Array:
        column = self.columns[position]
        if isinstance(column, np.ndarray):
            values = column[self.rows]
            return arrow.from_numpy(values.astype(values.dtype.newbyteorder("="), copy=False))
        series = column.iloc[self.rows]
        try:
            return arrow.single(pa.array(series, from_pandas=True))
        except (pa.ArrowException, OverflowError, TypeError):  # numbers and text in one column
            return arrow.single(pa.array(series.astype("string"), from_pandas=True))


def _prepared(series: Any) -> Any:
    kind = series.dtype
    if isinstance(kind, np.dtype) and kind.kind in "fiu":
        return series.to_numpy(float if kind.itemsize > 8 else None)
    if isinstance(kind, pd.PeriodDtype):
        return series.dt.to_timestamp()
    if isinstance(kind, pd.SparseDtype):
        return _prepared(series.sparse.to_dense())
    if isinstance(kind, pd.IntervalDtype):
        series = series.astype(pd.CategoricalDtype(ordered=True))
    if isinstance(series.dtype, pd.CategoricalDtype):
        names = [str(level) for level in series.cat.categories]
        return series.cat.rename_categories(names) if len(set(names)) == len(names) else series
    return series


class DataFrameSource(TypedSource):
    is_reopenable, is_in_memory = False, True

    def __init__(self, frame: Any, name: str) -> None:
        self.name, self.rows = name, len(frame)
        self.given_names = [str(name).strip() for name in frame.columns]
        self.headings = [self.given_names]
        self._columns = [_prepared(series) for _, series in frame.items()]

    def blocks(
        self, positions: list[int], size: int, part: Extent | None = None
    ) -> Iterator[Block]:
        step = self.rows_per_block(positions, size)
        for start in range(0, self.rows, step):
            self.share_read, rows = start / self.rows, min(step, self.rows - start)
            yield self.block(
                _Slice(self._columns, slice(start, start + rows)), start, rows, len(positions)
            )

    def declared_kind(self, position: int) -> Kind | None:
        column = self._columns[position]
        if isinstance(column.dtype, pd.CategoricalDtype):
            return "text"
        has_numbers = any(other.dtype.kind in "fiu" for other in self._columns)
        return "codes" if has_numbers and pd.api.types.infer_dtype(column) == "string" else None

    def level_order(self, position: int) -> tuple[str, ...]:
        kind = self._columns[position].dtype
        is_categorical = isinstance(kind, pd.CategoricalDtype)
        return chosen_order(kind.categories, kind.ordered) if is_categorical else ()


def stata_source(file: File) -> DataFrameSource:
    # A damaged file raises whatever unpacking its bytes happens to raise.
    with reading_errors(file.name, Exception), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        frame, codes = (pd.read_stata(file.path, convert_categoricals=c) for c in (True, False))
    said = []
    for name, series in frame.select_dtypes("category").items():
        is_labelled = series.map(lambda value: isinstance(value, str), na_action="ignore").eq(True)
        if 2 * series[is_labelled].nunique() < series.nunique():  # a measure, with a few codes
            frame[name] = codes[name]
            pairs = sorted(set(zip(codes[name][is_labelled], series[is_labelled])))
            said += [f"{name}={code:g} ({label})" for code, label in pairs]
    source = DataFrameSource(frame, file.name)
    if said:
        source.warnings = [
            f"Read as numbers, though labelled (--na COL=VALUE drops them): {listed(said, 8)}."
        ]
    return source
