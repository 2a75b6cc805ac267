"""Running gradient descent: the rate, the steps, and the verdict against the exact answer."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from lrcli.core.arrays import Floats
from lrcli.core.descent import MOST_STEPS, gap, mini_batch_path, thinned
from lrcli.core.problem import Estimate, Problem
from lrcli.design.design import Design
from lrcli.errors import DataError, UsageError
from lrcli.model import Descent, Landscape
from lrcli.notes import Notes
from lrcli.spec.values import Start
from lrcli.text import counted, visible
from lrcli.workflows.fitting.batches import mini_batches
from lrcli.workflows.fitting.choosing import Contender
from lrcli.workflows.fitting.results import Candidate
from lrcli.workflows.fitting.trained import Trained

_MINI_BATCH_STEPS = 1000


@dataclass(frozen=True)
class Run:
    descent: Descent
    theta: Floats
    optimum: Floats


def starting_point(init: Start, size: int, landscape: Landscape) -> Floats:
    if isinstance(init, str):
        return np.full(len(landscape.columns), float(init == "ones"))
    if len(init) != size:
        raise UsageError(f"--init has {len(init)} values, but the model has {size} coefficients.")
    if max(map(abs, init)) > 1e100:
        raise UsageError("--init is too far out for the cost to be computed. Start nearer.")
    return np.array(init)[list(landscape.columns)]


def descend(
    contender: Contender, landscape: Landscape, trained: Trained, notes: Notes
) -> tuple[Estimate, Descent, list[Candidate]]:
    spec, surface = trained.spec, landscape.surface
    automatic = surface.mini_batch_alpha(spec.batch_size) if spec.batch_size else surface.best_alpha
    rates = [automatic] if spec.alpha == "auto" else list(dict.fromkeys(spec.alpha))
    runs = {rate: _run(rate, contender, landscape, trained) for rate in rates}
    stable = [run for run in runs.values() if run]
    if not stable:
        raise _divergence(min(rates), automatic, surface.max_stable_alpha, trained.solver.scale)
    best = min(stable, key=partial(_slowness, fixed_steps=spec.iterations is not None))
    if not best.descent.converged:
        notes.warn(_verdict(best, contender.design, landscape, trained))
    scaling = trained.solver.scaling(contender.problem)
    active = np.isin(np.arange(contender.problem.size), landscape.columns)
    scaled = np.zeros(len(active))
    scaled[active] = best.theta
    estimate = Estimate(landscape.to_working @ best.theta, scaling.to_raw(scaled), active)
    candidates = [_candidate(rate, run, run is best) for rate, run in runs.items()]
    return estimate, best.descent, candidates if spec.chooses_rate else []


def _run(alpha: float, contender: Contender, landscape: Landscape, trained: Trained) -> Run | None:
    """None if the rate diverges."""
    spec, surface = trained.spec, landscape.surface
    if alpha >= surface.max_stable_alpha:
        return None
    start = starting_point(spec.init, contender.problem.size, landscape)
    optimum = surface.resting_point(start, landscape.optimum)
    if spec.batch_size:
        steps = thinned(_MINI_BATCH_STEPS if spec.iterations is None else spec.iterations)
        batches = mini_batches(contender, landscape, trained, spec.batch_size)
        ridge = contender.penalty.ridge * (
            np.array(landscape.columns) >= contender.design.intercept
        )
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
    )
    return Run(descent, path[:, -1], optimum)


def _slowness(run: Run, fixed_steps: bool) -> tuple[float, ...]:
    descent = run.descent
    if descent.converged:
        return (0, descent.gap_to_exact if fixed_steps else descent.iterations)
    return (1, descent.history_costs[-1], descent.gap_to_exact)


def _candidate(rate: float, run: Run | None, chosen: bool) -> Candidate:
    if run is None:
        return Candidate(f"alpha {rate:g}", None, None, None, False, "diverges")
    outcome = "converged in" if run.descent.converged else "not converged in"
    remark = f"{outcome} {counted(run.descent.iterations, 'step')}"
    return Candidate(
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


def _verdict(run: Run, design: Design, landscape: Landscape, trained: Trained) -> str:
    descent, surface = run.descent, landscape.surface
    # Relative to each coefficient's own size, unless that is next to nothing.
    sizes = np.abs(run.optimum) + 0.1 * np.abs(run.optimum).max() + 1e-300
    worst = int((np.abs(run.theta - run.optimum) / sizes).argmax())
    name = visible(design.columns[landscape.columns[worst]].name)
    digits = int(np.clip(2 - np.log10(descent.gap_to_exact), 4, 15))
    needed = surface.steps_to_converge(
        descent.start, descent.alpha, run.optimum, trained.spec.tolerance
    )
    if descent.batch_size:
        why = "Mini-batches wander around the optimum; larger ones or a lower --alpha wander less."
    elif needed is not None:
        why = f"At this rate it needs --iterations {needed}."
    elif descent.alpha < surface.best_alpha / 10 and surface.condition < MOST_STEPS / 20:
        why = f"The rate is too low; try --alpha {_rounded_down(surface.best_alpha)}."
    else:
        fix = (
            "--solver exact"
            if trained.solver.scale == "standard"
            else "--scale standard, or --solver exact"
        )
        why = (
            f"The problem is ill-conditioned: the cost curves {surface.condition:.2g} times more "
            f"steeply one way than another, so any stable rate crawls. Try {fix}."
        )
    return (
        f"Descent has not converged after {counted(descent.iterations, 'step')}: {name} is "
        f"{run.theta[worst]:.{digits}g}, and {run.optimum[worst]:.{digits}g} at the optimum. {why}"
    )


def rerun_on_fold(
    descent: Descent, chosen: Contender, trained: Trained, problem: Problem
) -> list[Floats | None]:
    """The same steps at the same rate, so that cross-validation tests this fit and no other."""
    solver, spec = trained.solver, trained.spec
    if problem.rows <= chosen.problem.least_squares.rank and solver.needs_rows(chosen.penalty):
        return [None]
    landscape = solver.landscape(problem, chosen.penalty.ridge)
    surface = landscape.surface
    alpha = surface.best_alpha if spec.alpha == "auto" else descent.alpha
    if alpha >= surface.max_stable_alpha:
        return [None]
    start = starting_point(spec.init, problem.size, landscape)
    return [landscape.to_working @ surface.path(start, alpha, np.array([descent.iterations]))[:, 0]]
