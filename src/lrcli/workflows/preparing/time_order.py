"""Whether the rows run in order of time, for the options that take them to."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from lrcli.data.dataset import Dataset
from lrcli.design.frame import Variable
from lrcli.notes import Notes
from lrcli.spec.fit import FitSpec
from lrcli.text import visible
from lrcli.workflows.preparing.blueprint import Blueprint

_TIME_NAME = re.compile(r"(?i)year|date|timestamp|time")


class _Time(NamedTuple):
    """How a column of time moves from row to row of the head."""

    name: str
    rises: int
    falls: int
    ties: int
    restarts: bool  # as where one unit's series ends and the next begins


def _times(dataset: Dataset) -> Iterator[_Time]:
    for name in dataset.names.distinct:
        kind = dataset.columns.peek(name).kind
        if kind == "date" or (kind == "number" and _TIME_NAME.fullmatch(name)):
            values = dataset.head_values(Variable(name, "date" if kind == "date" else "number"))
            steps = np.diff(values := values[np.isfinite(values)])
            rises, falls = int((steps > 0).sum()), int((steps < 0).sum())
            backwards = -steps if rises > falls else steps
            is_calendar = kind == "date" or name.lower() == "year"  # a time of day restarts daily
            restarts = is_calendar and rises + falls > 2 and backwards.max() > np.ptp(values) / 2
            yield _Time(name, rises, falls, len(steps) - rises - falls, bool(restarts))


def newest_first(dataset: Dataset) -> str | None:
    time = next(_times(dataset), None)
    return time.name if time and time.falls > max(2, 3 * time.rises) else None


def note_disorder(spec: FitSpec, blueprint: Blueprint, dataset: Dataset, notes: Notes) -> None:
    is_serial, is_split = spec.errors == "hac", spec.split != "random"
    if not (is_serial or is_split) or not (times := list(_times(dataset))):
        return
    name = visible(times[0].name)
    if all(3 * min(t.rises, t.falls) > max(t.rises, t.falls, 9) for t in times):
        flag = "--se hac" if is_serial else f"--split {spec.split}"
        notes.warn(
            f"{flag} goes by the order of the rows, but they are not in order of {name}. Sort "
            "them first."
        )
    elif is_split and not blueprint.cluster and all(t.restarts for t in times):
        notes.warn(
            f"--split {spec.split} goes by the order of the rows, but {name} starts again, as in "
            f"stacked series. To test on later rows, sort by {name}."
        )
    elif is_serial and blueprint.rule.effects and all(t.ties > t.rises + t.falls for t in times):
        notes.warn(
            f"--se hac takes neighbouring rows for neighbouring times, but most share their "
            f"{name}. Sort by unit and then by time, or give --cluster."
        )
