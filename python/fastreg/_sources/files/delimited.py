"""CSV and TSV files.

The first rows are read cell by cell, which settles what each column holds. DuckDB streams the
rest. It stops at anything irregular without saying enough about it, so from there on the rows
are read cell by cell again, to be accepted or refused with their line.
"""

from __future__ import annotations

import glob
import os
from collections.abc import Callable, Container, Generator, Iterator, Sequence
from contextlib import closing, suppress
from functools import reduce
from itertools import chain, islice
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from fastreg._config import thread_count
from fastreg._errors import DataError
from fastreg._optional import require
from fastreg._sources.batch import Batch, Request
from fastreg._sources.files.cells import CellReader, Spelled, decimal_mark, is_note
from fastreg._sources.files.file import File, Part
from fastreg._sources.files.records import TextFile
from fastreg._sources.frames import shifted
from fastreg._sources.scan import Scan, option

CELLS_BY_HAND = 1 << 15
"""The size of a batch that is read cell by cell, and so of a file that needs no DuckDB."""
_STREAMED_CELLS = 3 << 19
_NULLS = ["", "NA", "N/A", "n/a", "#N/A", "NULL", "null", "None", "?", ".", "-", " ", " NA"]
_MOST_NOTES = 100
_MOST_THREADS = 8  # each holds buffers, which must fit in the memory limit
_PINNED_OPTIONS: dict[str, Any] = {
    "auto_detect": False,
    "header": False,
    "quotechar": '"',
    "escapechar": '"',
    "comment": "",
    "hive_partitioning": False,
    "buffer_size": 1 << 22,
}
_DUCKDB_SETTINGS = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "memory_limit": "128MB",
    "temp_directory": "",
}

Record = tuple[int, list[str]]
"""A record's position among those below the header, and its cells."""


class DelimitedFile(File):
    def __init__(self, path: str, label: str, options: Scan, mentioned: Sequence[str]) -> None:
        self._text, self._options = TextFile(path, label, options.encoding), options
        self._layout = self._text.layout(options, mentioned)
        super().__init__(label, self._layout.header, mentioned)
        if not self._text.is_gzip:
            self.expected_rows = int(os.path.getsize(path) / self._layout.line_length)

    def read(self, request: Request, spellings: Spelled) -> Iterator[Part]:
        positions, caption = self._positions(request), self._caption_position(request)
        size = max(CELLS_BY_HAND // len(self._header), 2)
        with closing(self._rows(0, request.keep_gaps)) as rows:
            head = list(islice(rows, size))
        if not head:
            return
        mark = decimal_mark(pa.array(chain.from_iterable(row for _, row in head), pa.string()))
        readers = {
            at: CellReader(name, request, self._options, mark, spellings)
            for name, at in positions.items()
        }
        used = _UsedColumns(readers, caption)
        yield self._by_hand(used, head)
        start: int | None = head[-1][0] + 1 if len(head) == size else None
        # Each spelling of null costs DuckDB time in every cell, so it first gets only the head's.
        for nulls in {""}.union(*(cells for _, cells in head)), _NULLS:
            if start and self._can_stream():
                start = yield from self._stream(used, head, start, mark, nulls)
        if start:
            with closing(self._rows(start, request.keep_gaps)) as rows:
                while records := list(islice(rows, size)):
                    yield self._by_hand(used, records)

    def _rows(self, start: int, keep_gaps: bool) -> Generator[Record]:
        """The records from `start` on, less the notes at the end and, by default, empty ones."""
        example: list[str] = []
        held: list[Record] = []  # until a row of data follows them
        notes = 0
        width = max(at + 1 for at, name in enumerate(self._header) if name)
        with self._text.records(self._layout) as records:
            for record in islice(enumerate(records), start - bool(start), None):
                position, cells = record
                if position < start:
                    example = cells
                elif not (cells[0].strip() or "".join(cells).strip()):
                    if keep_gaps and len(cells) >= width:
                        held.append(record)
                elif example and notes < _MOST_NOTES and _is_note(cells, example):
                    held.append(record)
                    notes += 1
                else:
                    for each in (*held, record):
                        if len(each[1]) != len(self._header):
                            self._check_width(each, width)
                            each[1].extend([""] * (len(self._header) - len(each[1])))
                        yield each
                    held, notes, example = [], 0, cells

    def _check_width(self, record: Record, width: int) -> None:
        position, cells = record
        if len(cells) < width or "".join(cells[width:]).strip():
            sep = self._layout.sep
            raise DataError(
                f"{self._place(position)} has {len(cells)} cells where the header has {width}: "
                f"{sep.join(cells)[:80]!r}. Correct the line, and quote any cell that holds "
                f"{sep!r}; or state the separator ({option('sep', ';')}) or the number of lines "
                f"above the header ({option('skip', 2)})."
            )

    def _by_hand(self, used: _UsedColumns, records: list[Record]) -> Part:
        places = [position for position, _ in records]
        cells = {at: _column(records, at) for at in used.all}
        return used.part(cells, len(records), lambda row: self._place(places[row]))

    def _can_stream(self) -> bool:
        # DuckDB has its own ways with a lone column's empty lines, and with runs of spaces.
        is_regular = len(self._header) > 1 and self._layout.sep != " "
        return is_regular and self._text.is_utf8 and self._layout.is_countable

    def _stream(
        self,
        used: _UsedColumns,
        head: list[Record],
        start: int,
        mark: str | None,
        spellings: Container[str],
    ) -> Generator[Part, None, int | None]:
        """Yield what DuckDB reads from `start` on. Return the record where it stops, if it does."""
        duckdb = require("duckdb", extra="files", purpose="Reading a large CSV file")
        mark = self._options.decimal or mark or "."
        # DuckDB has one list of nulls for all columns, and its force_not_null erases them too.
        nulls = [
            null
            for null in _NULLS
            if null in spellings
            and self._layout.sep not in null
            and all(reader.is_always_missing(null) for reader in used.readers.values())
        ]
        parsed = {
            at
            for at, reader in used.readers.items()
            if reader.is_plain(_column([r for r in head if r[1][at] not in nulls], at), mark)
        }
        width = len(self._header)
        options = {
            "columns": {f"c{at}": "DOUBLE" if at in parsed else "VARCHAR" for at in range(width)},
            "sep": self._layout.sep,
            "decimal": mark,
            "skiprows": self._layout.header_line,
            "compression": "gzip" if self._text.is_gzip else "none",
            "na_values": nulls,
            **_PINNED_OPTIONS,
        }
        path = glob.escape(os.path.abspath(self._text.path))
        size = max(_STREAMED_CELLS // max(len(used.all), 8), 2048)
        seen = 0
        settings = {**_DUCKDB_SETTINGS, "threads": min(thread_count(None), _MOST_THREADS)}
        with duckdb.connect(config=settings) as connection, suppress(duckdb.Error, OSError):
            connection.execute("SET enable_progress_bar = false")
            relation = connection.read_csv(path, **options).select(*(f"c{at}" for at in used.all))
            for records in relation.to_arrow_reader(size):
                fresh, seen = records.slice(min(start - seen, len(records))), seen + len(records)
                if _has_empty_row(fresh):
                    return start
                if len(fresh):
                    cells = dict(zip(used.all, fresh.columns, strict=True))
                    yield used.part(cells, len(fresh), shifted(self._place, start), mark)
                    start = seen
            return None if seen >= start else start
        return start

    def _place(self, record: int) -> str:
        return f"{self.label}, line {self._text.line_of(self._layout, record)}"


class _UsedColumns:
    """The columns to read, by their position in the file."""

    def __init__(self, readers: dict[int, CellReader], caption: int | None) -> None:
        self.readers, self._caption = readers, caption
        self.all = [*readers] if caption is None else [*readers, caption]

    def part(
        self, cells: dict[int, Any], rows: int, locate: Callable[[int], str], mark: str = "."
    ) -> Part:
        columns = {
            reader.name: reader.read_parsed(cells[at], mark)
            if pa.types.is_floating(cells[at].type)
            else reader.read(cells[at], locate)
            for at, reader in self.readers.items()
        }
        captions = None if self._caption is None else cells[self._caption]
        return Part(Batch(columns, rows, locate), captions)


def _column(records: list[Record], at: int) -> Any:
    return pa.array([cells[at] for _, cells in records], pa.string())


def _is_note(cells: list[str], example: list[str]) -> bool:
    return (len(cells) == 1 or not cells[-1]) and is_note(cells, example)


def _has_empty_row(records: Any) -> bool:
    """Whether a row is blank in all these columns; only its other cells can tell if it is data."""
    numbers = [cells for cells in records.columns if pa.types.is_floating(cells.type)]
    if not all(cells.null_count for cells in numbers):
        return False
    texts = (cells for cells in records.columns if not pa.types.is_floating(cells.type))
    blanks = [pc.equal(pc.utf8_trim_whitespace(cells), "").fill_null(True) for cells in texts]
    return bool(pc.any(reduce(pc.and_, [*map(pc.is_null, numbers), *blanks])).as_py())
