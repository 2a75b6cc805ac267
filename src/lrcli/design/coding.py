"""How each term is coded: which categories drop their reference, and which inputs are centred."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from lrcli.formula.expression import column_of
from lrcli.formula.terms import Basis, Category, Factor, Power, Product


@dataclass(frozen=True)
class Term:
    factors: Product
    contrasted: tuple[str, ...] = ()  # categories whose reference level has no column
    centred: tuple[str, ...] = ()  # expressions that are centred before they are multiplied

    @cached_property
    def key(self) -> str:
        """The same for two terms whose working columns are the same."""
        return repr((sorted(map(repr, self.factors)), sorted(self.centred)))

    @cached_property
    def powers(self) -> list[Power]:
        return [factor for factor in self.factors if isinstance(factor, Power)]

    @cached_property
    def categories(self) -> list[str]:
        return sorted(factor.column for factor in self.factors if isinstance(factor, Category))

    @cached_property
    def bases(self) -> list[Basis]:
        return sorted((factor for factor in self.factors if isinstance(factor, Basis)), key=repr)

    @cached_property
    def plain_column(self) -> str | None:
        """The column, if the term is just one of numbers."""
        is_single = len(self.factors) == len(self.powers) == 1 and self.powers[0].power == 1
        return column_of(self.powers[0].expression) if is_single else None

    @property
    def multiplies_centred(self) -> bool:
        """Whether a poor centre would cost this term digits."""
        return bool(self.centred) and (len(self.factors) > 1 or self.powers[0].power > 1)

    @property
    def name(self) -> str:
        """Shorter than its spelling: with no C(), and no settings of bases."""
        return ":".join(map(_short_name, self.factors))

    def __str__(self) -> str:
        return ":".join(map(str, self.factors))


def _short_name(factor: Factor) -> str:
    if isinstance(factor, Basis):
        return f"{factor.kind}({', '.join(factor.inputs)})"
    return factor.name if isinstance(factor, Category) else str(factor)


INTERCEPT = Term(())


def coded(products: Sequence[Product], intercept: bool) -> tuple[Term, ...]:
    """Code the terms to full rank, keeping their order."""
    contrasts = _contrasts(products, intercept)
    earlier: dict[frozenset[Factor], set[str]] = {frozenset(): set()} if intercept else {}
    terms = []
    for product in products:
        contrasted = contrasts[product]
        centred: tuple[str, ...] = ()
        for power in (factor for factor in product if isinstance(factor, Power)):
            # Centring adds multiples of the lower terms, so the model must already hold them.
            lower_terms = lowered(product, (*centred, power.expression))
            if all(lower in earlier and earlier[lower] <= contrasted for lower, _ in lower_terms):
                centred += (power.expression,)
        terms.append(Term(product, tuple(sorted(contrasted)), centred))
        earlier[frozenset(product)] = contrasted
    return tuple(terms)


def lowered(
    product: Product, centred: Sequence[str]
) -> Iterator[tuple[frozenset[Factor], list[tuple[Power, int]]]]:
    """Each lower term in the expansion of a centred product, with the power that each loses."""
    powers = [f for f in product if isinstance(f, Power) and f.expression in centred]
    others = frozenset(product) - set(powers)
    for losses in itertools.product(*(range(power.power + 1) for power in powers)):
        if any(losses):
            pairs = list(zip(powers, losses))
            left = {Power(p.expression, p.power - loss) for p, loss in pairs if loss < p.power}
            yield others | left, pairs


def _contrasts(products: Sequence[Product], intercept: bool) -> dict[Product, set[str]]:
    """As in R, a category drops its reference where simpler terms span the rest of its term."""
    spanned: dict[frozenset[Factor], list[set[str]]] = defaultdict(list)
    if intercept:
        spanned[frozenset()].append(set())
    contrasts = {}
    for product in sorted(products, key=len):
        categories = {factor.column for factor in product if isinstance(factor, Category)}
        numeric = frozenset(factor for factor in product if not isinstance(factor, Category))
        contrasts[product] = {
            name for name in categories if any(categories - {name} <= s for s in spanned[numeric])
        }
        spanned[numeric].append(categories)
    return contrasts
