"""The model file's own schema, version 2. docs/model-file.md describes each key.

These classes are the format. The program's own classes may be renamed or reshaped without changing
it, so long as `saved` and `opened` follow.
"""

from typing import Any, Literal, TypeVar

import numpy as np
from msgspec import Struct, structs

from lrcli.core.statistics import FitStatistics
from lrcli.design.coding import Term
from lrcli.design.design import Design
from lrcli.design.frame import Variable
from lrcli.formula.terms import Basis, Category, Factor, Power
from lrcli.results import model as own

Vector = list[float]
Figure = float | None


class _Power(Struct, tag="power"):
    expression: str
    power: int
    label: str


class _Category(Struct, tag="category"):
    column: str


class _Basis(Struct, tag="basis"):
    kind: str
    inputs: tuple[str, ...]
    settings: tuple[tuple[str, float | tuple[float | tuple[float, ...], ...]], ...]


class _Term(Struct):
    factors: list[_Power | _Category | _Basis]
    contrasted: tuple[str, ...]
    centred: tuple[str, ...]


class _Variable(Struct):
    name: str
    kind: Literal["number", "date", "ordinal", "category"]
    unit: str
    date_format: str | None
    imputed: bool
    levels: tuple[str, ...]
    commonest: str
    low: float
    high: float
    mean: float


class _Design(Struct):
    target: str
    weights: str | None
    intercept: bool
    terms: list[_Term]
    variables: list[_Variable]
    centres: dict[str, float]


class _Rows(Struct):
    read: int
    used: int
    test: int
    dropped: int


class _Method(Struct):
    scale: Literal["none", "minmax", "standard"]
    ridge: float
    lasso: float
    errors: str
    level: float


class _Coefficient(Struct):
    term: str
    estimate: Figure
    scaled_estimate: Figure
    std_error: Figure
    t: Figure
    p_value: Figure
    lower: Figure
    upper: Figure
    vif: Figure


class _Statistics(Struct):
    r_squared: Figure
    adj_r_squared: Figure
    residual_sd: Figure
    sigma2_ml: float
    cost: float
    df_residual: int | float
    f: Figure
    f_p_value: Figure
    log_likelihood: Figure
    aic: Figure
    bic: Figure


class _Descent(Struct):
    alpha: float
    iterations: int
    converged: bool
    gap_to_exact: float
    max_stable_alpha: float
    batch_size: int | None
    start: Vector
    history_steps: tuple[int, ...]
    history_costs: Vector


class _Uncertainty(Struct):
    factor: list[Vector]
    df: float


class _Landscape(Struct):
    columns: tuple[int, ...]
    root: list[Vector]
    target: Vector
    floor: float
    optimum: Vector
    to_working: list[Vector]


class SavedFit(Struct):
    label: str
    target: str
    formula: str
    rows: _Rows
    method: _Method
    coefficients: list[_Coefficient]
    fit: _Statistics
    descent: _Descent | None
    design: _Design
    effects: None  # the place for absorbed effects, which no fit has yet
    working: Vector
    deviations: Vector
    dependencies: list[Vector]
    uncertainty: _Uncertainty | None
    leverage_factor: list[Vector] | None
    landscape: _Landscape | None


Saved = TypeVar("Saved", bound=Struct)
Own = TypeVar("Own")
_FACTORS: dict[type[Factor], type[_Power | _Category | _Basis]] = {
    Power: _Power,
    Category: _Category,
    Basis: _Basis,
}


def _to(kind: type[Saved], source: Any, **given: Any) -> Saved:
    """Each key that is not given is the source's attribute of that name."""
    keys = (key for key in kind.__struct_fields__ if key not in given)
    return kind(**{key: _plain(getattr(source, key)) for key in keys} | given)


def _plain(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else value


def _from(kind: type[Own], source: Struct, **given: Any) -> Own:
    values = {key: value for key, value in structs.asdict(source).items() if key not in given}
    arrays = {key: np.array(value) for key, value in values.items() if isinstance(value, list)}
    return kind(**values | arrays | given)


def saved(model: own.Model) -> SavedFit:
    design = model.design
    terms = [
        _to(_Term, t, factors=[_to(_FACTORS[type(f)], f) for f in t.factors]) for t in design.terms
    ]
    variables = [_to(_Variable, variable) for variable in design.variables]
    return _to(
        SavedFit,
        model,
        target=design.target_name,
        formula=design.formula,
        rows=_to(_Rows, model.rows),
        method=_to(_Method, model.method),
        coefficients=[_to(_Coefficient, row) for row in model.coefficients],
        fit=_to(_Statistics, model.fit),
        descent=model.descent and _to(_Descent, model.descent),
        design=_to(_Design, design, terms=terms, variables=variables),
        effects=None,
        uncertainty=model.uncertainty and _to(_Uncertainty, model.uncertainty),
        landscape=model.landscape and _to(_Landscape, model.landscape),
    )


def opened(fit: SavedFit) -> own.Model:
    factors = {kind: factor for factor, kind in _FACTORS.items()}
    terms = [
        _from(Term, t, factors=tuple(_from(factors[type(f)], f) for f in t.factors))
        for t in fit.design.terms
    ]
    variables = tuple(_from(Variable, variable) for variable in fit.design.variables)
    return own.Model(
        label=fit.label,
        rows=_from(own.RowCounts, fit.rows),
        method=_from(own.Method, fit.method),
        coefficients=tuple(_from(own.Coefficient, row) for row in fit.coefficients),
        fit=_from(FitStatistics, fit.fit),
        descent=_from(own.Descent, fit.descent) if fit.descent else None,
        design=_from(Design, fit.design, terms=tuple(terms), variables=variables),
        working=np.array(fit.working),
        deviations=np.array(fit.deviations),
        dependencies=np.array(fit.dependencies),
        uncertainty=_from(own.Uncertainty, fit.uncertainty) if fit.uncertainty else None,
        leverage_factor=None if fit.leverage_factor is None else np.array(fit.leverage_factor),
        landscape=_from(own.Landscape, fit.landscape) if fit.landscape else None,
    )
