"""Between a notebook's values and words, and the command line's."""

import os
import re
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa

from lrcli.errors import LrcliError, UsageError
from lrcli.formula.names import backticked
from lrcli.io.config import read_config
from lrcli.notes import Notes
from lrcli.spec.base import Spec
from lrcli.spec.commands import BiasvarSpec, PredictSpec
from lrcli.spec.fit import FitSpec
from lrcli.spec.plot import PlotSpec
from lrcli.spec.values import InMemory

Path = str | os.PathLike[str]
Data = Any  # a DataFrame, a dict of columns, an Arrow stream, a path or glob, or a list of paths
AnySpec = TypeVar("AnySpec", bound=Spec)

_FLAGS = {n: f for s in (FitSpec, PredictSpec, PlotSpec, BiasvarSpec) for n, f in s.flags().items()}
_FLAG = re.compile(r"""(?<![\w'"-])--([a-z][a-z-]*[a-z])(?: ('[^']*'|[\w.,]*\w))?""")


def frame_of(data: Data) -> pd.DataFrame | None:
    """None for paths, which are streamed."""
    if isinstance(data, pd.DataFrame):
        return data
    if isinstance(data, Mapping):
        try:
            return pd.DataFrame(data if any(map(np.ndim, data.values())) else [data])
        except ValueError as fault:
            raise UsageError(f"The dict is no table: {fault}.") from None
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
    test = frame_of(given.get("test"))
    if np.ndim(given.get("weights", "")):
        frame, given["weights"] = _with_weights(frame, given["weights"])
    given |= {} if test is None else {"test": "the test DataFrame"}
    given |= {} if data is None else {"data": data if frame is None else "the DataFrame"}
    spec = kind.build(given, read_config(os.fspath(config), kind) if config else None)
    if test is not None:
        spec = spec.replaced(test=InMemory.of(given["test"], test))
    if frame is not None:
        spec = spec.replaced(data=(InMemory.of(given["data"], frame),))
    return frame, spec


def _with_weights(frame: pd.DataFrame | None, weights: Any) -> tuple[pd.DataFrame, str]:
    if frame is None or len(weights) != len(frame):
        raise UsageError("As values, weights need a table in memory, and one for each of its rows.")
    if isinstance(weights, pd.Series) and not weights.index.equals(frame.index):
        raise UsageError("The weights have another index than the table. Align them first.")
    name = str(getattr(weights, "name", None) or "weights")
    if name in frame and np.array_equal(frame[name], weights, equal_nan=False):
        return frame, backticked(name)
    while name in frame:
        name += "_"
    return frame.assign(**{name: np.asarray(weights)}), backticked(name)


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
def keyword_errors() -> Iterator[None]:
    try:
        yield
    except LrcliError as error:
        raise type(error)(in_keywords(str(error))) from None


def warn(notes: Notes) -> None:
    for message in notes.messages:
        if message in notes.warnings:
            warnings.warn(in_keywords(message), stacklevel=4)
