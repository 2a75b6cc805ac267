"""The jobs: what lrcli runs, what it is measured against, and the goal."""

import json
import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from datasets import Files

HERE = Path(__file__).resolve().parent
LRCLI = str(Path(sys.executable).with_name("lrcli"))
Answer = Callable[[str], list[float]]  # from a command's stdout


@dataclass(frozen=True)
class Command:
    arguments: list[str]
    answer: Answer | None = json.loads
    piped: str | None = None  # a file that cat pipes in


@dataclass(frozen=True)
class Job:
    title: str
    goal: float | None  # the most time allowed, as a share of the fastest peer's
    lrcli: Command
    peers: dict[str, Command]
    parsing: Command | None = None
    tolerance: float = 1e-7
    megabytes: int | None = 300


def peer(name: str, *arguments: object, **traits) -> Command:
    return Command([sys.executable, str(HERE / "peers.py"), name, *map(str, arguments)], **traits)


def picked(section: str, key: str, rows: slice) -> Answer:
    return lambda report: [row[key] for row in json.loads(report)[section][rows]]


SLOPES = picked("coefficients", "estimate", slice(1, 3))


def fit(
    path: str, *flags: str, answer: Answer | None = SLOPES, piped: str | None = None
) -> Command:
    return Command([LRCLI, "fit", path, *flags, "--format", "json"], answer, piped)


def last_row(path: str, count: int, skip: int = 0) -> Answer:
    """The last `count` numbers in a CSV file, before its last `skip` cells."""

    def answer(_: str) -> list[float]:
        with open(path, "rb") as file:
            file.seek(-1000, os.SEEK_END)
            cells = file.read().splitlines()[-1].split(b",")
        return [float(cell) for cell in cells[: len(cells) - skip][-count:]]

    return answer


def has_r(package: str) -> bool:
    loading = ["Rscript", "-e", f"library({package})"]
    return (
        bool(shutil.which("Rscript"))
        and not subprocess.run(loading, capture_output=True).returncode
    )


def plain_fit(title: str, path: str, piped: bool = False) -> Job:
    source, traits = ("-", {"piped": path}) if piped else (path, {})
    peers = {
        "Polars + scikit-learn": peer("polars_sklearn", source, **traits),
        "pandas + scikit-learn": peer("pandas_sklearn", source, **traits),
        "pandas + statsmodels": peer("pandas_statsmodels", source, **traits),
    }
    if has_r("data.table") and source.endswith(".csv"):
        peers["R fread + lm"] = Command(["Rscript", str(HERE / "fread_lm.R"), path])
    return Job(
        title,
        0.42 if source.endswith(".csv") else 0.5,
        fit(source, **traits),
        peers,
        peer("bare_parse", source, answer=None, **traits),
    )


def against_one(
    title: str,
    path: str,
    name: str,
    script: str,
    flags: str = "",
    answer: Answer = SLOPES,
    **traits,
) -> Job:
    ours = fit(path, *flags.split(), answer=answer)
    return Job(
        title,
        0.5,
        ours,
        {name: peer(script, path)},
        peer("bare_parse", path, answer=None),
        **traits,
    )


def against_own_fit(title: str, goal: float, ours: Command, path: str, **traits) -> Job:
    return Job(title, goal, ours, {"lrcli's plain fit": fit(path)}, **traits)


def by_group(files: Files, name: str, title: str, against: str = "R") -> Job:
    path, output = files[name], str(files.folder / "out.csv")

    def last_estimate(_: str) -> list[float]:
        return [float(Path(output).read_bytes()[-1000:].splitlines()[-1].split(b",")[2])]

    command = shlex.join([LRCLI, "fit", path, "-y", "y", "--by", "g", "--format", "csv"])
    ours = Command(["sh", "-c", f"exec {command} > {shlex.quote(output)}"], last_estimate)
    if against == "R" and has_r("data.table"):
        script = Command(["Rscript", str(HERE / "by_group.R"), path, output], last_estimate)
        return Job(title, 0.6, ours, {"R data.table + .lm.fit": script}, megabytes=400)
    return Job(
        title, 0.33, ours, {"polars-ds": peer("polars_ds_groups", path, output)}, megabytes=400
    )


def absorbed(files: Files, name: str, title: str, effects: str = "worker + firm + year") -> Job:
    path = files[name]
    formula = f"y ~ x1 + x2 + x3 | {effects}"
    slopes = picked("coefficients", "estimate", slice(2))
    ours = fit(path, "-f", formula, "--cluster", "worker", answer=slopes)
    peers = {"pyfixest": peer("pyfixest_panel", path, formula, "worker")}
    if has_r("fixest"):
        script = Command(["Rscript", str(HERE / "panel.R"), path, formula, "worker"])
        peers = {"R fixest": script} | peers
    goal = 0.5 if (name, effects.count("+")) == ("panel.csv", 2) else 1
    return Job(title, goal, ours, peers, tolerance=1e-5, megabytes=600)


def resistant(files: Files, title: str, flags: str, package: str, script: str) -> Job:
    path = files["heavy.csv"]
    peers = (
        {f"R {package}": Command(["Rscript", str(HERE / "resistant.R"), path, package])}
        if has_r(package)
        else {"pandas + statsmodels": peer(script, path)}
    )
    return Job(title, 0.5, fit(path, *flags.split()), peers, tolerance=1e-3)


def six_formulas(files: Files) -> Job:
    names = [f"x{number}" for number in range(1, 20)]
    formulas = [f"y ~ {' + '.join(names[:count])}" for count in (1, 3, 6, 10, 15, 19)]
    flags = [word for formula in formulas for word in ("-f", formula)]
    ours = fit(
        files["tall.csv"],
        *flags,
        answer=lambda report: SLOPES(json.dumps(json.loads(report)["fits"][-1])),
    )
    return against_own_fit("six formulas against the largest, tall", 1.3, ours, files["tall.csv"])


def saved_model(files: Files) -> str:
    path = str(files.folder / "model.json")
    subprocess.run([LRCLI, "fit", files["tall.csv"], "-o", path], check=True, capture_output=True)
    return path


def predict(files: Files, everything: bool) -> Job:
    data = files["tall.csv"]
    pickled = files.folder / "model.pickle"
    output = str(files.folder / "out.csv")
    subprocess.run(
        peer("train_for_prediction", data, pickled).arguments, check=True, capture_output=True
    )
    flags, count = (["--interval", "prediction"], 3) if everything else (["--keep", "none"], 1)
    ours = Command(
        [LRCLI, "predict", saved_model(files), data, *flags, "-o", output],
        last_row(output, count, 1),
    )
    theirs = peer(
        "polars_predict", data, pickled, output, "all" * everything, answer=last_row(output, count)
    )
    title = "predict, intervals, all columns" if everything else "predict, --keep none"
    parsing = peer("bare_parse", data, answer=None)
    return Job(title, None if everything else 0.6, ours, {"Polars + scikit-learn": theirs}, parsing)


def descent(files: Files) -> Job:
    path = files["million.csv"]
    ours = fit(path, "--scale", "standard", "--alpha", "0.0003", "--iterations", "10000")
    loop = {"NumPy loop": peer("numpy_descent", path, 0.0003, 10_000)}
    return Job(
        "descent, 10,000 steps, 1M rows", 0.05, ours, loop, peer("bare_parse", path, answer=None)
    )


def in_python(files: Files) -> Job:
    ours, theirs = (peer("in_python", files["tall.parquet"], name) for name in ("lrcli", "sklearn"))
    return Job(
        "fit, a DataFrame (the call alone)", 0.5, ours, {"scikit-learn": theirs}, megabytes=None
    )


def first_command(files: Files) -> Job:
    path = str(HERE.parent / "data" / "Housing.csv")

    def slopes(table: str) -> list[float]:
        rows = (line.split() for line in table.splitlines())
        return [float(row[1]) for row in rows if row[:1] in (["lotsize"], ["bedrooms"])][:2]

    ours = Command([LRCLI, "fit", path, "--scale", "minmax", "--alpha", "0.01"], slopes)
    script = {"statsmodels script": peer("statsmodels_summary", path)}
    return Job("the README's first command", 0.4, ours, script, tolerance=1e-5)


def simulate(files: Files) -> Job:
    rows = int(10_000_000 * files.scale)
    output = str(files.folder / "out.csv")
    arguments = [LRCLI, "simulate", "--truth", "4 + 6*x", "--rows", str(rows), "-o", output]
    theirs = peer("numpy_simulate", rows, output, answer=last_row(output, 2))
    return Job(
        "simulate, 10M rows",
        0.5,
        Command(arguments, last_row(output, 2)),
        {"NumPy + pandas": theirs},
    )


def biasvar(files: Files) -> Job:
    datasets = int(10_000 * files.scale)
    flags = f"--truth sin(2*pi*x) --noise 0.3 --degree 1..10 --datasets {datasets} --format json"

    def variances(report: str) -> list[float]:
        return [drawn["variance"] for drawn in picked("models", "simulated", slice(4))(report)]

    ours = Command([LRCLI, "biasvar", *flags.split()], variances)
    return Job(
        "biasvar, 10,000 sets, 10 degrees",
        0.05,
        ours,
        {"scikit-learn loop": peer("sklearn_biasvar", datasets)},
    )


def plot(files: Files) -> Job:
    data = files["tall.csv"]
    image = str(files.folder / "plot.png")
    ours = Command(
        [LRCLI, "plot", saved_model(files), "--data", data, "--kind", "residuals", "-o", image],
        None,
    )
    return against_own_fit("plot residuals, tall", 2, ours, data)


JOBS: dict[str, Callable[[Files], Job]] = {
    "tall": lambda files: plain_fit("fit, tall: 3M × 20", files["tall.csv"]),
    "wide": lambda files: plain_fit("fit, wide: 100k × 500", files["wide.csv"]),
    "text": lambda files: plain_fit("fit, 8M rows, 7 text columns", files["text.csv"]),
    "tall-narrow": lambda files: plain_fit("fit, tall: 8M × 6", files["tall-narrow.csv"]),
    "tall-digits": lambda files: plain_fit(
        "fit, tall: 1.2M × 24, 17 digits", files["tall-long-digits.csv"]
    ),
    "wide-200": lambda files: plain_fit("fit, wide: 300k × 200", files["wide-200.csv"]),
    "wide-430": lambda files: plain_fit("fit, wide: 120k × 430", files["wide-430.csv"]),
    "mixed-few": lambda files: plain_fit("fit, 4M × 10, 2 text columns", files["mixed-few.csv"]),
    "mixed-many": lambda files: plain_fit("fit, 2M × 15, 60 levels", files["mixed-many.csv"]),
    "loop": lambda files: Job(
        "fit, tall, against a bare loop",
        None,
        fit(files["tall.csv"]),
        {"the same parser, imports and folds": peer("bare_loop", files["tall.csv"])},
    ),
    "levels": lambda files: against_one(
        "fit, 2M rows, 1,000 levels",
        files["levels.csv"],
        "sparse scikit-learn",
        "sparse_sklearn",
        tolerance=1e-3,
        megabytes=500,
    ),
    "stdin": lambda files: plain_fit("fit, tall, from a pipe", files["tall.csv"], piped=True),
    "gzip": lambda files: plain_fit("fit, tall, .csv.gz", files["tall.csv.gz"]),
    "parquet": lambda files: plain_fit("fit, tall, Parquet", files["tall.parquet"]),
    "dataframe": in_python,
    "degrees": lambda files: against_one(
        "--degree 1..10, 1M rows",
        files["curve.csv"],
        "scikit-learn",
        "sklearn_degrees",
        "--degree 1..10",
        picked("candidates", "cv_mse", slice(None)),
        tolerance=3e-3,
    ),
    "ridge": lambda files: against_one(
        "--ridge auto, 1M × 20",
        files["million.csv"],
        "scikit-learn RidgeCV",
        "sklearn_ridge",
        "--ridge auto",
        tolerance=1e-2,
    ),
    "lasso": lambda files: against_one(
        "--lasso auto, 1M × 20",
        files["million.csv"],
        "scikit-learn LassoCV",
        "sklearn_lasso",
        "--lasso auto",
        tolerance=1e-2,
    ),
    "hc3": lambda files: against_one(
        "--se hc3, 1M × 20",
        files["million.csv"],
        "pandas + statsmodels",
        "statsmodels_hc3",
        "--se hc3",
        picked("coefficients", "std_error", slice(1, 3)),
    ),
    "descent": descent,
    "predict": lambda files: predict(files, everything=False),
    "intervals": lambda files: predict(files, everything=True),
    "readme": first_command,
    "simulate": simulate,
    "biasvar": biasvar,
    "plot": plot,
    "european": lambda files: against_own_fit(
        "fit, semicolons, decimal commas", 1.5, fit(files["tall-european.csv"]), files["tall.csv"]
    ),
    "gaps": lambda files: against_own_fit(
        "fit, ? in 1% of rows", 1.5, fit(files["tall-gaps.csv"]), files["tall.csv"], tolerance=1e-2
    ),
    "rare-gaps": lambda files: against_own_fit(
        "fit, NA in 0.01% of rows",
        1.5,
        fit(files["tall-rare-gaps.csv"]),
        files["tall.csv"],
        tolerance=1e-2,
    ),
    "robust": lambda files: against_own_fit(
        "--se hc3, tall", 1.3, fit(files["tall.csv"], "--se", "hc3"), files["tall.csv"]
    ),
    "checks": lambda files: against_own_fit(
        "--checks, tall", 1.5, fit(files["tall.csv"], "--checks"), files["tall.csv"]
    ),
    "clustered": lambda files: against_own_fit(
        "--cluster, 1M × 20, 5,000 names",
        1.3,
        fit(files["clustered.csv"], "--cluster", "firm"),
        files["million.csv"],
    ),
    "groups": lambda files: by_group(files, "groups.csv", "--by, 5M × 5, 50,000 groups"),
    "groups-sorted": lambda files: by_group(files, "groups-sorted.csv", "--by, the same, sorted"),
    "groups-named": lambda files: by_group(files, "groups-named.csv", "--by, named by text"),
    "groups-polars": lambda files: by_group(files, "groups.csv", "--by, 50,000 groups", "Polars"),
    "panel": lambda files: absorbed(files, "panel.csv", "effects: 5M rows, 3 effects, clustered"),
    "panel-still": lambda files: absorbed(files, "panel-still.csv", "effects, 2% move a year"),
    "panel-shuffled": lambda files: absorbed(files, "panel-shuffled.csv", "effects, shuffled"),
    "panel-one": lambda files: absorbed(files, "panel.csv", "effects, workers alone", "worker"),
    "median": lambda files: resistant(
        files, "--quantile 0.5, 2M × 10", "--quantile 0.5", "quantreg", "statsmodels_median"
    ),
    "huber": lambda files: resistant(
        files, "--loss huber, 2M × 10", "--loss huber", "MASS", "statsmodels_huber"
    ),
    "bayes": lambda files: against_own_fit(
        "--bayes, 1M × 20",
        1.3,
        fit(files["million.csv"], "--bayes", answer=None),
        files["million.csv"],
    ),
    "select": lambda files: against_own_fit(
        "--select best, 1M × 20",
        1.3,
        fit(files["million.csv"], "--select", "best", answer=None),
        files["million.csv"],
    ),
    "formulas": six_formulas,
    "describe": lambda files: against_own_fit(
        "describe, 4M × 10, 2 text columns",
        1.2,
        Command([LRCLI, "describe", files["mixed-few.csv"]], None),
        files["mixed-few.csv"],
    ),
    "where": lambda files: against_own_fit(
        "--where on a number and a level, the same",
        1.2,
        fit(files["mixed-few.csv"], "--where", "x1 > -20 and c1 != 'east'", answer=None),
        files["mixed-few.csv"],
    ),
    "files": lambda files: against_own_fit(
        "fit, 1,000 small files against one",
        5,
        fit(files["small-files"] + "/*.csv", answer=None),
        files["small-files"] + "/part0.csv",
    ),
    "tenfold": lambda files: against_own_fit(
        "fit, 10M rows against 1M", 11, fit(files["tenfold.csv"]), files["million.csv"]
    ),
}
