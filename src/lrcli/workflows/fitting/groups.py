"""--by: the groups are found and sorted, most are solved as a stack, and the rest one by one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pyarrow as pa

from lrcli.core.arrays import Floats, Ints
from lrcli.data.dataset import Dataset
from lrcli.data.gathering import described
from lrcli.data.group_datasets import for_each_group
from lrcli.data.groups import (
    ByGroup,
    check_group_count,
    factorised,
    group_ids,
    labels_at,
    lowest_by,
)
from lrcli.data.rows import RowRule, Rows, every_row
from lrcli.data.tally import Tally
from lrcli.design.arithmetic import evaluate
from lrcli.design.design import Design
from lrcli.errors import DataError, LrcliError
from lrcli.formula.terms import category_columns
from lrcli.io import arrow
from lrcli.io.arrow import Array
from lrcli.notes import Notes
from lrcli.results.fits import FittedGroups, FittedModel
from lrcli.results.groups import GroupedModel, level_conditions
from lrcli.results.model import RowCounts
from lrcli.text import counted, listed, plain_number
from lrcli.workflows.fitting import stacking
from lrcli.workflows.fitting.one import fit_one, left_out_of
from lrcli.workflows.plot_data import check_panel_count
from lrcli.workflows.preparing import receipt
from lrcli.workflows.preparing.moments import Task, drafted, gather_moments
from lrcli.workflows.preparing.survey import sample_training


@dataclass
class _Found:
    tally: Tally
    groups: ByGroup

    def merge(self, later: "_Found") -> "_Found":
        groups = self.groups.merge(later.groups)
        check_group_count(len(groups.ids) - 1)  # rows with no group have an id too
        return _Found(self.tally.merge(later.tally), groups)


@dataclass(frozen=True)
class _FirstPass:
    rule: RowRule
    design: Design
    ranged: Sequence[str]
    sums_products: bool

    def of_block(self, rows: Rows) -> _Found:
        ids = group_ids(rows.frame, self.rule.by)
        training = self.rule.training(rows)
        codes, firsts = factorised(ids)
        count = len(firsts)
        is_whole = len(training) == len(rows)
        own = codes if is_whole else codes[training.numbers - rows.numbers[0]]
        read, weights = np.bincount(codes), training.weights
        logs = (
            np.zeros(count) if weights is None else np.bincount(own, np.log(weights), count) * 1.0
        )
        sums: list[Floats] = [
            read,
            read.copy() if is_whole else np.bincount(own, minlength=count),
            logs,
        ]
        if self.sums_products:
            sums += stacking.products_by_group(self.design, training, own, count)
        values = [evaluate(text, training.frame) for text in self.ranged]
        lows = [lowest_by(sign * each, own, count) for sign in (1, -1) for each in values]
        labels = [[labels_at(rows.frame, name, firsts)] for name in self.rule.by]
        tally = Tally.of(training, category_columns(term.factors for term in self.design.terms))
        return _Found(tally, ByGroup(ids[firsts], sums, lows, labels))


def fit_groups(task: Task, dataset: Dataset) -> FittedGroups:
    spec, blueprint, notes = task
    dataset.rule = blueprint.rule
    sample, _ = sample_training(dataset, blueprint, spec.seed)
    drafts = drafted(blueprint, dataset, sample)
    may_stack = stacking.suits(spec, drafts[-1], blueprint)
    ranged = stacking.ranged_expressions(drafts[-1]) if may_stack else []
    first = _FirstPass(
        dataset.rule, drafts[-1], ranged, may_stack and stacking.is_known_early(drafts[-1])
    )
    if not first.sums_products:
        dataset.expect_more_passes()
    found = dataset.reduce(first.of_block, "Finding groups", every_row)
    receipt.account_for_input(found.tally, dataset, blueprint, notes)
    design = described(drafts[-1], found.tally)
    receipt.review_design(design, sample, dataset, notes)
    design = design.with_instruments(blueprint.instrumented, blueprint.instruments)
    order, levels = _sorted(found.groups, blueprint.rule.by, dataset)
    check_group_count(len(order))
    check_panel_count(len(order) if spec.plots else 0)
    census = stacking.Census.of(found.groups, order, ranged)
    fates = found.tally.fates
    del found  # its sums are in the census
    stack = None
    is_stacked = np.zeros(len(order), bool)
    reasons = dict[int, str]()
    if may_stack and stacking.is_worthwhile(design, census, dataset):
        stack, is_stacked, reasons = stacking.stacked(spec, design, census, dataset)
    rest = np.setdiff1d(np.flatnonzero(~is_stacked), list(reasons))
    placed = {label: [t.factors for t in d.terms] for label, d in zip(blueprint.candidates, drafts)}
    job = partial(
        _fit_group, task._replace(blueprint=replace(blueprint, candidates=placed)), levels, rest
    )
    own = {}
    for at, outcome in for_each_group(dataset, census.ids[rest], census.read[rest], job).items():
        if isinstance(outcome, LrcliError):
            reasons[int(rest[at])] = str(outcome)
        else:
            own[int(rest[at])] = outcome
    filtered = dataset.filtered_rows
    tested = sum(f.model.rows.test for f in own.values())
    held = bool(spec.test_size)
    used = fates["used"] - sum(int(census.used[at]) - f.model.rows.used for at, f in own.items())
    model = GroupedModel(
        blueprint.label,
        design,
        RowCounts(
            fates["read"] + filtered, used, tested, fates["read"] - used - tested * held, filtered
        ),
        levels,
        census.read,
        census.used,
        {at: fitted.model for at, fitted in own.items()},
        stack,
        reasons,
    )
    if len(reasons) == len(model):
        raise DataError(f"No group can be fitted. {model.name(0)}: {reasons[0]}")
    _note_gaps(model, own, notes)
    has_intervals = stack is not None or any(f.model.uncertainty for f in own.values())
    receipt.note_idle_options(spec, blueprint, has_intervals, notes)
    return FittedGroups(model, notes, left_out_of(task, dataset), own)


def _fit_group(
    task: Task, levels: dict[str, list[str]], groups: Ints, at: int, dataset: Dataset
) -> FittedModel:
    spec = task.spec
    if spec.test:
        group = {name: own[groups[at]] for name, own in levels.items()}
        derived = [name for name in levels if name not in dataset.names]
        spec = spec.replaced(where=(*spec.where, *level_conditions(group, derived)))
    reading, fitting = (Task(spec, task.blueprint, Notes()) for _ in range(2))
    (gathered,) = gather_moments([reading], dataset)
    fitted = fit_one(fitting, gathered, dataset)
    # The whole table's warnings on its rows have said these already.
    fitted.notes.messages[:0] = reading.notes.messages
    return fitted


def _sorted(
    groups: ByGroup, by: Sequence[str], dataset: Dataset
) -> tuple[Ints, dict[str, list[str]]]:
    """In a typed file's own order; else numbers by value, then text regardless of case."""
    labels = [pa.concat_arrays(pieces) for pieces in groups.labels]
    keys = list[Floats]()
    for at, column in enumerate(labels):
        if pa.types.is_floating(column.type):
            keys.append(arrow.to_floats(column))
        else:
            labels[at] = column = arrow.call("utf8_trim_whitespace", column)
            if own_order := dataset.columns.level_order(by[at]):
                keys.append(
                    arrow.to_floats(arrow.call("index_in", column, arrow.from_strings(own_order)))
                )
            keys += [_values(column), _ranks(arrow.call("utf8_lower", column)), _ranks(column)]
    order = np.lexsort(keys[::-1])
    order = order[groups.ids[order] != 0]  # rows with no group
    picks = arrow.from_numpy(order)
    return order, {name: _texts(column.take(picks)) for name, column in zip(by, labels)}


def _values(strings: Array) -> Floats:
    values = np.full(len(strings), np.inf)
    is_numeral = arrow.matching(strings, r"-?\d+(\.\d+)?")
    values[is_numeral] = arrow.to_floats(arrow.where(strings, is_numeral))
    return values


def _ranks(strings: Array) -> Floats:
    return arrow.to_floats(arrow.call("rank", strings, tiebreaker="dense"))


def _texts(column: Array) -> list[str]:
    if not pa.types.is_floating(column.type):
        return column.to_pylist()
    return list(map(plain_number, arrow.to_floats(column).tolist()))


def _note_gaps(model: GroupedModel, own: dict[int, FittedModel], notes: Notes) -> None:
    """Say why each estimate is null that the group's own fit did not drop."""
    for fitted in own.values():
        said = fitted.left_out.terms if fitted.left_out else []
        design = fitted.model.design
        rows = model.coefficients(fitted.model)
        lacking = [row.term for row in rows if row.estimate is None and row.term not in said]
        constant = [
            f"{name}={levels[0]}" for name, levels in design.levels.items() if len(levels) == 1
        ]
        if {row.term for row in fitted.model.coefficients}.intersection(lacking):
            cause = "the group lacks the reference level (--reference picks another)"
        elif constant:
            cause = f"the group is all {listed(constant, 4)}, and its intercept is for that"
        else:
            cause = "the group lacks such rows"
        if lacking:
            fitted.notes.warn(f"No estimate of {listed(lacking, 12)}: {cause}.")
    if model.stack and (counts := (~model.stack.kept).sum(axis=1)).any():
        names = (
            f"{c.name} ({counted(n, 'group')})" for c, n in zip(model.design.columns, counts) if n
        )
        notes.warn(
            f"No estimate where a term is constant or absent in a group: {listed(names, 12)}."
        )
