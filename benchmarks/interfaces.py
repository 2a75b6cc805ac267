"""Time each feature from a file, from a pipe and from Python, on a small and a large table."""

import os
import subprocess
import sys
import tempfile
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import lrcli

LRCLI = str(Path(sys.executable).with_name("lrcli"))
SIZES = (800, 1_500_000)
FORMULA = "fare ~ miles + minutes + riders + vendor"
FITS = {
    "a plain fit": {},
    "where": {"where": "miles > 2 and vendor != 'green'"},
    "anova, hc3": {"anova": True, "se": "hc3"},
    "checks": {"checks": True},
    "calendar terms": {"formula": "fare ~ miles + weekday(start) + hour(start)"},
    "by 200 groups": {"by": "zone", "formula": "fare ~ miles + minutes"},
    "by 200 groups, with ridge": {"by": "zone", "formula": "fare ~ miles + minutes", "ridge": 0.1},
    "two effects, clustered": {"formula": "fare ~ miles | driver + zone", "cluster": "driver"},
    "instruments": {"formula": "fare ~ riders | minutes ~ miles"},
    "huber": {"loss": "huber"},
    "three quantiles": {"quantile": "0.1,0.5,0.9"},
    "bayes": {"bayes": True},
    "select best": {"select": "best"},
}
PREDICTIONS = {
    "predict, intervals": {"interval": "prediction"},
    "predict, diagnostics": {"diagnostics": True},
    "predict, solve": {"solve": "miles"},
}


def trips(rows: int) -> pd.DataFrame:
    """Taxi rides: times, text, whole numbers, cents and a few gaps."""
    random = np.random.default_rng(rows)
    miles = random.gamma(2, 1.5, rows).round(2)
    minutes = (3 * miles + random.gamma(3, 2, rows)).round(1)
    return pd.DataFrame(
        {
            "start": pd.Timestamp("2024") + pd.to_timedelta(random.integers(3e7, size=rows), "s"),
            "driver": pd.Series(random.integers(rows // 40, size=rows)).map("D{:06}".format),
            "zone": random.integers(200, size=rows),
            "vendor": random.choice(["yellow", "green", "app"], rows),
            "riders": np.where(random.random(rows) < 0.01, np.nan, random.integers(1, 6, rows)),
            "miles": miles,
            "minutes": minutes,
            "fare": (3 + 2.5 * miles + 0.4 * minutes + random.standard_t(5, rows)).round(2),
        }
    )


def flags(options: dict) -> list[str]:
    pairs = (
        [f"--{name}", str(value)][: 1 if value is True else 2] for name, value in options.items()
    )
    return [word for pair in pairs for word in pair]


def seconds(command: list[str], options: dict, path: str, call) -> list[float]:
    """From the file, from a pipe, and the call alone on a DataFrame."""
    quietly = {"check": True, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}

    def piped() -> None:
        with subprocess.Popen(["cat", path], stdout=subprocess.PIPE) as cat:
            subprocess.run([LRCLI, *command, "-", *flags(options)], stdin=cat.stdout, **quietly)

    times = []
    for run in (
        lambda: subprocess.run([LRCLI, *command, path, *flags(options)], **quietly),
        piped,
        lambda: call(**options),
    ):
        started = time.perf_counter()
        run()
        times.append(time.perf_counter() - started)
    return times


def timings(rows: int, folder: str):
    table, path, saved = trips(rows), f"{folder}/trips.csv", f"{folder}/model.json"
    table.to_csv(path, index=False)
    model = lrcli.fit(table, FORMULA, output=saved)
    yield "describe", seconds(["describe"], {}, path, partial(lrcli.describe, table))
    for name, options in FITS.items():
        yield (
            name,
            seconds(["fit"], {"formula": FORMULA} | options, path, partial(lrcli.fit, table)),
        )
    for name, options in PREDICTIONS.items():
        yield name, seconds(["predict", saved], options, path, partial(model.predict, table))
    drawing = {"kind": "residuals", "output": f"{folder}/plot.png"}
    yield (
        "plot residuals",
        seconds(["plot", saved, "--data"], drawing, path, partial(model.plot, table)),
    )


def main() -> None:
    warnings.simplefilter("ignore")
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    with tempfile.TemporaryDirectory() as folder:
        small, large = (dict(timings(rows, folder)) for rows in SIZES)
    print("| Seconds | Small: file | pipe | Python | Large: file | pipe | Python |")
    print("| --- | --: | --: | --: | --: | --: | --: |")
    for name in small:
        print(f"| {name} | {' | '.join(f'{each:.2f}' for each in small[name] + large[name])} |")


if __name__ == "__main__":
    main()
