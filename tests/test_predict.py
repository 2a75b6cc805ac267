import json
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from conftest import PROGRAM, people, write
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge
from sklearn.preprocessing import StandardScaler

import lrcli


@pytest.fixture
def line(cli):
    """y = 1 + 2x, and 10 more where g is b."""
    cli.fit(write("train.csv", "x,g,y\n0,a,1\n1,b,13\n2,a,5\n3,b,17\n4,a,9\n"), "-o", "m.json")
    return "m.json"


def test_a_saved_model_predicts_the_fitted_values(cli, blocks_of):
    data = people()
    cli.fit(write("p.csv", data), "-f", "y ~ g*a + poly(b, 3)", "--scale", "minmax", "-o", "m.json")
    blocks_of(1000)
    fitted = smf.ols("y ~ g*a + b + I(b**2) + I(b**3)", data).fit().fittedvalues
    assert_allclose(cli.predictions("m.json", "p.csv"), fitted, rtol=1e-10)
    errors = fitted - data.y
    assert (
        f"RMSE {(errors**2).mean() ** 0.5:.6g}, MAE {errors.abs().mean():.6g}"
        in cli.ok("predict", "m.json", "p.csv").err
    )


def test_every_row_keeps_its_place_and_says_what_is_wrong(cli, line):
    path = write("new.csv", "G,x\na,1\nc,1\n,\nb,?\n\nb,9\nTotal,11\n")
    outcome = cli.ok("predict", line, path)
    assert outcome.out.splitlines() == [
        "G,x,prediction,note",
        "a,1,3,",
        "c,1,,unseen level 'c' of g",
        ",,,missing x; missing g",
        "b,?,,missing x",
        "b,9,29,outside the training range of x",
        "Total,11,,a totals row",
    ]
    assert "No prediction for 4 of 6 rows" in outcome.err
    assert "line 3" in cli.refusal("predict", line, path, "--strict", "-o", "out.csv", status=1)
    assert not Path("out.csv").exists()


def test_an_empty_line_of_a_single_column_is_a_row(cli):
    cli.fit(write("t.csv", "x,y\n0,1\n1,3\n2,5\n"), "-o", "m.json")
    assert_allclose(cli.predictions("m.json", write("n.csv", "x\n1\n\n2\n")), [3, np.nan, 5])
    assert cli.ok("predict", "m.json", write("none.csv", "x\n")).out == "x,prediction,note\n"


@pytest.mark.parametrize("delimiter", [",", ";"])
def test_input_cells_pass_through_untouched(cli, line, delimiter):
    cells = {
        "id": ["007", "1e3"],
        "note": ['say "hi", twice', " =1+1\nok "],
        "x": ["1.50", "2"],
        "g": [" a", "b"],
        "prediction": ["", "NA"],
    }
    pd.DataFrame(cells).to_csv("new.csv", sep=delimiter, index=False)
    rows = pd.DataFrame(cli.rows("predict", line, "new.csv"))
    assert rows.to_dict("list") == cells | {"prediction_2": ["4", "15"], "note_2": ["", ""]}
    assert list(cli.rows("predict", line, "new.csv", "--keep", "G,id")[0]) == [
        "g",
        "id",
        "prediction",
        "note",
    ]
    assert list(cli.rows("predict", line, "new.csv", "--keep", "none")[0]) == ["prediction", "note"]


def test_set_makes_a_row_or_overrides_a_column(cli, line):
    assert (
        cli.ok("predict", line, "--set", "x=2", "--set", "g=b").out
        == "x,g,prediction,note\n2,b,15,\n"
    )
    assert_allclose(cli.predictions(line, "train.csv", "--set", "g=a"), [1, 3, 5, 7, 9])
    assert_allclose(cli.predictions(line, write("x.csv", "x\n1\n2\n"), "--set", "g=b"), [13, 15])
    assert "--set for g" in cli.refusal("predict", line, "--set", "x=2", status=2)
    assert "Did you mean 'x'" in cli.refusal("predict", line, "--set", "xx=2", status=2)
    assert "'two'" in cli.refusal("predict", line, "--set", "x=two", "--set", "g=a")


def test_columns_are_read_with_the_saved_types(cli):
    text = "code,day,mass,y\n01,13/01/2024,5 kg,1\n2B,14/01/2024,7 kg,4\n"
    text += "01,15/01/2024,6 kg,2\n2B,19/01/2024,9 kg,8\n01,20/01/2024,1 kg,3\n"
    cli.fit(write("t.csv", text), "-o", "m.json")
    expected = cli.predictions("m.json", write("iso.csv", "code,day,mass\n01,2024-02-01,5.5\n"))
    assert_allclose(
        cli.predictions("m.json", write("n.csv", "code;day;mass\n01;01/02/2024;5,5 kg\n")), expected
    )
    assert "'lb'" in cli.refusal(
        "predict", "m.json", write("lb.csv", "code,day,mass\n01,2024-02-01,5 lb\n")
    )
    assert "no column 'mass'" in cli.refusal(
        "predict", "m.json", write("few.csv", "code,day\n01,2024-02-01\n")
    )


def test_a_bad_target_cell_does_not_stop_predictions(cli, line):
    outcome = cli.ok("predict", line, write("n.csv", "x,g,y\n1,a,4\n2,a,TBD\n3,a,6\n"))
    assert "in 2 rows: RMSE 1," in outcome.err


def test_a_log_target_is_predicted_in_its_own_units_too(cli):
    cli.fit(write("p.csv", people()), "-f", "log10(y) ~ a + log(b)", "-o", "m.json")
    rows = cli.rows(
        "predict", "m.json", write("n.csv", "a,b\n50,2\n50,-1\n"), "--interval", "prediction"
    )
    for name in ("prediction", "lower", "upper"):
        assert float(rows[0][f"{name}_y"]) == pytest.approx(10 ** float(rows[0][name]))
    assert rows[1]["prediction"] == "" and "undefined" in rows[1]["note"]


def test_a_row_that_a_dropped_term_would_change_gets_a_note(cli):
    data = people()
    cli.fit(
        write("p.csv", data[(data.g != "west") | (data.h == "no")]), "-f", "y ~ g*h", "-o", "m.json"
    )
    rows = cli.rows("predict", "m.json", write("n.csv", "g,h\nwest,no\nwest,yes\n"))
    assert [bool(row["note"]) for row in rows] == [False, True]


def test_a_model_without_errors_refuses_intervals(cli):
    cli.fit(write("p.csv", people()), "--ridge", 1, "-o", "m.json")
    assert "penalised" in cli.refusal(
        "predict", "m.json", "p.csv", "--interval", "confidence", status=1
    )


def test_other_formats(cli, line):
    assert cli.json("predict", line, "--set", "x=2", "--set", "g=z")["rows"] == [
        {"x": "2", "g": "z", "prediction": None, "note": "unseen level 'z' of g"}
    ]
    assert (
        "| 1 | b | 13 | 13 |  |" in cli.ok("predict", line, "train.csv", "--format", "markdown").out
    )
    table = cli.ok("predict", line, "train.csv", "--format", "table").out.splitlines()
    assert table[0].split() == ["row", "x", "g", "y", "prediction"] and table[3].split() == [
        "2",
        "1",
        "b",
        "13",
        "13",
    ]


def test_a_model_can_be_piped_from_fit_to_predict(cli, line):
    model = subprocess.run(
        [*PROGRAM, "fit", "train.csv", "-o", "-"], capture_output=True, check=True
    ).stdout
    assert json.loads(model)["format_version"] == 2
    done = subprocess.run(
        [*PROGRAM, "predict", "-", "train.csv"], input=model, capture_output=True, check=True
    )
    assert done.stdout.decode() == cli.ok("predict", line, "train.csv").out


def messy_table(rows, seed):
    random = np.random.default_rng(seed)
    numbers = pd.DataFrame(random.normal(100, 20, (rows, 36)).round(1)).add_suffix("stFlrSF")
    numbers["total"] = numbers["0stFlrSF"] + numbers["1stFlrSF"]
    text = pd.DataFrame(random.choice(["Ex", "Gd", "NA", "None", "Po"], (rows, 42))).add_prefix(
        "Qual"
    )
    table = pd.concat([numbers, text], axis=1)
    price = 3 * numbers.total + 40 * (text.Qual0 == "Gd") + random.normal(size=rows) * 10
    gaps = random.random(table.shape) < 0.03
    gaps[:, [0, 1, 36, -1]] = False
    return table.mask(gaps).assign(Id=np.arange(rows) + 1, SalePrice=price)


def test_a_wide_messy_table_from_start_to_finish(cli):
    train, test = messy_table(700, 0), messy_table(200, 1).drop(columns="SalePrice")
    test.loc[3, "Qual5"], test.loc[4, "total"], test.loc[5, "Qual41"] = "New", np.nan, "New"
    assert "--missing impute" in cli.refusal(
        "fit", write("train.csv", train), "-y", "SalePrice", status=1
    )
    report = cli.fit(
        "train.csv", "-y", "SalePrice", "--missing", "impute", "--ridge", "auto", "-o", "m.json"
    )
    assert report["rows"]["used"] == 700 and report["test"]["r_squared"] > 0.95
    assert len(report["notes"]) <= 6 and max(map(len, report["notes"])) < 480
    rows = cli.rows("predict", "m.json", write("test.csv", test))
    assert [int(row["Id"]) for row in rows] == list(test.Id)
    assert "unseen level 'New' of Qual5, taken as '(missing)'" in rows[3]["note"]

    features, test = (
        train.drop(columns=["Id", "SalePrice"]).replace("NA", None),
        test.replace("NA", None),
    )
    test.loc[3, "Qual5"] = test.loc[5, "Qual41"] = np.nan
    both = pd.concat([features, test.drop(columns="Id")]).fillna(features.mean(numeric_only=True))
    encoded = pd.get_dummies(both.fillna("~missing"), drop_first=True, dtype=float).to_numpy()
    scaled = StandardScaler().fit(encoded[:700]).transform(encoded)
    oracle = Ridge(700 * report["method"]["ridge"]).fit(scaled[:700], train.SalePrice)
    assert_allclose(
        [float(row["prediction"]) for row in rows], oracle.predict(scaled[700:]), rtol=1e-8
    )


def test_the_python_api_runs_the_same_code(cli):
    data = people().set_index(np.arange(300) * 2)
    data["when"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(data.firm, "D")
    data["flag"], data["kind"] = data.a > 50, (data.firm % 3).astype("category")
    data["n"] = pd.array([None, *range(299)], dtype="Int64")
    with pytest.warns(UserWarning, match="Dropped 1 row"):
        model = lrcli.fit(data, "y ~ g + when + flag + kind + n", se="hc1", no_intercept=False)
    flags = ["-f", "y ~ g + when + flag + C(kind) + n", "--se", "hc1"]
    assert_allclose(
        model.coefficients.std_error, cli.fit(write("p.csv", data), *flags).column("std_error")
    )
    model.save("m.json")
    loaded = lrcli.load("m.json")
    with pytest.warns(UserWarning, match="No prediction for 1 of 300"):
        frame = loaded.predict(data, interval="confidence", keep=["when"])
    assert list(frame) == ["when", "prediction", "lower", "upper", "note"] and frame.index.equals(
        data.index
    )
    assert_allclose(frame.prediction, cli.predictions("m.json", "p.csv"))
    assert loaded.coefficients.equals(model.coefficients) and "Coefficients" in str(loaded)
    with pytest.raises(lrcli.UsageError, match="Did you mean 'ridge'"):
        lrcli.fit(data, "y ~ a", rigde=1)


def test_columns_are_picked_ordered_and_renamed(cli):
    table = people(30).rename_axis("Id").reset_index()
    cli.fit(write("d.csv", table), "-f", "log(y) ~ a", "-o", "m.json")
    expected = np.exp(smf.ols("np.log(y) ~ a", table).fit().fittedvalues)
    flags = ["m.json", "d.csv", "--columns", "y=prediction_y,id"]
    for rows in (cli.rows("predict", *flags), cli.json("predict", *flags)["rows"]):
        found = pd.DataFrame(rows).astype(float)
        assert list(found) == ["y", "Id"]
        assert_allclose(found, np.column_stack([expected, table.Id]))
    assert "'prediction'" in cli.refusal("predict", *flags, "--columns", "predicton", status=2)
    assert "one heading" in cli.refusal("predict", *flags, "--columns", "y", status=2)
    write("gap.csv", "a,b\n50,1\n,2\n60,3\n")
    cli.ok("predict", "m.json", "gap.csv", "--columns", "prediction", "-o", "out.csv")
    assert pd.read_csv("out.csv").prediction.isna().tolist() == [False, True, False]


def test_a_note_names_its_model_unless_all_make_it(cli):
    formulas = ["-f", "y ~ a + b", "-f", "w ~ a"]
    cli.fit(write("d.csv", people(30)), *formulas, "-o", "m.json")
    rows = cli.rows("predict", "m.json", write("new.csv", "a,b\n,2\n50,\n"))
    assert [row["note"] for row in rows] == ["missing a", "missing b (y)"]


def test_a_table_keeps_each_value_beside_its_label_and_spells_notes_out_once(cli):
    cli.fit(write("d.csv", people(30)), "-f", "y ~ a", "-o", "m.json")
    write("new.csv", "name,a\nfirst sample of the day,500\nsecond,600\n")
    flags = ["--interval", "prediction", "--format", "table"]
    head, _, first, _, _, note = cli.ok("predict", "m.json", "new.csv", *flags).out.splitlines()
    assert head.split() == ["row", "name", "a", "prediction", "lower", "upper", "note"]
    assert first.endswith(" a") and note == "a  outside the training range of a"


def test_a_count_of_test_rows_and_what_the_saved_model_lacks(cli):
    table = people(50)
    flags = ["-f", "y ~ a", "--test-size", 12, "--split", "last", "-o", "m.json"]
    report = cli.fit(write("d.csv", table), *flags)
    assert_allclose(report.column("estimate"), smf.ols("y ~ a", table[:38]).fit().params)
    assert report["test"]["method"] == "last 12 rows held out" and "not seen" in report.notes


def test_a_model_remembers_what_meant_missing(cli):
    data = people()[["a", "y"]]
    data.loc[:9, "a"] = 0
    cli.ok("fit", write("p.csv", data), "--na", "a=0", "--missing", "impute", "-o", "m.json")
    filled = data.a.replace(0, data.a[10:].mean())
    line = np.polyfit(filled, data.y, 1)
    assert_allclose(cli.predictions("m.json", "p.csv"), np.polyval(line, filled))
    assert_allclose(cli.predictions("m.json", "p.csv", "--not-na", 0), np.polyval(line, data.a))


def test_ones_and_zeros_stand_for_the_truths_of_training(cli):
    data = people().assign(flag=lambda d: d.g == "west")[["a", "flag", "y"]]
    cli.ok("fit", write("p.csv", data), "-o", "m.json")
    found = cli.predictions("m.json", write("n.csv", data.astype({"flag": int})))
    assert_allclose(found, smf.ols("y ~ a + flag", data).fit().fittedvalues)


def test_points_that_may_group_are_refused_under_the_training_range(cli):
    data = people().assign(a=lambda d: (1000 * d.a).round())[["a", "y"]]
    cli.ok("fit", write("p.csv", data), "-o", "m.json")
    assert "--decimal" in cli.refusal("predict", "m.json", write("n.csv", "a\n42.500\n51.250\n"))
    found = cli.predictions("m.json", "n.csv", "--decimal", ",")
    assert_allclose(found, np.polyval(np.polyfit(data.a, data.y, 1), [42500, 51250]))


def test_a_log_under_the_targets_own_name_is_pointed_out(cli):
    cli.ok("fit", write("p.csv", people()), "-f", "log(y) ~ a", "-o", "m.json")
    assert "y=prediction_y" in cli.ok("predict", "m.json", "p.csv", "--columns", "y=prediction").err
    assert "is a log" not in cli.ok("predict", "m.json", "p.csv", "--columns", "y,prediction").err
    write("n.csv", "a\n50\n")
    assert "y=prediction_y" in cli.refusal("predict", "m.json", "n.csv", "--columns", "y")
