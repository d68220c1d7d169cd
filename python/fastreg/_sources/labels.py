"""The one rule for when two values are the same label: a level, a group's key or a cluster.

Values that `as_level` spells alike are one label. Two that may or may not be one, such as 1 and
"1", are refused.
"""

from __future__ import annotations

import datetime
import math
import numbers
import re
import unicodedata
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastreg._errors import DataError
from fastreg._sources.batch import Column, Labels, Level, Time

_DAY = np.timedelta64(1, "D")
_ISO_TIME = r"-?\d{4,}-\d\d-\d\d(T[\d:.]+)?"
_TYPED_DIGITS = 12
"""A fraction with more digits than this was computed."""


def as_level(value: Any) -> Level:
    """A value as a label, spelled alike whichever type holds it. A label stays as it is."""
    if isinstance(value, np.float32 | np.float16):
        value = float(str(value))  # so that a float32 0.1 is 0.1
    elif isinstance(value, np.generic) and value.dtype.kind not in "Mm":
        value = value.item()
    if isinstance(value, int):
        return value
    if isinstance(value, datetime.timedelta | np.timedelta64):
        return _days(numpy_time(value))
    if isinstance(value, numbers.Number) and not isinstance(value, complex):
        exact: Any = value
        number = float(exact)
        if not number.is_integer() or (isinstance(exact, float) and abs(number) >= 2**63):
            return number
        return int(exact) if exact == int(exact) else int(number)
    if isinstance(value, datetime.date | np.datetime64):
        return str(np.datetime_as_string(numpy_time(value), unit="auto"))
    if isinstance(value, bytes):
        value = value.decode(errors="backslashreplace")
    return unicodedata.normalize("NFC", value if isinstance(value, str) else str(value))


def as_levels(values: Sequence[Any]) -> Sequence[Level | None]:
    """Each value's label, or None where it is missing. Text in normal form comes back as it is."""
    with suppress(TypeError):
        if unicodedata.is_normalized("NFC", "\n".join(values)):
            return values
    return [None if is_missing(value) else as_level(value) for value in values]


def number_levels(values: NDArray[Any]) -> list[Level]:
    """`as_level` of each value of an array of numbers, dates or durations."""
    if values.dtype.kind == "M":
        return list(np.datetime_as_string(values, unit="auto").tolist())
    if values.dtype.kind in "iub":
        return list(values.tolist())
    if values.dtype.char in "ef":
        values = values.astype(str).astype(np.float64)
    if values.dtype.char != "d":
        return list(map(as_level, values))
    return [int(x) if x.is_integer() and abs(x) < 2**63 else x for x in values.tolist()]


def is_missing(value: Any) -> bool:
    return value is None or type(value).__name__ == "NAType" or bool(value != value)


def numpy_time(value: Any) -> Any:
    """A date, time or duration of Python or pandas as NumPy's, in UTC if it has a zone."""
    if getattr(value, "nanosecond", 0) or getattr(value, "nanoseconds", 0):
        return value.asm8
    if isinstance(value, datetime.timedelta):
        return np.timedelta64(value)
    if isinstance(value, datetime.datetime) and value.utcoffset() is not None:
        return np.datetime64(value.replace(tzinfo=None)) - np.timedelta64(value.utcoffset())
    return np.datetime64(value) if isinstance(value, datetime.date) else value


def time_of(value: Any) -> Time | None:
    if isinstance(value, datetime.date | np.datetime64):
        return Time.DATES if getattr(value, "tzinfo", None) is None else Time.ZONED
    return Time.DURATIONS if isinstance(value, datetime.timedelta | np.timedelta64) else None


def time_of_all(values: Sequence[Any], name: str) -> Time | None:
    """The kind of time that the values are, if each is one. Two kinds are refused."""
    if set(map(type, values)) <= {str, int, float}:
        return None
    times = {time_of(value) for value in values if not is_missing(value)}
    _require_one_time(times, name)
    return times.pop() if len(times) == 1 else None


def _require_one_time(times: Iterable[Time | None], name: str) -> None:
    if len(kinds := sorted(each.value for each in times if each)) > 1:
        raise DataError(f"{name} holds both {kinds[0]} and {kinds[1]}. Give it one type.")


def _days(duration: Any) -> Level:
    """A duration in days, whatever its unit; as text if a float would merge it with the next."""
    unit = np.promote_types(duration.dtype, _DAY.dtype)
    ticks, per_day = (int(each.astype(unit).astype(np.int64)) for each in (duration, _DAY))
    days, steps_per_day = ticks / per_day, 86_400
    while ticks * steps_per_day % per_day:  # seconds, milliseconds and so on
        steps_per_day *= 1000
    if math.ulp(days) * steps_per_day < 1:
        return as_level(days)
    import decimal

    return f"{decimal.Context(prec=30).divide(ticks, per_day):f}"


def twin_of(level: Level) -> Level:
    """The same label in another type: text as the value it spells, or a float64 as a float32."""
    if isinstance(level, str):
        return level if isinstance(value := spelled_level(level), str) else value
    if isinstance(level, float) and 1e-37 < abs(level) < 2**23:
        single, typed = as_level(np.float32(level)), float(f"{level:.{_TYPED_DIGITS}g}")
        return level if typed in (level, single) else single
    return level


def refuse_twins(levels: Collection[Level], name: str, suspects: Iterable[Level]) -> None:
    """Refuse a label among `suspects` if `levels` has it in another type too."""
    for level in suspects:
        if (twin := twin_of(level)) != level and twin in levels:
            raise _two_types(name, level, twin)


def _two_types(name: str, first: Level, second: Level) -> DataError:
    if isinstance(first, str):
        return DataError(
            f"{name} has the level {first} both as a number and as text. Give it one type."
        )
    return DataError(
        f"{name} holds both {first} and {second}, which may be one label at two precisions. Give "
        "it one type, or round it."
    )


class LabelTypes(NamedTuple):
    """The types that a column of keys or clusters has had, in the batches where it has a value."""

    dtypes: frozenset[np.dtype[Any]] = frozenset()
    times: frozenset[Time | None] = frozenset()

    @classmethod
    def of(cls, column: Column) -> LabelTypes:
        dtype = np.dtype(object) if isinstance(column, Labels) else column.values.dtype
        return cls(frozenset([dtype]), frozenset([column.time]))

    def merged(self, other: LabelTypes) -> LabelTypes:
        return LabelTypes(self.dtypes | other.dtypes, self.times | other.times)

    def check(self, levels: Collection[Level], name: str) -> None:
        """Refuse the labels of several batches if their types may have split one, or joined two."""
        _require_one_time(self.times, name)
        if len(self.times) > 1:
            [time] = filter(None, self.times)
            if not all(map(is_time, levels)):
                raise DataError(
                    f"{name} holds {time.value} in only part of the data. Give it one type."
                )
        if len(self.dtypes) == 1 and np.dtype(object) not in self.dtypes:
            return
        if plain := {each for each in levels if not isinstance(each, str)}:
            refuse_twins(plain, name, levels)
        if floats := [each for each in self.dtypes if each.kind == "f"]:
            _refuse_rounded(sorted(plain), min(floats, key=lambda each: each.itemsize), name)


def _refuse_rounded(ascending: list[Any], narrowest: np.dtype[Any], name: str) -> None:
    """Refuse a label that another one becomes when it is rounded to the narrowest float type."""
    with np.errstate(over="ignore"):
        rounded = np.array(ascending, np.float64).astype(narrowest)
    for at in np.flatnonzero(rounded[1:] == rounded[:-1]).tolist():
        pair = ascending[at : at + 2]
        if as_level(rounded[at]) in pair:
            raise _two_types(name, *pair)


def spelled_level(text: str) -> Level:
    """The number, boolean or time that a label spells, else the label. 007 is a code: text."""
    if is_padded(text):
        return text
    if re.fullmatch(r"[+-]?[0-9]{1,30}", text):
        return int(text)
    if re.fullmatch(r"[+-]?([0-9]+\.[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?", text):
        return as_level(float(text))
    if re.match(r"\d{4}-\d\d-\d\d[T ]\d\d:", text):
        with suppress(ValueError, OverflowError):
            return as_level(datetime.datetime.fromisoformat(text.replace("Z", "+00:00")))
    return {"true": True, "false": False}.get(text.lower(), text)


def is_time(level: Level) -> bool:
    """Whether this is a date or a time, as `as_level` spells one."""
    return isinstance(level, str) and bool(re.fullmatch(_ISO_TIME, level))


def is_padded(level: Level) -> bool:
    """Whether this is digits with a leading zero, which a number would lose."""
    return isinstance(level, str) and bool(re.fullmatch("0[0-9]{1,29}", level))


def level_text(level: Level) -> str:
    """A level as it appears in names: 4.0 is 4, since a missing value can make integers floats."""
    return repr(level).removesuffix(".0") if isinstance(level, float) else str(level)
