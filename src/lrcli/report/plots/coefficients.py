"""Estimates with their intervals, for one model or several on one scale."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from lrcli.core.distributions import t_quantile
from lrcli.design.coding import Term
from lrcli.design.design import Column, Design
from lrcli.design.levels import is_numeral, level_key
from lrcli.errors import UsageError
from lrcli.formula.expression import parsed
from lrcli.formula.names import unbackticked
from lrcli.formula.terms import Category
from lrcli.formula.tree import CONDITIONS
from lrcli.report.plots.canvas import TRUTH, Canvas, label_axes, line_style, literal
from lrcli.results.model import Model
from lrcli.spec.plot import PlotSpec
from lrcli.text import listed, quoted, suggestion
from lrcli.workflows.plot_data import Subject

_USUAL_ROWS, _MOST_ROWS = 30, 120
_LEGIBLE = 25  # times the smallest, that the largest may be


class Effect(NamedTuple):
    term: Term
    level: str  # if its term has just one category
    estimate: float
    margin: float
    deviation: float | None  # None for an indicator, whose step is always from 0 to 1
    is_reference: bool = False


def _is_indicator(model: Model, column: Column, deviation: float) -> bool:
    """A level, a condition, or a column that is only ever 0 or 1, as its spread shows."""
    term = column.term
    for variable in (v for v in model.design.features if v.name == term.plain_column):
        has_two_values = math.isclose(
            deviation**2, variable.mean * (1 - variable.mean), rel_tol=0.05
        )
        return (variable.low, variable.high) == (0, 1) and has_two_values
    operators = (getattr(parsed(power.expression), "operator", "") for power in term.powers)
    return not term.bases and all(operator in CONDITIONS for operator in operators)


def _effects(model: Model, level: float) -> Iterator[tuple[str, Effect]]:
    """In the model's order, with each lone category's reference in its place."""
    design = model.design
    quantile = t_quantile(level, model.uncertainty.df) if model.uncertainty else 0.0
    rows = list(zip(design.columns, model.coefficients, model.deviations))
    for term in dict.fromkeys(column.term for column in design.columns):
        own = {}
        for column, row, deviation in (each for each in rows if each[0].term is term):
            if row.estimate is not None:
                margin = quantile * (row.std_error or 0.0)
                own[row.term] = Effect(
                    term,
                    _level(design, column),
                    row.estimate,
                    margin,
                    None if _is_indicator(model, column, deviation) else deviation,
                )
            elif len(term.categories) == 1 and deviation and design.effects:
                own[row.term] = Effect(term, _level(design, column), 0.0, 0.0, None, True)
        if len(term.categories) == 1 and not term.bases:
            (name,) = term.categories
            present = {effect.level for effect in own.values()}
            if own and term.contrasted and (reference := design.references[name]) not in present:
                label = ":".join(
                    f"{f.name}={reference}" if isinstance(f, Category) else str(f)
                    for f in term.factors
                )
                own[label] = Effect(term, reference, 0.0, 0.0, None, is_reference=True)
            own = dict(
                sorted(own.items(), key=lambda item: design.levels[name].index(item[1].level))
            )
        yield from own.items()


def _level(design: Design, column: Column) -> str:
    if len(column.levels) != 1:
        return ""
    return next(
        v for v in design.levels[column.term.categories[0]] if level_key(v) == column.levels[0]
    )


def _event_term(design: Design) -> str:
    """Under effects, a category that was given a reference is what the fit is for."""
    found = [
        term.name
        for term in design.terms
        if design.effects and any(getattr(factor, "reference", None) for factor in term.factors)
    ]
    return found[0] if len(found) == 1 else ""


def _chosen(every: dict[str, Effect], asked: Sequence[str] | None) -> list[str]:
    if asked is None:
        names = [name for name, effect in every.items() if effect.term.factors] or list(every)
    else:
        names, known = [], dict[str, dict[str, None]]()
        for name, effect in every.items():
            for spelling in (effect.term.name, str(effect.term), name):
                known.setdefault(unbackticked(spelling).casefold(), {})[name] = None
        for word in asked:
            if word.casefold() not in known:
                choices = [
                    *(effect.term.name for effect in every.values() if effect.term.factors),
                    *every,
                ]
                raise UsageError(
                    f"No model has an estimate of {quoted(word)}. {suggestion(word, choices)}"
                )
            names += known[word.casefold()]
    shows_references = asked is not None or len({every[name].term for name in names}) == 1
    return [
        name for name in dict.fromkeys(names) if shows_references or not every[name].is_reference
    ]


def _steps(
    effects: Sequence[dict[str, Effect]],
    every: dict[str, Effect],
    names: list[str],
    per: str | None,
) -> dict[str, float]:
    """Each term's own unit, unless some would then be too small to see. Models share them."""
    reaches = {
        n: max(abs(own[n].estimate) + own[n].margin for own in effects if n in own) for n in names
    }
    numeric = [reaches[name] for name in names if every[name].deviation and reaches[name]]
    typical = np.median([*filter(None, reaches.values())] or [0])
    reads_well = not numeric or max(reaches.values()) <= _LEGIBLE * min(*numeric, typical)
    is_per_sd = per == "sd" or (per is None and not reads_well)
    spreads = {n: [own[n].deviation or 1.0 for own in effects if n in own] for n in names}
    return {n: math.sqrt(np.square(spreads[n]).mean()) if is_per_sd else 1.0 for n in names}


def draw_coefficients(subjects: Sequence[Subject], spec: PlotSpec) -> Canvas:
    effects = [dict(_effects(subject.model, spec.level)) for subject in subjects]
    every: dict[str, Effect] = {}
    for own in effects:
        every |= {name: effect for name, effect in own.items() if name not in every}
    studied = _event_term(subjects[0].model.design)
    is_drawable = studied and studied in {effect.term.name for effect in every.values()}
    names = _chosen(every, spec.terms or ([studied] if is_drawable else None))
    steps = _steps(effects, every, names, spec.per)
    count = len(names)
    is_series = (
        count > 3
        and len({every[n].term for n in names}) == 1
        and all(is_numeral(every[n].level) for n in names)
    )
    most = _MOST_ROWS if spec.terms or is_series else _USUAL_ROWS
    largest = set(sorted(names, key=lambda name: -abs(every[name].estimate) * steps[name])[:most])
    names = [name for name in names if name in largest]
    together = 1 if spec.panels else len(subjects)
    panels, height = len(subjects) // together, 1.7 + len(names) * min(0.16 + 0.12 * together, 0.9)
    canvas = (
        Canvas(panels)
        if is_series
        else Canvas(panels, columns=min(panels, 4), height=max(height, 2.6) * -(-panels // 4))
    )
    ends: dict[str, list[float]] = {}  # by target
    for at, (subject, own) in enumerate(zip(subjects, effects)):
        axes = canvas.axes[at // together]
        turn = at % together
        rows = [(row, own[name], steps[name]) for row, name in enumerate(names) if name in own]
        estimates, margins = np.reshape(
            [(e.estimate * step, e.margin * step) for _, e, step in rows], (-1, 2)
        ).T
        places = np.array([row for row, _, _ in rows]) + 0.6 * ((turn + 0.5) / together - 0.5)
        colour = line_style(turn)["color"]
        is_reference = np.array([e.is_reference for _, e, _ in rows], bool)
        (axes.vlines if is_series else axes.hlines)(
            places, estimates - margins, estimates + margins, colour
        )
        for chosen, face in ((~is_reference, colour), (is_reference, "white")):
            xy = (places[chosen], estimates[chosen])[:: 1 if is_series else -1]
            dots = axes.plot(
                *xy, "o", color=colour, markerfacecolor=face, markersize=5.5, zorder=5
            )[0]
            if together > 1 and face == colour:
                canvas.key(subject.label, dots)
        if is_reference.any():
            canvas.footnote(
                "Hollow dots are references, held at zero."
                if is_reference.sum() > 1
                else "A hollow dot is the reference."
            )
        dropped = [row.term for row in subject.model.coefficients if row.estimate is None]
        if dropped := [name for name in dropped if name not in names]:
            canvas.footnote(f"Dropped, which can move the others: {listed(dropped, 3)}.")
        if subject.model.uncertainty:
            kind = "credible" if subject.model.method.estimator == "bayes" else "confidence"
            canvas.footnote(f"Bars are {100 * spec.level:g}% {kind} intervals.")
        reach = ends.setdefault(subject.model.design.target_name, [0.0])
        reach += [*(estimates - margins), *(estimates + margins)]
    is_per_sd = any(step != 1 for step in steps.values())
    if is_per_sd:
        canvas.footnote(
            f"Numeric terms step by one {'pooled ' * (len(subjects) > 1)}sd (--per unit changes "
            "that); indicators from 0 to 1."
        )
    for at, axes in enumerate(canvas.axes):
        title = subjects[at].label if spec.panels else ""
        target = subjects[at].model.design.target_name
        effect_name = f"change in {target}"
        slack = 0.06 * np.ptp(ends[target]) or 1.0
        limits = spec.range or (min(ends[target]) - slack, max(ends[target]) + slack)
        if is_series:
            first = every[names[0]].term
            every_nth = -(-len(names) // 16)
            label_axes(axes, first.categories[0], effect_name, title or first.name)
            levels = [every[name].level for name in names]
            ticked = slice(levels.index("0") % every_nth if "0" in levels else 0, None, every_nth)
            axes.set_xticks(range(len(names))[ticked], levels[ticked])
            axes.axhline(0, **TRUTH)
            axes.set_ylim(limits)
        else:
            label_axes(axes, effect_name + (" per sd" if is_per_sd else ""), "", title)
            axes.set_yticks(range(len(names)), [literal(name, 36) for name in names])
            axes.axvline(0, **TRUTH)
            axes.set(ylim=(len(names) - 0.4, -0.6), xlim=limits)
            axes.tick_params(labelleft=at % 4 == 0)
    if studied and not spec.terms and len(every) > count:
        canvas.footnote("The other terms are not drawn.")
    if count > len(names):
        canvas.footnote(f"The {len(names)} largest of {count:,} terms; --terms picks others.")
    return canvas
