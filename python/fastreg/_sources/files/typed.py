"""Formats that name their own columns: Parquet, Arrow IPC and JSON Lines."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from fastreg._config import thread_count
from fastreg._errors import DataError
from fastreg._sources.files.cells import Cells, Style, missing_codes
from fastreg._sources.files.chunk import Chunk, File, Places
from fastreg._sources.files.paths import Entry, open_text
from fastreg._sources.saved import SavedFrame
from fastreg._sources.scan import Scan
from fastreg._sources.spool import Spool

BATCH_CELLS = 3 << 20
_TEXT_TYPES = pa.string(), pa.large_string()
_SMALL_BYTES = 1 << 18  # such a file costs more to open twice than to keep
_BUFFER_BYTES = 1 << 16  # without a buffer, a whole row group is read at once


class ArrowFile(File):
    def __init__(self, entry: Entry, mentioned: Sequence[str]) -> None:
        self._entry, unpacked = entry, Spool(entry.open)  # these readers need to seek
        self._opener = unpacked.open if entry.is_packed else partial(pa.OSFile, entry.path)
        with self._open() as file:
            self._schema = self._schema_of(file)
        self._saved = SavedFrame.of(self._schema)
        self.header = self._saved.header(self._schema.names, mentioned)
        self.label_columns = self._saved.labels

    def read(self, positions: Mapping[str, int], keep_gaps: bool) -> Iterator[Chunk]:
        names, rows = self._schema.names, 0
        stored = {name: names[at] for name, at in positions.items()}
        size = max(1024, BATCH_CELLS // max(len(stored), 4))
        with self._open() as file:
            for part in self._parts(file, list(stored.values()), size):
                columns = {name: self._column(name, key, part) for name, key in stored.items()}
                lines = range(rows, rows := rows + len(part))
                yield Chunk(columns, Places((f"{self._entry.label}, row", lines)))

    def _column(self, name: str, key: str, part: Any) -> Any:
        options, column = self._entry.options, self._saved.restored(key, part[key])
        if options.na or name in options.ignore_case:
            column = _without_stated(_without_views(column), options)
        if name in options.ignore_case:
            return Cells(column.cast(pa.string()), Style(".", "text", True), options)
        return column

    def _schema_of(self, file: Any) -> Any:
        return self._reader(file).schema

    def _parts(self, file: Any, columns: list[str], size: int) -> Iterable[Any]:
        reader = self._reader(file)
        is_stream = isinstance(reader, pa.RecordBatchReader)
        return reader if is_stream else map(reader.get_batch, range(reader.num_record_batches))

    def _reader(self, file: Any) -> Any:
        is_file = self._entry.start.startswith(b"ARROW1")
        return pa.ipc.open_file(file) if is_file else pa.ipc.open_stream(file)

    @contextmanager
    def _open(self) -> Iterator[Any]:
        try:
            with self._opener() as file:
                yield file
        except (pa.ArrowException, OSError) as error:
            kind, label = type(self).__name__.removesuffix("File"), self._entry.label
            raise DataError(f"{label} is not a readable {kind} file: {error}") from error


def _without_views(column: Any) -> Any:
    """Polars saves text as views, which few of Arrow's functions take."""
    if getattr(kind := column.type, "value_type", None) == pa.string_view():
        return column.cast(pa.dictionary(kind.index_type, pa.string(), kind.ordered))
    return column.cast(pa.string()) if kind == pa.string_view() else column


def _without_stated(column: Any, options: Scan) -> Any:
    """With null for the numbers and labels that `na` names."""
    kind = getattr(column.type, "value_type", column.type)
    if kind in _TEXT_TYPES:
        is_missing = np.asarray(pc.is_in(column, pa.array(options.na or (), pa.string())))
    elif pa.types.is_integer(kind) or pa.types.is_floating(kind):
        codes = np.array(missing_codes(options), np.float32 if kind == pa.float32() else float)
        is_missing = np.isin(np.asarray(column.cast(kind)), codes)
    else:
        return column
    return column.take(pa.array(np.arange(len(column)), mask=is_missing))  # keeps categories' order


class ParquetFile(ArrowFile):
    _metadata = None

    def _schema_of(self, file: Any) -> Any:
        is_small = not self._entry.is_packed and file.size() < _SMALL_BYTES
        reader = self._reader(pa.BufferReader(file.read_buffer()) if is_small else file)
        self._in_memory = reader if is_small else None
        self._metadata, self.expected_rows = reader.metadata, reader.metadata.num_rows
        return reader.schema_arrow

    def _parts(self, file: Any, columns: list[str], size: int) -> Iterable[Any]:
        reader, threads = self._in_memory, False
        if reader is None:
            text = [n for n in columns if self._schema.field(n).type in _TEXT_TYPES]
            reader, threads = self._reader(file, read_dictionary=text), thread_count(None) > 1
        parts: Iterable[Any] = reader.iter_batches(size, columns=columns, use_threads=threads)
        return parts

    def _reader(self, file: Any, **options: Any) -> Any:
        return pq.ParquetFile(
            file,
            metadata=self._metadata,
            pre_buffer=False,
            buffer_size=_BUFFER_BYTES,
            coerce_int96_timestamp_unit="us",  # as nanoseconds, Spark's times wrap after 2262
            page_checksum_verification=True,
            **options,
        )


class JsonLinesFile(File):
    """Values are read as text, since JSON has no dates, and a key may change its type."""

    def __init__(self, entry: Entry, mentioned: Sequence[str]) -> None:
        self._entry = entry
        keys = (key for records, _ in self._blocks() for each in records for key in each)
        self.header = list(dict.fromkeys(keys))

    def read(self, positions: Mapping[str, int], keep_gaps: bool) -> Iterator[Chunk]:
        for records, lines in self._blocks():
            columns, style = {}, Style(".", "text")
            for name, at in positions.items():
                text = [_utf8(each.get(self.header[at])) for each in records]
                columns[name] = Cells(pa.array(text, pa.string()), style, self._entry.options)
            yield Chunk(columns, Places((f"{self._entry.label}, line", lines)))

    def _blocks(self) -> Iterator[tuple[list[dict[str, Any]], list[int]]]:
        decode, line = json.JSONDecoder(parse_float=str, parse_int=str).decode, 0
        with open_text(self._entry) as file:
            while block := file.readlines(1 << 20):
                records, lines = [], []
                try:
                    for line, text in enumerate(block, line + 1):  # noqa: B020
                        if text.strip():
                            records.append({**decode(text)})
                            lines.append(line)
                except (ValueError, TypeError, RecursionError) as error:
                    raise DataError(
                        f"{self._entry.label}, line {line} is not one JSON object. Correct it, or "
                        "read other kinds of JSON with pandas.read_json."
                    ) from error
                yield records, lines


def _utf8(value: Any) -> bytes | None:
    """JSON can hold half of a surrogate pair, which UTF-8 cannot."""
    return None if value is None else str(value).encode("utf-8", "backslashreplace")
