"""Drawing a report as one self-contained page, in which users' text stays text."""

import base64
import html
from collections.abc import Sequence

from lrcli.report.document import Facts, Grid, Part, Picture
from lrcli.text import visible

_STYLE = """
body { font: 16px/1.45 system-ui, sans-serif; color: #1a1a1a; background: white;
       max-width: 60rem; margin: 2rem auto; padding: 0 1rem }
h2 { font-size: 1.1rem; margin: 1.8rem 0 .4rem }
dl { display: grid; grid-template-columns: max-content 1fr; gap: .1rem 1rem }
dt { font-weight: 600 }
dd { margin: 0; overflow-wrap: anywhere; white-space: pre-wrap }
section { overflow-x: auto }
table { border-collapse: collapse; border-block: 2px solid; font-variant-numeric: tabular-nums }
th, td { padding: .15rem .7rem; text-align: right; white-space: nowrap }
thead { border-bottom: 1px solid }
.footer { border-top: 1px solid }
.text { text-align: left; white-space: normal }
.chosen { font-weight: 600 }
.stars { display: inline-block; width: 0 }
img { max-width: 100%; max-height: 36rem }
small { color: #555 }
"""


def escaped(text: str) -> str:
    return html.escape(visible(text.strip()))


def _cell(tag: str, text: str, is_text: bool) -> str:
    if is_text:
        return f'<{tag} class="text">{escaped(text)}</{tag}>'
    figure = text.strip().rstrip("*")
    stars = text.strip()[len(figure) :]
    hanging = f'<span class="stars">{stars}</span>' if stars else ""
    return f"<{tag}>{escaped(figure)}{hanging}</{tag}>"


def _grid(grid: Grid) -> str:
    def row(tag: str, cells: Sequence[str], at: int = -1) -> str:
        kind = {grid.rule_before: ' class="footer"', grid.highlight: ' class="chosen"'}.get(at, "")
        own = (_cell(tag, cell, column in grid.text_columns) for column, cell in enumerate(cells))
        return f"<tr{kind}>{''.join(own)}</tr>\n"

    headings, columns = zip(*grid.columns)
    body = "".join(row("td", cells, at) for at, cells in enumerate(zip(*columns)))
    title = f"<h2>{escaped(grid.title)}</h2>" if grid.title else ""
    note = f"<small>{escaped(grid.note)}</small>" if grid.note else ""
    return (
        f"<section>{title}\n<table>\n<thead>{row('th', headings)}</thead>\n"
        f"<tbody>\n{body}</tbody>\n</table>{note}</section>"
    )


def fragment(parts: Sequence[Part], notes: Sequence[str]) -> str:
    blocks = []
    for part in parts:
        if isinstance(part, str):
            blocks.append(f"<p>{escaped(part)}</p>")
        elif isinstance(part, Facts):
            pairs = (
                f"<dt>{escaped(name)}</dt><dd>{escaped(text)}</dd>\n" for name, text in part.pairs
            )
            blocks.append(f"<dl>\n{''.join(pairs)}</dl>")
        elif isinstance(part, Picture):
            title = escaped(part.title)
            data = base64.b64encode(part.png).decode()
            blocks.append(
                f'<h2>{title}</h2>\n<img alt="{title}" src="data:image/png;base64,{data}">'
            )
        else:
            blocks.append(_grid(part))
    if notes:
        items = "".join(f"<li>{escaped(note)}</li>\n" for note in notes)
        blocks.append(f"<h2>Notes</h2>\n<ul>\n{items}</ul>")
    return "\n".join(blocks)


def document_bytes(parts: Sequence[Part], notes: Sequence[str]) -> bytes:
    head = f'<meta charset="utf-8">\n<title>lrcli report</title>\n<style>{_STYLE}</style>'
    body = fragment(parts, notes)
    page = f'<html lang="en">\n<head>\n{head}\n</head>\n<body>\n{body}\n</body>\n</html>'
    return f"<!DOCTYPE html>\n{page}\n".encode()
