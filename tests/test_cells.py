"""How cells are read: the right value, or a refusal whose advice works."""

import csv
from datetime import date

import numpy as np
import pandas as pd
import pytest
from conftest import assert_same_fit, people, write


def table_of(cells, name="d.csv", y=None, **dialect):
    y = np.arange(len(cells)) ** 1.5 if y is None else y
    pd.DataFrame({"x": cells, "y": y}).to_csv(name, index=False, **dialect)
    return name


def day(*parts):
    return (date(*parts) - date(1970, 1, 1)).days


@pytest.mark.parametrize(
    "cells, values",
    [
        (["$(2.50)", " $-   ", "$1,200.00", "-$3", "$  4.5"], [-2.5, 0, 1200, -3, 4.5]),
        (["(2,50) €", "- €", "1.200,00 €", "3,25 €"], [-2.5, 0, 1200, 3.25]),
        (["18:38", "0:30", "25:00", "-0:15"], [18 + 38 / 60, 0.5, 25, -0.25]),
        (["1:30:00", "2:15", "0:00:36"], [1.5, 2.25, 0.01]),
        (["6:30 PM", "12:15 am", "12:00 PM"], [18.5, 0.25, 12]),
        (["59:30", "1:02:39", "45:00"], [59.5 / 60, 1 + 2.65 / 60, 0.75]),
        (["0 days 00:45:00", "1 days 02:30:00", "2 days 00:00:00"], [0.75, 26.5, 48]),
        (["kr. 1.200,50", "kr. -3,25", "kr. 40"], [1200.5, -3.25, 40]),
        (["52 m2", "61.5 m2", "80 m²"], [52, 61.5, 80]),
        (["50.000", "950", "1.299.999"], [50_000, 950, 1_299_999]),
        (["24-01-15", "24-01-31", "24-01-02"], [day(2024, 1, d) for d in (15, 31, 2)]),
        (["15-01-24", "31-01-24", "02-01-24"], [day(2024, 1, d) for d in (15, 31, 2)]),
        (["Jan-49", "Jun-55", "Dec-60"], [day(1949, 1, 1), day(1955, 6, 1), day(1960, 12, 1)]),
        (["Jan-98", "Jun-05", "Dec-24"], [day(1998, 1, 1), day(2005, 6, 1), day(2024, 12, 1)]),
    ],
)
def test_cells_are_read_as_their_values(cli, cells, values):
    y = [1.5, 7.25, 2.5, 9.5, 4.75][: len(cells)]
    slope, intercept = np.polyfit(values, y, 1)
    report = cli.fit(table_of(cells, y=y), "-o", "m.json")
    assert report.by_term() == pytest.approx({"(intercept)": intercept, "x": slope})
    # Alone, a cell has no neighbours to settle it but the model's.
    if "." not in cells[0]:
        assert cli.predictions("m.json", "--set", f"x={cells[0]}") == pytest.approx(
            intercept + slope * values[0]
        )


@pytest.mark.parametrize(
    "cells, flags",
    [
        (["950", "1.040", "2.310"], ["--decimal ."]),
        (["n.d."] * 9 + ["1.5", "2.5", "4"], ["--na n.d."]),
        (["."] * 9 + ["1", "2", "4"], ["--na ."]),
        (["-", "n.d.", "<0,5"] * 3 + ["1", "2", "4"], ["--na '-,`<0,5`,n.d.'"]),
        (["7.5 b", "7.5 b", "8.1 e", "6.2", "7.0"], ["--exclude x"]),
        ([f"{n} kg" for n in range(30)] + ["heavy"], ["--na heavy"]),
        (["5 kg", "10 kg", "n.d."] * 5, ["--na n.d."]),
        (["01/02/24", "03/04/21", "05/06/07"], ["--date-format %y/%m/%d"]),
        ([f"01/{month:02}/24" for month in range(1, 13)], ["--date-format %d/%m/%y"]),
        ([f"15-{n % 12 + 1:02}-{10 + n // 12}" for n in range(120)], ["--date-format %d-%m-%y"]),
        ([f"Jan-{year:02}" for year in range(100)], ["in full"]),
        (["2024-01-05", "0000-01-01", "2024-03-01"], ["line 3", "--na 0000-01-01"]),
    ],
)
def test_what_nothing_settles_is_refused(cli, cells, flags):
    message = cli.refusal("fit", table_of(cells, y=np.arange(len(cells))), status=1)
    assert all(flag in message for flag in flags) and "--ordinal" not in message, message


@pytest.mark.parametrize(
    "cells, levels",
    [
        (["1Fam", "1Fam", "1Fam", "2Fam", "Duplex"], ["1Fam", "2Fam", "Duplex"]),
        (["1Story", "1Story", "1.5Fin", "2Story"], ["1.5Fin", "1Story", "2Story"]),
        (["3rd", "3rd", "3rd", "1st", "2nd"], ["1st", "2nd", "3rd"]),
        (["male", "female"] * 2 + ["NA", "N/A", "?"], ["female", "male"]),
        (["1 - Poor", "2", "3", "4 or more"], ["2", "3", "1 - Poor", "4 or more"]),
        (["2008-09", "2009-10", "2010-11"], ["2008-09", "2009-10", "2010-11"]),
        (["M", "F", "NA"], ["F", "M"]),
        (["TRUE", "FALSE", "NA"], ["FALSE", "TRUE"]),
        (["EU", "NA", "APAC", "N/A"], ["APAC", "EU", "NA"]),
    ],
)
def test_levels_and_gaps_among_them(cli, cells, levels):
    report = cli.fit(table_of(cells * 4))
    assert [
        report["reference_levels"]["x"],
        *(term[2:] for term in list(report.by_term())[1:]),
    ] == levels


def test_a_model_keeps_its_level_na(cli):
    report = cli.fit(table_of(["red", "NA", "blue"] * 4), "--not-na", "NA", "-o", "m.json")
    expected = report.by_term()["(intercept)"] + report.by_term()["x=NA"]
    assert cli.predictions("m.json", "d.csv")[1] == pytest.approx(expected)


def test_true_and_false_are_a_target(cli):
    report = cli.fit(write("d.csv", "x,y\n0,False\n1,True\n2,TRUE\n3,NA\n"), "-o", "m.json")
    assert report.by_term()["x"] == pytest.approx(0.5)


LATE = {
    "decimal comma": [""] * 300 + [f"{n % 40},5" for n in range(400)],
    "currency": [""] * 300 + [f"${n % 40}.5" for n in range(400)],
    "zip codes": ["94110", "60614"] * 340 + ["02134"] * 20,
    "thousands": [f"{50 + n % 90}.000" for n in range(690)]
    + [f"1.299.{990 + n}" for n in range(10)],
    "stores": [f"store {n % 100}" for n in range(700)],
    "names": ["anon"] * 200 + [f"name {n}" for n in range(500)],
    "fractions": [str(n % 17) for n in range(690)] + ["2.5"] * 10,
}


@pytest.mark.parametrize("name", LATE)
def test_a_late_cell_counts_as_if_met_early(cli, blocks_of, name):
    path = table_of(LATE[name], y=np.arange(700) % 31)
    expected = cli.fit(path)
    blocks_of(1000, head=400)
    report = cli.fit(path)
    assert report.by_term() == pytest.approx(expected.by_term(), abs=1e-9)
    assert report["notes"] == expected["notes"]


def test_each_file_has_its_own_spelling(cli, blocks_of):
    table = people(90)[["a", "y"]].round(2)
    table["day"] = pd.date_range("2024-01-01", periods=90)
    table["n"] = np.arange(90) * 37 % 900 + 1000
    expected = cli.fit(write("clean.csv", table))
    table[:30].to_csv("p1.csv", index=False, date_format="%m/%d/%Y")
    european = table[30:60].assign(n=table.n.map("{:,}".format).str.replace(",", "."))
    european.to_csv("p2.csv", index=False, sep=";", decimal=",", date_format="%d/%m/%Y")
    table[60:].to_parquet("p3.parquet")
    for head in (10**6, 200):
        blocks_of(700, head=head)
        assert_same_fit(cli.fit("p?.*", "-o", "m.json"), expected)
        assert cli.predictions("m.json", "p?.*") == pytest.approx(
            cli.predictions("m.json", "clean.csv")
        )


def test_a_file_does_not_borrow_a_date_order_that_scatters_its_dates(cli):
    table_of([f"{d:02}/02/2024" for d in range(1, 29)], "a.csv")
    table_of([f"03/{d:02}/2024" for d in range(1, 13)], "b.csv")
    assert "b.csv" in cli.refusal("fit", "a.csv", "b.csv", status=1)
    report = cli.fit("a.csv", "b.csv", "--date-format", "%m/%d/%Y")
    assert "%d/%m/%Y, %m/%d/%Y" in report.notes


@pytest.mark.parametrize("unit", ["%", "k", " M"])
def test_a_scale_that_the_model_lacks_is_refused(cli, blocks_of, unit):
    cli.fit(table_of([0.1, 0.25, 0.3, 0.7]), "-o", "m.json")
    blocks_of(200, head=100)
    for cells in ([f"5{unit}"] * 3, [0.5] * 100 + [f"5{unit}"] * 300):
        assert unit.strip() in cli.refusal(
            "predict", "m.json", table_of(cells, "new.csv"), status=1
        )
    assert "plain numbers" in cli.refusal("predict", "m.json", "--set", f"x=5{unit}", status=1)
    assert "plain numbers" in cli.refusal("fit", "d.csv", "--test", "new.csv", status=1)


def test_predict_goes_on_when_a_late_cell_settles_the_reading(cli, blocks_of):
    cli.fit(write("d.csv", "x,y\n0,0\n1,2\n2,4\n"), "-o", "m.json")
    blocks_of(100, head=60)
    path = write("new.csv", "x;id\n" + "".join(f"{n};k\n" for n in range(200)) + "2,5;k\n7;k\n")
    assert cli.predictions("m.json", path) == pytest.approx(2 * np.array([*range(200), 2.5, 7]))


def test_predict_notices_a_late_file_in_another_dialect(cli, blocks_of):
    cli.fit(write("d.csv", "x,y\n0,0\n1,2\n2,4\n"), "-o", "m.json")
    blocks_of(100, head=60)
    write("a.csv", "x,id,z\n" + "1.5,k,2.5\n" * 40), write("b.csv", "x;id;z\n1.040;k;2,5\n")
    assert cli.predictions("m.json", "a.csv", "b.csv") == pytest.approx([3] * 40 + [2080])


def test_predict_stops_where_rows_already_written_were_misread(cli, blocks_of):
    cli.fit(write("d.csv", "x,y\n0,0\n1,2\n2,4\n"), "-o", "m.json")
    blocks_of(100, head=60)
    write("new.csv", "x,z\n" + "50.000,2.5\n" * 90 + "1.299.999,2.5\n")
    assert "line 92" in cli.refusal("predict", "m.json", "new.csv", "-o", "out.csv", status=1)


def test_aligned_columns_with_one_tab(cli):
    rows = people(30)[["y", "a", "firm"]].round(1).itertuples(index=False)
    path = write("d.txt", "".join(f'{y}   {a}    {n}\t"grey owl"\n' for y, a, n in rows))
    expected = np.polyfit(people(30).a.round(1), people(30).y.round(1), 1)[0]
    assert cli.fit(path, "-y", "V1", "-x", "V2").by_term()["V2"] == pytest.approx(expected)


def test_advice_fits_the_fault(cli):
    assert "log1p" in cli.refusal("fit", table_of([0, 1, 2]), "-f", "y ~ log(x)")
    assert "log1p" not in cli.refusal("fit", table_of([-3, 1, 2]), "-f", "y ~ log(x)")
    message = cli.refusal("fit", "d.csv", "--test", write("new.csv", "x,yy\n1,2\n"), status=1)
    assert "lrcli predict" in message and "Did you mean" not in message
    assert "uses no column" in cli.refusal("biasvar", "d.csv", "-f", "1 ~ 1", status=2)
    table_of(["low", "high"], "a.csv"), table_of(["low", "mid"], "b.csv", quoting=csv.QUOTE_ALL)
    assert "b.csv, line 3" in cli.refusal("fit", "a.csv", "b.csv", "--ordinal", "x=low,high")


def test_merged_spellings_of_a_cluster_get_a_note(cli):
    data = people(60).assign(town=["Lyon", "LYON", "Graz", "Gent"] * 15)
    report = cli.fit(write("d.csv", data), "-x", "a", "--cluster", "town")
    assert "3 clusters" in report["method"]["errors"] and "town (Lyon/LYON)" in report.notes


@pytest.mark.parametrize(
    "form, share", [("<{}", 0.3), ("{}-", 0.3), ("{} est", 0.3), ('="{}"', 1), ("{}D+00", 1)]
)
def test_numbers_in_a_form_that_is_not_read_are_no_labels(cli, monkeypatch, form, share):
    monkeypatch.setattr("lrcli.limits.LEVELS", 50)
    data = people()[["a", "b", "y"]].round(2).astype({"a": str})
    first = int(len(data) * (1 - share))
    data.loc[first:, "a"] = data.a[first:].map(form.format)
    assert f"line {first + 2}, column 'a'" in cli.refusal("fit", write("p.csv", data), status=1)


def test_a_code_with_a_decimal_comma_is_not_taken_for_two(cli):
    data = people()[["a", "y"]].round(2)
    data.loc[:4, "a"], data.loc[5:7, "a"] = -999, 0
    write("p.csv", data.to_csv(index=False, sep=";", decimal=",", float_format="%.2f"))
    assert "write -999.00" in cli.refusal("fit", "p.csv", "--na", "-999,00")
    assert cli.fit("p.csv", "--na", "-999.00")["rows"]["dropped"] == 5
    assert cli.fit("p.csv", "--na", "-999,0.0")["rows"]["dropped"] == 8


@pytest.mark.parametrize("mark", ["?", "-"])
def test_digits_that_a_mark_left_as_strings_are_numbers(cli, mark):
    data = people().assign(a=lambda d: d.a.round().astype(int).astype(str))[["a", "y"]]
    data.loc[:4, "a"] = mark
    data.to_parquet("p.parquet")
    slope = np.polyfit(data.a[5:].astype(float), data.y[5:], 1)[0]
    assert cli.fit("p.parquet", "--na", "-").by_term()["a"] == pytest.approx(slope)


def test_dates_as_levels_are_alike_in_any_container_and_in_order_of_time(cli):
    days = pd.to_datetime(["2010-10-15", "2011-01-15", "2011-07-15", "2012-01-15"])
    data = people().assign(day=np.tile(days, 75))[["day", "y"]]
    data.to_parquet("p.parquet")
    model = ["-f", "y ~ C(day)", "--hypothesis", "day < 2012-01-01"]
    report = cli.fit(write("p.csv", data), *model, "-o", "m.json")
    assert report["hypotheses"][0]["df"] == 2
    assert_same_fit(cli.fit("p.parquet", *model), report)
    means = data.groupby("day").y.transform("mean").to_numpy()
    assert cli.predictions("m.json", "p.parquet") == pytest.approx(means)
    write("us.csv", data.to_csv(index=False, date_format="%m/%d/%Y"))
    assert cli.fit("us.csv", *model[:2]).column("estimate") == pytest.approx(
        report.column("estimate")
    )


def test_a_first_row_that_may_hold_units_is_pointed_out(cli):
    rows = people()[["a", "b", "y"]].to_csv(index=False, header=False)
    assert "holds units" in cli.refusal("fit", write("p.csv", "a,b,y\nmg/L,1,%\n" + rows))
