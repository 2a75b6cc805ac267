"""What each column holds, summed block by block."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from lrcli import limits
from lrcli.core.arrays import Floats
from lrcli.data.rows import Rows
from lrcli.design.frame import Ranges


@dataclass
class Summary:
    rows: int
    ranges: Ranges
    squares: Floats  # of each numeric column, about its mean
    unread: dict[str, tuple[int, int]]  # the count of a column's bad cells, and the first's place
    present: Counter[str]  # cells of each column of text
    levels: dict[str, Counter[str]]  # until there are more than the limit

    @staticmethod
    def of(rows: Rows) -> "Summary":
        frame, ranges = rows.frame, rows.frame.ranges
        centred = frame.values - _means(ranges)[:, None]
        for at in np.flatnonzero(ranges.counts < len(frame)):
            np.nan_to_num(centred[at], copy=False)
        unread = {
            n: (int(bad.sum()), int(frame.places[bad.argmax()])) for n, bad in frame.unread.items()
        }
        present, levels = Counter[str](), {}
        for name, column in frame.categories.items():
            counts = np.bincount(column.codes + 1, minlength=len(column.spellings) + 1)[1:].tolist()
            present[name] = sum(counts)
            levels[name] = Counter[str]()
            for spelling, count in zip(column.spellings, counts):
                levels[name][spelling] += count
        squares = np.einsum("ij,ij->i", centred, centred)
        return Summary(len(frame), ranges, squares, unread, present, levels)

    def merge(self, later: "Summary") -> "Summary":
        own, more = self.ranges.counts, later.ranges.counts
        between = (
            (_means(self.ranges) - _means(later.ranges)) ** 2
            * own
            * more
            / np.maximum(own + more, 1)
        )
        self.squares = self.squares + later.squares + between
        self.rows, self.ranges = self.rows + later.rows, self.ranges.merge(later.ranges)
        for name, (count, place) in later.unread.items():
            earlier, place = self.unread.get(name, (0, place))
            self.unread[name] = earlier + count, place
        self.present.update(later.present)
        for name, counts in self.levels.items():
            counts.update(later.levels[name] if len(counts) <= limits.LEVELS else ())
        return self


def _means(ranges: Ranges) -> Floats:
    return np.clip(
        ranges.sums / np.maximum(ranges.counts, 1), *np.nan_to_num(np.sort(ranges[:2], axis=0))
    )
