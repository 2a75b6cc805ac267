"""Drawing a report with Rich, to the terminal's width and without cutting a digit."""

import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from rich import box
from rich.cells import cell_len, chop_cells
from rich.console import Console, RenderableType
from rich.table import Table
from rich.text import Text

from lrcli.report.document import GAP, Facts, Grid, Part, column_groups
from lrcli.text import visible

_WIDEST_TEXT = 36
_NARROWEST_NAMES = 14


def terminal_bytes(parts: Sequence[Part], to_stdout: bool = True) -> bytes:
    real = Console(force_terminal=None if to_stdout else False)
    buffer = io.StringIO()
    console = Console(
        file=buffer, force_terminal=real.is_terminal, force_jupyter=False, width=real.width
    )
    for at, part in enumerate(parts):
        if at and not isinstance(parts[at - 1], str):
            console.line()
        for drawing in _drawings(part, console.width):
            console.print(drawing, crop=False)
    buffer.seek(0)
    return "".join(line.rstrip() + "\n" for line in buffer).encode()


def _drawings(part: Part, width: int) -> Iterator[RenderableType]:
    if isinstance(part, str):
        yield Text(visible(part), "yellow")
    elif isinstance(part, Facts):
        table = Table.grid(padding=(0, GAP))
        table.add_column(style="bold", no_wrap=True)
        table.add_column(overflow="fold")
        for name, value in part.pairs:
            table.add_row(Text(name), Text(visible(value)))
        yield table
    elif isinstance(part, Grid):
        if part.title:
            yield Text(visible(part.title), "bold")
        yield from _tables(_with_gap(part), width)
        if part.note:
            yield Text(visible(part.note), "dim")


def _with_gap(grid: Grid) -> Grid:
    """An empty row stands for a rule."""
    if (at := grid.rule_before) is None:
        return grid
    return replace(grid, columns=[(name, [*c[:at], "", *c[at:]]) for name, c in grid.columns])


def _tables(grid: Grid, width: int) -> Iterator[RenderableType]:
    columns = [[visible(cell) for cell in (heading, *cells)] for heading, cells in grid.columns]
    widths = [max(max(map(cell_len, cells)), 1) for cells in columns]
    is_too_wide = sum(widths) + GAP * (len(widths) - 1) > width
    if is_too_wide and grid.spare and grid.spare in dict(grid.columns):
        others = [column for column in grid.columns if column[0] != grid.spare]
        yield from _tables(replace(grid, columns=others), width)
        return
    if is_too_wide:
        for at in range(1, len(widths)):
            body = 0 if at in grid.text_columns else max(map(cell_len, columns[at][1:]), default=0)
            widths[at] = min(widths[at], max(min(_WIDEST_TEXT, width // 2), body))
        beside = sum(each + GAP for each in widths[1 : grid.split_before])
        if 0 in grid.text_columns:
            # Names are folded tightly where that keeps the table in one piece.
            keeps_whole = width - beside >= _NARROWEST_NAMES
            widths[0] = min(
                widths[0], width - beside if keeps_whole else min(_WIDEST_TEXT, width // 2)
            )
    groups = column_groups(widths, width, grid.named_by, None)
    if len(groups) > 1:
        groups = column_groups(widths, width, grid.named_by, grid.split_before)
    for number, group in enumerate(groups):
        if number:
            yield ""
        yield _table(grid, {at: (columns[at], widths[at]) for at in group})


def _folded(text: str, width: int) -> list[str]:
    """Long text on several lines, broken after a separator where there is one."""
    lines = [""]
    for piece in re.split(r"(?<=[ =:_])", text):
        if lines[-1] and cell_len(lines[-1] + piece) > width:
            lines.append(" ")
        lines[-1:] = chop_cells(lines[-1] + piece, width)
    return lines


def _table(grid: Grid, columns: dict[int, tuple[list[str], int]]) -> Table:
    """Each column's body is one cell of many lines, which Rich draws ten times faster than rows."""
    total = sum(width + GAP for _, width in columns.values()) - GAP
    table = Table(
        box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0), width=total
    )
    folded = {
        at: [[cell] if cell_len(cell) <= width else _folded(cell, width) for cell in cells]
        for at, (cells, width) in columns.items()
    }
    heights = [max(map(len, row)) for row in zip(*folded.values())][1:]
    bodies = []
    for at, (heading, *cells) in folded.items():
        width = columns[at][1]
        is_text = at in grid.text_columns
        title = Text("\n".join(heading), justify="left" if is_text else "right")
        table.add_column(title, width=width, no_wrap=True)
        lines = [
            "\n".join(lines + [""] * (height - len(lines)))
            if is_text
            else lines[0].rjust(width) + "\n" * (height - 1)
            for lines, height in zip(cells, heights)
        ]
        body = Text("\n".join(lines), "cyan" if at == 0 else "")
        if grid.highlight is not None:
            start = sum(len(line) + 1 for line in lines[: grid.highlight])
            body.stylize("bold green", start, start + len(lines[grid.highlight]))
        bodies.append(body)
    table.add_row(*bodies)
    return table
