"""Models saved by earlier releases. The files in tests/models are never regenerated."""

import json
from pathlib import Path

import pandas as pd
import pytest
from conftest import write
from pandas.testing import assert_frame_equal

import lrcli

FOLDER = Path(__file__).parent / "models"
MODELS = sorted(FOLDER.glob("*/*.json"))


def test_every_format_version_has_saved_models():
    from lrcli.io.model_file import FORMAT_VERSION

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
