"""What the reader skipped or reinterpreted, gathered over a pass."""

from collections import Counter
from dataclasses import dataclass, field

from lrcli.core.arrays import Ints
from lrcli.data.columns import Census
from lrcli.design.frame import Origins, line_of, place_name
from lrcli.errors import DataError
from lrcli.io.source import Cells
from lrcli.io.table import Piece, Table
from lrcli.notes import Notes
from lrcli.text import counted, listed

_NAMED_PLACES = 6


def second_table(origins: Origins, title: int) -> DataError:
    return DataError(
        f"{place_name(origins, title)}: a second table starts here, under a title of its own. Save "
        "each table as a file of its own or, if they are one table, remove the title."
    )


@dataclass
class Places:
    """A count of rows, and where the first few are."""

    count: int = 0
    first: list[int] = field(default_factory=list)

    def add(self, places: Ints) -> None:
        self.merge(Places(len(places), places[:_NAMED_PLACES].tolist()))

    def merge(self, later: "Places") -> None:
        self.count += later.count
        self.first = [*self.first, *later.first][:_NAMED_PLACES]

    def named(self, origins: Origins) -> str:
        more = f" and {self.count - len(self.first):,} more" if self.count > len(self.first) else ""
        if len(origins) > 1:
            return "; ".join(place_name(origins, place) for place in self.first) + more
        word = origins[0][1] + ("s" if self.count > 1 else "")
        return f"{word} {listed(str(line_of(place)) for place in self.first)}{more}"


@dataclass
class ReadingLog:
    origins_of_notes: dict[tuple[str, bool], set[int]]  # the files of each note, or warning
    skipped: Counter[str]
    columns: dict[str, int]  # every name, and the first file that has it
    delimiters: set[str]
    notes_lines: Places = field(default_factory=Places)
    totals: Places = field(default_factory=Places)
    filtered: int = 0  # rows that --where left out
    undecided: int = 0  # those of them for which a gap left it open
    filter_census: Census = field(default_factory=lambda: Census({}))
    # For a second table whose title and names fall in different blocks.
    starts_with_heading: bool = False
    closing_title: int | None = None
    second_title: int | None = None

    @staticmethod
    def of(piece: Piece, cells: Cells) -> "ReadingLog":
        source, file = piece.source, piece.files[0]
        said = [*((note, False) for note in source.notes), *((w, True) for w in source.warnings)]
        return ReadingLog(
            {note: set(piece.files) for note in said},
            Counter(cells.skipped),
            dict.fromkeys(source.columns.names, file) if file else {},
            {source.delimiter} - {""},
        )

    def merge(self, later: "ReadingLog") -> "ReadingLog":
        for note, files in later.origins_of_notes.items():
            self.origins_of_notes.setdefault(note, set()).update(files)
        self.skipped.update(later.skipped)
        self.columns = later.columns | self.columns
        self.delimiters |= later.delimiters
        self.notes_lines.merge(later.notes_lines)
        self.totals.merge(later.totals)
        self.filtered += later.filtered
        self.undecided += later.undecided
        self.filter_census.merge(later.filter_census)
        at_seam = self.closing_title if later.starts_with_heading else None
        self.second_title = self.second_title or at_seam or later.second_title
        self.closing_title = later.closing_title
        return self

    def add_to(self, notes: Notes, table: Table) -> None:
        origins = table.origins
        if self.second_title:
            raise second_table(origins, self.second_title)
        if table.repeats:
            notes.add(f"Read once, though given again: {listed(table.repeats, 5)}.")
        for (note, is_warning), files in self.origins_of_notes.items():
            names = listed((origins[file][0] for file in sorted(files)), 3)
            message = note if len(files) >= len(origins) else f"{names}: {note}"
            (notes.warn if is_warning else notes.add)(message)
        if later := [name for name in self.columns if name not in table.columns]:
            notes.add(
                f"Left out, as {origins[self.columns[later[0]]][0]} has them but the first file "
                f"does not: {listed(later, 12)}."
            )
        if skipped := +self.skipped:
            notes.add(f"Skipped {listed(counted(n, kind) for kind, n in skipped.items())}.")
        if self.undecided:
            rows = counted(self.undecided, "row")
            notes.warn(
                f"--where left out {rows} in which a missing value leaves it undecided. "
                "'... or missing(COL)' keeps them."
            )
        if self.notes_lines.count:
            lines = counted(self.notes_lines.count, "line")
            notes.warn(
                f"Skipped {lines} of notes, with no values: {self.notes_lines.named(origins)}."
            )
        if self.totals.count:
            rows = counted(self.totals.count, "row")
            where = self.totals.named(origins)
            notes.warn(f"Left out {rows} of totals (--keep-totals reads them as data): {where}.")
