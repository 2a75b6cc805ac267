"""fit: from a Spec and a table to a Model, its test figures and its notes."""

from contextlib import closing
from dataclasses import replace
from typing import Any

import numpy as np

from lrcli.errors import UsageError
from lrcli.io.table import Table
from lrcli.model import RowCounts
from lrcli.notes import Notes
from lrcli.spec.commands import FitSpec
from lrcli.workflows.cluster import open_passes
from lrcli.workflows.fitting.choosing import choose, contenders_for
from lrcli.workflows.fitting.estimate import estimate_model
from lrcli.workflows.fitting.results import FitResult
from lrcli.workflows.fitting.testing import test_figures
from lrcli.workflows.fitting.train import train
from lrcli.workflows.passes import Progress, no_progress
from lrcli.workflows.preparing.blueprint import Drafter


def fit(spec: FitSpec, data: Any = None, progress: Progress = no_progress) -> FitResult:
    """`data` is a DataFrame to fit in place of the Spec's files."""
    if data is None and not spec.data:
        raise UsageError("Give the data to fit: files, globs, or - for stdin.")
    table, notes = Table(spec.data if data is None else data, spec), Notes()
    with closing(open_passes(spec, progress)) as passes, np.errstate(all="ignore"):
        blueprint = Drafter(spec, table, passes, notes).draft(spec.weights, spec.cluster)
        trained, tally, problems = train(spec, blueprint, table, passes, notes)
        groups = [contenders_for(label, *pair, spec) for label, pair in problems.items()]
        chosen, candidates = choose(groups, trained, notes)
        model, rates = estimate_model(chosen, trained, blueprint, notes)
        test, test_rows = test_figures(model, chosen, trained, notes)
    read, used = tally.fates["read"], tally.fates["used"]
    rows = RowCounts(read, used, test_rows, read - used - (test_rows if spec.test_size else 0))
    model = replace(model, rows=rows)
    return FitResult(model, test, candidates or rates, notes, blueprint.target_guess, table)
