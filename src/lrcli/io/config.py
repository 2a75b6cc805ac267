"""YAML configs. Every scalar stays text until the Spec says what it should be."""

import glob
import os
from typing import Any

import yaml

from lrcli import limits
from lrcli.errors import LrcliError, UsageError
from lrcli.spec.base import Spec
from lrcli.text import quoted

_NOTHING = ("", "~", "null")


def read_config(path: str, spec_type: type[Spec]) -> dict[str, Any]:
    """The options in a config, by field name, with paths taken relative to the file."""
    flags, options = spec_type.flags(), {}
    for key, value in _load(path).items():
        try:
            name = spec_type.field_named(key)
        except LrcliError as error:
            raise UsageError(f"{path}: {error}") from None
        if value in _NOTHING and name != "na":
            continue
        options[name] = _beside(path, value) if flags[name].is_path else value
    return options


def _beside(config: str, value: Any) -> Any:
    if isinstance(value, list):
        return [_beside(config, item) for item in value]
    if not isinstance(value, str) or value == "-":
        return value
    folder = os.path.dirname(config)
    is_pattern = "*" in value or "?" in value
    return os.path.join(glob.escape(folder) if is_pattern else folder, os.path.expanduser(value))


class _Loader(yaml.BaseLoader):
    """Refuses a repeated key, which YAML libraries let the last one win."""

    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        mapping = super().construct_mapping(node, deep)
        keys = [key.value for key, _ in node.value]
        if len(mapping) < len(keys):
            again = next(key for at, (key, _) in enumerate(node.value) if key.value in keys[:at])
            problem = f"the key {quoted(again.value)} is given twice"
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=again.start_mark)
        return mapping


def _load(path: str) -> dict[str, Any]:
    try:
        with open(path, encoding="utf-8-sig") as file:
            text = file.read(limits.CONFIG_BYTES + 1)
        if len(text) > limits.CONFIG_BYTES:
            raise UsageError(f"{path} is larger than the limit of 1 MB for a config.")
        _check_size(text, path)
        content = yaml.load(text, _Loader)
    except OSError as error:
        raise UsageError(f"Cannot read the config {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise UsageError(f"{path}{line}: {error.problem}.") from None
    except yaml.YAMLError:
        raise UsageError(f"{path} holds characters that YAML does not allow.") from None
    if content and not isinstance(content, dict):
        raise UsageError(f"{path} must hold options, one to a line, as in 'target: price'.")
    return content or {}


def _check_size(text: str, path: str) -> None:
    """Measure the document as its aliases would expand it, without building it."""
    sizes: dict[str | None, int] = {}
    opened: list[tuple[str | None, int]] = []
    total = 0
    for event in yaml.parse(text, yaml.BaseLoader):
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, total))
            total += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = opened.pop()
            sizes[anchor] = total - before
        elif isinstance(event, yaml.AliasEvent):
            total += sizes.get(event.anchor, 1)
        elif isinstance(event, yaml.ScalarEvent):
            sizes[event.anchor] = 1 + len(event.value) // 100
            total += sizes[event.anchor]
        if len(opened) > limits.CONFIG_DEPTH:
            raise UsageError(f"{path} is nested past the limit of {limits.CONFIG_DEPTH} levels.")
        if total > limits.CONFIG_VALUES:
            limit = f"{limits.CONFIG_VALUES:,} values"
            raise UsageError(f"{path}, with its aliases expanded, is past the limit of {limit}.")
