"""lrcli describe, and lrcli report in each of its formats."""

import shutil
import subprocess
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from conftest import people, rentals, write

ODD = ["<b>&amp;", r"\input{x}$_#%", "=1+1", "[1] -- α²~^", "@a|*b*"]


def described(cli, *arguments):
    return {column["name"]: column for column in cli.json("describe", *arguments)["columns"]}


@pytest.mark.parametrize("is_big", [False, True])
def test_figures_equal_those_of_pandas(cli, blocks_of, is_big):
    table = rentals(900).assign(far=lambda t: t.change + 1e9)
    if is_big:
        blocks_of(3000)
    found = described(cli, write("d.csv", table))
    for name, figures in table.describe().items():
        own = [found[name][key] for key in ("count", "mean", "sd", "min", "max")]
        assert own == pytest.approx(list(figures[["count", "mean", "std", "min", "max"]]), rel=1e-7)
    assert found["area"]["missing"] == table.area.isna().sum()
    assert (found["day"]["type"], found["day"]["max"]) == ("date", str(table.day.max()))
    assert {row["level"]: row["count"] for row in found["city"]["levels"]} == dict(
        table.city.value_counts()
    )


@pytest.mark.parametrize("is_big", [False, True])
def test_roles_are_what_fit_would_do(cli, blocks_of, is_big):
    table = people(400)[["a", "y", "g"]].round(2).assign(id=range(400), blank=None, share="5%")
    table["name"] = [f"Person {chr(65 + i % 26)}{i}" for i in range(400)]
    table["coded"] = np.where(table.index % 90 == 80, -999, table.a)
    table["typo"] = table.a.astype(object).where(table.index != 390, "n.d.")
    if is_big:
        blocks_of(3000)
    found = described(cli, write("d.csv", table))
    assert {name: column["role"] for name, column in found.items()} == {
        **dict.fromkeys(["a", "g", "share"], "feature"),
        **dict.fromkeys(["id", "blank", "name"], "left out"),
        **dict.fromkeys(["coded", "typo"], "refused"),
        "y": "target",
    }
    assert found["share"]["unit"] == "%" and "--na -999" in found["coded"]["reason"]
    assert "line 392" in found["typo"]["reason"] and "--na n.d." in found["typo"]["reason"]
    assert cli.fit("d.csv", "--exclude", "coded,typo")["left_out"]["columns"] == [
        "id",
        "blank",
        "name",
    ]
    assert max(map(len, cli.ok("describe", "d.csv").out.splitlines())) <= 80


def test_late_words_make_a_column_text(cli, blocks_of):
    blocks_of(2000, head=500)
    table = pd.DataFrame({"y": np.arange(900) % 7 + 0.5, "k": [1, 2] * 150 + ["red", "tan"] * 300})
    assert described(cli, write("d.csv", table))["k"]["type"] == "category"


def test_a_saved_model_prints_as_it_was_fitted(cli):
    fitted = cli.fit(write("d.csv", people()), "-f", "y ~ a + g", "--se", "hc1", "-o", "m.json")
    found = cli.json("report", "m.json")
    assert all(found[key] == fitted[key] for key in ("coefficients", "fit", "rows", "method"))
    assert found["test"]["rmse"] == fitted["test"]["rmse"]


@pytest.fixture
def odd_models(cli):
    table = (
        people().assign(kind=lambda t: np.array(ODD)[t.firm % 5]).rename(columns={"a": "a_%<i>"})
    )
    cli.fit(write("d.csv", table), "-y", "y", "-x", "b", "-o", "short.json")
    cli.fit("d.csv", "-y", "y", "-x", "b,kind,a_%<i>", "-o", "long.json")
    cli.fit("d.csv", "-y", "y", "-x", "b", "--by", "kind", "-o", "by.json")
    return ["short.json", "long.json", "by.json"]


def test_side_by_side_has_errors_below_and_figures_at_the_foot(cli, odd_models):
    lines = cli.ok("report", "short.json", "long.json").out.splitlines()
    fits = cli.json("report", "short.json", "long.json")["fits"]
    at = next(at for at, line in enumerate(lines) if line.startswith("b "))
    slopes = [fit["coefficients"][1] for fit in fits]
    assert [cell.rstrip("*") for cell in lines[at].split()[1:]] == [
        f"{row['estimate']:.4g}" for row in slopes
    ]
    assert lines[at + 1].split() == [f"({row['std_error']:.4g})" for row in slopes]
    assert any(line.startswith("Test RMSE") for line in lines) and "Nested models" in lines


def test_text_stays_text_in_html(cli, odd_models):
    tags, texts = set(), []
    parser = HTMLParser()
    parser.handle_starttag, parser.handle_data = lambda tag, _: tags.add(tag), texts.append
    cli.ok("report", *odd_models, "-o", "t.html")
    parser.feed(Path("t.html").read_text())
    assert set(ODD) <= set(texts) and not tags & {"b", "i", "script"}


def test_text_stays_text_in_csv(cli, odd_models):
    rows = cli.rows("report", "by.json", "--format", "csv")
    assert {row["kind"] for row in rows} == {"'" * (level[0] in "=@") + level for level in ODD}
    assert list(rows[0])[:3] + list(rows[0])[-3:] == [
        "kind",
        "term",
        "estimate",
        "rows",
        "r_squared",
        "residual_sd",
    ]


def test_text_stays_text_in_latex(cli, odd_models):
    cli.ok("report", *odd_models, "--anova", "-o", "t.tex")
    text = Path("t.tex").read_text()
    assert r"\textbackslash{}input\{x\}\$\_\#\%" in text and r"\toprule" in text and text.isascii()


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_latex_compiles(cli, odd_models):
    cli.ok("report", *odd_models, "--anova", "--hypothesis", "b = 1", "-o", "several.tex")
    write(
        "one.tex", cli.ok("fit", "d.csv", "-f", "y ~ kind*b*h", "--anova", "--format", "latex").out
    )
    body = r"\begin{document}\input{several}\par\input{one}\end{document}"
    write("paper.tex", r"\documentclass{article}\usepackage{booktabs}" + body)
    done = subprocess.run(
        ["pdflatex", "-halt-on-error", "paper"], capture_output=True, errors="replace"
    )
    assert done.returncode == 0 and "Overfull" not in done.stdout, done.stdout[-1500:]


def test_a_bare_table_has_the_chosen_rows_names_digits_and_tests(cli):
    table = people()
    formulas = ["-f", "y ~ a + g + C(firm)", "-f", "y ~ a + b + g | firm"]
    cli.fit(write("d.csv", table), *formulas, "--se", "hc1", "-o", "m.json")
    look = ["--terms", "g*,a", "--labels", "short,long", "--digits", 2, "--stars", "0.1,0.01"]
    look += ["--rename", "g=west=West", "--rename", "a=Age", "--hypothesis", "g"]
    text = cli.ok("report", "m.json", "--bare", *look, "--format", "markdown").out
    lines = [line.replace("\\", "") for line in text.splitlines() if line.startswith("|")]
    head, _, *rows = ([cell.strip() for cell in line.split("|")[1:-1]] for line in lines)
    oracle = smf.ols("y ~ g + a + C(firm)", table).fit(cov_type="HC1", use_t=True)
    assert head == ["", "short", "long"] and "## " not in text
    assert [row[0] for row in rows[:8:2]] == ["g=north", "West", "Age", "F: g"]
    assert [rows[4][1], rows[5][1]] == [f"{oracle.params['a']:.2f}**", f"({oracle.bse['a']:.2f})"]
    assert rows[6][1] == f"{oracle.f_test('g[T.north], g[T.west]').fvalue:.2f}"
    assert rows[8] == ["firm effects", "yes", "yes"] and "Errors: HC1" in text


@pytest.mark.parametrize(
    "flags",
    [["--terms", "z"], ["--rename", "z=Z"], ["--labels", "a,b,c"], ["--bare", "--format", "csv"]],
)
def test_a_look_that_cannot_apply_is_refused(cli, flags):
    cli.fit(write("d.csv", people()), "-f", "y ~ a", "-o", "m.json")
    cli.refusal("report", "m.json", *flags, status=2)


def test_groups_become_the_columns_of_one_table_that_is_never_split(cli):
    fit = ["fit", write("d.csv", people()), "-f", "y ~ a", "--by", "g,h"]
    assert cli.ok(*fit, "--details", "-o", "m.json").out.count("Likelihood") == 6
    text = cli.ok("report", "m.json", "--bare", "--format", "latex").out
    assert text.count(r"\begin{tabular}") == 1 and "g=west, h=yes" in text
    assert "graphicx" in text and r"\resizebox" in text
