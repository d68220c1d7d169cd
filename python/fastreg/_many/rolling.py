"""A fit for the window that ends at each row."""

from __future__ import annotations

import operator
from copy import deepcopy
from typing import Any, Literal

import numpy as np

from fastreg import _core
from fastreg._design.inputs import model_rows, two_arguments
from fastreg._design.matrix import Matrix
from fastreg._design.rows import Extras, Rows
from fastreg._errors import DataError
from fastreg._many.coefficients import Coefficients
from fastreg._many.fits import Estimates, Fits
from fastreg._many.joining import joined
from fastreg._many.memory import require_memory, result_bytes, state_bytes
from fastreg._sources.flow import limited_threads
from fastreg._sources.origin import RowIndex, row_place
from fastreg._totals import Options, Totals, merge_totals, require_rows, sum_matrix

_LONGEST = 2**62


def rolling_ols(
    X: Any = None,
    y: Any = None,
    window: int | None = None,
    *,
    min_nobs: int | None = None,
    expanding: bool = False,
    formula: str | None = None,
    data: Any = None,
    intercept: bool = True,
    weights: Any = None,
    freq_weights: Any = None,
    missing: Literal["drop", "raise"] = "drop",
    threads: int | None = None,
    progress: bool | None = None,
) -> Fits:
    """Fit a model to the window that ends at each row, from `(X, y)` or `(formula, data)`.

    Args:
        window: Its length in input rows, complete or not. With None it holds every row so far.
        min_nobs: The fewest observations that get a fit; by default one for each coefficient.
        expanding: Whether to fit the first rows too, before the window has filled.

    The other arguments are those of `ols`.

    >>> fr.rolling_ols([1, 2, 3, 4, 5], [2, 4, 5, 4, 5], window=3).params[:, 1]
    array([nan, nan, 1.5, 0. , 0. ])
    """
    options = Options.checked(missing, threads, progress)
    length, least = _checked("window", window) or _LONGEST, _checked("min_nobs", min_nobs)
    if least and least > length and freq_weights is None:
        raise DataError(f"min_nobs is {least:,}, but a window has only {length:,} rows.")
    extras = Extras(weights, freq_weights)
    rows = model_rows(*two_arguments(X, y, formula, data), extras, intercept, progress)
    if rows.engine:
        raise DataError(
            f"rolling_ols needs the rows in order on one machine, so it cannot run on "
            f"{rows.engine}. Collect the columns first, or write them to files and pass those."
        )
    with limited_threads(options.threads):
        matrix, totals, index = _gathered(rows, options)
    used = set(totals.keys)
    coefficients = Coefficients(totals.design, matrix.keys, [key in used for key in matrix.keys])
    least = least or min(len(coefficients.names), length)
    first_row = 0 if expanding or window is None else length - 1
    threads = options.threads_for(10 * matrix.rows, len(matrix.keys))
    found = _core.many.fit_rolling(matrix, length, first_row, least, coefficients, threads)
    keys = {"row": np.arange(matrix.rows)}
    return Fits(keys, coefficients.names, Estimates(*found).checked(totals.design), row_index=index)


def _checked(name: str, count: int | None) -> int | None:
    if count is None:
        return None
    if not hasattr(count, "__index__") or operator.index(count) < 1:
        raise DataError(f"{name} must be a whole number of at least 1, or None, not {count!r}.")
    return min(operator.index(count), _LONGEST)


def _gathered(rows: Rows, options: Options) -> tuple[Matrix, Totals, Any]:
    """All the rows as one matrix, which is smaller than the result; their sums; their index."""
    parts, totals, count, index = [], None, 0, RowIndex()
    for matrix in rows.matrices():
        count += matrix.rows
        index.add(matrix.locate, matrix.rows)
        _require_room(rows.count or count, len(matrix.keys))
        totals = merge_totals(totals, sum_matrix(rows, matrix, options))
        if rows.count is None:  # a stream may reuse its buffers
            columns = {
                name: getattr(matrix, name) for name in ("dense", "cells", "weights", "counts")
            }
            matrix = matrix._replace(**deepcopy(columns), groups=(), locate=row_place)
        parts.append(matrix)
    totals = require_rows(totals)
    return parts[0] if len(parts) == 1 else joined(parts, totals.keys), totals, index.joined()


def _require_room(rows: int, width: int) -> None:
    states = rows // 64 + min(rows, 128)
    require_memory(
        rows * result_bytes(width - 1) + states * state_bytes(width),
        f"Rolling fits of {rows:,} rows with {width:,} columns",
        "Pass the rows in overlapping parts, or use fewer columns.",
    )
