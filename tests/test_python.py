"""What a notebook has at hand goes in, and pandas comes out."""

from typing import get_args

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import statsmodels.formula.api as smf
from conftest import people, write
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import lrcli
from lrcli.spec.commands import BiasvarSpec, DescribeSpec, PredictSpec, ReportSpec, SimulateSpec
from lrcli.spec.fit import FitSpec
from lrcli.spec.plot import PlotSpec

FORMULA = "y ~ a + b"


def test_covariance_and_residuals_equal_those_of_statsmodels():
    table = people().set_index(np.arange(300)[::-1] * 2)
    oracle = smf.wls(FORMULA, table, weights=1 / table.b).fit(cov_type="HC1")
    model = lrcli.fit(table, FORMULA, weights=1 / table.b, se="HC1")
    assert_allclose(model.covariance, oracle.cov_params())
    pd.testing.assert_series_equal(model.residuals(table), oracle.resid, check_names=False)
    with pytest.raises(lrcli.DataError, match="need the target"):
        model.residuals(table.drop(columns="y"))
    with pytest.raises(lrcli.UsageError, match="another index"):
        lrcli.fit(table, FORMULA, weights=table.w.reset_index(drop=True))


def test_the_covariance_holds_beside_a_dropped_term():
    table = people().assign(twice=lambda own: 2 * own.a + 7)
    with pytest.warns(UserWarning, match="Dropped"):
        model = lrcli.fit(table, "y ~ a + twice + b + twice:b")
    assert_allclose(np.sqrt(np.diag(model.covariance)), model.coefficients.std_error)


def test_every_kind_of_table_gives_one_result(cli):
    table = people()
    train, test = table[:200], table[200:]
    expected = lrcli.fit(write("a.csv", train), FORMULA, test=write("b.csv", test))
    for form in (pd.DataFrame, pa.Table.from_pandas, lambda own: own.to_dict("list")):
        model = lrcli.fit(form(train), FORMULA, test=form(test))
        assert_frame_equal(model.coefficients, expected.coefficients)
        assert model.report["test"]["rmse"] == pytest.approx(expected.report["test"]["rmse"])
    one = model.predict({"a": 50, "b": 2}).prediction
    assert_allclose(one, model.coefficients.estimate @ [1, 50, 2])


def test_the_other_commands_equal_the_command_line(cli):
    table, path = people(), write("d.csv", people())
    assert lrcli.describe(table).loc["a", "sd"] == pytest.approx(table.a.std())
    cli.ok("simulate", "--truth", "x^2", "--rows", 9, "-o", "s.csv")
    assert_frame_equal(lrcli.simulate("x^2", rows=9), pd.read_csv("s.csv"))
    flags = ["-y", "y", "-x", "a", "--degree", "1,2", "--datasets", 5, "--format", "json"]
    expected = [row["variance"] for row in cli.json("biasvar", path, *flags)["models"]]
    found = lrcli.biasvar(table, target="y", features=["a"], degree=[1, 2], datasets=5)
    assert_allclose(found.variance, expected)
    lrcli.fit(table, "y ~ a", output="short.json"), lrcli.fit(table, FORMULA, output="long.json")
    cli.ok("report", "short.json", "long.json", "-o", "t.tex")
    models = map(lrcli.load, ["short.json", "long.json"])
    with open("t.tex") as file:
        assert lrcli.tabulate(*models, format="latex") == file.read()


def test_figures_and_notebook_tables():
    table = people(50).rename(columns={"a": "<b>"})
    model = lrcli.fit(table, "y ~ `<b>`")
    for figure in (model.plot(table), lrcli.plot(data=table, formula="y ~ `<b>`")):
        drawn = figure.axes[0].collections[0].get_offsets().tolist()
        assert_allclose(sorted(drawn), table[["<b>", "y"]].sort_values("<b>"))
    assert "&lt;b&gt;" in model._repr_html_() and "<b>" not in model._repr_html_()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"test_size": 1.5}, "test_size cannot be"),
        ({"y": "a"}, "Did you mean 'target'"),
        ({"intercept": False}, "Did you mean 'no_intercept'"),
        (
            {"lasso": 1, "cv": "loo"},
            "lasso has no leave-one-out formula. Use folds, such as cv=10.",
        ),
        ({"se": "cluster"}, "se='cluster' needs cluster=COL."),
    ],
)
def test_messages_name_keywords(options, words):
    with pytest.raises(lrcli.UsageError) as caught:
        lrcli.fit(people(), FORMULA, **options)
    assert words in str(caught.value)


def test_weights_given_as_values_serve_their_own_table_again():
    table = people(60)
    oracle = smf.wls(FORMULA, table, weights=1 / table.b).fit()
    model = lrcli.fit(table, FORMULA, weights=(1 / table.b).sample(frac=1, random_state=0))
    expected = oracle.get_prediction(table, weights=1 / table.b).conf_int(obs=True)
    assert_allclose(model.predict(table, interval="prediction")[["lower", "upper"]], expected)
    assert model.plot(table.assign(more=1), kind="residuals")._repr_png_().startswith(b"\x89PNG")
    found = model.predict(table[:5], interval="prediction", weights=1 / table.b)
    assert_allclose(found[["lower", "upper"]], expected[:5])
    with pytest.raises(lrcli.DataError, match="give weights"):
        model.predict(people(60, seed=1), interval="prediction")
    with pytest.raises(lrcli.UsageError, match="test rows need weights"):
        lrcli.fit(table, FORMULA, weights=1 / table.b, test=table)


def test_kept_columns_show_what_was_predicted_from():
    table = people(30)
    model = lrcli.fit(table, "y ~ a + h")
    found = model.predict(table, set={"h": "yes"}, keep=["h", "a"])
    assert_frame_equal(found[["h", "a"]], table.assign(h="yes")[["h", "a"]], check_dtype=False)
    assert_allclose(found.prediction, model.predict(table.assign(h="yes")).prediction)
    assert model.predict(grid={"a": [40, 50]}, set={"h": "no"}).a.tolist() == [40, 50]
    assert list(model.predict(table, columns=["fit=prediction", "firm"])) == ["fit", "firm"]
    for row in (table.iloc[3], table[3:4].to_dict("records")):
        assert_allclose(model.predict(row).prediction, model.predict(table).prediction[3])


def test_a_group_draws_its_own_rows_and_groups_have_residuals():
    table = people(90)
    groups = lrcli.fit(table, "y ~ a", by="g", cv=False)
    east = table[table.g == "east"]
    assert len(groups["g=east"].plot(table).axes[0].collections[0].get_offsets()) == len(east)
    assert_allclose(groups.residuals(table)[east.index], smf.ols("y ~ a", east).fit().resid)
    several = lrcli.fit(table, ["y ~ a", FORMULA])
    assert_allclose(several.residuals(table)[FORMULA], smf.ols(FORMULA, table).fit().resid)
    assert "Age" in lrcli.tabulate(list(several), labels=["A", "B"], rename={"a": "Age"})


def test_a_column_that_is_the_index_is_pointed_out():
    with pytest.raises(lrcli.UsageError, match="reset_index"):
        lrcli.fit(people().set_index("a"), FORMULA)


@pytest.mark.parametrize(
    ("function", "spec", "left_out"),
    [
        (lrcli.fit, FitSpec, {"format"}),
        (lrcli.describe, DescribeSpec, {"format"}),
        (lrcli.simulate, SimulateSpec, {"output"}),
        (lrcli.biasvar, BiasvarSpec, {"format"}),
        (lrcli.tabulate, ReportSpec, {"model"}),
        (lrcli.plot, PlotSpec, {"model"}),
        (lrcli.Regression.predict, PredictSpec, {"model"}),
    ],
)
def test_type_hints_and_docstrings_show_every_option(function, spec, left_out):
    hints = function.__annotations__
    options = set(get_args(hints["options"])[0].__annotations__) - {"config"}
    assert options == set(spec.flags()) - set(hints) - left_out
    assert all(f" {name}: " in function.__doc__ for name in options)


def test_dicts_dates_and_intervals_are_values_too():
    table = people(60).assign(day=pd.date_range("2020", periods=60), band=lambda t: pd.cut(t.b, 2))
    model = lrcli.fit(table, "y ~ day + band + firm", na={"firm": [3, 4]})
    assert model.report["rows"]["dropped"] == table.firm.isin([3, 4]).sum() > 0
    row = table[~table.firm.isin([3, 4])].iloc[0]
    found = model.predict(set={"band": row.band, "firm": row.firm}, grid={"day": [row.day]})
    assert (found.day[0], found.prediction[0]) == (row.day, model.predict(row).prediction.iloc[0])
    assert list(model.predict(table, columns={"prediction": "fit"})) == ["fit"]
    for wrong in ({"exclude": {"a": 1}}, {"by": table.g}, {"skip_rows": 2}):
        with pytest.raises(lrcli.UsageError, match=next(iter(wrong))):
            lrcli.fit(table, FORMULA, **wrong)
    with pytest.warns(UserWarning, match="Did you mean 'firm'"):
        lrcli.fit(table, FORMULA, na="frm=3")


def test_regressions_are_a_sequence_even_of_one():
    groups = lrcli.fit(people(), "y ~ a", by="g")
    assert groups[1:] == [groups["g=north"], groups[-1]] and groups.index(groups[1]) == 1
    assert lrcli.fit(people(), [FORMULA]).labels == [FORMULA]


def test_advice_quotes_columns_and_marks_as_python_takes_them():
    data = people().round(1).astype({"a": str})
    data.loc[5, "a"] = "lost"
    with pytest.raises(lrcli.DataError, match=r"na='lost' if that.*categorical='a'\."):
        lrcli.fit(data, "y ~ a")
