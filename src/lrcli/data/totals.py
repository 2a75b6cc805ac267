"""Rows of totals: which rows may be, and which the numbers prove to be.

A label, or the lack of one, makes a row a suspect. It is left out only if its numbers are the sums
of other rows more exactly than chance explains. That exactness is counted in digits of *surprise*.
"""

import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache

import numpy as np
import pyarrow as pa

from lrcli.core.arrays import Floats, Ints, Mask
from lrcli.design.frame import LINE_BITS, Frame, joined
from lrcli.io import arrow
from lrcli.io.arrow import Array
from lrcli.io.cells.forms import shapes_of
from lrcli.io.source import Cells

PLAIN, BLANK, STATISTIC, TOTAL = range(4)  # what a cell of labels says of its row
MOST_COLUMNS = 40  # of numbers, which are plenty to tell by
_MOST_SUSPECTS = 5000  # past these, rows are judged only as families
_MOST_NESTING = 4
_FEW_LABELS = 1200
_ALWAYS_CHECKED_CELLS = 300_000
_MILLIONTHS = 1e6

_TOTALS = (
    "(?:sub-?)?total(?:s|e|i|t|es)?|totaal|totaux|sum|(?:zwischen|gesamt)?summe|(?:ins)?gesamt"
    "|(?:gesamt|teil)?ergebnis|somme|suma|soma|razem|итого|всего|[合总總小][计計]|all|overall"
    "|both|persons|world"
)
_STATISTICS = "average|avg|mean|median|min|max|minimum|maximum|count|sd|stdev|mittelwert|moyenne"
_JUST_STATISTIC = re.compile(
    rf"(?i)[ *]*(?:{_STATISTICS}|n|se|sem|cv|var|variance|range"
    "|(?:st|std|standard)[. ]*(?:dev|deviation|error)?)[ :*.]*"
)
_AT_AN_END = "[ *(]*(?:{0})(?:[ :(*,.].{{0,50}})?|.{{0,60}}[ (:_-](?:{0})[ :)*]*"
_PATTERNS = {
    STATISTIC: f"{_JUST_STATISTIC.pattern}|{_AT_AN_END.format(_STATISTICS)}",
    TOTAL: f"(?i){_AT_AN_END.format(_TOTALS)}",
}
# Quick to compile, for sifting many labels before the patterns are tried.
_MAY_MARK = (
    rf"{_JUST_STATISTIC.pattern}| *|(?:.*[ *(:_-])?(?:{_TOTALS}|{_STATISTICS})(?:[ :()*,.].*)?"
)
_JUST_TOTAL = re.compile(r"(?i)[ *]*(?:grand )?totals?[ :*]*")
_SURELY_TOTAL = re.compile(r"(?i)(?:.* |sub-?)?totals?[ :*]*|total \(.*")
_SURELY_SUMMARY = re.compile(rf"{_SURELY_TOTAL.pattern}|(?:.* )?(?:average|avg|mean):?")
_FEW_SUSPECTS = 50
_TRIED_OF_A_LABEL = 8
_MOST_HELD_CELLS = 2_000_000

Marks = dict[str, Ints]  # by column of labels, for those in which any row is marked
Family = tuple[str, int]  # the rows that one column marks in one way


@lru_cache(maxsize=1 << 14)
def _mark_of(label: str) -> int:
    kinds = (kind for kind, pattern in _PATTERNS.items() if re.fullmatch(pattern, label))
    return max(kinds, default=PLAIN if label.strip() else BLANK)


def _marks_in(column: Array, spared: frozenset[str]) -> Ints | None:
    if not pa.types.is_dictionary(column.type) and pa.types.is_primitive(column.type):
        return BLANK * arrow.to_numpy(column.is_null(), bool, False) if column.null_count else None
    is_coded = pa.types.is_dictionary(column.type) and not column.null_count
    labels = arrow.as_text(column.dictionary if is_coded else column)
    telling = np.ones(len(labels), bool)
    if len(labels) > _FEW_LABELS:
        shapes = shapes_of(labels).dictionary_encode()
        are_few = len(shapes.dictionary) <= _FEW_LABELS  # as those of identifiers are
        may_mark = (
            np.array(list(map(_mark_of, shapes.dictionary.to_pylist())), bool)
            if are_few
            else arrow.matching(shapes.dictionary, _MAY_MARK)
        )
        telling = may_mark[arrow.to_codes(shapes)]
    marks = np.zeros(len(labels), np.uint8)
    found = arrow.where(labels, telling).to_pylist()
    marks[telling] = [PLAIN if label.strip() in spared else _mark_of(label) for label in found]
    if not marks.any():
        return None
    return marks[arrow.to_codes(column)] if is_coded else marks


@dataclass(frozen=True)
class Totals:
    """Where to look for labels, and the rows found so far."""

    columns: tuple[str, ...] = ()
    spared: frozenset[str] = frozenset()  # labels that a saved model knows as levels
    places: frozenset[int] = frozenset()
    families: frozenset[Family] = frozenset()
    doubted: tuple[tuple[int, str], ...] = field(default=(), compare=False)  # kept, with labels

    def marks(self, cells: Cells) -> Marks:
        found = {
            n: _marks_in(cells.columns[n], self.spared) for n in self.columns if n in cells.columns
        }
        return {name: marks for name, marks in found.items() if marks is not None}

    def rows(self, cells: Cells, marks: Marks) -> Mask:
        is_totals = (
            np.isin(cells.places, list(self.places)) if self.places else np.zeros(len(cells), bool)
        )
        for name, kind in self.families:
            if name in marks:
                is_totals |= marks[name] == kind
        return is_totals


def _worded(marks: Marks, size: int) -> Mask:
    return np.max([np.zeros(size), *marks.values()], axis=0) > BLANK


def _families(marks: Marks, worded: Mask) -> Iterator[tuple[Family, Mask]]:
    for name, kinds in marks.items():
        for kind, rows in ((TOTAL, kinds == TOTAL), (BLANK, (kinds == BLANK) & ~worded)):
            if rows.any():
                yield (name, kind), rows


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
            worded = _worded(marks, len(frame))
            hints.worded_rows, hints.worded_sums = (
                int(worded.sum()),
                np.nansum(values[:, worded], 1),
            )
            hints.families = {
                key: np.nansum(values[:, rows], 1) for key, rows in _families(marks, worded)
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
        if cells <= _ALWAYS_CHECKED_CELLS or 0 < self.worded_rows <= _MOST_SUSPECTS:
            return True
        sums = np.sum(list(self.file_sums.values()), axis=0)
        plain = sums - self.worded_sums
        pairs = [(own, plain - own * (kind == BLANK)) for (_, kind), own in self.families.items()]
        extremes = np.where(sums > 0, highs, lows)
        pairs.append((extremes, sums - extremes))
        pairs += [(last, self.file_sums[file] - last) for file, last in self.last_rows.items()]
        with np.errstate(all="ignore"):
            ratios = np.array([own / others for own, others in pairs])
            times = np.clip(np.rint(ratios), 1, _MOST_NESTING)
            return bool(
                (2 * (np.abs(ratios - times) < 1e-3).sum(axis=1) >= max(len(sums), 1)).any()
            )


def _moments(values: Floats) -> Floats:
    """(3, columns, rows): each value's count, itself and its square, ready to be summed."""
    known = np.nan_to_num(values)
    return np.stack([~np.isnan(values), known, known * known])


@dataclass(frozen=True)
class _Suspect:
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
    suspects: list[_Suspect]  # the worded rows
    peaks: dict[int, tuple[Ints, Floats]]  # by file, the row that holds each column's largest value
    steps: Ints  # the largest that all of a column's values are multiples of, in millionths
    held: list[Frame] | None  # the unworded rows themselves, while they are few

    @staticmethod
    def of(frame: Frame, cells: Cells, marks: Marks) -> "Ledger | None":
        if not len(frame):
            return None
        values, worded = frame.values, _worded(marks, len(frame))
        moments = _moments(values)
        families = {key: moments[:, :, rows].sum(axis=2) for key, rows in _families(marks, worded)}
        moments[:, :, worded] = 0
        sizes = np.abs(moments[1])
        steps = np.gcd.reduce(
            np.rint(np.minimum(sizes, 1e12) * _MILLIONTHS).astype(np.int64), axis=1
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
            rows = start + np.flatnonzero(worded[start:end])[: _MOST_SUSPECTS + 1]
            running = moments[:, :, start:end].cumsum(axis=2) if len(rows) else moments
            for row in rows.tolist():
                name = max(marks, key=lambda name: marks[name][row])
                label, family = (
                    cells.columns[name][row].as_py().strip(),
                    (name, int(marks[name][row])),
                )
                own, above = values[:, row].copy(), running[:, :, row - start].copy()
                ledger.suspects.append(_Suspect(int(frame.places[row]), label, family, own, above))
        return ledger

    def merge(self, later: "Ledger") -> "Ledger":
        for suspect in later.suspects[: _MOST_SUSPECTS + 1 - len(self.suspects)]:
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


def _last_digit(values: Floats) -> Floats:
    """The worth of each value's last written digit, from 1 down to a millionth."""
    units = 10.0 ** -np.arange(7)[:, None]
    is_multiple = np.abs(values / units - np.rint(values / units)) < 1e-7
    return np.where(is_multiple, units, 1e-6).max(axis=0)


def _discounted(surprise: Floats, count: float) -> float:
    """Columns go together, so one that agrees says much of the next. More rows say more."""
    weight = 1 if count < 8 else 0.5
    return float(surprise.sum() - weight * surprise.max(initial=0) + np.log10(count))


def _towers(row: Floats, scope: Floats) -> bool:
    """Over all of the scope's rows. A step of a doubling series nearly sums them, but does not."""
    return bool((np.abs(row) > 2 * np.sqrt(scope[2])).any())


class _Search:
    """One round of judging a ledger's suspects."""

    def __init__(self, ledger: Ledger) -> None:
        self.ledger, self.steps = ledger, np.maximum(ledger.steps, 1) / _MILLIONTHS
        self.digits = _last_digit(self.steps)
        self.plain = np.sum(list(ledger.plain.values()), axis=0)
        self.suspects = ledger.suspects if len(ledger.suspects) <= _MOST_SUSPECTS else []
        values = np.array([suspect.values for suspect in self.suspects]).reshape(
            -1, len(self.steps)
        )
        self.moments = _moments(values).transpose(1, 0, 2)  # (suspects, 3, columns)
        self.files = np.array([suspect.file for suspect in self.suspects], int)
        self.are_statistics = np.array([s.family[1] == STATISTIC for s in self.suspects], bool)
        self.found = np.zeros(len(self.suspects), bool)
        self.are_anchors = self.found.copy()  # found without counting any other suspect as data

    def agreement(
        self, row: Floats, scope: Floats, of_means: bool = False, allows_slack: bool = True
    ) -> tuple[float, Floats]:
        """The share of the row's numbers that agree with the scope's, and the surprise of each."""
        counts, sums, squares = scope
        is_filled, means = ~np.isnan(row) & (counts > 0), sums / counts
        last_digits = np.minimum(_last_digit(row), self.digits * 10)
        rounding = np.minimum(last_digits, 1) / 2 + 1e-7 * np.abs(row)
        # A spreadsheet sums its cells before it rounds them for saving.
        is_sum = np.abs(row - sums) <= rounding + allows_slack * self.digits * np.sqrt(counts)
        is_mean = np.abs(row - means) <= rounding + (self.digits < 1) * self.digits / np.sqrt(
            counts
        )
        odds = np.abs(row) / np.maximum(2 * np.abs(row - sums), self.steps)
        if of_means:
            spreads = np.sqrt(np.maximum(squares / counts - means**2, 0))
            is_sum, odds = is_mean, spreads / np.maximum(2 * np.abs(row - means), last_digits)
        share = (is_filled & (is_sum | is_mean)).sum() / max(is_filled.sum(), 1)
        return share, np.log10(np.maximum(odds[is_filled & is_sum], 1))

    def with_others(self, scope: Floats, others: Mask) -> Iterator[Floats]:
        """The scope, then with those of these suspects that may yet be data."""
        yield scope
        others = others & ~self.found
        for rows in (others & ~self.are_statistics, others & self.are_statistics.any()):
            if rows.any():
                yield scope + self.moments[rows].sum(axis=0)

    def families(self) -> Iterator[Family]:
        """Subtotals that cover a table add up to its total, in whatever order they stand."""
        for family, own in self.ledger.families.items():
            members = np.array([suspect.family == family for suspect in self.suspects], bool)
            others = self.plain - own * (family[1] == BLANK)
            labels = (suspect.label for suspect in self.suspects if suspect.family == family)
            is_sure = all(map(_SURELY_TOTAL.fullmatch, labels))
            row = np.where(own[0] > 0, own[1], np.nan)
            for scope in self.with_others(others, ~members):
                for times in range(1, _MOST_NESTING + 1):
                    share, surprise = self.agreement(row, scope * times)
                    are_fewer = own[0].max() <= 0.6 * times * scope[0].max()
                    credit = (
                        surprise.sum() if is_sure else _discounted(surprise, scope[0].max()) - 1
                    )
                    if are_fewer and share >= 0.5 and credit >= 2.5:
                        self.found |= members
                        self.are_anchors |= members & (scope is others)
                        yield family

    def peaks(self) -> Iterator[int]:
        """With no label to go by, more must agree. A top standard may be the sum of the others."""
        for file, (places, rows) in self.ledger.peaks.items():
            for scope, others in (
                (self.ledger.plain[file], self.files == file),
                (self.plain, self.files >= 0),
            ):
                for whole in self.with_others(scope, others):
                    is_half = np.abs(2 * rows.diagonal() - whole[1]) <= 0.2 * np.abs(whole[1])
                    for at in np.flatnonzero(is_half & (whole[1] != 0)):
                        rest = whole - _moments(rows[:, at])
                        if self._needs_no_label(rows[:, at], rest):
                            yield int(places[at])

    def tiles(self) -> list[int]:
        """Rows that each sum the run beside them, from end to end, as in a pivot table."""
        if not self.ledger.held or not self.plain[0].any():
            return []
        frame = joined(self.ledger.held)
        size = len(frame)
        for step, top in itertools.product((1, -1), ([], [0], [size - 1])):
            rows = np.delete(np.arange(size), top)[::step]
            heads = self._heads_of_runs(np.nan_to_num(frame.values[:, rows]))
            sums = np.nansum(frame.values[:, rows[heads]], axis=1, keepdims=True)
            is_topped = np.allclose(np.nan_to_num(frame.values[:, top]), sums, rtol=1e-4)
            if len(heads) >= 2 and np.median(np.diff([*heads, len(rows)])) > 2 and is_topped:
                return frame.places[[*top, *rows[heads]]].tolist()
        return []

    def _heads_of_runs(self, values: Floats) -> list[int]:
        """Nothing, unless the rows are runs that each start with their sums."""
        rising = np.flatnonzero((values >= 0).all(axis=1))
        if not len(rising):
            return []
        guide = max(rising, key=lambda at: values[at].sum() / self.steps[at])
        running, head, heads, surprise = values[guide].cumsum(), 0, [], 0.0
        while head < len(running) - 1:
            wanted = running[head] + values[guide, head]
            after = min(
                max(int(np.searchsorted(running, wanted, "right")), head + 1), len(running) - 1
            )
            end = min((after - (after > head + 1), after), key=lambda at: abs(running[at] - wanted))
            share, digits = self.agreement(
                values[:, head], _moments(values[:, head + 1 : end + 1]).sum(axis=2)
            )
            if share <= 0.5 or not len(digits):
                return []
            heads.append(head)
            head, surprise = end + 1, surprise + digits.sum()
            # Small whole numbers sum to anything, and in a sorted column each row is like the next.
            if surprise < 2 * (len(heads) - 2) or head < 2.5 * (len(heads) - 4):
                return []
        return heads if head == len(running) and surprise >= max(8, 2 * len(heads)) else []

    def _needs_no_label(self, row: Floats, scope: Floats) -> bool:
        share, surprise = self.agreement(row, scope)
        count, (exact_share, exact) = scope[0].max(), self._exact_agreement(row, scope)
        if count >= 20 and _towers(row, scope):
            return share >= 0.5 and surprise.sum() >= 3 and (len(surprise) > 1 or len(row) == 1)
        # A response follows its standard, so the column that agrees best proves nothing.
        beyond_best = exact.sum() - exact.max(initial=0)
        return count >= 4 and exact_share > 0.5 and beyond_best >= (1 if count >= 10 else 2)

    def _exact_agreement(self, row: Floats, scope: Floats) -> tuple[float, Floats]:
        is_exact = np.abs(row - scope[1]) <= np.where(self.digits < 1, 1e-4 * np.abs(row), 0.5)
        steps = np.maximum(self.steps, 10 * (row % 10 == 0))  # a standard is a round number
        odds = np.abs(row[is_exact]) / steps[is_exact]
        return is_exact.sum() / max((~np.isnan(row)).sum(), 1), np.log10(np.maximum(odds, 1))

    def worded(self) -> None:
        """Each find makes the sums around it cleaner, so look until there are no more."""
        by_label = defaultdict(list)
        for at, suspect in enumerate(self.suspects):
            by_label[suspect.label.casefold()].append(at)
        # Excel's subtotals of other kinds end in a row such as Grand Max.
        endings = tuple(
            label[5:] for label in by_label if re.fullmatch(f"grand (?:{_STATISTICS})", label)
        )
        self.found[[rows[0] for label, rows in by_label.items() if label.endswith(endings)]] = True
        while True:
            before = self.found.sum()
            for rows in by_label.values():
                if not any(self.found[at] or self._sums_up(at) for at in rows[:_TRIED_OF_A_LABEL]):
                    continue
                agreeing = [at for at in rows if self.found[at] or self._sums_up(at)]
                # A label that mostly stands on ordinary rows is a level, and the rest is chance.
                self.found[agreeing] |= 2 * len(agreeing) > len(rows)
            if self.found.sum() == before:
                return

    def _sums_up(self, at: int) -> bool:
        suspect = self.suspects[at]
        in_file, others = self.ledger.plain[suspect.file], np.arange(len(self.suspects)) != at
        if len(self.suspects) > _FEW_SUSPECTS and not self._stands_out(suspect):
            return False
        wholes = [(in_file, others & (self.files == suspect.file)), (self.plain, others)]
        for is_run, scopes in ((False, wholes), (True, self._runs_beside(at))):
            for plain, rows in scopes:
                for scope in self.with_others(plain, rows):
                    if self._is_summary_of(suspect, scope, is_run):
                        self.are_anchors[at] = scope is plain
                        return True
        if _JUST_STATISTIC.fullmatch(suspect.label) and self._adjoins_an_anchor(at):
            self.are_anchors[at] = True
            return True
        is_closing = suspect.above[0].any() and not (in_file - suspect.above)[0].any()
        return bool(is_closing and _JUST_TOTAL.fullmatch(suspect.label))

    def _stands_out(self, suspect: _Suspect) -> bool:
        """Among thousands of titles with "All" in them, only these are worth the time."""
        above, in_file = suspect.above[0], self.ledger.plain[suspect.file]
        is_at_edge = not above.any() or (above == in_file[0]).all()
        is_large = (np.abs(suspect.values) > np.abs(in_file[1]) / 2).mean() >= 0.5
        return bool(is_at_edge or is_large or _SURELY_SUMMARY.fullmatch(suspect.label))

    def _is_summary_of(self, suspect: _Suspect, scope: Floats, is_run: bool) -> bool:
        """A sure label needs little surprise. A run is one of many tried, so it needs more."""
        is_sure, count = bool(_SURELY_SUMMARY.fullmatch(suspect.label)), scope[0].max()
        if suspect.family[1] == TOTAL:
            share, surprise = self.agreement(
                suspect.values, scope, allows_slack=is_sure or _towers(suspect.values, scope)
            )
            if is_sure and share == 1 and is_run and surprise.sum() >= 2:
                return True
            if is_sure and share >= 0.5 and count >= 3 and surprise.sum() >= (4 if is_run else 1):
                return True
            if share >= 0.5 and count >= 3 and _discounted(surprise, count) >= 3 + 2 * is_run:
                return True
        if not is_run and self._needs_no_label(suspect.values, scope):
            return True
        if is_run and not is_sure:
            return False
        share, surprise = self.agreement(suspect.values, scope, of_means=True)
        # Any row may happen to be typical, but a mean stands at an edge, or has digits to spare.
        above, in_file = suspect.above[0], self.ledger.plain[suspect.file][0]
        is_at_edge = is_run or not above.any() or (above == in_file).all()
        is_finer = ((_last_digit(suspect.values) < self.digits) & ~np.isnan(suspect.values)).any()
        credit = surprise.sum() - surprise.max(initial=0) / 2 + 1.5 * (int(is_at_edge) + is_finer)
        return bool(share == 1 and count >= 3 and credit >= 4.5 + is_run - 1.5 * is_sure)

    def _adjoins_an_anchor(self, at: int) -> bool:
        above, file = self.suspects[at].above, self.files[at]
        return any(
            self.found[other]
            and self.are_anchors[other]
            and self.files[other] == file
            and (self.suspects[other].above == above).all()
            for other in (at - 1, at + 1)
            if other in range(len(self.suspects))
        )

    def _runs_beside(self, at: int) -> Iterator[tuple[Floats, Mask]]:
        """The rows from this suspect to one of the nearest others, or to an end of its file."""
        suspect, everyone = self.suspects[at], np.arange(len(self.suspects))
        for direction, end in ((-1, 0 * suspect.above), (1, self.ledger.plain[suspect.file])):
            for other in range(at + direction, at + direction * (_MOST_NESTING + 1), direction):
                is_past_end = (
                    other not in range(len(self.files)) or self.files[other] != suspect.file
                )
                edge = end if is_past_end else self.suspects[other].above
                between = (everyone > min(at, other)) & (everyone < max(at, other))
                yield (edge - suspect.above) * direction, between
                if is_past_end:
                    break


def with_finds(totals: Totals, ledger: Ledger) -> tuple[Totals, bool]:
    """The totals with those that the ledger proves, and whether a new ledger may prove more."""
    search = _Search(ledger)
    with np.errstate(all="ignore"):
        families = set(search.families())
        is_muddled = any(kind == BLANK for _, kind in families)
        search.worded()
        peaks = set() if is_muddled else set(search.tiles()) or set(search.peaks())
    places = {suspect.place for suspect, found in zip(search.suspects, search.found) if found}
    kept = [
        suspect
        for suspect in ledger.suspects
        if suspect.place not in places and suspect.family not in families
    ]
    found = replace(
        totals,
        places=totals.places | places | peaks,
        families=totals.families | families,
        doubted=tuple(_doubted(kept, ledger.plain, bool(places or totals.places))),
    )
    return found, bool(kept and (is_muddled or peaks))


def _doubted(
    kept: Sequence[_Suspect], plain: Mapping[int, Floats], has_summaries: bool
) -> Iterator[tuple[int, str]]:
    """The first row with each label that all but says that it is no data."""
    counts, seen = Counter(suspect.label for suspect in kept), set()
    for suspect in kept:
        label, is_closing = suspect.label, not (plain[suspect.file] - suspect.above)[0].any()
        is_statistic = counts[label] == 1 and len(label) > 1 and _JUST_STATISTIC.fullmatch(label)
        is_likely = (is_statistic and (is_closing or has_summaries)) or _SURELY_TOTAL.fullmatch(
            label
        )
        if is_likely and label not in seen:
            seen.add(label)
            yield suspect.place, label
