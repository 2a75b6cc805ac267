"""The report of describe."""

from dataclasses import asdict
from typing import Any

from lrcli.report.document import Facts, Grid, Part, csv_lines, filled, number
from lrcli.report.formats import Report
from lrcli.text import listed, shortened
from lrcli.workflows.describe import Column, Description

_LEVELS_WIDTH = 46
_SHOWN_COLUMNS = 30  # of the first rows


def describe_report(result: Description) -> Report:
    def content() -> dict[str, Any]:
        columns = list(map(asdict, result.columns))
        counts = {"rows": result.rows, "filtered": result.filtered}
        return counts | {
            "columns": columns,
            "first_rows": result.first_rows,
            "notes": result.notes.messages,
        }

    def csv() -> list[bytes]:
        return csv_lines([vars(c) | {"levels": listed(_levels(c))} for c in result.columns])

    return Report(content, csv, lambda: _parts(result), result.notes.messages)


def _levels(column: Column) -> list[str]:
    return [f"{shortened(level.level, 24)} ({level.count:,})" for level in column.levels]


def _commonest(column: Column) -> str:
    levels = _levels(column)
    shown = max(
        n for n in range(1, len(levels) + 1) if n == 1 or len(listed(levels[:n])) < _LEVELS_WIDTH
    )
    return listed(levels[:shown]) + (", …" if shown < (column.distinct or 0) else "")


def _figure(value: float | str | None) -> str:
    return value if isinstance(value, str) else number(value)


def _parts(result: Description) -> list[Part]:
    columns = result.columns
    filtered = f" ({result.filtered:,} more left out by --where)" if result.filtered else ""
    overview = [
        ("column", [c.name for c in columns]),
        ("read as", [c.type + (f" in {c.unit}" if c.unit else "") for c in columns]),
        ("in a fit", [c.role for c in columns]),
        ("values", [f"{c.count:,}" for c in columns]),
        ("missing", [f"{c.missing:,}" if c.missing else "" for c in columns]),
    ]
    parts: list[Part] = [
        Facts([("Data", result.name), ("Rows", f"{result.rows:,}{filtered}")]),
        Grid("Columns", filled(overview), frozenset([0, 1, 2])),
    ]
    if reasons := [(shortened(c.name, 24), c.reason) for c in columns if c.reason]:
        parts.append(Facts(reasons))
    if numeric := [c for c in columns if c.min is not None]:
        figures = [
            (key, [_figure(getattr(c, key)) for c in numeric])
            for key in ("mean", "sd", "min", "max")
        ]
        parts.append(Grid("Numbers", [("column", [c.name for c in numeric]), *figures]))
    if texts := [c for c in columns if c.levels]:
        levels = [
            ("column", [c.name for c in texts]),
            ("levels", [f"{c.distinct:,}" for c in texts]),
            ("commonest", list(map(_commonest, texts))),
        ]
        parts.append(Grid("Categories", levels, frozenset([0, 2])))
    shown = [(n, [shortened(c, 20) for c in cells]) for n, cells in result.first_rows.items()]
    if shown and (count := len(shown[0][1])):
        shown = [("row", [str(row + 1) for row in range(count)]), *shown[:_SHOWN_COLUMNS]]
        note = (
            f"The first {_SHOWN_COLUMNS} columns."
            if len(result.first_rows) > _SHOWN_COLUMNS
            else ""
        )
        parts.append(Grid("First rows", shown, frozenset(range(len(shown))), note=note))
    return parts
