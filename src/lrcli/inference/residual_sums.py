"""One pass over the residuals, which gathers all that the checks need."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lrcli.core.arrays import Floats, Ints, mixed
from lrcli.core.influence import Influence
from lrcli.data.groups import ByGroup, factorised
from lrcli.data.rows import Rows
from lrcli.data.runner import merged
from lrcli.data.smoother import Smoother
from lrcli.data.suspects import Suspects
from lrcli.design.arithmetic import evaluate
from lrcli.design.design import Design
from lrcli.design.frame import Frame

_MOST_SETTINGS = 200_000  # distinct inputs, past which their repeats are not counted


@dataclass
class Serial:
    """Sums over neighbours in the table's order."""

    steps: Floats  # squared differences of the residuals and the columns; falls and rises of y
    first: Floats  # the columns, residual and target of the row at each end
    last: Floats

    @staticmethod
    def of(columns: Floats, residuals: Floats, target: Floats) -> "Serial":
        own, rises = np.diff(residuals), np.diff(target)
        ends = [np.r_[columns[:, at], residuals[at], target[at]] for at in (0, -1)]
        inner = np.einsum("ij,ij->", columns, columns) - np.einsum(
            "ij,ij->", columns[:, 1:], columns[:, :-1]
        )
        of_columns = 2 * inner - sum(end[:-2] @ end[:-2] for end in ends)
        return Serial(
            np.array([own @ own, of_columns, (rises < 0).sum(), (rises > 0).sum()]), *ends
        )

    def merge(self, later: "Serial") -> "Serial":
        pair = np.column_stack([self.last, later.first])
        seam = Serial.of(pair[:-2], pair[-2], pair[-1])
        return Serial(self.steps + seam.steps + later.steps, self.first, later.last)


@dataclass
class ResidualSums:
    spreads: Floats  # cross-products of ones, the fitted value, and two measures of a row's spread
    spreads_by_column: Floats  # of the unweighted columns with those four
    columns: Floats | None  # of the unweighted columns, if there are weights
    tilted: Floats  # the squared residuals under each variance exp(tilt × fit)
    bends: Floats  # of the added columns and the residual
    bends_by_column: Floats
    serial: Serial
    repeats: ByGroup | None  # the weight, and weighted residuals, at each setting of the inputs
    suspects: Suspects

    def merge(self, later: "ResidualSums") -> "ResidualSums":
        repeats = self.repeats and later.repeats and self.repeats.merge(later.repeats)
        return ResidualSums(
            self.spreads + later.spreads,
            self.spreads_by_column + later.spreads_by_column,
            None if self.columns is None else self.columns + later.columns,
            self.tilted + later.tilted,
            self.bends + later.bends,
            self.bends_by_column + later.bends_by_column,
            self.serial.merge(later.serial),
            repeats if repeats and len(repeats.ids) <= _MOST_SETTINGS else None,
            self.suspects.merge(later.suspects),
        )


@dataclass(frozen=True)
class ResidualPass:
    smoother: Smoother
    rss: float
    df: int
    fitted_centre: float
    fitted_size: float
    bent: Sequence[tuple[str, float, float]]  # expressions to square, with their centres and sizes
    counts_repeats: bool
    tilts: Floats

    def of_block(self, rows: Rows) -> ResidualSums | None:
        return merged(map(self._of_rows, rows.slices(len(self.smoother.working) + 4)))

    def _of_rows(self, rows: Rows) -> ResidualSums:
        design = self.smoother.design
        roots = np.sqrt(rows.weights_or_ones)
        columns, residuals = self.smoother.whitened(rows)
        target = evaluate(design.target, rows.frame)
        leverages = np.einsum("ij,ij->j", columns, columns)
        influence = Influence.of(residuals, leverages, self.rss, self.df, len(columns))
        scaled = residuals / np.sqrt(self.rss / self.df)
        fitted = (target - residuals / roots - self.fitted_centre) / self.fitted_size
        # A row that has no residual of its own counts as an ordinary one.
        sizes = np.nan_to_num(np.sqrt(np.abs(influence.standardised)), nan=0.82)
        spreads = np.array([np.ones(len(rows)), fitted, scaled**2, sizes])
        unweighted = columns if rows.weights is None else columns / roots
        bends = np.empty((len(self.bent) + 3, len(rows)))
        bends[0], bends[1], bends[-1] = fitted * fitted, fitted * fitted * fitted, scaled / roots
        for bend, (text, centre, size) in zip(bends[2:], self.bent):
            np.square((evaluate(text, rows.frame) - centre) / size, out=bend)
        if rows.weights is not None:
            bends *= roots
        scores = np.nan_to_num([influence.cooks_d, np.abs(influence.standardised), leverages])
        return ResidualSums(
            np.dot(spreads, spreads.T),
            np.dot(unweighted, spreads.T),
            None if rows.weights is None else np.dot(unweighted, unweighted.T),
            np.exp(np.outer(-self.tilts, fitted.clip(-9, 9))) @ sizes**4,
            np.dot(bends, bends.T),
            np.dot(columns, bends.T),
            Serial.of(columns, scaled, target),
            self._repeats(rows, scaled * roots) if self.counts_repeats else None,
            Suspects.of(rows, scores),
        )

    def _repeats(self, rows: Rows, weighted: Floats) -> ByGroup:
        ids = setting_ids(self.smoother.design, rows.frame)
        codes, firsts = factorised(ids)
        return ByGroup(
            ids[firsts], [np.bincount(codes, own) for own in (rows.weights_or_ones, weighted)]
        )


def setting_ids(design: Design, frame: Frame) -> Ints:
    """The same for rows whose inputs are the same."""
    ids: Ints = np.zeros(len(frame), np.int64)
    own: Ints
    for variable in design.features:
        if variable.is_numeric:
            own = (frame.number(variable.name) + 0.0).view(np.int64)
        else:
            own = frame.categories[variable.name].positions_in(variable.levels)
        ids = mixed(ids, 0).view(np.int64) + own
    return ids
