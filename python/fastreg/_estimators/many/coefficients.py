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
from fastreg._inference.estimate import Estimate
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
    "missing key",
    "one cluster",
)


SUMMARY = np.dtype(
    [(name, "f8") for name in ("rsquared", "resid_sd", "df_resid", "correction")]
    + [("nobs", "i8"), ("status_and_dropped", "u8")]
)


class FitArrays(NamedTuple):
    """What the core returns, as cpp/many/fit_table.hpp describes it."""

    params: Vector
    bse: Vector
    summaries: Vector
    notes: Vector
    """On the fits with redundant columns, sorted by the fit's row, which comes first."""

    @classmethod
    def of(cls, found: Iterable[Vector], order: NDArray[np.int64] | None = None) -> FitArrays:
        """`order` lists the core's rows as they are to come."""
        *tables, notes = found
        if order is not None:
            tables = [each.take(order, 0) for each in tables]
            if len(notes):
                notes[:, 0] = inverse_of(order)[notes[:, 0].astype(np.int64)]
        return cls._make([*tables, notes[np.argsort(notes[:, 0], kind="stable")]])

    def field(self, name: str) -> NDArray[Any]:
        return self.summaries.view(SUMMARY)[name][:, 0]

    def statuses(self) -> NDArray[np.uint8]:
        return self.field("status_and_dropped").astype(np.uint8)

    def mark_one_cluster(self, fits: Any) -> None:
        """Such fits keep their estimates, and have no errors."""
        self.bse[fits] = np.nan
        packed = self.field("status_and_dropped")
        packed[fits] = packed[fits] >> 8 << 8 | STATUSES.index("one cluster")


def inverse_of(order: NDArray[np.int64]) -> NDArray[np.int64]:
    places = np.empty_like(order)
    places[order] = np.arange(len(order))
    return places


class ManyFits(NamedTuple):
    key_columns: Mapping[str, NDArray[Any]]
    coefficients: Coefficients
    arrays: FitArrays
    owners: Any = None
    """What finds each row's fit: a `GroupFits` or a `Timeline`; or None for responses."""
    estimate_of: Callable[[int], Estimate] | None = None
    """The whole fit in a row, where its sums are kept."""
    natives: Mapping[str, Native] | None = None
    """Key columns in the types that the data had."""
    row_index: Any = None
    cov_type: str = "nonrobust"
    df_inference: NDArray[np.int64] | None = None
    """Where it differs from the residual degrees of freedom."""
    unkeyed: int = 0
    """The number of rows that had no key."""


class Coefficients:
    """Those of one fit to all the rows, for the core to read. `seen` marks `keys` that occur."""

    def __init__(self, design: Design, keys: Sequence[Key], seen: Sequence[bool]) -> None:
        self.design, self.keys, self.seen = design, tuple(keys), list(seen)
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

    def checked(self, arrays: FitArrays) -> FitArrays:
        """Refuse a power that is too high for every fit, as `ols` refuses it for one."""
        blocks = self.design.blocks
        if (
            blocks.has_products
            and not arrays.field("df_resid").any()
            and STATUSES.index("needs centring") in arrays.statuses()
        ):
            raise needs_centring(blocks.highest_product)
        return arrays

    def places_of(self, keys: Iterable[Key]) -> list[int]:
        """For the core: each one's coefficient; or -1 if it has none, -2 if no fitted row has it,
        and -3 for the response."""
        found = {self.keys[j]: -1 for j in self._used} | {self.keys[self.columns[-1]]: -3}
        estimated = self.columns[not self.intercept : -1]
        found.update(zip(map(self.keys.__getitem__, estimated), self.places, strict=True))
        return [found.get(key, -2 if key.levels else -1) for key in keys]

    def columns_of(self, seen: Sequence[bool]) -> list[int]:
        """The summed columns that a `Fit` of some of the rows keeps."""
        try:
            return self._laid_out(seen)[1]
        except DataError:  # one level of a factor, or not its ref: some columns will be redundant
            return self._used

    def _laid_out(self, seen: Sequence[bool]) -> tuple[Layout, list[int]]:
        used = [j for j, key in enumerate(self.keys) if seen[j] and key in self.design.blocks]
        return self.design.layout([self.keys[j] for j in used]), used
