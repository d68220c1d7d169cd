"""A formula's text as tokens, and errors that point at their place in it."""

from __future__ import annotations

import math
import re
import unicodedata
from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import NamedTuple

from fastreg._errors import DataError

# Any character beyond ASCII can be part of a name: \w would leave out combining marks.
_LETTER = r"(?:[A-Za-z_]|[^\s\x00-\x7f])"
_NAME = re.compile(rf"(?:{_LETTER}|\.(?:{_LETTER}|\.))(?:{_LETTER}|[0-9.])*")
_TOKEN = re.compile(
    rf"""(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)
    |(?P<name>{_NAME.pattern}|`(?:[^`\\]|\\.)*`)
    |(?P<string>"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')
    |\*\*|%in%|[<>=!]=|\S""",
    re.VERBOSE | re.DOTALL,
)
_CONTEXT = 40
_SPACED = ("+", "-", "*", "<", "<=", ">", ">=", "==", "!=")


class Token(NamedTuple):
    kind: str
    """"name", "number", "string", "end", or the symbol itself, with "^" for both powers."""
    value: str
    """As written, less any quotes."""
    position: int


def tokenize(text: str, ready: Mapping[int, Token] = MappingProxyType({})) -> list[Token]:
    """The tokens of `text`, closed by one of kind "end". Those in `ready` are taken as they are."""
    tokens, end = [], 0
    while match := _TOKEN.search(text, end):
        value, position, end = match.group(), match.start(), match.end()
        if position in ready:
            tokens.append(ready[position])
            end = position + len(ready[position].value)
            continue
        kind = match.lastgroup or ("^" if value == "**" else value)
        if kind in ("`", '"', "'"):
            raise error_at(text, position, f"This {kind} is never closed.")
        if kind == "number" and math.isinf(float(value)):
            raise error_at(text, position, "This number is too large for float64.")
        if value[0] in "`\"'":
            value = re.sub(rf"\\([\\{value[0]}])", r"\1", value[1:-1])
        tokens.append(Token(kind, value, position))
    return [*tokens, Token("end", "", len(text.rstrip()))]


def error_at(text: str, position: int, message: str) -> DataError:
    """`message`, then the formula around `position` with a caret under it."""
    start, stop = max(position - _CONTEXT, 0), position + _CONTEXT
    before = ("..." if start else "") + text[start:position]
    line = before + text[position:stop] + ("..." if stop < len(text) else "")
    line = "".join(char if char.isprintable() else " " for char in line)
    indent = sum(
        0 if unicodedata.combining(char) else 1 + (unicodedata.east_asian_width(char) in "WF")
        for char in line[: len(before)]
    )
    return DataError(f"{message}\n  {line}\n  {' ' * indent}^")


def quoted(text: str, quote: str) -> str:
    return quote + text.replace("\\", "\\\\").replace(quote, "\\" + quote) + quote


def column_text(name: str) -> str:
    """A column's name as a formula must spell it."""
    return name if _NAME.fullmatch(name) else quoted(name, "`")


def arithmetic_text(tokens: Sequence[Token], power: str | None = None) -> str:
    """Arithmetic with R's spacing. `power` replaces the writer's choice of ^ or **."""
    pieces, previous = [], "("
    for kind, value, _ in tokens:
        if kind == "name":
            value = column_text(value)
        elif kind == "number":
            value = repr(float(value)).removesuffix(".0")
        elif kind == "^":
            value = power or value
        elif kind in _SPACED and previous in ("name", "number", ")"):
            value = f" {kind} "
        pieces.append(value)
        previous = kind
    return "".join(pieces)
