"""Ridge, lasso and both, solved from a root of the cross-products, or the rows."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from lrcli.core.arrays import Floats
from lrcli.errors import DataError


class Penalty(NamedTuple):
    lasso: float = 0.0
    ridge: float = 0.0

    def __bool__(self) -> bool:
        return self.lasso > 0 or self.ridge > 0


class PenalisedCost:
    """Minimises ‖Rθ - b‖²/2 + λ₁‖θ‖₁ + λ₂‖θ‖²/2, leaving an intercept free.

    With an intercept, R's first row holds it and the other rows are the centred problem.
    """

    def __init__(self, root: Floats, target: Floats, intercept: bool) -> None:
        self._free = free = int(intercept)
        self._top, self._top_target = root[:free], target[:free]
        self._root, self._target = root[free:, free:], target[free:]

    def path(self, penalties: Sequence[Penalty]) -> Floats:
        """Coefficients, (p, len(penalties)). Each lasso fit starts from the one before."""
        slopes = np.zeros((self._root.shape[1], len(penalties)))
        previous = slopes[:, 0]
        for at, penalty in enumerate(penalties):
            if penalty.lasso:
                previous = _lasso(self._root, self._correlations, penalty, previous)
                slopes[:, at] = previous
            else:
                left, values, right = self._svd
                shrunk = values / (values**2 + penalty.ridge) * (left.T @ self._target)
                slopes[:, at] = right.T @ shrunk
        return self._with_intercept(slopes, self._top_target[:, None])

    def smoother(self, ridge: float) -> Floats:
        """B for which BBᵀ is the inverse of ridge's Hessian, on the span of the data."""
        _, values, right = self._svd
        slopes = np.hstack(
            [np.zeros((len(right.T), self._free)), right.T / np.sqrt(values**2 + ridge)]
        )
        return self._with_intercept(slopes, np.eye(self._free, slopes.shape[1]))

    def effective_size(self, penalty: Penalty, coefficients: Floats) -> float:
        """The degrees of freedom that the fit spends."""
        used = (coefficients[self._free :] != 0) | (not penalty.lasso)
        squares = np.linalg.svd(self._root[:, used], compute_uv=False) ** 2
        squares = squares[squares > 1e-24 * squares.max(initial=0.0)]
        return self._free + float((squares / (squares + penalty.ridge)).sum())

    def ridge_grid(self, per_decade: int) -> list[float]:
        """From a penalty that flattens every slope down to one that barely touches any."""
        variances = (self._root**2).sum(axis=0)
        variances = variances[variances > 0] if variances.any() else np.ones(1)
        return _grid(100 * variances.max(), 1e-6 * variances.min(), per_decade)

    def lasso_grid(self, per_decade: int) -> list[float]:
        """Four decades down from the penalty that sets every slope to zero."""
        top = np.abs(self._correlations).max(initial=0.0) or 1.0
        return _grid(top, 1e-4 * top, per_decade)

    def _with_intercept(self, slopes: Floats, top_target: Floats) -> Floats:
        intercept = (top_target - self._top[:, self._free :] @ slopes) / self._top[:, :1]
        return np.vstack([intercept, slopes])

    @cached_property
    def _svd(self) -> tuple[Floats, Floats, Floats]:
        return np.linalg.svd(self._root, full_matrices=False)

    @cached_property
    def _correlations(self) -> Floats:
        return self._root.T @ self._target


def _grid(high: float, low: float, per_decade: int) -> list[float]:
    top = np.ceil(np.log10(high) * per_decade)
    bottom = np.floor(np.log10(low) * per_decade)
    exponents = np.linspace(top, bottom, min(int(top - bottom) + 1, 60)) / per_decade
    return [float(f"{10**exponent:.2g}") for exponent in exponents]


def _lasso(root: Floats, correlations: Floats, penalty: Penalty, start: Floats) -> Floats:
    """An active-set method: it ends at the exact optimum, however correlated the columns."""
    # The trace of ridge keeps dependent active columns solvable.
    norms = np.linalg.norm(root, axis=0)
    diagonal = penalty.ridge + 1e-14 * norms**2
    theta, signs = start.copy(), np.sign(start)
    for _ in range(100 + 50 * len(theta)):
        active = np.flatnonzero(signs)
        used = root[:, active]
        system = used.T @ used + np.diag(diagonal[active])
        aim = np.linalg.solve(system, correlations[active] - penalty.lasso * signs[active])
        crossing = aim * signs[active] <= 0
        if crossing.any():
            # Go as far as the first coefficient to reach zero, and drop it.
            now = theta[active]
            gaps = (now - aim)[crossing]
            reach = np.divide(now[crossing], gaps, out=np.zeros(len(gaps)), where=gaps != 0)
            theta[active] = now + reach.min() * (aim - now)
            leaving = active[crossing][reach == reach.min()]
            theta[leaving] = signs[leaving] = 0
            continue
        theta[active] = aim
        pull = correlations - root.T @ (used @ aim)
        slack = 1e-10 * penalty.lasso + 1e-13 * norms * (norms[active] @ np.abs(aim))
        entering = (signs == 0) & (np.abs(pull) > penalty.lasso + slack)
        if not entering.any():
            return theta
        if len(root) < len(theta):  # far more may pull than the rows can hold at once
            strongest = np.argsort(-np.abs(pull) * entering)[: max(len(root) // 4, 1)]
            entering &= np.isin(np.arange(len(theta)), strongest)
        signs[entering] = np.sign(pull[entering])
    raise DataError(
        f"The lasso did not settle at {penalty.lasso:g}: the columns are all but dependent. "
        "Add a little --ridge, or raise --lasso."
    )
