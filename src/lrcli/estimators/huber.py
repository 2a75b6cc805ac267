"""Huber's fit: squared error near the fit and absolute error beyond, with an iterated scale."""

import math
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from lrcli.core.arrays import Floats, Ints
from lrcli.core.problem import GramProblem
from lrcli.core.statistics import usual_size
from lrcli.errors import DataError
from lrcli.estimators.resistant import Held, Resistant, Solution, Spread, typical_rows

_BEND = 1.345  # scales, at which the loss turns straight
_MEDIAN_SIZE = NormalDist().inv_cdf(0.75)
_STEPS = 5000


@dataclass(frozen=True)
class Huber(Resistant):
    name = "huber"
    errors = "Huber's H1"
    looseness = 2.2

    def kinks(self, scale: float) -> Floats:
        """The scale has its own, at the median size."""
        return scale * np.array([-_BEND, -_MEDIAN_SIZE, _MEDIAN_SIZE, _BEND])

    def summed(self, columns: Floats, residuals: Floats, zones: Ints) -> Floats:
        inner = columns * ((zones > 0) & (zones < 4))
        pulls = columns @ ((zones == 4) * 1.0 - (zones == 0))
        counts = np.count_nonzero(zones == 2), np.count_nonzero(zones >= 0)
        return np.r_[(inner @ columns.T).ravel(), inner @ residuals, pulls, counts]

    def solved(self, held: Held, rest: Floats | None, start: Solution | None) -> Solution:
        """Reweighted least squares, with the scale taken afresh at each step."""
        columns, residuals, counts = held
        size, typical = len(columns), typical_rows(held)
        sums = np.zeros(size * (size + 2) + 2) if rest is None else rest
        gram = sums[: size**2].reshape(size, -1)
        inner, pulls = sums[size**2 : -2].reshape(2, -1)
        shift = start.shift if start else np.zeros(size)
        usual, curvature = usual_size(residuals), gram
        for step in range(_STEPS):
            misses = residuals - shift @ columns
            scale = _median(np.abs(misses[typical]), *sums[-2:]) / _MEDIAN_SIZE
            if scale < 1e-11 * usual:
                raise DataError(
                    "Half of the rows lie exactly on one fit, so Huber's scale is zero. "
                    "--quantile 0.5 needs no scale."
                )
            bend = _BEND * scale
            if rest is None or not step:
                weights = counts * bend / np.maximum(np.abs(misses), bend)
                curvature = gram + (columns * weights) @ columns.T
            slope = columns @ (counts * misses.clip(-bend, bend)) + inner - gram @ shift
            move = np.linalg.lstsq(curvature, slope + bend * pulls)[0]
            shift = shift + move
            if np.abs(move).max() < 1e-10 * scale + 1e-14 * np.abs(shift).max():
                return Solution(shift, scale)
        raise DataError(
            f"Huber's fit did not converge in {_STEPS:,} steps, as can happen with very few rows. "
            "Try --quantile 0.5."
        )

    def evidence(self, columns: Floats, residuals: Floats, scale: float, rows: int) -> Floats:
        pulls = residuals.clip(-_BEND * scale, _BEND * scale)
        return np.array([np.count_nonzero(pulls == residuals), pulls @ pulls])

    def spread(self, evidence: Floats, scale: float, problem: GramProblem) -> Spread:
        rows, size = problem.rows, problem.least_squares.rank
        inner = evidence[0] / rows
        correction = 1 + size / rows * (1 - inner) / inner
        sd = correction * math.sqrt(evidence[1] / (rows - size)) / inner
        return Spread(sd * np.eye(size), {"residual_sd": scale})


def _median(sizes: Floats, smaller: float, others: float) -> float:
    """Of these and some others, of which so many are known to be smaller than it."""
    middle = (len(sizes) + others - 1) / 2 - smaller
    places = np.clip([math.floor(middle), math.ceil(middle)], 0, len(sizes) - 1)
    return float(np.partition(sizes, places)[places].mean())
