"""The one pass of a residual analysis, and what it leaves: sums that merge."""

from __future__ import annotations

from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastreg import _core
from fastreg._design.matrix import Matrix
from fastreg._design.rows import Rows
from fastreg._sources.batch import Numbers
from fastreg._stats.measures import KEPT
from fastreg._stats.passes import SLICE_ROWS, Pass, slices
from fastreg._stats.statistics import Vector

_AUXILIARY = 3
"""The core's further columns: the squared residual, and the fitted value's square and cube."""


class Leaders(NamedTuple):
    """The most influential of some rows, in that order."""

    rows: NDArray[np.int64]
    influences: Vector
    kept: Vector
    """Their kept measures, a row for each."""

    def merged(self, later: Leaders, offset: int, most: int) -> Leaders:
        influences = np.append(self.influences, later.influences)
        top = np.argsort(-influences, kind="stable")[:most]
        rows, kept = np.append(self.rows, later.rows + offset), np.hstack([self.kept, later.kept])
        return Leaders(rows[top], influences[top], kept[:, top])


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
    """With the `most` influential rows. `keep` takes the kept measures of all rows."""
    found: Survey = rows.reduce(partial(_survey_part, run, most, keep), partial(_merged, most))
    return found._replace(
        variance=_with_monomials(run, found.variance),
        curvature=_with_monomials(run, found.curvature),
    )


def _with_monomials(run: Pass, sums: _core.Moments | None) -> _core.Moments | None:
    """So that the predictors' rounding is judged as the fit judged it."""
    if sums is None:
        return None
    keys = [*run.keys[:-1], *[None] * _AUXILIARY][: sums.width]
    return sums.select(range(sums.width), run.model.totals.design.blocks.monomials(keys))


def _survey_part(run: Pass, most: int, keep: Vector | None, rows: Rows) -> Survey:
    nobody = Leaders(np.empty(0, np.int64), np.empty(0), np.empty((KEPT, 0)))
    total = Survey(0, _core.rows.ResidualSums(), nobody)
    spare = np.empty((KEPT + _AUXILIARY, min(rows.count or SLICE_ROWS, SLICE_ROWS)))
    for whole in rows.matrices():
        for _, matrix in slices(whole):
            columns = list(spare[:, : matrix.rows])
            if keep is not None:
                columns[:KEPT] = keep[:, total.length : total.length + matrix.rows]
            sums, leaders = measure(run, rows, matrix, columns, most)
            auxiliary = _auxiliary_sums(run, matrix, columns[KEPT:])
            total = _merged(most, total, Survey(matrix.rows, sums, leaders, *auxiliary))
    return total


def measure(
    run: Pass, rows: Rows, matrix: Matrix, columns: list[Vector], most: int = 0
) -> tuple[_core.rows.ResidualSums, Leaders]:
    """Fill `columns`: the kept measures, then the auxiliary ones if they are wanted."""
    with run.over(rows, matrix) as held:
        sums, top, influences = _core.rows.analyse_residuals(
            held, run.inverse, columns, most, run.threads(matrix.rows)
        )
    return sums, Leaders(top, influences, np.array([each[top] for each in columns[:KEPT]]))


def _auxiliary_sums(
    run: Pass, matrix: Matrix, extra: list[Vector]
) -> tuple[_core.Moments | None, _core.Moments | None]:
    if run.model.solution.exact:
        return None, None
    first = matrix.dense_width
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
