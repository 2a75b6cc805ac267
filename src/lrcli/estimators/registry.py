"""Which estimators a Spec asks for."""

from lrcli import limits
from lrcli.core.penalties import Penalty
from lrcli.core.problem import Problem
from lrcli.core.scaling import ScaleRule
from lrcli.errors import UsageError
from lrcli.estimators.base import Estimator
from lrcli.estimators.least_squares import Exact, MinNorm
from lrcli.estimators.penalised import Penalised, penalties
from lrcli.spec.fit import FitSpec
from lrcli.spec.groups import Modelling


def scale_rule(spec: Modelling) -> ScaleRule:
    if spec.scale:
        return ScaleRule(spec.scale)
    return ScaleRule("standard" if spec.penalised or spec.bayes else "none", spares_bounded=True)


def estimators_for(spec: Modelling, problem: Problem | None = None) -> list[Estimator]:
    """One for each penalty to be tried."""
    scale, estimators = scale_rule(spec), []
    for label, penalty in penalties(spec, scale, problem):
        estimators.append(_estimator(spec, scale, label, penalty))
        if len(estimators) > limits.CANDIDATES:
            raise UsageError(
                f"These penalties are past the limit of {limits.CANDIDATES:,} candidates."
            )
    return estimators


def _estimator(spec: Modelling, scale: ScaleRule, label: str, penalty: Penalty) -> Estimator:
    """The rarer ones are loaded only if they are asked for."""
    match spec:
        case FitSpec(quantile=(share, *_)):
            from lrcli.estimators.quantile import Quantile

            return Quantile(scale, insists_on_folds=bool(spec.given("cv")), quantile=share)
        case FitSpec(loss="huber"):
            from lrcli.estimators.huber import Huber

            return Huber(scale, insists_on_folds=bool(spec.given("cv")))
        case Modelling(bayes=True):
            from lrcli.estimators.bayes import Bayes

            return Bayes(scale)
        case Modelling(select=str(search)):
            from lrcli.estimators.subsets import Subsets

            return Subsets(scale, search=search, criterion=spec.criterion)
    kind = Penalised if penalty else MinNorm if spec.min_norm else Exact
    return kind(scale, label, penalty)
