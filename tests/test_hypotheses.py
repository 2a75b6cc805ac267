"""ANOVA, linear hypotheses and nested models, against statsmodels."""

import numpy as np
import pytest
import statsmodels.formula.api as smf
from conftest import people, write
from statsmodels.stats.anova import anova_lm


@pytest.mark.parametrize("errors", ["classical", "hc3"])
@pytest.mark.parametrize(
    "terms", ["a + g + h", "a*g + b", "g*h*b", "a + I(a**2) + a:b + b", "0 + g + a"]
)
def test_anova_is_type_two(cli, terms, errors):
    table = people(seed=len(terms))
    robust = None if errors == "classical" else errors
    oracle = anova_lm(smf.ols(f"y ~ {terms}", table).fit(), typ=2, robust=robust)
    expected = {
        frozenset(name.replace(" ** ", "^").split(":")): row for name, row in oracle.iterrows()
    }
    found = cli.fit(
        write("d.csv", table), "-f", f"y ~ {terms}", "--se", errors, "--anova", "-o", "m.json"
    )
    assert len(found["anova"]) == len(oracle) - 1
    for row in found["anova"]:
        own = expected[frozenset(row["term"].split(":"))]
        assert (row["df"], row["f"], row["p_value"]) == pytest.approx(
            tuple(own[["df", "F", "PR(>F)"]]), rel=1e-7
        )
        assert row["sum_sq"] == (None if robust else pytest.approx(own.sum_sq, rel=1e-7))
    assert cli.json("report", "m.json", "--anova")["anova"] == list(
        map(pytest.approx, found["anova"])
    )


def test_anova_tests_only_what_the_data_can_tell(cli):
    table = people().query("not (g == 'west' and h == 'yes')").assign(size=lambda t: t.firm % 4)
    found = cli.fit(write("d.csv", table), "-f", "y ~ g*h + size + C(firm)", "--anova")["anova"]
    full = smf.ols("y ~ C(g + h) + C(firm)", table).fit()
    by_term = {row["term"]: row for row in found}
    assert (by_term["size"]["df"], by_term["size"]["f"]) == (0, None)
    for term, smaller in [("g:h", "g + h + C(firm)"), ("firm", "C(g + h) + size")]:
        f, _, df = full.compare_f_test(smf.ols(f"y ~ {smaller}", table).fit())
        assert (by_term[term]["df"], by_term[term]["f"]) == (df, pytest.approx(f, rel=1e-7))


@pytest.mark.parametrize(
    "ours, theirs",
    [
        ("a = 0.5", "a = 0.5"),
        ("a", "a = 0"),
        ("2*(a - 1) == -b/4 + 3e-1", "2*a + 0.25*b = 2.3"),
        ("g=west - g=north = 1, b = -2", "g[T.west] - g[T.north] = 1, b = -2"),
        ("g=west = g=north = 0", "g[T.west] = 0, g[T.north] = 0"),
        ("g", "g[T.west] = 0, g[T.north] = 0"),
        ("(intercept) + 50*a + 50*a:b = 60", "Intercept + 50*a + 50*a:b = 60"),
        ("a = 0, a:b = 0", "a = 0, a:b = 0"),
    ],
)
def test_hypotheses_under_weights_and_clusters(cli, ours, theirs):
    table = people()
    oracle = smf.wls("y ~ a*b + g", table, weights=table.w).fit(
        cov_type="cluster", cov_kwds={"groups": table.firm}, use_t=True
    )
    flags = ["-f", "y ~ a*b + g", "--weights", "w", "--cluster", "firm", "--hypothesis", ours]
    (found,), joint = cli.fit(write("d.csv", table), *flags)["hypotheses"], oracle.f_test(theirs)
    assert (found["df"], found["f"], found["p_value"]) == pytest.approx(
        (joint.df_num, joint.fvalue, joint.pvalue), rel=1e-7
    )
    if found["df"] == 1:
        single = oracle.t_test(theirs)
        assert found["std_error"] == pytest.approx(single.sd.item())
        assert found["estimate"] == pytest.approx((single.tvalue * single.sd).item())
        assert found["upper"] - found["lower"] == pytest.approx(np.ptp(single.conf_int()))


@pytest.mark.parametrize(
    "hypothesis, words",
    [
        ("aa = 0", "Did you mean 'a'?"),
        ("g=east = 0", "a reference level has none"),
        ("twice = 0", "'twice', which was dropped"),
        ("a = 0, b = 0, a + b = 0", "follows from the others"),
        ("a = 0, a = 1", "contradicts"),
        ("a*b = 1", "not linear"),
        ("1 = 1", "no coefficient"),
        ("a - a = 0", "no coefficient"),
        ("g + a = 0", "several coefficients"),
        ("a = ", "Cannot read"),
        ("exit(1)", "no coefficient"),
    ],
)
def test_a_bad_hypothesis_is_named(cli, hypothesis, words):
    write("d.csv", people().assign(twice=lambda table: 2 * table.a))
    assert words in cli.refusal(
        "fit", "d.csv", "-f", "y ~ a + b + g + twice", "--hypothesis", hypothesis
    )


def test_nested_neighbours_get_an_f_test(cli):
    table = people().assign(year=lambda t: 1990 + t.firm)
    formulas = ["y ~ year", "y ~ poly(year, 7) + g", "y ~ g", "y ~ b"]
    found = cli.fit(write("d.csv", table), *(word for f in formulas for word in ("-f", f)))
    powers = " + ".join(f"I(((year - 2002)/10)**{k})" for k in range(1, 8))
    larger = smf.ols(f"y ~ {powers} + g", table).fit()
    for comparison, smaller in zip(found["comparisons"], ["y ~ year", "y ~ g"], strict=True):
        assert (comparison["smaller"], comparison["larger"]) == (smaller, formulas[1])
        expected = larger.compare_f_test(smf.ols(smaller, table).fit())
        assert (comparison["f"], comparison["p_value"], comparison["df"]) == pytest.approx(
            expected, rel=1e-7
        )
    assert "No F test of 'y ~ b' against 'y ~ g'" in found.notes


def test_models_of_other_rows_get_none(cli):
    write("d.csv", people())
    cli.fit("d.csv", "-f", "y ~ a", "--where", "line() < 100", "-o", "first.json")
    cli.fit("d.csv", "-f", "y ~ a + b", "--where", "line() < 100", "-o", "same.json")
    cli.fit("d.csv", "-f", "y ~ a + b", "--where", "100 <= line() < 198", "-o", "other.json")
    assert len(cli.json("report", "first.json", "same.json")["comparisons"]) == 1
    found = cli.json("report", "first.json", "other.json")
    assert not found["comparisons"] and "rows or weights differ" in found.notes


def test_too_few_clusters_give_no_f(cli):
    found = cli.fit(
        write("d.csv", people()), "-f", "y ~ a + b + w", "--cluster", "h", "--hypothesis", "a, b, w"
    )
    assert found["hypotheses"][0]["f"] is None and "clusters fewer" in found.notes


def test_each_group_is_tested(cli):
    table = people()
    fits = cli.fit(write("d.csv", table), "-f", "y ~ a + b", "--by", "g", "--hypothesis", "a = -b")[
        "fits"
    ]
    expected = [
        smf.ols("y ~ a + b", own).fit().f_test("a = -b").fvalue for _, own in table.groupby("g")
    ]
    assert [fit["hypotheses"][0]["f"] for fit in fits] == pytest.approx(expected)


def test_terms_are_named_as_typed_or_by_their_start(cli):
    table = people().assign(lead1=lambda own: own.a, lead2=lambda own: own.w)
    formula = "y ~ lead1 + lead2 + I(h=='yes') + I(2<b<=4)"
    tests = ["lead*", "I(h=='yes') = I(2<b<=4)", "lead1*2 = lead2"]
    flags = [word for test in tests for word in ("--hypothesis", test)]
    found = cli.fit(write("d.csv", table), "-f", formula, *flags)["hypotheses"]
    oracle = smf.ols("y ~ lead1 + lead2 + I(1*(h=='yes')) + I(1*b.between(2, 4))", table).fit()
    contrasts = [np.eye(5)[1:3], [0, 0, 0, 1, -1], [0, 2, -1, 0, 0]]
    assert [row["f"] for row in found] == pytest.approx(
        [oracle.f_test(c).fvalue for c in contrasts]
    )
