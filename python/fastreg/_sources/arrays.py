"""NumPy arrays, masked arrays, memory maps and lists as numeric columns."""

from __future__ import annotations

import numbers
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastreg._errors import DataError
from fastreg._sources.batch import Numbers, Time

TICKS_PER_DAY = {"W": 1 / 7, "D": 1.0, "h": 24.0, "m": 1440.0} | {
    unit: 86400.0 * 1000**power
    for power, unit in enumerate(["s", "ms", "us", "ns", "ps", "fs", "as"])
}
_NOT_A_TIME = np.iinfo(np.int64).min


def array_numbers(data: Any, name: str) -> Numbers:
    """View `data` as numbers of the same shape. An array of a numeric type is never copied."""
    missing = None
    if type(data) is np.ndarray:
        values = data
    else:
        if hasattr(data, "toarray"):
            raise DataError(f"{name} is a sparse matrix; pass {name}.toarray(), whole or in parts.")
        try:
            values = np.asarray(data)
        except ValueError as error:
            raise DataError(f"The rows of {name} differ in length.") from error
        mask = getattr(data, "mask", None)
        if isinstance(data, np.ndarray) and isinstance(mask, np.ndarray):
            missing = mask
    kind = values.dtype.kind
    if kind in "fiub":
        return Numbers(values, missing)
    if kind in "Mm":
        return _ticks(values, missing)
    if kind == "c":
        raise DataError(f"{name} holds complex numbers; fit the real and imaginary parts apart.")
    # NumPy turns a list with one word in it into all text, which would hide the culprit.
    return _from_objects(np.asarray(data, dtype=object), missing, name)


def _ticks(values: NDArray[Any], missing: NDArray[np.bool_] | None) -> Numbers:
    unit, step = np.datetime_data(values.dtype)
    if unit in ("Y", "M", "generic"):  # of uneven length
        values, unit, step = values.astype(f"{values.dtype.kind}8[D]"), "D", 1
    ticks = values.view(np.dtype(np.int64).newbyteorder(values.dtype.byteorder))
    if ticks.size and ticks.min() == _NOT_A_TIME:
        missing = np.isnat(values) if missing is None else missing | np.isnat(values)
    time = Time.DURATIONS if values.dtype.kind == "m" else Time.DATES
    return Numbers(ticks, missing, TICKS_PER_DAY[unit] / step, time)


def _from_objects(cells: NDArray[Any], missing: NDArray[np.bool_] | None, name: str) -> Numbers:
    if cells.ndim == 0:
        raise DataError(f"{name} must be an array, list, Series or frame, not {cells.item()!r}.")
    values = np.full(cells.shape, np.nan)
    for place, cell in np.ndenumerate(cells):
        is_masked = missing is not None and missing[place]
        if is_masked or cell is None or type(cell).__name__ == "NAType":
            continue
        is_number = isinstance(cell, numbers.Number | np.bool_)
        if not is_number or isinstance(cell, complex | np.timedelta64):
            column = f"Column {place[1]} of {name}" if len(place) > 1 else name
            raise DataError(
                f"{column} holds {cell!r} in row {place[0]}, which is not a real number. "
                "Convert it, or use a formula if the column is a factor."
            )
        values[place] = cell
    return Numbers(values)
