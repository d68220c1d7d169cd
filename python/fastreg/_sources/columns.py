"""One vector of any kind as a `Column`, and conversions between the kinds of column."""

from __future__ import annotations

import numbers
from collections import Counter
from collections.abc import Callable, Container, Iterable, Sequence
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastreg import _core
from fastreg._config import thread_count
from fastreg._errors import DataError, some_of
from fastreg._sources.arrays import TICKS_PER_DAY, array_numbers
from fastreg._sources.batch import Column, Labels, Level, Numbers, Time
from fastreg._sources.categories import labels_of
from fastreg._sources.labels import (
    as_level,
    is_missing,
    number_levels,
    numpy_time,
    refuse_twins,
    time_of,
    time_of_all,
)
from fastreg._sources.origin import Locate, row_place
from fastreg._sources.series import library_column, library_of

_UNITS = ("D", "s", "ms", "us", "ns", "ps", "fs", "as")
_ENDLESS_TICKS, _ENDLESS_DAYS = 2**63 - 1, 2**31 - 1
"""With either sign, these are how DuckDB hands over an infinite time or date."""


def as_numbers(obj: Any, name: str, locate: Locate = row_place) -> Numbers:
    """One vector as numbers; text in it is a `DataError`."""
    if type(obj) is np.ndarray and obj.ndim == 1 and obj.dtype.kind == "f":
        return Numbers(obj)
    return require_numbers(as_column(obj, name, locate=locate), name, locate)


def as_column(
    obj: Any, name: str, *, categorical: bool = False, locate: Locate = row_place
) -> Column:
    """One vector as numbers or labels. A mix of the two is refused unless `categorical`."""
    found = library_column(obj, name) if library_of(obj) else obj
    if not isinstance(found, Numbers | Labels):
        cells = as_vector(found, name)
        if cells.dtype.kind in "OUST":
            return _object_column(cells.tolist(), name, categorical, locate)
        found = array_numbers(cells, name)
    if found.time and isinstance(found, Numbers):
        _refuse_infinite_times(found, name, locate)
    return found


def _refuse_infinite_times(column: Numbers, name: str, locate: Locate) -> None:
    ticks, end = column.values, _ENDLESS_DAYS if column.ticks_per_day == 1 else _ENDLESS_TICKS
    if max(int(ticks.max(initial=0)), -int(ticks.min(initial=0))) < end:
        return
    if (infinite := (np.abs(ticks) == end) & ~missing_rows(column)).any():
        raise DataError(
            f"Column {name!r} has an infinite value in {locate(int(infinite.argmax()))}. Correct "
            "it, or make it missing to leave the row out."
        )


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


def require_numbers(column: Column, name: str, locate: Locate = row_place) -> Numbers:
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


def refuse_stray_words(column: Labels, name: str, locate: Locate) -> None:
    """Refuse a column of numbers that a few stray words have turned into text."""
    if len(column.levels) <= 20 or column.ordered:
        return
    codes = (code for code, level in enumerate(column.levels) if not _reads_as_number(level))
    if len(words := list(islice(codes, 4))) > 3:
        return
    if (rows := np.flatnonzero(np.isin(column.codes, words))).size:
        raise _stray_value(name, column.levels[column.codes[rows[0]]], locate(int(rows[0])))


def as_labels(column: Column) -> Labels:
    """Levels by value: whole floats as integers, dates as ISO text and durations as days."""
    if isinstance(column, Labels):
        return column
    codes, first_rows = first_seen(column)
    return labels_of(codes, levels_at(column, first_rows))._replace(time=column.time)


def distinct_rows(column: Column) -> tuple[NDArray[np.int32], NDArray[np.int64]]:
    """`first_seen`, for labels too."""
    if isinstance(column, Labels):
        column = Numbers(column.codes, column.codes < 0)
    return first_seen(column)


def levels_at(column: Column, rows: NDArray[np.int64]) -> list[Level]:
    """The labels of these rows, none of which may be missing."""
    if isinstance(column, Labels):
        return list(map(column.levels.__getitem__, column.codes[rows].tolist()))
    return number_levels(values_at(column, rows))


def values_at(column: Numbers, rows: NDArray[np.int64]) -> NDArray[Any]:
    """The values of these rows, with times as datetime64 or timedelta64."""
    values = column.values[rows]
    if not column.ticks_per_day:
        return values
    unit = next(unit for unit in _UNITS if TICKS_PER_DAY[unit] >= column.ticks_per_day)
    if round(TICKS_PER_DAY[unit] / column.ticks_per_day, 6) % 1:  # as for steps of 1.5 seconds
        unit = "ns"
    ticks = values.astype(np.int64) * round(TICKS_PER_DAY[unit] / column.ticks_per_day)
    return ticks.view(f"{'m' if column.time is Time.DURATIONS else 'M'}8[{unit}]")


def missing_rows(column: Column) -> NDArray[np.bool_]:
    if isinstance(column, Labels):
        return column.codes < 0
    absent: NDArray[np.bool_] = np.isnan(column.values)
    return absent if column.missing is None else absent | column.missing


def label_threads(rows: int) -> int:
    """For a short column, looking up the thread count would cost more than it could save."""
    return thread_count(None) if rows > 1 << 14 else 1


def first_seen(column: Numbers) -> tuple[NDArray[np.int32], NDArray[np.int64]]:
    """Codes in the order that values turn up, -1 where missing; and each code's first row."""
    dtype = column.values.dtype
    readable = np.float64 if dtype.char in "eg" else dtype.newbyteorder("=")
    values = column.values.astype(readable, copy=False)
    return _core.labels.of_numbers(column._replace(values=values), label_threads(len(values)))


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


def unknown_column(name: str, available: Iterable[str], where: str = "The data") -> DataError:
    """The error for a column that is not there, with the nearest names."""
    import difflib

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


def find_columns(
    names: Iterable[str], available: Sequence[str], where: str = "The data"
) -> list[int]:
    """`find_column` of each name, in linear time."""
    positions = dict(zip(available, range(len(available)), strict=True))
    if len(positions) < len(available):
        positions = {name: positions[name] for name, n in Counter(available).items() if n == 1}
    return [
        positions[name] if name in positions else find_column(name, available, where)
        for name in names
    ]


def _object_column(cells: list[Any], name: str, categorical: bool, locate: Locate) -> Column:
    try:
        code_of = dict.fromkeys(cells, -1)
    except TypeError as error:
        raise DataError(f"{name} must hold one number, date or text in each row.") from error
    present = [cell for cell in code_of if not is_missing(cell)]
    if not present:
        return Numbers(np.full(len(cells), np.nan))
    code_of.update(zip(present, range(len(present)), strict=True))
    codes = np.fromiter(map(code_of.__getitem__, cells), np.int32, len(cells))
    types = set(map(type, present))
    numeric = {each for each in types if issubclass(each, numbers.Number | np.bool_)}

    def mixed(is_odd: Callable[[Any], bool], usual: str) -> DataError:
        odd = next(filter(is_odd, present))
        return _stray_value(name, odd, locate(int(np.argmax(codes == code_of[odd]))), usual)

    if time := time_of_all(present, name):
        values = np.array(list(map(numpy_time, present)))
    elif types != {str} and any(map(time_of, present)) and (numeric or not categorical):
        raise mixed(lambda cell: not time_of(cell), "dates or durations")
    elif numeric == types and not (categorical and any(map(_changes_as_float, present))):
        values = _python_numbers(present, name)
    elif numeric and not categorical:
        raise mixed(lambda cell: type(cell) not in numeric, "numbers")
    else:
        labels = labels_of(codes, list(map(as_level, present)))
        if numeric:
            refuse_twins(set(labels.levels), name, labels.levels)
        return labels
    missing = codes < 0 if len(present) < len(code_of) else None
    return array_numbers(values[codes], name)._replace(missing=missing, time=time)


def _python_numbers(cells: list[Any], name: str) -> NDArray[Any]:
    values = np.array(cells)
    try:
        return values.astype(np.float64) if values.dtype == object else values
    except (OverflowError, TypeError) as error:
        raise DataError(f"{name} holds a number that is not a float64: {error}.") from error


def _changes_as_float(cell: Any) -> bool:
    """Whether it would be another label as a float64, as a long identifier would."""
    return not isinstance(cell, float) and (isinstance(cell, np.floating) or abs(cell) >= 2**53)


def _reads_as_number(level: Level) -> bool:
    try:
        float(level)
    except ValueError:
        return False
    return True


def _stray_value(name: str, word: object, place: str, usual: str = "numbers") -> DataError:
    return DataError(
        f"{name} holds {usual}, but also {word!r} in {place}. Correct that value or make it "
        f"missing; if the column is a factor, write C({name})."
    )


def numbered(count: int) -> tuple[str, ...]:
    """The names of a bare array's columns."""
    return tuple(f"x{j + 1}" for j in range(count))


def unused_name(name: str, *taken: Container[str]) -> str:
    """`name`, with underscores added until it is not taken."""
    while any(name in names for names in taken):
        name += "_"
    return name
