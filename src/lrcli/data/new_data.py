"""Reading new data with the types that a model saved."""

from collections.abc import Iterable

from lrcli.data.dataset import Dataset
from lrcli.data.rows import RowRule, joint_rule
from lrcli.design.frame import Variable
from lrcli.errors import DataError
from lrcli.text import listed


def read_as_saved(
    dataset: Dataset,
    variables: Iterable[Variable],
    constants: Iterable[str] = (),
    by: tuple[str, ...] = (),
) -> None:
    """Have the dataset read these variables, each in the new table's own spelling."""
    variables = tuple(dict.fromkeys(variables))
    rule = joint_rule([RowRule(variables, by=by)])
    wanted = [
        *(variable.name for variable in variables if not variable.is_derived),
        *rule.labelled,
    ]
    names = dict.fromkeys(name for name in wanted if name not in constants)
    if absent := [name for name in names if name not in dataset.names]:
        others = f" The model also needs {listed(absent[1:], 12)}." if absent[1:] else ""
        raise DataError(dataset.names.absence(absent[0]) + others)
    for variable in variables:
        if not (variable.has_levels or variable.is_derived):
            dataset.columns.profile(variable.name)
    for name in rule.labelled:
        dataset.columns.consult_for_identities(name)
    dataset.rule = rule
