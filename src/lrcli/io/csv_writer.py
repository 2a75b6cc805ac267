"""Columns to CSV bytes, outside the GIL, so that it can run on the pool."""

import csv
import io
from collections.abc import Sequence

import numpy as np

from lrcli.core.arrays import Floats, Ints
from lrcli.io import arrow
from lrcli.io.arrow import Array, call
from lrcli.io.text.blocks import line_ends


def number_cells(values: Floats) -> Array:
    """The shortest text that reads back exactly; empty where there is no finite number."""
    return arrow.as_text(arrow.from_numpy(values, np.isfinite(values)))


def text_cells(strings: Array) -> Array:
    """Quoted only where they must be."""
    text = arrow.text_bytes(strings)
    if not any(mark in text for mark in b',"\r\n'):
        return strings
    quote, nothing = arrow.from_strings(['"', ""])
    doubled = call("replace_substring", strings, '"', '""')
    enclosed = call("binary_join_element_wise", quote, doubled, quote, nothing)
    return call("if_else", call("match_substring_regex", strings, '[,"\r\n]'), enclosed, strings)


def lines_as_cells(data: bytes | bytearray) -> Array:
    """Each line of a block, without its line end, to stand for the cells in it."""
    codes = np.frombuffer(data, np.uint8)
    ends = np.flatnonzero(line_ends(codes)[:-1]) + 1
    return call("ascii_rtrim", arrow.from_bytes(data, np.r_[0, ends, len(data)]), "\r\n")


def csv_rows(cells: Sequence[Array], last_codes: Ints | None = None) -> bytes:
    """One line for each row of these columns, which are ready to be joined by commas.

    With `last_codes`, the last column holds only the distinct cells, and the codes pick them.
    """
    comma, line_end, nothing = arrow.from_strings([",", "\n", ""])
    last = call("binary_join_element_wise", cells[-1], nothing, line_end)
    last = last if last_codes is None else last.take(arrow.from_numpy(last_codes))
    return arrow.text_bytes(call("binary_join_element_wise", *cells[:-1], last, comma))


def csv_line(cells: Sequence[str]) -> bytes:
    line = io.StringIO()
    csv.writer(line).writerow(cells)
    return line.getvalue().removesuffix("\r\n").encode() + b"\n"
