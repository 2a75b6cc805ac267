"""Numbering 64-bit ids in the order met, by a hash table that works on whole arrays."""

import numpy as np

from lrcli.core.arrays import Ints

_SPREADER = np.uint64(0x9E3779B97F4A7C15)
_SLOTS_PER_ID = 4
_LEAST_BITS = 12  # so that a few ids seldom collide


class IdIndex:
    def __init__(self, distinct: Ints) -> None:
        self.ids = np.asarray(distinct, np.int64)
        self._rebuild()

    def __len__(self) -> int:
        return len(self.ids)

    def codes(self, ids: Ints) -> Ints:
        """Each id's place in `ids`, or -1."""
        if not len(self):
            return np.full(len(ids), -1)
        starts = np.flatnonzero(ids[1:] != ids[:-1]) + 1
        if 0 < 3 * len(starts) < len(ids):  # in runs, as a sorted panel's are
            starts = np.append(0, starts)
            return np.repeat(self._looked_up(ids[starts]), np.diff(starts, append=len(ids)))
        return self._looked_up(ids)

    def _looked_up(self, ids: Ints) -> Ints:
        slots = self._slots(ids)
        codes = self._table.take(slots).astype(np.intp)
        searching = np.flatnonzero((self.ids.take(codes) != ids) & (codes >= 0))
        while len(searching):
            slots[searching] += 1
            found = codes[searching] = self._table.take(slots[searching], mode="wrap")
            searching = searching[(self.ids.take(found) != ids[searching]) & (found >= 0)]
        return codes

    def add(self, distinct: Ints) -> None:
        """They must all be new."""
        start = len(self)
        self.ids = np.concatenate([self.ids, distinct])
        if len(self) * _SLOTS_PER_ID > len(self._table):
            self._rebuild()
        else:
            self._insert(start)

    def _rebuild(self) -> None:
        self._bits = max((len(self) * _SLOTS_PER_ID + 1).bit_length(), _LEAST_BITS)
        self._table = np.full(1 << self._bits, -1, np.int32)
        self._insert(0)

    def _insert(self, start: int) -> None:
        codes = np.arange(start, len(self), dtype=np.int32)
        slots = self._slots(self.ids[start:])
        while len(codes):
            is_free = self._table[slots] < 0
            self._table[slots[is_free]] = codes[is_free]
            has_lost = self._table[slots] != codes
            codes = codes[has_lost]
            slots = (slots[has_lost] + 1) % len(self._table)

    def _slots(self, ids: Ints) -> Ints:
        bits = ids.view(np.uint64)
        spread = (bits ^ (bits >> np.uint64(32))) * _SPREADER  # a float's low bits are all zero
        return (spread >> np.uint64(64 - self._bits)).view(np.intp)
