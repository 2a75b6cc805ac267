"""The moments of a design's columns, with the absorbed effects taken out of each.

A pass sums the columns by level, and the effects are solved from that. The next takes the
cross-products of what is left in each row, where subtracting them from the whole loses digits.
If the effects were nearly all of a column, that pass sums the rest by level, for another round.
"""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np

from lrcli import limits
from lrcli.core.absorbing import ATTAINABLE, MOST_STEPS, WANTED, Absorber, NotConverged
from lrcli.core.arrays import Floats, Ints
from lrcli.core.cross_products import CrossProducts
from lrcli.core.extended import Extended
from lrcli.core.id_index import IdIndex
from lrcli.core.matrix import Matrix
from lrcli.data.dataset import Dataset
from lrcli.data.effects import Combinations, Layout, Sets, disconnected_sets, without_singletons
from lrcli.data.gathering import described
from lrcli.data.groups import level_codes
from lrcli.data.moments import Absorbed, SummedMoments
from lrcli.data.rows import Rows
from lrcli.data.runner import merged
from lrcli.data.suspects import Suspects, suspects_in
from lrcli.data.tally import Tally
from lrcli.design.arithmetic import LARGEST
from lrcli.design.design import Design
from lrcli.design.encoder import Encoder, Target
from lrcli.errors import DataError, NoRows
from lrcli.formula.terms import category_columns
from lrcli.text import listed

_ROUNDS = 5
# With this much left of every column, subtracting costs two digits at most. With these rows, one
# that rules the fit stands out before the effects are taken out.
_SUBTRACTED_SHARE, _SUBTRACTED_ROWS = 0.01, 200_000


@dataclass
class _LevelSums:
    """A block's rows wait, unsummed, to be added straight into the totals."""

    sizes: Sequence[int]
    waiting: list[tuple[list[Ints], Floats]]
    totals: list[Floats] = field(default_factory=list)  # (k, levels) for each effect

    def merge(self, later: "_LevelSums") -> "_LevelSums":
        self.waiting += later.waiting
        self.settle()
        for own, more in zip(self.totals, later.totals):
            own += more
        return self

    def settle(self) -> list[Floats]:
        for codes, columns in self.waiting:
            self.totals = self.totals or [np.zeros((len(columns), size)) for size in self.sizes]
            for totals, own in zip(self.totals, codes):
                for total, values in zip(totals, columns):
                    np.add.at(total, own, values)
        self.waiting = []
        return self.totals


@dataclass
class _Sums:
    cross_products: CrossProducts
    by_level: _LevelSums | None
    log_weights: float
    suspects: Suspects | None

    def merge(self, later: "_Sums") -> "_Sums":
        return _Sums(
            self.cross_products.merge(later.cross_products),
            merged([self.by_level, later.by_level]),
            self.log_weights + later.log_weights,
            merged([self.suspects, later.suspects]),
        )


@dataclass(frozen=True)
class _Pass:
    design: Design
    sizes: Sequence[int]
    fitted: Sequence[Floats]  # (k, levels) for each effect; empty at first
    sums_by_level: bool
    precise: bool = False

    def over(self, dataset: Dataset) -> _Sums:
        return dataset.reduce(self.of_block, "Absorbing")

    @cached_property
    def _encoder(self) -> Encoder:
        design = self.design
        target = Target(design.target, design.centres[design.target])
        return Encoder(design.terms, design.centres, [target])

    def of_block(self, rows: Rows) -> _Sums | None:
        return merged(map(self._of_rows, rows.slices(len(self.design.gram_keys))))

    def _of_rows(self, rows: Rows) -> _Sums:
        encoder, keys = self._encoder, self.design.gram_keys
        columns = encoder.encode(rows.frame).arranged(
            {key: at for at, key in enumerate([*keys[:-1], *encoder.targets])}
        )
        codes = [level_codes(rows.frame, at) for at in range(len(self.sizes))]
        for fitted, own in zip(self.fitted, codes):
            columns[1:] -= fitted.take(own, axis=1)
        by_level, weights = None, rows.weights
        if self.sums_by_level:
            by_level = _LevelSums(
                self.sizes, [(codes, columns[1:] * (1 if weights is None else weights))]
            )
        matrix = Matrix(
            keys,
            Extended.of(columns if weights is None else columns * np.sqrt(weights), self.precise),
        )
        cross_products = CrossProducts.of(matrix, np.array([len(rows)]))
        if not cross_products.is_below(LARGEST**2):
            encoder.refuse_undefined(rows.frame)
        suspects = suspects_in(rows, matrix, cross_products.by_fold)
        return _Sums(
            cross_products,
            by_level,
            0.0 if weights is None else float(np.log(weights).sum()),
            suspects,
        )


def absorbed_moments(dataset: Dataset, draft: Design) -> tuple[Tally, list[SummedMoments]]:
    """The dataset's rule comes to leave out the singletons. No moments, if no row counts."""
    dataset.expect_more_passes()
    categories = category_columns(term.factors for term in draft.terms)
    layout = dataset.reduce(partial(Layout.of, draft.effects, categories), "Finding levels")
    tally = layout.tally
    if not tally.fates["used"]:
        return tally, []
    design = described(draft, tally)
    levels, combinations = without_singletons(layout)
    del layout
    sizes = [len(own.ids) for own in levels]
    rows = int(combinations.counts.sum(dtype=np.int64))
    tally.fates["singleton"], tally.fates["used"] = tally.fates["used"] - rows, rows
    _check_sizes(design, sizes, rows)
    dataset.rule = replace(dataset.rule, live_levels=tuple(IdIndex(own.ids) for own in levels))
    of_pass = _Pass(design, sizes, [], True)
    with ThreadPoolExecutor(1) as pool:  # this takes one core, and needs nothing from the pass
        prepared = pool.submit(_prepared, combinations, sizes)
        del combinations
        first = [of_pass.over(dataset)]
        sets, absorber = prepared.result()
    of_pass, whole, sums = _taken_out(dataset, of_pass, first.pop(), absorber, rows)
    total = whole[-1, -1] - whole[0, -1] ** 2 / whole[0, 0]
    absorbed = Absorbed(
        levels, of_pass.fitted, absorber.level_weights, sets, max(float(total), 0.0)
    )

    def moments_of(found: _Sums) -> SummedMoments:
        products = found.cross_products
        none = dataset.head().take(slice(0))
        products.clear(np.diagonal(products.by_fold[0]) <= WANTED * np.diagonal(whole))
        suspects = found.suspects.rows if found.suspects else None
        return SummedMoments(
            design,
            np.array([rows]),
            found.log_weights,
            none,
            none.numbers,
            products,
            [],
            {},
            suspects,
            absorbed,
        )

    moments = moments_of(sums)
    if moments.problem.least_squares.is_delicate:
        moments = moments_of(replace(of_pass, precise=True, sums_by_level=False).over(dataset))
    return tally, [moments]


def _prepared(found: Combinations, sizes: Sequence[int]) -> tuple[list[Sets], Absorber]:
    weights = found.counts if found.weights is None else found.weights
    return disconnected_sets(found, sizes), Absorber(found.codes, weights)


def _check_sizes(design: Design, sizes: Sequence[int], rows: int) -> None:
    if not rows:
        raise NoRows(
            f"Every row is alone in its level of {listed(design.effect_names)}, or is once the "
            "others are dropped, so the effects leave nothing to fit. Absorb fewer, or coarser "
            "ones."
        )
    if sum(sizes) * len(design.gram_keys) > limits.EFFECT_CELLS:
        raise DataError(
            f"{sum(sizes):,} levels times {len(design.columns):,} terms is past the limit of "
            f"{limits.EFFECT_CELLS:,}. Move categories to after the |."
        )


def _taken_out(
    dataset: Dataset, of_pass: _Pass, sums: _Sums, absorber: Absorber, rows: int
) -> tuple[_Pass, Floats, _Sums]:
    """The last pass, the cross-products before any effect was taken out, and those after."""
    whole = sums.cross_products.by_fold[0].copy()
    is_long = rows >= _SUBTRACTED_ROWS
    squares = np.diagonal(whole)[1:]
    for turn in range(_ROUNDS):
        assert sums.by_level is not None
        by_level = [np.ascontiguousarray(own.T) for own in sums.by_level.settle()]
        try:
            steps, taken = absorber.solved(by_level, squares)
        except NotConverged:
            break
        left = squares - np.diagonal(taken)
        fitted = [np.ascontiguousarray(step.T) for step in steps]
        fitted = [own + step for own, step in zip(of_pass.fitted, fitted)] or fitted
        is_last = bool((WANTED * left >= 2 * ATTAINABLE * squares).all())
        of_pass = replace(of_pass, fitted=fitted, sums_by_level=not is_last)
        if not turn and is_long and (left >= _SUBTRACTED_SHARE * squares).all():
            sums.cross_products.take_out(taken)
            return of_pass, whole, replace(sums, by_level=None)
        del by_level, steps, sums
        sums = of_pass.over(dataset)
        squares, before = np.diagonal(sums.cross_products.by_fold[0])[1:], squares
        is_gone = squares <= WANTED * np.diagonal(whole)[1:]
        if is_last or (is_gone | (WANTED * squares >= ATTAINABLE * before)).all():
            return of_pass, whole, sums
    raise DataError(
        f"The effects did not converge in {MOST_STEPS:,} steps, so there is no answer: their "
        "levels are linked too thinly. Absorb fewer or coarser effects, or keep the linked part."
    )
