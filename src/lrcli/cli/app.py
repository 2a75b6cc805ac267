"""The `lrcli` program: its commands, and how it ends."""

from collections.abc import Sequence
from importlib import import_module
from typing import Annotated

import typer

from lrcli import __version__
from lrcli.cli.options import command_for
from lrcli.errors import LrcliError
from lrcli.report.messages import say

COMMANDS = ("fit", "predict", "simulate", "biasvar", "plot")
_EXAMPLES = (
    "lrcli fit data/Housing.csv --scale minmax --alpha 0.01",
    "lrcli fit train.csv -y price -o - | lrcli predict - new.csv",
    "lrcli simulate --truth '4 + 6*x' | lrcli fit -",
)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"lrcli {__version__}")
        raise typer.Exit


def _lrcli(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Linear regression at the command line."""


def _epilog(examples: Sequence[str]) -> str:
    return "\n\n".join(["Examples:", *examples])


def build_app(names: Sequence[str] = COMMANDS) -> typer.Typer:
    app = typer.Typer(
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback(epilog=_epilog(_EXAMPLES))(_lrcli)
    for name in names:
        module = import_module(f"lrcli.cli.{name}")
        command = command_for(module.SPEC, module.run)
        app.command(name, help=module.__doc__, epilog=_epilog(module.EXAMPLES))(command)
    return app


def run(arguments: Sequence[str]) -> int:
    """Run one command line, and return its exit status."""
    # Building a command takes time, so only the one that was named is built.
    names = arguments[:1] if arguments and arguments[0] in COMMANDS else COMMANDS
    try:
        build_app(names)(list(arguments), prog_name="lrcli")
    except LrcliError as error:
        say("error", str(error))
        return error.exit_code
    except MemoryError:
        say("error", "Out of memory. It grows with the square of the terms: use fewer, or --cv 0.")
        return 1
    except OSError as error:  # from --help or --version; a command names its own faults
        say("error", f"{error.strerror or error}.")
        return 1
    except SystemExit as stop:
        return int(stop.code or 0)
    return 0
