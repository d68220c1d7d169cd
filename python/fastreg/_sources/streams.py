"""Data that arrives in parts: iterables, records, Arrow streams and datasets, and queries."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Sized
from itertools import chain, islice
from typing import Any

from fastreg._errors import DataError
from fastreg._optional import require
from fastreg._sources.batch import Batch, Request, Source
from fastreg._sources.columns import find_columns, has_rows
from fastreg._sources.flow import with_progress
from fastreg._sources.frames import SMALL_CHUNK_ROWS, TableSource
from fastreg._sources.saved import SavedFrame

_RECORDS_IN_BATCH = 1 << 14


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
        request = request._replace(restartable=False)  # each pass opens its parts anew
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
        return [names[j] for j in find_columns(columns, names)] or names[:1]


class IterableSource(Stream):
    def __init__(self, parts: Iterable[Any], open_part: Callable[[Any], Source]) -> None:
        self._iterable, self._open_part = parts, open_part
        self.rereadable = not isinstance(parts, Iterator) and not (
            isinstance(parts, list | tuple) and any(map(self._is_one_shot, parts))
        )
        if isinstance(parts, list):
            self.paths = [path for part in parts if isinstance(part, Source) for path in part.paths]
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
        return begun or self._opened()

    def _opened(self) -> Iterator[Source]:
        parts = iter(self._iterable)
        for part in parts:
            yield Records(chain([part], parts)) if is_record(part) else self._open_part(part)

    @staticmethod
    def _is_one_shot(part: Any) -> bool:
        if isinstance(part, Source):
            return not part.rereadable
        is_stream = hasattr(type(part), "__arrow_c_stream__") and not isinstance(part, Sized)
        return is_stream or isinstance(part, Iterator)


class Records(Stream):
    """Rows one by one, as dicts or named tuples. The first batch of them gives the names."""

    rereadable = False

    def __init__(self, records: Iterator[Any]) -> None:
        self._batches = iter(lambda: [*map(_by_name, islice(records, _RECORDS_IN_BATCH))], [])
        self._first = next(self._batches)
        self._names = dict.fromkeys(chain.from_iterable(self._first))

    def names(self, mentioned: Sequence[str] = ()) -> list[str]:
        return list(dict.fromkeys([*map(str, self._names), *mentioned]))

    def _parts(self, columns: Sequence[str]) -> Iterator[Source]:
        for records in chain([self._first], self._batches):
            self._names.update(dict.fromkeys(chain.from_iterable(records)))
            keys = {str(key): key for key in self._names}
            wanted = [(name, keys.get(name)) for name in columns or [""]]
            yield TableSource({name: [each.get(key) for each in records] for name, key in wanted})
        find_columns(columns, list(map(str, self._names)))  # a key may first turn up in any record


class Cursor(Stream):
    """The result of a query through any DB-API driver."""

    rereadable = False

    def __init__(self, cursor: Any) -> None:
        self._cursor = cursor

    def names(self, mentioned: Sequence[str] = ()) -> list[str]:
        if not self._cursor.description:
            raise DataError("The cursor has no rows to give. Execute a query on it first.")
        return [column[0] for column in self._cursor.description]

    def _parts(self, columns: Sequence[str]) -> Iterator[Source]:
        selection = self._selection(columns)
        positions = find_columns(selection, self.names())
        while rows := self._cursor.fetchmany(_RECORDS_IN_BATCH):
            keys = zip(
                selection, selection if isinstance(rows[0], Mapping) else positions, strict=True
            )
            yield TableSource({name: [row[key] for row in rows] for name, key in keys})


class ArrowDataset(Stream):
    """A pyarrow `Dataset` or `Scanner`, with its partitions and any filter."""

    def __init__(self, data: Any) -> None:
        self._data, self._is_scanner = data, hasattr(data, "projected_schema")
        self._schema = data.projected_schema if self._is_scanner else data.schema
        self._saved = SavedFrame.of(data.dataset_schema if self._is_scanner else data.schema)
        self.paths = getattr(data, "files", ())

    def names(self, mentioned: Sequence[str] = ()) -> list[str]:
        return list(filter(None, self._saved.header(self._schema.names, mentioned)))

    def _parts(self, columns: Sequence[str]) -> Iterator[Source]:
        find_columns(columns, self._schema.names)
        selection = list(columns) or self._schema.names[:1]
        few_ahead = {"batch_readahead": 2, "fragment_readahead": 2}  # the defaults take gigabytes
        scanner = self._data if self._is_scanner else self._data.scanner(selection, **few_ahead)
        try:
            for table in _gather(batch.select(selection) for batch in scanner.to_batches()):
                yield TableSource({n: self._saved.restored(n, table[n]) for n in selection})
        except _arrow().ArrowException as error:
            raise DataError(f"The dataset cannot be read: {error}") from error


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
        return map(TableSource, _gather(batch.select(selection) for batch in reader))


class DuckDBRelation(Stream):
    def __init__(self, relation: Any) -> None:
        self._relation = relation

    def names(self, mentioned: Sequence[str] = ()) -> list[str]:
        return list(self._relation.columns)

    def _parts(self, columns: Sequence[str]) -> Iterator[Source]:
        # By position, since DuckDB ignores the case of names, and no name then enters the SQL.
        names, selection = self.names(), self._selection(columns)
        positions = ", ".join(f"#{j + 1}" for j in find_columns(selection, names))
        reader = _open_stream(self._relation.project(positions))
        return map(TableSource, _gather(batch.rename_columns(selection) for batch in reader))


class PolarsQuery(Stream):
    def __init__(self, query: Any) -> None:
        self._query = query

    def names(self, mentioned: Sequence[str] = ()) -> list[str]:
        return list(self._query.collect_schema().names())

    def _parts(self, columns: Sequence[str]) -> Iterator[Source]:
        import polars

        if not hasattr(self._query, "collect_batches"):
            raise DataError(
                f"Streaming a lazy frame needs Polars 1.34 or later, not {polars.__version__}. "
                "Upgrade it, or pass the frame's collect()."
            )
        # By position, since Polars reads the names "*" and "^...$" as patterns.
        positions = find_columns(self._selection(columns), self.names())
        query = self._query.select(polars.nth(*positions))
        return map(TableSource, query.collect_batches(lazy=True))


def is_record(part: Any) -> bool:
    """Whether this is one row by name, as JSON gives it, and not a batch of columns."""
    if isinstance(part, tuple):
        return hasattr(part, "_asdict")
    return isinstance(part, Mapping) and bool(part) and not any(map(has_rows, part.values()))


def _by_name(record: Any) -> Any:
    if isinstance(record, Mapping):
        return record
    if not hasattr(record, "_asdict"):
        raise DataError(f"The data holds records, and then {type(record).__name__}. Use one kind.")
    return record._asdict()


def _arrow() -> Any:
    return require("pyarrow", extra="files", purpose="Reading an Arrow stream")


def _open_stream(data: Any) -> Any:
    return _arrow().RecordBatchReader.from_stream(data)


def _gather(record_batches: Iterable[Any]) -> Iterator[Any]:
    """Tables of consecutive record batches, so that tiny ones are not visited one by one."""
    held, rows = [], 0
    for batch in record_batches:
        held.append(batch)
        rows += batch.num_rows
        if rows >= 8 * SMALL_CHUNK_ROWS:
            yield _arrow().Table.from_batches(held)
            held, rows = [], 0
    if held:
        yield _arrow().Table.from_batches(held)
