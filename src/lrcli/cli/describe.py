"""Show how each column is read, what it holds, and whether fit would use it."""

from lrcli.io.output import check_outputs
from lrcli.report.messages import progress_bar, show_notes
from lrcli.spec.commands import DescribeSpec

SPEC = DescribeSpec
EXAMPLES = (
    "lrcli describe data/Housing.csv",
    "lrcli describe export.xlsx --where \"kind == 'standard'\" --format json",
)


def run(spec: DescribeSpec, config: str | None) -> None:
    from lrcli.report.describe_report import describe_report
    from lrcli.workflows.describe import describe

    check_outputs(["-"], [*spec.data, config])
    with progress_bar(spec.quiet) as progress:
        result = describe(spec, progress=progress)
    describe_report(result).write("-", spec.format)
    show_notes(result.notes, spec.quiet)
