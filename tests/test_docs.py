"""The manual's commands run, and what it states of the program is so."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import ROOT

from lrcli import limits

PAGES = [ROOT / "README.md", ROOT / "data" / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(
        rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE
    )


@pytest.fixture
def clone(cli):
    for folder in ("data", "configs"):
        os.symlink(ROOT / folder, folder)


@pytest.mark.parametrize(
    "page", [p for p in PAGES if blocks(p, "(?:sh|python)")], ids=lambda p: p.name
)
def test_commands_run(clone, warm_program, page):
    program = (
        Path(sys.executable) if page == PAGES[0] else warm_program
    )  # the README's is the real one
    environment = os.environ | {"PATH": f"{program.parent}{os.pathsep}{os.environ['PATH']}"}
    for language, runner in (("sh", ["bash", "-eo", "pipefail"]), ("python", [sys.executable])):
        script = "".join(blocks(page, language))
        done = subprocess.run(
            [*runner, "-c", script], env=environment, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr


def test_the_readme_shows_real_output(cli, clone):
    command, *shown = blocks(PAGES[0], "console")[0].splitlines()
    printed = cli.ok(*command.split()[2:]).out.splitlines()
    assert [line for line in shown if line != "..." and line not in printed] == []


def test_the_command_reference_is_current():
    command = [sys.executable, "-X", "utf8", ROOT / "docs" / "make_reference.py"]
    assert subprocess.check_output(command) == (ROOT / "docs" / "commands.md").read_bytes(), (
        "run make docs"
    )


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings
            ]


def test_the_stated_limits_are_the_real_ones():
    table = (ROOT / "docs" / "input.md").read_text(encoding="utf-8").split("## Limits")[1]
    for name, value in vars(limits).items():
        if name.isupper():
            stated = f"{value >> 20} MB" if name.endswith("BYTES") else f"{value:,}"
            assert re.search(rf" {stated}[; ]", table), name
