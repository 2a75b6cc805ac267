"""Random tables as people write them, each beside the clean values that it means."""

from dataclasses import dataclass
from datetime import date, timedelta

import numpy as np
import pandas as pd


@dataclass
class Column:
    meant: list  # numbers or levels, with None for a gap
    written: list  # floats where a spreadsheet would hold numbers, else text
    is_refused: bool = False  # until a flag says how to read it
    sums: bool = False  # whether a row of totals would add it up


def rarely(random, rows):
    """A few rows, which a short head is likely to miss."""
    return set(random.choice(rows, random.integers(1, 4), replace=False).tolist())


def plain(random, rows):
    values = random.normal(50, 12, rows).round(2).tolist()
    return Column(values, values, sums=True)


def mostly_whole(random, rows):
    odd = rarely(random, rows)
    values = [int(v) + 0.5 * (at in odd) for at, v in enumerate(random.integers(3, 400, rows))]
    return Column(values, values, sums=True)


def percent(random, rows):
    values = random.uniform(1, 90, rows).round(1).tolist()
    return Column(values, [f"{value}%" for value in values])


def accounting(random, rows):
    values = (random.normal(0, 900, rows).round(2) * (random.random(rows) > 0.1)).tolist()
    cells = [f"$({-v:,.2f})" if v < 0 else f"${v:,.2f}" if v else "$-" for v in values]
    return Column(values, cells)


def thousands_points(random, rows):
    odd = rarely(random, rows)
    values = [
        int(v) * (1000 if at in odd else 1)
        for at, v in enumerate(random.integers(1001, 9000, rows))
    ]
    values = [value + at for at, value in enumerate(values)]
    return Column(values, [f"{value:,}".replace(",", ".") for value in values])


def clock(random, rows):
    minutes = random.integers(0, 1440, rows).tolist()
    return Column([m / 60 for m in minutes], [f"{m // 60}:{m % 60:02}" for m in minutes])


def _dated(days, date_format, **traits):
    meant = [(day - date(1970, 1, 1)).days for day in days]
    return Column(meant, [day.strftime(date_format) for day in days], **traits)


def day_first(random, rows, telling=True):
    odd = rarely(random, rows) if telling else ()
    pairs = random.integers(1, 13, (rows, 2)).tolist()
    days = [date(2023, month, 25 if at in odd else day) for at, (month, day) in enumerate(pairs)]
    return _dated(days, "%d/%m/%Y", is_refused=not telling)


def day_or_month_first(random, rows):
    return day_first(random, rows, telling=False)


def year_first(random, rows):
    days = [date(2024, 3, 1) + timedelta(int(step)) for step in random.integers(0, 28, rows)]
    return _dated(days, "%y-%m-%d")


def _levels(random, rows, common, rare=None, is_gap=False):
    odd = rarely(random, rows) if rare else ()
    cells = [rare if at in odd else common[at % len(common)] for at in range(rows)]
    cells = random.permutation(cells).tolist()
    return Column([None if is_gap and cell == rare else cell for cell in cells], cells)


def zip_codes(random, rows):
    return _levels(random, rows, ["94110", "60614", "10027"], "02134")


def house_types(random, rows):
    return _levels(random, rows, ["1Fam", "1Fam", "2Fam"], "Duplex")


def na_among_words(random, rows):
    return _levels(random, rows, ["female", "male"], "NA", is_gap=True)


def na_among_capitals(random, rows):
    return _levels(random, rows, ["EU", "APAC", "NA"])


def na_among_capitals_and_a_word(random, rows):
    column = _levels(random, rows, ["EU", "APAC", "EU", "APAC", "EU", "NA"], "Other")
    return Column([None if cell == "NA" else cell for cell in column.written], column.written)


def stores(random, rows):
    return _levels(random, rows, [f"store {letter}" for letter in "abcdefghijklmnopqrstuvw"])


def _with_marks(random, rows, mark, **traits):
    odd, values = rarely(random, rows), random.uniform(2, 9, rows).round(2).tolist()
    meant = [None if at in odd else value for at, value in enumerate(values)]
    return Column(meant, [mark if value is None else value for value in meant], **traits)


def gaps(random, rows):
    return _with_marks(random, rows, random.choice(["", "?", "#N/A"]).item())


def not_detected(random, rows):
    return _with_marks(random, rows, random.choice(["n.d.", "-", "<0.5"]).item(), is_refused=True)


def missing_code(random, rows):
    return _with_marks(random, rows, random.choice([-999.0, 9999.0]).item(), is_refused=True)


def ticked_boxes(random, rows):
    column = _levels(random, rows, ["1", "2", "3"], "1,2")
    return Column(column.meant, column.written, is_refused=True)


READABLE = [
    *(plain, mostly_whole, percent, accounting, thousands_points, clock, day_first, year_first),
    *(zip_codes, house_types, na_among_words, na_among_capitals, na_among_capitals_and_a_word),
    *(stores, gaps),
]
REFUSED = [day_or_month_first, not_detected, missing_code, ticked_boxes]


def messy_table(seed, refused=()):
    """The table as written, and the rows of data as meant."""
    random = np.random.default_rng(seed)
    rows = int(random.integers(70, 120))
    makers = [*random.choice(READABLE, 3 - len(refused), replace=False), *refused]
    columns = {maker.__name__: maker(random, rows) for maker in makers} | {"y": plain(random, rows)}
    regions = sorted(random.choice(["East", "North", "West"], rows).tolist())
    meant = pd.DataFrame({"region": regions} | {name: c.meant for name, c in columns.items()})
    written = [
        [region, *(c.written[at] for c in columns.values())] for at, region in enumerate(regions)
    ]

    def total(label, part):
        return [
            label,
            *(round(part[name].sum(), 2) if c.sums else "" for name, c in columns.items()),
        ]

    style = random.choice(["none", "subtotals", "on top", "blank"])
    if style == "subtotals":
        for region, part in list(meant.groupby("region"))[::-1]:
            written.insert(part.index[-1] + 1, total(f"{region} Total", part))
    if style != "none":
        label = {"subtotals": "Grand Total", "on top": "All regions", "blank": ""}[style]
        written.insert(0 if style == "on top" else len(written), total(label, meant))
    return pd.DataFrame(written, columns=meant.columns, dtype=object), meant


def typed(written):
    """With each column that holds only numbers and empty cells as numbers, and the rest as text."""

    def column(cells):
        is_numeric = all(cell == "" or not isinstance(cell, str) for cell in cells)
        return cells.replace("", np.nan).astype(float) if is_numeric else cells.astype(str)

    return written.apply(column)
