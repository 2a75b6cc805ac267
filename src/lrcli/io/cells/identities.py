"""A 64-bit number for each cell, the same in every block, for levels too many to list."""

from collections.abc import Collection

import numpy as np

from lrcli.core.arrays import Floats, Ints, mixed
from lrcli.design.frame import Identities
from lrcli.design.levels import level_key, tidy_level
from lrcli.io import arrow
from lrcli.io.arrow import Array
from lrcli.io.cells.numbers import MISSING_MARKS

_MULTIPLIERS = mixed(np.arange(1024), 0) | np.uint64(1)  # one for each place in a cell
# Summed over a cell, these count its digits and, far above them, its bytes of other spellings.
_VARIABLE = 1 << 32
_BYTE_WORTHS = np.full(256, _VARIABLE, np.uint64)
_BYTE_WORTHS[[code for code in range(33, 127) if chr(code) not in ".,#"]] = 0
_BYTE_WORTHS[ord("0") : ord("9") + 1] = 1


def of_numbers(values: Floats) -> Identities:
    return Identities(
        np.where(np.isnan(values), 0, (values + 0.0).view(np.int64) + 1), frozenset(), True
    )


def as_numbers(numbers: Ints) -> Floats:
    return (numbers - 1).view(np.float64)


def of_text(strings: Array, gaps: Collection[str]) -> Identities:
    """Spellings of one level get one number. An identifier with a digit has only one."""
    codes = np.frombuffer(arrow.text_bytes(strings), np.uint8)
    offsets = arrow.text_offsets(strings)
    worths = _sums(_BYTE_WORTHS.take(codes), offsets)
    is_own_key = (worths > 0) & (worths < _VARIABLE)
    numbers, spellings = _hashes(strings), frozenset[str]()
    if numbered_gaps := [gap for gap in gaps if gap not in MISSING_MARKS]:
        numbers[np.isin(numbers, _hashes(arrow.from_strings(numbered_gaps)))] = 0
    if not is_own_key.all():
        others = arrow.where(strings, ~is_own_key).dictionary_encode()
        tidy = list(map(tidy_level, others.dictionary.to_pylist()))
        keys = _hashes(arrow.from_strings(list(map(level_key, tidy))))
        keys[[spelling in gaps for spelling in tidy]] = 0
        numbers[~is_own_key] = keys[arrow.to_codes(others)]
        spellings = frozenset(tidy)
    return Identities(numbers, spellings.difference(gaps))


def _sums(values: Ints, offsets: Ints) -> Ints:
    """Over each cell's bytes."""
    running = np.zeros(len(values) + 1, np.uint64)
    np.cumsum(values, out=running[1:])
    return np.diff(running[offsets])


def _hashes(strings: Array) -> Ints:
    codes = np.frombuffer(arrow.text_bytes(strings), np.uint8)
    offsets = arrow.text_offsets(strings)
    within = np.arange(len(codes)) - np.repeat(offsets[:-1], np.diff(offsets))
    return mixed(_sums(_MULTIPLIERS.take(within, mode="wrap") * codes, offsets), 0).view(np.int64)
