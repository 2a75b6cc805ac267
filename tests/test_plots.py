"""What each figure draws, read back from Matplotlib after the real command has saved it."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from conftest import people, write
from matplotlib.figure import Figure
from matplotlib.text import Text
from numpy.testing import assert_allclose
from scipy import stats


@pytest.fixture
def drawn(cli, monkeypatch):
    figures, save = [], Figure.savefig

    def saving(figure, *arguments, **options):
        save(figure, *arguments, **options | {"dpi": figure.dpi})
        figures.append(figure)

    def draw(*arguments):
        cli.ok(*arguments, "--plot" if arguments[0] == "biasvar" else "-o", "figure.png")
        assert Path("figure.png").read_bytes().startswith(b"\x89PNG")
        assert_tidy(figures[-1])
        return figures[-1].axes

    monkeypatch.setattr(Figure, "savefig", saving)
    return draw


def assert_tidy(figure):
    """No panel, legend or caption overlaps another, or leaves the page."""
    parts = [*figure.axes, *figure.subfigs[0].legends, *figure.texts]
    boxes = [part.get_tightbbox().padded(-1) for part in parts]
    for at, box in enumerate(boxes):
        assert figure.bbox.contains(*box.p0) and figure.bbox.contains(*box.p1), parts[at]
        assert not box.count_overlaps(boxes[:at]), parts[at]


def line(axes, label):
    return next(each for each in axes.lines if each.get_label().startswith(label)).get_xydata().T


def points(axes):
    return axes.collections[0].get_offsets().data.T


def words(axes):
    return " ".join(text.get_text() for text in axes.figure.figure.findobj(Text))


@pytest.fixture
def table(cli):
    data = people(80)
    cli.fit(write("p.csv", data), "-f", "y ~ h + a + b", "-o", "m.json")
    return data


@pytest.fixture
def oracle(table):
    return smf.ols("y ~ h + a + b", table).fit()


def test_fit_holds_the_other_features_typical(drawn, table, oracle):
    (axes,) = drawn(
        "plot",
        "m.json",
        "--data",
        "p.csv",
        "--along",
        "b",
        "--truth",
        "40 + a/2 - 2*b",
        "--level",
        0.9,
    )
    x, curve = line(axes, "fit")
    typical = oracle.get_prediction(
        pd.DataFrame({"b": x, "a": table.a.mean(), "h": table.h.mode()[0]})
    )
    assert_allclose(curve, typical.predicted_mean)
    band = axes.collections[1].get_paths()[0].vertices
    assert_allclose(np.unique(band[band[:, 0] == x[7], 1]), typical.conf_int(alpha=0.1)[7])
    assert_allclose(line(axes, "truth")[1], 40 + table.a.mean() / 2 - 2 * x)
    assert_allclose(points(axes), [table.b, table.y])
    assert (axes.get_xlabel(), axes.get_ylabel()) == ("b", "y")


def test_a_wild_curve_does_not_flatten_the_rest(cli, drawn):
    cli.ok("simulate", "--truth", "x", "--noise", 0.2, "--rows", 12, "-o", "d.csv")
    for degree in (1, 10):
        cli.fit("d.csv", "--degree", degree, "-o", f"d{degree}.json")
    (axes,) = drawn("plot", "d1.json", "d10.json", "--data", "d.csv", "--range", "-1,2")
    assert np.ptp(line(axes, "d10")[1]) > 1e4
    assert np.ptp(axes.get_ylim()) < 3 * np.ptp(points(axes)[1])
    assert [each.get_title() for each in drawn("plot", "d1.json", "d10.json", "--panels")] == [
        "d1",
        "d10",
    ]


def test_predictions(drawn, table, oracle):
    (axes,) = drawn("plot", "m.json", "--data", "p.csv", "--kind", "predictions")
    assert_allclose(points(axes), [table.y, oracle.fittedvalues])


def test_residuals(drawn, oracle):
    fitted, normal, spread, leverage = drawn(
        "plot", "m.json", "--data", "p.csv", "--kind", "residuals"
    )
    influence = oracle.get_influence()
    standardised, distances = influence.resid_studentized_internal, influence.cooks_distance[0]
    assert_allclose(points(fitted), [oracle.fittedvalues, oracle.resid])
    assert_allclose(
        points(normal), [stats.norm.ppf((np.arange(80) + 0.5) / 80), np.sort(standardised)]
    )
    assert_allclose(points(spread)[1], np.abs(standardised) ** 0.5)
    assert_allclose(points(leverage), [influence.hat_matrix_diag, standardised])
    assert f"is {distances.max():.2g}, at line {distances.argmax() + 2}" in words(leverage)


def test_coefficients_are_per_standard_deviation(drawn, table, oracle):
    (axes,) = drawn("plot", "m.json", "--kind", "coefficients")
    assert [label.get_text() for label in axes.get_yticklabels()] == ["a", "b", "h=yes"]
    assert axes.lines[0].get_xdata()[1] == pytest.approx(oracle.params.b * table.b.std(ddof=0))
    assert_allclose(
        axes.collections[0].get_segments()[0][:, 0],
        oracle.conf_int().loc["a"] * table.a.std(ddof=0),
    )


@pytest.fixture
def descent(cli):
    """A line fitted by descent, and the plain loop's steps at any rate."""
    data = people(20)
    cli.fit(
        write("p.csv", data),
        "-x",
        "w",
        "--alpha",
        0.1,
        "--iterations",
        40,
        "--init",
        "ones",
        "-o",
        "gd.json",
    )
    design, y = np.column_stack([np.ones(20), data.w]), data.y.to_numpy()

    def loop(alpha, start=1.0):
        thetas = [np.full(2, start)]
        for _ in range(40):
            thetas.append(thetas[-1] - alpha * design.T @ (design @ thetas[-1] - y) / 20)
        return np.array(thetas).T, ((thetas @ design.T - y) ** 2).mean(axis=1) / 2

    return loop


def test_cost_curves_diverging_ones_too(drawn, descent):
    assert_allclose(
        line(drawn("plot", "gd.json", "--kind", "cost")[0], "α = 0.1"), [range(41), descent(0.1)[1]]
    )
    (axes,) = drawn("plot", "gd.json", "--kind", "cost", "--alpha", "0.01,5")
    assert_allclose(line(axes, "α = 0.01")[1], descent(0.01)[1])
    assert_allclose(line(axes, "α = 5 (diverges)")[1][:3], descent(5)[1][:3])
    assert axes.get_ylim()[1] < 100 * descent(5)[1][0]


def test_contours_and_path(drawn, descent):
    (axes,) = drawn("plot", "gd.json", "--kind", "contour", "--terms", "w,intercept")
    assert_allclose(line(axes, "α"), descent(0.1)[0][::-1])
    data = people(20)
    slope, intercept = axes.collections[0].get_paths()[8].vertices.T
    costs = (
        (intercept[:, None] + slope[:, None] * data.w.to_numpy() - data.y.to_numpy()) ** 2
    ).mean(axis=1)
    assert_allclose(costs, costs[0], rtol=1e-3)


def test_steps(drawn, descent):
    (axes,) = drawn(
        "plot", "gd.json", "--kind", "steps", "--steps", 3, "--init", "zeros", "--data", "p.csv"
    )
    for step in (1, 2, 3):
        (x, y), (intercept, slope) = line(axes, f"step {step}"), descent(0.1, 0.0)[0][:, step]
        assert_allclose(y, intercept + slope * x)


def test_basis_from_a_formula_and_from_a_model(cli, drawn):
    plain, weighted = drawn(
        "plot",
        "--kind",
        "basis",
        "-f",
        "poly(t, 2)",
        "--coefficients",
        "5,10,-1",
        "--range",
        "2,10",
    )
    x, total = line(weighted, "weighted sum")
    assert_allclose(total, 5 + 10 * x - x**2)
    assert_allclose(line(plain, "t^2")[1], x**2)
    theta = cli.fit(
        write("p.csv", people()), "-f", "y ~ 0 + rbf(b, centers=[2, 4], width=1)", "-o", "m.json"
    ).column("estimate")
    _, weighted = drawn("plot", "m.json", "--kind", "basis")
    x, first = weighted.lines[0].get_xydata().T
    assert_allclose(first, theta[0] * np.exp(-((x - 2) ** 2)))


def test_a_big_file_is_sampled_and_the_figure_says_so(cli, drawn, blocks_of):
    cli.fit(write("big.csv", people(12_000)), "-x", "a", "-o", "m.json")
    (axes,) = drawn("plot", "m.json", "--data", "big.csv")
    assert "5,000 of the 12,000 rows" in words(axes)
    blocks_of(50_000)
    assert_allclose(points(drawn("plot", "m.json", "--data", "big.csv")[0]), points(axes))


def test_biasvar_draws_fits_means_and_the_tradeoff(cli, drawn):
    flags = ["biasvar", "--truth", "x^2", "--degree", "1,3", "--datasets", 7]
    fits, mean, _, _, tradeoff = drawn(*flags)
    curves = [each.get_ydata() for each in fits.lines if each.get_label() != "truth"]
    x, average = line(mean, "mean")
    assert len(curves) == 7
    random = np.random.RandomState(0)
    inputs = [(random.rand(25), random.randn(25))[0] for _ in range(7)]
    noiseless = [np.polyval(np.polyfit(each, each**2, 1), x) for each in inputs]
    assert_allclose(average, np.mean(noiseless, axis=0), atol=1e-12)
    assert_allclose(line(mean, "truth")[1], x**2)
    assert_allclose(
        line(tradeoff, "variance")[1], [m["variance"] for m in cli.json(*flags)["models"]]
    )


def test_names_are_not_read_as_mathematics(cli, drawn):
    name = r"$\frac{$ and $x$ " + "very " * 20
    cli.fit(write("p.csv", people().rename(columns={"a": name})), "-o", "_m.json")
    assert drawn("plot", "_m.json")[0].get_xlabel().startswith(name[:20])
    assert (
        len(drawn("plot", "_m.json", "_m.json", "--kind", "coefficients", "--title", name * 2)) == 1
    )


def test_fit_draws_the_plots_that_suit_it(cli, table):
    cli.fit("p.csv", "-x", "g", "--plots", "exact")
    cli.fit(
        "p.csv",
        "-x",
        "b",
        "--degree",
        2,
        "--scale",
        "standard",
        "--solver",
        "gd",
        "--plots",
        "all/of/them",
    )
    assert sorted(os.listdir("exact")) == ["coefficients.png", "predictions.png", "residuals.png"]
    assert len(os.listdir("all/of/them")) == 8


@pytest.mark.parametrize("name, start", [("f.svg", b"<?xml"), ("f.PDF", b"%PDF")])
def test_the_extension_picks_the_format(cli, table, name, start):
    cli.ok("plot", "m.json", "-o", name)
    assert Path(name).read_bytes().startswith(start)


@pytest.mark.parametrize(
    "flags, words",
    [
        (["text.json"], "These suit text: predictions, residuals, coefficients"),
        (["lasso.json", "--kind", "cost"], "--solver gd"),
        (["m.json", "--kind", "residuals"], "--data"),
        (["m.json", "--kind", "pie"], "'contour'"),
        (["m.json", "--along", "h"], "a, b"),
        (["m.json", "--alpha", "1"], "cost, contour, steps"),
        (["--kind", "basis", "-f", "x + x^2", "--coefficients", "1,2"], "(intercept), x, x^2"),
    ],
)
def test_a_plot_that_does_not_suit_says_what_would(cli, table, flags, words):
    cli.fit("p.csv", "-x", "g", "-o", "text.json")
    cli.fit("p.csv", "--lasso", 1, "-o", "lasso.json")
    assert words in cli.refusal("plot", *flags, "-o", "f.png", status=2)
    assert not Path("f.png").exists()
