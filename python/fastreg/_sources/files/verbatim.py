"""Columns of files as they are written, to be copied beside results."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import pyarrow as pa

from fastreg._sources.batch import Request
from fastreg._sources.files.cells import Cells
from fastreg._sources.files.chunk import Chunk
from fastreg._sources.files.source import FileSource


class VerbatimFiles(FileSource):
    """Gives cells no meaning, so an id such as 007 or a label such as NA stays what it is."""

    def __init__(self, source: FileSource) -> None:
        """It reads beside `source`, and shares its copy of any pipe."""
        vars(self).update(vars(source), _first=None, _fractions=set())

    def tables(self, names: Sequence[str]) -> Iterator[Any]:
        """Arrow tables with the rows that a prediction has. Text files give text."""
        for chunk in self._chunks(Request(tuple(names), keep_gaps=True)):
            yield pa.table({name: _as_written(chunk, name) for name in names})
        yield pa.table({name: pa.nulls(0) for name in names})  # in case there are no rows


def _as_written(chunk: Chunk, name: str) -> Any:
    column = chunk.columns[name]
    if isinstance(column, Cells):
        return column.text
    is_coded = pa.types.is_dictionary(column.type)  # each file may have its own codes
    return column.cast(column.type.value_type) if is_coded else column
