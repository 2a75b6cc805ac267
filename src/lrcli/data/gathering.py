"""The main pass: each block of rows becomes sums by fold, and the sums merge."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from lrcli.core.arrays import Ints
from lrcli.core.cross_products import CrossProducts
from lrcli.data.dataset import Dataset
from lrcli.data.moments import Extremes, Moments, RowMoments, SummedMoments, widest
from lrcli.data.rows import Rows
from lrcli.data.runner import merged
from lrcli.data.splits import Folds
from lrcli.data.tally import Tally
from lrcli.design.aliasing import input_rounding
from lrcli.design.arithmetic import LARGEST, evaluate_defined
from lrcli.design.design import Design
from lrcli.design.encoder import Encoder
from lrcli.design.frame import Frame
from lrcli.design.levels import level_key
from lrcli.errors import DataError
from lrcli.formula.terms import category_columns
from lrcli.text import visible

SHOWN_ROWS = 10
_FEW_LEVELS = 100
_SMALLEST_SPREAD = 1 / LARGEST


@dataclass
class _FoldSums:
    cross_products: CrossProducts
    sizes: Ints
    extremes: list[Extremes]

    def merge(self, later: "_FoldSums") -> "_FoldSums":
        extremes = list(map(widest, self.extremes, later.extremes))
        return _FoldSums(
            self.cross_products.merge(later.cross_products), self.sizes + later.sizes, extremes
        )


@dataclass(frozen=True)
class _Pass:
    folds: Folds
    encoders: list[tuple[Encoder, Encoder | None]]  # of working columns, and of raw ones
    largest: Design
    held_rows: int | None  # how many of the first rows to keep; None for all

    def of_block(self, rows: Rows) -> "_Gathered":
        tally = Tally.of(rows, category_columns(term.factors for term in self.largest.terms))
        self.check_size(tally)
        sums = [
            merged(
                self._sums(encoder, raw, rows, part)
                for part in rows.frame.slices(encoder.width(rows.frame))
            )
            for encoder, raw in self.encoders
        ]
        return _Gathered(self, tally, sums, rows.take(np.arange(len(rows))[: self.held_rows]))

    def check_size(self, tally: Tally) -> None:
        """Before the cross-products of too many levels take their memory."""
        if sum(map(len, tally.levels.values())) > _FEW_LEVELS:
            self.largest.check_size(lambda name: len(set(map(level_key, tally.levels[name]))))

    def _sums(self, encoder: Encoder, raw: Encoder | None, block: Rows, part: slice) -> _FoldSums:
        rows = block.take(part)
        folds = self.folds.of(rows.frame, rows.numbers)
        sizes = np.bincount(folds, minlength=self.folds.count)
        ordered = (
            block.take(part.start + np.argsort(folds, kind="stable")) if len(sizes) > 1 else rows
        )
        matrix = encoder.encode(ordered.frame)
        if ordered.weights is not None:
            matrix = matrix.scaled(np.sqrt(ordered.weights))
        cross_products = CrossProducts.of(matrix, sizes)
        if not cross_products.is_below(LARGEST**2):
            encoder.refuse_undefined(rows.frame)
        extremes = [
            raw.encode(ordered.frame.take(slice(end - size, end))).extremes() if size else {}
            for size, end in zip(sizes, np.cumsum(sizes))
            if raw
        ]
        return _FoldSums(cross_products, sizes, extremes)


@dataclass
class _Gathered:
    of_pass: _Pass
    tally: Tally
    sums: list[_FoldSums | None]  # for each encoder
    rows: Rows

    def merge(self, later: "_Gathered") -> "_Gathered":
        tally, wanted = self.tally.merge(later.tally), self.of_pass.held_rows
        self.of_pass.check_size(tally)
        rows = (
            self.rows
            if len(self.rows) == wanted
            else self.rows.merge(later.rows).take(slice(wanted))
        )
        return _Gathered(
            self.of_pass, tally, [merged(pair) for pair in zip(self.sums, later.sums)], rows
        )


def summed_moments(
    dataset: Dataset, drafts: Sequence[Design], sample: Frame, precise: bool, with_extremes: bool
) -> tuple[Tally, list[Moments]]:
    """In one pass, the moments of each design; none if no row counts.

    Nested designs, such as degrees, are summed as one.
    """
    centres = {text: centre for draft in drafts for text, centre in draft.centres.items()}
    target, union = (
        (drafts[0].target, drafts[0].target_centre),
        [t for d in drafts for t in d.terms],
    )
    largest = max(drafts, key=lambda draft: draft.encoder.width(sample))
    are_nested = Encoder(union, centres).width(sample) <= 2 * largest.encoder.width(sample)
    encoders = [
        (Encoder(terms, centres, target, precise), Encoder(terms, {}) if with_extremes else None)
        for terms in ([union] if are_nested else [list(draft.terms) for draft in drafts])
    ]
    of_pass = _Pass(dataset.rule.folds, encoders, largest, SHOWN_ROWS)
    found = _gathered(dataset, of_pass, "Refining" if precise else "Fitting")
    first = partial(
        SummedMoments,
        log_weights=found.tally.log_weights,
        first_rows=found.rows,
        rounding=input_rounding(sample),
    )
    folds = of_pass.folds.of(found.rows.frame, found.rows.numbers)
    return found.tally, [
        first(
            _described(draft, found.tally),
            own.sizes,
            first_folds=folds,
            cross_products=own.cross_products,
            extremes=own.extremes,
        )
        for draft, own in zip(drafts, found.sums * len(drafts) if are_nested else found.sums)
        if own
    ]


def row_moments(dataset: Dataset, drafts: Sequence[Design]) -> tuple[Tally, list[Moments]]:
    rule = dataset.rule.folds
    found = _gathered(dataset, _Pass(rule, [], drafts[-1], None), "Fitting")
    tally, rows, shown = found.tally, found.rows, slice(SHOWN_ROWS)
    evaluate_defined(drafts[0].target, rows.frame)
    folds = rule.of(rows.frame, rows.numbers)
    sizes = np.bincount(folds, minlength=rule.count)
    return tally, [
        RowMoments(
            _described(draft, tally),
            sizes,
            tally.log_weights,
            rows.take(shown),
            folds[shown],
            rows,
            folds,
        )
        for draft in drafts
    ]


def _gathered(dataset: Dataset, of_pass: _Pass, step: str) -> _Gathered:
    found = dataset.reduce(of_pass.of_block, step)
    if found is None:
        raise DataError(f"{dataset.name} has no rows of data.")
    return found


def _described(design: Design, tally: Tally) -> Design:
    """The design, complete with the levels and ranges that the pass found."""
    variables = tuple(map(tally.described, design.variables))
    for variable in variables:
        if 0 < variable.high - variable.low < _SMALLEST_SPREAD:
            name = visible(variable.name)
            raise DataError(f"{name} is too small to square. Multiply it, as in I({name}*1e150).")
    return replace(design, variables=variables)
