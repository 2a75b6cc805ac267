"""What is kept of the candidates: their errors, and the path of the chosen design's penalties."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lrcli.core.arrays import Floats
from lrcli.core.statistics import finite
from lrcli.design.design import Design
from lrcli.estimators.base import paths
from lrcli.inference.choosing import Candidate
from lrcli.results.fits import TestResult
from lrcli.results.model import CandidateRow, PenaltyPath

_PATH_CELLS = 100_000


class Solved(NamedTuple):
    """One design's candidates, fitted to all of the training rows."""

    candidates: Sequence[Candidate]
    design: Design
    working: Floats  # (p, candidates), NaN where the rows are too few


def solved_candidates(by_design: Sequence[Sequence[Candidate]]) -> list[Solved]:
    solved = []
    for candidates in by_design:
        moments = candidates[0].moments
        estimators = [each.estimator for each in candidates]
        is_able = [estimator.can_fit(moments.problem) for estimator in estimators]
        working = np.full((moments.problem.size, len(estimators)), np.nan)
        working[:, is_able] = paths(
            [e for e, able in zip(estimators, is_able) if able], moments.problem
        )
        solved.append(Solved(candidates, moments.design, working))
    return solved


def candidate_rows(
    solved: Sequence[Solved], chosen: Candidate, test: TestResult | None
) -> tuple[CandidateRow, ...]:
    rows, tested = [], iter(test.rival_errors if test else ())
    for candidates, _, working in solved:
        problem = candidates[0].moments.problem
        errors = problem.rss(np.nan_to_num(working)) / problem.weight + 0 * working[0]
        for candidate, error in zip(candidates, errors.tolist()):
            score, penalty = candidate.score, candidate.estimator.penalty
            rows.append(
                CandidateRow(
                    candidate.label,
                    score.mse if score else None,
                    score.standard_error if score else None,
                    finite(error / 2),
                    candidate is chosen,
                    "" if score or candidate.log_evidence is not None else "too few rows",
                    train_mse=finite(error),
                    test_mse=finite(next(tested, None)),
                    design=candidate.design_label,
                    ridge=penalty.ridge,
                    lasso=penalty.lasso,
                    log_evidence=candidate.log_evidence,
                )
            )
    return tuple(rows)


def penalty_path(solved: Sequence[Solved], chosen: Candidate) -> PenaltyPath | None:
    """Along the lasso if it varies, else along the ridge, with the other held as chosen."""
    own = next((each for each in solved if each.design is chosen.moments.design), None)
    penalties = [candidate.estimator.penalty for candidate in own.candidates] if own else []
    if own is None or len(penalties) < 2 or own.working.size > _PATH_CELLS:
        return None
    along, held = (
        ("lasso", "ridge") if len({each.lasso for each in penalties}) > 1 else ("ridge", "lasso")
    )
    is_on = [
        getattr(each, held) == getattr(chosen.estimator.penalty, held)
        and np.isfinite(working).all()
        for each, working in zip(penalties, own.working.T)
    ]
    strengths = np.array([getattr(each, along) for each in penalties])[is_on]
    raw = own.design.centring.to_raw(own.working[:, is_on])
    return PenaltyPath(along, np.sort(strengths), raw[:, np.argsort(strengths)])
