"""Several models side by side, as a paper prints them."""

from collections.abc import Sequence

from lrcli.errors import UsageError
from lrcli.report.document import Facts, Part
from lrcli.report.fits.checks import several_check_parts
from lrcli.report.fits.one import (
    EXACT,
    LONGEST_FORMULA,
    Shown,
    design_facts,
    rows_line,
    solver_line,
)
from lrcli.report.fits.side_table import side_table
from lrcli.report.fits.tests import comparison_parts, test_parts
from lrcli.results.fits import Comparison, FittedModel
from lrcli.results.model import Model
from lrcli.spec.commands import Tabling
from lrcli.text import counted, shortened


def side_by_side(
    fits: Sequence[FittedModel], comparisons: Sequence[Comparison], source: str, shown: Shown
) -> list[Part]:
    models = [fitted.model for fitted in fits]
    names = _headings(models, shown.table)
    table = side_table(fits, names, shown.details, shown.table)
    if shown.table.bare:
        return [table]
    return [
        _legend(models, names, source),
        table,
        *several_check_parts([(name, f.checks) for name, f in zip(names, fits)], shown.checks),
        *comparison_parts(comparisons, {model.label: name for model, name in zip(models, names)}),
        *test_parts(list(zip(names, fits))),
    ]


def _headings(models: Sequence[Model], look: Tabling) -> Sequence[str]:
    if look.labels and len(look.labels) != len(models):
        raise UsageError(
            f"--labels needs {counted(len(models), 'name')}, and has {len(look.labels)}."
        )
    targets = [model.design.target_name for model in models]
    quantiles = [model.method.title for model in models if model.method.quantile]
    has_one_formula = len({model.design.formula for model in models}) == 1
    groups = [model.label for model in models] if look.table_flags and has_one_formula else []
    numbers = [f"({at})" for at in range(1, len(models) + 1)]
    choices = (quantiles if has_one_formula else [], targets, groups, numbers)
    return look.labels or next(own for own in choices if len(set(own)) == len(models))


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
    if all(own["Solver"] == EXACT for own in facts):
        facts = [{key: text for key, text in own.items() if key != "Solver"} for own in facts]
    references = dict.fromkeys(own.pop("Reference") for own in facts if "Reference" in own)
    shared = {
        key: text for key, text in facts[0].items() if all(own.get(key) == text for own in facts)
    }
    is_of_quantiles = names[0] == models[0].method.title
    pairs = (
        [("Model", shortened(models[0].design.formula, LONGEST_FORMULA))] if is_of_quantiles else []
    )
    for name, model, own in () if is_of_quantiles else zip(names, models, facts):
        pairs.append((shortened(name, 20), shortened(model.design.formula, LONGEST_FORMULA)))
        pairs += [
            ("", f"{key}: {text}") for key, text in own.items() if key not in ("Rows", *shared)
        ]
    pairs += shared.items()
    widest = [text for text in references if not any(text in other != text for other in references)]
    return Facts([*pairs, ("Reference", "; ".join(widest))] if widest else pairs)
