"""Finds a fit by its key, in any type that is the same label."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastreg._sources.batch import Time
from fastreg._sources.labels import as_level, numpy_time, time_of, twin_of


class KeyIndex:
    def __init__(self, columns: Sequence[NDArray[Any]]) -> None:
        self._columns = columns
        keys = zip(*map(_lookup_keys, columns), strict=True)
        self._positions = {key: position for position, key in enumerate(keys)}

    def position(self, key: Any) -> int | None:
        parts = key if isinstance(key, tuple) and len(key) == len(self._columns) else (key,)
        try:
            pairs = zip(parts, self._columns, strict=True)
            exact = tuple(_lookup_key(*pair) for pair in pairs)
            as_float32 = tuple(twin_of(each) if isinstance(each, float) else each for each in exact)
            return self._positions.get(exact, self._positions.get(as_float32))
        except (ValueError, TypeError):
            return None


class Keys(np.ndarray[Any, np.dtype[Any]]):
    """An array that can also be called, because `dict(fits)` calls `fits.keys()`."""

    def __call__(self) -> list[Any]:
        return key_items(np.asarray(self))

    def __array_wrap__(self, array: Any, *_: Any) -> Any:
        return np.asarray(array)[()]

    def __repr__(self) -> str:
        return repr(np.asarray(self))


def key_items(column: NDArray[Any]) -> list[Any]:
    """As Python's own values, but for times, which would lose their nanoseconds."""
    is_time = column.dtype.kind in "Mm" and column.dtype != "M8[D]"
    return list(column if is_time else column.tolist())


def _lookup_keys(column: NDArray[Any]) -> list[Any]:
    if column.dtype == object:
        return [_lookup_key(part, column) for part in column]
    return list((column.view(np.int64) if column.dtype.kind in "Mm" else column).tolist())


def _lookup_key(part: Any, column: NDArray[Any]) -> Hashable:
    if column.dtype.kind == "M":  # a period is its start once its own type is lost, as in a file
        part = getattr(part, "start_time", part)
    time = time_of(part)
    if column.dtype.kind in "Mm":
        wanted = Time.DATES if column.dtype.kind == "M" else Time.DURATIONS
        if time is not wanted and not isinstance(part, str):
            return None
        value = column.dtype.type(numpy_time(part))
        ticks = value.astype(column.dtype)
        return int(ticks.view(np.int64)) if ticks == value else None
    if column.dtype.kind == "f" and isinstance(part, float | np.floating):
        with np.errstate(over="ignore"):
            return float(column.dtype.type(as_level(part)))
    return (time, as_level(part)) if time else as_level(part)
