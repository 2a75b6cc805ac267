"""Scaled columns, on which penalties and descent act. Leading axes may hold many data sets."""

from dataclasses import dataclass
from typing import Literal, Protocol

import numpy as np

from lrcli.core.arrays import Floats, Mask


@dataclass(frozen=True)
class Scaling:
    """Scaled columns are (raw - shift) / spread. The intercept, if any, is left as it is."""

    shift: Floats
    spread: Floats

    def to_raw(self, scaled: Floats) -> Floats:
        raw = (scaled.T / self.spread).T
        raw[0] -= self.shift @ raw
        return raw

    def to_scaled(self, raw: Floats) -> Floats:
        """Of (p,) or (p, k) coefficients, for each data set if there are several."""
        columns = raw.reshape(len(raw), -1)
        scaled = self.spread[..., None] * columns
        scaled[..., 0, :] += self.shift @ columns
        return scaled.reshape(*self.spread.shape[:-1], *raw.shape)


class RawColumns(Protocol):
    @property
    def intercept(self) -> bool: ...
    @property
    def bounded(self) -> Mask: ...
    @property
    def means(self) -> Floats: ...
    @property
    def deviations(self) -> Floats: ...
    @property
    def extremes(self) -> Floats | None: ...


@dataclass(frozen=True)
class ScaleRule:
    kind: Literal["none", "minmax", "standard"]
    # A bump that the data barely touch has next to no spread, and scaling would free it.
    spares_bounded: bool = False

    def of(self, columns: RawColumns) -> Scaling:
        shift = np.zeros_like(columns.means)
        spread = np.ones_like(columns.means)
        if self.kind == "standard":
            shift = columns.means.copy()
            spread = columns.deviations
        elif self.kind == "minmax":
            assert columns.extremes is not None
            shift = columns.extremes[0].copy()
            spread = columns.extremes[1] - columns.extremes[0]
        # Without an intercept to absorb it, a shift would change the model.
        shift[..., : 1 if columns.intercept else None] = 0
        is_scaled = (spread > 0) & ~(columns.bounded & self.spares_bounded)
        return Scaling(shift, np.where(is_scaled, spread, 1.0))
