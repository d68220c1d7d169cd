"""(X, y) on Dask, where each partition is read as if it were all the rows."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

from fastreg._design.matrix import Matrix
from fastreg._design.roles import Roles
from fastreg._errors import DataError
from fastreg._passes.rows import Rows
from fastreg._sources.batch import Result
from fastreg._sources.dask import aligned_partitions, reduce_partitions, specimen_of
from fastreg._sources.distributed import engine_of, rows_needed

_Reader = Callable[[Any, Any, Roles], Rows]


class PartitionedRows(Rows):
    """`read` makes rows of the X, y and roles of one partition, which are then in memory."""

    engine = "Dask"

    def __init__(self, read: _Reader, X: Any, y: Any, roles: Roles) -> None:
        vectors = roles.vectors()
        self._values = {"X": X, "y": y, **vectors}
        for name, values in self._values.items():
            if engine_of(values) == "Spark":
                raise DataError(
                    f'On Spark, pass a formula such as "y ~ ." and one frame, not {name}.'
                )
            if not hasattr(values, "__len__") or getattr(values, "ndim", 1) == 0:
                raise DataError(f"{name} must be an array, list, Series or frame.")
        self.roles = roles
        blank = roles.with_vectors(dict.fromkeys(vectors))
        self._read = partial(_read_partition, read, blank, list(vectors))
        specimens = [specimen_of(each) for each in self._values.values()]
        self.design = self._read(*specimens).design

    def matrices(self, *_: Any, **__: Any) -> Iterator[Matrix]:
        raise rows_needed(self.engine)

    def on_partitions(
        self, work: Callable[[Rows], Result], merge: Callable[[Result, Result], Result]
    ) -> Result:
        partitions = aligned_partitions(self._values).values()
        return reduce_partitions(partitions, partial(_on_partition, self._read, work), merge)


def _read_partition(
    read: _Reader, roles: Roles, names: Sequence[str], X: Any, y: Any, *vectors: Any
) -> Rows:
    return read(X, y, roles.with_vectors(dict(zip(names, vectors, strict=True))))


def _on_partition(read: Callable[..., Rows], work: Callable[[Rows], Result], *parts: Any) -> Result:
    return work(read(*parts))
