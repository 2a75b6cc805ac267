"""What must be known before the moments: the split, imputed values, and where bases lie."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from lrcli.core.arrays import hashed
from lrcli.data.dataset import Dataset
from lrcli.data.rows import RowRule, Rows, every_row
from lrcli.data.splits import ClusterSizes, FirstClusters, Folds, Holdout
from lrcli.data.tally import Tally
from lrcli.design.arithmetic import evaluate, evaluate_defined
from lrcli.design.bases import family_of
from lrcli.design.frame import Frame, Sample, joined
from lrcli.design.gaps import any_of, filled
from lrcli.errors import DataError
from lrcli.formula.expression import columns_in
from lrcli.formula.terms import Basis, Power, Product
from lrcli.spec.fit import FitSpec
from lrcli.text import quoted
from lrcli.workflows.preparing.blueprint import Blueprint
from lrcli.workflows.preparing.time_order import newest_first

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
    validates = spec.chooses_by_folds or not (spec.test or spec.test_size or spec.batch_size)
    count = spec.cv if validates and spec.cv != "loo" and spec.cv else 1
    holdout = _holdout(spec, blueprint.cluster, dataset)
    dataset.rule = replace(dataset.rule, holdout=holdout)
    trained_on = None
    if count > 1 and (spec.split != "random" or spec.errors == "hac") and not blueprint.cluster:
        rows = holdout.rows if holdout else dataset.count()
        held = int(holdout.size) if holdout else 0
        trained_on = range(held * (spec.split == "first"), rows - held * (spec.split == "last"))
    folds = Folds(count, spec.seed, trained_on)
    if blueprint.cluster and count > 1:
        first = _first_clusters(dataset, blueprint.cluster, _DEALT_PER_FOLD * count)
        folds = Folds.by_cluster(count, spec.seed, blueprint.cluster, first)
    dataset.rule = replace(dataset.rule, folds=folds)


def _holdout(spec: FitSpec, cluster: str | None, dataset: Dataset) -> Holdout | None:
    if not spec.test_size:
        return None
    if spec.split == "last" and (name := newest_first(dataset)):
        raise DataError(
            f"{dataset.name} runs from newest to oldest in {quoted(name)}, so --split last would "
            "test on the oldest rows. Give --split first, which holds out the newest."
        )
    if not cluster:
        return Holdout.of(spec.test_size, dataset.count(), spec.seed, spec.split)
    dataset.expect_more_passes()
    sizes = dataset.reduce(partial(_cluster_sizes, cluster), "Counting clusters", every_row)
    return Holdout.of_clusters(spec.test_size, cluster, sizes, spec.seed, spec.split)


def _cluster_sizes(cluster: str, rows: Rows) -> ClusterSizes:
    return ClusterSizes.of(rows.frame.identities[cluster].numbers, np.ones(len(rows)), rows.numbers)


def _clusters_in(wanted: int, cluster: str, rows: Rows) -> FirstClusters:
    return FirstClusters.of(wanted, cluster, rows.frame)


def _first_clusters(dataset: Dataset, cluster: str, wanted: int) -> FirstClusters:
    function = partial(_clusters_in, wanted, cluster)
    first = function(dataset.head())
    if len(first.ids) == wanted or dataset.is_small:
        return first
    dataset.expect_more_passes()
    return dataset.reduce(function, "Finding clusters")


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
    gaps = (mask for name, mask in frame.gaps().items() if name in columns_in(*inputs))
    complete = frame.where(~any_of(gaps, len(frame))) if inputs else frame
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
    unfilled = tuple(replace(v, mean=np.nan) if v.is_numeric else v for v in dataset.rule.variables)
    size = min(_SAMPLE_ROWS, _SAMPLE_CELLS // len(unfilled))
    rule: RowRule = replace(dataset.rule, variables=unfilled)
    function = partial(_survey_block, list(inputs), list(categories), size, seed)
    found = dataset.reduce(function, "Surveying", rule.training)
    variables = tuple(map(found.tally.described, unfilled))
    sample = found.sample.frame
    if len(sample) == size:
        sample = joined([sample, *(extreme.frame for extreme in found.extremes)])
    dataset.rule = replace(rule, variables=variables)
    return filled(sample, [v for v in variables if v.imputed], sample.gaps()), found.tally


def placed_inputs(products: Sequence[Product]) -> list[str]:
    """The inputs of the bases that leave their placing to the data."""
    bases = (factor for product in products for factor in product if isinstance(factor, Basis))
    return list(
        dict.fromkeys(
            text for b in bases if not b.is_placed and family_of(b).needs_data for text in b.inputs
        )
    )


def sample_training(dataset: Dataset, blueprint: Blueprint, seed: int) -> tuple[Frame, bool]:
    """Rows to learn the design from, and whether they stand for the whole table.

    The head will do, unless the answer depends on them or it has next to none.
    """
    inputs = placed_inputs(blueprint.products)
    is_small = dataset.is_small
    imputes = any(v.imputed and v.is_numeric for v in dataset.rule.variables)
    if not (inputs or imputes or has_high_powers(blueprint.products)):
        head = dataset.head().frame
        if is_small or len(head) >= _FEWEST_HEAD_ROWS:
            return head, is_small
    dataset.expect_more_passes()
    return survey(dataset, seed, inputs)[0], True
