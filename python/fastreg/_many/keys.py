"""Group keys: codes for a batch's rows, values that outlast the batch, and their final order."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastreg._design.levels import Order, in_order, order_of
from fastreg._errors import DataError
from fastreg._sources.batch import Column, Labels, Level, Numbers, Time
from fastreg._sources.columns import first_seen
from fastreg._sources.labels import is_padded, level_text

_NANOSECONDS = {"D": 86_400 * 10**9, "s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}
"""Dates are kept as whole nanoseconds, so that batches in different units agree."""


class KeyKind(NamedTuple):
    """What the batches have shown of a key column."""

    dtypes: frozenset[np.dtype[Any]] = frozenset()
    """Object for labels, and a datetime64 or timedelta64 for times."""
    order: Order = frozenset()

    @classmethod
    def of(cls, column: Column) -> KeyKind:
        if isinstance(column, Labels):
            order = order_of(column.levels) if column.ordered else frozenset()
            return cls(frozenset([np.dtype(object)]), order)
        if not column.ticks_per_day:
            return cls(frozenset([column.values.dtype]))
        unit = next(unit for unit, size in _NANOSECONDS.items() if _tick(column) % size == 0)
        kind = "m" if column.time is Time.DURATIONS else "M"
        return cls(frozenset([np.dtype(f"{kind}8[{unit}]")]))

    def merged(self, other: KeyKind) -> KeyKind:
        return KeyKind(self.dtypes | other.dtypes, self.order | other.order)

    def as_array(self, name: str, values: Sequence[Level]) -> tuple[NDArray[Any], NDArray[Any]]:
        """The keys as users see them, and numbers that sort as they do."""
        kinds = {dtype.kind for dtype in self.dtypes}
        dtype: Any = np.result_type(*self.dtypes) if len(kinds) == 1 else np.dtype(object)
        if dtype.kind in "Mm":
            size = _NANOSECONDS[np.datetime_data(dtype)[0]]
            ticks = np.array([int(value) // size for value in values], np.int64)
            return ticks.view(dtype), ticks
        if kinds & {"M", "m"}:
            what = "dates" if "M" in kinds else "durations"
            raise DataError(f"{name} holds {what} in only part of the data. Give it one type.")
        array = np.array(values, dtype)
        if dtype.kind != "O":
            return array, array
        ranks = {level: rank for rank, level in enumerate(in_order(set(values), self.order))}
        if not any(isinstance(value, str) for value in values):  # numbers that came as labels
            numbers = np.array(values)
            array = numbers if numbers.tolist() == list(values) else array
        elif not all(isinstance(value, str) for value in values):
            text, count = Counter(map(level_text, ranks)).most_common(1)[0]
            if count > 1:
                raise DataError(
                    f"{name} has the key {text} both as a number and as text. Give it one type."
                )
            if any(map(is_padded, ranks)):  # beside 09, a file's 10 is a code too
                array = np.array(list(map(level_text, values)), object)
        return array, np.array([ranks[value] for value in values])


def encode(columns: Sequence[Column]) -> tuple[NDArray[np.int32], list[Any]]:
    """Each row's group or -1, and each group's key: a value, or for several columns a tuple."""
    codes, first_rows = _encode_one(columns[0])
    for column in columns[1:]:
        inner, inner_rows = _encode_one(column)
        pairs = codes * np.int64(len(inner_rows)) + inner
        codes, first_rows = first_seen(Numbers(pairs, (codes < 0) | (inner < 0)))
    values = [_values_at(column, first_rows) for column in columns]
    return codes, values[0] if len(columns) == 1 else list(zip(*values, strict=True))


def _encode_one(column: Column) -> tuple[NDArray[np.int32], NDArray[np.int64]]:
    if isinstance(column, Labels):
        column = Numbers(column.codes, column.codes < 0)
    return first_seen(column)


def _values_at(column: Column, rows: NDArray[np.int64]) -> list[Any]:
    if isinstance(column, Labels):
        return [column.levels[code] for code in column.codes[rows].tolist()]
    values = column.values[rows]
    if column.ticks_per_day:
        values = values.astype(object) * _tick(column)
    return list(values.tolist())


def _tick(column: Numbers) -> int:
    if column.ticks_per_day > _NANOSECONDS["D"]:
        raise DataError("Times that serve as keys must be in nanoseconds or a coarser unit.")
    return round(_NANOSECONDS["D"] / column.ticks_per_day)
