"""Huber, quantile, Bayesian and subset regression."""

import itertools

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from conftest import people, write
from numpy.testing import assert_allclose
from scipy import stats
from scipy.optimize import linprog
from sklearn.linear_model import BayesianRidge

import lrcli
from lrcli.estimators import resistant

FORMULA = "y ~ a + b + g"


def heavy(rows, seed):
    table = people(rows, seed)
    table["y"] += np.random.default_rng(seed).standard_t(1.5, rows)
    return table


def columns_of(table):
    frame = sm.add_constant(pd.get_dummies(table[["a", "b", "g"]], drop_first=True, dtype=float))
    return frame.to_numpy()


def by_linear_program(columns, target, share, weights=1.0):
    bounds = np.outer(np.ones(len(target)) * weights, [share - 1, share])
    found = linprog(-target, A_eq=columns.T, b_eq=np.zeros(columns.shape[1]), bounds=bounds)
    return -found.eqlin.marginals, -found.fun


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize("seed", range(3))
def test_huber_equals_statsmodels(cli, seed, weights):
    table = heavy(40 + 101 * seed, seed)
    roots = np.sqrt(table.w.to_numpy()) if weights else np.ones(len(table))
    model = sm.RLM(table.y * roots, columns_of(table) * roots[:, None])
    oracle = model.fit(tol=1e-13, conv="coefs", maxiter=2000)
    flags = ["--weights", weights] * bool(weights)
    report = cli.fit(write("d.csv", table), "-f", FORMULA, "--loss", "huber", *flags)
    assert_allclose(report.column("estimate"), oracle.params, 1e-8)
    assert_allclose(report.column("std_error"), oracle.bse, 1e-8)
    assert report["fit"]["residual_sd"] == pytest.approx(oracle.scale)


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize("share", [0.02, 0.37, 0.5, 0.9])
def test_quantiles_equal_a_linear_program(cli, share, weights):
    table = heavy(401, 3)
    own = table[weights].to_numpy() if weights else np.ones(len(table))
    estimates, loss = by_linear_program(columns_of(table), table.y.to_numpy(), share, own)
    flags = ["--weights", weights] * bool(weights)
    report = cli.fit(write("d.csv", table), "-f", FORMULA, "--quantile", share, *flags)
    assert report["fit"]["check_loss"] == pytest.approx(loss / own.sum(), rel=1e-11)
    if "just as well" not in report.notes:
        assert_allclose(report.column("estimate"), estimates, 1e-9)


@pytest.mark.parametrize("seed", range(8))
def test_ties_and_wild_values_still_give_the_least_loss(cli, seed):
    random = np.random.default_rng(seed)
    table = pd.DataFrame(random.integers(4, size=(30 + 50 * seed, 3)), columns=["y", "a", "b"])
    loss = by_linear_program(sm.add_constant(table[["a", "b"]]).to_numpy(), table.y * 1.0, 0.25)[1]
    report = cli.fit(write("d.csv", table), "--quantile", 0.25)
    assert report["fit"]["check_loss"] == pytest.approx(loss / len(table), rel=1e-11)
    table = heavy(101, seed).assign(y=lambda own: own.y.where(own.index > 0, 1e3))
    before = cli.fit(write("d.csv", table), "-f", "y ~ a + b", "--quantile", 0.5)
    table.loc[0, "y"] = 1.2345e9
    after = cli.fit(write("d.csv", table), "-f", "y ~ a + b", "--quantile", 0.5)
    assert_allclose(after.column("estimate"), before.column("estimate"), 1e-6)


@pytest.mark.parametrize("rows", [31, 5001])
@pytest.mark.parametrize("flags", [["--loss", "huber"], ["--quantile", 0.5]])
def test_it_does_not_matter_how_wild_a_target_is(cli, monkeypatch, flags, rows):
    monkeypatch.setattr(resistant, "WHOLE_ROWS", 1000)
    table, reports = heavy(rows, 2), []
    for wild in (1e5, 1.2345e12, 9.96921e36):
        table.loc[3, "y"] = wild
        reports.append(cli.fit(write("d.csv", table), "-f", "y ~ a + b", "--cv", 0, *flags))
    for report in reports[1:]:
        assert_allclose(report.column("estimate"), reports[0].column("estimate"), 1e-8)
        assert_allclose(report.column("std_error"), reports[0].column("std_error"), 1e-6)


def test_a_list_of_quantiles_names_its_predictions_and_doubts_the_extremes(cli):
    flags = ["-f", "y ~ a", "--quantile", "0.5,0.999", "-o", "m.json"]
    assert "beyond quantile 0.999" in cli.fit(write("d.csv", people()), *flags).notes
    (row,) = cli.rows("predict", "m.json", "--set", "a=50")
    assert float(row["prediction_q0.5"]) < float(row["prediction_q0.999"])


def test_a_fit_that_is_not_unique_or_has_no_scale_says_so(cli):
    report = cli.fit(write("d.csv", "y\n1\n2\n4\n9\n"), "-f", "y ~ 1", "--quantile", 0.5)
    assert 2 <= report.column("estimate")[0] <= 4 and "just as well" in report.notes
    table = pd.DataFrame({"x": range(20), "y": [3, 50, *range(2, 20)]})
    assert "scale is zero" in cli.refusal("fit", write("e.csv", table), "--loss", "huber")
    report = cli.fit("e.csv", "--quantile", 0.5)
    assert_allclose(report.column("estimate"), [0, 1], atol=1e-12)
    assert np.isnan(report.column("std_error")).all()


@pytest.mark.parametrize("is_narrow", [False, True])
@pytest.mark.parametrize("flags", [["--loss", "huber"], ["--quantile", 0.5], ["--quantile", 0.95]])
def test_a_band_gives_the_answer_of_all_rows(cli, blocks_of, monkeypatch, flags, is_narrow):
    table = heavy(20_001, 4)
    table.loc[[5, 6, 7], "g"] = "rare"
    arguments = [write("d.csv", table), "-f", FORMULA, "--weights", "w", "--cv", 2, *flags]
    whole = cli.fit(*arguments)
    blocks_of(300_000)
    monkeypatch.setattr(resistant, "WHOLE_ROWS", 3000)
    monkeypatch.setattr(resistant, "_REACH", 0.05 if is_narrow else resistant._REACH)
    banded = cli.fit(*arguments)
    assert_allclose(banded.column("estimate"), whole.column("estimate"), 1e-8)
    assert_allclose(banded.column("std_error")[:3], whole.column("std_error")[:3], 0.03)
    assert banded["test"]["rmse"] == pytest.approx(whole["test"]["rmse"], rel=1e-3)


@pytest.mark.parametrize("flags", [["--loss", "huber"], ["--quantile", 0.8], ["--bayes"]])
def test_test_figures_come_from_fits_that_never_saw_the_rows(cli, flags):
    table = heavy(101, 5)
    folds, errors = np.arange(101) * 2 // 101, []
    for fold in range(2):
        rest = write("rest.csv", table[folds != fold])
        cli.fit(rest, "-f", "y ~ a + b", "-o", "m.json", *flags)
        own = table[folds == fold]
        errors += list(own.y - cli.predictions("m.json", write("own.csv", own)))
    test = cli.fit(write("d.csv", table), "-f", "y ~ a + b", "--cv", 2, "--split", "last", *flags)[
        "test"
    ]
    errors = np.array(errors)
    assert test["rmse"] == pytest.approx(np.sqrt(np.mean(errors**2)))
    if "--quantile" in flags:
        assert test["check_loss"] == pytest.approx(np.mean(errors * (0.8 - (errors < 0))))
        assert test["r_squared"] is None


@pytest.mark.filterwarnings("ignore:One row rules")
@pytest.mark.parametrize("options", [{"loss": "huber"}, {"quantile": 0.3}, {"bayes": True}])
def test_intervals_cover_about_95_percent(options):
    random, covered = np.random.default_rng(6), []
    for _ in range(50):
        x, slopes = random.normal(size=(300, 8)), random.normal(size=8)
        table = pd.DataFrame(x).add_prefix("x").assign(y=x @ slopes + random.standard_t(6, 300))
        rows = lrcli.fit(table, cv=0, **options).report["coefficients"][1:]
        covered += [row["lower"] < slope < row["upper"] for row, slope in zip(rows, slopes)]
    assert 0.92 < np.mean(covered) < 0.99


@pytest.mark.parametrize("intercept", [True, False])
def test_bayes_equals_scikit_learn(cli, intercept):
    table = people(60, 7)
    raw = columns_of(table)[:, 1:3]
    oracle = BayesianRidge(
        tol=1e-14, alpha_1=0, alpha_2=0, lambda_1=0, lambda_2=0, fit_intercept=intercept
    ).fit(raw / raw.std(axis=0), table.y)
    flags = ["-f", f"y ~ {int(intercept)} + a + b", "--bayes", "-o", "m.json"]
    report = cli.fit(write("d.csv", table), *flags)
    assert_allclose(report.column("estimate")[-2:], oracle.coef_ / raw.std(axis=0), 1e-8)
    sds = np.sqrt(np.diag(oracle.sigma_)) / raw.std(axis=0)
    assert_allclose(report.column("std_error")[-2:], sds, 1e-8)
    assert np.isnan(report.column("p_value")).all()
    scaled = (raw - intercept * raw.mean(axis=0)) / raw.std(axis=0)
    covariance = scaled @ scaled.T / oracle.lambda_ + np.eye(60) / oracle.alpha_
    evidence = stats.multivariate_normal(cov=covariance).logpdf(
        table.y - intercept * table.y.mean()
    )
    assert report["fit"]["log_evidence"] == pytest.approx(evidence)
    variances = (scaled @ oracle.sigma_ * scaled).sum(axis=1) + (1 + intercept / 60) / oracle.alpha_
    margins = stats.t.ppf(0.975, report["fit"]["df_residual"]) * np.sqrt(variances)
    upper = cli.predictions("m.json", "d.csv", "--interval", "prediction", column="upper")
    assert_allclose(upper, oracle.predict(raw / raw.std(axis=0)) + margins)


def test_the_evidence_chooses_a_degree(cli):
    x = np.linspace(-1, 1, 60)
    table = pd.DataFrame({"x": x, "y": 4 * x**3 - 2 * x + np.sin(40 * x) / 10})
    report = cli.fit(write("d.csv", table), "--degree", "0..8", "--bayes", "--cv", 0)
    best = max(report["candidates"], key=lambda row: row["log_evidence"])
    assert best["chosen"] and best["label"] == "degree 3"


def correlated(rows, count, seed, signal=1.0):
    random = np.random.default_rng(seed)
    x = random.normal(size=(rows, count)) @ random.normal(size=(count, count))
    y = x @ (random.normal(size=count) * (random.random(count) < 0.5)) * signal
    return pd.DataFrame(x).add_prefix("x").assign(y=y + 4 * random.normal(size=rows))


@pytest.mark.parametrize("criterion", ["bic", "aic"])
@pytest.mark.parametrize("seed", range(3))
def test_best_subset_equals_brute_force(cli, seed, criterion):
    table = correlated(60, 5, seed).assign(g=people(60, seed).g)
    table["y"] += table.x0 * table.x1 * seed / 3 + 4 * (table.g == "west")
    terms = ["x0", "x1", "x2", "x3", "x4", "g", "x0:x1"]
    whole = smf.ols(f"y ~ {' + '.join(terms)}", table)
    owners = [name.partition("[")[0] for name in whole.exog_names]
    scores = {
        own: getattr(
            sm.OLS(table.y, whole.exog[:, np.isin(owners, ["Intercept", *own])]).fit(), criterion
        )
        for count in range(8)
        for own in itertools.combinations(terms, count)
        if "x0:x1" not in own or {"x0", "x1"} <= set(own)
    }
    flags = ["-f", whole.formula, "--select", "best", "--criterion", criterion]
    report = cli.fit(write("d.csv", table), *flags)
    assert report["formula"][4:].replace("C(g)", "g") == (
        " + ".join(min(scores, key=scores.get)) or "1"
    )
    assert report.by_term() == pytest.approx(cli.fit("d.csv", "-f", report["formula"]).by_term())
    assert report["fit"][criterion] == pytest.approx(
        min(row[criterion] for row in report["candidates"])
    )


@pytest.mark.parametrize("search", ["forward", "backward", "best"])
def test_each_step_of_the_path_is_the_best_that_the_search_allows(cli, search):
    table = correlated(50, 10, 8)
    x, y = table.drop(columns="y").to_numpy(), table.y.to_numpy()

    def mse(own):
        columns = np.column_stack([np.ones(50), x[:, sorted(own)]])
        return np.mean((y - columns @ np.linalg.lstsq(columns, y)[0]) ** 2)

    path = [set(range(10)) if search == "backward" else set()]
    for size in range(1, 11):
        options = {
            "forward": [path[-1] | {at} for at in set(range(10)) - path[-1]],
            "backward": [path[-1] - {at} for at in path[-1]],
            "best": map(set, itertools.combinations(range(10), size)),
        }
        path.append(min(options[search], key=mse))
    report = cli.fit(write("d.csv", table), "--select", search)
    expected = sorted(map(mse, path), reverse=True)
    assert_allclose([row["train_mse"] for row in report["candidates"]], expected)


@pytest.mark.parametrize("criterion", ["aic", "cv"])
@pytest.mark.parametrize("rows", [30, 100])
def test_selection_finds_nothing_in_noise_by_its_test_figures(cli, rows, criterion):
    flags = ["--select", "forward", "--criterion", criterion]
    reports = [cli.fit(write("d.csv", correlated(rows, 40, seed, 0)), *flags) for seed in range(3)]
    assert np.mean([report["test"]["r_squared"] for report in reports]) < 0.02


@pytest.mark.parametrize(
    "flags", [["--loss", "huber"], ["--quantile", 0.3], ["--bayes"], ["--select", "best"]]
)
def test_groups_filters_and_saved_models(cli, flags):
    table, model = heavy(201, 9), ["-f", "y ~ a + a^2 + b + w", *flags]
    own = write("yes.csv", table[table.h == "yes"])
    alone = cli.fit(own, *model, "-o", "alone.json")
    filtered = cli.fit(write("d.csv", table), *model, "--where", "h == 'yes'")
    assert filtered.by_term() == pytest.approx(alone.by_term())
    grouped = cli.fit("d.csv", *model, "--by", "h", "-o", "by.json")["fits"][1]
    estimates = {row["term"]: row["estimate"] for row in grouped["coefficients"]}
    assert {term: estimates[term] for term in alone.by_term()} == pytest.approx(alone.by_term())
    assert_allclose(cli.predictions("by.json", own), cli.predictions("alone.json", own))
    saved = cli.json("report", "alone.json", "--format", "json")
    assert [saved[key] for key in ("method", "fit")] == [alone[key] for key in ("method", "fit")]


@pytest.mark.parametrize("flags", [["--bayes"], ["--select", "backward"]])
def test_biasvar_finds_less_variance(cli, flags):
    experiment = [
        "biasvar",
        "--truth",
        "2*x",
        "--degree",
        6,
        "--sampling",
        "grid",
        "--format",
        "json",
    ]
    plain, other = (cli.json(*experiment, *own)["models"][0] for own in ([], flags))
    assert other["variance"] < 0.7 * plain["variance"]


def test_the_warning_names_huber_only_where_it_would_help(cli):
    table = people(100).assign(y=lambda own: own.y.where(own.index != 7, own.y * 10))
    assert "--loss huber" in cli.fit(write("d.csv", table), "-f", FORMULA).notes
    assert "rules" not in cli.fit("d.csv", "-f", FORMULA, "--loss", "huber").notes
    lever = people(100).assign(a=lambda own: own.a.where(own.index != 7, own.a * 100))
    notes = cli.fit(write("e.csv", lever), "-f", FORMULA, "--loss", "huber").notes
    assert "this fit" in notes and "--loss huber" not in notes


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--bayes", "--ridge", 1], "a penalty"),
        (["--loss", "huber", "--quantile", 0.5], "does not go with"),
        (["--quantile", 0.5, "--cluster", "firm"], "least squares"),
        (["--quantile", 1], "less than 1"),
        (["--select", "best", "--anova"], "no p-values"),
        (["--criterion", "aic"], "goes with --select"),
        (["-f", "y ~ a | firm", "--bayes"], "Absorbed effects"),
    ],
)
def test_refusals(cli, flags, words):
    assert words in cli.refusal("fit", write("d.csv", people()), *flags)


def test_a_search_that_is_too_big_names_the_way_out(cli):
    path = write("d.csv", correlated(200, 70, 0))
    assert "--select forward" in cli.refusal("fit", path, "--select", "best")
