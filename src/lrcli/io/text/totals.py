"""Setting a file's closing totals rows apart from its data."""

import re
from collections.abc import Iterator

from lrcli.io.text.blocks import Block, Bytes, line_start, open_quote
from lrcli.io.text.records import Dialect, Record, records

TOTAL_LABEL = re.compile(
    r"(?i)(?:grand |sub-?)?totals?|total[et]|totaal|sum|summe|gesamt(?:summe)?|somme|suma"
    r"|итого|[合总][计計]"
)
# These name ordinary levels too, so they mark a summary only in a row with an empty cell.
_SUMMARY_LABEL = re.compile(r"(?i)(?:grand )?totals?\b.*|.* totals?|average|avg|mean|median")
_LONGEST_ENDING = 1 << 20
_MOST_CLOSING_LINES = 200


def with_totals_apart(blocks: Iterator[Block], dialect: Dialect, head: Bytes) -> Iterator[Block]:
    """The same records, with the closing totals rows, if any, in a block of their own."""
    held: list[Block] = []
    for block in blocks:
        # A block waits until one follows that does not look like the file's ending.
        may_end = sum(len(earlier.data) for earlier in held[1:]) < _LONGEST_ENDING
        if not (may_end and _is_ending(block.data, dialect)):
            yield from held
            held = []
        held.append(block)
    if not held:
        return
    data = held[0].data if len(held) == 1 else b"".join(block.data for block in held)
    start = _totals_start(data, dialect, head)
    body = Block.of(data[:start], held[0].first_line)
    if body.data:
        yield body
    if start < len(data):
        yield Block.of(data[start:], body.first_line + body.lines, is_totals=True)


def _last_record(data: Bytes, end: int, dialect: Dialect) -> tuple[int, Record] | None:
    """The last line before `end` that holds anything, and where it starts."""
    filler = b' \t\r\n"\x1a' + dialect.delimiter.encode()
    while end and data[end - 1] in filler:
        end -= 1
    if not end:
        return None
    start = line_start(data, end)
    line = bytes(data[start : start + 2 * (end - start) + 4096]).splitlines()[0]
    return start, next(records([line.decode(errors="replace")], dialect))


def _label(record: Record) -> str | None:
    """The word that marks a totals row."""
    cells = [cell.strip() for cell in record.cells]
    first = next(filter(None, cells), "")
    word = first.strip(" :*")
    is_summary = "" in cells[:-1] and _SUMMARY_LABEL.fullmatch(word)
    return first if TOTAL_LABEL.fullmatch(word) or is_summary else None


def _is_footnote(record: Record) -> bool:
    """Words in the first cell alone, such as a table's source."""
    first, *others = record.cells
    return bool(re.search(r"[^\W\d]{3}", first)) and not "".join(others).strip()


def _is_ending(data: Bytes, dialect: Dialect) -> bool:
    """Whether its first line could belong to a file's ending."""
    first = data[:4096].splitlines()[0].decode(errors="replace")
    record = next(records([first], dialect))
    return record.is_blank or record.is_remark or _is_footnote(record) or _label(record) is not None


def _totals_start(data: Bytes, dialect: Dialect, head: Bytes) -> int:
    totals = end = len(data)
    for _ in range(_MOST_CLOSING_LINES):
        if not (found := _last_record(data, end, dialect)):
            break
        end, record = found
        label = _label(record)
        if record.text.startswith(("# ", "```")) or (label is None and _is_footnote(record)):
            continue
        if label is None or open_quote(data, end, dialect) is not None:
            break
        # A word that also stands in other rows is a level.
        cell = rb'(?:^|[\r\n%s])[ "]*%s[ "]*[\r\n%s]' % tuple(
            re.escape(text.encode()) for text in (dialect.delimiter, label, dialect.delimiter)
        )
        if re.search(cell, data[:end]) or len(re.findall(cell, head)) > 1:
            break
        totals = end
    return totals
