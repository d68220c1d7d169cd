"""The coefficients that many fits have in common, and the arrays of their results."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastreg._arrays import Vector
from fastreg._design.design import Design
from fastreg._design.keys import Key, Layout
from fastreg._errors import DataError
from fastreg._estimators.least_squares import needs_centring
from fastreg._passes.totals import Totals
from fastreg._sources.native import Native

STATUSES = (  # in the core's order
    "ok",
    "window not full",
    "too few rows",
    "redundant columns",
    "no residual df",
    "constant response",
    "exact fit",
    "absent levels",
    "needs centring",
)


class FitArrays(NamedTuple):
    """What the core returns, a row for each fit."""

    params: Vector
    bse: Vector
    rsquared: Vector
    resid_sd: Vector
    nobs: NDArray[np.int64]
    df_resid: NDArray[np.int64]
    status: NDArray[np.uint8]


class ManyFits(NamedTuple):
    key_columns: Mapping[str, NDArray[Any]]
    names: Sequence[str]
    arrays: FitArrays
    totals_of: Callable[[int], Totals] | None = None
    """The sums of the fit in a row, where they are kept."""
    natives: Mapping[str, Native] | None = None
    """Key columns in the types that the data had."""
    row_index: Any = None


class Coefficients:
    """Those of one fit to all the rows, for the core to read. `seen` marks `keys` that occur."""

    def __init__(self, design: Design, keys: Sequence[Key], seen: Sequence[bool]) -> None:
        self._design, self._keys = design, keys
        layout, self._used = self._laid_out(seen)
        self.names, self.intercept = layout.names, design.intercept
        self.columns = [self._used[j] for j in layout.solved_columns if j >= 0]
        """Positions in `keys`, in the order of solving."""
        self.places = [j for j in layout.order or range(len(self.names)) if layout.columns[j] >= 0]
        """Where the coefficients of those columns are in `names`."""
        blocks = design.blocks.predictors.values()
        coded = {block.variables for block in blocks if any(p.has_levels for p in block.parts)}
        self.is_level = [key.variables in coded for key in keys]
        self.monomials = design.blocks.monomials(keys)

    def checked(self, found: Iterable[Any]) -> FitArrays:
        """Refuse a power that is too high for every fit, as `ols` refuses it for one."""
        arrays, blocks = FitArrays._make(found), self._design.blocks
        if (
            blocks.has_products
            and not arrays.df_resid.any()
            and STATUSES.index("needs centring") in arrays.status
        ):
            raise needs_centring(blocks.highest_product)
        return arrays

    def columns_of(self, seen: Sequence[bool]) -> list[int]:
        """The summed columns that a `Fit` of some of the rows keeps."""
        try:
            return self._laid_out(seen)[1]
        except DataError:  # one level of a factor, or not its ref: some columns will be redundant
            return self._used

    def _laid_out(self, seen: Sequence[bool]) -> tuple[Layout, list[int]]:
        used = [j for j, key in enumerate(self._keys) if seen[j] and key in self._design.blocks]
        return self._design.layout([self._keys[j] for j in used]), used
