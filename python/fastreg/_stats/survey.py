"""The one pass of a residual analysis, and what it leaves: sums that merge."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastreg import _core
from fastreg._design.matrix import Matrix
from fastreg._design.rows import Rows
from fastreg._sources.batch import Numbers
from fastreg._sources.frames import shifted
from fastreg._stats.passes import Pass
from fastreg._stats.statistics import Vector

MEASURES = (
    *("fitted", "resid", "standardized", "rstandard", "rstudent", "leverage", "cooks_distance"),
    "dffits",
)
_AUXILIARY = 3
"""The core's further columns: the squared residual, and the fitted value's square and cube."""
_SLICE_ROWS = 1 << 18


class Leaders(NamedTuple):
    """The most influential of some rows, in that order."""

    rows: NDArray[np.int64]
    measures: Vector
    """A row for each of MEASURES."""

    def merged(self, later: Leaders, offset: int, most: int) -> Leaders:
        measures = np.hstack([self.measures, later.measures])
        leverage, distance = (measures[MEASURES.index(n)] for n in ("leverage", "cooks_distance"))
        top = np.argsort(np.where(leverage == 1, -np.inf, -distance), kind="stable")[:most]
        return Leaders(np.append(self.rows, later.rows + offset)[top], measures[:, top])


class Survey(NamedTuple):
    length: int
    """The rows read, whether they count or not."""
    sums: _core.rows.ResidualSums
    leaders: Leaders
    variance: _core.Moments | None = None
    """For Breusch and Pagan's regression: the predictors, then the squared residual."""
    curvature: _core.Moments | None = None
    """For Ramsey's: the predictors, two powers of the fitted value, then the response."""


def survey(run: Pass, rows: Rows, most: int, keep: Vector | None = None) -> Survey:
    """With the `most` influential rows. `keep` takes the measures of all rows."""
    found: Survey = rows.reduce(partial(_survey_part, run, most, keep), partial(_merged, most))
    return found


def _survey_part(run: Pass, most: int, keep: Vector | None, rows: Rows) -> Survey:
    nobody = Leaders(np.empty(0, np.int64), np.empty((len(MEASURES), 0)))
    total = Survey(0, _core.rows.ResidualSums(), nobody)
    spare = np.empty((len(MEASURES) + _AUXILIARY, min(rows.count or _SLICE_ROWS, _SLICE_ROWS)))
    for whole in rows.matrices():
        for _, matrix in slices(whole):
            columns = list(spare[:, : matrix.rows])
            if keep is not None:
                columns[: len(MEASURES)] = keep[:, total.length : total.length + matrix.rows]
            sums, top = measure(run, rows, matrix, columns, most)
            leaders = Leaders(top, np.array([each[top] for each in columns[: len(MEASURES)]]))
            auxiliary = _auxiliary_sums(run, matrix, columns[len(MEASURES) :])
            total = _merged(most, total, Survey(matrix.rows, sums, leaders, *auxiliary))
    return total


def slices(matrix: Matrix) -> Iterator[tuple[slice, Matrix]]:
    """Pieces that are short enough for their measures to take little memory."""

    def cut(numbers: Numbers) -> Numbers:
        values, missing, ticks_per_day = numbers
        return Numbers(values[span], None if missing is None else missing[span], ticks_per_day)

    for start in range(0, matrix.rows, _SLICE_ROWS):
        span = slice(start, start + _SLICE_ROWS)
        cells = [
            each._replace(codes=each.codes[span], values=each.values and cut(each.values))
            for each in matrix.cells
        ]
        weights, counts = (each and cut(each) for each in (matrix.weights, matrix.counts))
        dense, locate = list(map(cut, matrix.dense)), shifted(matrix.locate, start)
        yield span, Matrix(dense, cells, matrix.keys, locate, weights, counts)


def measure(
    run: Pass, rows: Rows, matrix: Matrix, columns: list[Vector], most: int = 0
) -> tuple[_core.rows.ResidualSums, NDArray[np.int64]]:
    """Fill `columns`: MEASURES, then the auxiliary ones if they are wanted."""
    unwanted = [np.empty(matrix.rows)] * (len(MEASURES) + _AUXILIARY - len(columns))
    with run.over(rows, matrix) as held:
        return _core.rows.analyse_residuals(
            held, run.inverse, columns + unwanted, most, run.threads(matrix.rows)
        )


def _auxiliary_sums(
    run: Pass, matrix: Matrix, extra: list[Vector]
) -> tuple[_core.Moments | None, _core.Moments | None]:
    if run.model.solution.exact:
        return None, None
    first = len(matrix.keys) - sum(cells.size for cells in matrix.cells)
    *predictors, response = (j + _AUXILIARY * (j >= first) for j in run.sources(matrix))
    wider = matrix._replace(dense=[*matrix.dense, *map(Numbers, extra)])
    threads = run.threads(matrix.rows)
    try:
        weighted = plain = _core.accumulate(wider, False, threads)
        if matrix.weights:
            plain = _core.accumulate(wider._replace(weights=None), False, threads)
    except _core.BadValue:  # residuals that overflow: the tally will tell that the rows are others
        return None, None
    return (
        plain.select([*predictors, first]),
        weighted.select([*predictors, first + 1, first + 2, response]),
    )


def _merged(most: int, first: Survey, later: Survey) -> Survey:
    variance, curvature = (
        mine.merged(theirs) if mine and theirs else mine or theirs
        for mine, theirs in ((first.variance, later.variance), (first.curvature, later.curvature))
    )
    leaders = first.leaders.merged(later.leaders, first.length, most)
    return Survey(
        first.length + later.length, first.sums + later.sums, leaders, variance, curvature
    )
