"""Fit a linear model to a table, and report and test it."""

from lrcli.report.messages import progress_bar, show_notes
from lrcli.spec.fit import FitSpec

SPEC = FitSpec
COMMON = ("target", "features", "formula", "where", "se", "output", "plots", "format")
EXAMPLES = (
    "lrcli fit data/Housing.csv --scale minmax --alpha 0.01",
    "lrcli fit wages.csv -f 'log(wage) ~ sex*educ + exper + exper^2' --se hc3",
    "lrcli fit wages.csv -f 'wage ~ educ' -f 'wage ~ educ + job' --where 'age > 24'",
    "lrcli fit standards.csv -f 'signal ~ conc' --by analyte -o curves.json",
    "lrcli fit cars.csv -y mpg -x power --degree 1..10 --plots figures",
    "lrcli fit 'parts/*.csv.gz' -y price --missing impute --ridge auto -o m.json",
)


def run(spec: FitSpec, config: str | None) -> None:
    from lrcli.report.deliver import fit_and_save
    from lrcli.report.fits.one import Shown
    from lrcli.report.fits.whole import fit_report

    with progress_bar(spec.quiet) as progress:
        result = fit_and_save(spec, progress, config, prints=True)
    try:
        if spec.output != "-":
            fit_report(result, Shown(spec.details, spec.checks)).write("-", spec.format)
    finally:  # a warning matters even if the report's reader has gone
        show_notes(result.notes, spec.quiet)
