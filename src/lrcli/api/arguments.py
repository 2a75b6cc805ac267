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

from lrcli.errors import DataError, LrcliError, UsageError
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

_OF_FILES = ("delimiter", "skip_rows", "no_header", "sheet")
_SPECS = (ReportSpec, FitSpec, PredictSpec, PlotSpec, BiasvarSpec)
_FLAGS = {n: f for spec in _SPECS for n, f in spec.flags().items()}
_SHORT_NAMES = {"-x": "features", "-y": "target"}
_SHORT_FLAG = re.compile(r"(?:(?<=with )|(?<=; )|(?<=\. )|(?<=\())-[xy](?=[ .,])")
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
        try:
            return pa.table(data).to_pandas()
        except pa.ArrowException as fault:
            raise DataError(
                f"Arrow cannot read the table: {fault}. Cast or drop such columns."
            ) from None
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
    given |= {name: _paired(name, own) for name, own in given.items() if isinstance(own, Mapping)}
    for name in ("by", "cluster", "target"):
        if isinstance(given.get(name), pd.Series):
            raise UsageError(f"{name} names a column of the table, and takes no Series.")
    reads_files = frame is None or isinstance(given.get("test"), str | os.PathLike)
    if not reads_files and (idle := [name for name in _OF_FILES if given.get(name)]):
        raise UsageError(f"{idle[0]} is for reading files, and this table is in memory.")
    if given.get("cv") is False:
        given["cv"] = 0
    tables = {"data": (frame, "the DataFrame")}
    tables["test"] = frame_of(given.get("test")), "the test DataFrame"
    held = {key: InMemory.of(name, own) for key, (own, name) in tables.items() if own is not None}
    given |= {} if data is None else {"data": data}
    spec = kind.build(given | held, read_config(os.fspath(config), kind) if config else None)
    return frame, spec.replaced(**held | ({} if frame is None else {"data": (held["data"],)}))


def _paired(name: str, pairs: Mapping[Any, Any]) -> Any:
    """A dict, as the flags that take a list of A=B spell it."""
    if name == "columns":
        return [f"{new}={old}" for old, new in pairs.items()]
    if name in ("na", "rename"):
        return [
            f"{key}={own}" for key, each in pairs.items() for own in np.atleast_1d(each).tolist()
        ]
    return pairs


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
        is_cell = name in ("categorical", "exclude", "na") and message.startswith(
            (".", " if that"), found.end()
        )
        if flag.metavar and value and (is_choice or is_cell or re.search(r"\d", value)):
            return f"{name}={value!r}"
        return f"{name} {value}".strip()

    return _SHORT_FLAG.sub(lambda found: _SHORT_NAMES[found[0]], _FLAG.sub(keyword, message))


@contextmanager
def keyword_errors(*tables: Data, weighs: bool = False) -> Iterator[None]:
    """A column that is sought among these tables' indexes gets a hint.

    So do the weights, if the call `weighs` rows by a model.
    """
    try:
        yield
    except LrcliError as error:
        message = in_keywords(str(error))
        for table in (table for table in tables if isinstance(table, pd.DataFrame)):
            for name in filter(None, table.index.names):
                absence = f"has no column {quoted(str(name))}."
                message = message.replace(absence, f"{absence} That is its index: reset_index().")
        if weighs and re.search("no column 'weights_*'", message):
            message = "The model's weights were values, so these rows need theirs: give weights."
        raise type(error)(message) from None


def warn(notes: Notes) -> None:
    for message in notes.messages:
        if message in notes.warnings:
            warnings.warn(in_keywords(message), stacklevel=3)
