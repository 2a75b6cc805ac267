"""Drawing a report as Markdown, in which users' text stays text."""

import re
from collections.abc import Iterable, Sequence

from lrcli.report.document import Facts, Grid, Part
from lrcli.text import visible

_MARKUP = re.compile(r"[\\`*\[\]<>|$~&#^]|(?<![^\W_])_|_(?![^\W_])|(?<=\w):(?=//)|(?<=www)\.")


def escaped(text: str) -> str:
    return _MARKUP.sub(lambda found: "\\" + found[0], visible(text.strip()))


def table_row(cells: Iterable[str]) -> str:
    return f"| {' | '.join(map(escaped, cells))} |\n"


def table_head(headings: Sequence[str], text_columns: frozenset[int]) -> str:
    rules = (":--" if at in text_columns else "--:" for at in range(len(headings)))
    return table_row(headings) + table_row(rules)


def document_bytes(parts: Sequence[Part], notes: Sequence[str]) -> bytes:
    blocks = []
    for part in parts:
        if isinstance(part, str):
            blocks.append(escaped(part) + "\n")
        elif isinstance(part, Facts):
            blocks.append(
                "".join(
                    (f"- **{name}:** " if name else "  ") + f"{escaped(value)}\n"
                    for name, value in part.pairs
                )
            )
        elif isinstance(part, Grid):
            headings, cells = zip(*part.columns)
            table = table_head(headings, part.text_columns) + "".join(map(table_row, zip(*cells)))
            blocks.append(f"## {escaped(part.title)}\n\n{table}" if part.title else table)
            blocks += [escaped(part.note) + "\n"] if part.note else []
    if notes:
        blocks.append("## Notes\n\n" + "".join(f"- {escaped(note)}\n" for note in notes))
    return "\n".join(blocks).encode()
