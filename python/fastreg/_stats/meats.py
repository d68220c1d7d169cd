"""The second pass of each robust covariance: the middle of its sandwich."""

from __future__ import annotations

from collections.abc import Collection
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastreg import _core
from fastreg._design.rows import Rows
from fastreg._sources.batch import Level
from fastreg._sources.columns import as_labels
from fastreg._stats.passes import Pass
from fastreg._stats.statistics import Vector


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
        self.scores = _core.rows.ClusterScores()
        self.numbers: dict[Level, int] = {}

    def number(self, labels: Collection[Level]) -> NDArray[np.int64]:
        numbers = self.numbers
        found = (numbers.setdefault(label, len(numbers)) for label in labels)
        return np.fromiter(found, np.int64, len(labels))

    def merge(self, other: _Clusters) -> _Clusters:
        self.scores.merge(other.scores, self.number(other.numbers), len(self.numbers))
        return self


def cluster_meat(run: Pass, rows: Rows) -> tuple[_core.rows.Tally, Vector, int]:
    """Of each cluster's summed scores, and the number of clusters with a row that counts."""
    return rows.reduce(partial(_cluster_part, run), _Clusters.merge).scores.finish()


def _cluster_part(run: Pass, rows: Rows) -> _Clusters:
    clusters = _Clusters()
    for matrix in rows.matrices():
        labels = as_labels(matrix.groups[0])
        numbers = np.append(clusters.number(labels.levels), -1)[np.maximum(labels.codes, -1)]
        with run.over(rows, matrix) as held:
            clusters.scores.add(held, numbers, len(clusters.numbers))
    return clusters


def moving_meat(run: Pass, rows: Rows, lags: int) -> tuple[_core.rows.Tally, Vector]:
    """Newey and West's, times lags + 1."""
    scores = None
    for matrix in rows.matrices():
        with run.over(rows, matrix) as held:
            scores = scores or _core.rows.MovingScores(held, lags)
            scores.add(held)
    return scores.finish() if scores else (_core.rows.Tally(), _zeros(run))


def _zeros(run: Pass) -> Vector:
    return np.zeros((2, len(run.keys) * (len(run.keys) - 1) // 2))
