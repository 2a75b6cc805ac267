"""What must be known before the summary: the split, imputed values, and where bases lie."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from lrcli.core.arrays import hashed
from lrcli.design.arithmetic import evaluate, evaluate_defined
from lrcli.design.bases import family_of
from lrcli.design.frame import Frame, Sample, joined
from lrcli.design.gaps import any_of, filled
from lrcli.errors import DataError
from lrcli.formula.terms import Basis, Power, Product
from lrcli.io.reader import Request
from lrcli.io.table import Table
from lrcli.spec.commands import FitSpec
from lrcli.workflows.passes import Passes, Sums
from lrcli.workflows.preparing.blueprint import Blueprint
from lrcli.workflows.preparing.splits import Folds, Holdout
from lrcli.workflows.preparing.tally import Tally
from lrcli.workflows.preparing.training import Training

_SAMPLE_ROWS = 20_000
_SAMPLE_CELLS = 2_000_000
# From this power on, plain cross-products never keep enough digits, and a centre taken from the
# head of a sorted file is too far off.
_HIGH_POWER = 7


def has_high_powers(products: Sequence[Product]) -> bool:
    return any(isinstance(f, Power) and f.power >= _HIGH_POWER for p in products for f in p)


def _count_rows(frame: Frame) -> Sums:
    return Sums(len(frame))


def plan_training(spec: FitSpec, blueprint: Blueprint, table: Table, passes: Passes) -> Training:
    training = Training(blueprint.variables, blueprint.weights, spec.missing == "error")
    validates = spec.chooses_model or not (spec.test or spec.test_size or spec.batch_size)
    count = spec.cv if validates and spec.cv != "loo" and spec.cv else 1
    in_order = count > 1 and (spec.split == "last" or spec.errors == "hac")
    rows, holdout = 0, None
    if spec.test_size or in_order:
        counted = passes.reduce(table, Request(), _count_rows, "Counting rows")
        rows = counted.values if counted else 0
    if spec.test_size:
        holdout = Holdout.of(spec.test_size, rows, spec.seed, spec.split == "last")
        rows -= int(holdout.size) if holdout.takes_last else 0
    folds = Folds(count, spec.seed, rows if in_order else None)
    if blueprint.cluster and count > 1:
        folds = Folds.by_cluster(count, spec.seed, blueprint.cluster, _head(table, training))
    return replace(training, holdout=holdout, folds=folds)


def _head(table: Table, training: Training) -> Frame:
    head = table.head_frame(training.request)
    if head is None:
        raise DataError(f"{table.name} has no rows of data.")
    return head


@dataclass
class Survey:
    tally: Tally
    sample: Sample
    extremes: list[Sample]

    def merge(self, later: "Survey") -> "Survey":
        extremes = [a.merge(b) for a, b in zip(self.extremes, later.extremes)]
        return Survey(self.tally.merge(later.tally), self.sample.merge(later.sample), extremes)


def _survey_block(
    training: Training, inputs: list[str], categories: list[str], size: int, seed: int, block: Frame
) -> Survey:
    rows = training.rows(block)
    frame, extremes = rows.frame, []
    complete = frame.where(~any_of(frame.gaps().values(), len(frame))) if inputs else frame
    for text in inputs:
        evaluate_defined(text, complete)
        values = evaluate(text, frame)
        extremes += [Sample.of(frame, np.nan_to_num(v, nan=np.inf), 1) for v in (values, -values)]
    sample = Sample.of(frame, hashed(rows.numbers, seed + 2**32), size)
    return Survey(Tally.of(block, rows, categories), sample, extremes)


def survey(
    training: Training,
    table: Table,
    passes: Passes,
    seed: int,
    inputs: Sequence[str] = (),
    categories: Sequence[str] = (),
) -> tuple[Training, Frame, Tally]:
    """The training rule with its imputed values, and a random sample of its rows.

    The sample includes the rows in which each of `inputs` is lowest and highest.
    """
    unfilled = tuple(replace(variable, mean=np.nan) for variable in training.variables)
    size = min(_SAMPLE_ROWS, _SAMPLE_CELLS // len(unfilled))
    rule = replace(training, variables=unfilled)
    function = partial(_survey_block, rule, list(inputs), list(categories), size, seed)
    found = passes.reduce(table, training.request, function, "Surveying")
    if found is None:
        raise DataError(f"{table.name} has no rows of data.")
    variables = tuple(map(found.tally.described, unfilled))
    sample = found.sample.frame
    if len(sample) == size:
        sample = joined([sample, *(extreme.frame for extreme in found.extremes)])
    sample = filled(sample, variables, sample.gaps())
    return replace(training, variables=variables), sample, found.tally


def placed_inputs(products: Sequence[Product]) -> list[str]:
    """The inputs of the bases that leave their placing to the data."""
    bases = (factor for product in products for factor in product if isinstance(factor, Basis))
    return list(dict.fromkeys(text for b in bases if family_of(b).needs_data for text in b.inputs))


def sample_training(
    training: Training, blueprint: Blueprint, table: Table, passes: Passes, seed: int
) -> tuple[Training, Frame]:
    """Rows to learn the design from. The head will do, unless the answer depends on them."""
    inputs = placed_inputs(blueprint.products)
    imputes = any(v.imputed and v.kind != "category" for v in training.variables)
    if inputs or imputes or has_high_powers(blueprint.products):
        return survey(training, table, passes, seed, inputs)[:2]
    # Its rows may come from several files, so its faults are left for the pass to name.
    lenient = replace(training, weights=None, refuses_gaps=False)
    return training, lenient.rows(_head(table, training)).frame
