"""Predictions as a stream of bytes. Blocks are formatted on the pool, and only joined here."""

import json
import math
from collections.abc import Iterator
from functools import partial
from typing import Any

from lrcli.errors import UsageError
from lrcli.io import arrow
from lrcli.io.csv_writer import csv_line, csv_rows, lines_as_cells, number_cells, text_cells
from lrcli.report import markdown
from lrcli.report.document import Grid, number, on_the_point
from lrcli.workflows.predict import Predicted, Predictor

_PAGE_ROWS = 100
_MOST_TABLE_CELLS = 250_000


def prediction_bytes(predictor: Predictor, format_name: str, to_stdout: bool) -> Iterator[bytes]:
    names = predictor.input_names + predictor.output_names
    if format_name == "csv":
        return _after(csv_line(names), predictor.blocks(_csv_block, as_lines=True))
    if format_name == "json":
        return _json(predictor, names)
    text_columns = frozenset([*range(len(predictor.input_names)), len(names) - 1])
    if format_name == "markdown":
        return _after(
            markdown.table_head(names, text_columns).encode(), predictor.blocks(_markdown_block)
        )
    return _pages(predictor, names, to_stdout)


def _after(header: bytes, blocks: Iterator[bytes]) -> Iterator[bytes]:
    """The header waits for the first block, so that an early fault leaves no output."""
    yield header + next(blocks, b"")
    yield from blocks


def _csv_block(block: Predicted) -> bytes:
    passed = block.passed
    cells = [text_cells(column) for column in passed.columns]
    cells += [] if passed.verbatim is None else [lines_as_cells(passed.verbatim)]
    notes = text_cells(arrow.from_strings(block.note_texts))
    return csv_rows([*cells, *map(number_cells, block.numbers), notes], block.note_codes)


def python_columns(block: Predicted) -> list[list[Any]]:
    """Text as text, and numbers as floats or None."""
    numbers = [
        [x if math.isfinite(x) else None for x in values.tolist()] for values in block.numbers
    ]
    notes = [block.note_texts[code] for code in block.note_codes.tolist()]
    return [*(column.to_pylist() for column in block.passed.columns), *numbers, notes]


def _markdown_block(block: Predicted) -> bytes:
    rows = zip(*python_columns(block))
    cells = ([cell if isinstance(cell, str) else number(cell) for cell in row] for row in rows)
    return "".join(map(markdown.table_row, cells)).encode()


def _json_block(names: list[str], block: Predicted) -> bytes:
    rows = (json.dumps(dict(zip(names, row))) for row in zip(*python_columns(block)))
    return ",\n  ".join(rows).encode()


def _json(predictor: Predictor, names: list[str]) -> Iterator[bytes]:
    opening = b'{"rows": [\n  '
    for at, rows in enumerate(filter(None, predictor.blocks(partial(_json_block, names)))):
        yield (b",\n  " if at else opening) + rows
        opening = b""
    yield opening + f'\n], "notes": {json.dumps(predictor.notes.messages)}}}\n'.encode()


def _pages(predictor: Predictor, names: list[str], to_stdout: bool) -> Iterator[bytes]:
    from lrcli.report.terminal import terminal_bytes

    inputs, done = len(predictor.input_names), 0
    for predicted in predictor.blocks(lambda block: block):
        if (done + len(predicted.note_codes)) * len(names) > _MOST_TABLE_CELLS:
            raise UsageError(
                f"A table is for reading, and holds up to {_MOST_TABLE_CELLS:,} cells. For more, "
                "give -o FILE.csv or --format csv."
            )
        block = python_columns(predicted)
        for start in range(0, len(block[-1]), _PAGE_ROWS):
            page = [cells[start : start + _PAGE_ROWS] for cells in block]
            page[inputs:-1] = map(on_the_point, page[inputs:-1])
            counter = ("row", [str(done + row + 1) for row in range(len(page[-1]))])
            columns = [counter, *zip(names, page)][: None if any(page[-1]) else -1]
            text_columns = frozenset([*range(1, inputs + 1), len(names)])
            grid = Grid("", columns, text_columns, split_before=inputs + 1)
            yield b"\n" * bool(done) + terminal_bytes([grid], to_stdout)
            done += len(page[-1])
