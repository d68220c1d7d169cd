"""Tables in memory: dicts of vectors, structured arrays and frames."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from fastreg._errors import DataError
from fastreg._sources.alignment import check_in_step
from fastreg._sources.batch import Batch, Column, Labels, Numbers, Request, Source
from fastreg._sources.categories import polars_type
from fastreg._sources.columns import (
    as_column,
    as_vector,
    find_columns,
    refuse_stray_words,
    require_numbers,
)
from fastreg._sources.flow import work_ahead
from fastreg._sources.origin import Locate, Origin, index_of, shifted
from fastreg._sources.series import is_arrow_text, library_of, slice_rows, unwrapped
from fastreg._sources.short import numbers_together

CONVERTED_ROWS = 1 << 20
"""The most rows in a batch whose columns need converting, which bounds the copies."""
CODED_CELLS = 1 << 24
"""The most cells of text in a batch. Their codes take 4 bytes each."""
SMALL_CHUNK_ROWS = 1 << 13
"""Chunks shorter than this cost more to visit than to copy together."""
_MOST_CONVERTERS = 4


class TableSource(Source):
    """Named vectors of equal length, read in place where their type allows."""

    def __init__(self, table: Any, where: str = "The data") -> None:
        self._table, self._where = table, where
        self._library = library_of(table)
        if self._library:
            keys = table.column_names if self._library == "pyarrow" else table.columns
            self._keys = keys.tolist() if self._library == "pandas" else list(keys)
            self.rows = len(table)
        else:
            self._keys = list(table.dtype.names if isinstance(table, np.ndarray) else table)
            lengths = (_length(table[key]) for key in self._keys)
            self.rows = next((length for length in lengths if length is not None), 0)
        self._names = list(map(str, self._keys))
        self._indexed = table

    def names(self, mentioned: Sequence[str] = ()) -> list[str]:
        return list(self._names)

    def vectors(self) -> dict[str, Any]:
        """Every column by name, as the table holds it."""
        return self._vectors(self._names)

    def beside(self, name: str, vector: Any, wanted: Sequence[str] = ()) -> TableSource:
        """These columns and one more, with any levels of the index that are `wanted`."""
        columns = self._vectors(self._names, as_arrays=True) | self._index_levels(wanted)
        source = TableSource(columns | {name: vector}, self._where)
        source._indexed = self._indexed
        return source

    def batches(self, request: Request, progress: bool | None = None) -> Iterator[Batch]:
        return self.batches_from(0, request)

    def batches_from(self, first_row: int, request: Request) -> Iterator[Batch]:
        """The batches of a table that starts at `first_row` of a longer source."""
        found = self._vectors(request.columns, as_arrays=True)
        rows = (self.rows or 0) if self._library else _common_length(found, self.rows or 0)
        arrays = {name: each for name, each in found.items() if _is_ready(each)}
        vectors = {name: each for name, each in found.items() if name not in arrays}
        origin = Origin(index_of([self._indexed, *vectors.values()]), found, before=first_row)
        vectors = {name: unwrapped(vector, name) for name, vector in vectors.items()}

        def convert(start: int, stop: int) -> Batch:
            locate, is_whole = shifted(origin, start), stop - start == rows
            columns: dict[str, Any] = dict.fromkeys(found)
            parts = arrays.values() if is_whole else (each[start:stop] for each in arrays.values())
            columns.update(zip(arrays, map(Numbers, parts), strict=True))
            for name, vector in vectors.items():
                part = vector if is_whole else slice_rows(vector, start, stop)
                columns[name] = requested_column(part, name, request, locate)
            return Batch(columns, stop - start, locate)

        # The core encodes text on all threads and across chunks.
        others = [vector for vector in vectors.values() if not is_arrow_text(vector)]
        longest = CODED_CELLS // texts if (texts := len(vectors) - len(others)) else rows
        is_quick = rows <= CONVERTED_ROWS or all(map(_is_read_in_place, others))
        cuts = _cuts(others, rows, longest if is_quick else min(longest, CONVERTED_ROWS))
        jobs = (partial(convert, start, stop) for start, stop in pairwise(cuts))
        return (job() for job in jobs) if is_quick else work_ahead(jobs, _MOST_CONVERTERS)

    def _vectors(self, names: Sequence[str], as_arrays: bool = False) -> dict[str, Any]:
        """`as_arrays` lets a short frame's numbers come as NumPy arrays."""
        if levels := self._index_levels(names):
            found = levels | self._vectors(
                [name for name in names if name not in levels], as_arrays
            )
            return {name: found[name] for name in names}
        table, positions = self._table, find_columns(names, self._names, self._where)
        if not self._library:
            found = {name: table[self._keys[j]] for name, j in zip(names, positions, strict=True)}
            others = {name: each for name, each in found.items() if not _is_ready(each)}
            check_in_step(others)
            return found | {n: as_vector(v, n) for n, v in others.items() if not library_of(v)}
        arrays = numbers_together(table, positions) if as_arrays else {}
        return {
            name: arrays[j] if j in arrays else self._vector(j)
            for name, j in zip(names, positions, strict=True)
        }

    def _index_levels(self, names: Sequence[str]) -> dict[str, Any]:
        """Those of a pandas index that have these names, where no column has."""
        if self._library != "pandas" or not any(known := (index := self._table.index).names):
            return {}
        return {
            name: index.get_level_values(name).to_series(index=index)
            for name in known
            if name in names and known.count(name) == 1 and name not in self._names
        }

    def _vector(self, position: int) -> Any:
        if self._library == "pandas":
            return self._table[self._keys[position]]
        read = self._table.to_series if self._library == "polars" else self._table.column
        return read(position)  # by name, they may search through the names


def _is_ready(vector: Any) -> bool:
    """Whether the core reads it as it is."""
    return type(vector) is np.ndarray and vector.ndim == 1 and vector.dtype.kind in "fiub"


def requested_column(vector: Any, name: str, request: Request, locate: Locate) -> Column:
    categorical = name in request.categorical
    column = as_column(vector, name, categorical=categorical, locate=locate)
    if name in request.numeric:
        return require_numbers(column, name, locate)
    if isinstance(column, Labels) and not (categorical or request.is_new_data):
        refuse_stray_words(column, name, locate)
    return column


def _length(vector: Any) -> int | None:
    try:
        return None if isinstance(vector, str) else len(vector)
    except (TypeError, ValueError):  # Dask may not know
        return None


def _common_length(vectors: Mapping[str, Any], default: int) -> int:
    lengths = {len(vector): name for name, vector in vectors.items()}
    if len(lengths) > 1:
        (rows, name), (other_rows, other), *_ = lengths.items()
        raise DataError(
            f"{name} has {rows} rows but {other} has {other_rows}; they must have the same number."
        )
    return next(iter(lengths), default)


def _cuts(vectors: Iterable[Any], rows: int, longest: int) -> list[int]:
    """Where batches start and end: between chunks, and at most `longest` rows apart."""
    if rows <= SMALL_CHUNK_ROWS:
        return [0, rows] if rows else []
    ends = sorted({rows}.union(*(accumulate(_chunk_lengths(vector)) for vector in vectors)))
    cuts = [0]
    for start, end in pairwise([0, *ends]):
        is_long = end - start >= SMALL_CHUNK_ROWS
        if is_long and start > cuts[-1]:
            cuts.append(start)
        if is_long or end - cuts[-1] >= 8 * SMALL_CHUNK_ROWS or end == rows > cuts[-1]:
            cuts += [*range(cuts[-1] + longest, end, longest), end]
    return cuts


def _chunk_lengths(vector: Any) -> list[int]:
    if hasattr(type(vector), "chunk_lengths"):
        return list(vector.chunk_lengths())
    return [len(chunk) for chunk in vector.chunks] if hasattr(type(vector), "chunks") else []


def _is_read_in_place(vector: Any) -> bool:
    library = library_of(vector)
    if library == "polars":
        dtype = polars_type(vector)
        is_plain = dtype.is_float() or dtype.is_integer() or type(dtype).__name__ == "Enum"
        return bool(is_plain) and not vector.has_nulls()
    if library == "pyarrow":
        return str(vector.type).startswith(("double", "float", "int")) and not vector.null_count
    if library == "pandas" and vector.dtype.name == "category":
        return True
    return isinstance(vector.dtype, np.dtype) and vector.dtype.kind in "fiub"
