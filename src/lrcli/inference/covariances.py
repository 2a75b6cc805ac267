"""The covariance of the coefficients: classical from the moments, robust from one more pass."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lrcli.core.arrays import Floats
from lrcli.core.distributions import chi_squared_tail
from lrcli.core.sandwich import ROUNDING, square_root, usual_lags
from lrcli.core.statistics import row_norms, wald_f
from lrcli.data.dataset import Dataset
from lrcli.data.moments import Moments, SummedMoments
from lrcli.data.smoother import Smoother
from lrcli.errors import DataError
from lrcli.estimators.base import Covariance, Fit
from lrcli.estimators.instruments import is_instrumented
from lrcli.inference.meats import MeatPass
from lrcli.notes import Notes
from lrcli.results.model import FirstStage, Sargan, Uncertainty
from lrcli.spec.fit import FitSpec
from lrcli.text import counted, listed, quoted, visible

_FEW_CLUSTERS = 20
_WEAK_F = 10


class _Spread(NamedTuple):
    """Of the whitened coefficients."""

    root: Floats
    df: int
    description: str


@dataclass(frozen=True)
class StandardErrors:
    """The kind of standard error that was asked for, on these rows."""

    moments: Moments
    spec: FitSpec
    dataset: Dataset
    notes: Notes

    def df(self, rank: int) -> int:
        effects = self.moments.effects
        return self.moments.problem.rows - rank - (effects.size() if effects else 0)

    def covariance(self, fit: Fit) -> Covariance | None:
        """None if the fit leaves no residual degrees of freedom."""
        moments, stages = self.moments, fit.stages
        problem = stages.projected if stages else moments.problem.summed
        solution, working = problem.least_squares, problem.exact.working
        if (df := self.df(solution.rank)) <= 0:
            self.notes.add(
                "The fit has as many coefficients as rows, so it has no standard errors."
            )
            return None
        rss = float(moments.problem.rss(working[:, None])[0]) if stages else solution.rss
        if not rss:
            self.notes.add("The fit is exact to rounding, so it has no t or p values.")
        effects = solution.effects[problem.intercept :]
        sd = np.sqrt(rss / df)
        classical = row_norms(problem.raw_whitener) * sd
        if self.spec.errors == "classical" or not rss:
            f = float(effects @ effects / len(effects) / sd**2) if rss and len(effects) else None
            return Covariance(
                Uncertainty(solution.whitener * sd, df), classical, f, self.spec.errors
            )
        factor = stages.factor if stages else solution.whitener
        spread = self._robust(
            self._smoother(np.pad(working, (0, len(factor) - len(working))), factor)
        )
        f = wald_f(effects, spread.root[problem.intercept :]) if len(effects) else None
        errors = row_norms(problem.raw_whitener @ spread.root)
        if (is_noise := errors < ROUNDING * classical).any():
            names = (column.name for column, flag in zip(moments.design.columns, is_noise) if flag)
            self.notes.warn(
                f"No standard error for {listed(names, 6)}: each is decided by rows or clusters of "
                "its own, whose residuals cancel. Give no --se or --cluster for classical errors."
            )
            errors = np.where(is_noise, np.nan, errors)
            f = None
        uncertainty = Uncertainty(solution.whitener @ spread.root, spread.df)
        return Covariance(uncertainty, errors, f, spread.description)

    def first_stage(self, fit: Fit) -> tuple[FirstStage, ...]:
        """For each instrumented column, the F of the instruments in its own regression."""
        if (stages := fit.stages) is None:
            return ()
        design, problem = self.moments.design, self.moments.problem.summed
        rows, df = [], self.df(stages.instruments.shape[1])
        for at in np.flatnonzero(is_instrumented(design) & fit.estimate.active).tolist():
            effects = stages.first_effects[:, at]
            squares = np.diagonal(problem.gram.high)[at + (not design.intercept)]
            rss = squares - effects @ effects
            own = effects[-stages.excluded :]
            f = None
            if df > 0 and rss > 1e-13 * squares and self.spec.errors == "classical":
                f = float(own @ own / len(own) / (rss / df))
            elif df > 0 and rss > 1e-13 * squares:
                working = stages.instruments @ effects
                working[at] -= 1
                quiet = StandardErrors(self.moments, self.spec, self.dataset, Notes())
                spread = quiet._robust(self._smoother(working, stages.instruments, of_target=False))
                f = wald_f(own, spread.root[-len(own) :])
            rows.append(FirstStage(design.columns[at].name, f))
            if f is not None and f < _WEAK_F:
                self.notes.warn(
                    f"Weak instruments for {visible(rows[-1].term)}: their F is {f:.3g}, under "
                    f"{_WEAK_F}. The estimate is then biased, and its interval too narrow."
                )
        return tuple(rows)

    def sargan(self, fit: Fit) -> Sargan | None:
        """Whether the extra instruments agree with the rest."""
        problem, stages = self.moments.problem, fit.stages
        if stages is None or (extra := stages.instruments.shape[1] - int(fit.size)) < 1:
            return None
        rss = float(problem.rss(fit.estimate.working[:, None])[0])
        statistic = problem.rows * stages.misfit / rss if rss else 0.0
        return Sargan(statistic, extra, chi_squared_tail(statistic, extra))

    def _smoother(self, working: Floats, factor: Floats, of_target: bool = True) -> Smoother:
        assert isinstance(self.moments, SummedMoments)
        return self.moments.smoother(working, factor, of_target)

    def _robust(self, smoother: Smoother) -> _Spread:
        kind = self.spec.errors
        clusters = self.dataset.rule.clusters
        rows = self.moments.problem.rows
        lags = (usual_lags(rows) if self.spec.lags is None else self.spec.lags) * (kind == "hac")
        of_pass = MeatPass(smoother, kind, lags, clusters)
        df = self.df(smoother.factor.shape[1])
        found = self.dataset.reduce(of_pass.of_block, "Robust errors")
        if found.full_leverage:
            self.notes.add(
                f"{counted(found.full_leverage, 'row')} of leverage 1 added nothing to the robust "
                "errors, so those of the terms that such rows alone decide are too small."
            )
        if found.serial:
            description = f"HAC, {counted(lags, 'lag')}" if kind == "hac" else kind.upper()
            return _Spread(
                square_root(found.serial.meat * (rows / df if kind == "hc1" else 1)),
                df,
                description,
            )
        counts = [len(own.clusters) for own in found.clustered[: len(clusters)]]
        if (fewest := min(counts)) < 2:
            name = quoted(clusters[counts.index(fewest)])
            raise DataError(f"--cluster needs two clusters or more, but {name} has one.")
        if fewest < _FEW_CLUSTERS:
            self.notes.add(f"With only {fewest} clusters, clustered errors tend to be too small.")
        if effects := self.moments.effects:
            nested = {at // len(clusters) for at, own in enumerate(found.nestings) if own.is_nested}
            df += effects.size() - effects.size(nested)
        meat, *others = map(of_pass.meat_of, found.clustered)
        meat = meat + others[0] - others[1] if others else meat
        if len(clusters) > 1 and (values := np.linalg.eigvalsh(meat))[0] < -1e-9 * abs(values[-1]):
            self.notes.warn(
                "The two-way covariance is not positive, as can happen with few clusters, so its "
                "negative part is set to zero. Compare with --cluster on each column alone."
            )
        sizes = " and ".join(f"{count:,}" for count in counts)
        description = f"clustered by {' and '.join(clusters)}, {sizes} clusters"
        return _Spread(
            square_root(meat * fewest / (fewest - 1) * (rows - 1) / df), fewest - 1, description
        )
