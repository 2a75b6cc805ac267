"""Sifting out the rows that are not data: the header again, notes and totals."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from lrcli.core.arrays import Ints, Mask
from lrcli.data.reading_log import ReadingLog, second_table
from lrcli.data.totals.labels import Marks, Totals
from lrcli.design.frame import Origins, place_name
from lrcli.errors import DataError
from lrcli.io import arrow
from lrcli.io.arrow import Array
from lrcli.io.cells.forms import WORD, forms_of
from lrcli.io.cells.numbers import tidied
from lrcli.io.source import Cells, Source
from lrcli.io.table import Piece

_SENTENCE = re.compile(r"(?s).*:(?: .*)?|[*†(\[#].*|(?:\S+\s+){4}.*")
_MOST_HEADINGS = 12
_MOST_TITLES = 20
_PADDING = ' \t"\ufeff'


@dataclass(frozen=True)
class Sifted:
    cells: Cells  # with the totals still in their places
    is_totals: Mask
    marks: Marks
    log: ReadingLog

    @property
    def data(self) -> tuple[Cells, Marks]:
        if not self.is_totals.any():
            return self.cells, self.marks
        is_data = ~self.is_totals
        return self.cells.where(is_data), {
            name: kinds[is_data] for name, kinds in self.marks.items()
        }


@dataclass(frozen=True)
class Sifter:
    origins: Origins
    first_column: str
    numeric: frozenset[str] | None  # the columns of numbers and dates, once they are known
    totals: Totals

    def sifted(self, piece: Piece, cells: Cells) -> Sifted:
        log = ReadingLog.of(piece, cells)
        is_heading = self._headings(piece.source, cells)
        is_lone = self._lone_words(cells)
        if is_heading.any() or is_lone.any():
            is_title = is_lone & ~is_heading
            self._refuse_second_table(cells, is_title, is_heading)
            log.starts_with_heading = bool(is_heading[0])
            log.closing_title = int(cells.places[-1]) if is_title[-1] else None
            is_note = self._notes(cells, is_title)
            log.skipped["repeated header line"] += int(is_heading.sum())
            log.notes_lines.add(cells.places[is_note])
            cells = cells.where(~(is_heading | is_note))
        marks = self.totals.marks(cells)
        is_totals = self.totals.rows(cells, marks)
        log.totals.add(cells.places[is_totals])
        return Sifted(cells, is_totals, marks, log)

    def _headings(self, source: Source, cells: Cells) -> Mask:
        """The rows that repeat one from above the data, as `cat a.csv b.csv` leaves them."""
        found = np.zeros(len(cells), bool)
        if not cells.columns or any(_is_typed(column) for column in cells.columns.values()):
            return found
        positions = [source.columns.position(name) for name in cells.columns]
        for heading in source.headings[-_MOST_HEADINGS:]:
            own = [heading[at].strip(_PADDING) if at < len(heading) else "" for at in positions]
            if not re.search(r"[^\W\d]", "".join(own)):  # numbers, as a row of data might be
                continue
            for row in self._rows_holding(cells, own):
                texts = [text.strip(_PADDING).casefold() for text in _row(cells, row)]
                wanted = [text.casefold() for text in own]
                found[row] |= texts == wanted
                if not found[row] and sorted(texts) == sorted(wanted):
                    raise DataError(
                        f"{place_name(self.origins, cells.places[row])}: the names come again in "
                        "another order. Give the parts as files of their own, which are "
                        "matched by name."
                    )
        return found

    @staticmethod
    def _rows_holding(cells: Cells, texts: list[str]) -> Iterator[int]:
        """Those in which one telling column holds any of these texts."""
        at = max(range(len(texts)), key=lambda at: bool(texts[at]))
        column = list(cells.columns.values())[at]
        is_coded = pa.types.is_dictionary(column.type) and not column.null_count
        strings = arrow.as_text(column.dictionary if is_coded else column)
        wanted = arrow.from_strings([text.lower() for text in texts[:50] if text])
        strings = arrow.call("utf8_lower", arrow.call("utf8_trim", strings, _PADDING))
        holds = arrow.to_numpy(arrow.call("is_in", strings, wanted), bool, False)
        if holds.any():
            yield from np.flatnonzero(holds[arrow.to_codes(column)] if is_coded else holds).tolist()

    def _lone_words(self, cells: Cells) -> Mask:
        """The rows with words in the first column, and nothing else."""
        first = cells.columns.get(self.first_column)
        others = [column for name, column in cells.columns.items() if name != self.first_column]
        is_lone = np.zeros(len(cells), bool)
        if first is None or _is_typed(first) or not others:
            return is_lone
        if any(_is_typed(column) and not column.null_count for column in others):
            return is_lone
        rows = np.arange(len(cells))
        for column in sorted(others, key=_is_typed, reverse=True):
            if len(rows):
                rows = rows[_is_empty(column, rows)]
        if len(rows):
            forms, codes = forms_of(tidied(arrow.as_text(first.take(arrow.from_numpy(rows)))))
            is_lone[rows] = codes == forms.index(WORD)
        return is_lone

    def _notes(self, cells: Cells, is_title: Mask) -> Mask:
        """Among levels, a word alone may be a row whose other cells are missing."""
        if self.numeric is None or self.first_column in self.numeric:
            return is_title
        is_note = is_title.copy()
        if is_title.any():
            texts = arrow.as_text(arrow.where(cells.columns[self.first_column], is_title))
            is_note[is_title] = arrow.matching(texts, _SENTENCE.pattern)
        return is_note

    def _refuse_second_table(self, cells: Cells, is_title: Mask, is_heading: Mask) -> None:
        numeric = [name for name in cells.columns if name in (self.numeric or ())]
        for row in np.flatnonzero(is_title[:-1] & ~is_title[1:])[:_MOST_TITLES].tolist():
            below = dict(zip(cells.columns, _row(cells, row + 1)))
            forms, codes = forms_of(tidied(arrow.from_strings([below[name] for name in numeric])))
            has_names = len(set(below.values()) - {""}) == len(below) and len(numeric) > 0
            if is_heading[row + 1] or (has_names and (codes == forms.index(WORD)).all()):
                raise second_table(self.origins, cells.places[row])


def _is_typed(column: Array) -> bool:
    return pa.types.is_primitive(column.type) and not pa.types.is_null(column.type)


def _is_empty(column: Array, rows: Ints) -> Mask:
    column = column if len(rows) == len(column) else column.take(arrow.from_numpy(rows))
    if _is_typed(column):
        return arrow.to_numpy(column.is_null(), bool, False)
    return np.diff(arrow.text_offsets(arrow.as_text(column))) == 0


def _row(cells: Cells, row: int) -> list[str]:
    return [arrow.as_text(column[row : row + 1])[0].as_py() for column in cells.columns.values()]
