"""A batch as the core sees it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastreg import _core
from fastreg._design.design import Design
from fastreg._design.keys import Key
from fastreg._design.roles import NO_ROLES, WEIGHTS, Roles
from fastreg._errors import DataError
from fastreg._formula.expressions import Program
from fastreg._sources.batch import Column, Numbers
from fastreg._sources.columns import missing_rows, require_numbers, slice_column
from fastreg._sources.origin import Locate, row_place, shifted


class Computed(NamedTuple):
    """A term that the core forms from some columns while it reads them."""

    inputs: tuple[Numbers, ...]
    program: Program
    rounds: bool = False
    """Whether each step is rounded to float64."""


Values = Numbers | Computed


def inputs_of(values: Values) -> tuple[Numbers, ...]:
    return values.inputs if isinstance(values, Computed) else (values,)


def with_inputs(values: Values, inputs: Iterable[Numbers]) -> Values:
    """The same term of other rows."""
    first, *others = inputs
    return values._replace(inputs=(first, *others)) if isinstance(values, Computed) else first


class Cells(NamedTuple):
    """A term with factors: a column per combination of levels, of which a row fills just one.

    Every combination gets a column, base levels too. Treatment coding is then a choice among
    the columns at solve time, so the order in which levels turn up cannot matter.
    """

    codes: NDArray[np.signedinteger[Any]]
    """The row's column, from 0; negative where a factor is missing."""
    size: int
    values: Values | None = None
    """What the row puts in its column: the product of the term's numeric variables, or 1."""


class Matrix(NamedTuple):
    """The columns of one batch, by role. The core numbers the constant first, and then the
    predictors, the responses and the columns of each of `cells`."""

    rows: int
    predictors: Sequence[Values]
    """The terms without factors. A 2-D entry is several."""
    responses: Sequence[Values] = ()
    keys: tuple[Key, ...] = ()
    """One for each numbered column."""
    design: Design = Design.from_columns((), "y", True)
    """With what the batches up to this one have shown."""
    locate: Locate = row_place
    cells: Sequence[Cells] = ()
    weights: Numbers | None = None
    counts: Numbers | None = None
    clusters: tuple[Column, ...] = ()
    group_keys: tuple[Column, ...] = ()
    roles: Roles = NO_ROLES
    """Those four, as the user gave them."""
    inputs: Mapping[str, Column] = MappingProxyType({})
    """The named columns that all these were made from."""
    start: int = 0
    """The number of rows before these."""

    @property
    def dense_width(self) -> int:
        """The number of columns before the cells, the constant included."""
        return len(self.keys) - sum(cells.size for cells in self.cells)

    def values_of(self, column: int) -> Values | None:
        """For a matrix with no 2-D entry."""
        cells = (each.values for each in self.cells for _ in range(each.size))
        return [None, *self.predictors, *self.responses, *cells][column]

    def slices(self, most: int | None) -> Iterable[Matrix]:
        if most is None or 0 < self.rows <= most:
            return [self]
        return (self._slice(at, min(at + most, self.rows)) for at in range(0, self.rows, most))

    def with_roles(self, roles: Roles, found: Mapping[str, Column]) -> Matrix:
        """`found` holds these rows of each, by role."""
        weights, counts = (
            require_numbers(found[role], role, self.locate) if role in found else None
            for role in WEIGHTS
        )
        if any(each is not None and each.time for each in (weights, counts)):
            raise DataError("Weights must be plain numbers, not dates or durations.")
        return self._replace(
            weights=weights,
            counts=counts,
            clusters=tuple(found[role] for role in roles.clusters),
            group_keys=tuple(found[role] for role in roles.group_keys),
            roles=roles,
        )

    def without(self, rows: NDArray[np.bool_]) -> Matrix:
        """With any response missing in these rows, so that they do not count."""
        if not self.responses:
            return self
        first, *rest = inputs_of(response := self.responses[0])
        first = first._replace(missing=rows if first.missing is None else rows | first.missing)
        return self._replace(responses=[with_inputs(response, [first, *rest])])

    def with_columns(self, change: Callable[[Any], Any], rows: int) -> Matrix:
        """The columns that the core reads, with each of their arrays changed alike."""

        def changed(column: Any) -> Any:
            if isinstance(column, Computed):
                return with_inputs(column, map(changed, column.inputs))
            if column is None:
                return None
            missing = None if column.missing is None else change(column.missing)
            return column._replace(values=change(column.values), missing=missing)

        return self._replace(
            rows=rows,
            predictors=tuple(map(changed, self.predictors)),
            responses=tuple(map(changed, self.responses)),
            cells=[
                Cells(change(each.codes), each.size, changed(each.values)) for each in self.cells
            ],
            weights=changed(self.weights),
            counts=changed(self.counts),
        )

    def _slice(self, start: int, stop: int) -> Matrix:
        def cut(column: Column) -> Column:
            return slice_column(column, start, stop)

        return self.with_columns(lambda values: values[start:stop], stop - start)._replace(
            locate=shifted(self.locate, start),
            clusters=tuple(map(cut, self.clusters)),
            group_keys=tuple(map(cut, self.group_keys)),
            inputs={name: cut(each) for name, each in self.inputs.items()},
            start=self.start + start,
        )


def row_counts(matrix: Matrix) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """How many observations each row stands for, and how many that are dropped."""
    absent = np.zeros(matrix.rows, bool)
    terms = (*matrix.predictors, *matrix.responses, *(each.values for each in matrix.cells))
    for term in filter(None, (*terms, matrix.weights, matrix.counts)):
        for gaps in map(missing_rows, inputs_of(term)):
            absent |= gaps.any(axis=1) if gaps.ndim == 2 else gaps
    for cells in matrix.cells:
        absent |= cells.codes < 0
    is_used = ~absent & (as_floats(matrix.weights) > 0) if matrix.weights else ~absent
    counts: Any = np.nan_to_num(as_floats(matrix.counts), nan=1) if matrix.counts else 1
    return (is_used * counts).astype(np.int64), (absent * counts).astype(np.int64)


def as_floats(values: Values) -> NDArray[np.float64]:
    """With NaN where a value is missing, and dates as days."""
    if isinstance(values, Computed):
        return _core.computed_values(Matrix(len(values.inputs[0].values), [values]))
    floats = np.asarray(values.values, dtype=np.float64)
    if values.ticks_per_day:
        floats = floats / values.ticks_per_day
    return floats if values.missing is None else np.where(values.missing, np.nan, floats)
