"""Which rows a window holds, and the times that order them."""

from __future__ import annotations

import datetime
import math
import numbers
import operator
import re
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastreg._errors import DataError
from fastreg._sources.batch import Column, Labels, Time
from fastreg._sources.columns import missing_rows, values_at
from fastreg._sources.labels import numpy_time

_LONGEST = 2**62
_SECONDS = {
    **dict.fromkeys(("w", "week", "weeks"), 604_800),
    **dict.fromkeys(("d", "day", "days"), 86_400),
    **dict.fromkeys(("h", "hour", "hours"), 3600),
    **dict.fromkeys(("min", "minute", "minutes"), 60),
    **dict.fromkeys(("s", "second", "seconds"), 1),
} | {unit: Fraction(1, 1000**n) for n, unit in enumerate(("ms", "us", "ns", "ps", "fs", "as"), 1)}
_PART = r"\s*([0-9]{1,20}(?:\.[0-9]{1,20})?)\s*([a-zA-Z]+)\s*"
_ISO_DATE = r"[0-9]{4}(-[0-9]{2}(-[0-9]{2}([T ][0-9:.]+)?)?)?"


class Windows(NamedTuple):
    """The core's `WindowRule`, once `in_ticks` has turned seconds into the data's own unit."""

    length: Any
    is_timed: bool
    halflife: Any
    decays_in_time: bool
    joins_ties: bool
    first_row: int
    least_nobs: int | None

    @classmethod
    def checked(
        cls, window: Any, halflife: Any, min_nobs: int | None, expanding: bool, has_counts: bool
    ) -> Windows:
        span, fading = _seconds("window", window), _seconds("halflife", halflife)
        rows, least = None if span else _count("window", window), _count("min_nobs", min_nobs)
        if least and rows and least > rows and not has_counts:
            raise DataError(f"min_nobs is {least:,}, but a window has only {rows:,} rows.")
        is_number = isinstance(halflife, numbers.Real) and not isinstance(halflife, bool)
        if not (fading or halflife is None or (is_number and 1e-9 < halflife < 1e100)):
            raise DataError(
                'halflife must be a number of rows above 0, or a time such as "30d", not '
                f"{halflife!r}."
            )
        return cls(
            span or rows or _LONGEST,
            bool(span),
            fading or float(halflife or 0),
            bool(fading),
            bool(span or (fading and not rows)),
            0 if expanding or not rows else rows - 1,
            least,
        )

    @property
    def needs_times(self) -> bool:
        return self.is_timed or self.decays_in_time

    def in_ticks(self, times: NDArray[Any] | None, coefficients: int) -> Windows:
        most = _LONGEST if self.is_timed else self.length
        self = self._replace(least_nobs=self.least_nobs or min(coefficients, most))
        if times is None or not self.needs_times:
            return self
        if times.dtype.kind not in "Mm":
            raise DataError(
                "A window or a half-life in time needs dates, times or durations in on=, but it "
                "holds plain numbers. Convert them, or give a number of rows."
            )
        tick = _seconds_in(times.dtype)
        return self._replace(
            length=min(math.ceil(self.length / tick), 2**63 - 1) if self.is_timed else self.length,
            halflife=float(self.halflife / tick) if self.decays_in_time else self.halflife,
        )


def _count(name: str, count: Any) -> int | None:
    if count is None:
        return None
    if isinstance(count, bool) or not hasattr(count, "__index__") or operator.index(count) < 1:
        time = ', a time such as "90d"' * (name == "window")
        raise DataError(
            f"{name} must be a whole number of at least 1{time}, or None, not {count!r}."
        )
    return min(operator.index(count), _LONGEST)


def _seconds(name: str, span: Any) -> Fraction | None:
    """None if it is no length of time."""
    found = Fraction(0)
    if isinstance(span, datetime.timedelta | np.timedelta64):
        own = numpy_time(span)
        if np.datetime_data(own.dtype)[0] not in ("Y", "M", "generic"):
            found = int(own.astype(np.int64)) * _seconds_in(own.dtype)
    elif not isinstance(span, str):
        return None
    elif len(span) < 100 and not re.sub(_PART, "", span):
        # "MS" is a month's start in pandas.
        parts = [(n, unit if unit == "MS" else unit.lower()) for n, unit in re.findall(_PART, span)]
        if all(unit in _SECONDS for _, unit in parts):
            found += sum(Fraction(n) * _SECONDS[unit] for n, unit in parts)
    if found <= 0:
        raise DataError(
            f'{name} must be a number of rows or a time above 0, such as "90d" or "1h30min", not '
            f"{span!r}. The units are w, d, h, min, s, ms, us and ns; write months and years in "
            "days."
        )
    return found


def _seconds_in(dtype: np.dtype[Any]) -> Fraction:
    unit, steps = np.datetime_data(dtype)
    return Fraction(steps * _SECONDS["min" if unit == "m" else unit.lower()])


class Times(NamedTuple):
    """A column that orders rows, as dates, durations, whole numbers or floats."""

    values: NDArray[Any]
    missing: NDArray[np.bool_]
    kind: Time | None

    @classmethod
    def of(cls, column: Column) -> Times:
        missing, kind = missing_rows(column), column.time
        if isinstance(column, Labels):
            levels = _ordered_levels(column)
            kind = kind or (Time.DATES if levels.dtype.kind == "M" else None)
            values = levels[np.maximum(column.codes, 0)]
        else:
            values = values_at(column, slice(None))  # type: ignore[arg-type]
        if values.dtype.char in "ef":  # as for labels, a float32 0.1 is 0.1
            distinct, places = np.unique(values, return_inverse=True)
            values = distinct.astype(str).astype(np.float64)[places]
        if values.dtype.kind in "iub" and values.dtype != np.uint64:
            values = values.astype(np.int64, copy=False)
        elif values.dtype.kind == "u" and values.max(initial=0) < 2**63:
            values = values.astype(np.int64)
        elif values.dtype.kind not in "Mm":
            values = values.astype(np.float64) + 0.0  # which has no -0
        return cls(values, missing, kind)

    def check_kind(self, kind: Time | None, wording: str = "on holds both {} and {}") -> None:
        if kind is not self.kind and not self.missing.all():
            mine, theirs = (each.value if each else "numbers" for each in (self.kind, kind))
            raise DataError(f"{wording.format(theirs, mine)}. Give it one type.")


def check_units(*pieces: NDArray[Any]) -> None:
    """NumPy joins and compares times in the finest of their units, where they may wrap around."""
    if any(each.dtype.kind not in "Mm" for each in pieces):
        return
    finest = np.result_type(*{each.dtype for each in pieces})
    for each in pieces:
        if each.dtype != finest:
            is_lost = (each.astype(finest).astype(each.dtype) != each) & ~np.isnat(each)
            if is_lost.any():
                raise DataError(
                    f"on holds {each[is_lost][0]}, which is out of range for its other values, of "
                    f"type {finest}. Give them all a coarser unit."
                )


def sorting_keys(values: NDArray[Any]) -> NDArray[np.int64]:
    """Whole numbers in the same order. For floats, this is its own inverse."""
    bits = values.view(np.int64)
    return bits ^ ((bits >> 63) & (2**63 - 1)) if values.dtype.kind == "f" else bits


def _ordered_levels(column: Labels) -> NDArray[Any]:
    levels: list[Any] = list(column.levels) or [0]
    if not any(isinstance(level, str) for level in levels):
        values: NDArray[Any] = np.array(levels)
        is_days = column.time is Time.DURATIONS
        return np.round(values * 86_400e6).astype("m8[us]") if is_days else values
    texts = list(map(str, levels))
    odd = next((text for text in texts if not re.fullmatch(_ISO_DATE, text)), None)
    if odd is None:
        try:
            dates = np.array(texts, "M8")
            return dates.astype(np.promote_types(dates.dtype, "M8[D]"))
        except ValueError as error:
            raise DataError(f"on holds text that is no date: {error}.") from None
    raise DataError(
        f"on must hold dates, times or numbers, but has the text {odd!r}, whose order is not "
        "known. Convert the column."
    )
