"""The numeric columns of a short, wide frame, where a call for each costs more than a copy."""

from __future__ import annotations

import sys
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastreg._sources.series import library_of

_MOST_ROWS = 1024
_FEWEST_COLUMNS = 8
_NUMPY = frozenset(map(np.dtype, ["f8", "f4", "i8", "i4", "i2", "i1", "u1", "?"]))  # none swapped
_POLARS = ("Float64", "Float32", "Int64", "Int32", "Int16", "Int8", "UInt8")
_ARROW = ("double", "float", "int64", "int32", "int16", "int8", "uint8")


def numbers_together(frame: Any, positions: Sequence[int]) -> dict[int, NDArray[Any]]:
    """Some of these columns by position, each in its own type: one call takes all of a type."""
    if len(positions) < _FEWEST_COLUMNS or not 0 < len(frame) <= _MOST_ROWS:
        return {}
    types_of, take = _LIBRARIES[str(library_of(frame))]
    types, alike = types_of(frame), defaultdict(list)
    for j in sorted(positions):
        alike[types[j]].append(j)
    arrays: dict[int, NDArray[Any]] = {}
    for kind, chosen in alike.items():
        if len(chosen) >= _FEWEST_COLUMNS and (block := take(frame, chosen, kind)) is not None:
            arrays.update(zip(chosen, block.T, strict=True))
    return arrays


def _pandas_types(frame: Any) -> list[Any]:
    return [each if isinstance(each, np.dtype) else None for each in frame.dtypes.tolist()]


def _from_pandas(frame: Any, chosen: list[int], kind: Any) -> Any:
    if kind not in _NUMPY:
        return None
    return (frame if len(chosen) == frame.shape[1] else frame.take(chosen, axis=1)).to_numpy()


def _polars_types(frame: Any) -> list[Any]:
    return list(map(type, frame.dtypes))


def _from_polars(frame: Any, chosen: list[int], kind: Any) -> Any:
    if kind.__name__ not in _POLARS:
        return None
    block = (frame if len(chosen) == frame.width else frame[:, chosen]).to_numpy()
    return block if block.dtype.name == kind.__name__.lower() else None  # a null makes floats


def _arrow_types(table: Any) -> list[Any]:
    return [each.id for each in table.schema.types]


def _from_arrow(table: Any, chosen: list[int], _: int) -> Any:
    arrow, kind = sys.modules["pyarrow"], table.schema.field(chosen[0]).type
    if str(kind) not in _ARROW:
        return None
    part = table if len(chosen) == table.num_columns else table.select(chosen)
    [batch] = part.combine_chunks().to_batches() if isinstance(part, arrow.Table) else [part]
    with suppress(arrow.ArrowTypeError):  # integers with a null
        return batch.to_tensor(
            null_to_nan=arrow.types.is_floating(kind), row_major=False
        ).to_numpy()
    return None


_LIBRARIES: dict[str, tuple[Callable[..., Any], Callable[..., Any]]] = {
    "pandas": (_pandas_types, _from_pandas),
    "polars": (_polars_types, _from_polars),
    "pyarrow": (_arrow_types, _from_arrow),
}
