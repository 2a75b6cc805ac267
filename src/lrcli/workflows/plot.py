"""plot: saved models as the subjects of a figure, with the rows to draw beside them."""

import os
from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial

import numpy as np

from lrcli.core.influence import Influence
from lrcli.data.dataset import Dataset
from lrcli.data.new_data import read_as_saved
from lrcli.data.runner import Progress, Runner
from lrcli.design.arithmetic import evaluate
from lrcli.design.design import Design
from lrcli.errors import DataError, NoRows, UsageError
from lrcli.formula.terms import category_columns
from lrcli.notes import Notes
from lrcli.results.groups import GroupedModel, Saved, labelled_columns, methods_of
from lrcli.results.model import Model
from lrcli.results.points import SAMPLE_ROWS, Points, points_of, sample_rows
from lrcli.spec.groups import Modelling, Reading
from lrcli.spec.plot import PlotSpec
from lrcli.text import counted, quoted, visible
from lrcli.workflows.plot_data import Subject, check_panel_count, model_names
from lrcli.workflows.preparing import receipt
from lrcli.workflows.preparing.blueprint import Drafter
from lrcli.workflows.preparing.survey import survey


def subjects_for(
    models: Sequence[Saved], spec: PlotSpec, reads_data: bool, progress: Progress
) -> tuple[list[Subject], Notes]:
    """One for each model, or each group of one; and the notes on reading their rows."""
    subjects, notes = (
        _named_subjects(models, spec, reads_data, progress) if models else ([], Notes())
    )
    if spec.labels is None:
        return subjects, notes
    if len(spec.labels) != len(subjects):
        raise UsageError(
            f"--labels needs {counted(len(subjects), 'name')}, and has {len(spec.labels)}."
        )
    return [replace(subject, label=label) for subject, label in zip(subjects, spec.labels)], notes


def data_alone(spec: PlotSpec, progress: Progress) -> tuple[Design, Points, Notes]:
    """The rows, with the target and the features that fit would take."""
    options = {name: value for name, value in vars(spec).items() if name in Reading.flags()}
    modelling = Modelling(**options, formula=(spec.formula,) if spec.formula else ())

    def sampled() -> tuple[Design, Points, Notes]:
        drafter = Drafter(modelling, dataset, Notes())
        blueprint = drafter.draft()
        dataset.rule = blueprint.rule
        frame, tally = survey(dataset, spec.seed, (), category_columns(blueprint.products))
        receipt.account_for_input(tally, dataset, blueprint, drafter.notes)
        design = Design.learn(
            blueprint.target, blueprint.products, True, frame, dataset.rule.variables
        )
        frame = frame.take(slice(SAMPLE_ROWS))
        rows = tally.fates["used"]
        actual = evaluate(design.target, frame)
        blank = np.full(len(frame), np.nan)
        points = Points(
            frame,
            actual,
            blank,
            blank,
            Influence(*[blank] * 4),
            rows if rows > len(frame) else None,
        )
        return design, points, drafter.notes

    with (
        np.errstate(all="ignore"),
        closing(Dataset(spec.data, spec, Runner(spec.threads, progress))) as dataset,
    ):
        return dataset.settled(sampled)


def _named_subjects(
    models: Sequence[Saved], spec: PlotSpec, reads_data: bool, progress: Progress
) -> tuple[list[Subject], Notes]:
    plain = [model for model in models if isinstance(model, Model)]
    if len(plain) == len(models):
        stem = os.path.splitext(os.path.basename(spec.model[0]))[0]
        names = (
            [stem] if len(plain) == 1 else model_names(plain) or [model.label for model in plain]
        )
        models = [replace(model, label=name) for model, name in zip(plain, names)]
    is_grouped = any(isinstance(model, GroupedModel) for model in models)
    if not (spec.data and (reads_data or is_grouped)):
        return [subject for model in models for subject in _subjects(model)], Notes()
    conditions = {method.where for saved in models for method in methods_of(saved)}
    if not spec.where and len(conditions) == 1 and (where := conditions.pop()):
        # Another table may lack the condition's columns, and is then drawn whole.
        faults = () if "-" in spec.data else (DataError, UsageError)
        with suppress(*faults):
            subjects, notes = _with_rows(models, spec.replaced(where=(where,)), progress)
            notes.add(f"Drew the rows where {visible(where)}, as in the fit. --where picks others.")
            return subjects, notes
    return _with_rows(models, spec, progress)


def _with_rows(
    models: Sequence[Saved], spec: PlotSpec, progress: Progress
) -> tuple[list[Subject], Notes]:
    variables = {(v.name, v.kind): v for model in models[::-1] for v in model.design.variables}
    for variable in (v for model in models for v in model.design.variables):
        if variable.unit != variables[variable.name, variable.kind].unit:
            raise UsageError(
                f"The models read {quoted(variable.name)} in different units. Plot them apart."
            )
    runner = Runner(spec.threads, progress)
    with (
        np.errstate(all="ignore"),
        closing(Dataset(spec.data, spec, runner, [*variables.values()])) as dataset,
    ):
        read_as_saved(dataset, variables.values(), by=labelled_columns(models))
        return dataset.settled(partial(_with_points, models, dataset, spec.seed)), dataset.notes


def _subjects(saved: Saved, groups: Sequence[int] | None = None) -> list[Subject]:
    if isinstance(saved, Model):
        return [Subject(saved.label, saved)]
    groups = range(len(saved)) if groups is None else groups
    check_panel_count(len(groups))
    return [Subject(saved.name(at), model, group=at) for at in groups if (model := saved.of(at))]


def _with_points(models: Sequence[Saved], dataset: Dataset, seed: int) -> list[Subject]:
    """The same rows serve every model. Groups that have none of them are not drawn."""
    sample, total = sample_rows(dataset, seed, [m for m in models if isinstance(m, Model)])
    subjects = []
    for saved in models:
        if isinstance(saved, Model):
            subjects.append(
                Subject(saved.label, saved, points_of(saved, sample, total, dataset.name))
            )
            continue
        groups = saved.index.codes(sample)
        for subject in _subjects(saved, np.unique(groups[groups >= 0]).tolist()):
            with suppress(NoRows):
                points = points_of(
                    subject.model, sample.where(groups == subject.group), total, dataset.name
                )
                subjects.append(replace(subject, points=points))
    if not subjects:
        raise NoRows(f"No row of {dataset.name} is in a group that has a fit.")
    return subjects
