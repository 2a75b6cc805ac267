"""From a piece of a table to cells by name, and from those to a frame of typed columns."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from lrcli.core.arrays import Floats, Ints
from lrcli.design.frame import Frame, Identities, Origins, Variable, line_of, place_name
from lrcli.design.levels import UNNAMED_LEVEL, Levels, level_key, tidy_level
from lrcli.errors import DataError
from lrcli.io import arrow
from lrcli.io.arrow import Array
from lrcli.io.cells import dates, identities, numbers
from lrcli.io.cells.forms import PLACEHOLDER, forms_of
from lrcli.io.cells.profile import LONGEST_EXACT, Profile
from lrcli.io.source import LEVELS, TEXT, Cells, Source, Split, Want
from lrcli.io.table import Piece
from lrcli.spec.groups import Reading
from lrcli.text import flag_value, quoted

_FEW_SPELLINGS = 200
_GAPS_AMONG_WORDS = frozenset(numbers.MISSING_MARKS) - {"na"}  # which is a word in some languages


@dataclass(frozen=True)
class Request:
    """What to read of each piece, and how."""

    reading: Reading
    origins: Origins
    variables: Sequence[Variable] = ()
    profiles: Mapping[str, Profile] = field(default_factory=dict)
    profiles_by_file: Mapping[int, Mapping[str, Profile]] = field(default_factory=dict)
    # More cells, from the files that have them.
    extras: Mapping[str, Want] = field(default_factory=dict)
    identified: Sequence[str] = ()  # columns to read as identities
    labelled: Sequence[str] = ()  # those of them whose levels will be named
    lenient: Sequence[str] = ()  # variables whose bad or absent cells are merely missing
    constants: Mapping[str, str] = field(default_factory=dict)  # cells that override a column
    kept: Sequence[str] = ()  # columns to pass through as text
    as_lines: bool = False  # whole lines of CSV may stand for the kept cells
    every_record: bool = False  # keep empty records in their places

    @property
    def names(self) -> list[str]:
        return [
            *(variable.name for variable in self.variables),
            *self.identified,
            *self.extras,
            *self.kept,
        ]

    def profiles_in(self, file: int) -> dict[str, Profile]:
        return {**self.profiles, **self.profiles_by_file.get(file, {})}

    def agrees_with(self, earlier: "Request", files: Iterable[int]) -> bool:
        """Whether the cells that the earlier could read in these files keep their values."""
        for file in files:
            own = self.profiles_in(file)
            for name, old in earlier.profiles_in(file).items():
                keeps_mark = old.mark in (None, own[name].mark)
                if not (keeps_mark and old.date_format in (None, own[name].date_format)):
                    return False
        return True


@dataclass(frozen=True)
class Passed:
    """Cells passed through: columns of text, or else the block's own lines."""

    columns: Sequence[Array] = ()
    verbatim: Any = None


def want_for(profile: Profile) -> Want:
    """The quickest form in which to get a column that is read as numbers or dates."""
    is_plain = profile.kind == "number" and not profile.unit and not profile.is_open
    return Want(pa.float64(), profile.mark) if is_plain else TEXT


def _truths_of_digits(variable: Variable) -> dict[str, str]:
    """In a category of true and false, the level for each digit that is not one itself."""
    if variable.kind != "category" or not {*numbers.TRUTHS} <= {*map(level_key, variable.levels)}:
        return {}
    digits = {f"{value:g}": truth for truth, value in numbers.TRUTHS.items()}
    return {digit: truth for digit, truth in digits.items() if digit not in variable.levels}


class Reader:
    """Answers one request for one source. Its methods are pure, and safe on any thread."""

    def __init__(self, source: Source, file: int, request: Request) -> None:
        self.source, self.request = source, request
        self._profiles = request.profiles_in(file)
        self._numeric = [v for v in request.variables if not v.has_levels]
        self._rows = {variable.name: row for row, variable in enumerate(self._numeric)}
        self._categories = {v.name: v for v in request.variables if v.kind == "text"}
        self._categories |= {
            v.name: v for v in request.variables if v.has_levels and v.kind != "text"
        }
        self._truths = {name: _truths_of_digits(v) for name, v in self._categories.items()}
        wants: dict[str, Want] = {}
        needs = [(variable.name, self._want(variable)) for variable in request.variables]
        needs += [
            (n, want_for(self._profiles[n]) if self._are_numbers(n) else TEXT)
            for n in request.identified
        ]
        for name, want in (need for need in needs if need[0] not in request.constants):
            if name not in source.columns and name not in request.lenient:
                raise DataError(
                    f"{source.name} has no column {quoted(name)}, as {request.origins[0][0]} has. "
                    f"Add it, or give --exclude {flag_value(name)}."
                )
            wants[name] = want if wants.get(name, want) == want else TEXT
        self._positions = {
            name: source.columns.position(name)
            for name in [*wants, *request.extras]
            if len(source.columns.matches(name)) == 1
            or (name in wants and name not in request.lenient)
        }
        wants = {**request.extras, **wants}
        by_position = {at: wants[name] for name, at in self._positions.items()}
        self._split = source.splitter(by_position, request.every_record)
        self._na_numbers = {
            row: found
            for name, row in self._rows.items()
            if (found := numbers.numbers_among(request.reading.na_in(name)))
        }

    def _want(self, variable: Variable) -> Want:
        if variable.has_levels:
            return LEVELS
        return TEXT if variable.kind == "date" else want_for(self._profiles[variable.name])

    def cells(self, piece: Piece) -> Cells:
        cells = piece.cells(self._split)
        return replace(cells, columns={n: cells.columns[at] for n, at in self._positions.items()})

    def frame(self, piece: Piece, cells: Cells) -> Frame:
        frame = self.lenient_frame(piece, cells)
        for name, is_bad in frame.unread.items():
            if name not in self.request.lenient:
                variable = self._numeric[self._rows[name]]
                raise self.fault(variable, piece, cells.places[is_bad.argmax()])
        return frame

    def lenient_frame(self, piece: Piece, cells: Cells) -> Frame:
        """With every cell that cannot be read as a gap, and noted."""
        levels = {
            name: self._levels(v, self._column(cells, name)) for name, v in self._categories.items()
        }
        frame = Frame(
            self._rows,
            self._numbers(cells),
            levels,
            cells.places,
            self.request.origins,
            {name: self._identities(name, piece, cells) for name in self.request.identified},
        )
        lows, highs = frame.ranges[:2]
        for at in np.flatnonzero((lows == -np.inf) | (highs == np.inf)):
            variable = self._numeric[at]
            is_bad = np.isinf(frame.values[at])
            frame = frame.with_numbers({variable.name: np.where(is_bad, np.nan, frame.values[at])})
            frame = replace(frame, unread={**frame.unread, variable.name: is_bad})
        return frame

    def passed(self, piece: Piece, cells: Cells) -> Passed:
        """The kept columns of these rows."""
        request, names = self.request, self.source.columns
        is_everything = list(request.kept) == names.names  # even names that repeat
        if request.as_lines and is_everything and not request.constants and cells.verbatim:
            return Passed(verbatim=cells.verbatim)
        if not request.kept:
            return Passed()
        texts = self._texts(piece, self._split_kept, cells.places)
        return Passed(
            [
                arrow.repeated(request.constants[name], len(cells))
                if name in request.constants
                else arrow.as_text(texts.columns[at if is_everything else names.position(name)])
                for at, name in enumerate(request.kept)
            ]
        )

    @cached_property
    def _split_kept(self) -> Split:
        wants = dict.fromkeys(self.source.positions(self.request.kept), TEXT)
        return self.source.splitter(wants, self.request.every_record)

    @staticmethod
    def _texts(piece: Piece, split: Split, places: Ints) -> Cells:
        cells = piece.cells(split)
        return cells if len(cells) == len(places) else cells.where(np.isin(cells.places, places))

    def _column(self, cells: Cells, name: str) -> Array:
        if name in self.request.constants or name not in cells.columns:
            return arrow.repeated(self.request.constants.get(name, ""), len(cells))
        return cells.columns[name]

    def _numbers(self, cells: Cells) -> Floats:
        """(columns, n), with infinity for a cell that cannot be read."""
        columns = [self._column(cells, variable.name) for variable in self._numeric]
        if not columns or not len(cells):
            return np.empty((len(columns), len(cells)))
        double = pa.float64()
        for at, (variable, column) in enumerate(zip(self._numeric, columns)):
            if column.type != double or variable.kind == "date":
                columns[at] = arrow.from_numpy(self._converted(variable, column))
        batch = pa.RecordBatch.from_arrays(columns, list(self._rows))
        values = np.asarray(batch.to_tensor(null_to_nan=True, row_major=False)).T
        if self._na_numbers:
            values = values.copy()
            for row, marks in self._na_numbers.items():
                values[row, np.isin(values[row], marks)] = np.nan
        return values

    def _converted(self, variable: Variable, column: Array) -> Floats:
        profile = self._profiles[variable.name]
        na = self.request.reading.na_in(variable.name)
        if pa.types.is_temporal(column.type):
            return dates.typed_numbers(column)
        if variable.kind == "date":
            text = arrow.as_text(column)
            return dates.to_days(text, profile.date_format, profile.last_year, na)
        if arrow.is_numeric(column.type) or pa.types.is_boolean(column.type):
            return arrow.to_floats(column)
        if profile.is_boolean:
            return numbers.to_truths(arrow.as_text(column), na)
        return numbers.to_numbers(arrow.as_text(column), profile.mark, profile.unit, na)

    def _levels(self, variable: Variable, column: Array) -> Levels:
        if not pa.types.is_dictionary(column.type) or column.null_count:
            if pa.types.is_floating(column.type):  # NaN is a gap, and not a level
                values = arrow.to_floats(column)
                column = arrow.from_numpy(values, ~np.isnan(values))
            column = arrow.as_text(column).dictionary_encode()
        if variable.kind == "text" and variable.levels and len(column.dictionary) > _FEW_SPELLINGS:
            return self._named_levels(variable, column)
        spellings = list(map(tidy_level, arrow.as_text(column.dictionary).to_pylist()))
        if truths := self._truths[variable.name]:
            spellings = [truths.get(spelling, spelling) for spelling in spellings]
        codes = arrow.to_codes(column)
        gaps = self._gaps(variable.name, variable)
        if gaps.isdisjoint(spellings):
            return Levels(codes, spellings)
        is_level = np.array([spelling not in gaps for spelling in spellings])
        recoded = np.where(is_level, np.cumsum(is_level) - 1, -1)
        return Levels(recoded[codes], [spelling for spelling in spellings if spelling not in gaps])

    def _named_levels(self, variable: Variable, column: Array) -> Levels:
        """The few levels that comparisons name, and one for all the rest, which may be millions."""
        found = identities.of_text(arrow.as_text(column.dictionary), self._gaps(variable.name))
        codes = np.where(found.numbers == 0, -1, len(variable.levels))
        named = identities.of_text(arrow.from_strings(variable.levels), ()).numbers
        for code, number in enumerate(named.tolist()):
            codes[found.numbers == number] = code
        return Levels(codes[arrow.to_codes(column)], [*variable.levels, UNNAMED_LEVEL])

    def _gaps(self, name: str, saved: Variable | None = None) -> set[str]:
        """The words that mean missing. A saved model has the last word on what its levels are."""
        reading = self.request.reading
        keeps_na = self._profiles[name].keeps_na and not (saved and saved.commonest)
        levels = {*(saved.levels if saved else ()), *reading.not_na, *["NA"] * keeps_na}
        return {"", *reading.na_in(name), *(_GAPS_AMONG_WORDS - levels)}

    def _are_numbers(self, name: str) -> bool:
        """Numbers are faster to tell apart than text, but long ones would run together."""
        return self._profiles[name].has_numeric_identities

    def _identities(self, name: str, piece: Piece, cells: Cells) -> Identities:
        column = self._column(cells, name)
        variable = Variable(name, "number")
        if not self._are_numbers(name):
            found = identities.of_text(text := arrow.as_text(column), self._gaps(name))
            is_labelled = name in self.request.labelled
            return (
                found._replace(cells=text, rows=np.arange(len(text), dtype=np.int32))
                if is_labelled
                else found
            )
        values = self._converted(variable, column)
        if (is_bad := np.abs(values) >= LONGEST_EXACT).any():
            raise self.fault(variable, piece, cells.places[is_bad.argmax()])
        marks = numbers.numbers_among(self.request.reading.na_in(name))
        return identities.of_numbers(
            np.where(np.isin(values, marks), np.nan, values) if marks else values
        )

    def fault(self, variable: Variable, piece: Piece, place: int) -> DataError:
        name, where = variable.name, "--set"
        cell = self.request.constants.get(name)
        if cell is None:  # as it was written, which a typed parse has lost
            at = self._positions[name]
            where = place_name(self.request.origins, place)
            split = self.source.splitter({at: TEXT}, self.request.every_record)
            cells = self._texts(piece, split, np.array([place]))
            (cell,) = arrow.as_text(cells.columns[at]).to_pylist()
        reason = _reason(cell, variable, self._profiles[name])
        headings = len(self.source.headings)
        if (
            headings
            and line_of(place) == headings + 1
            and not re.search(rf"\d|^(?:{PLACEHOLDER})$", cell)
        ):
            reason += " If this first row holds units, remove it."
        return DataError(f"{where}, column {quoted(name)}: {quoted(cell)} {reason}")


def _reason(cell: str, variable: Variable, profile: Profile) -> str:
    """Why a cell cannot be read, and what would mend that."""
    forms, codes = forms_of(numbers.tidied(arrow.from_strings([cell])))
    form = forms[codes[0]]
    missing = f"give --na {flag_value(cell.strip())} if it means missing"
    if variable.kind == "date":
        if profile.doubt and form.kind == "date":
            return profile.doubt
        like = profile.date_format or dates.ISO
        return f"is not a date like {like}. Fix it, {missing}, or give --date-format."
    if form.kind == "number" and form.unit in ("", profile.unit):
        if profile.mark is None and (form.marks or form.doubtful):
            return profile.doubt
        if form.marks not in ("", profile.mark):
            other = f", as in {quoted(profile.example)}" if profile.is_mixed else ""
            return (
                f"is not a number with the decimal mark {quoted(profile.mark or '')}{other}. "
                "Fix it, or give --decimal."
            )
        if re.search(r"\d[eE]|\d{300}", cell):
            return "is too large to be a number."
    return profile.advice or f"is not a finite number. Fix it, or {missing}."
