"""The one form of a pass over the rows, and the one way to run it."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import dataclass
from functools import partial
from typing import ClassVar, Generic, NamedTuple, TypeVar

from fastreg._config import checked_threads, thread_count
from fastreg._design.matrix import Matrix
from fastreg._errors import DataError
from fastreg._passes.refusals import worded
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


@dataclass(eq=False, repr=False)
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
        if first is None or later is None:
            return later if first is None else first
        return worded(self.merge, first, later)


@dataclass
class Together(Reducer[list[State | None]]):
    """Several reducers of one kind, in one reading of the rows."""

    parts: Sequence[Reducer[State]]

    most_rows = 1 << 25  # NumPy's steps do not answer Ctrl-C

    def add(self, state: list[State | None] | None, matrix: Matrix) -> list[State | None]:
        states = state or [None] * len(self.parts)
        return [part.add(own, matrix) for part, own in zip(self.parts, states, strict=True)]

    def merge(self, first: list[State | None], later: list[State | None]) -> list[State | None]:
        return [part.merged(*both) for part, *both in zip(self.parts, first, later, strict=True)]


def run(rows: Rows, reducer: Reducer[State]) -> State | None:
    """In one process, or on each partition of an engine, whose states are then merged."""
    if type(rows) is MatrixRows and len(rows.held) == 1 and not reducer.most_rows:
        return worded(reducer.add, None, rows.held[0])  # a small fit feels a loop
    return rows.on_partitions(partial(_reduced, reducer), reducer.merged)


def _reduced(reducer: Reducer[State], rows: Rows, restartable: bool = True) -> State | None:
    own = copy(reducer)  # partitions on threads must not share its scratch space
    state: State | None = None

    def add(matrix: Matrix) -> None:
        nonlocal state
        state = own.add(state, matrix)

    with suppress(ReadAgain):
        for _ in each(rows, add, own.options, own.most_rows, own.keeps_gaps, restartable):
            pass
        return state
    state = None
    return _reduced(reducer, rows, restartable=False)


def each(
    rows: Rows,
    step: Callable[[Matrix], State],
    options: PassOptions,
    most_rows: int | None = None,
    keep_gaps: bool = True,
    restartable: bool = False,
) -> Iterator[State]:
    """A result for each matrix, in order and as it is asked for."""
    matrices = (
        part
        for whole in rows.matrices(keep_gaps, options.progress, restartable)
        for part in whole.slices(most_rows)
    )
    try:
        while True:
            with limited_threads(options.threads):  # which must not reach the caller's own work
                if (matrix := next(matrices, None)) is None:
                    return
                result = worded(step, matrix)
            yield result
    finally:
        matrices.close()  # or an error's traceback would keep files open
