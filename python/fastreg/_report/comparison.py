"""Fits side by side as a workbook. Stars and parentheses are formats, so figures stay numbers."""

from __future__ import annotations

import math
import re
from typing import BinaryIO

from fastreg._display.comparison import Cell, SideBySide
from fastreg._report.sheet import Sheet, Shown, new_book, width_for


def write(table: SideBySide, file: BinaryIO) -> None:
    columns = zip(table.head, *table.rows, strict=True)
    with new_book(file) as book:
        sheet = Sheet(book, "Comparison", [width_for(c.text for c in each) for each in columns])
        sheet.line([cell.text for cell in table.head], "header")
        for part in table.parts:
            sheet.table([[label.text, *map(_shown, cells)] for label, *cells in part])
        for sentence in table.notes:
            sheet.line([sentence])


def _shown(cell: Cell) -> Shown:
    if not math.isfinite(cell.value):
        return Shown(cell.text or None, "@")
    decimals = re.search(r"\.\d+", cell.text)
    pattern = "#,##0" if "," in cell.text else "0"
    pattern += "." + "0" * (len(decimals[0]) - 1) if decimals else ""
    pattern += "E+00" * ("e" in cell.text)
    return Shown(
        cell.value, f"({pattern})" if "(" in cell.text else pattern + r"\*" * len(cell.stars)
    )
