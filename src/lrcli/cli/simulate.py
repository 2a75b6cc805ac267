"""Draw rows from a known truth plus Gaussian noise, as CSV."""

import sys

from lrcli.io.output import check_outputs, writing
from lrcli.report.messages import progress_bar
from lrcli.spec.commands import SimulateSpec

SPEC = SimulateSpec
EXAMPLES = (
    "lrcli simulate --truth '4 + 6*x' --rows 10 --seed 1968 | lrcli fit -",
    "lrcli simulate --truth 'sin(2*pi*x)' --noise 0.1 --sampling grid -o wave.csv",
)


def run(spec: SimulateSpec, config: str | None) -> None:
    from lrcli.workflows.simulate import simulated_csv

    check_outputs([spec.output], [config])
    on_terminal = spec.output == "-" and sys.stdout.isatty()
    with progress_bar(spec.quiet or on_terminal) as progress, writing(spec.output) as stream:
        stream.writelines(simulated_csv(spec, progress))
