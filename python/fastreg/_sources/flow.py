"""Stages that batches pass through on their way from a source."""

from __future__ import annotations

import sys
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from importlib.util import find_spec
from itertools import islice
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from fastreg._errors import DataError
from fastreg._optional import require
from fastreg._sources.batch import Batch, Column, Labels, Request

T = TypeVar("T")

_SECONDS_BEFORE_BAR = 1.5


def work_ahead(jobs: Iterable[Callable[[], T]], workers: int) -> Generator[T]:
    """The results of `jobs` in order, each worker being one job ahead of the caller."""
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(workers, "fastreg-read") as pool:
        futures = map(pool.submit, jobs)
        pending = deque(islice(futures, workers))
        while pending:
            result = pending.popleft().result()
            pending.extend(islice(futures, 1))
            yield result


def read_ahead(batches: Generator[Batch]) -> Generator[Batch]:
    """Read the next batch on a thread while the caller fits this one."""
    jobs = iter(lambda: lambda: next(batches, None), None)
    with closing(batches), closing(work_ahead(jobs, 1)) as results:
        while (batch := next(results)) is not None:
            yield batch


def with_progress(
    batches: Iterable[Batch],
    progress: bool | None,
    expected_rows: Callable[[], int | None] = lambda: None,
) -> Iterator[Batch]:
    on_terminal = progress is None and sys.stderr and sys.stderr.isatty() and find_spec("tqdm")
    if not (progress or on_terminal):
        yield from batches
        return
    with require("tqdm", extra="files", purpose="A progress bar").tqdm(
        total=expected_rows(),
        unit=" rows",
        unit_scale=True,
        delay=0 if progress else _SECONDS_BEFORE_BAR,
        leave=bool(progress),
    ) as bar:
        for batch in batches:
            yield batch
            bar.update(batch.rows)
        bar.total = bar.n


def with_steady_kinds(batches: Iterable[Batch], request: Request) -> Generator[Batch]:
    """Refuse a column that holds numbers in one part of the data, and text or dates in another."""
    kinds: dict[str, str] = {}
    for batch in batches:
        for name, column in batch.columns.items():
            kind = _kind(column)
            if kinds.get(name) == kind or name in request.categorical:
                continue
            present = is_present(column)
            if present.any() and kinds.setdefault(name, kind) != kind:
                raise DataError(
                    f"{name} holds {kind} in {batch.locate(int(present.argmax()))}, but "
                    f"{kinds[name]} before it. Give it one type throughout; if it is a factor, "
                    f"write C({name})."
                )
        yield batch


def is_present(column: Column) -> NDArray[np.bool_]:
    if isinstance(column, Labels):
        return column.codes >= 0
    present: NDArray[np.bool_] = ~np.isnan(column.values)
    return present if column.missing is None else present & ~column.missing


def _kind(column: Column) -> str:
    return "text" if isinstance(column, Labels) else "dates" if column.ticks_per_day else "numbers"
