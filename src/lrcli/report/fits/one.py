"""The report of one model, for people."""

from collections.abc import Collection, Sequence
from typing import Any

from lrcli.design.design import Design
from lrcli.report.document import (
    Facts,
    Grid,
    Part,
    filled,
    fixed,
    number,
    on_the_point,
    p_value,
    share,
)
from lrcli.report.fits.tests import test_parts
from lrcli.results.fits import CandidateRow, FittedModel, LeftOut, TestPrediction
from lrcli.results.model import Model, RowCounts
from lrcli.text import counted, listed, shortened

_SCALES = {"none": "", "minmax": ", min-max scaled", "standard": ", standardised"}
_CANDIDATES_SHOWN = 21
_FEATURES_WIDTH = 38
_AFFECTED = "†"


def model_parts(fitted: FittedModel, source: str) -> list[Part]:
    model, left_out = fitted.model, fitted.left_out
    parts: list[Part] = [_overview(model, source, left_out)]
    if fitted.candidates:
        parts.append(_candidates(fitted.candidates))
    parts += [
        _coefficients(model, set(left_out.affected_terms if left_out else ())),
        _statistics(model),
    ]
    parts += test_parts([("", fitted)])
    if fitted.test_predictions:
        parts.append(_predictions(fitted.test_predictions))
    return parts


def reference_levels(design: Design) -> dict[str, str]:
    return {name: design.references[name] for term in design.terms for name in term.contrasted}


def rows_line(rows: RowCounts, source: str) -> str:
    fates = ((rows.test, "tested"), (rows.dropped, "dropped"))
    return ", ".join(
        [
            f"{rows.read:,} read{source and ' from '}{source}",
            *[f"{rows.filtered:,} left out by --where"] * bool(rows.filtered),
            f"{rows.used:,} used",
            *(f"{count:,} {fate}" for count, fate in fates if count),
        ]
    )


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
    solver = ", ".join(how + penalties) or "exact least squares"
    return solver + _SCALES[method.scale]


def _overview(model: Model, source: str, left_out: LeftOut | None = None) -> Facts:
    rows, method, descent = model.rows, model.method, model.descent
    pairs = [
        ("Model", shortened(model.design.formula, 200)),
        ("Rows", rows_line(rows, source)),
        ("Solver", solver_line(model)),
    ]
    if left_out and (lost := losses(left_out)):
        pairs.insert(2, ("Left out", lost))
    if descent:
        verdict = "converged in" if descent.converged else "NOT converged in"
        pairs.append(
            (
                "Descent",
                f"{verdict} {counted(descent.iterations, 'step')}; gap "
                f"{descent.gap_to_exact:.2g}; stable below {descent.max_stable_alpha:.4g}",
            )
        )
    return Facts(pairs + design_facts(model.design, method.errors, method.where))


def losses(left_out: LeftOut) -> str:
    parts = [f"{counted(left_out.totals_rows, 'row')} of totals"] * bool(left_out.totals_rows)
    for noun, names in (("column", left_out.columns), ("term", left_out.terms)):
        parts += [f"{counted(len(names), noun)} ({listed(names, 3)})"] * bool(names)
    return ", ".join(parts)


def _coefficients(model: Model, affected: Collection[str] = ()) -> Grid:
    def column(name: str) -> list[Any]:
        return [getattr(coefficient, name) for coefficient in model.coefficients]

    level = f"{100 * model.method.level:g}%"
    main = filled(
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
    further = filled(
        [
            ("scaled", on_the_point(column("scaled_estimate"))),
            (f"{level} low", on_the_point(column("lower"), 5)),
            (f"{level} high", on_the_point(column("upper"), 5)),
            ("VIF", [fixed(vif, 1) for vif in column("vif")]),
        ]
    )
    note = f"{_AFFECTED} This estimate depends on which term was dropped." * bool(affected)
    return Grid("Coefficients", main + further, split_before=len(main), note=note)


def _statistics(model: Model) -> Facts:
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
                ("R²" if model.design.intercept else "uncentred R²", share(fit.r_squared)),
                ("adjusted", share(fit.adj_r_squared)),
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
    if test := model.test:
        figures = line(("RMSE", number(test.rmse)), ("R²", share(test.r_squared)))
        pairs.append(("Test", f"{figures}   ({test.method})"))
    return Facts([pair for pair in pairs if pair[1]])


def _candidates(candidates: Sequence[CandidateRow]) -> Grid:
    chosen = next(at for at, candidate in enumerate(candidates) if candidate.chosen)
    start = max(min(chosen - _CANDIDATES_SHOWN // 2, len(candidates) - _CANDIDATES_SHOWN), 0)
    shown = candidates[start : start + _CANDIDATES_SHOWN]
    remarks = [", ".join(filter(None, ["chosen" * c.chosen, c.remark])) for c in shown]
    columns = filled(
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
