"""From the Spec and the table's head to a target, candidate terms, and the columns to read."""

import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from lrcli import limits
from lrcli.data.dataset import Dataset
from lrcli.data.rows import RowRule
from lrcli.design.bases import SETTINGS
from lrcli.design.frame import Variable
from lrcli.design.levels import level_key
from lrcli.errors import DataError, UsageError
from lrcli.formula.expression import column_of, columns_in, parse_expression, spelled
from lrcli.formula.names import backticked
from lrcli.formula.parser import Vocabulary, parse_target, parse_terms
from lrcli.formula.terms import (
    Basis,
    Category,
    Factor,
    Power,
    Product,
    category_columns,
    check_term_count,
    distinct,
    number_columns,
)
from lrcli.notes import Notes
from lrcli.spec.groups import Modelling
from lrcli.text import flag_value, listed, quoted, visible
from lrcli.workflows.preparing.basis_flags import expanded

_MISTAKEN_PERIODS: dict[object, tuple[str, float]] = {
    **dict.fromkeys((4, 12, 52), ("a year", 365.25)),
    24: ("a day", 1),
    168: ("a week", 7),
}


@dataclass(frozen=True)
class Blueprint:
    target: str
    target_guess: str | None  # how the target was guessed, if it was
    weights: str | None
    cluster: str | None
    intercept: bool
    candidates: dict[str, list[Product]]  # by label
    rule: RowRule
    left_out: tuple[str, ...]  # columns that the default features pass over

    @property
    def products(self) -> list[Product]:
        return distinct(product for products in self.candidates.values() for product in products)


class Drafter:
    def __init__(self, spec: Modelling, dataset: Dataset, notes: Notes) -> None:
        self.spec, self.dataset, self.notes = spec, dataset, notes
        self.columns = columns = dataset.names
        self.read = dataset.columns
        self.categorical = {columns.resolve(name) for name in spec.categorical}
        self.ordinal = {columns.resolve(name): levels for name, levels in spec.ordinal}
        self.excluded = {
            columns.names[at]
            for name in spec.exclude
            for at in columns.matches(name) or [columns.position(name)]
        }
        self.left_out: dict[str, str] = {}

    def draft(self, weights: str | None = None, cluster: str | None = None) -> Blueprint:
        spec = self.spec
        if self.dataset.is_empty:
            raise DataError(f"{self.dataset.name} has no rows of data.")
        weights = None if weights is None else spelled(parse_expression(weights, self.columns))
        cluster = cluster and self.columns.resolve(cluster)
        taken = {*columns_in(weights), *([cluster] if cluster else [])}
        target, guess = self._target(taken)
        if not columns_in(target):
            raise UsageError(f"The target {visible(target)} uses no column. Name one to predict.")
        if guess:
            self.notes.warn(guess)
        taken.update(columns_in(target))
        in_weights = [
            n
            for n in columns_in(weights)
            if n not in (*columns_in(target), cluster, *self.excluded)
        ]
        products, intercept = self._terms(
            partial(self._default_features, taken, weights, in_weights)
        )
        candidates = expanded(products, spec)
        for terms in candidates.values():
            self._check_periods(terms)
        if not intercept and not all(candidates.values()):
            raise UsageError("The model has no terms and no intercept. Name features with -x.")
        numbers = columns_in(target, weights) + number_columns(products)
        categories = category_columns(products)
        if cluster:
            self.read.consult_for_identities(cluster)
        variables = [self._numeric(name) for name in dict.fromkeys(numbers)]
        variables += [self._category(name) for name in dict.fromkeys(categories)]
        variables.sort(key=lambda variable: self.columns.position(variable.name))
        if spec.missing == "impute":
            variables = [replace(v, imputed=v.name not in taken) for v in variables]
        if unused := sorted(
            {*self.categorical, *self.ordinal} - {v.name for v in variables} - {cluster}
        ):
            self.notes.warn(
                f"The model does not use these, so their types do nothing: {listed(unused, 8)}."
            )
        left_out = self._note_left_out({*number_columns(products), *categories})
        rule = RowRule(
            tuple(variables), weights, cluster, frozenset(taken), spec.missing == "error"
        )
        return Blueprint(target, guess, weights, cluster, intercept, candidates, rule, left_out)

    def _target(self, taken: set[str]) -> tuple[str, str | None]:
        spec, columns = self.spec, self.columns
        if spec.formula is not None:
            return parse_target(spec.formula, columns), None
        if spec.target is not None:
            return spelled(parse_expression(spec.target, columns)), None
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

    def _terms(self, default_features: Callable[[], list[str]]) -> tuple[list[Product], bool]:
        spec = self.spec
        vocabulary = Vocabulary(self.columns, SETTINGS, default_features)
        if spec.formula is not None or spec.features is None:
            products, intercept = parse_terms(spec.formula or ".", vocabulary)
        else:
            products, intercept = [], True
            for item in spec.features:
                if item in self.columns or not re.search(r"[(^*:+]", item):
                    products.append((Power(backticked(self.columns.resolve(item)), 1),))
                else:
                    own, has_intercept = parse_terms(item, vocabulary)
                    products, intercept = products + own, intercept and has_intercept
        check_term_count(len(products), "This model", "Name fewer features with -x.")
        products = [p for p in products if self.excluded.isdisjoint(_columns_of(p))]
        typed = distinct(tuple(dict.fromkeys(map(self._typed, product))) for product in products)
        return typed, intercept and not spec.no_intercept

    def _default_features(
        self, taken: set[str], weights: str | None, in_weights: list[str]
    ) -> list[str]:
        """A column that only gives the weights is no feature; one in an expression may be."""
        features = self._usable_columns(taken)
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
            name, periods = column_of(basis.inputs[0]), dict(basis.settings).get("period")
            for period in periods if isinstance(periods, tuple) else [periods]:
                if period in _MISTAKEN_PERIODS and name and self.read.profile(name).kind == "date":
                    meant, days = _MISTAKEN_PERIODS[period]
                    raise UsageError(
                        f"{visible(name)} is a date, counted in days, so period={period:g} is "
                        f"{period:g} days. For {meant}, give period={days}; for {period:g} days, "
                        f"frequencies=[1/{period:g}]."
                    )

    def _usable_columns(self, taken: set[str]) -> list[str]:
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

    def _category(self, name: str) -> Variable:
        self._refuse_nested(name)
        return Variable(name, "category", levels=self.read.level_order(name))

    def _refuse_nested(self, name: str) -> None:
        if self.read.profile(name).kind == "nested":
            raise DataError(
                f"{self.dataset.name}: column {quoted(name)} holds lists or records. Save its "
                "parts as columns of their own."
            )

    def _numeric(self, name: str) -> Variable:
        if name in self.ordinal:
            levels = self.ordinal[name]
            if len(set(map(level_key, levels))) < max(len(levels), 2):
                raise UsageError(f"--ordinal {visible(name)} needs two or more different levels.")
            return Variable(name, "ordinal", levels=levels)
        profile = self.read.profile(name)
        if profile.kind == "empty":
            raise DataError(f"{self.dataset.name}: column {quoted(name)} has no values.")
        self._refuse_nested(name)
        if profile.kind == "text" and not profile.is_boolean:
            advice = f"To code its levels 0, 1, 2, give --ordinal {flag_value(name)}=A,B,C."
            raise DataError(
                f"{self.dataset.name}: column {quoted(name)} holds text, such as "
                f"{quoted(profile.example)}, where numbers are needed. "
                + ("Save it as plain numbers." if profile.is_label else advice)
            )
        if profile.kind == "date":
            return Variable(name, "date", date_format=profile.date_format)
        return Variable(name, "number", profile.unit)

    def _note_left_out(self, used: set[str]) -> tuple[str, ...]:
        groups = defaultdict(list)
        for name, reason in self.left_out.items():
            if name not in used:
                groups[reason].append(name)
        self.notes.add(*(f"{reason}: {listed(names)}." for reason, names in groups.items()))
        return tuple(name for name in self.left_out if name not in used)


def _columns_of(product: Product) -> list[str]:
    return number_columns([product]) + category_columns([product])
