"""What kind of values a column has shown."""

from __future__ import annotations

from enum import Enum

from fastreg._sources.batch import Column, Labels
from fastreg._sources.columns import missing_rows, slice_column


class Kind(Enum):
    NUMBERS = "numbers"
    DATES = "dates"
    TEXT = "text"
    CATEGORIES = "numbered categories"


def kind_of(column: Column, bare: bool) -> Kind:
    """For a column that is not blank. Unless it is `bare`, categories are just their values."""
    if not isinstance(column, Labels):
        return Kind.DATES if column.ticks_per_day else Kind.NUMBERS
    if any(isinstance(level, str) for level in column.levels):
        return Kind.TEXT
    return Kind.CATEGORIES if bare else Kind.NUMBERS


def first_present(column: Column) -> int | None:
    """The first row that has a value."""
    for part in (slice_column(column, 0, 64), column):  # the first rows nearly always settle it
        present = ~missing_rows(part)
        if present.any():
            return int(present.argmax())
    return None
