"""Finding subtotal rows, which would count their groups twice, among the first rows of a file."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastreg._sources.batch import Batch
from fastreg._sources.columns import missing_rows, slice_column
from fastreg._sources.files.totals import SUM_WORD, numbers_in, rows_labelled, totals_error

_SEARCHED_ROWS, _SEARCHED_CELLS = 10_000, 1 << 17

Table = NDArray[np.float64]


class SubtotalsCheck:
    """A file with subtotals has them throughout, so its first rows tell."""

    def __init__(self, columns: int) -> None:
        self._room = min(_SEARCHED_ROWS, _SEARCHED_CELLS // max(columns, 1))
        self._parts: list[tuple[Table, NDArray[np.bool_], Callable[[int], str]]] = []

    def add(self, batch: Batch, captions: Any) -> None:
        if not (rows := min(self._room, batch.rows)):
            return
        self._room -= rows
        values = np.zeros((rows, len(batch.columns)))
        for at, column in numbers_in(batch).items():
            head = slice_column(column, 0, rows)
            values[:, at] = np.where(missing_rows(head), 0, head[0])
        self._parts.append((values, rows_labelled(SUM_WORD, batch, captions, rows), batch.locate))

    @np.errstate(all="ignore")
    def finish(self) -> None:
        if not self._parts:
            return
        tables, flags, locators = zip(*self._parts, strict=True)
        values = np.concatenate(tables)
        values = values[:, values.any(axis=0)]
        marks = np.flatnonzero(np.concatenate(flags))
        row = _labelled_subtotal(values, marks) if len(marks) else None
        if row is None and (row := _bare_subtotal(values)) is None:
            return
        for table, locate in zip(tables, locators, strict=True):
            if row < len(table):
                raise totals_error(locate(row), "it is the sum of a group of rows beside it")
            row -= len(table)


def _labelled_subtotal(values: Table, marks: NDArray[np.intp]) -> int | None:
    """The first of the labelled rows, if in some column they all sum the rows above, or below."""
    starts, stops = np.append(0, marks + 1), np.append(marks, len(values))
    sums = np.array([values[a:b].sum(axis=0) for a, b in zip(starts, stops, strict=True)])
    for side in slice(0, -1), slice(1, None):
        sizes, totals = (stops - starts)[side, None], values[marks]
        # Parts may be rounded, which a large total hides. A grand total has no rows of its own.
        agree = np.isclose(totals, sums[side], rtol=1e-3, atol=0) | (sizes == 0)
        telling = agree & (totals != 0) & (sizes >= 2)
        is_summed = (agree.mean(axis=0) >= 0.8) & (telling.mean(axis=0) >= 0.25)
        if is_summed.any():
            return int(marks[telling[:, is_summed].any(axis=1).argmax()])
    return None


def _bare_subtotal(values: Table) -> int | None:
    """Without labels, each of the first two groups must end in its sums, in every column."""
    if values.shape[1] < 2 or (first := _first_sum(values)) is None:
        return None
    second = _first_sum(values[first + 1 :])
    return first if second is not None and first + second >= 5 else None  # not 1, 2, 3, 1, 2, 3


def _first_sum(values: Table) -> int | None:
    """The first row that is the sum of two or more rows above it."""
    totals, sums = values[2:], values.cumsum(axis=0)[1:-1]
    is_sum = (abs(totals - sums) < 1e-9 * abs(totals)).all(axis=1)
    # Flags and small counts often add up by chance.
    is_telling = ((abs(totals) > 5) | (totals % 1 != 0)).any(axis=1)
    rows = np.flatnonzero(is_sum & is_telling)
    return int(rows[0]) + 2 if len(rows) else None
