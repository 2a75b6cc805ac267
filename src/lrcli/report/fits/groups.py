"""The fits of groups, for people: a row for each of a few, and a summary of many."""

import itertools

import numpy as np

from lrcli.report.document import Facts, Grid, Part, aligned, filled, number, on_the_point, share
from lrcli.report.fits.checks import several_check_parts
from lrcli.report.fits.long_table import long_table
from lrcli.report.fits.one import (
    LONGEST_FORMULA,
    Shown,
    design_facts,
    losses,
    model_parts,
    rows_line,
    solver_line,
)
from lrcli.report.fits.tests import test_parts
from lrcli.results.fits import FittedGroups
from lrcli.results.groups import GroupedModel
from lrcli.text import counted, listed, shortened

_LISTED_GROUPS = 60
_QUANTILES = {"min": 0, "25%": 0.25, "median": 0.5, "75%": 0.75, "max": 1}


def group_parts(groups: FittedGroups, source: str, shown: Shown) -> list[Part]:
    model = groups.model
    first = next(filter(None, map(model.of, range(len(model)))))
    failed = f", {len(model.reasons):,} with no fit" if model.reasons else ""
    methods = {own.method.errors.partition(",")[0] for own in (first, *model.own.values())} - {
        "none"
    }
    pairs = [
        ("Model", shortened(model.design.formula, LONGEST_FORMULA)),
        ("By", f"{listed(model.levels)}: {counted(len(model), 'group')}{failed}"),
        ("Rows", rows_line(model.rows, source)),
        ("Left out", losses(groups.left_out) if groups.left_out else ""),
        (
            "Solver",
            shortened(
                "; ".join(dict.fromkeys(map(solver_line, (first, *model.own.values())))), 200
            ),
        ),
        *design_facts(model.design, listed(sorted(methods)), first.method.where),
    ]
    overview = Facts([pair for pair in pairs if pair[1]])
    if len(model) > _LISTED_GROUPS:
        return [overview, _summary(model), *_test_summary(groups)]
    fits = [
        (listed(model.group(at).values()), f)
        for at in range(len(model))
        if (f := groups.fitted(at))
    ]
    if shown.details:
        reports = ([name, *model_parts(fitted, source, shown)] for name, fitted in fits)
        return [overview, _listing(model), *itertools.chain(*reports)]
    checks = several_check_parts([(name, fitted.checks) for name, fitted in fits], shown.checks)
    return [overview, _listing(model), *checks, *test_parts(fits)]


def _listing(groups: GroupedModel) -> Grid:
    models = list(map(groups.of, range(len(groups))))
    by_term = [{row.term: row for row in groups.coefficients(model)} for model in models]
    columns = [(name, list(levels)) for name, levels in groups.levels.items()]
    columns.append(("rows", [f"{groups.rows_of(at).used:,}" for at in range(len(groups))]))
    for term in dict.fromkeys(term for rows in by_term for term in rows):
        rows = [own.get(term) for own in by_term]
        errors = [
            f" ({number(r.std_error, 2)})" if r and r.std_error is not None else "" for r in rows
        ]
        estimates = [number(row.estimate if row else None, 4) for row in rows]
        width = max(map(len, errors))
        columns.append(
            (term, [cell and cell + error.ljust(width) for cell, error in zip(estimates, errors)])
        )
    figures = [
        ("R²", aligned([share(m.fit.r_squared if m else None) for m in models])),
        ("test RMSE", on_the_point((m.test.rmse if m and m.test else None for m in models), 4)),
    ]
    has_errors = any(model and model.uncertainty for model in models)
    note = "Standard errors in parentheses. " if has_errors else ""
    note += "--format csv or json has every figure."
    texts = frozenset(range(len(groups.levels)))
    return Grid("Coefficients", columns + filled(figures), texts, note=note, named_by=len(texts))


def _summary(groups: GroupedModel) -> Grid:
    table = long_table([groups])
    terms, estimates = table.texts["term"], table.figures[0]
    series = {name: estimates[terms.codes == at] for at, name in enumerate(terms.spellings)}
    series |= dict(zip(("rows", "R²", "residual sd"), table.of_fits))
    known = [values[np.isfinite(values)] for values in series.values()]
    columns = [("", list(series)), ("groups", [f"{len(values):,}" for values in known])]
    for name, quantile in _QUANTILES.items():
        cells = [number(np.quantile(v, quantile), 4) if len(v) else "" for v in known]
        columns.append((name, cells))
    note = "--format csv gives every group's figures, and json its tests and notes."
    return Grid("Estimates across the groups", columns, rule_before=len(series) - 3, note=note)


def _test_summary(groups: FittedGroups) -> list[Part]:
    p_values: dict[str, list[float]] = {}
    for fitted in groups.own.values():
        tests = [(row.term, row.p_value) for row in fitted.anova or ()]
        for name, value in tests + [
            (row.hypothesis, row.p_value) for row in fitted.hypotheses or ()
        ]:
            p_values.setdefault(name, []).extend([] if value is None else [value])
    columns = [
        ("test", list(p_values)),
        ("groups", [f"{len(own):,}" for own in p_values.values()]),
        ("with p < 0.05", [f"{sum(value < 0.05 for value in own):,}" for own in p_values.values()]),
    ]
    return [Grid("Tests across the groups", columns)] if p_values else []
