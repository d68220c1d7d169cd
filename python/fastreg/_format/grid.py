"""Cells that are already text, laid out in aligned columns."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from fastreg._format.text import escape, pad, printable, width

_TABLE_WIDTH = 100
_NARROWEST_TEXT = 20
_GAP = "  "


@dataclass(frozen=True)
class Column:
    """`stars` hang to the right of the cells, so that the digits still line up."""

    header: str
    cells: Sequence[str]
    numeric: bool = True
    stars: Sequence[str] = ()

    def html_cells(self) -> list[str]:
        """The header and the cells, as elements."""
        header, *cells = self.texts(escape, '<span class="fastreg-stars">{}</span>')
        kind = ' class="fastreg-number"' if self.numeric else ""
        return [f"<th{kind}>{header}</th>", *(f"<td{kind}>{cell}</td>" for cell in cells)]

    def texts(self, clean: Callable[[str], str], template: str) -> list[str]:
        """The header and the cells, each followed by its stars in `template`."""
        cells = [clean(cell) for cell in (self.header, *self.cells)]
        if not any(self.stars):
            return cells
        return [cell + template.format(s) for cell, s in zip(cells, ("", *self.stars), strict=True)]


@dataclass(frozen=True)
class Grid:
    """Columns of equal length. Numbers line up on the right and text on the left."""

    columns: Sequence[Column]
    rules: Sequence[int] = ()
    """The rows that have a line above them."""

    def text(self) -> str:
        """The columns side by side, or in several panels that each repeat the first."""
        if not self.columns:
            return ""
        columns = [_TextColumn(column) for column in self.columns]
        # The widest column of text gets only the room that the others leave.
        if texts := [column for column in columns if not column.numeric]:
            widest = max(texts, key=lambda column: column.size)
            widest.narrow(max(widest.size + _TABLE_WIDTH - _total_width(columns), _NARROWEST_TEXT))
        return "\n\n".join("\n".join(_lines(panel, self.rules)) for panel in _panels(columns))

    def html(self) -> str:
        cells = zip(*(column.html_cells() for column in self.columns), strict=True)
        ruled = dict.fromkeys(self.rules, ' class="fastreg-rule"')
        rows = [f"<tr{ruled.get(i, '')}>{''.join(row)}</tr>\n" for i, row in enumerate(cells, -1)]
        head, body = "".join(rows[:1]), "".join(rows[1:])
        return (
            '<div class="fastreg-scroll">'
            f"<table><thead>{head}</thead><tbody>{body}</tbody></table></div>"
        )


class _TextColumn:
    """A column and the width that it is given in a terminal."""

    def __init__(self, column: Column) -> None:
        self.numeric = column.numeric
        self.cells = column.texts(printable, "{:3}")
        self.size = max(map(width, self.cells))

    def narrow(self, room: int) -> None:
        self.size = max((size for size in map(width, self.cells) if size <= room), default=room)


def _total_width(columns: Sequence[_TextColumn]) -> int:
    return sum(column.size + len(_GAP) for column in columns) - len(_GAP)


def _panels(columns: Sequence[_TextColumn]) -> list[list[_TextColumn]]:
    panels = [[columns[0]]]
    for column in columns[1:]:
        if len(panels[-1]) > 1 and _total_width([*panels[-1], column]) > _TABLE_WIDTH:
            panels.append([columns[0]])
        panels[-1].append(column)
    return panels


def _lines(panel: Sequence[_TextColumn], rules: Sequence[int]) -> Iterator[str]:
    for row in range(len(panel[0].cells)):
        line, indent = "", 0
        for column in panel:
            # After a cell that overflows its column, the row goes on underneath.
            if width(line) > indent:
                yield line.rstrip()
                line = " " * indent
            line += pad(column.cells[row], column.size, right=column.numeric) + _GAP
            indent += column.size + len(_GAP)
        yield line.rstrip()
        if row == 0 or row in rules:
            yield "-" * _total_width(panel)
