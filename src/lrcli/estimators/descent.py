"""Gradient descent: the rate, the steps, and the verdict against the exact answer."""

import math
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from lrcli.core.arrays import Floats
from lrcli.core.descent import MOST_STEPS, Surface, gap, mini_batch_path, thinned
from lrcli.core.problem import Estimate, Problem
from lrcli.core.scaling import ScaleRule
from lrcli.data.dataset import Dataset
from lrcli.data.moments import Moments
from lrcli.errors import DataError, UsageError
from lrcli.estimators.base import Estimator, Fit
from lrcli.estimators.mini_batches import mini_batches
from lrcli.formula.expression import parsed
from lrcli.formula.tree import Operation, spelled
from lrcli.notes import Notes
from lrcli.results.model import CandidateRow, Descent, Landscape
from lrcli.spec.fit import FitSpec
from lrcli.spec.values import Start
from lrcli.text import counted, listed, visible

_MINI_BATCH_STEPS = 1000
_EVERY_STEP = 200  # of mini-batches, that are kept for plots
_PATH_TERMS = 50
_WELL_CONDITIONED, _HOPELESS = 1e4, 1e12


@dataclass(frozen=True)
class _Run:
    descent: Descent
    theta: Floats
    optimum: Floats


def landscape_of(estimator: Estimator, problem: Problem) -> Landscape:
    """The cost over the scaled coefficients that descent moves."""
    goal = estimator.goal if isinstance(estimator, GradientDescent) else estimator
    scaling = goal.scale.of(problem)
    optimum = goal.estimate(problem)
    columns = np.flatnonzero(optimum.active)
    root, target = problem.scaled_root(scaling)
    surface = Surface(root[:, columns], target, problem.least_squares.floor / problem.weight / 2)
    surface = surface.with_ridge(goal.penalty.ridge * (columns >= problem.intercept))
    return Landscape(
        tuple(columns.tolist()),
        surface.root,
        surface.target,
        surface.floor,
        scaling.to_scaled(optimum.raw)[columns],
        problem.to_working(scaling, np.eye(problem.size)[:, columns]),
    )


def starting_point(init: Start, size: int, landscape: Landscape) -> Floats:
    if isinstance(init, str):
        return np.full(len(landscape.columns), float(init == "ones"))
    if len(init) != size:
        raise UsageError(f"--init has {len(init)} values, but the model has {size} coefficients.")
    if max(map(abs, init)) > 1e100:
        raise UsageError("--init is too far out for the cost to be computed. Start nearer.")
    return np.array(init)[list(landscape.columns)]


@dataclass(frozen=True, kw_only=True)
class GradientDescent(Estimator):
    goal: Estimator  # whose fit it approaches
    spec: FitSpec = field(compare=False)
    taken: Descent | None = field(default=None, compare=False)  # the run that folds must repeat

    @staticmethod
    def towards(goal: Estimator, spec: FitSpec) -> "GradientDescent":
        return GradientDescent(goal.scale, goal.label, goal.penalty, goal=goal, spec=spec)

    @property
    def needs_rows(self) -> bool:  # type: ignore[override]
        return self.goal.needs_rows

    def fit(self, moments: Moments, dataset: Dataset) -> Fit:
        spec, problem, notes = self.spec, moments.problem, Notes()
        exact = self.goal.fit(moments, dataset)
        landscape = landscape_of(self, problem)
        surface = landscape.surface
        automatic = (
            surface.mini_batch_alpha(spec.batch_size) if spec.batch_size else surface.best_alpha
        )
        rates = [automatic] if spec.alpha == "auto" else list(dict.fromkeys(spec.alpha))
        runs = {rate: _run(rate, self, moments, landscape, dataset) for rate in rates}
        if not (stable := [run for run in runs.values() if run]):
            raise _divergence(min(rates), automatic, surface.max_stable_alpha, self.scale.kind)
        best = min(stable, key=partial(_slowness, fixed_steps=spec.iterations is not None))
        descent = best.descent
        fit = replace(
            exact,
            estimate=self._estimate(problem, landscape, best.theta),
            is_least_squares=exact.is_least_squares and descent.gap_to_exact <= 1e-8,
            descent=descent,
            trials=[_trial(rate, run, run is best) for rate, run in runs.items()]
            * spec.chooses_rate,
            notes=notes,
        )
        if descent.converged:
            return fit
        notes.warn(_verdict(best, moments, landscape, self))
        needs_rerun = spec.batch_size or spec.cv == "loo"
        return replace(
            fit,
            estimator=replace(self, taken=descent),
            why_no_errors=exact.why_no_errors
            if self.penalty
            else "An unconverged fit has no standard errors or p-values.",
            why_no_folds="this descent would have to be rerun on the rows; --test-size tests it"
            if needs_rerun
            else None,
        )

    def estimate(self, problem: Problem) -> Estimate:
        """The same steps at the same rate, so that cross-validation tests this fit and no other."""
        assert self.taken is not None
        landscape = landscape_of(self, problem)
        surface = landscape.surface
        start = starting_point(self.spec.init, problem.size, landscape)
        alpha = surface.best_alpha if self.spec.alpha == "auto" else self.taken.alpha
        theta = surface.path(start, alpha, np.array([self.taken.iterations]))[:, 0]
        return self._estimate(
            problem, landscape, theta if alpha < surface.max_stable_alpha else theta * np.nan
        )

    def _estimate(self, problem: Problem, landscape: Landscape, theta: Floats) -> Estimate:
        active = np.isin(np.arange(problem.size), landscape.columns)
        scaled = np.zeros(problem.size)
        scaled[active] = theta
        return Estimate(landscape.to_working @ theta, self.scale.of(problem).to_raw(scaled), active)


def _run(
    alpha: float,
    estimator: GradientDescent,
    moments: Moments,
    landscape: Landscape,
    dataset: Dataset,
) -> _Run | None:
    """None if the rate diverges."""
    spec, surface = estimator.spec, landscape.surface
    if alpha >= surface.max_stable_alpha:
        return None
    start = starting_point(spec.init, moments.problem.size, landscape)
    optimum = surface.resting_point(start, landscape.optimum)
    if spec.batch_size:
        steps = thinned(_MINI_BATCH_STEPS if spec.iterations is None else spec.iterations)
        steps = np.union1d(steps, np.arange(min(steps[-1], _EVERY_STEP)))
        batches = mini_batches(moments, landscape, dataset, spec.batch_size, spec.seed)
        ridge = estimator.penalty.ridge * (np.array(landscape.columns) >= moments.design.intercept)
        path = mini_batch_path(batches, start, alpha, ridge, steps)
    else:
        needed = spec.iterations
        if needed is None:
            needed = surface.steps_to_converge(start, alpha, optimum, spec.tolerance)
        steps = thinned(MOST_STEPS if needed is None else needed)
        path = surface.path(start, alpha, steps)
    costs = surface.cost(path)
    if not costs[-1] <= 100 * costs[0] + surface.target @ surface.target:  # batches can blow up
        return None
    distance = gap(path[:, -1], optimum)
    descent = Descent(
        alpha=alpha,
        iterations=int(steps[-1]),
        converged=distance <= spec.tolerance * (1 + 1e-4),
        gap_to_exact=distance,
        max_stable_alpha=surface.max_stable_alpha,
        batch_size=spec.batch_size,
        start=start,
        history_steps=tuple(steps.tolist()),
        history_costs=costs,
        history_path=path if spec.batch_size and len(path) <= _PATH_TERMS else None,
    )
    return _Run(descent, path[:, -1], optimum)


def _slowness(run: _Run, fixed_steps: bool) -> tuple[float, ...]:
    descent = run.descent
    if descent.converged:
        return (0, descent.gap_to_exact if fixed_steps else descent.iterations)
    return (1, descent.history_costs[-1], descent.gap_to_exact)


def _trial(rate: float, run: _Run | None, chosen: bool) -> CandidateRow:
    if run is None:
        return CandidateRow(f"alpha {rate:g}", None, None, None, False, "diverges")
    outcome = "converged in" if run.descent.converged else "not converged in"
    remark = f"{outcome} {counted(run.descent.iterations, 'step')}"
    return CandidateRow(
        f"alpha {rate:g}", None, None, float(run.descent.history_costs[-1]), chosen, remark
    )


def _rounded_down(rate: float) -> str:
    unit = 10.0 ** (math.floor(math.log10(rate)) - 1)
    return f"{math.floor(rate / unit) * unit:.2g}"


def _divergence(alpha: float, stable: float, limit: float, scale: str) -> DataError:
    cause = f"the largest stable rate is {limit:.4g}" if alpha >= limit else "its batches overshoot"
    rescale = "bring the features to one size with --scale standard"
    return DataError(
        f"Descent diverges at --alpha {alpha:g}: {cause}. Use --alpha {_rounded_down(stable)} or "
        f"--alpha auto" + (f", or {rescale}." if scale == "none" else f" with --scale {scale}.")
    )


def _verdict(run: _Run, moments: Moments, landscape: Landscape, estimator: GradientDescent) -> str:
    descent, surface = run.descent, landscape.surface
    # Relative to each coefficient's own size, unless that is next to nothing.
    sizes = np.abs(run.optimum) + 0.1 * np.abs(run.optimum).max() + 1e-300
    worst = int((np.abs(run.theta - run.optimum) / sizes).argmax())
    name = visible(moments.design.columns[landscape.columns[worst]].name)
    digits = int(np.clip(2 - np.log10(descent.gap_to_exact), 4, 15))
    needed = surface.steps_to_converge(
        descent.start, descent.alpha, run.optimum, estimator.spec.tolerance
    )
    if descent.batch_size:
        why = "Mini-batches wander around the optimum; larger ones or a lower --alpha wander less."
    elif needed is not None:
        why = f"At this rate it needs --iterations {needed}."
    elif descent.alpha < surface.best_alpha / 10 and surface.condition < MOST_STEPS / 20:
        why = f"The rate is too low; try --alpha {_rounded_down(surface.best_alpha)}."
    else:
        advice = _better_conditioning(moments, surface.condition, estimator.spec.tolerance)
        why = (
            f"The problem is ill-conditioned: the cost curves {surface.condition:.2g} times more "
            "steeply one way than another, so any stable rate crawls. "
            f"{advice}"
        )
    return (
        f"Descent has not converged after {counted(descent.iterations, 'step')}: {name} is "
        f"{run.theta[worst]:.{digits}g}, and {run.optimum[worst]:.{digits}g} at the optimum. {why}"
    )


def _better_conditioning(moments: Moments, now: float, tolerance: float) -> str:
    """Advice that is tried first: scaling does little for powers of an input that is off centre."""
    problem, design = moments.problem.summed, moments.design
    kept = problem.least_squares.kept
    scaled = problem.scaled_root(ScaleRule("standard").of(problem))[0][:, kept]
    centred = problem.least_squares.root[design.intercept :, :-1][:, kept][:, design.intercept :]
    standard, about_centres = (
        np.linalg.cond(root) ** 2 if root.size else np.inf
        for root in (scaled, centred / np.linalg.norm(centred, axis=0))
    )

    def steps(condition: float) -> str:
        """Each step at the best rate closes about 1.9 / condition of the gap."""
        needed = condition * math.log(1 / tolerance)
        return f" with --iterations {float(f'{needed:.1g}'):.0f}" if needed > MOST_STEPS else ""

    multiplied = dict.fromkeys(e for t in design.terms if t.multiplies_centred for e in t.centred)
    if (
        standard > _WELL_CONDITIONED
        and multiplied
        and about_centres < min(standard / 100, now / 100, _HOPELESS)
    ):
        inputs = (
            f"I({spelled(Operation('-', (parsed(e), float(f'{design.centres[e]:.3g}'))))})"
            for e in multiplied
        )
        return (
            f"Centre the inputs, as {listed(inputs, 3)}, and give --scale standard"
            f"{steps(about_centres)}; scaling alone will not do. Or give --solver exact."
        )
    if standard < min(now / 10, _HOPELESS):
        return f"Give --scale standard{steps(standard)}, or --solver exact."
    more = f", or --alpha auto{steps(now)}" if now < _HOPELESS else ""
    return f"Scaling does not help here. Give --solver exact{more}."
