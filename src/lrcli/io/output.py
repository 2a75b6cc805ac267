"""Writing a file whole or not at all, and never over an input."""

import glob
import os
import stat
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import IO

from lrcli.errors import DataError, UsageError

CLOSED_PIPE = 141  # what a shell reports for a program that SIGPIPE ended


def check_outputs(outputs: Iterable[str | None], inputs: Iterable[str | None]) -> None:
    """Refuse, before any work is done, an output that is an input or cannot be written."""
    files = (name for path in inputs if path for name in (path, *glob.iglob(path, recursive=True)))
    sources = [_status(0 if path == "-" else path) for path in files]
    for path in outputs:
        if path is None:
            continue
        status = _status(1 if path == "-" else path)
        if status and stat.S_ISREG(status.st_mode):
            if any(source and os.path.samestat(source, status) for source in sources):
                name = "Stdout" if path == "-" else path
                raise UsageError(f"{name} is an input of this run. Write the output elsewhere.")
        elif path != "-" and (os.path.isdir(path) or path.endswith(os.sep)):
            raise DataError(f"Cannot write {path}: it is a folder. Name a file.")
        if path != "-" and not os.path.isdir(os.path.dirname(os.path.realpath(path))):
            raise DataError(f"Cannot write {path}: its folder does not exist.")


def _status(path: str | int) -> os.stat_result | None:
    with suppress(OSError):
        return os.stat(path)
    return None


@contextmanager
def writing(path: str) -> Iterator[IO[bytes]]:
    """A stream whose bytes replace the file only once all are written. `-` is stdout."""
    try:
        if path == "-":
            # Python's own stdout may be unbuffered, and then a write can silently stop short.
            with open(sys.stdout.fileno(), "wb", closefd=False) as stream:
                yield stream
            return
        status = _status(path)
        if status and not stat.S_ISREG(status.st_mode):  # a device or a pipe cannot be replaced
            with open(path, "wb") as stream:
                yield stream
            return
        with _replacing(os.path.realpath(path), status) as stream:
            yield stream
    except BrokenPipeError:
        raise SystemExit(CLOSED_PIPE) from None
    except OSError as error:
        name = "to stdout" if path == "-" else path
        raise DataError(f"Cannot write {name}: {error.strerror or error}.") from None


def write_bytes(path: str, data: bytes) -> None:
    with writing(path) as stream:
        stream.write(data)


@contextmanager
def _replacing(path: str, earlier: os.stat_result | None) -> Iterator[IO[bytes]]:
    if earlier and not os.access(path, os.W_OK):
        raise PermissionError(13, "Permission denied")
    temporary = os.path.join(os.path.dirname(path), f".lrcli-{os.urandom(6).hex()}.tmp")
    try:
        with open(temporary, "xb") as stream:
            if earlier:
                os.chmod(temporary, stat.S_IMODE(earlier.st_mode))
            yield stream
        os.replace(temporary, path)
    finally:
        with suppress(FileNotFoundError):
            os.unlink(temporary)
