"""The vectors of pandas, Polars and Arrow: numbers through narwhals, text by the core."""

from __future__ import annotations

import sys
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastreg import _core
from fastreg._config import thread_count
from fastreg._errors import DataError
from fastreg._sources.arrays import array_numbers
from fastreg._sources.batch import Column, Labels, Numbers, Time
from fastreg._sources.categories import (
    categorical_labels,
    enum_labels,
    joined_labels,
    labels_of,
    polars_type,
)
from fastreg._sources.labels import as_levels

_ARROW_TEXT = ("string", "large_string", "string_view")


def library_of(obj: object) -> str | None:
    """Which table library `obj` or a class that it extends comes from."""
    kind: type = type(obj)
    return _library_of_class(kind)


@lru_cache
def _library_of_class(kind: type) -> str | None:
    for cls in kind.__mro__:
        if (package := cls.__module__.partition(".")[0]) in ("pandas", "polars", "pyarrow"):
            return package
    return None


def only_column(table: Any, name: str) -> Any:
    """The vector in a frame of one column."""
    if (width := table.shape[1] if hasattr(table, "shape") else 0) != 1:
        raise DataError(f"{name} must be a single column, not a table of {width or 'several'}.")
    if library_of(table) == "pandas":
        return table.iloc[:, 0]
    return table.to_series() if library_of(table) == "polars" else table.column(0)


def library_column(vector: Any, name: str) -> Column | NDArray[Any]:
    """A `Column`, or a NumPy array that `as_column` has yet to convert."""
    vector = unwrapped(vector, name)
    if is_arrow_text(vector):
        return _text(*_core.labels.of_text(vector, thread_count(None)))
    readers = {"pandas": _from_pandas, "polars": _from_polars, "pyarrow": _from_arrow}
    return readers[str(library_of(vector))](vector, name)


def unwrapped(vector: Any, name: str) -> Any:
    """The vector itself, out of any frame; a chunked array if it is pyarrow that holds it."""
    library = library_of(vector)
    if library and hasattr(type(vector), "columns"):
        vector = only_column(vector, name)
    if library == "pandas" and getattr(vector.dtype, "storage", None) == "pyarrow":
        return getattr(vector, "array", vector).__arrow_array__()
    if library == "pyarrow" and is_pandas_extension(vector):
        return vector.to_pandas()
    if library == "pyarrow" and not hasattr(vector, "chunks"):
        return sys.modules["pyarrow"].chunked_array([vector])
    return vector


def slice_rows(values: Any, start: int, stop: int) -> Any:
    """Rows by position, of a vector or table of any library."""
    return getattr(values, "iloc", values)[start:stop]


def is_pandas_extension(array: Any) -> bool:
    """Whether an Arrow array holds pandas' periods or intervals, which only pandas can read."""
    return getattr(array.type, "extension_name", "").startswith("pandas.")


def is_arrow_text(vector: Any) -> bool:
    """Whether an `unwrapped` vector is text in Arrow's layout, which the core reads in place."""
    if (library := library_of(vector)) == "polars":
        return bool(polars_type(vector) == sys.modules["polars"].String)
    return library == "pyarrow" and str(vector.type) in _ARROW_TEXT


def _arrow_values(array: Any) -> NDArray[Any]:
    """An Arrow array of numbers, with NaN for null. DLPack spares `to_numpy`'s import of pandas."""
    return np.asarray(array) if array.null_count or not len(array) else np.from_dlpack(array)


def _text(codes: NDArray[Any], distinct: list[Any]) -> Labels:
    levels = as_levels(distinct)
    return Labels(codes, distinct) if levels is distinct else labels_of(codes, levels)


def _times(values: NDArray[Any], zone: object, name: str) -> Numbers:
    """`values` are in UTC if there is a zone."""
    column = array_numbers(values, name)
    return column if zone is None else column._replace(time=Time.ZONED)


def _from_pandas(vector: Any, name: str) -> Column | NDArray[Any]:
    pandas, dtype = sys.modules["pandas"], vector.dtype
    if isinstance(dtype, np.dtype | pandas.SparseDtype):
        return np.asarray(vector)
    array = getattr(vector, "array", vector)
    if isinstance(dtype, pandas.CategoricalDtype):
        return categorical_labels(array.codes, array.categories, name, ordered=True)
    if isinstance(dtype, pandas.PeriodDtype):
        return np.asarray(array.to_timestamp())
    if isinstance(dtype, pandas.DatetimeTZDtype):
        return _times(np.asarray(array.tz_convert(None)), dtype.tz, name)
    if dtype.kind in "fiub":
        return _numbers(pandas.Series(array, copy=False), name)
    codes, values = array.factorize()
    return _text(codes, values.tolist())


def _from_polars(series: Any, name: str) -> Column | NDArray[Any]:
    polars, dtype = sys.modules["polars"], polars_type(series)
    if dtype in (polars.Object, polars.Null, polars.Binary):
        return np.fromiter(series.to_list(), object, len(series))
    if dtype.is_decimal() or type(dtype).__name__ in ("Int128", "UInt128"):
        return _exact_if_long(series.cast(polars.Float64).to_numpy(), series.to_list)
    if dtype in (polars.Date, polars.Datetime, polars.Duration):
        return _times(series.to_numpy(), getattr(dtype, "time_zone", None), name)
    if dtype not in (polars.Categorical, polars.Enum):
        return _numbers(series, name)
    physical = _numbers(series.to_physical(), name)
    if dtype == polars.Enum:
        values, missing = physical[:2]
        codes = values if missing is None else np.where(missing, -1, values.astype(np.int32))
        return enum_labels(codes, series, dtype, name)
    # Categories are shared with other columns, so each code's text is taken from a row that has it.
    codes, first_rows = _core.labels.of_numbers(physical, thread_count(None))
    return _text(codes, series.gather(first_rows).to_list())


def _from_arrow(array: Any, name: str) -> Column | NDArray[Any]:
    arrow = sys.modules["pyarrow"]
    types, kind = arrow.types, array.type
    if types.is_floating(kind) or (types.is_integer(kind) and not array.null_count):
        return _arrow_values(array.chunk(0) if array.num_chunks == 1 else array.combine_chunks())
    if types.is_null(kind):
        return np.full(len(array), np.nan)
    if types.is_decimal(kind):  # Arrow's direct cast is off in the last digit
        rounded = np.asarray(array.cast(arrow.string()).cast(arrow.float64()))
        return _exact_if_long(rounded, array.to_pylist)
    if str(kind) == "month_day_nano_interval":  # as DuckDB gives durations
        return _from_intervals(array.combine_chunks(), name)
    if types.is_timestamp(kind) or types.is_date(kind) or types.is_duration(kind):
        return _times(np.asarray(array), getattr(kind, "tz", None), name)
    if isinstance(kind, arrow.BaseExtensionType):
        return np.fromiter(array.to_pylist(), object, len(array))
    if types.is_nested(kind) or types.is_interval(kind):
        raise _unusable(name, kind)
    if not (types.is_dictionary(kind) or "binary" in str(kind)):
        return _numbers(array, name)
    chunks = array.dictionary_encode().chunks
    if not chunks:
        return np.empty(0)
    # Arrow cannot join dictionaries that hold a null, or that outgrow their codes' type.
    return joined_labels([_from_dictionary(chunk, name) for chunk in chunks])


def _from_dictionary(chunk: Any, name: str) -> Labels:
    codes = chunk.indices
    if codes.null_count:
        codes = codes.cast("int32").fill_null(-1)
    return categorical_labels(_arrow_values(codes), chunk.dictionary, name, chunk.type.ordered)


def _exact_if_long(rounded: NDArray[Any], exact: Callable[[], list[Any]]) -> NDArray[Any]:
    """`rounded`, unless there are identifiers so long that they could become equal as floats."""
    return np.array(exact(), object) if (np.abs(rounded) >= 2**53).any() else rounded


def _from_intervals(array: Any, name: str) -> Numbers:
    spans = np.frombuffer(array.buffers()[1], "i4,i4,i8", len(array), 16 * array.offset)
    months, days, nanoseconds = spans["f0"], spans["f1"].astype(np.int64), spans["f2"]
    missing = np.asarray(array.is_null())
    if months[~missing].any():
        raise _unusable(name, "intervals of months, whose length varies")
    return Numbers(days * 86_400_000_000 + nanoseconds // 1000, missing, 86_400e6, Time.DURATIONS)


def _numbers(vector: Any, name: str) -> Numbers:
    import narwhals.stable.v2 as nw

    series = nw.from_native(vector, series_only=True)
    dtype, missing = series.dtype, None
    if dtype == nw.Time:
        raise _unusable(name, "times of day")
    if dtype.is_integer() or dtype == nw.Boolean:
        if series.null_count():
            missing = series.is_null().to_numpy()
            series = series.fill_null(False if dtype == nw.Boolean else 0)
    elif not dtype.is_float():
        raise _unusable(name, dtype)
    column = array_numbers(series.to_numpy(), name)
    return column if missing is None else column._replace(missing=missing)


def _unusable(name: str, kind: object) -> DataError:
    return DataError(f"{name} holds {kind}; convert it to numbers, dates or text.")
