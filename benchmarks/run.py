"""Time lrcli and its peers turn about, check that they agree, and print the table."""

import argparse
import json
import os
import signal
import statistics
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from datasets import Files
from jobs import HERE, JOBS, LRCLI, Command, Job

# A peer is timed only once if it takes this long, or this many times the fastest peer.
SLOW_SECONDS = 20
OUT_OF_THE_RACE = 1.3
PATIENCE_SECONDS = 150  # for the first peer; the others get until they are out of the race


@dataclass(frozen=True)
class Run:
    seconds: float
    megabytes: float
    answer: list[float] | None

    @property
    def was_stopped(self) -> bool:
        return bool(np.isnan(self.megabytes))


def run(command: Command, patience: float | None = None) -> Run:
    """A run that is stopped has no answer, and no memory to speak of."""
    with ExitStack() as stack:
        report = stack.enter_context(tempfile.NamedTemporaryFile("r"))
        stdin = subprocess.DEVNULL
        if command.piped:
            stdin = stack.enter_context(
                subprocess.Popen(["cat", command.piped], stdout=subprocess.PIPE)
            ).stdout
        arguments = [
            sys.executable,
            "-S",
            str(HERE / "measure.py"),
            report.name,
            *command.arguments,
        ]
        pipes = {"stdin": stdin, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        process = stack.enter_context(
            subprocess.Popen(arguments, **pipes, text=True, process_group=0)
        )
        try:
            out, err = process.communicate(timeout=patience)
        except subprocess.TimeoutExpired as stop:
            return Run(stop.timeout, np.nan, None)
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
        if process.returncode:
            sys.exit(f"{' '.join(command.arguments)} failed:\n{err}")
        seconds, size = map(float, report.read().split())
    answer = command.answer(out) if command.answer else None
    if isinstance(answer, dict):
        answer, seconds = answer["answer"], answer["seconds"]
    return Run(seconds, size / 1e6, answer)


def race(job: Job, rounds: int) -> dict[str, list[Run]]:
    """Every contender's runs. Peers that are plainly not the fastest run only once."""
    commands = {"lrcli": job.lrcli, **job.peers} | ({"parsing": job.parsing} if job.parsing else {})
    run(job.lrcli)  # so that every contender finds the file in the page cache
    runs, patience = {"lrcli": [run(job.lrcli)]}, PATIENCE_SECONDS
    ours = runs["lrcli"][0].answer
    for name, command in job.peers.items():
        runs[name] = [theirs := run(command, patience)]
        patience = min(patience, theirs.seconds * OUT_OF_THE_RACE)
        is_checked = ours is not None and not theirs.was_stopped
        if is_checked and not np.allclose(ours, theirs.answer, rtol=job.tolerance, atol=0):
            sys.exit(f"{job.title}: lrcli gives {ours}, but {name} gives {theirs.answer}.")
    if job.parsing:
        runs["parsing"] = [run(job.parsing)]
    cutoff = min(patience, SLOW_SECONDS)
    for _ in range(rounds - 1):
        for name, command in commands.items():
            if name not in job.peers or runs[name][0].seconds < cutoff:
                runs[name].append(run(command))
    return runs


def table_row(job: Job, runs: dict[str, list[Run]]) -> list[str]:
    seconds = {name: statistics.median(r.seconds for r in each) for name, each in runs.items()}
    memory = {name: max(r.megabytes for r in each) for name, each in runs.items()}
    fastest = min(job.peers, key=seconds.__getitem__)
    ratio = seconds["lrcli"] / seconds[fastest]
    was_stopped = runs[fastest][0].was_stopped
    met = ratio <= (job.goal or np.inf) and memory["lrcli"] <= (job.megabytes or np.inf)
    return [
        job.title,
        f"{seconds['lrcli']:.2f}",
        f"{fastest}, {'stopped at ' if was_stopped else ''}{seconds[fastest]:.2f}",
        f"{ratio:.2f}" if ratio > 0.1 else f"{ratio:.3f}",
        ("none" if job.goal is None else f"{job.goal:g}") + ("" if met else " MISSED"),
        f"{memory['lrcli']:.0f}",
        "" if was_stopped else f"{memory['lrcli'] / memory[fastest]:.2f}",
        f"{seconds['lrcli'] / seconds['parsing']:.2f}" if job.parsing else "",
    ]


def help_loads_numpy() -> bool:
    environment = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    imports = subprocess.run(
        [LRCLI, "--help"], env=environment, capture_output=True, text=True
    ).stderr
    return "numpy" in imports


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", help=f"any of {', '.join(JOBS)}; all by default")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--scale", type=float, default=1, help="multiplies every job's rows")
    parser.add_argument("--folder", type=Path, default=HERE.parent / "out" / "bench")
    options = parser.parse_args()
    if unknown := set(options.jobs) - set(JOBS):
        parser.error(f"no such job: {', '.join(unknown)}")
    # Without cached bytecode, every import takes three times as long.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    files, record = Files(options.folder, options.scale), {}
    print("| Job | lrcli, s | Fastest peer, s | Time ratio | Goal | MB | MB ratio | ÷ parsing |")
    print("| --- | --: | --- | --: | --: | --: | --: | --: |", flush=True)
    for name in options.jobs or JOBS:
        job = JOBS[name](files)
        runs = race(job, options.rounds)
        print(f"| {' | '.join(table_row(job, runs))} |", flush=True)
        record[name] = {who: [(r.seconds, r.megabytes) for r in each] for who, each in runs.items()}
    print(f"\n`lrcli --help` loads {'NumPy: MISSED' if help_loads_numpy() else 'no NumPy'}.")
    (files.folder / "runs.json").write_text(json.dumps(record, indent=1))


if __name__ == "__main__":
    main()
