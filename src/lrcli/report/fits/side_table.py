"""The table with a column for each model, as a paper prints it."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from lrcli.errors import UsageError
from lrcli.formula.restrictions import respelt
from lrcli.formula.terms import Category
from lrcli.inference.hypotheses import coefficient_names
from lrcli.report.document import Grid, fixed, number, p_value, share
from lrcli.report.fits.coefficients import AFFECTED, folded
from lrcli.results.fits import FittedModel
from lrcli.results.model import Coefficient, Model
from lrcli.spec.commands import Tabling
from lrcli.text import listed, quoted, suggestion

_STAR_ROOM = "   "
Row = tuple[str, list[str]]  # a name, and a cell for each model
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


_NOT_IN_PAPERS = ("Test RMSE", "Test check loss", "Residual sd")


def side_table(
    fits: Sequence[FittedModel], names: Sequence[str], details: bool, look: Tabling
) -> Grid:
    models = [fitted.model for fitted in fits]
    body = list(_estimates(models, details, look))
    footer = [*(_tests(fits) if look.bare else ()), *_figures(models, details, look)]
    rows = body + [(name, [cell + _STAR_ROOM for cell in cells]) for name, cells in footer]
    first = _renamed([name for name, _ in rows], look.rename)
    affected = {term for model in models for term in model.affected_terms}
    first = [new + f" {AFFECTED}" * (old in affected) for new, (old, _) in zip(first, rows)]
    columns = [("" if look.bare else "term", first)]
    columns += [
        (name + _STAR_ROOM, [cells[at] for _, cells in rows]) for at, name in enumerate(names)
    ]
    title, note = "" if look.bare else "Coefficients", _note(fits, names, look)
    if any(name in affected for name, _ in body):
        where = listed(name for name, model in zip(names, models) if model.affected_terms)
        caveat = f"{AFFECTED} Depends on which term was dropped" + f", in {where}" * (len(fits) > 1)
        note = ". ".join(filter(None, [note, caveat]))
    return Grid(title, columns, rule_before=len(body), note=note, stays_whole=look.bare)


def _star_levels(look: Tabling) -> list[float]:
    return [] if look.stars == "none" else sorted(look.stars, reverse=True)


def _figure(value: float, decimals: int | None) -> str:
    """One that the decimals would show as zero keeps two digits."""
    if decimals is None:
        return number(value, 4)
    return number(value, 2) if 0 < abs(value) < 10**-decimals / 2 else f"{value:.{decimals}f}"


def _cells(row: Coefficient | str | None, look: Tabling) -> tuple[str, str]:
    """Padded, so that the stars hang to the right of the figures."""
    if row is None:
        return "", ""
    if isinstance(row, str) or row.estimate is None:
        return ("included" if isinstance(row, str) else "dropped") + _STAR_ROOM, ""
    stars = "*" * sum(row.p_value is not None and row.p_value < p for p in _star_levels(look))
    error = "" if row.std_error is None else f"({_figure(row.std_error, look.digits)})  "
    return _figure(row.estimate, look.digits) + stars.ljust(len(_STAR_ROOM)), error


def _estimates(models: Sequence[Model], details: bool, look: Tabling) -> Iterator[Row]:
    by_term = [
        {
            f"({row})" if isinstance(row, str) else row.term: row
            for row in (
                m.coefficients if details or look.terms else folded(m.design, m.coefficients)
            )
        }
        for m in models
    ]
    chosen = [term for word in look.terms for term in _terms_named(word, models)]
    for term in dict.fromkeys(chosen or (term for rows in by_term for term in rows)):
        estimates, errors = zip(*(_cells(rows.get(term), look) for rows in by_term))
        yield term, list(estimates)
        if any(model.uncertainty for model in models):
            yield "", list(errors)


def _terms_named(word: str, models: Sequence[Model]) -> list[str]:
    """A coefficient, each of a term's, or all that start with what stands before a *."""
    found, known = list[str](), list[str]()
    for model in models:
        for name, positions in coefficient_names(model.design).items():
            known.append(name)
            if name in (word, respelt(word)) or (word[-1] == "*" and name.startswith(word[:-1])):
                found += [model.coefficients[at].term for at in positions]
    if not found:
        raise UsageError(f"No model has a term {quoted(word)}. {suggestion(word, known)}")
    return found


def _tests(fits: Sequence[FittedModel]) -> Iterator[Row]:
    by_name = [
        {row.term: (row.f, row.p_value) for row in fitted.anova or ()}
        | {row.hypothesis: (row.f, row.p_value) for row in fitted.hypotheses or ()}
        for fitted in fits
    ]
    for name in dict.fromkeys(name for tests in by_name for name in tests):
        tests = [own.get(name, (None, None)) for own in by_name]
        yield f"F: {name}", [fixed(f, 2) for f, _ in tests]
        yield "", ["" if p is None else f"[{p_value(p)}]" for _, p in tests]


def _has_effect(name: str, model: Model) -> str:
    """Absorbed, or as a term."""
    lone = (term.factors[0] for term in model.design.terms if len(term.factors) == 1)
    levels = model.design.levels
    as_terms = [f.name for f in lone if isinstance(f, Category) and len(levels[f.column]) > 1]
    plain = {term.plain_column for term in model.design.terms}
    dummies = [v.name for v in model.design.features if v.name in plain and v.high - v.low == 1]
    return "yes" if name in (*model.design.effect_names, *as_terms, *dummies) else "no"


def _figures(models: Sequence[Model], details: bool, look: Tabling) -> Iterator[Row]:
    effects = [name for model in models for name in model.design.effect_names]
    if look.terms:  # a category that is not shown is there to be allowed for
        shown = {term for word in look.terms for term in _terms_named(word, models)}
        columns = (column for model in models for column in model.design.columns)
        lone = [c for c in columns if len(c.term.factors) == len(c.term.categories) == 1]
        listed_terms = {column.term.name for column in lone if column.name in shown}
        effects += [column.term.name for column in lone if column.term.name not in listed_terms]
    rows = {f"{name} effects": partial(_has_effect, name) for name in effects}
    for name, cell in (rows | _FOOTER | (_DETAILS if details else {})).items():
        is_wanted = details or not (look.bare and name in _NOT_IN_PAPERS)
        if is_wanted and any(cells := list(map(cell, models))):
            yield name, cells


def _renamed(names: list[str], changes: Sequence[str]) -> list[str]:
    """A row's name may hold = itself, so the longest that fits is taken."""
    new = {}
    for change in changes:
        fitting = [
            (name, spelling)
            for name in filter(None, names)
            for spelling in (change, respelt(change), f"F: {change}")
            if spelling.startswith(name + "=")
        ]
        if not fitting:
            hint = suggestion(change.rpartition("=")[0], filter(None, names))
            raise UsageError(f"--rename {quoted(change)} starts with no row's name and =. {hint}")
        name, spelling = max(fitting, key=lambda pair: len(pair[0]))
        new[name] = spelling[len(name) + 1 :]
    return [new.get(name, name) for name in names]


def _note(fits: Sequence[FittedModel], names: Sequence[str], look: Tabling) -> str:
    models = [fitted.model for fitted in fits]
    are_bayes = [model.method.estimator == "bayes" for model in models]
    sentences = []
    if all(are_bayes):
        sentences.append("Posterior sds in parentheses")
    elif any(model.uncertainty for model in models):
        sentences.append("Standard errors in parentheses")
        if look.bare and any(fitted.anova or fitted.hypotheses for fitted in fits):
            sentences[0] += ", and p-values in brackets"
        if levels := _star_levels(look):
            sentences.append(listed(f"{'*' * at} p < {p:g}" for at, p in enumerate(levels, 1)))
        if any(are_bayes):
            sentences.append("Bayesian fits have posterior sds")
    if look.bare:
        sentences += _makings(models, names)
    return ". ".join(sentences)


def _makings(models: Sequence[Model], names: Sequence[str]) -> Iterator[str]:
    """What a reader must know that only the legend would say."""
    facts = {
        "Target": [model.design.target_name for model in models],
        "Errors": [model.method.errors.partition(",")[0] for model in models],
        "Estimator": ["two-stage" if m.design.instruments else m.method.title for m in models],
        "Ridge": [f"{m.method.ridge:g}" if m.method.ridge else "" for m in models],
        "Lasso": [f"{m.method.lasso:g}" if m.method.lasso else "" for m in models],
        "Weights": [model.design.weights or "" for model in models],
        "Rows": [model.method.where for model in models],
    }
    for title, texts in facts.items():
        having: dict[str, list[str]] = {}
        for name, text in zip(names, texts):
            if text not in ("", "none", name):
                having.setdefault(text, []).append(name)
        parts = [
            t if len(own) == len(names) else f"{t} in {listed(own)}" for t, own in having.items()
        ]
        if parts:
            yield f"{title}: {'; '.join(parts)}"
