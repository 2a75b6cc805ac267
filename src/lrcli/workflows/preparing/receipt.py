"""The receipt of a fit: what happened to the rows and columns, and the flag that changes it."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from lrcli.data.dataset import Dataset
from lrcli.data.moments import Moments
from lrcli.data.tally import Tally
from lrcli.design.arithmetic import evaluate
from lrcli.design.design import Design
from lrcli.design.frame import Frame
from lrcli.design.levels import level_key, spellings_by_level
from lrcli.errors import DataError
from lrcli.formula.expression import column_of, columns_in, parsed
from lrcli.formula.names import backticked
from lrcli.formula.terms import categories_in, expressions_in
from lrcli.formula.tree import compared_columns, uses
from lrcli.notes import Notes
from lrcli.results.fits import LeftOut
from lrcli.spec.fit import FitSpec
from lrcli.text import counted, listed, quoted, suggestion, visible
from lrcli.workflows.preparing.blueprint import Blueprint
from lrcli.workflows.preparing.survey import placed_inputs

_MISSING_WORDS = ("na", "n/a", "nan", "null", "none", "?", "#n/a")
_DEPENDENCIES_SPELT_OUT = 8
_MANY_LEVELS = 200
_DATE_NAME = re.compile(r"(?i)(?:^|[\W_])(?:date|datum|fecha)|date$")


def _by_column(counts: Counter[str]) -> str:
    return listed((f"{name} ({count:,})" for name, count in (+counts).most_common()), 15)


def account_for_input(tally: Tally, dataset: Dataset, blueprint: Blueprint, notes: Notes) -> None:
    """Everything that a pass over the rows shows to be worth a note, or a refusal."""
    notes.extend(dataset.notes)
    _account_for_rows(tally, dataset, blueprint, notes)
    _account_for_levels({n: Counter(s) for n, s in tally.spellings.items()} | tally.levels, notes)


def _advice_on_thresholds(gaps: Counter[str], blueprint: Blueprint) -> str:
    """A mean is no stand-in for a start that never came, as with units that are never treated."""
    if not gaps:
        return ""
    products = blueprint.products
    cut = [category.column for category in categories_in(products) if category.is_derived]
    trees = list(map(parsed, expressions_in(products)))
    names = [*columns_in(*cut), *(name for tree in trees for name in compared_columns(tree))]
    asked = {use.column for tree in trees for use in uses(tree) if use.need == "gaps"}
    name = next((name for name in names if gaps[name] and name not in asked), None)
    if name is None:
        return ""
    return (
        f"The terms compare or group by {visible(name)}, where its mean may mislead. To say what "
        f"a gap means, write ifelse(missing({visible(backticked(name))}), VALUE, ...)."
    )


def _account_for_rows(tally: Tally, dataset: Dataset, blueprint: Blueprint, notes: Notes) -> None:
    """Note the rows that were lost or filled in, and refuse to lose most of them."""
    fates, essential = tally.fates, dataset.rule.essential
    in_features = Counter(
        {name: n for name, n in tally.dropped_for.items() if name not in essential}
    )
    # Nothing could save a row that lacks its target, so it counts on neither side.
    offered = fates["read"] - fates["held out"] - fates["unfillable"]
    lost = fates["missing"]
    fillable = fates["missing"] - fates["unfillable"]
    advice = _advice_on_thresholds(in_features + tally.imputed_in, blueprint)
    if 2 * fillable > offered:
        usual = "Fill the gaps with --missing impute, or leave those columns out with --exclude."
        raise DataError(
            f"{fillable:,} of {offered:,} rows have missing values, in {_by_column(in_features)}. "
            + (advice or usual)
        )
    if lost:
        kept = "them" if fillable == lost else f"{fillable:,}"
        fix = f" (--missing impute keeps {kept})" if fillable else ""
        notes.warn(
            f"Dropped {counted(lost, 'row')} with missing values{fix}: "
            f"{_by_column(tally.dropped_for)}."
        )
    if advice:
        notes.warn(advice)
    if fates["weightless"]:
        notes.add(f"Dropped {counted(fates['weightless'], 'row')} of weight 0.")
    if fates["singleton"]:
        notes.add(
            f"Dropped {counted(fates['singleton'], 'singleton')}: a row alone in its level of an "
            "effect tells nothing of the terms."
        )
    if tally.imputed_in:
        notes.add(
            "Filled gaps with the training mean, or a level of their own (--missing): "
            f"{_by_column(tally.imputed_in)}."
        )
    if not fates["used"]:
        raise DataError(
            f"{dataset.name} has no usable rows. {' '.join(notes.messages[-1:])}".strip()
        )


def _account_for_levels(counts_by_column: Mapping[str, Counter[str]], notes: Notes) -> None:
    merged, suspicious, alike = [], [], []
    for name, counts in counts_by_column.items():
        levels = spellings_by_level(counts)
        keys = set(map(level_key, levels))
        merged += [f"{name} ({'/'.join(forms)})" for forms in levels.values() if len(forms) > 1]
        suspicious += [f"{name} ({level})" for level in levels if level.lower() in _MISSING_WORDS]
        alike += [f"{name} ({v})" for v in levels if v[-1] in ".,;" and level_key(v[:-1]) in keys]
    if merged:
        notes.add(f"Took several spellings as one level: {listed(merged, 8)}.")
    if suspicious:
        notes.add(f"Kept as levels (--na makes them missing): {listed(suspicious, 12)}.")
    if alike:
        notes.warn(f"Kept apart from a level that differs only in punctuation: {listed(alike, 8)}.")


def review_design(design: Design, sample: Frame, dataset: Dataset, notes: Notes) -> None:
    _check_named_levels(design, dataset)
    _note_serial_dates(design, notes)
    _note_leaks(design, sample, notes)


def _check_named_levels(design: Design, dataset: Dataset) -> None:
    """Refuse a reference, or a level in a comparison, that no row has."""
    for category in categories_in(term.factors for term in design.terms):
        level, levels = category.reference, design.levels[category.column]
        if level is not None and level_key(level) not in map(level_key, levels):
            raise DataError(
                f"The reference {quoted(level)} is no level of {visible(category.column)} in the "
                f"rows that are fitted. {suggestion(level, levels)}"
            )
    for variable in (v for v in design.variables if v.kind == "text"):
        if fault := dataset.columns.absent_level(variable.name, variable.levels):
            raise DataError(fault)


def note_effects(moments: Moments, notes: Notes) -> None:
    """Of levels that the rows do not connect, and of categories that would be better absorbed."""
    design = moments.design
    names = list(map(visible, moments.design.effect_names))
    for sets in moments.effects.sets if moments.effects else ():
        first, second = (names[at] for at in sets.effects)
        how = f"{first} and {second} fall into {sets.count:,} sets that no row connects"
        if sets.count == len(sets.second):
            how = f"each {first} lies within one {second}, so {second} adds nothing"
        notes.add(
            f"In the effects, {how}. The estimates stand; the degrees of freedom, counted as "
            f"fixest does, are {sets.count - 1:,} too few."
        )
    for term in (t for t in design.terms if len(t.factors) == len(t.categories)):
        if (
            count := math.prod(len(design.levels[name]) for name in term.categories)
        ) >= _MANY_LEVELS:
            notes.add(
                f"{visible(term.name)} has {count:,} levels. If their estimates are not wanted, "
                f"absorbing them is far faster: -f '... | {visible(term.name)}'."
            )


def note_idle_options(
    spec: FitSpec, blueprint: Blueprint, has_intervals: bool, notes: Notes
) -> None:
    """Those that only the fit itself can show to do nothing."""
    if spec.given("level") and not has_intervals:
        notes.warn("--level does nothing here, since this fit has no intervals.")
    splits = spec.test_size or (
        spec.cv not in (0, "loo") and (spec.chooses_by_folds or not spec.test)
    )
    samples = spec.draws or spec.batch_size or placed_inputs(blueprint.products)
    if spec.given("seed") and not (samples or (splits and spec.split == "random")):
        notes.add("--seed does nothing here, since this fit makes no random choice.")


def _note_serial_dates(design: Design, notes: Notes) -> None:
    """A spreadsheet saves a date that lost its format as a count of days, here 1970 to 2099."""
    serials = [
        v.name
        for v in design.features
        if v.kind == "number" and _DATE_NAME.search(v.name) and 25_569 <= v.low <= v.high <= 73_050
    ]
    if serials:
        notes.warn(
            f"Read as plain numbers, though they look like spreadsheet serial dates: "
            f"{listed(serials)}. These count days from 1899, which moves the intercept; save them "
            "as dates to count from 1970."
        )


def _note_leaks(design: Design, sample: Frame, notes: Notes) -> None:
    """Warn of features that all but equal the target, or its log."""
    features = [v.name for v in design.features if v.kind == "number" and not v.is_optional]
    if len(sample) < 5 or not features:
        return
    sample = sample.take(slice(200))
    values = sample.values[[sample.positions[name] for name in features]]
    leaks = np.zeros(len(features), bool)
    for form in _forms_of_target(design, sample):
        if np.isfinite(form).all() and form.std() > 0:
            leaks |= np.sqrt(((values - form) ** 2).mean(axis=1)) < 0.01 * form.std()
            if len(features) > 1:  # the target in other units; a lone feature may simply be exact
                centred = values - values.mean(axis=1, keepdims=True)
                correlations = centred @ (form - form.mean()) / (len(form) * form.std())
                leaks |= np.abs(correlations) > (1 - 1e-7) * np.where(
                    np.ptp(values, axis=1) > 0, centred.std(1), 1
                )
    if leaks.any():
        names = listed(name for name, leak in zip(features, leaks) if leak)
        notes.warn(
            f"Suspected leak: {names} all but equals the target {visible(design.target_name)} or "
            "its log. If it is not known beforehand, leave it out with --exclude."
        )


def _forms_of_target(design: Design, sample: Frame) -> Iterator[np.ndarray]:
    names = (name for name in columns_in(design.target) if name in sample.positions)
    sources = [] if column_of(design.target) else map(sample.number, names)
    for values in (evaluate(design.target, sample), *sources):
        yield values
        for function in (np.log, np.log10, np.log1p, np.exp):
            yield function(values)


def with_dropped_terms(left_out: LeftOut, moments: Moments, notes: Notes) -> LeftOut:
    """Warn of each dropped term, and name the terms that make it up."""
    design, problem = moments.design, moments.problem.summed
    names = [column.name for column in design.columns]
    constant, dependent, references = [], [], []
    for at, parts in problem.make_ups.items():
        if design.effects and parts and design.is_reference(design.columns[at]):
            references.append(names[at])
        elif problem.deviations[at] == 0 and (design.intercept or not parts):
            constant.append(names[at])
        else:
            dependent.append((names[at], [names[part] for part in parts]))
    if references:
        notes.add(f"Held at zero, as the reference for the others: {listed(references, 4)}.")
    if constant:
        cause = "absorbed by the effects" if design.effects else "constant in the training rows"
        notes.warn(f"Dropped as {cause}: {listed(constant, 40)}.")
    for name, others in dependent[:_DEPENDENCIES_SPELT_OUT]:
        makers = [*others, "the effects"] if design.effects else others
        notes.warn(f"Dropped {visible(name)}: it is collinear with {listed(makers, 10)}.")
    if rest := dependent[_DEPENDENCIES_SPELT_OUT:]:
        notes.warn(
            f"Also dropped as collinear with other terms: {listed((n for n, _ in rest), 40)}."
        )
    affected = {part for _, parts in dependent for part in parts}
    dropped = [names[at] for at in problem.make_ups]
    return replace(left_out, terms=dropped, affected_terms=[n for n in names if n in affected])
