"""--where: leaving rows out before anything else is made of their cells."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from lrcli.core.arrays import Floats, Mask
from lrcli.data.columns import Census, Columns
from lrcli.data.sifting import Sifted
from lrcli.design.arithmetic import evaluate
from lrcli.design.frame import Variable
from lrcli.design.levels import UNNAMED_LEVEL
from lrcli.errors import DataError, UsageError
from lrcli.formula.expression import parse_expression
from lrcli.formula.tree import CALENDAR, CONDITIONS, Day, Expression, Operation, spelled, uses
from lrcli.io.cells.evidence import Evidence
from lrcli.io.reader import Reader, Request, want_for
from lrcli.io.source import LEVELS, Cells, Want
from lrcli.io.table import Piece
from lrcli.text import quoted, visible


@dataclass(frozen=True)
class Filter:
    condition: str  # spelled
    request: Request  # for the columns that it reads
    watched: Sequence[str]  # those whose evidence is wanted

    @staticmethod
    def of(conditions: Sequence[str], columns: Columns) -> "Filter":
        """`columns` must be of all the rows, kept or not."""
        table, names = columns.table, columns.typed_names()
        first, *others = (_condition(parse_expression(text, names)) for text in conditions)
        for other in others:
            first = Operation("and", (first, other))
        variables = _variables(first, columns)
        request = Request(
            table.reading,
            table.origins,
            variables,
            {variable.name: columns.profile(variable.name) for variable in variables},
            columns.by_file or {},
        )
        return Filter(spelled(first), request, columns.open)

    @property
    def wants(self) -> dict[str, Want]:
        profiles = self.request.profiles
        return {
            variable.name: LEVELS if variable.has_levels else want_for(profiles[variable.name])
            for variable in self.request.variables
        }

    def truths(self, piece: Piece, cells: Cells, is_strict: bool = True) -> Floats:
        """A bad cell is a fault only in a row whose fate it would decide."""
        reader = Reader(piece.source, piece.files[0], self.request)
        frame = reader.lenient_frame(piece, cells)
        truths = evaluate(self.condition, frame)
        for name, is_bad in frame.unread.items() if is_strict else ():
            if (decides := is_bad & np.isnan(truths)).any():
                variable = next(
                    v for v in self.request.variables if v.name == name and v.is_numeric
                )
                raise reader.fault(variable, piece, cells.places[decides.argmax()])
        return truths

    def before(self, work: Callable[..., Any], reader: Reader, piece: Piece, sifted: Sifted) -> Any:
        """The work's result on the rows that are kept."""
        cells, marks = sifted.data
        log = sifted.log
        reading = self.request.reading
        truths = self.truths(piece, cells)
        is_kept = kept(truths)
        log.filtered = len(cells) - int(np.count_nonzero(is_kept))
        log.undecided = int(np.count_nonzero(np.isnan(truths)))
        log.filter_census = Census(
            {name: Evidence.of(cells.columns[name], reading, name) for name in self.watched}
        )
        cells = cells.where(is_kept)
        marks = {name: kinds[is_kept] for name, kinds in marks.items()}
        return work(reader, piece, Sifted(cells, np.zeros(len(cells), bool), marks, log))


def kept(truths: Floats) -> Mask:
    return np.abs(truths) > 0


def _condition(expression: Expression) -> Expression:
    if isinstance(expression, str) or getattr(expression, "operator", "") in CONDITIONS:
        return expression
    raise UsageError(f"--where needs a condition, such as '{visible(spelled(expression))} > 0'.")


def _variables(condition: Expression, columns: Columns) -> list[Variable]:
    named: dict[str, list[tuple[str, ...]]] = {}
    numeric: dict[str, Variable] = {}
    for name, need, levels in uses(condition):
        profile = columns.profile(name)
        if need == "levels" or (need != "numbers" and profile.kind not in ("number", "date")):
            # Two columns compared with each other need all their levels, and so name none.
            named.setdefault(name, []).append((UNNAMED_LEVEL,) if need == "gaps" else levels)
            continue
        is_date = profile.kind == "date" or (profile.kind == "empty" and _dates(condition, name))
        numeric[name] = Variable(name, "date" if is_date else "number")
        if profile.kind in ("text", "nested") and not profile.is_boolean:
            if not columns.evidence(name).numbers and name not in columns.unproven:
                raise DataError(
                    f"--where needs numbers in column {quoted(name)}, which holds text such as "
                    f'{quoted(profile.example)}. Compare it with text, as in == "a".'
                )
            columns.expect(numeric[name])
    texts = (Variable(n, "text", levels=sum(v, ()) if all(v) else ()) for n, v in named.items())
    return [*numeric.values(), *texts]


def _dates(expression: Expression, column: str) -> bool:
    """Whether the expression treats the column as dates."""
    if not isinstance(expression, Operation):
        return False
    operands = expression.operands
    is_dated = expression.operator in CALENDAR or any(isinstance(each, Day) for each in operands)
    return (is_dated and column in operands) or any(_dates(each, column) for each in operands)
