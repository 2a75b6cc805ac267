"""Quantile regression: the exact minimiser of the check loss, with a kernel sandwich."""

import math
from dataclasses import dataclass, replace
from statistics import NormalDist

import numpy as np

from lrcli.core.arrays import Floats, Ints
from lrcli.core.check_loss import check_losses, least_check_loss
from lrcli.core.problem import GramProblem
from lrcli.core.statistics import usual_size
from lrcli.data.dataset import Dataset
from lrcli.data.moments import Moments
from lrcli.data.rows import Rows
from lrcli.errors import DataError
from lrcli.estimators.base import Fit
from lrcli.estimators.resistant import Held, Resistant, Solution, Spread, typical_rows

_NORMAL = NormalDist()
_FEW_BEYOND = 5


@dataclass(frozen=True)
class Quantile(Resistant):
    quantile: float = 0.5

    name = "quantile"
    errors = "kernel sandwich"

    @property
    def looseness(self) -> float:
        return 2 * math.sqrt(self.quantile * (1 - self.quantile))

    def fit(self, moments: Moments, dataset: Dataset) -> Fit:
        fit = super().fit(moments, dataset)
        beyond = moments.problem.rows * min(self.quantile, 1 - self.quantile)
        if fit.covariance and beyond < _FEW_BEYOND:
            fit.notes.warn(
                f"Only about {beyond:.2g} rows lie beyond quantile {self.quantile:g}, too few to "
                "trust its standard errors."
            )
        return fit

    def weighted(self, rows: Rows) -> Rows:
        """A weight multiplies its row's loss, and rows are multiplied by the root of this."""
        return rows if rows.weights is None else replace(rows, weights=rows.weights**2)

    def kinks(self, scale: float) -> Floats:
        return np.zeros(1)

    def summed(self, columns: Floats, residuals: Floats, zones: Ints) -> Floats:
        """One row, above the fit, whose loss is that of all these."""
        slopes = np.array([1 - 1 / self.quantile, 1, 0])[zones]
        return np.append(columns @ slopes, residuals @ slopes)

    def solved(self, held: Held, rest: Floats | None, start: Solution | None) -> Solution:
        columns, residuals, counts = held
        if start is not None and rest is not None:
            rows = np.column_stack([columns, rest[:-1]])
            misses = np.append(residuals, rest[-1]) - start.shift @ rows
            shift, is_unique = self._least(rows, misses)
            return Solution(start.shift + shift, start.scale, is_unique)
        shift, is_unique = self._least(columns * counts, residuals * counts)
        misses = (residuals - shift @ columns)[typical_rows(held)]
        spread = min(misses.std(ddof=1), np.ptp(np.quantile(misses, [0.25, 0.75])) / 1.34)
        return Solution(shift, spread * (spread > 1e-10 * usual_size(residuals)), is_unique)

    def _least(self, columns: Floats, residuals: Floats) -> tuple[Floats, bool]:
        if (found := least_check_loss(columns, residuals, self.quantile)) is None:
            raise DataError(
                f"The fit of quantile {self.quantile:g} did not converge. Try one nearer 0.5, or "
                "fewer terms."
            )
        return found

    def _bandwidth(self, scale: float, rows: int) -> float:
        """Hall and Sheather's, in units of the residuals."""
        share = self.quantile
        z = _NORMAL.inv_cdf(self.quantile)
        shape = 1.5 * _NORMAL.pdf(z) ** 2 / (2 * z * z + 1)
        half = (_NORMAL.inv_cdf(0.975) ** 2 * shape / rows) ** (1 / 3)
        while half >= min(share, 1 - share):
            half /= 2
        return scale * (_NORMAL.inv_cdf(share + half) - _NORMAL.inv_cdf(share - half))

    def evidence(self, columns: Floats, residuals: Floats, scale: float, rows: int) -> Floats:
        width = self._bandwidth(scale, rows) or 1.0
        kernel = np.exp(-0.5 * np.minimum((residuals / width) ** 2, 400))
        densities = (columns * kernel) @ columns.T / (width * math.sqrt(2 * math.pi))
        loss = check_losses(residuals, self.quantile).sum()
        return np.r_[densities.ravel(), np.dot(columns, columns.T).ravel(), loss]

    def spread(self, evidence: Floats, scale: float, problem: GramProblem) -> Spread:
        size = problem.least_squares.rank
        densities, gram = evidence[:-1].reshape(2, size, size)
        figures = dict.fromkeys(["r_squared", "adj_r_squared", "residual_sd"], None) | {
            "check_loss": float(evidence[-1]) / problem.weight
        }
        if not scale:
            return Spread(None, figures)
        root = np.linalg.solve(densities, np.linalg.cholesky(gram))
        return Spread(root * self.looseness / 2, figures)
