"""Scoring every candidate by cross-validation, and keeping one."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from lrcli.data.dataset import Dataset
from lrcli.data.moments import Moments
from lrcli.errors import DataError
from lrcli.estimators.base import Estimator, too_few_rows
from lrcli.estimators.instruments import TwoStage
from lrcli.estimators.registry import estimators_for
from lrcli.inference.validation import Score, cross_validate, why_no_folds
from lrcli.notes import Notes
from lrcli.spec.fit import FitSpec


@dataclass(frozen=True)
class Candidate:
    label: str
    moments: Moments
    estimator: Estimator
    score: Score | None = None
    design_label: str = ""
    log_evidence: float | None = None


def choose(
    designs: Mapping[str, Moments], spec: FitSpec, dataset: Dataset, notes: Notes
) -> tuple[Candidate, list[list[Candidate]]]:
    """Each design's best estimator; then the simplest within a standard error of the best.

    With all the candidates, by design.
    """
    trials = [(moments, estimators_for(spec, moments.problem)) for moments in designs.values()]
    first, (estimator, *_) = trials[0]
    if first.design.instruments:
        return Candidate("", first, TwoStage(estimator.scale)), []
    if not spec.chooses_model:
        return Candidate("", first, estimator.for_design(first.design)), []
    labels = designs if spec.degree or spec.centers else [""]
    groups = [
        [
            Candidate(", ".join(filter(None, [label, e.label])), moments, e, score, label)
            for e, score in zip(estimators, scores)
        ]
        for label, (moments, estimators), scores in zip(
            labels, trials, cross_validate(trials, spec, dataset)
        )
    ]
    if spec.bayes:
        return _by_evidence([group[0] for group in groups], notes)
    scored = [[(c.score, c) for c in group if c.score] for group in groups]
    finalists = [min(pairs, key=lambda pair: pair[0].mse) for pairs in scored if pairs]
    if not finalists:
        raise _no_choice(first, estimator, dataset)
    best = min(score.mse for score, _ in finalists)
    margin = next(score.standard_error for score, _ in finalists if score.mse == best)
    # Exact fits differ only by rounding, and then the simplest is wanted.
    margin += 1e-20 * first.problem.total_squares(centred=True) / first.problem.weight
    close = [candidate for score, candidate in finalists if score.mse <= best + margin]
    chosen = min(close, key=lambda candidate: candidate.moments.problem.size)
    rule = (
        "the simplest within one standard error of the best"
        if len(groups) > 1
        else "the lowest error"
    )
    notes.add(f"Chose {chosen.label}: {rule}. Its cross-validated figures are a little optimistic.")
    return chosen, groups


def _by_evidence(
    candidates: list[Candidate], notes: Notes
) -> tuple[Candidate, list[list[Candidate]]]:
    from lrcli.estimators.bayes import Bayes

    weighed = [
        replace(c, log_evidence=Bayes(c.estimator.scale).log_evidence(c.moments))
        for c in candidates
    ]
    if not (able := [c for c in weighed if c.log_evidence is not None]):
        raise DataError("Each candidate can fit every row, so none has an evidence. Give one.")
    chosen = max(able, key=lambda candidate: candidate.log_evidence or 0.0)
    notes.add(f"Chose {chosen.label}: the highest evidence. That choice saw every fold's rows.")
    return chosen, [[candidate] for candidate in weighed]


def _no_choice(moments: Moments, estimator: Estimator, dataset: Dataset) -> DataError:
    problem = moments.problem
    if not estimator.can_fit(problem):
        return too_few_rows(problem.size, problem.rows)
    if reason := why_no_folds(moments, dataset):
        return DataError(f"Cannot choose among candidates: {reason}. Give one value, not a list.")
    return DataError(
        f"{problem.rows} rows are too few to cross-validate any candidate. "
        "Give one value in place of the list, or try --cv loo."
    )
