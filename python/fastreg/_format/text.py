"""Users' text in a terminal and in HTML: measured, wrapped and kept inert."""

import html
import re
import unicodedata
from collections.abc import Iterable

PROSE_WIDTH = 80

_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Spell out the characters that would move the cursor or reorder a line."""
    return _CONTROLS.sub(lambda match: ascii(match[0])[1:-1], text)


def escape(text: str) -> str:
    """Text for the content of an HTML element (not for an attribute)."""
    # MathJax does not match a delimiter that stands in an element of its own.
    return re.sub(r"[$\\]", r"<span>\g<0></span>", html.escape(printable(text)))


def width(text: str) -> int:
    """The terminal cells that `text` takes."""
    if text.isascii():
        return len(text)
    return sum(
        2 if unicodedata.east_asian_width(character) in "WF" else 1
        for character in text
        if unicodedata.category(character) not in ("Mn", "Me", "Cf")
    )


def pad(text: str, size: int, *, right: bool = False) -> str:
    gap = " " * (size - width(text))
    return gap + text if right else text + gap


def wrap(pieces: Iterable[str], first: str = "", rest: str = "") -> str:
    """Join pieces with spaces, breaking lines only between them. Lines start `first` or `rest`."""
    lines: list[str] = []
    for piece in map(printable, pieces):
        if lines and width(lines[-1]) + 1 + width(piece) <= PROSE_WIDTH:
            lines[-1] += " " + piece
        else:
            lines.append((rest if lines else first) + piece)
    return "\n".join(lines)
