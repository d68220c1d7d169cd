"""The full-width signs of a Chinese or Japanese keyboard, which column names hold as well."""

from __future__ import annotations

import re
from collections.abc import Collection

from fastreg._formula.tokens import tokenize

_ASCII = dict(zip("～〜＋（）：，－＊／＾＝｜＜＞！", "~~+():,-*/^=|<>!", strict=True))
_SIGNS = "".join(_ASCII)
_LETTER = rf"(?:[A-Za-z0-9_.]|[^\s\x00-\x7f{_SIGNS}“”])"
_PIECE = re.compile(
    rf"""`(?:[^`\\]|\\.)*`|"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|~
    |(?P<string>“[^“”"\\]*”)
    |(?P<word>{_LETTER}+)(?P<unit>(?:（[^（）\s]*）)*)
    |(?P<sign>[{_SIGNS}])""",
    re.VERBOSE | re.DOTALL,
)
_WITHIN_A_NAME = re.compile(rf"(?<={_LETTER}|）)[^＋（）]{_LETTER}")


def with_backticks(formula: str, functions: Collection[str]) -> str:
    """Canonical text, with the names quoted whose signs could be read as operators."""
    pieces, end = [], 0
    for kind, name, at in () if formula.isascii() else tokenize(formula):
        alone = f"y ~ {name}"
        if kind == "name" and formula[at] != "`" and with_ascii_signs(alone, functions) != alone:
            pieces += [formula[end:at], f"`{name}`"]
            end = at + len(name)
    return "".join([*pieces, formula[end:]])


def with_ascii_signs(text: str, functions: Collection[str]) -> str:
    """Text of the same length. Brackets after a name, as in 收入（万元）, are a part of it.

    So is a sign between letters, as in 其中：食品, unless other signs are full-width too.
    """
    if text.isascii():
        return text
    changes: dict[int, str] = {}
    has_tilde, position = False, 0
    while piece := _PIECE.search(text, position):
        position = piece.end("word" if piece["word"] in functions else 0)
        has_tilde = has_tilde or piece[0] == "~"
        if piece["string"]:
            changes[piece.start()] = changes[piece.end() - 1] = '"'
        elif piece["sign"]:
            changes[piece.start()] = _ASCII[piece["sign"]]
    if has_tilde and all(_WITHIN_A_NAME.match(text, at) for at in changes):
        return text
    return "".join(changes.get(at, char) for at, char in enumerate(text))
