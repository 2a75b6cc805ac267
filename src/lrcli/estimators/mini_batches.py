"""Shuffled mini-batches of scaled rows, in bounded memory."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from lrcli.core.arrays import Floats
from lrcli.data.dataset import Dataset
from lrcli.data.moments import Moments
from lrcli.data.rows import Rows
from lrcli.design.arithmetic import evaluate
from lrcli.design.design import Design
from lrcli.results.model import Landscape

_SHUFFLE_CELLS = 4_000_000


def _scaled_rows(design: Design, to_working: Floats, mean_weight: float, rows: Rows) -> Floats:
    """(n, p + 1): the scaled columns, then the target."""
    if not len(rows.frame):
        return np.empty((0, to_working.shape[1] + 1))
    columns = design.encoder.encode(rows.frame).combined(design.positions, to_working)
    both = np.vstack([columns, evaluate(design.target, rows.frame)])
    return (both * np.sqrt(rows.weights_or_ones / mean_weight)).T


def mini_batches(
    moments: Moments, landscape: Landscape, dataset: Dataset, size: int, seed: int
) -> Iterator[tuple[Floats, Floats]]:
    """Endless shuffled batches. A table too large for the buffer is shuffled a buffer at a time."""
    problem = moments.problem
    arguments = (moments.design, landscape.to_working, problem.weight / problem.rows)
    capacity = max(_SHUFFLE_CELLS // (problem.size + 1) // size, 1) * size

    def buffers() -> Iterator[Floats]:
        held: list[Floats] = []
        function = partial(_scaled_rows, *arguments)
        for rows in dataset.stream(function, "Descending"):
            held.append(rows)
            while sum(map(len, held)) >= capacity:
                whole = np.concatenate(held)
                held = [whole[capacity:].copy()]
                yield whole[:capacity]
        yield np.concatenate(held)

    random = np.random.default_rng(seed)
    cached = list(buffers()) if problem.rows <= capacity else None
    while True:
        for buffer in cached or buffers():
            order = random.permutation(len(buffer))
            for start in range(0, len(buffer), size):
                batch = buffer[order[start : start + size]]
                yield batch[:, :-1], batch[:, -1]
