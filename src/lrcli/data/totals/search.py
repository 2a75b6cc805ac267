"""Which suspects the numbers prove to be totals.

A row is left out only if its numbers are the sums of other rows more exactly than chance explains.
That exactness is counted in digits of *surprise*.
"""

import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from lrcli.core.arrays import Floats, Mask
from lrcli.data.totals.labels import (
    BLANK,
    JUST_STATISTIC,
    JUST_TOTAL,
    STATISTIC,
    STATISTICS,
    SURELY_SUMMARY,
    SURELY_TOTAL,
    TOTAL,
    Family,
    Totals,
)
from lrcli.data.totals.ledger import (
    MILLIONTHS,
    MOST_NESTING,
    MOST_SUSPECTS,
    Ledger,
    Suspect,
    power_sums,
)
from lrcli.design.frame import joined

_FEW_SUSPECTS = 50
_TRIED_OF_A_LABEL = 8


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
        self.ledger, self.steps = ledger, np.maximum(ledger.steps, 1) / MILLIONTHS
        self.digits = _last_digit(self.steps)
        self.plain = np.sum(list(ledger.plain.values()), axis=0)
        self.suspects = ledger.suspects if len(ledger.suspects) <= MOST_SUSPECTS else []
        values = np.array([suspect.values for suspect in self.suspects]).reshape(
            -1, len(self.steps)
        )
        self.moments = power_sums(values).transpose(1, 0, 2)  # (suspects, 3, columns)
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
            is_sum = is_mean
            odds = spreads / np.maximum(2 * np.abs(row - means), last_digits)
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
            is_sure = all(map(SURELY_TOTAL.fullmatch, labels))
            row = np.where(own[0] > 0, own[1], np.nan)
            for scope in self.with_others(others, ~members):
                for times in range(1, MOST_NESTING + 1):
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
                        rest = whole - power_sums(rows[:, at])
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
        running = values[guide].cumsum()
        head = 0
        heads = []
        surprise = 0.0
        while head < len(running) - 1:
            wanted = running[head] + values[guide, head]
            after = min(
                max(int(np.searchsorted(running, wanted, "right")), head + 1), len(running) - 1
            )
            end = min((after - (after > head + 1), after), key=lambda at: abs(running[at] - wanted))
            share, digits = self.agreement(
                values[:, head], power_sums(values[:, head + 1 : end + 1]).sum(axis=2)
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
        count = scope[0].max()
        exact_share, exact = self._exact_agreement(row, scope)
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
            label[5:] for label in by_label if re.fullmatch(f"grand (?:{STATISTICS})", label)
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
        in_file = self.ledger.plain[suspect.file]
        others = np.arange(len(self.suspects)) != at
        if len(self.suspects) > _FEW_SUSPECTS and not self._stands_out(suspect):
            return False
        wholes = [(in_file, others & (self.files == suspect.file)), (self.plain, others)]
        for is_run, scopes in ((False, wholes), (True, self._runs_beside(at))):
            for plain, rows in scopes:
                for scope in self.with_others(plain, rows):
                    if self._is_summary_of(suspect, scope, is_run):
                        self.are_anchors[at] = scope is plain
                        return True
        if JUST_STATISTIC.fullmatch(suspect.label) and self._adjoins_an_anchor(at):
            self.are_anchors[at] = True
            return True
        is_closing = suspect.above[0].any() and not (in_file - suspect.above)[0].any()
        return bool(is_closing and JUST_TOTAL.fullmatch(suspect.label))

    def _stands_out(self, suspect: Suspect) -> bool:
        """Among thousands of titles with "All" in them, only these are worth the time."""
        above, in_file = suspect.above[0], self.ledger.plain[suspect.file]
        is_at_edge = not above.any() or (above == in_file[0]).all()
        is_large = (np.abs(suspect.values) > np.abs(in_file[1]) / 2).mean() >= 0.5
        return bool(is_at_edge or is_large or SURELY_SUMMARY.fullmatch(suspect.label))

    def _is_summary_of(self, suspect: Suspect, scope: Floats, is_run: bool) -> bool:
        """A sure label needs little surprise. A run is one of many tried, so it needs more."""
        is_sure = bool(SURELY_SUMMARY.fullmatch(suspect.label))
        count = scope[0].max()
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
        above = suspect.above[0]
        in_file = self.ledger.plain[suspect.file][0]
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
        suspect = self.suspects[at]
        everyone = np.arange(len(self.suspects))
        for direction, end in ((-1, 0 * suspect.above), (1, self.ledger.plain[suspect.file])):
            for other in range(at + direction, at + direction * (MOST_NESTING + 1), direction):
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
    kept: Sequence[Suspect], plain: Mapping[int, Floats], has_summaries: bool
) -> Iterator[tuple[int, str]]:
    """The first row with each label that all but says that it is no data."""
    counts = Counter(suspect.label for suspect in kept)
    seen = set()
    for suspect in kept:
        label = suspect.label
        is_closing = not (plain[suspect.file] - suspect.above)[0].any()
        is_statistic = counts[label] == 1 and len(label) > 1 and JUST_STATISTIC.fullmatch(label)
        is_likely = (is_statistic and (is_closing or has_summaries)) or SURELY_TOTAL.fullmatch(
            label
        )
        if is_likely and label not in seen:
            seen.add(label)
            yield suspect.place, label
