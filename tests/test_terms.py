"""Terms of comparisons, reference levels and dates, and grids over them."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from conftest import assert_same_fit, dated, people, write

import lrcli


@pytest.mark.parametrize(
    "ours, theirs",
    [
        ("I(a > 50) + I(g == 'west'):b", "I(1 * (a > 50)) + I(1 * (g == 'west')):b"),
        ("C(g, ref='north')*a", "C(g, Treatment('north'))*a"),
        ("C(firm, ref=3)", "C(firm, Treatment(3))"),
        ("year(day) + month(day)", "I(day.dt.year) + C(day.dt.month)"),
        ("quarter(day) + weekday(day)", "C(day.dt.quarter) + C(day.dt.day_of_week)"),
        (
            "C(year(day), ref=2021) + I(weekday(day) > 5)",
            "C(day.dt.year, Treatment(2021)) + I(1 * (day.dt.day_of_week > 4))",
        ),
        ("I(missing(gappy)) + a", "I(1 * gappy.isna()) + a"),
    ],
)
def test_terms_fit_and_predict_as_statsmodels_does(cli, ours, theirs):
    table = dated()
    oracle = smf.ols(f"y ~ {theirs}", table).fit()
    found = cli.fit(write("d.csv", table), "-f", f"y ~ {ours}", "-o", "m.json")
    np.testing.assert_allclose(np.sort(found.column("estimate")), np.sort(oracle.params), rtol=1e-7)
    np.testing.assert_allclose(cli.predictions("m.json", "d.csv"), oracle.fittedvalues, rtol=1e-9)
    assert_same_fit(cli.fit("d.csv", "-f", found["formula"]), found)


def test_a_gap_is_noted_before_it_is_filled(cli):
    table = dated()
    oracle = smf.ols("y ~ I(gappy.fillna(gappy.mean())) + I(1 * gappy.isna())", table).fit()
    cli.fit(
        write("d.csv", table),
        "-f",
        "y ~ gappy + missing(gappy)",
        "--missing",
        "impute",
        "-o",
        "m.json",
    )
    np.testing.assert_allclose(cli.predictions("m.json", "d.csv"), oracle.fittedvalues)


def test_a_comparison_takes_any_other_level_and_a_gap_has_none(cli):
    found = cli.fit(write("d.csv", people()), "-f", "y ~ I(g == 'west')", "-o", "m.json")
    base, step = found.column("estimate")
    predicted = cli.predictions("m.json", write("n.csv", "g,k\nWest,1\nsouth,1\n,1\n"))
    np.testing.assert_allclose(predicted, [base + step, base, np.nan])


def test_calendar_levels_are_in_their_natural_order(cli):
    times = pd.date_range("2024-01-01", periods=400, freq="61min")
    write("d.csv", pd.DataFrame({"t": times, "y": times.hour + np.sin(np.arange(400))}))
    found = cli.fit("d.csv", "-f", "y ~ weekday(t) + hour(t)")
    assert found["reference_levels"] == {"weekday(t)": "Mon", "hour(t)": "0"}
    assert list(found.by_term())[5:9] == [
        "weekday(t)=Sat",
        "weekday(t)=Sun",
        "hour(t)=1",
        "hour(t)=2",
    ]
    assert found.by_term()["hour(t)=23"] == pytest.approx(23, abs=1)


def test_periods_are_named_as_given(cli):
    write("d.csv", dated())
    named = cli.fit("d.csv", "-f", "y ~ fourier(day, period=year, harmonics=2)", "-o", "m.json")
    assert list(named.by_term())[1::2] == ["cos(2*pi*day/year)", "cos(2*pi*2*day/year)"]
    plain = cli.fit("d.csv", "-f", "y ~ fourier(day, frequencies=[1/365.25, 2/365.25])")
    np.testing.assert_allclose(named.column("estimate"), plain.column("estimate"), rtol=1e-8)
    assert np.isfinite(cli.predictions("m.json", "d.csv")).all()
    assert "needs a column of dates" in cli.refusal(
        "fit", "d.csv", "-f", "y ~ fourier(a, period=week)"
    )


@pytest.mark.parametrize(
    "flags, words",
    [
        (["-f", "y ~ C(g, ref='wets')"], "Did you mean 'west'?"),
        (["-f", "y ~ I(g == 'wets')"], "Did you mean 'west'?"),
        (["-f", "y ~ factor(g)"], "C(x)"),
        (["-f", "y ~ a > 3"], "inside I(...)"),
        (["-f", "y ~ a", "--reference", "a=3"], "no category"),
        (["-f", "y ~ C(g, ref='west')", "--reference", "g=north"], "two reference levels"),
    ],
)
def test_bad_terms_are_named(cli, flags, words):
    assert words in cli.refusal("fit", write("d.csv", people()), *flags)


def test_a_grid_has_every_combination(cli):
    cli.fit(write("d.csv", dated()), "-f", "y ~ a + g + day", "-o", "m.json")
    flags = [
        "--grid",
        "a=0.1..0.3:0.1",
        "--grid",
        "day=2024-01-31..2024-03-31:month",
        "--set",
        "g=west",
    ]
    rows = cli.rows("predict", "m.json", *flags)
    days = ["2024-01-31", "2024-02-29", "2024-03-31"]
    assert [(row["a"], row["day"]) for row in rows] == [
        (a, d) for a in ("0.1", "0.2", "0.3") for d in days
    ]
    table = write("n.csv", pd.DataFrame(rows)[["a", "day", "g"]])
    np.testing.assert_array_equal(
        cli.predictions("m.json", *flags), cli.predictions("m.json", table)
    )
    for grid, words in [
        ("a=1..1e9", "limit"),
        ("a=3..1", "cannot step"),
        ("b=1,2", "no column 'b'"),
        ("a=1,2", "day"),
    ]:
        assert words in cli.refusal("predict", "m.json", "--grid", grid, "--set", "g=west")


def test_functions_that_round_bound_and_choose(cli):
    table = people()
    terms = "floor(a) + ceil(b) + round(w) + min(a, 50) + max(b, w) + ifelse(h == 'yes', a, -b)"
    columns = [np.floor(table.a), np.ceil(table.b), table.w.round(), table.a.clip(upper=50)]
    columns += [np.maximum(table.b, table.w), table.a.where(table.h == "yes", -table.b)]
    expected = np.linalg.lstsq(np.column_stack([np.ones(300), *columns]), table.y)[0]
    for flags in (["-f", f"y ~ {terms}"], ["-x", terms.replace(" + ", ",")]):
        np.testing.assert_allclose(
            cli.fit(write("d.csv", table), *flags).column("estimate"), expected
        )
    assert "min(a, b)" in cli.refusal("fit", "d.csv", "-f", "y ~ min(a)", status=2)


@pytest.mark.parametrize("is_big", [False, True])
def test_a_gap_loses_its_row_only_if_it_leaves_a_term_without_a_value(cli, blocks_of, is_big):
    table = people()
    table["start"] = table.b.where(table.g == "east")
    table.loc[::40, "a"] = None
    if is_big:
        blocks_of(3000)
    formula = "y ~ I(not missing(start) and start > 3) + I(a > 50 or h == 'yes')"
    report = cli.fit(write("d.csv", table), "-f", formula, "-o", "m.json")
    is_open = table.a.isna() & (table.h == "no")
    oracle = smf.ols(
        "y ~ I(start > 3) + I((a > 50) | (h == 'yes'))", table[~is_open].fillna(0)
    ).fit()
    assert 0 < is_open.sum() == report["rows"]["dropped"] < table.a.isna().sum()
    np.testing.assert_allclose(report.column("estimate"), oracle.params)
    predictions = cli.predictions("m.json", "d.csv")
    np.testing.assert_allclose(predictions, oracle.fittedvalues.reindex(table.index))
    assert "missing values" in cli.refusal("fit", "d.csv", "-f", f"{formula} + start")


@pytest.mark.parametrize("name", ["zoned.csv", "zoned.parquet"])
def test_parts_of_zoned_times_say_that_they_are_of_utc(cli, name):
    table = people(60).assign(day=pd.date_range("2020-01", periods=60, freq="MS", tz="Asia/Tokyo"))
    for own, is_said in ((table, True), (table.assign(day=table.day.dt.tz_convert("UTC")), False)):
        getattr(own, f"to_{name.split('.')[1]}")(name, index=False)
        assert ("those of UTC" in cli.fit(name, "-f", "y ~ quarter(day)").notes) == is_said
    table.to_csv("d.csv")
    assert "UTC" not in cli.fit("d.csv", "-f", "y ~ day").notes


@pytest.mark.parametrize(
    "flags",
    [
        ["-f", "{} ~ a"],
        ["-f", "y ~ {} + a"],
        ["-f", "y ~ spline({}, df=3)"],
        ["-f", "y ~ a", "--weights", "{}"],
        ["-f", "y ~ a | C({})"],
    ],
)
def test_a_gap_that_an_expression_fills_loses_no_row_wherever_it_stands(cli, flags):
    table = people(120).assign(k=lambda own: own.b.round().where(own.g != "east"))
    write("d.csv", table.assign(filled=table.k.fillna(9)))
    filling = "ifelse(missing(k), 9, k)"
    found, expected = (
        cli.fit("d.csv", *(word.format(text) for word in flags), "--test", "d.csv", "-o", name)
        for text, name in ((filling, "m.json"), ("filled", "plain.json"))
    )
    assert found["rows"] == expected["rows"] and found["test"]["rmse"] == pytest.approx(
        expected["test"]["rmse"]
    )
    np.testing.assert_allclose(found.column("estimate"), expected.column("estimate"))
    np.testing.assert_allclose(*(cli.predictions(m, "d.csv") for m in ("m.json", "plain.json")))
    cli.ok("plot", "m.json", "--data", "d.csv", "-o", "p.svg")
    groups = cli.fit("d.csv", "-f", "y ~ a", "--by", filling)["fits"]
    assert sum(group["rows"]["used"] for group in groups) == 120


def test_numbers_are_not_taken_for_dates_and_shuffled_dates_are_warned_of(cli):
    table = people(60).assign(day=pd.date_range("2010", periods=60, freq="MS"))
    flags = ["-f", "y ~ day", "--se", "hac", "-o", "m.json"]
    assert (
        "not in order"
        in cli.fit(write("d.csv", table.sample(frac=1, random_state=0)), *flags).notes
    )
    assert "not in order" not in cli.fit(write("d.csv", table), *flags).notes
    for rows in (["--grid", "day=2016..2018"], [write("new.csv", "day,a\n45000.5,1\n45001.5,2\n")]):
        assert "not a date" in cli.refusal("predict", "m.json", *rows)
    with pytest.raises(lrcli.DataError, match="not a date"):
        lrcli.load("m.json").predict({"day": [2016.0, 2017.0]})
    by_year, by_day = (
        lrcli.load("m.json").plot(range=ends) for ends in ("2011,2013", "2011-01,2013-01")
    )
    assert by_year.axes[0].get_xlim() == by_day.axes[0].get_xlim()


def test_knots_on_a_date_are_dates_and_never_years(cli):
    days = pd.date_range("2000", periods=300, freq="15D")
    write("p.csv", people().assign(day=days, count=(days - pd.Timestamp("1970")).days))
    expected = cli.fit("p.csv", "-f", "y ~ spline(count, knots=[13879])").column("estimate")
    for knot in ("2008-01-01", "'2008-01-01'"):
        found = cli.fit("p.csv", "-f", f"y ~ spline(day, knots=[{knot}])")
        assert found.column("estimate") == pytest.approx(expected)
    assert "2008-01-01" in cli.refusal("fit", "p.csv", "-f", "y ~ spline(day, knots=[2008])")


def test_levels_of_an_expression_have_no_tail_from_its_arithmetic(cli):
    report = cli.fit(write("p.csv", people()), "-f", "y ~ C(floor(b)*0.1)")
    assert [term[-4:] for term in report.by_term()][1:] == ["=0.2", "=0.3", "=0.4"]


def test_a_remainder_is_not_taken_for_a_percentage(cli):
    assert "floor(x/2)" in cli.refusal("fit", write("p.csv", people()), "-f", "y ~ I(firm % 2)")
