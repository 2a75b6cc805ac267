"""The model file's own schema, version 2. docs/model-file.md describes each key.

These classes are the format. The program's own classes may be renamed or reshaped without changing
it, so long as `saved` and `opened` follow.
"""

from typing import Any, Literal, TypeVar

import numpy as np
from msgspec import Struct, structs

from lrcli.core.statistics import FitStatistics
from lrcli.data.effects import Sets
from lrcli.design.coding import Term
from lrcli.design.design import Design
from lrcli.design.frame import Variable
from lrcli.formula.terms import Basis, Category, Factor, Power
from lrcli.io import arrow
from lrcli.results import model as own
from lrcli.results.effects import Effects
from lrcli.results.groups import GroupedModel
from lrcli.results.level_index import LevelIndex
from lrcli.results.stack import StackedFits

Vector = list[float]
Figure = float | None


class _Power(Struct, tag="power"):
    expression: str
    power: int
    label: str


class _Category(Struct, tag="category", omit_defaults=True):
    column: str
    is_derived: bool = False
    reference: str | None = None


class _Basis(Struct, tag="basis"):
    kind: str
    inputs: tuple[str, ...]
    settings: tuple[tuple[str, float | str | tuple[float | str | tuple[float, ...], ...]], ...]


class _Term(Struct):
    factors: list[_Power | _Category | _Basis]
    contrasted: tuple[str, ...]
    centred: tuple[str, ...]


class _Variable(Struct, omit_defaults=True):
    name: str
    kind: Literal["number", "date", "ordinal", "category", "text"]
    unit: str
    date_format: str | None
    imputed: bool
    levels: tuple[str, ...]
    commonest: str
    low: float
    high: float
    mean: float
    is_derived: bool = False
    is_optional: bool = False


class _Design(Struct, omit_defaults=True):
    target: str
    weights: str | None
    intercept: bool
    terms: list[_Term]
    variables: list[_Variable]
    centres: dict[str, float]
    effects: tuple[tuple[str, ...], ...] = ()
    instrumented: int = 0
    instruments: tuple[_Term, ...] = ()


class _Rows(Struct, omit_defaults=True):
    read: int
    used: int
    test: int
    dropped: int
    filtered: int = 0


class _Method(Struct, omit_defaults=True):
    scale: Literal["none", "minmax", "standard"]
    ridge: float
    lasso: float
    errors: str
    level: float
    where: str = ""
    estimator: str = ""
    quantile: Figure = None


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


class _Statistics(Struct, omit_defaults=True):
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
    within_r_squared: Figure = None
    log_evidence: Figure = None
    check_loss: Figure = None


class _Descent(Struct, omit_defaults=True):
    alpha: float
    iterations: int
    converged: bool
    gap_to_exact: float
    max_stable_alpha: float
    batch_size: int | None
    start: Vector
    history_steps: tuple[int, ...]
    history_costs: Vector
    history_path: list[Vector] | None = None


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


class _Test(Struct, omit_defaults=True):
    method: str
    rmse: float
    r_squared: Figure
    mae: Figure = None
    check_loss: Figure = None


class _Candidate(Struct, omit_defaults=True):
    label: str
    cv_mse: Figure
    cv_se: Figure
    cost: Figure
    chosen: bool
    remark: str
    train_mse: Figure
    test_mse: Figure
    design: str
    ridge: float
    lasso: float
    aic: Figure = None
    bic: Figure = None
    log_evidence: Figure = None


class _Path(Struct):
    along: str
    strengths: Vector
    estimates: list[Vector]


class _Sets(Struct):
    effects: tuple[int, int]
    first: list[int]
    second: list[int]


class _Effects(Struct):
    levels: list[list[list[str]]]  # by effect, column and level
    values: list[Vector]
    sets: list[_Sets]
    mean: float


class _FirstStage(Struct):
    term: str
    f: Figure


class _Sargan(Struct):
    statistic: float
    df: int
    p_value: float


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
    effects: _Effects | None
    working: Vector
    deviations: Vector
    dependencies: list[Vector]
    uncertainty: _Uncertainty | None
    leverage_factor: list[Vector] | None
    landscape: _Landscape | None
    test: _Test | None = None
    candidates: tuple[_Candidate, ...] = ()
    path: _Path | None = None
    first_stage: tuple[_FirstStage, ...] = ()
    sargan: _Sargan | None = None


class _Stack(Struct):
    method: _Method
    used: list[int]
    log_weights: Vector
    centres: list[Vector]
    lows: list[Vector]
    highs: list[Vector]
    products: list[Vector]
    working: list[Vector]
    rss: Vector
    meat: list[Vector] | None


class SavedGroups(Struct):
    label: str
    target: str
    formula: str
    rows: _Rows
    by: list[str]
    levels: list[list[str]]
    read: list[int]
    used: list[int]
    design: _Design
    reasons: list[tuple[int, str]]
    own: list[tuple[int, SavedFit]]
    stack: _Stack | None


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


def _saved_design(design: Design) -> _Design:
    terms = [
        _to(_Term, t, factors=[_to(_FACTORS[type(f)], f) for f in t.factors])
        for t in design.wider.terms
    ]
    variables = [_to(_Variable, variable) for variable in design.variables]
    return _to(
        _Design,
        design,
        terms=terms[: len(design.terms)],
        instruments=tuple(terms[len(design.terms) :]),
        variables=variables,
    )


def _saved_effects(effects: Effects) -> _Effects:
    levels = [
        [
            arrow.call("utf8_trim_whitespace", arrow.as_text(own)).to_pylist()
            for own in index.labels.values()
        ]
        for index in effects.levels
    ]
    values = [own.tolist() for own in effects.values]
    return _Effects(levels, values, [_to(_Sets, sets) for sets in effects.sets], effects.mean)


def _opened_effects(effects: _Effects, columns: tuple[tuple[str, ...], ...]) -> Effects:
    levels = [
        LevelIndex(dict(zip(names, map(arrow.from_strings, own), strict=True)))
        for names, own in zip(columns, effects.levels, strict=True)
    ]
    sets = [_from(Sets, own) for own in effects.sets]
    return Effects(levels, list(map(np.array, effects.values)), sets, effects.mean)


def saved(model: own.Model) -> SavedFit:
    design = model.design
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
        design=_saved_design(design),
        candidates=tuple(_to(_Candidate, row) for row in model.candidates),
        path=model.path and _to(_Path, model.path),
        test=model.test and _to(_Test, model.test),
        effects=model.effects and _saved_effects(model.effects),
        first_stage=tuple(_to(_FirstStage, row) for row in model.first_stage),
        sargan=model.sargan and _to(_Sargan, model.sargan),
        uncertainty=model.uncertainty and _to(_Uncertainty, model.uncertainty),
        landscape=model.landscape and _to(_Landscape, model.landscape),
    )


def _opened_design(design: _Design) -> Design:
    factors = {kind: factor for factor, kind in _FACTORS.items()}
    terms = [
        _from(Term, t, factors=tuple(_from(factors[type(f)], f) for f in t.factors))
        for t in (*design.terms, *design.instruments)
    ]
    variables = tuple(_from(Variable, variable) for variable in design.variables)
    return _from(
        Design,
        design,
        terms=tuple(terms[: len(design.terms)]),
        instruments=tuple(terms[len(design.terms) :]),
        variables=variables,
    )


def opened(fit: SavedFit) -> own.Model:
    return own.Model(
        label=fit.label,
        rows=_from(own.RowCounts, fit.rows),
        method=_from(own.Method, fit.method),
        coefficients=tuple(_from(own.Coefficient, row) for row in fit.coefficients),
        fit=_from(FitStatistics, fit.fit),
        descent=_from(own.Descent, fit.descent) if fit.descent else None,
        design=_opened_design(fit.design),
        candidates=tuple(_from(own.CandidateRow, row) for row in fit.candidates),
        path=_from(own.PenaltyPath, fit.path) if fit.path else None,
        effects=_opened_effects(fit.effects, fit.design.effects) if fit.effects else None,
        first_stage=tuple(_from(own.FirstStage, row) for row in fit.first_stage),
        sargan=_from(own.Sargan, fit.sargan) if fit.sargan else None,
        test=_from(own.TestFigures, fit.test) if fit.test else None,
        working=np.array(fit.working),
        deviations=np.array(fit.deviations),
        dependencies=np.array(fit.dependencies),
        uncertainty=_from(own.Uncertainty, fit.uncertainty) if fit.uncertainty else None,
        leverage_factor=None if fit.leverage_factor is None else np.array(fit.leverage_factor),
        landscape=_from(own.Landscape, fit.landscape) if fit.landscape else None,
    )


def saved_groups(model: GroupedModel) -> SavedGroups:
    stack = model.stack
    return _to(
        SavedGroups,
        model,
        target=model.design.target_name,
        formula=model.design.formula,
        rows=_to(_Rows, model.rows),
        by=list(model.levels),
        levels=list(model.levels.values()),
        design=_saved_design(model.design),
        reasons=sorted(model.reasons.items()),
        own=[(group, saved(model.own[group])) for group in sorted(model.own)],
        stack=stack and _to(_Stack, stack, method=_to(_Method, stack.method)),
    )


def opened_groups(groups: SavedGroups) -> GroupedModel:
    design, stack = _opened_design(groups.design), groups.stack
    return GroupedModel(
        label=groups.label,
        design=design,
        rows=_from(own.RowCounts, groups.rows),
        levels=dict(zip(groups.by, groups.levels)),
        read=np.array(groups.read),
        used=np.array(groups.used),
        own={group: opened(fit) for group, fit in groups.own},
        stack=_from(StackedFits, stack, design=design, method=_from(own.Method, stack.method))
        if stack
        else None,
        reasons=dict(groups.reasons),
    )
