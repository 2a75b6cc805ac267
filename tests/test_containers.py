"""Workbooks, typed files, archives and DataFrames are read as their writers meant them."""

import gzip
import lzma
import subprocess
import zipfile
from datetime import datetime, time, timedelta
from decimal import Decimal
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from conftest import PROGRAM, Report, assert_same_fit, people, write

import lrcli

TABLE = people(40)[["g", "a", "y"]].sort_values("g", ignore_index=True).round(3)


@pytest.fixture
def expected(cli):
    return cli.fit(write("clean.csv", TABLE))


def workbook(table, formats=()):
    book = openpyxl.Workbook()
    for row in [list(table.columns), *table.itertuples(index=False)]:
        book.active.append(list(row))
    for column, number_format in dict(formats).items():
        for cell in book.active[column][1:]:
            cell.number_format = number_format
    return book


def saved(book):
    book.save("d.xlsx")
    return "d.xlsx"


def slope(values):
    return pytest.approx(np.polyfit(values, TABLE.y, 1)[0], rel=1e-9)


def test_a_workbook_reads_as_it_shows(cli, expected):
    assert_same_fit(cli.fit(saved(workbook(TABLE.assign(a=TABLE.a / 100), {"B": "0%"}))), expected)
    assert_same_fit(cli.fit(saved(workbook(TABLE, {"B": '0.0"%"'}))), expected)
    assert_same_fit(cli.fit(saved(workbook(TABLE.assign(g=TABLE.g + "_x000D_\n")))), expected)
    codes = workbook(TABLE.assign(g=[7, 120] * 20), {"A": "000"})
    assert cli.fit(saved(codes))["reference_levels"] == {"g": "007"}


def test_merged_cells_fill_their_range_and_a_title_stays_one(cli, expected):
    book = workbook(TABLE)
    sheet = book.active
    sheet.insert_rows(1)
    sheet["A1"], sheet["A43"] = "A survey", "Source: our own"
    sheet.merge_cells("A1:C1"), sheet.merge_cells("A43:C43")
    for _, rows in TABLE.groupby("g"):
        sheet.merge_cells(f"A{rows.index[0] + 3}:A{rows.index[-1] + 3}")
    assert_same_fit(cli.fit(saved(book)), expected)


def test_hidden_sheets_and_rows(cli, expected):
    book = workbook(TABLE)
    book.active.row_dimensions[5].hidden = True
    lookup = book.create_sheet("Lookup", 0)
    for row in (["a", "y"], [1, 2], [2, 5]):
        lookup.append(row)
    lookup.sheet_state = "hidden"
    assert_same_fit(cli.fit(saved(book)), expected)
    assert "1 hidden row with the rest: 5" in cli.ok("fit", "d.xlsx", "--quiet").err
    assert cli.fit("d.xlsx", "--sheet", "lookup")["rows"]["used"] == 2


def test_typed_times_and_durations_are_hours(cli):
    minutes = (np.arange(40) * 37 % 1440).tolist()
    for cells, hours in (
        ([time(m // 60, m % 60) for m in minutes], np.divide(minutes, 60)),
        ([timedelta(minutes=3 * m) for m in minutes], np.divide(minutes, 20)),
    ):
        table = pd.DataFrame({"x": cells, "y": TABLE.y})
        table.to_parquet("d.parquet")
        reports = [
            cli.fit("d.parquet"),
            cli.fit(saved(workbook(table))),
            Report(lrcli.fit(table).report),
        ]
        assert [report.by_term()["x"] for report in reports] == [slope(hours)] * 3


def test_parquet_by_its_own_types(cli, expected):
    columns = {name: TABLE[name].tolist() for name in TABLE}
    columns["a"] = pa.array([Decimal(f"{a:.3f}") for a in TABLE.a])
    columns["tags"] = pa.array([[("k", 1)]] * 40, pa.map_(pa.string(), pa.int8()))
    columns["point"] = [{"a": 1, "g": "x"}] * 40
    pq.write_table(
        pa.table(columns),
        "d.parquet",
        use_dictionary=False,
        column_encoding={"g": "DELTA_BYTE_ARRAY"},
    )
    report = cli.fit("d.parquet", "-o", "m.json")
    assert_same_fit(report, expected, digits=13)
    assert report["left_out"]["columns"] == ["tags", "point"]
    assert len(cli.predictions("m.json", "d.parquet")) == 40
    assert "lists or records" in cli.refusal("fit", "d.parquet", "-x", "point", status=1)


def test_int96_outside_the_years_of_nanoseconds(cli):
    moments = [datetime(1500 + 30 * n, 1, 1) for n in range(40)]
    pq.write_table(
        pa.table({"x": moments, "y": TABLE.y}), "d.parquet", use_deprecated_int96_timestamps=True
    )
    assert cli.fit("d.parquet").by_term()["x"] == slope([moment.toordinal() for moment in moments])


def test_what_pandas_noted_in_parquet(cli):
    table = TABLE.assign(store=["101", "102"] * 20, size=pd.Categorical([1, 2, 3, 3] * 10))
    table["g"] = pd.Categorical(table.g, ["west", "east", "north"])
    table.set_axis(np.linspace(0, 1, 40)).to_parquet("d.parquet")
    report = cli.fit("d.parquet")
    assert report["formula"] == "y ~ C(g) + a + C(store) + C(size)"
    assert report["reference_levels"] == {"g": "west", "store": "101", "size": "1"}


def test_a_folder_of_parts(cli):
    table = TABLE.assign(g=TABLE.g.replace("east", "far east/1"), year=[2020, 2023] * 20)
    table.to_parquet("parts", partition_cols=["g", "year"])
    write("parts/_SUCCESS", "")
    found, expected = (cli.fit(data).by_term() for data in ("parts", write("c.csv", table)))
    assert found == pytest.approx(expected)


def test_dataframes_as_pandas_means_them():
    bands = pd.cut(TABLE.a, [0, 5, 45, 55, 100])
    for column in (bands, bands.astype("interval")):
        terms = list(lrcli.fit(TABLE.assign(a=column), "y ~ a").coefficients.index)
        assert terms[1:] == ["a=(45, 55]", "a=(55, 100]"]
    swapped = pd.DataFrame({name: TABLE[name].to_numpy(">f8") for name in "ay"})
    assert lrcli.fit(swapped).coefficients.estimate["a"] == slope(TABLE.a)
    model = lrcli.fit(TABLE.assign(y=TABLE.y > 58), "y ~ a")
    assert model.coefficients.estimate["a"] == pytest.approx(
        np.polyfit(TABLE.a, TABLE.y > 58, 1)[0]
    )


def test_a_stata_measure_with_a_labelled_code_stays_a_number(cli):
    table = TABLE.assign(n=[-9, *range(39)], k=[1, 2] * 20)
    table.to_stata(
        "d.dta", write_index=False, value_labels={"n": {-9: "Refused"}, "k": {1: "b", 2: "a"}}
    )
    assert "n=-9 (Refused)" in cli.ok("fit", "d.dta", "--quiet").err
    report = cli.fit("d.dta", "--na", "n=-9")
    assert report["rows"]["used"] == 39 and list(report.by_term())[-2:] == ["n", "k=a"]


def test_other_formats(cli, expected):
    text = Path("clean.csv").read_bytes()
    TABLE.to_stata("d.dta", write_index=False), TABLE.to_feather("d.feather")
    with zipfile.ZipFile("d.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("data/d.csv", text), archive.writestr("README.txt", "About")
        archive.writestr("__MACOSX/data/._d.csv", "junk")
    for path in ("d.dta", "d.feather", "d.zip", write("d.csv.xz", lzma.compress(text))):
        assert_same_fit(cli.fit(path, "--se", "classical"), expected)
        assert "damaged" in cli.refusal(
            "fit", write(f"cut-{path}", Path(path).read_bytes()[:90]), status=1
        )
    with zipfile.ZipFile("d.zip", "a") as archive:
        archive.writestr("other.csv", text)
    assert "other.csv" in cli.refusal("fit", "d.zip", status=1)


def test_a_format_that_is_not_read_is_never_blamed_on_the_encoding(cli, expected):
    packed = gzip.compress(Path("clean.csv").read_bytes())
    TABLE.to_parquet("typed.csv"), TABLE.to_excel("book.xlsx"), TABLE.to_pickle("pickled.dat")
    paths = ["typed.csv", "pickled.dat", write("packed.csv", packed), write("d.sav", "$FL2")]
    for path in [*paths, write("book.csv", Path("book.xlsx").read_bytes())]:
        assert "--encoding" not in cli.refusal("fit", path, status=1)
    done = subprocess.run([*PROGRAM, "fit", "-"], input=packed, capture_output=True)
    assert done.returncode == 1 and b"gzip -dc" in done.stderr
