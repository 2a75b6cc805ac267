"""The report of biasvar."""

from dataclasses import asdict
from typing import Any

from lrcli.report.document import Facts, Grid, Part, csv_lines, on_the_point
from lrcli.report.formats import Report
from lrcli.workflows.sweeps.results import BiasvarResult


def biasvar_report(result: BiasvarResult) -> Report:
    best = result.best
    models: list[dict[str, Any]] = [
        asdict(model) | {"best": model is best} for model in result.models
    ]
    records = [
        {key: value for key, value in model.items() if key not in ("exact", "simulated")}
        | {f"exact_{key}": (model["exact"] or {}).get(key) for key in ("bias2", "variance")}
        for model in models
    ]
    content = {
        "subject": result.subject,
        "datasets": result.datasets,
        "models": models,
        "notes": result.notes.messages,
    }
    return Report(
        lambda: content,
        lambda: csv_lines(records),
        lambda: _parts(result, records),
        result.notes.messages,
    )


def _parts(result: BiasvarResult, records: list[dict[str, Any]]) -> list[Part]:
    knows_truth = records[0]["noise"] is not None
    headings = {"bias2": "bias²"} if knows_truth else {"bias2_plus_noise": "bias² + noise"}
    headings |= {
        "variance": "variance",
        "noise": "noise",
        "expected_loss": "loss",
    }
    columns = [("model", [record["label"] for record in records])]
    for key, heading in headings.items():
        if any(cells := on_the_point((record[key] for record in records), 4)):
            columns.append((heading, cells))
    best = result.models.index(result.best)
    columns.append(("", ["best" if at == best else "" for at in range(len(records))]))
    facts = Facts(
        [("Data", result.subject), ("Fits", f"{result.datasets:,} data sets for each model")]
    )
    title = "Expected loss = noise + bias² + variance"
    return [facts, Grid(title, columns, frozenset([0, len(columns) - 1]), best)]
