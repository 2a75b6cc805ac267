"""Small phrases for messages, and making users' text safe to show."""

import difflib
import re
import shlex
from collections.abc import Iterable

_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def visible(text: str) -> str:
    """Spell out control characters, so that they cannot drive a terminal."""
    return _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], text)


def shortened(text: str, width: int) -> str:
    return text if len(text) <= width else text[: width - 1] + "…"


def quoted(text: str) -> str:
    return f"'{shortened(visible(text), 60)}'"


def prefixed(label: str, text: str) -> str:
    return f"{label}: {text}" if label else text


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(items: Iterable[str], most: int | None = None) -> str:
    shown = [visible(item) for item in items]
    if most is not None and len(shown) > most:
        return f"{', '.join(shown[:most])} and {len(shown) - most:,} more"
    return ", ".join(shown)


def nearest(word: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, if one is near."""
    by_folded = {name.casefold(): name for name in known}
    found = difflib.get_close_matches(word.casefold()[:100], by_folded, n=1)
    return f"Did you mean {quoted(by_folded[found[0]])}?" if found else ""


def suggestion(word: str, known: Iterable[str]) -> str:
    """The nearest known name, or else the choices."""
    names = list(dict.fromkeys(known))
    return nearest(word, names) or f"Choose from: {listed(names, 24)}."


def flag_value(*items: str) -> str:
    """A list as a flag takes it, quoted for the shell."""
    return shlex.quote(",".join(f"`{item}`" if "," in item else item for item in items))


def plain_number(value: float) -> str:
    """The shortest spelling that reads back as the same number."""
    return repr(float(value)).removesuffix(".0")
