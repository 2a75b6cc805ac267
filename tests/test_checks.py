"""The checks of a fit, the warning on rows that rule it, and predict --diagnostics."""

import re
import runpy

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from conftest import ROOT, people, write
from numpy.testing import assert_allclose
from statsmodels.stats.diagnostic import het_breuschpagan
from statsmodels.stats.stattools import durbin_watson

verdicts = runpy.run_path(str(ROOT / "benchmarks" / "false_alarms.py"))["verdicts"]


def whitened(oracle):
    return sm.OLS(oracle.model.wendog, oracle.model.wexog).fit()


@pytest.mark.parametrize("is_big", [False, True])
@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize("terms", ["b + g", "0 + b + firm"])
def test_statistics_equal_those_of_statsmodels(cli, blocks_of, terms, weights, is_big):
    table = people(400).round({"b": 0})
    own_weights = table[weights] if weights else 1.0
    oracle = smf.wls(f"y ~ {terms}", table, weights=own_weights).fit()
    if is_big:
        blocks_of(3000)
    checks = cli.fit(
        write("d.csv", table), "-f", f"y ~ {terms}", *["--weights", weights] * bool(weights)
    )["checks"]
    spread = het_breuschpagan(oracle.wresid, sm.add_constant(oracle.model.exog))[:2]
    assert tuple(checks["breusch_pagan"].values()) == pytest.approx(spread)
    assert checks["durbin_watson"]["statistic"] == pytest.approx(durbin_watson(oracle.wresid))
    table["fit"], table["setting"] = oracle.fittedvalues / 50, oracle.fittedvalues.round(8)
    for key, larger in (
        ("reset", f"{terms} + I(fit**2) + I(fit**3)"),
        ("lack_of_fit", "C(setting)"),
    ):
        expected = smf.wls(f"y ~ {larger}", table, weights=own_weights).fit().compare_f_test(oracle)
        assert tuple(checks[key].values()) == pytest.approx(expected[:2])
    influence = whitened(oracle).get_influence()
    worst = np.argsort(-influence.cooks_distance[0])[:5]
    figures = (
        worst + 2,
        influence.cooks_distance[0][worst],
        influence.hat_matrix_diag[worst],
        influence.resid_studentized_external[worst],
    )
    assert_allclose(pd.DataFrame(checks["influential"]).T, figures)


def test_durbin_watson_p_values_are_near_the_simulated_ones(cli):
    random, x = np.random.default_rng(0), np.arange(30.0)
    rest = np.eye(30) - np.vander(x, 3) @ np.linalg.pinv(np.vander(x, 3))
    simulated = np.sort(durbin_watson(rest @ random.normal(size=(30, 40_000))))
    y = np.convolve(random.normal(size=31), [1, 0.3], "valid")
    found = cli.fit(write("d.csv", pd.DataFrame({"x": x, "y": y})), "--degree", 2)["checks"][
        "durbin_watson"
    ]
    below = np.searchsorted(simulated, found["statistic"]) / len(simulated)
    assert found["p_value"] == pytest.approx(2 * min(below, 1 - below), abs=0.03)


def test_what_does_not_apply_is_null(cli):
    write("d.csv", people())
    by_level = cli.fit("d.csv", "-f", "y ~ g")["checks"]
    assert (by_level["reset"], by_level["lack_of_fit"]) == (None, None)
    assert cli.fit("d.csv", "-f", "y ~ 1")["checks"]["breusch_pagan"] is None
    assert cli.fit("d.csv", "--ridge", 1)["checks"] is None
    assert "No checks" in cli.fit(write("e.csv", "x,y\n1,2\n2,4\n3,6\n"), "--checks").notes


@pytest.mark.parametrize(
    "target, remedy, words",
    [
        ("x + (z - 0.5)**2 * 20 + noise", ["-f", "y ~ x + z + z^2"], "Add z^2"),
        ("x + noise * x", ["--se", "hc3"], "--se hc3"),
        ("x + noise.rolling(5, min_periods=1).mean()", ["--se", "hac"], "--se hac"),
    ],
)
def test_a_failed_check_names_what_mends_it(cli, target, remedy, words):
    random = np.random.default_rng(1)
    table = pd.DataFrame(
        {"x": random.uniform(0, 9, 300), "z": random.random(300), "noise": random.normal(size=300)}
    )
    write("d.csv", table.assign(y=table.eval(target, engine="python")).drop(columns="noise"))
    assert words in " ".join(cli.ok("fit", "d.csv").out.split())
    assert "Check" not in cli.ok("fit", "d.csv", *remedy).out


def test_sound_fits_are_left_in_peace():
    warned, failed = np.mean(
        [verdicts(rows, None, 70) for rows in (6, 10, 20, 50, 200, 1000)], axis=0
    )
    assert warned < 0.01 and failed < 0.02


@pytest.mark.parametrize("fault", ["slip", "slip in x", "bend", "funnel"])
def test_faults_are_caught(fault):
    assert verdicts(50, fault, 60)["slip" not in fault] >= 0.95


@pytest.mark.parametrize("is_big", [False, True])
@pytest.mark.parametrize(
    "column, rows, value",
    [("y", [900], 5000), ("a", [2900], 4000), ("a", [7, 1500, 1501], 900), ("y", [5, 6], -3000)],
)
def test_the_warning_gives_the_lines_and_the_fit_without_them(
    cli, blocks_of, monkeypatch, column, rows, value, is_big
):
    table = people(3000)
    table.loc[rows, column] = value + np.arange(len(rows)) + 0.25
    if is_big:
        blocks_of(40_000)
        monkeypatch.setattr("lrcli.inference.checks.ROUTINE_ROWS", 100)
    flags = ["-f", "y ~ a + b + g", "--weights", "w"]
    found = cli.fit(write("d.csv", table), *flags)
    assert (found["checks"] is None) == is_big
    assert f"{', '.join(str(row + 2) for row in rows)}):" in found.notes
    term, without = re.search(r", (\S+) would be (\S+) and not", found.notes).groups()
    mended = cli.fit("d.csv", *flags, "--where", re.search("--where '(.*)' leaves", found.notes)[1])
    assert float(without) == pytest.approx(mended.by_term()[term], rel=1e-3)
    assert "rule" not in mended.notes


def test_a_big_table_needs_no_second_pass_for_the_warning(cli, blocks_of, monkeypatch):
    from lrcli.data.dataset import Dataset

    table = people(3000).assign(y=lambda t: 1000 * t.a + t.y)
    table.loc[2000, "y"] += 3000  # well inside the column's range
    blocks_of(40_000)
    monkeypatch.setattr("lrcli.inference.checks.ROUTINE_ROWS", 100)
    steps, reduce = [], Dataset.reduce
    monkeypatch.setattr(
        Dataset, "reduce", lambda self, *given: steps.append(given[1]) or reduce(self, *given)
    )
    assert "(line 2002)" in cli.fit(write("d.csv", table), "-f", "y ~ a + b").notes
    assert "Checking" not in steps
    assert (
        cli.fit("d.csv", "-f", "y ~ a + b", "--checks")["checks"]["influential"][0]["line"] == 2002
    )


def test_a_value_so_far_out_that_it_has_no_residual(cli):
    table = people(100).assign(event=lambda t: 1 * (t.index == 3))
    assert "rule" not in cli.fit(write("d.csv", table), "-f", "y ~ a + event").notes
    table.loc[50, "a"] = 4_155_550_123
    assert "(line 52)" in cli.fit(write("d.csv", table), "-f", "y ~ a + event").notes


@pytest.mark.parametrize("flags", [[], ["--se", "hc1"], ["--cluster", "firm"]])
def test_diagnostics_of_every_row(cli, flags):
    table = people(120)
    oracle = smf.wls("np.log(y) ~ a + g", table, weights=table.w).fit()
    cli.fit(write("d.csv", table), "-f", "log(y) ~ a + g", "--weights", "w", *flags, "-o", "m.json")
    done, influence = (
        cli.ok("predict", "m.json", "d.csv", "--diagnostics", "-o", "p.csv"),
        whitened(oracle).get_influence(),
    )
    expected = (
        oracle.resid,
        influence.hat_matrix_diag,
        influence.resid_studentized_external,
        influence.cooks_distance[0],
    )
    assert_allclose(
        pd.read_csv("p.csv")[["residual", "leverage", "studentized", "cooks_d"]].T, expected
    )
    assert "warning" not in done.err


def test_diagnostics_are_only_of_a_least_squares_fits_own_rows(cli):
    cli.fit(write("d.csv", people()), "-f", "y ~ a", "-o", "m.json")
    assert (
        "not just the 300 rows"
        in cli.ok("predict", "m.json", write("n.csv", people(seed=1)), "--diagnostics").err
    )
    cli.fit("d.csv", "-f", "y ~ a", "--ridge", 1, "-o", "m.json")
    assert "needs a least-squares fit" in cli.refusal("predict", "m.json", "d.csv", "--diagnostics")


def test_many_bad_rows_are_all_named_and_come_before_other_advice(cli):
    random = np.random.default_rng(0)
    table = pd.DataFrame({"x": random.uniform(1, 10, 200)})
    table["y"] = 2 * table.x + random.normal(size=200)
    table.loc[10:17, "x"] = random.uniform(80, 100, 8)
    report = cli.fit(write("d.csv", table))
    assert f"line() not in {list(range(12, 20))}" in report.notes
    assert [failure["check"] for failure in report["checks"]["failed"]] == ["rows", "bend"]


@pytest.mark.parametrize(("values", "is_named"), [((8, 19), True), ((0, 1), False)])
def test_a_row_that_alone_sets_a_slope(cli, values, is_named):
    table = pd.DataFrame({"x": np.repeat(values, [10, 1]), "y": np.sin(np.arange(11))})
    assert ("(line 12): it alone sets" in cli.fit(write("d.csv", table)).notes) == is_named


def test_diagnostics_of_a_weighted_fit_notice_a_changed_row(cli):
    table = people(60)
    cli.fit(write("d.csv", table), "-f", "y ~ a", "--weights", "w", "-o", "m.json")
    assert "not just" not in cli("predict", "m.json", "d.csv", "--diagnostics").err
    table.loc[3, "y"] += 50
    assert "not just" in cli("predict", "m.json", write("e.csv", table), "--diagnostics").err


@pytest.mark.parametrize("seed", range(4))
def test_a_constant_fit_has_no_funnel(cli, seed):
    table = pd.DataFrame({"y": np.random.default_rng(seed).exponential(size=200)})
    assert cli.fit(write("d.csv", table), "-f", "y ~ 1")["checks"]["failed"] == []


def test_a_dated_series_is_told_of_its_serial_errors_though_it_also_bends(cli):
    steps, random = np.arange(200), np.random.default_rng(0)
    y = (steps / 40) ** 2 + random.normal(size=200).cumsum() / 5
    write("d.csv", pd.DataFrame({"day": pd.date_range("2020", periods=200), "t": steps, "y": y}))
    failed = [cli.fit("d.csv", "-y", "y", "-x", x)["checks"]["failed"] for x in ("day", "t")]
    assert [[each["check"] for each in own].count("order") for own in failed] == [1, 0]
