"""fit: from a Spec and a table to a list of fitted models, their tests and their notes."""

import math
from collections.abc import Sequence
from contextlib import closing
from functools import partial

import numpy as np

from lrcli.data.dataset import Dataset
from lrcli.data.runner import Progress, no_progress
from lrcli.data.workers import open_runner
from lrcli.errors import UsageError
from lrcli.formula.expression import columns_in
from lrcli.formula.terms import number_columns
from lrcli.inference.checks import is_routine
from lrcli.notes import Notes
from lrcli.results.fits import FitResult, FittedGroups, FittedModel
from lrcli.spec.fit import FitSpec
from lrcli.text import listed
from lrcli.workflows.fitting.one import fit_one
from lrcli.workflows.fitting.testing import concluded
from lrcli.workflows.preparing import receipt
from lrcli.workflows.preparing.blueprint import Drafter
from lrcli.workflows.preparing.moments import Task, gather_moments
from lrcli.workflows.preparing.time_order import note_disorder


def fit(spec: FitSpec, progress: Progress = no_progress) -> FitResult:
    if not spec.data:
        raise UsageError("Give the data to fit: files, globs, or - for stdin.")
    with (
        np.errstate(all="ignore"),
        closing(open_runner(spec.scheduler, spec.threads, progress)) as runner,
        closing(Dataset(spec.data, spec, runner)) as dataset,
    ):
        return dataset.settled(partial(_fit, spec, dataset))


def _fit(spec: FitSpec, dataset: Dataset) -> FitResult:
    if spec.by and not (spec.given("cv") or spec.chooses_by_folds):
        spec = spec.replaced(cv=0)
    tasks = []
    for label, own in spec.each_model().items():
        drafter = Drafter(own, dataset, Notes(), label)
        blueprint = drafter.draft(spec.weights, spec.cluster, spec.by)
        own.check_structure(bool(blueprint.rule.effects), bool(blueprint.instruments))
        tasks.append(
            Task(own.replaced(cv=0) if blueprint.is_structural else own, blueprint, drafter.notes)
        )
    dataset.read_for([task.blueprint.rule for task in tasks])
    for task in tasks:
        note_disorder(spec, task.blueprint, dataset, task.notes)
    if len(tasks) > 1:
        _note_crossed_targets(tasks)
    has_passes = spec.cv == "loo" or spec.batch_size or spec.draws or (spec.by and len(tasks) > 1)
    is_checked = spec.checks or is_routine(
        dataset.estimated_rows or math.inf, len(tasks[0].blueprint.products)
    )
    has_passes = has_passes or spec.resists or any(task.blueprint.rule.effects for task in tasks)
    if spec.errors != "classical" or has_passes or is_checked:
        dataset.expect_more_passes()
    fits = _fit_groups(tasks, dataset) if spec.by else _fit_together(tasks, dataset)
    result = concluded(fits, spec)
    paths = [file.path for file in dataset.table.files if file.path]
    guess = tasks[0].blueprint.target_guess
    return FitResult(result.fits, result.notes, result.comparisons, guess, dataset.name, paths)


def _fit_together(tasks: Sequence[Task], dataset: Dataset) -> Sequence[FittedModel]:
    fits = []
    for task, gathered in zip(tasks, gather_moments(tasks, dataset)):
        *_, largest = gathered.designs.values()
        receipt.review_design(largest.design, gathered.sample, dataset, task.notes)
        fits.append(fitted := fit_one(task, gathered, dataset))
        receipt.note_idle_options(
            task.spec, task.blueprint, bool(fitted.model.uncertainty), task.notes
        )
    return fits


def _fit_groups(tasks: Sequence[Task], dataset: Dataset) -> Sequence[FittedGroups]:
    from lrcli.workflows.fitting.groups import fit_groups

    return [fit_groups(task, dataset) for task in tasks]


def _note_crossed_targets(tasks: Sequence[Task]) -> None:
    """Each fit is what it would be alone, and so takes the other targets by default."""
    targets = set(columns_in(*(task.blueprint.target for task in tasks)))
    for spec, blueprint, notes in tasks:
        used = [name for name in number_columns(blueprint.products) if name in targets]
        if used and not (spec.formula or spec.features):
            notes.warn(f"The features include another target, {listed(used)}. -x names them.")
