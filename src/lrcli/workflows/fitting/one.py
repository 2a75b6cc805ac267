"""One model, from its moments: chosen among its candidates, fitted and tested."""

from dataclasses import replace

import numpy as np

from lrcli.core.arrays import Floats
from lrcli.data.dataset import Dataset
from lrcli.data.moments import Moments, SummedMoments
from lrcli.design.frame import Frame
from lrcli.errors import NoRows
from lrcli.estimators.base import Fit, too_few_rows
from lrcli.estimators.descent import GradientDescent, landscape_of
from lrcli.inference.candidates import candidate_rows, penalty_path, solved_candidates
from lrcli.inference.checks import is_routine, run_checks
from lrcli.inference.choosing import choose
from lrcli.inference.covariances import StandardErrors
from lrcli.inference.held_out import tested_on_held_out
from lrcli.inference.ruling_rows import ruling_rows
from lrcli.inference.statistics import coefficient_table, fit_statistics
from lrcli.inference.validation import cross_validated
from lrcli.notes import Notes
from lrcli.results.checks import Checks, Failure
from lrcli.results.effects import Effects
from lrcli.results.fits import FittedModel, LeftOut
from lrcli.results.level_index import LevelIndex
from lrcli.results.model import Method, Model, RowCounts
from lrcli.results.points import points_of, sample_rows
from lrcli.spec.fit import FitSpec
from lrcli.workflows.preparing import receipt
from lrcli.workflows.preparing.moments import Gathered, Task

_OF_ERRORS = ("spread", "order")  # the checks that matter only to standard errors
_LANDSCAPE_TERMS = 50  # an exact fit with no more terms can still be plotted as descent


def fit_one(task: Task, gathered: Gathered, dataset: Dataset) -> FittedModel:
    spec, blueprint, notes = task
    dataset.rule = gathered.rule
    chosen, rivals = choose(gathered.designs, spec, dataset, notes)
    moments, estimator = chosen.moments, chosen.estimator
    if not estimator.can_fit(moments.problem):
        raise too_few_rows(moments.problem.size, moments.problem.rows)
    fit = estimator.fit(moments, dataset)
    if spec.descends:
        fit = GradientDescent.towards(estimator, spec).fit(moments, dataset)
    notes.extend(fit.notes)
    moments = fit.moments or moments
    model = _model(fit, moments, spec, dataset, notes)
    test = None
    test_rows = 0
    checks = _checked(fit, moments, gathered.sample, spec, dataset, notes)
    solved = solved_candidates(rivals)
    if spec.test or spec.test_size:
        try:
            test, test_rows = tested_on_held_out(
                model, [(own.design, own.working) for own in solved], spec, dataset, notes
            )
        except NoRows as fault:
            if not spec.by:
                raise
            notes.warn(f"No test figures. {fault}")
    elif spec.cv:
        known = chosen.score if fit.estimator is estimator else None
        test = cross_validated(fit, model.method, chosen.moments, known, spec, dataset, notes)
    read, used, filtered = gathered.tally.fates["read"], moments.problem.rows, dataset.filtered_rows
    dropped = read - used - test_rows * bool(spec.test_size)
    rows = RowCounts(read + filtered, used, test_rows, dropped, filtered)
    model = replace(model, rows=rows, label=blueprint.label, test=test.figures if test else None)
    model = replace(
        model,
        candidates=candidate_rows(solved, chosen, test) or tuple(fit.trials),
        path=penalty_path(solved, chosen),
    )
    if spec.test_size and spec.output:
        notes.add("The saved model has not seen the test rows. Without --test-size, it fits all.")
    left_out = replace(left_out_of(task, dataset), singletons=gathered.tally.fates["singleton"])
    receipt.note_effects(moments, notes)
    if not fit.estimate.active.all():
        left_out = receipt.with_dropped_terms(left_out, moments, notes)
        model = replace(model, affected_terms=tuple(left_out.affected_terms))
    points = (
        points_of(model, *sample_rows(dataset, spec.seed, [model]), dataset.name)
        if spec.draws
        else None
    )
    predictions = test.predictions if test else []
    return FittedModel(model, notes, left_out, predictions, checks, points)


def _checked(
    fit: Fit, moments: Moments, sample: Frame, spec: FitSpec, dataset: Dataset, notes: Notes
) -> Checks | None:
    """The rows that may rule the fit come from the checks' pass, or else from the main one."""
    if not isinstance(moments, SummedMoments) or fit.stages:
        return None
    checks, suspects, problem = None, moments.suspects, moments.problem
    is_wanted = spec.checks or (is_routine(problem.rows, problem.size) and not moments.effects)
    if is_wanted and (found := run_checks(moments, sample, spec.errors, dataset)):
        checks, suspects = found
        if spec.select:  # which gives no standard errors to mend
            checks = replace(checks, failed=[f for f in checks.failed if f.check not in _OF_ERRORS])
    if suspects and (ruling := ruling_rows(moments, suspects, fit.is_least_squares)):
        may_resist = ruling.is_resistible and not (spec.penalised or moments.effects)
        if not (spec.resists and may_resist):
            notes.warn(
                ruling.warning + (" Or --loss huber resists such rows." if may_resist else "")
            )
        if checks and checks.failed:
            first = Failure("rows", ruling.finding, "Settle that first; it may cause what follows.")
            checks = replace(checks, failed=[first, *checks.failed])
    if spec.checks and not (checks and fit.is_least_squares):
        notes.warn("No checks: they need a least-squares fit that leaves some residuals.")
    return checks if fit.is_least_squares else None


def left_out_of(task: Task, dataset: Dataset) -> LeftOut:
    return LeftOut(dataset.totals_rows, [*task.blueprint.left_out, *dataset.later_columns])


def _model(fit: Fit, moments: Moments, spec: FitSpec, dataset: Dataset, notes: Notes) -> Model:
    problem, estimator = moments.problem, fit.estimator
    notes.add(*filter(None, [fit.why_no_errors]))
    standard_errors = StandardErrors(moments, spec, dataset, notes)
    covariance = None if fit.why_no_errors else fit.covariance or standard_errors.covariance(fit)
    is_structural = bool(moments.effects or fit.stages)
    if not (problem.intercept or moments.effects):
        shift = "" if estimator.scale.kind == "none" else " Scaling divides, and does not shift."
        notes.add(f"With no intercept, R² is uncentred: it compares the fit with zero.{shift}")
    has_landscape = spec.descends or (
        problem.size <= _LANDSCAPE_TERMS and estimator.is_linear and not is_structural
    )
    errors = covariance.description if covariance else "none"
    penalty = estimator.penalty
    # Classical errors hold the leverages too. With no errors, only plots use them.
    is_cheap = isinstance(moments, SummedMoments) and problem.size <= _LANDSCAPE_TERMS
    needs_leverages = (
        errors != "classical" and not is_structural and (covariance is not None or is_cheap)
    )
    return Model(
        rows=RowCounts(problem.rows, problem.rows, 0, 0),
        method=Method(
            estimator.scale.kind,
            penalty.ridge,
            penalty.lasso,
            errors,
            spec.level,
            dataset.condition,
            estimator.name,
            spec.quantile[0] if spec.quantile else None,
        ),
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
        leverage_factor=problem.least_squares.whitener if needs_leverages else None,
        landscape=landscape_of(estimator, problem) if has_landscape else None,
        effects=_effects(moments, fit.estimate.working),
        first_stage=standard_errors.first_stage(fit),
        sargan=standard_errors.sargan(fit),
    )


def _effects(moments: Moments, working: Floats) -> Effects | None:
    design, absorbed = moments.design, moments.effects
    if absorbed is None:
        return None
    values = absorbed.in_residuals(working)
    values[0] += design.centres[design.target]
    levels = [
        LevelIndex(dict(zip(names, own.labels)))
        for names, own in zip(design.effects, absorbed.levels)
    ]
    mean = sum(
        float(np.average(own, weights=weights)) for own, weights in zip(values, absorbed.weights)
    )
    return Effects(levels, values, absorbed.sets, mean)
