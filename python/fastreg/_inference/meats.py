"""The second pass of each robust covariance, which gathers the middle of its sandwich."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastreg import _core
from fastreg._arrays import Vector
from fastreg._cached import cached_property
from fastreg._design.matrix import Matrix
from fastreg._inference.evaluator import ModelReducer
from fastreg._sources.batch import Column, Labels, Level
from fastreg._sources.columns import distinct_rows, levels_at
from fastreg._sources.labels import LabelTypes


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


class ClusterScores:
    """Scores by label, numbered as the labels turn up."""

    def __init__(self) -> None:
        self.scores, self.count = _core.rows.ClusterScores(), 0
        self._first: Column = Labels(np.empty(0, np.int32), ())
        self._types, self._is_pieced = LabelTypes(), False

    @cached_property
    def numbers(self) -> dict[Level, int]:
        """Made only for a second batch, since millions of Python labels take seconds."""
        labels = levels_at(self._first, np.arange(len(self._first[0])))
        return {label: number for number, label in enumerate(labels)}

    def number(self, labels: Column) -> NDArray[np.int32]:
        """Each row's cluster, or -1."""
        codes, rows = distinct_rows(labels)
        if not len(rows):
            return codes
        self._types = self._types.merged(LabelTypes.of(labels))
        if self.count:
            return np.append(self._numbered(levels_at(labels, rows)), np.int32(-1))[codes]
        if isinstance(labels, Labels):
            self._first = labels._replace(codes=labels.codes[rows])
        else:
            self._first = labels._replace(values=labels.values[rows], missing=None)
        self.count = len(rows)
        return codes

    def merge(self, other: ClusterScores) -> ClusterScores:
        self._types = self._types.merged(other._types)
        self.scores.merge(other.scores, self._numbered(other.numbers), self.count)
        return self

    def finish(self) -> tuple[_core.rows.Fingerprint, Vector, int]:
        if self._is_pieced:
            self._types.check(self.numbers, "cluster")
        return self.scores.finish()

    def _numbered(self, labels: Iterable[Level]) -> NDArray[np.int32]:
        numbers = self.numbers
        found = np.fromiter((numbers.setdefault(each, len(numbers)) for each in labels), np.int32)
        self.count, self._is_pieced = len(numbers), True
        return found


class ByCluster(ModelReducer[ClusterScores]):
    most_rows = 1 << 25  # NumPy numbers them, and does not answer Ctrl-C

    def add(self, state: ClusterScores | None, matrix: Matrix) -> ClusterScores:
        state = state or ClusterScores()
        numbers = state.number(matrix.clusters[0])
        with self.model.over(matrix) as rows:
            state.scores.add(rows, numbers, state.count, self.model.threads(matrix))
        return state

    def merge(self, first: ClusterScores, later: ClusterScores) -> ClusterScores:
        return first.merge(later)


@dataclass
class ByWindow(ModelReducer[_core.rows.MovingScores]):
    """Newey and West's, times lags + 1."""

    lags: int

    def add(self, state: _core.rows.MovingScores | None, matrix: Matrix) -> _core.rows.MovingScores:
        with self.model.over(matrix) as rows:
            state = state or _core.rows.MovingScores(rows, self.lags)
            state.add(rows, self.model.threads(matrix))
        return state
