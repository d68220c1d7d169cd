"""What a first pass learns about any number of points, in bounded memory."""

from __future__ import annotations

import numpy as np

from fastreg._arrays import Vector

_MOST_KEPT = 1 << 16
_TAIL = 500


class Sample:
    """Each column of an array of points holds x, y and a count of observations."""

    def __init__(self) -> None:
        self.size = 0
        self.kept: Vector = np.empty((3, 0))
        """All the points in their order or, where they are many, a random share."""
        self.tails: Vector = np.empty((3, 0))
        """Those with the smallest and the largest x and y."""
        self._share = 1.0
        self._random = np.random.default_rng(0)

    def add(self, points: Vector) -> None:
        self.size += points.shape[1]
        self.kept = np.hstack([self.kept, self._thinned(points, self._share)])
        while self.kept.shape[1] > _MOST_KEPT:
            self.kept, self._share = self._thinned(self.kept, 0.5), self._share / 2
        self.tails = _tails(np.hstack([self.tails, points[:, self._beyond_tails(points)]]))

    def spread(self, dimension: int, most: int) -> Vector:
        """Sorted distinct values: the tails, and up to `most` at even ranks between them."""
        values = np.sort(self.kept[dimension])
        between = values[:: len(values) // most + 1]
        return np.unique(np.r_[values[:_TAIL], between, values[-_TAIL:], self.tails[dimension]])

    def _thinned(self, points: Vector, share: float) -> Vector:
        return points if share == 1 else points[:, self._random.random(points.shape[1]) < share]

    def _beyond_tails(self, points: Vector) -> slice | np.typing.NDArray[np.intp]:
        if self.tails.shape[1] < _TAIL:
            return slice(None)
        ranked = np.sort(self.tails[:2])
        is_beyond = (points[:2] < ranked[:, [_TAIL - 1]]) | (points[:2] > ranked[:, [-_TAIL]])
        return np.flatnonzero(is_beyond[0] | is_beyond[1])


def _tails(points: Vector) -> Vector:
    if points.shape[1] <= 4 * _TAIL:
        return points
    order = np.argpartition(points[:2], [_TAIL, -_TAIL])
    return points[:, np.union1d(order[:, :_TAIL], order[:, -_TAIL:])]
