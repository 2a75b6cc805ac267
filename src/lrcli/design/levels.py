"""When two spellings are one level of a category, and the order of levels."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from lrcli.core.arrays import Ints

MISSING_LEVEL = "(missing)"
UNNAMED_LEVEL = "\0"  # stands for all those that no comparison names
_WORDS = re.compile(r"[^\W\d_]{3,}|(?=.*[^\W\d_]{3})[^\W\d_]+(?:[ '_-][^\W\d_]+)+|no")
_WHOLE_WITH_POINT = re.compile(r"(-?[0-9]+)[.,]00?")
_MOMENT = re.compile(r"(\d{4}-\d\d-\d\d)(?: 00:00:00(?:\.0+)?|( \d\d:\d\d:\d\d)\.0+)")
_NUMBER = re.compile(r"[-+]?[0-9]+(?:\.[0-9]+)?")


@lru_cache(maxsize=1 << 16)
def tidy_level(cell: str) -> str:
    """The cell as it is shown: without outer spaces, 4.0 as 4, and a date without its midnight."""
    text = unicodedata.normalize("NFC", cell).strip()
    padded = _WHOLE_WITH_POINT.fullmatch(text) or _MOMENT.fullmatch(text)
    return "".join(padded.groups("")) if padded else text


@lru_cache(maxsize=1 << 16)
def level_key(spelling: str) -> str:
    """What the spellings of one level share. Short codes such as AA and Aa keep their case."""
    text = unicodedata.normalize("NFKC", tidy_level(spelling))
    lower = text.lower()
    usual_case = text in (lower.upper(), lower.title(), lower.capitalize())
    return lower if usual_case and _WORDS.fullmatch(lower) else text


def is_numeral(level: str) -> bool:
    return bool(_NUMBER.fullmatch(level))


def sorted_levels(levels: Iterable[str], chosen: Sequence[str] = ()) -> list[str]:
    """In the chosen order; else numbers by value, then text regardless of case.

    The first is the reference.
    """
    ranks = {level_key(level): at for at, level in enumerate(chosen)}

    def order(level: str) -> tuple[bool, int, float, str, str]:
        value = float(level) if is_numeral(level) else np.inf
        rank = ranks.get(level_key(level), len(chosen))
        return level == MISSING_LEVEL, rank, value, level.casefold(), level

    return sorted(levels, key=order)


def spellings_by_level(counts: Counter[str]) -> dict[str, list[str]]:
    """Each level under its commonest spelling, with all of its spellings."""
    groups = defaultdict(list)
    for spelling in sorted(counts, key=lambda text: (-counts[text], text.isupper(), text)):
        groups[level_key(spelling)].append(spelling)
    return {spellings[0]: spellings for spellings in groups.values()}


@dataclass(frozen=True)
class Levels:
    """One block of a category."""

    codes: Ints  # into `spellings`, or -1 for a missing cell
    spellings: Sequence[str]

    def by_key(self) -> tuple[Ints, list[str]]:
        """Codes into the sorted keys of the levels. No cell may be missing."""
        keys = [level_key(spelling) for spelling in self.spellings]
        positions = {key: at for at, key in enumerate(sorted(set(keys)))}
        return np.array([positions[key] for key in keys], int).take(self.codes), list(positions)

    def positions_in(self, levels: Sequence[str]) -> Ints:
        """Where each cell stands among these levels; -1 if it is missing or not one of them."""
        positions = {level_key(level): at for at, level in enumerate(levels)}
        found = [positions.get(level_key(spelling), -1) for spelling in self.spellings]
        return np.array([*found, -1]).take(self.codes)

    def in_use(self) -> set[str]:
        """The keys of the levels that some cell has."""
        return {
            level_key(self.spellings[code])
            for code in np.flatnonzero(np.bincount(self.codes + 1)[1:]).tolist()
        }

    def counts(self) -> Counter[str]:
        counts: Counter[str] = Counter()
        tally = np.bincount(self.codes, minlength=len(self.spellings)).tolist()
        for spelling, count in zip(self.spellings, tally):
            if count:
                counts[spelling] += count
        return counts
