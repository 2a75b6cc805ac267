"""The table of one model's coefficients: each term once, and long runs folded into a count."""

import itertools
from collections.abc import Iterator, Sequence

from lrcli.design.design import Design
from lrcli.report.document import Grid, filled, fixed, on_the_point, p_value
from lrcli.results.model import Coefficient, Model
from lrcli.text import counted

_LONG_RUN = 25  # levels of one term
_RUN_SHOWN = 3
_HIGH_VIF = 10
AFFECTED = "†"


def folded(design: Design, rows: Sequence[Coefficient]) -> Iterator[Coefficient | str]:
    """Text stands for the rest of a long run of levels."""
    for term, run in itertools.groupby(zip(design.columns, rows), lambda pair: pair[0].term):
        own = [row for _, row in run]
        if term.categories and len(own) >= _LONG_RUN:
            yield from own[:_RUN_SHOWN]
            yield f"{len(own) - _RUN_SHOWN:,} more of {term.name}"
        else:
            yield from own


def coefficient_grid(model: Model, details: bool) -> Grid:
    affected = set(model.affected_terms)
    listed: list[Coefficient | str] = [*model.coefficients]
    if model.method.lasso and not details:
        zeros = sum(row.estimate == 0 for row in model.coefficients)
        listed = [row for row in model.coefficients if row.estimate != 0 or zeros < 2]
        listed += [f"{counted(zeros, 'term')} at 0"] if zeros > 1 else []
    elif not details:
        listed = list(folded(model.design, model.coefficients))
    rows = [Coefficient.blank(f"({row})") if isinstance(row, str) else row for row in listed]
    references = {
        c.name
        for c in model.design.columns
        if model.effects
        and model.design.is_reference(c)
        and c.name not in affected
        and model.deviations[model.design.positions[c.key]]
    }

    def stand_in(row: Coefficient | str) -> str:
        return "" if isinstance(row, str) else "reference" if row.term in references else "dropped"

    estimates = on_the_point(row.estimate for row in rows)
    level = f"{100 * model.method.level:g}%"
    columns = filled(
        [
            (
                "term",
                [row.term + (f" {AFFECTED}" if row.term in affected else "") for row in rows],
            ),
            ("estimate", [cell or stand_in(row) for cell, row in zip(estimates, listed)]),
            (
                "scaled",
                on_the_point(None if model.uncertainty else row.scaled_estimate for row in rows),
            ),
            ("std error", on_the_point((row.std_error for row in rows), 4)),
            ("t", [fixed(row.t, 2) for row in rows]),
            ("p", [p_value(row.p_value) for row in rows]),
            (f"{level} low", on_the_point((row.lower for row in rows), 4)),
            (f"{level} high", on_the_point((row.upper for row in rows), 4)),
            ("VIF", [fixed(row.vif, 1) if details else "" for row in rows]),
        ]
    )
    notes = [
        f"{AFFECTED} This estimate depends on which term was dropped." if affected else "",
        "--details lists every term." * any(isinstance(row, str) for row in listed),
    ]
    return Grid("Coefficients", columns, spare="t", note=" ".join(filter(None, notes)))


def inflated_terms(model: Model) -> list[tuple[str, float]]:
    """Plain columns of high VIF. Those that are also squared or crossed have one by design."""
    design = model.design
    reused = {p.expression for t in design.terms if not t.plain_column for p in t.powers}
    pairs = [
        (row.term, row.vif)
        for column, row in zip(design.columns, model.coefficients)
        if column.term.plain_column and column.term.powers[0].expression not in reused
        if row.vif and row.vif > _HIGH_VIF
    ]
    return (
        sorted(pairs, key=lambda pair: -pair[1]) if model.uncertainty and design.intercept else []
    )
