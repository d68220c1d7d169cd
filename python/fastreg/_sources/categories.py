"""Coded columns as `Labels`: each level once, and each list of categories converted once."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import NDArray

from fastreg._sources.batch import Labels, Level, Time
from fastreg._sources.labels import as_levels, time_of_all


class Categories(list[Level]):
    """The levels of a categorical, converted once for all the batches that share them."""

    native: Any
    recoding: NDArray[np.int32] | None
    time: Time | None
    order: Any = None
    """Cached here by `order_of`."""
    enum: _Enum | None = None
    """Keeps its entry in `_enums_in_use` alive."""


class _Enum:
    def __init__(self, dtype: Any, no_rows: Any) -> None:
        self.dtype, self.no_rows = dtype, no_rows


_NARROW_FLOATS = ("float32", "float16", "float", "halffloat")
_in_use: WeakValueDictionary[tuple[type, int], Categories] = WeakValueDictionary()
_enums_in_use: WeakValueDictionary[str, _Enum] = WeakValueDictionary()


def polars_type(series: Any) -> Any:
    """`series.dtype`, cached for an enum: Polars copies the categories on each access."""
    polars = sys.modules["polars"]
    if (known := _enums_in_use.get(series.name)) and series.null_count() < len(series):
        with suppress(polars.exceptions.PolarsError):
            polars.concat([known.no_rows, series], rechunk=False)  # a free test of equal types
            return known.dtype
    return series.dtype


def enum_labels(codes: NDArray[Any], series: Any, dtype: Any, name: str) -> Labels:
    labels = categorical_labels(codes, dtype.categories, name, ordered=True)
    known: Any = labels.levels
    known.enum = _enums_in_use[series.name] = known.enum or _Enum(dtype, series.clear())
    return labels


def labels_of(codes: NDArray[Any], levels: Sequence[Level | None]) -> Labels:
    """From levels that may repeat, or be None for a missing value."""
    distinct, recoding = _distinct(levels)
    return Labels(codes if recoding is None else recoding[codes], distinct)


def categorical_labels(codes: NDArray[Any], native: Any, name: str, ordered: bool) -> Labels:
    """`native` holds the categories, as a pandas index, a Polars series or an Arrow array."""
    known = _in_use.get(key := (type(native), len(native)))
    if known is None or not _are_equal(known.native, native):
        values = python_values(native)
        levels, recoding = _distinct(as_levels(values))
        known = Categories(levels)
        known.native, known.recoding, known.time = native, recoding, time_of_all(values, name)
        _in_use[key] = known
    if codes.dtype.kind == "u":
        fits = len(native) <= np.iinfo(codes.dtype).max // 2
        codes = codes.view(f"i{codes.itemsize}") if fits else codes.astype(np.int64)
    if known.recoding is not None:
        codes = known.recoding[codes]
    return Labels(codes, known, ordered, known.time)


def joined_labels(parts: Sequence[Labels]) -> Labels:
    """Consecutive parts of one column, each with its own levels."""
    if all(part.levels is parts[0].levels for part in parts):
        codes = [part.codes for part in parts]
        return parts[0]._replace(codes=np.concatenate(codes) if parts[1:] else codes[0])
    fullest = max(parts, key=lambda part: len(part.levels))  # it knows most about their order
    places = {level: place for place, level in enumerate(fullest.levels)}
    codes = []
    for part in parts:
        recoding = [places.setdefault(level, len(places)) for level in part.levels]
        codes.append(np.array([*recoding, -1], np.int32)[part.codes])
    return fullest._replace(codes=np.concatenate(codes), levels=list(places))


def python_values(vector: Any) -> list[Any]:
    """The values of a vector of any library. A float32 stays one, for the sake of its digits."""
    if _type_of(vector).lower().removesuffix("[pyarrow]") in _NARROW_FLOATS:
        return list(np.asarray(vector))
    read = next(name for name in ("to_pylist", "to_list", "tolist") if hasattr(type(vector), name))
    return list(getattr(vector, read)())


def _type_of(vector: Any) -> str:
    return str(vector.dtype if hasattr(vector, "dtype") else vector.type)


def _are_equal(first: Any, second: Any) -> bool:
    if first is second:
        return True
    # Among Python objects, equal values such as 1 and True may be spelled differently.
    return _type_of(first) == _type_of(second) != "object" and bool(first.equals(second))


def _distinct(levels: Sequence[Any]) -> tuple[Sequence[Level], NDArray[np.int32] | None]:
    """The levels without repeats or None, and each old code's new one if any code changes."""
    places = dict.fromkeys(levels, 0)
    places.pop(None, None)
    if len(places) == len(levels):
        return levels, None
    places = {level: place for place, level in enumerate(places)}
    return list(places), np.array([*(places.get(level, -1) for level in levels), -1], np.int32)
