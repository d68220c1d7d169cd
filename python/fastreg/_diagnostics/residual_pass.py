"""The one pass of a residual analysis, and what it leaves: sums that merge."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastreg import _core
from fastreg._arrays import Vector
from fastreg._design.matrix import Matrix
from fastreg._diagnostics.measures import KEPT
from fastreg._inference.evaluator import ModelEvaluator, ModelReducer
from fastreg._sources.batch import Numbers
from fastreg._sources.origin import RowIndex

SLICE_ROWS = 1 << 18
"""Rows measured at a time, which bounds the memory of a pass."""
_AUXILIARY = 3
"""The core's further columns: the squared residual, and the fitted value's square and cube."""


class TopRows(NamedTuple):
    """The most influential rows so far, largest first."""

    rows: NDArray[np.int64]
    influences: Vector
    kept: Vector
    """Their kept measures, a row for each."""

    def merged(self, later: TopRows, offset: int, most: int) -> TopRows:
        influences = np.append(self.influences, later.influences)
        top = np.argsort(-influences, kind="stable")[:most]
        rows, kept = np.append(self.rows, later.rows + offset), np.hstack([self.kept, later.kept])
        return TopRows(rows[top], influences[top], kept[:, top])


class ResidualState(NamedTuple):
    length: int
    """The number of rows read, dropped ones included."""
    sums: _core.rows.ResidualSums
    top_rows: TopRows
    variance: _core.Moments | None = None
    """For Breusch and Pagan's regression: the predictors, then the squared residual."""
    curvature: _core.Moments | None = None
    """For Ramsey's: the predictors, two powers of the fitted value, then the response."""


@dataclass
class ResidualPass(ModelReducer[ResidualState]):
    most_top_rows: int
    keep: Vector | None = None
    """If given, it is filled with the kept measures of all the rows."""
    index: RowIndex | None = None
    """If given, it collects their labels."""
    _buffer: Vector = field(default_factory=lambda: np.empty((0, 0)))

    most_rows = SLICE_ROWS

    def add(self, state: ResidualState | None, matrix: Matrix) -> ResidualState | None:
        if self._buffer.shape[1] < max(matrix.rows, 1):
            self._buffer = np.empty((KEPT + _AUXILIARY, matrix.rows))
        columns = list(self._buffer[:, : matrix.rows])
        if self.keep is not None:
            columns[:KEPT] = self.keep[:, matrix.start : matrix.start + matrix.rows]
        if self.index:
            self.index.add(matrix.locate, matrix.rows, restart=state is None)
        sums, top_rows = measure(self.model, matrix, columns, self.most_top_rows)
        auxiliary = _auxiliary_sums(self.model, matrix, columns[KEPT:])
        return self.merged(state, ResidualState(matrix.rows, sums, top_rows, *auxiliary))

    def merge(self, first: ResidualState, later: ResidualState) -> ResidualState:
        variance, curvature = (
            mine.merged(theirs) if mine and theirs else mine or theirs
            for mine, theirs in zip(first[3:], later[3:], strict=True)
        )
        top_rows = first.top_rows.merged(later.top_rows, first.length, self.most_top_rows)
        return ResidualState(
            first.length + later.length, first.sums + later.sums, top_rows, variance, curvature
        )


def measure(
    model: ModelEvaluator, matrix: Matrix, columns: list[Vector], most: int = 0
) -> tuple[_core.rows.ResidualSums, TopRows]:
    """Fill `columns`: the kept measures, then the auxiliary ones if they are wanted."""
    inverse = None if model.estimate.lacks_leverages else model.inverse
    with model.over(matrix) as held:
        sums, top, influences = _core.rows.analyse_residuals(
            held, inverse, columns, most, model.threads(matrix)
        )
    return sums, TopRows(top, influences, np.array([each[top] for each in columns[:KEPT]]))


def _auxiliary_sums(
    model: ModelEvaluator, matrix: Matrix, extra: list[Vector]
) -> tuple[_core.Moments | None, _core.Moments | None]:
    if model.solution.exact:
        return None, None
    wider = matrix._replace(predictors=[*matrix.predictors, *map(Numbers, extra)])
    first = 1 + len(matrix.predictors)
    *predictors, response = (j + len(extra) * (j >= first) for j in model.sources(matrix))
    try:
        weighted = plain = _core.accumulate(wider, False, model.threads(matrix))
        if matrix.weights:
            plain = _core.accumulate(wider._replace(weights=None), False, model.threads(matrix))
    except _core.BadValue:  # residuals that overflow: the fingerprint will show other rows
        return None, None
    squared_residual, *powers = range(first, first + _AUXILIARY)
    variance = plain.select([*predictors, squared_residual])
    if model.estimate.totals.absorbed or model.estimate.instrumented:
        return variance, None  # Ramsey's powers would need effects and instruments of their own
    return variance, weighted.select([*predictors, *powers, response])


def solve_auxiliary(model: ModelEvaluator, sums: _core.Moments, intercept: bool) -> _core.Solution:
    """Solve a test's regression, with the fit's own rule for which predictors are redundant."""
    keys = [*model.keys[:-1], *[None] * _AUXILIARY][: sums.width]
    monomials = model.estimate.totals.design.blocks.monomials(keys)
    return sums.select(range(sums.width), monomials).solve(intercept, model.threads())
