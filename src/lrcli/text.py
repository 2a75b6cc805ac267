"""Small phrases for messages, and making users' text safe to show."""

import difflib
import re
from collections.abc import Iterable

_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def visible(text: str) -> str:
    """Spell out control characters, so that they cannot drive a terminal."""
    return _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], text)


def shortened(text: str, width: int) -> str:
    return text if len(text) <= width else text[: width - 1] + "…"


def quoted(text: str) -> str:
    return f"'{shortened(visible(text), 60)}'"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(items: Iterable[str], most: int | None = None) -> str:
    shown = [visible(item) for item in items]
    if most is not None and len(shown) > most:
        return f"{', '.join(shown[:most])} and {len(shown) - most:,} more"
    return ", ".join(shown)


def suggestion(word: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or else the choices."""
    by_folded = {name.casefold(): name for name in known}
    nearest = difflib.get_close_matches(word.casefold()[:100], by_folded, n=1)
    if nearest:
        return f"Did you mean {quoted(by_folded[nearest[0]])}?"
    return f"Choose from: {listed(by_folded.values(), 24)}."


def plain_number(value: float) -> str:
    """The shortest spelling that reads back as the same number."""
    return repr(float(value)).removesuffix(".0")
