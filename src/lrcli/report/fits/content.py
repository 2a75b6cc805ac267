"""The JSON report."""

from collections.abc import Iterator
from dataclasses import asdict, fields
from typing import Any

from lrcli.core.statistics import FitStatistics
from lrcli.report.fits.one import reference_levels
from lrcli.results.fits import FitResult, FittedGroups, FittedModel

Content = dict[str, Any]

_DESCENT_KEYS = ("alpha", "iterations", "converged", "gap_to_exact", "max_stable_alpha")


def result_content(result: FitResult) -> Content:
    if result.lone:
        return _of_model(result.lone) | {"notes": result.notes.messages}
    fits: list[Content] = []
    for fit in result.fits:
        if isinstance(fit, FittedGroups):
            fits += _of_groups(fit)
        else:
            fits.append({"label": fit.model.label} | _of_model(fit))
    comparisons = list(map(vars, result.comparisons))
    return {"fits": fits, "comparisons": comparisons, "notes": result.notes.messages}


def _of_model(fitted: FittedModel) -> Content:
    model = fitted.model
    predictions = list(map(asdict, fitted.test_predictions))
    tests: Content = {
        "anova": fitted.anova,
        "hypotheses": fitted.hypotheses,
        "first_stage": model.first_stage or None,
    }
    structure: Content = (
        {"sargan": model.sargan and vars(model.sargan)} if model.first_stage else {}
    )
    if model.effects:
        counts = zip(model.design.effect_names, map(len, model.effects.values))
        structure["effects"] = [{"name": name, "levels": count} for name, count in counts]
    return (
        {
            "target": model.design.target_name,
            "formula": model.design.formula,
            "notes": fitted.notes.messages,
            "rows": vars(model.rows),
            "left_out": fitted.left_out and vars(fitted.left_out),
            "method": vars(model.method),
            "reference_levels": reference_levels(model.design),
            "coefficients": list(map(vars, model.coefficients)),
            "fit": vars(model.fit),
            "descent": model.descent
            and {key: getattr(model.descent, key) for key in _DESCENT_KEYS},
            "test": model.test and vars(model.test) | {"predictions": predictions},
            "candidates": list(map(vars, model.candidates)),
            "checks": fitted.checks and asdict(fitted.checks),
        }
        | {key: list(map(vars, rows)) for key, rows in tests.items() if rows is not None}
        | structure
    )


def _of_groups(groups: FittedGroups) -> Iterator[Content]:
    model, design = groups.model, groups.model.design
    for at in range(len(model)):
        fitted = groups.fitted(at)
        content = (
            _of_model(fitted)
            if fitted
            else {
                "target": design.target_name,
                "formula": design.formula,
                "notes": [f"No fit. {model.reasons[at]}"],
                "rows": vars(model.rows_of(at)),
                **dict.fromkeys(("left_out", "method", "reference_levels", "coefficients")),
                "fit": dict.fromkeys(field.name for field in fields(FitStatistics)),
                "descent": None,
                "test": None,
                "candidates": [],
                "checks": None,
            }
        )
        rows = model.coefficients(fitted.model if fitted else None)
        shared = {
            "reference_levels": reference_levels(design),
            "coefficients": list(map(vars, rows)),
        }
        yield {"label": model.name(at), "group": model.group(at)} | content | shared
