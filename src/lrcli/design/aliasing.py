"""Where columns depend on each other: which to drop, and how exactly the inputs can tell."""

import itertools
from collections.abc import Mapping

import numpy as np

from lrcli.core.arrays import Floats, Ints, Mask
from lrcli.design.coding import Term
from lrcli.design.design import Design
from lrcli.design.frame import Frame
from lrcli.design.levels import level_key
from lrcli.formula.expression import column_of

_MADE_UP = 1e-11  # of a column's squares, what may be left of it
_SINGLE_PRECISION = 2.0**-24
_FEWEST_DIGITS = 6  # with fewer, what rounding leaves is no weak column
_GLANCE = 12  # values of each column


def column_order(design: Design, gram: Floats) -> Ints | None:
    """Of dependent columns the last is dropped, so put last those whose loss says most.

    `gram` starts with a column of ones. None stands for the model's own order.
    """
    if not design.levels:
        return None
    columns = design.columns
    terms = {key: at for at, key in enumerate(dict.fromkeys(column.term.key for column in columns))}
    references = {name: level_key(level) for name, level in design.references.items()}
    reference_counts = [
        sum(references[name] == level for name, level in zip(column.term.categories, column.levels))
        for column in columns
    ]
    owners = np.array([terms[column.term.key] for column in columns])
    # Sums by level say nothing once effects are taken out of the columns.
    is_made_up = np.zeros(len(owners), bool) if design.effects else _made_up(design, gram, owners)
    order = np.lexsort((np.array(reference_counts), owners, is_made_up))
    return None if (np.diff(order) > 0).all() else order


def _made_up(design: Design, gram: Floats, owners: Ints) -> Mask:
    """The columns of terms that are constant within each level of one larger category."""
    skip = int(not design.intercept)
    sizes = np.bincount(owners)
    is_made_up = np.zeros(len(owners), bool)
    squares = np.diagonal(gram)[skip:-1]
    sums = gram[0, skip:-1]
    for owner, group in itertools.groupby(enumerate(design.columns), lambda pair: owners[pair[0]]):
        own, (column, *_) = map(list, zip(*group))
        term = column.term
        if (
            len(term.factors) != 1
            or not term.categories
            or len(design.levels[term.categories[0]]) < 3
        ):
            continue
        by_level = gram[skip:-1, skip:-1][own]
        weights = sums[own]
        if term.contrasted:  # the reference level has what the others leave
            by_level = np.vstack([by_level, sums - by_level.sum(axis=0)])
            weights = np.append(weights, gram[0, 0] - weights.sum())
        present = weights > 1e-12 * gram[0, 0]
        between = (by_level[present] ** 2 / weights[present, None]).sum(axis=0)
        varies_within = np.bincount(owners, squares - between > _MADE_UP * squares) > 0
        is_smaller = sizes < sizes[owner]
        is_made_up |= (~varies_within & is_smaller)[owners]
    is_made_up[: int(design.intercept)] = False
    return is_made_up


def input_rounding(sample: Frame) -> dict[str, float]:
    """The relative precision of each column whose fractions run on until they are cut short."""
    rounding = {}
    for name, at in sample.positions.items():
        values = sample.values[at, :: max(len(sample) // _GLANCE, 1)][:_GLANCE]
        fractions = values[np.abs(values - np.rint(values)) > 0]
        if len(fractions) < 4:
            continue
        singles = fractions.astype(np.float32)
        largest = np.abs(fractions).max()
        digits = max(
            len(f"{value:.14e}".partition("e")[0].strip("-0")) - 1 for value in fractions.tolist()
        )
        error = 10.0 ** (np.floor(np.log10(largest)) + 1 - digits) / 2
        is_stored_single = (singles == fractions).all() and (fractions * 2**12 % 1).any()
        if is_stored_single or (
            digits in (8, 9) and (singles.astype(str).astype(float) == fractions).all()
        ):
            error = _SINGLE_PRECISION * largest
        if digits >= _FEWEST_DIGITS and error > 1e-15 * largest and np.ptp(fractions) > 1e4 * error:
            rounding[name] = float(error / np.abs(fractions).mean())
    return rounding


def column_rounding(design: Design, inputs: Mapping[str, float]) -> Floats:
    """That of the model's columns, up to the second degree.

    Higher powers, and those of a lone input, are all but dependent however exact the input is.
    """

    def of(term: Term) -> float:
        own = [f.power * inputs.get(column_of(f.expression) or "", 0.0) for f in term.powers]
        is_low = not term.bases and sum(factor.power for factor in term.powers) <= 2
        return sum(own) * (1 if term.plain_column else 4) if is_low and len(inputs) > 1 else 0.0

    return np.array([of(column.term) for column in design.columns])
