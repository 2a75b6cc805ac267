"""One result, in whichever format was asked for."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import Any

from lrcli.io.output import writing
from lrcli.report.document import Part, json_bytes


@dataclass(frozen=True)
class Report:
    """Each form is made only if it is asked for."""

    content: Callable[[], dict[str, Any]]  # the JSON report
    csv: Callable[[], Iterable[bytes]]  # its main table
    parts: Callable[[], list[Part]]  # for people
    notes: Sequence[str]

    def write(self, path: str, format_name: str) -> None:
        blocks = self.blocks(format_name, to_stdout=path == "-")
        with writing(path) as stream:
            stream.writelines(blocks)

    def blocks(self, name: str, to_stdout: bool) -> Iterable[bytes]:
        if name == "json":
            return [json_bytes(self.content())]
        if name == "csv":
            return self.csv()
        if name == "table":
            from lrcli.report.terminal import terminal_bytes

            return [terminal_bytes(self.parts(), to_stdout)]
        return [import_module(f"lrcli.report.{name}").document_bytes(self.parts(), self.notes)]
