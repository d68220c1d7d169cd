"""Users' data bound to a design: what every pass over the rows reads."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial, reduce
from operator import or_
from typing import Any, NamedTuple

from fastreg import _core
from fastreg._design.design import Design
from fastreg._design.expansion import bytes_per_row, matrix_of, undefined
from fastreg._design.matrix import Computed, Matrix, inputs_of, with_inputs
from fastreg._errors import DataError
from fastreg._sources.batch import Batch, Column, ReadAgain, Request, Result, Source
from fastreg._sources.columns import (
    as_column,
    missing_rows,
    require_numbers,
    slice_column,
)
from fastreg._sources.frames import shifted

_SCRATCH_BYTES = 1 << 26
"""Bounds the rows of a batch whose factors must be coded."""


class Extras(NamedTuple):
    """What goes with each row besides the model's columns. Each is a column's name or a vector."""

    weights: Any = None
    freq_weights: Any = None
    groups: Mapping[str, Any] | None = None
    """Cluster or group labels, by what messages call them."""
    complete_in: tuple[str, ...] = ()
    """Columns outside the model whose missing values drop a row too, where the data has them."""

    def given(self) -> dict[str, Any]:
        both = {"weights": self.weights, "freq_weights": self.freq_weights}
        return {role: each for role, each in both.items() if each is not None} | {
            **(self.groups or {})
        }

    def columns(self) -> list[str]:
        return [each for each in self.given().values() if isinstance(each, str)]

    def attach(self, matrix: Matrix, found: Mapping[str, Column]) -> Matrix:
        """The matrix with these extras, which `found` holds by role."""
        weights, counts = (
            require_numbers(found[role], role, matrix.locate) if role in found else None
            for role in ("weights", "freq_weights")
        )
        if any(each is not None and each.ticks_per_day for each in (weights, counts)):
            raise DataError("Weights must be plain numbers, not dates or durations.")
        groups = tuple(found[role] for role in self.groups or ())
        return matrix._replace(weights=weights, counts=counts, groups=groups)


NO_EXTRAS = Extras()


class Rows(ABC):
    """Rows to pass over, as matrices of one design."""

    design: Design
    """It learns the kinds of its columns while `matrices` runs."""
    extras: Extras
    count: int | None
    """The number of rows, if they are in memory."""
    rereadable: bool = True
    engine: str | None = None
    paths: Sequence[str] = ()

    @abstractmethod
    def with_batches(self, keep_gaps: bool = True) -> Iterator[tuple[Batch, Matrix]]:
        """Each matrix, with the columns that it was made from. For `keep_gaps`, see `Request`."""

    def matrices(self, keep_gaps: bool = True) -> Iterator[Matrix]:
        return (matrix for _, matrix in self.with_batches(keep_gaps))

    def reduce(
        self, work: Callable[[Rows], Result], merge: Callable[[Result, Result], Result]
    ) -> Result:
        """Run `work` where the rows are. For a cluster, it and its result must pickle."""
        return work(self)

    def refusal(self, bad: _core.BadValue, matrix: Matrix) -> DataError:
        """Words for a value that the core refused."""
        problem, column, row = bad.args
        if column < 0:
            role = "weights" if column == -1 else "freq_weights"
            named = getattr(self.extras, role)
            name = f"{role} (column {named!r})" if isinstance(named, str) else role
        else:
            variables = matrix.keys[column].variables
            block = self.design.blocks.predictors.get(variables, self.design.blocks.response)
            if block.numeric and not block.product.is_column and problem not in ("missing", "code"):
                values = matrix.values_of(column)
                assert isinstance(values, Computed)
                return undefined(block.product, values, problem, row, matrix.locate(row))
            name = f"Column {block.name!r}"
        return DataError(f"{name} {_PROBLEMS[problem].format(matrix.locate(row))}")


_PROBLEMS = {
    "infinite": "has an infinite value in {}. Correct it, or make it NaN to leave the row out.",
    "missing": 'has a missing value in {}. Fill it in, or leave such rows out with missing="drop".',
    "negative": "has a negative value in {}; weights must be 0 or more.",
    "fractional": "has a value in {} that is not a whole number up to 2^53. Counts must be; "
    "pass other weights as weights=.",
    "code": "has a category code in {} that none of its categories has.",
}


class ArrayRows(Rows):
    """One matrix that is already in memory."""

    def __init__(self, design: Design, matrix: Matrix, extras: Extras) -> None:
        self.design, self.extras, self.matrix = design, extras, matrix
        self.count = matrix.rows

    def with_batches(self, keep_gaps: bool = True) -> Iterator[tuple[Batch, Matrix]]:
        yield Batch({}, self.matrix.rows, self.matrix.locate), self.matrix


class TableRows(Rows):
    """Named columns from any source. With `fitted`, the design stays as a fit left it."""

    _restartable = False

    def __init__(
        self,
        design: Design,
        source: Source,
        extras: Extras = NO_EXTRAS,
        *,
        progress: bool | None = None,
        response: bool = True,
        fitted: bool = False,
    ) -> None:
        self.design, self.source, self.extras = design, source, extras
        self.count, self.rereadable, self.engine = source.rows, source.rereadable, source.engine
        self.paths = source.paths
        self._progress, self._response, self._fitted = progress, response, fitted
        given = extras.given()
        self._named = {role: each for role, each in given.items() if isinstance(each, str)}
        vectors = {role: each for role, each in given.items() if role not in self._named}
        if vectors and self.engine:
            raise DataError(f"On {self.engine}, {min(vectors)} must name a column.")
        self._vectors = vectors_of(vectors)
        available = set(source.names(design.required_columns())) if extras.complete_in else ()
        self._complete_in = [name for name in extras.complete_in if name in available]
        if self.count is not None:
            check_lengths("The data", self.count, self._vectors)

    def with_batches(self, keep_gaps: bool = True) -> Iterator[tuple[Batch, Matrix]]:
        start = 0
        for batch in self._batches(keep_gaps or bool(self._vectors)):
            stop = start + batch.rows
            found = {role: batch.columns[name] for role, name in self._named.items()}
            found |= {role: slice_column(each, start, stop) for role, each in self._vectors.items()}
            for role, vector in self._vectors.items():
                if len(vector[0]) < stop:
                    raise DataError(f"{role} has {len(vector[0]):,} rows, but the data has more.")
            matrix = matrix_of(self.design, batch, self._response)
            if self._complete_in:
                *predictors, response = matrix.dense
                first, *rest = inputs_of(response)
                others = (batch.columns[name] for name in self._complete_in)
                missing = reduce(or_, map(missing_rows, others), missing_rows(first))
                response = with_inputs(response, [first._replace(missing=missing), *rest])
                matrix = matrix._replace(dense=[*predictors, response])
            yield batch, self.extras.attach(matrix, found)
            start = stop
        check_lengths("The data", start, self._vectors)

    def _batches(self, keep_gaps: bool) -> Iterator[Batch]:
        """The columns as they were read, in the pieces that become matrices."""
        for batch in self.source.batches(self._request(keep_gaps), self._progress):
            if self._fitted:
                self.design.check(batch)
            else:
                self.design = self.design.observe(batch)
            if batch.rows * (size := bytes_per_row(self.design, batch)) <= _SCRATCH_BYTES:
                yield batch
                continue
            most = _SCRATCH_BYTES // size
            for start in range(0, batch.rows, most):
                stop = min(start + most, batch.rows)
                columns = {n: slice_column(each, start, stop) for n, each in batch.columns.items()}
                yield Batch(columns, stop - start, shifted(batch.locate, start))

    def reduce(
        self, work: Callable[[Rows], Result], merge: Callable[[Result, Result], Result]
    ) -> Result:
        if not self.engine:
            design, self._restartable = self.design, True
            try:
                return work(self)
            except ReadAgain:
                self.design = design
            finally:
                self._restartable = False
            return work(self)
        bind = partial(
            TableRows, self.design, extras=self.extras, response=self._response, fitted=self._fitted
        )
        return self.source.only(self._request().columns).reduce(
            partial(_on_part, bind, work), merge
        )

    def _request(self, keep_gaps: bool = False) -> Request:
        model = self.design.request(self._response)
        labels = {self._named[role] for role in self.extras.groups or () if role in self._named}
        weights = {self._named.get("weights"), self._named.get("freq_weights")}
        numeric = model.numeric | {name for name in weights if name is not None}
        return Request(
            tuple(dict.fromkeys([*model.columns, *self._named.values(), *self._complete_in])),
            numeric,
            model.categorical | labels.difference(model.columns, numeric),
            keep_gaps,
            self._fitted,
            self._fitted_levels() if self._fitted and self.count is None else None,
            self._restartable,
        )

    def _fitted_levels(self) -> dict[str, frozenset[Any]]:
        """By column, among the keys that the fit was laid out from."""
        keys, blocks = self.design._last_layout[0][0], self.design.blocks
        found = blocks.levels_in(keys)
        return {part.column: frozenset(found[part.key]) for part in blocks.factors}


def vectors_of(given: Mapping[str, Any]) -> dict[str, Column]:
    return {
        role: as_column(vector, role, categorical=role not in ("weights", "freq_weights"))
        for role, vector in given.items()
    }


def check_lengths(name: str, rows: int, vectors: Mapping[str, Column]) -> None:
    for role, vector in vectors.items():
        if len(vector[0]) != rows:
            raise DataError(
                f"{name} has {rows:,} rows but {role} has {len(vector[0]):,}; "
                "they must have the same number."
            )


def _on_part(
    bind: Callable[[Source], Rows], work: Callable[[Rows], Result], part: Source
) -> Result:
    return work(bind(part))
