"""Predict with a saved model: one row out for each row in."""

import sys

from lrcli.errors import UsageError
from lrcli.io.output import check_outputs, writing
from lrcli.report.messages import progress_bar, show_notes
from lrcli.spec.commands import PredictSpec

SPEC = PredictSpec
EXAMPLES = (
    "lrcli predict model.json new.csv --interval prediction -o out.csv",
    "lrcli predict model.json --set area=5000 --set aircon=yes",
    "lrcli predict model.json --grid day=2025-01-01..2025-12-01:month",
    "lrcli predict curves.json unknowns.csv --solve conc",
    "lrcli fit a.csv -y price -o - | lrcli predict - b.csv --keep id",
)


def run(spec: PredictSpec, config: str | None) -> None:
    from lrcli.report.predictions import prediction_bytes
    from lrcli.results.model_file import load_models
    from lrcli.workflows.predict import Predictor

    if spec.model is None:
        raise UsageError("Give the MODEL that fit -o saved, and then the rows to predict.")
    if spec.model == "-" and "-" in spec.data:
        raise UsageError("Stdin can carry the model or the data, not both.")
    check_outputs([spec.output], [spec.model, *spec.data, config])
    to_stdout = spec.output == "-"
    on_terminal = to_stdout and sys.stdout.isatty()
    with progress_bar(spec.quiet or on_terminal) as progress:
        predictor = Predictor(load_models(spec.model), spec, progress=progress)
        format_name = spec.written_format or ("table" if on_terminal else "csv")
        with writing(spec.output) as stream:
            stream.writelines(prediction_bytes(predictor, format_name, to_stdout))
    show_notes(predictor.notes, spec.quiet)
