"""fit: from a Spec and a table to a list of fitted models, their tests and their notes."""

from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from lrcli.data.dataset import Dataset
from lrcli.data.moments import Moments
from lrcli.data.runner import Progress, no_progress
from lrcli.data.tally import Tally
from lrcli.data.workers import open_runner
from lrcli.errors import UsageError
from lrcli.estimators.base import Fit, too_few_rows
from lrcli.estimators.descent import GradientDescent, landscape_of
from lrcli.inference.choosing import choose
from lrcli.inference.covariances import covariance_of
from lrcli.inference.held_out import tested_on_held_out
from lrcli.inference.statistics import coefficient_table, fit_statistics
from lrcli.inference.validation import cross_validated
from lrcli.notes import Notes
from lrcli.results.fits import FitResult, FittedModel, LeftOut
from lrcli.results.model import Method, Model, RowCounts
from lrcli.results.points import sample_points
from lrcli.spec.commands import FitSpec
from lrcli.workflows.preparing import receipt
from lrcli.workflows.preparing.blueprint import Drafter
from lrcli.workflows.preparing.moments import gather_moments

_LANDSCAPE_TERMS = 50  # an exact fit with no more terms can still be plotted as descent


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
    tally, designs = gather_moments(spec, blueprint, dataset, notes)
    left_out = LeftOut(dataset.totals_rows, [*blueprint.left_out, *dataset.later_columns])
    fitted = _fitted(designs, tally, left_out, spec, dataset, notes)
    receipt.note_idle_options(spec, blueprint, fitted.model, notes)
    paths = [file.path for file in dataset.table.files if file.path]
    return FitResult([fitted], notes, blueprint.target_guess, dataset.name, paths)


def _fitted(
    designs: dict[str, Moments],
    tally: Tally,
    left_out: LeftOut,
    spec: FitSpec,
    dataset: Dataset,
    notes: Notes,
) -> FittedModel:
    """Choose among the candidates, fit the one chosen, and test it."""
    chosen, candidates = choose(designs, spec, dataset, notes)
    moments, estimator = chosen.moments, chosen.estimator
    if not estimator.can_fit(moments.problem):
        raise too_few_rows(moments.problem.size, moments.problem.rows)
    fit = estimator.fit(moments, dataset)
    if spec.descends:
        fit = GradientDescent.towards(estimator, spec).fit(moments, dataset)
    notes.extend(fit.notes)
    model, test, test_rows = _model(fit, moments, spec, dataset, notes), None, 0
    if spec.test or spec.test_size:
        test, test_rows = tested_on_held_out(model, spec, dataset, notes)
    elif spec.cv:
        known = chosen.score if fit.estimator is estimator else None
        test = cross_validated(fit, moments, known, spec, dataset, notes)
    read, used = tally.fates["read"], tally.fates["used"]
    model = replace(
        model, rows=RowCounts(read, used, test_rows, read - used - test_rows * bool(spec.test_size))
    )
    if not fit.estimate.active.all():
        left_out = receipt.with_dropped_terms(left_out, moments, notes)
    points = sample_points([model], dataset, spec.seed)[0] if spec.plots else None
    return FittedModel(model, test, [*(candidates or fit.trials)], left_out, points)


def _model(fit: Fit, moments: Moments, spec: FitSpec, dataset: Dataset, notes: Notes) -> Model:
    problem, estimator = moments.problem, fit.estimator
    notes.add(*filter(None, [fit.why_no_errors]))
    covariance = None if fit.why_no_errors else covariance_of(moments, spec, dataset, notes)
    if not problem.intercept:
        shift = "" if estimator.scale.kind == "none" else " Scaling divides, and does not shift."
        notes.add(f"With no intercept, R² is uncentred: it compares the fit with zero.{shift}")
    has_landscape = spec.descends or (problem.size <= _LANDSCAPE_TERMS and estimator.is_linear)
    errors, penalty = covariance.description if covariance else "none", estimator.penalty
    return Model(
        rows=RowCounts(problem.rows, problem.rows, 0, 0),
        method=Method(estimator.scale.kind, penalty.ridge, penalty.lasso, errors, spec.level),
        coefficients=coefficient_table(fit, moments, covariance, spec.level),
        fit=fit_statistics(fit, moments, covariance),
        descent=fit.descent,
        design=moments.design,
        working=fit.estimate.working,
        deviations=problem.deviations,
        dependencies=np.empty((0, problem.size))
        if fit.estimate.active.all()
        else problem.summed.dependency_checks,
        uncertainty=covariance.uncertainty if covariance else None,
        leverage_factor=problem.least_squares.whitener
        if errors not in ("classical", "none")
        else None,
        landscape=landscape_of(estimator, problem) if has_landscape else None,
    )
