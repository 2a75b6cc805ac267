"""Which estimators a Spec asks for."""

from collections.abc import Callable

from lrcli import limits
from lrcli.core.penalties import Penalty
from lrcli.core.problem import Problem
from lrcli.core.scaling import ScaleRule
from lrcli.errors import UsageError
from lrcli.estimators.base import Estimator
from lrcli.estimators.least_squares import Exact, MinNorm
from lrcli.estimators.penalised import Penalised, penalties
from lrcli.spec.groups import Modelling

# The first that applies is used.
_ESTIMATORS: dict[type[Estimator], Callable[[Modelling, Penalty], object]] = {
    Penalised: lambda spec, penalty: penalty,
    MinNorm: lambda spec, penalty: spec.min_norm,
    Exact: lambda spec, penalty: True,
}


def scale_rule(spec: Modelling) -> ScaleRule:
    return (
        ScaleRule(spec.scale)
        if spec.scale
        else ScaleRule("standard" if spec.penalised else "none", True)
    )


def estimators_for(spec: Modelling, problem: Problem | None = None) -> list[Estimator]:
    scale, estimators = scale_rule(spec), []
    for label, penalty in penalties(spec, scale, problem):
        kind = next(kind for kind, applies in _ESTIMATORS.items() if applies(spec, penalty))
        estimators.append(kind(scale, label, penalty))
        if len(estimators) > limits.CANDIDATES:
            raise UsageError(
                f"These penalties are past the limit of {limits.CANDIDATES:,} candidates."
            )
    return estimators
