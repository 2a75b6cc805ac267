"""How each column that a model uses is to be read."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from lrcli.data.columns import Columns
from lrcli.design.derived import natural_levels
from lrcli.design.frame import Variable
from lrcli.design.levels import level_key
from lrcli.errors import DataError, UsageError
from lrcli.formula.expression import columns_in, parsed
from lrcli.formula.terms import Product, categories_in, expressions_in
from lrcli.formula.tree import Operation, Use, may_pass_gaps, spelled, uses
from lrcli.text import flag_value, quoted, visible


@dataclass(frozen=True)
class Typist:
    read: Columns
    ordinal: Mapping[str, tuple[str, ...]]

    def variables(
        self, others: Sequence[str], products: Sequence[Product], imputed: set[str]
    ) -> list[Variable]:
        """For the terms and some other expressions: in the table's order, the derived ones last."""
        categories = dict.fromkeys(categories_in(products))
        plain = [category.column for category in categories if not category.is_derived]
        expressions = list(dict.fromkeys([*others, *expressions_in(products)]))
        choices = [text for text in expressions if may_pass_gaps(parsed(text))]
        by_column: dict[str, list[Use]] = {}
        needed = {*plain, *imputed.intersection(columns_in(*choices))}
        for text in expressions:
            for use in uses(parsed(text)):
                by_column.setdefault(use.column, []).append(use)
                if use.need != "gaps" and text not in choices:
                    needed.add(use.column)
        variables = [
            replace(variable, is_optional=name not in needed)
            for name, own in by_column.items()
            for variable in self._used(name, own)
        ]
        variables += map(self._category, plain)
        variables.sort(key=lambda variable: self.read.table.columns.position(variable.name))
        variables = [
            replace(v, imputed=v.name in imputed and not v.is_optional, na=self._na(v.name))
            for v in variables
        ]
        for name, own in by_column.items():
            if name in imputed and any(use.need == "gaps" for use in own):
                gaps = spelled(Operation("missing", (name,)))
                variables.append(Variable(gaps, "number", is_derived=True))
        # A row is dropped only if its gaps leave one of these without a value.
        of_categories = {category.column for category in categories if category.is_derived}
        for text in choices:
            if text not in of_categories and not needed.issuperset(columns_in(text)):
                variables.append(Variable(text, "number", is_derived=True))
        for category in (c for c in categories if c.is_derived):
            fills = not imputed.isdisjoint(columns_in(category.column))
            name, levels = category.column, natural_levels(category)
            variables.append(
                Variable(name, "category", imputed=fills, levels=levels, is_derived=True)
            )
        return variables

    def _na(self, name: str) -> tuple[str, ...]:
        return tuple(mark for mark in self.read.table.reading.na_in(name) if "=" not in mark)

    def _used(self, name: str, own: list[Use]) -> Iterator[Variable]:
        needs = {use.need for use in own}
        is_quantity = name in self.ordinal or self.read.profile(name).kind in ("number", "date")
        if "numbers" in needs or (is_quantity and needs != {"levels"}):
            yield self._numeric(name)
        if "levels" in needs or not (is_quantity or "numbers" in needs):
            self._refuse_nested(name)
            levels = tuple(level for use in own for level in use.levels)
            yield Variable(name, "text", levels=() if "either" in needs else levels)

    def _category(self, name: str) -> Variable:
        self._refuse_nested(name)
        levels, date_format = self.read.level_order(name), self.read.profile(name).date_format
        return Variable(name, "category", levels=levels, date_format=date_format)

    def _refuse_nested(self, name: str) -> None:
        if self.read.profile(name).kind == "nested":
            raise DataError(
                f"{self.read.table.name}: column {quoted(name)} holds lists or records. Save its "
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
            raise DataError(f"{self.read.table.name}: column {quoted(name)} has no values.")
        self._refuse_nested(name)
        if profile.kind == "text" and not profile.is_boolean:
            advice = f"To code its levels 0, 1, 2, give --ordinal {flag_value(name)}=A,B,C."
            raise DataError(
                f"{self.read.table.name}: column {quoted(name)} holds text, such as "
                f"{quoted(profile.example)}, where numbers are needed. "
                + ("Save it as plain numbers." if profile.is_label else advice)
            )
        if profile.kind == "date":
            return Variable(name, "date", date_format=profile.date_format)
        return Variable(name, "number", profile.unit)
