"""Opening input as a stream of UTF-8 bytes that can be read again from the start."""

import bz2
import codecs
import io
import lzma
import os
import shutil
import sys
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import IO, Any

import pyarrow as pa
from isal import isal_zlib

from lrcli.errors import DataError
from lrcli.io.files import File
from lrcli.text import listed


def _gzip(raw: IO[bytes]) -> IO[bytes]:
    from isal import igzip  # twice the speed of zlib

    return igzip.open(raw)  # type: ignore[no-untyped-call]


def _only_member(raw: IO[bytes]) -> IO[bytes]:
    archive = zipfile.ZipFile(raw)
    paths = [info.filename for info in archive.infolist() if not info.is_dir()]
    paths = [path for path in paths if not os.path.basename(path).startswith(".")]
    tables = [path for path in paths if path.lower().endswith((".csv", ".tsv"))] or paths
    if len(tables) != 1:
        raise DataError(
            f"{os.path.basename(raw.name)} must hold one table, but holds "
            f"{listed(tables, 6) or 'nothing'}. Unzip it, and name the files to read."
        )
    try:
        return archive.open(tables[0])
    except RuntimeError as error:  # a password, or a method of packing that Python lacks
        raise DataError(f"Cannot unzip {os.path.basename(raw.name)}: {error}.") from None


_DAMAGE: Any = (pa.ArrowInvalid, lzma.LZMAError, zipfile.BadZipFile, zlib.error, isal_zlib.error)
_DECOMPRESSORS: dict[str, Callable[[Any], Any]] = {
    ".gz": _gzip,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zip": _only_member,
    ".zst": lambda raw: pa.CompressedInputStream(raw, "zstd"),
}


def stdin() -> IO[bytes]:
    if sys.stdin is None:
        raise DataError("Stdin is closed. Pipe the input in, or give a file in place of -.")
    return sys.stdin.buffer


@contextmanager
def reading_errors(name: str, *damage: type[Exception]) -> Iterator[None]:
    """Turn what the system or a library raises while reading into a message."""
    faults: tuple[type[Exception], ...] = (OSError, EOFError, *damage)
    try:
        yield
    except FileNotFoundError:
        raise DataError(f"{name}: no such file.") from None
    except faults as error:
        if getattr(error, "strerror", None):
            raise DataError(f"Cannot read {name}: {error.strerror}.") from None  # type: ignore[attr-defined]
        raise DataError(f"{name} is damaged or truncated: {str(error).rstrip('.')}.") from None


class Spool(io.RawIOBase):
    """A pipe, copied to a nameless temporary file so that a second pass can read it again.

    The copy is given up once it would take half of the free disk; most fits never need it.
    """

    def __init__(self, pipe: IO[bytes], name: str) -> None:
        self._pipe, self._name = pipe, name
        self._copy: IO[bytes] | None = tempfile.SpooledTemporaryFile(16 << 20)  # noqa: SIM115
        self._room: int | None = None
        self._size = self._position = 0

    def readable(self) -> bool:
        return True

    def rewind(self) -> None:
        if self._copy is None:
            raise DataError(
                f"This needs a second pass over {self._name}, and the temporary folder has no "
                "room for a copy. Save the data to a file, or point TMPDIR at a larger disk."
            )
        self._position = self._copy.seek(0)

    def readinto(self, buffer: Any) -> int:
        if self._copy and self._position < self._size:
            count = self._copy.readinto(buffer)  # type: ignore[attr-defined]
        else:
            count = self._pipe.readinto(buffer)  # type: ignore[attr-defined]
            self._size += count
            self._keep(memoryview(buffer)[:count])
        self._position += count
        return count

    def _keep(self, data: memoryview) -> None:
        if self._copy is None or not data:
            return
        try:
            self._room = self._room or shutil.disk_usage(tempfile.gettempdir()).free // 2
            if self._size <= max(self._room, 16 << 20):
                self._copy.write(data)
                return
        except OSError:
            pass
        with suppress(OSError):
            self._copy.close()
        self._copy = None

    def close(self) -> None:
        if self._copy:
            self._copy.close()
        super().close()


class _Borrowed(io.RawIOBase):
    """Reads through `fill`, and closes nothing."""

    def __init__(self, fill: Callable[[Any], int]) -> None:
        self.readinto = fill  # type: ignore[assignment]

    def readable(self) -> bool:
        return True


def limited(stream: IO[bytes], size: int) -> IO[bytes]:
    """The next `size` bytes of a seekable stream."""
    end = stream.tell() + size
    fill = stream.readinto  # type: ignore[attr-defined]
    return io.BufferedReader(_Borrowed(lambda b: fill(memoryview(b)[: end - stream.tell()])))


class ByteSource:
    """A file or pipe, decompressed by its extension and decoded to UTF-8."""

    def __init__(self, file: File, encoding: str, spool: Spool | None = None) -> None:
        self.file, self.encoding, self.spool = file, encoding, spool
        self._decompress = None if spool else _DECOMPRESSORS.get(file.suffix)
        self._recodes = codecs.lookup(encoding).name not in ("utf-8", "utf-8-sig")
        if spool is None and file.size is None:
            with reading_errors(file.name):
                pipe = open(file.path, "rb") if file.path else stdin()  # noqa: SIM115
            self.spool = Spool(pipe, file.name)

    @property
    def is_seekable(self) -> bool:
        return not (self.spool or self._decompress or self._recodes)

    @contextmanager
    def open(self, offset: int = 0) -> Iterator[tuple[IO[bytes], Callable[[], float | None]]]:
        """The stream from `offset` on, and a way to ask what share of the file has been read."""
        with reading_errors(self.file.name, *_DAMAGE), ExitStack() as stack:
            if self.spool:
                self.spool.rewind()
                raw: IO[bytes] = io.BufferedReader(_Borrowed(self.spool.readinto))
                size = 0
            else:
                raw = stack.enter_context(open(self.file.path, "rb"))
                size = os.fstat(raw.fileno()).st_size
            stream = stack.enter_context(self._decompress(raw)) if self._decompress else raw
            try:
                if self._recodes:
                    recoded = pa.transcoding_input_stream(
                        pa.PythonFile(stream, "r"), self.encoding, "utf-8"
                    )
                    stream = stack.enter_context(recoded)
                if self.is_seekable:
                    stream.seek(offset)
                else:
                    stream.read(offset)
                yield stream, lambda: raw.tell() / size if size else None
            except UnicodeError:
                raise DataError(
                    f"{self.file.name} is not {self.encoding} text. Check --encoding."
                ) from None
