"""The least-squares fits of many groups to one design, held as arrays. Groups are the last axis."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from lrcli.core.arrays import Floats, Ints, Mask
from lrcli.core.sandwich import ROUNDING, square_root
from lrcli.core.stacked import StackedLeastSquares, symmetric, transposed_times
from lrcli.core.statistics import FitStatistics, Sizes, finite, wald_f
from lrcli.design.derived import with_derived
from lrcli.design.design import Design
from lrcli.design.encoder import Encoder
from lrcli.design.frame import Frame, Variable
from lrcli.results.model import Coefficient, Method, Model, RowCounts, Uncertainty
from lrcli.results.predicting import Predictions, completed, judged, range_remarks, remarks_on


@dataclass(frozen=True)
class StackedFits:
    design: Design
    method: Method
    used: Ints
    log_weights: Floats
    centres: Floats  # a row for each of the design's
    lows: Floats  # a row for each numeric variable
    highs: Floats
    products: Floats  # the upper triangle of the cross-products of ones, terms and target
    working: Floats
    rss: Floats
    meat: Floats | None  # under robust errors: an upper triangle, of whitened scores

    @cached_property
    def _solution(self) -> StackedLeastSquares:
        return StackedLeastSquares(symmetric(self.products), self.design.intercept)

    @property
    def kept(self) -> Mask:
        return self._solution.kept

    @cached_property
    def df(self) -> Ints:
        return self.used - self._solution.kept.sum(axis=0)

    @cached_property
    def residual_sd(self) -> Floats:
        return np.sqrt(self.rss / np.where(self.df > 0, self.df, np.nan))

    @cached_property
    def r_squared(self) -> Floats:
        explained = (self._solution.effects[self.design.intercept :] ** 2).sum(axis=0)
        return explained / np.where(explained + self.rss > 0, explained + self.rss, np.nan)

    @cached_property
    def _expansions(self) -> list[tuple[int, int, Floats]]:
        return list(self.design.expansions(dict(zip(self.design.centres, self.centres))))

    def _to_raw(self, working: Floats) -> Floats:
        raw = working.copy()
        for row, column, share in self._expansions:
            raw[row] += share * working[column]
        return raw

    @cached_property
    def _deviations(self) -> Floats:
        products = self._solution.centred_products
        for row, column, share in self._expansions:
            if self.design.columns[row].term.factors:
                products[:, column] -= share * products[:, row]
                products[column] -= share * products[row]
        return np.sqrt(np.maximum(np.einsum("iig->ig", products), 0) / self.products[0])

    def _variances(self, whitened: Floats, groups: Ints | slice) -> Floats:
        """Of the combinations Fᵀφ, (p, n), in these groups."""
        if self.meat is None:
            return (whitened**2).sum(axis=0) * self.residual_sd[groups] ** 2
        robust = np.einsum("ig,ijg,jg->g", whitened, symmetric(self.meat[:, groups]), whitened)
        return np.where(self.df[groups] > 0, np.maximum(robust, 0) * (self.rss[groups] > 0), np.nan)

    @cached_property
    def quantiles(self) -> Floats:
        return self.quantiles_at(self.method.level)

    def quantiles_at(self, level: float) -> Floats:
        from scipy.special import stdtrit

        distinct, codes = np.unique(self.df, return_inverse=True)
        return stdtrit(distinct, (1 + level) / 2)[codes]

    @cached_property
    def table(self) -> Floats:
        """(figures, p, groups), in the order of a Coefficient's, with NaN for none."""
        from scipy.special import stdtr

        solution = self._solution
        raw = self._to_raw(self.working)
        whitener = self._to_raw(solution.whitener)
        units = np.einsum("ijg,ijg->ig", whitener, whitener)
        errors = np.sqrt([self._variances(row, slice(None)) for row in whitener])
        errors[errors < ROUNDING * np.sqrt(units) * self.residual_sd] = np.nan
        t, margins = raw / np.where(errors > 0, errors, np.nan), errors * self.quantiles
        squares = (
            self._deviations**2 * self.products[0] if self.design.intercept else solution.squares
        )
        inflation = np.where(squares > 0, units * squares, np.nan)
        inflation[: self.design.intercept] = np.nan
        figures = (
            errors,
            t,
            2 * stdtr(self.df, -np.abs(t)),
            raw - margins,
            raw + margins,
            inflation,
        )
        return np.where(solution.kept, [raw, np.full_like(raw, np.nan), *figures], np.nan) + 0.0

    @cached_property
    def _numeric(self) -> dict[str, int]:
        return {v.name: at for at, v in enumerate(v for v in self.design.variables if v.is_numeric)}

    def model(self, at: int, rows: RowCounts, label: str) -> Model:
        solution = self._solution
        design = self.design
        df = int(self.df[at])
        kept = solution.kept[:, at]
        rss = float(self.rss[at])
        sd = self.residual_sd[at]
        whitener = solution.whitener[:, kept, at]
        effects = solution.effects[kept, at][design.intercept :]
        root, f = sd * np.eye(kept.sum()), None
        if self.meat is not None and rss:
            root = square_root(symmetric(self.meat[:, at])[np.ix_(kept, kept)])
        if rss and df and len(effects):
            robust = self.meat is not None
            f = wald_f(effects, root[design.intercept :]) if robust else (effects**2).mean() / sd**2
        sizes = Sizes(
            rows.used, float(self.products[0, at]), float(self.log_weights[at]), design.intercept
        )
        null = np.eye(len(kept))[~kept]
        null[:, 0] -= design.intercept * solution.sums[~kept, at] / sizes.weight
        figures = self.table[:, :, at].T.tolist()
        centres = dict(zip(design.centres, self.centres[:, at].tolist()))
        return Model(
            rows=rows,
            method=self.method if df else replace(self.method, errors="none"),
            coefficients=tuple(
                Coefficient(c.name, *map(finite, row)) for c, row in zip(design.columns, figures)
            ),
            fit=FitStatistics.of(
                sizes, rows.used - df, rss, finite(self.r_squared[at]), f, (len(effects), df)
            ),
            descent=None,
            design=design.moved(centres, tuple(self._own(v, at) for v in design.variables)),
            working=self.working[:, at],
            deviations=self._deviations[:, at],
            dependencies=null * 1e12,
            uncertainty=Uncertainty(whitener @ root, df) if df else None,
            leverage_factor=None if self.meat is None else whitener,
            landscape=None,
            label=label,
        )

    def _own(self, variable: Variable, at: int) -> Variable:
        if not variable.is_numeric:
            return variable
        row = self._numeric[variable.name]
        low, high = float(self.lows[row, at]), float(self.highs[row, at])
        return replace(variable, low=low, high=high, mean=(low + high) / 2)

    def predicted(
        self, frame: Frame, groups: Ints, variables: tuple[Variable, ...], with_variances: bool
    ) -> Predictions:
        """Each row by the fit of its group."""
        design, solution = self.design, self._solution
        unbounded = [replace(v, low=-np.inf, high=np.inf) for v in design.features]
        frame, remarks = completed(with_derived(frame, variables), unbounded)
        for name in (v.name for v in design.features if v.is_numeric):
            values = frame.number(name)
            row = self._numeric[name]
            is_outside = (values < self.lows[row, groups]) | (values > self.highs[row, groups])
            remarks += range_remarks(name, is_outside)
        predictions, variances = np.empty((2, len(frame)))
        differs = np.zeros((len(self.working), len(frame)), bool)
        for part in frame.slices(len(self.working) ** (1 + with_variances)):
            own = groups[part]
            columns = working_columns(design, frame.take(part), self.centres[:, own])
            predictions[part] = np.einsum("in,in->n", columns, self.working[:, own])
            if with_variances:
                variances[part] = self._variances(
                    transposed_times(solution.whitener[:, :, own], columns), own
                )
            if not solution.kept.all():
                constants = solution.sums[:, own] / self.products[0, own]
                differs[:, part] = ~solution.kept[:, own] & (columns != constants)
        is_level: Mask = np.array(
            [bool(c.term.categories) and not c.term.powers for c in design.columns]
        )
        is_unseen = differs[is_level].sum(axis=0) > 0
        remarks += remarks_on("unseen levels", is_unseen, "a level that this group lacks", True)
        found = Predictions(frame, predictions, variances if with_variances else None, remarks)
        return judged(found, differs.sum(axis=0) > 0)


def working_columns(design: Design, frame: Frame, centres: Floats) -> Floats:
    """(p, n), where each row has centres of its own."""
    encoder = Encoder(design.terms, dict(zip(design.centres, centres)))
    return encoder.encode(frame).arranged(design.positions)
