"""report: saved models as a result, with the tests that need no rows."""

from collections.abc import Sequence

from lrcli.results.fits import FitResult, FittedGroups, FittedModel
from lrcli.results.groups import Saved
from lrcli.results.model import Model
from lrcli.results.model_file import load_labelled
from lrcli.spec.commands import ReportSpec
from lrcli.spec.fit import Testing
from lrcli.workflows.fitting.testing import concluded


def report(spec: ReportSpec) -> FitResult:
    return result_of(load_labelled(spec.model), spec)


def result_of(models: Sequence[Saved], spec: Testing) -> FitResult:
    fits = [FittedModel(m) if isinstance(m, Model) else FittedGroups(m) for m in models]
    return concluded(fits, spec, compares=not spec.given("bare"))
