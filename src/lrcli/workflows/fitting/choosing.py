"""Scoring every candidate model by cross-validation, and keeping one."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from lrcli import limits
from lrcli.core.arrays import Floats
from lrcli.core.penalties import Penalty
from lrcli.core.problem import Problem
from lrcli.design.design import Design
from lrcli.errors import DataError, UsageError
from lrcli.notes import Notes
from lrcli.spec.commands import FitSpec
from lrcli.workflows.fitting.results import Candidate
from lrcli.workflows.fitting.summarise import Folded
from lrcli.workflows.fitting.trained import Trained
from lrcli.workflows.fitting.validation import (
    Score,
    Smoother,
    category_within_clusters,
    k_fold,
    leave_one_out,
    unseen_in_tests,
)
from lrcli.workflows.solve import Solver, too_few_rows


@dataclass
class Contender:
    label: str
    design: Design
    folded: Folded
    problem: Problem
    penalty: Penalty
    score: Score | None = None

    def is_solvable(self, solver: Solver) -> bool:
        return self.problem.rows >= self.problem.size or not solver.needs_rows(self.penalty)


def contenders_for(
    label: str, design: Design, folded: Folded, problem: Problem, spec: FitSpec
) -> list[Contender]:
    """One for each penalty to try on this design."""
    ridges: Any = spec.ridge
    lassos: Any = spec.lasso
    if "auto" in (ridges, lassos):
        penalised, both = Solver.of(spec).penalised(problem), ridges == lassos
        ridges = tuple(penalised.ridge_grid(1 if both else 4)) if ridges == "auto" else ridges
        lassos = tuple(penalised.lasso_grid(4 if both else 10)) if lassos == "auto" else lassos
    contenders = []
    for ridge, lasso in itertools.product(dict.fromkeys(ridges), dict.fromkeys(lassos)):
        penalty = Penalty(lasso, ridge)
        parts = [label if spec.degree or spec.centers else ""]
        parts += [f"ridge {penalty.ridge:g}" if len(ridges) > 1 else ""]
        parts += [f"lasso {penalty.lasso:g}" if len(lassos) > 1 else ""]
        contenders.append(
            Contender(", ".join(filter(None, parts)), design, folded, problem, penalty)
        )
    if len(contenders) > limits.CANDIDATES:
        raise UsageError(f"These penalties are past the limit of {limits.CANDIDATES:,} candidates.")
    return contenders


def _fit_fold(
    solver: Solver, penalties: list[Penalty], rank: int, problem: Problem
) -> list[Floats | None]:
    possible = [p for p in penalties if problem.rows > rank or not solver.needs_rows(p)]
    fits = dict(zip(possible, solver.estimates(problem, possible))) if possible else {}
    return [fits[penalty].working if penalty in fits else None for penalty in penalties]


def score(groups: Sequence[list[Contender]], trained: Trained) -> None:
    """Give each contender its cross-validated score, where the rows allow one."""
    solver = trained.solver
    groups = [
        solvable for group in groups if (solvable := [c for c in group if c.is_solvable(solver)])
    ]
    scores: list[Score | None] = []
    smoothers: list[Smoother] = []
    for group in groups:
        design, problem = group[0].design, group[0].problem
        penalties = [contender.penalty for contender in group]
        if trained.spec.cv == "loo":
            smoothers += Smoother.each(design, problem, solver, penalties)
        else:
            fitter = partial(_fit_fold, solver, penalties, problem.least_squares.rank)
            scores += k_fold(trained, design, group[0].folded, problem, fitter) or [None] * len(
                group
            )
    if smoothers:
        scores = leave_one_out(trained, groups[0][0].folded, smoothers)
    for contender, found in zip(itertools.chain.from_iterable(groups), scores):
        contender.score = found


def choose(
    groups: Sequence[list[Contender]], trained: Trained, notes: Notes
) -> tuple[Contender, list[Candidate]]:
    """Each design's best penalty; then the simplest design within a standard error of the best."""
    if not trained.spec.chooses_model:
        return groups[0][0], []
    score(groups, trained)
    scored = [[(c.score, c) for c in group if c.score] for group in groups]
    finalists = [min(pairs, key=lambda pair: pair[0].mse) for pairs in scored if pairs]
    if not finalists:
        first = groups[0][0]
        if not first.is_solvable(trained.solver):
            raise too_few_rows(first.problem.size, first.problem.rows)
        if name := category_within_clusters(trained, first.design, first.folded):
            raise DataError(
                f"Cannot choose among candidates: {unseen_in_tests(name)}. "
                "Give one value in place of the list."
            )
        raise DataError(
            f"{first.problem.rows} rows are too few to cross-validate any candidate. "
            "Give one value in place of the list, or try --cv loo."
        )
    best = min(score.mse for score, _ in finalists)
    margin = next(score.standard_error for score, _ in finalists if score.mse == best)
    # Exact fits differ only by rounding, and then the simplest is wanted.
    margin += 1e-20 * groups[0][0].problem.total_squares(centred=True) / groups[0][0].problem.weight
    close = [contender for score, contender in finalists if score.mse <= best + margin]
    chosen = min(close, key=lambda contender: contender.problem.size)
    rule = (
        "the simplest within one standard error of the best"
        if len(groups) > 1
        else "the lowest error"
    )
    notes.add(f"Chose {chosen.label}: {rule}. Its cross-validated figures are a little optimistic.")
    return chosen, [row for group in groups for row in _rows(group, chosen, trained.solver)]


def _rows(group: list[Contender], chosen: Contender, solver: Solver) -> list[Candidate]:
    problem, costs = group[0].problem, {}
    if penalties := [contender.penalty for contender in group if contender.is_solvable(solver)]:
        working = np.column_stack([fit.working for fit in solver.estimates(problem, penalties)])
        costs = dict(zip(penalties, (problem.rss(working) / problem.weight / 2).tolist()))
    return [
        Candidate(
            contender.label,
            contender.score.mse if contender.score else None,
            contender.score.standard_error if contender.score else None,
            costs.get(contender.penalty),
            contender is chosen,
            "" if contender.score else "too few rows",
        )
        for contender in group
    ]
