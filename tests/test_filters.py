"""--where, and the conditions that it takes."""

import numpy as np
import pandas as pd
import pytest
from conftest import assert_same_fit, dated, people, write

import lrcli
from lrcli.formula.expression import parse_expression, parsed
from lrcli.formula.tree import spelled

FILTERS = {
    "a > 48": lambda t: t.a > 48,
    'g == "west" or b <= 2': lambda t: (t.g == "west") | (t.b <= 2),
    "g in ['east', 'North'] & !(h == 'no')": lambda t: t.g.isin(["east", "north"]) & (t.h != "no"),
    "45 < a <= 60 and firm not in [1, 2, 3]": lambda t: (
        t.a.between(45, 60) & ~t.firm.isin([1, 2, 3])
    ),
    "day >= 2021-06-01": lambda t: t.day >= "2021-06-01",
    "day < '2021-03-01' or month(day) == 'Dec'": lambda t: (
        (t.day < "2021-03-01") | (t.day.dt.month == 12)
    ),
    "missing(gappy) or ln(gappy) > 0": lambda t: ~(t.gappy <= 1),
    "gappy != 2": lambda t: t.gappy.notna() & (t.gappy != 2),
    "line() > 400": lambda t: t.index + 2 > 400,
    "is_on": lambda t: t.is_on,
    "g != twin": lambda t: t.g != t.twin,
}
OPTIONS = [
    [],
    ["--se", "hc3"],
    ["--test-size", 0.3],
    ["--missing", "impute"],
    ["--cluster", "firm"],
]


@pytest.mark.parametrize("is_big", [False, True])
@pytest.mark.parametrize("seed, condition", list(enumerate(FILTERS)))
def test_where_equals_fitting_the_filtered_file(cli, blocks_of, seed, condition, is_big):
    table = dated(seed=seed)
    kept = table[FILTERS[condition](table)]
    flags = ["-f", "y ~ a + g + gappy", *OPTIONS[(seed + is_big) % len(OPTIONS)]]
    expected = cli.fit(write("kept.csv", kept), *flags)
    if is_big:
        blocks_of(6000)
    found = cli.fit(write("all.csv", table), *flags, "--where", condition)
    assert (found["rows"]["read"], found["rows"]["filtered"]) == (600, 600 - len(kept))
    found["rows"] |= {"read": len(kept), "filtered": 0}
    assert_same_fit(found, expected)


@pytest.mark.parametrize("is_big", [False, True])
def test_cells_of_rows_left_out_are_never_read(cli, blocks_of, is_big):
    table = people(400)[["a", "y"]].round(3).assign(kind="standard")
    noise = pd.DataFrame({"a": ["n.d.", "<LOD", ""] * 300, "y": -999, "kind": "sample"})
    write("all.csv", pd.concat([noise, table, noise]))
    expected = cli.fit(write("kept.csv", table), "-f", "y ~ a").column("estimate")
    if is_big:
        blocks_of(2000)
    for condition in ("kind == 'standard'", "a > 0 and kind != 'sample'"):
        found = cli.fit("all.csv", "-f", "y ~ a", "--where", condition)
        np.testing.assert_allclose(found.column("estimate"), expected, rtol=1e-9)
    assert "line 2, column 'a': 'n.d.'" in cli.refusal(
        "fit", "all.csv", "-y", "y", "--where", "a > 0"
    )


def test_totals_are_judged_before_the_filter(cli):
    rows = "".join(f"s{i},{i + 0.5},{3 * i + i % 3}\n" for i in range(12))
    write("d.csv", f"shop,x,y\n{rows}Total,72,210\n")
    assert cli.fit("d.csv", "-f", "y ~ x", "--where", "x > 3")["rows"]["used"] == 9


@pytest.mark.parametrize("is_big", [False, True])
@pytest.mark.parametrize(
    "condition, words",
    [
        ("a > 1000", "keeps no row"),
        ("g == 'nroth'", "no level 'nroth'. Did you mean 'north'?"),
        ("g != 'wset'", "Did you mean 'west'?"),
        ("g == north", 'text is "north"'),
        ("g = 'north'", "write =="),
        ("g > 'east'", "has no order"),
        ("a == 'tall'", "holds numbers"),
        ("day > 2020", "is a date"),
        ("day > 2021-02-30", "no such date"),
        ("day >= 2021/01/15", "is a date"),
        ("2021-1-15 < day", "is a date"),
        ("day >= 2021-01", "is a date"),
        ("firm == 4 or 6", "x in [4, 6]"),
        ("g == 'east' | 'west'", "x in [4, 6]"),
        ("a > 50%", "without its unit"),
        ("a + 1", "needs a condition"),
        ("year(a) == 3", "takes a date"),
        ("'a' > 3", "backticks"),
        ("__import__('os').getcwd()", "Unknown function"),
    ],
)
def test_a_bad_filter_is_named(cli, blocks_of, condition, words, is_big):
    if is_big:
        blocks_of(6000)
    assert words in cli.refusal("fit", write("d.csv", dated()), "-y", "y", "--where", condition)


def test_every_command_takes_where(cli):
    table = people()
    kept, flags = (
        table[(table.g == "west") & (table.a > 45)],
        ["--where", "g == 'west'", "--where", "a > 45"],
    )
    cli.fit(write("d.csv", table), "-f", "y ~ a", "-o", "m.json")
    assert [float(row["y"]) for row in cli.rows("predict", "m.json", "d.csv", *flags)] == list(
        kept.y
    )
    assert cli.json("describe", "d.csv", *flags)["rows"] == len(kept)
    arguments = ["biasvar", "-f", "y ~ a", "--datasets", 5]
    assert (
        cli.json(*arguments, "d.csv", *flags)["models"]
        == cli.json(*arguments, write("k.csv", kept))["models"]
    )
    assert "keeps no row" in cli.refusal(
        "plot", "m.json", "--data", "d.csv", "--where", "a < 0", "-o", "p.png"
    )
    found = lrcli.load("m.json").predict(table, where="a > 60", keep="a")
    pd.testing.assert_series_equal(found.a, table.a[table.a > 60])


def test_a_level_among_many_is_found(cli):
    table = people(3000).assign(tag=[f"T{i // 3}" for i in range(3000)])
    found = cli.fit(write("d.csv", table), "-f", "y ~ 1", "--where", "tag in ['T7', 'T999']")
    assert found.column("estimate")[0] == pytest.approx(
        table.y[table.tag.isin(["T7", "T999"])].mean()
    )


@pytest.mark.parametrize(
    "text", [*FILTERS, 'a == "it""s"', "(a > 1) == (b > 2)", "not (a or b) and c", "-a < -1"]
)
def test_a_spelling_reads_back_the_same(text):
    tree = parse_expression(text)
    assert parsed(spelled(tree)) == tree
