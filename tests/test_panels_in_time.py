"""Event studies, and other panels whose periods matter."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from conftest import write
from numpy.testing import assert_allclose

pytestmark = pytest.mark.filterwarnings("ignore:::pyfixest", "ignore:The design matrix is rank")


@pytest.fixture
def staggered(cli):
    """Units are treated from their own year on, or never."""
    table = pd.DataFrame([(u, y) for u in range(30) for y in range(8)], columns=["unit", "year"])
    table["start"] = (table.unit % 3).map({0: 3, 1: 5})
    table["since"] = (table.year - table.start).fillna(-1)
    noise = np.random.default_rng(0).normal(size=len(table))
    table["y"] = table.unit % 7 + np.sin(table.year) + 2 * (table.since >= 0) + noise
    write("d.csv", table)
    return table


@pytest.mark.parametrize(
    ("time", "flags"),
    [("ifelse(missing(start), -1, year - start)", []), ("year - start", ["--missing", "impute"])],
)
def test_an_event_study_keeps_units_that_are_never_treated(cli, staggered, time, flags):
    formula = f"y ~ C({time}, ref=-1) | unit + year"
    report = cli.fit("d.csv", "-f", formula, *flags, "--hypothesis", f"C({time}) < 0")
    oracle = smf.ols("y ~ C(since, Treatment(-1)) + C(unit) + C(year)", staggered).fit()
    assert_allclose(report.column("estimate")[:9], oracle.params[1:10])
    leads = oracle.f_test(np.eye(len(oracle.params))[1:5])
    assert report["hypotheses"][0]["f"] == pytest.approx(leads.fvalue)


def test_a_test_of_an_event_study_passes_over_its_reference(cli, staggered):
    flags = ["-f", "y ~ I(unit < 10):C(year, ref=2) | unit + year"]
    tests = ["I(unit<10):year <= 2", "I(unit < 10):year=0, I(unit < 10):year=1", "I(unit<10):year"]
    report = cli.fit("d.csv", *flags, *(word for test in tests for word in ("--hypothesis", test)))
    ranged, listed, whole = report["hypotheses"]
    assert (ranged["df"], whole["df"], ranged["f"]) == (2, 7, pytest.approx(listed["f"]))
    assert "write C(year)" in cli.refusal("fit", "d.csv", *flags, "--hypothesis", "year")


def test_ranges_of_levels_have_two_ends_and_are_no_one_sided_tests(cli, staggered):
    term = "C(ifelse(missing(start),-1,max(-4,min(3,year-start))),ref=-1)"
    cli.fit("d.csv", "-f", f"y ~ {term} | unit + year", "-o", "long.json")
    assert cli.json("report", "long.json", "--hypothesis", term)["hypotheses"][0]["df"] == 7
    assert (
        "=3" in cli.ok("report", "long.json", "--bare", "--terms", term, "--format", "markdown").out
    )
    cli.fit("d.csv", "-f", "y ~ C(since, ref=-1) | unit + year", "-o", "m.json")

    def tested(text):
        (row,) = cli.json("report", "m.json", "--hypothesis", text)["hypotheses"]
        return row["df"], pytest.approx(row["f"])

    assert tested("-2 <= since < 2") == tested("since=-2, since=0, since=1")
    assert tested("since=-*") == tested("since < 0")
    for text in ("since=2 > 1", "1 < since=2 < 3", "since == 2", "0 < -since"):
        cli.refusal("report", "m.json", "--hypothesis", text, status=2)


def test_a_row_with_no_level_is_dropped_though_its_terms_have_values(cli, staggered):
    staggered.loc[(staggered.unit % 3 == 2) & (staggered.year == 4), "year"] = None
    flags = ["-f", "y ~ I(not missing(start) and year >= start) | unit + year"]
    report = cli.fit(write("d.csv", staggered), *flags)
    oracle = smf.ols("y ~ I(1*(since >= 0)) + C(unit) + C(year)", staggered).fit()
    assert report["rows"]["dropped"] == 10
    assert_allclose(report.column("estimate"), oracle.params.iloc[-1])


def stacked_series():
    days = pd.date_range("2020", periods=12, freq="MS")
    random = np.random.default_rng(0)
    data = pd.DataFrame({"city": np.repeat(np.arange(8), 12), "day": np.tile(days, 8)})
    return data.assign(
        t=np.tile(np.arange(12), 8), x=random.normal(size=96), y=random.normal(size=96)
    )


@pytest.mark.parametrize("order", ["city", "day"])
def test_options_that_go_by_order_say_which_order_they_need(cli, order):
    write("p.csv", stacked_series().sort_values(order, kind="stable"))
    split = cli.fit("p.csv", "-f", "y ~ x", "--test-size", 16, "--split", "last")
    assert ("starts again" in split.notes) == (order == "city")
    serial = cli.fit("p.csv", "-f", "y ~ x | city", "--se", "hac")
    assert ("Sort by unit" in serial.notes) == (order == "day")


@pytest.mark.parametrize("treated, missing", [(3, "drop"), (6, "drop"), (3, "impute")])
def test_a_start_that_never_came_is_not_quietly_filled(cli, treated, missing):
    data = stacked_series()
    write("p.csv", data.assign(start=(3 + data.city).where(data.city < treated)))
    outcome = cli("fit", "p.csv", "-f", "y ~ I(t >= start) | city + t", "--missing", missing, "-q")
    assert "ifelse(missing(start)" in outcome.err
    mended = "y ~ ifelse(missing(start), 0, t >= start) | city + t"
    assert "its mean" not in cli.ok("fit", "p.csv", "-f", mended, "--missing", missing).err


def test_a_saved_model_keeps_the_mark_on_estimates_that_a_dropped_term_moves(cli):
    write("p.csv", stacked_series().assign(twice=lambda d: 2 * d.x))
    cli.ok("fit", "p.csv", "-f", "y ~ x + twice + t | city", "-o", "m.json")
    for flags in ([], ["--bare"], ["--bare", "--rename", "x=Size"]):
        lines = cli.ok("report", "m.json", *flags).out.splitlines()
        marked = [line.split()[0] for line in lines if "†" in line]
        assert marked[0] == ("Size" if "x=Size" in flags else "x") and len(marked) == 2
