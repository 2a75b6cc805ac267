"""The model file: readable JSON, versioned, and checked whole when it is read."""

import hashlib
import json
import os
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from typing import Any

import msgspec
import numpy as np

from lrcli import __version__
from lrcli.errors import DataError, LrcliError
from lrcli.io.files import STDIN_NAME
from lrcli.io.output import write_bytes
from lrcli.io.streams import reading_errors, stdin
from lrcli.results import schema
from lrcli.results.groups import Saved
from lrcli.results.migrations import FORMAT_VERSION, migrated
from lrcli.results.model import Model
from lrcli.results.saving import opened, opened_groups, saved, saved_groups

_LONG_LIST = 100  # of text, which is then digested in one step to the same result
_LABELS = ("format_version", "lrcli_version", "checksum")


def save_models(models: Sequence[Saved], path: str) -> None:
    """One fit's keys stand at the top of the file; several are a list."""
    fits = [
        msgspec.to_builtins(saved(model) if isinstance(model, Model) else saved_groups(model))
        for model in models
    ]
    content = fits[0] if len(fits) == 1 else {"fits": fits}
    labels = dict(zip(_LABELS, (FORMAT_VERSION, __version__, _checksum(content))))
    write_bytes(path, _readable(labels | content).encode() + b"\n")


def load_labelled(paths: Sequence[str]) -> list[Saved]:
    """The models of several files, each told from the others by its file or its own label."""
    stems = [os.path.splitext(os.path.basename(path))[0] for path in paths]
    names = stems if len(set(stems)) == len(stems) else paths
    if len(paths) == 1:
        return load_models(paths[0])
    return [
        replace(model, label=f"{name}: {model.label}" if model.label else name)
        for name, path in zip(names, paths)
        for model in load_models(path)
    ]


def load_models(path: str) -> list[Saved]:
    name = STDIN_NAME if path == "-" else path
    with (
        reading_errors(name),
        nullcontext(stdin()) if path == "-" else open(path, "rb") as file,
    ):
        start = file.read(4096)
        # Data given in the model's place may be huge, so look before reading it all.
        data = start + file.read() if b"{" in start[:16] else start
    if not data.strip():
        raise DataError(f"{name} is empty, and not an lrcli model.")
    try:
        content = json.loads(data)
        version = content["format_version"]
    except (ValueError, LookupError, TypeError, RecursionError):
        raise DataError(
            f"{name} is not an lrcli model, or is damaged. Save one with fit -o MODEL.json."
        ) from None
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise DataError(
            f"{name} has format version {version}, which is newer than this lrcli reads "
            f"({FORMAT_VERSION}). Upgrade lrcli."
        )
    try:
        return _checked(content)
    except (LrcliError, ValueError, LookupError, TypeError, OverflowError, RecursionError) as error:
        reason = str(error).splitlines()[0].rstrip(".")
    raise DataError(f"{name} is damaged ({reason}). Fit and save the model again.")


def _checked(content: dict[str, Any]) -> list[Saved]:
    version = content["format_version"]
    if type(version) is not int or version < 1:
        raise ValueError("its format version is unknown")
    if content.get("checksum") != _checksum({k: v for k, v in content.items() if k not in _LABELS}):
        raise ValueError("it has changed since it was saved")
    content = migrated(content, version)
    return [_opened(fit) for fit in content.get("fits", [content])]


def _opened(fit: dict[str, Any]) -> Saved:
    if "by" not in fit:
        return _whole(opened(msgspec.convert(fit, schema.Fit)))
    groups = opened_groups(msgspec.convert(fit, schema.Groups))
    counts = {len(groups.used), len(groups), *map(len, groups.levels.values())}
    stacked = len(groups.stack.used) if groups.stack else 0
    if counts != {stacked + len(groups.own) + len(groups.reasons)}:
        raise ValueError("its fits do not match its groups")
    return groups


def _whole(model: Model) -> Model:
    sizes = {len(model.design.columns), len(model.coefficients), len(model.working)}
    if len(sizes | {len(model.uncertainty.factor if model.uncertainty else model.working)}) > 1:
        raise ValueError("its coefficients do not match its terms")
    if not np.isfinite(model.working).all():
        raise ValueError("its coefficients are not all numbers")
    return model


def _checksum(content: Any) -> str:
    """Of the values, not their layout, so that a JSON formatter does no harm."""
    digest = hashlib.sha256()

    def add(value: Any) -> None:
        if isinstance(value, dict):
            value = [[key, value[key]] for key in sorted(value)]
        if (
            isinstance(value, list | tuple)
            and len(value) > _LONG_LIST
            and {*map(type, value)} == {str}
        ):
            digest.update(
                b"[" + "".join(map(json.encoder.encode_basestring_ascii, value)).encode() + b"]"
            )
        elif isinstance(value, list | tuple) and not {*map(type, value)} <= {int, float}:
            digest.update(b"[")
            for item in value:
                add(item)
            digest.update(b"]")
        elif isinstance(value, list | tuple) or type(value) in (int, float):
            digest.update(b"#" + (np.array(value, "<f8") + 0.0).tobytes())
        else:
            digest.update(json.dumps(value).encode())

    add(content)
    return digest.hexdigest()[:16]


def _readable(value: Any, indent: str = "") -> str:
    """Indented JSON, with each flat list or short record on one line."""
    items = list(value.values()) if isinstance(value, dict) else value
    if not isinstance(items, list | tuple) or not any(
        isinstance(item, dict | list | tuple) for item in items[:20]
    ):
        return json.dumps(value)
    inner = indent + "  "
    if isinstance(value, list | tuple):
        return "[\n" + ",\n".join(inner + json.dumps(item) for item in value) + f"\n{indent}]"
    lines = (f"{inner}{json.dumps(key)}: {_readable(item, inner)}" for key, item in value.items())
    return "{\n" + ",\n".join(lines) + f"\n{indent}}}"
