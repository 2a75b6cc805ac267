"""Absorbed effects, two-way clusters and instruments."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from conftest import assert_same_fit, panel, write
from figures import words
from numpy.testing import assert_allclose
from statsmodels.sandbox.regression.gmm import IV2SLS
from statsmodels.stats.sandwich_covariance import cov_cluster

import lrcli
from lrcli.core import absorbing

pytestmark = pytest.mark.filterwarnings("ignore:::pyfixest", "ignore:The design matrix is rank")


def dummies(table, effects, terms="x + z", weights=1.0):
    formula = f"y ~ {terms} + " + " + ".join(f"C({name})" for name in effects)
    return smf.wls(formula, table, weights=weights).fit()


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize("effects", ["worker", "worker firm", "firm year worker", "cell firm"])
@pytest.mark.parametrize("seed", range(2))
def test_equals_explicit_dummies(cli, blocks_of, monkeypatch, seed, effects, weights):
    table = panel(seed)
    table["cell"] = table.year.astype(str) + table.region
    oracle = dummies(table, effects.split(), weights=table[weights] if weights else 1.0)
    if seed:
        blocks_of(4000)
        monkeypatch.setattr("lrcli.data.absorbed._SUBTRACTED_ROWS", 0)
    formula = "y ~ x + z | " + effects.replace(" ", " + ").replace("cell", "year:region")
    flags = ["--weights", weights] * bool(weights)
    report = cli.fit(write("d.csv", table), "-f", formula, *flags, "-o", "m.json")
    assert_allclose(report.column("estimate"), oracle.params[["x", "z"]], 1e-9)
    assert_allclose(report.column("std_error"), oracle.bse[["x", "z"]], 1e-8)
    predicted = np.array(cli.predictions("m.json", "d.csv"), float)
    is_used = np.isfinite(predicted)
    assert is_used.sum() == report["rows"]["used"] > 0.9 * len(table)
    assert_allclose(predicted[is_used], oracle.fittedvalues[is_used], atol=1e-7)


@pytest.mark.parametrize(
    ("flags", "vcov"),
    [
        ([], "iid"),
        (["--se", "hc1"], "hetero"),
        (["--cluster", "worker"], {"CRV1": "worker"}),
        (["--cluster", "worker,firm"], {"CRV1": "worker+firm"}),
    ],
)
@pytest.mark.parametrize(
    "formula", ["y ~ x + z | worker + firm + year", "y ~ z | worker + year | x ~ tax + fare"]
)
def test_equals_pyfixest(cli, formula, flags, vcov):
    import pyfixest

    table = panel(3)
    oracle = pyfixest.feols(formula, table, vcov=vcov, weights="w", fixef_rm="singleton")
    report = cli.fit(write("d.csv", table), "-f", formula, "--weights", "w", *flags)
    assert report.by_term() == pytest.approx(dict(oracle.coef()), rel=1e-6)
    assert report.by_term("std_error") == pytest.approx(dict(oracle.se()), rel=1e-6)
    assert report.by_term("p_value") == pytest.approx(dict(oracle.pvalue()), rel=1e-3)


def test_effects_a_million_times_the_noise_cost_no_digits(cli):
    table, random = panel(4), np.random.default_rng(4)
    table[["x", "y"]] = (table[["x", "y"]] * 2**20).round() / 2**20  # so that sums are exact
    oracle = dummies(table, ["worker", "firm"])
    for column in ("x", "y"):
        for effect in ("worker", "firm"):
            table[column] += random.integers(10**7, size=999)[pd.factorize(table[effect])[0]]
    report = cli.fit(write("d.csv", table), "-f", "y ~ x + z | worker + firm")
    assert_allclose(report.column("estimate"), oracle.params[["x", "z"]], 1e-8)
    assert_allclose(report.column("std_error"), oracle.bse[["x", "z"]], 1e-7)


def chain(firms):
    """One worker links each firm to the next, so each pair of them has a mean of its own."""
    random, firm = np.random.default_rng(5), np.repeat(np.arange(firms), 4)
    table = pd.DataFrame({"firm": firm, "worker": firm + np.tile([0, 0, 1, 1], firms)})
    table["x"] = random.normal(size=len(firm)) + firm / 10
    table["y"] = 2 * table.x + random.normal(size=len(firm)) + 50 * np.sin(firm / 40)
    return table


@pytest.mark.parametrize("is_factorised", [True, False])
def test_a_chain_of_firms_linked_by_single_movers(cli, monkeypatch, is_factorised):
    if not is_factorised:
        monkeypatch.setattr(absorbing.Absorber, "_factorise", lambda *_: None)
    table = chain(2000)
    x, y = (table[name].to_numpy()[::2] - table[name].to_numpy()[1::2] for name in "xy")
    report = cli.fit(write("d.csv", table), "-f", "y ~ x | worker + firm")
    assert report.by_term()["x"] == pytest.approx(x @ y / (x @ x), rel=1e-9)


def test_an_unconverged_answer_is_never_given(cli, monkeypatch):
    monkeypatch.setattr(absorbing.Absorber, "_factorise", lambda *_: None)
    monkeypatch.setattr(absorbing, "MOST_STEPS", 50)
    path = write("d.csv", chain(2000))
    assert "did not converge" in cli.refusal("fit", path, "-f", "y ~ x | worker + firm")


def test_singletons_are_dropped_repeatedly_and_counted(cli):
    table = panel(6).assign(firm=lambda own: own.firm.astype(str))
    before = cli.fit(write("d.csv", table), "-f", "y ~ x | worker + firm")
    lone = table[:3].assign(worker=["a", "b", "b"], firm=["new", "new", table.firm[0]])
    after = cli.fit(write("e.csv", pd.concat([table, lone])), "-f", "y ~ x | worker + firm")
    assert after["left_out"]["singletons"] == before["left_out"]["singletons"] + 3
    assert after.by_term("std_error") == pytest.approx(before.by_term("std_error"))


def test_a_nested_effect_changes_nothing_and_an_absorbed_term_is_null(cli):
    table = panel(7)
    table["trade"], table["size"] = table.firm % 4, np.sqrt(table.firm)
    plain = cli.fit(write("d.csv", table), "-f", "y ~ x | firm")
    nested = cli.fit("d.csv", "-f", "y ~ x + size | firm + trade")
    assert nested.by_term() == {"x": pytest.approx(plain.by_term()["x"]), "size": None}
    assert plain["fit"]["df_residual"] - nested["fit"]["df_residual"] == 3
    assert "size" in nested.notes and "3 too few" in nested.notes


def test_levels_that_are_unseen_or_never_connected_get_no_prediction(cli):
    first, second = panel(8), panel(9)
    second["worker"], second["firm"] = "other " + second.worker, second.firm + 100
    table = pd.concat([first, second], ignore_index=True)
    report = cli.fit(write("d.csv", table), "-f", "y ~ x + z | worker + firm", "-o", "m.json")
    oracle = dummies(table, ["worker", "firm"])
    assert_allclose(report.column("estimate"), oracle.params[["x", "z"]], 1e-8)
    assert report["fit"]["df_residual"] == oracle.df_resid - 1 and "1 too few" in report.notes
    usual = first.worker.mode()[0]
    new = first[:3].assign(worker=[usual, usual, "nobody"], firm=[1, 101, 1])
    rows = cli.rows("predict", "m.json", write("new.csv", new))
    assert float(rows[0]["prediction"]) == pytest.approx(oracle.predict(new[:1])[0])
    assert [row["prediction"] for row in rows[1:]] == ["", ""]
    assert "never connect" in rows[1]["note"] and "unseen" in rows[2]["note"]


def test_two_way_clusters_add_each_and_take_off_both(cli):
    table = panel(10)
    oracle, workers = smf.ols("y ~ x + z", table).fit(), pd.factorize(table.worker)[0]
    first, second, both = (
        cov_cluster(oracle, pd.factorize(own)[0], use_correction=False)
        for own in (workers, table.firm, workers * 1000 + table.firm)
    )
    count, rows = table.firm.nunique(), len(table)
    variances = np.diag(first + second - both) * count / (count - 1) * (rows - 1) / (rows - 3)
    report = cli.fit(write("d.csv", table), "-f", "y ~ x + z", "--cluster", "worker,firm")
    assert_allclose(report.column("std_error"), np.sqrt(variances))


def test_a_wide_category_as_a_term_has_the_right_clustered_errors_and_a_note(cli):
    table = panel(11, workers=260)
    oracle = dummies(table, ["worker"]).get_robustcov_results("cluster", groups=table.firm)
    report = cli.fit(write("d.csv", table), "-f", "y ~ x + z + worker", "--cluster", "firm")
    assert_allclose(report.column("std_error")[1:3], oracle.bse[-2:], 1e-8)
    assert "| worker" in report.notes


def test_instruments_equal_statsmodels(cli):
    table = panel(12).assign(one=1.0)
    oracle = IV2SLS(table.y, table[["one", "z", "x"]], table[["one", "z", "tax", "fare"]]).fit()
    report = cli.fit(write("d.csv", table), "-f", "y ~ z | x ~ tax + fare")
    assert_allclose(report.column("estimate"), oracle.params)
    assert_allclose(report.column("std_error"), oracle.bse)
    first = smf.ols("x ~ z + tax + fare", table).fit().f_test("tax = 0, fare = 0")
    assert report["first_stage"] == [{"term": "x", "f": pytest.approx(first.fvalue)}]
    explained = smf.ols("e ~ z + tax + fare", table.assign(e=oracle.resid)).fit().rsquared
    assert report["sargan"]["statistic"] == pytest.approx(len(table) * explained)
    assert "Weak instruments for x" in cli.fit("d.csv", "-f", "y ~ z | x ~ w").notes


def test_filters_groups_several_formulas_and_python_agree(cli):
    table, formula = panel(13), "y ~ x + z | firm + year"
    alone = cli.fit(write("north.csv", table[table.region == "north"]), "-f", formula)
    path, where = write("d.csv", table), "region == 'north'"
    others = [
        cli.fit(path, "-f", formula, "--where", where),
        cli.fit(path, "-f", "y ~ x | worker", "-f", formula, "--where", where)["fits"][1],
        cli.fit(path, "-f", formula, "--by", "region")["fits"][0],
        lrcli.fit(table, formula=formula, where=where).report,
    ]
    for other in others:
        assert other["coefficients"] == list(map(pytest.approx, alone["coefficients"]))


def test_a_hypothesis_and_the_saved_model_hold_under_effects(cli):
    table = panel(14)
    flags = ["-f", "y ~ x + z | worker + year", "--hypothesis", "x = z"]
    report = cli.fit(write("d.csv", table), *flags, "-o", "m.json")
    expected = dummies(table, ["worker", "year"]).f_test("x = z").fvalue
    assert report["hypotheses"][0]["f"] == pytest.approx(expected)
    saved = cli.json("report", "m.json", "--format", "json")
    assert saved["effects"] == report["effects"] and saved["fit"] == report["fit"]
    assert_same_fit(cli.fit(write("e.csv", table.sample(frac=1, random_state=0)), *flags), report)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["-f", "y ~ 1 | x + z ~ tax"], "instrument"),
        (["-f", "y ~ x | x ~ tax"], "is instrumented"),
        (["-f", "y ~ z | x"], "alone in its level"),
        (["-f", "y ~ x | wroker"], "worker"),
        (["-f", "y ~ x | worker", "--se", "hc3"], "leverages"),
        (["-f", "y ~ x | worker", "--cv", "5"], "cross-validation"),
        (["-f", "y ~ x", "--cluster", "worker,firm,year"], "one column, or two"),
    ],
)
def test_refusals(cli, arguments, words):
    assert words in cli.refusal("fit", write("d.csv", panel(15)), *arguments)


@pytest.mark.parametrize(
    "spelt",
    [
        lambda n: f"{n // 2 + 1:0{1 + 2 * (n % 2)}}",
        lambda n: f"{n // 12}.{n % 12 + 1}",
        lambda n: str(1234567890123456700 + n),
    ],
)
def test_ids_that_share_a_float_stay_apart(cli, spelt):
    table = panel(16)
    table["id"] = table.firm.map(spelt)
    expected = cli.fit(write("d.csv", table), "-f", "y ~ x | firm", "-o", "firm.json")
    assert_same_fit(cli.fit("d.csv", "-f", "y ~ x | id", "-o", "id.json"), expected)
    row = ["--set", "x=1", "--set"]
    assert cli.predictions("id.json", *row, f"id={spelt(1)}") == pytest.approx(
        cli.predictions("firm.json", *row, "firm=1")
    )


@pytest.mark.parametrize("literal", ["1234567890123456703", '"1234567890123456703"'])
def test_a_long_id_is_compared_exactly(cli, literal):
    table = panel(17).assign(id=lambda own: own.firm + 1234567890123456700)
    report = cli.fit(write("d.csv", table), "-f", "y ~ x", "--where", f"id == {literal}")
    assert report["rows"]["used"] == (table.firm == 3).sum()


def test_mistakes_with_instruments(cli):
    path = write("d.csv", panel(18))
    assert "x:z is taken as exogenous" in cli.fit(path, "-f", "y ~ z + x:z | x ~ tax").notes
    assert "reads the target" in cli.refusal("fit", path, "-f", "y ~ z | x ~ y")


@pytest.mark.parametrize("is_factorised", [True, False])
def test_indicators_in_small_balanced_panels_are_absorbed_to_rounding(monkeypatch, is_factorised):
    """The iteration ends here in a step or two, and must not go on to chase rounding."""
    if not is_factorised:
        monkeypatch.setattr(absorbing.Absorber, "_factorise", lambda *_: None)
    for seed in range(120):
        random = np.random.default_rng(seed)
        units, years = random.integers(3, 60), random.integers(2, 14)
        unit, year = np.divmod(np.arange(units * years), years)
        era = np.unique(unit % 3 * 2 + (year > years // 2), return_inverse=True)[1]
        codes = [[unit, year], [unit, year, era], [unit, year + years * (unit % 2)]][seed % 3]
        events = [(unit % every == 0) & (year == random.integers(years)) for every in range(2, 8)]
        columns = np.column_stack([*events, random.normal(size=len(unit)), year, year**2 + unit])
        weights = random.uniform(0.1, 9, len(unit)) ** (seed % 2)
        indicators, roots = [np.eye(own.max() + 1)[own] for own in codes], np.sqrt(weights)[:, None]
        every = np.hstack(indicators)
        expected = every @ np.linalg.lstsq(every * roots, columns * roots)[0]
        sums = [own.T * weights @ columns for own in indicators]
        fitted, _ = absorbing.Absorber(codes, weights).solved(sums, weights @ columns**2)
        assert_allclose(sum(own[at] for own, at in zip(fitted, codes)), expected, atol=1e-7)


def test_tables_and_legends_tell_effects_and_instruments(cli):
    write("p.csv", panel(1).assign(south=lambda d: 1 * (d.region == "south")))
    formulas = ["y ~ x + south", "y ~ x | south", "y ~ south | x ~ tax"]
    cli.ok("fit", "p.csv", *(word for f in formulas for word in ("-f", f)), "-o", "m.json")
    lines = cli.ok("report", "m.json", "--bare").out.splitlines()
    assert ["south", "effects", "yes", "yes", "yes"] in map(str.split, lines)
    figure = lrcli.plot(lrcli.load("m.json"), kind="coefficients")
    assert "x, south effects" in words(figure) and "… + south, instrumented" in words(figure)
