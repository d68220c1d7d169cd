"""What Dask and Spark share: rows that stay on the workers, and results that come back."""

from __future__ import annotations

import pickle
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import reduce
from typing import Any

from fastreg._errors import DataError
from fastreg._sources.batch import Batch, Request, Source
from fastreg._sources.columns import find_columns
from fastreg._sources.flow import limited_threads


def engine_of(data: object) -> str | None:
    """The engine that holds `data`, found without importing it."""
    packages = {cls.__module__.partition(".")[0] for cls in type(data).__mro__}
    return "Dask" if "dask" in packages else "Spark" if "pyspark" in packages else None


class DistributedSource(Source):
    """Rows on the workers of an engine, which are read through `reduce` alone."""

    engine: str

    @abstractmethod
    def specimen(self) -> Source:
        """A made-up row that tells numbers from text, from the schema alone."""

    def batches(self, request: Request, progress: bool | None = None) -> Iterator[Batch]:
        raise rows_needed(self.engine)

    def _positions(self, columns: Sequence[str]) -> list[int]:
        """The columns to select: at least one, or the engine would lose the row count."""
        return find_columns(columns, self.names()) or [0]


def rows_needed(engine: str) -> DataError:
    method = {"Dask": "map_partitions", "Spark": "mapInPandas"}[engine]
    return DataError(
        f"This needs the rows one by one and in order, but on {engine} they stay with the "
        f"workers. Run it on each partition with {method}, or collect the rows first."
    )


# Results travel pickled, so a task that is run again finds its inputs as they first were.


def run_partition(work: Callable[..., Any], number: int, threads: int, *parts: Any) -> bytes:
    """`threads` is the share of the machine that the engine gave this task."""
    try:
        with limited_threads(threads):
            return pickle.dumps(work(*parts))
    except DataError as error:
        raise DataError(f"Partition {number}: {error}") from None


def merge_results(merge: Callable[[Any, Any], Any], results: Iterable[bytes]) -> bytes:
    return pickle.dumps(reduce(merge, map(pickle.loads, results)))
