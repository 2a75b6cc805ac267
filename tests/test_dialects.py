"""A table saved in a random dialect, and cut into random blocks, fits like the clean one."""

import csv
import io
import unicodedata

import numpy as np
import pytest
from conftest import assert_same_fit, rentals, write

DATE_FORMATS = [
    "%Y-%m-%d",
    "%d/%m/%Y",
    "%m/%d/%Y",
    "%d.%m.%Y",
    "%Y/%m/%d",
    "%d %b %Y",
    "%B %d, %Y",
    "%d-%b-%y",
    "%m/%d/%y 12:00 AM",
    "%Y-%m-%dT00:00:00Z",
]


def resaved(table, random):
    """The table in a random dialect."""

    def pick(*choices):
        return choices[random.integers(len(choices))]

    def sometimes():
        return random.random() < 0.3

    delimiter, line_end = pick(",", ";", "\t", "|"), pick("\n", "\r\n", "\r")
    mark, date_format, gap = (
        pick(".", ","),
        pick(*DATE_FORMATS),
        pick("", "NA", "?", "n/a", "#DIV/0!", "null"),
    )
    thousands, unit = pick("", "", ",", "\xa0", "'"), pick("{}", "{}", "${}", "{} €", "{} kg")
    minus = pick("-", "-", "−")

    def number(value, shape="{}"):
        text = f"{value:,.2f}".replace(",", thousands).replace("-", minus)
        return (
            gap
            if np.isnan(value)
            else shape.format(text.translate(str.maketrans(".,", ",.")) if mark == "," else text)
        )

    def city(name):
        spelt = pick(name.upper(), f" {name} ", unicodedata.normalize("NFD", name))
        return spelt if random.random() < 0.1 else name

    header = [pick(name, f"{name} ") for name in table.columns]
    rows = [
        [
            city(r.city),
            r.day.strftime(date_format),
            number(r.area),
            number(r.change),
            number(r.price, unit),
        ]
        for r in table.itertuples()
    ]
    if sometimes():
        header.append("remark")
        rows = [[*row, f'a "quote",\n# and line {at}'] for at, row in enumerate(rows)]
    blank = [""] * len(header)
    if sometimes():
        rows.insert(int(random.integers(len(rows))), pick([], blank, ["   "], ["# checked so far"]))
    if sometimes():
        rows.insert(0, ["", "", "m²", "%", "EUR", ""][: len(header)])
    if sometimes():
        rows += [
            ["Total", "", *(number(table[name].sum()) for name in table.columns[2:]), ""][
                : len(header)
            ]
        ]
    rows += [blank] * pick(0, 0, 3)
    above = pick(
        [],
        [],
        [["Rent survey"], []],
        [["Rent survey", *blank[1:]], blank],
        [["# made by hand"], ["# in 2024"]],
    )
    text, trailing = io.StringIO(), [""] * sometimes()
    writer = csv.writer(
        text,
        delimiter=delimiter,
        lineterminator="\r\n",
        quoting=pick(csv.QUOTE_MINIMAL, csv.QUOTE_ALL),
    )
    for row in [*above, header, *rows]:
        if len(row) > 1:
            writer.writerow(row + trailing)
        else:
            text.write("".join(row) + "\r\n")
    start = pick("", "\ufeff") + pick("", "", f"sep={delimiter}\r\n")
    return (start + text.getvalue()).removesuffix(pick("", "\r\n")).replace("\r\n", line_end)


@pytest.mark.parametrize("seed", range(80))
def test_a_random_dialect_in_random_blocks_fits_like_the_clean_file(cli, blocks_of, seed):
    random = np.random.default_rng(seed)
    table = rentals([30, 250][seed % 2])
    expected = cli.fit(write("clean.csv", table), "-y", "price")
    blocks_of(int(random.integers(60, 3000)), head=4000)
    assert_same_fit(
        cli.fit(write("saved.csv", resaved(table, random)), "-y", "PRICE"), expected, digits=7
    )


@pytest.mark.parametrize("analytes", [2, 3, 4, 7])
def test_names_under_spanning_labels_are_joined_however_many(cli, analytes):
    top = "Sample," + "".join(f",M{chr(97 + at)}," for at in range(analytes))
    lines = [top, "Name,Type" + ",Conc,Area" * analytes]
    lines += [f"S{n},Std" + f",{n},{40 * n + n % 2}" * analytes for n in range(1, 9)]
    report = cli.fit(write("d.csv", "\n".join(lines)), "-y", "Mb Area", "-x", "Mb Conc")
    conc = np.arange(1, 9)
    assert report.column("estimate") == pytest.approx(
        np.polyfit(conc, 40 * conc + conc % 2, 1)[::-1]
    )
