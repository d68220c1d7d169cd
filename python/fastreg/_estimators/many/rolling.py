"""A fit for the window that ends at each row."""

from __future__ import annotations

from collections.abc import Mapping
from copy import deepcopy
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastreg import _core
from fastreg._design.keys import Key
from fastreg._design.matrix import Matrix, row_counts
from fastreg._errors import DataError
from fastreg._estimators.many.coefficients import Coefficients, FitArrays, ManyFits
from fastreg._estimators.many.joining import joined
from fastreg._estimators.many.keys import column_names, refuse_missing_key
from fastreg._estimators.many.timeline import Timeline
from fastreg._estimators.many.windows import Times, Windows, check_units, sorting_keys
from fastreg._memory import require_memory, state_bytes
from fastreg._passes.rows import Rows
from fastreg._passes.runner import PassOptions, Reducer, run
from fastreg._passes.totals import Summing, Totals, require_rows
from fastreg._sources.flow import limited_threads, work_ahead
from fastreg._sources.numbering import Codes, Grouping
from fastreg._sources.origin import RowIndex

_NONE = np.empty(0, np.int64)
_ROWS_PER_JOB = 1 << 19


def fit_windows(
    rows: Rows, windows: Windows, by: Mapping[str, Any], on: Any, options: PassOptions
) -> ManyFits:
    """The rows' group keys are those of `by`, and then `on`."""
    rows.require_order("rolling_ols")
    if windows.needs_times and on is None:
        raise DataError("A window or a half-life in time needs on=, the column of dates or times.")
    held = run(rows, _Gathering(options, rows.count, list(by), on is not None)) or _Gathered(None)
    totals, parts = require_rows(held.totals), held.parts
    matrix, used = parts[0] if len(parts) == 1 else joined(parts, totals.keys), set(totals.keys)
    parts.clear()
    keys = (*matrix.keys, *sorted(held.met.difference(matrix.keys), key=repr))
    coefficients = Coefficients(totals.design, matrix.keys, [key in used for key in matrix.keys])
    threads = options.threads_for(10 * matrix.rows, len(matrix.keys))

    starts, order, times = _sorted(held, matrix.rows, threads)
    rule = windows.in_ticks(times, len(coefficients.names))
    if order is not None:
        matrix = _taken(matrix, order, threads)
    observed = dropped = _NONE
    if matrix.counts or totals.moments.count != matrix.rows:
        observed, dropped = (np.concatenate([[0], np.cumsum(each)]) for each in row_counts(matrix))
    ticks = times.view(np.int64) if times is not None and rule.needs_times else _NONE
    places = _NONE if order is None else order
    found = _core.many.fit_rolling(
        matrix, rule, starts, ticks, places, observed, dropped, coefficients, threads
    )

    kind = next((each.kind for each in held.times if not each.missing.all()), None)
    named = column_names(by), on if isinstance(on, str) else None
    timeline = Timeline(
        matrix.rows, starts, order, times, kind, rule.joins_ties, held.grouping, *named
    )
    return ManyFits(
        {"row": np.arange(matrix.rows)},
        Coefficients(totals.design, keys, [key in used for key in keys])
        if len(keys) > len(matrix.keys)
        else coefficients,
        coefficients.checked(FitArrays.of(found)),
        timeline,
        row_index=held.index.joined(),
        cov_type="decay" if rule.halflife else "nonrobust",
        unkeyed=matrix.rows - int(starts[-1]),
    )


@dataclass
class _Gathered:
    grouping: Grouping | None
    totals: Totals | None = None
    parts: list[Matrix] = field(default_factory=list)
    codes: list[Codes] = field(default_factory=list)
    times: list[Times] = field(default_factory=list)
    met: set[Key] = field(default_factory=set)
    index: RowIndex = field(default_factory=RowIndex)


@dataclass
class _Gathering(Reducer[_Gathered]):
    """Keeps the rows, which take less room than the result. Summing them checks them."""

    count: int | None
    """The number of rows, if they are in memory."""
    by: list[str]
    has_times: bool

    def add(self, state: _Gathered | None, matrix: Matrix) -> _Gathered:
        state = state or _Gathered(Grouping(self.by) if self.by else None)
        _require_room(self.count or matrix.start + matrix.rows, len(matrix.keys))
        state.index.add(matrix.locate, matrix.rows)
        state.totals = Summing(self.options).add(state.totals, matrix)
        state.met.update(matrix.keys[matrix.dense_width :])
        if self.by or self.has_times:
            self._add_keys(state, matrix)
        if self.count is None:  # a stream may reuse its buffers
            names = ("predictors", "responses", "cells", "weights", "counts")
            columns = deepcopy({name: getattr(matrix, name) for name in names})
            matrix = Matrix(matrix.rows, keys=matrix.keys, **columns)
        state.parts.append(matrix)
        return state

    def _add_keys(self, state: _Gathered, matrix: Matrix) -> None:
        if state.grouping is None:
            codes = np.zeros(matrix.rows, np.int32)
        else:
            codes = state.grouping.number(matrix.group_keys[: len(self.by)])
        if self.has_times:
            times = Times.of(matrix.group_keys[-1])
            if known := next((each for each in state.times if not each.missing.all()), None):
                times.check_kind(known.kind)
            state.times.append(deepcopy(times) if self.count is None else times)
            codes = np.where(times.missing, np.int32(-1), codes) if times.missing.any() else codes
        if self.options.refuse_missing:
            refuse_missing_key(
                codes, matrix.locate, "The key or the time" if self.has_times else "The key"
            )
        state.codes.append(codes)


def _sorted(held: _Gathered, rows: int, threads: int) -> tuple[Any, Any, Any]:
    """The starts, order and times of a `Timeline`."""
    if not held.codes:
        return np.array([0, rows], np.int64), None, None
    if held.grouping is not None:
        held.grouping.check()
    codes, times = _joined(held.codes), None
    if codes.max() < 0:
        raise DataError("There are no rows to use: each lacks its key or its time.")
    if present := [each.values for each in held.times if not each.missing.all()]:
        check_units(*present)
        blank = partial(np.zeros_like, dtype=present[0].dtype)  # it must not change the type
        times = _joined(
            [blank(missing) if missing.all() else own for own, missing, _ in held.times]
        )
    groups = 1 if held.grouping is None else len(held.grouping)
    keys = _NONE if times is None else sorting_keys(times)
    order, starts, keys = _core.many.sort_rows(codes, groups, keys, threads)
    if times is not None:
        times = sorting_keys(keys.view(times.dtype)).view(times.dtype)
    is_in_order = order[0] == 0 and order[-1] == rows - 1 and (order[1:] > order[:-1]).all()
    return starts, None if is_in_order else order, times


def _joined(pieces: list[NDArray[Any]]) -> NDArray[Any]:
    return pieces[0] if len(pieces) == 1 else np.concatenate(pieces)


def _taken(matrix: Matrix, order: NDArray[np.int64], threads: int) -> Matrix:
    jobs = []
    taken: dict[int, NDArray[Any]] = {}

    def planned(values: NDArray[Any]) -> NDArray[Any]:
        if id(values) not in taken:  # several terms may read one column
            out = taken[id(values)] = np.empty_like(values, order="K")
            is_by_column = values.ndim == 2 and not values.flags.c_contiguous
            for own, into in zip(values.T, out.T, strict=True) if is_by_column else [(values, out)]:
                own = np.ascontiguousarray(own)  # or each job would copy it
                for start in range(0, len(order), _ROWS_PER_JOB):
                    rows = slice(start, start + _ROWS_PER_JOB)
                    jobs.append(partial(own.take, order[rows], 0, into[rows], "clip"))
        return taken[id(values)]

    result = matrix.with_columns(planned, matrix.rows)
    with limited_threads(threads):
        list(
            work_ahead(jobs, threads)
            if len(order) > _ROWS_PER_JOB // 8
            else (job() for job in jobs)
        )
    return result


def _require_room(rows: int, width: int) -> None:
    result_bytes = 16 * (width - 1) + 56  # a row of FitArrays, and its key
    states = rows // 1024 + min(rows, 256)
    require_memory(
        rows * result_bytes + states * state_bytes(width),
        f"Rolling fits of {rows:,} rows with {width:,} columns",
        "Pass the rows in overlapping parts, or use fewer columns.",
    )
