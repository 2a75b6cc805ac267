"""A sheet of an .xlsx workbook as its CSV export, at full precision, and so read like any file."""

import csv
import io
import itertools
import re
import tempfile
import warnings
from collections.abc import Iterable, Iterator
from datetime import datetime, time, timedelta
from decimal import Decimal
from functools import cache
from typing import IO, Any

from openpyxl import load_workbook
from openpyxl.cell.read_only import ReadOnlyCell
from openpyxl.utils.escape import unescape
from openpyxl.worksheet._reader import WorkSheetParser

from lrcli.errors import UsageError
from lrcli.io.files import File
from lrcli.io.streams import ByteSource, Spool, reading_errors
from lrcli.io.text.source import TextSource
from lrcli.spec.groups import Reading
from lrcli.text import counted, listed, quoted, suggestion


def workbook_source(file: File, reading: Reading) -> TextSource:
    sheet = reading.sheet
    # A damaged workbook raises whatever the zip or XML library happens to raise.
    with (
        reading_errors(file.name, Exception),
        warnings.catch_warnings(),
        open(file.path, "rb") as raw,
    ):
        warnings.simplefilter("ignore")
        workbook = load_workbook(raw, read_only=True, data_only=True)
        titles = [worksheet.title for worksheet in workbook.worksheets]
        shown = [each for each in workbook.worksheets if each.sheet_state == "visible"]
        chosen = (
            _first_table(shown or workbook.worksheets) if sheet is None else _named(titles, sheet)
        )
        if chosen is not None:
            text, hidden = _exported(workbook[chosen])
    if chosen is None:
        raise UsageError(
            f"{file.name} has no sheet {quoted(sheet or '')}. {suggestion(sheet or '', titles)}"
        )
    stream = ByteSource(file, "utf-8", Spool(text, file.name))
    source = TextSource(stream, reading.replaced(delimiter=","))
    if sheet is None and (
        others := listed((each.title for each in shown if each.title != chosen), 5)
    ):
        source.notes = [
            *source.notes,
            f"Read sheet {quoted(chosen)}; --sheet picks another: {others}.",
        ]
    if hidden:
        source.warnings = [
            f"Read {counted(len(hidden), 'hidden row')} with the rest: {listed(hidden, 5)}. "
            "To leave them out, delete them."
        ]
    return source


def _first_table(worksheets: list[Any]) -> str:
    """The first sheet with two rows of two cells near its top, which passes over a cover."""
    for worksheet in worksheets:
        worksheet.reset_dimensions()
        rows = worksheet.iter_rows(max_row=50, values_only=True)
        if sum(len(row) - row.count(None) > 1 for row in rows) > 1:
            return worksheet.title
    return worksheets[0].title


def _named(titles: list[str], sheet: str) -> str | None:
    by_number = {str(number): title for number, title in enumerate(titles, 1)}
    return (by_number | {title.casefold(): title for title in titles}).get(sheet.casefold())


def _exported(worksheet: Any) -> tuple[IO[bytes], list[str]]:
    """The CSV, with a line for each row, and the numbers of the hidden rows that hold anything."""
    book = worksheet.parent

    @cache
    def format_of(style: int) -> str:
        number_format = ReadOnlyCell(worksheet, 1, 1, None, style_id=style).number_format
        return re.sub(r'"[^"]*"|[\\_*].|\[[^\]]*\]', "", number_format).split(";")[0]

    # Only the parser under a streamed worksheet tells of merged cells and hidden rows. They come
    # last, as does the true width, so the rows are written twice.
    with worksheet._get_source() as xml, tempfile.TemporaryFile("w+", -1, "utf-8", "") as ragged:
        parser = WorkSheetParser(
            xml,
            worksheet._shared_strings,
            True,
            book.epoch,
            book._date_formats,
            book._timedelta_formats,
        )
        writer = csv.writer(ragged)
        width = 0
        done = 0
        hidden = []
        for number, row in parser.parse():
            texts = {
                cell["column"]: _shown(cell["value"], format_of(cell["style_id"] or 0))
                for cell in row
                if cell["value"] not in (None, "")
            }
            cells = [texts.get(column + 1, "") for column in range(max(texts, default=0))]
            writer.writerows([*[[]] * (number - done - 1), cells])
            width, done = max(width, len(cells)), number
            if parser.row_dimensions.pop(str(number), {}).get("hidden") in ("1", "true") and cells:
                hidden.append(str(number))
        ragged.seek(0)
        rows = (cells and cells + [""] * (width - len(cells)) for cells in csv.reader(ragged))
        text = io.TextIOWrapper(tempfile.TemporaryFile(), "utf-8", newline="")  # noqa: SIM115
        ranges = parser.merged_cells.mergeCell if parser.merged_cells else ()
        csv.writer(text).writerows(_with_merged_filled(rows, ranges))
    text.seek(0)
    return text.detach(), hidden


def _with_merged_filled(rows: Iterable[list[str]], ranges: Iterable[Any]) -> Iterator[list[str]]:
    by_top = itertools.groupby(sorted(ranges, key=lambda r: r.min_row), lambda r: r.min_row)
    starting = {top: list(group) for top, group in by_top}
    active: list[tuple[Any, str]] = []
    for number, cells in enumerate(rows, 1):
        active = [(merged, text) for merged, text in active if merged.max_row >= number]
        is_title = sum(map(bool, cells)) == 1 and not active
        for merged in starting.get(number, ()):
            if merged.min_col <= len(cells) and not (is_title and merged.max_col > merged.min_col):
                active.append((merged, cells[merged.min_col - 1]))
        for merged, text in active:
            for at in range(merged.min_col - 1, min(merged.max_col, len(cells))):
                cells[at] = text
        yield cells


def _shown(value: Any, number_format: str) -> str:
    if isinstance(value, datetime) and value.time() == time():
        return value.date().isoformat()
    if isinstance(value, timedelta):
        minutes, seconds = divmod(abs(value.total_seconds()), 60)
        return (
            f"{'-' * (value < timedelta())}{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:09.6f}"
        )
    if type(value) not in (int, float):
        return re.sub(r"[\r\n]+", " ", unescape(str(value)))
    if re.fullmatch(r"00+(?:-0+)*", number_format) and value == int(value):
        return f"{int(value):0{number_format.count('0')}}"
    is_percent = "%" in number_format
    text = f"{Decimal(repr(value)).scaleb(2):f}" if is_percent else repr(value)
    # A true number must not be taken for one with a thousands point.
    return (
        text
        + ("0" if re.fullmatch(r"-?[1-9]\d{0,2}\.\d{3}", text) else "")
        + ("%" if is_percent else "")
    )
