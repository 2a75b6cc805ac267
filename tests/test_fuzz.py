"""Seeded nonsense. Any exception other than lrcli's own fails these tests."""

import json
import random

import formulaic
import numpy as np
import pytest
import statsmodels.api as sm
import yaml
from conftest import people, write

from lrcli.spec.commands import BiasvarSpec, PredictSpec, SimulateSpec
from lrcli.spec.fit import FitSpec
from lrcli.spec.plot import PlotSpec

WORDS = [
    *"a b g h w y firm . 0 1 2 0.5 1e308 pi `a` x".split(),
    *"+ + + - * : ^ / ( ) , ~ [ ] = ** ` $".split(),
    *"log( exp( sqrt( I( C( poly( spline( gaussian( rbf( fourier( sinc( sigmoid(".split(),
    *"centers= width= df= period= knots= harmonics= frequencies=".split(),
]
ODD_VALUES = [
    "",
    "-1",
    "0",
    "1e400",
    "1e-320",
    "nan",
    "yes",
    "3..1",
    "\x00",
    "é",
    [],
    [[]],
    {"a": {"b": "c"}},
    ["a", {"b": "c"}],
    "1e200",
]
SENSIBLE = {
    "target": ["y", "log(y)", "a/b", "firm"],
    "features": ["a", "a,g", "b,h", "g", "b,w"],
    "exclude": ["a", "y"],
    "formula": [
        "y ~ 1",
        "y ~ 0 + g:h",
        "y ~ a*g",
        "y ~ spline(a):h",
        "y ~ 0 + a + I(2*a)",
        "y ~ rbf(a, b)",
    ],
    "weights": ["w", "firm", "1/y"],
    "categorical": ["firm", "y"],
    "ordinal": ["h=no,yes", "g=east,west"],
    "missing": ["impute", "error"],
    "scale": ["minmax", "standard", "none"],
    "degree": ["0..3", "2", "25"],
    "basis": ["gaussian", "rbf", "sigmoid", "sinc", "fourier", "spline", "poly"],
    "centers": ["1", "2..4", "[1,1]"],
    "ridge": ["auto", "0,1", "1e-30"],
    "lasso": ["auto", "0.1", "0,100"],
    "alpha": ["auto", "1e-5,1", "0.01"],
    "iterations": ["0", "20"],
    "init": ["ones", "1,2"],
    "batch_size": ["4", "1000"],
    "cv": ["loo", "2", "0", "50"],
    "test_size": ["0.01", "0.5", "0.99"],
    "test": ["p.csv"],
    "split": ["last"],
    "se": ["hc0", "hc3", "hac"],
    "cluster": ["firm", "h"],
    "lags": ["0", "500"],
    "format": ["json", "csv", "markdown", "table"],
    "truth": ["x", "sin(a) + b", "1", "1/x", "a"],
    "rows": ["1", "4", "9,16"],
    "sampling": ["grid"],
    "datasets": ["2", "5"],
    "range": ["-1,1", "0,1e9"],
    "noise": ["0"],
    "interval": ["confidence", "prediction"],
    "keep": ["none", "a,a"],
    "set": ["a=1", "g=new", "a="],
    "along": ["b", "g"],
    "terms": ["a,b", "a"],
    "steps": ["1", "70"],
    "kind": [
        "fit",
        "predictions",
        "residuals",
        "coefficients",
        "cost",
        "contour",
        "steps",
        "basis",
    ],
    "no_intercept": ["yes"],
    "min_norm": ["yes"],
    "panels": ["yes"],
    "strict": ["yes"],
    "endpoint": ["yes"],
}
NOT_FUZZED = {"data", "model", "output", "plots", "plot", "scheduler"}


@pytest.fixture
def table(cli):
    data = people(30)
    data.loc[3, "a"] = data.loc[4, "g"] = None
    return write("p.csv", data)


def check(outcome, what):
    assert outcome.status in (0, 1, 2), what
    assert not {"nan", "inf", "-inf"} & set(outcome.out.lower().split()), what
    assert outcome.status == 0 or outcome.err, what


@pytest.mark.parametrize("seed", range(4))
def test_nonsense_formulas(cli, table, seed):
    chance = random.Random(seed)
    for _ in range(60):
        words = chance.choice(SENSIBLE["formula"]).split()
        for _ in range(chance.randrange(1, 4)):
            words.insert(
                chance.randrange(len(words) + 1),
                " ".join(chance.choices(WORDS, k=chance.randrange(1, 4))),
            )
        formula = " ".join(words)
        formula += ")" * (formula.count("(") - formula.count(")"))
        check(cli("fit", table, "-f", formula), formula)


# Each as lrcli spells it, and as formulaic does.
FACTORS = {
    **{name: name for name in "abgh"},
    "log(a)": "np.log(a)",
    "sqrt(w)": "np.sqrt(w)",
    "b^2": "I(b**2)",
    "I(a/b - 3)": "I(a/b - 3)",
    "sin(2*w)": "np.sin(2*w)",
    "C(k)": "C(k)",
}


@pytest.mark.parametrize("seed", range(4))
def test_random_formulas_fit_as_statsmodels_does(cli, seed):
    chance, data = random.Random(seed), people(400).assign(k=lambda d: d.firm % 3)
    write("p.csv", data)
    for _ in range(15):
        terms = [
            (chance.choice(":*"), chance.sample(sorted(FACTORS), chance.choice([1, 1, 2, 2, 3])))
            for _ in range(chance.randrange(1, 4))
        ]
        start = chance.choice(["", "", "0 + "])
        ours = "y ~ " + start + " + ".join(mark.join(factors) for mark, factors in terms)
        theirs = start + " + ".join(mark.join(map(FACTORS.get, factors)) for mark, factors in terms)
        columns = formulaic.model_matrix(theirs, data)
        oracle = sm.OLS(data.y, columns / np.linalg.norm(columns, axis=0)).fit()
        report = cli.fit("p.csv", "-f", ours, "--cv", 0, "-o", "m.json")
        assert report["fit"]["df_residual"] == oracle.df_resid, ours
        np.testing.assert_allclose(
            cli.predictions("m.json", "p.csv"), oracle.fittedvalues, atol=1e-6, err_msg=ours
        )


def random_config(chance, spec_type):
    names = sorted(spec_type.flags().keys() - NOT_FUZZED)
    known = [name for name in names if name in SENSIBLE]
    config = {
        name: chance.choice(SENSIBLE[name])
        for name in chance.sample(known, chance.randrange(1, min(len(known), 6)))
    }
    if chance.random() < 0.3:
        config[chance.choice(names)] = chance.choice(ODD_VALUES)
    return config


@pytest.mark.parametrize("seed", range(4))
def test_random_configs(cli, table, seed):
    chance = random.Random(seed)
    cli.fit(table, "-o", "m.json")
    for turn in range(30):
        commands = [
            (FitSpec, {}, ["fit", table, "-o", "m.json"]),
            (PredictSpec, {}, ["predict", "m.json", table]),
            (SimulateSpec, {"truth": "x"}, ["simulate"]),
            (BiasvarSpec, {"datasets": "5"}, ["biasvar", table]),
            (BiasvarSpec, {"datasets": "5", "truth": "a*b"}, ["biasvar"]),
            (PlotSpec, {}, ["plot", "m.json", "--data", table, "-o", "p.svg"]),
        ]
        for spec_type, base, command in commands[: 6 if turn % 3 == 0 else 2]:
            config = base | random_config(chance, spec_type)
            check(cli(*command, "-c", write("c.yaml", yaml.safe_dump(config))), config)


def damage(content, chance):
    """Replace or delete one value, anywhere in the tree."""
    key = chance.choice(list(content) if isinstance(content, dict) else range(len(content)))
    if isinstance(content[key], dict | list) and content[key] and chance.random() < 0.85:
        damage(content[key], chance)
    elif chance.random() < 0.3:
        del content[key]
    else:
        content[key] = chance.choice([*ODD_VALUES, None, True, -7, 10**400, 1e308, float("nan")])


@pytest.mark.parametrize("seed", range(3))
def test_a_damaged_model_is_refused_or_harmless(cli, table, seed):
    chance = random.Random(seed)
    cli.fit(table, "-f", "log(y) ~ g*a + gaussian(b, centers=2)", "--weights", "w", "-o", "m.json")
    command = ["predict", "bad.json", table, "--interval", "prediction"]
    with open("m.json") as file:
        text = file.read()
    write("bad.json", text)
    expected = cli.ok(*command).out
    for turn in range(80):
        content, at = json.loads(text), chance.randrange(len(text))
        damage(content, chance)
        write(
            "bad.json",
            [json.dumps(content), text[:at] + chance.choice('0"{x') + text[at + 1 :], text[:at]][
                turn % 3
            ],
        )
        outcome = cli(*command)
        assert outcome.out == expected or (outcome.status == 1 and "bad.json" in outcome.err)


@pytest.mark.parametrize("seed", range(4))
def test_damaged_tables(cli, blocks_of, seed):
    chance = random.Random(seed)
    text = people(12)[["g", "b", "y"]].round(1).to_csv(index=False).encode()
    cli.fit(write("d.csv", text), "-o", "m.json")
    blocks_of(60, head=60)
    for _ in range(60):
        data = text[: chance.choice([None, None, chance.randrange(40)])]
        for _ in range(chance.randrange(1, 5)):
            at = chance.randrange(len(data) + 1)
            junk = chance.choice(
                [
                    *(bytes([byte]) for byte in b'",;\n\r\t #\x00\xff-$'),
                    b"Total",
                    b"\n\n",
                    b",,\n",
                    b"```",
                ]
            )
            data = data[:at] + junk + data[at + chance.randrange(3) :]
        check(cli("fit", write("d.csv", data)), data)
        check(cli("predict", "m.json", "d.csv"), data)
