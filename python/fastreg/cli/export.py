"""Tables that arrive one after another, as one CSV or Parquet file."""

from __future__ import annotations

import sys
from collections.abc import Collection, Iterator, Sequence
from contextlib import nullcontext, suppress
from itertools import chain
from pathlib import Path
from typing import Any

from fastreg._atomic import replacing
from fastreg._errors import DataError
from fastreg._format.table import Table
from fastreg._optional import require


def write_tables(
    tables: Iterator[Table], path: str | None, kept: Iterator[Any] | None = None
) -> None:
    """Without a path, CSV goes to standard output. NaN becomes null, or an empty cell.

    The columns of the Arrow tables `kept`, which have the same rows, come first.
    """
    kind = Path(path).suffix.lower() if path else ".csv"
    if kind not in (".csv", ".parquet"):
        raise DataError(f"The output must end in .csv or .parquet, which {path} does not.")
    writers = require(f"pyarrow{kind}", extra="files", purpose="Writing a file")
    open_writer = writers.CSVWriter if kind == ".csv" else writers.ParquetWriter
    pieces: Iterator[Any] = map(_with_nulls, tables)
    pieces = pieces if kept is None else _side_by_side(kept, pieces)
    first = next(pieces)
    if kind == ".csv":
        _check_flat(first.schema)
    with (
        replacing(path) if path else nullcontext() as file,
        open_writer(str(file) if file else sys.stdout.buffer, first.schema) as writer,
    ):
        for piece in chain([first], pieces):
            writer.write_table(piece)


def kept_columns(files: Any, names: Sequence[str], results: Collection[str]) -> Iterator[Any]:
    """For `write_tables`: these columns of a `FileSource`."""
    if taken := [name for name in names if name in results]:
        raise DataError(f"{taken[0]!r} cannot be kept, since a result has that name. Rename it.")
    tables: Iterator[Any] = files.verbatim(list(dict.fromkeys(names)))
    return tables


def _side_by_side(kept: Iterator[Any], results: Iterator[Any]) -> Iterator[Any]:
    """The two may be cut into tables differently."""
    import pyarrow as pa

    waiting = next(kept)
    for piece in results:
        while len(waiting) < len(piece) and (more := next(kept, None)) is not None:
            waiting = pa.concat_tables([waiting, _retyped(more, waiting.schema)])
        if len(waiting) < len(piece):
            raise _changed()
        columns = waiting[: len(piece)].columns + piece.columns
        yield pa.table(columns, waiting.column_names + piece.column_names)
        waiting = waiting[len(piece) :]
    if len(waiting) or any(map(len, kept)):
        raise _changed()


def _retyped(table: Any, schema: Any) -> Any:
    """With the types of the first file, unless they would change a value, as 007 to 7."""
    import pyarrow as pa

    for field, column in zip(schema, table.columns, strict=True):
        if column.type != field.type and column.null_count < len(column):
            with suppress(pa.ArrowException):
                if column.cast(field.type).cast(column.type).equals(column):
                    continue
            raise DataError(
                f"The kept column {field.name!r} holds {field.type} in the first file and "
                f"{column.type} in another. Give it one type, or predict each file alone."
            )
    columns = [
        pa.nulls(len(table), field.type) if x.null_count == len(x) else x.cast(field.type)
        for field, x in zip(schema, table.columns, strict=True)
    ]
    return pa.table(columns, schema=schema)


def _changed() -> DataError:
    return DataError("The files changed while they were read. Run the command again.")


def _check_flat(schema: Any) -> None:
    import pyarrow as pa

    for field in schema:
        if pa.types.is_nested(field.type):
            raise DataError(f"CSV cannot hold {field.name!r}, of {field.type}. Write to .parquet.")


def _with_nulls(table: Table) -> Any:
    import pyarrow as pa

    return pa.table({name: pa.array(table[name], from_pandas=True) for name in table.columns})
