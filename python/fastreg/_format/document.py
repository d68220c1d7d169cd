"""A summary is a title and blocks, each of which renders as text and as HTML.

    Summary(
        "Stepwise selection",
        Paragraph("Two of five predictors were kept."),
        Heading("Steps"),
        tabulate(steps, {"term": "Term", "pvalue": "p-value"}),
        Facts({"Observations": 50, "Criterion": "AIC"}),
        Notes(["The p-values do not allow for the selection."]),
    )

Give every block plain text: it does its own escaping and wrapping.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import Protocol

from fastreg._format.numbers import format_number
from fastreg._format.style import CSS
from fastreg._format.text import PROSE_WIDTH, escape, pad, printable, width, wrap


class Block(Protocol):
    def text(self) -> str: ...

    def html(self) -> str: ...


def _heading_html(words: str, kind: str, level: int) -> str:
    return f'<div class="fastreg-{kind}" role="heading" aria-level="{level}">{escape(words)}</div>'


@dataclass(frozen=True)
class Heading:
    words: str

    def text(self) -> str:
        return printable(self.words)

    def html(self) -> str:
        return _heading_html(self.words, "heading", 3)


@dataclass(frozen=True)
class Paragraph:
    words: str

    def text(self) -> str:
        return wrap(self.words.split(" "))

    def html(self) -> str:
        return f"<p>{escape(self.words)}</p>"


class Caption(Paragraph):
    """Small print directly under the block before it."""

    def html(self) -> str:
        return f'<p class="fastreg-caption">{escape(self.words)}</p>'


@dataclass(frozen=True)
class Equation:
    """Pieces such as "y = 2.2" and "+ 0.6 * x". Lines break only between them."""

    pieces: Sequence[str]

    def text(self) -> str:
        return wrap(self.pieces, "  ", "      ")

    def html(self) -> str:
        spans = " ".join(f"<span>{escape(piece)}</span>" for piece in self.pieces)
        return f'<div class="fastreg-equation">{spans}</div>'


@dataclass(frozen=True)
class Notes:
    """Bullet points."""

    sentences: Sequence[str]

    def text(self) -> str:
        return "\n".join(wrap(note.split(" "), "- ", "  ") for note in self.sentences)

    def html(self) -> str:
        return f"<ul>{''.join(f'<li>{escape(note)}</li>' for note in self.sentences)}</ul>"


class Facts:
    """Labelled values. Each mapping is a column, and the columns stand side by side."""

    def __init__(self, *groups: Mapping[str, str | float]) -> None:
        self._groups = [
            {
                printable(label): printable(v) if isinstance(v, str) else format_number(v)
                for label, v in group.items()
            }
            for group in groups
            if group
        ]

    def text(self) -> str:
        columns = []
        for group in self._groups:
            size = max(width(label) + width(value) for label, value in group.items()) + 2
            columns.append([pad(label, size - width(v)) + v for label, v in group.items()])
        sizes = [width(column[0]) + 6 for column in columns]
        if sum(sizes) - 6 > PROSE_WIDTH:
            return "\n\n".join(map("\n".join, columns))
        rows = zip_longest(*columns, fillvalue="")
        return "\n".join("".join(map(pad, row, sizes)).rstrip() for row in rows)

    def html(self) -> str:
        tables = ""
        for group in self._groups:
            rows = "".join(
                f'<tr><td>{escape(label)}</td><td class="fastreg-number">{escape(value)}</td></tr>'
                for label, value in group.items()
            )
            tables += f"<table><tbody>{rows}</tbody></table>"
        return f'<div class="fastreg-facts">{tables}</div>'


class Summary:
    """An analysis to read: it prints as text and renders as HTML in a notebook.

    >>> summary = fr.ols([1, 2, 3, 4, 5], [2, 4, 5, 4, 5]).summary()
    >>> "R-squared" in summary
    True
    """

    def __init__(self, title: str, *blocks: Block) -> None:
        self.title = title
        self.blocks = blocks

    def text(self) -> str:
        """The summary as it prints.

        >>> fr.ols([1, 2, 3], [2, 4, 5]).summary().text().splitlines()[0]
        'Ordinary least squares'
        """
        title = printable(self.title)
        parts = [f"{title}\n{'=' * min(width(title), PROSE_WIDTH)}"] if title else []
        follows_heading = False
        for block in self.blocks:
            if text := block.text():
                if parts:
                    parts.append("\n" if follows_heading or isinstance(block, Caption) else "\n\n")
                parts.append(text)
                follows_heading = isinstance(block, Heading)
        return "".join(parts)

    def html(self) -> str:
        """An HTML fragment without styles, for a page that has the `fastreg` classes.

        >>> "<table" in fr.ols([1, 2, 3], [2, 4, 5]).summary().html()
        True
        """
        title = _heading_html(self.title, "title", 2) if self.title else ""
        body = "\n".join(block.html() for block in self.blocks)
        classes = "fastreg tex2jax_ignore mathjax_ignore"
        return f'<div class="{classes}">{title}{body}</div>'

    def __repr__(self) -> str:
        return self.text()

    def _repr_html_(self) -> str:
        return f"<style>{CSS}</style>{self.html()}"

    def __contains__(self, words: str) -> bool:
        """Whether the text holds these words, wherever its lines happen to break."""
        return " ".join(words.split()) in " ".join(self.text().split())
