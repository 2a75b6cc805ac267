"""The tables of tests: of terms, of hypotheses, and between models."""

from collections.abc import Mapping, Sequence
from typing import Any

from lrcli.report.document import Grid, Part, filled, on_the_point, p_value
from lrcli.results.fits import Comparison, FittedModel
from lrcli.text import shortened


def _tests(rows: Sequence[Any]) -> list[tuple[str, list[str]]]:
    return [
        ("df", [str(row.df or "") for row in rows]),
        ("F", on_the_point((row.f for row in rows), 4)),
        ("p", [p_value(row.p_value) for row in rows]),
    ]


def named_grid(title: str, names: Sequence[str], columns: list[tuple[str, list[str]]]) -> Grid:
    """`names` tell whose each row is, where there are several fits."""
    named = [name if at == 0 or name != names[at - 1] else "" for at, name in enumerate(names)]
    texts = frozenset([0, 1] if any(names) else [0])
    return Grid(title, filled([("fit", named), *columns]), texts, named_by=len(texts))


def test_parts(fits: Sequence[tuple[str, FittedModel]]) -> list[Part]:
    parts: list[Part] = []
    if terms := [(name, row) for name, fitted in fits for row in fitted.anova or ()]:
        names, rows = zip(*terms)
        squares = on_the_point(row.sum_sq for row in rows)
        columns = [("term", [row.term for row in rows]), ("sum of squares", squares), *_tests(rows)]
        parts.append(named_grid("Terms, each given the others (type II)", names, columns))
    if tests := [(name, row) for name, fitted in fits for row in fitted.hypotheses or () if row.df]:
        names, rows = zip(*tests)
        columns = [("hypothesis", [row.hypothesis for row in rows]), *_tests(rows)]
        parts.append(named_grid("Hypotheses", names, columns))
    if singles := [(name, row) for name, row in tests if row.estimate is not None]:
        names, rows = zip(*singles)
        level = f"{100 * fits[0][1].model.method.level:g}%"
        keys = {
            "estimate": "estimate",
            "std error": "std_error",
            f"{level} low": "lower",
            f"{level} high": "upper",
        }
        columns = [("hypothesis", [row.hypothesis for row in rows])]
        columns += [
            (name, on_the_point((getattr(row, key) for row in rows), 4))
            for name, key in keys.items()
        ]
        parts.append(named_grid("Left side less right", names, columns))
    return parts


def comparison_parts(comparisons: Sequence[Comparison], names: Mapping[str, str]) -> list[Part]:
    columns = [
        (side, [names.get(label, shortened(label, 60)) for label in labels])
        for side, labels in zip(
            ("smaller", "larger"), zip(*((c.smaller, c.larger) for c in comparisons))
        )
    ]
    grid = Grid("Nested models", filled([*columns, *_tests(comparisons)]), frozenset([0, 1]))
    return [grid] if comparisons else []
