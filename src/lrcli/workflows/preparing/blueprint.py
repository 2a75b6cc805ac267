"""From the Spec and the table's head to a target, candidate terms, and the columns to read."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from lrcli import limits
from lrcli.data.dataset import Dataset
from lrcli.data.rows import RowRule
from lrcli.design.bases import SETTINGS
from lrcli.design.frame import Variable
from lrcli.design.levels import level_key
from lrcli.errors import DataError, UsageError
from lrcli.formula.expression import column_of, columns_in, parse_expression, parsed
from lrcli.formula.names import ColumnNames, backticked
from lrcli.formula.parser import RightSide, Vocabulary, parse_right_side, parse_target, parse_terms
from lrcli.formula.terms import (
    Basis,
    Category,
    Factor,
    Power,
    Product,
    categories_in,
    category_columns,
    check_term_count,
    distinct,
    expressions_in,
    number_columns,
)
from lrcli.formula.tree import Expression, calendar_columns, spelled
from lrcli.notes import Notes
from lrcli.spec.groups import Modelling
from lrcli.text import flag_value, listed, quoted, visible
from lrcli.workflows.preparing.basis_flags import expanded
from lrcli.workflows.preparing.variables import Typist

_MISTAKEN_PERIODS: dict[object, str] = {4: "year", 12: "year", 52: "year", 24: "day", 168: "week"}


@dataclass(frozen=True)
class Blueprint:
    label: str  # what tells it from the other models of its run
    target: str
    target_guess: str | None  # how the target was guessed, if it was
    weights: str | None
    cluster: str | None  # that which folds and hold-outs keep whole
    intercept: bool
    candidates: dict[str, list[Product]]  # by label
    rule: RowRule
    left_out: tuple[str, ...]  # columns that the default features pass over
    # The last terms of the candidate are its instruments, and those before them are instrumented.
    instrumented: int = 0
    instruments: int = 0

    @property
    def is_structural(self) -> bool:
        """Whether it has effects or instruments."""
        return bool(self.rule.effects or self.instruments)

    @property
    def products(self) -> list[Product]:
        return distinct(product for products in self.candidates.values() for product in products)


class Drafter:
    def __init__(self, spec: Modelling, dataset: Dataset, notes: Notes, label: str = "") -> None:
        self.label = label
        self.spec, self.dataset, self.notes = spec, dataset, notes
        columns, self.read = dataset.names, dataset.columns
        self.categorical = {columns.resolve(name) for name in spec.categorical}
        self.ordinal = {columns.resolve(name): levels for name, levels in spec.ordinal}
        self.columns = self.read.typed_names(self.ordinal)
        self.excluded = {
            columns.names[at]
            for name in spec.exclude
            for at in columns.matches(name) or [columns.position(name)]
        }
        self.left_out: dict[str, str] = {}

    def draft(
        self, weights: str | None = None, clusters: Sequence[str] = (), by: Sequence[str] = ()
    ) -> Blueprint:
        self.dataset.check_has_rows()
        spec, derived = self.spec, list[str]()

        def grouping(tree: Expression) -> str:
            """The name of a column, or of the variable that is derived to hold an expression."""
            if isinstance(tree, str):
                return tree
            if not columns_in(text := spelled(tree)):
                raise UsageError(f"{visible(text)} uses no column, so it makes no groups.")
            derived.append(text)
            return text

        by = tuple(dict.fromkeys(grouping(parse_expression(text, self.columns)) for text in by))
        weights = None if weights is None else spelled(parse_expression(weights, self.columns))
        clusters = tuple(dict.fromkeys(map(self.columns.resolve, clusters)))
        later = self._later_parts()
        effects = tuple(tuple(map(grouping, effect)) for effect in later.effects)
        identified = [*clusters, *by, *(name for effect in effects for name in effect)]
        taken = {*columns_in(weights), *identified}
        target, guess = self.target(taken)
        if not columns_in(target):
            raise UsageError(f"The target {visible(target)} uses no column. Name one to predict.")
        if guess:
            self.notes.warn(guess)
        taken.update(columns_in(target))
        spoken_for = {*columns_in(target), *identified, *self.excluded}
        in_weights = [name for name in columns_in(weights) if name not in spoken_for]
        in_later = {name for p in later.instrumented + later.instruments for name in _columns_of(p)}
        right = self._terms(partial(self._default_features, taken | in_later, weights, in_weights))
        products = right.terms + right.instrumented + right.instruments
        candidates = expanded(products, spec)
        for terms in candidates.values():
            self._check_periods(terms)
        if effects and not (products and right.intercept):
            raise UsageError("Effects take the intercept's place, and need a term: 'y ~ x | firm'.")
        if not right.intercept and not all(candidates.values()):
            raise UsageError("The model has no terms and no intercept. Name features with -x.")
        for name in (name for name in identified if name not in derived):
            self.read.consult_for_identities(name)
        others = [*filter(None, [target, weights]), *derived]
        unfillable = taken | set(columns_in(*derived))
        imputed = set(self.columns.names) - unfillable if spec.missing == "impute" else set()
        variables = Typist(self.read, self.ordinal).variables(others, products, imputed)
        variables += [Variable(text, "number", is_derived=True) for text in dict.fromkeys(derived)]
        self._note_zones([*others, *expressions_in(products), self.dataset.condition])
        if unused := sorted(
            {*self.categorical, *self.ordinal} - {v.name for v in variables} - taken
        ):
            self.notes.warn(
                f"The model does not use these, so their types do nothing: {listed(unused, 8)}."
            )
        left_out = self._note_left_out({*number_columns(products), *category_columns(products)})
        rule = RowRule(
            tuple(dict.fromkeys(variables)),
            weights,
            clusters,
            frozenset([*taken, *others]),
            spec.missing == "error",
            by=by,
            effects=effects,
        )
        counts = len(right.instrumented), len(right.instruments)
        return Blueprint(
            self.label,
            target,
            guess,
            weights,
            rule.cluster,
            right.intercept,
            candidates,
            rule,
            left_out,
            *counts,
        )

    def _note_zones(self, expressions: Sequence[str]) -> None:
        dated = (name for text in expressions if text for name in calendar_columns(parsed(text)))
        if zoned := [name for name in dict.fromkeys(dated) if self.read.evidence(name).has_zone]:
            self.notes.warn(
                f"The hours, days and months of {listed(zoned)} are those of UTC, and not of its "
                "own time zone. For the local ones, save the times without their zone."
            )

    def _later_parts(self) -> RightSide:
        """Those after a |, whose columns `.` must not stand for."""
        formula = "".join(self.spec.formula[:1])
        return parse_right_side(
            formula if "|" in formula else "1", Vocabulary(self.columns, SETTINGS)
        )

    def target(self, taken: set[str]) -> tuple[str, str | None]:
        spec, columns = self.spec, self.columns
        if spec.formula:
            return parse_target(spec.formula[0], columns), None
        if spec.target:
            return spelled(parse_expression(spec.target[0], columns)), None
        named = {columns.names[at] for name in spec.features or () for at in columns.matches(name)}
        unavailable = taken | named | self.excluded | self.categorical
        for name in ("y", "target"):
            if name in columns and columns.resolve(name) not in unavailable:
                return backticked(columns.resolve(name)), None
        pair = columns.names[1:] if len(columns.names) == 2 else []
        for reason, names in (
            ("second of two columns", pair),
            ("first numeric column", columns.names),
        ):
            for name in names:
                is_free = name not in unavailable and not self.read.is_counter(name)
                if is_free and self.read.profile(name).kind == "number":
                    guess = f"Target: {visible(name)}, guessed as the {reason}; -y picks another."
                    return backticked(name), guess
        raise DataError(
            f"{self.dataset.name} has no numeric column to predict among "
            f"{listed(columns.names, 12)}. Name the target with -y, or check --delimiter."
        )

    def _terms(self, default_features: Callable[[], list[str]]) -> RightSide:
        spec = self.spec
        vocabulary = Vocabulary(self.columns, SETTINGS, default_features)
        if spec.formula or spec.features is None:
            right = parse_right_side(spec.formula[0] if spec.formula else ".", vocabulary)
        else:
            products, intercept = list[Product](), True
            for item in spec.features:
                if item in self.columns or not re.search(r"[(^*:+<>=]", item):
                    products.append((Power(backticked(self.columns.resolve(item)), 1),))
                else:
                    own, has_intercept = parse_terms(item, vocabulary)
                    products = products + own
                    intercept = intercept and has_intercept
            right = RightSide(products, intercept, [], [], [])
        check_term_count(len(right.terms), "This model", "Name fewer features with -x.")
        typed = [
            [tuple(map(self._typed, p)) for p in part if self.excluded.isdisjoint(_columns_of(p))]
            for part in (right.terms, right.instrumented, right.instruments)
        ]
        referenced = iter(self._referenced([product for part in typed for product in part]))
        terms, instrumented, instruments = (
            distinct(tuple(dict.fromkeys(next(referenced))) for _ in part) for part in typed
        )
        plain = set(map(frozenset, terms))
        instruments = [product for product in instruments if frozenset(product) not in plain]
        taken = plain | set(map(frozenset, instruments))
        if twice := [product for product in instrumented if frozenset(product) in taken]:
            name = visible(":".join(map(str, twice[0])))
            raise UsageError(
                f"{name} is instrumented, so it cannot be a term or an instrument too."
            )
        for product in instrumented:
            read = set(_columns_of(product))
            for other in (p for p in (*terms, *instruments) if read <= set(_columns_of(p))):
                self.notes.warn(
                    f"{visible(':'.join(map(str, other)))} is taken as exogenous, though it reads "
                    f"{listed(sorted(read))}, which is instrumented. It likely needs instruments "
                    "too."
                )
        if right.instruments and not (instrumented and instruments):
            raise UsageError("Too few instruments: name some that are not terms of the model.")
        intercept = right.intercept and not (spec.no_intercept and not right.effects)
        return RightSide(terms, intercept, right.effects, instrumented, instruments)

    def _referenced(self, products: list[Product]) -> list[Product]:
        """With each category's chosen reference on every mention of it."""
        categories = categories_in(products)
        names = ColumnNames(category_columns(products), "The model")
        pairs = [(c.column, c.reference) for c in categories if c.reference is not None]
        for name, level in self.spec.reference:
            if name not in names:
                own = backticked(self.columns.resolve(name))
                fault = f"--reference {visible(name)} does nothing: it is no category of the model."
                if not self.label:
                    raise UsageError(f"{fault} Write C({own}), or give --categorical.")
                self.notes.add(fault)
            else:
                pairs.append((names.resolve(name), level))
        chosen = dict(pairs)
        for name, level in pairs:
            if level_key(level) != level_key(chosen[name]):
                both = f"{quoted(level)} and {quoted(chosen[name])}"
                raise UsageError(f"{visible(name)} is given two reference levels: {both}.")
        return [
            tuple(
                replace(f, reference=chosen.get(f.column)) if isinstance(f, Category) else f
                for f in product
            )
            for product in products
        ]

    def _default_features(
        self, taken: set[str], weights: str | None, in_weights: list[str]
    ) -> list[str]:
        """A column that only gives the weights is no feature; one in an expression may be."""
        features = self.usable_columns(taken)
        if not weights or not in_weights:
            return features
        if column_of(weights):
            self.left_out[in_weights[0]] = "Left out as the weights (-x keeps it)"
            return features
        if not features and len(in_weights) == 1:
            return in_weights
        raise DataError(
            f"The weights use {listed(in_weights)}, which may or may not be a feature too. Name "
            f"the features, with -x or in the formula, or give --exclude {flag_value(*in_weights)}."
        )

    def _check_periods(self, products: list[Product]) -> None:
        """Dates count days, so the usual periods of months, quarters, weeks and hours mislead."""
        for basis in (f for product in products for f in product if isinstance(f, Basis)):
            name = column_of(basis.inputs[0])
            periods = dict(basis.settings).get("period")
            for period in periods if isinstance(periods, tuple) else [periods]:
                is_date = name and period and self.read.profile(name).kind == "date"
                if isinstance(period, str) and not is_date:
                    raise UsageError(
                        f"period={period} needs a column of dates. For {visible(basis.inputs[0])}, "
                        "give the period as a number."
                    )
                if period in _MISTAKEN_PERIODS and name and is_date:
                    meant = _MISTAKEN_PERIODS[period]
                    raise UsageError(
                        f"{visible(name)} is a date, counted in days, so period={period:g} is "
                        f"{period:g} days. For a {meant}, give period={meant}; for {period:g} "
                        f"days, frequencies=[1/{period:g}]."
                    )

    def usable_columns(self, taken: set[str]) -> list[str]:
        names = [name for name in self.columns.names if name not in taken | self.excluded]
        check_term_count(len(names), self.dataset.name, "Name the features with -x.")
        for name in names:
            profile = self.read.profile(name)
            if name in self.categorical or name in self.ordinal:
                continue
            if profile.kind == "empty":
                self.left_out[name] = "Left out as empty"
            elif self.read.is_counter(name):
                self.left_out[name] = "Left out as a row counter (-x keeps it)"
            elif profile.kind == "nested":
                self.left_out[name] = "Left out as lists or records"
            elif self.read.is_label(name):
                is_past_limit = len(self.read.evidence(name).words) > limits.LEVELS
                self.left_out[name] = (
                    f"Left out as labels, past the limit of {limits.LEVELS:,} levels"
                    if is_past_limit
                    else "Left out as labels, mostly distinct (--categorical keeps them)"
                )
        return [name for name in names if name not in self.left_out]

    def _typed(self, factor: Factor) -> Factor:
        """A bare column of text is a category."""
        if not isinstance(factor, Power) or factor.power > 1 or factor.label:
            return factor
        name = column_of(factor.expression)
        if name is None or name in self.ordinal:
            return factor
        is_text = name in self.categorical or self.read.profile(name).kind in ("text", "codes")
        return Category(name) if is_text else factor

    def _note_left_out(self, used: set[str]) -> tuple[str, ...]:
        groups = defaultdict(list)
        for name, reason in self.left_out.items():
            if name not in used:
                groups[reason].append(name)
        self.notes.add(*(f"{reason}: {listed(names)}." for reason, names in groups.items()))
        return tuple(name for name in self.left_out if name not in used)


def _columns_of(product: Product) -> list[str]:
    return number_columns([product]) + category_columns([product])
