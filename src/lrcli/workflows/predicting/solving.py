"""--solve: the value of one feature at which a model gives the target that a row has."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from lrcli.core.arrays import Floats, Ints
from lrcli.design.arithmetic import evaluate, logged_column
from lrcli.design.design import Design
from lrcli.design.frame import Frame, Variable
from lrcli.errors import UsageError
from lrcli.formula.expression import column_of, columns_in
from lrcli.formula.names import ColumnNames
from lrcli.formula.terms import expressions_in
from lrcli.results.model import Model
from lrcli.results.predicting import (
    Predictions,
    outside_range,
    predict_frame,
    range_remarks,
    remarks_on,
)
from lrcli.text import listed, quoted, visible
from lrcli.workflows.plot_data import typical_rows

_PROBES = 33  # points at which each row's curve must be monotone
_STEPS = 200
_DETECTION, _QUANTIFICATION = 3.3, 10

Curve = Callable[[Floats, Ints], Floats]  # the miss at these values, for these rows


def solvable(design: Design, name: str) -> Variable:
    """The feature of this name, if the fit is a curve along it."""
    stepped = {
        c
        for v in design.features
        if v.is_derived or not v.is_numeric
        for c in (columns_in(v.name) if v.is_derived else [v.name])
    }
    able = {
        v.name: v
        for v in design.features
        if v.kind in ("number", "date") and not (v.is_derived or v.name in stepped)
    }
    names = ColumnNames(list(able), "The model")
    if name not in names or names.resolve(name) in columns_in(design.target):
        raise UsageError(
            f"--solve cannot be {quoted(name)}: the fit is no curve along it. "
            + (
                f"Its numeric features are {listed(able, 20)}."
                if able
                else "It has no numeric feature."
            )
        )
    return able[names.resolve(name)]


@dataclass(frozen=True)
class Inverse:
    model: Model
    name: str

    @cached_property
    def _along(self) -> Variable:
        return solvable(self.model.design, self.name)

    @cached_property
    def _terms(self) -> list[set[str]]:
        """The columns of each term that reads the feature."""
        terms = (
            (t, set(columns_in(*expressions_in([t.factors])))) for t in self.model.design.terms
        )
        return [own | set(t.categories) for t, own in terms if self._along.name in own]

    @cached_property
    def _held(self) -> dict[str, float]:
        """The features in its terms that training never varied, as a dilution of 1."""
        beside = {name for columns in self._terms for name in columns} - {self._along.name}
        numbers = (v for v in self.model.design.features if v.kind == "number")
        return {v.name: v.low for v in numbers if v.name in beside and v.low == v.high}

    @cached_property
    def obstacle(self) -> str | None:
        """Why no row can be solved, where the other features do not change the curve's shape."""
        along, design = self._along, self.model.design
        if any(len(columns) > 1 for columns in self._terms):
            return None
        x = _probes(along, 1001)
        steps = np.diff(design.working_rows(typical_rows(design, {along: x})) @ self.model.working)
        signs = np.sign(steps[np.abs(steps) > 1e-9 * np.abs(steps).max()])
        name = visible(along.name)
        if not len(signs):
            return f"the curve is flat along {name}"
        if (signs == signs[0]).all():
            return None
        turn = x[(np.sign(steps) == -signs[0]).argmax()]
        return f"the curve turns near {name} = {turn:.4g}, inside the training range"

    @cached_property
    def limits(self) -> tuple[float, float] | None:
        """Of detection and of quantification, for a straight line."""
        model, design = self.model, self.model.design
        if [term.plain_column for term in design.terms] != [
            self._along.name
        ] or self._along.kind == "date":
            return None
        intercept = model.coefficients[0].std_error if design.intercept else None
        noise = intercept if design.weights else model.fit.residual_sd
        slope = model.coefficients[-1].estimate
        if noise is None or not slope or logged_column(design.target):
            return None
        return _DETECTION * noise / abs(slope), _QUANTIFICATION * noise / abs(slope)

    def solved(self, frame: Frame, variables: tuple[Variable, ...]) -> tuple[Predictions, Floats]:
        """The predictions are the feature's values, and their frame has those. Then the slopes."""
        along = self._along
        design = self.model.design
        every = np.arange(len(frame))
        start = predict_frame(
            self.model,
            frame.with_numbers({along.name: np.full(len(frame), along.high)}),
            variables,
            False,
        )
        frame = start.frame
        of_held = [outside_range(name) for name in self._held]
        remarks = [remark for remark in start.remarks if remark.messages[0] not in of_held]
        wanted = evaluate(design.target, start.frame)

        def miss(x: Any, rows: Ints, others: Mapping[str, Any] = {}) -> Floats:
            own = frame.take(rows).with_numbers({along.name: x, **others})
            return (
                design.encoder.encode(own).combined(design.positions, self.model.working)
                - wanted[rows]
            )

        is_open = np.isfinite(start.predictions)
        remarks += remarks_on(
            "missing values",
            ~np.isfinite(wanted),
            f"no usable value of {visible(design.target_name)}",
            True,
        )
        is_open &= np.isfinite(wanted)
        signs = self._directions(miss, every)
        why = self.obstacle or f"the curve is not monotone along {visible(along.name)} for this row"
        remarks += remarks_on("curves that cannot be inverted", is_open & (signs == 0), why, True)
        is_open &= signs != 0
        x = np.full(len(frame), np.nan)
        x[is_open] = _roots(lambda x, rows: signs[rows] * miss(x, rows), every[is_open], along)
        remarks += remarks_on(
            "targets out of reach", is_open & np.isnan(x), "the curve never gives this target", True
        )
        slack = 1e-12 * (along.high - along.low)
        ends = along.low - slack, along.high + slack
        is_outside = (x < ends[0]) | (x > ends[1])
        if self._held:  # then it is the reading that must lie on the curve
            below, above = (miss(end, every, self._held) for end in ends)
            is_outside = np.isfinite(x) & (below * above > 0)
        remarks += range_remarks(along.name, is_outside)
        if self.limits:
            is_detected = x >= self.limits[0]
            for name, is_under in (
                ("detection", x < self.limits[0]),
                ("quantification", is_detected & (x < self.limits[1])),
            ):
                remarks += remarks_on(
                    f"values under the {name} limit", is_under, f"under the {name} limit"
                )
        at_roots = predict_frame(
            self.model, frame.with_numbers({along.name: x}), variables, bool(self.model.uncertainty)
        )
        step = self._step(x)
        slopes = (miss(x + step, every) - miss(x - step, every)) / (2 * step)
        return Predictions(at_roots.frame, x, at_roots.variances, remarks), slopes

    def as_standards(self, frame: Frame, variables: tuple[Variable, ...]) -> Frame | None:
        """The standards that would give the same readings, if the weights are in their terms.

        Under 1/conc^2, a diluted sample has the noise of what was read, and not of what it holds.
        """
        weighed = columns_in(self.model.design.weights)
        if self._along.name not in weighed or self._held.keys() <= set(weighed):
            return None
        held = {name: np.full(len(frame), value) for name, value in self._held.items()}
        return self.solved(frame.with_numbers(held), variables)[0].frame

    def _directions(self, miss: Curve, rows: Ints) -> Floats:
        """1 where a row's curve rises over the training range, -1 where it falls, and else 0."""
        along = self._along
        probes = _PROBES if any(len(columns) > 1 for columns in self._terms) else 2
        rises = np.zeros(len(rows), bool)
        falls = np.zeros(len(rows), bool)
        last = None
        for x in _probes(along, probes):
            values = miss(np.full(len(rows), x), rows)
            if last is not None:
                rises, falls = rises | (values > last), falls | (values < last)
            last = values
        return (rises * 1.0 - falls) * (self.obstacle is None)

    def _step(self, x: Floats) -> Floats:
        """For a slope. A function such as log changes on the scale of x itself."""
        along, terms = self._along, self.model.design.terms
        width = along.high - along.low
        is_bent = any(
            along.name in columns_in(p.expression) and not column_of(p.expression)
            for t in terms
            for p in t.powers
        )
        return 1e-5 * np.where(is_bent & (x != 0), np.minimum(np.abs(x), width), width)


def _probes(along: Variable, count: int) -> Floats:
    """Evenly spaced, and also by ratios, since a curve in log(x) may turn in its lowest decade."""
    even = np.linspace(along.low, along.high, count)
    return np.union1d(even, np.geomspace(along.low, along.high, count)) if along.low > 0 else even


def _roots(rising: Curve, rows: Ints, along: Variable) -> Floats:
    """By false position, in Illinois' form. NaN where the curve never crosses zero."""
    width = along.high - along.low
    (low, below), (high, above) = (
        _bracket(rising, rows, end, side * width)
        for end, side in ((along.low, -1), (along.high, 1))
    )
    roots, size = np.full(len(rows), np.nan), above - below
    left = np.flatnonzero((below <= 0) & (above >= 0))
    last_side = np.zeros(len(rows))
    for _ in range(_STEPS):
        if not len(left):
            break
        x = low[left] - below[left] * (high[left] - low[left]) / (above[left] - below[left])
        misses = rising(x, rows[left])
        is_narrow = high[left] - low[left] <= 1e-14 * np.maximum(np.abs(x), 1e-6 * width)
        is_found = np.abs(misses) <= np.where(is_narrow, 1e-7, 1e-14) * size[left]
        roots[left[is_found]] = x[is_found]
        sides = np.sign(misses)
        for side, end, value, other in ((-1, low, below, above), (1, high, above, below)):
            moved = left[sides == side]
            end[moved], value[moved] = x[sides == side], misses[sides == side]
            other[moved] /= 1 + (last_side[moved] == side)
        last_side[left] = sides
        left = left[~(is_found | is_narrow)]
    return roots


def _bracket(rising: Curve, rows: Ints, end: float, step: float) -> tuple[Floats, Floats]:
    """From one end of the range outwards, until the curve crosses zero, turns or ends."""
    x = np.full(len(rows), end)
    steps = np.full(len(rows), step)
    side = np.sign(step)
    values = rising(x, rows)
    for _ in range(_STEPS):
        left = np.flatnonzero((side * values < 0) & (np.abs(steps) > 1e-12 * abs(step)))
        if not len(left):
            break
        far, near = (rising(x[left] + share * steps[left], rows[left]) for share in (1, 0.999))
        goes_on = (side * (far - near) > 0) & (side * (near - values[left]) > 0) & np.isfinite(far)
        moved = left[goes_on]
        x[moved] = x[moved] + steps[moved]
        values[moved] = far[goes_on]
        steps[left] *= np.where(goes_on, 2, 0.25)
    return x, values
