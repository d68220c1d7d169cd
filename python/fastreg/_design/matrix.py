"""A batch as the core sees it, and the map from summed columns to a model's coefficients."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastreg._sources.batch import Column, Level, Numbers

MAX_COLUMNS = 4096
"""The most predictor columns that a model may have, once factors are expanded."""


class Key(NamedTuple):
    """Identifies a summed column, whichever batch or process met it first."""

    variables: tuple[str, ...]
    """The variables multiplied, such as ("a", "log(b)"), sorted so that b:a is a:b."""
    levels: tuple[Level, ...] = ()
    """The level of each factor among `variables`, in that order."""


CONSTANT = Key(())


class Cells(NamedTuple):
    """A term with factors: a column per combination of levels, of which a row fills just one.

    Every combination gets a column, base levels too. Treatment coding is then a choice among
    the columns at solve time, so the order in which levels turn up cannot matter.
    """

    codes: NDArray[np.signedinteger[Any]]
    """The row's column, from 0; negative where a factor is missing."""
    size: int
    values: Numbers | None = None
    """What the row puts in its column: the product of the term's numeric variables, or 1."""


class Matrix(NamedTuple):
    """The columns of one batch: the constant, then `dense`, then each of `cells`."""

    dense: Sequence[Numbers]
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
        return len((self.dense or self.cells)[0][0])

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
