"""Which rows are data: totals, headings, notes, and codes for missing."""

import os

import numpy as np
import pandas as pd
import pytest
from conftest import assert_same_fit, write


def sales():
    random = np.random.default_rng(3)
    table = pd.DataFrame({"region": np.repeat(["East", "North", "West"], 7)})
    table["x"] = random.uniform(2, 9, 21).round(1)
    table["y"] = (40 - table.x + random.normal(size=21)).round(1)
    return table


SALES = sales()
LINES = SALES.to_csv(index=False).splitlines()


def summary(label, rows=slice(None), how="sum"):
    x, y = SALES[rows][["x", "y"]].agg(how)
    return f"{label},{x:.2f},{y:.2f}"


def with_lines(insertions):
    """The table, with lines put after these many of its rows."""
    lines = list(LINES)
    for after, more in sorted(insertions.items(), reverse=True):
        lines[after + 1 : after + 1] = more
    return "\n".join(lines) + "\n"


EAST, NORTH, WEST = slice(7), slice(7, 14), slice(14, 21)
TOTALS = {
    "subtotals": {
        7: [summary("East Total", EAST)],
        14: [summary("North Total", NORTH)],
        21: [summary("West Total", WEST), summary("Grand Total")],
    },
    "one subtotal": {14: [summary("Subtotal", NORTH)], 7: [summary("Subtotal", EAST)]},
    "subtotals above": {
        0: [summary("Total East", EAST)],
        7: [summary("Total North", NORTH)],
        14: [summary("Total West", WEST)],
    },
    "subtotals with no label": {
        7: [summary("", EAST)],
        14: [summary("", NORTH)],
        21: [summary("", WEST), summary("")],
    },
    "group averages": {
        7: [summary("East Average", EAST, "mean")],
        14: [summary("North Average", NORTH, "mean")],
        21: [summary("West Average", WEST, "mean")],
    },
    "on top": {0: [summary("All stores")]},
    "with a count": {21: [summary("Total (21 stores)")]},
    "in another language": {21: [summary("Yhteensä")]},
    "then an average": {21: [summary(""), summary("Average", how="mean")]},
    "then other statistics": {
        21: [summary("Sum"), summary("Median", how="median"), summary("Max", how="max")]
    },
    "an average alone": {21: [summary("Mean", how="mean")]},
    "a footer of statistics": {
        21: [
            summary("Mean", how="mean"),
            summary("Std. Dev.", how="std"),
            summary("Min", how="min"),
            "N,21,21",
        ]
    },
    "group maxima": {7: [summary("East Max", EAST, "max")], 21: [summary("Grand Max", how="max")]},
    "margins of means": {21: [summary("All", how="mean")]},
    "a pivot table": {
        0: [summary("Country"), summary("Coast", EAST)],
        7: [summary("Hills", NORTH)],
        14: [summary("Plain", WEST)],
    },
    "named subtotals below": {
        7: [summary("Coast", EAST)],
        14: [summary("Hills", NORTH)],
        21: [summary("Plain", WEST), summary("Grand Total")],
    },
    "closing, and wrong": {21: ["Total,1,2"]},
    "closing, and short": {21: ["Total,700"]},
}


@pytest.mark.parametrize("size", [None, 60])
@pytest.mark.parametrize("name", TOTALS)
def test_totals_are_left_out_counted_and_warned_of(cli, blocks_of, name, size):
    expected, count = cli.fit(write("clean.csv", SALES)), sum(map(len, TOTALS[name].values()))
    if size:
        blocks_of(size, head=size)
    path = write("d.csv", with_lines(TOTALS[name]))
    report = cli.fit(path)
    assert_same_fit(report, expected)
    assert report["left_out"]["totals_rows"] == count
    outcome = cli.ok("fit", path, "-x", "x", "--quiet")
    assert f"{count} row" in outcome.out and "of totals" in outcome.err


def test_a_level_that_sums_the_others_is_totals_in_a_big_table(cli, blocks_of, monkeypatch):
    monkeypatch.setattr("lrcli.data.totals.ledger._ALWAYS_CHECKED_CELLS", 0)
    for module in ("ledger", "search"):
        monkeypatch.setattr(f"lrcli.data.totals.{module}.MOST_SUSPECTS", 5)
    blocks_of(300, head=100)
    parts = SALES.assign(town=np.tile(range(7), 3))
    for label in ("Total", ""):
        sums = parts.groupby("town", as_index=False)[["x", "y"]].sum().assign(region=label)
        report = cli.fit(write("d.csv", pd.concat([parts, sums]).sort_values("y")), "-x", "x")
        assert report["rows"]["used"] == 21


def test_each_file_may_close_with_bare_totals(cli, blocks_of, monkeypatch):
    monkeypatch.setattr("lrcli.data.totals.ledger._ALWAYS_CHECKED_CELLS", 0)
    blocks_of(300, head=100)
    for number, rows in enumerate((EAST, NORTH, WEST)):
        part = SALES[rows][["x", "y"]]
        write(f"p{number}.csv", pd.concat([part, part.sum().round(1).to_frame().T]))
    assert_same_fit(cli.fit("p*.csv"), cli.fit(write("c.csv", SALES[["x", "y"]])))


def test_totals_are_found_by_columns_that_the_model_does_not_use(cli):
    table = SALES.assign(ratio=(SALES.y / SALES.x).round(2), score=np.arange(21) % 5)
    text = table.to_csv(index=False) + summary("All regions") + ",6.1,2\n"
    assert cli.fit(write("d.csv", text), "-f", "ratio ~ score")["rows"]["used"] == 21


def test_every_command_sees_the_same_rows(cli, blocks_of):
    clean, path = write("clean.csv", SALES), write("d.csv", with_lines(TOTALS["subtotals"]))
    blocks_of(120, head=60)
    expected = cli.fit(clean, "--test", clean, "-o", "m.json")
    assert_same_fit(cli.fit(path, "--test", path), expected)
    predictions = cli.predictions("m.json", path, "--strict")
    assert np.flatnonzero(np.isnan(predictions)).tolist() == [7, 15, 23, 24]
    assert (
        predictions[np.isfinite(predictions)].tolist() == cli.predictions("m.json", clean).tolist()
    )
    sweeps = [cli.json("biasvar", data, "-x", "x", "--datasets", 20) for data in (clean, path)]
    assert sweeps[0]["models"] == sweeps[1]["models"]
    assert "4 rows of totals" in cli.ok("plot", "m.json", "--data", path, "-o", "p.svg").err
    assert cli.fit(path, "--keep-totals")["rows"]["used"] == 25


def test_totals_cause_no_fault_of_their_own(cli, blocks_of):
    blocks_of(100, head=60)
    years = SALES.assign(region=np.arange(2000, 2021))
    path = write("d.csv", years.to_csv(index=False) + summary("Total") + "\nSource: a survey\n")
    assert_same_fit(cli.fit(path, "--missing", "error"), cli.fit(write("c.csv", years)))


def test_a_label_whose_numbers_disagree_is_data(cli):
    quiet = cli.ok("fit", write("d.csv", with_lines({21: ["Somme,3.3,37"]})), "--quiet")
    assert "22 used" in quiet.out and not quiet.err
    doubted = cli.ok("fit", write("d.csv", with_lines({9: ["Subtotal,3.3,37"]})), "--quiet")
    assert "22 used" in doubted.out and "'Subtotal'" in doubted.err and "line 11" in doubted.err


def test_max_above_a_total_may_be_a_person(cli):
    table = SALES.assign(region=[*SALES.region[:20], "Max"])
    assert (
        cli.fit(write("d.csv", table.to_csv(index=False) + summary("Total")))["rows"]["used"] == 21
    )


def test_the_top_standard_is_data(cli):
    path = write("d.csv", "x,y\n0,0.002\n5,0.051\n10,0.103\n15,0.149\n20,0.202\n50,0.507\n")
    assert cli.fit(path)["rows"]["used"] == 6


@pytest.mark.parametrize("top", ["", "Sales by region\n\n", "\ufeff", "Exported,2024-01-05\n"])
@pytest.mark.parametrize("units", ["", ",m,kg\n"])
def test_files_joined_by_cat(cli, blocks_of, top, units):
    expected = cli.fit(write("clean.csv", SALES))
    blocks_of(100, head=100)
    parts = (SALES[rows].to_csv(index=False, header=False) for rows in (EAST, NORTH, WEST))
    path = write("d.csv", "".join(f"{top}region,x,y\n{units}{part}" for part in parts))
    assert_same_fit(cli.fit(path, "-o", "m.json"), expected)
    assert len(cli.predictions("m.json", path)) == 21


@pytest.mark.parametrize("size", [None, 1, 40])
@pytest.mark.parametrize(
    "lines, words",
    [
        (["", "Second year", "region,x,y"], "second table"),
        (["Second year,,", "region,x,y"], "second table"),
        (["Staff", "name,age,pay,hours"], "second table"),
        (["region,y,x"], "another order"),
    ],
)
def test_a_second_table_is_an_error(cli, blocks_of, lines, words, size):
    if size:
        blocks_of(max(size, 2), head=100)
    assert words in cli.refusal("fit", write("d.csv", with_lines({14: lines})), status=1)


def test_hashes(cli):
    text = "# of rooms,x,y\n# a comment\n" + "".join(
        f"{n % 4},{line.split(',', 1)[1]}\n" for n, line in enumerate(LINES[1:])
    )
    assert "`# of rooms`" in cli.fit(write("d.csv", text)).by_term()
    path = write("d.csv", SALES.assign(region=[f"# {n} Mill Lane" for n in range(21)]))
    assert cli.fit(path)["rows"]["used"] == 21


def test_numbers_above_the_table_are_no_title(cli):
    path = write("d.csv", "1,2\n" + "".join(f"{n},{n % 3},{n * n}\n" for n in range(9)))
    assert "--skip-rows 1" in cli.refusal("fit", path, status=1)
    assert cli.fit(path, "--skip-rows", 1)["rows"]["used"] == 9


@pytest.mark.parametrize(
    "header",
    [
        "region,x,y\n,V,degC\n,Avg,Avg\n",
        'region,x,y\nWhere?,"How old, in years?",How tall?\n{"Id":"Q1"},{"Id":"Q2"},{"Id":"Q3"}\n',
        "Price,x,y\nTicker,ZZZ,ZZZ\nregion,,\n",
    ],
)
def test_several_rows_under_the_names(cli, header):
    path = write("d.csv", header + "\n".join(LINES[1:]))
    assert_same_fit(cli.fit(path), cli.fit(write("c.csv", SALES)))


def test_a_first_row_of_placeholders_is_no_row_of_units(cli):
    assert "--na n.d." in cli.refusal("fit", write("d.csv", with_lines({0: ["South,n.d.,n.d."]})))


def test_files_named_twice_or_with_other_columns(cli):
    expected = cli.fit(write("c.csv", SALES))
    write("a.csv", SALES[:9]), write("b.csv", SALES[9:].assign(extra=1))
    os.symlink("a.csv", "link.csv")
    report = cli.fit("a.csv", "./a.csv", "b.csv", "link.csv")
    assert_same_fit(report, expected)
    assert "Read once" in report.notes and report["left_out"]["columns"] == ["extra"]
    assert "--exclude extra" in cli.refusal("fit", "b.csv", "a.csv", status=1)


def with_values(**columns):
    table = SALES.copy()
    for name, (value, rows) in columns.items():
        table.loc[rows, name] = value
    return write("d.csv", table)


@pytest.mark.parametrize(
    "columns, value",
    [
        ({"x": (-999, [19])}, "-999"),
        ({"y": (9999, [3, 19])}, "9999"),
        ({"x": (99.9, [19])}, "99.9"),
        ({"x": (-200, [3, 19]), "y": (-200, [18])}, "-200"),
    ],
)
def test_a_code_for_missing_stops_the_fit(cli, blocks_of, columns, value):
    blocks_of(100, head=60)
    path = with_values(**columns)
    message = cli.refusal("fit", path, status=1)
    assert f"--na {value} if" in message and f"--not-na {value} if" in message
    lost = {row for _, rows in columns.values() for row in rows}
    assert cli.fit(path, "--na", value).by_term() == pytest.approx(
        cli.fit(write("c.csv", SALES.drop(lost))).by_term()
    )
    assert "--na" not in cli.ok("fit", path, "--not-na", value, "--quiet", "-o", "kept.json").err
    assert "--not-na" in cli.refusal("fit", "c.csv", "--test", path, "-o", "m.json", status=1)
    assert "--na" not in cli.ok("predict", "kept.json", path).err


@pytest.mark.parametrize("codes", [[-999, -888], [999, 998, 997], [99999, 99998], [999, 888, 777]])
def test_codes_do_not_hide_each_other(cli, blocks_of, codes):
    blocks_of(100, head=60)
    path = with_values(x=(codes, [2, 11, 19][: len(codes)]))
    assert f"--na {','.join(map(str, codes))} if" in cli.refusal("fit", path, status=1)


def test_a_code_in_one_column_may_be_a_value_in_another(cli):
    table = SALES.assign(z=np.arange(21) * 111, x=[999, *SALES.x[1:]]).astype({"x": "float32"})
    assert "--na x=999 if" in cli.refusal("fit", write("d.csv", table), status=1)
    assert cli.fit("d.csv", "--na", "x=999")["rows"]["used"] == 20
    table.replace({"x": {999: np.float32(-999.9)}}).to_parquet("d.parquet")
    assert "--na -999.9 if" in cli.refusal("fit", "d.parquet", status=1)
    assert cli.fit("d.parquet", "--na", "-999.9")["rows"]["used"] == 20


def test_parts_cut_by_split_and_a_footnote_with_commas(cli):
    (
        write("a.csv", "\n".join(LINES[:9])),
        write("b.csv", "\n".join([*LINES[9:], "Source: ONS, 2024"])),
    )
    assert_same_fit(cli.fit("a.csv", "b.csv"), cli.fit(write("c.csv", SALES)))


def test_another_far_value_gets_a_warning_if_it_repeats(cli):
    assert "-200, in 2 rows" in cli.ok("fit", with_values(x=(-200, [3, 19])), "--quiet").err
    assert "--na" not in cli.ok("fit", with_values(x=(-200, [3])), "--quiet").err
    for values in ([99, 149, 999], [1, 10, 100]):
        assert not cli.ok("fit", write("d.csv", SALES.assign(x=values * 7)), "--quiet").err


def test_lost_rows_are_warned_of_with_advice_that_works(cli):
    no_target = cli.ok("fit", with_values(y=(np.nan, [*range(0, 20, 2), 1, 3])), "--quiet")
    assert "Dropped 12 rows" in no_target.err and "impute" not in no_target.err
    path = with_values(y=(np.nan, [0, 1]), x=(np.nan, [1, 2, 3]))
    assert "--missing impute keeps 2" in cli.ok("fit", path, "--quiet").err
    assert cli.fit(path, "--missing", "impute")["rows"]["used"] == 19
    assert "impute" not in cli.refusal("fit", path, "--missing", "error", status=1)
