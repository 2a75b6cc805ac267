"""One result, in whichever format was asked for."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from lrcli.report.document import Part, csv_bytes, json_bytes
from lrcli.report.markdown import markdown_bytes


@dataclass(frozen=True)
class Report:
    content: dict[str, Any]  # the JSON report
    records: Sequence[dict[str, Any]]  # its main table, for CSV
    parts: Callable[[], list[Part]]  # for people

    def formatted(self, name: str) -> bytes:
        if name == "json":
            return json_bytes(self.content)
        if name == "csv":
            return csv_bytes(self.records)
        if name == "markdown":
            return markdown_bytes(self.parts(), self.content["notes"])
        from lrcli.report.terminal import terminal_bytes

        return terminal_bytes(self.parts())
