"""How many threads a pass gets, and how large its blocks are, within a budget of memory."""

import os
from typing import NamedTuple

from lrcli.io import source

_BUDGET = 170 << 20  # beside what the program and its libraries take
_MOST_THREADS = 8
_COPIES = 10  # of a block, at once: as bytes, in the parser, as columns, and encoded
_SUMS_BYTES = 120  # for each pair of columns: five folds, as summed and as merged


class Plan(NamedTuple):
    threads: int
    block_bytes: int


def default_threads() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, _MOST_THREADS)


def plan_for(columns: int, threads: int | None) -> Plan:
    """Larger blocks parse a little faster, so they shrink before any thread is given up."""
    wanted = threads or default_threads()
    for size in (source.BLOCK_BYTES, source.BLOCK_BYTES // 2):
        affordable = _BUDGET // (_COPIES * size + _SUMS_BYTES * columns**2)
        if affordable >= wanted:
            break
    return Plan(threads or min(wanted, max(affordable, 2)), size)
