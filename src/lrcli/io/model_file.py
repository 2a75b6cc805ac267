"""The model file: readable JSON, versioned, and checked whole when it is read."""

import hashlib
import json
from contextlib import nullcontext
from functools import cache
from typing import Any

import numpy as np
from pydantic import TypeAdapter, ValidationError

from lrcli import __version__
from lrcli.errors import DataError, LrcliError
from lrcli.io.files import STDIN_NAME
from lrcli.io.output import write_bytes
from lrcli.io.streams import reading_errors, stdin
from lrcli.model import Model

FORMAT_VERSION = 1
_LABELS = ("format_version", "lrcli_version", "checksum")


@cache
def _adapter() -> TypeAdapter[Model]:
    return TypeAdapter(Model)


def save_model(model: Model, path: str) -> None:
    design = model.design
    content = {"target": design.target_name, "formula": design.formula}
    content |= _adapter().dump_python(model, mode="json")
    labels = dict(zip(_LABELS, (FORMAT_VERSION, __version__, _checksum(content))))
    write_bytes(path, _readable(labels | content).encode() + b"\n")


def load_model(path: str) -> Model:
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
    except ValidationError as error:
        fault = error.errors()[0]
        reason = f"{'.'.join(map(str, fault['loc'][:4]))}: {fault['msg']}"
    except (LrcliError, ValueError, LookupError, OverflowError, RecursionError) as error:
        reason = str(error).splitlines()[0].rstrip(".")
    raise DataError(f"{name} is damaged ({reason}). Fit and save the model again.")


def _checked(content: dict[str, Any]) -> Model:
    if content["format_version"] != FORMAT_VERSION:
        raise ValueError("its format version is unknown")
    model = _adapter().validate_python(content)
    if content.get("checksum") != _checksum({k: v for k, v in content.items() if k not in _LABELS}):
        raise ValueError("it has changed since it was saved")
    sizes = {len(model.design.columns), len(model.coefficients), len(model.working)}
    if len(sizes | {len(model.uncertainty.factor if model.uncertainty else model.working)}) > 1:
        raise ValueError("its coefficients do not match its terms")
    return model


def _checksum(content: Any) -> str:
    """Of the values, not their layout, so that a JSON formatter does no harm."""
    digest = hashlib.sha256()

    def add(value: Any) -> None:
        if isinstance(value, dict):
            value = [[key, value[key]] for key in sorted(value)]
        if isinstance(value, list) and not all(type(item) in (int, float) for item in value):
            digest.update(b"[")
            for item in value:
                add(item)
            digest.update(b"]")
        elif isinstance(value, list) or type(value) in (int, float):
            digest.update(b"#" + (np.array(value, "<f8") + 0.0).tobytes())
        else:
            digest.update(json.dumps(value).encode())

    add(content)
    return digest.hexdigest()[:16]


def _readable(value: Any, indent: str = "") -> str:
    """Indented JSON, with each flat list or short record on one line."""
    items = list(value.values()) if isinstance(value, dict) else value
    if not isinstance(items, list) or not any(isinstance(item, dict | list) for item in items[:20]):
        return json.dumps(value)
    inner = indent + "  "
    if isinstance(value, list):
        return "[\n" + ",\n".join(inner + json.dumps(item) for item in value) + f"\n{indent}]"
    lines = (f"{inner}{json.dumps(key)}: {_readable(item, inner)}" for key, item in value.items())
    return "{\n" + ",\n".join(lines) + f"\n{indent}}}"
