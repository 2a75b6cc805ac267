"""The Typer commands, made from the Specs: help, completion, and the faults of a command line."""

import inspect
from collections.abc import Callable, Sequence
from typing import Annotated, Any

import typer

from lrcli import __version__
from lrcli.cli.options import COMMANDS, Command
from lrcli.spec.base import Flag, long_name

_GROUPS = (
    *(
        "",
        "Common",
        "Truth",
        "Model",
        "Columns",
        "Basis",
        "Solver",
        "Testing",
        "Inference",
        "Predicting",
    ),
    *("Table", "Plot", "Curves", "Descent", "Reading", "Output", "Scale"),
)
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
        command = Command(name)
        module = command.module
        app.command(name, help=module.__doc__, epilog=_epilog(module.EXAMPLES))(_function(command))
    return app


def _function(command: Command) -> Callable[..., None]:
    """Typer only collects the text of the flags that were given. The Spec validates it."""

    def function(**typed: Any) -> None:
        command.run({name: uses for name, uses in typed.items() if uses not in (None, [], ())})

    common = getattr(command.module, "COMMON", ())
    flags = {name: command.flags[name]._replace(group="Common") for name in common}
    *own, config = (flags | command.flags | flags).items()
    ordered = [*sorted(own, key=lambda item: _GROUPS.index(item[1].group)), config]
    parameters = [_parameter(name, flag) for name, flag in ordered]
    function.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    function.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return function


def _parameter(name: str, flag: Flag) -> inspect.Parameter:
    is_list = flag.repeats or not flag.positional
    kind = bool if not flag.metavar else list[str] if is_list else str
    help_text, default = flag.help, flag.default
    if flag.metavar and default not in (None, (), (0.0,)):
        values = default if isinstance(default, tuple) else (default,)
        help_text += f" Default: {','.join(v if isinstance(v, str) else f'{v:g}' for v in values)}."
    shared: dict[str, Any] = {
        "help": help_text,
        "show_default": False,
        "metavar": flag.metavar.removesuffix("...") or " ",
    }
    if flag.positional:
        info = typer.Argument(**shared)
    else:
        names = [long_name(name), *filter(None, [flag.short])]
        info = typer.Option(*names, rich_help_panel=flag.group or None, **shared)
    annotation = Annotated[kind | None, info]  # type: ignore[valid-type]
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
    )
