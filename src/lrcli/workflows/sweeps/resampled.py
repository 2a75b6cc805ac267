"""Variance, and bias² with noise, by resampling real data."""

from contextlib import closing
from dataclasses import replace
from functools import partial

import numpy as np

from lrcli.core.arrays import Floats
from lrcli.data.dataset import Dataset
from lrcli.data.runner import Progress, Runner, merged, ordered_map
from lrcli.design.arithmetic import evaluate_defined
from lrcli.design.design import Design
from lrcli.design.frame import Frame
from lrcli.errors import DataError, UsageError
from lrcli.formula.terms import category_columns
from lrcli.notes import Notes
from lrcli.spec.commands import BiasvarSpec
from lrcli.workflows.preparing import receipt
from lrcli.workflows.preparing.blueprint import Drafter
from lrcli.workflows.preparing.survey import placed_inputs, survey
from lrcli.workflows.sweeps.candidates import (
    Spread,
    SweptModel,
    batch_sizes,
    swept_models,
)
from lrcli.workflows.sweeps.results import BiasvarResult, Curves, Decomposition


def resampled(spec: BiasvarSpec, progress: Progress) -> BiasvarResult:
    """Bootstrap fits, each judged on the rows that it did not draw."""
    with closing(Dataset(spec.data, spec, Runner(spec.threads, progress))) as dataset:
        return dataset.settled(partial(_resampled, spec, dataset, progress))


def _resampled(spec: BiasvarSpec, dataset: Dataset, progress: Progress) -> BiasvarResult:
    notes = Notes()
    blueprint = Drafter(spec, dataset, notes).draft()
    if blueprint.is_structural:
        raise UsageError("Effects and instruments, after |, go only in a --formula of fit.")
    dataset.rule, products = blueprint.rule, blueprint.products
    sample, tally = survey(dataset, spec.seed, placed_inputs(products), category_columns(products))
    if len(sample) == tally.fates["used"]:  # in the file's order, so that the seed alone decides
        sample = sample.take(np.argsort(sample.places, kind="stable"))
    receipt.account_for_input(tally, dataset, blueprint, notes)
    if len(sample) < tally.fates["used"]:
        notes.add(f"Resampled from {len(sample):,} random rows of the {tally.fates['used']:,}.")
    notes.add("On real data, bias² and noise cannot be told apart, so their sum is given.")
    actual = evaluate_defined(blueprint.target, sample)
    designs = {
        label: Design.learn(
            blueprint.target, terms, blueprint.intercept, sample, dataset.rule.variables
        )
        for label, terms in blueprint.candidates.items()
    }
    all_swept = swept_models(spec, designs, spec.rows or (len(sample),))
    features = all_swept[-1].design.features
    along = features[0] if len(features) == 1 and not features[0].has_levels else None
    models, curves = [], []
    bootstrap = partial(_bootstrap, spec, sample, actual)
    for swept, (model, spread) in zip(all_swept, ordered_map(bootstrap, all_swept, spec.threads)):
        models.append(model)
        progress("Resampling", 0, len(models) / len(all_swept))
        if along:
            x = np.linspace(along.low, along.high, 400)
            rows = swept.design.working_rows(Frame.of({along.name: x}, len(x)))
            curves.append(Curves(x, spread.first @ rows.T, rows @ spread.mean))
    target = all_swept[0].design.target_name
    subject = f"{dataset.name}, resampled"
    points = (sample.number(along.name), actual) if along else None
    return BiasvarResult(
        subject,
        target,
        spec.datasets,
        models,
        notes,
        along.name if along else None,
        curves,
        None,
        points,
    )


def _bootstrap(
    spec: BiasvarSpec, sample: Frame, actual: Floats, swept: SweptModel
) -> tuple[Decomposition, Spread]:
    """The decomposition, and the spread of the fits' coefficients."""
    rows = swept.design.defined_rows(sample)
    random = np.random.RandomState(spec.seed)
    counts, sums, squares = np.zeros((3, len(rows)))
    spread = None
    for size in batch_sizes(spec.datasets, [replace(swept, rows=max(swept.rows, len(rows)))]):
        picks = random.randint(len(rows), size=(size, swept.rows))
        fits = swept.fit(rows[picks], actual[picks, None])[:, :, 0]
        left_out = np.ones((size, len(rows)), bool)
        np.put_along_axis(left_out, picks, False, axis=1)
        errors = (fits @ rows.T - actual) * left_out
        counts += left_out.sum(axis=0)
        sums += errors.sum(axis=0)
        squares += (errors**2).sum(axis=0)
        spread = merged([spread, Spread.of(fits)])
    judged = counts > 1
    if spread is None or not judged.any():
        raise DataError("No row was left out twice, so none can judge the fits. Raise --datasets.")
    loss = float((squares[judged] / counts[judged]).mean())
    counts, means = counts[judged], sums[judged] / counts[judged]
    scatters = np.maximum(squares[judged] / counts - means**2, 0)
    raw = {"bias2_plus_noise": float((means**2).mean()), "variance": float(scatters.mean())}
    # The mean of a few fits strays by chance, and that is no bias.
    variance = min(float((scatters * counts / (counts - 1)).mean()), loss)
    model = Decomposition(swept.label, None, variance, None, loss - variance, loss, None, raw)
    return model, spread
