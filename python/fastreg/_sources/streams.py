"""Data that arrives in parts: iterables, Arrow streams, and Polars and DuckDB queries."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from itertools import chain, islice
from typing import Any

from fastreg._errors import DataError
from fastreg._optional import require
from fastreg._sources.batch import Batch, Request, Source
from fastreg._sources.columns import find_column
from fastreg._sources.flow import with_progress
from fastreg._sources.frames import SMALL_CHUNK_ROWS, TableSource


class Stream(Source):
    """Smaller sources one after another, with rows counted from the start of the first."""

    _consumed = False

    @abstractmethod
    def _parts(self, columns: Sequence[str]) -> Iterator[Source]: ...

    def batches(self, request: Request, progress: bool | None = None) -> Iterator[Batch]:
        return with_progress(self._read(request), progress)

    def _read(self, request: Request) -> Iterator[Batch]:
        if self._consumed and not self.rereadable:
            raise DataError("The stream has been read already. Pass a list, a frame or a file.")
        self._consumed, rows = True, 0
        for part in self._parts(request.columns):
            if not isinstance(part, TableSource):
                batches = part.batches(request, progress=False)
            elif part.names():
                batches = part.batches_from(rows, request)
            else:
                continue
            for batch in batches:
                rows += batch.rows
                yield batch

    def _selection(self, columns: Sequence[str]) -> list[str]:
        """The columns to ask an engine for; with none at all, it would lose the row count."""
        names = self.names()
        return [names[find_column(name, names)] for name in columns] or names[:1]


class IterableSource(Stream):
    def __init__(self, parts: Iterable[Any], open_part: Callable[[Any], Source]) -> None:
        self._iterable, self._open_part = parts, open_part
        self.rereadable = not isinstance(parts, Iterator) and not (
            isinstance(parts, list | tuple) and any(map(self._is_one_shot, parts))
        )
        self._begun: Iterator[Source] | None = None
        self._names: list[str] | None = None

    def names(self, mentioned: Sequence[str] = ()) -> list[str]:
        if self._names is None:
            parts = self._parts(())
            first = list(islice((part for part in parts if part.names(mentioned)), 1))
            self._begun = chain(first, parts)
            if not first:
                raise DataError("The data has no batches. Was the iterator used up earlier?")
            self._names = first[0].names(mentioned)
        return list(self._names)

    def _parts(self, columns: Sequence[str]) -> Iterator[Source]:
        begun, self._begun = self._begun, None
        return begun or map(self._open_part, self._iterable)

    @staticmethod
    def _is_one_shot(part: Any) -> bool:
        if isinstance(part, Source):
            return not part.rereadable
        is_stream = hasattr(type(part), "__arrow_c_stream__") and not isinstance(part, Sized)
        return is_stream or isinstance(part, Iterator)


class ArrowStream(Stream):
    """Anything with `__arrow_c_stream__`. Only an object with a length can give it again."""

    def __init__(self, data: Any) -> None:
        self._data = data
        self.rereadable = isinstance(data, Sized)
        self._reader: Any = None

    def names(self, mentioned: Sequence[str] = ()) -> list[str]:
        self._reader = self._reader or _open_stream(self._data)
        return list(self._reader.schema.names)

    def _parts(self, columns: Sequence[str]) -> Iterator[Source]:
        selection, reader = self._selection(columns), self._reader
        if self.rereadable:
            self._reader = None
        return _gather(batch.select(selection) for batch in reader)


class DuckDBRelation(Stream):
    def __init__(self, relation: Any) -> None:
        self._relation = relation

    def names(self, mentioned: Sequence[str] = ()) -> list[str]:
        return list(self._relation.columns)

    def _parts(self, columns: Sequence[str]) -> Iterator[Source]:
        # By position, since DuckDB ignores the case of names, and no name then enters the SQL.
        names, selection = self.names(), self._selection(columns)
        positions = ", ".join(f"#{names.index(name) + 1}" for name in selection)
        reader = _open_stream(self._relation.project(positions))
        return _gather(batch.rename_columns(selection) for batch in reader)


class PolarsQuery(Stream):
    def __init__(self, query: Any) -> None:
        self._query = query

    def names(self, mentioned: Sequence[str] = ()) -> list[str]:
        return list(self._query.collect_schema().names())

    def _parts(self, columns: Sequence[str]) -> Iterator[Source]:
        import polars

        # By position, since Polars reads the names "*" and "^...$" as patterns.
        positions = map(self.names().index, self._selection(columns))
        query = self._query.select(polars.nth(*positions))
        return map(TableSource, query.collect_batches(lazy=True))


def _arrow() -> Any:
    return require("pyarrow", extra="files", purpose="Reading an Arrow stream")


def _open_stream(data: Any) -> Any:
    return _arrow().RecordBatchReader.from_stream(data)


def _gather(record_batches: Iterable[Any]) -> Iterator[Source]:
    """Tables of consecutive record batches, so that tiny ones are not visited one by one."""
    held, rows = [], 0
    for batch in record_batches:
        held.append(batch)
        rows += batch.num_rows
        if rows >= 8 * SMALL_CHUNK_ROWS:
            yield TableSource(_arrow().Table.from_batches(held))
            held, rows = [], 0
    if held:
        yield TableSource(_arrow().Table.from_batches(held))
