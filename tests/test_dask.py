"""A real scheduler and two worker processes, on loopback."""

import atexit
import gc
import gzip
import json
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest
from conftest import Report, assert_same_fit, people, write
from distributed import Client
from messy_tables import messy_table

from lrcli.data.workers import DaskRunner


def dask(*arguments):
    command = [sys.executable, "-m", "dask", *map(str, arguments), "--host", "127.0.0.1"]
    command += ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    atexit.register(process.kill)  # a cluster that fails to start is never stopped
    return process


class Cluster:
    def __init__(self, folder):
        file = folder / "scheduler.json"
        self.processes = [dask("scheduler", "--port", 0, "--scheduler-file", file)]
        while not file.exists() or not file.read_text().endswith("}"):
            assert self.processes[0].poll() is None
            time.sleep(0.05)
        self.address = json.loads(file.read_text())["address"]
        gc.collect()  # a client that failed to connect would deadlock the next one, if freed later
        self.client = Client(self.address, set_as_default=False)

    def add_workers(self, count):
        self.processes += [
            dask("worker", self.address, "--nthreads", 1, "--no-nanny") for _ in range(count)
        ]
        self.client.wait_for_workers(2, timeout=60)

    def stop(self):
        self.client.close()
        for process in self.processes:
            process.kill()
            process.wait()


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    started = Cluster(tmp_path_factory.mktemp("cluster"))
    try:
        started.add_workers(2)
        yield started
    finally:
        started.stop()


@pytest.fixture
def table(cli, monkeypatch):
    monkeypatch.setattr("lrcli.data.workers.PART_BYTES", 9000)
    data = people(1000)
    data.loc[::31, "a"] = None
    write("p.csv", data)
    return data


@pytest.mark.parametrize(
    "flags",
    [
        [],
        ["-f", "y ~ g*spline(a, 3)", "--se", "hac", "--missing", "impute"],
        ["-x", "b", "--degree", "1..8", "--cv", "loo", "--test-size", "0.2"],
        ["-x", "a,g", "--cluster", "firm"],
        ["-x", "a,g", "--loss", "huber", "--cv", 2],
        ["-x", "a,b", "--quantile", 0.3, "--cv", 0],
        ["-f", "y ~ a | firm + g:h", "--cluster", "firm,g", "--weights", "w"],
        ["-f", "y ~ a | firm | b ~ I(b^2) + w", "--se", "hc1"],
    ],
)
def test_byte_ranges_give_the_local_answer(cli, cluster, table, flags):
    assert_same_fit(
        cli.fit("p.csv", *flags, "--scheduler", cluster.address), cli.fit("p.csv", *flags)
    )


@pytest.mark.parametrize(
    "flags",
    [
        ["-f", "y ~ a", "-f", "y ~ a + b + g", "--where", "h == 'yes' or b > 4"],
        ["-f", "y ~ a + h", "--by", "g", "--cv", 3, "--missing", "impute"],
        ["-f", "y ~ a", "--by", "firm,g,h", "--se", "hc1"],
    ],
)
def test_many_fits_give_the_local_answers(cli, cluster, table, monkeypatch, flags):
    monkeypatch.setattr("lrcli.data.group_datasets.HELD_ROWS", 100)
    monkeypatch.setattr("lrcli.data.group_datasets._WHOLE_CELLS", 0)
    found, expected = (
        cli.fit("p.csv", *flags, *more)["fits"] for more in (["--scheduler", cluster.address], [])
    )
    for own, local in zip(found, expected, strict=True):
        assert_same_fit(Report(own), Report(local))


def test_many_files_row_groups_and_awkward_records(cli, cluster, table):
    expected = cli.fit("p.csv")
    table.to_parquet("p.parquet", row_group_size=90)
    write("part1.csv", table[:400])
    write("part2.csv.gz", gzip.compress(table[400:].to_csv(index=False).encode()))
    remarks = table.assign(remark=[f"row\n{at}\n\n" for at in range(1000)])
    write("awkward.csv", remarks.to_csv(index=False).replace('"\n', '"\n\n', 3) + "Total,,,,,,1,\n")
    for data in ("p.parquet", "part*", "awkward.csv"):
        assert_same_fit(cli.fit(data, "--scheduler", cluster.address), expected)


def test_a_fault_on_a_worker_names_the_files_own_line(cli, cluster):
    text = people(12_000).to_csv(index=False)  # longer than the head, which the client reads
    path = write("bad.csv", text + "oops" + text.splitlines()[1])
    assert "bad.csv, line 12002, column 'a'" in cli.refusal(
        "fit", path, "--scheduler", cluster.address, status=1
    )


def test_the_answer_survives_a_killed_worker(cli, cluster, table, monkeypatch):
    monkeypatch.setattr("lrcli.data.workers.PART_BYTES", 600)
    victim, unfinished = cluster.processes[-1], []

    def states(dask_scheduler):
        return [task.state for key, task in dask_scheduler.tasks.items() if "read_share" in key]

    def kill_mid_run():
        deadline = time.monotonic() + 60
        while (
            "memory" not in (seen := cluster.client.run_on_scheduler(states))
            and time.monotonic() < deadline
        ):
            time.sleep(0.005)
        victim.kill()
        unfinished.extend(state for state in seen if state in ("queued", "processing", "waiting"))

    killer = threading.Thread(target=kill_mid_run)
    killer.start()
    report = cli.fit("p.csv", "--se", "hc3", "--scheduler", cluster.address)
    killer.join()
    cluster.add_workers(1)
    assert unfinished and victim.wait() < 0
    assert_same_fit(report, cli.fit("p.csv", "--se", "hc3"))


def test_a_path_that_workers_cannot_see(cli, cluster, table):
    if not Path("/proc/self/cwd").exists():
        pytest.skip("needs a path that differs between processes")
    message = cli.refusal("fit", "/proc/self/cwd/p.csv", "--scheduler", cluster.address, status=1)
    assert "A worker cannot see" in message


def test_an_unreachable_scheduler(cli, table, monkeypatch):
    monkeypatch.setattr("lrcli.data.workers._CONNECT_SECONDS", 0.3)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))  # ours, and not listening
        address = f"tcp://127.0.0.1:{silent.getsockname()[1]}"
        assert "Cannot reach" in cli.refusal("fit", "p.csv", "--scheduler", address, status=1)
    assert "tcp://HOST:8786" in cli.refusal(
        "fit", "p.csv", "--scheduler", "carrier://pigeon", status=2
    )


def test_a_missing_extra(cli, table, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert "[cluster]" in cli.refusal("fit", "p.csv", "--scheduler", "tcp://127.0.0.1:1", status=2)


def test_the_whole_table_decides_on_a_cluster_too(cli, cluster, blocks_of, monkeypatch):
    monkeypatch.setattr("lrcli.data.workers.PART_BYTES", 900)
    for seed in (1, 2, 3, 5):
        path = write(f"messy{seed}.csv", messy_table(seed)[0])
        blocks_of(10**6, head=10**6)
        expected = cli.fit(path)
        blocks_of(200, head=200)
        assert_same_fit(cli.fit(path, "--scheduler", cluster.address), expected)


def test_tls_to_a_plain_scheduler(cli, cluster, table):
    address = cluster.address.replace("tcp:", "tls:")
    assert "tcp://" in cli.refusal("fit", "p.csv", "--scheduler", address, status=1)


def test_losing_the_last_worker_ends_the_fit(cli, table, tmp_path, monkeypatch):
    monkeypatch.setattr("lrcli.data.workers._RESTART_SECONDS", 1)
    own, run = Cluster(tmp_path), DaskRunner._run
    try:
        own.add_workers(2)

        def run_without_workers(*arguments):
            for worker in own.processes[1:]:
                worker.kill()
            return run(*arguments)

        monkeypatch.setattr(DaskRunner, "_run", run_without_workers)
        assert "lost all of its workers" in cli.refusal(
            "fit", "p.csv", "--scheduler", own.address, status=1
        )
    finally:
        own.stop()
