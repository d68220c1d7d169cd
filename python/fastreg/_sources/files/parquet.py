"""Parquet files, streamed by pyarrow."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from fastreg._config import thread_count
from fastreg._errors import DataError
from fastreg._sources.batch import Request
from fastreg._sources.files.cells import Spelled
from fastreg._sources.files.file import File, Part
from fastreg._sources.frames import TableSource
from fastreg._sources.scan import Scan

_BATCH_CELLS = 3 << 20
_BUFFER_BYTES = 1 << 16  # without a buffer, a whole row group is read at once


class ParquetFile(File):
    def __init__(self, path: str, label: str, options: Scan, mentioned: Sequence[str]) -> None:
        self._path, self.label = path, label
        with self._open() as file:
            self._schema, self.expected_rows = file.schema_arrow, file.metadata.num_rows
        header = ["" if name.startswith("__index_level_") else name for name in self._schema.names]
        super().__init__(label, header, mentioned)

    def read(self, request: Request, spellings: Spelled) -> Iterator[Part]:
        fields = [self._schema.field(at) for at in self._positions(request).values()]
        stored = [field.name for field in fields]
        text = [field.name for field in fields if field.type in (pa.string(), pa.large_string())]
        size, rows = max(1024, _BATCH_CELLS // max(len(stored), 4)), 0
        with self._open(read_dictionary=text) as file:
            for records in file.iter_batches(
                size, columns=stored, use_threads=thread_count(None) > 1
            ):
                if stored:
                    records = records.select(stored).rename_columns(list(request.columns))
                yield from map(Part, TableSource(records).batches_from(rows, request, self._place))
                rows += records.num_rows

    def _place(self, row: int) -> str:
        return f"{self.label}, row {row}"

    @contextmanager
    def _open(self, **options: Any) -> Iterator[Any]:
        try:
            with pa.OSFile(self._path) as file:
                yield pq.ParquetFile(file, pre_buffer=False, buffer_size=_BUFFER_BYTES, **options)
        except (pa.ArrowException, OSError) as error:
            raise DataError(f"{self.label} is not a readable Parquet file: {error}") from error
