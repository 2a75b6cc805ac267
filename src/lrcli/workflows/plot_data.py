"""The numbers that plots draw: a model's curves and diagnostics."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from lrcli.core.arrays import Floats, Ints
from lrcli.design.bases import SETTINGS
from lrcli.design.coding import Term
from lrcli.design.derived import with_derived
from lrcli.design.design import Design
from lrcli.design.frame import Frame, Variable
from lrcli.design.levels import Levels
from lrcli.errors import UsageError
from lrcli.formula.expression import columns_in, parsed
from lrcli.formula.names import ColumnNames
from lrcli.formula.parser import Vocabulary, parse_terms
from lrcli.formula.terms import Power, category_columns, expressions_in, number_columns
from lrcli.formula.tree import uses
from lrcli.results.model import Model, Uncertainty
from lrcli.results.points import Points
from lrcli.text import listed, quoted, shortened

CURVE_POINTS = 600
MOST_PANELS = 24
_OTHER = "(other)"


@dataclass(frozen=True)
class Subject:
    label: str
    model: Model
    points: Points | None = None
    group: int | None = None  # if it is one of a model's groups, and so has rows of its own


def check_panel_count(count: int) -> None:
    if count > MOST_PANELS:
        raise UsageError(
            f"A figure holds up to {MOST_PANELS} groups, and these are {count:,}. Choose some with "
            "--where, and for plot give their rows as --data."
        )


def drawable(design: Design) -> list[Variable]:
    """The features that can stand on an axis or tell lines apart, numbers first."""
    sources = set(columns_in(*(v.name for v in design.features if v.is_derived)))
    expressions = expressions_in([(*term.powers, *term.bases) for term in design.terms])
    in_terms = {u.column for text in expressions for u in uses(parsed(text)) if u.need != "gaps"}

    def is_drawable(variable: Variable) -> bool:
        if variable.is_derived:
            return not variable.is_numeric and in_terms.isdisjoint(columns_in(variable.name))
        return variable.name in in_terms or not (variable.is_optional or variable.name in sources)

    features = filter(is_drawable, design.features)
    return sorted(features, key=lambda v: (not v.is_numeric, 0 if v.is_numeric else -len(v.levels)))


def with_shared_axis(subjects: Sequence[Subject]) -> list[Subject]:
    """A constant has no feature to be drawn along, so it borrows the terms of another model."""
    lenders = (
        s.model.design for s in subjects if s.model.design.intercept and s.model.design.terms
    )
    lender = next(lenders, None)

    def widened(subject: Subject) -> Subject:
        model = subject.model
        if lender is None or model.design.terms or model.design.target != lender.target:
            return subject
        zeros, spread = (0, len(lender.columns) - 1), model.uncertainty
        if spread:
            spread = Uncertainty(np.pad(spread.factor, (zeros, (0, 0))), spread.df)
        model = replace(
            model, design=lender, working=np.pad(model.working, zeros), uncertainty=spread
        )
        return replace(subject, model=model)

    return list(map(widened, subjects))


def feature_named(features: Sequence[Variable], name: str, flag: str) -> Variable:
    by_name = {variable.name: variable for variable in reversed(features)}
    names = ColumnNames(list(by_name)[::-1], "The model")
    if name not in names:
        raise UsageError(
            f"{flag} cannot be {quoted(name)}. It can be: {listed(names.names, 20) or 'nothing'}."
        )
    return by_name[names.resolve(name)]


def axis_variable(design: Design, along: Sequence[str] = ()) -> Variable | None:
    """The numeric feature on the x axis: the one asked for, else the first."""
    numeric = [variable for variable in drawable(design) if variable.is_numeric]
    return feature_named(numeric, along[0], "--along") if along else next(iter(numeric), None)


def levels_of(variable: Variable) -> list[str]:
    """Text that is only compared has the levels that are named, and one for the rest."""
    levels = list(dict.fromkeys(variable.levels))
    return [*levels, _OTHER] if variable.kind == "text" else levels


def level_codes(variable: Variable, frame: Frame) -> Ints:
    codes = frame.categories[variable.name].positions_in(levels := levels_of(variable))
    return np.where(codes < 0, len(levels) - 1, codes)


def typical_rows(design: Design, given: Mapping[Variable, Floats | Ints]) -> Frame:
    """Rows with these values or codes, and the other features at their mean or commonest level."""
    size = len(next(iter(given.values())))
    numbers = {v.name: np.full(size, v.mean) for v in design.features if v.is_numeric}
    numbers |= {v.name: values for v, values in given.items() if v.is_numeric}
    levels = {
        v.name: Levels(np.zeros(size, int), [v.commonest or _OTHER])
        for v in design.features
        if not v.is_numeric
    }
    levels |= {
        v.name: Levels(codes, levels_of(v)) for v, codes in given.items() if not v.is_numeric
    }
    moved = {variable.name for variable in given}
    following = [
        v
        for v in design.features
        if v.is_derived and not v.is_numeric and moved & set(columns_in(v.name))
    ]
    return with_derived(replace(Frame.of(numbers, size), categories=levels), following)


def partial_residuals(model: Model, points: Points, shown: Sequence[Variable]) -> Floats:
    """Each row's target, moved to where it would be if the features not shown were typical."""
    frame = points.frame
    given = {v: frame.number(v.name) if v.is_numeric else level_codes(v, frame) for v in shown}
    typical = model.typical(typical_rows(model.design, given))
    return typical + points.actual - points.predicted


def model_names(models: Sequence[Model]) -> list[str] | None:
    """By what differs among them. None if that does not tell them all apart."""
    inputs = {variable.name for model in models for variable in model.design.features}
    shared = set.intersection(*(set(model.design.terms) for model in models))
    by_model = [_traits(model, len(inputs) == 1, shared) for model in models]
    traits = [own for own in zip(*by_model) if len(set(own)) > 1]
    names = [", ".join(filter(None, own)) or "least squares" for own in zip(*traits)]
    return names if len(set(names)) == len(models) else None


def _traits(model: Model, is_of_one_input: bool, shared: set[Term]) -> list[str]:
    design, method = model.design, model.method
    degree, factors = len(design.terms), [term.factors for term in design.terms]
    is_polynomial = any(
        factors == [(Power(text, power + 1),) for power in range(degree)]
        for text in expressions_in(factors[:1])
    )
    terms = [
        f"{t.name} × {sum(column.term is t for column in design.columns)}" if t.bases else t.name
        for t in design.terms
    ]
    if len(shared) == len(terms):  # whatever their order
        terms.sort()
    elif shared:  # what the others have too goes without saying
        terms = ["…", *(name for name, term in zip(terms, design.terms) if term not in shared)]
    return [
        design.target_name,
        f"degree {degree}"
        if is_polynomial and is_of_one_input
        else shortened(" + ".join(terms) or "constant", 36),
        *(
            f"{name} {value:g}" if value else ""
            for name, value in (("ridge", method.ridge), ("lasso", method.lasso))
        ),
        method.title,
        "instrumented" * bool(design.instruments),
        f"{listed(design.effect_names, 3)} effects" if design.effects else "",
        "descent" if model.descent else "",
        {"none": "unscaled", "minmax": "min-max scaled", "standard": "standardised"}[method.scale]
        * bool(model.descent),
        f"weights {design.weights}" if design.weights else "",
        method.where,
    ]


def design_for_formula(formula: str, bounds: Sequence[float]) -> Design:
    """Terms of one variable, with their bases spread over a range and not over data."""
    products, intercept = parse_terms(formula, Vocabulary(None, SETTINGS))
    names = number_columns(products)
    if len(names) != 1 or category_columns(products):
        raise UsageError("A basis is drawn along one variable, as in 'gaussian(x, centers=5)'.")
    frame = Frame.of({names[0]: np.linspace(bounds[0], bounds[1], 1001)}, 1001)
    variable = Variable(names[0], "number", low=bounds[0], high=bounds[1])
    return Design.learn("0", products, intercept, frame, [variable])
