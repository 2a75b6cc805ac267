"""Passes over a table: the parsed copy, small files read together, and odd heads."""

import os
import shutil
import subprocess
import time
from collections import namedtuple
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.csv
import pytest
from conftest import PROGRAM, assert_same_fit, people, write

from lrcli.data.budget import plan_for
from lrcli.io.text.splitting import Splitter
from lrcli.workflows.fitting import one

SEVERAL_PASSES = ["-f", "y ~ g + spline(a)", "--cluster", "firm", "--test-size", 0.2]


@pytest.fixture
def parsed_lines(monkeypatch):
    counts, split = [], Splitter.split
    monkeypatch.setattr(
        Splitter, "split", lambda self, block: counts.append(block.lines) or split(self, block)
    )
    monkeypatch.setattr("lrcli.data.totals.ledger._ALWAYS_CHECKED_CELLS", 0)
    return counts


def without_room(monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda path: namedtuple("Usage", "free")(40_000))


def test_later_passes_read_the_copy_or_else_the_source(cli, blocks_of, parsed_lines, monkeypatch):
    expected = cli.fit(write("p.csv", people(3000)), *SEVERAL_PASSES)
    blocks_of(5000, head=2000)
    parsed_lines.clear()
    assert_same_fit(cli.fit("p.csv", *SEVERAL_PASSES), expected)
    assert 3000 <= sum(parsed_lines) < 3200  # the head is parsed apart
    without_room(monkeypatch)
    assert_same_fit(cli.fit("p.csv", *SEVERAL_PASSES), expected)
    assert sum(parsed_lines) > 12_000


def test_a_file_that_changes_between_passes(cli, blocks_of, monkeypatch):
    blocks_of(5000)
    without_room(monkeypatch)
    choose = one.choose
    monkeypatch.setattr(one, "choose", lambda *args: write("p.csv", people(2999)) and choose(*args))
    assert "changed while" in cli.refusal(
        "fit", write("p.csv", people(3000)), "--se", "hc1", status=1
    )


@pytest.mark.skipif(not os.path.exists("/proc/self/fd"), reason="needs a list of open files")
def test_the_copies_have_no_name_and_die_with_the_process(cli):
    os.mkdir("scratch")
    header, rows = people(2000).round(1).to_csv(index=False).encode().split(b"\n", 1)
    environment = os.environ | {"TMPDIR": os.path.abspath("scratch")}
    process = subprocess.Popen(
        [*PROGRAM, "fit", "-", "--se", "hc3"], stdin=subprocess.PIPE, env=environment
    )
    process.stdin.writelines([header + b"\n", *[rows] * 500])
    process.stdin.flush()

    def copies():
        return sum(
            "scratch" in os.path.realpath(fd) for fd in Path(f"/proc/{process.pid}/fd").iterdir()
        )

    while copies() < 2:  # of the pipe, and of its columns
        assert process.poll() is None
        time.sleep(0.02)
    assert not os.listdir("scratch")
    process.kill(), process.communicate()
    assert not os.listdir("scratch")


@pytest.mark.parametrize("suffix", ["csv", "csv.gz", "parquet"])
def test_small_files_are_read_together_and_named_apart(cli, parsed_lines, suffix):
    table = people(400)
    expected = cli.fit(write("whole.csv", table), "--se", "hc1")
    save = pd.DataFrame.to_parquet if suffix == "parquet" else pd.DataFrame.to_csv
    for number in range(100):
        save(table[4 * number : 4 * number + 4], f"p{number}.{suffix}", index=False)
    parsed_lines.clear()
    assert_same_fit(cli.fit(f"p*.{suffix}", "--se", "hc1"), expected)
    assert len(parsed_lines) < 20
    save(table[:4].assign(w=[1, 1, -1.0, 1]), f"p57.{suffix}", index=False)
    place = "row 3" if suffix == "parquet" else "line 4"
    assert f"p57.{suffix}, {place}" in cli.refusal("fit", f"p*.{suffix}", "--weights", "w")


def test_a_broken_small_file_is_named(cli):
    for number in range(9):
        write(f"p{number}.csv", "x,y\n1,2\n3,5" + ",7" * (number == 6))
    assert "p6.csv, line 3: 3 fields" in cli.refusal("fit", "p*.csv", status=1)


@pytest.mark.parametrize("odd", ["no targets", "no weight", "far away"])
def test_an_odd_head_costs_no_digits(cli, blocks_of, odd):
    random = np.random.default_rng(0)
    t = random.uniform(-1, 1, 3000).round(5)
    table = pd.DataFrame({"x": 1.7e9 + 1e5 * t, "y": t**3 + random.normal(0, 0.01, 3000), "w": 1.0})
    table.loc[:999, {"no targets": "y", "no weight": "w", "far away": "w"}[odd]] = (
        np.nan if odd == "no targets" else 0
    )
    if odd == "far away":
        table.loc[:999, "x"] = np.arange(1000)
    blocks_of(8000, head=4000)
    report = cli.fit(write("d.csv", table), "-x", "x", "--weights", "w", "--degree", 3)
    assert report.by_term()["x^3"] == pytest.approx(
        np.polyfit(t[1000:], table.y[1000:], 3)[0] / 1e15, rel=1e-8
    )


def test_a_few_sorted_clusters_still_fill_every_fold(cli, blocks_of):
    path = write("d.csv", people(600).assign(firm=np.arange(600) // 100))
    expected = cli.fit(path, "--cluster", "firm")
    blocks_of(3000, head=1000)
    assert_same_fit(cli.fit(path, "--cluster", "firm"), expected)
    assert expected["test"]["method"].startswith("5-fold")


def test_blocks_shrink_and_then_threads_go_to_fit_the_budget(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    narrow, wide = plan_for(20, None), plan_for(500, None)
    assert narrow.threads == 8 > wide.threads >= 2
    assert plan_for(20, 2).block_bytes > narrow.block_bytes
    assert plan_for(500, 12).threads == 12


def test_clusters_of_text_are_those_of_their_numbers(cli):
    data, flags = (
        people(3000).assign(firm=np.arange(3000) * 7 % 1500),
        ["-x", "a", "--cluster", "firm", "--cv", 0],
    )
    expected = cli.fit(write("n.csv", data), *flags)
    named = data.assign(firm=[f"F{n}" + " " * (at % 7 == 0) for at, n in enumerate(data.firm)])
    totals = named.sum(numeric_only=True).to_frame().T.assign(firm="All firms")
    assert_same_fit(cli.fit(write("t.csv", pd.concat([named, totals])), *flags), expected)
    named.loc[:4, "firm"] = ["", "NA", "?", "F-1", "F-1"]
    assert cli.fit(write("t.csv", named), *flags, "--na", "F-1")["rows"]["dropped"] == 5


def line_through(x):
    return pd.DataFrame({"y": 2 * x + np.arange(len(x)) % 7, "x": x})


@pytest.mark.parametrize("late", ["S1", "NA"])
def test_ids_in_capitals_cost_a_second_pass_only_if_one_is_na(cli, blocks_of, parsed_lines, late):
    data = line_through(np.arange(3000) / 16).assign(name=[f"S{i + 2}" for i in range(3000)])
    data.loc[2500, "name"] = late
    blocks_of(5000)
    report = cli.fit(write("d.csv", data))
    assert report.by_term()["x"] == pytest.approx(np.polyfit(data.x, data.y, 1)[0])
    assert sum(parsed_lines) // 3000 == (2 if late == "NA" else 1)


def test_a_late_mark_for_missing_is_not_tried_for_twice_in_every_block(cli, blocks_of, monkeypatch):
    data = line_through(np.arange(20_000) / 16)
    data.loc[10_000::50, "x"] = np.nan
    failures, read_csv = [], pyarrow.csv.read_csv

    def counting(*arguments):
        try:
            return read_csv(*arguments)
        except pyarrow.ArrowInvalid as error:
            failures.append(error)
            raise

    monkeypatch.setattr(pyarrow.csv, "read_csv", counting)
    blocks_of(5000)
    report = cli.fit(write("d.csv", data.to_csv(index=False, na_rep="NULL")), "--threads", 1)
    kept = data.dropna()
    assert report["rows"]["used"] == len(kept)
    assert report.by_term()["x"] == pytest.approx(np.polyfit(kept.x, kept.y, 1)[0])
    assert 0 < len(failures) < 4  # once a pass, and not once for each of some 30 blocks


def test_thousandths_are_decimals_until_a_late_whole_number_casts_doubt(cli, blocks_of):
    data = line_through(np.random.default_rng(0).uniform(10, 400, 2000)).round(3)
    text = data.to_csv(index=False, float_format="%.3f") + "12.345,\n"
    blocks_of(5000)
    report = cli.fit(write("d.csv", text))
    assert report.by_term()["x"] == pytest.approx(np.polyfit(data.x, data.y, 1)[0])
    assert "--decimal" in cli.refusal("fit", write("d.csv", text + "1.040,950\n"), status=1)


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_comments_are_told_from_hashes_in_cells_in_any_block(cli, blocks_of, end):
    data = line_through(np.arange(600) / 16).assign(flat=["# 1", "Apt # 2", "#"] * 200)
    lines = data.to_csv(index=False).splitlines()
    lines[300:300] = ["# checked,,"]
    blocks_of(900)
    report = cli.fit(write("d.csv", end.join(lines).encode()))
    assert report["rows"]["used"] == 600 and "1 comment line" in str(report["notes"])
    assert_same_fit(report, cli.fit(write("clean.csv", data)))


def test_blocks_of_short_cells_hold_no_more_cells_than_usual(cli, blocks_of, parsed_lines):
    data = pd.DataFrame(
        np.random.default_rng(0).integers(2, size=(4000, 10)), columns=[*"yabcdefghi"]
    )
    blocks_of(20_000)
    assert cli.fit(write("d.csv", data))["rows"]["used"] == 4000
    assert max(parsed_lines) * 10 <= 20_000 / 5
