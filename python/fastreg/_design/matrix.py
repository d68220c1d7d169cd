"""A batch as the core sees it, and the map from summed columns to a model's coefficients."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastreg._design.expressions import Program
from fastreg._errors import DataError
from fastreg._sources.batch import Column, Level, Numbers

MAX_COLUMNS = 4096
"""The most predictor columns that a model may have, once factors are expanded."""
MAX_SUMMED = 2 * MAX_COLUMNS
"""Predictor columns summed, base levels included: many crossed factors have far more of these."""


def check_summed(count: int) -> None:
    if count > MAX_SUMMED:
        raise DataError(
            f"With their base levels, the terms need at least {count:,} columns summed, but a "
            f"model may have at most {MAX_COLUMNS:,} columns and sum at most {MAX_SUMMED:,}. "
            "Cross fewer factors, merge rare levels, or code two-level factors as 0 and 1."
        )


class Key(NamedTuple):
    """Identifies a summed column, whichever batch or process met it first."""

    variables: tuple[str, ...]
    """The variables multiplied, such as ("a", "log(b)"), sorted so that b:a is a:b."""
    levels: tuple[Level, ...] = ()
    """The level of each factor among `variables`, in that order."""


CONSTANT = Key(())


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
    """The columns of one batch: the constant, then `dense`, then each of `cells`."""

    dense: Sequence[Values]
    """Terms without factors, then the response if it was asked for. A 2-D entry is several."""
    cells: Sequence[Cells]
    keys: tuple[Key, ...]
    """One per column, starting with CONSTANT."""
    locate: Callable[[int], str]
    weights: Numbers | None = None
    counts: Numbers | None = None
    groups: tuple[Column, ...] = ()
    """Cluster or group labels, for the passes that want them."""

    @property
    def rows(self) -> int:
        return len(inputs_of(self.dense[0])[0].values if self.dense else self.cells[0].codes)

    def values_of(self, column: int) -> Values | None:
        """For a matrix with no 2-D entry."""
        cells = (each.values for each in self.cells for _ in range(each.size))
        return [None, *self.dense, *cells][column]

    @property
    def dense_width(self) -> int:
        """The number of columns before the cells, the constant included."""
        return len(self.keys) - sum(cells.size for cells in self.cells)


class TermColumns(NamedTuple):
    """One term of a model."""

    name: str
    variables: frozenset[str]
    """A term is marginal to those whose variables include all of its own."""
    positions: range
    """Its place in `Layout.names`."""


class Layout(NamedTuple):
    """Which summed columns a model uses, and what they are called."""

    names: tuple[str, ...]
    """The coefficients: "Intercept" first if there is one, then the terms in R's order."""
    columns: tuple[int, ...]
    """Each one's index in the keys, or -1 for a combination of levels that never occurred."""
    terms: tuple[TermColumns, ...]
    """Without the intercept."""
    intercept: bool
    response: str
    response_column: int
    dates: tuple[str, ...] = ()
    """The variables that entered as days since 1970-01-01."""
    order: tuple[int, ...] = ()
    """The coefficients in the order of solving, if that differs. Of some that explain each other,
    the last is the one to go."""

    @property
    def solved_columns(self) -> list[int]:
        """The sums as the solver takes them: the constant, the other coefficients, the response."""
        columns = [self.columns[j] for j in self.order] if self.order else self.columns
        return [0, *columns[self.intercept :], self.response_column]
