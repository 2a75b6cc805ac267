"""Between a notebook's values and words, and the command line's."""

import os
import re
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api.types import is_numeric_dtype

from lrcli.errors import LrcliError, UsageError
from lrcli.io.config import read_config
from lrcli.notes import Notes
from lrcli.spec.base import Spec
from lrcli.spec.commands import BiasvarSpec, PredictSpec, ReportSpec
from lrcli.spec.fit import FitSpec
from lrcli.spec.plot import PlotSpec
from lrcli.spec.values import InMemory
from lrcli.text import quoted, suggestion

Data = Any  # a DataFrame, a dict of columns, an Arrow stream, a path or glob, or a list of paths
AnySpec = TypeVar("AnySpec", bound=Spec)

_SPECS = (ReportSpec, FitSpec, PredictSpec, PlotSpec, BiasvarSpec)
_FLAGS = {n: f for spec in _SPECS for n, f in spec.flags().items()}
_FLAG = re.compile(r"""(?<![\w'"-])--([a-z][a-z-]*[a-z])(?: ('[^']*'|[\w.,]*\w))?""")


def frame_of(data: Data) -> pd.DataFrame | None:
    """None for paths, which are streamed."""
    if isinstance(data, pd.DataFrame):
        return data
    if isinstance(data, pd.Series) and not is_numeric_dtype(data.index):  # a row, as iloc gives it
        return pd.DataFrame([data]).infer_objects()
    if isinstance(data, Mapping):
        try:
            return pd.DataFrame(data if any(map(np.ndim, data.values())) else [data])
        except ValueError as fault:
            raise UsageError(f"The dict is no table: {fault}.") from None
    if isinstance(data, list) and data and all(isinstance(row, Mapping) for row in data):
        return pd.DataFrame(data)
    if hasattr(data, "__arrow_c_stream__") and not isinstance(data, pd.Series):
        return pa.table(data).to_pandas()
    if isinstance(data, str | os.PathLike | Sequence | None):
        return None
    raise UsageError(f"The data must be a table, a dict or a path, not {type(data).__name__}.")


def spec_of(
    kind: type[AnySpec], data: Data, options: Mapping[str, Any]
) -> tuple[pd.DataFrame | None, AnySpec]:
    """The DataFrame if `data` is in memory, and the Spec."""
    frame, given = frame_of(data), dict(options)
    config = given.pop("config", None)
    _check_keywords(kind, given)
    if given.get("cv") is False:
        given["cv"] = 0
    tables = {"data": (frame, "the DataFrame")}
    tables["test"] = frame_of(given.get("test")), "the test DataFrame"
    held = {key: InMemory.of(name, own) for key, (own, name) in tables.items() if own is not None}
    given |= {} if data is None else {"data": data}
    spec = kind.build(given | held, read_config(os.fspath(config), kind) if config else None)
    return frame, spec.replaced(**held | ({} if frame is None else {"data": (held["data"],)}))


def _check_keywords(kind: type[Spec], names: Iterable[str]) -> None:
    flags = kind.flags()
    known = {flag.short[1:]: name for name, flag in flags.items() if flag.short}
    for name in (name for name in names if name.replace("-", "_") not in flags):
        hint = suggestion(known.get(name, name), flags)
        raise UsageError(f"Unknown option {quoted(name)}. {hint}")


def in_keywords(message: str) -> str:
    """--test-size 0.3 becomes test_size=0.3, and a bare flag its keyword."""

    def keyword(found: re.Match[str]) -> str:
        name = found[1].replace("-", "_")
        value = found[2] or ""
        if name not in _FLAGS:
            return found[0]
        flag = _FLAGS[name]
        is_choice = len(value) > 3 and re.search(
            rf" {re.escape(value)}([,.]| or )", f" {flag.help}"
        )
        if flag.metavar and (value[:1] == "'" or value.isupper() or re.fullmatch(r"[\d.]+", value)):
            return f"{name}={value}"
        if flag.metavar and (is_choice or re.search(r"\d", value)):
            return f"{name}={value!r}"
        return f"{name} {value}".strip()

    return _FLAG.sub(keyword, message)


@contextmanager
def keyword_errors(*tables: Data) -> Iterator[None]:
    """A column that is sought among these tables' indexes gets a hint."""
    try:
        yield
    except LrcliError as error:
        message = in_keywords(str(error))
        for table in (table for table in tables if isinstance(table, pd.DataFrame)):
            for name in filter(None, table.index.names):
                absence = f"has no column {quoted(str(name))}."
                message = message.replace(absence, f"{absence} That is its index: reset_index().")
        raise type(error)(message) from None


def warn(notes: Notes) -> None:
    for message in notes.messages:
        if message in notes.warnings:
            warnings.warn(in_keywords(message), stacklevel=3)
