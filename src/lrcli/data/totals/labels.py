"""Which labels, or lacks of one, make a row a suspect."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np
import pyarrow as pa

from lrcli.core.arrays import Ints, Mask
from lrcli.io import arrow
from lrcli.io.arrow import Array
from lrcli.io.cells.forms import shapes_of
from lrcli.io.source import Cells

PLAIN, BLANK, STATISTIC, TOTAL = range(4)  # what a cell of labels says of its row
_FEW_LABELS = 1200

_TOTALS = (
    "(?:sub-?)?total(?:s|e|i|t|es)?|totaal|totaux|sum|(?:zwischen|gesamt)?summe|(?:ins)?gesamt"
    "|(?:gesamt|teil)?ergebnis|somme|suma|soma|razem|итого|всего|[合总總小][计計]|all|overall"
    "|both|persons|world"
)
STATISTICS = "average|avg|mean|median|min|max|minimum|maximum|count|sd|stdev|mittelwert|moyenne"
JUST_STATISTIC = re.compile(
    rf"(?i)[ *]*(?:{STATISTICS}|n|se|sem|cv|var|variance|range"
    "|(?:st|std|standard)[. ]*(?:dev|deviation|error)?)[ :*.]*"
)
_AT_AN_END = "[ *(]*(?:{0})(?:[ :(*,.].{{0,50}})?|.{{0,60}}[ (:_-](?:{0})[ :)*]*"
_PATTERNS = {
    STATISTIC: f"{JUST_STATISTIC.pattern}|{_AT_AN_END.format(STATISTICS)}",
    TOTAL: f"(?i){_AT_AN_END.format(_TOTALS)}",
}
# Quick to compile, for sifting many labels before the patterns are tried.
_MAY_MARK = (
    rf"{JUST_STATISTIC.pattern}| *|(?:.*[ *(:_-])?(?:{_TOTALS}|{STATISTICS})(?:[ :()*,.].*)?"
)
JUST_TOTAL = re.compile(r"(?i)[ *]*(?:grand )?totals?[ :*]*")
SURELY_TOTAL = re.compile(r"(?i)(?:.* |sub-?)?totals?[ :*]*|total \(.*")
SURELY_SUMMARY = re.compile(rf"{SURELY_TOTAL.pattern}|(?:.* )?(?:average|avg|mean):?")

Marks = dict[str, Ints]  # by column of labels, for those in which any row is marked
Family = tuple[str, int]  # the rows that one column marks in one way


@lru_cache(maxsize=1 << 14)
def _mark_of(label: str) -> int:
    kinds = (kind for kind, pattern in _PATTERNS.items() if re.fullmatch(pattern, label))
    return max(kinds, default=PLAIN if label.strip() else BLANK)


def _differ_only_in_digits(labels: Array) -> bool:
    """As times and most identifiers do."""
    lengths = np.diff(arrow.text_offsets(labels))
    if not lengths[0] or (lengths != lengths[0]).any():
        return False
    codes = np.frombuffer(arrow.text_bytes(labels), np.uint8) - np.uint8(ord("0"))
    codes *= codes > 9
    return np.array_equal(codes[lengths[0] :], codes[: -lengths[0]])


def _marks_in(column: Array, spared: frozenset[str]) -> Ints | None:
    if not pa.types.is_dictionary(column.type) and pa.types.is_primitive(column.type):
        return BLANK * arrow.to_numpy(column.is_null(), bool, False) if column.null_count else None
    is_coded = pa.types.is_dictionary(column.type) and not column.null_count
    labels = arrow.as_text(column.dictionary if is_coded else column)
    telling = np.ones(len(labels), bool)
    if len(labels) > _FEW_LABELS:
        if _differ_only_in_digits(labels) and _mark_of(labels[0].as_py()) == PLAIN:
            return None
        shapes = shapes_of(labels).dictionary_encode()
        are_few = len(shapes.dictionary) <= _FEW_LABELS  # as those of identifiers are
        may_mark = (
            np.array(list(map(_mark_of, shapes.dictionary.to_pylist())), bool)
            if are_few
            else arrow.matching(shapes.dictionary, _MAY_MARK)
        )
        telling = may_mark[arrow.to_codes(shapes)]
    marks = np.zeros(len(labels), np.uint8)
    found = arrow.where(labels, telling).to_pylist()
    marks[telling] = [PLAIN if label.strip() in spared else _mark_of(label) for label in found]
    if not marks.any():
        return None
    return marks[arrow.to_codes(column)] if is_coded else marks


@dataclass(frozen=True)
class Totals:
    """Where to look for labels, and the rows found so far."""

    columns: tuple[str, ...] = ()
    spared: frozenset[str] = frozenset()  # labels that a saved model knows as levels
    places: frozenset[int] = frozenset()
    families: frozenset[Family] = frozenset()
    doubted: tuple[tuple[int, str], ...] = field(default=(), compare=False)  # kept, with labels

    def marks(self, cells: Cells) -> Marks:
        found = {
            n: _marks_in(cells.columns[n], self.spared) for n in self.columns if n in cells.columns
        }
        return {name: marks for name, marks in found.items() if marks is not None}

    def rows(self, cells: Cells, marks: Marks) -> Mask:
        is_totals = (
            np.isin(cells.places, list(self.places)) if self.places else np.zeros(len(cells), bool)
        )
        for name, kind in self.families:
            if name in marks:
                is_totals |= marks[name] == kind
        return is_totals


def has_word(marks: Marks, size: int) -> Mask:
    return np.max([np.zeros(size), *marks.values()], axis=0) > BLANK


def families_in(marks: Marks, worded: Mask) -> Iterator[tuple[Family, Mask]]:
    for name, kinds in marks.items():
        for kind, rows in ((TOTAL, kinds == TOTAL), (BLANK, (kinds == BLANK) & ~worded)):
            if rows.any():
                yield (name, kind), rows
