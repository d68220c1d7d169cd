"""A fit for the window that ends at each row."""

from __future__ import annotations

import operator
from copy import deepcopy
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fastreg import _core
from fastreg._design.matrix import Matrix
from fastreg._errors import DataError
from fastreg._estimators.many.coefficients import Coefficients, ManyFits
from fastreg._estimators.many.joining import joined
from fastreg._memory import require_memory, state_bytes
from fastreg._passes.rows import Rows
from fastreg._passes.runner import PassOptions, Reducer, run
from fastreg._passes.totals import Summing, Totals, require_rows
from fastreg._sources.origin import RowIndex

_LONGEST = 2**62


class Windows(NamedTuple):
    length: int
    least_nobs: int | None
    first_row: int
    """The first row that gets a fit."""

    @classmethod
    def checked(
        cls, window: int | None, min_nobs: int | None, expanding: bool, has_counts: bool
    ) -> Windows:
        length, least = _checked("window", window) or _LONGEST, _checked("min_nobs", min_nobs)
        if least and least > length and not has_counts:
            raise DataError(f"min_nobs is {least:,}, but a window has only {length:,} rows.")
        return cls(length, least, 0 if expanding or window is None else length - 1)


def fit_windows(rows: Rows, windows: Windows, options: PassOptions) -> ManyFits:
    rows.require_order("rolling_ols")
    parts, index, summed = run(rows, _Gathering(options, rows.count)) or ([], RowIndex(), None)
    totals = require_rows(summed)
    matrix, used = parts[0] if len(parts) == 1 else joined(parts, totals.keys), set(totals.keys)
    del parts
    coefficients = Coefficients(totals.design, matrix.keys, [key in used for key in matrix.keys])
    length, least, first_row = windows
    least = least or min(len(coefficients.names), length)
    threads = options.threads_for(10 * matrix.rows, len(matrix.keys))
    found = _core.many.fit_rolling(matrix, length, first_row, least, coefficients, threads)
    keys = {"row": np.arange(matrix.rows)}
    return ManyFits(keys, coefficients.names, coefficients.checked(found), row_index=index.joined())


def _checked(name: str, count: int | None) -> int | None:
    if count is None:
        return None
    if not hasattr(count, "__index__") or operator.index(count) < 1:
        raise DataError(f"{name} must be a whole number of at least 1, or None, not {count!r}.")
    return min(operator.index(count), _LONGEST)


_Gathered = tuple[list[Matrix], RowIndex, Totals | None]


@dataclass
class _Gathering(Reducer[_Gathered]):
    """Keeps the rows, which take less room than the result. Summing them checks them."""

    count: int | None
    """The number of rows, if they are in memory."""

    def add(self, state: _Gathered | None, matrix: Matrix) -> _Gathered:
        parts, index, totals = state or ([], RowIndex(), None)
        _require_room(self.count or matrix.start + matrix.rows, len(matrix.keys))
        index.add(matrix.locate, matrix.rows)
        totals = Summing(self.options).add(totals, matrix)
        if self.count is None:  # a stream may reuse its buffers
            names = ("predictors", "responses", "cells", "weights", "counts")
            columns = deepcopy({name: getattr(matrix, name) for name in names})
            matrix = Matrix(matrix.rows, keys=matrix.keys, **columns)
        parts.append(matrix)
        return parts, index, totals


def _require_room(rows: int, width: int) -> None:
    result_bytes = 16 * (width - 1) + 41  # a row of FitArrays
    states = rows // 64 + min(rows, 128)
    require_memory(
        rows * result_bytes + states * state_bytes(width),
        f"Rolling fits of {rows:,} rows with {width:,} columns",
        "Pass the rows in overlapping parts, or use fewer columns.",
    )
