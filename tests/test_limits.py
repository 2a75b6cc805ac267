"""Each stated limit is refused by name, under a cap on memory and processor time."""

import os
import resource
import subprocess

import pytest
from conftest import PROGRAM, people, write

ALIASES = "a0: &a0 [x, x, x, x]\n" + "".join(
    f"a{i + 1}: &a{i + 1} [{f'*a{i}, ' * 9}]\n" for i in range(12)
)


def capped():
    resource.setrlimit(resource.RLIMIT_DATA, (2 << 30, 2 << 30))
    resource.setrlimit(resource.RLIMIT_CPU, (10, 10))


def many_levels(first_rows):
    return "g,y\n" + "a,1\nb,2\n" * first_rows + "".join(f"k{i},{i % 9}\n" for i in range(10**6))


def many_categories():
    return ",".join("abcdy") + "\n" + "".join(f"{f'k{i % 9000},' * 4}{i}\n" for i in range(30_000))


CASES = {
    "a million levels, named": (lambda: many_levels(0), ["-x", "g"], "limit of 10,000"),
    "a million levels, met late": (lambda: many_levels(150_000), ["-x", "g"], "limit of 10,000"),
    "levels of several columns": (many_categories, ["-x", "a,b,c,d"], "limit of 10,000"),
    "levels of two columns": (many_categories, ["-x", "a,b"], "limit of 10,000"),
    "too few rows": (
        lambda: "\n".join(",".join(f"{mark}{i % 97}.5{i}" for i in range(9999)) for mark in "x123"),
        ["-y", "x0.50"],
        "only 3 rows",
    ),
    "levels of an interaction": (many_categories, ["-f", "y ~ a:b"], "limit of 10,000"),
    "columns": (
        lambda: "\n".join(",".join(f"{mark}{i}" for i in range(12_000)) for mark in "x123"),
        [],
        "limit of 10,000",
    ),
    "line length": (lambda: "x,y\n1,2\n" + "9" * (40 << 20), [], "line 3: the line is longer"),
    "an endless quote": (lambda: 'x,y\n1,2\n"3,4\n' + "5,6\n" * (10 << 20), [], "line 3: a quote"),
    "polynomial terms": (None, ["-f", "y ~ poly(a, b, w, firm, 90)"], "limit of 10,000"),
    "crossed terms": (
        None,
        ["-f", "y ~ " + "*".join(f"I(a + {i})" for i in range(40))],
        "limit of 10,000",
    ),
    "centres": (None, ["--basis", "rbf", "--centers", "1000000000"], "limit of 10,000"),
    "candidates": (None, ["--degree", "1..1000000000000"], "limit is 1,000"),
    "formula nesting": (None, ["-f", "y ~ " + "(" * 5000 + "a"], "limit of 40"),
    "arithmetic nesting": (None, ["-y", "-" * 5000 + "y"], "limit of 40"),
    "arithmetic length": (None, ["-y", "+".join("y" * 5000)], "limit of 200"),
    "aliases": (None, ["-c", "aliases.yaml"], "limit of 100,000"),
    "config nesting": (None, ["-c", "deep.yaml"], "limit of 8"),
}


@pytest.mark.parametrize("name", CASES)
def test_limit(cli, name):
    data, flags, words = CASES[name]
    write("d.csv", data() if data else people(30))
    write("aliases.yaml", ALIASES)
    write("deep.yaml", "features: " + "[" * 50_000)
    command = [*PROGRAM, "fit", "d.csv", "--threads", "2", *flags]
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}  # it reserves memory for each core
    done = subprocess.run(
        command, capture_output=True, text=True, preexec_fn=capped, env=environment
    )
    assert done.returncode in (1, 2) and words in done.stderr, done.stderr[-500:]
    assert len(done.stderr) < 500
