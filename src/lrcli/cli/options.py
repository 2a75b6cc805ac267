"""From the words of a command line to a Spec, and the command that takes it."""

from collections.abc import Sequence
from importlib import import_module
from typing import Any

from lrcli.errors import UsageError
from lrcli.spec.base import Flag, long_name
from lrcli.text import listed, quoted

COMMANDS = ("describe", "fit", "predict", "report", "simulate", "biasvar", "plot")
_CONFIG = Flag(None, "", "FILE.yaml", "Options from a YAML file; flags win over it.", short="-c")

Uses = dict[str, Any]  # by field: a word, the word of each use, or True for a switch


class Command:
    def __init__(self, name: str) -> None:
        self.module = import_module(f"lrcli.cli.{name}")
        self.flags: dict[str, Flag] = self.module.SPEC.flags() | {"config": _CONFIG}

    def plain_uses(self, words: Sequence[str]) -> Uses | None:
        """None unless each word is plainly a flag, its value or an argument."""
        fields = {
            spelling: name
            for name, flag in self.flags.items()
            for spelling in (long_name(name), flag.short)
            if spelling and not flag.positional
        }
        places = [name for name, flag in self.flags.items() if flag.positional]
        uses: Uses = {}
        remaining = iter(words)
        for word in remaining:
            name = fields.get(word)
            if name and not self.flags[name].metavar:
                uses[name] = True
            elif name and (value := next(remaining, None)) is not None:
                uses.setdefault(name, []).append(value)
            elif not places or (word.startswith("-") and word != "-"):
                return None
            elif self.flags[places[0]].repeats:
                uses.setdefault(places[0], []).append(word)
            else:
                uses[places.pop(0)] = word
        return uses

    def run(self, uses: Uses) -> None:
        given = {name: _value(name, self.flags[name], each) for name, each in uses.items()}
        config, settings = given.pop("config", None), None
        if config is not None:
            from lrcli.io.config import read_config

            settings = read_config(config, self.module.SPEC)
        self.module.run(self.module.SPEC.build(given, settings), config)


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
