"""Where columns depend on each other: which to drop, and how exactly the inputs can tell."""

import itertools

import numpy as np

from lrcli.core.arrays import Floats, Ints, Mask
from lrcli.design.design import Design
from lrcli.design.frame import Frame
from lrcli.design.levels import level_key

_MADE_UP = 1e-11  # of a column's squares, what may be left of it
_SINGLE_PRECISION = 2.0**-24
_GLANCE = 12  # values of each column


def column_order(design: Design, gram: Floats) -> Ints | None:
    """Of dependent columns the last is dropped, so put last those whose loss says most.

    `gram` starts with a column of ones. None stands for the model's own order.
    """
    if not design.levels:
        return None
    columns = design.columns
    terms = {key: at for at, key in enumerate(dict.fromkeys(column.term.key for column in columns))}
    references = {name: level_key(levels[0]) for name, levels in design.levels.items()}
    reference_counts = [
        sum(references[name] == level for name, level in zip(column.term.categories, column.levels))
        for column in columns
    ]
    owners = np.array([terms[column.term.key] for column in columns])
    order = np.lexsort((np.array(reference_counts), owners, _made_up(design, gram, owners)))
    return None if (np.diff(order) > 0).all() else order


def _made_up(design: Design, gram: Floats, owners: Ints) -> Mask:
    """The columns of terms that are constant within each level of one larger category."""
    skip, sizes = int(not design.intercept), np.bincount(owners)
    is_made_up = np.zeros(len(owners), bool)
    squares, sums = np.diagonal(gram)[skip:-1], gram[0, skip:-1]
    for owner, group in itertools.groupby(enumerate(design.columns), lambda pair: owners[pair[0]]):
        own, (column, *_) = map(list, zip(*group))
        term = column.term
        if (
            len(term.factors) != 1
            or not term.categories
            or len(design.levels[term.categories[0]]) < 3
        ):
            continue
        by_level, weights = gram[skip:-1, skip:-1][own], sums[own]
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
    """The relative precision of each column that single precision, or six digits, has cut short."""
    rounding = {}
    for name, at in sample.positions.items():
        values = sample.values[at, :: max(len(sample) // _GLANCE, 1)][:_GLANCE]
        fractions = values[np.abs(values - np.rint(values)) > 0]
        if len(fractions) < 4 or np.abs(fractions).max() > 1e6:
            continue
        singles = fractions.astype(np.float32)
        is_stored_single = (singles == fractions).all() and (fractions * 2**12 % 1).any()
        digits = max(len(f"{value:.14e}"[:-4].strip("-0")) - 1 for value in fractions.tolist())
        if is_stored_single or (
            digits in (8, 9) and (singles.astype(str).astype(float) == fractions).all()
        ):
            rounding[name] = _SINGLE_PRECISION
        elif digits in (6, 7) and np.abs(fractions).max() <= 1:
            rounding[name] = 10.0 ** (1 - digits) / 2
    return rounding
