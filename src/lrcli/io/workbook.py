"""A sheet of an .xlsx workbook as CSV, so that titles and totals are found as in any file."""

import csv
import io
import re
import tempfile
import warnings
from datetime import datetime, time
from typing import IO, Any

from lrcli.errors import UsageError
from lrcli.io.streams import reading_errors
from lrcli.text import listed, quoted, suggestion


def sheet_as_csv(path: str, sheet: str | None) -> tuple[IO[bytes], list[str]]:
    """The sheet's rows, one to a line, and a note if there was a choice of sheets."""
    from openpyxl import load_workbook

    # A damaged workbook raises whatever the zip or XML library happens to raise.
    with reading_errors(path, Exception), warnings.catch_warnings(), open(path, "rb") as file:
        warnings.simplefilter("ignore")
        workbook = load_workbook(file, read_only=True, data_only=True)
        titles = [worksheet.title for worksheet in workbook.worksheets]
        chosen = _first_table(workbook.worksheets) if sheet is None else _named(titles, sheet)
        copy = _copied(workbook[chosen]) if chosen is not None else None
    if copy is None:
        raise UsageError(
            f"{path} has no sheet {quoted(sheet or '')}. {suggestion(sheet or '', titles)}"
        )
    others = listed((title for title in titles if title != chosen), 5)
    note = f"Read sheet {quoted(chosen or '')}; --sheet picks another: {others}."
    return copy, [note] if others and sheet is None else []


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


def _copied(worksheet: Any) -> IO[bytes]:
    # The size that a sheet states is often wrong, so rows are padded once the widest is known.
    worksheet.reset_dimensions()
    width = 0
    with tempfile.TemporaryFile("w+", encoding="utf-8", newline="") as ragged:
        writer = csv.writer(ragged)
        for row in worksheet.iter_rows(values_only=True):
            cells = [_cell_text(value) for value in row]
            while cells and not cells[-1]:
                cells.pop()
            width = max(width, len(cells))
            writer.writerow(cells)
        ragged.seek(0)
        text = io.TextIOWrapper(tempfile.TemporaryFile(), "utf-8", newline="")  # noqa: SIM115
        rows = (
            cells + [""] * (width - len(cells)) if cells else [] for cells in csv.reader(ragged)
        )
        csv.writer(text).writerows(rows)
    text.seek(0)
    return text.detach()


def _cell_text(value: Any) -> str:
    if isinstance(value, datetime) and value.time() == time():
        return value.date().isoformat()
    text = "" if value is None else re.sub(r"\r\n|\r|\n", " ", str(value))
    # A true number must not be taken for one with a thousands point.
    is_doubtful = isinstance(value, float) and re.fullmatch(r"-?[1-9]\d{0,2}\.\d{3}", text)
    return text + "0" if is_doubtful else text
