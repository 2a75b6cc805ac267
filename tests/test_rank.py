"""The rank-revealing solve, against exact arithmetic on whole numbers."""

import mpmath
import numpy as np
import pytest

from lrcli.core.extended import Extended
from lrcli.core.least_squares import LeastSquares
from lrcli.core.rank import Noise, orthonormalise


def gram_of(columns, precise=True):
    return Extended.of(columns.T, precise).cross_products(np.array([len(columns)]))[0]


def with_dependents(random, rows, size):
    """Whole numbers, of which some columns are exact combinations of earlier ones."""
    columns, is_dependent = (
        random.integers(-50, 50, (rows, size)).astype(float),
        random.random(size) < 0.3,
    )
    for at in np.flatnonzero(is_dependent):
        picks = np.flatnonzero(~is_dependent[:at])
        columns[:, at] = columns[:, picks] @ random.integers(-3, 4, len(picks))
    return columns, is_dependent


@pytest.mark.parametrize("precise", [False, True])
@pytest.mark.parametrize("seed", range(10))
def test_it_drops_just_the_columns_that_depend_on_earlier_ones(seed, precise):
    random = np.random.default_rng(seed)
    columns, is_dependent = with_dependents(random, 150, int(random.integers(2, 70)))
    norms = np.linalg.norm(columns, axis=0)
    factor, null = orthonormalise(gram_of(columns, precise), Noise(1e-13 * norms, 0 * norms), 150)
    assert (np.diagonal(factor) == 0).tolist() == is_dependent.tolist()
    whitened = columns @ factor
    np.testing.assert_allclose(whitened.T @ whitened, np.diag(~is_dependent * 1.0), atol=1e-10)
    np.testing.assert_allclose(columns @ null, 0, atol=1e-7)
    np.testing.assert_allclose(null[is_dependent], np.eye(is_dependent.sum()), atol=1e-9)


def test_the_order_says_which_column_goes():
    a, b, y = np.random.default_rng(0).integers(-9, 9, (3, 30)).astype(float)
    columns = np.column_stack([a, b, a + b, y])
    for order, dropped in (([0, 1, 2], 2), ([2, 1, 0], 0), ([0, 2, 1], 1)):
        fit = LeastSquares(gram_of(columns), np.zeros(3), 30, np.array(order))
        kept = np.delete(columns[:, :3], dropped, axis=1)
        assert np.flatnonzero(~fit.kept).tolist() == [dropped]
        assert fit.coefficients.high[fit.kept] == pytest.approx(np.linalg.lstsq(kept, y)[0])
        np.testing.assert_allclose(
            (fit.root.T @ fit.root)[:3], (columns.T @ columns)[:3], atol=1e-9
        )


@pytest.mark.parametrize("power", [4, 8, 11])
def test_a_column_that_is_all_but_dependent_keeps_its_digits(power):
    a, b, c, y = np.random.default_rng(power).integers(-999, 999, (4, 40)).astype(float)
    columns = np.column_stack([a, b, 10.0**power * (a + b) + c])
    with mpmath.workdps(80):
        exact = [float(x) for x in mpmath.qr_solve(mpmath.matrix(columns), mpmath.matrix(y))[0]]
    both = np.column_stack([columns, y])
    assert LeastSquares(gram_of(both, precise=False), np.zeros(3), 40).needs_precision
    fit = LeastSquares(gram_of(both), np.zeros(3), 40)
    assert fit.kept.all() and fit.coefficients.high == pytest.approx(
        exact, rel=10.0 ** (2 * power - 26) + 1e-13
    )


def test_rounded_inputs_are_dependent_only_if_their_rounding_is_known():
    shares = np.random.default_rng(0).dirichlet([1, 1, 1], 50).astype(np.float32).astype(float)
    gram = gram_of(np.column_stack([np.ones(50), shares, np.arange(50.0)]))
    assert LeastSquares(gram, np.zeros(4), 50).rank == 4
    assert LeastSquares(gram, np.zeros(4), 50, None, np.array([0, 6e-8, 6e-8, 6e-8])).rank == 3


def test_columns_past_one_for_each_row_are_dropped_and_the_fit_is_exact():
    columns = np.random.default_rng(0).normal(size=(5, 10))
    fit = LeastSquares(gram_of(columns), np.zeros(9), 5)
    assert fit.kept.tolist() == [True] * 5 + [False] * 4 and fit.rss == 0
    np.testing.assert_allclose(columns[:, :9] @ fit.null_vectors, 0, atol=1e-10)


@pytest.mark.parametrize(
    "rows, count, width", [(40, 60, 0.2), (200, 100, 0.3), (200, 60, 1), (200, 150, 0.03)]
)
def test_a_long_run_of_all_but_dependent_columns_still_gives_the_best_fit(rows, count, width):
    random = np.random.default_rng(rows)
    x = random.random(rows)
    bumps = np.exp(-(((x[:, None] - np.linspace(0, 1, count)) / width) ** 2) / 2)
    columns, y = np.column_stack([np.ones(rows), bumps]), np.sin(9 * x) + random.normal(size=rows)
    with np.errstate(all="ignore"):
        fit = LeastSquares(gram_of(np.column_stack([columns, y])), np.zeros(count + 1), rows)
    truncated = columns @ np.linalg.lstsq(columns, y, rcond=1e-6)[0]
    assert fit.rss <= 1.001 * ((truncated - y) ** 2).sum()
    assert ((columns @ fit.coefficients.high - y) ** 2).sum() == pytest.approx(fit.rss, rel=0.01)
