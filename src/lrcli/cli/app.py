"""The `lrcli` program: which command runs, and how it ends."""

from collections.abc import Sequence

from lrcli.cli.options import COMMANDS, Command
from lrcli.errors import LrcliError
from lrcli.io.output import CLOSED_PIPE
from lrcli.report.messages import say


def _dispatch(arguments: Sequence[str]) -> None:
    is_named = bool(arguments) and arguments[0] in COMMANDS
    # Loading Typer would be a third of a small fit's time, and a plain command line needs no help.
    if is_named and (uses := (command := Command(arguments[0])).plain_uses(arguments[1:])):
        command.run(uses)
        return
    from lrcli.cli.typer_app import build_app

    build_app(arguments[:1] if is_named else COMMANDS)(list(arguments), prog_name="lrcli")


def run(arguments: Sequence[str]) -> int:
    """Run one command line, and return its exit status."""
    try:
        _dispatch(arguments)
    except LrcliError as error:
        say("error", str(error))
        return error.exit_code
    except MemoryError:
        say("error", "Out of memory. It grows with the square of the terms: use fewer, or --cv 0.")
        return 1
    except BrokenPipeError:  # of stderr, under 2>&1
        return CLOSED_PIPE
    except OSError as error:  # from --help or --version; a command names its own faults
        say("error", f"{error.strerror or error}.")
        return 1
    except SystemExit as stop:
        return int(stop.code or 0)
    return 0
