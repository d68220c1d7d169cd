"""A fit for each of several responses."""

from __future__ import annotations

import sys
from collections.abc import Mapping, Sequence
from typing import Any, Literal

import numpy as np

from fastreg import _core
from fastreg._design.inputs import array_rows, is_table
from fastreg._design.rows import Extras
from fastreg._errors import DataError
from fastreg._many.coefficients import Coefficients
from fastreg._many.fits import Estimates, Fits
from fastreg._many.responses import ResponseSums
from fastreg._sources.alignment import check_in_step
from fastreg._sources.arrays import array_numbers
from fastreg._sources.batch import Numbers
from fastreg._sources.columns import as_numbers
from fastreg._sources.frames import TableSource
from fastreg._sources.origin import Origin, index_of
from fastreg._sources.series import library_of
from fastreg._totals import Options, require_rows


def ols_multi(
    X: Any,
    Y: Any,
    *,
    intercept: bool = True,
    weights: Any = None,
    freq_weights: Any = None,
    missing: Literal["drop", "raise"] = "drop",
    threads: int | None = None,
) -> Fits:
    """Fit each column of Y, an array or frame, on the same X. Options are those of `ols`.

    A value that one response lacks costs the others nothing.

    >>> fits = fr.ols_multi([1, 2, 3, 4, 5], {"a": [2, 4, 5, 4, 5], "b": [9, 7, 4, 3, 2]})
    >>> fits.params
    array([[ 2.2,  0.6],
           [10.4, -1.8]])
    >>> fits["b"].df_resid
    3
    """
    options, extras = Options.checked(missing, threads, None), Extras(weights, freq_weights)
    if isinstance(X, str):
        raise DataError("ols_multi takes X and Y as arrays or frames, not a formula.")
    check_in_step({"X": X, "Y": Y, **extras.given()})
    responses, have_gaps = _responses(Y)
    lengths = {len(column.values) for column in responses.values()}
    if len(lengths) != 1:
        raise DataError("Y must have at least one column, and its columns the same length.")
    blank: Any = np.broadcast_to(0.0, lengths.pop())
    if (index := index_of(Y.values() if isinstance(Y, Mapping) else [Y])) is not None:
        blank = sys.modules["pandas"].Series(blank, index, copy=False)  # messages name its labels
    rows = array_rows(X, blank, extras, intercept)
    sums = ResponseSums(rows, responses, have_gaps, options)
    if not any(state.count for state in sums.states):
        require_rows(sums.totals(0))
    coefficients = Coefficients(sums.design, sums.keys, [True] * len(sums.keys))
    threads = options.threads_for(100 * len(responses), len(sums.keys))
    estimates = Estimates(*_core.many.fit_multi(sums.states, sums.sets, coefficients, threads))
    keys = {"response": np.array(list(responses), object)}
    return Fits(keys, coefficients.names, estimates, sums.totals)


def _responses(Y: Any) -> tuple[dict[str, Numbers], Sequence[bool]]:
    """The columns by name, and whether each may lack a value."""
    if library_of(Y) and not is_table(Y):
        Y = {name if isinstance(name := getattr(Y, "name", None), str) else "y1": Y}
    if is_table(Y):
        vectors = TableSource(Y, "Y").vectors()
        locate = Origin(index_of(vectors.values()), {})
        named = {n: as_numbers(each, f"Column {n!r}", locate) for n, each in vectors.items()}
        return named, [bool(_has_gaps(each)) for each in named.values()]
    whole = array_numbers(Y, "Y")
    values, missing = whole.values, whole.missing
    if values.ndim not in (1, 2):
        raise DataError(f"Y must have 1 or 2 dimensions, not the shape {values.shape}.")
    if values.ndim == 1:
        values, missing = values[:, None], None if missing is None else missing[:, None]
    named = {
        f"y{j + 1}": whole._replace(
            values=values[:, j], missing=None if missing is None else missing[:, j]
        )
        for j in range(values.shape[1])
    }
    return named, _has_gaps(Numbers(values, missing)).tolist()


def _has_gaps(numbers: Numbers) -> Any:
    masked = False if numbers.missing is None else numbers.missing.any(axis=0)
    return np.isnan(numbers.values.min(axis=0, initial=0)) | masked
