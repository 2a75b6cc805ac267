import formulaic
import numpy as np
import pandas as pd
import pytest
from conftest import assert_same_fit, people, write
from numpy.testing import assert_allclose
from scipy.special import expit

import lrcli


def assert_spans(model, data, columns):
    """The model fits y as these columns do, and with as many coefficients."""
    columns = np.asarray(columns, dtype=float)
    columns = columns / np.linalg.norm(columns, axis=0)
    theta, _, rank, _ = np.linalg.lstsq(columns, data.y, rcond=1e-11)
    assert_allclose(model.predict(data).prediction, columns @ theta, rtol=1e-7)
    assert model.coefficients.estimate.notna().sum() == rank


@pytest.mark.parametrize("seed", range(40))
def test_random_formulas_span_what_formulaic_spans(seed):
    random = np.random.default_rng(seed)
    data = people(400, seed).assign(k=random.integers(3, size=400))
    atoms = ["a", "b", "g", "h", "C(k)", "log(w)", "I(b**2)", "(a + g)"]
    terms = [
        random.choice([":", "*"]).join(random.choice(atoms, random.integers(1, 4), replace=False))
        for _ in range(random.integers(1, 4))
    ]
    right = (
        random.choice(["", "0 + "])
        + " + ".join(terms)
        + random.choice(["", " - a", " - g", " - 1"])
    )
    columns = formulaic.model_matrix(right, data)
    if columns.shape[1]:
        assert_spans(lrcli.fit(data, f"y ~ {right}"), data, columns)


@pytest.mark.parametrize(
    "formula, names",
    [
        ("y ~ b*h + a^2", "(intercept), b, h=yes, b:h=yes, a^2"),
        ("y ~ 0 + h + g", "h=no, h=yes, g=north, g=west"),
        ("y ~ h:a", "(intercept), h=no:a, h=yes:a"),
        ("y ~ g*h - g - h:g", "(intercept), h=yes"),
        ("y ~ poly(a, b, 2)", "(intercept), a, b, a^2, a:b, b^2"),
        ("y ~ . - w - firm - g", "(intercept), a, b, h=yes"),
        ("log(y) ~ I(a/b) + sqrt( A ) + b^-1 + `w`", "(intercept), I(a/b), sqrt(a), I(b^-1), w"),
        ("y ~ 1", "(intercept)"),
    ],
)
def test_terms_keep_their_order_and_names(formula, names):
    assert ", ".join(lrcli.fit(people(), formula).coefficients.index) == names


def natural_spline(x, knots):
    def part(knot):
        return (np.maximum(x - knot, 0) ** 3 - np.maximum(x - knots[-1], 0) ** 3) / (
            knots[-1] - knot
        )

    return [x, *(part(knot) - part(knots[-2]) for knot in knots[:-2])]


BASES = {
    "gaussian(b, centers=[2, 4], width=0.7)": lambda d: [
        np.exp(-((d.b - c) ** 2) / 0.98) for c in (2, 4)
    ],
    "rbf(b, w, centers=[[2, 1], [4, 2]], width=1.5)": lambda d: [
        np.exp(-((d.b - p) ** 2 + (d.w - q) ** 2) / 2.25) for p, q in ((2, 1), (4, 2))
    ],
    "sigmoid(b, centers=[2, 3], width=0.5)": lambda d: [expit((d.b - c) / 0.5) for c in (2, 3)],
    "sigmoid(2*b - w + 1)": lambda d: [expit(2 * d.b - d.w + 1)],
    "sinc(b, centers=[2, 3], frequency=0.4)": lambda d: [np.sinc(0.8 * (d.b - c)) for c in (2, 3)],
    "sinc(b)": lambda d: [np.sin(d.b) / d.b],
    "fourier(b, harmonics=2, period=3)": lambda d: [
        wave(2 * np.pi * k * d.b / 3) for k in (1, 2) for wave in (np.cos, np.sin)
    ],
    "fourier(b, frequencies=[1/4])": lambda d: [np.cos(np.pi * d.b / 2), np.sin(np.pi * d.b / 2)],
    "gaussian(b, centers=3)": lambda d: [
        np.exp(-(((d.b - c) / (np.ptp(d.b) / 2)) ** 2) / 2)
        for c in np.linspace(d.b.min(), d.b.max(), 3)
    ],
}


@pytest.mark.parametrize("term", BASES)
def test_each_basis_is_its_definition(term):
    data = people()
    expected = np.linalg.lstsq(np.column_stack([np.ones(300), *BASES[term](data)]), data.y)[0]
    assert_allclose(lrcli.fit(data, f"y ~ {term}").coefficients.estimate, expected, rtol=1e-8)


def test_splines_are_natural_with_knots_at_quantiles():
    data = people()
    model = lrcli.fit(data, "y ~ spline(b, df=4)")
    knots = np.quantile(data.b, np.linspace(0, 1, 5))
    theta = np.linalg.lstsq(
        np.column_stack([np.ones(300), *natural_spline(data.b, knots)]), data.y
    )[0]
    x = np.linspace(-2, 9, 30)
    expected = np.column_stack([np.ones(30), *natural_spline(x, knots)]) @ theta
    assert_allclose(model.predict(pd.DataFrame({"b": x})).prediction, expected, rtol=1e-9)


def test_a_wave_sampled_at_its_zeros_is_dropped():
    data = people(48).assign(month=np.arange(24_000, 24_048))
    with pytest.warns(UserWarning, match="Dropped as constant"):
        model = lrcli.fit(data, "y ~ fourier(month, harmonics=6, period=12)")
    assert_spans(model, data, pd.get_dummies(data.month % 12))


def test_centres_placed_over_several_inputs_fit_a_bump():
    random = np.random.default_rng(0)
    data = pd.DataFrame({"a": random.uniform(-2, 2, 600), "b": random.uniform(-2, 2, 600)})
    data["y"] = np.exp(-(data.a**2) - data.b**2)
    assert lrcli.fit(data, "y ~ rbf(a, b, centers=25)").statistics["r_squared"] > 0.99


@pytest.mark.parametrize(
    "flags, formula",
    [
        ("-x b,g --degree 3", "y ~ poly(b, 3) + g"),
        ("-x a,b --degree 2", "y ~ poly(a, b, 2)"),
        (
            "-x b --basis gaussian --centers [2,3] --width 1 --no-intercept",
            "y ~ 0 + gaussian(b, centers=[2,3], width=1)",
        ),
        ("-x a,b --basis rbf --centers 4", "y ~ rbf(a, b, centers=4)"),
        ("-x b --basis fourier --harmonics 2 --period 3", "y ~ fourier(b, 2, period=3)"),
        ("-x b --basis sinc --centers 4 --frequency 0.5", "y ~ sinc(b, centers=4, frequency=0.5)"),
        ("-x b --basis spline --centers 3", "y ~ spline(b, df=3)"),
        ("-y y/2 -x firm -x log(a) --categorical firm", "y/2 ~ C(firm) + log(a)"),
    ],
)
def test_flags_and_formula_give_the_same_model(cli, flags, formula):
    path = write("p.csv", people())
    assert_same_fit(cli.fit(path, *flags.split()), cli.fit(path, "-f", formula))


@pytest.mark.parametrize(
    "text, value",
    [
        ("-b^2", -9),
        ("2^b^2", 512),
        ("2**-b", 0.125),
        ("b - 1 - 1", 1),
        ("12/b/2", 2),
        ("b - (1 - b)", 5),
        ("(-b)^2*pi", 9 * np.pi),
        ("log2(b + 1) + abs(-b)", 5),
    ],
)
def test_arithmetic_binds_as_in_mathematics(text, value):
    model = lrcli.fit(pd.DataFrame({"b": [3.0, 3.0]}), f"{text} ~ 1")
    assert model.coefficients.estimate.iloc[0] == pytest.approx(value)


def test_an_exact_name_wins_over_arithmetic(cli):
    path = write(
        "n.csv", "a,b,a/b,1stFlr,pi\n1,2,7,1,1\n2,5,9,5,0\n4,3,2,2,2\n8,1,5,9,1\n3,3,3,4,7\n"
    )
    report = cli.fit(path, "-y", "a/b", "-x", "1stFlr,pi")
    assert report["target"] == "a/b" and list(report.by_term())[1:] == ["`1stFlr`", "`pi`"]
    assert_same_fit(cli.fit(path, "-f", "`a/b` ~ 1stFlr + pi"), report)


@pytest.mark.parametrize(
    "formula, words, token",
    [
        ("y ~ (a + b)^2", "a*b", "^"),
        ("y ~ a + bb", "Did you mean 'b'", "bb"),
        ("y ~ lg(a)", "log", "lg"),
        ("y ~ a / b", "I(", "/"),
        ("y ~ 2*a", "I(", "2"),
        ("y ~ a + + b", "Expected a term", "+"),
        ("y ~ `a", "backtick", "`"),
        ("y ~ __import__('os')", "Unknown function", "__import__"),
        ("y ~ gaussian(a, centres=3)", "centers", "centres"),
        ("y ~ poly(a, 2.5)", "whole degree", "poly"),
    ],
)
def test_an_error_points_at_the_token(cli, formula, words, token):
    message, text, marks = cli.refusal(
        "fit", write("p.csv", people()), "-f", formula, status=2
    ).splitlines()
    assert words in message
    assert text[marks.index("^") : len(marks)] == token


@pytest.mark.parametrize(
    "flags, words",
    [
        (["-f", "y ~ log(b)"], ["line 4", "log(b)", "b = 0"]),
        (["-f", "sqrt(b - 1) ~ a"], ["line 4", "b = 0"]),
        (["-f", "y ~ spline(log(b), 2)"], ["line 4", "log(b)"]),
        (["-x", "a", "--weights", "b - 1"], ["line 4", "negative"]),
        (["-x", "a", "--weights", "1/b"], ["line 4", "1/b"]),
        (["-f", "y ~ a^90"], ["line 2", "a^90", "overflows"]),
        (["-f", "y ~ exp(a*100)"], ["line 2", "overflows"]),
        (["-f", "y ~ gaussian(a, centers=3, width=0)"], ["gaussian(a)", "width"]),
        (["-x", "a", "--basis", "rbf", "--width", "0"], ["--width"]),
        (["-f", "y ~ log(g)"], ["'g'", "text"]),
    ],
)
def test_undefined_terms_are_named(cli, flags, words):
    data = people(30)
    data.loc[2, "b"] = 0
    message = cli.refusal("fit", write("p.csv", data), *flags)
    assert all(word in message for word in words), message
