"""Predictions as a stream of bytes. Blocks are formatted on the pool, and only joined here."""

import json
import math
import string
from collections.abc import Iterator
from functools import partial
from typing import Any

from lrcli.errors import UsageError
from lrcli.io import arrow
from lrcli.io.csv_writer import csv_line, csv_rows, lines_as_cells, number_cells, text_cells
from lrcli.report import markdown
from lrcli.report.document import Facts, Grid, Part, number, on_the_point
from lrcli.workflows.predict import Predicted, Predictor
from lrcli.workflows.predicting.layout import Layout

_PAGE_ROWS = 100
_MARKS = [first + second for first in ("", "a", "b", "c") for second in string.ascii_lowercase]
_MOST_TABLE_CELLS = 250_000


def prediction_bytes(predictor: Predictor, format_name: str, to_stdout: bool) -> Iterator[bytes]:
    layout = predictor.layout
    if format_name == "csv":
        render = partial(_chosen_csv_block, layout) if predictor.spec.columns else _csv_block
        return _after(csv_line(layout.headings), predictor.blocks(render, as_lines=True))
    if format_name == "json":
        return _json(predictor)
    if format_name == "markdown":
        texts = frozenset(at for at, is_number in enumerate(layout.are_numbers) if not is_number)
        head = markdown.table_head(layout.headings, texts).encode()
        return _after(head, predictor.blocks(partial(_markdown_block, layout)))
    return _pages(predictor, to_stdout)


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


def _chosen_csv_block(layout: Layout, block: Predicted) -> bytes:
    notes = arrow.from_strings(block.note_texts).take(arrow.from_numpy(block.note_codes))
    passed, numbers = map(text_cells, block.passed.columns), map(number_cells, block.numbers)
    cells = layout.picked([*passed, *numbers, text_cells(notes)])
    if len(cells) == 1:  # readers skip an empty line, which would shift the rows under it
        cells = [arrow.call("replace_substring_regex", cells[0], "^$", '""')]
    return csv_rows(cells)


def _python_columns(layout: Layout, block: Predicted) -> list[list[Any]]:
    """Text as text, and numbers as floats or None."""
    numbers = [
        [x if math.isfinite(x) else None for x in values.tolist()] for values in block.numbers
    ]
    notes = [block.note_texts[code] for code in block.note_codes.tolist()]
    return layout.picked([*(own.to_pylist() for own in block.passed.columns), *numbers, notes])


def _markdown_block(layout: Layout, block: Predicted) -> bytes:
    rows = zip(*_python_columns(layout, block))
    cells = ([cell if isinstance(cell, str) else number(cell) for cell in row] for row in rows)
    return "".join(map(markdown.table_row, cells)).encode()


def _json_block(layout: Layout, block: Predicted) -> bytes:
    rows = zip(*_python_columns(layout, block))
    return ",\n  ".join(json.dumps(dict(zip(layout.headings, row))) for row in rows).encode()


def _json(predictor: Predictor) -> Iterator[bytes]:
    opening = b'{"rows": [\n  '
    blocks = predictor.blocks(partial(_json_block, predictor.layout))
    for at, rows in enumerate(filter(None, blocks)):
        yield (b",\n  " if at else opening) + rows
        opening = b""
    yield opening + f'\n], "notes": {json.dumps(predictor.notes.messages)}}}\n'.encode()


def _pages(predictor: Predictor, to_stdout: bool) -> Iterator[bytes]:
    from lrcli.report.terminal import terminal_bytes

    layout, done = predictor.layout, 0
    for predicted in predictor.blocks(lambda block: block):
        if (done + len(predicted.places)) * len(layout.headings) > _MOST_TABLE_CELLS:
            raise UsageError(
                f"A table is for reading, and holds up to {_MOST_TABLE_CELLS:,} cells. For more, "
                "give -o FILE.csv or --format csv."
            )
        block = _python_columns(layout, predicted)
        for start in range(0, len(block[0]), _PAGE_ROWS):
            page = [cells[start : start + _PAGE_ROWS] for cells in block]
            yield (b"\n" if done else b"") + terminal_bytes(_page(layout, page, done), to_stdout)
            done += len(page[0])


def _page(layout: Layout, page: list[list[Any]], before: int) -> list[Part]:
    """Notes are long and repeat, so each is a letter that is spelt out under the table."""
    columns = [("row", [str(before + row + 1) for row in range(len(page[0]))])]
    texts, marks = set[int](), dict[str, str]()
    for name, cells, is_number, is_note in zip(
        layout.headings, page, layout.are_numbers, layout.are_notes
    ):
        if is_note:
            marks = dict(zip(filter(None, dict.fromkeys(cells)), _MARKS))
            cells = [marks.get(cell, "") for cell in cells]
        if marks or not is_note:
            texts |= set() if is_number else {len(columns)}
            columns.append((name, on_the_point(cells) if is_number else cells))
    # If it must be split, the first input, which often names the row, stands in each piece.
    named_by = 1 + (len(columns) > 2 and 1 in texts)
    first_number = next((at for at in range(1, len(columns)) if at not in texts), None)
    grid = Grid("", columns, frozenset(texts), split_before=first_number, named_by=named_by)
    return [grid, Facts([(mark, text) for text, mark in marks.items()])] if marks else [grid]
