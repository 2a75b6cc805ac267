"""Between the program's classes and the model file's schema."""

from typing import Any, TypeVar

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
from lrcli.results import schema
from lrcli.results.effects import Effects
from lrcli.results.groups import GroupedModel
from lrcli.results.level_index import LevelIndex
from lrcli.results.stack import StackedFits

Record = TypeVar("Record", bound=Struct)
Own = TypeVar("Own")
_FACTORS: dict[type[Factor], type[schema.Power | schema.Category | schema.Basis]] = {
    Power: schema.Power,
    Category: schema.Category,
    Basis: schema.Basis,
}


def _to(kind: type[Record], source: Any, **given: Any) -> Record:
    """Each key that is not given is the source's attribute of that name."""
    keys = (key for key in kind.__struct_fields__ if key not in given)
    return kind(**{key: _plain(getattr(source, key)) for key in keys} | given)


def _plain(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else value


def _from(kind: type[Own], source: Struct, **given: Any) -> Own:
    values = {key: value for key, value in structs.asdict(source).items() if key not in given}
    arrays = {key: np.array(value) for key, value in values.items() if isinstance(value, list)}
    return kind(**values | arrays | given)


def _saved_design(design: Design) -> schema.Design:
    terms = [
        _to(schema.Term, t, factors=[_to(_FACTORS[type(f)], f) for f in t.factors])
        for t in design.wider.terms
    ]
    variables = [_to(schema.Variable, variable) for variable in design.variables]
    return _to(
        schema.Design,
        design,
        terms=terms[: len(design.terms)],
        instruments=tuple(terms[len(design.terms) :]),
        variables=variables,
    )


def _saved_effects(effects: Effects) -> schema.Effects:
    levels = [
        [
            arrow.call("utf8_trim_whitespace", arrow.as_text(own)).to_pylist()
            for own in index.labels.values()
        ]
        for index in effects.levels
    ]
    values = [own.tolist() for own in effects.values]
    return schema.Effects(
        levels, values, [_to(schema.Sets, sets) for sets in effects.sets], effects.mean
    )


def _opened_effects(effects: schema.Effects, columns: tuple[tuple[str, ...], ...]) -> Effects:
    levels = [
        LevelIndex(dict(zip(names, map(arrow.from_strings, own), strict=True)))
        for names, own in zip(columns, effects.levels, strict=True)
    ]
    sets = [_from(Sets, own) for own in effects.sets]
    return Effects(levels, list(map(np.array, effects.values)), sets, effects.mean)


def saved(model: own.Model) -> schema.Fit:
    design = model.design
    return _to(
        schema.Fit,
        model,
        target=design.target_name,
        formula=design.formula,
        rows=_to(schema.Rows, model.rows),
        method=_to(schema.Method, model.method),
        coefficients=[_to(schema.Coefficient, row) for row in model.coefficients],
        fit=_to(schema.Statistics, model.fit),
        descent=model.descent and _to(schema.Descent, model.descent),
        design=_saved_design(design),
        candidates=tuple(_to(schema.Candidate, row) for row in model.candidates),
        path=model.path and _to(schema.Path, model.path),
        test=model.test and _to(schema.Test, model.test),
        effects=model.effects and _saved_effects(model.effects),
        first_stage=tuple(_to(schema.FirstStage, row) for row in model.first_stage),
        sargan=model.sargan and _to(schema.Sargan, model.sargan),
        uncertainty=model.uncertainty and _to(schema.Uncertainty, model.uncertainty),
        landscape=model.landscape and _to(schema.Landscape, model.landscape),
    )


def _opened_design(design: schema.Design) -> Design:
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


def opened(fit: schema.Fit) -> own.Model:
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
        affected_terms=fit.affected_terms,
        working=np.array(fit.working),
        deviations=np.array(fit.deviations),
        dependencies=np.array(fit.dependencies),
        uncertainty=_from(own.Uncertainty, fit.uncertainty) if fit.uncertainty else None,
        leverage_factor=None if fit.leverage_factor is None else np.array(fit.leverage_factor),
        landscape=_from(own.Landscape, fit.landscape) if fit.landscape else None,
    )


def saved_groups(model: GroupedModel) -> schema.Groups:
    stack = model.stack
    return _to(
        schema.Groups,
        model,
        target=model.design.target_name,
        formula=model.design.formula,
        rows=_to(schema.Rows, model.rows),
        by=list(model.levels),
        levels=list(model.levels.values()),
        design=_saved_design(model.design),
        reasons=sorted(model.reasons.items()),
        own=[(group, saved(model.own[group])) for group in sorted(model.own)],
        stack=stack and _to(schema.Stack, stack, method=_to(schema.Method, stack.method)),
    )


def opened_groups(groups: schema.Groups) -> GroupedModel:
    design = _opened_design(groups.design)
    stack = groups.stack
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
