"""A few values of a user's column, kept in its own type so that results can join back to it."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastreg._sources.categories import polars_type
from fastreg._sources.series import is_pandas_extension, library_of, only_column


class Native(NamedTuple):
    values: Any
    """A pandas or Polars series, an Arrow array without a dictionary, or an array of objects."""
    dtype: Any

    @classmethod
    def taken(cls, vector: Any, start: int, rows: NDArray[np.int64]) -> Native | None:
        """The values at `start + rows`, or None if a plain NumPy array holds them as well."""
        library, stop = library_of(vector), start + int(rows.max()) + 1
        if library and hasattr(type(vector), "columns"):
            vector = only_column(vector, "by")
        if library == "pyarrow" and is_pandas_extension(vector):
            return cls.taken(vector[start:stop].to_pandas(), 0, rows)
        if library == "polars":
            return cls(vector[start:stop].gather(rows), polars_type(vector))
        dtype = vector.type if library == "pyarrow" else getattr(vector, "dtype", None)
        if isinstance(dtype, np.dtype) and dtype.kind in "fiubMm":
            return None
        if library == "pandas":
            values = getattr(vector, "array", vector)[start:stop].take(rows)
            return cls(sys.modules["pandas"].Series(values, dtype=dtype), dtype)
        if library == "pyarrow":
            if str(dtype) == "month_day_nano_interval":  # DuckDB's durations
                return None
            return cls(_takeable(vector[start:stop]).take(rows), dtype)
        cells = np.asarray(vector[start:stop], object).reshape(-1)
        return cls(cells[rows], None)

    def take(self, rows: NDArray[np.int64]) -> Native:
        read = self.values.gather if library_of(self.values) == "polars" else self.values.take
        return self._replace(values=read(rows))

    def to_pandas(self) -> Any:
        """Like the other conversions, None where that library has no such type."""
        pandas, library = sys.modules["pandas"], library_of(self.values)
        if library == "pandas":
            return self.values.reset_index(drop=True)
        if library is None:
            return pandas.Series(self.values.tolist())
        if (array := self.to_arrow()) is None:
            return None
        pa, kind = sys.modules["pyarrow"], array.type
        if pa.types.is_dictionary(kind):  # Polars' codes are unsigned, which older pyarrow refuses
            array = array.cast(pa.dictionary(pa.int64(), kind.value_type, kind.ordered))
        return array.to_pandas()

    def to_polars(self) -> Any:
        polars, library = sys.modules["polars"], library_of(self.values)
        if library == "polars":
            return self.values
        if library and (array := self.to_arrow()) is not None:
            with suppress(polars.exceptions.PolarsError):
                return polars.from_arrow(array)
        return None

    def to_arrow(self) -> Any:
        try:
            import pyarrow as pa
        except ImportError:
            return None
        library = library_of(self.values)
        with suppress(pa.ArrowException, OverflowError):
            if library == "polars":
                is_object = self.dtype == sys.modules["polars"].Object
                return pa.array(self.values.to_list()) if is_object else self.values.to_arrow()
            if library != "pyarrow":
                return pa.array(self.values)
            is_coded = pa.types.is_dictionary(self.dtype)
            return (self.values.dictionary_encode() if is_coded else self.values).cast(self.dtype)
        return None


def joined_native(parts: Sequence[Native | None]) -> Native | None:
    """The parts as one, or None if their types differ. Categories are allowed to differ."""
    present = [part for part in parts if part]
    kinds = {(library_of(part.values), _type_name(part.dtype)) for part in present}
    if len(present) < len(parts) or len(kinds) > 1:
        return None
    first, values = present[0], [part.values for part in present]
    if len(values) == 1:
        return first
    if (library := library_of(first.values)) == "pyarrow":
        return first._replace(values=sys.modules[library].chunked_array(values))
    others = (part.dtype for part in present if part.dtype is not first.dtype)
    if library and any(dtype != first.dtype for dtype in others):
        is_polars = library == "polars"
        values = [each.cast(str) if is_polars else each.astype(object) for each in values]
    join = sys.modules[library].concat if library else np.concatenate
    return first._replace(values=join(values))


def _type_name(dtype: Any) -> str:
    return "Enum" if type(dtype).__name__ == "Enum" else str(dtype)


def _takeable(array: Any) -> Any:
    """Without string views and dictionaries, for which Arrow's `take` can fail."""
    arrow = sys.modules["pyarrow"]
    is_coded = arrow.types.is_dictionary(array.type)
    kind = array.type.value_type if is_coded else array.type
    plain = {"string_view": "large_string", "binary_view": "large_binary"}.get(str(kind), kind)
    if is_coded:
        chunks = getattr(array, "chunks", [array])
        decoded = [each.dictionary.cast(plain).take(each.indices) for each in chunks]
        array = arrow.chunked_array(decoded)
    array = array.cast(plain)
    return array.combine_chunks() if hasattr(array, "chunks") else array
