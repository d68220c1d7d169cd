"""Users' data bound to a design: what every pass reads."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from copy import copy
from functools import partial, reduce
from operator import or_
from typing import Any

from fastreg._design.design import Design
from fastreg._design.expansion import bytes_per_row, matrix_of
from fastreg._design.matrix import Matrix
from fastreg._design.roles import NO_ROLES, WEIGHTS, Roles
from fastreg._errors import DataError
from fastreg._sources.batch import Batch, Column, Level, Request, Result, Source
from fastreg._sources.columns import missing_rows, slice_column
from fastreg._sources.origin import shifted

_SCRATCH_BYTES = 1 << 26
"""Bounds the rows of a batch whose factors must be coded."""

_Work = Callable[["Rows"], Result]
_Merge = Callable[[Result, Result], Result]


class Rows(ABC):
    """Reading changes nothing here: each matrix carries what the design has learnt by then."""

    design: Design
    roles: Roles
    count: int | None = None
    """The number of rows, if they are in memory."""
    rereadable: bool = True
    engine: str | None = None
    paths: Sequence[str] = ()

    @abstractmethod
    def matrices(
        self, keep_gaps: bool = True, progress: bool | None = None, restartable: bool = False
    ) -> Iterator[Matrix]:
        """For `keep_gaps` and `restartable`, see `Request`."""

    def on_partitions(self, work: _Work[Result], merge: _Merge[Result]) -> Result:
        """Run `work` where the rows are. On an engine, it and its result must pickle."""
        return work(self)

    def with_design(self, design: Design) -> Rows:
        """The same rows, for a design that knows more of their columns."""
        rows = copy(self)
        rows.design = design
        return rows

    def require_order(self, what: str) -> None:
        if self.engine:
            raise DataError(
                f"{what} needs the rows in order, which {self.engine} does not keep. Write them to "
                "Parquet files or collect them first."
            )

    def require_rereadable(self, what: str) -> None:
        if not self.rereadable:
            raise DataError(
                f"{what} may read the data more than once, but this stream can be read only once. "
                "Pass a frame, files or a list of batches."
            )


class MatrixRows(Rows):
    """Matrices that are in memory already."""

    def __init__(self, held: Sequence[Matrix]) -> None:
        last = held[-1]
        self.held, self.design, self.roles, self.count = (
            held,
            last.design,
            last.roles,
            last.start + last.rows,
        )

    def matrices(self, *_: Any, **__: Any) -> Iterator[Matrix]:
        return iter(self.held)


class TableRows(Rows):
    """Named columns from any source. With a fit's `levels` they are new data for that fit, and
    must suit its design, where otherwise they add to it."""

    def __init__(
        self,
        design: Design,
        source: Source,
        roles: Roles = NO_ROLES,
        *,
        response: bool = True,
        levels: Mapping[str, frozenset[Level]] | None = None,
    ) -> None:
        self.design, self.source, self.roles = design, source, roles
        self.count, self.rereadable, self.engine = source.rows, source.rereadable, source.engine
        self.paths, self._response, self._levels = source.paths, response, levels
        if self.engine and roles.vectors():
            raise DataError(f"On {self.engine}, {min(roles.vectors())} must name a column.")
        self._vectors = roles.as_columns()
        available = set(source.names(design.required_columns())) if roles.complete_in else ()
        self._complete_in = [name for name in roles.complete_in if name in available]
        if self.count is not None:
            check_lengths("The data", self.count, self._vectors)

    def matrices(
        self, keep_gaps: bool = True, progress: bool | None = None, restartable: bool = False
    ) -> Iterator[Matrix]:
        design, start = self.design, 0
        request = self._request(keep_gaps or bool(self._vectors), restartable)
        for whole in self.source.batches(request, progress):
            if self._levels is None:
                design = design.observe(whole)
            else:
                design.check(whole)
            for batch in _within_scratch(whole, bytes_per_row(design, whole)):
                yield self._matrix(design, batch, start)
                start += batch.rows
        check_lengths("The data", start, self._vectors)

    def _matrix(self, design: Design, batch: Batch, start: int) -> Matrix:
        found = {role: batch.columns[name] for role, name in self.roles.named().items()}
        for role, vector in self._vectors.items():
            if len(vector[0]) < start + batch.rows:
                raise DataError(f"{role} has {len(vector[0]):,} rows, but the data has more.")
            found[role] = slice_column(vector, start, start + batch.rows)
        matrix = matrix_of(design, batch, self._response)._replace(start=start)
        if self._complete_in:
            gaps = (missing_rows(batch.columns[name]) for name in self._complete_in)
            matrix = matrix.without(reduce(or_, gaps))
        return matrix.with_roles(self.roles, found) if found else matrix

    def on_partitions(self, work: _Work[Result], merge: _Merge[Result]) -> Result:
        if not self.engine:
            return work(self)
        options: dict[str, Any] = {
            "roles": self.roles,
            "response": self._response,
            "levels": self._levels,
        }
        on_part = partial(_on_part, partial(TableRows, self.design, **options), work)
        return self.source.only(self._request().columns).reduce(on_part, merge)

    def _request(self, keep_gaps: bool = False, restartable: bool = False) -> Request:
        model, named = self.design.request(self._response), self.roles.named()
        labels = {name for role, name in named.items() if role not in WEIGHTS}
        keys = {name for role, name in named.items() if role.startswith("by ")}
        numeric = model.numeric | {named[role] for role in WEIGHTS if role in named}
        return Request(
            tuple(dict.fromkeys([*model.columns, *named.values(), *self._complete_in])),
            numeric,
            model.categorical | labels.difference(model.columns, numeric),
            keep_gaps,
            self._levels is not None,
            self._levels,
            restartable,
            named.get("on"),
            frozenset(keys.difference(model.columns)),
        )


def _within_scratch(batch: Batch, row_bytes: int) -> Iterator[Batch]:
    if batch.rows * row_bytes <= _SCRATCH_BYTES:
        yield batch
        return
    for start in range(0, batch.rows, most := _SCRATCH_BYTES // row_bytes):
        stop = min(start + most, batch.rows)
        columns = {name: slice_column(each, start, stop) for name, each in batch.columns.items()}
        yield Batch(columns, stop - start, shifted(batch.locate, start))


def _on_part(bind: Callable[[Source], Rows], work: _Work[Result], part: Source) -> Result:
    return work(bind(part))


def check_lengths(name: str, rows: int, vectors: Mapping[str, Column]) -> None:
    for role, vector in vectors.items():
        if len(vector[0]) != rows:
            raise DataError(
                f"{name} has {rows:,} rows but {role} has {len(vector[0]):,}; "
                "they must have the same number."
            )
