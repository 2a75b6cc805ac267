"""A fit as an equation, where that is short enough to read."""

from lrcli.report.document import number
from lrcli.results.model import Model
from lrcli.text import visible


def equation(model: Model, digits: int = 5, width: int = 72) -> str | None:
    design, parts = model.design, []
    if design.effects or design.instruments or any(term.bases for term in design.terms):
        return None
    for column, row in zip(design.columns, model.coefficients):
        if row.estimate:
            name = f"[{row.term}]" if column.term.categories else row.term.replace(":", " × ")
            size = number(abs(row.estimate), digits) + (f" {name}" if column.term.factors else "")
            parts.append(f"{'-' if row.estimate < 0 else '+'} {size}")
    first, *others = parts or ["+ 0"]
    first = "-" * first.startswith("-") + first[2:]
    text = visible(" ".join([design.target_name, "=", first, *others]))
    return text if len(text) <= width else None
