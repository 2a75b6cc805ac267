"""The report of one model, for people: what they came for, and then how it was made."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from lrcli.design.design import Design
from lrcli.inference.checks import is_routine
from lrcli.report.document import Facts, Grid, Part, filled, number, on_the_point, p_value, share
from lrcli.report.equation import equation
from lrcli.report.fits.checks import check_parts, failure_facts
from lrcli.report.fits.coefficients import coefficient_grid, inflated_terms
from lrcli.report.fits.tests import test_parts
from lrcli.results.fits import FittedModel, LeftOut, TestPrediction
from lrcli.results.model import CandidateRow, Model, RowCounts, TestFigures
from lrcli.spec.commands import Tabling
from lrcli.text import counted, listed, shortened

EXACT = "exact least squares"
LONGEST_FORMULA = 400
_SCALES = {"none": "", "minmax": ", min-max scaled", "standard": ", standardised"}
_CANDIDATES_SHOWN = 21
_PREDICTIONS_SHOWN = 5
_SCALED_SHOWN = 24
_FEATURES_WIDTH = 38


class Shown(NamedTuple):
    """What was asked for, beyond the usual."""

    details: bool = False
    checks: bool = False
    table: Tabling = Tabling()


def model_parts(fitted: FittedModel, source: str, shown: Shown) -> list[Part]:
    model, left_out = fitted.model, fitted.left_out
    written = equation(model)
    formula = [("Model", shortened(model.design.formula, LONGEST_FORMULA))]
    parts: list[Part] = [
        Facts([("Fit", written)] if written else formula),
        coefficient_grid(model, shown.details),
        Facts(
            _quality(model, shown.details)
            + _doubts(fitted, source)
            + _making(model, source, left_out)
        ),
    ]
    if fitted.checks and shown.checks:
        parts += check_parts([("", fitted.checks)])
    parts += test_parts([("", fitted)])
    if model.candidates:
        parts.append(_candidates(model.candidates))
    if rows := fitted.test_predictions:
        parts.append(_predictions(rows if shown.details else rows[:_PREDICTIONS_SHOWN]))
    return parts


def reference_levels(design: Design) -> dict[str, str]:
    return {name: design.references[name] for term in design.terms for name in term.contrasted}


def rows_line(rows: RowCounts, source: str) -> str:
    parts = [f"{rows.read:,} read from {source}" if source else f"{rows.read:,} read"]
    fates = {
        "left out by --where": rows.filtered,
        "used": rows.used,
        "tested": rows.test,
        "dropped": rows.dropped,
    }
    return ", ".join(parts + [f"{count:,} {fate}" for fate, count in fates.items() if count])


def design_facts(design: Design, errors: str, where: str) -> list[tuple[str, str]]:
    references = (f"{name}={level}" for name, level in reference_levels(design).items())
    pairs = [
        ("Where", where),
        ("Weights", design.weights or ""),
        ("Errors", "" if errors in ("classical", "none") else errors),
        ("Reference", listed(references)),
    ]
    return [pair for pair in pairs if pair[1]]


def solver_line(model: Model) -> str:
    method, descent = model.method, model.descent
    penalties = [
        f"{name} {value:g}" for name in ("ridge", "lasso") if (value := getattr(method, name))
    ]
    how = [] if descent is None else [f"gradient descent at alpha {descent.alpha:.4g}"]
    how += [f"batches of {descent.batch_size}"] if descent and descent.batch_size else []
    solver = (
        ", ".join(how + penalties)
        or method.title
        or ("two-stage least squares" if model.design.instruments else EXACT)
    )
    return solver + _SCALES[method.scale]


def losses(left_out: LeftOut) -> str:
    parts = [f"{counted(left_out.totals_rows, 'row')} of totals"] if left_out.totals_rows else []
    parts += [counted(left_out.singletons, "singleton")] if left_out.singletons else []
    for noun, names in (("column", left_out.columns), ("term", left_out.terms)):
        parts += [f"{counted(len(names), noun)} ({listed(names, 3)})"] if names else []
    return ", ".join(parts)


def structure_facts(model: Model) -> list[tuple[str, str]]:
    counts = map(len, model.effects.values) if model.effects else ()
    effects = (
        f"{name} ({counted(n, 'level')})" for name, n in zip(model.design.effect_names, counts)
    )
    pairs = [("Effects", listed(effects))]
    if model.first_stage:
        stages = (f"{row.term} {number(row.f, 4) or 'none'}" for row in model.first_stage)
        pairs.append(("First stage", f"F of the instruments: {listed(stages, 8)}"))
    if sargan := model.sargan:
        figure = f"{number(sargan.statistic, 4)} on {sargan.df} df"
        pairs.append(("Sargan", f"{figure} (p {p_value(sargan.p_value)})"))
    return pairs


def _making(model: Model, source: str, left_out: LeftOut | None) -> list[tuple[str, str]]:
    descent, solver = model.descent, solver_line(model)
    pairs = [
        *structure_facts(model),
        ("Rows", rows_line(model.rows, source)),
        ("Left out", losses(left_out) if left_out else ""),
        *design_facts(model.design, model.method.errors, model.method.where),
        ("Solver", "" if solver == EXACT else solver),
    ]
    if descent:
        verdict = "converged in" if descent.converged else "NOT converged in"
        steps = f"{verdict} {counted(descent.iterations, 'step')}; gap {descent.gap_to_exact:.2g}"
        pairs.append(("Descent", f"{steps}; stable below {descent.max_stable_alpha:.4g}"))
    if model.uncertainty and model.method.scale != "none":  # else they have a column
        scaled = (number(row.scaled_estimate) or "dropped" for row in model.coefficients)
        pairs.append(("Scaled θ", listed(scaled, _SCALED_SHOWN)))
    return [pair for pair in pairs if pair[1]]


def _line(*figures: tuple[str, str]) -> str:
    return "   ".join(f"{name} {value}" for name, value in figures if value)


def _training_line(model: Model) -> str:
    fit, spread = model.fit, ""
    if fit.residual_sd is not None:
        spread = f"{number(fit.residual_sd, 4)} on {number(round(fit.df_residual, 2))} df"
    return _line(
        ("R²" if model.design.intercept or model.effects else "uncentred R²", share(fit.r_squared)),
        ("within", share(fit.within_r_squared)),
        ("adjusted", "" if model.effects else share(fit.adj_r_squared)),
        ("scale" if model.method.estimator == "huber" else "residual sd", spread),
        ("check loss", number(fit.check_loss)),
    )


def _quality(model: Model, details: bool) -> list[tuple[str, str]]:
    fit, test = model.fit, model.test
    pairs = [("Training", _training_line(model))]
    if test:
        pairs.append(("Test", f"{_line(*_test_figures(test))}   ({test.method})"))
    if fit.log_evidence is not None:
        pairs.append(("Evidence", f"log {number(fit.log_evidence)}"))
    if details and fit.f is not None:
        pairs.append(("F", f"{number(fit.f, 4)} (p {p_value(fit.f_p_value)})"))
    if details or model.descent:
        pairs.append(("Cost", number(fit.cost)))
    if details:
        names = ("log", "AIC", "BIC", "ML variance")
        figures = map(number, (fit.log_likelihood, fit.aic, fit.bic, fit.sigma2_ml))
        pairs.append(("Likelihood", _line(*zip(names, figures))))
    return [pair for pair in pairs if pair[1]]


def _test_figures(test: TestFigures) -> list[tuple[str, str]]:
    if test.check_loss is not None:
        return [("check loss", number(test.check_loss))]
    return [("R²", share(test.r_squared)), ("RMSE", number(test.rmse)), ("MAE", number(test.mae))]


def _doubts(fitted: FittedModel, source: str) -> list[tuple[str, str]]:
    model = fitted.model
    pairs = failure_facts(fitted.checks) if fitted.checks else []
    if (
        source
        and model.uncertainty
        and not (model.effects or model.first_stage or model.method.estimator)
        and not (fitted.checks or is_routine(model.rows.used, len(model.working)))
    ):
        pairs.append(("Checks", "not run on a table this large; --checks runs them"))
    if inflated := inflated_terms(model):
        names = listed((f"{term} ({vif:.0f})" for term, vif in inflated), 4)
        pairs.append(
            ("VIF", f"{names}: these move together, so their own effects are hard to tell.")
        )
    return pairs


def _candidates(candidates: Sequence[CandidateRow]) -> Grid:
    chosen = next(at for at, candidate in enumerate(candidates) if candidate.chosen)
    start = max(min(chosen - _CANDIDATES_SHOWN // 2, len(candidates) - _CANDIDATES_SHOWN), 0)
    shown = candidates[start : start + _CANDIDATES_SHOWN]
    remarks = [", ".join(filter(None, ["chosen" if c.chosen else "", c.remark])) for c in shown]
    columns = filled(
        [
            ("candidate", [shortened(candidate.label, 46) for candidate in shown]),
            ("training MSE", on_the_point(candidate.train_mse for candidate in shown)),
            ("CV MSE", on_the_point(candidate.cv_mse for candidate in shown)),
            ("± se", on_the_point((candidate.cv_se for candidate in shown), 3)),
            ("test MSE", on_the_point(candidate.test_mse for candidate in shown)),
            ("AIC", on_the_point(candidate.aic for candidate in shown)),
            ("BIC", on_the_point(candidate.bic for candidate in shown)),
            ("log evidence", on_the_point(candidate.log_evidence for candidate in shown)),
            ("cost", on_the_point(c.cost if c.train_mse is None else None for c in shown)),
            ("", remarks),
        ]
    )
    title = "Candidates"
    if len(shown) < len(candidates):
        title += f" ({len(shown)} of {len(candidates)}; --format json has all)"
    return Grid(title, columns, frozenset([0, len(columns) - 1]), chosen - start)


def _predictions(rows: Sequence[TestPrediction]) -> Grid:
    columns = [
        ("line", [str(row.line) for row in rows]),
        ("actual", on_the_point(row.actual for row in rows)),
        ("predicted", on_the_point(row.predicted for row in rows)),
        ("error", on_the_point((row.predicted - row.actual for row in rows), 4)),
    ]
    room, text_columns = _FEATURES_WIDTH, set()
    for name in rows[0].features:
        values: list[Any] = [row.features[name] for row in rows]
        is_text = any(isinstance(value, str) for value in values)
        cells = (
            [shortened(value or "", 20) for value in values] if is_text else on_the_point(values)
        )
        room -= max(len(name), *map(len, cells)) + 2
        if room < 0:
            break
        text_columns |= {len(columns)} if is_text else set()
        columns.append((name, cells))
    return Grid("First test predictions", columns, frozenset(text_columns))
