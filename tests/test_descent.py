import re
from pathlib import Path

import numpy as np
import pytest
from conftest import HOUSING, people, write
from numpy.testing import assert_allclose

SCALERS = {
    "none": lambda x: x,
    "minmax": lambda x: (x - x.min(axis=0)) / np.ptp(x, axis=0),
    "standard": lambda x: (x - x.mean(axis=0)) / x.std(axis=0),
}


@pytest.fixture
def table(cli):
    data = people(120)
    write("p.csv", data)
    return data


def plain_loop(design, y, theta, alpha, steps, ridge=0.0):
    for _ in range(steps):
        penalty = ridge * theta * (np.arange(len(theta)) > 0)
        theta = theta - alpha * (design.T @ (design @ theta - y) / len(y) + penalty)
    return theta


def design_of(table, scale):
    raw = np.column_stack([table.a, table.b, table.b**2, table.h == "yes"])
    return np.column_stack([np.ones(len(table)), SCALERS[scale](raw)])


FORMULA = ("-f", "y ~ a + b + b^2 + h")


@pytest.mark.parametrize("ridge", [0, 0.3])
@pytest.mark.parametrize("steps", [0, 1, 7, 3000])
@pytest.mark.parametrize("scale, alpha", [("none", 0.0006), ("minmax", 0.8), ("standard", 0.05)])
def test_descent_equals_the_plain_loop_over_rows(cli, table, scale, alpha, steps, ridge):
    flags = ["--scale", scale, "--alpha", alpha, "--iterations", steps, "--ridge", ridge]
    report = cli.fit("p.csv", *FORMULA, *flags, "--init", "1,-2,3,0,1")
    design = design_of(table, scale)
    theta = plain_loop(
        design, table.y.to_numpy(), np.array([1.0, -2, 3, 0, 1]), alpha, steps, ridge
    )
    assert_allclose(
        report.column("estimate" if scale == "none" else "scaled_estimate"),
        theta,
        rtol=1e-9,
        atol=1e-12,
    )
    assert report["fit"]["cost"] == pytest.approx(((design @ theta - table.y) ** 2).mean() / 2)
    assert report["descent"]["iterations"] == steps


def test_it_stops_at_the_first_step_within_the_tolerance(cli, table):
    report = cli.fit("p.csv", *FORMULA, "--scale", "standard", "--alpha", 0.3, "--tolerance", 1e-6)
    design, y, steps = (
        design_of(table, "standard"),
        table.y.to_numpy(),
        report["descent"]["iterations"],
    )
    best = np.linalg.lstsq(design, y)[0]
    gaps = [
        np.linalg.norm(plain_loop(design, y, np.zeros(5), 0.3, n) - best) / np.linalg.norm(best)
        for n in (steps - 1, steps)
    ]
    assert gaps[0] > 1e-6 >= gaps[1] == pytest.approx(report["descent"]["gap_to_exact"], rel=1e-5)
    assert report["descent"]["max_stable_alpha"] == pytest.approx(
        2 / np.linalg.eigvalsh(design.T @ design / 120)[-1]
    )
    assert np.isfinite(report.column("p_value")).all()


def test_the_headline_command_converges_to_the_exact_fit(cli):
    report = cli.fit(HOUSING, "--scale", "minmax", "--alpha", 0.01)
    assert report["descent"]["converged"]
    assert_allclose(report.column("estimate"), cli.fit(HOUSING).column("estimate"), rtol=1e-8)


def test_divergence_names_a_rate_that_works_and_writes_no_model(cli, table):
    message = cli.refusal("fit", "p.csv", "--alpha", 0.1, "-o", "m.json", status=1)
    assert "--scale" in message and not Path("m.json").exists()
    rate = re.search(r"Use --alpha (\S+)", message)[1]
    assert cli.fit("p.csv", "--alpha", rate, "--iterations", 50)["descent"]["alpha"] == float(rate)


def test_an_unfinished_descent_warns_and_prints_no_p_values(cli, table):
    outcome = cli.ok("fit", "p.csv", "--scale", "minmax", "--iterations", 5, "--quiet")
    assert "has not converged" in outcome.err and "std error" not in outcome.out
    stalled = cli.fit(HOUSING, "--alpha", "auto")
    assert stalled["descent"]["iterations"] == 10**6 and "ill-conditioned" in stalled.notes


def test_rates_are_compared_and_a_diverging_one_is_only_listed(cli, table):
    report = cli.fit("p.csv", "-x", "a,b", "--scale", "standard", "--alpha", "0.001,0.5,0.01,5")
    assert [candidate["chosen"] for candidate in report["candidates"]] == [
        False,
        True,
        False,
        False,
    ]
    assert report["candidates"][3] | {"cost": None, "remark": "diverges"} == report["candidates"][3]


def test_one_batch_of_every_row_is_plain_descent(cli, table):
    flags = ["-x", "a,b", "--weights", "w", "--ridge", 0.1, "--alpha", 0.1, "--iterations", 30]
    batched = cli.fit("p.csv", *flags, "--batch-size", 120)
    assert_allclose(batched.column("estimate"), cli.fit("p.csv", *flags).column("estimate"))


def test_mini_batches_near_the_optimum_whatever_the_blocks(cli, blocks_of, monkeypatch, table):
    monkeypatch.setattr("lrcli.estimators.mini_batches._SHUFFLE_CELLS", 200)
    flags = [
        "-x",
        "a,b",
        "--scale",
        "standard",
        "--alpha",
        0.02,
        "--batch-size",
        8,
        "--iterations",
        600,
    ]
    whole = cli.fit("p.csv", *flags)
    assert 1e-6 < whole["descent"]["gap_to_exact"] < 0.02
    blocks_of(700)
    assert_allclose(
        cli.fit("p.csv", *flags).column("estimate"), whole.column("estimate"), rtol=1e-9
    )
    assert cli.fit("p.csv", *flags, "--seed", 1).by_term() != whole.by_term()
