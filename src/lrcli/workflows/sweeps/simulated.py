"""Bias and variance against a known truth."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from lrcli.core.arrays import Floats
from lrcli.data.runner import Progress, ordered_map
from lrcli.design.arithmetic import evaluate, evaluate_defined
from lrcli.design.bases import SETTINGS
from lrcli.design.design import Design
from lrcli.design.frame import Variable
from lrcli.errors import UsageError
from lrcli.formula.names import ColumnNames
from lrcli.formula.parser import Vocabulary, parse_terms
from lrcli.formula.terms import category_columns, expressions_in
from lrcli.notes import Notes
from lrcli.spec.commands import BiasvarSpec
from lrcli.text import visible
from lrcli.workflows.preparing.basis_flags import expanded
from lrcli.workflows.preparing.survey import placed_inputs
from lrcli.workflows.simulate import Truth
from lrcli.workflows.sweeps.candidates import (
    Spread,
    SweptModel,
    batch_sizes,
    swept_models,
)
from lrcli.workflows.sweeps.results import BiasvarResult, Curves, Decomposition

_DEFAULT_ROWS = 25


def _simulated_designs(spec: BiasvarSpec, truth: Truth) -> dict[str, Design]:
    if unused := spec.given("target", "exclude", "categorical", "ordinal", "missing"):
        raise UsageError(f"{unused[0]} goes with a DATA file, and not with --truth.")
    vocabulary = Vocabulary(ColumnNames(truth.inputs, "The truth"), SETTINGS, lambda: truth.inputs)
    products, intercept = parse_terms(
        "".join(spec.formula) or " + ".join(spec.features or "."), vocabulary
    )
    intercept = intercept and not spec.no_intercept
    candidates = expanded(products, spec)
    if category_columns(products) or not (intercept or all(candidates.values())):
        raise UsageError("The model needs at least one term, and the truth's inputs are numbers.")
    # Bases are spread over the whole range, and shared by the data sets.
    points = truth.test_points()
    for text in expressions_in(products):
        evaluate_defined(text, truth.frame(points))
    if len(truth.inputs) == 1:
        points = truth.in_range(np.linspace(0, 1, 1001)[:, None])
    sample = truth.frame(points)
    for text in placed_inputs([product for terms in candidates.values() for product in terms]):
        sample = sample.where(np.isfinite(evaluate(text, sample)))
    variables = [Variable(name, "number") for name in truth.inputs]
    return {
        k: Design.learn("0", terms, intercept, sample, variables) for k, terms in candidates.items()
    }


def _draw(truth: Truth, rows: int, sizes: Iterator[int]) -> Iterator[tuple[Floats | None, Floats]]:
    """Batches of inputs (None on a grid) and noise. The first data set is simulate's."""
    random = np.random.RandomState(truth.spec.seed)
    count = len(truth.inputs)
    for size in sizes:
        if truth.spec.sampling == "grid":
            yield None, random.randn(size, rows)
        else:
            shares, noise = zip(
                *((random.rand(rows, count), random.randn(rows)) for _ in range(size))
            )
            yield truth.in_range(np.concatenate(shares)), np.array(noise)


class _Experiment:
    """One model against a truth. A fit is held by its coordinates in an orthonormal basis of
    the curves that the design can draw, so that distances between fits cost p and not 1,000."""

    def __init__(self, swept: SweptModel, truth: Truth) -> None:
        self.swept, self.truth = swept, truth
        points = truth.test_points()
        self.count = len(points)
        self.basis, self.root = np.linalg.qr(swept.design.defined_rows(truth.frame(points)))
        self.true_curve = truth.values(points)
        self.exact, self.smoother = None, None
        if truth.spec.sampling == "grid" and swept.estimator.is_linear:
            grid = truth.grid(swept.rows)
            rows = swept.design.defined_rows(truth.frame(grid))
            span = np.linalg.qr(rows)[0]  # the fit sees y only through this projection
            self.smoother = self.root @ swept.fit(rows[None], span[None])[0] @ span.T
            variance = truth.spec.noise**2 * float((self.smoother**2).sum()) / self.count
            self.exact = {
                "bias2": self.bias2(self.smoother @ truth.values(grid)),
                "variance": variance,
            }

    def bias2(self, coordinates: Floats) -> float:
        bias2 = float(((self.basis @ coordinates - self.true_curve) ** 2).mean())
        return bias2 if not bias2 < 1e-22 * (self.true_curve**2).mean() else 0.0

    def fits(self, points: Floats | None, noise: Floats) -> "_Fits":
        swept, truth = self.swept, self.truth
        points = truth.grid(swept.rows) if points is None else points
        signal = np.broadcast_to(truth.values(points).reshape(-1, swept.rows), noise.shape)
        targets = signal + truth.spec.noise * noise
        if self.smoother is not None:
            return _Fits(
                Spread.of(targets @ self.smoother.T),
                Spread.of(signal @ self.smoother.T),
                len(noise) * float((self.smoother**2).sum()),
            )
        rows = swept.design.defined_rows(truth.frame(points))
        rows = np.broadcast_to(
            rows.reshape(-1, swept.rows, rows.shape[1]), (*noise.shape, rows.shape[1])
        )
        if not swept.estimator.is_linear:
            fits = swept.fit(rows, targets[:, :, None])[:, :, 0] @ self.root.T
            return _Fits(Spread.of(fits), Spread.of(fits), 0.0)
        # The fit sees y only through its projection on the span, so that is all the noise it gets.
        span = np.linalg.qr(rows)[0]
        fits = self.root @ swept.fit(rows, np.dstack([targets, signal, span]))
        gains = (fits[:, :, 2:] ** 2).sum(axis=(1, 2))
        return _Fits(
            Spread.of(fits[:, :, 0]),
            Spread.of(fits[:, :, 1]),
            float(gains.sum()),
            float(gains.max()),
        )

    def is_rough(self, fits: "_Fits") -> bool:
        """Whether another seed would give much other figures, since a few data sets make them."""
        datasets, noise = fits.drawn.count, self.truth.spec.noise**2
        is_ruled = fits.largest_gain > max(0.2, 4 / datasets) * fits.noise_gain
        return noise > 0 and (
            is_ruled or fits.expected.scatter / self.count / datasets**2 > noise / 20
        )

    def outcome(self, fits: "_Fits") -> tuple[Decomposition, Curves]:
        noise = self.truth.spec.noise**2
        datasets = fits.drawn.count
        by_inputs = fits.expected.scatter / (datasets - 1) / self.count
        variance = by_inputs + noise * fits.noise_gain / datasets / self.count
        # The mean of a few fits strays by chance, and that is no bias.
        bias2 = max(self.bias2(fits.expected.mean) - by_inputs / datasets, 0.0)
        raw = {
            "bias2": self.bias2(fits.drawn.mean),
            "variance": fits.drawn.scatter / datasets / self.count,
        }
        floor, label = bias2 + noise, self.swept.label
        model = Decomposition(
            label, bias2, variance, noise, floor, floor + variance, self.exact, raw
        )
        x = self.truth.test_points()[:, 0]
        return model, Curves(x, fits.drawn.first @ self.basis.T, self.basis @ fits.expected.mean)


@dataclass
class _Fits:
    drawn: Spread
    expected: Spread  # over the noise, for each data set's inputs, where that can be had
    noise_gain: float  # summed over data sets: the variance that noise of sd 1 adds to the fit
    largest_gain: float = 0.0  # of any one data set

    def merge(self, later: "_Fits") -> "_Fits":
        gain = self.noise_gain + later.noise_gain
        drawn, expected = self.drawn.merge(later.drawn), self.expected.merge(later.expected)
        return _Fits(drawn, expected, gain, max(self.largest_gain, later.largest_gain))


def _spreads(group: list[_Experiment], spec: BiasvarSpec, progress: Progress) -> list[_Fits]:
    """Experiments with the same number of rows, all fitted to the same data sets."""

    def fit_batch(batch: tuple[Floats | None, Floats]) -> list[_Fits]:
        return [experiment.fits(*batch) for experiment in group]

    sizes = batch_sizes(spec.datasets, [experiment.swept for experiment in group])
    batches = ordered_map(
        fit_batch, _draw(group[0].truth, group[0].swept.rows, sizes), spec.threads
    )
    totals = next(batches)
    for spreads in batches:
        totals = [total.merge(spread) for total, spread in zip(totals, spreads)]
        progress("Fitting", 0, totals[0].drawn.count / spec.datasets)
    return totals


def simulated(spec: BiasvarSpec, progress: Progress) -> BiasvarResult:
    truth, notes = Truth.of(spec), Notes()
    all_swept = swept_models(spec, _simulated_designs(spec, truth), spec.rows or (_DEFAULT_ROWS,))
    experiments = [_Experiment(swept, truth) for swept in all_swept]
    spreads: dict[_Experiment, _Fits] = {}
    for rows in {swept.rows for swept in all_swept}:
        group = [experiment for experiment in experiments if experiment.swept.rows == rows]
        spreads.update(zip(group, _spreads(group, spec, progress)))
    models, curves = map(list, zip(*(each.outcome(spreads[each]) for each in experiments)))
    if rough := [each.swept.label for each in experiments if each.is_rough(spreads[each])]:
        notes.warn(
            f"A few wild fits make most of the variance of {'; '.join(rough[:6])}, so the figures "
            "are "
            "rough, and change with the seed. --sampling grid has no such data sets."
        )
    along = truth.inputs[0] if len(truth.inputs) == 1 else None
    subject = f"y = {visible(truth.expression)} + noise of sd {spec.noise:g}"
    true_curve = experiments[0].true_curve
    return BiasvarResult(subject, "y", spec.datasets, models, notes, along, curves, true_curve)
