"""A fit for each of several responses."""

from __future__ import annotations

import hashlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np

from fastreg import _core
from fastreg._design.design import Design
from fastreg._design.inputs import array_rows, columns_by_name, is_table
from fastreg._design.levels import Kind
from fastreg._design.matrix import Key, Matrix
from fastreg._design.rows import Extras, Rows
from fastreg._design.terms import Variable
from fastreg._errors import DataError
from fastreg._many.coefficients import Coefficients, require_memory, state_bytes
from fastreg._many.fits import Estimates, Fits, unused_name
from fastreg._sources.arrays import array_numbers
from fastreg._sources.batch import Numbers
from fastreg._sources.columns import as_numbers, check_same_index, missing_rows, slice_column
from fastreg._sources.series import library_of
from fastreg._totals import Options, Totals, Weighting, require_rows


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
    check_same_index({"X": X, "Y": Y, **extras.given()})
    responses, have_gaps = _responses(Y)
    lengths = {len(column.values) for column in responses.values()}
    if len(lengths) != 1:
        raise DataError("Y must have at least one column, and its columns the same length.")
    rows = array_rows(X, np.broadcast_to(0.0, lengths.pop()), extras, intercept)
    matrices = [matrix for matrix in rows.matrices() if matrix.rows]
    if not matrices:
        raise DataError("There are no rows to use.")
    names, columns, keys = list(responses), list(responses.values()), matrices[0].keys
    sets = list(_sets(columns, have_gaps, len(keys) - 1))
    require_memory(
        sum(state_bytes(len(keys) + len(each)) for each in sets),
        f"The sums of {len(names):,} responses with {len(keys):,} columns",
        "Pass Y in parts.",
    )
    states = tuple(
        _summed(rows, matrices, {names[j]: columns[j] for j in each}, options) for each in sets
    )
    if not any(state.count for state in states):
        require_rows(Totals(rows.design, keys, states[0], Weighting.of(extras)))

    coefficients = Coefficients(rows.design, keys, [True] * len(keys))
    threads = options.threads_for(100 * len(names), len(keys))
    estimates = Estimates(*_core.many.fit_multi(states, sets, coefficients, threads))
    found = {
        j: _Response(names[j], bool(columns[j].ticks_per_day), state, len(keys) - 1 + place)
        for state, each in zip(states, sets, strict=True)
        for place, j in enumerate(each)
    }
    whole = partial(_totals_of, rows.design, keys[:-1], Weighting.of(extras), found)
    return Fits({"response": np.array(names, object)}, coefficients.names, estimates, whole)


def _responses(Y: Any) -> tuple[dict[str, Numbers], Sequence[bool]]:
    """The columns by name, and whether each may lack a value."""
    if library_of(Y) and not is_table(Y):
        Y = {name if isinstance(name := getattr(Y, "name", None), str) else "y1": Y}
    if is_table(Y):
        named = {n: as_numbers(each, f"Column {n!r}") for n, each in columns_by_name(Y).items()}
        return named, [bool(_has_gaps(each)) for each in named.values()]
    values, missing, ticks = array_numbers(Y, "Y")
    if values.ndim not in (1, 2):
        raise DataError(f"Y must have 1 or 2 dimensions, not the shape {values.shape}.")
    if values.ndim == 1:
        values, missing = values[:, None], None if missing is None else missing[:, None]
    named = {
        f"y{j + 1}": Numbers(values[:, j], None if missing is None else missing[:, j], ticks)
        for j in range(values.shape[1])
    }
    return named, _has_gaps(Numbers(values, missing)).tolist()


def _has_gaps(numbers: Numbers) -> Any:
    masked = False if numbers.missing is None else numbers.missing.any(axis=0)
    return np.isnan(numbers.values.min(axis=0, initial=0)) | masked


def _sets(
    columns: Sequence[Numbers], have_gaps: Sequence[bool], predictors: int
) -> Iterator[list[int]]:
    """The responses to sum together: they miss the same rows."""
    by_gaps = defaultdict(list)
    for j, column in enumerate(columns):
        gaps = b""
        if have_gaps[j]:
            gaps = hashlib.sha256(np.packbits(missing_rows(column)).tobytes()).digest()
        by_gaps[gaps].append(j)
    # Products of two responses are wasted, so a set is about as wide as X, where they cost least.
    size = min(max(predictors, 12 - predictors), 2048)
    for alike in by_gaps.values():
        yield from (alike[start : start + size] for start in range(0, len(alike), size))


def _summed(
    rows: Rows, matrices: Sequence[Matrix], responses: dict[str, Numbers], options: Options
) -> _core.Moments:
    start, states = 0, []
    for matrix in matrices:
        pieces = [slice_column(each, start, start + matrix.rows) for each in responses.values()]
        start += matrix.rows
        shared = len(matrix.keys) - 1
        threads = options.threads_for(matrix.rows, shared + len(pieces))
        wider = matrix._replace(dense=[*matrix.dense[:-1], *pieces])  # type: ignore[list-item]
        try:
            states.append(_core.accumulate(wider, options.refuse_missing, threads))
            states = [states[0].merged(states[1])] if len(states) > 1 else states
        except _core.BadValue as bad:
            problem, column, row = bad.args
            if column >= shared:
                rows.design = _with_response(rows.design, list(responses)[column - shared], False)
                matrix = matrix._replace(keys=(*matrix.keys[:-1], Key((rows.design.response,))))
            raise rows.refusal(_core.BadValue(problem, min(column, shared), row), matrix) from None
        except OverflowError as error:
            raise DataError(str(error)) from None
    return states[0]


class _Response(NamedTuple):
    name: str
    is_date: bool
    state: _core.Moments
    column: int


def _with_response(design: Design, name: str, is_date: bool) -> Design:
    kinds = {each: kind for each, kind in design.kinds.items() if each != design.response}
    name = unused_name(name, design.required_columns(response=False))
    kinds[name] = Kind.DATES if is_date else Kind.NUMBERS
    return replace(design, outcome=Variable.of_column(name), kinds=kinds)


def _totals_of(
    design: Design,
    shared: tuple[Key, ...],
    weighting: Weighting,
    responses: dict[int, _Response],
    position: int,
) -> Totals:
    name, is_date, state, column = responses[position]
    design = _with_response(design, name, is_date)
    moments = state.select([*range(len(shared)), column])
    return require_rows(Totals(design, (*shared, Key((design.response,))), moments, weighting))
