import numpy as np
import pandas as pd
import pytest
from conftest import people, write
from numpy.testing import assert_allclose
from sklearn.linear_model import ElasticNet, LinearRegression, Ridge
from sklearn.model_selection import KFold, LeaveOneOut, cross_val_predict, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, PolynomialFeatures, StandardScaler

import lrcli


def correlated(rows, columns, seed):
    random = np.random.default_rng(seed)
    x = (random.normal(size=(rows, columns)) + 2 * random.normal(size=(rows, 1))) * random.uniform(
        0.1, 30, columns
    )
    y = (x[:, :3] / x[:, :3].std(axis=0)) @ [2, -1, 0.5] + random.normal(size=rows)
    return x, y, pd.DataFrame(x).add_prefix("x").assign(y=y)


@pytest.mark.parametrize("seed", range(12))
def test_penalties_match_scikit_learn(seed):
    random = np.random.default_rng(seed)
    rows, columns = [(80, 8), (20, 35)][seed % 2]
    x, y, data = correlated(rows, columns, seed)
    lasso, ridge = 10 ** random.uniform(-2, -0.5, 2) * [(1, 0), (0, 1), (1, 1)][seed % 3]
    weights = random.uniform(0.2, 3, rows) if seed >= 6 else np.ones(rows)
    model = lrcli.fit(
        data.assign(w=weights), "y ~ .", lasso=lasso, ridge=ridge, weights="w", scale="standard"
    )
    scaled = StandardScaler().fit(x, sample_weight=weights).transform(x)
    net = ElasticNet(lasso + ridge, l1_ratio=lasso / (lasso + ridge), tol=1e-14, max_iter=10**6)
    oracle = (net if lasso else Ridge(ridge * weights.sum())).fit(scaled, y, weights)
    assert_allclose(
        model.coefficients.scaled_estimate, [oracle.intercept_, *oracle.coef_], atol=1e-8
    )
    assert_allclose(model.predict(data).prediction, oracle.predict(scaled), atol=1e-8)
    assert model.coefficients.p_value.isna().all()


def test_scale_none_penalises_the_raw_coefficients():
    x, y, data = correlated(50, 4, 0)
    found = lrcli.fit(data, "y ~ .", ridge=2, scale="none").coefficients.estimate
    assert_allclose(found[1:], Ridge(100).fit(x, y).coef_, rtol=1e-9)


def test_the_lasso_survives_exact_duplicates():
    _, _, data = correlated(60, 5, 1)
    plain = lrcli.fit(data, "y ~ .", lasso=0.05)
    doubled = data.assign(copy=data.x0, mix=data.x1 * 3)
    assert_allclose(
        lrcli.fit(doubled, "y ~ .", lasso=0.05).predict(doubled).prediction,
        plain.predict(data).prediction,
        atol=1e-7,
    )


def test_far_more_columns_than_rows():
    x, y, data = correlated(40, 500, 6)
    scaled = StandardScaler().fit_transform(x)
    found = lrcli.fit(data, "y ~ .", ridge=0.5).coefficients.scaled_estimate
    assert_allclose(found[1:], Ridge(20).fit(scaled, y).coef_, atol=1e-9)
    smallest = np.linalg.pinv(np.column_stack([np.ones(40), x])) @ y
    assert_allclose(
        lrcli.fit(data, "y ~ .", min_norm=True).coefficients.estimate, smallest, atol=1e-9
    )


def test_min_norm_is_the_pseudoinverse(cli):
    x, y, data = correlated(6, 10, 2)
    message = cli.refusal("fit", write("few.csv", data), status=1)
    assert all(word in message for word in ("11 coefficients", "6 rows", "--ridge", "--min-norm"))
    expected = np.linalg.pinv(np.column_stack([np.ones(6), x])) @ y
    assert_allclose(cli.fit("few.csv", "--min-norm").column("estimate"), expected, rtol=1e-9)


@pytest.mark.parametrize("scale, scaler", [("standard", StandardScaler), ("minmax", MinMaxScaler)])
def test_folds_learn_their_own_scaling(cli, blocks_of, scale, scaler):
    blocks_of(1000)
    x, y, data = correlated(100, 5, 3)
    report = cli.fit(write("d.csv", data), "--ridge", "0.01,1", "--split", "last", "--scale", scale)
    for candidate, ridge in zip(report["candidates"], (0.01, 1)):
        held_out = cross_val_predict(make_pipeline(scaler(), Ridge(80 * ridge)), x, y, cv=KFold(5))
        errors = ((held_out - y) ** 2).reshape(5, -1).mean(axis=1)
        assert candidate["cv_mse"] == pytest.approx(errors.mean(), rel=1e-9)
        assert candidate["cv_se"] == pytest.approx(errors.std(ddof=1) / 5**0.5, rel=1e-8)
        if candidate["chosen"]:
            assert_allclose(
                [row["predicted"] for row in report["test"]["predictions"]], held_out[:10]
            )


def test_leave_one_out_equals_refitting_and_picks_the_simplest_good_degree(cli):
    random = np.random.default_rng(0)
    x = random.uniform(-2, 2, 50)
    y = x**2 + random.normal(size=50) / 2
    report = cli.fit(
        write("d.csv", pd.DataFrame({"x": x, "y": y})), "--degree", "4,1..3", "--cv", "loo"
    )
    assert [c["label"] for c in report["candidates"]] == [f"degree {d}" for d in (4, 1, 2, 3)]
    for candidate, degree in zip(report["candidates"], (4, 1, 2, 3)):
        model = make_pipeline(PolynomialFeatures(degree), LinearRegression())
        held_out = cross_val_predict(model, x[:, None], y, cv=LeaveOneOut())
        assert candidate["cv_mse"] == pytest.approx(((held_out - y) ** 2).mean(), rel=1e-9)
    assert list(report.by_term()) == ["(intercept)", "x", "x^2"]


def test_leave_one_out_for_ridge(cli):
    x, y, data = correlated(30, 6, 4)
    report = cli.fit(write("d.csv", data), "--ridge", 0.2, "--cv", "loo")
    held_out = cross_val_predict(
        Ridge(30 * 0.2), StandardScaler().fit_transform(x), y, cv=LeaveOneOut()
    )
    assert report["test"]["rmse"] ** 2 == pytest.approx(((held_out - y) ** 2).mean(), rel=1e-9)


@pytest.mark.parametrize("flags", [["--ridge"], ["--lasso"], ["--ridge", "auto", "--lasso"]])
def test_auto_keeps_the_lowest_error_on_its_path(cli, flags):
    report = cli.fit(write("d.csv", correlated(60, 25, 5)[2]), *flags, "auto")
    errors = [candidate["cv_mse"] for candidate in report["candidates"]]
    chosen = [candidate["chosen"] for candidate in report["candidates"]].index(True)
    assert 0 < chosen == np.argmin(errors) < len(errors) - 1
    method = report["method"]
    fixed = cli.fit("d.csv", "--ridge", method["ridge"], "--lasso", method["lasso"])
    assert_allclose(report.column("estimate"), fixed.column("estimate"), atol=1e-10)


def test_each_number_of_centres_is_scored_as_if_fitted_alone(cli):
    cli.ok("simulate", "--truth", "sin(12*x)", "--noise", 0.1, "--rows", 200, "-o", "d.csv")
    swept = cli.fit("d.csv", "--basis", "gaussian", "--centers", "2,9")["candidates"]
    alone = [
        cli.fit("d.csv", "--basis", "gaussian", "--centers", n)["test"]["rmse"] ** 2 for n in (2, 9)
    ]
    assert [candidate["cv_mse"] for candidate in swept] == pytest.approx(alone)
    assert swept[1]["chosen"]


def test_test_size_takes_the_rows_of_train_test_split(cli, blocks_of):
    blocks_of(2000)
    data = people()
    data.loc[[5, 90, 200], "a"] = np.nan
    report = cli.fit(write("p.csv", data), "-x", "a,b", "--test-size", 0.3, "--seed", 7)
    train, test = (part.dropna() for part in train_test_split(data, test_size=0.3, random_state=7))
    oracle = LinearRegression().fit(train[["a", "b"]], train.y)
    predicted = oracle.predict(test[["a", "b"]])
    assert report["rows"] == {
        "read": 300,
        "used": len(train),
        "test": len(test),
        "dropped": 3,
        "filtered": 0,
    }
    assert [row["line"] for row in report["test"]["predictions"]] == list(test.index[:10] + 2)
    assert_allclose([row["predicted"] for row in report["test"]["predictions"]], predicted[:10])
    assert report["test"]["r_squared"] == pytest.approx(oracle.score(test[["a", "b"]], test.y))


def test_a_huge_table_is_split_by_hash(cli, monkeypatch):
    monkeypatch.setattr("lrcli.data.splits.MOST_PERMUTED_ROWS", 10)
    rows = cli.fit(write("p.csv", people(4000)), "--test-size", 0.25)["rows"]
    assert rows["used"] + rows["test"] == 4000
    assert abs(rows["test"] - 1000) < 90


def test_nothing_is_learned_from_test_rows(cli):
    data = people()
    data.loc[::7, "a"] = np.nan
    flags = ["-f", "y ~ g + spline(a, df=3) + b", "--missing", "impute", "--scale", "minmax"]
    alone = cli.fit(write("train.csv", data[:240]), *flags, "--test", write("test.csv", data[240:]))
    split = cli.fit(write("all.csv", data), *flags, "--test-size", 0.2, "--split", "last")
    assert split["test"]["rmse"] == pytest.approx(alone["test"]["rmse"])
    data.loc[240:, ["a", "b"]] *= 100
    data.loc[299, "g"] = "abroad"
    wild = cli.fit(write("wild.csv", data), *flags, "--test-size", 0.2, "--split", "last")
    assert wild.by_term("scaled_estimate") == pytest.approx(alone.by_term("scaled_estimate"))


def test_folds_keep_clusters_together(cli):
    random = np.random.default_rng(0)
    data = people(200).assign(firm=np.arange(200) % 5)
    data["y"] += 5 * random.normal(size=5)[data.firm]
    report = cli.fit(write("p.csv", data), "-x", "a,b", "--cluster", "firm")
    folds = [(np.flatnonzero(data.firm != k), np.flatnonzero(data.firm == k)) for k in range(5)]
    held_out = cross_val_predict(LinearRegression(), data[["a", "b"]], data.y, cv=folds)
    assert report["test"]["rmse"] ** 2 == pytest.approx(((held_out - data.y) ** 2).mean())


def test_too_few_rows_skip_cross_validation_with_a_note(cli):
    report = cli.fit(write("t.csv", "x,y\n1,2\n2,3\n4,4\n"))
    assert report["test"] is None
    assert "Skipped cross-validation" in report.notes


@pytest.mark.parametrize(
    "flags",
    [
        ["--ridge", "auto", "--weights", "w"],
        ["--ridge", "0.1,3", "--cv", "loo", "--scale", "minmax"],
        ["--lasso", "auto"],
        ["--lasso", 0.05, "--ridge", 0.1, "--no-intercept", "--test-size", 0.2],
    ],
)
def test_with_more_terms_than_rows_the_row_space_gives_the_same_fit(
    cli, blocks_of, monkeypatch, flags
):
    noise = np.random.default_rng(1).normal(3, 2, (30, 60)).round(3)
    data = people(30).assign(**{f"x{at}": column for at, column in enumerate(noise.T)})
    expected = cli.fit(write("d.csv", data), *flags, "-o", "summed.json")
    monkeypatch.setattr("lrcli.workflows.preparing.moments._MANY_COLUMNS", 10)
    monkeypatch.delattr("lrcli.core.cross_products.CrossProducts.of")
    blocks_of(3000)
    report = cli.fit("d.csv", *flags, "-o", "rows.json")
    assert report["method"] == expected["method"]
    assert report.by_term() == pytest.approx(expected.by_term(), rel=1e-6, abs=1e-9)
    for key in ("r_squared", "cost", "df_residual", "log_likelihood"):
        assert report["fit"][key] == pytest.approx(expected["fit"][key], rel=1e-5)
    assert report["test"]["rmse"] == pytest.approx(expected["test"]["rmse"])
    assert cli.predictions("rows.json", "d.csv") == pytest.approx(
        cli.predictions("summed.json", "d.csv")
    )
