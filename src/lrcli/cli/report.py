"""Print saved models, side by side if several, and test them."""

from lrcli.io.output import check_outputs
from lrcli.report.messages import show_notes
from lrcli.spec.commands import ReportSpec

SPEC = ReportSpec
EXAMPLES = (
    "lrcli report short.json long.json -o table.tex",
    "lrcli report models.json --bare --terms 'educ,exper*' --digits 3 -o table.tex",
    "lrcli report model.json --anova --hypothesis 'educ = 2*exper'",
)


def run(spec: ReportSpec, config: str | None) -> None:
    from lrcli.report.fits.one import Shown
    from lrcli.report.fits.whole import fit_report
    from lrcli.workflows.report import report

    check_outputs([spec.output], [*spec.model, config])
    result = report(spec)
    fit_report(result, Shown(spec.details, table=spec)).write(spec.output, spec.written_format)
    show_notes(result.notes, spec.quiet)
