"""What a notebook has at hand goes in, and pandas comes out."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import statsmodels.formula.api as smf
from conftest import people, write
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import lrcli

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
        ({"test_size": 2}, "test_size cannot be"),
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
