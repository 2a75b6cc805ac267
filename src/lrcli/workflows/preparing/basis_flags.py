"""Turning --basis, --degree and their kin into the terms that a formula would give."""

from collections.abc import Sequence

from lrcli.design.bases import FAMILIES
from lrcli.errors import UsageError
from lrcli.formula.terms import Basis, Power, Product, Setting, distinct, monomials
from lrcli.spec.groups import Modelling


def expanded(products: Sequence[Product], spec: Modelling) -> dict[str, list[Product]]:
    """Each candidate's terms, by label. The basis takes the place of the plain numeric terms."""
    kind = spec.basis_kind
    if kind is None:
        return {"": list(products)}
    inputs = {p: p[0].expression for p in products if _is_plain(p) and isinstance(p[0], Power)}
    if not inputs:
        raise UsageError(f"The {kind} basis needs a numeric feature. Name one with -x.")
    first = products.index(next(iter(inputs)))
    others = [product for product in products[first:] if product not in inputs]
    candidates = _basis_terms(kind, list(inputs.values()), spec)
    return {
        label: distinct([*products[:first], *own, *others]) for label, own in candidates.items()
    }


def _is_plain(product: Product) -> bool:
    return len(product) == 1 and isinstance(product[0], Power) and product[0].power == 1


def _basis_terms(kind: str, inputs: list[str], spec: Modelling) -> dict[str, list[Product]]:
    if kind == "poly":
        if unused := spec.given("centers", "width", "frequency", "harmonics", "period"):
            raise UsageError(f"{unused[0]} does not apply to the poly basis, which takes --degree.")
        return {f"degree {degree}": monomials(inputs, degree) for degree in spec.degree or (2,)}
    if spec.degree:
        raise UsageError(f"--degree goes with the poly basis, and not with {kind}.")
    settings: dict[str, Setting] = {}
    for flag, names in (
        ("width", ["width"]),
        ("frequency", ["frequency", "frequencies"]),
        ("harmonics", ["harmonics"]),
        ("period", ["period"]),
    ):
        if (value := getattr(spec, flag)) is not None:
            is_lone = flag == "period" and len(value) == 1
            settings[_setting_for(kind, flag, names)] = value[0] if is_lone else value
    candidates = {kind: settings}
    if spec.centers and spec.centers.counts:
        name = _setting_for(kind, "centers", ["centers", "df"])
        candidates = {f"centers {n}": settings | {name: float(n)} for n in spec.centers.counts}
    elif spec.centers:
        settings[_setting_for(kind, "centers", ["centers", "knots"])] = spec.centers.positions
    groups = [tuple(inputs)] if FAMILIES[kind].several_inputs else [(text,) for text in inputs]
    return {
        label: [(Basis(kind, group, tuple(chosen.items())),) for group in groups]
        for label, chosen in candidates.items()
    }


def _setting_for(kind: str, flag: str, names: list[str]) -> str:
    for name in names:
        if name in FAMILIES[kind].settings:
            return name
    raise UsageError(f"--{flag} does not apply to the {kind} basis.")
