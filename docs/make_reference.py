"""Print docs/commands.md from the program's own --help. `make docs` saves it."""

import os
import re
import subprocess
import sys

from lrcli.cli.options import COMMANDS

INTRODUCTION = """# Command reference

Generated from `lrcli COMMAND --help` by `make docs`.

Results go to stdout; notes, warnings and progress go to stderr. `-` means stdin or stdout. The exit
status is 0 on success, 2 for a wrong call, and 1 for data or a fit that cannot work. Ctrl-C (130)
and a closed pipe (141) end a run quietly. A file is written whole or not at all, and never over an
input of the same run. `NO_COLOR` turns colour off, and `lrcli --install-completion` sets up the
shell."""


def help_text(command: str) -> str:
    """Without the boxes and type labels, which differ between versions of Typer."""
    environment = {"PATH": os.environ["PATH"], "COLUMNS": "200", "PYTHONUTF8": "1"}
    arguments = [sys.executable, "-m", "lrcli", command, "--help"]
    text = subprocess.check_output(arguments, env=environment, encoding="utf-8")
    opening, _, examples = text.partition("Examples:")
    lines = [opening.split("╭")[0].strip().splitlines()[-1].strip()]
    for title, body in re.findall(r"╭─ (\w+).*?╮\n(.*?)╰", opening, re.DOTALL):
        lines += ["", f"| {title} | |", "| --- | --- |"]
        for row in body.splitlines():
            *usage, meaning = re.split(r" {2,}", row.strip("│ "))
            shown = " ".join(part for part in usage if not re.fullmatch(r"<.*>", part))
            shown = usage[0].upper() if title == "Arguments" else shown
            cells = (
                cell.replace("|", r"\|") for cell in (f"`{shown}`", meaning.replace("*", r"\*"))
            )
            lines.append(f"| {' | '.join(cells)} |")
    examples = "\n".join(line.strip() for line in examples.splitlines() if line.strip())
    return "\n".join([*lines, "", "```text", examples, "```"])


if __name__ == "__main__":
    print(INTRODUCTION)
    for name in COMMANDS:
        print(f"\n## {name}\n\n{help_text(name)}")
