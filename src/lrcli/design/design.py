"""The Design: everything learned about the inputs, and the model's columns that follow from it."""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from lrcli import limits
from lrcli.core.arrays import Floats, Mask
from lrcli.core.extended import Extended
from lrcli.core.matrix import Key
from lrcli.core.problem import Centring
from lrcli.design.arithmetic import LARGEST, evaluate
from lrcli.design.bases import family_of
from lrcli.design.coding import INTERCEPT, Term, coded, lowered
from lrcli.design.encoder import ONES, Encoder, Target, column_key
from lrcli.design.frame import Frame, Variable
from lrcli.design.levels import level_key
from lrcli.errors import DataError
from lrcli.formula.expression import column_of, columns_in
from lrcli.formula.names import backticked
from lrcli.formula.terms import (
    Basis,
    Category,
    Factor,
    Power,
    Product,
    categories_in,
    category_columns,
    number_columns,
)
from lrcli.text import visible


class Column(NamedTuple):
    """One coefficient's column."""

    name: str
    term: Term
    levels: tuple[str, ...] = ()
    parts: tuple[int, ...] = ()

    @property
    def key(self) -> Key:
        return column_key(self.term, self.levels, self.parts)


@dataclass(frozen=True)
class Design:
    target: str
    weights: str | None
    intercept: bool
    terms: tuple[Term, ...]
    variables: tuple[Variable, ...]
    centres: dict[str, float]  # taken from each expression before it is multiplied
    # Absorbed, in place of the intercept. Each is columns, or derived variables, that are crossed.
    effects: tuple[tuple[str, ...], ...] = ()
    instrumented: int = 0  # how many of the last terms
    instruments: tuple[Term, ...] = ()

    @staticmethod
    def learn(
        target: str,
        products: Sequence[Product],
        intercept: bool,
        sample: Frame,
        variables: Sequence[Variable] = (),
        weights: str | None = None,
        known: Mapping[str, float] = {},
        effects: tuple[tuple[str, ...], ...] = (),
    ) -> "Design":
        """Place the bases and centre the inputs, from a sample of the training rows.

        Designs that are summed together must agree on their centres, so some may be `known`.
        """

        def placed(factor: Factor) -> Factor:
            if not isinstance(factor, Basis) or factor.is_placed:
                return factor
            inputs = np.stack([evaluate(text, sample) for text in factor.inputs])
            settings = tuple(family_of(factor).place(inputs).items())
            return replace(factor, settings=settings, is_placed=True)

        terms = coded([tuple(map(placed, product)) for product in products], intercept)
        expressions = dict.fromkeys([target, *(text for term in terms for text in term.centred)])
        centres = {
            t: known[t] if t in known else _round_centre(evaluate(t, sample)) for t in expressions
        }
        design = Design(
            target, weights, intercept and not effects, terms, tuple(variables), centres, effects
        )
        design.size_on(sample)
        return design

    @property
    def target_name(self) -> str:
        return column_of(self.target) or self.target

    @cached_property
    def formula(self) -> str:
        def added(terms: Iterable[object]) -> str:
            return " + ".join(map(str, terms))

        own = len(self.terms) - self.instrumented
        origin = [] if self.intercept or self.effects else ["0"]
        parts = [added([*origin, *self.terms[:own]]) or "1"]
        if self.effects:
            parts.append(added(self.effect_names))
        if self.instruments:
            parts.append(f"{added(self.terms[own:])} ~ {added(self.instruments)}")
        return f"{self.target} ~ {' | '.join(parts)}"

    @property
    def effect_names(self) -> list[str]:
        derived = {variable.name for variable in self.variables if variable.is_derived}
        spelt = {
            n: str(Power(n, 1)) if n in derived else backticked(n) for n in self.effect_columns
        }
        return [":".join(spelt[name] for name in effect) for effect in self.effects]

    @property
    def effect_columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for effect in self.effects for name in effect))

    def with_instruments(self, instrumented: int, instruments: int) -> "Design":
        """Its last terms become instruments, of those just before them."""
        if not instruments:
            return self
        terms, own = self.terms[:-instruments], self.terms[-instruments:]
        return replace(self, terms=terms, instrumented=instrumented, instruments=own)

    @cached_property
    def wider(self) -> "Design":
        """With any instruments as its last terms."""
        if not self.instruments:
            return self
        return replace(self, terms=self.terms + self.instruments, instrumented=0, instruments=())

    @cached_property
    def features(self) -> list[Variable]:
        """The variables that the terms read, in the table's order."""
        products = [term.factors for term in self.terms]
        numbers, categories = set(number_columns(products)), set(category_columns(products))
        return [
            variable
            for variable in self.variables
            if (
                variable.name in categories
                if variable.kind == "category"
                else _feeds(variable, numbers)
            )
        ]

    def variables_of(self, *expressions: str | None) -> list[Variable]:
        names = set(columns_in(*expressions))
        return [v for v in self.variables if v.kind != "category" and _feeds(v, names)]

    @cached_property
    def references(self) -> dict[str, str]:
        """The level of each category that the others are measured from."""
        factors = categories_in(term.factors for term in self.terms)
        chosen = {f.column: level_key(f.reference) for f in factors if f.reference is not None}
        return {
            name: next((v for v in levels if level_key(v) == chosen.get(name)), "".join(levels[:1]))
            for name, levels in self.levels.items()
        }

    def is_reference(self, column: Column) -> bool:
        references = (level_key(self.references[name]) for name in column.term.categories)
        return any(reference == level for reference, level in zip(references, column.levels))

    def moved(self, centres: dict[str, float], variables: tuple[Variable, ...]) -> "Design":
        """With other centres and ranges, and so the same columns."""
        design = replace(self, centres=centres, variables=variables)
        vars(design).update(columns=self.columns, formula=self.formula, references=self.references)
        return design

    @cached_property
    def levels(self) -> dict[str, tuple[str, ...]]:
        return {v.name: v.levels for v in self.features if v.kind == "category"}

    @cached_property
    def columns(self) -> list[Column]:
        self.term_sizes(lambda name: len(self.levels[name]))
        own = [column for term in self.terms for column in self._columns_of(term)]
        return [Column("(intercept)", INTERCEPT), *own] if self.intercept else own

    @cached_property
    def positions(self) -> dict[Key, int]:
        return {column.key: at for at, column in enumerate(self.columns)}

    @cached_property
    def bounded(self) -> Mask:
        """The columns that are bumps or waves, whatever the size of their inputs."""
        terms = [t for t in self.terms if t.bases and not t.powers]
        keys = {t.key for t in terms if all(family_of(basis).is_bounded for basis in t.bases)}
        return np.array([column.term.key in keys for column in self.columns])

    @property
    def gram_keys(self) -> list[Key]:
        """The columns of a Problem's cross-products."""
        return [*([] if self.intercept else [ONES]), *self.positions, self.target_column]

    @cached_property
    def encoder(self) -> Encoder:
        return Encoder(self.terms, self.centres)

    @property
    def target_column(self) -> Target:
        return Target(self.target, self.centres[self.target] if self.intercept else 0.0)

    def working_rows(self, frame: Frame) -> Floats:
        """The dense (n, p) design matrix, in the working basis."""
        return self.encoder.encode(frame).arranged(self.positions).T

    def defined_rows(self, frame: Frame) -> Floats:
        """The same, refusing the first value that is undefined or too large."""
        rows = self.working_rows(frame)
        if not (np.abs(rows) < LARGEST).all():
            self.encoder.refuse_undefined(frame)
        return rows

    def size_on(self, sample: Frame) -> int:
        """The number of coefficients, if the sample had every level."""
        return self.intercept + sum(self.term_sizes_on(sample).values())

    def term_sizes_on(self, sample: Frame) -> dict[Term, int]:
        return self.term_sizes(lambda name: len(sample.categories[name].in_use()))

    def term_sizes(self, level_count: Callable[[str], int]) -> dict[Term, int]:
        """The number of each term's columns. Their sum must be within the limit."""
        sizes = {
            term: math.prod(len(family_of(basis).names()) for basis in term.bases)
            * math.prod(max(level_count(n) - (n in term.contrasted), 1) for n in term.categories)
            for term in self.terms
        }
        if sum(sizes.values()) > limits.TERMS:
            largest = max(sizes, key=sizes.__getitem__)
            raise DataError(
                f"The model has {sum(sizes.values()):,} terms, past the limit of {limits.TERMS:,}; "
                f"{visible(str(largest))[:60]} makes {sizes[largest]:,}. Leave some out with "
                "--exclude, or absorb a category, as in -f 'y ~ x | firm'."
            )
        return sizes

    @cached_property
    def centring(self) -> Centring:
        exact = {text: Fraction(centre) for text, centre in self.centres.items()}
        entries = {(row, column): value for row, column, value in self.expansions(exact) if value}
        rows = np.array(sorted({row for row, _ in entries}), dtype=int)
        places = {row: at for at, row in enumerate(rows.tolist())}
        high, low = np.zeros((2, len(rows), len(self.columns)))
        for (row, column), value in entries.items():
            if abs(value) > LARGEST**2:
                raise DataError(
                    f"{visible(self.columns[column].name)} overflows. Divide the column by a "
                    "large number, as in I(x/1e9), or lower the power."
                )
            high[places[row], column] = rounded = float(value)
            low[places[row], column] = float(value - Fraction(rounded))
        inverse = -np.linalg.solve(np.eye(len(rows)) + high[:, rows], high)
        offsets = np.array([self._plain_offset(column.term) for column in self.columns])
        return Centring(rows, Extended(high, low), inverse, offsets, self.target_column.centre)

    def _plain_offset(self, term: Term) -> float:
        is_plain = len(term.factors) == len(term.centred) == 1 and term.powers[0].power == 1
        return self.centres[term.centred[0]] if is_plain else 0.0

    def expansions(self, centres: Mapping[str, Any]) -> Iterator[tuple[int, int, Any]]:
        """How much of each earlier raw column each working column holds: the binomial theorem.

        The centres may be fractions, or arrays with one for each of many groups.
        """
        terms = {frozenset(term.factors): term for term in (INTERCEPT, *self.terms)}
        for at, column in enumerate(self.columns):
            for lower, losses in lowered(column.term.factors, column.term.centred):
                if self.effects and not lower:  # they absorb the constant
                    continue
                key = column_key(terms[lower], column.levels, column.parts)
                shares = (math.comb(p.power, k) * (-centres[p.expression]) ** k for p, k in losses)
                yield self.positions[key], at, math.prod(shares)

    def _columns_of(self, term: Term) -> Iterator[Column]:
        """As in R, the first factor varies fastest."""
        choices: list[Sequence[tuple[str, Any]]] = []
        for factor in term.factors:
            if isinstance(factor, Category):
                name, column = factor.name, factor.column
                left_out = self.references[column] if column in term.contrasted else None
                levels = (level for level in self.levels[column] if level != left_out)
                choices.append([(f"{name}={level}", level_key(level)) for level in levels])
            elif isinstance(factor, Basis):
                choices.append([(name, at) for at, name in enumerate(family_of(factor).names())])
            else:
                choices.append([(str(factor), None)])
        for backwards in itertools.product(*choices[::-1]):
            names, picks = zip(*backwards[::-1])
            picked = {getattr(f, "column", f): pick for f, pick in zip(term.factors, picks)}
            keys = tuple(picked[name] for name in term.categories)
            yield Column(":".join(names), term, keys, tuple(picked[b] for b in term.bases))


def _feeds(variable: Variable, columns: set[str]) -> bool:
    return columns.issuperset(columns_in(variable.name) if variable.is_derived else [variable.name])


def _round_centre(values: Floats) -> float:
    """Near the mean, with few binary digits, so that subtracting it rarely rounds."""
    values = values[np.abs(values) < LARGEST]
    if not len(values):
        return 0.0
    spread = float(values.std())
    if values.min() == values.max() or not spread:
        return float(values[0])
    step = math.ldexp(1.0, math.frexp(spread)[1] - 4)
    return round(float(values.mean()) / step) * step
