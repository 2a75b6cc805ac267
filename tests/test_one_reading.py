"""The whole table decides how it is read, whatever its order, its files or its container."""

import re
import shlex
import warnings

import numpy as np
import pandas as pd
import pytest
from conftest import Report, write
from messy_tables import REFUSED, messy_table, typed

import lrcli


def fitted_values(report, meant):
    """What must match the oracle: the rows, R², and the slope of each column of numbers."""
    slopes = report.by_term()
    numeric = meant.drop(columns="y").select_dtypes("number")
    return [report["rows"]["used"], report["fit"]["r_squared"], *map(slopes.get, numeric)]


def oracle(meant):
    rows = meant.dropna()
    design = pd.get_dummies(rows.drop(columns="y"), drop_first=True, dtype=float)
    design, y = design - design.mean(), rows.y - rows.y.mean()
    slopes = pd.Series(np.linalg.lstsq(design / design.std(), y)[0], design.columns) / design.std()
    r_squared = 1 - ((y - design @ slopes) ** 2).sum() / (y**2).sum()
    return [len(rows), r_squared, *slopes[rows.drop(columns="y").select_dtypes("number").columns]]


def saved_forms(written, random):
    """The data as `lrcli.fit` takes it, for each way of saving the table."""
    yield "csv", write("t.csv", written)
    yield "reversed", write("t.csv", written[::-1])
    yield "shuffled", write("t.csv", written.sample(frac=1, random_state=random))
    key = random.choice(written.columns[1:4])
    yield "sorted", write("t.csv", written.sort_values(key, key=lambda cells: cells.astype(str)))
    cuts = [0, *sorted(random.choice(np.arange(8, len(written) - 8), 3, replace=False)), None]
    yield "split", [write(f"t{n}.csv", written[cuts[n] : cuts[n + 1]]) for n in range(4)]
    written.to_excel("t.xlsx", index=False)
    yield "xlsx", "t.xlsx"
    typed(written).to_parquet("t.parquet", row_group_size=30)
    yield "parquet", "t.parquet"
    yield "dataframe", typed(written)


def outcome(data):
    """The report; or of a refusal, the column and the flags that it names."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", UserWarning)
            return Report(lrcli.fit(data, cv=0).report)
    except lrcli.DataError as error:
        return re.findall(r"column '\w+'|--[a-z-]+", str(error))


@pytest.mark.parametrize("seed", range(28))
def test_order_files_and_container_change_neither_result_nor_refusal(cli, blocks_of, seed):
    refused = [REFUSED[seed // 4 % len(REFUSED)]] if seed % 4 == 0 else []
    written, meant = messy_table(seed, refused)
    whole = outcome(write("whole.csv", written))
    assert isinstance(whole, list) == bool(refused), whole
    random = np.random.default_rng(seed)
    blocks_of(int(random.integers(500, 1500)), head=int(random.integers(100, 500)))
    for form, data in saved_forms(written, random):
        found = outcome(data)
        if refused or isinstance(found, list):
            assert found == whole, form
        else:
            assert (found["formula"], found["rows"]) == (whole["formula"], whole["rows"]), form
            np.testing.assert_allclose(
                fitted_values(found, meant), oracle(meant), rtol=1e-7, err_msg=form
            )


@pytest.mark.parametrize("seed", range(24))
def test_following_the_first_flag_of_each_refusal_gives_the_clean_fit(cli, blocks_of, seed):
    refused = np.random.default_rng(seed).choice(REFUSED, 1 + seed % 2, replace=False)
    written, meant = messy_table(100 + seed, refused)
    blocks_of(900, head=300)
    command = ["fit", write("t.csv", written)]
    for _ in refused:
        advice = re.search(
            r"[Gg]ive (--[a-z-]+ (?:'[^']*'|\S+?));?(?: |$)", cli.refusal(*command, status=1)
        )
        command += shlex.split(advice[1])
    np.testing.assert_allclose(fitted_values(cli.json(*command), meant), oracle(meant), rtol=1e-7)


def clean_table(random):
    """Ordinary data, with what tempts a rule: small whole numbers, designs, skew, odd names."""
    rows = int(random.choice([5, 6, 7, 9, 12, 20, 40, 150]))
    standards = random.choice([0, 1, 2, 3, 4, 5, 10, 15, 20, 25, 30, 40, 50], rows - 1, rows > 14)
    makers = [
        lambda: random.integers(0, 6, rows),
        lambda: random.integers(0, 2, rows),
        lambda: random.poisson(20, rows),
        lambda: random.lognormal(3, 1.5, rows).round(1),
        lambda: random.normal(size=rows).round(2),
        lambda: np.append(np.sort(standards), standards.sum() if rows < 10 else 100),
        lambda: 2.0 ** np.minimum(np.arange(rows), 20),
        lambda: random.choice([99, 149, 199, 249, 999], rows),
    ]
    table = pd.DataFrame(
        {
            f"x{n}": make()
            for n, make in enumerate(random.permutation(makers)[: random.integers(1, 4)])
        }
    )
    table["y"] = (0.0101 * table.x0 + random.normal(size=rows) * 0.003).round(3)
    names = [
        "Somme",
        "All Saints",
        "Total Wine",
        "Average",
        "Max",
        "Sum Chan",
        "Good",
        "Poor",
        "all",
    ]
    if random.random() < 0.6:
        table.insert(0, "name", random.choice([*names, *[f"n{n}" for n in range(rows)]], rows))
        table.loc[rows - 1, "name"] = "last"  # called Somme, the sum of the others would be totals
    return table


@pytest.mark.parametrize("seed", range(6))
def test_clean_tables_lose_no_row(seed):
    random = np.random.default_rng(seed)
    for _ in range(60):
        table = clean_table(random)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", UserWarning)
            report = lrcli.fit(table, "y ~ x0", cv=0, min_norm=True).report
        assert report["rows"]["used"] == len(table), table.to_csv(index=False)
