"""One vector of any kind as a `Column`, and conversions between the kinds of column."""

from __future__ import annotations

import datetime
import difflib
import numbers
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastreg import _core
from fastreg._config import thread_count
from fastreg._errors import DataError, some_of
from fastreg._sources.arrays import array_numbers
from fastreg._sources.batch import Column, Labels, Level, Numbers, Time
from fastreg._sources.labels import as_level, as_utc
from fastreg._sources.series import library_column, library_of


def row_place(row: int) -> str:
    return f"row {row}"


def as_numbers(obj: Any, name: str) -> Numbers:
    """One vector as numbers; text in it is a `DataError`."""
    if type(obj) is np.ndarray and obj.ndim == 1 and obj.dtype.kind == "f":
        return Numbers(obj)
    return require_numbers(as_column(obj, name), name)


def as_column(
    obj: Any, name: str, *, categorical: bool = False, locate: Callable[[int], str] = row_place
) -> Column:
    """One vector as the data has it. Numbers mixed with text are refused unless `categorical`."""
    found = library_column(obj, name) if library_of(obj) else obj
    if isinstance(found, Numbers | Labels):
        return found
    cells = as_vector(found, name)
    if cells.dtype.kind not in "OUST":
        return array_numbers(cells, name)
    return _object_column(cells.tolist(), name, categorical, locate)


def as_vector(obj: Any, name: str) -> NDArray[Any]:
    """A list or array as one dimension, without NumPy's turning numbers beside text into text."""
    if isinstance(obj, np.ndarray):
        cells = obj
    else:
        try:
            cells = np.asarray(obj)
        except ValueError as error:
            raise DataError(f"{name} must hold one value in each row.") from error
        if cells.dtype.kind in "US":
            cells = np.asarray(obj, dtype=object)
    if cells.ndim == 2 and cells.shape[1] == 1:
        return np.asarray(cells).ravel() if isinstance(cells, np.matrix) else cells[:, 0]
    if cells.ndim != 1:
        found = f"an array of shape {cells.shape}" if cells.ndim else f"one {type(obj).__name__}"
        raise DataError(f"{name} must be a single column of values, not {found}.")
    return cells


def require_numbers(column: Column, name: str, locate: Callable[[int], str] = row_place) -> Numbers:
    if isinstance(column, Numbers):
        return column
    present = column.codes >= 0
    if not present.any():
        return Numbers(np.full(len(present), np.nan))
    words = np.array([not _reads_as_number(level) for level in column.levels])
    culprits = present & words[column.codes]
    row = int(np.argmax(culprits if culprits.any() else present))
    level = column.levels[column.codes[row]]
    kind = "text" if isinstance(level, str) else "category"
    raise DataError(
        f"{name} must be numeric, but holds the {kind} {level!r} in {locate(row)}. "
        "Convert the column to numbers or dates; labels suit only a factor in a formula."
    )


def refuse_stray_words(column: Labels, name: str, locate: Callable[[int], str]) -> None:
    """Refuse text that is many numbers and a word or two, as a frame's reader leaves it."""
    words = []
    if len(column.levels) <= 20 or column.ordered:
        return
    for code, level in enumerate(column.levels):
        if not _reads_as_number(level):
            words.append(code)
        if len(words) > 3:
            return
    if (rows := np.flatnonzero(np.isin(column.codes, words))).size:
        raise _mixed(name, column.levels[column.codes[rows[0]]], locate(int(rows[0])))


def as_labels(column: Column) -> Labels:
    """Levels by value: whole floats as integers, dates as ISO text and durations as days."""
    if isinstance(column, Labels):
        return column
    codes, first_rows = first_seen(column)
    distinct = column.values[first_rows]
    if column.time is Time.DURATIONS:
        distinct = distinct / column.ticks_per_day
    elif column.ticks_per_day:
        return Labels(
            codes, [as_level(_moment(ticks, column.ticks_per_day)) for ticks in distinct.tolist()]
        )
    # Through text, so that a float32 0.1 is the level 0.1.
    exact = distinct.astype(str).astype(float) if distinct.dtype == np.float32 else distinct
    return Labels(codes, [as_level(value) for value in exact.tolist()])


def missing_rows(column: Column) -> NDArray[np.bool_]:
    if isinstance(column, Labels):
        return column.codes < 0
    absent: NDArray[np.bool_] = np.isnan(column.values)
    return absent if column.missing is None else absent | column.missing


def first_seen(column: Numbers) -> tuple[NDArray[np.int32], NDArray[np.int64]]:
    """Codes in the order that values turn up, -1 where missing; and each code's first row."""
    dtype = column.values.dtype
    readable = np.float64 if dtype.char in "eg" else dtype.newbyteorder("=")
    values = column.values.astype(readable, copy=False)
    return _core.labels.of_numbers(column._replace(values=values), thread_count(None))


def slice_column(column: Column, start: int, stop: int) -> Column:
    if isinstance(column, Labels):
        return column._replace(codes=column.codes[start:stop])
    missing = None if column.missing is None else column.missing[start:stop]
    return column._replace(values=column.values[start:stop], missing=missing)


def is_frame(obj: object) -> bool:
    """Whether `obj` is an in-memory table of pandas, Polars or Arrow."""
    return bool(library_of(obj)) and hasattr(type(obj), "columns") and hasattr(obj, "__len__")


def has_rows(values: Any) -> bool:
    """Whether this is a vector, as opposed to a single value."""
    is_sized = hasattr(values, "__len__") and not isinstance(values, str)
    return is_sized and getattr(values, "ndim", 1) > 0


def check_same_index(named: Mapping[str, object]) -> None:
    """Refuse pandas objects whose rows would pair differently by position and by index."""
    if (pandas := sys.modules.get("pandas")) is None:
        return
    kinds = (pandas.Series, pandas.DataFrame)
    indexes = [(name, obj.index) for name, obj in named.items() if isinstance(obj, kinds)]
    for name, index in indexes[1:]:
        if len(index) == len(indexes[0][1]) and not index.equals(indexes[0][1]):
            raise DataError(
                f"The pandas indexes of {indexes[0][0]} and {name} differ, so their rows may not "
                "correspond. Align them (.loc or .reindex), or pass .to_numpy() to pair rows by "
                "position."
            )


def unknown_column(name: str, available: Iterable[str], where: str = "The data") -> DataError:
    """The error for a column that is not there, with the nearest names."""
    names = {other.strip().casefold(): other for other in available}
    if nearest := difflib.get_close_matches(name.strip().casefold(), names, n=3):
        hint = f"Did you mean {' or '.join(repr(names[key]) for key in nearest)}?"
    elif names:
        hint = f"Its columns are {some_of([repr(other[:60]) for other in names.values()], 20)}."
    else:
        hint = "It has no columns."
    return DataError(f"{where} has no column {name!r}. {hint}")


def find_column(name: str, available: Sequence[str], where: str = "The data") -> int:
    """The position of the one column with this name."""
    count = available.count(name)
    if count == 0:
        raise unknown_column(name, available, where)
    if count > 1:
        raise DataError(f"{where} has {count} columns named {name!r}; rename all but one.")
    return available.index(name)


def _moment(ticks: int, ticks_per_day: float) -> np.datetime64[Any]:
    if ticks_per_day < 86400:
        return np.datetime64(round(ticks * 86400 / ticks_per_day), "s")
    units: dict[int, Any] = {1: "s", 10**3: "ms", 10**6: "us"}
    return np.datetime64(ticks, units.get(round(ticks_per_day / 86400), "ns"))


def _object_column(
    cells: list[Any], name: str, categorical: bool, locate: Callable[[int], str]
) -> Column:
    try:
        distinct = dict.fromkeys(cells)
    except TypeError as error:
        raise DataError(f"{name} must hold one number, date or text in each row.") from error
    present = [cell for cell in distinct if not _is_missing(cell)]
    numeric = [isinstance(cell, numbers.Number | np.bool_) for cell in present]
    if all(numeric) and not (categorical and any(map(_is_long_identifier, present))):
        values = _python_numbers(present, name)
    elif all(isinstance(cell, datetime.date | np.datetime64) for cell in present):
        values = np.array([as_utc(cell) for cell in present], dtype="M8")
    elif all(isinstance(cell, datetime.timedelta | np.timedelta64) for cell in present):
        values = np.array(present, dtype="m8[us]")
    elif any(numeric) and not categorical:
        word = present[numeric.index(False)]
        raise _mixed(name, word, locate(next(i for i, cell in enumerate(cells) if cell is word)))
    else:
        values = None
    places: dict[Level, int] = {}
    code_of = dict.fromkeys(distinct, -1)
    for place, cell in enumerate(present):
        code_of[cell] = places.setdefault(as_level(cell), len(places)) if values is None else place
    codes = np.fromiter(map(code_of.__getitem__, cells), np.int32, len(cells))
    if values is None:
        return Labels(codes, list(places))
    if not present:
        return Numbers(np.full(len(cells), np.nan))
    missing = codes < 0 if len(present) < len(distinct) else None
    return array_numbers(values[codes], name)._replace(missing=missing)


def _python_numbers(cells: list[Any], name: str) -> NDArray[Any]:
    values = np.array(cells)
    try:
        return values.astype(np.float64) if values.dtype == object else values
    except (OverflowError, TypeError) as error:
        raise DataError(f"{name} holds a number that is not a float64: {error}.") from error


def _is_long_identifier(cell: Any) -> bool:
    return not isinstance(cell, float | np.floating) and abs(cell) >= 2**53


def _is_missing(cell: Any) -> bool:
    return cell is None or type(cell).__name__ == "NAType" or bool(cell != cell)


def _reads_as_number(level: Level) -> bool:
    try:
        float(level)
    except ValueError:
        return False
    return True


def _mixed(name: str, word: object, place: str) -> DataError:
    return DataError(
        f"{name} holds numbers, but also {word!r} in {place}. Correct that value or make it "
        f"missing; if the column is a factor, write C({name})."
    )
