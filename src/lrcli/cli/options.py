"""Making a Typer command from a Spec, so that each flag is written once."""

import inspect
from collections.abc import Callable
from typing import Annotated, Any

import typer

from lrcli.errors import UsageError
from lrcli.spec.base import Flag, Spec, long_name
from lrcli.text import listed, quoted

_GROUPS = (
    *("", "Truth", "Model", "Columns", "Basis", "Solver", "Testing", "Inference", "Predicting"),
    *("Plot", "Curves", "Descent", "Reading", "Output", "Scale"),
)
_CONFIG = Flag("", "FILE.yaml", "Options from a YAML file; flags win over it.", short="-c")


def command_for(
    spec_type: type[Spec], run: Callable[[Any, str | None], None]
) -> Callable[..., None]:
    """Typer only collects the text of the flags that were given. The Spec validates it."""
    flags = spec_type.flags() | {"config": _CONFIG}

    def command(**typed: Any) -> None:
        given = {
            name: _value(name, flags[name], uses)
            for name, uses in typed.items()
            if uses not in (None, [], ())
        }
        config = given.pop("config", None)
        settings = None
        if config is not None:
            from lrcli.io.config import read_config

            settings = read_config(config, spec_type)
        run(spec_type.build(given, settings), config)

    ordered = sorted(spec_type.flags().items(), key=lambda item: _GROUPS.index(item[1].group))
    parameters = [
        _parameter(name, flag, spec_type.model_fields[name].default) for name, flag in ordered
    ]
    parameters.append(_parameter("config", _CONFIG, None))
    command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return command


def _value(name: str, flag: Flag, uses: Any) -> Any:
    """From all the uses of a flag, so that none is lost."""
    if flag.repeats or not isinstance(uses, list):
        return uses
    if not flag.lists and len(set(uses)) > 1:
        raise UsageError(
            f"{long_name(name)} is given {len(uses)} times, but takes one value: "
            f"{listed(map(quoted, uses), 3)}."
        )
    return ",".join(uses) if flag.lists else uses[0]


def _parameter(name: str, flag: Flag, default: Any) -> inspect.Parameter:
    is_list = flag.repeats or not flag.positional
    kind = bool if not flag.metavar else list[str] if is_list else str
    help_text = flag.help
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
