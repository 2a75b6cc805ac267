"""A fit that is linear in y, applied to rows: their residuals and leverages."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lrcli.core.arrays import Floats, Mask
from lrcli.core.sandwich import left_out_residuals
from lrcli.data.groups import level_codes
from lrcli.data.rows import Rows
from lrcli.design.arithmetic import evaluate
from lrcli.design.design import Design


@dataclass(frozen=True)
class Smoother:
    design: Design
    working: Floats
    factor: Floats  # B, with leverage w‖Bᵀφ‖²
    of_target: bool = True  # else `working` itself makes a residual, from one of the columns
    offsets: Sequence[Floats] = ()  # for each absorbed effect, what its levels take from both

    def whitened(self, rows: Rows) -> tuple[Floats, Floats]:
        """The rows' Bᵀφ, (k, n), and residuals, both times the root of the weight."""
        design = self.design
        matrix = design.encoder.encode(rows.frame)
        both = matrix.combined(design.positions, np.column_stack([self.factor, self.working]))
        centre = design.centres[design.target] if self.offsets else 0.0
        both[-1] = (evaluate(design.target, rows.frame) - centre) * self.of_target - both[-1]
        for at, offsets in enumerate(self.offsets):
            both -= offsets.take(level_codes(rows.frame, at), axis=1)
        if rows.weights is not None:
            both *= np.sqrt(rows.weights)
        return both[:-1], both[-1]

    def left_out(self, rows: Rows) -> tuple[Floats, Mask]:
        columns, residuals = self.whitened(rows)
        return left_out_residuals(residuals, np.einsum("ij,ij->j", columns, columns))
