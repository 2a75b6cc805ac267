"""What passes sum of the suspects and the other rows: cheap hints, and the full ledger."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from lrcli.core.arrays import Floats, Ints
from lrcli.data.totals.labels import BLANK, Family, Marks, families_in, has_word
from lrcli.design.frame import LINE_BITS, Frame
from lrcli.io.source import Cells

MOST_COLUMNS = 40  # of numbers, which are plenty to tell by
MOST_SUSPECTS = 5000  # past these, rows are judged only as families
MOST_NESTING = 4
_ALWAYS_CHECKED_CELLS = 300_000
MILLIONTHS = 1e6
_MOST_HELD_CELLS = 2_000_000


def _file_runs(frame: Frame) -> tuple[list[int], Ints]:
    """The files in a frame, and the row at which each starts."""
    files = frame.places >> LINE_BITS
    starts = (
        np.flatnonzero(np.diff(files, prepend=-1)) if files[0] != files[-1] else np.zeros(1, int)
    )
    return files[starts].tolist(), starts


def _add(own: dict[Family, Floats] | dict[int, Floats], later: Mapping) -> None:  # type: ignore[type-arg]
    for key, sums in later.items():
        own[key] = own[key] + sums if key in own else sums  # type: ignore[index]


@dataclass
class Hints:
    """What any pass can note at next to no cost, to tell whether a search is worth a pass."""

    worded_rows: int = 0
    worded_sums: Floats | float = 0.0
    families: dict[Family, Floats] = field(default_factory=dict)
    file_sums: dict[int, Floats] = field(default_factory=dict)
    last_rows: dict[int, Floats] = field(default_factory=dict)

    @staticmethod
    def of(frame: Frame, marks: Marks) -> "Hints":
        hints, values = Hints(), frame.values
        if not len(frame):
            return hints
        if marks:
            worded = has_word(marks, len(frame))
            hints.worded_rows = int(worded.sum())
            hints.worded_sums = np.nansum(values[:, worded], 1)
            hints.families = {
                key: np.nansum(values[:, rows], 1) for key, rows in families_in(marks, worded)
            }
        files, starts = _file_runs(frame)
        sums = frame.ranges.sums[:, None]
        if len(files) > 1:
            sums = np.add.reduceat(np.nan_to_num(values), starts, axis=1)
        hints.file_sums = dict(zip(files, sums.T))
        hints.last_rows = dict(zip(files, values[:, np.append(starts[1:], len(frame)) - 1].T))
        return hints

    def merge(self, later: "Hints") -> "Hints":
        self.worded_rows += later.worded_rows
        self.worded_sums = self.worded_sums + later.worded_sums
        _add(self.families, later.families)
        _add(self.file_sums, later.file_sums)
        self.last_rows |= later.last_rows
        return self

    def suggest_totals(self, cells: int, lows: Floats, highs: Floats) -> bool:
        if cells <= _ALWAYS_CHECKED_CELLS or 0 < self.worded_rows <= MOST_SUSPECTS:
            return True
        sums = np.sum(list(self.file_sums.values()), axis=0)
        plain = sums - self.worded_sums
        pairs = [(own, plain - own * (kind == BLANK)) for (_, kind), own in self.families.items()]
        extremes = np.where(sums > 0, highs, lows)
        pairs.append((extremes, sums - extremes))
        pairs += [(last, self.file_sums[file] - last) for file, last in self.last_rows.items()]
        with np.errstate(all="ignore"):
            ratios = np.array([own / others for own, others in pairs])
            times = np.clip(np.rint(ratios), 1, MOST_NESTING)
            return bool(
                (2 * (np.abs(ratios - times) < 1e-3).sum(axis=1) >= max(len(sums), 1)).any()
            )


def power_sums(values: Floats) -> Floats:
    """(3, columns, rows): each value's count, itself and its square, ready to be summed."""
    known = np.nan_to_num(values)
    return np.stack([~np.isnan(values), known, known * known])


@dataclass(frozen=True)
class Suspect:
    place: int
    label: str
    family: Family
    values: Floats
    above: Floats  # the moments of its file's unworded rows up to here

    @property
    def file(self) -> int:
        return self.place >> LINE_BITS


@dataclass
class Ledger:
    """All that the search needs, from one pass over the labels and the numbers."""

    plain: dict[int, Floats]  # the moments of the unworded rows, by file
    families: dict[Family, Floats]
    suspects: list[Suspect]  # the worded rows
    peaks: dict[int, tuple[Ints, Floats]]  # by file, the row that holds each column's largest value
    steps: Ints  # the largest that all of a column's values are multiples of, in millionths
    held: list[Frame] | None  # the unworded rows themselves, while they are few

    @staticmethod
    def of(frame: Frame, cells: Cells, marks: Marks) -> "Ledger | None":
        if not len(frame):
            return None
        values = frame.values
        worded = has_word(marks, len(frame))
        moments = power_sums(values)
        families = {
            key: moments[:, :, rows].sum(axis=2) for key, rows in families_in(marks, worded)
        }
        moments[:, :, worded] = 0
        sizes = np.abs(moments[1])
        steps = np.gcd.reduce(
            np.rint(np.minimum(sizes, 1e12) * MILLIONTHS).astype(np.int64), axis=1
        )
        ledger = Ledger({}, families, [], {}, steps, [frame.where(~worded)])
        files, starts = _file_runs(frame)
        for file, start, end in zip(files, starts, [*starts[1:], len(frame)]):
            ledger.plain[file] = moments[:, :, start:end].sum(axis=2)
            peaks = start + sizes[:, start:end].argmax(axis=1)
            ledger.peaks[file] = (
                frame.places[peaks],
                np.where(worded[peaks], np.nan, values[:, peaks]),
            )
            rows = start + np.flatnonzero(worded[start:end])[: MOST_SUSPECTS + 1]
            running = moments[:, :, start:end].cumsum(axis=2) if len(rows) else moments
            for row in rows.tolist():
                name = max(marks, key=lambda name: marks[name][row])
                label = cells.columns[name][row].as_py().strip()
                family = (name, int(marks[name][row]))
                own, above = values[:, row].copy(), running[:, :, row - start].copy()
                ledger.suspects.append(Suspect(int(frame.places[row]), label, family, own, above))
        return ledger

    def merge(self, later: "Ledger") -> "Ledger":
        for suspect in later.suspects[: MOST_SUSPECTS + 1 - len(self.suspects)]:
            self.suspects.append(
                replace(suspect, above=suspect.above + self.plain.get(suspect.file, 0))
            )
        _add(self.plain, later.plain)
        _add(self.families, later.families)
        for file, (places, rows) in later.peaks.items():
            own_places, own_rows = self.peaks.get(file, (places, rows))
            wins = np.nan_to_num(np.abs(rows.diagonal())) > np.nan_to_num(
                np.abs(own_rows.diagonal())
            )
            self.peaks[file] = np.where(wins, places, own_places), np.where(wins, rows, own_rows)
        self.steps = np.gcd(self.steps, later.steps)
        held = self.held and later.held and self.held + later.held
        self.held = (
            held if sum(frame.values.size for frame in held or ()) <= _MOST_HELD_CELLS else None
        )
        return self
