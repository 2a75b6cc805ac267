"""What goes to stderr: notes, errors and the progress bar."""

import shutil
import sys
import textwrap
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from lrcli.notes import Notes
from lrcli.text import visible

_PATIENCE_SECONDS = 1.0


def say(kind: str, message: str) -> None:
    """One line, for grep; on a terminal, wrapped at words."""
    first, *others = map(visible, message.split("\n"))
    line = f"{kind}: {first}"
    if sys.stderr.isatty():
        width = shutil.get_terminal_size().columns
        line = textwrap.fill(line, width, subsequent_indent="  ", break_on_hyphens=False)
    print(line, *others, sep="\n", file=sys.stderr)


def show_notes(notes: Notes, quiet: bool) -> None:
    for message in notes.messages:
        if message in notes.warnings:
            say("warning", message)
        elif not quiet:
            say("note", message)


@contextmanager
def progress_bar(hidden: bool) -> Iterator[Callable[[str, int, float | None], None]]:
    """A bar that appears, on a terminal, once the work has lasted a second."""
    started = time.monotonic()
    shows = sys.stderr.isatty() and not hidden
    bar: Any = None
    with ExitStack() as stack:

        def update(step: str, rows: int, share: float | None) -> None:
            nonlocal bar
            if not shows or time.monotonic() - started < _PATIENCE_SECONDS:
                return
            bar = bar or stack.enter_context(_new_bar())
            description = f"{step}: {rows:,} rows" if rows else step
            bar.update(
                0, description=description, total=None if share is None else 1, completed=share
            )

        yield update


def _new_bar() -> Any:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TimeElapsedColumn

    columns = ("{task.description}", BarColumn(), TimeElapsedColumn())
    bar = Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
    bar.add_task("", total=None)
    return bar
