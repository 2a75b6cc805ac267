"""What the reader skipped or reinterpreted, gathered over a pass."""

from collections import Counter
from dataclasses import dataclass

from lrcli.design.frame import Frame
from lrcli.io.table import Table
from lrcli.notes import Notes
from lrcli.text import counted, listed


@dataclass
class ReadingLog:
    skipped: Counter[str]
    sources_by_note: dict[str, dict[str, None]]  # each note, and the files that it is about

    @staticmethod
    def of(block: Frame) -> "ReadingLog":
        return ReadingLog(block.skipped, {note: {block.source: None} for note in block.notes})

    def merge(self, later: "ReadingLog") -> "ReadingLog":
        self.skipped.update(later.skipped)
        for note, sources in later.sources_by_note.items():
            self.sources_by_note.setdefault(note, {}).update(sources)
        return self

    def add_to(self, notes: Notes, table: Table) -> None:
        for note, sources in self.sources_by_note.items():
            notes.add(note if len(sources) >= len(table.paths) else f"{listed(sources, 3)}: {note}")
        if self.skipped:
            notes.add(f"Skipped {listed(counted(n, kind) for kind, n in self.skipped.items())}.")
