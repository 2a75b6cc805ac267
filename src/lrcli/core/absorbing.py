"""Least squares on the indicators of some effects, however many levels they have.

The effect with most levels is eliminated exactly. What is left is solved by conjugate gradients,
with a sparse factorisation as preconditioner where the levels are few or thinly linked, since
those are the cases in which plain iteration crawls.
"""

import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import splu

from lrcli.core.arrays import Floats, Ints

# Squared errors in the fitted effects: wanted, of what is left of a column; and attainable, of all.
WANTED, ATTAINABLE = 1e-18, 1e-21
MOST_STEPS = 20_000
_DENSE_CELLS = 3  # for each row, up to which a table of two effects is held dense
_FORMING_WORK = 60  # for each row, up to which the reduced system is multiplied out
_FACTORED_LEVELS = 1000
_FACTORED_LOOPS = (3000, 20_000)  # links beyond a tree's: at once, and if iteration is slow
_PATIENCE = 200
_PART_ROWS = 1 << 16
_STEADYING = 1e-9  # makes the system regular; the iteration undoes it


class NotConverged(Exception):
    """The iteration did not reach its tolerance."""


def linked_sets(many: Ints, few: Ints) -> tuple[Ints, Ints]:
    """For the levels of two effects, a number that those share which rows connect."""
    size = int(few.max()) + 1
    partners = np.zeros(many.max() + 1, few.dtype)
    partners[many] = few
    ends = partners[many]
    is_link = ends != few
    starts, ends = few[is_link], ends[is_link]
    if size * size < len(ends):
        graph = np.bincount(starts * np.int64(size) + ends, minlength=size * size).reshape(
            size, size
        )
    else:
        graph = sparse.coo_array((np.ones(len(ends), bool), (starts, ends)), (size, size))
    sets = connected_components(graph, directed=False)[1]
    return sets[partners], sets


class Absorber:
    def __init__(self, codes: Sequence[Ints], weights: Floats) -> None:
        """Each combination of levels that occurs, with its weight."""
        self._totals = [_counted([own], weights, (int(own.max()) + 1,)) for own in codes]
        self._first, *self._rest = np.argsort(
            [-len(own) for own in self._totals], kind="stable"
        ).tolist()
        self._ends = np.cumsum([len(self._totals[at]) for at in self._rest])[:-1]
        self._pivots = self._totals[self._first][:, None]
        self._links = [self._table(codes, weights, self._first, at) for at in self._rest]
        if not self._rest:
            return
        own = [[None] * len(self._rest) for _ in self._rest]
        for (i, a), (j, b) in itertools.combinations_with_replacement(enumerate(self._rest), 2):
            table = (
                sparse.diags_array(self._totals[a])
                if a == b
                else sparse.csr_array(self._table(codes, weights, a, b))
            )
            own[i][j], own[j][i] = table, table.T
        self._own = sparse.block_array(own, format="csr")
        self._blocks = self._multiplied_out(len(weights))
        squares = [_squares(link, 1 / self._pivots[:, 0]) for link in self._links]
        whole = self._own.diagonal()
        self._diagonal = whole - np.concatenate(squares)
        # A level that the first effect's levels make up has nothing left to solve for.
        self._is_free = (self._diagonal > 1e-12 * whole)[:, None]
        self._diagonal[~self._is_free[:, 0]] = 1
        self._factor: Any = None
        self._factorise(_FACTORED_LOOPS[0])

    @property
    def level_weights(self) -> list[Floats]:
        return self._totals

    def _table(self, codes: Sequence[Ints], weights: Floats, a: int, b: int) -> Any:
        shape = len(self._totals[a]), len(self._totals[b])
        if shape[0] * shape[1] > _DENSE_CELLS * len(weights):
            exact = weights.astype(np.int32) if weights.itemsize == 1 else weights
            table = sparse.csr_array((exact, (codes[a], codes[b])), shape)
            return sparse.csr_array((table.data * 1.0, table.indices.copy(), table.indptr), shape)
        return _counted([codes[a], codes[b]], weights, shape)

    def _multiplied_out(self, rows: int) -> Any:
        """What eliminating the first effect takes from the rest. None if that is too dense."""
        counts = (np.diff(k.indptr) if sparse.issparse(k) else k.shape[1] / 4 for k in self._links)
        work = (np.broadcast_to(sum(counts), len(self._pivots)) ** 2.0).sum()
        if work > _FORMING_WORK * max(rows, 1e6):
            return None
        blocks = [[None] * len(self._links) for _ in self._links]
        for j, link in enumerate(self._links):
            is_sparse = sparse.issparse(link)
            scaled = (
                sparse.diags_array(1 / self._pivots[:, 0]) @ link
                if is_sparse
                else link / self._pivots
            )
            for i in range(j + 1):
                block = self._links[i].T @ scaled
                blocks[i][j], blocks[j][i] = block, block.T
        return blocks

    def _factorise(self, most_loops: int) -> None:
        if self._blocks is None or self._factor is not None:
            return
        size, first = len(self._diagonal), self._blocks[0][0]
        hub = max(size / 10, 100)  # links, as years have; a few such levels fill in little
        if size > _FACTORED_LEVELS and sparse.issparse(first):
            links = np.diff(first.indptr)
            if links.max() <= hub and links.sum() / 2 - 2 * len(links) > most_loops:
                return
        blocks = [[sparse.csr_array(block) for block in row] for row in self._blocks]
        reduced = self._own - sparse.block_array(blocks, format="csr")
        is_hub = np.diff(reduced.indptr) > hub
        thin = reduced[~is_hub][:, ~is_hub]
        loops = (thin.nnz - thin.shape[0]) / 2 - np.count_nonzero(np.diff(thin.indptr) > 1)
        if size <= _FACTORED_LEVELS or (loops <= most_loops and is_hub.sum() * size <= 1e7):
            free = sparse.diags_array(self._is_free[:, 0] * 1.0)
            steadying = np.where(self._is_free[:, 0], _STEADYING * self._own.diagonal(), 1.0)
            matrix = (free @ reduced @ free + sparse.diags_array(steadying)).tocsc()
            self._factor = splu(
                matrix, "COLAMD", diag_pivot_thresh=0, options={"SymmetricMode": True}
            )

    def solved(self, sums: Sequence[Floats], squares: Floats) -> tuple[list[Floats], Floats]:
        """Each effect's (levels, k) fit to k columns, from their sums by level and of squares.

        Then what the fits take from the columns' cross-products, whose error is of second order.
        """
        means = sums[self._first] / self._pivots
        found = {self._first: means}
        taken = means.T @ sums[self._first]
        if self._rest:
            wanted = np.vstack([sums[at] - k.T @ means for at, k in zip(self._rest, self._links)])
            left = squares - np.diagonal(taken)
            rest = self._iterated(wanted * self._is_free, left, ATTAINABLE * squares)
            found |= zip(self._rest, np.split(rest, self._ends))
            taken += rest.T @ wanted + wanted.T @ rest - rest.T @ self._times(rest)
            means -= self._passed_on(rest)
        return [found[at] for at in range(len(sums))], (taken + taken.T) / 2

    def _passed_on(self, values: Floats) -> Floats:
        """The mean of these over each level of the first effect."""
        return (
            sum(link @ own for link, own in zip(self._links, np.split(values, self._ends)))
            / self._pivots
        )

    def _times(self, values: Floats) -> Floats:
        if self._blocks is None:
            means = self._passed_on(values)
            taken = [link.T @ means for link in self._links]
        else:
            parts = np.split(values, self._ends)
            taken = [sum(block @ own for block, own in zip(row, parts)) for row in self._blocks]
        return (self._own @ values - np.vstack(taken)) * self._is_free

    def _preconditioned(self, residual: Floats) -> Floats:
        """The factor swells any rounding that lies where the effects are not determined.

        Multiplying by the system takes that out again, or the iteration would chase it.
        """
        if self._factor is None:
            return residual / self._diagonal[:, None]
        return self._factor.solve(self._times(self._factor.solve(residual)))

    def _iterated(self, wanted: Floats, left: Floats, floor: Floats) -> Floats:
        solution = np.zeros_like(wanted)
        for steps in (_PATIENCE, MOST_STEPS):
            system = self._times, self._preconditioned
            if _conjugate_gradients(*system, solution, wanted, left, floor, steps):
                return solution
            self._factorise(_FACTORED_LOOPS[1])
        raise NotConverged


def _counted(codes: Sequence[Ints], weights: Floats, shape: tuple[int, ...]) -> Floats:
    """A dense table, filled a part at a time so that no copy of all the rows is made."""
    table = np.zeros(shape)
    for start in range(0, len(weights), _PART_ROWS):
        first, *others = (own[start : start + _PART_ROWS].astype(np.intp) for own in codes)
        cells = first * shape[1] + others[0] if others else first
        np.add.at(table.reshape(-1), cells, weights[start : start + _PART_ROWS].astype(float))
    return table


def _squares(table: Any, weights: Floats) -> Floats:
    if sparse.issparse(table):
        return weights @ table.power(2)
    return np.einsum("i,ij,ij->j", weights, table, table)


def _conjugate_gradients(
    times: Callable[[Floats], Floats],
    preconditioned: Callable[[Floats], Floats],
    solution: Floats,
    wanted: Floats,
    left: Floats,
    floor: Floats,
    steps: int,
) -> bool:
    """Improve the solution in place. True once every column's error is within its tolerance.

    Each step's gain is part of the error that was left before it (Hestenes and Stiefel). A slow
    iteration has a long tail of small gains, so a longer run of them must be small.
    """
    residual = wanted - times(solution)
    direction = preconditioned(residual)
    size = _dots(residual, direction)
    is_open = np.ones(wanted.shape[1], bool)
    left = left - _dots(solution, wanted + residual)
    gains = list[Floats]()
    for step in range(steps):
        tolerance = np.maximum(WANTED / 10 * left, floor)
        recent = np.sum(gains[-(1 + step // 5) :], axis=0) if gains else np.inf
        is_open &= (size > tolerance) | ((recent > tolerance) & (size > floor * 1e-6))
        if not is_open.any():
            return True
        moved = times(direction)
        curvature = _dots(direction, moved)
        is_open &= (curvature > 0) | (size > tolerance)
        length = np.divide(
            size, curvature, out=np.zeros_like(size), where=is_open & (curvature > 0)
        )
        solution += length * direction
        residual -= length * moved
        gains.append(length * size)
        left = left - gains[-1]
        steepest = preconditioned(residual)
        size, before = _dots(residual, steepest), size
        direction = steepest + direction * np.divide(
            size, before, out=np.zeros_like(size), where=is_open
        )
    return False


def _dots(first: Floats, second: Floats) -> Floats:
    return np.einsum("ij,ij->j", first, second)
