"""Tables that arrive one after another, as one CSV or Parquet file."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import nullcontext
from itertools import chain
from pathlib import Path
from typing import Any

from fastreg._atomic import replacing
from fastreg._errors import DataError
from fastreg._format.table import Table
from fastreg._optional import require


def write_tables(tables: Iterator[Table], path: str | None) -> None:
    """Without a path, CSV goes to standard output. NaN becomes null, or an empty cell."""
    kind = Path(path).suffix.lower() if path else ".csv"
    if kind not in (".csv", ".parquet"):
        raise DataError(f"The output must end in .csv or .parquet, which {path} does not.")
    writers = require(f"pyarrow{kind}", extra="files", purpose="Writing a file")
    open_writer = writers.CSVWriter if kind == ".csv" else writers.ParquetWriter
    pieces = map(_with_nulls, tables)
    first = next(pieces)
    with (
        replacing(path) if path else nullcontext() as file,
        open_writer(str(file) if file else sys.stdout.buffer, first.schema) as writer,
    ):
        for piece in chain([first], pieces):
            writer.write_table(piece)


def _with_nulls(table: Table) -> Any:
    import pyarrow as pa

    return pa.table({name: pa.array(table[name], from_pandas=True) for name in table.columns})
