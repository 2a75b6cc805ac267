"""Crossing between Arrow and NumPy by their buffers. Arrow's own converters import pandas."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from lrcli.core.arrays import Floats, Ints, Mask

Array = Any  # PyArrow ships no types


def call(function: str, *arguments: Array, **options: Any) -> Array:
    """Run one of Arrow's compute functions. Their module is slow to import, so this is late."""
    import pyarrow.compute

    return getattr(pyarrow.compute, function)(*arguments, **options)


def release_memory() -> None:
    """Arrow keeps what the parser freed, which NumPy's next arrays could not use."""
    pa.default_memory_pool().release_unused()


def single(column: Array) -> Array:
    if not isinstance(column, pa.ChunkedArray):
        return column
    if column.num_chunks == 0:
        return pa.nulls(0, column.type)
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def _bits(buffer: Any, array: Array) -> Mask:
    bits = np.unpackbits(np.frombuffer(buffer, np.uint8), bitorder="little")
    return bits[array.offset : array.offset + len(array)].view(bool)


def to_numpy(array: Array, dtype: Any, null: float) -> Any:
    """A fixed-width or boolean array, with `null` for its nulls."""
    if not len(array):
        return np.empty(0, dtype)
    validity, data = array.buffers()[:2]
    if dtype is bool:
        values = _bits(data, array)
    else:
        values = np.frombuffer(data, dtype, len(array), array.offset * np.dtype(dtype).itemsize)
    return np.where(_bits(validity, array), values, null) if array.null_count else values


def is_numeric(kind: pa.DataType) -> bool:
    return pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)


def to_floats(array: Array) -> Floats:
    if pa.types.is_decimal(array.type):  # Arrow's direct cast does not round to the nearest
        array = array.cast(pa.string())
    return to_numpy(array.cast(pa.float64(), safe=False), np.float64, np.nan)


def to_codes(dictionary: Array) -> Ints:
    indices = dictionary.indices
    return to_numpy(indices, np.dtype(str(indices.type)), 0).astype(np.intp)


def matching(strings: Array, pattern: str, ignore_case: bool = False) -> Mask:
    """Which cells match the pattern from end to end."""
    whole = f"^(?:{pattern})$"
    found = call("match_substring_regex", strings, pattern=whole, ignore_case=ignore_case)
    return to_numpy(found, bool, False)


def from_numpy(values: Any, valid: Mask | None = None) -> Array:
    validity = None if valid is None else pa.py_buffer(np.packbits(valid, bitorder="little"))
    buffers = [validity, pa.py_buffer(np.ascontiguousarray(values))]
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), buffers)


def from_bytes(data: Any, offsets: Ints) -> Array:
    """Strings that lie end to end in `data`."""
    buffers = [None, pa.py_buffer(offsets.astype(np.int32)), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.string(), len(offsets) - 1, buffers)


def from_strings(texts: Sequence[str]) -> Array:
    encoded = [text.encode(errors="replace") for text in texts]
    return from_bytes(b"".join(encoded), np.cumsum([0, *map(len, encoded)]))


def repeated(text: str, count: int) -> Array:
    return pa.repeat(from_strings([text])[0], count)


def where(array: Array, wanted: Mask) -> Array:
    return array if wanted.all() else array.take(from_numpy(np.flatnonzero(wanted)))


def compacted(array: Array) -> Array:
    """Without the entries of a long dictionary that no cell uses."""
    if not pa.types.is_dictionary(array.type) or len(array.dictionary) < 16 or array.null_count:
        return array
    codes = to_codes(array)
    is_used = np.bincount(codes, minlength=len(array.dictionary)) > 0
    indices = from_numpy((np.cumsum(is_used, dtype=np.int32) - 1)[codes])
    return pa.DictionaryArray.from_arrays(indices, where(array.dictionary, is_used), safe=False)


def without_nulls(array: Array) -> Array:
    return array.drop_null() if array.null_count else array


def emptied(strings: Array, unwanted: Mask) -> Array:
    return as_text(strings.take(from_numpy(np.arange(len(strings)), ~unwanted)))


def each_distinct(strings: Array, parse: Callable[[str], float]) -> Floats:
    """The number for each cell, with one call for each distinct one."""
    encoded = strings.dictionary_encode()
    values = np.array([parse(text) for text in encoded.dictionary.to_pylist()], dtype=float)
    return values[to_codes(encoded)]


def as_text(array: Array) -> Array:
    """Any column as strings, with nulls empty."""
    try:
        strings = array.cast(pa.string())
    except (pa.ArrowNotImplementedError, pa.ArrowInvalid):  # lists, structs and raw bytes
        return from_strings(["" if cell is None else str(cell) for cell in array.to_pylist()])
    return call("coalesce", strings, from_strings([""])[0]) if strings.null_count else strings


def text_bytes(strings: Array) -> bytes:
    """All of the strings, end to end."""
    if not len(strings):
        return b""
    offsets = np.frombuffer(strings.buffers()[1], np.int32)[strings.offset :]
    return strings.buffers()[2][offsets[0] : offsets[len(strings)]].to_pybytes()


def text_offsets(strings: Array) -> Ints:
    """Where each string starts in `text_bytes`, and where the last ends."""
    if not len(strings):
        return np.zeros(1, np.int32)
    offsets = np.frombuffer(strings.buffers()[1], np.int32, len(strings) + 1, 4 * strings.offset)
    return offsets - offsets[0]
