"""Excel workbooks, read a sheet at a time by fastexcel."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import reduce
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastreg._errors import DataError
from fastreg._optional import require
from fastreg._sources.batch import Batch, Request
from fastreg._sources.files.cells import CellReader, Spelled, decimal_mark, is_note
from fastreg._sources.files.file import (
    HEADER_SEARCH_ROWS,
    File,
    Header,
    Part,
    checked_header,
    find_header,
)
from fastreg._sources.scan import Scan, option


class Workbook(File):
    def __init__(self, path: str, label: str, options: Scan, mentioned: Sequence[str]) -> None:
        self._path, self.label, self._options = path, label, options
        skip = options.skip or 0
        best: Header | None = None
        head: list[list[str]] = []
        with self._open() as book:
            for sheet in self._sheets(book.sheet_names):
                loaded = _load(book, sheet, "string")
                if options.sheet is None and loaded.visible != "visible":
                    continue
                text, errors = loaded.to_arrow_with_errors()
                rows = _rows(text.slice(min(skip, len(text)), HEADER_SEARCH_ROWS))
                header = find_header(rows, mentioned, options.skip is not None)
                if header and (best is None or header.matches > best.matches):
                    best, head = header, rows
                    self._sheet, self._text, self._errors = sheet, text, errors
                if best and best.matches == len(set(mentioned)):
                    break
        row = checked_header(best, head, label, skip)
        self._first_row = skip + row + 1
        super().__init__(f"{label}, sheet {self._sheet!r}", head[row], mentioned)

    def read(self, request: Request, spellings: Spelled) -> Iterator[Part]:
        positions, rows = self._positions(request), self._data_rows()
        if not len(rows):
            return
        if request.keep_gaps:
            rows = np.arange(self._first_row, rows[-1] + 1)

        def locate(row: int) -> str:
            return f"{self.label}, line {rows[row] + 1}"

        # As text, fastexcel rounds numbers to nine decimals; as floats, it parses text too.
        # Only the cells that it can read as booleans are stored as numbers.
        with self._open() as book:
            floats, booleans = (
                _load(book, self._sheet, kind).to_arrow().take(rows)
                for kind in ("float", "boolean")
            )
        text = self._text.take(rows)
        typed = [
            pc.if_else(pc.is_null(booleans[at]), text[at], None) for at in range(text.num_columns)
        ]
        mark = decimal_mark(pa.concat_arrays(typed))
        columns = {}
        for name, at in positions.items():
            self._refuse_error_cells(name, at)
            stored = pc.if_else(pc.is_valid(booleans[at]), floats[at], None)
            reader = CellReader(name, request, self._options, mark, spellings)
            columns[name] = reader.read(text[at], locate, stored)
        caption = self._caption_position(request)
        yield Part(Batch(columns, len(rows), locate), None if caption is None else text[caption])

    def _data_rows(self) -> Any:
        """The rows below the header, less empty ones and the notes at the end."""
        used = (pc.not_equal(pc.utf8_trim_whitespace(cells), "") for cells in self._text.columns)
        rows = np.flatnonzero(reduce(pc.or_kleene, used).fill_null(False))
        rows = rows[rows >= self._first_row]
        while len(rows) > 1 and is_note(*_rows(self._text.take(rows[[-1, 0]]))):
            rows = rows[:-1]
        return rows

    def _refuse_error_cells(self, name: str, position: int) -> None:
        accepted = {re.sub(r"\W", "", text).upper() for text in ("#N/A", *(self._options.na or ()))}
        for error in self._errors.errors if self._errors else ():
            row, column = error.position
            code = re.sub(r"\W", "", error.detail.rpartition("Error")[2]).upper()
            if column == position and row >= self._first_row and code not in accepted:
                value = {"DIV0": "#DIV/0!", "NAME": "#NAME?"}.get(code, f"#{code}!")
                raise DataError(
                    f"{self.label}, line {row + 1}: column {name} holds the error {value!r}. "
                    f"Correct it; if it means missing, use {option('na', value)}."
                )

    def _sheets(self, names: list[str]) -> list[str]:
        wanted = self._options.sheet
        if wanted is None:
            return names
        if isinstance(wanted, str) and wanted in names:
            return [wanted]
        if str(wanted).isdecimal() and int(wanted) < len(names):
            return [names[int(wanted)]]
        raise DataError(
            f"{self.label} has no sheet {wanted!r}. Its sheets are {', '.join(map(repr, names))}; "
            f"choose one as in {option('sheet', names[0])}."
        )

    @contextmanager
    def _open(self) -> Iterator[Any]:
        fastexcel = require("fastexcel", extra="files", purpose="Reading a workbook")
        try:
            with open(self._path, "rb") as file:  # given a path, fastexcel trusts its extension
                yield fastexcel.read_excel(file.read())
        except fastexcel.FastExcelError as error:
            cause = str(error).partition("\n")[0]
            raise DataError(f"{self.label} is not a readable xlsx workbook: {cause}") from error


def _load(book: Any, sheet: str, kind: str) -> Any:
    return book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes=kind)


def _rows(text: Any) -> list[list[str]]:
    columns = (cells.fill_null("").to_pylist() for cells in text.columns)
    return [list(row) for row in zip(*columns, strict=True)]
