"""Reading new data with the types that a model saved."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from lrcli.design.frame import Variable
from lrcli.errors import DataError
from lrcli.io.table import Table
from lrcli.io.text.totals import TOTAL_LABEL
from lrcli.model import Model
from lrcli.spec.groups import Reading
from lrcli.text import listed, quoted
from lrcli.workflows.passes import Passes
from lrcli.workflows.preparing.column_types import look_ahead, numeric_variable


def open_for(model: Model, data: object, reading: Reading) -> Table:
    """A table of new rows. A word that the model knows as a level marks no totals row."""
    levels = (level for variable in model.design.variables for level in variable.levels)
    if any(map(TOTAL_LABEL.fullmatch, levels)):
        reading = reading.model_copy(update={"keep_totals": True})
    return Table(data, reading)


def as_spelt_in(
    table: Table, variables: Iterable[Variable], passes: Passes, constants: Mapping[str, str] = {}
) -> list[Variable]:
    """The model's variables, with this table's date formats and units."""
    variables = list(dict.fromkeys(variables))
    read = [variable for variable in variables if variable.name not in constants]
    absent = list(dict.fromkeys(v.name for v in read if v.name not in table.columns))
    if absent:
        others = f" The model also needs {listed(absent[1:], 12)}." if absent[1:] else ""
        raise DataError(table.columns.absence(absent[0]) + others)
    dates = [variable for variable in read if variable.kind == "date"]
    in_doubt = (v.name for v in dates if v.date_format not in table.profile(v.name).date_formats)
    look_ahead(table, in_doubt, passes)
    return [_respelt(variable, table, constants.get(variable.name)) for variable in variables]


def _respelt(variable: Variable, table: Table, constant: str | None) -> Variable:
    if constant is not None:
        return replace(
            variable,
            unit=variable.unit if variable.unit in constant else "",
            date_format=table.reading.date_format or variable.date_format,
        )
    if variable.has_levels or table.profile(variable.name).kind != variable.kind:
        return variable
    found = numeric_variable(table, variable.name, variable.date_format)
    if found.unit and variable.unit and found.unit != variable.unit:
        raise DataError(
            f"{table.name}, column {quoted(variable.name)} is in {quoted(found.unit)}, but the "
            f"model was fitted on {quoted(variable.unit)}. Convert it first."
        )
    return replace(variable, unit=found.unit, date_format=found.date_format)
