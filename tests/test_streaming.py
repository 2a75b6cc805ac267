"""The same answer however the rows arrive."""

import bz2
import gzip
import json
import subprocess
import tracemalloc
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from conftest import PROGRAM, Report, assert_same_fit, people, write

import lrcli

JOBS = [
    [],
    ["-f", "log(y) ~ g*a + spline(b, 4)", "--se", "hc3", "--weights", "w"],
    ["-x", "a,g", "--missing", "impute", "--test-size", "0.2", "--lasso", "auto"],
    ["-x", "b", "--degree", "1..8", "--cv", "loo"],
    ["-x", "a,b,h", "--cluster", "firm", "--scale", "minmax", "--alpha", "0.5"],
    ["-x", "a,b", "--se", "hac"],
]


@pytest.fixture
def table(cli):
    data = people(600)
    data.loc[::17, "a"] = np.nan
    data.loc[590:, "g"] = "abroad"  # the reference level turns up last
    write("p.csv", data)
    return data


@pytest.mark.parametrize("flags", JOBS)
def test_blocks_threads_and_files_do_not_matter(cli, blocks_of, table, flags):
    expected = cli.fit("p.csv", *flags)
    for size, threads in ((500, 1), (3333, 4)):
        blocks_of(size, head=30_000)
        assert_same_fit(cli.fit("p.csv", *flags, "--threads", threads), expected, digits=7)
    for number, (start, end) in zip((1, 2, 10), ((0, 3), (3, 411), (411, 600))):
        write(f"part{number}.csv", table[start:end][table.columns[:: -1 if number == 2 else 1]])
    assert_same_fit(cli.fit("part*.csv", *flags), expected, digits=7)


def zstandard(data):
    return pa.compress(data, "zstd", asbytes=True)


@pytest.mark.parametrize(
    "suffix, pack", [("gz", gzip.compress), ("bz2", bz2.compress), ("zst", zstandard)]
)
def test_compressed_files(cli, blocks_of, table, suffix, pack):
    expected, packed = cli.fit("p.csv", *JOBS[1]), pack(Path("p.csv").read_bytes())
    blocks_of(4000)
    assert_same_fit(cli.fit(write(f"p.csv.{suffix}", packed), *JOBS[1]), expected)
    for damaged in (packed[: len(packed) // 2], b"x,y\n1,2\n"):
        assert "damaged or truncated" in cli.refusal(
            "fit", write(f"cut.csv.{suffix}", damaged), status=1
        )


def test_parquet_workbooks_and_dataframes(cli, blocks_of, table):
    expected = cli.fit("p.csv")
    blocks_of(2000)
    table.to_parquet("p.parquet", row_group_size=70)
    table.to_excel("p.xlsx", index=False, startrow=2)
    assert_same_fit(cli.fit("p.parquet"), expected)
    assert_same_fit(cli.fit("p.xlsx"), expected)
    with pytest.warns(UserWarning, match="Dropped 36 rows"):
        assert_same_fit(Report(lrcli.fit(table).report), expected)
    for name in ("bad.parquet", "bad.xlsx"):
        assert "damaged" in cli.refusal("fit", write(name, "x,y\n1,2\n"), status=1)


def test_stdin_can_be_read_twice(cli):
    data = people(20_000)  # longer than the head
    done = subprocess.run(
        [*PROGRAM, "fit", "-", "--se", "hc3", "--format", "json"],
        input=Path(write("p.csv", data)).read_bytes(),
        capture_output=True,
        check=True,
    )
    assert_same_fit(Report(json.loads(done.stdout)), cli.fit("p.csv", "--se", "hc3"))


def test_memory_does_not_grow_with_rows(cli, blocks_of):
    blocks_of(50_000)
    header, rows = people(5000).to_csv(index=False).split("\n", 1)

    def peak(copies):
        write("p.csv", f"{header}\n{rows * copies}")
        tracemalloc.start()
        cli.fit("p.csv", "--se", "hc1", "--threads", 1)
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size

    peak(1)
    assert peak(20) < 1.3 * peak(2)
