"""Several models side by side, as a paper prints them."""

from collections.abc import Callable, Sequence
from functools import partial

from lrcli.report.document import Facts, Grid, Part, number, share
from lrcli.report.fits.checks import several_check_parts
from lrcli.report.fits.coefficients import folded
from lrcli.report.fits.one import Shown, design_facts, rows_line, solver_line
from lrcli.report.fits.tests import comparison_parts, test_parts
from lrcli.results.fits import Comparison, FittedModel
from lrcli.results.model import Coefficient, Model
from lrcli.text import shortened

_STARS = (0.05, 0.01, 0.001)
_NOTE = "Standard errors in parentheses. * p < 0.05, ** p < 0.01, *** p < 0.001"
_FOOTER: dict[str, Callable[[Model], str]] = {
    "Rows": lambda model: f"{model.rows.used:,}",
    "R²": lambda model: share(model.fit.r_squared),
    "Adjusted R²": lambda model: share(model.fit.adj_r_squared),
    "Within R²": lambda model: share(model.fit.within_r_squared),
    "First-stage F": lambda model: number(
        min((row.f or 0 for row in model.first_stage), default=None), 4
    ),
    "Residual sd": lambda m: number(m.fit.residual_sd, 4) if m.method.estimator != "huber" else "",
    "Huber's scale": lambda m: (
        number(m.fit.residual_sd, 4) if m.method.estimator == "huber" else ""
    ),
    "Check loss": lambda model: number(model.fit.check_loss, 4),
    "Log evidence": lambda model: number(model.fit.log_evidence),
    "Test RMSE": lambda model: (
        number(model.test.rmse, 4) if model.test and not model.method.quantile else ""
    ),
    "Test check loss": lambda model: number(model.test.check_loss, 4) if model.test else "",
}
_DETAILS: dict[str, Callable[[Model], str]] = {
    "Log-likelihood": lambda model: number(model.fit.log_likelihood),
    "AIC": lambda model: number(model.fit.aic),
    "BIC": lambda model: number(model.fit.bic),
}


def side_by_side(
    fits: Sequence[FittedModel], comparisons: Sequence[Comparison], source: str, shown: Shown
) -> list[Part]:
    models = [fitted.model for fitted in fits]
    numbers = [f"({at})" for at in range(1, len(models) + 1)]
    targets = [model.design.target_name for model in models]
    names = targets if len(set(targets)) == len(targets) else numbers
    if (
        len(quantiles := dict.fromkeys(m.method.title for m in models if m.method.quantile))
        == len(models)
        and len({m.design.formula for m in models}) == 1
    ):
        names = list(quantiles)
    return [
        _legend(models, names, source),
        _table(models, names, shown.details),
        *several_check_parts([(name, f.checks) for name, f in zip(names, fits)], shown.checks),
        *comparison_parts(comparisons, {model.label: name for model, name in zip(models, names)}),
        *test_parts(list(zip(names, fits))),
    ]


def _legend(models: Sequence[Model], names: Sequence[str], source: str) -> Facts:
    """What they share stands once; what they do not, beside each formula."""
    facts = [
        dict(
            [
                ("Rows", rows_line(model.rows, source)),
                ("Solver", solver_line(model)),
                *design_facts(model.design, model.method.errors, model.method.where),
                *([("Test", model.test.method)] if model.test else []),
            ]
        )
        for model in models
    ]
    references = dict.fromkeys(own.pop("Reference") for own in facts if "Reference" in own)
    shared = {
        key: text for key, text in facts[0].items() if all(own.get(key) == text for own in facts)
    }
    is_of_quantiles = names[0] == models[0].method.title
    pairs = [("Model", shortened(models[0].design.formula, 140))] if is_of_quantiles else []
    for name, model, own in () if is_of_quantiles else zip(names, models, facts):
        pairs.append((shortened(name, 20), shortened(model.design.formula, 140)))
        pairs += [
            ("", f"{key}: {text}") for key, text in own.items() if key not in ("Rows", *shared)
        ]
    pairs += shared.items()
    widest = [text for text in references if not any(text in other != text for other in references)]
    return Facts(pairs + [("Reference", "; ".join(widest))] * bool(widest))


def _cells(row: Coefficient | str | None) -> list[str]:
    """Padded, so that the stars hang to the right of the figures."""
    if isinstance(row, str):
        return ["included   ", ""]
    if row is None or row.estimate is None:
        return ["dropped   " if row is not None else "", ""]
    stars = "*" * sum(row.p_value is not None and row.p_value < level for level in _STARS)
    error = "" if row.std_error is None else f"({number(row.std_error, 4)})  "
    return [f"{number(row.estimate, 4)}{stars:<3}", error]


def _has_effect(name: str, model: Model) -> str:
    return "yes" if name in model.design.effect_names else "no"


def _table(models: Sequence[Model], names: Sequence[str], details: bool) -> Grid:
    by_term = [
        {
            f"({row})" if isinstance(row, str) else row.term: row
            for row in (m.coefficients if details else folded(m.design, m.coefficients))
        }
        for m in models
    ]
    terms = list(dict.fromkeys(term for rows in by_term for term in rows))
    has_errors = any(model.uncertainty for model in models)
    footer = {
        name: cell
        for name, cell in (_FOOTER | (_DETAILS if details else {})).items()
        if any(map(cell, models))
    }
    absorbed = dict.fromkeys(name for model in models for name in model.design.effect_names)
    footer = {f"{name} effects": partial(_has_effect, name) for name in absorbed} | footer
    first = [cell for term in terms for cell in (term, "")[: 1 + has_errors]]
    columns = [("term", [*first, *footer])]
    for name, model, rows in zip(names, models, by_term):
        body = [cell for term in terms for cell in _cells(rows.get(term))[: 1 + has_errors]]
        columns.append((name + "   ", body + [cell(model) + "   " for cell in footer.values()]))
    are_bayes = [model.method.estimator == "bayes" for model in models]
    note = _NOTE + ". Bayesian fits have posterior sds." * any(are_bayes)
    note = "Posterior sds in parentheses." if all(are_bayes) else note
    return Grid("Coefficients", columns, rule_before=len(first), note=note * has_errors)
