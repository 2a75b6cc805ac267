"""From the paths, globs and folders that users give to a list of files."""

import glob
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from urllib.parse import unquote

from lrcli.errors import DataError, UsageError
from lrcli.text import nearest

STDIN_NAME = "stdin"
PARQUET_SUFFIXES = (".parquet", ".pq", ".parq")
_TYPED_SUFFIXES = (*PARQUET_SUFFIXES, ".xlsx", ".xlsm", ".dta", ".feather", ".arrow")


@dataclass(frozen=True)
class File:
    name: str
    path: str = ""  # absolute; empty for stdin and for what is in memory
    size: int | None = None  # None for a pipe
    changed: int = 0
    identity: tuple[int, int] | None = None
    keys: tuple[tuple[str, str], ...] = ()  # from the key=value folders that it lies in
    suffix: str = ""

    @staticmethod
    def at(path: str, keys: tuple[tuple[str, str], ...] = (), suffix: str = "") -> "File":
        if path == "-":
            return File(STDIN_NAME)
        suffix = suffix or os.path.splitext(path)[1].lower()
        if not os.path.isfile(path):
            return File(path, os.path.abspath(path), suffix=suffix)
        status = os.stat(path)
        identity = (status.st_dev, status.st_ino) if status.st_ino else None
        size, changed = status.st_size, status.st_mtime_ns
        return File(path, os.path.abspath(path), size, changed, identity, keys, suffix)

    @property
    def line_word(self) -> str:
        return "row" if self.suffix in _TYPED_SUFFIXES else "line"

    def check_unchanged(self) -> None:
        now = File.at(self.path) if self.size is not None else self
        if (now.size, now.changed) != (self.size, self.changed):
            raise DataError(
                f"{self.name} changed while it was being read. Run this again once it is complete."
            )


def find_files(patterns: Sequence[str]) -> tuple[list[File], list[str]]:
    """The files, each once, and the names of those that were given again."""
    if list(patterns).count("-") > 1:
        raise UsageError("Stdin can be read only once: give - a single time.")
    files: dict[object, File] = {}
    repeats = []
    for path in (path for pattern in patterns for path in _matching(pattern)):
        for file in _parts_of(path) if os.path.isdir(path) else [File.at(path)]:
            if files.setdefault(file.identity or file.path, file) is not file:
                repeats.append(file.name)
    return list(files.values()), repeats


def _in_natural_order(paths: list[str]) -> list[str]:
    """So that part2 comes before part10."""
    return sorted(paths, key=lambda path: re.sub(r"\d+", lambda n: n[0].zfill(20), path))


def _matching(pattern: str) -> list[str]:
    if pattern == "-" or os.path.exists(pattern):
        return [pattern]
    if found := glob.glob(os.path.expanduser(pattern), recursive=True):
        return _in_natural_order(found)
    folder = os.path.dirname(pattern) or "."
    nearby = os.listdir(folder) if os.path.isdir(folder) and os.access(folder, os.R_OK) else []
    raise DataError(
        f"{pattern}: no such file. {nearest(os.path.basename(pattern), nearby)}".strip()
    )


def _parts_of(folder: str) -> Iterator[File]:
    """A Parquet data set. Names that start with _ or . are its writer's bookkeeping."""
    found = glob.glob(os.path.join(glob.escape(folder), "**", "*"), recursive=True)
    steps = {path: os.path.relpath(path, folder).split(os.sep) for path in found}
    parts = [
        path
        for path in _in_natural_order(found)
        if path.lower().endswith(PARQUET_SUFFIXES)
        and os.path.isfile(path)
        and not any(step.startswith("_") and "=" not in step for step in steps[path])
    ]
    if not parts:
        raise DataError(
            f"{folder} is a folder with no Parquet files. Name the files in it, as in "
            f"'{os.path.join(folder, '*.csv')}'."
        )
    for path in parts:
        pairs = (unquote(step).partition("=") for step in steps[path][:-1] if "=" in step)
        keys = ((key, value.replace("__HIVE_DEFAULT_PARTITION__", "")) for key, _, value in pairs)
        yield File.at(path, tuple(keys))
