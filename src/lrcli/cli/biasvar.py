"""Split each model's expected loss into noise, bias² and variance."""

from lrcli.errors import UsageError
from lrcli.io.output import check_outputs
from lrcli.report.messages import progress_bar, show_notes
from lrcli.spec.commands import BiasvarSpec

SPEC = BiasvarSpec
EXAMPLES = (
    "lrcli biasvar --truth 'sin(2*pi*x)' --noise 0.3 --degree 1,3,5 --plot bv.png",
    "lrcli biasvar --truth 'sin(2*pi*x)' --basis gaussian --ridge 0.001,0.1,10",
    "lrcli biasvar data/Housing.csv -y price -x lotsize --degree 1..5",
)


def run(spec: BiasvarSpec, config: str | None) -> None:
    from lrcli.report.biasvar_report import biasvar_report
    from lrcli.workflows.biasvar import biasvar

    if spec.plot == "-":
        raise UsageError("The report goes to stdout, so --plot needs a file.")
    check_outputs([spec.plot, "-"], [*spec.data, config])
    with progress_bar(spec.quiet) as progress:
        result = biasvar(spec, progress)
    if spec.plot:
        from lrcli.report.plots.tradeoff import save_biasvar

        save_biasvar(result, spec.plot)
    biasvar_report(result).write("-", spec.format)
    show_notes(result.notes, spec.quiet)
