"""The report of a fit."""

from collections.abc import Collection, Sequence
from dataclasses import asdict
from typing import Any

from lrcli.report.document import Facts, Grid, Part, fixed, number, on_the_point, p_value
from lrcli.report.formats import Report
from lrcli.results.fits import CandidateRow, FitResult, LeftOut, TestResult
from lrcli.results.model import Model
from lrcli.text import counted, listed, shortened

_DESCENT_KEYS = ("alpha", "iterations", "converged", "gap_to_exact", "max_stable_alpha")
_SCALES = {"none": "", "minmax": ", min-max scaled", "standard": ", standardised"}
_CANDIDATES_SHOWN = 21
_FEATURES_WIDTH = 38
_AFFECTED = "†"


def fit_report(result: FitResult) -> Report:
    content = fit_content(result)
    return Report(content, content["coefficients"], lambda: fit_parts(result))


def fit_content(result: FitResult) -> dict[str, Any]:
    (fitted,) = result.fits
    model = fitted.model
    return {
        "target": model.design.target_name,
        "formula": model.design.formula,
        "notes": result.notes.messages,
        "rows": asdict(model.rows),
        "left_out": asdict(fitted.left_out),
        "method": asdict(model.method),
        "reference_levels": _references(model),
        "coefficients": [vars(coefficient) for coefficient in model.coefficients],
        "fit": asdict(model.fit),
        "descent": model.descent and {key: getattr(model.descent, key) for key in _DESCENT_KEYS},
        "test": fitted.test and asdict(fitted.test),
        "candidates": [asdict(candidate) for candidate in fitted.candidates],
    }


def fit_parts(result: FitResult) -> list[Part]:
    (fitted,) = result.fits
    parts: list[Part] = [result.target_guess] if result.target_guess else []
    parts.append(_overview(fitted.model, result.data_name, fitted.left_out))
    if fitted.candidates:
        parts.append(_candidates(fitted.candidates))
    affected = set(fitted.left_out.affected_terms)
    parts.append(_coefficients(fitted.model, affected))
    if affected:
        parts.append(f"{_AFFECTED} This estimate depends on which term was dropped.")
    parts.append(_statistics(fitted.model, fitted.test))
    if fitted.test and fitted.test.predictions:
        parts.append(_predictions(fitted.test))
    return parts


def model_parts(model: Model) -> list[Part]:
    """What a saved model can say of itself."""
    return [_overview(model, ""), _coefficients(model), _statistics(model, None)]


def _references(model: Model) -> dict[str, str]:
    design = model.design
    return {name: design.levels[name][0] for term in design.terms for name in term.contrasted}


def _overview(model: Model, source: str, left_out: LeftOut | None = None) -> Facts:
    rows, method, descent = model.rows, model.method, model.descent
    counts = [f"{rows.read:,} read{source and ' from '}{source}", f"{rows.used:,} used"]
    counts += [
        f"{n:,} {fate}" for n, fate in ((rows.test, "tested"), (rows.dropped, "dropped")) if n
    ]
    penalties = [
        f"{name} {value:g}" for name in ("ridge", "lasso") if (value := getattr(method, name))
    ]
    how = [] if descent is None else [f"gradient descent at alpha {descent.alpha:.4g}"]
    how += [f"batches of {descent.batch_size}"] if descent and descent.batch_size else []
    solver = ", ".join(how + penalties) or "exact least squares"
    pairs = [
        ("Model", shortened(model.design.formula, 200)),
        ("Rows", ", ".join(counts)),
        ("Solver", solver + _SCALES[method.scale]),
    ]
    if left_out and (losses := _losses(left_out)):
        pairs.insert(2, ("Left out", losses))
    if descent:
        verdict = "converged in" if descent.converged else "NOT converged in"
        pairs.append(
            (
                "Descent",
                f"{verdict} {counted(descent.iterations, 'step')}; gap "
                f"{descent.gap_to_exact:.2g}; stable below {descent.max_stable_alpha:.4g}",
            )
        )
    if model.design.weights:
        pairs.append(("Weights", model.design.weights))
    if method.errors not in ("classical", "none"):
        pairs.append(("Errors", method.errors))
    if references := _references(model):
        pairs.append(("Reference", listed(f"{name}={level}" for name, level in references.items())))
    return Facts(pairs)


def _losses(left_out: LeftOut) -> str:
    parts = [f"{counted(left_out.totals_rows, 'row')} of totals"] * bool(left_out.totals_rows)
    for noun, names in (("column", left_out.columns), ("term", left_out.terms)):
        parts += [f"{counted(len(names), noun)} ({listed(names, 3)})"] * bool(names)
    return ", ".join(parts)


def _filled(columns: Sequence[tuple[str, list[str]]]) -> list[tuple[str, list[str]]]:
    return [(heading, cells) for heading, cells in columns if any(cells)]


def _coefficients(model: Model, affected: Collection[str] = ()) -> Grid:
    def column(name: str) -> list[Any]:
        return [getattr(coefficient, name) for coefficient in model.coefficients]

    share = f"{100 * model.method.level:g}%"
    main = _filled(
        [
            (
                "term",
                [f"{term} {_AFFECTED}" if term in affected else term for term in column("term")],
            ),
            ("estimate", [cell or "dropped" for cell in on_the_point(column("estimate"))]),
            ("std error", on_the_point(column("std_error"), 4)),
            ("t", [fixed(t, 2) for t in column("t")]),
            ("p", [p_value(p) for p in column("p_value")]),
        ]
    )
    further = _filled(
        [
            ("scaled", on_the_point(column("scaled_estimate"))),
            (f"{share} low", on_the_point(column("lower"), 5)),
            (f"{share} high", on_the_point(column("upper"), 5)),
            ("VIF", [fixed(vif, 1) for vif in column("vif")]),
        ]
    )
    return Grid("Coefficients", main + further, split_before=len(main))


def _statistics(model: Model, test: TestResult | None) -> Facts:
    def line(*figures: tuple[str, str]) -> str:
        return "   ".join(f"{name} {value}" for name, value in figures if value)

    fit = model.fit
    spread = (
        fit.residual_sd is not None and f"{number(fit.residual_sd)} on {number(fit.df_residual)} df"
    )
    pairs = [
        (
            "Fit",
            line(
                ("R²" if model.design.intercept else "uncentred R²", _share(fit.r_squared)),
                ("adjusted", _share(fit.adj_r_squared)),
                ("residual sd", spread or ""),
            ),
        ),
        (
            "",
            line(
                ("cost", number(fit.cost)),
                ("ML variance", number(fit.sigma2_ml)),
                ("F", "" if fit.f is None else f"{number(fit.f, 4)} (p {p_value(fit.f_p_value)})"),
            ),
        ),
        (
            "",
            line(
                ("log-likelihood", number(fit.log_likelihood)),
                ("AIC", number(fit.aic)),
                ("BIC", number(fit.bic)),
            ),
        ),
    ]
    if test:
        figures = line(("RMSE", number(test.rmse)), ("R²", _share(test.r_squared)))
        pairs.append(("Test", f"{figures}   ({test.method})"))
    return Facts([pair for pair in pairs if pair[1]])


def _share(value: float | None) -> str:
    """R², with the digits that tell it from 1."""
    return fixed(value, 9 if value is not None and 0.9999 < value < 1 else 4)


def _candidates(candidates: list[CandidateRow]) -> Grid:
    chosen = next(at for at, candidate in enumerate(candidates) if candidate.chosen)
    start = max(min(chosen - _CANDIDATES_SHOWN // 2, len(candidates) - _CANDIDATES_SHOWN), 0)
    shown = candidates[start : start + _CANDIDATES_SHOWN]
    remarks = [", ".join(filter(None, ["chosen" * c.chosen, c.remark])) for c in shown]
    columns = _filled(
        [
            ("candidate", [candidate.label for candidate in shown]),
            ("CV MSE", on_the_point(candidate.cv_mse for candidate in shown)),
            ("± se", on_the_point((candidate.cv_se for candidate in shown), 3)),
            ("cost", on_the_point(candidate.cost for candidate in shown)),
            ("", remarks),
        ]
    )
    title = "Candidates"
    if len(shown) < len(candidates):
        title += f" ({len(shown)} of {len(candidates)}; --format json has all)"
    return Grid(title, columns, frozenset([0, len(columns) - 1]), chosen - start)


def _predictions(test: TestResult) -> Grid:
    rows = test.predictions
    columns = [
        ("line", [str(row.line) for row in rows]),
        ("actual", on_the_point(row.actual for row in rows)),
        ("predicted", on_the_point(row.predicted for row in rows)),
        ("error", on_the_point((row.predicted - row.actual for row in rows), 4)),
    ]
    room, text_columns = _FEATURES_WIDTH, set()
    for name in rows[0].features:
        values: list[Any] = [row.features[name] for row in rows]
        is_text = not isinstance(values[0], float)
        cells = (
            [shortened(value or "", 20) for value in values] if is_text else on_the_point(values)
        )
        room -= max(len(name), *map(len, cells)) + 2
        if room < 0:
            break
        text_columns |= {len(columns)} if is_text else set()
        columns.append((name, cells))
    return Grid("First test predictions", columns, frozenset(text_columns))
