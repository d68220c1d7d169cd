"""Thread limits, reading ahead and the progress bar."""

from __future__ import annotations

import sys
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing, contextmanager
from contextvars import copy_context
from importlib.util import find_spec
from itertools import islice
from typing import TypeVar

from fastreg._config import task_threads, thread_count
from fastreg._optional import require
from fastreg._sources.batch import Batch

T = TypeVar("T")

_SECONDS_BEFORE_BAR = 1.5


@contextmanager
def limited_threads(threads: int | None) -> Iterator[None]:
    """Within this, reading and converting use at most so many threads."""
    token = task_threads.set(threads or task_threads.get())
    try:
        yield
    finally:
        task_threads.reset(token)


def work_ahead(jobs: Iterable[Callable[[], T]], most_workers: int) -> Generator[T]:
    """The results of `jobs` in order, each worker being one job ahead of the caller."""
    from concurrent.futures import ThreadPoolExecutor

    if (threads := thread_count(None)) == 1:
        yield from (job() for job in jobs)
        return
    workers = min(threads, most_workers)
    with ThreadPoolExecutor(workers, "fastreg-read") as pool:
        futures = (pool.submit(copy_context().run, job) for job in jobs)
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
