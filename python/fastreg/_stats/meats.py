"""The second pass of each robust covariance: the middle of its sandwich."""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastreg import _core
from fastreg._cached import cached_property
from fastreg._design.rows import Rows
from fastreg._sources.batch import Column, Labels, Level
from fastreg._sources.columns import distinct_rows, levels_at
from fastreg._sources.labels import LabelTypes
from fastreg._stats.passes import Pass, slices
from fastreg._stats.statistics import Vector

_MOST_NUMBERED = 1 << 25
"""Rows at a time: NumPy must not take long over them, as it does not answer Ctrl-C."""


class RowMeat(NamedTuple):
    tally: _core.rows.Tally
    products: Vector
    pinned_rows: int
    """How many have leverage 1."""
    pinned: Vector
    """Their cross-products."""

    def merged(self, other: RowMeat) -> RowMeat:
        return RowMeat(
            self.tally + other.tally,
            _core.rows.add(self.products, other.products),
            self.pinned_rows + other.pinned_rows,
            _core.rows.add(self.pinned, other.pinned),
        )


def row_meat(run: Pass, rows: Rows, power: int) -> RowMeat:
    """Of each row's score, over (1 - leverage)^power."""
    return rows.reduce(partial(_row_part, run, power), RowMeat.merged)


def _row_part(run: Pass, power: int, rows: Rows) -> RowMeat:
    zeros = _zeros(run)
    meat = RowMeat(_core.rows.Tally(), zeros, 0, zeros)
    inverse = run.inverse if power else None
    for matrix in rows.matrices():
        with run.over(rows, matrix) as held:
            more = _core.rows.heteroskedastic_meat(held, inverse, power, run.threads(matrix.rows))
        meat = meat.merged(RowMeat(*more))
    return meat


class _Clusters:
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

    def merge(self, other: _Clusters) -> _Clusters:
        self._types = self._types.merged(other._types)
        self.scores.merge(other.scores, self._numbered(other.numbers), self.count)
        return self

    def finish(self) -> tuple[_core.rows.Tally, Vector, int]:
        if self._is_pieced:
            self._types.check(self.numbers, "cluster")
        return self.scores.finish()

    def _numbered(self, labels: Iterable[Level]) -> NDArray[np.int32]:
        numbers = self.numbers
        found = np.fromiter((numbers.setdefault(each, len(numbers)) for each in labels), np.int32)
        self.count, self._is_pieced = len(numbers), True
        return found


def cluster_meat(run: Pass, rows: Rows) -> tuple[_core.rows.Tally, Vector, int]:
    """Of each cluster's summed scores, and the number of clusters with a row that counts."""
    return rows.reduce(partial(_cluster_part, run), _Clusters.merge).finish()


def _cluster_part(run: Pass, rows: Rows) -> _Clusters:
    clusters = _Clusters()
    for whole in rows.matrices():
        for _, matrix in slices(whole, _MOST_NUMBERED):
            numbers = clusters.number(matrix.groups[0])
            with run.over(rows, matrix) as held:
                clusters.scores.add(held, numbers, clusters.count, run.threads(matrix.rows))
    return clusters


def moving_meat(run: Pass, rows: Rows, lags: int) -> tuple[_core.rows.Tally, Vector]:
    """Newey and West's, times lags + 1."""
    scores = None
    for matrix in rows.matrices():
        with run.over(rows, matrix) as held:
            scores = scores or _core.rows.MovingScores(held, lags)
            scores.add(held, run.threads(matrix.rows))
    return scores.finish() if scores else (_core.rows.Tally(), _zeros(run))


def _zeros(run: Pass) -> Vector:
    return np.zeros((2, len(run.keys) * (len(run.keys) - 1) // 2))
