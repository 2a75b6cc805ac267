"""Models saved by earlier releases. The files in tests/models are never regenerated."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from conftest import people, write
from pandas.testing import assert_frame_equal

import lrcli
from lrcli.design.frame import Frame
from lrcli.results.model_file import load_models, save_models

FOLDER = Path(__file__).parent / "models"
MODELS = sorted(FOLDER.glob("*/*.json"))


def test_every_format_version_has_saved_models():
    from lrcli.results.migrations import FORMAT_VERSION

    assert {path.parent.name for path in MODELS} == {f"v{n + 1}" for n in range(FORMAT_VERSION)}


@pytest.mark.parametrize("path", MODELS, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_saved_model_opens_whole_and_predicts_as_it_did(cli, path):
    expected = pd.read_csv(path.with_suffix(".csv"))
    interval = ["--interval", "prediction"] * ("lower" in expected)
    cli.ok("predict", path, FOLDER / "rows.csv", "--keep", "none", *interval, "-o", "now.csv")
    assert_frame_equal(pd.read_csv("now.csv"), expected, rtol=1e-10)
    saved = pd.DataFrame(json.loads(path.read_text())["coefficients"]).set_index("term")
    assert_frame_equal(lrcli.load(path).coefficients, saved.astype(float))
    cli.ok(
        "plot", path, "--kind", "cost" if path.stem == "descent" else "coefficients", "-o", "p.svg"
    )


def test_a_newer_or_edited_model_is_refused_but_a_reformatted_one_is_not(cli):
    content = json.loads(MODELS[0].read_text())

    def predict(changed):
        return cli(
            "predict", write("m.json", json.dumps(changed, sort_keys=True)), FOLDER / "rows.csv"
        )

    assert predict(content).status == 0
    assert "m.json has format version 99" in predict(content | {"format_version": 99}).err
    content["coefficients"][0]["estimate"] += 1
    assert "m.json is damaged" in predict(content).err
    assert "not an lrcli model" in cli.refusal(
        "predict", FOLDER / "rows.csv", FOLDER / "rows.csv", status=1
    )


@pytest.mark.parametrize("path", MODELS, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_saving_again_loses_nothing_and_predicts_to_the_bit(cli, path):
    lrcli.load(path).save("again.json")
    before, after = (json.loads(Path(name).read_text()) for name in (path, "again.json"))
    for term in after["design"]["terms"] if before["format_version"] == 1 else ():
        for factor in term["factors"]:
            del factor["type"]
    for key in before.keys() - {"format_version", "lrcli_version", "checksum"}:
        assert after[key] == before[key], key
    rows = FOLDER / "rows.csv"
    assert cli.ok("predict", "again.json", rows).out == cli.ok("predict", path, rows).out


def test_a_file_holds_several_fits(cli):
    save_models([load_models(str(path))[0] for path in MODELS[:3]], "several.json")
    assert [m.design.formula for m in load_models("several.json")] == [
        lrcli.load(p).formula for p in MODELS[:3]
    ]
    together = cli.predictions("several.json", FOLDER / "rows.csv", column="prediction_2")
    np.testing.assert_array_equal(together, cli.predictions(MODELS[1], FOLDER / "rows.csv"))


def test_a_model_with_robust_errors_keeps_the_factor_of_its_leverages(cli):
    data = people(50)
    cli.fit(write("d.csv", data), "-x", "a,b", "--se", "hc3", "-o", "m.json")
    (model,) = load_models("m.json")
    rows = model.design.working_rows(Frame.of({"a": data.a, "b": data.b}, 50))
    expected = smf.ols("y ~ a + b", data).fit().get_influence().hat_matrix_diag
    np.testing.assert_allclose(((rows @ model.leverage_factor) ** 2).sum(axis=1), expected)
