"""Several models from one reading, and a model for each group."""

import numpy as np
import pandas as pd
import pytest
from conftest import Report, assert_same_fit, people, write

import lrcli
from lrcli.core.id_index import IdIndex

FORMULAS = ["y ~ a", "y ~ a + b + g", "log(y) ~ spline(b, df=3) + I(h == 'yes')", "b ~ 0 + a:h"]
OPTIONS = [
    [],
    ["--weights", "w", "--se", "hc1"],
    ["--se", "hc3"],
    ["--missing", "impute"],
    ["--test-size", 0.25],
    ["--ridge", "auto", "--scale", "minmax"],
    ["--cluster", "firm"],
    ["--lags", 2, "--cv", 3],
    ["--solver", "gd", "--scale", "standard", "--cv", "loo"],
]


def gappy(rows, seed):
    table, random = people(rows, seed), np.random.default_rng(seed)
    for name in ("a", "b", "g"):
        table.loc[random.random(rows) < 0.04, name] = None
    return table


def repeated(flag, values):
    return [word for value in values for word in (flag, value)]


@pytest.fixture
def big(blocks_of, monkeypatch):
    def shrink():
        blocks_of(12_000)
        monkeypatch.setattr("lrcli.data.group_datasets.HELD_ROWS", 150)
        monkeypatch.setattr("lrcli.data.group_datasets._WHOLE_CELLS", 0)

    return shrink


@pytest.mark.parametrize("is_big", [False, True])
@pytest.mark.parametrize("seed", range(len(OPTIONS) - 1))
def test_each_of_several_fits_equals_that_fit_alone(cli, big, seed, is_big):
    write("d.csv", gappy(500, seed))
    if is_big:
        big()
    together = cli.fit("d.csv", *repeated("-f", FORMULAS), *OPTIONS[seed])["fits"]
    for formula, found in zip(FORMULAS, together, strict=True):
        alone = cli.fit("d.csv", "-f", formula, *OPTIONS[seed])
        assert (found["label"], found["notes"]) == (formula, alone["notes"])
        assert_same_fit(Report(found), alone, digits=8)
        lines = [[row["line"] for row in each["test"]["predictions"]] for each in (found, alone)]
        assert lines[0] == lines[1]


def test_several_targets_are_saved_and_predicted_together(cli):
    write("d.csv", people())
    cli.fit("d.csv", "-y", "y", "-y", "b", "-x", "a,g", "-o", "both.json")
    for target in "yb":
        cli.fit("d.csv", "-y", target, "-x", "a,g", "-o", "m.json")
        together = cli.predictions("both.json", "d.csv", column=f"prediction_{target}")
        np.testing.assert_allclose(together, cli.predictions("m.json", "d.csv"), rtol=1e-12)
    assert "another target, b" in cli.fit("d.csv", "-y", "y", "-y", "b").notes


def test_several_fits_read_the_table_once(cli, big, monkeypatch):
    from lrcli.io.text.splitting import Splitter

    write("d.csv", gappy(3000, 0).assign(y=lambda table: table.y + 100))
    big()
    monkeypatch.setattr("lrcli.data.totals.ledger._ALWAYS_CHECKED_CELLS", 0)
    sizes, split = [], Splitter.split
    monkeypatch.setattr(
        Splitter, "split", lambda self, block: sizes.append(block.lines) or split(self, block)
    )
    for flags in (repeated("-f", FORMULAS), ["-f", "y ~ a + g", "--by", "firm", "--se", "hc3"]):
        sizes.clear()
        cli.fit("d.csv", *flags)
        assert 3000 <= sum(sizes) < 4500


@pytest.mark.parametrize("is_big", [False, True])
@pytest.mark.parametrize("seed", range(len(OPTIONS)))
def test_each_group_equals_where_on_it(cli, big, seed, is_big):
    write("d.csv", gappy(1000, seed))
    if is_big:
        big()
    flags = ["-f", "y ~ a + b + b^2", *OPTIONS[seed]]
    fits = cli.fit("d.csv", *flags, "--by", "g,h", "-o", "by.json")["fits"]
    assert [tuple(fit["group"].values()) for fit in fits] == [
        (g, h) for g in ("east", "north", "west") for h in ("no", "yes")
    ]
    validates = "--cv" in flags or "auto" in flags or "--test-size" in flags
    for found in fits[seed % 2 :: 2]:
        where = ["--where", "g == '{g}' and h == '{h}'".format(**found["group"])]
        alone = cli.fit("d.csv", *flags, *where, *["--cv", 0] * (not validates), "-o", "m.json")
        alone["rows"] |= {"read": alone["rows"]["read"] - alone["rows"]["filtered"], "filtered": 0}
        assert_same_fit(Report(found), alone, digits=8)
        assert found["fit"] == pytest.approx(alone["fit"])
        np.testing.assert_allclose(
            *(cli.predictions(m, "d.csv", *where) for m in ("by.json", "m.json"))
        )


def shops(seed, groups=130):
    """Small groups, far apart, among which are all the awkward kinds."""
    random = np.random.default_rng(seed)
    shop = random.permutation(np.repeat(np.arange(groups), random.integers(1, 25, groups)))
    rows = len(shop)
    x = random.normal(size=rows) + np.where(shop % 7 == 0, 10.0 ** (shop % 5), 0)
    z = np.where(shop % 11 == 0, 3.3, np.where(shop % 13 == 0, 2 * x, random.normal(size=rows)))
    kind = np.where(shop % 17 == 0, "b", random.choice(["a", "b", "c"], rows, p=[0.6, 0.3, 0.1]))
    noise = random.normal(size=rows) * np.select([shop % 19 == 0, shop % 23 == 0], [0, 1e-5], 1)
    y = np.where(shop % 29 == 0, 5.1, 2 + x - z + noise)
    return pd.DataFrame(
        {"shop": shop, "x": x, "z": z, "kind": kind, "y": y, "w": random.uniform(1, 3, rows)}
    )


@pytest.mark.parametrize(
    "seed, flags",
    list(
        enumerate(
            [
                ["-f", "y ~ x + z"],
                ["-f", "y ~ x*z", "--weights", "w", "--se", "hc1"],
                ["-f", "y ~ x + z + kind", "--se", "hc3"],
                ["-f", "y ~ 0 + z + I(x > 0)", "--weights", "w"],
            ]
        )
    ),
)
def test_the_stack_gives_what_fitting_one_by_one_does(cli, blocks_of, monkeypatch, seed, flags):
    table = shops(seed)
    write("d.csv", table if seed % 2 else table.assign(shop="s" + table.shop.astype(str)))
    blocks_of(20_000)
    stacked = cli.fit("d.csv", *flags, "--by", "shop", "-o", "stack.json")
    as_csv = pd.DataFrame(cli.rows("fit", "d.csv", *flags, "--by", "shop", "--format", "csv"))
    assert len(lrcli.load("stack.json").models[0].stack.used) > 60
    monkeypatch.setattr("lrcli.workflows.fitting.stacking.suits", lambda *_: False)
    one_by_one = cli.fit("d.csv", *flags, "--by", "shop", "-o", "each.json")
    is_plain = []
    for found, expected in zip(
        *(map(Report, each["fits"]) for each in (stacked, one_by_one)), strict=True
    ):
        assert (found["group"], found["rows"]) == (expected["group"], expected["rows"])
        size = 1e-9 * max(1, np.nan_to_num(np.abs(expected.column("estimate"))).max())
        np.testing.assert_allclose(
            found.column("estimate"), expected.column("estimate"), 1e-8, size
        )
        if (expected["fit"]["residual_sd"] or 0) > 1e-7:
            is_plain.append(expected["group"]["shop"])
            for key in ("std_error", "p_value", "upper", "vif"):
                np.testing.assert_allclose(found.column(key), expected.column(key), 1e-6, 1e-200)
            assert found["fit"] == pytest.approx(expected["fit"])
    estimates = [row["estimate"] for fit in stacked["fits"] for row in fit["coefficients"]]
    assert [float(cell) if cell else None for cell in as_csv.estimate] == estimates
    rows = pd.read_csv("d.csv").shop.astype(str).isin(is_plain)
    for column in ("prediction", "upper"):
        found, expected = (
            cli.predictions(model, "d.csv", "--interval", "prediction", column=column)
            for model in ("stack.json", "each.json")
        )
        np.testing.assert_allclose(found[rows], expected[rows], 1e-7, 1e-7)


def test_what_a_group_cannot_estimate_is_null_with_the_reason(cli):
    table = people(300)
    table.loc[table.firm == 3, "b"] = 0
    table.loc[table.firm == 4, "a"] = 7
    table.loc[(table.firm == 5) & (table.g == "east"), "g"] = "west"
    found = cli.fit(write("d.csv", table), "-f", "y ~ a + log(b) + g", "--by", "firm")
    fits = {fit["group"]["firm"]: Report(fit) for fit in found["fits"]}
    assert list(fits) == [str(firm) for firm in range(25)]
    assert np.isnan(fits["3"].column("estimate")).all() and "log(b) is undefined" in fits["3"].notes
    assert fits["4"].by_term()["a"] is None and "constant" in fits["4"].notes
    assert [term for term, value in fits["5"].by_term().items() if value] == ["a", "log(b)"]
    assert "lacks the reference level" in fits["5"].notes and "firm=3: No fit" in found.notes


def test_knots_are_shared(cli):
    fits = cli.fit(write("d.csv", people()), "-f", "y ~ spline(a, df=3)", "--by", "g")["fits"]
    assert {fit["formula"] for fit in fits} == {
        cli.fit("d.csv", "-f", "y ~ spline(a, df=3)")["formula"]
    }


def test_rows_find_their_group_however_it_is_spelt(cli):
    table = people().assign(dose=lambda t: t.firm % 2 / 2 + 1)
    cli.fit(write("d.csv", table), "-f", "y ~ 1", "--by", "dose,g", "-o", "m.json")
    means = table.groupby(["dose", "g"]).y.mean()
    expected = [means[1.5, "west"], means[1, "east"], np.nan, np.nan]
    for odd in ("7", "high"):
        write("n.csv", f"g,dose\nWEST,1.5\n east,1.0\neast,{odd}\n,1\n")
        np.testing.assert_allclose(cli.predictions("m.json", "n.csv"), expected)
    np.testing.assert_allclose(
        cli.predictions("m.json", "--set", "g=west", "--set", "dose=1.5"), expected[0]
    )
    assert "no column 'dose'" in cli.refusal("predict", "m.json", write("n.csv", "g,a\nwest,1\n"))


def test_each_group_is_tested_on_its_own_rows_of_a_test_file(cli):
    write("d.csv", people())
    test = people(seed=1).query("g != 'west'")
    east, _, west = cli.fit("d.csv", "-f", "y ~ a", "--by", "g", "--test", write("t.csv", test))[
        "fits"
    ]
    alone = cli.fit("d.csv", "-f", "y ~ a", "--where", "g == 'east'", "--test", "t.csv")
    assert (east["test"]["rmse"], west["test"]) == (pytest.approx(alone["test"]["rmse"]), None)


def test_few_groups_are_listed_and_many_summarised(cli):
    listing = cli.ok("fit", write("d.csv", people()), "-f", "y ~ a + b", "--by", "g").out
    assert [line.split()[0] for line in listing.split("─\n")[1].splitlines()[:3]] == [
        "east",
        "north",
        "west",
    ]
    summary = cli.ok("fit", write("s.csv", shops(0)), "-f", "y ~ x", "--by", "shop").out
    assert "130 groups" in summary and "--format csv" in summary and summary.count("\n") < 20
    assert max(map(len, (listing + summary).splitlines())) <= 80


def test_groups_have_a_limit(cli, monkeypatch, blocks_of):
    monkeypatch.setattr("lrcli.limits.GROUPS", 50)
    write("d.csv", shops(0))
    assert "limit of 50" in cli.refusal("fit", "d.csv", "-f", "y ~ x", "--by", "shop")
    blocks_of(2000)
    assert "limit of 50" in cli.refusal("fit", "d.csv", "-f", "y ~ x", "--by", "shop")


def test_python_gets_a_sequence_of_fits(cli):
    table = people()
    groups = lrcli.fit(table, "y ~ a", by="g")
    alone = lrcli.fit(table[table.g == "north"], "y ~ a")
    assert groups.labels == ["g=east", "g=north", "g=west"] and len(groups.coefficients) == 6
    pd.testing.assert_frame_equal(groups["g=north"].coefficients, alone.coefficients)
    groups.save("m.json")
    predicted = lrcli.load("m.json").predict(table, output="p.csv").prediction
    np.testing.assert_allclose(
        predicted[table.g == "north"], alone.predict(table).prediction[table.g == "north"]
    )
    np.testing.assert_allclose(pd.read_csv("p.csv").prediction, predicted)
    assert [fit.formula for fit in lrcli.fit(table, ["y ~ a", "y ~ b"])] == ["y ~ a", "y ~ b"]


def test_ids_keep_their_codes_as_the_index_grows():
    random = np.random.default_rng(0)
    ids = np.unique(
        np.r_[np.arange(1.0, 3000).view(np.int64), random.integers(-(2**62), 2**62, 3000)]
    )
    first, *others, absent = np.split(random.permutation(ids), [1, 5, 90, 100, 5000])
    index = IdIndex(first)
    for more in others:
        index.add(more)
    np.testing.assert_array_equal(index.codes(np.concatenate([first, *others])), np.arange(5000))
    assert (index.codes(absent) == -1).all()


def test_groups_by_an_expression(cli):
    table = people(900).assign(day=pd.date_range("2020-01-01", periods=900))
    fits = cli.fit(write("d.csv", table), "-f", "y ~ a", "--by", "year(day),g", "-o", "m.json")[
        "fits"
    ]
    where = ["--where", "year(day) == 2021 and g == 'north'"]
    alone = cli.fit("d.csv", "-f", "y ~ a", *where, "-o", "alone.json")
    assert fits[4]["group"] == {"year(day)": "2021", "g": "north"}
    np.testing.assert_allclose(Report(fits[4]).column("estimate"), alone.column("estimate"))
    np.testing.assert_allclose(
        *(cli.predictions(m, "d.csv", *where) for m in ("m.json", "alone.json"))
    )
    assert 'year(day) == 2021 and g == "north"' in cli.ok("report", "alone.json").out


def test_a_hypothesis_that_no_group_can_test_stops_none(cli):
    table = people().assign(side=lambda t: t.g == "west")
    found = cli.fit(
        write("d.csv", table), "-f", "y ~ g", "--by", "side", "--hypothesis", "g=west = g=north"
    )
    assert "lacks a level that it names" in found.notes and "is all g=west" in found.notes
