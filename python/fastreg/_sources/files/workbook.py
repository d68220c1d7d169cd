"""Excel workbooks, read a sheet at a time by fastexcel, and turned into text with no loss."""

from __future__ import annotations

import io
import re
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache, reduce
from typing import Any
from xml.etree import ElementTree

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastreg._errors import DataError
from fastreg._optional import require
from fastreg._sources.files import layout
from fastreg._sources.files.cells import SPELLINGS, Cells, Style, matches, without
from fastreg._sources.files.chunk import Chunk, File, Places
from fastreg._sources.files.paths import Entry
from fastreg._sources.scan import option

_ERRORS = {"NA": "#N/A", "Div0": "#DIV/0!", "Name": "#NAME?"}
_MERGED = rb'mergeCell ref="([A-Z]+)(\d+):[A-Z]+(\d+)"'
_NEVER_COMPUTED = (
    rb'<c r="([A-Z]+)(\d+)"(?![^>]*t="str")[^>]*><f[^<]*(?:</f>)?(?:<v ?/>|<v></v>)?</c>'
)


class Workbook(File):
    def __init__(self, entry: Entry, mentioned: Sequence[str]) -> None:
        self._entry, options, skip = entry, entry.options, entry.options.skip or 0
        with entry.open() as file:
            self._bytes = file.read()
        best, head = None, []
        with self._open() as book:
            for sheet in self._sheets(book.sheet_names):
                loaded = _load(book, sheet, "string")
                if options.sheet is None and loaded.visible != "visible":
                    continue
                text = _text_of(loaded)
                rows = _rows(text.slice(min(skip, len(text)), layout.HEADER_SEARCH_ROWS))
                header = layout.find_header(rows, mentioned, options)
                if header and (best is None or header.matches > best.matches):
                    best, head, self._sheet, self._text = header, rows, sheet, text
                    self._left = loaded.available_columns()[0].absolute_index
                if best and best.matches == len(set(mentioned)):
                    break
        first = layout.first_data_row(best, head, entry.label, options, bool(mentioned))
        assert best is not None
        self._first_row, self.header = skip + first, best.names
        self._place = f"{entry.label}, sheet {self._sheet!r}, line"
        if len(self.header) != (width := self._text.num_columns):
            raise DataError(f"{entry.label} has {width} columns; give as many names.")

    def read(self, positions: Mapping[str, int], keep_gaps: bool) -> Iterator[Chunk]:
        text, first = self._text, self._first_row
        used = reduce(np.logical_or, (matches(cells, r"(?s).*\S.*") for cells in text.columns))
        rows = first + np.flatnonzero(used[first:])[: self._entry.options.rows]
        while len(rows) > 1 and layout.is_note(*_rows(text.take(rows[[-1, 0]]))):
            rows = rows[:-1]
        if not len(rows):
            return
        rows = np.arange(first, rows[-1] + 1) if keep_gaps else rows
        origins, markup = {at: np.arange(len(text)) for at in positions.values()}, self._markup()
        for letters, line in re.findall(_NEVER_COMPUTED, markup):
            if (at := self._column(letters)) in origins and first < int(line) <= rows[-1] + 1:
                raise DataError(
                    f"{self._place} {int(line)}: column {self.header[at]} holds a formula with no "
                    "stored value. Open the workbook in a spreadsheet program, and save it."
                )
        for letters, top, end in re.findall(_MERGED, markup):  # each of its rows has its value
            if (at := self._column(letters)) in origins and int(top) > first:
                origins[at][int(top) : int(end)] = int(top) - 1
        with self._open() as book:
            typed = cache(lambda kind: _load(book, self._sheet, kind).to_arrow())
            columns = {n: self._cells(at, origins[at][rows], typed) for n, at in positions.items()}
        caption = layout.caption_position(self.header, list(origins))
        captions = None if caption is None else text[caption].take(rows)
        yield Chunk(columns, Places((self._place, rows + 1)), captions)

    def _cells(self, at: int, rows: Any, as_type: Any) -> Cells:
        """As text, fastexcel rounds fractions and makes dates of durations."""
        text, floats = self._text[at].take(rows), as_type("float")[at].take(rows)
        is_stored = as_type("boolean")[at].take(rows).is_valid()  # as floats, it parses text too
        typed = without(text, is_stored)
        is_whole = pc.equal(floats, pc.floor(floats))
        exact = without(floats, pc.or_(pc.invert(is_stored), is_whole)).cast(pa.string())
        if has_marks := matches(typed, r".*\d[.,]\d+").any():  # write stored fractions to suit them
            exact = pc.replace_substring_regex(exact, r"\.\d{3}$", r"\00")
        has_commas = (matches(typed, SPELLINGS[","]) & ~matches(typed, SPELLINGS["1,234"])).any()
        if (self._entry.options.decimal or ("," if has_commas else ".")) == ",":
            exact = pc.replace_substring(exact, ".", ",")
        if matches(text, r"(1899|190[04])-\d\d-\d\d \d\d:.*").any():
            spans = as_type("duration")[at].take(rows)
            days = np.asarray(spans.drop_null()) / np.timedelta64(1, "D")
            if len(days) and days.max() < (10_000 if days.min() < 1 else 366):  # no dates of 1900
                elapsed = [None if span is None else str(span) for span in spans.to_pylist()]
                text = pc.coalesce(pa.array(elapsed), text)
        text = pc.replace_substring_regex(pc.coalesce(exact, text), r"(-\d\d) 00:00:00$", r"\1")
        text = pc.replace_substring(text, "\r\n", "\n")
        return Cells(text, Style(None if has_marks else "."), self._entry.options)

    def _markup(self) -> bytes:
        """The sheet's XML, for what fastexcel gives as empty: merged cells, and bare formulas."""
        if b"xl/workbook.xml" not in self._bytes:
            return b""
        with zipfile.ZipFile(io.BytesIO(self._bytes)) as archive:
            book = ElementTree.fromstring(archive.read("xl/workbook.xml"))
            links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
            sheet = next(s for s in book.iterfind("{*}sheets/*") if s.get("name") == self._sheet)
            link = next(value for key, value in sheet.items() if key.endswith("}id"))
            target = next(each.attrib["Target"] for each in links if each.get("Id") == link)
            return archive.read(target[1:] if target.startswith("/") else f"xl/{target}")

    def _column(self, letters: bytes) -> int:
        number = reduce(lambda number, letter: 26 * number + letter - 64, letters, 0)
        return int(number - 1 - self._left)

    def _sheets(self, names: list[str]) -> list[str]:
        wanted = self._entry.options.sheet
        if wanted is None or wanted in names:
            return names if wanted is None else [str(wanted)]
        if str(wanted).isdecimal() and int(wanted) < len(names):
            return [names[int(wanted)]]
        raise DataError(
            f"{self._entry.label} has no sheet {wanted!r}. Its sheets are "
            f"{', '.join(map(repr, names))}; choose one as in {option('sheet', names[0])}."
        )

    @contextmanager
    def _open(self) -> Iterator[Any]:
        fastexcel = require("fastexcel", extra="files", purpose="Reading a workbook")
        try:
            yield fastexcel.read_excel(self._bytes)  # given a path, it trusts the extension
        except (fastexcel.FastExcelError, zipfile.BadZipFile) as error:
            cause = str(error).partition("\n")[0]
            raise DataError(f"{self._entry.label} is not a readable workbook: {cause}") from error


def _load(book: Any, sheet: str, kind: str) -> Any:
    return book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes=kind)


def _text_of(sheet: Any) -> Any:
    """With errors as a spreadsheet shows them, where fastexcel leaves the cell empty."""
    text, errors = sheet.to_arrow_with_errors()
    cells = cache(lambda column: text[column].to_pylist())
    found = errors.errors if errors else []
    for error in found:
        (row, column), code = error.position, re.sub(r"\W", "", error.detail.rpartition("Error")[2])
        cells(column)[row] = _ERRORS.get(code, f"#{code.upper()}!")
    for column in {error.position[1] for error in found}:
        text = text.set_column(column, str(column), pa.array(cells(column), pa.string()))
    return text


def _rows(text: Any) -> list[list[str]]:
    columns = (cells.fill_null("").to_pylist() for cells in text.columns)
    return [list(row) for row in zip(*columns, strict=True)]
