"""Users' text in LaTeX and in Markdown, where it must stay text."""

import re

from fastreg._format.text import printable

_LATEX = {
    **{sign: f"\\{sign}" for sign in "{}$&#_%"},
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "|": r"\textbar{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "`": r"\textasciigrave{}",
    '"': r"\texttt{\char34}",
}
_MARKDOWN = re.compile(
    r"[\\`*|~$#@]|(?<![^\W_])_|_(?![^\W_])|\[(?=.*\][(\[{])|\^(?=.*\^)|:(?=//)|(?<=www)\."
)


def latex(text: str) -> str:
    """It needs no package."""
    text = printable(text).translate(str.maketrans(_LATEX))
    text = re.sub("-(?=-)", "-{}", text)
    return "{}" * text.lstrip().startswith(("[", "*")) + text  # these would go with a row's \\


def markdown(text: str) -> str:
    """For a table's cell. Signs that cannot be markup where they stand are left alone."""
    text = _MARKDOWN.sub(r"\\\g<0>", printable(text))
    return re.sub("<(?! )", "&lt;", re.sub(r"&(?=\S)", "&amp;", text))
