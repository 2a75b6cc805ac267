"""`make reproduce`, and the numbers that the worked examples must show."""

import subprocess

import numpy as np
import pandas as pd
import pytest
from conftest import HOUSING, ROOT
from numpy.testing import assert_allclose
from sklearn.model_selection import train_test_split

import lrcli


def test_make_reproduce(tmp_path, warm_program):
    settings = [f"OUT={tmp_path}", f"LRCLI={warm_program}", "READY="]
    command = ["make", "-s", "-j2", "-C", ROOT, "reproduce", *settings]
    assert "bundled data" in subprocess.check_output(command, text=True)
    assert {path.name for path in (ROOT / "docs" / "figures").iterdir()} <= {
        path.name for path in tmp_path.iterdir()
    }

    def table(name):
        return lrcli.load(tmp_path / f"{name}.json").coefficients

    def report(name):
        return (tmp_path / f"{name}.txt").read_text(encoding="utf-8")

    assert_allclose(table("01-line").estimate, [3.552921, 7.602202], atol=5e-7)
    assert_allclose(table("03-descent").estimate, [3.553746, 7.599856], atol=5e-7)
    assert_allclose(table("05-plane").estimate, [4.42621106, 5.57510254, -0.80772246], atol=5e-9)
    assert "in 148 steps" in report("08/scale-none") and "in 10 steps" in report(
        "08/scale-standard"
    )
    assert "diverges" in report("09-rates") and "has not converged" in report("10-housing-bundled")
    assert all(table("11-recovery").lower < [1, 2]) and all(table("11-recovery").upper > [1, 2])
    assert "I(x - 0.5), and give --scale standard with --iterations 90000000" in report(
        "12-stalled"
    )
    assert "converged in 90,000,000 steps" in report("12-centred") and "NOT" not in report(
        "12-centred"
    )
    through_every_point = {
        "12/degree-20": tmp_path / "12-sinc.csv",
        "13-quadratic": ROOT / "data" / "three-points.csv",
        "13-gaussians": ROOT / "data" / "three-points.csv",
    }
    for name, path in through_every_point.items():
        points = pd.read_csv(path)
        assert_allclose(
            lrcli.load(tmp_path / f"{name}.json").predict(points).prediction, points.y, atol=1e-6
        )
    assert list(table("15-redundant").estimate.isna()) == [False] * 3 + [True] * 3
    assert (
        report("15-redundant").count("collinear with (intercept), I((x - 0.1)^2), I((x - 0.3)^2)")
        == 3
    )


def test_exact_bias_and_variance_of_the_parabola(cli):
    models = cli.json("biasvar", "-c", ROOT / "configs/examples/07-degrees.biasvar.yaml")["models"]
    assert [model["exact"]["bias2"] for model in models] == pytest.approx(
        [0.640, 0, 0, 0], abs=5e-4
    )
    assert [model["exact"]["variance"] for model in models] == pytest.approx(
        [0.0510, 0.0813, 0.199, 41.8], rel=3e-3
    )


def test_ridge_trades_variance_for_bias(cli):
    models = cli.json("biasvar", "-c", ROOT / "configs/examples/16-ridge.biasvar.yaml")["models"]
    assert (np.diff([m["variance"] for m in models]) < 0).all() and (
        np.diff([m["bias2"] for m in models]) > 0
    ).all()


def test_the_housing_recipe_equals_the_course_notebook(cli):
    report = cli.fit("-c", ROOT / "configs" / "housing-bundled.yaml")
    data = pd.read_csv(HOUSING, true_values=["yes"], false_values=["no"]).astype(float)
    train, test = (
        part.to_numpy() for part in train_test_split(data, test_size=0.3, random_state=100)
    )

    def design(rows):
        scaled = (rows - train.min(axis=0)) / np.ptp(train, axis=0)
        return np.column_stack([np.ones(len(rows)), scaled[:, 1:]])

    theta, rows = np.ones(12), design(train)
    for _ in range(10_000):
        theta -= 0.01 * rows.T @ (rows @ theta - train[:, 0] / 1000) / len(rows)
    assert_allclose(report.column("scaled_estimate"), theta, rtol=1e-9)
    assert_allclose(
        [row["predicted"] for row in report["test"]["predictions"]], design(test)[:10] @ theta
    )
