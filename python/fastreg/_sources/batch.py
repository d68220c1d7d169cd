"""What every source yields, and what a source is."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from enum import Enum
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

Level = str | int | float | bool
Result = TypeVar("Result")


class Time(Enum):
    """What a column's ticks count. No two kinds can stand in for each other."""

    DATES = "dates"
    """Dates, and times without a zone, since 1970-01-01."""
    ZONED = "times with a zone"
    """Instants since 1970-01-01 in UTC."""
    DURATIONS = "durations"


class Numbers(NamedTuple):
    """A numeric column, or several side by side, in the form that the core reads in place."""

    values: NDArray[Any]
    """Floats, integers or bools in native byte order, with any strides. NaN is missing."""
    missing: NDArray[np.bool_] | None = None
    """True where there is no value, whatever `values` holds there."""
    ticks_per_day: float = 0.0
    """Not 0 for dates and times: `values` then counts ticks since 1970-01-01, as integers."""
    time: Time | None = None
    """Set just where `ticks_per_day` is."""


class Labels(NamedTuple):
    """A text or categorical column."""

    codes: NDArray[np.signedinteger[Any]]
    """Positions in `levels`, of any width; negative where the value is missing."""
    levels: Sequence[Level]
    """Distinct, and free to differ from batch to batch or to hold values that no row uses."""
    ordered: bool = False
    """Whether the order of `levels` is the user's own (a pandas categorical or a Polars enum)."""
    time: Time | None = None
    """Set where the levels are the spellings of times."""


Column = Numbers | Labels


class Batch(NamedTuple):
    """Consecutive rows of the columns that were asked for, under the names asked for."""

    columns: Mapping[str, Column]
    rows: int
    locate: Callable[[int], str]
    """A row's place for messages: "row 7" (its index label, or from 0) or "a.csv, line 9"."""


class Request(NamedTuple):
    """The columns to read. One in neither set comes as the data has it."""

    columns: tuple[str, ...]
    numeric: frozenset[str] = frozenset()
    """Must come as `Numbers`; text in one is a `DataError`."""
    categorical: frozenset[str] = frozenset()
    """Will serve as labels, so numbers and text are both welcome."""
    keep_gaps: bool = False
    """Results go with the rows one for one, so a file's row of empty cells stays."""
    is_new_data: bool = False
    """The rows are not for a new fit, so what would only spoil one, such as totals, may stay."""
    levels: Mapping[str, frozenset[Level]] | None = None
    """The levels that a fitted model knows, by column. They settle what a file's `NA` is."""
    restartable: bool = False
    """The caller starts afresh on `ReadAgain`, so a reader need not look ahead to be sure."""
    ordering: str | None = None
    """The label that orders the rows. A file's dates there are times, and no mere text."""
    group_keys: frozenset[str] = frozenset()
    """Results are sorted by these labels, so a file's dates there are respelled in ISO 8601."""


class ReadAgain(Exception):
    """A later row has changed what earlier ones mean. The source's next reading is final."""


class Source(ABC):
    """Rows that can be read in batches, in bounded memory."""

    rereadable: bool = True
    """False for a one-shot stream. Known without consuming anything."""
    rows: int | None = None
    """The row count of data that is held in memory, else None."""
    engine: str | None = None
    """The engine's name where the rows lie on a cluster, and only `reduce` can reach them."""
    paths: Sequence[str] = ()
    """The files that it reads."""

    @abstractmethod
    def names(self, mentioned: Sequence[str] = ()) -> list[str]:
        """All column names. `mentioned` ones locate a file's header and keep their spelling."""

    @abstractmethod
    def batches(self, request: Request, progress: bool | None = None) -> Iterator[Batch]:
        """Yield the rows in order. An unknown column is a `DataError` with the nearest names."""

    def reduce(
        self, work: Callable[[Source], Result], merge: Callable[[Result, Result], Result]
    ) -> Result:
        """Run `work` where the rows are, on each part of them, and merge what it returns."""
        return work(self)

    def only(self, columns: Sequence[str]) -> Source:
        """Select these columns, so that an engine can skip the rest in `reduce`."""
        return self
