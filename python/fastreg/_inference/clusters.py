"""The second pass of clustered errors: scores summed by cluster, in up to three ways."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import combinations, product

import numpy as np
from numpy.typing import NDArray

from fastreg import _core
from fastreg._arrays import Vector
from fastreg._design.matrix import Matrix
from fastreg._inference.evaluator import ModelEvaluator, ModelReducer
from fastreg._sources.numbering import Codes, Grouping


class ClusterScores:
    """By combination of all the ways' labels. Each way's own are sums of these."""

    def __init__(self, names: Sequence[str], sizes: Sequence[int]) -> None:
        """`sizes` are the numbers of levels of the effects."""
        self.scores, self.grouping = _core.rows.ClusterScores(), Grouping(names)
        self.owners = {
            (f, way): np.full(sizes[f], -1, np.int32)
            for f, way in product(range(len(sizes)), range(len(names)))
        }
        """Each level's cluster, for an effect and a way in which no level has two."""

    def add(self, model: ModelEvaluator, matrix: Matrix) -> None:
        ways = self.grouping.number_each(matrix.clusters)
        numbers, levels = self.grouping.combine(ways), model.levels(matrix)
        with model.over(matrix, levels) as rows:
            used = self.scores.add(rows, numbers, len(self.grouping), model.threads(matrix))
        for f, way in list(self.owners):
            self._nest(f, way, levels.codes[f], ways[way], used)

    def merge(self, other: ClusterScores) -> ClusterScores:
        numbers = self.grouping.merge(other.grouping.labelled())
        self.scores.merge(other.scores, numbers, len(self.grouping))
        for f, way in list(self.owners):
            if (theirs := other.owners.get((f, way))) is None:
                del self.owners[f, way]
                continue
            mine = self.grouping.columns[way].number(other.grouping.columns[way].labels(), False)
            levels = np.arange(len(theirs), dtype=np.int32)
            self._nest(f, way, levels, np.append(mine, np.int32(-1))[theirs], theirs >= 0)
        return self

    def meats(
        self, threads: int
    ) -> tuple[_core.rows.Fingerprint, list[int], list[Vector], list[int]]:
        """For each set of ways: its size, its meat and the number of clusters that it makes."""
        self.grouping.check()
        count = len(self.grouping.names)
        members = self.grouping.members() if count > 1 else []
        sets = [chosen for size in range(1, count) for chosen in combinations(members, size)]
        groups = [Grouping([""] * len(chosen)).combine(chosen) for chosen in sets]
        fingerprint, meats, sizes = self.scores.finish(groups, threads)
        return fingerprint, [count, *map(len, sets)], meats, sizes

    def _nest(self, f: int, way: int, levels: Codes, ways: Codes, used: NDArray[np.bool_]) -> None:
        if not _core.labels.nest(self.owners[f, way], levels, ways, used):
            del self.owners[f, way]


class ByCluster(ModelReducer[ClusterScores]):
    def add(self, state: ClusterScores | None, matrix: Matrix) -> ClusterScores:
        absorbed = self.model.estimate.totals.absorbed
        sizes = absorbed.table.sizes if absorbed else ()
        state = state or ClusterScores(list(matrix.roles.clusters), sizes)
        state.add(self.model, matrix)
        return state

    def merge(self, first: ClusterScores, later: ClusterScores) -> ClusterScores:
        return first.merge(later)
