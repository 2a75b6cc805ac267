"""predict --solve: reading a feature back from the target."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from conftest import write
from scipy.optimize import brentq
from scipy.stats import t


def standards(curve, seed=0):
    random = np.random.default_rng(seed)
    x, z = np.tile([0.5, 1, 2, 4, 6, 8, 10], 3), random.uniform(1, 2, 21)
    return pd.DataFrame({"x": x, "z": z, "y": curve(x, z) * (1 + 0.01 * random.normal(size=21))})


def solved(cli, rows, *flags):
    found = cli.rows(
        "predict", "m.json", write("u.csv", pd.DataFrame(rows)), "--solve", "x", *flags
    )
    return (
        pd.DataFrame(found)
        .replace("", np.nan)
        .astype(dict.fromkeys(["solved", "lower", "upper"], float))
    )


@pytest.mark.parametrize(
    "formula, curve, weights",
    [
        ("y ~ x", lambda x, z: 3 + 20 * x, "1/x**2"),
        ("y ~ x + I(x**2)", lambda x, z: 1 + 30 * x - x**2, "1/x"),
        ("log(y) ~ log(x)", lambda x, z: 50 * x**-0.7, "1 + 0*x"),
        ("y ~ x*z", lambda x, z: 2 + 5 * x * z, "1 + 0*x"),
    ],
)
def test_values_and_intervals(cli, formula, curve, weights):
    table, log = standards(curve), np.log  # noqa: F841  (the formula uses it)
    oracle = smf.wls(formula, table, weights=table.eval(weights)).fit()
    cli.fit(write("d.csv", table), "-f", formula, "--weights", weights, "-o", "m.json")
    truths = np.array([0.3, 1.7, 9.0, 12.0])
    found = solved(cli, {"y": curve(truths, 1.5), "z": 1.5}, "--level", 0.9)
    assert found.note.str.contains("outside").fillna(False).tolist() == [True, False, False, True]

    def at(x):
        return oracle.get_prediction(pd.DataFrame({"x": [x], "z": 1.5}))

    for truth, row in zip(truths, found.itertuples()):
        wanted = np.log(curve(truth, 1.5)) if "log" in formula else curve(truth, 1.5)
        x = brentq(lambda x: at(x).predicted_mean[0] - wanted, 0.01, 14, xtol=1e-13)  # noqa: B023
        slope = (at(x + 1e-6).predicted_mean[0] - at(x - 1e-6).predicted_mean[0]) / 2e-6
        error = np.sqrt(
            at(x).var_pred_mean[0] + oracle.scale / pd.eval(weights, local_dict={"x": x})
        )
        assert row.solved == pytest.approx(x, rel=1e-9)
        assert row.upper - x == pytest.approx(
            t.ppf(0.95, oracle.df_resid) * error / abs(slope), rel=1e-6
        )


@pytest.mark.parametrize("weights", [None, "1/x"])
def test_detection_limits(cli, weights):
    table = standards(lambda x, z: 3 + 20 * x)
    oracle = smf.wls("y ~ x", table, weights=table.eval(weights) if weights else 1.0).fit()
    limit = 3.3 * (oracle.bse.Intercept if weights else oracle.scale**0.5) / oracle.params.x
    cli.fit(
        write("d.csv", table),
        "-f",
        "y ~ x",
        *["--weights", weights] * bool(weights),
        "-o",
        "m.json",
    )
    found = solved(
        cli, {"y": oracle.params.Intercept + oracle.params.x * limit * np.array([0.99, 1.01])}
    )
    assert found.note.str.contains("detection").tolist() == [True, False]
    said = cli.ok("predict", "m.json", "u.csv", "--solve", "x").err
    assert f"detection {limit:.4g}, quantification {limit * 10 / 3.3:.4g}" in said


def test_a_target_beyond_the_turn_has_no_value(cli):
    cli.fit(
        write("d.csv", standards(lambda x, z: 30 * x - x**2)), "-f", "y ~ x + x^2", "-o", "m.json"
    )
    found = solved(cli, {"y": [215, 300, None], "id": ["a", "b", "c"]})
    assert 10 < found.solved[0] < 15 and found.solved[1:].isna().all()
    assert list(found.note[1:]) == ["the curve never gives this target", "no usable value of y"]


def test_a_curve_that_cannot_be_inverted_is_refused(cli):
    write("d.csv", standards(lambda x, z: 40 - (x - 5) ** 2).assign(kind=["a", "b", "c"] * 7))
    cli.fit("d.csv", "-f", "y ~ x + x^2 + kind", "-o", "m.json")
    assert "turns near x = 5.0" in cli.refusal(
        "predict", "m.json", "d.csv", "--solve", "x"
    ).replace("4.9", "5.0")
    assert "no curve along it" in cli.refusal("predict", "m.json", "d.csv", "--solve", "kind")


def test_each_analyte_has_its_own_curve(cli):
    parts = [standards(lambda x, z, k=k: k * x, k).assign(analyte=f"A{k}") for k in (2, 50)]
    cli.fit(write("d.csv", pd.concat(parts)), "-f", "y ~ x", "--by", "analyte", "-o", "m.json")
    found = solved(cli, {"analyte": ["A50", "A2", "A3"], "y": [200, 10, 1], "x": "n.d."})
    np.testing.assert_allclose(found.solved, [4, 5, np.nan], rtol=0.02)


def test_a_turn_in_the_lowest_decade_is_found(cli):
    x = np.repeat(10.0 ** np.arange(-3, 4), 2)
    write("d.csv", pd.DataFrame({"x": x, "y": (np.log10(x) + 2) ** 2 + np.tile([0.01, -0.01], 7)}))
    cli.fit("d.csv", "-f", "y ~ log10(x) + log10(x)^2", "-o", "m.json")
    said = cli.refusal("predict", "m.json", "d.csv", "--solve", "x")
    assert float(said.split("x = ")[1].split(",")[0]) == pytest.approx(0.01, rel=0.03)


def test_a_dilution_in_the_formula_scales_the_value_and_its_interval(cli):
    conc = np.repeat([1.0, 2, 5, 10], 2)
    signal = 3 * conc + np.random.default_rng(0).normal(size=8) / 10
    write("s.csv", pd.DataFrame({"conc": conc, "dilution": 1, "signal": signal}))
    cli.fit("s.csv", "-f", "signal ~ I(conc/dilution)", "-o", "m.json")
    write("u.csv", "signal,dilution\n12,1\n12,10\n")
    neat, diluted = cli.rows("predict", "m.json", "u.csv", "--solve", "conc")
    for key in ("solved", "lower", "upper"):
        assert float(diluted[key]) == pytest.approx(10 * float(neat[key]))


@pytest.mark.parametrize("weights", ["1/conc^2", "1/(conc/dilution)^2"])
def test_a_diluted_sample_is_its_reading_times_the_dilution(cli, weights):
    conc = np.repeat([1.0, 2, 5, 10, 20, 50], 2)
    signal = 3 + 40 * conc * (1 + np.random.default_rng(0).normal(size=12) / 50)
    write("s.csv", pd.DataFrame({"conc": conc, "dilution": 1, "signal": signal}))
    write("u.csv", "signal,dilution\n700,1\n700,100\n2500,1\n2500,0.5\n")
    cli.ok("fit", "s.csv", "-f", "signal ~ I(conc/dilution)", "--weights", weights, "-o", "m.json")
    rows = cli.rows("predict", "m.json", "u.csv", "--solve", "conc")
    found = np.array([[float(row[key]) for key in ("solved", "lower", "upper")] for row in rows])
    assert found[1] == pytest.approx(100 * found[0])
    assert found[3] == pytest.approx(found[2] / 2)
    assert [bool(row["note"]) for row in rows] == [False, False, True, True]
