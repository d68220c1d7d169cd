"""Correlation in one call."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, Literal

import numpy as np

from fastreg._api.correlation import Correlation, CorrelationMatrix
from fastreg._design.design import Design
from fastreg._design.roles import Roles
from fastreg._errors import DataError, warn_fit
from fastreg._estimators.correlation import correlations
from fastreg._passes.inputs import array_rows, opened
from fastreg._passes.matching import is_positional, numbered_columns
from fastreg._passes.rows import Rows, TableRows
from fastreg._passes.runner import PassOptions
from fastreg._passes.totals import require_rows, sum_rows
from fastreg._sources.batch import Numbers, Request
from fastreg._sources.peek import peek


def corr(
    x: Any,
    y: Any,
    data: Any = None,
    *,
    weights: Any = None,
    freq_weights: Any = None,
    missing: Literal["drop", "raise"] = "drop",
    threads: int | None = None,
    progress: bool | None = None,
) -> Correlation:
    """Pearson's correlation of two vectors, or of two named columns of any `data`, with its test.

    The options are those of `ols`.

    >>> round(fr.corr([1, 2, 3, 4, 5], [2, 4, 5, 4, 5]).r, 6)
    0.774597
    """
    options = PassOptions.checked(missing, threads, progress)
    return _correlate(pair_rows(x, y, data, Roles(weights, freq_weights)), options).pair(0, 1)


def pair_rows(x: Any, y: Any, data: Any, roles: Roles) -> Rows:
    """Two vectors, or two named columns."""
    is_named = data is not None
    if isinstance(x, str) != is_named or isinstance(y, str) != is_named:
        raise DataError(
            'Pass two vectors, or the names of two columns and their data, as in ("x", "y", data). '
            "For more columns, use corr_matrix."
        )
    if is_named:
        return TableRows(Design.from_columns((x,), y, True, None), opened(data, roles), roles)
    rows = array_rows(x, y, roles)
    if (columns := len(rows.design.terms)) != 1:
        raise DataError(f"x must be one column, not {columns}; for several, use corr_matrix.")
    return rows


def corr_matrix(
    data: Any,
    columns: Iterable[str] | None = None,
    *,
    weights: Any = None,
    freq_weights: Any = None,
    missing: Literal["drop", "raise"] = "drop",
    threads: int | None = None,
    progress: bool | None = None,
) -> CorrelationMatrix:
    """The correlations among `columns` of any data or 2-D array, on the complete rows.

    By default it takes every column that is not text. The options are those of `ols`.

    >>> fr.corr_matrix({"a": [1, 2, 3, 4], "b": [1, 3, 2, 4], "name": list("wxyz")}).names
    ['a', 'b']
    """
    options = PassOptions.checked(missing, threads, progress)
    roles = Roles(weights, freq_weights)
    source = opened(numbered_columns(data) if is_positional(data) else data, roles)
    if columns is None:
        names = [name for name in source.names() if name not in roles.columns()]
        glance = Request((*names, *roles.columns()), is_new_data=True)  # labels are not judged
        first, source = peek(source, glance, progress)
        left_out = [n for n in names if first and not isinstance(first.columns[n], Numbers)]
    else:
        names, left_out = [columns] if isinstance(columns, str) else list(map(str, columns)), []
    numeric = [name for name in names if name not in left_out]
    if len(numeric) < 2:
        raise DataError(f"Correlation needs two numeric columns, but there are {len(numeric)}.")
    design = Design.from_columns(tuple(numeric[:-1]), numeric[-1], True, None)
    matrix = _correlate(TableRows(design, source, roles), options)
    if left_out:
        matrix.notes.append(f"Left out, as they hold no numbers: {', '.join(left_out)}.")
    return matrix


def _correlate(rows: Rows, options: PassOptions) -> CorrelationMatrix:
    matrix = correlations(require_rows(sum_rows(rows, options)), CorrelationMatrix)
    if np.isnan(matrix.r).any():
        warn_fit(matrix.notes[0])
    return matrix
