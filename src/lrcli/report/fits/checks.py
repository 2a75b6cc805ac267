"""The checks of a fit: a line for each that fails, and tables of all."""

from collections.abc import Sequence

from lrcli.report.document import Facts, Part, fixed, number, on_the_point, p_value
from lrcli.report.fits.tests import named_grid
from lrcli.results.checks import Checks
from lrcli.text import prefixed

_NAMES = {
    "breusch_pagan": "even spread (Breusch-Pagan)",
    "durbin_watson": "unrelated neighbours (Durbin-Watson)",
    "reset": "no bend (RESET)",
    "lack_of_fit": "no lack of fit to repeats",
}


def failure_facts(checks: Checks, name: str = "") -> list[tuple[str, str]]:
    return [("Check", prefixed(name, f"{own.finding} {own.remedy}")) for own in checks.failed]


def check_parts(fits: Sequence[tuple[str, Checks]]) -> list[Part]:
    names, titles, tests = zip(
        *(
            (name, title, getattr(checks, key))
            for name, checks in fits
            for key, title in _NAMES.items()
        )
    )
    columns = [
        ("assumption", list(titles)),
        ("statistic", [number(test.statistic, 4) if test else "does not apply" for test in tests]),
        ("p", [p_value(test.p_value) if test else "" for test in tests]),
    ]
    parts: list[Part] = [named_grid("Checks", names, columns)]
    if pairs := [(name, row) for name, checks in fits for row in checks.influential]:
        names, rows = zip(*pairs)
        columns = [
            ("line", [str(row.line) for row in rows]),
            ("Cook's distance", on_the_point((row.cooks_d for row in rows), 3)),
            ("leverage", on_the_point((row.leverage for row in rows), 3)),
            ("studentized", [fixed(row.studentized, 2) for row in rows]),
        ]
        parts.append(named_grid("Most influential rows", names, columns))
    return parts


def several_check_parts(fits: Sequence[tuple[str, Checks | None]], shows_all: bool) -> list[Part]:
    checked = [(name, checks) for name, checks in fits if checks]
    failed = [pair for name, checks in checked for pair in failure_facts(checks, name)]
    parts: list[Part] = [Facts(failed)] if failed else []
    return parts + check_parts(checked) if checked and shows_all else parts
