"""Defaults that once misled, and options that must never be ignored."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from conftest import people, write
from sklearn.linear_model import Lasso, Ridge

import lrcli


def test_a_column_in_the_weights(cli):
    data = people(60)
    bare = cli.fit(write("d.csv", data[["a", "w", "y"]]), "--weights", "w")
    assert bare["formula"] == "y ~ a" and bare["left_out"]["columns"] == ["w"]
    message = cli.refusal("fit", "d.csv", "--weights", "1/w^2", status=1)
    assert "-x" in message and "--exclude w" in message
    assert cli.fit("d.csv", "--weights", "1/w^2", "--exclude", "w")["formula"] == "y ~ a"
    alone = cli.fit(write("d.csv", data[["a", "y"]]), "--weights", "1/a^2")
    oracle = smf.wls("y ~ a", data, weights=1 / data.a**2).fit()
    assert alone.column("estimate") == pytest.approx(oracle.params.to_numpy())


def test_penalties_leave_bumps_at_their_own_size(cli):
    data, centres = people(80), np.linspace(0, 6, 13)
    formula = f"y ~ gaussian(b, centers={centres.tolist()}, width=0.3) + a"
    bumps = np.exp(-((data.b.to_numpy()[:, None] - centres) ** 2) / 0.18)
    columns = np.column_stack([bumps, data.a])
    for flags, sizes in (
        ([], [*[1] * 13, data.a.std(ddof=0)]),
        (["--scale", "standard"], columns.std(axis=0)),
    ):
        report = cli.fit(write("d.csv", data), "-f", formula, "--ridge", 0.01, *flags)
        oracle = Ridge(0.8).fit(columns / sizes, data.y).coef_ / sizes
        assert report.column("estimate")[1:] == pytest.approx(oracle, rel=1e-6)


@pytest.mark.parametrize("sampling", ["grid", "random"])
def test_noise_is_never_counted_as_bias(cli, sampling):
    flags = ["--truth", "10*(x-0.5)^2 - x", "--noise", 0.5, "--rows", 30, "--sampling", sampling]
    line, _, wild = cli.json("biasvar", *flags, "--degree", "1,2,8", "--datasets", 10)["models"]
    assert line["bias2"] > 0.4 and wild["bias2"] == 0 < wild["simulated"]["bias2"]


def test_few_data_sets_give_the_figures_of_many_on_average(cli):
    flags = ["biasvar", "--truth", "sin(6*x)", "--rows", 30, "--degree", 2]
    for penalty in ([], ["--lasso", 0.01]):
        many = cli.json(*flags, *penalty, "--datasets", 1500)["models"][0]
        few = [
            cli.json(*flags, *penalty, "--datasets", 4, "--seed", n)["models"][0] for n in range(60)
        ]
        for key in ("bias2", "variance"):
            assert np.mean([model[key] for model in few]) == pytest.approx(many[key], rel=0.13)


def panel():
    data = people(120).assign(person=[f"p{n % 12:02}" for n in range(120)])
    return data.assign(
        school=np.arange(120) % 12 // 3 * 2.5, town=np.array(list("aab"))[np.arange(120) % 3]
    )


@pytest.mark.parametrize(
    "formula", ["school + a + person", "town + a + person", "0 + school + a + person"]
)
def test_a_term_that_a_category_makes_up_is_what_goes(cli, formula):
    report = cli.fit(write("d.csv", panel()), "-f", f"y ~ {formula}", "-o", "m.json")
    oracle = smf.ols("y ~ a + person", panel()).fit()
    assert report["left_out"]["terms"] == ["town=b" if "town" in formula else "school"]
    assert report.by_term()["a"] == pytest.approx(oracle.params["a"])
    assert report.by_term("std_error")["a"] == pytest.approx(oracle.bse["a"])
    assert cli.predictions("m.json", "d.csv") == pytest.approx(oracle.fittedvalues.to_numpy())
    outcome = cli.ok("fit", "d.csv", "-f", f"y ~ {formula}", "--quiet")
    assert (
        "warning: Dropped" in outcome.err
        and "person=p11 †" in outcome.out
        and "a †" not in outcome.out
    )


def test_otherwise_the_reference_level_goes(cli):
    report = cli.fit(write("d.csv", people()), "-f", "y ~ g:h", "--se", "hc1")
    assert report["left_out"]["terms"] == ["g=east:h=no"]
    means = people().groupby(["g", "h"]).y.mean()
    assert report.by_term()["g=west:h=yes"] == pytest.approx(
        means["west", "yes"] - means["east", "no"]
    )


@pytest.mark.parametrize("form", ["float32 csv", "float32 parquet", "%.6g", "%.7f"])
def test_shares_that_sum_to_one_within_their_precision(cli, form):
    random = np.random.default_rng(1)
    data = pd.DataFrame(random.dirichlet([2, 2, 2], 200), columns=list("abc")).astype("float32")
    data["y"] = (3 * data.a - data.b + random.normal(size=200)).astype(float).round(3)
    path = "d.parquet" if "parquet" in form else "d.csv"
    data.to_parquet(path) if "parquet" in form else data.to_csv(
        path, index=False, float_format=form if "%" in form else None
    )
    slopes = cli.fit(path, "-o", "m.json").by_term()
    assert slopes["c"] is None
    assert slopes["a"] == pytest.approx(
        smf.ols("y ~ a + b", data.astype(float)).fit().params["a"], rel=1e-4
    )
    assert not any(row["note"].startswith("unlike") for row in cli.rows("predict", "m.json", path))


@pytest.mark.parametrize("form, whole", [("%.6g", 1), ("%.8f", 1), ("%.12f", 1), ("%.4f", 100)])
def test_rounded_shares_in_interactions_and_squares(cli, form, whole):
    data = people(300)[["h", "y"]].round(2)
    data[list("abc")] = whole * np.random.default_rng(2).dirichlet([3, 3, 3], 300)
    write("exact.csv", data), data.to_csv("d.csv", index=False, float_format=form)
    for flags in (["-f", "y ~ h*(a + b + c)"], ["-x", "a,b,c", "--degree", 2]):
        rounded, exact = (cli.fit(path, *flags) for path in ("d.csv", "exact.csv"))
        assert rounded["left_out"]["terms"] == exact["left_out"]["terms"] != []


@pytest.mark.parametrize(
    "rows, count, width", [(40, 60, 0.017), (40, 60, 0.2), (200, 100, 0.3), (200, 60, 1)]
)
def test_penalties_see_columns_that_least_squares_would_drop(cli, rows, count, width):
    random = np.random.default_rng(rows)
    x = random.random(rows)
    bumps = np.exp(-(((x[:, None] - np.linspace(0, 1, count)) / width) ** 2) / 2)
    data = (
        pd.DataFrame(bumps).add_prefix("b").assign(y=np.sin(9 * x) + random.normal(size=rows) / 3)
    )
    for flag, oracle in (
        ("--ridge", Ridge(rows * 0.01)),
        ("--lasso", Lasso(0.01, tol=1e-12, max_iter=10**6)),
    ):
        cli.fit(write("d.csv", data), flag, 0.01, "--scale", "none", "-o", "m.json")
        expected = oracle.fit(bumps, data.y).predict(bumps)
        assert cli.predictions("m.json", "d.csv") == pytest.approx(expected, abs=1e-5)


def test_a_constant_is_no_leak(cli):
    assert "leak" not in cli.fit(write("d.csv", people(50).assign(dose=1.1))).notes


@pytest.mark.parametrize("split", ["random", "last", "first"])
def test_held_out_clusters_stay_whole(cli, split):
    data = people(200).assign(firm=np.arange(200) // 20)
    report = cli.fit(
        write("d.csv", data), "-x", "a", "--cluster", "firm", "--test-size", 0.22, "--split", split
    )
    assert report["rows"]["test"] == 40 and "8 clusters" in report["method"]["errors"]
    first_line = report["test"]["predictions"][0]["line"]
    assert first_line == {"last": 162, "first": 2}.get(split, first_line) and first_line % 20 == 2


def test_what_clusters_with_dummies_cannot_give_is_null(cli):
    path = write("d.csv", panel())
    assert "--test FILE" in cli.refusal(
        "fit", path, "--cluster", "person", "--test-size", 0.3, "--split", "last"
    )
    for flags in ([], ["--test-size", 0.3]):
        report = cli.fit(path, "-x", "a,person", "--cluster", "person", *flags)
        assert report["test"] is None and "whole clusters are held out" in report.notes
    report = cli.fit(path, "-x", "person", "--cluster", "person")
    assert {row["p_value"] for row in report["coefficients"]} == {None} == {report["fit"]["f"]}
    assert "No standard error" in report.notes


def test_series_in_time(cli):
    data = people(60)[["y"]].assign(day=pd.date_range("2020-01-01", periods=60, freq="MS"))
    path, flags = write("d.csv", data[::-1]), ["--test-size", 0.2, "--split"]
    assert "--split first" in cli.refusal("fit", path, *flags, "last", status=1)
    newest, expected = (
        cli.fit(path, *flags, "first"),
        cli.fit(write("up.csv", data), *flags, "last"),
    )
    assert newest["test"]["rmse"] == pytest.approx(expected["test"]["rmse"])
    for model in (["-f", "y ~ fourier(day, period=12)"], ["--basis", "fourier", "--period", 12]):
        assert "period=year" in cli.refusal("fit", path, *model, status=2)
    cli.fit(path, "-f", "y ~ fourier(day, period=365.25) + fourier(day, frequencies=[1/12])")


def test_an_extension_gets_its_format_or_a_refusal(cli):
    cli.fit(write("d.csv", people(20)), "-o", "m.json")
    for command in (
        ["fit", "d.csv", "-o", "report.pdf"],
        ["predict", "m.json", "d.csv", "-o", "p.xlsx"],
        ["simulate", "--truth", "x", "-o", "s.csv.gz"],
    ):
        assert (
            "cannot be written" in cli.refusal(*command, status=2)
            and not Path(command[-1]).exists()
        )
    cli.ok("predict", "m.json", "d.csv", "-o", "p.json")
    assert len(json.loads(Path("p.json").read_text())["rows"]) == 20
    assert "does not suit" in cli.refusal(
        "predict", "m.json", "d.csv", "-o", "p.csv", "--format", "json"
    )


@pytest.mark.parametrize(
    "flags",
    [
        ["--cluster", "firm", "--cluster", "g", "--cluster", "h"],
        ["--weights", "a", "--weights", "b"],
        ["--ridge", 1, "--se", "hc3"],
        ["--ridge", 1, "--min-norm"],
        ["--test-size", 0.2, "--cv", 3],
        ["--cv", 0, "--split", "last"],
        ["--sheet", 2],
    ],
)
def test_an_option_that_would_be_ignored_is_refused(cli, flags):
    cli.refusal("fit", write("d.csv", people(40)), *flags, status=2)


def test_lists_accumulate(cli):
    report = cli.fit(
        write("d.csv", people(40)), "-x", "a", "--degree", 1, "--degree", "2..3", "-o", "m.json"
    )
    assert len(report["candidates"]) == 3
    assert list(cli.rows("predict", "m.json", "d.csv", "--keep", "g", "--keep", "b")[0])[:2] == [
        "g",
        "b",
    ]
    assert "(intercept)" not in cli.fit("d.csv", "-x", "0 + a:g").by_term()


def test_a_table_too_long_to_read_is_refused(cli, monkeypatch):
    monkeypatch.setattr("lrcli.report.predictions._MOST_TABLE_CELLS", 100)
    cli.fit(write("d.csv", people(40)), "-o", "m.json")
    assert "--format csv" in cli.refusal("predict", "m.json", "d.csv", "--format", "table")


def test_python_ignores_no_option(cli):
    data = people(40)
    write("c.yaml", "no-intercept: yes\nfeatures: a")
    model = lrcli.fit(data, config="c.yaml", no_intercept=False)
    assert model.formula == "y ~ a"
    frame = model.predict(data, output="p.csv")
    assert pd.read_csv("p.csv").prediction.to_numpy() == pytest.approx(frame.prediction.to_numpy())
    with pytest.raises(lrcli.UsageError, match="format"):
        model.predict(data, format="json")
    for options in ({"cv": True}, {"ridge": True}):
        with pytest.raises(lrcli.UsageError, match="takes a value"):
            lrcli.fit(data, **options)


def test_candidates_with_centres_of_their_own_equal_each_alone(cli):
    flags = [write("d.csv", people()), "-x", "b", "--basis", "gaussian"]
    candidates = cli.fit(*flags, "--centers", "2..9")["candidates"]
    for count in (2, 5, 9):
        alone = cli.fit(*flags, "--centers", count)["test"]["rmse"]
        assert candidates[count - 2]["cv_mse"] == pytest.approx(alone**2)
