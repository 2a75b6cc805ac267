"""The main pass: each block becomes a Summary, and the summaries merge."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from lrcli import limits
from lrcli.core.arrays import Ints
from lrcli.core.matrix import Key
from lrcli.core.problem import Problem
from lrcli.core.summary import Summary
from lrcli.data.dataset import Dataset
from lrcli.data.rows import Rows
from lrcli.data.runner import merged
from lrcli.data.splits import Folds
from lrcli.data.tally import Tally
from lrcli.design.arithmetic import LARGEST
from lrcli.design.design import Design
from lrcli.design.encoder import Encoder
from lrcli.design.frame import Sample
from lrcli.errors import DataError
from lrcli.formula.terms import category_columns
from lrcli.text import visible

SHOWN_ROWS = 10
_SMALLEST_SPREAD = 1 / LARGEST

Extremes = dict[Key, tuple[float, float]]


def _widest(first: Extremes, second: Extremes) -> Extremes:
    """A column that one side never met is zero on all of that side's rows."""
    if not (first and second):
        return first or second
    pairs = {key: (*first.get(key, (0, 0)), *second.get(key, (0, 0))) for key in first | second}
    return {key: (min(values), max(values)) for key, values in pairs.items()}


@dataclass
class Folded:
    """The training rows, boiled down fold by fold."""

    summary: Summary
    sizes: Ints
    extremes: list[Extremes]  # of the raw columns; empty unless min-max scaling needs them
    first_rows: Sample  # ranked by row number

    def merge(self, later: "Folded") -> "Folded":
        return Folded(
            self.summary.merge(later.summary),
            self.sizes + later.sizes,
            [_widest(a, b) for a, b in zip(self.extremes, later.extremes)],
            self.first_rows.merge(later.first_rows),
        )

    @property
    def folds(self) -> list[int]:
        """Those that have rows."""
        return np.flatnonzero(self.sizes).tolist()

    def problem(
        self, design: Design, folds: Sequence[int] | None = None, rounded: bool = False
    ) -> Problem:
        """The regression on the rows of these folds, or of all."""
        folds = self.folds if folds is None else list(folds)
        gram = self.summary.of_folds(folds, rounded).gram(design.gram_keys)
        if not (np.diagonal(gram.high) < LARGEST**2 * 1e20).all():
            raise DataError(
                "The values are too large to square. Divide the largest, as in I(x/1e9)."
            )
        extremes = None
        if self.extremes:
            found: Extremes = {}
            for fold in folds:
                found = _widest(found, self.extremes[fold])
            extremes = np.array([found.get(key, (0.0, 0.0)) for key in design.positions]).T
        return Problem(
            gram, int(self.sizes[folds].sum()), design.intercept, design.centring, extremes
        )


@dataclass
class Summarised:
    tally: Tally
    folded: Folded | None

    def merge(self, later: "Summarised") -> "Summarised":
        return Summarised(self.tally.merge(later.tally), merged([self.folded, later.folded]))


def _fold_rows(
    rule: Folds, encoder: Encoder, raw: Encoder | None, block: Rows, part: slice
) -> Folded:
    rows = block.take(part)
    folds = rule.of(rows.frame, rows.numbers)
    sizes = np.bincount(folds, minlength=rule.count)
    ordered = block.take(part.start + np.argsort(folds, kind="stable")) if len(sizes) > 1 else rows
    matrix = encoder.encode(ordered.frame)
    if ordered.weights is not None:
        matrix = matrix.scaled(np.sqrt(ordered.weights))
    if len(matrix.keys) + sum(len(group.keys) for group in matrix.indicators) > 2 * limits.TERMS:
        raise DataError(
            f"The model has more terms than the limit of {limits.TERMS:,}. Leave out the columns "
            "with the most levels, with --exclude."
        )
    summary = Summary.of(matrix, sizes)
    if not summary.is_below(LARGEST**2):
        encoder.refuse_undefined(rows.frame)
    extremes = [
        raw.encode(ordered.frame.take(slice(end - size, end))).extremes() if size else {}
        for size, end in zip(sizes, np.cumsum(sizes))
        if raw
    ]
    first = rows.take(slice(SHOWN_ROWS))
    return Folded(summary, sizes, extremes, Sample.of(first.frame, first.numbers, SHOWN_ROWS))


def _summarise_block(
    folds: Folds, encoder: Encoder, raw: Encoder | None, categories: list[str], rows: Rows
) -> Summarised:
    tally = Tally.of(rows, categories)
    parts = rows.frame.slices(encoder.width(rows.frame))
    return Summarised(tally, merged(_fold_rows(folds, encoder, raw, rows, part) for part in parts))


def summarise(
    dataset: Dataset,
    designs: Sequence[Design],
    precise: bool,
    with_extremes: bool,
) -> Summarised:
    """One summary serves every candidate: it holds the union of their columns."""
    terms = [term for design in designs for term in design.terms]
    centres = {text: centre for design in designs for text, centre in design.centres.items()}
    encoder = Encoder(terms, centres, (designs[0].target, designs[0].target_centre), precise)
    raw = Encoder(terms, {}) if with_extremes else None
    categories = category_columns(term.factors for term in terms)
    function = partial(_summarise_block, dataset.rule.folds, encoder, raw, categories)
    found = dataset.reduce(function, "Refining" if precise else "Fitting")
    if found is None:
        raise DataError(f"{dataset.name} has no rows of data.")
    return found


def described(design: Design, tally: Tally) -> Design:
    """The design, complete with the levels and ranges that the pass found."""
    variables = tuple(map(tally.described, design.variables))
    for variable in variables:
        if 0 < variable.high - variable.low < _SMALLEST_SPREAD:
            name = visible(variable.name)
            raise DataError(f"{name} is too small to square. Multiply it, as in I({name}*1e150).")
    return replace(design, variables=variables)
