"""simulate: rows drawn from a known truth."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from lrcli.core.arrays import Floats
from lrcli.data.runner import Progress, no_progress, ordered_map
from lrcli.design.arithmetic import cell_values, evaluate
from lrcli.design.frame import Frame
from lrcli.errors import DataError, UsageError
from lrcli.formula.expression import columns_in, parse_expression
from lrcli.formula.tree import spelled
from lrcli.io.csv_writer import csv_line, csv_rows, number_cells
from lrcli.spec.commands import SimulateSpec
from lrcli.spec.groups import Sampling
from lrcli.text import visible

_BLOCK_CELLS = 1 << 17
_MIDPOINTS = 1000
_SCATTERED_POINTS = 4000


@dataclass(frozen=True)
class Truth:
    """A function of named inputs, each of which lies in one range."""

    expression: str
    inputs: list[str]
    spec: Sampling

    @staticmethod
    def of(spec: Sampling) -> "Truth":
        expression = spelled(parse_expression(spec.truth or ""))
        inputs = sorted(columns_in(expression)) or ["x"]
        if "y" in inputs:
            raise UsageError(
                "y names the simulated target. Call the input something else, such as x2."
            )
        truth = Truth(expression, inputs, spec)
        truth.values(truth.test_points())
        return truth

    def frame(self, points: Floats) -> Frame:
        """Of (n, inputs) points."""
        return Frame.of(dict(zip(self.inputs, points.T)), len(points), "The simulated data")

    def values(self, points: Floats) -> Floats:
        frame = self.frame(points)
        values = evaluate(self.expression, frame)
        if not np.isfinite(values).all():
            where = cell_values(self.inputs, frame, int(np.isfinite(values).argmin()))
            raise DataError(
                f"The truth {visible(self.expression)} is undefined or infinite at {where}. "
                "Choose a --range on which it is defined, such as --range 1,2."
            )
        return values

    def columns(self, points: Floats, noise: Floats) -> list[Floats]:
        """The inputs, and then the target."""
        return [*points.T, self.values(points) + self.spec.noise * noise]

    def in_range(self, shares: Floats) -> Floats:
        low, high = self.spec.range
        return low + (high - low) * shares

    def test_points(self) -> Floats:
        """Where averages are taken: midpoints for one input, fixed random points for several."""
        if len(self.inputs) == 1:
            return self.in_range((np.arange(_MIDPOINTS)[:, None] + 0.5) / _MIDPOINTS)
        return self.in_range(np.random.default_rng(0).random((_SCATTERED_POINTS, len(self.inputs))))

    def grid(self, rows: int, part: slice = slice(None)) -> Floats:
        """These rows of an even grid, on which the last input varies fastest."""
        count = len(self.inputs)
        side = max(round(rows ** (1 / count)), 1)
        if side**count != rows:
            raise UsageError(
                f"A grid over {count} inputs has the same number of points along each, so --rows "
                f"{rows} does not fit. Try --rows {max(side, 2) ** count}, or --sampling random."
            )
        steps = np.column_stack(np.unravel_index(np.arange(*part.indices(rows)), (side,) * count))
        return self.in_range(steps / max(side - self.spec.endpoint, 1))


def simulated_csv(spec: SimulateSpec, progress: Progress = no_progress) -> Iterator[bytes]:
    truth = Truth.of(spec)

    def formatted(block: tuple[Floats, Floats]) -> tuple[int, bytes]:
        return len(block[0]), csv_rows(list(map(number_cells, truth.columns(*block))))

    header, done = csv_line([*truth.inputs, "y"]), 0
    for rows, text in ordered_map(formatted, _draws(truth, spec.rows), spec.threads):
        yield text if done else header + text
        done += rows
        progress("Simulating", done, done / spec.rows)


def simulated_columns(spec: SimulateSpec) -> dict[str, Floats]:
    """The same rows, held in memory."""
    truth = Truth.of(spec)
    columns = np.hstack([truth.columns(*block) for block in _draws(truth, spec.rows)])
    return dict(zip([*truth.inputs, "y"], columns))


def _draws(truth: Truth, rows: int) -> Iterator[tuple[Floats, Floats]]:
    """The numbers of `rand(rows, inputs)` and then `randn(rows)`, a block of both at a time."""
    count = len(truth.inputs)
    step = max(_BLOCK_CELLS // (count + 1), 1)
    inputs, noise = np.random.RandomState(truth.spec.seed), np.random.RandomState(truth.spec.seed)
    is_grid = truth.spec.sampling == "grid"
    if not is_grid:
        for start in range(0, rows, step):
            noise.rand(min(step, rows - start), count)
    for start in range(0, rows, step):
        size = min(step, rows - start)
        part = slice(start, start + size)
        points = truth.grid(rows, part) if is_grid else truth.in_range(inputs.rand(size, count))
        yield points, noise.randn(size)
