"""Opening input as a stream of UTF-8 bytes that can be read again from the start."""

import bz2
import codecs
import io
import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import IO, Any

import pyarrow as pa

from lrcli.errors import DataError

STDIN_NAME = "stdin"


def _gzip(raw: IO[bytes]) -> IO[bytes]:
    from isal import igzip  # twice the speed of zlib

    return igzip.open(raw)  # type: ignore[no-untyped-call]


_DECOMPRESSORS: dict[str, Callable[[Any], Any]] = {
    ".gz": _gzip,
    ".bz2": bz2.open,
    ".zst": lambda raw: pa.CompressedInputStream(raw, "zstd"),
}


def suffix_of(path: str) -> str:
    return os.path.splitext(path)[1].lower()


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
        self.is_last_pass = False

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
            if self._size <= max(self._room, 16 << 20) and not self.is_last_pass:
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

    def __init__(self, path: str, encoding: str, spool: Spool | None = None) -> None:
        self.name = STDIN_NAME if path == "-" else path
        self.path, self.encoding, self.spool = os.path.abspath(path), encoding, spool
        self._decompress = None if spool else _DECOMPRESSORS.get(suffix_of(path))
        self._recodes = codecs.lookup(encoding).name not in ("utf-8", "utf-8-sig")
        if spool is None and not os.path.isfile(path):
            with reading_errors(self.name):
                pipe = sys.stdin.buffer if path == "-" else open(path, "rb")  # noqa: SIM115
            self.spool = Spool(pipe, self.name)

    @property
    def is_seekable(self) -> bool:
        return not (self.spool or self._decompress or self._recodes)

    @contextmanager
    def open(self, offset: int = 0) -> Iterator[tuple[IO[bytes], Callable[[], float | None]]]:
        """The stream from `offset` on, and a way to ask what share of the file has been read."""
        from isal import isal_zlib

        gzip_error: Any = isal_zlib.error
        with reading_errors(self.name, gzip_error, pa.ArrowInvalid), ExitStack() as stack:
            if self.spool:
                self.spool.rewind()
                raw: IO[bytes] = io.BufferedReader(_Borrowed(self.spool.readinto))
                size = 0
            else:
                raw = stack.enter_context(open(self.path, "rb"))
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
                    f"{self.name} is not {self.encoding} text. Check --encoding."
                ) from None
