"""The least check loss, by interior points on the dual (Frisch-Newton) and a last exact step.

The dual is: maximise r·a over 0 ≤ a ≤ 1, with Ua = (1 - τ)U1. Its multipliers are the coefficients,
and each residual is the difference of two positive parts.
"""

import numpy as np

from lrcli.core.arrays import Floats
from lrcli.core.statistics import usual_size

_STEPS = 300
_WILD = 1e7  # times the usual size
_INSIDE = 0.9995  # of the way to the boundary


def check_losses(residuals: Floats, quantile: float) -> Floats:
    return residuals * (quantile - (residuals < 0))


def least_check_loss(
    columns: Floats, target: Floats, quantile: float
) -> tuple[Floats, bool] | None:
    """The coefficients of (k, n) columns, and whether they are unique. None if it fails."""
    bound = usual_size(target)
    while True:
        # Only a row's side of the fit matters, so wild ones are brought in, to save digits.
        bound *= _WILD
        tame = target.clip(-bound, bound)
        found = _by_interior_points(columns, tame, quantile)
        if found is None or (np.abs(found[0] @ columns[:, tame != target]) < bound / 2).all():
            return found


def _by_interior_points(
    columns: Floats, target: Floats, quantile: float
) -> tuple[Floats, bool] | None:
    size = len(columns)
    usual = first = usual_size(target)
    shares = np.array([np.full(len(target), 1 - quantile), np.full(len(target), quantile)])
    parts = np.maximum([-target, target], 0) + 0.3 * usual  # below the fit, and above
    wanted, solution = columns @ shares[0], np.zeros(size)
    for _ in range(_STEPS):
        misses = target - solution @ columns
        gap = float(np.vdot(shares, parts))
        if gap < 1e-3 * usual:  # an outlier may have made least squares a poor guide to size
            usual = max(float(np.median(np.abs(misses))), 1e-4 * first)
            if gap < 1e-9 * usual or not check_losses(misses, quantile).any():
                return _on_a_vertex(columns, misses, solution, shares.min(axis=0) * usual, quantile)
        ratios = parts / shares
        weights = 1 / (ratios[0] + ratios[1])
        normal = (columns * weights) @ columns.T
        normal[np.diag_indices(size)] *= 1 + 1e-15
        lack = wanted - columns @ shares[0]
        pulls = np.zeros((2, 1))
        # Mehrotra's predictor, and then his corrector.
        for is_last in (False, True):
            aims = misses + pulls[0] - pulls[1]
            try:
                move = np.linalg.solve(normal, columns @ (weights * aims) - lack)
            except np.linalg.LinAlgError:
                return None
            change = weights * (aims - move @ columns)
            changes = np.array([change, -change])
            part_changes = pulls - parts - ratios * changes
            dual, primal = _longest(shares, changes), _longest(parts, part_changes)
            if not is_last:
                left = float(np.vdot(shares + dual * changes, parts + primal * part_changes))
                centre = (left / gap) ** 3 * gap / shares.size
                pulls = (centre - changes * part_changes) / shares
        shares += dual * changes
        parts += primal * part_changes
        solution = solution + primal * move
    return None


def _longest(values: Floats, changes: Floats) -> float:
    return _INSIDE / max(-float((changes / values).min()), _INSIDE)


def _on_a_vertex(
    columns: Floats, misses: Floats, solution: Floats, slack: Floats, quantile: float
) -> tuple[Floats, bool]:
    """Pass exactly through the rows that the dual marks. Too few of them leave a choice."""
    touching = np.flatnonzero(np.abs(misses) <= slack)
    move, _, rank, _ = np.linalg.lstsq(columns[:, touching].T, misses[touching], rcond=1e-9)
    before, after = (check_losses(own, quantile) for own in (misses, misses - move @ columns))
    is_better = (after - before).sum() <= 1e-13 * before.sum()
    return solution + move * is_better, bool(rank == len(columns))
