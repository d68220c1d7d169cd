"""CSV and its kin. The first lines show the layout; then pyarrow reads every row as text."""

from __future__ import annotations

import codecs
import os
import re
from collections.abc import Container, Iterator, Mapping, Sequence
from contextlib import closing
from functools import partial
from itertools import chain, islice
from typing import Any, TextIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from fastreg._errors import DataError
from fastreg._sources.files import layout, records
from fastreg._sources.files.cells import Cells, Style, matches
from fastreg._sources.files.chunk import Chunk, File, Places
from fastreg._sources.files.head import best_head, full_header, split_lines
from fastreg._sources.files.paths import Entry, open_text
from fastreg._sources.flow import work_ahead
from fastreg._sources.scan import option

BLOCK_BYTES = 1 << 23
_STAND_IN = "\x1f"  # for a separator of several bytes, which pyarrow does not take
_MOST_PARSERS, _MOST_NOTES = 4, 200  # each parser holds about 50 MB


class DelimitedFile(File):
    def __init__(self, entry: Entry, mentioned: Sequence[str]) -> None:
        self._entry, options = entry, entry.options
        above = options.skip or 0
        with open_text(entry) as file:
            lines = list(islice(file, above, above + layout.HEADER_SEARCH_ROWS))
            is_utf8 = file.encoding == "utf-8-sig" and (options.sep or "").isascii()
            self._is_plain = is_utf8 and file.newlines in ("\n", "\r\n")
        if "\0" in "".join(lines[:1]):
            raise DataError(
                f"{entry.label} is not a kind of file that can be read. If it is text, state its "
                f"encoding, as in {option('encoding', 'utf-16-le')}."
            )
        self._shown_sep, rows, ends, header = best_head(lines, mentioned, options)
        self._sep = self._shown_sep if self._shown_sep.isascii() else _STAND_IN
        first = layout.first_data_row(header, rows, entry.label, options, bool(mentioned))
        assert header is not None
        self._above, body = above + ends[first], lines[ends[first] :]
        rows = [row for row in rows[first:] if "".join(row).strip()][: options.rows]
        title = lines[ends[header.row]] if header.row >= 0 else ""
        # R quotes its rows' names, or else is mostly told to write tabs or spaces.
        is_like_r = "".join(body[:1]).startswith('"') or self._sep.isspace()
        may_name_rows = is_like_r and title[:1] not in ("", "#")
        self.header, self._has_spare = full_header(header.names, rows, may_name_rows)
        self._example = rows[0] if rows else self.header
        self._quotes = self._quoting(title, body)
        line_length = sum(map(len, body)) // max(len(body), 1) + 1
        self._scale = min(1 + line_length // 4096, 2)  # a wide file needs longer blocks
        self.expected_rows = None if entry.is_packed else os.path.getsize(entry.path) // line_length

    def _quoting(self, header: str, body: list[str]) -> str:
        if header.count('"') < 2 * sum(map(bool, self.header)):
            return "nothing"
        is_all = any(line.count('"') >= 2 * len(self.header) for line in body)
        return "everything" if is_all else "text"

    def read(self, positions: Mapping[str, int], keep_gaps: bool) -> Iterator[Chunk]:
        with open_text(self._entry) as file:
            parse = partial(self._parse, positions, keep_gaps)
            jobs = (partial(parse, *block) for block in self._blocks(file))
            first = list(islice(jobs, 2))
            if len(first) < 2:
                yield from (job() for job in first)
                return
            with closing(work_ahead(chain(first, jobs), _MOST_PARSERS // self._scale)) as chunks:
                yield from chunks

    def _pieces(self, file: Any) -> Iterator[bytes]:
        """Whole lines below the header, as UTF-8. What is that already is only checked."""
        file = file.buffer if self._is_plain else file
        if self._is_plain and self._entry.start.startswith(codecs.BOM_UTF8):
            file.read(len(codecs.BOM_UTF8))
        next(islice(file, self._above, self._above), None)
        can_seek = self._is_plain and not self._entry.is_packed
        while piece := records.whole_lines(file, self._scale * BLOCK_BYTES, can_seek):
            if not self._is_plain:
                yield piece.replace(self._shown_sep, self._sep).encode()
            elif (piece.isascii() or piece.decode()) and b"\r" in piece:
                yield piece.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
            else:
                yield piece

    def _blocks(self, file: TextIO) -> Iterator[tuple[bytes, int]]:
        """The table's records, and their first line."""
        entry, held, wanted = self._entry, b"", self._entry.options.rows
        pieces = self._pieces(file)
        for data, line in records.blocks(pieces, self._sep.encode(), entry.label, self._above + 1):
            if wanted:
                texts, _ = records.split(data)
                rows = np.flatnonzero(~self._are_empty(texts))[:wanted]
                if not (wanted := wanted - len(rows)):
                    data = data[: pc.sum(pc.binary_length(texts[: rows[-1] + 1])).as_py()]
            data, line = held + data, line - records.line_count(held)
            end = self._end_of_rows(data)
            if end:
                yield data[:end], line
            held = data[end:]  # notes, unless more rows follow
            if wanted == 0:
                while entry.is_packed and file.buffer.read(BLOCK_BYTES):
                    pass  # the checksum is at the end
                return

    def _end_of_rows(self, data: bytes) -> int:
        end, filler = len(data), b" \n" + self._sep.encode()
        for _ in range(_MOST_NOTES):
            start = records.record_start(data, max(end - 1, 0))
            if end and not (text := data[start:end]).strip(filler):
                last = len(data[:start].rstrip(filler))
                end = last and data.index(b"\n", last) + 1
            elif end and self._is_note(text.decode()):
                end = start
            else:
                break
        return end

    def _is_note(self, text: str) -> bool:
        is_footer = self._sep == " " and text.startswith("# ")  # as from np.savetxt
        rows, _ = split_lines([text], self._sep)
        return is_footer or any(layout.is_note(row, self._example) for row in rows)

    def _parse(
        self, positions: Mapping[str, int], keep_gaps: bool, data: bytes, line: int
    ) -> Chunk:
        caption = layout.caption_position(self.header, list(positions.values()))
        spare = len(self.header) - 1 if self._has_spare else None
        wanted = [str(at) for at in {*positions.values(), caption, spare} - {None}]
        prefix, lines, is_long = f"{self._entry.label}, line", None, len(data) > BLOCK_BYTES // 4
        floats = {str(at) for name, at in positions.items() if is_long and name in self.fractions}
        try:
            table = self._table(data, wanted, floats, [])
            has_breaks = b'"' in data and records.line_count(data) > len(table)
            lines = None if has_breaks or _has_empty_row(table) else range(line, line + len(table))
        except pa.ArrowInvalid:
            self.fractions = ()
        if lines is None:
            data, lines = self._without_empty_rows(data, line, keep_gaps)
            ragged: list[Any] = []
            try:
                table = self._table(data, wanted, (), ragged)
            except pa.ArrowInvalid:
                width, found, number, _ = ragged[0]
                raise self._ragged(f"{prefix} {lines[number - 1]}", found, width) from None
        if spare and len(surplus := np.flatnonzero(matches(table[str(spare)], r"(?s).*\S.*"))):
            raise self._ragged(f"{prefix} {lines[surplus[0]]}", spare + 1, spare)
        mark = "." if self._sep == "," else "," if _has_decimal_comma(data, self._sep) else None
        style = Style(mark, self._quotes)
        columns = {n: self._column(table[str(at)], style, is_long) for n, at in positions.items()}
        captions = None if caption is None else table[str(caption)]
        return Chunk(columns, Places((prefix, lines)), captions)

    def _column(self, text: Any, style: Style, is_long: bool) -> Any:
        if text.type == pa.float64():
            return text
        if self._sep != self._shown_sep:
            text = pc.replace_substring(text, self._sep, self._shown_sep)
        cells = Cells(text, style, self._entry.options)
        _ = is_long and cells.plain  # cast on this thread
        return cells

    def _without_empty_rows(self, data: bytes, line: int, keep_gaps: bool) -> tuple[bytes, Any]:
        """With each record's line. Gaps are rows of empty cells, and not mere empty lines."""
        texts, lines = records.split(data)
        is_empty, width = self._are_empty(texts), len(self.header)
        has_cells = width == 1 or np.asarray(pc.match_substring(texts, self._sep))
        kept = ~is_empty | (keep_gaps & has_cells)
        texts = pc.filter(pc.if_else(is_empty, self._sep * (width - 1) + "\n", texts), kept)
        size = pc.sum(pc.binary_length(texts), min_count=0).as_py()
        return texts.buffers()[2][:size] or b"\n", line + lines[kept]

    def _table(self, data: bytes, names: list[str], floats: Container[str], ragged: Any) -> Any:
        """A row of the wrong width is added to the list `ragged`, and raises."""
        drops_na = self._quotes != "nothing" and self._entry.options.na is None
        keys = list(map(str, range(len(self.header))))
        return pyarrow.csv.read_csv(
            pa.py_buffer(data),
            pyarrow.csv.ReadOptions(use_threads=False, block_size=len(data) + 1, column_names=keys),
            pyarrow.csv.ParseOptions(
                delimiter=self._sep,
                ignore_empty_lines=False,
                invalid_row_handler=lambda row: ragged.append(row) or "error",
            ),
            pyarrow.csv.ConvertOptions(
                check_utf8=False,
                column_types={n: pa.float64() if n in floats else pa.string() for n in names},
                include_columns=names,
                null_values=["", "NA"] if drops_na else [""],
                strings_can_be_null=True,
                quoted_strings_can_be_null=False,
            ),
        )

    def _are_empty(self, texts: Any) -> Any:
        return matches(texts, rf'[\s"\x{ord(self._sep):02x}]*')

    def _ragged(self, place: str, found: int, width: int) -> DataError:
        return DataError(
            f"{place} has {found} cells where the header has {width}. Correct the line, and quote "
            f"any cell that holds {self._shown_sep!r}. If notes or a second table start there, say "
            f"how many rows of data are above, with {option('rows')}. If the header is wrong, "
            "state skip, names or sep."
        )


def _has_decimal_comma(data: bytes, sep: str) -> bool:
    """In any column, in use or not: digits around a comma that cannot be grouping thousands."""
    fraction = r",(?<=\d,)(?:\d\d?|\d{4,}|(?:(?<=\b0,)|(?<=\d{4},)|(?<=\.\d{3},))\d{3})"
    return b"," in data and bool(re.search(f'{fraction}[" ]*[\n{re.escape(sep)}]'.encode(), data))


def _has_empty_row(table: Any) -> bool:
    """In the columns that were read; only its other cells can tell whether it is data."""
    if any(each.type == pa.float64() and not each.null_count for each in table.columns):
        return False
    is_empty = True
    for text in table.columns:
        is_text = text.type == pa.string()
        is_blank = pc.equal(pc.ascii_trim_whitespace(text), "") if is_text else pc.is_null(text)
        is_empty &= np.asarray(is_blank.fill_null(True))
        if not np.any(is_empty):
            return False
    return True
