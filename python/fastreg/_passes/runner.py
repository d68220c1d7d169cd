"""The one form of a pass over the rows, and the one way to run it."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from copy import copy
from dataclasses import dataclass
from functools import partial
from typing import ClassVar, Generic, NamedTuple, TypeVar

from fastreg import _core
from fastreg._config import checked_threads, thread_count
from fastreg._design.matrix import Matrix
from fastreg._errors import DataError
from fastreg._passes.refusals import refusal
from fastreg._passes.rows import MatrixRows, Rows
from fastreg._sources.batch import ReadAgain
from fastreg._sources.flow import limited_threads

State = TypeVar("State")

_SMALL_WORK = 100_000
"""Under so many products, looking up the thread count would cost more than it could save."""


class PassOptions(NamedTuple):
    """How a pass over the rows runs."""

    refuse_missing: bool = False
    threads: int | None = None
    progress: bool | None = None

    @classmethod
    def checked(cls, missing: str, threads: int | None, progress: bool | None) -> PassOptions:
        if threads is None and progress is None and missing == "drop":
            return DEFAULTS
        if missing not in ("drop", "raise"):
            raise DataError(f'missing must be "drop" or "raise", not {missing!r}.')
        return cls(missing == "raise", checked_threads(threads), progress)

    def threads_for(self, rows: int, width: int) -> int:
        return thread_count(self.threads) if rows * width * width > _SMALL_WORK else 1


DEFAULTS = PassOptions()


@dataclass
class Reducer(ABC, Generic[State]):
    """What a pass makes of its rows. On Dask and Spark, it and its states must pickle."""

    options: PassOptions

    keeps_gaps: ClassVar[bool] = True
    """Whether a file's empty rows count, as they must if results go with the rows."""
    most_rows: ClassVar[int | None] = None
    """In one matrix."""

    @abstractmethod
    def add(self, state: State | None, matrix: Matrix) -> State | None:
        """The state with these rows too. None stands for no rows. It may change `state`."""

    def merge(self, first: State, later: State) -> State:
        """The state of two partitions. It may change `first`. A pass in row order has none."""
        raise NotImplementedError

    def merged(self, first: State | None, later: State | None) -> State | None:
        return later if first is None else first if later is None else self.merge(first, later)


def run(rows: Rows, reducer: Reducer[State]) -> State | None:
    """In one process, or on each partition of an engine, whose states are then merged."""
    try:
        if type(rows) is MatrixRows and len(rows.held) == 1 and not reducer.most_rows:
            return _added(reducer, None, rows.held[0])  # a small fit feels a loop
        return rows.on_partitions(partial(_reduced, reducer), reducer.merged)
    except OverflowError as error:
        raise DataError(str(error)) from None


def _reduced(reducer: Reducer[State], rows: Rows, restartable: bool = True) -> State | None:
    state, reducer = None, copy(reducer)  # partitions on threads must not share its scratch space
    try:
        with limited_threads(reducer.options.threads):
            for whole in rows.matrices(reducer.keeps_gaps, reducer.options.progress, restartable):
                for matrix in whole.slices(reducer.most_rows):
                    state = _added(reducer, state, matrix)
    except ReadAgain:
        return _reduced(reducer, rows, restartable=False)
    return state


def each(
    rows: Rows, step: Callable[[Matrix], State], options: PassOptions, most_rows: int | None = None
) -> Iterator[State]:
    """A result for each matrix, in order and as it is asked for."""
    wholes = rows.matrices(progress=options.progress)
    matrices = (part for whole in wholes for part in whole.slices(most_rows))
    while True:
        with limited_threads(options.threads):  # which must not reach the caller's own work
            if (matrix := next(matrices, None)) is None:
                return
            try:
                result = step(matrix)
            except _core.BadValue as bad:
                raise refusal(bad, matrix) from None
        yield result


def _added(reducer: Reducer[State], state: State | None, matrix: Matrix) -> State | None:
    try:
        return reducer.add(state, matrix)
    except _core.BadValue as bad:
        raise refusal(bad, matrix) from None
