"""Wald tests from a model alone: of its terms, of restrictions, and against a smaller model.

The coefficients are θ = θ₀ + Lz, with z standard normal under the hypothesis. The shortest z that
explains the restrictions' misses has the Wald statistic as its squared length. Under classical
errors that is the usual F test by sums of squares.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lrcli.core.arrays import Floats, Mask
from lrcli.core.distributions import f_tail, t_quantile
from lrcli.design.coding import Term
from lrcli.design.design import Column, Design
from lrcli.errors import DataError, UsageError
from lrcli.formula.names import unbackticked
from lrcli.formula.restrictions import Restriction, UnknownName, parse_restrictions
from lrcli.formula.terms import Category, Factor
from lrcli.results.fits import AnovaRow, Hypothesis
from lrcli.results.model import Coefficient, Model
from lrcli.text import quoted, visible

_SINGULAR = 1e-10
_UNINVOLVED = 1e-7  # the share of a dependency that is rounding


class _Basis(NamedTuple):
    """The fit in raw or in working coefficients."""

    estimates: Floats
    factor: Floats
    null: Floats  # (p, dropped): directions that the data do not determine


class Tester:
    def __init__(self, model: Model) -> None:
        if model.method.estimator == "bayes":
            raise DataError("A Bayesian fit has no p-values. Fit it without --bayes to test it.")
        if model.uncertainty is None:
            raise DataError(
                "This model has no standard errors to test by: it is penalised, unconverged, or "
                "has too few rows."
            )
        self.model, self.df = model, model.uncertainty.df
        null, rows = model.null_vectors, model.coefficients
        self._working = _Basis(model.working, model.uncertainty.factor, null)
        estimates = np.array([row.estimate or 0.0 for row in rows])
        self._raw = _Basis(estimates, model.raw_factor(), model.design.centring.to_raw(null))
        self._is_noise = np.array([row.std_error is None for row in rows]) & ~model.is_dropped

    def anova(self) -> list[AnovaRow]:
        """Type II: each term after all those that do not contain it."""
        model, rows = self.model, []
        own_factors = [set(column.term.factors) for column in model.design.columns]
        for term in model.design.terms:
            above = np.array([set(term.factors) < factors for factors in own_factors])
            own = np.array([set(term.factors) == factors for factors in own_factors])
            both, count = self._zeroing(own | above)
            rest, fewer = self._zeroing(above)
            df, f, p_value = self._f_test(both - rest, count - fewer)
            sd = model.fit.residual_sd if model.method.errors == "classical" else None
            rows.append(
                AnovaRow(
                    term.name, df, f * df * sd**2 if sd and f is not None else None, f, p_value
                )
            )
        return rows

    def zeros(self, chosen: Mask) -> tuple[int, float | None, float | None]:
        """The degrees of freedom, F and p for the model without these columns."""
        return self._f_test(*self._zeroing(chosen))

    def hypothesis(self, text: str, shown: Sequence[Coefficient] = ()) -> Hypothesis:
        """`shown` may lack estimates that the model has, since they mean something else in it."""
        model = self.model
        estimates, factor, _ = self._raw
        restrictions = self._restrictions(text)
        weights = np.zeros((len(restrictions), len(estimates)))
        for row, restriction in zip(weights, restrictions):
            row[list(restriction.weights)] = list(restriction.weights.values())
        used = np.count_nonzero(weights, axis=0) > 0
        values = np.array([each.value for each in restrictions])
        lacking = {row.term for row in (*model.coefficients, *shown) if row.estimate is None}
        for name in (model.coefficients[at].term for at in np.flatnonzero(used)):
            if name in lacking:
                raise DataError(
                    f"The hypothesis {quoted(text)} names {quoted(name)}, which was dropped."
                )
        if np.linalg.matrix_rank(_unit_rows(weights[:, used])) < len(weights):
            raise UsageError(
                f"In the hypothesis {quoted(text)}, some restriction follows from the others, or "
                "contradicts them. Leave it out."
            )
        misses, spreads = weights @ estimates - values, weights @ factor
        z = _shortest(spreads, misses) * (np.nan if self._is_noise[used].any() else 1)
        if used.sum() == len(weights) and not values.any() and not len(model.dependencies):
            z = self._zeroing(used)[0]  # which keeps more digits
        test = self._f_test(z, len(weights))
        if len(weights) > 1:
            return Hypothesis(text, *test)
        if self._is_noise[used].any():
            return Hypothesis(text, *test, float(misses[0]))
        estimate, error = float(misses[0]), float(np.linalg.norm(spreads))
        margin = error * t_quantile(model.method.level, self.df)
        return Hypothesis(text, *test, estimate, error, estimate - margin, estimate + margin)

    def _restrictions(self, text: str) -> list[Restriction]:
        design = self.model.design
        dropped = np.flatnonzero(self.model.is_dropped).tolist() if design.effects else []
        references = [at for at in dropped if design.is_reference(design.columns[at])]
        try:
            found = parse_restrictions(text, coefficient_names(design), references)
        except UnknownName as fault:
            wrapped = (t.name for t in design.terms if t.name.startswith(f"I({fault.name} "))
            if term := next(wrapped, None):
                raise UnknownName(f"Write the term as its coefficients do: {term}.") from None
            if fault.name not in design.effect_names:
                raise
            name = visible(fault.name)
            raise UnknownName(
                f"{name} is absorbed, so it has no coefficients. To test it, write C({name}) "
                "before the |."
            ) from None
        if not found:
            raise DataError(f"The hypothesis {quoted(text)} names only a reference level.")
        return found

    def _zeroing(self, chosen: Mask) -> tuple[Floats, int]:
        """z for as much of 'these coefficients are zero' as can be tested, and how much that is."""
        centring = self.model.design.centring
        # Centred columns keep more digits, and say the same unless the others are mixed in.
        is_mixed = centring.to_raw_rows.high[chosen[centring.rows]][:, ~chosen].any()
        estimates, factor, null = self._raw if is_mixed else self._working
        estimates, factor = estimates[chosen], factor[chosen]
        if null.size and chosen.any():
            sizes = np.where(self.model.deviations > 0, self.model.deviations, 1.0)
            left, values, _ = np.linalg.svd(np.linalg.qr(null * sizes[:, None])[0][chosen])
            testable = left[:, np.count_nonzero(values > _UNINVOLVED) :].T * sizes[chosen]
            estimates, factor = testable @ estimates, testable @ factor
        z = _shortest(factor, estimates)
        return z * (np.nan if self._is_noise[chosen].any() else 1), len(estimates)

    def _f_test(self, z: Floats, count: int) -> tuple[int, float | None, float | None]:
        if not count or not np.isfinite(f := float(z @ z) / count):
            return count, None, None
        return count, f, f_tail(f, count, self.df)


def coefficient_names(design: Design) -> dict[str, list[int]]:
    """Each coefficient, and each term for all of its own. Backticks are optional."""
    terms: dict[str, list[int]] = {}
    for at, column in enumerate(design.columns):
        term = column.term
        plain = Term(tuple(map(_without_reference, term.factors)))
        for name in dict.fromkeys(
            [term.name, str(term), str(plain)] if term.factors else ["intercept"]
        ):
            terms.setdefault(name, []).append(at)
    names = terms | {column.name: [at] for at, column in enumerate(design.columns)}
    return {unbackticked(name): at for name, at in names.items()} | names


def _without_reference(factor: Factor) -> Factor:
    return replace(factor, reference=None) if isinstance(factor, Category) else factor


def _unit_rows(matrix: Floats) -> Floats:
    return matrix / np.linalg.norm(matrix, axis=1, keepdims=True)


def _shortest(factor: Floats, misses: Floats) -> Floats:
    """The shortest z with factor @ z = misses. NaN if their covariance is singular."""
    norms = np.linalg.norm(factor, axis=1)
    if not norms.all():
        return np.full(factor.shape[1], np.nan)
    z, _, rank, _ = np.linalg.lstsq(_unit_rows(factor), misses / norms, _SINGULAR)
    return z * (1 if rank == len(misses) else np.nan)


def added_columns(smaller: Model, larger: Model) -> Mask | None:
    """The larger's columns that the smaller lacks, if it has all of the smaller's and more."""

    def key(column: Column) -> object:
        return frozenset(column.term.factors), column.levels, column.parts

    own = set(map(key, smaller.design.columns))
    all_keys = list(map(key, larger.design.columns))
    return np.array([each not in own for each in all_keys]) if own < set(all_keys) else None


def share_rows(first: Model, second: Model) -> bool:
    """A saved model holds no rows, but the counts, ranges and means of its columns tell."""
    own = {v.name: v for v in first.design.variables if v.is_numeric}
    if first.rows.used != second.rows.used or first.design.weights != second.design.weights:
        return False
    return all(
        (v.low, v.high) == (own[v.name].low, own[v.name].high)
        and abs(v.mean - own[v.name].mean) <= 1e-9 * max(abs(v.low), abs(v.high))
        for v in second.design.variables
        if v.is_numeric and v.name in own
    )
