import numpy as np
import pandas as pd
import pytest
from conftest import people, write
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import Lasso, LinearRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, PolynomialFeatures, StandardScaler

import lrcli

MIDPOINTS = (np.arange(1000) + 0.5) / 1000


def simulated(cli, *flags):
    return pd.DataFrame(cli.rows("simulate", *flags)).map(float)


def test_simulate_draws_numpys_numbers_across_blocks(cli, monkeypatch):
    monkeypatch.setattr("lrcli.workflows.simulate._BLOCK_CELLS", 21)
    table = simulated(
        cli, "--truth", "z - 2*a", "--rows", 101, "--range", "-1,3", "--noise", 0.5, "--seed", 5
    )
    random = np.random.RandomState(5)
    inputs = -1 + 4 * random.rand(101, 2)
    assert list(table) == ["a", "z", "y"]
    assert_array_equal(table[["a", "z"]], inputs)
    assert_allclose(table.y, inputs @ [-2, 1] + 0.5 * random.randn(101), rtol=1e-13)


def test_grids(cli):
    grid = ["--sampling", "grid", "--noise", 0]
    assert list(simulated(cli, "--truth", "2*x", "--rows", 4, *grid).y) == [0, 0.5, 1, 1.5]
    assert list(simulated(cli, "--truth", "x", "--rows", 3, "--endpoint", *grid).x) == [0, 0.5, 1]
    assert list(simulated(cli, "--truth", "10*a + b", "--rows", 4, "--endpoint", *grid).y) == [
        0,
        1,
        10,
        11,
    ]
    assert "--rows 9" in cli.refusal("simulate", "--truth", "a*b", "--rows", 10, *grid, status=2)


@pytest.mark.parametrize("command", ["simulate", "biasvar"])
@pytest.mark.parametrize(
    "flags, words",
    [
        (["sine(x)"], "Did you mean 'sin'"),
        (["log(x)", "--range", "-1,1"], "--range"),
        (["1/x", "--sampling", "grid"], "x = 0"),
        (["2x"], "2*x"),
    ],
)
def test_a_bad_truth_says_what_would_work(cli, command, flags, words):
    outcome = cli(command, "--truth", *flags)
    assert outcome.status and words in outcome.err and not outcome.out


def wave(x):
    return np.sin(2 * np.pi * x)


def cubic(*steps):
    return make_pipeline(PolynomialFeatures(3, include_bias=False), *steps)


@pytest.mark.parametrize("sampling", ["random", "grid"])
@pytest.mark.parametrize(
    "flags, oracle",
    [
        ([], cubic(LinearRegression())),
        (["--ridge", 0.01], cubic(StandardScaler(), Ridge(0.12))),
        (["--ridge", 0.01, "--scale", "minmax"], cubic(MinMaxScaler(), Ridge(0.12))),
        (["--lasso", 0.01], cubic(StandardScaler(), Lasso(0.01, tol=1e-13, max_iter=10**6))),
    ],
)
def test_biasvar_equals_a_scikit_learn_loop(cli, monkeypatch, flags, oracle, sampling):
    monkeypatch.setattr("lrcli.workflows.sweeps.candidates._BATCH_CELLS", 400)
    setting = [
        "--truth",
        "sin(2*pi*x)",
        "--noise",
        0.3,
        "--rows",
        12,
        "--datasets",
        30,
        "--seed",
        3,
    ]
    model = cli.json("biasvar", *setting, "--sampling", sampling, "--degree", 3, *flags)["models"][
        0
    ]
    random, curves = np.random.RandomState(3), []
    for _ in range(30):
        x = random.rand(12) if sampling == "random" else np.arange(12) / 12
        curves.append(
            oracle.fit(x[:, None], wave(x) + 0.3 * random.randn(12)).predict(MIDPOINTS[:, None])
        )
    assert model["simulated"]["bias2"] == pytest.approx(
        ((np.mean(curves, axis=0) - wave(MIDPOINTS)) ** 2).mean()
    )
    assert model["simulated"]["variance"] == pytest.approx(np.var(curves, axis=0).mean())
    assert model["expected_loss"] == pytest.approx(0.09 + model["bias2"] + model["variance"])
    assert (model["exact"] is not None) == (sampling == "grid" and "--lasso" not in flags)


@pytest.mark.parametrize(
    "options",
    [
        {"degree": 9, "min_norm": True},
        {"basis": "gaussian", "centers": "[0,0.3,0.6,1]", "ridge": 0.01},
        {"basis": "fourier", "period": 2, "harmonics": 2, "no_intercept": True},
    ],
)
def test_the_closed_form_is_that_of_fits_own_solver(cli, options):
    flags = [
        part
        for key, value in options.items()
        for part in (f"--{key.replace('_', '-')}", value)
        if part is not True
    ]
    setting = ["--truth", "sin(2*pi*x)", "--noise", 0.5, "--rows", 8, "--sampling", "grid"]
    model = cli.json("biasvar", *setting, "--datasets", 20_000, *flags)["models"][0]
    x, points = np.arange(8) / 8, pd.DataFrame({"x": MIDPOINTS})
    fits = (lrcli.fit(pd.DataFrame({"x": x, "y": y}), "y ~ x", cv=0, **options) for y in np.eye(8))
    smoother = np.column_stack([fit.predict(points).prediction for fit in fits])
    assert model["exact"]["variance"] == pytest.approx(
        0.25 * (smoother**2).sum(axis=1).mean(), rel=1e-6
    )
    assert model["exact"]["bias2"] == pytest.approx(
        ((smoother @ wave(x) - wave(MIDPOINTS)) ** 2).mean(), rel=1e-5, abs=1e-12
    )
    assert model["simulated"]["variance"] == pytest.approx(model["exact"]["variance"], rel=0.05)


def test_sweeps_are_labelled_and_the_best_is_marked(cli):
    report = cli.json(
        "biasvar", "--truth", "a*b", "--noise", 0.1, "--degree", "1,2", "--rows", "20,200"
    )
    assert [model["label"] for model in report["models"] if model["best"]] == ["degree 2, rows 200"]
    assert len(report["models"]) == 4
    assert "--min-norm" in cli.refusal("biasvar", "--truth", "x", "--degree", 30, status=1)


def test_real_data_is_judged_on_rows_left_out(cli):
    data = people(40)
    model = cli.json("biasvar", write("p.csv", data), "-x", "a,b", "--datasets", 50)["models"][0]
    random, x = np.random.RandomState(0), data[["a", "b"]].to_numpy()
    errors = []
    for picks in random.randint(40, size=(50, 40)):
        errors.append(
            LinearRegression().fit(x[picks], data.y[picks]).predict(x) - data.y.to_numpy()
        )
        errors[-1][picks] = np.nan
    assert model["simulated"]["bias2_plus_noise"] == pytest.approx(
        (np.nanmean(errors, axis=0) ** 2).mean()
    )
    assert model["simulated"]["variance"] == pytest.approx(np.nanvar(errors, axis=0).mean())
    assert model["bias2"] is model["noise"] is None


def test_a_variance_that_a_few_data_sets_make_is_warned_of(cli):
    flags = ["biasvar", "--truth", "sin(2*pi*x)", "--noise", 0.3, "--degree", "1,3,9"]
    assert "variance of degree 9," in cli.ok(*flags).err
    assert not cli.ok(*flags, "--sampling", "grid").err
