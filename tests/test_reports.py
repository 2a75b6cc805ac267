import csv
import io
import re
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import HOUSING, people, write
from markdown_it import MarkdownIt
from rich.cells import cell_len

NASTY = ["[bold red]x[/]", "\x1b[31mred\x1b[0m", "$a_1$", "a|b", "=SUM(A1)", "<b>*c*</b>"]


def numbers_in(text, term):
    rows = [line.split()[1:] for line in text.splitlines() if line.split()[:1] == [term]]
    return [float(cell) for row in rows for cell in row]


@pytest.mark.parametrize("scale", [1, 1e-9, 1e13])
def test_the_table_fits_80_columns_and_cuts_no_digit(cli, scale):
    data = people().rename(
        columns={"g": "a very long name for a region, 地域の名前 and then some more"}
    )
    data["y"] *= scale
    flags = [write("p.csv", data), "--scale", "standard", "--se", "hc3"]
    text, row = cli.ok("fit", *flags).out, cli.fit(*flags)["coefficients"][2]
    assert max(map(cell_len, text.splitlines())) <= 80
    assert "…" not in text[text.index("Coefficients") :]
    shown = numbers_in(text, "b")
    assert shown[0] == pytest.approx(row["estimate"], rel=1e-5)
    assert shown[-2:] == pytest.approx([row["lower"], row["upper"]], rel=1e-3)
    assert text.count("std error") == 1


def test_the_table_shows_references_statistics_and_predictions(cli):
    text, report = cli.ok("fit", HOUSING, "-y", "price").out, cli.fit(HOUSING, "-y", "price")
    assert "driveway=no" in text and f"R² {report['fit']['r_squared']:.4f}" in text
    first = report["test"]["predictions"][0]
    assert numbers_in(text, "2")[:2] == pytest.approx(
        [first["actual"], first["predicted"]], rel=1e-5
    )


def test_csv_keeps_full_precision(cli):
    rows = cli.rows("fit", HOUSING, "--format", "csv")
    assert {row["term"]: float(row["estimate"]) for row in rows} == cli.fit(HOUSING).by_term()


@pytest.fixture
def nasty(cli):
    data = pd.DataFrame({name: people(60, seed).a for seed, name in enumerate(NASTY)})
    return write("n.csv", data.assign(g=["!", *NASTY[:5]] * 10, y=people(60, 9).y))


def test_markup_and_escapes_stay_text_on_a_terminal(cli, nasty, monkeypatch):
    text = cli.ok("fit", nasty).out
    assert "\x1b" not in text and "g=[bold red]x[/]" in text and r"g=\x1b[31mred" in text
    assert "\x1b" not in cli.refusal("fit", nasty, "-y", "zzz")
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.delenv("NO_COLOR", raising=False)
    coloured = cli.ok("fit", nasty).out
    assert "\x1b[36m" in coloured and "\x1b[31m" not in coloured
    monkeypatch.setenv("NO_COLOR", "1")
    assert "\x1b[36m" not in cli.ok("fit", nasty).out


def test_they_stay_text_in_markdown(cli, nasty):
    tokens = MarkdownIt().enable("table").parse(cli.ok("fit", nasty, "--format", "markdown").out)
    cells = [b.children for a, b in pairwise(tokens) if a.type in ("td_open", "th_open")]
    assert {child.type for cell in cells for child in cell} == {"text"}
    assert {"g=a|b", "`<b>*c*</b>`", "g=$a_1$"} <= {cell[0].content for cell in cells if cell}


def test_no_composed_csv_cell_starts_like_a_formula(cli, nasty):
    terms = [row[0] for row in csv.reader(io.StringIO(cli.ok("fit", nasty, "--format", "csv").out))]
    assert "`=SUM(A1)`" in terms and not any(term[0] in "=+-@" or "\x1b" in term for term in terms)
    cli.fit(nasty, "-f", "log(`=SUM(A1)`) ~ g", "-o", "m.json")
    row = cli.rows("predict", "m.json", "--set", "g==1+1", "--keep", "none")[0]
    assert list(row) == ["prediction", "prediction_=SUM(A1)", "note"] and row["note"].startswith(
        "unseen"
    )


@pytest.mark.parametrize(
    "text", ["x,y\n1,5\n2,5\n3,5\n", "x,y\n1,0\n2,0\n3,0\n", "y\n4\n", "x,y\n1,2\n2,4\n"]
)
@pytest.mark.parametrize(
    "flags", [[], ["--se", "hc3", "--cv", "loo"], ["--ridge", "1"], ["--solver", "gd"]]
)
def test_degenerate_fits_show_no_nan(cli, text, flags):
    path = write("d.csv", text)
    assert not {"nan", "inf"} & set(cli.ok("fit", path, *flags).out.lower().split())
    assert np.isfinite(cli.fit(path, *flags).column("estimate")).all()


def test_the_report_leads_with_the_equation_and_keeps_details_back(cli):
    flags = ["fit", write("p.csv", people()), "-f", "y ~ a + h"]
    report, usual, detailed = (
        cli.fit(*flags[1:]),
        cli.ok(*flags).out,
        cli.ok(*flags, "--details").out,
    )
    intercept, a, h = report.column("estimate")
    assert (
        usual.splitlines()[0]
        == f"Fit  y = {intercept:.5g} + {a:.5g} a {'-+'[int(h > 0)]} {abs(h):.5g} [h=yes]"
    )
    assert [(word in usual, word in detailed) for word in ("VIF", "AIC", "Cost")] == [
        (False, True)
    ] * 3
    assert "**:**" not in cli.ok(*flags, "--details", "--format", "markdown").out


def test_zeros_and_long_runs_of_levels_are_folded(cli):
    write("p.csv", people().assign(shop=lambda t: "s" + (t.index % 40).astype(str)))
    zeros = sum(cli.fit("p.csv", "--lasso", 0.5).column("estimate") == 0)
    assert f"({zeros} terms at 0)" in cli.ok("fit", "p.csv", "--lasso", 0.5).out
    assert "(36 more of shop)" in cli.ok("fit", "p.csv").out
    assert cli.ok("fit", "p.csv", "--details").out.count("\nshop=") == 39


def test_a_high_vif_is_shown_unless_it_is_by_design(cli):
    write("p.csv", people().assign(near=lambda t: t.a + t.w))
    assert "VIF" in cli.ok("fit", "p.csv", "-f", "y ~ a + near").out
    assert "VIF" not in cli.ok("fit", "p.csv", "-f", "y ~ a + a^2").out


def test_the_page_holds_everything(cli):
    write("p.csv", people().assign(id=range(300)))
    cli.fit("p.csv", "--report", "r.html")
    page = Path("r.html").read_text(encoding="utf-8")
    assert all(
        words in page for words in ("300 read", "Breusch-Pagan", "row counter", "Coefficients")
    )
    assert page.count('src="data:image/png') == page.count("src=") == 4 and "http" not in re.sub(
        "base64,[^>]*", "", page
    )
    cli.fit("p.csv", "--report", "r.md")
    assert "## Most influential rows" in Path("r.md").read_text(encoding="utf-8")
    assert ".html" in cli.refusal("fit", "p.csv", "--report", "r.pdf")
