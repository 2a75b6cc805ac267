"""The parsed columns of one pass, kept for the next in a temporary file that has no name."""

import mmap
import pickle
import shutil
import tempfile
import threading
from contextlib import suppress
from typing import IO, NamedTuple

from lrcli.design.frame import Frame

MEMORY_BYTES = 16 << 20  # kept in memory before the disk is touched
_ALIGNMENT = 64


class _Stored(NamedTuple):
    """Where a pickled frame lies in the file, and then each of its arrays."""

    start: int
    spans: list[tuple[int, int]]


class ParsedCopy:
    """It gives up, quietly, at half of the free space: the source can always be read again."""

    def __init__(self) -> None:
        self.is_whole = True
        self._frames: dict[int, Frame | _Stored] = {}  # by first row
        self._lock = threading.Lock()
        self._file: IO[bytes] | None = None
        self._held = self._end = self._room = 0

    def add(self, first_row: int, frame: Frame) -> None:
        if not len(frame):
            return
        buffers: list[pickle.PickleBuffer] = []
        outline = pickle.dumps(frame, protocol=5, buffer_callback=buffers.append)
        arrays = [buffer.raw() for buffer in buffers]
        with self._lock:
            self._held += sum(map(len, arrays))
            if self._held <= MEMORY_BYTES:
                self._frames[first_row] = frame
            elif self.is_whole:
                try:
                    self._frames[first_row] = self._written(outline, arrays)
                except OSError:
                    self.close()

    def _written(self, outline: bytes, arrays: list[memoryview]) -> _Stored:
        if self._file is None:
            self._file = tempfile.TemporaryFile()  # noqa: SIM115
            self._room = shutil.disk_usage(tempfile.gettempdir()).free // 2
        start = self._end + -self._end % mmap.ALLOCATIONGRANULARITY
        spans, end = [], 0
        for data in [memoryview(outline), *arrays]:
            spans.append((end := end + -end % _ALIGNMENT, len(data)))
            if start + end + len(data) > self._room:
                raise OSError("no room")
            self._file.seek(start + end)
            self._file.write(data)
            end += len(data)
        self._file.flush()
        self._end = start + end
        return _Stored(start, spans)

    @property
    def first_rows(self) -> list[int]:
        return sorted(self._frames)

    def frame(self, first_row: int) -> Frame:
        stored = self._frames[first_row]
        if isinstance(stored, Frame):
            return stored
        assert self._file is not None
        size = max(start + length for start, length in stored.spans if length)
        # The mapping ends with the frame's arrays, so memory does not grow with the file.
        view = memoryview(
            mmap.mmap(self._file.fileno(), size, access=mmap.ACCESS_READ, offset=stored.start)
        )
        outline, *arrays = (view[start : start + length] for start, length in stored.spans)
        return pickle.loads(outline, buffers=arrays)

    def close(self) -> None:
        self.is_whole, self._frames = False, {}
        if self._file is not None:
            with suppress(OSError):
                self._file.close()
