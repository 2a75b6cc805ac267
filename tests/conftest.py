import csv
import io
import json
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from figures import assert_tidy
from matplotlib.figure import Figure
from threadpoolctl import threadpool_limits

from lrcli.cli.app import run

ROOT = Path(__file__).resolve().parent.parent
HOUSING = ROOT / "data" / "Housing.csv"
PROGRAM = [sys.executable, "-m", "lrcli"]


@dataclass
class Outcome:
    status: int
    out: str
    err: str


class Report(dict):
    """The JSON report, with short cuts."""

    def column(self, key):
        return np.array([row[key] for row in self["coefficients"]], dtype=float)

    def by_term(self, key="estimate"):
        return {row["term"]: row[key] for row in self["coefficients"]}

    @property
    def notes(self):
        return " ".join(self["notes"])


class Cli:
    """The real command line, run in this process."""

    def __init__(self, capfd):
        self._capfd = capfd

    def __call__(self, *arguments):
        self._capfd.readouterr()
        status = run([str(argument) for argument in arguments])
        return Outcome(status, *self._capfd.readouterr())

    def ok(self, *arguments):
        outcome = self(*arguments)
        assert outcome.status == 0, outcome.err
        return outcome

    def json(self, *arguments):
        def refuse(constant):
            raise AssertionError(f"{constant} is not JSON")

        return Report(
            json.loads(self.ok(*arguments, "--format", "json").out, parse_constant=refuse)
        )

    def fit(self, *arguments):
        return self.json("fit", *arguments)

    def rows(self, *arguments):
        return list(csv.DictReader(io.StringIO(self.ok(*arguments).out, newline="")))

    def predictions(self, *arguments, column="prediction"):
        return np.array([float(row[column] or "nan") for row in self.rows("predict", *arguments)])

    def refusal(self, *arguments, status=None):
        outcome = self(*arguments)
        assert outcome.status in ([status] if status else [1, 2]), outcome
        return outcome.err


@pytest.fixture
def cli(capfd, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "80")
    return Cli(capfd)


@pytest.fixture(scope="session", autouse=True)
def one_blas_thread():
    """Idle BLAS threads spin, and would take the cores of the other tests."""
    with threadpool_limits(1):
        yield


@pytest.fixture(scope="session")
def warm_program():
    """The path of an `lrcli` that starts at once."""
    with tempfile.TemporaryDirectory() as folder:  # pytest's own is too long for a socket's name
        program, address = Path(folder, "lrcli"), f"{folder}/socket"
        client = ROOT / "tests" / "warm_program.py"
        program.write_text(f'#!/bin/sh\nexec "{sys.executable}" -S "{client}" "{address}" "$@"\n')
        program.chmod(0o755)
        command = [sys.executable, "-c", f"import warm_program; warm_program.serve({address!r})"]
        settings = {"cwd": client.parent, "env": os.environ | {"OPENBLAS_NUM_THREADS": "1"}}
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with subprocess.Popen(command, **settings, **pipes) as server:
            assert server.stdout.readline() == b"ready\n"
            yield program
            server.kill()


@pytest.fixture
def blocks_of(monkeypatch):
    """Make small files behave like big ones: a short head, and many blocks."""

    def shrink(size, head=2000):
        monkeypatch.setattr("lrcli.io.source.BLOCK_BYTES", size)
        monkeypatch.setattr("lrcli.io.table.HEAD_BYTES", head)
        monkeypatch.setattr("lrcli.data.parsed_copy.MEMORY_BYTES", 4 * size)

    return shrink


def write(name, content):
    """Save text, bytes or a DataFrame in the current folder."""
    if isinstance(content, pd.DataFrame):
        content = content.to_csv(index=False, lineterminator="\n")
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return name


def people(rows=300, seed=0):
    """A table with numbers, categories, weights and clusters, and uneven noise."""
    random = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "a": random.normal(50, 10, rows),
            "b": random.uniform(1, 5, rows),
            "g": random.choice(["east", "north", "west"], rows),
            "h": random.choice(["no", "yes"], rows),
            "w": random.uniform(0.5, 3, rows),
            "firm": random.integers(25, size=rows),
        }
    )
    noise = random.normal(size=rows) * table.b
    table["y"] = 40 + 0.5 * table.a - 2 * table.b + 3 * (table.g == "west") + noise
    return table


def dated(rows=600, seed=0):
    table, random = people(rows, seed), np.random.default_rng(seed)
    table["day"] = pd.Timestamp("2020-11-01") + pd.to_timedelta(np.arange(rows), "D")
    table["gappy"] = np.where(random.random(rows) < 0.2, np.nan, random.integers(1, 5, rows))
    return table.assign(is_on=table.h == "yes", twin=random.choice(["east", "north"], rows))


def panel(seed, workers=120):
    """Unbalanced, with effects that go with x, and with tax and fare as its instruments."""
    random = np.random.default_rng(seed)
    worker = np.repeat(np.arange(workers), random.integers(1, 9, workers))
    rows = len(worker)
    firm = np.where(random.random(rows) < 0.4, random.integers(25, size=rows), worker % 25)
    table = pd.DataFrame(random.normal(size=(rows, 3)), columns=["z", "tax", "fare"])
    table["worker"], table["firm"] = [f"W{number}" for number in worker], firm
    table["year"] = random.integers(2001, 2009, rows)
    table["region"] = random.choice(["north", "south"], rows)
    table["w"], shock = random.uniform(0.5, 3, rows), random.normal(size=rows)
    effects = 3 * np.sin(worker) + np.cos(firm) + table.year % 3
    table["x"] = effects / 2 + table.tax + table.fare / 2 + shock
    table["y"] = 0.4 * table.x - 0.2 * table.z + effects + shock / 2 + random.normal(size=rows)
    return table


def rentals(rows):
    random = np.random.default_rng(rows)
    area = random.integers(2000, 15000, rows) / 100
    return pd.DataFrame(
        {
            "city": random.choice(["Besançon", "Graz", "Den Haag"], rows),
            "day": [date.fromordinal(738_900 + step) for step in random.integers(300, size=rows)],
            "area": np.where(random.random(rows) < 0.05, np.nan, area),
            "change": random.integers(-900, 900, rows) / 10,
            "price": (20 * area + random.normal(size=rows) * 90).round(2),
        }
    )


def assert_same_fit(report, expected, digits=9):
    assert report["rows"] == expected["rows"]
    assert list(report.by_term()) == list(expected.by_term())
    for key in ("estimate", "std_error"):
        np.testing.assert_allclose(report.column(key), expected.column(key), rtol=10.0**-digits)
    assert bool(report["test"]) == bool(expected["test"])
    if expected["test"]:
        assert report["test"]["rmse"] == pytest.approx(expected["test"]["rmse"], rel=10.0**-digits)


@pytest.fixture
def drawn(cli, monkeypatch):
    figures, save = [], Figure.savefig

    def saving(figure, *arguments, **options):
        save(figure, *arguments, **options | {"dpi": figure.dpi})
        figures.append(figure)

    def draw(*arguments):
        cli.ok(*arguments, "--plot" if arguments[0] == "biasvar" else "-o", "figure.png")
        assert Path("figure.png").read_bytes().startswith(b"\x89PNG")
        assert_tidy(figures[-1])
        return figures[-1].axes

    monkeypatch.setattr(Figure, "savefig", saving)
    return draw
