"""The numbers that plots draw: a model's curves and diagnostics."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from lrcli.core.arrays import Floats
from lrcli.design.bases import SETTINGS
from lrcli.design.derived import with_derived
from lrcli.design.design import Design
from lrcli.design.frame import Frame, Variable
from lrcli.design.levels import Levels
from lrcli.errors import UsageError
from lrcli.formula.expression import columns_in
from lrcli.formula.names import ColumnNames
from lrcli.formula.parser import Vocabulary, parse_terms
from lrcli.formula.terms import category_columns, number_columns
from lrcli.results.model import Model
from lrcli.results.points import Points
from lrcli.text import listed, quoted

CURVE_POINTS = 600
MOST_PANELS = 24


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


def axis_variable(design: Design, along: str | None) -> Variable | None:
    """The feature on the x axis: the one asked for, else the first that is a number."""
    numeric = {
        variable.name: variable
        for variable in design.features
        if variable.is_numeric and not (variable.is_derived or variable.is_optional)
    }
    if along is None or not numeric:
        return next(iter(numeric.values()), None)
    names = ColumnNames(list(numeric), "The model")
    if along not in names:
        raise UsageError(
            f"--along cannot be {quoted(along)}. The numeric features are {listed(numeric, 20)}."
        )
    return numeric[names.resolve(along)]


def typical_rows(design: Design, along: str, x: Floats) -> Frame:
    """Rows in which one feature varies, and the others are at their mean or commonest level."""
    numbers = {v.name: np.full(len(x), v.mean) for v in design.features if v.is_numeric}
    frame = Frame.of(numbers | {along: x}, len(x))
    zeros = np.zeros(len(x), int)
    levels = {v.name: Levels(zeros, [v.commonest]) for v in design.features if not v.is_numeric}
    derived = [v for v in design.features if v.is_derived and along in columns_in(v.name)]
    return with_derived(replace(frame, categories=levels), [v for v in derived if not v.is_numeric])


def design_for_formula(formula: str, bounds: Sequence[float]) -> Design:
    """Terms of one variable, with their bases spread over a range and not over data."""
    products, intercept = parse_terms(formula, Vocabulary(None, SETTINGS))
    names = number_columns(products)
    if len(names) != 1 or category_columns(products):
        raise UsageError("A basis is drawn along one variable, as in 'gaussian(x, centers=5)'.")
    frame = Frame.of({names[0]: np.linspace(bounds[0], bounds[1], 1001)}, 1001)
    variable = Variable(names[0], "number", low=bounds[0], high=bounds[1])
    return Design.learn("0", products, intercept, frame, [variable])


@dataclass(frozen=True)
class Influence:
    """Diagnostics of each point, among the points drawn."""

    residuals: Floats
    standardised: Floats  # NaN where the leverage is 1
    leverages: Floats
    rank: int

    @staticmethod
    def of(model: Model, points: Points) -> "Influence":
        roots = np.sqrt(points.weights)
        active = [coefficient.estimate is not None for coefficient in model.coefficients]
        rows = model.design.working_rows(points.frame)[:, active] * roots[:, None]
        norms = np.linalg.norm(rows, axis=0)
        basis, values, _ = np.linalg.svd(rows / np.where(norms > 0, norms, 1), full_matrices=False)
        basis = basis[:, values > 1e-13 * values[0]]
        leverages, residuals = (basis**2).sum(axis=1), (points.actual - points.predicted) * roots
        spread = (model.fit.residual_sd or np.nan) * np.sqrt(
            np.where(leverages < 1 - 1e-9, 1 - leverages, np.nan)
        )
        return Influence(residuals, residuals / spread, leverages, basis.shape[1])
