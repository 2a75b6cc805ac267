"""Ill-conditioned designs, against 200-digit arithmetic."""

import mpmath
import numpy as np
import pandas as pd
import pytest
from conftest import write

import lrcli

mpmath.mp.dps = 200


def exact_fit(columns, target, weights=None):
    """Coefficients and standard errors. Each column is a list of mpmath numbers."""
    weights = np.ones(len(target)) if weights is None else weights
    both = [*columns, [mpmath.mpf(value) for value in target]]
    weighted = [[w * value for w, value in zip(weights.tolist(), column)] for column in both]
    gram = mpmath.matrix([[mpmath.fdot(a, b) for b in both] for a in weighted])
    size = len(columns)
    inverse = gram[:size, :size] ** -1
    theta = inverse * gram[:size, size]
    variance = (gram[size, size] - (gram[size, :size] * theta)[0]) / (len(target) - size)
    errors = [mpmath.sqrt(variance * inverse[at, at]) for at in range(size)]
    return np.array(list(theta), dtype=float), np.array(errors, dtype=float)


def powers(x, degree):
    return [[mpmath.mpf(value) ** power for value in x] for power in range(degree + 1)]


def digits(found, exact):
    return -np.log10(np.maximum(np.abs(np.asarray(found) / exact - 1).max(), 1e-17))


@pytest.mark.parametrize("seed", range(12))
def test_polynomials_far_from_zero_keep_thirteen_digits(seed):
    random = np.random.default_rng(seed)
    degree, offset = int(random.integers(2, 11)), 10 ** random.uniform(0, 4)
    x = offset + random.uniform(0, 6, 60)
    y = np.sin(x) + 10 ** random.uniform(-6, 3) * random.normal(size=60)
    weights = random.uniform(0.1, 10, 60) if seed % 3 == 0 else None
    data = pd.DataFrame({"x": x, "y": y, "w": 1.0 if weights is None else weights})
    table = lrcli.fit(data, "y ~ x", degree=degree, weights="w").coefficients
    theta, errors = exact_fit(powers(x, degree), y, weights)
    assert digits(table.estimate, theta) >= 13
    assert digits(table.std_error, errors) >= 13


@pytest.mark.parametrize("seed", range(8))
def test_nearly_dependent_columns_keep_their_digits(seed):
    random = np.random.default_rng(seed)
    left, right = (np.linalg.qr(random.normal(size=(rows, 6)))[0] for rows in (40, 6))
    features = left * np.geomspace(1, 1e-7, 6) @ right * 10 ** random.uniform(-5, 5, 6)
    y = random.normal(size=40)
    table = lrcli.fit(pd.DataFrame(features).add_prefix("x").assign(y=y), "y ~ .").coefficients
    theta, errors = exact_fit([powers(y, 0)[0], *(powers(x, 1)[1] for x in features.T)], y)
    assert digits(table.estimate, theta) >= 13
    assert digits(table.std_error, errors) >= 13


def hard_case(name, rows=3000):
    random = np.random.default_rng(3)
    noise = random.normal(size=rows)
    if name == "cubic in year":
        year = np.sort(random.uniform(1990, 2025, rows))
        return (
            {"a": year, "y": 0.01 * (year - 2000) ** 3 + noise},
            "y ~ poly(a, 3)",
            powers(year, 3),
        )
    a = 1.76e9 + np.arange(rows) / 10 if name == "timestamps" else random.normal(size=rows)
    b = a + (1e-3 if name == "timestamps" else 1e-9) * random.normal(size=rows)
    return (
        {"a": a, "b": b, "y": a - a.mean() + noise},
        "y ~ a + b",
        [*powers(a, 1), powers(b, 1)[1]],
    )


@pytest.mark.parametrize("name", ["cubic in year", "timestamps", "near duplicates"])
def test_streamed_data_is_at_least_as_accurate_as_householder(cli, blocks_of, name):
    blocks_of(8000)
    data, formula, columns = hard_case(name)
    report = cli.fit(write("hard.csv", pd.DataFrame(data)), "-f", formula)
    theta, _ = exact_fit(columns, data["y"])
    design = np.array(columns, dtype=float).T[:, 1:]
    basis, triangle = np.linalg.qr(design - design.mean(axis=0))
    householder = np.linalg.solve(triangle, basis.T @ (data["y"] - data["y"].mean()))
    assert digits(report.column("estimate")[1:], theta[1:]) >= digits(householder, theta[1:])


def test_an_exact_polynomial_is_recovered_exactly():
    x = np.arange(25.0)
    model = lrcli.fit(pd.DataFrame({"x": x, "y": sum(x**k for k in range(7))}), "y ~ poly(x, 6)")
    assert digits(model.coefficients.estimate, np.ones(7)) >= 15
    assert model.statistics["residual_sd"] == 0
    assert model.statistics["log_likelihood"] is None


@pytest.mark.parametrize("streamed", [False, True])
def test_a_sum_that_is_exact_only_in_decimal_is_dropped(cli, blocks_of, streamed):
    if streamed:
        blocks_of(3000)
    random = np.random.default_rng(0)
    start, wait = (
        1.76e9 + random.integers(10**5, size=400) / 1000,
        random.integers(999, size=400) / 100,
    )
    data = pd.DataFrame(
        {
            "start": start,
            "wait": wait,
            "end": (start + wait).round(3),
            "y": wait + random.normal(size=400),
        }
    )
    report = cli.fit(write("times.csv", data))
    assert report.by_term()["end"] is None
    assert "Dropped end: it is collinear with" in report.notes and "start, wait" in report.notes
    np.testing.assert_allclose(
        report.column("estimate")[:3], cli.fit("times.csv", "--exclude", "end").column("estimate")
    )


def test_a_dropped_lower_term_leaves_the_right_raw_coefficients(cli):
    x = np.linspace(100, 110, 30)
    y = np.random.default_rng(0).normal(size=30)
    report = cli.fit(
        write("d.csv", pd.DataFrame({"z": 2 * x + 3, "x": x, "y": y})), "-f", "y ~ z + x + x^2"
    )
    theta, errors = exact_fit([*powers(2 * x + 3, 1), powers(x, 2)[2]], y)
    assert report.by_term()["x"] is None
    assert digits(report.column("estimate")[[0, 1, 3]], theta) > 9
    assert digits(report.column("std_error")[[0, 1, 3]], errors) > 9


@pytest.mark.parametrize("rows", range(190, 210, 2))
def test_wide_gaussians_fit_no_worse_than_the_svd(cli, rows):
    x = np.linspace(0, 1, rows)
    y = np.sin(9 * x) + np.random.default_rng(0).normal(size=rows) / 10
    report = cli.fit(
        write("g.csv", pd.DataFrame({"x": x, "y": y})),
        "--basis",
        "gaussian",
        "--centers",
        40,
        "--width",
        0.3,
    )
    design = np.column_stack(
        [np.ones(rows), np.exp(-((x[:, None] - np.linspace(0, 1, 40)) ** 2) / 0.18)]
    )
    residuals = y - design @ np.linalg.lstsq(design, y, rcond=1e-7)[0]
    assert report["fit"]["sigma2_ml"] <= (residuals**2).mean() * 1.02
