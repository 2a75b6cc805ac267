"""A table: one or more files with the same columns, read in order as pieces."""

import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from lrcli.design.frame import LINE_BITS
from lrcli.errors import DataError
from lrcli.io import source as sources
from lrcli.io.files import PARQUET_SUFFIXES, File, find_files
from lrcli.io.source import Block, Cells, Source, Split
from lrcli.io.streams import ByteSource, Spool
from lrcli.io.text.layout import NO_HEADER
from lrcli.io.text.source import TextSource
from lrcli.spec.groups import Reading
from lrcli.spec.values import InMemory

HEAD_BYTES = 1 << 20
_USUAL_CELL_BYTES = 5
_UNREAD_SUFFIXES = (
    *(".xls", ".xlsb", ".ods", ".numbers", ".sav", ".por", ".sas7bdat", ".xpt", ".rds", ".rda"),
    *(".rdata", ".json", ".jsonl", ".ndjson", ".pkl", ".pickle", ".npy", ".npz", ".mat", ".h5"),
    *(".hdf5", ".nc", ".orc", ".avro", ".db", ".sqlite", ".pdf", ".docx", ".7z", ".rar", ".tar"),
    ".tgz",
)


def open_source(file: File, reading: Reading, names: Sequence[str] = ()) -> Source:
    """`names` serve a later file that has no header, as `split` leaves it."""
    source = _opened(file, reading)
    if not source.has_header and len(names) == len(source.given_names) and any(names):
        source.given_names = list(names)
        notes = (note for note in source.notes if note != NO_HEADER)
        source.notes = [*notes, "No header found, so the columns are taken to be the first file's."]
    return source


def _opened(file: File, reading: Reading) -> Source:
    """Each format's library is loaded only when a file needs it."""
    if file.suffix in PARQUET_SUFFIXES:
        from lrcli.io.typed.parquet import ParquetSource

        return ParquetSource(file)
    if file.suffix in (".feather", ".arrow"):
        from lrcli.io.typed.feather import FeatherSource

        return FeatherSource(file)
    if file.suffix == ".dta":
        from lrcli.io.typed.dataframe import stata_source

        return stata_source(file)
    if file.suffix in (".xlsx", ".xlsm"):
        from lrcli.io.workbook import workbook_source

        return workbook_source(file, reading)
    if file.suffix in _UNREAD_SUFFIXES:
        raise DataError(
            f"{file.name}: lrcli cannot read {file.suffix} files. Save the table as .csv, .xlsx "
            "or .parquet."
        )
    return TextSource(ByteSource(file, reading.encoding), reading)


def text_source(name: str, data: bytes, reading: Reading) -> Source:
    """A table that is made up, and in no file."""
    return TextSource(ByteSource(File(name), "utf-8", Spool(io.BytesIO(data), name)), reading)


@dataclass(frozen=True)
class Piece:
    """What one task reads: a block of a file, or several small files that are laid out alike."""

    source: Source
    files: Sequence[int]
    blocks: Sequence[Block]
    share: float | None = None  # of the table, up to here

    @property
    def size(self) -> int:
        return sum(block.size for block in self.blocks)

    @property
    def first_place(self) -> int:
        return (self.files[0] << LINE_BITS) + self.blocks[0].first_line

    def cells(self, split: Split) -> Cells:
        if len(self.blocks) == 1:
            cells = split(self.blocks[0])
            return replace(cells, places=cells.places + (self.files[0] << LINE_BITS))
        counts = np.array([block.lines for block in self.blocks])
        try:
            cells = split(Block(self.source.joined(self.blocks), 0, counts.sum(), self.size, ""))
        except DataError:
            for block in self.blocks:  # alone, the faulty one names its own file and line
                split(block)
            raise
        firsts = (np.array(self.files) << LINE_BITS) + [block.first_line for block in self.blocks]
        shifts = np.repeat(firsts - (np.cumsum(counts) - counts), counts)
        return replace(cells, places=cells.places + shifts[cells.places])


class Table:
    def __init__(self, data: Sequence[str] | Source, reading: Reading) -> None:
        """`data` is paths and globs, one open source, or one table in memory."""
        self.reading, self.repeats = reading, list[str]()
        self.joins_files = True
        if isinstance(data, Source):
            self.files, self.first = [File(data.name)], data
        elif isinstance(data[0], InMemory):
            from lrcli.io.typed.dataframe import DataFrameSource

            self.first = DataFrameSource(data[0].frame, str(data[0]))
            self.files = [File(self.first.name, suffix=".arrow")]
        else:
            self.files, self.repeats = find_files(data)
            self.first = open_source(self.files[0], reading)
        self.columns = self.first.columns
        self._open = {0: self.first}
        self.head, self.is_all_head = self._read_head()

    @cached_property
    def name(self) -> str:
        more = len(self.files) - 1
        return self.first.name + (f" and {more:,} more" if more else "")

    @cached_property
    def origins(self) -> tuple[tuple[str, str], ...]:
        return tuple((file.name, file.line_word) for file in self.files)

    def pieces(self, names: Sequence[str], size: int) -> Iterator[Piece]:
        """All of the rows, with at least these columns."""
        if self.is_all_head and self.joins_files:
            return iter(self.head)
        # Memory follows cells, so short ones, such as 0 and 1, get smaller blocks.
        usual = _USUAL_CELL_BYTES * self._head_lines * len(self.columns.names)
        share = min(sum(piece.size for piece in self.head) / max(usual, 1), 1)
        return self._pieces(names, max(int(size * share), size // 4))

    @property
    def _head_lines(self) -> int:
        return sum(block.lines for piece in self.head for block in piece.blocks)

    @property
    def estimated_rows(self) -> float | None:
        """From the head's share of the bytes. None for a pipe."""
        share = 1.0 if self.is_all_head else self.head[-1].share
        return self._head_lines / share if share else None

    def check_unchanged(self) -> None:
        for file in self.files:
            file.check_unchanged()

    def _read_head(self) -> tuple[list[Piece], bool]:
        head, size = list[Piece](), 0
        for piece in self._pieces(None, min(HEAD_BYTES, sources.BLOCK_BYTES) // 2):
            if size >= HEAD_BYTES * 0.9:
                return head, False
            head.append(piece)
            size += piece.size
        return head, True

    def _pieces(self, names: Sequence[str] | None, size: int) -> Iterator[Piece]:
        at, count = 0, len(self.files)
        while at < count:
            source = self._open.get(at) or open_source(
                self.files[at], self.reading, self.first.given_names
            )
            if not source.is_reopenable:
                self._open[at] = source
            positions = source.positions(names)
            for block in source.blocks(positions, size):
                share = None if source.share_read is None else (at + source.share_read) / count
                yield Piece(source, [at], [block], share)
            at += 1
            while blocks := self._small_files(source, positions, at, size):
                at += len(blocks)
                yield Piece(source, range(at - len(blocks), at), blocks, at / count)

    def _small_files(
        self, like: Source, positions: list[int], start: int, room: int
    ) -> list[Block]:
        """Opening and summarising a file has a cost of its own, which small ones can share."""
        blocks: list[Block] = []
        for at in range(start, len(self.files) if self.joins_files else 0):
            file = self.files[at]
            is_small = file.size is not None and file.size <= room
            if not is_small or not (block := like.block_like_own(file, positions)):
                break
            blocks.append(block)
            room -= block.size
        return blocks
