"""Choosing the direct solver for a problem: exact, smallest-norm or penalised."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lrcli.core.descent import Surface
from lrcli.core.penalties import Penalised, Penalty
from lrcli.core.problem import Estimate, Problem, Scaling
from lrcli.errors import DataError
from lrcli.model import Landscape
from lrcli.spec.groups import Modelling
from lrcli.spec.values import Scale


@dataclass(frozen=True)
class Solver:
    scale: Scale
    min_norm: bool
    # A bump that the data barely touch has next to no spread, and scaling would free it.
    spares_bounded: bool

    @staticmethod
    def of(spec: Modelling) -> "Solver":
        return Solver(
            spec.scale or ("standard" if spec.penalised else "none"), spec.min_norm, not spec.scale
        )

    def needs_rows(self, penalty: Penalty) -> bool:
        """Whether the fit needs a row for each coefficient."""
        return not (penalty or self.min_norm)

    def scaling(self, problem: Problem) -> Scaling:
        return problem.scaling(self.scale, problem.bounded & self.spares_bounded)

    def penalised(self, problem: Problem) -> Penalised:
        return Penalised(*problem.scaled_root(self.scaling(problem)), problem.intercept)

    def estimates(self, problem: Problem, penalties: Sequence[Penalty]) -> list[Estimate]:
        found = {}
        if real := [penalty for penalty in penalties if penalty]:
            scaling, path = self.scaling(problem), self.penalised(problem).path(real)
            working = problem.scaled_to_working(scaling) @ path
            active = np.ones(problem.size, bool)
            for penalty, centred, raw in zip(real, working.T, scaling.to_raw(path).T):
                found[penalty] = Estimate(centred, raw, active)
        if not all(penalties):
            is_open = self.min_norm and problem.least_squares.rank < problem.size
            found[Penalty()] = problem.smallest(self.scaling(problem)) if is_open else problem.exact
        return [found[penalty] for penalty in penalties]

    def landscape(self, problem: Problem, ridge: float) -> Landscape:
        """The cost over the scaled coefficients that descent moves."""
        scaling, optimum = self.scaling(problem), self.estimates(problem, [Penalty(0, ridge)])[0]
        columns = np.flatnonzero(optimum.active)
        root, target = problem.scaled_root(scaling)
        surface = Surface(root[:, columns], target, problem.least_squares.rss / problem.weight / 2)
        surface = surface.with_ridge(ridge * (columns >= problem.intercept))
        return Landscape(
            tuple(columns.tolist()),
            surface.root,
            surface.target,
            surface.floor,
            scaling.to_scaled(optimum.raw)[columns],
            problem.scaled_to_working(scaling)[:, columns],
        )


def too_few_rows(coefficients: int, rows: int) -> DataError:
    return DataError(
        f"The model has {coefficients:,} coefficients but only {rows:,} rows, so many fits are "
        "exact. Use fewer terms, a penalty such as --ridge 0.1, or --min-norm."
    )
