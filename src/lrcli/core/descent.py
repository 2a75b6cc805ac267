"""Gradient descent on the moments. A step is affine, so any number of them costs the same."""

from bisect import bisect_left
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lrcli.core.arrays import Floats, Ints

MOST_STEPS = 1_000_000


@dataclass(frozen=True)
class Surface:
    """The cost floor + ‖Rθ - b‖² / 2. A ridge penalty is more rows of R."""

    root: Floats
    target: Floats
    floor: float

    def cost(self, thetas: Floats) -> Floats:
        """For each column of `thetas`, (p, k)."""
        return self.floor + ((self.root @ thetas - self.target[:, None]) ** 2).sum(axis=0) / 2

    def with_ridge(self, strengths: Floats) -> "Surface":
        rows = np.diag(np.sqrt(strengths))[strengths > 0]
        padded = np.concatenate([self.target, np.zeros(len(rows))])
        return Surface(np.vstack([self.root, rows]), padded, self.floor)

    @cached_property
    def _svd(self) -> tuple[Floats, Floats, Floats]:
        return np.linalg.svd(self.root, full_matrices=False)

    @cached_property
    def curvatures(self) -> Floats:
        """The Hessian's eigenvalues on the span of the data, the largest first."""
        return self._svd[1] ** 2

    @property
    def max_stable_alpha(self) -> float:
        return float(2 / self.curvatures[0])

    @property
    def condition(self) -> float:
        return float(self.curvatures[0] / max(self.curvatures[-1], 1e-300 * self.curvatures[0]))

    @property
    def best_alpha(self) -> float:
        """The fastest rate, kept far enough from the edge to damp the steepest direction."""
        top, bottom = self.curvatures[0], self.curvatures[-1]
        return float(min(2 / (top + bottom), 1.9 / top))

    def mini_batch_alpha(self, batch_size: int) -> float:
        return float(1 / (self.curvatures[0] + 4 * self.curvatures.sum() / batch_size))

    def resting_point(self, start: Floats, optimum: Floats) -> Floats:
        """Where descent ends: it never moves in directions that the data does not span."""
        directions = self._svd[2]
        if len(directions) == len(start):
            return optimum
        return start + directions.T @ (directions @ (optimum - start))

    def path(self, start: Floats, alpha: float, steps: Ints) -> Floats:
        """The coefficients after each of these numbers of steps, (p, len(steps))."""
        left, values, directions = self._svd
        misfit = left.T @ (self.target - self.root @ start)
        distance = np.divide(misfit, values, out=np.zeros(len(values)), where=values > 0)
        return start[:, None] + directions.T @ (distance[:, None] * self._covered(alpha, steps))

    def steps_to_converge(
        self, start: Floats, alpha: float, optimum: Floats, tolerance: float
    ) -> int | None:
        """The first step within the tolerance of the optimum, if any is up to `MOST_STEPS`."""

        def close(steps: int) -> bool:
            return gap(self.path(start, alpha, np.array([steps]))[:, 0], optimum) <= tolerance

        # At a stable rate the gap only shrinks.
        found = bisect_left(range(MOST_STEPS + 1), True, key=close)
        return found if found <= MOST_STEPS else None

    def _covered(self, alpha: float, steps: Ints) -> Floats:
        """1 - (1 - αλ)ᵗ, without losing the digits of a tiny αλ."""
        rates = alpha * self.curvatures[:, None]
        gentle = -np.expm1(steps * np.log1p(-np.minimum(rates, 0.5)))
        return np.where(rates < 0.5, gentle, 1 - (1 - rates) ** steps)


def gap(theta: Floats, optimum: Floats) -> float:
    return float(np.linalg.norm(theta - optimum) / (np.linalg.norm(optimum) or 1.0))


def thinned(steps: int) -> Ints:
    """A few hundred of the steps from 0 to `steps`, dense at the start and even after."""
    spread = np.concatenate([np.linspace(0, steps, 101), np.geomspace(1, steps + 1, 150) - 1])
    return np.array(sorted({round(step) for step in spread.tolist()} | {steps}))


def mini_batch_path(
    batches: Iterable[tuple[Floats, Floats]],
    start: Floats,
    alpha: float,
    ridge: Floats,
    steps: Ints,
) -> Floats:
    """Like `Surface.path`, stepping on one batch of (n, p) rows and (n,) targets at a time."""
    theta, wanted = start, set(steps.tolist())
    visited = [start]
    for step, (rows, targets) in zip(range(1, int(steps[-1]) + 1), batches):
        theta = theta - alpha * (rows.T @ (rows @ theta - targets) / len(targets) + ridge * theta)
        if step in wanted:
            visited.append(theta)
    return np.column_stack(visited)
