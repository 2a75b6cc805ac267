"""The kinds of plot, and which models each one suits."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from lrcli.errors import UsageError
from lrcli.report.plots import basis, choosing, coefficients, descent, diagnostics, fits, surface
from lrcli.report.plots.canvas import Canvas
from lrcli.results.model import Model
from lrcli.spec.plot import PlotSpec
from lrcli.text import listed
from lrcli.workflows.plot_data import Subject, axis_variable, drawable


class Need(NamedTuple):
    description: str
    is_met: Callable[[Model], object]


_NUMERIC = Need("a numeric feature", lambda model: axis_variable(model.design))
_FEATURE = Need("a feature", lambda model: drawable(model.design))
_CANDIDATES = Need(
    "candidates (fit a list, as --degree 1..9 or --ridge auto, or --select)",
    lambda model: any(row.train_mse is not None for row in model.candidates),
)
_PATH = Need(
    "a list of penalties (fit with --lasso auto or --ridge auto)", lambda model: model.path
)
_RESIDUALS = Need(
    "a residual sd, which exact and quantile fits lack", lambda model: model.fit.residual_sd
)
_VARYING = Need("a term that varies", lambda model: model.deviations.any())
_DESCENT = Need(
    "a model that descent can fit (refit it with --solver gd, and no --lasso)",
    lambda model: model.landscape,
)
_TWO_TERMS = Need(
    "two coefficients or more", lambda model: model.landscape and len(model.landscape.columns) > 1
)


@dataclass(frozen=True)
class Kind:
    title: str
    draw: Callable[[Sequence[Subject], PlotSpec], Canvas]
    needs: tuple[Need, ...] = ()
    flags: tuple[str, ...] = ()
    reads_data: bool = False
    requires_data: bool = False
    is_routine: Callable[[Model], object] = lambda model: True  # whether fit --plots draws it

    def figure(self, subjects: Sequence[Subject], spec: PlotSpec) -> Canvas:
        return self.draw(subjects, spec.replaced(panels=spec.panels or differ_in_target(subjects)))

    def lacks(self, model: Model) -> str | None:
        return next((need.description for need in self.needs if not need.is_met(model)), None)


def differ_in_target(subjects: Sequence[Subject]) -> bool:
    """Such models cannot share an axis."""
    return len({subject.model.design.target for subject in subjects}) > 1


def _has_one_feature(model: Model) -> bool:
    return len(model.design.features) == 1


def _numeric_features(model: Model) -> int:
    return sum(variable.is_numeric for variable in drawable(model.design))


_RERUN = ("alpha", "init", "steps")
KINDS = {
    "fit": Kind(
        "The fit",
        fits.draw_fit,
        (_FEATURE,),
        ("truth", "along", "lines", "interval"),
        reads_data=True,
    ),
    "predictions": Kind(
        "Predicted against actual",
        diagnostics.draw_predictions,
        reads_data=True,
        requires_data=True,
    ),
    "residuals": Kind(
        "Residuals",
        diagnostics.draw_residuals,
        (_RESIDUALS,),
        ("along",),
        reads_data=True,
        requires_data=True,
    ),
    "coefficients": Kind(
        "Coefficients", coefficients.draw_coefficients, (_VARYING,), ("terms", "per")
    ),
    "surface": Kind(
        "The fit over two features",
        surface.draw_surface,
        (Need("two numeric features", lambda model: _numeric_features(model) > 1),),
        ("along",),
        reads_data=True,
        is_routine=lambda model: len(model.design.features) == 2,
    ),
    "validation": Kind("The candidates' errors", choosing.draw_validation, (_CANDIDATES,)),
    "path": Kind("Estimates against the penalty", choosing.draw_path, (_PATH,), ("per",)),
    "cost": Kind(
        "The cost of descent",
        descent.draw_cost,
        (_DESCENT,),
        _RERUN,
        reads_data=True,
        is_routine=lambda model: model.descent,
    ),
    "contour": Kind(
        "The path of descent",
        descent.draw_contour,
        (_DESCENT, _TWO_TERMS),
        (*_RERUN, "terms"),
        is_routine=lambda model: model.descent,
    ),
    "bowl": Kind(
        "The cost over one coefficient",
        descent.draw_bowl,
        (_DESCENT,),
        (*_RERUN, "terms"),
        is_routine=lambda model: model.descent and len(model.working) == 1,
    ),
    "steps": Kind(
        "The first steps",
        descent.draw_steps,
        (_DESCENT, _NUMERIC),
        (*_RERUN, "truth", "along"),
        reads_data=True,
        is_routine=lambda model: model.descent and _has_one_feature(model),
    ),
    "basis": Kind(
        "The basis",
        basis.draw_basis,
        (_NUMERIC,),
        ("along",),
        is_routine=lambda model: _has_one_feature(model) and len(model.working) > 2,
    ),
}


def check_kind(spec: PlotSpec, subjects: Sequence[Subject]) -> Kind:
    """The kind asked for, if it suits the flags and every model."""
    kind = KINDS[spec.kind]
    for flag in sorted(
        {flag for other in KINDS.values() for flag in other.flags} - set(kind.flags)
    ):
        if spec.given(flag):
            takers = listed(name for name, other in KINDS.items() if flag in other.flags)
            raise UsageError(
                f"--{flag} does not apply to --kind {spec.kind}. It goes with: {takers}."
            )
    for subject in subjects:
        if need := kind.lacks(subject.model):
            fitting = listed(
                name for name, other in KINDS.items() if not other.lacks(subject.model)
            )
            raise UsageError(
                f"--kind {spec.kind} needs {need}. These suit {subject.label}: {fitting}."
            )
    if (
        spec.interval != "none"
        and spec.given("interval")
        and not any(s.model.uncertainty and not s.model.effects for s in subjects)
    ):
        raise UsageError(
            "These models have no standard errors, or absorb effects, and so no band. Leave out "
            "--interval."
        )
    if spec.interval == "prediction" and any(s.model.method.quantile for s in subjects):
        raise UsageError("A quantile has no prediction band. Draw --quantile 0.025,0.975 instead.")
    if kind.requires_data and not spec.data:
        raise UsageError(
            f"--kind {spec.kind} draws rows, and a model holds none. Give --data FILE."
        )
    return kind


def routine_kinds(model: Model) -> list[str]:
    return [
        name for name, kind in KINDS.items() if not kind.lacks(model) and kind.is_routine(model)
    ]
