import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from conftest import HOUSING, people, write
from numpy.testing import assert_allclose
from scipy import special, stats
from statsmodels.stats.outliers_influence import variance_inflation_factor

import lrcli
from lrcli.core.distributions import f_tail, t_quantile, t_tails

FORMULA = "y ~ g + h + a + b"  # categories first, which is statsmodels' order


@pytest.fixture(params=["one block", "many blocks"])
def table(request, cli, blocks_of):
    if request.param == "many blocks":
        blocks_of(1500)
    data = people()
    write("people.csv", data)
    return data


@pytest.mark.parametrize("weighted", [False, True])
def test_every_figure_of_a_classical_fit(cli, table, weighted):
    report = cli.fit("people.csv", "-f", FORMULA, "--level", 0.9, *(["--weights", "w"] * weighted))
    oracle = smf.wls(FORMULA, table, weights=table.w if weighted else 1.0).fit()
    lower, upper = oracle.conf_int(0.1).T.to_numpy()
    columns = {"estimate": oracle.params, "std_error": oracle.bse, "t": oracle.tvalues}
    for key, values in (
        columns | {"p_value": oracle.pvalues, "lower": lower, "upper": upper}
    ).items():
        assert_allclose(report.column(key), values, rtol=1e-9)
    defined = {key: value for key, value in report["fit"].items() if value is not None}
    assert defined == pytest.approx(
        {
            "r_squared": oracle.rsquared,
            "adj_r_squared": oracle.rsquared_adj,
            "residual_sd": oracle.scale**0.5,
            "sigma2_ml": oracle.ssr / 300,
            "cost": oracle.ssr / 2 / (table.w.sum() if weighted else 300),
            "df_residual": 294,
            "f": oracle.fvalue,
            "f_p_value": oracle.f_pvalue,
            "log_likelihood": oracle.llf,
            "aic": oracle.aic + 2,  # R counts σ
            "bic": oracle.bic + np.log(300),
        },
        rel=1e-9,
        abs=0,
    )


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("kind", ["hc0", "hc1", "hc3", "cluster", "hac"])
def test_robust_errors(cli, table, kind, weighted):
    flags, options = {
        "cluster": (["--cluster", "firm"], {"groups": table.firm}),
        "hac": (["--lags", 40], {"maxlags": 40}),  # more lags than a small block has rows
    }.get(kind, ([], None))
    report = cli.fit(
        "people.csv", "-f", FORMULA, "--se", kind, *flags, *(["--weights", "w"] * weighted)
    )
    model = smf.wls(FORMULA, table, weights=table.w if weighted else 1.0)
    oracle = model.fit(cov_type=kind if options else kind.upper(), cov_kwds=options, use_t=True)
    assert_allclose(report.column("std_error"), oracle.bse, rtol=1e-9)
    assert_allclose(report.column("p_value"), oracle.pvalues, rtol=1e-7)
    assert report["fit"]["f"] == pytest.approx(oracle.fvalue, rel=1e-8)


@pytest.mark.parametrize("prefix", ["firm ", "1234567890123456"])
def test_clusters_can_be_words_or_very_long_numbers(cli, table, prefix):
    path = write("named.csv", table.assign(firm=prefix + (table.firm + 10).astype(str)))
    found, expected = (cli.fit(p, "-f", FORMULA, "--cluster", "firm") for p in (path, "people.csv"))
    assert_allclose(found.column("std_error"), expected.column("std_error"))


def test_variance_inflation(cli, table):
    report = cli.fit("people.csv", "-f", "y ~ a + b + a:b + a^2")
    design = sm.add_constant(np.column_stack([table.a, table.b, table.a * table.b, table.a**2]))
    expected = [variance_inflation_factor(design, at) for at in range(1, 5)]
    assert_allclose(report.column("vif")[1:], expected, rtol=1e-8)


def test_no_intercept_has_uncentred_r_squared(cli, table):
    report = cli.fit("people.csv", "-x", "a,b", "--no-intercept")
    oracle = smf.ols("y ~ 0 + a + b", table).fit()
    assert_allclose(report.column("std_error"), oracle.bse, rtol=1e-9)
    assert report["fit"]["r_squared"] == pytest.approx(oracle.rsquared, rel=1e-10)
    assert report["fit"]["f"] == pytest.approx(oracle.fvalue, rel=1e-10)
    assert "uncentred" in report.notes


@pytest.mark.parametrize("kind, prefix", [("confidence", "mean"), ("prediction", "obs")])
def test_intervals_of_a_weighted_model(cli, table, kind, prefix):
    cli.fit("people.csv", "-f", FORMULA, "--weights", "1/b^2", "-o", "m.json")
    new = people(40, seed=1)
    rows = pd.DataFrame(cli.rows("predict", "m.json", write("new.csv", new), "--interval", kind))
    oracle = smf.wls(FORMULA, table, weights=table.b**-2).fit()
    expected = oracle.get_prediction(new, weights=new.b**-2).summary_frame()
    for end in ("lower", "upper"):
        assert_allclose(rows[end].astype(float), expected[f"{prefix}_ci_{end}"], rtol=1e-9)


def test_rows_of_weight_zero_count_for_nothing(cli):
    data = people()
    data.loc[::3, "w"] = 0
    report = cli.fit(write("w.csv", data), "-f", FORMULA, "--weights", "w")
    kept = data[data.w > 0]
    assert_allclose(report.column("std_error"), smf.wls(FORMULA, kept, weights=kept.w).fit().bse)
    assert report["rows"] == {"read": 300, "used": 200, "test": 0, "dropped": 100, "filtered": 0}


@pytest.mark.parametrize("flags", [[], ["--weights", "w", "--se", "hc1"]])
def test_wide_categories_are_counted_to_the_same_answer(cli, blocks_of, flags):
    blocks_of(20_000)
    data = people(3000)
    random = np.random.default_rng(1)
    data["shop"] = [f"s{number:02}" for number in random.integers(60, size=3000)]
    data["week"] = [f"w{number:02}" for number in np.arange(3000) // 60]  # levels turn up late
    formula = "y ~ shop + week + a + shop:a"
    report = cli.fit(write("shops.csv", data), "-f", formula, *flags)
    model = smf.wls(formula, data, weights=data.w if flags else 1.0)
    oracle = model.fit(cov_type="HC1" if flags else "nonrobust")
    assert_allclose(report.column("estimate"), oracle.params, rtol=1e-7, atol=1e-9)
    assert_allclose(report.column("std_error"), oracle.bse, rtol=1e-8)


def test_a_row_of_leverage_one_gives_no_nan(cli):
    data = people(40)
    data.loc[7, "g"] = "alone"
    report = cli.fit(write("p.csv", data), "-x", "g,a", "--se", "hc3", "--cv", "loo")
    assert np.isfinite(report.column("std_error")).all()
    assert np.isfinite(report["test"]["rmse"])
    assert "leverage 1" in report.notes


def test_the_bundled_data_matches_the_published_fit(cli):
    report = cli.fit(HOUSING, "-y", "price")
    data = pd.read_csv(HOUSING)
    oracle = smf.ols("price ~ " + " + ".join(data.columns[1:]), data).fit()
    names = [
        name.replace("[T.yes]", "=yes").replace("Intercept", "(intercept)")
        for name in oracle.params.index
    ]
    assert report.by_term() == pytest.approx(dict(zip(names, oracle.params)), rel=1e-9)
    assert report["rows"]["used"] == 546


def test_intervals_cover_what_they_promise():
    random = np.random.default_rng(4)
    x, covered = random.uniform(0, 1, 12), np.zeros(3)
    for _ in range(250):
        y = 1 + 2 * x + random.normal(size=12)
        model = lrcli.fit(pd.DataFrame({"x": x, "y": y}), "y ~ x", cv=0)
        slope = model.coefficients.loc["x"]
        new = pd.DataFrame({"x": [0.5]})
        mean, row = (
            model.predict(new, interval=kind).iloc[0] for kind in ("confidence", "prediction")
        )
        truths = (2, 2, 2 + random.normal())
        covered += [
            each.lower < truth < each.upper for each, truth in zip((slope, mean, row), truths)
        ]
    assert all(stats.binomtest(int(count), 250, 0.95).pvalue > 0.01 for count in covered)


@pytest.mark.parametrize("df", [1, 2, 3.5, 10, 99, 201, 5000, 3e6, 1e8])
def test_distributions_equal_scipy(df):
    for t in (0, 1e-3, 0.3, 1, 1.7, 1.75, 2.5, 8, 30):
        assert t_tails(t, df) == pytest.approx(2 * special.stdtr(df, -t), rel=1e-11, abs=0)
        for terms in (2, 19, 1000):
            assert f_tail(t, terms, df) == pytest.approx(
                special.fdtrc(terms, df, t), rel=1e-7, abs=1e-300
            )
    for level in (0.5, 0.95, 0.999999):
        assert t_quantile(level, df) == pytest.approx(
            -special.stdtrit(df, (1 - level) / 2), rel=1e-10
        )
