"""Plain least squares for many groups at once. Any group that needs more care is left out.

The first pass sums each group about the table's centres. If that costs any group digits, a second
sums them about their own. A last one finds residuals, for robust errors or all but exact fits.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from lrcli import limits
from lrcli.core.arrays import Floats, Ints, Mask
from lrcli.core.id_index import IdIndex
from lrcli.core.sandwich import left_out_residuals
from lrcli.core.stacked import (
    StackedLeastSquares,
    summed_products,
    symmetric,
    times,
    transposed_times,
)
from lrcli.data.dataset import Dataset
from lrcli.data.groups import ByGroup, factorised, group_ids
from lrcli.data.rows import Rows
from lrcli.data.runner import merged
from lrcli.design.arithmetic import evaluate
from lrcli.design.design import Design
from lrcli.design.encoder import Encoder
from lrcli.errors import DataError
from lrcli.estimators.base import too_few_rows
from lrcli.formula.names import backticked
from lrcli.results.model import Method
from lrcli.results.stack import StackedFits, working_columns
from lrcli.spec.fit import FitSpec
from lrcli.workflows.preparing.blueprint import Blueprint

FEW_GROUPS = 100  # of a small table, which are cheap to fit with every digit
_EARLY_TERMS = 10
_MOST_TERMS = 60
_EXACT = 1e-27  # of the target's squares, under which residuals are rounding


def suits(spec: FitSpec, design: Design, blueprint: Blueprint) -> bool:
    others = (spec.penalised, spec.min_norm, spec.descends, spec.chooses_model, spec.draws)
    tests = (spec.cv, spec.test, spec.test_size, spec.checks, blueprint.is_structural)
    return (
        not any(
            [
                *others,
                *spec.other_estimators,
                *tests,
                *(v.imputed or v.is_optional for v in design.variables),
            ]
        )
        and spec.errors not in ("cluster", "hac")
        and spec.scale in (None, "none")
    )


def is_known_early(design: Design) -> bool:
    """Whether the first pass can sum the products: levels are known only after it."""
    return not any(term.categories for term in design.terms) and len(design.columns) <= _EARLY_TERMS


def ranged_expressions(design: Design) -> list[str]:
    return list(dict.fromkeys([*_variables(design), *design.centres]))


def _variables(design: Design) -> list[str]:
    return [backticked(variable.name) for variable in design.variables if variable.is_numeric]


@dataclass(frozen=True)
class Census:
    """What the first pass found of each group, in order."""

    ids: Ints
    read: Ints
    used: Ints
    log_weights: Floats
    products: Floats  # empty, if it could not sum them
    lows: dict[str, Floats]
    highs: dict[str, Floats]

    @staticmethod
    def of(groups: ByGroup, order: Ints, ranged: list[str]) -> "Census":
        sums, ends = (np.array([own[order] for own in each]) for each in (groups.sums, groups.lows))
        lows, highs = dict(zip(ranged, ends)), dict(zip(ranged, -ends[len(ranged) :]))
        read, used = sums[:2].astype(int)
        return Census(groups.ids[order], read, used, sums[2], sums[3:], lows, highs)


def is_worthwhile(design: Design, census: Census, dataset: Dataset) -> bool:
    groups, size = len(census.ids), len(design.columns)
    if groups * size**2 > limits.GROUP_CELLS:
        raise DataError(
            f"{groups:,} groups of {size:,} terms are past the limit: groups × terms² may be "
            f"{limits.GROUP_CELLS:,}. Use fewer terms, or fit some groups at a time with --where."
        )
    is_cheaper = len(census.products) > 0 or 4 * groups > size**2
    return size <= _MOST_TERMS and (groups > FEW_GROUPS or (is_cheaper and not dataset.is_small))


def products_by_group(
    design: Design, rows: Rows, codes: Ints, count: int, centres: Floats | None = None
) -> list[Floats]:
    """`centres` has those of each row, if they are not the design's."""
    own = design.centres if centres is None else dict(zip(design.centres, centres))
    matrix = Encoder(design.terms, own).encode(rows.frame)
    columns = matrix.arranged({key: at for at, key in enumerate(design.gram_keys)})
    columns[-1] = evaluate(design.target, rows.frame) - own[design.target] * design.intercept
    if rows.weights is not None:
        columns *= np.sqrt(rows.weights)
    return summed_products(columns, codes, count)


def stacked(
    spec: FitSpec, design: Design, census: Census, dataset: Dataset
) -> tuple[StackedFits | None, Mask, dict[int, str]]:
    """The fits, which groups they are, and the groups that no care could fit."""
    has_levels = np.array([bool(column.term.categories) for column in design.columns])
    least = max(int((~has_levels).sum()), 1)
    reasons = {
        at: str(too_few_rows(len(has_levels), int(census.used[at])))
        if census.used[at]
        else "It has no usable rows."
        for at in np.flatnonzero(census.used < least).tolist()
    }
    # A group that loses most of its rows may have to be refused.
    members = np.flatnonzero((census.used >= least) & (2 * census.used >= census.read))
    centres = np.array([np.full(len(members), centre) for centre in design.centres.values()])
    products = census.products[:, members]
    if not len(products) or not _keeps_digits(
        StackedLeastSquares(symmetric(products), design.intercept), census.used[members]
    ):
        centres = np.array([census.lows[t] / 2 + census.highs[t] / 2 for t in design.centres])[
            :, members
        ]
        pairs = len(design.gram_keys) * (len(design.gram_keys) + 1) // 2
        products = _summed(
            dataset, census.ids[members], partial(_own_products, design, centres), pairs
        )
    solution = StackedLeastSquares(symmetric(products), design.intercept)
    has_rows = census.used[members] >= (solution.kept | ~has_levels[:, None]).sum(axis=0)
    is_sound = solution.is_sound & has_rows
    is_stacked = np.zeros(len(census.ids), bool)
    is_stacked[members := members[is_sound]] = True
    if not len(members):
        return None, is_stacked, reasons
    if not is_sound.all():
        products, centres = products[:, is_sound], centres[:, is_sound]
        solution = StackedLeastSquares(symmetric(products), design.intercept)
    working, used = solution.coefficients, census.used[members]
    working[0] += centres[list(design.centres).index(design.target)] * design.intercept
    errors = "classical" if spec.errors == "classical" else spec.errors.upper()
    fits = StackedFits(
        design,
        Method("none", 0.0, 0.0, errors, spec.level, dataset.condition),
        used,
        census.log_weights[members],
        centres,
        np.array([census.lows[name][members] for name in _variables(design)]),
        np.array([census.highs[name][members] for name in _variables(design)]),
        products,
        working,
        solution.rss * (used > solution.kept.sum(axis=0)),
        None,
    )
    if errors != "classical" or (solution.fits_closely & (fits.df > 0)).any():
        fits = _with_residuals(fits, solution, spec.errors, census.ids[members], dataset)
    return fits, is_stacked, reasons


def _keeps_digits(solution: StackedLeastSquares, used: Ints) -> bool:
    is_close = solution.fits_closely & (used > len(solution.kept))
    return bool(solution.kept.all() and solution.is_sound.all() and not is_close.any())


def _own_products(
    design: Design, centres: Floats, rows: Rows, groups: Ints, codes: Ints, count: int
) -> list[Floats]:
    return products_by_group(design, rows, codes, count, centres[:, groups])


def _residual_sums(
    fits: StackedFits,
    whitener: Floats,
    kind: str,
    rows: Rows,
    groups: Ints,
    codes: Ints,
    count: int,
) -> list[Floats]:
    """The squared residuals, their products with the whitened columns, and any meat."""
    columns = working_columns(fits.design, rows.frame, fits.centres[:, groups])
    working = fits.working[:, groups]
    roots = np.sqrt(rows.weights_or_ones)
    # The intercept is taken first, since it may be far larger than what is left.
    residuals = evaluate(fits.design.target, rows.frame) - columns[0] * working[0]
    residuals = (residuals - np.einsum("in,in->n", columns[1:], working[1:])) * roots
    whitened = transposed_times(whitener[:, :, groups], columns * roots)
    sums = [np.bincount(codes, residuals * each, count) for each in (residuals, *whitened)]
    if kind == "hc3":
        residuals = left_out_residuals(residuals, np.einsum("in,in->n", whitened, whitened))[0]
    return sums + (
        summed_products(whitened * residuals, codes, count) if kind != "classical" else []
    )


def _with_residuals(
    fits: StackedFits, solution: StackedLeastSquares, kind: str, ids: Ints, dataset: Dataset
) -> StackedFits:
    size = len(fits.working)
    function = partial(_residual_sums, replace(fits), solution.whitener, kind)
    width = 1 + size + (kind != "classical") * size * (size + 1) // 2
    (squares,), step, meat = np.split(_summed(dataset, ids, function, width), [1, 1 + size])
    rss, df = squares - (step**2).sum(axis=0), fits.df
    return replace(
        fits,
        working=fits.working + times(solution.whitener, step),
        rss=np.where((rss > _EXACT * solution.gram[-1, -1]) & (df > 0), rss, 0.0),
        meat=meat * (fits.used / np.maximum(df, 1) if kind == "hc1" else 1) if len(meat) else None,
    )


@dataclass(frozen=True)
class _Summing:
    by: tuple[str, ...]
    index: IdIndex
    function: partial[list[Floats]]
    width: int

    def of_block(self, rows: Rows) -> ByGroup | None:
        return merged(map(self._of_rows, rows.slices(self.width)))

    def _of_rows(self, rows: Rows) -> ByGroup | None:
        groups = self.index.codes(group_ids(rows.frame, self.by))
        rows = rows.where(groups >= 0)
        groups = groups[groups >= 0]
        if not len(rows):
            return None
        codes, firsts = factorised(groups)
        sums = self.function(rows, groups, codes, len(firsts))
        return ByGroup(groups[firsts], sums)


def _summed(dataset: Dataset, ids: Ints, function: partial[list[Floats]], width: int) -> Floats:
    """(width, groups), from a pass over the rows of these groups."""
    sums = np.zeros((width, len(ids)))
    summing = _Summing(dataset.rule.by, IdIndex(ids), function, width)
    dataset.expect_more_passes()
    if found := dataset.reduce_if_any(summing.of_block, "Fitting groups"):
        sums[:, found.ids] = [own[: len(found.ids)] for own in found.sums]
    return sums
