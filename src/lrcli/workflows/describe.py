"""describe: how each column is read, what it holds, and what fit would make of it."""

from collections import Counter
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from lrcli import limits
from lrcli.core.statistics import finite
from lrcli.data.dataset import Dataset
from lrcli.data.rows import RowRule, every_row
from lrcli.data.runner import Progress, Runner, no_progress
from lrcli.data.summaries import Summary
from lrcli.design.frame import Variable, place_name
from lrcli.design.levels import UNNAMED_LEVEL, spellings_by_level
from lrcli.errors import DataError, UsageError
from lrcli.formula.expression import columns_in
from lrcli.io.cells import dates
from lrcli.notes import Notes
from lrcli.spec.commands import DescribeSpec
from lrcli.spec.groups import Modelling
from lrcli.text import counted
from lrcli.workflows.preparing.blueprint import Drafter

FIRST_ROWS = 5
_COMMONEST = 10
_TYPES = {"text": "category", "codes": "category", "nested": "lists"}


@dataclass(frozen=True)
class Level:
    level: str
    count: int


@dataclass(frozen=True)
class Column:
    name: str
    type: str
    unit: str = ""
    role: str = "feature"  # or target, left out, refused
    count: int = 0
    missing: int = 0
    mean: float | str | None = None  # a date's are dates, and its sd is in days
    sd: float | None = None
    min: float | str | None = None
    max: float | str | None = None
    levels: list[Level] = field(default_factory=list)  # the commonest
    distinct: int | None = None
    reason: str = ""


@dataclass(frozen=True)
class Description:
    name: str
    rows: int
    filtered: int
    columns: list[Column]
    first_rows: dict[str, list[str]]
    notes: Notes


def describe(spec: DescribeSpec, progress: Progress = no_progress) -> Description:
    if not spec.data:
        raise UsageError("Give the data to describe: files, globs, or - for stdin.")
    runner = Runner(spec.threads, progress)
    with (
        np.errstate(all="ignore"),
        closing(Dataset(spec.data, spec, runner)) as dataset,
    ):
        dataset.tolerates_faults = True
        return dataset.settled(partial(_describe, spec, dataset))


def _describe(spec: DescribeSpec, dataset: Dataset) -> Description:
    dataset.check_has_rows()
    drafter = Drafter(Modelling(**vars(spec)), dataset, Notes())
    names = dataset.names.distinct
    drafter.excluded = set(dataset.names.names) - set(names)
    targets = []
    with suppress(DataError):  # no column is a number
        targets = columns_in(drafter.target(set())[0])
    drafter.usable_columns(set(targets))
    variables = [v for name in names if (v := _variable(name, drafter))]
    dataset.rule = RowRule(tuple(variables))
    summary = dataset.reduce(Summary.of, "Describing", every_row)
    if not summary.rows:
        raise dataset.emptiness
    dataset.recheck(list(summary.unread))
    numeric = {v.name: at for at, v in enumerate(v for v in variables if v.is_numeric)}
    columns = []
    for name in dataset.names.names:
        if name in drafter.excluded:
            reason = "Several columns have this name. Rename one, or --exclude them."
            columns.append(Column(name, "", role="refused", reason=reason))
            continue
        column = (
            _numbers(name, numeric[name], summary, dataset)
            if name in numeric
            else _levels(name, summary, drafter)
        )
        if name in drafter.left_out:
            column = replace(column, role="left out", reason=drafter.left_out[name] + ".")
        elif name in targets and column.role == "feature":
            column = replace(column, role="target")
        columns.append(column)
    first_rows = dataset.first_cells(FIRST_ROWS)
    return Description(
        dataset.name, summary.rows, dataset.filtered_rows, columns, first_rows, dataset.notes
    )


def _variable(name: str, drafter: Drafter) -> Variable | None:
    profile = drafter.read.profile(name)
    if profile.kind in ("nested", "empty"):
        return None
    if profile.kind in ("number", "date") and name not in drafter.categorical:
        return Variable(name, "date" if profile.kind == "date" else "number")
    # Labels may be millions, so naming a level that none has leaves only their count.
    is_many = len(drafter.read.evidence(name).words) > limits.LEVELS
    return Variable(name, "text", levels=(UNNAMED_LEVEL,) if is_many else ())


def _numbers(name: str, at: int, summary: Summary, dataset: Dataset) -> Column:
    profile = dataset.columns.peek(name)
    low, high, total, count = (float(r[at]) for r in summary.ranges)
    bad, place = summary.unread.get(name, (0, 0))
    reason = dataset.refusals.get(name, "")
    if bad:
        has_words = profile.kind == "number" and dataset.columns.evidence(name).words
        fault = (
            (not has_words and profile.doubt) or profile.advice or "is not a date like the rest."
        )
        where = place_name(dataset.table.origins, place)
        reason = f"{counted(bad, 'cell')} cannot be read. The first ({where}) {fault}"
    figures: list[Any] = [min(max(total / count, low), high), low, high] if count else [None] * 3
    if count and profile.kind == "date":
        figures = list(map(dates.written, figures))
    return Column(
        name,
        profile.kind,
        profile.unit,
        "refused" if reason else "feature",
        int(count),
        summary.rows - int(count) - bad,
        figures[0] if count and (profile.kind == "date" or finite(total) is not None) else None,
        finite(np.sqrt(summary.squares[at] / (count - 1))) if count > 1 else None,
        figures[1],
        figures[2],
        reason=reason,
    )


def _levels(name: str, summary: Summary, drafter: Drafter) -> Column:
    profile = drafter.read.peek(name)
    count = summary.present[name]
    kind = (
        "labels"
        if name in drafter.left_out and profile.is_label
        else _TYPES.get(profile.kind, "category")
    )
    if profile.kind in ("empty", "nested"):
        count = summary.rows * (profile.kind == "nested")
        return Column(
            name, _TYPES.get(profile.kind, "empty"), count=count, missing=summary.rows - count
        )
    column = Column(name, kind, count=count, missing=summary.rows - count)
    counts = +summary.levels[name]
    if len(counts) > limits.LEVELS or UNNAMED_LEVEL in counts:
        reason = f"It has more levels than the limit of {limits.LEVELS:,}."
        return replace(column, role="refused", reason=reason)
    totals = Counter(
        {level: sum(counts[s] for s in own) for level, own in spellings_by_level(counts).items()}
    )
    levels = [Level(level, n) for level, n in totals.most_common(_COMMONEST)]
    return replace(column, levels=levels, distinct=len(totals))
