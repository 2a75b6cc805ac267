"""plot: saved models as the subjects of a figure, with the rows to draw beside them."""

import os
from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial

import numpy as np

from lrcli.data.dataset import Dataset
from lrcli.data.new_data import read_as_saved
from lrcli.data.runner import Progress, Runner
from lrcli.errors import NoRows, UsageError
from lrcli.notes import Notes
from lrcli.results.groups import GroupedModel, Saved
from lrcli.results.model import Model
from lrcli.results.model_file import load_labelled
from lrcli.results.points import points_of, sample_rows
from lrcli.spec.commands import PlotSpec
from lrcli.text import quoted
from lrcli.workflows.plot_data import Subject, check_panel_count


def subjects_for(
    spec: PlotSpec, reads_data: bool, progress: Progress
) -> tuple[list[Subject], Notes]:
    """One for each model, or each group of one; and the notes on reading their rows."""
    models = load_labelled(spec.model)
    if len(models) == 1 and isinstance(models[0], Model):
        models = [replace(models[0], label=os.path.splitext(os.path.basename(spec.model[0]))[0])]
    is_grouped = any(isinstance(model, GroupedModel) for model in models)
    if not (models and spec.data and (reads_data or is_grouped)):
        return [subject for model in models for subject in _subjects(model)], Notes()
    variables = {(v.name, v.kind): v for model in models[::-1] for v in model.design.variables}
    for variable in (v for model in models for v in model.design.variables):
        if variable.unit != variables[variable.name, variable.kind].unit:
            raise UsageError(
                f"The models read {quoted(variable.name)} in different units. Plot them apart."
            )
    by = dict.fromkeys(n for m in models if isinstance(m, GroupedModel) for n in m.levels)
    runner = Runner(spec.threads, progress)
    with (
        np.errstate(all="ignore"),
        closing(Dataset(spec.data, spec, runner, [*variables.values()])) as dataset,
    ):
        read_as_saved(dataset, variables.values(), by=tuple(by))
        return dataset.settled(partial(_with_points, models, dataset, spec.seed)), dataset.notes


def _subjects(saved: Saved, groups: Sequence[int] | None = None) -> list[Subject]:
    if isinstance(saved, Model):
        return [Subject(saved.label, saved)]
    groups = range(len(saved)) if groups is None else groups
    check_panel_count(len(groups))
    return [Subject(saved.name(at), model, group=at) for at in groups if (model := saved.of(at))]


def _with_points(models: Sequence[Saved], dataset: Dataset, seed: int) -> list[Subject]:
    """The same rows serve every model. Groups that have none of them are not drawn."""
    (sample, total), subjects = sample_rows(dataset, seed), []
    for saved in models:
        if isinstance(saved, Model):
            subjects.append(
                Subject(saved.label, saved, points_of(saved, sample, total, dataset.name))
            )
            continue
        groups = saved.groups_of(sample, dataset.columns)
        for subject in _subjects(saved, np.unique(groups[groups >= 0]).tolist()):
            with suppress(NoRows):
                points = points_of(
                    subject.model, sample.where(groups == subject.group), total, dataset.name
                )
                subjects.append(replace(subject, points=points))
    if not subjects:
        raise NoRows(f"No row of {dataset.name} is in a group that has a fit.")
    return subjects
