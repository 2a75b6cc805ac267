"""fit: from a Spec and a table to a Model, its test figures and its notes."""

from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from lrcli.data.cluster import open_runner
from lrcli.data.dataset import Dataset
from lrcli.data.runner import Progress, no_progress
from lrcli.errors import UsageError
from lrcli.model import RowCounts
from lrcli.notes import Notes
from lrcli.spec.commands import FitSpec
from lrcli.workflows.fitting.choosing import choose, contenders_for
from lrcli.workflows.fitting.estimate import estimate_model
from lrcli.workflows.fitting.results import FitResult, LeftOut
from lrcli.workflows.fitting.testing import test_figures
from lrcli.workflows.fitting.train import train
from lrcli.workflows.plot_data import sample_points
from lrcli.workflows.preparing.blueprint import Drafter


def fit(spec: FitSpec, data: Any = None, progress: Progress = no_progress) -> FitResult:
    """`data` is a DataFrame to fit in place of the Spec's files."""
    if data is None and not spec.data:
        raise UsageError("Give the data to fit: files, globs, or - for stdin.")
    with (
        np.errstate(all="ignore"),
        closing(open_runner(spec.scheduler, spec.threads, progress)) as runner,
        closing(Dataset(spec.data if data is None else data, spec, runner)) as dataset,
    ):
        return dataset.settled(partial(_fit, spec, dataset))


def _fit(spec: FitSpec, dataset: Dataset) -> FitResult:
    notes = Notes()
    blueprint = Drafter(spec, dataset, notes).draft(spec.weights, spec.cluster)
    dataset.rule = blueprint.rule
    if spec.errors != "classical" or spec.cv == "loo" or spec.batch_size or spec.plots:
        dataset.expect_more_passes()
    trained, tally, problems = train(spec, blueprint, dataset, notes)
    groups = [contenders_for(label, *pair, spec) for label, pair in problems.items()]
    chosen, candidates = choose(groups, trained, notes)
    model, rates = estimate_model(chosen, trained, blueprint, notes)
    test, test_rows = test_figures(model, chosen, trained, notes)
    read, used = tally.fates["read"], tally.fates["used"]
    rows = RowCounts(read, used, test_rows, read - used - (test_rows if spec.test_size else 0))
    model = replace(model, rows=rows)
    dropped_terms = [row.term for row in model.coefficients if row.estimate is None]
    problem = chosen.problem
    make_ups = (
        parts
        for at, parts in (problem.make_ups if dropped_terms else {}).items()
        if problem.deviations[at]
    )
    affected = [
        model.coefficients[at].term for at in sorted({at for parts in make_ups for at in parts})
    ]
    return FitResult(
        model,
        test,
        candidates or rates,
        notes,
        blueprint.target_guess,
        LeftOut(
            dataset.totals_rows,
            [*blueprint.left_out, *dataset.later_columns],
            dropped_terms,
            affected,
        ),
        dataset.name,
        [file.path for file in dataset.table.files if file.path],
        sample_points([model], dataset, spec.seed)[0] if spec.plots else None,
    )
