"""Files as people save them give the clean file's result, or a message that names the cause."""

import numpy as np
import pandas as pd
import pytest
from conftest import assert_same_fit, people, rentals, write

CLEAN = "x,g,y\n1.5,aa,3\n2,bb,5.5\n3,aa,6\n4.25,bb,9\n5,aa,10.5\n6,bb,14\n7,aa,15\n"


@pytest.mark.parametrize(
    "text, note",
    [
        (CLEAN.replace(",", "   "), "spaces"),
        ("".join(f"  {line.replace(',', ' ')} \n" for line in CLEAN.splitlines()), "spaces"),
        (CLEAN.replace(",", ", ").replace("aa", '"aa"'), ""),
        (f"```csv\n{CLEAN}```\n", "Skipped"),
        ("# " + CLEAN, ""),
        ("Inputs,,Result\n" + CLEAN, "Skipped line 1"),
        ("Exported,2024-01-05\nRows,7\n\n" + CLEAN, "Skipped lines 1 to 3"),
        (CLEAN.replace("y\n", "y\n(m),,[kg]\n"), "units"),
        (CLEAN.replace("\n", ",\n").replace("y,", "y"), ""),
        (CLEAN.replace("y\n", "y,\n"), ""),
        (CLEAN + "28.75,,63\n", "totals"),
        (CLEAN + "28.75,Razem,63\n", "totals"),
        (CLEAN + "Total,,63\n\nSource: a survey,,\nCounted in May\n", "totals"),
        (CLEAN + "Total,,63\nAverage,,9\n", "totals"),
        (
            "".join(f"{at or ''},{line}\n" for at, line in enumerate(CLEAN.splitlines())),
            "row counter",
        ),
        (
            "".join(
                f"{at} " * bool(at) + line.replace(",", " ") + "\n"
                for at, line in enumerate(CLEAN.splitlines())
            ),
            "row counter",
        ),
        (CLEAN.replace("4.25", "４．２５").replace("1.5", "+15E-1"), ""),
        (CLEAN.replace("\n", "\r\r\n"), "blank"),
    ],
)
def test_other_layouts(cli, text, note):
    report = cli.fit(write("saved.csv", text))
    assert_same_fit(report, cli.fit(write("clean.csv", CLEAN)))
    assert note in report.notes


def test_a_file_with_no_header_keeps_its_first_row(cli):
    path = write("bare.csv", CLEAN.split("\n", 1)[1])
    for flags in ([], ["--no-header"]):
        report = cli.fit(path, "-y", "V3", *flags)
        assert list(report.by_term().values()) == list(
            cli.fit(write("c.csv", CLEAN)).by_term().values()
        )


@pytest.mark.parametrize("first", ["NA,NA,3", ",,3", "-1e3,.5,3"])
def test_an_odd_first_row_is_not_taken_for_a_header(cli, first):
    report = cli.fit(write("bare.csv", first + "\n1,2,3\n2,1,5\n4,4,6\n5,3,9\n"), "-y", "V3")
    assert report["rows"]["read"] == 5


def test_years_can_be_column_names(cli):
    report = cli.fit(write("w.csv", "2015,2020\n1.5,2\n2,4.5\n3,6.1\n"))
    assert report["target"] == "2020" and report["rows"]["used"] == 3


def test_names_with_spaces_in_aligned_columns(cli):
    text = "home town   floor area   y\n"
    text += "New York    10   3\nOld Ham     20   5\nNew York    30   8\nOld Ham     45   9\n"
    assert list(cli.fit(write("a.txt", text)).by_term())[1:] == [
        "`home town`=Old Ham",
        "`floor area`",
    ]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_other_encodings_need_the_flag(cli, blocks_of, encoding):
    blocks_of(500)
    text = rentals(200).to_csv(index=False)
    path = write("other.csv", text.encode(encoding))
    assert "--encoding" in cli.refusal("fit", path, status=1)
    assert_same_fit(
        cli.fit(path, "-y", "price", "--encoding", encoding),
        cli.fit(write("u.csv", text), "-y", "price"),
    )


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("at", [3, 700])
@pytest.mark.parametrize(
    "row, words",
    [
        ("1,aa,2,3", ["4 fields"]),
        ("1,aa", ["2 fields"]),
        ("about 5,aa,2", ["'x'", "'about 5'", "--categorical"]),
        ("inf,aa,2", ["'x'", "'inf'"]),
        ("1e999,aa,2", ["'x'", "too large"]),
        ('1,"aa,2', ["quote"]),
        ('"1,5",aa,2', ["'x'", "--decimal"]),
        ("1,\udcff,2", ["--encoding"]),
    ],
)
def test_faults_name_the_files_own_line(cli, blocks_of, row, words, at, line_end):
    blocks_of(400)
    lines = [
        "# note",
        "x,g,y",
        '0.5,"two',
        'lines",1',
        "",
        *(f"{i}.5,bb,{i % 7}" for i in range(900)),
    ]
    lines[5 + at], lines[-3] = row, '1,"cc",2'
    path = write("bad.csv", line_end.join(lines).encode(errors="surrogateescape"))
    message = cli.refusal("fit", path, "--threads", 3, status=1)
    assert all(word in message for word in [f"bad.csv, line {6 + at}", *words]), message


@pytest.mark.parametrize(
    "text, words",
    [
        ("", ["empty"]),
        ("x,y\n", ["no rows"]),
        ("x,y\n1,2,3\n4,5,6\n7,8,9\n", ["line 2", "3 fields"]),
        ("x,y,\n1,2,\n3,4,\n" * 1 + "5,6,\n" * 200 + "1,234,5\n", ["line 204"]),
        ('x,y\n"1,040",2\n"2,500",3\n7,5\n', ["line 2", "--decimal"]),
        ("x;y\n1.040;2\n2.500;3\n7;5\n", ["line 2", "--decimal"]),
        ("x,y\n01/02/2024,2\n03/04/2024,3\n05/06/2024,5\n", ["--date-format"]),
        ("x,y\n2024-01-05,2\n2024-02-30,3\n2024-03-01,5\n", ["line 3", "2024-02-30"]),
        ("x,y\n5 kg,2\n7 kg,3\n9 lb,5\n1 kg,2\n", ["line 4", "'9 lb'"]),
        ("x,y\n5%,2\n7%,3\n0.09,5\n1%,2\n", ["line 4", "'0.09'"]),
        ("x,y\n5,2\n7,3\n10²,5\n1,2\n", ["line 4"]),
        ("x,x,y\n1,2,3\n2,1,5\n4,4,6\n", ["2 columns named 'x'"]),
        ("x,y\n,1\n,2\n3,3\n", ["x (2)", "--missing impute"]),
    ],
)
def test_what_is_ambiguous_or_broken_is_refused(cli, text, words):
    message = cli.refusal("fit", write("bad.csv", text), status=1)
    assert all(word in message for word in words), message


@pytest.mark.parametrize(
    "text, flags, slope",
    [
        ('x,y\n"1,000",2.5\n"2,000",3.5\n', [], 0.001),
        ('x,y\n"1,000","2,5"\n"2,000","3,5"\n', [], 1),
        ("x;y\n1.000;2,5\n2.000;3,5\n", [], 0.001),
        ("x;y\n1.000;2\n2.000;3\n", ["--decimal", "."], 1),
        ("x,y\n1.125,2\n2.125,3\n", [], 1),
        ("x,y\n($1.50),2\n$0.50,3\n", [], 0.5),
        ("x,y\n01/02/2024,2\n03/02/2024,3\n", ["--date-format", "%d/%m/%Y"], 0.5),
        ("x,y\n20240131,2\n20240202,3\n", ["--date-format", "%Y%m%d"], 0.5),
        ("x,y\n2024-01-01 00:00,2\n2024-01-01 06:00,3\n", [], 4),
        ("x,y\n2024-01-01T00:00+01:00,2\n2024-01-01T05:00Z,3\n", [], 4),
        ("x,y\n1,2\n-999.0,7\n2,3\n", ["--na", "-999"], 1),
        ("junk,1,2\nx,y\n1,2\n2,3\n", ["--skip-rows", 1], 1),
        ("x,y\n31/12/68,2\n02/01/69,3\n", [], 0.5),
        ("x,y\n2023 Q4,2\n2024-Q1,3\n", [], 1 / 92),
        ("x,y\n1960 Jan,2\n1960 Feb,3\n", [], 1 / 31),
        ("x,y\n1,2\n2,3\x1a", [], 1),
        ("x:y\n1:2\n2:3\n", ["--delimiter", ":"], 1),
    ],
)
def test_spellings_of_numbers_and_dates(cli, text, flags, slope):
    assert cli.fit(write("d.csv", text), *flags).by_term()["x"] == pytest.approx(slope)


def test_what_turns_up_late_is_treated_as_if_early(cli, blocks_of):
    data = people(600)[["firm", "a", "g", "y"]].round(2)
    data["firm"] = [*map(str, data.firm[:-1]), "2,5"]
    data["late"] = np.where(data.index < 250, np.nan, data.a**2 % 7).round(2)
    data["day"] = [f"0{1 + i % 9}/0{1 + i % 4}/2024" for i in range(599)] + ["25/12/2024"]
    data["a"], data["y"] = (data.a * 100).round().astype(int), (data.y * 100).round().astype(int)
    data.to_csv("d.csv", sep=";", decimal=",", index=False)
    expected = cli.fit("d.csv")
    assert {"late", "day", "firm"} <= set(expected.by_term())
    blocks_of(900)
    assert_same_fit(cli.fit("d.csv"), expected)


def test_a_column_that_only_starts_as_text_is_not_made_categories(cli, blocks_of):
    blocks_of(900)
    text = "x,y\n" + "pending,1\n" * 400 + "".join(f"{i % 50},{i}\n" for i in range(2000))
    assert "--na pending" in cli.refusal("fit", write("d.csv", text), status=1)


@pytest.mark.parametrize(
    "cells, levels",
    [
        (["NA", "APAC", "EU"], ["EU", "NA"]),
        (["None", "Na", "Some"], ["None", "Some"]),
        (["yes", "Yes", "NO", "no", " yes"], ["yes"]),
        (["AA", "Aa", "aa"], ["Aa", "aa"]),
        (["007", "120", "031"], ["031", "120"]),
        (["01", "2B", "03"], ["03", "2B"]),
        (["1. Single", "2. Married", "2. Married"], ["2. Married"]),
        (["1 mated", "8 mated", "1 virgin", "8 virgin"], ["1 virgin", "8 mated", "8 virgin"]),
        (["1st", "2nd", "3rd"], ["2nd", "3rd"]),
        (["Good", "Total", "Poor", "Total"], ["Poor", "Total"]),
    ],
)
def test_which_cells_are_levels(cli, cells, levels):
    data = pd.DataFrame({"g": cells * 4, "y": np.arange(4.0 * len(cells)) ** 2})
    report = cli.fit(write("d.csv", data))
    assert list(report.by_term())[1:] == [f"g={level}" for level in levels]
    assert report["rows"]["used"] == len(data)


def test_numbers_as_categories_sort_by_value(cli):
    path = write("d.csv", "k,y\n10,1\n2,2\n2.0,3\n10,5\n9,4\n9,8\n")
    assert list(cli.fit(path, "--categorical", "k").by_term())[1:] == ["k=9", "k=10"]


def test_ordinal_levels_are_coded_in_the_order_given(cli):
    path = write("d.csv", "size,y\nlow,1\nHigh,5\nmid,3\nlow,1\n")
    assert cli.fit(path, "--ordinal", "size=low,mid,high").by_term() == pytest.approx(
        {"(intercept)": 1, "size": 2}
    )
    message = cli.refusal("fit", path, "--ordinal", "size=low,high", status=1)
    assert "line 4" in message and "'mid'" in message


def test_the_receipt_names_what_was_left_out_dropped_or_suspect(cli):
    data = people(60).assign(id=range(60), name=[f"n{i}" for i in range(60)], blank="")
    data["ly"], data["date"] = np.log(data.y), 45_000 + data.firm * 3 + data.index % 2
    data.loc[:2, "a"] = np.nan
    report = cli.fit(write("d.csv", data))
    for words in (
        "counter (-x keeps it): id",
        "them): name",
        "empty: blank",
        "a (3)",
        "leak: ly",
        "serial dates",
    ):
        assert words in report.notes
    assert cli.fit(write("clean.csv", people()))["notes"] == []
    assert "line 2" in cli.refusal("fit", "d.csv", "--missing", "error", status=1)


@pytest.mark.parametrize(
    "header, target, guessed",
    [
        ("a,y,b", "y", False),
        ("a,Target,b", "Target", False),
        ("a,b,c", "a", True),
        ("id,b,c", "b", True),
        ("a,b", "b", True),
    ],
)
def test_the_default_target_and_its_warning(cli, header, target, guessed):
    rows = np.array([[1, 4, 2], [2, 1, 7], [3, 5, 1], [4, 9, 4], [5, 2, 2]])[
        :, : header.count(",") + 1
    ]
    path = write("d.csv", pd.DataFrame(rows, columns=header.split(",")))
    outcome = cli.ok("fit", path, "--quiet")
    assert cli.fit(path)["target"] == target
    assert (f"Target: {target}" in outcome.err) == ("-y" in outcome.out.splitlines()[0]) == guessed


def test_a_workbook_has_sheets_and_typed_dates(cli):
    table = rentals(40)
    with pd.ExcelWriter("book.xlsx") as book:
        pd.DataFrame({"about": ["nothing"]}).to_excel(book, sheet_name="Cover", index=False)
        table.to_excel(book, sheet_name="Rents", index=False, startcol=1)
    expected = cli.fit(write("c.csv", table), "-y", "price")
    assert_same_fit(cli.fit("book.xlsx", "-y", "price", "--sheet", "rents"), expected)
    assert "Read sheet 'Rents'" in cli.fit("book.xlsx", "-y", "price").notes
    assert "Rents" in cli.refusal("fit", "book.xlsx", "--sheet", "Rent", status=2)
    table.to_parquet("typed.parquet")
    assert_same_fit(cli.fit("typed.parquet", "-y", "price"), expected)


@pytest.mark.parametrize(
    "head",
    [
        "Sample,,Lead,,Zinc,\nName,Conc,RT,Area,RT,Area\n",
        "Name,Conc,Lead,Lead,Zinc,Zinc\n,,RT,Area,RT,Area\n",
    ],
)
def test_names_that_repeat_are_joined_with_their_other_row(cli, head):
    rows = "".join(f"S{n},{n},1.{n % 3},{3 * n + 1},2.{n % 2},{5 * n + 2}\n" for n in range(1, 15))
    report = cli.fit(write("d.csv", head + rows), "-f", "`Zinc Area` ~ Conc")
    assert report.column("estimate") == pytest.approx([2, 5]) and "'Lead RT'" in report.notes
