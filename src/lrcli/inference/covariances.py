"""The covariance of the coefficients: classical from the moments, robust from one more pass."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from lrcli.core.arrays import Floats
from lrcli.core.sandwich import (
    ROUNDING,
    ClusterMeat,
    SerialMeat,
    left_out_residuals,
    square_root,
    usual_lags,
)
from lrcli.core.statistics import row_norms, wald_f
from lrcli.data.dataset import Dataset
from lrcli.data.moments import Moments
from lrcli.data.rows import Rows
from lrcli.data.runner import merged
from lrcli.errors import DataError
from lrcli.inference.smoother import Smoother
from lrcli.notes import Notes
from lrcli.results.model import Uncertainty
from lrcli.spec.commands import FitSpec
from lrcli.text import counted, listed, quoted

_FEW_CLUSTERS = 20


@dataclass(frozen=True)
class Covariance:
    uncertainty: Uncertainty
    std_errors: Floats
    f: float | None
    description: str


@dataclass
class _Meat:
    sums: Any  # a SerialMeat or a ClusterMeat
    full_leverage: int

    def merge(self, later: "_Meat") -> "_Meat":
        return _Meat(self.sums.merge(later.sums), self.full_leverage + later.full_leverage)


@dataclass(frozen=True)
class _Sandwich:
    smoother: Smoother
    kind: str
    lags: int
    cluster: str | None

    def of_block(self, rows: Rows) -> _Meat | None:
        return merged(map(self._of_rows, rows.slices(2 * len(self.smoother.working))))

    def _of_rows(self, rows: Rows) -> _Meat:
        scores, residuals = self.smoother.whitened(rows)
        left_out, defined = left_out_residuals(residuals, np.einsum("ij,ij->j", scores, scores))
        scores *= left_out if self.kind == "hc3" else residuals
        full_leverage = len(defined) - int(np.count_nonzero(defined))
        if self.cluster is None:
            return _Meat(SerialMeat.of(scores, self.lags), full_leverage)
        return _Meat(
            ClusterMeat.of(scores, rows.frame.identities[self.cluster].numbers), full_leverage
        )


def covariance_of(
    moments: Moments, spec: FitSpec, dataset: Dataset, notes: Notes
) -> Covariance | None:
    """None if the fit leaves no residual degrees of freedom."""
    problem, kind = moments.problem.summed, spec.errors
    solution, rows = problem.least_squares, problem.rows
    df = rows - solution.rank
    if df == 0:
        notes.add("The fit has as many coefficients as rows, so it has no standard errors.")
        return None
    effects, variance = solution.effects[problem.intercept :], solution.rss / df
    if not variance:
        notes.add("The fit is exact to rounding, so it has no t or p values.")
    if kind == "classical" or not variance:
        f = (
            float(effects @ effects / len(effects) / variance)
            if variance and len(effects)
            else None
        )
        sd = np.sqrt(variance)
        errors = row_norms(problem.raw_whitener) * sd
        return Covariance(Uncertainty(solution.whitener * sd, df), errors, f, kind)
    return _robust(moments, spec, dataset, notes)


def _robust(moments: Moments, spec: FitSpec, dataset: Dataset, notes: Notes) -> Covariance:
    problem, kind, cluster = moments.problem.summed, spec.errors, dataset.rule.cluster
    solution, rows = problem.least_squares, problem.rows
    df = rows - solution.rank
    effects, variance = solution.effects[problem.intercept :], solution.rss / df
    lags = usual_lags(rows) if spec.lags is None else spec.lags
    lags = lags if kind == "hac" else 0
    smoother = Smoother(moments.design, problem.exact.working, solution.whitener)
    sandwich = _Sandwich(smoother, kind, lags, cluster)
    found = dataset.reduce(sandwich.of_block, "Robust errors")
    assert found is not None
    correction, description = rows / df if kind == "hc1" else 1.0, kind.upper()
    if kind == "hac":
        description = f"HAC, {counted(lags, 'lag')}"
    elif cluster is not None:
        groups = len(found.sums.clusters)
        if groups < 2:
            raise DataError(f"--cluster needs two clusters or more, but {quoted(cluster)} has one.")
        if groups < _FEW_CLUSTERS:
            notes.add(f"With only {groups} clusters, clustered errors tend to be too small.")
        correction, df = groups / (groups - 1) * (rows - 1) / df, groups - 1
        description = f"clustered by {cluster}, {groups:,} clusters"
    if found.full_leverage:
        notes.add(
            f"{counted(found.full_leverage, 'row')} of leverage 1 added nothing to the robust "
            "errors, so those of the terms that such rows alone decide are too small."
        )
    root = square_root(found.sums.meat * correction)
    f = wald_f(effects, root[problem.intercept :]) if len(effects) else None
    errors = row_norms(problem.raw_whitener @ root)
    is_noise = errors < ROUNDING * row_norms(problem.raw_whitener) * np.sqrt(variance)
    if is_noise.any():
        names = (column.name for column, flag in zip(moments.design.columns, is_noise) if flag)
        notes.warn(
            f"No standard error for {listed(names, 6)}: each is decided by rows or clusters of its "
            "own, whose residuals cancel. Give no --se or --cluster for classical errors."
        )
        errors, f = np.where(is_noise, np.nan, errors), None
    return Covariance(Uncertainty(solution.whitener @ root, df), errors, f, description)
