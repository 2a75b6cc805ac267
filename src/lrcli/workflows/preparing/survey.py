"""What must be known before the summary: the split, imputed values, and where bases lie."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from lrcli.core.arrays import hashed
from lrcli.data.dataset import Dataset
from lrcli.data.rows import RowRule, Rows
from lrcli.data.splits import FirstClusters, Folds, Holdout
from lrcli.data.tally import Tally
from lrcli.design.arithmetic import evaluate, evaluate_defined
from lrcli.design.bases import family_of
from lrcli.design.frame import Frame, Sample, joined
from lrcli.design.gaps import any_of, filled
from lrcli.errors import DataError
from lrcli.formula.terms import Basis, Power, Product
from lrcli.spec.commands import FitSpec
from lrcli.workflows.preparing.blueprint import Blueprint

_SAMPLE_ROWS = 20_000
_SAMPLE_CELLS = 2_000_000
_FEWEST_HEAD_ROWS = 20  # that can stand for a longer table
_DEALT_PER_FOLD = 10  # clusters
# From this power on, plain cross-products never keep enough digits, and a centre taken from the
# head of a sorted file is too far off.
_HIGH_POWER = 7


def has_high_powers(products: Sequence[Product]) -> bool:
    return any(isinstance(f, Power) and f.power >= _HIGH_POWER for p in products for f in p)


def plan_splits(spec: FitSpec, blueprint: Blueprint, dataset: Dataset) -> None:
    """Add the held-out rows and the folds to the dataset's rule."""
    validates = spec.chooses_model or not (spec.test or spec.test_size or spec.batch_size)
    count = spec.cv if validates and spec.cv != "loo" and spec.cv else 1
    in_order = count > 1 and (spec.split == "last" or spec.errors == "hac")
    rows, holdout = dataset.count() if spec.test_size or in_order else 0, None
    if spec.test_size:
        holdout = Holdout.of(spec.test_size, rows, spec.seed, spec.split == "last")
        rows -= int(holdout.size) if holdout.takes_last else 0
    dataset.rule = replace(dataset.rule, holdout=holdout)
    folds = Folds(count, spec.seed, rows if in_order else None)
    if blueprint.cluster and count > 1:
        first = _first_clusters(dataset, blueprint.cluster, _DEALT_PER_FOLD * count)
        folds = Folds.by_cluster(count, spec.seed, blueprint.cluster, first)
    dataset.rule = replace(dataset.rule, folds=folds)


def _clusters_in(wanted: int, cluster: str, rows: Rows) -> FirstClusters:
    return FirstClusters.of(wanted, cluster, rows.frame)


def _first_clusters(dataset: Dataset, cluster: str, wanted: int) -> FirstClusters:
    function = partial(_clusters_in, wanted, cluster)
    first = function(dataset.head())
    if len(first.ids) == wanted or dataset.table.is_all_head:
        return first
    dataset.expect_more_passes()
    return dataset.reduce(function, "Finding clusters") or first


@dataclass
class Survey:
    tally: Tally
    sample: Sample
    extremes: list[Sample]

    def merge(self, later: "Survey") -> "Survey":
        extremes = [a.merge(b) for a, b in zip(self.extremes, later.extremes)]
        return Survey(self.tally.merge(later.tally), self.sample.merge(later.sample), extremes)


def _survey_block(
    inputs: list[str], categories: list[str], size: int, seed: int, rows: Rows
) -> Survey:
    frame, extremes = rows.frame, []
    complete = frame.where(~any_of(frame.gaps().values(), len(frame))) if inputs else frame
    for text in inputs:
        evaluate_defined(text, complete)
        values = evaluate(text, frame)
        extremes += [Sample.of(frame, np.nan_to_num(v, nan=np.inf), 1) for v in (values, -values)]
    sample = Sample.of(frame, hashed(rows.numbers, seed + 2**32), size)
    return Survey(Tally.of(rows, categories), sample, extremes)


def survey(
    dataset: Dataset, seed: int, inputs: Sequence[str] = (), categories: Sequence[str] = ()
) -> tuple[Frame, Tally]:
    """A random sample of the training rows. The dataset's rule gains its imputed values.

    The sample includes the rows in which each of `inputs` is lowest and highest.
    """
    unfilled = tuple(replace(variable, mean=np.nan) for variable in dataset.rule.variables)
    size = min(_SAMPLE_ROWS, _SAMPLE_CELLS // len(unfilled))
    rule: RowRule = replace(dataset.rule, variables=unfilled)
    function = partial(_survey_block, list(inputs), list(categories), size, seed)
    found = dataset.reduce(function, "Surveying", rule.training)
    if found is None:
        raise DataError(f"{dataset.name} has no rows of data.")
    variables = tuple(map(found.tally.described, unfilled))
    sample = found.sample.frame
    if len(sample) == size:
        sample = joined([sample, *(extreme.frame for extreme in found.extremes)])
    dataset.rule = replace(rule, variables=variables)
    return filled(sample, variables, sample.gaps()), found.tally


def placed_inputs(products: Sequence[Product]) -> list[str]:
    """The inputs of the bases that leave their placing to the data."""
    bases = (factor for product in products for factor in product if isinstance(factor, Basis))
    return list(dict.fromkeys(text for b in bases if family_of(b).needs_data for text in b.inputs))


def sample_training(dataset: Dataset, blueprint: Blueprint, seed: int) -> tuple[Frame, bool]:
    """Rows to learn the design from, and whether they stand for the whole table.

    The head will do, unless the answer depends on them or it has next to none.
    """
    inputs, is_all_head = placed_inputs(blueprint.products), dataset.table.is_all_head
    imputes = any(v.imputed and v.kind != "category" for v in dataset.rule.variables)
    if not (inputs or imputes or has_high_powers(blueprint.products)):
        head = dataset.head().frame
        if is_all_head or len(head) >= _FEWEST_HEAD_ROWS:
            return head, is_all_head
    dataset.expect_more_passes()
    return survey(dataset, seed, inputs)[0], True
