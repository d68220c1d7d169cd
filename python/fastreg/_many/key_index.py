"""Finds a fit by its key, given as the result shows it or as the data had it."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastreg._sources.labels import as_level, as_utc


class KeyIndex:
    def __init__(self, columns: Sequence[NDArray[Any]]) -> None:
        self._columns = columns
        plain = (each.view(np.int64) if each.dtype.kind in "Mm" else each for each in columns)
        keys = zip(*(each.tolist() for each in plain), strict=True)
        self._positions = {key: position for position, key in enumerate(keys)}

    def position(self, key: Any) -> int | None:
        parts = key if isinstance(key, tuple) else (key,)
        try:
            pairs = zip(parts, self._columns, strict=True)
            return self._positions.get(tuple(_as_stored(*pair) for pair in pairs))
        except (ValueError, TypeError):
            return None


def key_items(column: NDArray[Any]) -> list[Any]:
    """As Python's own values, but for times, which would lose their nanoseconds."""
    return list(column if column.dtype.kind in "Mm" else column.tolist())


def _as_stored(part: Any, column: NDArray[Any]) -> Hashable:
    if column.dtype.kind in "Mm":
        part = part.to_timestamp() if hasattr(part, "to_timestamp") else part  # a pandas period
        # pandas keeps the nanoseconds in asm8.
        time = column.dtype.type(part.asm8 if hasattr(part, "asm8") else as_utc(part))
        ticks = time.astype(column.dtype)
        return int(ticks.view(np.int64)) if ticks == time else None
    if column.dtype.kind == "f" and isinstance(part, float):
        with np.errstate(over="ignore"):
            return float(column.dtype.type(part))
    return as_level(part)
