"""The second passes that gather the middle of a sandwich, by row or by window."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from fastreg import _core
from fastreg._arrays import Vector
from fastreg._design.matrix import Matrix
from fastreg._inference.evaluator import ModelReducer


class RowMeat(NamedTuple):
    fingerprint: _core.rows.Fingerprint
    products: Vector
    pinned_rows: int
    """How many have leverage 1."""
    pinned: Vector
    """Their cross-products."""


@dataclass
class ByRow(ModelReducer[RowMeat]):
    """The products of each row's score, over (1 - leverage)^power."""

    power: int

    def add(self, state: RowMeat | None, matrix: Matrix) -> RowMeat | None:
        inverse, threads = self.model.inverse if self.power else None, self.model.threads(matrix)
        with self.model.over(matrix) as rows:
            more = _core.rows.heteroskedastic_meat(rows, inverse, self.power, threads)
        return self.merged(state, RowMeat(*more))

    def merge(self, first: RowMeat, later: RowMeat) -> RowMeat:
        return RowMeat(
            first.fingerprint + later.fingerprint,
            _core.rows.add(first.products, later.products),
            first.pinned_rows + later.pinned_rows,
            _core.rows.add(first.pinned, later.pinned),
        )


@dataclass
class ByWindow(ModelReducer[_core.rows.MovingScores]):
    """Newey and West's, times lags + 1."""

    lags: int

    def add(self, state: _core.rows.MovingScores | None, matrix: Matrix) -> _core.rows.MovingScores:
        with self.model.over(matrix) as rows:
            state = state or _core.rows.MovingScores(rows, self.lags)
            state.add(rows, self.model.threads(matrix))
        return state
