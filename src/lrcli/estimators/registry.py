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
from lrcli.spec.commands import FitSpec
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
        else ScaleRule("standard" if spec.penalised or spec.bayes else "none", True)
    )


def _other_estimator(spec: Modelling, scale: ScaleRule) -> Estimator | None:
    """Those that take no penalty. Each is loaded only if it is asked for."""
    insists = bool(spec.given("cv")) if isinstance(spec, FitSpec) else False
    if spec.bayes:
        from lrcli.estimators.bayes import Bayes

        return Bayes(scale)
    if spec.select:
        from lrcli.estimators.subsets import Subsets

        return Subsets(scale, search=spec.select, criterion=spec.criterion)
    if isinstance(spec, FitSpec) and spec.quantile:
        from lrcli.estimators.quantile import Quantile

        return Quantile(scale, insists_on_folds=insists, quantile=spec.quantile[0])
    if isinstance(spec, FitSpec) and spec.loss == "huber":
        from lrcli.estimators.huber import Huber

        return Huber(scale, insists_on_folds=insists)
    return None


def estimators_for(spec: Modelling, problem: Problem | None = None) -> list[Estimator]:
    scale, estimators = scale_rule(spec), []
    if other := _other_estimator(spec, scale):
        return [other]
    for label, penalty in penalties(spec, scale, problem):
        kind = next(kind for kind, applies in _ESTIMATORS.items() if applies(spec, penalty))
        estimators.append(kind(scale, label, penalty))
        if len(estimators) > limits.CANDIDATES:
            raise UsageError(
                f"These penalties are past the limit of {limits.CANDIDATES:,} candidates."
            )
    return estimators
