"""A workbook's sheets, in which users' text stays text."""

from __future__ import annotations

import math
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, BinaryIO, NamedTuple

import xlsxwriter

from fastreg._format.numbers import format_number
from fastreg._format.table import Table
from fastreg._format.text import printable, width

_LINE_POINTS = 15
_STYLES: dict[str, dict[str, Any]] = {
    "plain": {},
    "header": {"italic": True, "align": "center", "top": 2, "bottom": 1},
    "banner": {"italic": True, "align": "center_across", "top": 2, "bottom": 1},
    "last": {"bottom": 2},
    "prose": {"text_wrap": True, "valign": "top"},
}


class Shown(NamedTuple):
    """A centred cell, with one of Excel's number formats."""

    value: Any
    pattern: str


@contextmanager
def new_book(file: BinaryIO) -> Iterator[Any]:
    with (
        tempfile.TemporaryDirectory() as scratch,
        xlsxwriter.Workbook(file, {"constant_memory": True, "tmpdir": scratch}) as book,
    ):
        yield book


class Sheet:
    """Written from the top down, as XlsxWriter's constant memory needs."""

    def __init__(self, book: Any, name: str, widths: Sequence[float]) -> None:
        self.row, self._sheet = 0, book.add_worksheet(name)
        self._book, self._looks = book, dict[tuple[str, str], Any]()
        self._sheet.set_landscape()
        self._sheet.fit_to_pages(1, 0)
        self._last_width = widths[-1]
        for column, size in enumerate(widths):
            self._sheet.set_column(column, column, size)

    def line(self, cells: Iterable[Any], style: str = "plain", *, skip: int = 0) -> None:
        self.row += skip
        sheet, row, usual = self._sheet, self.row, self._look(style, "")
        for column, cell in enumerate(cells):
            look = usual
            if isinstance(cell, Shown):
                cell, look = cell.value, self._look(style, cell.pattern)
            if cell is None:
                sheet.write_blank(row, column, None, look)
            elif not isinstance(cell, str) and math.isfinite(cell):
                sheet.write_number(row, column, cell, look)
            elif not isinstance(cell, str):
                sheet.write_string(row, column, format_number(cell), look)
            elif (text := printable(cell)).startswith("<r>"):  # XlsxWriter takes it for XML
                sheet.write_rich_string(row, column, "<", "r", text[2:], look)
            else:
                sheet.write_string(row, column, text, look)
        self.row += 1

    def _look(self, style: str, pattern: str) -> Any:
        if (style, pattern) not in self._looks:
            own = {"num_format": pattern, "align": "center"} if pattern else {}
            self._looks[style, pattern] = self._book.add_format(_STYLES[style] | own)
        return self._looks[style, pattern]

    def chart(self, row: int, column: int, chart: Any) -> None:
        self._sheet.insert_chart(row, column, chart)

    def prose(self, *cells: str) -> None:
        """The last cell wraps, in a row that LibreOffice would not make tall enough by itself."""
        lines = math.ceil(1.1 * width(cells[-1]) / self._last_width)
        self._sheet.set_row(self.row, _LINE_POINTS * lines)
        self.line(cells, "prose")

    def table(self, rows: Sequence[Sequence[Any]]) -> None:
        for number, cells in enumerate(rows, 1):
            self.line(cells, "last" if number == len(rows) else "plain")

    def titled(self, tables: Iterable[Table]) -> None:
        for table in tables:
            self.line([table.title], skip=self.row > 0)
            self.line(table.columns, "header")
            self.table(list(zip(*(table[name].tolist() for name in table), strict=True)))


def width_for(texts: Iterable[str]) -> int:
    return min(max([16, *map(width, texts)]) + 3, 50)
