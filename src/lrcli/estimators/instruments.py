"""Two-stage least squares, from the same cross-products as any other fit."""

from dataclasses import dataclass, replace

import numpy as np

from lrcli.core.arrays import Mask
from lrcli.core.extended import Extended
from lrcli.core.least_squares import LeastSquares
from lrcli.core.problem import Estimate, Problem
from lrcli.data.dataset import Dataset
from lrcli.data.moments import Moments
from lrcli.design.design import Design
from lrcli.errors import DataError
from lrcli.estimators.base import Estimator, Fit, Stages
from lrcli.formula.expression import columns_in
from lrcli.formula.terms import number_columns
from lrcli.text import counted, listed, visible


def is_instrumented(design: Design) -> Mask:
    terms = design.terms[len(design.terms) - design.instrumented :]
    return np.array([column.term in terms for column in design.columns])


@dataclass(frozen=True)
class TwoStage(Estimator):
    def estimate(self, problem: Problem) -> Estimate:
        raise DataError("A fit with instruments has no folds.")

    def fit(self, moments: Moments, dataset: Dataset) -> Fit:
        design, problem = moments.design, moments.problem.summed
        for term in design.instruments:
            if set(columns_in(design.target)) <= set(number_columns([term.factors])):
                raise DataError(f"{visible(str(term))} reads the target, so it is no instrument.")
        wider = replace(moments, design=design.wider).problem.summed
        skip = int(not design.intercept)
        size = problem.size
        is_endogenous = is_instrumented(design)
        exogenous = np.r_[np.flatnonzero(~is_endogenous), size : wider.size]
        own = np.r_[exogenous + skip, -1]
        offsets = np.abs(wider.centring.input_offsets[exogenous]) * np.sqrt(wider.weight)
        rounding = None if wider.rounding is None else wider.rounding[exogenous]
        first = LeastSquares(wider.gram[np.ix_(own, own)], offsets, problem.rows, None, rounding)
        # The whitened instruments' products with a column of ones, the columns and the target.
        fits = first.unrounded_whitener.T @ wider.gram[np.ix_(own[:-1], np.r_[: skip + size, -1])]
        gram = fits.T @ fits
        gram[-1, -1], gram[0, 0] = problem.gram[-1, -1], problem.gram[0, 0]
        projected = replace(problem, gram=gram)
        excluded = int(first.kept[len(exogenous) - (wider.size - size) :].sum())
        needed = problem.least_squares.kept
        _check_identified(
            design, needed & is_endogenous, excluded, projected.least_squares.rank < needed.sum()
        )
        whitener = np.zeros((wider.size, first.rank))
        whitener[exogenous] = first.whitener
        solution, effects = projected.least_squares, fits.high[:, skip:]
        misses = (fits[:, skip:] @ _with_target(solution.coefficients)).high
        factor = whitener @ (effects[:, :-1] @ solution.whitener)
        stages = Stages(
            projected, factor, whitener, effects[:, :-1], excluded, float(misses @ misses)
        )
        return Fit(self, projected.exact, solution.rank, stages=stages)


def _with_target(coefficients: Extended) -> Extended:
    return Extended(np.append(coefficients.high, -1.0))


def _check_identified(design: Design, is_needed: Mask, excluded: int, lacks_rank: bool) -> None:
    names = [column.name for column, needed in zip(design.columns, is_needed) if needed]
    if excluded < len(names):
        raise DataError(
            f"Too few instruments: {counted(len(names), 'term')} ({listed(names, 6)}) need as "
            f"many, and the instruments add {excluded} to the other terms and any effects. Add "
            "some."
        )
    if lacks_rank:
        raise DataError(
            f"The instruments cannot tell {listed(names, 6)} from the other terms: they do not "
            "move each in a way of its own. Add or change instruments."
        )
