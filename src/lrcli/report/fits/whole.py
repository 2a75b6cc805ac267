"""A result's report, in each of its forms."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial

from lrcli import limits
from lrcli.errors import UsageError
from lrcli.report.document import Part, Picture, csv_lines
from lrcli.report.fits.content import result_content
from lrcli.report.fits.groups import group_parts
from lrcli.report.fits.long_table import long_table
from lrcli.report.fits.one import Shown, model_parts
from lrcli.report.fits.several import side_by_side
from lrcli.report.fits.tests import comparison_parts
from lrcli.report.formats import Report
from lrcli.results.fits import FitResult, FittedGroups, FittedModel
from lrcli.text import visible

_LISTED_COMPARISONS = 60
_USUAL = Shown()


def fit_report(
    result: FitResult, shown: Shown = _USUAL, pictures: Sequence[Picture] = ()
) -> Report:
    content, csv = partial(result_content, result), partial(_csv, result)
    notes = [] if shown.table.bare else result.notes.messages
    return Report(content, csv, lambda: [*_parts(result, shown), *pictures], notes)


def _csv(result: FitResult) -> Iterable[bytes]:
    if result.lone:
        return csv_lines(list(map(vars, result.lone.model.coefficients)))
    return long_table([fit.model for fit in result.fits]).csv()


def _columns(fit: FittedModel | FittedGroups) -> list[FittedModel]:
    if isinstance(fit, FittedModel):
        return [fit]
    if len(groups := fit.model) > limits.FITS:
        raise UsageError(f"A table has up to {limits.FITS} columns, and these are {len(groups):,}.")
    fits = {groups.name(at): own for at in range(len(groups)) if (own := fit.fitted(at))}
    return [replace(own, model=replace(own.model, label=name)) for name, own in fits.items()]


def _parts(result: FitResult, shown: Shown) -> list[Part]:
    if shown.table.table_flags:
        columns = [column for fit in result.fits for column in _columns(fit)]
        return side_by_side(columns, result.comparisons, result.data_name, shown)
    parts: list[Part] = [result.target_guess] if result.target_guess else []
    source = result.data_name
    plain = [f for f in result.fits if isinstance(f, FittedModel)]
    for fit in result.fits:
        parts += group_parts(fit, source, shown) if isinstance(fit, FittedGroups) else []
    if len(plain) > 1:
        return parts + side_by_side(plain, result.comparisons, source, shown)
    parts += model_parts(plain[0], source, shown) if plain else []
    comparisons, names = result.comparisons[:_LISTED_COMPARISONS], dict[str, str]()
    for number, fit in enumerate(result.fits, 1):  # in the order printed
        own = (label for c in comparisons for label in (c.smaller, c.larger))
        prefix = visible(fit.model.label) + ", "
        names |= {n: f"({number}) {n.removeprefix(prefix)}" for n in own if n.startswith(prefix)}
    return parts + comparison_parts(comparisons, names)
