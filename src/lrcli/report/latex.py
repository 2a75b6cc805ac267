"""Drawing a report as LaTeX tables to \\input, in which users' text stays text."""

import re
import unicodedata
from collections.abc import Sequence

from lrcli.report.document import GAP, Facts, Grid, Part, column_groups
from lrcli.text import visible

_WORDS = {
    "\\": "backslash",
    "^": "asciicircum",
    "~": "asciitilde",
    "<": "less",
    ">": "greater",
    "|": "bar",
}
_MATHS = {
    "²": "^2",
    "·": r"\cdot",
    "³": "^3",
    "†": r"\dagger",
    "±": r"\pm",
    "×": r"\times",
    "−": "-",
    "µ": r"\mu",
}
_MATHS |= {"≤": r"\le", "≥": r"\ge", "≈": r"\approx", "→": r"\to", "∞": r"\infty", "√": r"\surd"}
_MATHS |= {chr(0x2080 + digit): f"_{digit}" for digit in range(10)}
_ESCAPES = (
    {mark: "\\" + mark for mark in "#$%&_{}"}
    | {mark: rf"\text{word}{{}}" for mark, word in _WORDS.items()}
    | {mark: f"${maths}$" for mark, maths in _MATHS.items()}
    # After \\, a bracket or a star would be its option; and some pairs would be ligatures.
    | {mark: f"{{{mark}}}" for mark in "[]*"}
    | {
        "`": r"\textasciigrave{}",
        "'": r"\textquotesingle{}",
        '"': r"\texttt{\char34}",
        "…": r"\dots{}",
    }
)
_CAPITALS = "ΓΔΘΛΞΠΣΥΦΨΩ"  # the others look Latin, and have no command
_FIGURE = re.compile(r"(\(?)([<>]?-?[\d.,]+)(?:e([-+]\d+))?(\)?)(\**)")
_LINE, _SMALL_LINE, _WRAPPED = 68, 76, 22  # letters: across an article's page, and of a long name
_BREAKS = re.compile(r"(?<=[:=_])")


def escaped(text: str) -> str:
    letters = (_ESCAPES.get(letter) or _greek(letter) or letter for letter in visible(text.strip()))
    return re.sub("-(?=-)", "-{}", "".join(letters))


def _greek(letter: str) -> str | None:
    """pdfLaTeX knows Greek only as mathematics."""
    found = re.fullmatch(r"GREEK (SMALL|CAPITAL) LETTER (\w+)", unicodedata.name(letter, ""))
    if not found or found[2] == "OMICRON":
        return None
    name = found[2].replace("LAMDA", "LAMBDA")
    if found[1] == "SMALL":
        return f"$\\{name.lower()}$"
    return f"$\\{name.title()}$" if letter in _CAPITALS else None


def _figure(cell: str) -> str:
    """With a true minus, a power of ten, and stars that hang to the right."""
    if not (found := _FIGURE.fullmatch(cell.strip())):
        return escaped(cell)
    opening, digits, exponent, closing, stars = found.groups("")
    power = rf"\times10^{{{int(exponent)}}}" if exponent else ""
    hanging = rf"\rlap{{$^{{{stars}}}$}}" if stars else ""
    return f"${opening}{digits.replace(',', '{,}')}{power}{closing}${hanging}"


def _tabular(alignments: str, lines: Sequence[str]) -> str:
    return "\n".join([rf"\noindent\begin{{tabular}}{{{alignments}}}", *lines, r"\end{tabular}"])


def _grid(grid: Grid) -> str:
    """One that would pass the margin is set smaller, then has its names wrapped, then is split."""
    widths = [max(len(cell.strip()) for cell in (name, *cells)) for name, cells in grid.columns]
    is_small = sum(widths) + 3 * len(widths) > _LINE
    if sum(widths) + GAP * len(widths) > _SMALL_LINE:
        widths = [
            min(own, _WRAPPED) if at in grid.text_columns else own for at, own in enumerate(widths)
        ]
    pieces = column_groups(widths, _SMALL_LINE, grid.named_by, None)
    shrinks = grid.stays_whole and len(pieces) > 1
    pieces = [list(range(len(widths)))] if shrinks else pieces
    tables = "\n\n\\smallskip\n".join(
        _piece(grid, {at: widths[at] for at in own}) for own in pieces
    )
    if shrinks:
        tables = f"\\noindent\\resizebox{{\\linewidth}}{{!}}{{%\n{tables}}}"
    if is_small:
        tables = f"{{\\footnotesize\\setlength{{\\tabcolsep}}{{4pt}}%\n{tables}\\par}}"
    note = (
        f"\n\n\\smallskip\\noindent{{\\footnotesize {escaped(grid.note)}\\par}}"
        if grid.note
        else ""
    )
    return f"% {visible(grid.title)}\n{tables}{note}"


def _piece(grid: Grid, widths: dict[int, int]) -> str:
    alignments, columns = "", list[list[str]]()
    for at, width in widths.items():
        heading, cells = grid.columns[at]
        own = [escaped(heading), *map(escaped if at in grid.text_columns else _figure, cells)]
        if at in grid.text_columns and max(map(len, cells), default=0) > width:
            alignments += f"p{{{width / 2:g}em}}"
            own = [
                (r"\raggedright " if len(columns) + 1 < len(widths) else "")
                + _BREAKS.sub(r"\\allowbreak{}", cell)
                for cell in own
            ]
        else:
            alignments += "l" if at in grid.text_columns else "r"
        if stars := max(
            (len(cell.strip()) - len(cell.strip().rstrip("*")) for cell in cells), default=0
        ):
            alignments += rf"@{{\hspace{{{0.6 + 0.4 * stars:g}em}}}}"  # they hang into this
        columns.append(own)
    head, *body = (" & ".join(cells) + r" \\" for cells in zip(*columns))
    if grid.rule_before is not None:
        body.insert(grid.rule_before, r"\midrule")
    return _tabular(alignments, [r"\toprule", head, r"\midrule", *body, r"\bottomrule"])


def document_bytes(parts: Sequence[Part], notes: Sequence[str]) -> bytes:
    blocks = []
    for part in parts:
        if isinstance(part, str):
            blocks.append(rf"\noindent {escaped(part)}")
        elif isinstance(part, Facts):
            lines = [rf"{escaped(name)} & {escaped(value)} \\" for name, value in part.pairs]
            room = min(0.78, 0.95 - max(len(name) for name, _ in part.pairs) / _LINE)
            blocks.append(_tabular(rf"@{{}}lp{{{room:.2f}\linewidth}}@{{}}", lines))
        elif isinstance(part, Grid):
            blocks.append(_grid(part))
    remarks = "".join(f"% {visible(note)}\n" for note in notes)
    body = "\n\n\\medskip\n".join(blocks)
    packages = "booktabs,graphicx" if r"\resizebox" in body else "booktabs"
    return f"% Needs \\usepackage{{{packages}}}.\n{body}\n{remarks}".encode()
