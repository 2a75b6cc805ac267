"""The main pass: each block of rows becomes sums by fold, and the sums merge."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from lrcli.core.arrays import Ints
from lrcli.core.cross_products import CrossProducts
from lrcli.data.dataset import Dataset
from lrcli.data.moments import Extremes, Moments, RowMoments, SummedMoments, widest
from lrcli.data.rows import RowRule, Rows, every_row, joint_rule
from lrcli.data.runner import merged
from lrcli.data.splits import Folds
from lrcli.data.suspects import Suspects, suspects_in
from lrcli.data.tally import Tally
from lrcli.design.aliasing import input_rounding
from lrcli.design.arithmetic import LARGEST, evaluate_defined
from lrcli.design.derived import with_derived
from lrcli.design.design import Design
from lrcli.design.encoder import Encoder
from lrcli.design.frame import Frame
from lrcli.design.gaps import any_of
from lrcli.design.levels import level_key
from lrcli.errors import DataError
from lrcli.formula.terms import category_columns
from lrcli.text import visible

SHOWN_ROWS = 10
_FEW_LEVELS = 100
_FEW_COLUMNS = 64  # that cost less summed together than encoded apart
_SMALLEST_SPREAD = 1 / LARGEST


@dataclass
class _FoldSums:
    cross_products: CrossProducts
    sizes: Ints
    extremes: list[Extremes]
    suspects: Suspects | None

    def merge(self, later: "_FoldSums") -> "_FoldSums":
        extremes = list(map(widest, self.extremes, later.extremes))
        return _FoldSums(
            self.cross_products.merge(later.cross_products),
            self.sizes + later.sizes,
            extremes,
            merged([self.suspects, later.suspects]),
        )


@dataclass(frozen=True)
class _Pass:
    folds: Folds
    encoders: list[tuple[Encoder, Encoder | None]]  # of working columns, and of raw ones
    largest: Sequence[Design]  # of each model
    held_rows: int | None  # how many of the first rows to keep; None for all

    def of_block(self, rows: Rows) -> "_Gathered":
        products = (term.factors for design in self.largest for term in design.terms)
        tally = Tally.of(rows, category_columns(products))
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
            for design in self.largest:
                design.term_sizes(lambda name: len(set(map(level_key, tally.levels[name]))))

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
        suspects = suspects_in(ordered, matrix, cross_products.by_fold)
        return _FoldSums(cross_products, sizes, extremes, suspects)


@dataclass
class _Gathered:
    of_pass: _Pass
    tally: Tally
    sums: list[_FoldSums | None]  # for each encoder
    rows: Rows

    def merge(self, later: "_Gathered") -> "_Gathered":
        tally = self.tally.merge(later.tally)
        wanted = self.of_pass.held_rows
        self.of_pass.check_size(tally)
        rows = (
            self.rows
            if len(self.rows) == wanted
            else self.rows.merge(later.rows).take(slice(wanted))
        )
        return _Gathered(
            self.of_pass, tally, [merged(pair) for pair in zip(self.sums, later.sums)], rows
        )


@dataclass
class _Joint:
    """Of several models: the rows that all of them use, and each one's own from those with gaps."""

    shared: _Gathered
    own: list[_Gathered | None]

    def merge(self, later: "_Joint") -> "_Joint":
        own = [merged(pair) for pair in zip(self.own, later.own)]
        return _Joint(self.shared.merge(later.shared), own)


@dataclass(frozen=True)
class _JointPass:
    rule: RowRule
    shared: _Pass
    own: list[tuple[RowRule, _Pass]]

    def of_block(self, rows: Rows) -> _Joint:
        rows = replace(rows, frame=with_derived(rows.frame, self.rule.variables))
        has_gaps = any_of(rows.frame.gaps().values(), len(rows))
        shared = self.shared.of_block(self.rule.training(rows.where(~has_gaps)))
        if not has_gaps.any():
            return _Joint(shared, [None] * len(self.own))
        rest = rows.where(has_gaps)
        return _Joint(shared, [each.of_block(rule.training(rest)) for rule, each in self.own])


class Drafts(NamedTuple):
    """One model's candidate designs, the rule for its rows, and a sample of those."""

    designs: Sequence[Design]
    rule: RowRule
    sample: Frame


def summed_moments(
    dataset: Dataset, models: Sequence[Drafts], precise: bool, with_extremes: bool
) -> list[tuple[Tally, list[Moments]]]:
    """In one pass, the moments of each model's designs; none if no row counts.

    The models must agree on their folds, and on their centres.
    """
    shared = _pass_for(models, precise, with_extremes)
    step = "Refining" if precise else "Fitting"
    if len(models) == 1:
        found = dataset.reduce(shared.of_block, step, models[0].rule.training)
        return [_moments(models[0], found.tally, found.rows, _by_design(found.sums, models))]
    own = [(model.rule, _pass_for([model], precise, with_extremes)) for model in models]
    rule = joint_rule([model.rule for model in models])
    joint = dataset.reduce(_JointPass(rule, shared, own).of_block, step, every_row)
    common = iter(_by_design(joint.shared.sums, models))
    results = []
    for model, (rule, of_pass), with_gaps in zip(models, own, joint.own):
        found = with_gaps or of_pass.of_block(rule.training(joint.shared.rows.take(slice(0))))
        sums = [merged([copy.deepcopy(s), next(common)]) for s in _by_design(found.sums, [model])]
        rows = found.rows.merge(joint.shared.rows)
        first = rows.take(np.argsort(rows.numbers)[:SHOWN_ROWS])
        results.append(_moments(model, found.tally.merge(joint.shared.tally), first, sums))
    return results


def _pass_for(models: Sequence[Drafts], precise: bool, with_extremes: bool) -> _Pass:
    """Designs that mostly overlap, such as degrees, are summed as one."""
    designs = [design for model in models for design in model.designs]
    sizes = {id(d): d.term_sizes_on(model.sample) for model in models for d in model.designs}
    union = {term.key: size for each in sizes.values() for term, size in each.items()}
    largest = [max(model.designs, key=lambda d: sum(sizes[id(d)].values())) for model in models]
    most = max(sum(each.values()) for each in sizes.values())
    are_alike = sum(union.values()) <= max(2 * most + 2, _FEW_COLUMNS)
    centres = {text: centre for design in designs for text, centre in design.centres.items()}
    encoders = []
    for together in [designs] if are_alike else [[design] for design in designs]:
        terms = [term for design in together for term in design.terms]
        targets = list(dict.fromkeys(design.target_column for design in together))
        raw = Encoder(terms, {}) if with_extremes else None
        encoders.append((Encoder(terms, centres, targets, precise), raw))
    return _Pass(models[0].rule.folds, encoders, largest, SHOWN_ROWS)


def _by_design(sums: list[_FoldSums | None], models: Sequence[Drafts]) -> list[_FoldSums | None]:
    return sums * sum(len(model.designs) for model in models) if len(sums) == 1 else sums


def _moments(
    model: Drafts, tally: Tally, first_rows: Rows, sums: list[_FoldSums | None]
) -> tuple[Tally, list[Moments]]:
    folds = model.rule.folds.of(first_rows.frame, first_rows.numbers)
    rounding = input_rounding(model.sample)
    return tally, [
        SummedMoments(
            described(design, tally),
            own.sizes,
            tally.log_weights,
            first_rows,
            folds,
            own.cross_products,
            own.extremes,
            rounding,
            own.suspects.rows if own.suspects else None,
        )
        for design, own in zip(model.designs, sums)
        if own
    ]


def row_moments(dataset: Dataset, drafts: Sequence[Design]) -> tuple[Tally, list[Moments]]:
    rule = dataset.rule.folds
    found = dataset.reduce(_Pass(rule, [], drafts[-1:], None).of_block, "Fitting")
    tally = found.tally
    rows = found.rows
    shown = slice(SHOWN_ROWS)
    evaluate_defined(drafts[0].target, rows.frame)
    folds = rule.of(rows.frame, rows.numbers)
    sizes = np.bincount(folds, minlength=rule.count)
    return tally, [
        RowMoments(
            described(draft, tally),
            sizes,
            tally.log_weights,
            rows.take(shown),
            folds[shown],
            rows,
            folds,
        )
        for draft in drafts
    ]


def described(design: Design, tally: Tally) -> Design:
    """The design, complete with the levels and ranges that the pass found."""
    variables = tuple(map(tally.described, design.variables))
    for variable in variables:
        if 0 < variable.high - variable.low < _SMALLEST_SPREAD:
            name = visible(variable.name)
            raise DataError(f"{name} is too small to square. Multiply it, as in I({name}*1e150).")
    return replace(design, variables=variables)
