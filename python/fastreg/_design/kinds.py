"""What kind of values a column has shown, and which kinds can stand together."""

from __future__ import annotations

from enum import Enum

from fastreg._sources.batch import Column, Labels, Numbers, Time
from fastreg._sources.columns import missing_rows, slice_column


class Kind(Enum):
    NUMBERS = "numbers"
    BOOLEANS = "booleans"
    DATES = Time.DATES.value
    ZONED = Time.ZONED.value
    DURATIONS = Time.DURATIONS.value
    TIMES = "times"
    """Of any of those three kinds: stored format 1 does not say which."""
    TEXT = "text"
    CATEGORIES = "numbered categories"

    @classmethod
    def of_time(cls, time: Time | None) -> Kind:
        return cls(time.value) if time else cls.NUMBERS

    @property
    def is_time(self) -> bool:
        return self in _TIMES

    @property
    def is_numeric(self) -> bool:
        return self is not Kind.TEXT and self is not Kind.CATEGORIES

    def joined(self, other: Kind) -> Kind | None:
        """The kind of a column that holds both, if it can."""
        if self is other:
            return self
        if {self, other} == {Kind.NUMBERS, Kind.BOOLEANS}:
            return Kind.NUMBERS
        is_any_time = self.is_time and other.is_time and Kind.TIMES in (self, other)
        return Kind.TIMES if is_any_time else None


_TIMES = (Kind.DATES, Kind.ZONED, Kind.DURATIONS, Kind.TIMES)


def kind_of(column: Column, bare: bool) -> Kind:
    """For a column that is not blank. Only a `bare` one in a formula is coded by its type."""
    if not isinstance(column, Labels):
        return _kind_of_numbers(column, bare)
    if column.time and not bare:
        return Kind.of_time(column.time)
    if any(isinstance(level, str) for level in column.levels):
        return Kind.TEXT
    return Kind.CATEGORIES if bare else Kind.NUMBERS


def _kind_of_numbers(column: Numbers, bare: bool) -> Kind:
    return Kind.BOOLEANS if bare and column.values.dtype.kind == "b" else Kind.of_time(column.time)


def first_present(column: Column) -> int | None:
    """The first row that has a value."""
    for part in (slice_column(column, 0, 64), column):  # the first rows nearly always settle it
        present = ~missing_rows(part)
        if present.any():
            return int(present.argmax())
    return None
