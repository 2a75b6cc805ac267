"""Cutting a formula into tokens, and pointing at the one that is wrong."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from lrcli import limits
from lrcli.errors import UsageError
from lrcli.text import quoted, visible

_TOKEN = re.compile(
    r"""(?P<day>[0-9]{4}-[0-9]{2}-[0-9]{2}(?:T[0-9]{2}:[0-9]{2}(?::[0-9]{2})?)?(?![\w.]))
      | (?P<text>(?<!\w)(?:"(?:[^"]|"")*"|'(?:[^']|'')*'))
      | (?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?(?![\w.]))
      | (?P<name>\w[\w.]*)
      | (?P<quoted>`(?:[^`]|``)+`)
      | (?P<symbol>\*\*|[=!<>]=|&&|\|\||%in%|\S)""",
    re.VERBOSE,
)


class Token(NamedTuple):
    kind: str
    text: str
    start: int


class Tokens:
    """A cursor over the tokens of one text."""

    def __init__(self, text: str) -> None:
        self.text = text
        self._tokens = [
            Token(found.lastgroup or "", "^" if found[0] == "**" else found[0], found.start())
            for found in _TOKEN.finditer(text)
        ]
        self._tokens.append(Token("end", "", len(text.rstrip())))
        self.index = 0
        self._depth = 0

    def peek(self, ahead: int = 0) -> Token:
        return self._tokens[min(self.index + ahead, len(self._tokens) - 1)]

    def take(self) -> Token:
        token = self.peek()
        self.index += 1
        return token

    def accept(self, *symbols: str) -> str | None:
        return self.take().text if self.peek().text in symbols else None

    def expect(self, symbol: str) -> None:
        """Take this symbol; the empty one is the end of the text."""
        if self.accept(symbol) is None:
            raise self.unexpected(quoted(symbol) if symbol else "an operator")

    def unexpected(self, wanted: str) -> UsageError:
        token = self.peek()
        if token.text in ("`", '"', "'"):
            mark = "backtick" if token.text == "`" else "quote"
            return self.error(f"This {mark} never closes.", token)
        if token.text == "=":
            return self.error("To compare, write ==.", token)
        if token.text == "%" and self.peek(1).text[:1] in tuple("%0123456789"):
            return self.error("There is no modulo. For x % 2, write x - 2*floor(x/2).", token)
        if token.text in ("%", "$", "€"):
            return self.error("Write the number without its unit: 5% is 5.", token)
        found = "the end" if token.kind == "end" else quoted(token.text)
        return self.error(f"Expected {wanted}, but found {found}.", token)

    def error(self, message: str, token: Token) -> UsageError:
        before = visible(self.text[max(token.start - 40, 0) : token.start])
        after = visible(self.text[token.start : token.start + 30])
        marks = "^" * min(max(len(token.text), 1), 30)
        return UsageError(f"{message}\n  {before}{after}\n  {' ' * len(before)}{marks}")

    @contextmanager
    def nested(self) -> Iterator[None]:
        if self._depth >= limits.FORMULA_DEPTH:
            message = f"This is nested past the limit of {limits.FORMULA_DEPTH} levels."
            raise self.error(message, self.peek())
        self._depth += 1
        try:
            yield
        finally:
            self._depth -= 1
