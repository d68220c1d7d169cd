"""(X, y) on Dask, where each partition is read as if it were all the rows."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

from fastreg._design.matrix import Matrix
from fastreg._design.rows import Extras, Rows
from fastreg._errors import DataError
from fastreg._sources.batch import Batch, Result
from fastreg._sources.cluster import engine_of, rows_needed
from fastreg._sources.dask import aligned_partitions, reduce_partitions, specimen_of

_Reader = Callable[[Any, Any, Extras], Rows]


class PartitionedRows(Rows):
    """`read` makes rows of the X, y and extras of one partition, which are then in memory."""

    engine = "Dask"
    count = None

    def __init__(self, read: _Reader, X: Any, y: Any, extras: Extras) -> None:
        vectors = {role: each for role, each in extras.given().items() if not isinstance(each, str)}
        self._values = {"X": X, "y": y, **vectors}
        for name, values in self._values.items():
            if engine_of(values) == "Spark":
                raise DataError(
                    f'On Spark, pass a formula such as "y ~ ." and one frame, not {name}.'
                )
            if not hasattr(values, "__len__") or getattr(values, "ndim", 1) == 0:
                raise DataError(f"{name} must be an array, list, Series or frame.")
        self.extras = extras
        blank = _with_vectors(extras, dict.fromkeys(vectors))
        self._read = partial(_read_partition, read, blank, list(vectors))
        specimens = [specimen_of(each) for each in self._values.values()]
        self.design = self._read(*specimens).design

    def with_batches(self, keep_gaps: bool = True) -> Iterator[tuple[Batch, Matrix]]:
        raise rows_needed(self.engine)

    def reduce(
        self, work: Callable[[Rows], Result], merge: Callable[[Result, Result], Result]
    ) -> Result:
        partitions = aligned_partitions(self._values).values()
        return reduce_partitions(partitions, partial(_on_partition, self._read, work), merge)


def _with_vectors(extras: Extras, vectors: dict[str, Any]) -> Extras:
    given = extras.given() | vectors
    groups = extras.groups and {role: given[role] for role in extras.groups}
    return extras._replace(
        weights=given.get("weights"), freq_weights=given.get("freq_weights"), groups=groups
    )


def _read_partition(
    read: _Reader, extras: Extras, roles: Sequence[str], X: Any, y: Any, *vectors: Any
) -> Rows:
    return read(X, y, _with_vectors(extras, dict(zip(roles, vectors, strict=True))))


def _on_partition(read: Callable[..., Rows], work: Callable[[Rows], Result], *parts: Any) -> Result:
    return work(read(*parts))
