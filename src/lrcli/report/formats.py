"""One result, in whichever format was asked for."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import Any

from lrcli.report.document import Part, json_bytes


@dataclass(frozen=True)
class Report:
    """Each form is made only if it is asked for."""

    content: Callable[[], dict[str, Any]]  # the JSON report
    csv: Callable[[], bytes]  # its main table
    parts: Callable[[], list[Part]]  # for people
    notes: Sequence[str]

    def formatted(self, name: str, to_stdout: bool = True) -> bytes:
        if name == "json":
            return json_bytes(self.content())
        if name == "csv":
            return self.csv()
        if name == "table":
            from lrcli.report.terminal import terminal_bytes

            return terminal_bytes(self.parts(), to_stdout)
        return import_module(f"lrcli.report.{name}").document_bytes(self.parts(), self.notes)
