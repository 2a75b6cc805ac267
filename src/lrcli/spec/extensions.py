"""The format that an output's extension promises."""

import os
from collections.abc import Sequence

from lrcli.errors import UsageError

_WRITTEN = {
    ".csv": "csv",
    ".json": "json",
    ".md": "markdown",
    ".markdown": "markdown",
    ".tex": "latex",
    ".html": "html",
    ".htm": "html",
}
_OTHERS = (
    *(".tsv", ".xlsx", ".xlsm", ".xls", ".ods", ".parquet", ".pq", ".feather", ".arrow", ".dta"),
    *(".sav", ".rds", ".pkl", ".pickle", ".joblib", ".npy", ".npz", ".h5", ".onnx", ".jsonl"),
    *(".yaml", ".yml", ".xml", ".pdf", ".docx", ".png", ".svg", ".jpg"),
    *(".gz", ".bz2", ".xz", ".zst", ".zip"),
)


def format_for(path: str, asked: str | None, writable: Sequence[str]) -> str | None:
    """The format asked for, else the extension's. A file is never written under a false one."""
    suffix = os.path.splitext(path)[1].lower()
    promised = _WRITTEN.get(suffix)
    if suffix in _OTHERS or promised not in (None, *writable):
        suffixes = [
            own
            for own, name in _WRITTEN.items()
            if name in writable and own not in (".markdown", ".htm")
        ]
        raise UsageError(
            f"This cannot be written as {suffix}. Name the file {' or '.join(suffixes)}."
        )
    if asked and promised and asked != promised:
        raise UsageError(f"--format {asked} does not suit {path}. Change one of them.")
    return asked or promised
