"""Finding new rows among the saved levels of some columns, which may be millions."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from lrcli.core.arrays import Ints
from lrcli.core.id_index import IdIndex
from lrcli.data.groups import combined_ids, identities_of
from lrcli.design.frame import Frame
from lrcli.io import arrow
from lrcli.io.arrow import Array
from lrcli.io.cells import identities


@dataclass(frozen=True)
class LevelIndex:
    labels: Mapping[str, Array]  # for each column, every level's number or text
    _indexes: dict[tuple[bool, ...], IdIndex] = field(default_factory=dict, repr=False)

    def codes(self, frame: Frame) -> Ints:
        """Each row's level, or -1. The labels are taken as the new table reads its columns."""
        own = [identities_of(frame, name) for name in self.labels]
        are_numbers = tuple(each.are_numbers for each in own)
        if are_numbers not in self._indexes:
            ids = combined_ids(list(map(_ids, self.labels.values(), are_numbers)))
            # A level that no number spells, or that shares its number, matches no row.
            distinct, counts = np.unique(ids, return_counts=True)
            ids = np.where(np.isin(ids, distinct[counts > 1]), 0, ids)
            self._indexes[are_numbers] = IdIndex(np.where(ids == 0, -1 - np.arange(len(ids)), ids))
        return self._indexes[are_numbers].codes(combined_ids([each.numbers for each in own]))


def _ids(labels: Array, are_numbers: bool) -> Ints:
    if not are_numbers:
        return identities.of_text(arrow.as_text(labels), ()).numbers
    if not arrow.is_numeric(labels.type):
        is_number = arrow.matching(labels, r"-?\d+(\.\d+)?(e[-+]?\d+)?")
        labels = labels.take(arrow.from_numpy(np.arange(len(labels)), is_number))
    return identities.of_numbers(arrow.to_floats(labels)).numbers
