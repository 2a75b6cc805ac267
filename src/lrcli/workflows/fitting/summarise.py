"""The main pass: each block becomes a Summary, and the summaries merge."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from lrcli.core.arrays import Ints
from lrcli.core.matrix import Key
from lrcli.core.problem import Problem
from lrcli.core.summary import Summary
from lrcli.data.dataset import Dataset
from lrcli.data.rows import Rows
from lrcli.data.runner import merged
from lrcli.data.splits import Folds
from lrcli.data.tally import Tally
from lrcli.design.aliasing import column_order, input_rounding
from lrcli.design.arithmetic import LARGEST
from lrcli.design.design import Design
from lrcli.design.encoder import Encoder
from lrcli.design.frame import Frame, Sample
from lrcli.design.levels import level_key
from lrcli.errors import DataError
from lrcli.formula.terms import category_columns
from lrcli.text import visible

SHOWN_ROWS = 10
_FEW_LEVELS = 100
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
    rounding: Mapping[str, float] = field(default_factory=dict)  # of the inputs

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
            gram,
            int(self.sizes[folds].sum()),
            design.intercept,
            design.centring,
            extremes,
            design.bounded,
            column_order(design, gram.high) if folds == self.folds else None,
            np.array([self.rounding.get(c.term.plain_column or "", 0.0) for c in design.columns])
            if self.rounding
            else None,
        )


@dataclass
class Summarised:
    tally: Tally
    folded: list[Folded | None]  # for each group of designs
    largest: Design

    def merge(self, later: "Summarised") -> "Summarised":
        tally = self.tally.merge(later.tally)
        _check_size(self.largest, tally)
        return Summarised(
            tally, [merged(pair) for pair in zip(self.folded, later.folded)], self.largest
        )


def _check_size(design: Design, tally: Tally) -> None:
    """Before the cross-products of too many levels take their memory."""
    if sum(map(len, tally.levels.values())) > _FEW_LEVELS:
        design.check_size(lambda name: len(set(map(level_key, tally.levels[name]))))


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
    folds: Folds,
    encoders: list[tuple[Encoder, Encoder | None]],
    largest: Design,
    categories: list[str],
    rows: Rows,
) -> Summarised:
    tally = Tally.of(rows, categories)
    _check_size(largest, tally)
    folded = [
        merged(
            _fold_rows(folds, encoder, raw, rows, part)
            for part in rows.frame.slices(encoder.width(rows.frame))
        )
        for encoder, raw in encoders
    ]
    return Summarised(tally, folded, largest)


def summarise(
    dataset: Dataset, designs: Sequence[Design], sample: Frame, precise: bool, with_extremes: bool
) -> tuple[Tally, list[Folded]]:
    """In one pass, a summary for each design. Nested designs, such as degrees, share one."""
    centres = {text: centre for design in designs for text, centre in design.centres.items()}
    target, union = (
        (designs[0].target, designs[0].target_centre),
        [t for d in designs for t in d.terms],
    )
    largest = max(designs, key=lambda design: design.encoder.width(sample))
    are_nested = Encoder(union, centres).width(sample) <= 2 * largest.encoder.width(sample)
    encoders = [
        (Encoder(terms, centres, target, precise), Encoder(terms, {}) if with_extremes else None)
        for terms in ([union] if are_nested else [list(design.terms) for design in designs])
    ]
    categories = category_columns(term.factors for term in union)
    function = partial(_summarise_block, dataset.rule.folds, encoders, largest, categories)
    found = dataset.reduce(function, "Refining" if precise else "Fitting")
    if found is None:
        raise DataError(f"{dataset.name} has no rows of data.")
    rounding = input_rounding(sample)
    folded = [replace(each, rounding=rounding) for each in found.folded if each]
    return found.tally, folded * len(designs) if are_nested else folded


def described(design: Design, tally: Tally) -> Design:
    """The design, complete with the levels and ranges that the pass found."""
    variables = tuple(map(tally.described, design.variables))
    for variable in variables:
        if 0 < variable.high - variable.low < _SMALLEST_SPREAD:
            name = visible(variable.name)
            raise DataError(f"{name} is too small to square. Multiply it, as in I({name}*1e150).")
    return replace(design, variables=variables)
