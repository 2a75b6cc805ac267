"""Many small least-squares problems at once, by NumPy's stacked factorisations."""

import numpy as np

from lrcli.core.arrays import Floats

_RANK_TOLERANCE = 1e-13


def solve_each(rows: Floats, targets: Floats, metric: Floats | None = None) -> Floats:
    """(sets, n, p) rows and (sets, n, k) targets give (sets, p, k) coefficients.

    Where many fits are exact, it takes the one with the least ‖metric θ‖; `metric` is (sets, p, p).
    """
    count, size = rows.shape[1:]
    augmented = np.concatenate([rows, targets], axis=2)
    if count < size:
        augmented = np.pad(augmented, ((0, 0), (0, size - count), (0, 0)))
    reduced = np.asarray(np.linalg.qr(augmented, mode="r"))[:, :size]
    triangle = reduced[:, :, :size]
    solution = reduced[:, :, size:].copy()
    norms = np.sqrt(np.einsum("sij,sij->sj", triangle, triangle))
    pivots = np.diagonal(triangle, axis1=1, axis2=2)
    deficient = (np.abs(pivots) <= _RANK_TOLERANCE * norms).any(axis=1)
    divisors = np.where(deficient[:, None], 1.0, pivots)
    for at in reversed(range(size)):
        solution[:, at] -= np.einsum("sj,sjk->sk", triangle[:, at, at + 1 :], solution[:, at + 1 :])
        solution[:, at] /= divisors[:, at, None]
    if deficient.any():
        chosen = None if metric is None else metric[deficient]
        solution[deficient] = _smallest(reduced[deficient], norms[deficient], chosen)
    return solution


def _smallest(reduced: Floats, norms: Floats, metric: Floats | None) -> Floats:
    size = norms.shape[1]
    scale = 1 / np.where(norms > 0, norms, 1.0)[:, :, None]
    left, values, right = np.linalg.svd(reduced[:, :, :size] * scale.mT)
    is_null = values <= _RANK_TOLERANCE * values[:, :1]
    inverse = np.divide(1, values, out=np.zeros_like(values), where=~is_null)
    directions = scale * right.mT
    solution = directions @ (inverse[:, :, None] * (left.mT @ reduced[:, :, size:]))
    if metric is None:
        return solution
    null = directions * is_null[:, None]
    return solution - null @ (np.linalg.pinv(metric @ null) @ (metric @ solution))
