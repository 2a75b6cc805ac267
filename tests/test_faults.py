"""Things that go wrong around a run leave earlier files whole, and nothing else behind."""

import os
import resource
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from conftest import HOUSING, PROGRAM, write

ENDLESS = ["simulate", "--truth", "x", "--sampling", "grid", "--rows", "100000000000"]


def folder():
    return {path.name: path.read_bytes() for path in Path().iterdir()}


def start(*arguments, **options):
    # With -B, a limit on file size cannot leave truncated bytecode behind.
    return subprocess.Popen(
        [sys.executable, "-B", *PROGRAM[1:], *map(str, arguments)],
        stderr=subprocess.PIPE,
        **options,
    )


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_while_writing(cli, number):
    write("out.csv", "earlier")
    process = start(
        *ENDLESS, "-o", "out.csv", preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    )
    while process.poll() is None and not any(path.stat().st_size for path in Path().glob(".*.tmp")):
        time.sleep(0.01)
    process.send_signal(number)
    assert process.communicate()[1] == b""
    assert Path("out.csv").read_text() == "earlier"
    if number != signal.SIGKILL:
        assert process.returncode == 128 + number and os.listdir() == ["out.csv"]


def test_a_closed_pipe_ends_it_quietly(cli):
    process = start(*ENDLESS, stdout=subprocess.PIPE)
    assert process.stdout.readline() == b"x,y\n"
    process.stdout.close()
    assert (process.stderr.read(), process.wait()) == (b"", 141)
    process.stderr.close()


@pytest.mark.parametrize(
    "command", [["fit", HOUSING], ["predict", "m.json", HOUSING], ["plot", "m.json"]]
)
def test_a_disk_that_fills_up(cli, command):
    cli.fit(HOUSING, "-o", "m.json")
    output = write("out.png" if command[0] == "plot" else "out.json", "earlier")
    before = folder()
    process = start(
        *command,
        "-o",
        output,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000)),
    )
    message = process.communicate()[1].decode()
    assert (
        process.returncode == 1
        and f"Cannot write {output}" in message
        and "Traceback" not in message
    )
    assert folder() == before


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
def test_a_full_stdout(cli):
    with open("/dev/full", "w") as full:
        process = start("fit", HOUSING, "-y", "price", stdout=full)
    assert process.communicate()[1] == b"error: Cannot write to stdout: No space left on device.\n"


@pytest.mark.parametrize("path", ["nowhere/m.json", ".", "file/m.json"])
def test_an_unwritable_path(cli, path):
    write("file", "")
    assert f"Cannot write {path}" in cli.refusal("fit", HOUSING, "-o", path, status=1)


def test_an_input_is_never_overwritten(cli):
    write("d.csv", HOUSING.read_bytes())
    write("d.txt", HOUSING.read_bytes())
    write("config", "seed: 1")
    cli.fit("d.csv", "-o", "m.json")
    os.symlink("d.csv", "link.json")
    before = folder()
    for command in (
        ["fit", "d.txt", "-o", "./d.txt"],
        ["fit", "d*.csv", "-o", "link.json"],
        ["fit", HOUSING, "--test", "d.txt", "-o", "d.txt"],
        ["fit", "d.csv", "-c", "config", "-o", "config"],
        ["predict", "m.json", "d.csv", "-o", "d.csv"],
        ["predict", "m.json", "d.csv", "-o", "m.json"],
    ):
        assert "is an input" in cli.refusal(*command, status=2)
    assert folder() == before


def test_a_late_fault_leaves_the_earlier_output(cli, blocks_of):
    blocks_of(1000)
    cli.fit(HOUSING, "-o", "m.json")
    write("bad.csv", HOUSING.read_text() + "1,2\n")
    write("out.csv", "earlier")
    before = folder()
    assert "line 548" in cli.refusal("predict", "m.json", "bad.csv", "-o", "out.csv", status=1)
    assert "line 548" in cli.refusal("fit", "bad.csv", "-o", "m.json", status=1)
    assert folder() == before


def test_replacing_a_file_keeps_its_permissions_and_links(cli):
    Path(write("private.json", "earlier")).chmod(0o600)
    os.symlink("private.json", "link.json")
    cli.fit(HOUSING, "-o", "link.json")
    assert Path("link.json").is_symlink() and "format_version" in Path("private.json").read_text()
    assert Path("private.json").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    "command, closed, status, words",
    [
        (["fit", "-"], 0, 1, b"Stdin is closed"),
        (["predict", "-", HOUSING], 0, 1, b"Stdin is closed"),
        (["fit", HOUSING, "-y", "price"], 1, 1, b"Cannot write to stdout"),
        (["simulate", "--truth", "x"], 1, 1, b"Cannot write to stdout"),
        (["simulate", "--truth", "x", "-o", "out.csv"], 1, 0, b""),
        (["--help"], 1, 1, b"error"),
        (["fit", HOUSING, "-o", "m.json"], 2, 0, b""),
    ],
)
def test_a_closed_stream(cli, command, closed, status, words):
    process = start(*command, stdout=subprocess.DEVNULL, preexec_fn=lambda: os.close(closed))
    message = process.communicate()[1]
    assert process.returncode == status and words in message and b"Traceback" not in message


def test_help_on_an_ascii_terminal(cli):
    environment = os.environ | {"PYTHONIOENCODING": "ascii"}
    process = start("--help", stdout=subprocess.PIPE, env=environment)
    assert b"biasvar" in process.communicate()[0] and process.returncode == 0
