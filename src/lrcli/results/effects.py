"""The absorbed effects of a fitted model."""

from collections.abc import Sequence
from dataclasses import dataclass

from lrcli.core.arrays import Floats
from lrcli.data.effects import Sets
from lrcli.results.level_index import LevelIndex


@dataclass(frozen=True)
class Effects:
    """Only the sum of a row's effects is determined, and only if the data connect its levels."""

    levels: Sequence[LevelIndex]
    values: Sequence[Floats]  # which add to the fit of the working columns
    sets: Sequence[Sets]
    mean: float  # of their sum, over the training rows
