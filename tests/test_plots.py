"""What each figure draws, read back from Matplotlib after the real command has saved it."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from conftest import panel, people, write
from figures import line, points, words
from numpy.testing import assert_allclose
from scipy import stats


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
        "--lines",
        "none",
    )
    x, curve = line(axes, "fit")
    moved = oracle.predict(table.assign(a=table.a.mean(), h=table.h.mode()[0])) + oracle.resid
    typical = oracle.get_prediction(
        pd.DataFrame({"b": x, "a": table.a.mean(), "h": table.h.mode()[0]})
    )
    assert_allclose(curve, typical.predicted_mean)
    band = axes.collections[1].get_paths()[0].vertices
    assert_allclose(np.unique(band[band[:, 0] == x[7], 1]), typical.conf_int(alpha=0.1)[7])
    assert_allclose(line(axes, "truth")[1], 40 + table.a.mean() / 2 - 2 * x)
    assert_allclose(points(axes), [table.b, moved])
    assert (axes.get_xlabel(), axes.get_ylabel()) == ("b", "y")


def test_a_wild_curve_does_not_flatten_the_rest(cli, drawn):
    cli.ok("simulate", "--truth", "x", "--noise", 0.2, "--rows", 12, "-o", "d.csv")
    for degree in (1, 10):
        cli.fit("d.csv", "--degree", degree, "-o", f"d{degree}.json")
    (axes,) = drawn("plot", "d1.json", "d10.json", "--data", "d.csv", "--range", "-1,2")
    assert np.ptp(line(axes, "degree 10")[1]) > 1e4
    assert np.ptp(axes.get_ylim()) < 3 * np.ptp(points(axes)[1])
    assert [each.get_title() for each in drawn("plot", "d1.json", "d10.json", "--panels")] == [
        "degree 1",
        "degree 10",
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


def test_each_level_has_a_line_through_its_own_points(cli, drawn):
    data = people(90)
    oracle = smf.ols("np.log(y) ~ np.log(a)*g + b", data).fit()
    cli.fit(write("p.csv", data), "-f", "log(y) ~ log(a)*g + b", "-o", "m.json")
    (axes,) = drawn("plot", "m.json", "--data", "p.csv", "--interval", "prediction")
    for at, level in enumerate(["east", "north", "west"]):
        x, curve = line(axes, f"g={level}")
        typical = oracle.get_prediction(pd.DataFrame({"a": x, "g": level, "b": data.b.mean()}))
        band = (
            [each for each in axes.collections if "Poly" in type(each).__name__][at]
            .get_paths()[0]
            .vertices
        )
        assert_allclose(curve, np.exp(typical.predicted_mean))
        assert_allclose(
            np.unique(band[band[:, 0] == x[7], 1]), np.exp(typical.conf_int(obs=True)[7])
        )
    assert_allclose(
        points(axes)[1], np.exp(oracle.predict(data.assign(b=data.b.mean())) + oracle.resid)
    )
    colours = axes.collections[0].get_facecolors()
    assert all(len(np.unique(colours[data.g == level], axis=0)) == 1 for level in set(data.g))
    assert (axes.get_xscale(), axes.get_yscale(), axes.get_ylabel()) == ("log", "log", "y")


def test_categories_alone_show_their_means(cli, drawn):
    data = people(90)
    cli.fit(write("p.csv", data), "-f", "y ~ h*g", "-o", "m.json")
    (axes,) = drawn("plot", "m.json", "--data", "p.csv")
    assert_allclose(line(axes, "h=yes")[1], data[data.h == "yes"].groupby("g").y.mean())
    assert [label.get_text() for label in axes.get_xticklabels()] == ["east", "north", "west"]


def test_data_alone_with_dates_labels_and_a_size(drawn):
    data = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=30), "y": np.arange(30) ** 0.5})
    flags = [
        "--truth",
        "sqrt(day - 2024-01-01)",
        "--range",
        "2024-01-01,2024-03-01",
        "--size",
        "5,3",
    ]
    (axes,) = drawn("plot", "--data", write("d.csv", data), *flags, "--ylabel", "height")
    assert_allclose(np.sort(points(axes)[1]), data.y)
    assert_allclose(line(axes, "truth")[1][-1], 60**0.5)
    assert (axes.get_ylabel(), *axes.figure.figure.get_size_inches()) == ("height", 5, 3)


def test_a_simple_fit_shows_its_equation(cli, drawn):
    cli.fit(write("d.csv", "x,y\n0,1\n1,-1\n2,-3\n"), "-o", "m.json")
    assert drawn("plot", "m.json")[0].get_title() == "y = 1 - 2 x"


def test_a_surface_over_two_features(cli, drawn):
    cli.fit(write("p.csv", people(30)), "-f", "y ~ a + b + w", "-o", "m.json")
    (axes,) = drawn("plot", "m.json", "--data", "p.csv", "--kind", "surface", "--along", "b,a")
    assert (axes.get_xlabel(), axes.get_ylabel(), axes.get_zlabel()) == ("b", "a", "y")
    assert len(axes.lines) == 30 and "partial residuals" in words(axes)


def test_each_group_has_its_line_and_points(cli, drawn):
    data = people(90)
    cli.fit(write("p.csv", data), "-f", "y ~ a", "--by", "g", "-o", "m.json")
    (axes,) = drawn("plot", "m.json", "--data", "p.csv")
    x, curve = line(axes, "g=west")
    assert_allclose(
        curve, np.polyval(np.polyfit(data.a[data.g == "west"], data.y[data.g == "west"], 1), x)
    )
    panels = drawn("plot", "m.json", "--data", "p.csv", "--panels", "--where", "g != 'north'")
    assert [len(points(each)[0]) for each in panels] == [sum(data.g == g) for g in ("east", "west")]


def test_coefficients_keep_their_units_and_order_where_that_reads_well(drawn, table, oracle):
    (axes,) = drawn("plot", "m.json", "--kind", "coefficients")
    assert [label.get_text() for label in axes.get_yticklabels()] == ["h=yes", "a", "b"]
    assert_allclose(axes.lines[0].get_xdata(), oracle.params[1:])
    assert_allclose(axes.collections[0].get_segments()[1][:, 0], oracle.conf_int().loc["a"])
    (axes,) = drawn("plot", "m.json", "--kind", "coefficients", "--terms", "b,h")
    assert [label.get_text() for label in axes.get_yticklabels()] == ["b", "h=no", "h=yes"]


def test_models_share_one_scale_on_which_indicators_are_not_rescaled(cli, drawn):
    data = people(80).assign(a=lambda t: t.a * 1e4, flag=lambda t: 1 * (t.h == "yes"))
    cli.fit(write("p.csv", data), "-f", "y ~ flag", "-f", "y ~ flag + a + g", "-o", "m.json")
    (axes,) = drawn("plot", "m.json", "--kind", "coefficients")
    expected = (
        smf.ols("y ~ flag + a + g", data).fit().params[["flag", "a", "g[T.north]", "g[T.west]"]]
    )
    shown = line(axes, "… + a + g")[0]
    assert_allclose(shown, expected * [1, data.a.std(ddof=0), 1, 1])
    assert axes.get_xlim()[0] < shown.min() and shown.max() < axes.get_xlim()[1]


def test_the_most_influential_row_of_a_big_file_is_drawn(cli, drawn, blocks_of):
    data = people(30_000)
    data.loc[21_000, "a"] = 5000
    distances = smf.ols("y ~ a", data).fit().get_influence().cooks_distance[0]
    blocks_of(300_000)
    cli.fit(write("big.csv", data), "-f", "y ~ a", "--se", "hc1", "-o", "m.json")
    *_, leverage = drawn("plot", "m.json", "--data", "big.csv", "--kind", "residuals")
    assert f"is {distances.max():.0f}, at line 21002" in words(leverage)


def test_validation_and_path(cli, drawn):
    write("p.csv", people(60))
    flags = ["-f", "y ~ a + b", "--test-size", 0.3, "-o", "m.json"]
    rows = cli.fit("p.csv", *flags, "--ridge", "1,0.1,10")["candidates"]
    (axes,) = drawn("plot", "m.json", "--kind", "validation")
    for label, key in (("training", "train_mse"), ("cross", "cv_mse"), ("test", "test_mse")):
        assert_allclose(line(axes, label), [[0.1, 1, 10], [rows[at][key] for at in (1, 0, 2)]])
    (axes,) = drawn("plot", "m.json", "--kind", "path", "--per", "unit")
    alone = [cli.fit("p.csv", *flags, "--ridge", strength) for strength in (0.1, 1, 10)]
    assert_allclose(line(axes, "b")[1], [fit.by_term()["b"] for fit in alone])
    assert_allclose(
        [rows[at]["test_mse"] for at in (1, 0, 2)], [fit["test"]["rmse"] ** 2 for fit in alone]
    )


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
    assert sorted(os.listdir("exact")) == [
        "coefficients.png",
        "fit.png",
        "predictions.png",
        "residuals.png",
    ]
    assert len(os.listdir("all/of/them")) == 8


@pytest.mark.parametrize("name, start", [("f.svg", b"<?xml"), ("f.PDF", b"%PDF")])
def test_the_extension_picks_the_format(cli, table, name, start):
    cli.ok("plot", "m.json", "-o", name)
    assert Path(name).read_bytes().startswith(start)


@pytest.mark.parametrize(
    "flags, words",
    [
        (["text.json", "--kind", "basis"], "These suit text: fit, predictions, residuals"),
        (["m.json", "--kind", "validation"], "--degree 1..9"),
        (["m.json", "--kind", "coefficients", "--terms", "aa"], "Did you mean 'a'?"),
        (["m.json", "--labels", "a,b"], "needs 1 name,"),
        (["lasso.json", "--interval", "prediction"], "no band"),
        (["lasso.json", "--kind", "cost"], "--solver gd"),
        (["m.json", "--kind", "residuals"], "--data"),
        (["m.json", "--kind", "pie"], "'contour'"),
        (["m.json", "--along", "g"], "a, b, h"),
        (["m.json", "--alpha", "1"], "cost, contour, bowl, steps"),
        (["--kind", "basis", "-f", "x + x^2", "--coefficients", "1,2"], "(intercept), x, x^2"),
    ],
)
def test_a_plot_that_does_not_suit_says_what_would(cli, table, flags, words):
    cli.fit("p.csv", "-x", "g", "-o", "text.json")
    cli.fit("p.csv", "--lasso", 1, "-o", "lasso.json")
    assert words in cli.refusal("plot", *flags, "-o", "f.png", status=2)
    assert not Path("f.png").exists()


def test_a_model_is_drawn_over_the_rows_that_its_condition_keeps(cli, drawn, table):
    cli.fit("p.csv", "-f", "y ~ a", "--where", "h == 'no' or line() < 9", "-o", "w.json")
    kept = table[(table.h == "no") | (table.index < 7)]
    assert_allclose(points(drawn("plot", "w.json", "--data", "p.csv")[0]), [kept.a, kept.y])
    other = write("other.csv", table[["a", "y"]])
    axes = drawn("plot", "w.json", "--data", other, "--kind", "residuals")[0]
    assert len(points(axes)[0]) == len(table) and "and these differ" in words(axes)


@pytest.mark.parametrize("kind", ["fit", "predictions", "coefficients"])
def test_different_targets_never_share_an_axis(cli, drawn, table, kind):
    cli.fit("p.csv", "-f", "y ~ a", "-f", "b ~ a", "-o", "two.json")
    assert len(drawn("plot", "two.json", "--data", "p.csv", "--kind", kind)) == 2


def test_an_event_study_has_its_periods_in_order_and_the_reference_at_zero(cli, drawn):
    data = panel(0).assign(when=lambda own: own.year - 2005, treated=lambda own: own.firm % 2)
    formula = "y ~ x + treated:C(when, ref=-1) | firm + year"
    report = cli.fit(write("d.csv", data), "-f", formula, "-o", "e.json")
    axes = drawn("plot", "e.json", "--kind", "coefficients")[0]
    assert [int(label.get_text()) for label in axes.get_xticklabels()] == list(range(-4, 4))
    assert axes.lines[1].get_xydata().tolist() == [[3, 0]]
    assert_allclose(axes.lines[0].get_ydata(), np.delete(report.column("estimate"), [0, 4]))
    unseen = data[(data.when != -1) | (data.treated == 0)]  # so the last period takes its place
    cli.fit(write("e.csv", unseen), "-f", formula, "-o", "e.json")
    axes = drawn("plot", "e.json", "--kind", "coefficients")[0]
    assert axes.lines[1].get_xydata().tolist() == [[6, 0]] and "Dropped" in words(axes)


def test_a_constant_is_drawn_beside_other_models_with_each_file_in_its_colour(cli, drawn, table):
    write("test.csv", people(20, seed=1))
    for degree in (0, 2):
        cli.fit("p.csv", "-y", "y", "-x", "b", "--degree", degree, "-o", f"d{degree}.json")
    data = ["--data", "p.csv", "--data", "test.csv"]
    (axes,) = drawn("plot", "d0.json", "d2.json", *data, "--yrange", "0,100")
    assert_allclose(line(axes, "constant")[1], table.y.mean())
    sizes = {own.get_label(): len(own.get_offsets()) for own in axes.collections}
    assert (sizes["p.csv"], sizes["test.csv"], axes.get_ylim()) == (80, 20, (0, 100))


def test_a_forecast_shows_where_training_ends_and_its_residuals_in_time(cli, drawn):
    months = pd.date_range("2020-01", periods=40, freq="MS")
    write("s.csv", pd.DataFrame({"month": months, "y": np.arange(40) + np.sin(np.arange(40))}))
    cli.fit("s.csv", "-y", "y", "--test-size", 10, "--split", "last", "-o", "m.json")
    days = (months - pd.Timestamp(0)).days
    (axes,) = drawn("plot", "m.json", "--data", "s.csv", "--range", "2020-01,2024-06")
    assert line(axes, "end of the training")[0, 0] == days[29]
    first, *_ = drawn(
        "plot", "m.json", "--data", "s.csv", "--kind", "residuals", "--along", "month"
    )
    assert_allclose(points(first)[0], days)


def test_data_that_a_kind_does_not_draw_is_noted(cli, table):
    flags = ["--kind", "coefficients", "--data", "p.csv", "-o", "c.svg"]
    assert "--data does nothing" in cli.ok("plot", "m.json", *flags).err
