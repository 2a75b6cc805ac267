"""A job for each group of a table, as if the group were the table, in the passes of one job.

A small group's rows are held in memory. The job of a large one runs on a thread of its own, which
waits whenever it asks for a pass; once all are waiting, one pass answers them all. Only one thread
runs at a time.
"""

import contextvars
import threading
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from queue import SimpleQueue
from typing import Any

import numpy as np

from lrcli.core.arrays import Ints
from lrcli.core.id_index import IdIndex
from lrcli.data.dataset import Dataset, Pick
from lrcli.data.groups import group_ids
from lrcli.data.rows import Rows, every_row
from lrcli.data.runner import Merged, Result, merged
from lrcli.design.frame import Frame, joined
from lrcli.errors import LrcliError
from lrcli.notes import Notes

HELD_ROWS = 5000  # of each group, at least
_WHOLE_CELLS = 300_000  # up to which a group is held whole, since its share of a block is so small
_HELD_CELLS = 5_000_000  # of a batch of groups
_MOST_THREADS = 200

Ask = tuple[Callable[[Rows], Any], Pick]


@dataclass
class _Starts:
    """The first rows of each group, and how many each block has of the large ones."""

    pieces: list[tuple[Frame, Ints, Ints]]  # rows, their groups, and their numbers within those
    counts: Ints
    by_block: dict[int, Ints]
    most: Ints  # rows to hold of each

    def merge(self, later: "_Starts") -> "_Starts":
        for frame, groups, numbers in later.pieces:
            numbers = numbers + self.counts[groups]
            if (is_held := numbers < self.most[groups]).any():
                self.pieces.append((frame.where(is_held), groups[is_held], numbers[is_held]))
        return _Starts(
            self.pieces, self.counts + later.counts, self.by_block | later.by_block, self.most
        )


@dataclass
class _Answers:
    """By group: a result, or the first fault."""

    results: dict[int, Any]

    def merge(self, later: "_Answers") -> "_Answers":
        for group, more in later.results.items():
            own = self.results.get(group)
            faults = [each for each in (own, more) if isinstance(each, LrcliError)]
            self.results[group] = faults[0] if faults else _caught(merged, [own, more])
        return self


def _caught(function: Callable[..., Any], *arguments: Any) -> Any:
    try:
        return function(*arguments)
    except LrcliError as fault:
        return fault.with_traceback(None)


@dataclass(frozen=True)
class _Batch:
    by: tuple[str, ...]
    index: IdIndex
    held_rows: Ints  # of each group
    large: int  # how many groups, at its start, are not held whole
    offsets: Mapping[int, Ints] | None = None  # each large group's rows before each block

    def _sorted(self, rows: Rows) -> tuple[Ints, Ints, Ints]:
        """The batch's rows by group, their groups, and each group's count."""
        groups = self.index.codes(group_ids(rows.frame, self.by))
        order = np.flatnonzero(groups >= 0)
        order = order[np.argsort(groups[order], kind="stable")]
        return order, groups[order], np.bincount(groups[order], minlength=len(self.index))

    def starts(self, rows: Rows) -> _Starts | None:
        if not len(rows):
            return None
        order, groups, counts = self._sorted(rows)
        numbers = np.arange(len(order)) - (np.cumsum(counts) - counts)[groups]
        held = numbers < self.held_rows[groups]
        piece = rows.frame.take(order[held]), groups[held], numbers[held]
        return _Starts(
            [piece], counts, {int(rows.numbers[0]): counts[: self.large].copy()}, self.held_rows
        )

    def answers(self, asks: Mapping[int, Ask], rows: Rows) -> _Answers:
        assert self.offsets is not None
        order, _, counts = self._sorted(rows)
        ends, results = np.cumsum(counts), {}
        for group, (function, pick) in asks.items():
            if counts[group]:
                frame = rows.frame.take(order[ends[group] - counts[group] : ends[group]])
                own = Rows.of(frame, int(self.offsets[int(rows.numbers[0])][group]))
                results[group] = _caught(lambda: function(pick(own)))  # noqa: B023
        return _Answers(results)


class GroupDataset(Dataset):
    def __init__(self, whole: Dataset, batch: _Batch, group: int, head: Rows, size: int) -> None:
        vars(self).update(vars(whole), name="The group", notes=Notes(), filtered_rows=0)
        self._whole = whole
        self.batch = batch
        self.group = group
        self._head = head
        self._size = size
        self.asks: SimpleQueue[Ask | None] = SimpleQueue()
        self.replies: SimpleQueue[Any] = SimpleQueue()

    @property
    def is_small(self) -> bool:
        return len(self._head) == self._size

    @property
    def estimated_rows(self) -> float:
        return self._size

    def count(self) -> int:
        return self._size

    def head(self) -> Rows:
        return self.rule.training(self._head)

    def reduce_if_any(
        self, function: Callable[[Rows], Merged | None], step: str, pick: Pick | None = None
    ) -> Merged | None:
        pick = pick or self.rule.training
        if self.is_small:
            return function(pick(self._head))
        self.asks.put((function, pick))
        return _raised(self.replies.get())

    def stream(
        self, function: Callable[[Rows], Result], step: str, pick: Pick | None = None
    ) -> Iterator[Result]:
        pick = pick or self.rule.training
        if self.is_small:
            yield function(pick(self._head))
            return
        own = partial(self.batch.answers, {self.group: (function, pick)})
        for answers in self._whole.stream(own, step, every_row):
            yield from map(_raised, answers.results.values())


def _raised(result: Any) -> Any:
    if isinstance(result, BaseException):
        raise result
    return result


def for_each_group(
    dataset: Dataset, ids: Ints, sizes: Ints, job: Callable[[int, Dataset], Result]
) -> dict[int, Result | LrcliError]:
    """The job's result or fault for each id, by its position. The reading must be confirmed."""
    outcomes: dict[int, Result | LrcliError] = {}
    order = np.argsort(-sizes, kind="stable")
    width = len(dataset.rule.variables) + 3
    is_large = sizes > max(HELD_ROWS, _WHOLE_CELLS // width)
    held = np.where(is_large, HELD_ROWS, sizes)
    batches = np.cumsum(np.maximum(held * width, is_large * _HELD_CELLS / _MOST_THREADS)[order])
    for members in np.split(order, np.flatnonzero(np.diff(batches // _HELD_CELLS)) + 1):
        if not len(members):
            continue
        index = IdIndex(ids[members])
        batch = _Batch(dataset.rule.by, index, held[members], int(is_large[members].sum()))
        large = {}
        for position, own in zip(members.tolist(), _datasets(dataset, batch)):
            if own.is_small:
                outcomes[position] = _caught(job, position, own)
                dataset.runner.progress("Fitting groups", 0, len(outcomes) / len(ids))
            else:
                large[position] = own
        outcomes |= _in_step(dataset, large, job)
    return outcomes


def _datasets(dataset: Dataset, batch: _Batch) -> Iterator[GroupDataset]:
    dataset.expect_more_passes()
    starts = dataset.reduce(batch.starts, "Sorting groups", every_row)
    blocks = sorted(starts.by_block)
    counts = np.array([starts.by_block[block] for block in blocks])
    batch = replace(batch, offsets=dict(zip(blocks, np.cumsum(counts, axis=0) - counts)))
    frames, groups, _ = zip(*starts.pieces)
    frame = joined(frames).take(np.argsort(np.concatenate(groups), kind="stable"))
    held = np.minimum(starts.counts, batch.held_rows)
    for group, (count, end) in enumerate(zip(held.tolist(), np.cumsum(held).tolist())):
        head = Rows.of(joined([frame.take(slice(end - count, end))]), 0)
        yield GroupDataset(dataset, batch, group, head, int(starts.counts[group]))


def _in_step(
    dataset: Dataset, groups: Mapping[int, GroupDataset], job: Callable[[int, Dataset], Result]
) -> dict[int, Any]:
    outcomes: dict[int, Any] = {}

    def run(position: int, own: GroupDataset) -> None:
        try:
            outcomes[position] = job(position, own)
        except BaseException as error:  # it is the caller's to raise
            outcomes[position] = error
        own.asks.put(None)

    waiting: dict[GroupDataset, Ask] = {}
    try:
        for position, own in groups.items():
            arguments = (run, position, own)
            threading.Thread(
                target=contextvars.copy_context().run, args=arguments, daemon=True
            ).start()
            if ask := own.asks.get():
                waiting[own] = ask
        while waiting:
            asks = {own.group: ask for own, ask in waiting.items()}
            function = partial(next(iter(waiting)).batch.answers, asks)
            answers = dataset.reduce_if_any(function, "Fitting groups", every_row) or _Answers({})
            for own in list(waiting):
                own.replies.put(answers.results.get(own.group))
                if ask := own.asks.get():
                    waiting[own] = ask
                else:
                    del waiting[own]
    finally:
        for own in waiting:
            own.replies.put(SystemExit())
    return {at: o if isinstance(o, LrcliError) else _raised(o) for at, o in outcomes.items()}
