"""The tests that need only the models, saved or fresh: terms, hypotheses and neighbours."""

import itertools
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from lrcli.errors import DataError, LrcliError
from lrcli.formula.restrictions import UnknownName, parse_restrictions
from lrcli.inference.hypotheses import Tester, added_columns, coefficient_names, share_rows
from lrcli.notes import Notes
from lrcli.results.fits import Comparison, FitResult, FittedGroups, FittedModel, Hypothesis
from lrcli.results.model import Coefficient, Model
from lrcli.spec.fit import Testing
from lrcli.text import quoted

_NAMED_GROUPS = 5
_GROUP_WARNINGS = 10
_COMPARED_GROUPS = 1000


def concluded(
    fits: Sequence[FittedModel | FittedGroups], spec: Testing, compares: bool = True
) -> FitResult:
    """With their tests, and their notes gathered. A test must suit at least one of the fits."""
    if spec.anova or spec.hypothesis:
        asked = _Asked(spec)
        fits = [asked.of_groups(f) if isinstance(f, FittedGroups) else asked.of(f) for f in fits]
        asked.check()
    for fit in fits:
        if isinstance(fit, FittedGroups):
            _summarise_groups(fit)
    notes = _gathered({fit.model.label: fit.notes for fit in fits})
    neighbours = itertools.pairwise(fits) if compares else ()
    pairs = [pair for a, b in neighbours for pair in _pairs(a, b, notes)]
    return FitResult(fits, notes, [found for pair in pairs if (found := _compared(*pair, notes))])


class _Asked:
    def __init__(self, spec: Testing) -> None:
        self.spec = spec
        self._faults: dict[str | None, LrcliError] = {}  # by hypothesis; None for every test
        self._done: set[str | None] = set()

    def of(self, fitted: FittedModel, shown: Sequence[Coefficient] = ()) -> FittedModel:
        try:
            tester = Tester(fitted.model)
        except LrcliError as fault:
            self._note(None, fault, fitted.notes)
            return fitted
        self._done.add(None)
        anova = tester.anova() if self.spec.anova else None
        hypotheses = [
            self._hypothesis(tester, t, shown, fitted.notes) for t in self.spec.hypothesis
        ]
        rows = [*(anova or ()), *hypotheses]
        if any(row.df and row.f is None for row in rows):
            fitted.notes.warn(
                "Some tests have no F, as their errors are zero or singular. The fit may be exact, "
                "or the clusters fewer than the coefficients tested."
            )
        return replace(fitted, anova=anova, hypotheses=hypotheses or None)

    def of_groups(self, groups: FittedGroups) -> FittedGroups:
        for text in self.spec.hypothesis:  # one that suits the shared terms stops nothing
            with suppress(LrcliError):
                parse_restrictions(text, coefficient_names(groups.model.design))
                self._done.add(text)
        fits = {at: fitted for at in range(len(groups.model)) if (fitted := groups.fitted(at))}
        own = {at: self.of(f, groups.model.coefficients(f.model)) for at, f in fits.items()}
        return replace(groups, own=own)

    def _hypothesis(
        self, tester: Tester, text: str, shown: Sequence[Coefficient], notes: Notes
    ) -> Hypothesis:
        try:
            found = tester.hypothesis(text, shown)
        except LrcliError as fault:
            is_lacking = shown and text in self._done and isinstance(fault, UnknownName)
            self._note(
                text,
                DataError("The group lacks a level that it names.") if is_lacking else fault,
                notes,
            )
            return Hypothesis(text, 0, None, None)
        self._done.add(text)
        return found

    def _note(self, text: str | None, fault: LrcliError, notes: Notes) -> None:
        self._faults[text] = fault  # later models tend to have more terms to suggest
        reason = re.split(r" (?:Did you mean|Choose from)", str(fault))[0]  # another fit has it
        (notes.warn if self.spec.given("by") else notes.add)(
            f"Not tested{f' ({quoted(text)})' if text else ''}. {reason}"
        )

    def check(self) -> None:
        for text, fault in self._faults.items():
            if text not in self._done:
                raise fault


def _gathered(by_label: dict[str, Notes]) -> Notes:
    """What all of them say, once; and the rest under their labels."""
    notes = Notes()
    every = [set(own.messages) for own in by_label.values()]
    shared = set.intersection(*every)
    for label, own in by_label.items():
        for message in own.messages:
            say = notes.warn if message in own.warnings else notes.add
            say(message if message in shared else f"{label}: {message}")
    return notes


def _summarise_groups(groups: FittedGroups) -> None:
    """Each warning once, with the groups that have it."""
    model, having = groups.model, dict[str, list[int]]()
    for at, reason in sorted(model.reasons.items()):
        having.setdefault(f"No fit. {reason}", []).append(at)
    for at, fitted in sorted(groups.own.items()):
        for message in (m for m in fitted.notes.messages if m in fitted.notes.warnings):
            having.setdefault(message, []).append(at)
    for message, own in list(having.items())[:_GROUP_WARNINGS]:
        names = "; ".join(replace(model, label="").name(at) for at in own[:_NAMED_GROUPS])
        more = f" and {len(own) - _NAMED_GROUPS:,} more groups" if len(own) > _NAMED_GROUPS else ""
        groups.notes.warn(f"{names}{more}: {message}")
    if len(having) > _GROUP_WARNINGS:
        count = len(set(itertools.chain(*having.values())))
        groups.notes.warn(f"In all, {count:,} groups have warnings; --format json gives each.")


def _pairs(
    first: FittedModel | FittedGroups, second: FittedModel | FittedGroups, notes: Notes
) -> Iterator[tuple[Model, Model]]:
    if isinstance(first, FittedModel) and isinstance(second, FittedModel):
        yield first.model, second.model
    elif isinstance(first, FittedGroups) and isinstance(second, FittedGroups):
        left, right = first.model, second.model
        if len(left) > _COMPARED_GROUPS:
            notes.add(
                f"Past {_COMPARED_GROUPS:,} groups, neighbours get no F test; --hypothesis does."
            )
            return
        for at in range(len(left) if left.levels == right.levels else 0):
            if (a := left.of(at)) and (b := right.of(at)):
                yield replace(a, label=left.name(at)), replace(b, label=right.name(at))


def _compared(first: Model, second: Model, notes: Notes) -> Comparison | None:
    smaller, larger = sorted((first, second), key=lambda model: len(model.working))
    structures = [
        (m.design.target, {*m.design.effects}, m.design.instruments, m.method.title)
        for m in (first, second)
    ]
    if structures[0] != structures[1] or first.method.estimator == "bayes":
        if first.design.terms == second.design.terms and structures[0][1] != structures[1][1]:
            notes.add("Absorbed effects get no F test. Written as terms, C(COL), they do.")
        return None
    added = added_columns(smaller, larger)
    refusal = f"No F test of {quoted(smaller.label)} against {quoted(larger.label)}"
    if smaller.design.terms == larger.design.terms and added is None:
        return None
    if added is None:
        notes.add(f"{refusal}: neither has all of the other's columns and more.")
    elif not share_rows(smaller, larger):
        notes.warn(
            f"{refusal}: their rows or weights differ, so their R² do not compare either. "
            "--where 'not missing(COL)' gives both the same rows."
        )
    elif larger.uncertainty and smaller.uncertainty:
        return Comparison(smaller.label, larger.label, *Tester(larger).zeros(added))
    return None
