import random
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import HOUSING, PROGRAM, ROOT, people, write

import lrcli
from lrcli.cli import fit as fit_command
from lrcli.cli.options import COMMANDS, Command
from lrcli.cli.typer_app import build_app
from lrcli.io.config import read_config
from lrcli.spec.base import long_name
from lrcli.spec.fit import FitSpec

YAML = """
data: [a.csv, b.csv]
target: price/1000
features: [area, no, "odd, name"]
no-intercept: yes
ordinal: {garage: [no, yes], size: "low,high"}
degree: 1..3
ridge: 1e-3
test_size: 0.3
na: [-999, null]
init: [1, 2.5]
"""
FLAGS = [
    *("a.csv", "b.csv", "-y", "price/1000", "-x", "area,no", "-x", "`odd, name`", "--no-intercept"),
    *("--ordinal", "garage=no,yes", "--ordinal", "size=low,high", "--degree", "1,2,3"),
    *("--ridge", "0.001", "--test-size", "0.3", "--na", "-999,null", "--init", "1,2.5"),
]


@pytest.fixture
def spec_of(cli, monkeypatch):
    def parse(*arguments):
        seen = []
        monkeypatch.setattr(fit_command, "run", lambda spec, config: seen.append(spec))
        cli.ok("fit", *arguments)
        return seen[0]

    return parse


def test_flags_and_yaml_give_the_same_spec(spec_of):
    spec = spec_of("-c", write("c.yaml", YAML))
    assert spec == spec_of(*FLAGS)
    assert spec.ordinal[0] == ("garage", ("no", "yes")) and spec.ridge == (0.001,)


def test_flags_win_over_the_config_and_paths_are_relative_to_it(spec_of):
    Path("configs").mkdir()
    spec = spec_of(
        "-c", write("configs/c.yaml", YAML), "--degree", 2, "-f", "y ~ x", "--test", "t.csv"
    )
    assert spec.data == ("configs/a.csv", "configs/b.csv") and spec.degree == (2,)
    assert (spec.target, spec.test_size, spec.test) == ((), None, "t.csv")


def test_the_two_housing_recipes_differ_only_in_their_data():
    kaggle, bundled = (
        read_config(str(ROOT / "configs" / name), FitSpec)
        for name in ("housing.yaml", "housing-bundled.yaml")
    )
    assert kaggle.keys() ^ bundled.keys() == {"ordinal", "data"}
    assert all(bundled[key] == kaggle[key] for key in kaggle.keys() & bundled.keys())


@pytest.mark.parametrize(
    "text, words",
    [
        ("aplha: 1", ["c.yaml", "'aplha'", "Did you mean 'alpha'"]),
        ("alpha: fast", ["--alpha", "'fast'"]),
        ("seed: 1\nseed: 2", ["line 2", "twice"]),
        ("target: [y\nseed: 1", ["line 2"]),
        ("- y", ["must hold options"]),
        ("target: !!python/object/apply:os.system [echo]", ["no column 'echo'"]),
    ],
)
def test_a_bad_config_is_refused(cli, text, words):
    message = cli.refusal("fit", HOUSING, "-c", write("c.yaml", text), status=2)
    assert all(word in message for word in words), message


@pytest.mark.parametrize(
    "flags, status, words",
    [
        (["-y", "prise"], 2, ["'prise'", "Did you mean 'price'"]),
        (["-y", "lot size"], 2, ["Did you mean 'lotsize'"]),
        (["--exclude", "airko"], 2, ["Did you mean 'airco'"]),
        (["--scale", "maxmin"], 2, ["--scale", "'minmax'"]),
        (["--alpha", "-1"], 2, ["--alpha", "greater than 0"]),
        (["--test-size", "30"], 2, ["--test-size", "less than 1"]),
        (["--init", "1,2"], 2, ["2 values", "12 coefficients"]),
        (["--solver", "exact", "--alpha", "1"], 2, ["--solver exact"]),
        (["--se", "cluster"], 2, ["--cluster COL"]),
        (["--width", "1"], 2, ["--basis"]),
        (["-y", "price", "-f", "price ~ lotsize"], 2, ["not both"]),
        (["--rigde", "1"], 2, ["--ridge"]),
        (["-y", "airco"], 1, ["'airco'", "--ordinal"]),
        (["nowhere.csv"], 1, ["nowhere.csv", "no such file"]),
        (["."], 1, ["folder", "*.csv"]),
    ],
)
def test_a_wrong_call_says_what_would_work(cli, flags, status, words):
    message = cli.refusal("fit", HOUSING, *flags, status=status)
    assert all(word in message for word in words), message


@pytest.mark.parametrize("command", COMMANDS)
def test_help_is_grouped_and_ends_with_examples(cli, command):
    text = cli.ok(command, "--help").out
    assert "─ Output" in text and "--config" in text
    assert (
        text.strip()
        .splitlines()[-1]
        .strip()
        .startswith(f"lrcli {'fit' if command == 'predict' else command}")
    )


def test_version(cli):
    assert cli.ok("--version").out == f"lrcli {lrcli.__version__}\n"


def modules_loaded_by(*arguments):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", *PROGRAM[1:], *arguments],
        capture_output=True,
        text=True,
        check=True,
    )
    return {line.rpartition("|")[2].strip().partition(".")[0] for line in done.stderr.splitlines()}


def test_a_run_loads_only_what_it_needs(cli):
    assert "numpy" not in modules_loaded_by("--help")
    data = people().assign(day="2024-01-31", cost="$5")
    data.loc[3, "a"] = None
    heavy = {"pandas", "scipy", "matplotlib", "dask", "distributed"}
    loaded = modules_loaded_by("fit", write("p.csv", data), "-o", "m.json")
    assert "numpy" in loaded and not heavy & loaded
    assert not heavy & modules_loaded_by("predict", "m.json", "p.csv", "--interval", "prediction")


@pytest.mark.parametrize("name", COMMANDS)
def test_plain_command_lines_read_as_typer_reads_them(name, monkeypatch):
    seen = []
    monkeypatch.setattr(Command, "run", lambda self, uses: seen.append(uses))
    command, typed, chance = Command(name), build_app([name]), random.Random(name)
    flags = [(field, flag) for field, flag in command.flags.items() if not flag.positional]
    takes_arguments = len(flags) < len(command.flags)
    for _ in range(12):
        parts = [[chance.choice(["a.csv", "-", "b c"])] for _ in range(3 * takes_arguments)]
        for field, flag in chance.choices(flags, k=6):
            value = chance.choice(["1", "-1,1", "--help", "", "a=b", "-"])
            parts.append([flag.short or long_name(field), *[value] * bool(flag.metavar)])
        words = [word for part in chance.sample(parts, len(parts)) for word in part]
        typed([name, *words], standalone_mode=False)
        assert command.plain_uses(words) == seen.pop()


@pytest.mark.parametrize("words", [["--help"], ["--seed=1"], ["-yprice"], ["--seed"], ["--", "a"]])
def test_other_command_lines_are_left_to_typer(words):
    assert Command("fit").plain_uses(["d.csv", *words]) is None


def test_options_that_turn_out_idle_are_named(cli):
    assert "--level does nothing" in cli.fit(HOUSING, "--ridge", 1, "--level", 0.9).notes
    assert "--seed does nothing" in cli.fit(HOUSING, "--cv", 0, "--seed", 1).notes
    assert "does nothing" not in cli.fit(HOUSING, "--level", 0.9, "--seed", 1).notes
