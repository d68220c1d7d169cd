"""What a pass keeps for fixed effects: sums by level, and the combinations that occur."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from operator import or_
from typing import NamedTuple

from fastreg import _core
from fastreg._design.keys import Key, positions
from fastreg._design.matrix import Matrix
from fastreg._errors import DataError
from fastreg._formula.terms import Bars
from fastreg._memory import require_memory
from fastreg._sources.batch import Labels
from fastreg._sources.columns import label_threads
from fastreg._sources.numbering import Codes, Grouping, Labelled

_PIECE_BYTES = 1 << 12
"""About what a piece takes besides its sums."""
_LEAST_WAITING = 1 << 22


class Piece(NamedTuple):
    keys: tuple[Key, ...]
    """The columns of `sums`."""
    levels: tuple[Labelled, ...]
    """Of each effect."""
    sums: _core.effects.LevelSums


class ByLevel(NamedTuple):
    """Merging costs as much as the larger side, so small pieces wait until they are worth it."""

    pieces: tuple[Piece, ...]
    waiting: int = 0
    """The bytes of all but the first."""
    types: frozenset[object] = frozenset()
    """Of the labels in the batches so far. A new one may spell a known label in another way."""

    @classmethod
    def of(
        cls,
        matrix: Matrix,
        levels: BatchLevels,
        keys: tuple[Key, ...],
        moments: _core.Moments,
        threads: int,
    ) -> ByLevel:
        """`moments` are the matrix's sums of the columns `keys`."""
        sizes, columns = _checked_sizes(levels.groupings, keys), positions(keys, matrix.keys)
        sums = _core.effects.sum_by_level(matrix, moments, columns, levels.codes, sizes, threads)
        labelled = tuple(each.labelled() for each in levels.groupings)
        types = tuple(
            (own, isinstance(column, Labels) and tuple(map(type, column.levels[:1])))
            for each in labelled
            for column, own in zip(*each, strict=True)
        )
        return cls((Piece(keys, labelled, sums),), 0, frozenset([types]))

    def merged(
        self, other: ByLevel, bars: Bars, keys: tuple[Key, ...], moments: _core.Moments
    ) -> ByLevel:
        """`moments` are those of both."""
        waiting = self.waiting + other.waiting + other.pieces[0].sums.nbytes + _PIECE_BYTES
        both = ByLevel(self.pieces + other.pieces, waiting, self.types | other.types)
        size = self.pieces[0].sums.nbytes
        # Labels that clash must be refused now, while the two sides are still apart.
        if other.types and other.types <= self.types:
            if waiting <= max(size // 2, _LEAST_WAITING):
                return both
            # Batches repeat each other's levels, so together they may well be small again.
            later = ByLevel(both.pieces[1:]).whole(bars, keys, moments)
            both = ByLevel((self.pieces[0], later), later.sums.nbytes, both.types)
            if both.waiting <= size // 3:
                return both
        return ByLevel((both.whole(bars, keys, moments),), 0, both.types)

    def whole(self, bars: Bars, keys: tuple[Key, ...], moments: _core.Moments) -> Piece:
        """As one piece, with the columns of `moments`."""
        if len(self.pieces) == 1 and self.pieces[0].keys == keys:
            return self.pieces[0]
        groupings = list(map(Grouping, bars.effects))
        pieces = [
            (sums, positions(keys, own), list(map(Grouping.merge, groupings, levels)))
            for own, levels, sums in self.pieces
        ]
        for grouping in groupings:
            grouping.check()
        others = sum(piece.sums.nbytes for piece in self.pieces)
        sizes = _checked_sizes(groupings, keys, others)
        sums = _core.effects.merged(pieces, moments, sizes, label_threads(others // 64))
        return Piece(keys, tuple(each.labelled() for each in groupings), sums)


class BatchLevels(NamedTuple):
    groupings: Sequence[Grouping]
    codes: Sequence[Codes]
    """Each row's level of each effect."""

    @classmethod
    def of(cls, matrix: Matrix) -> BatchLevels:
        groupings = list(map(Grouping, matrix.design.bars.effects))
        columns = ([matrix.inputs[name] for name in each.names] for each in groupings)
        return cls(groupings, list(map(Grouping.number, groupings, columns)))

    def complete_rows(self, matrix: Matrix, refuse_missing: bool = False) -> Matrix:
        """The matrix, in which a row that lacks a level has no response."""
        pairs = zip(self.groupings, self.codes, strict=True)
        gaps = {own: codes < 0 for own, codes in pairs if codes.min(initial=0) < 0}
        if gaps and refuse_missing:
            own, row = min(((k, int(v.argmax())) for k, v in gaps.items()), key=lambda x: x[1])
            raise DataError(
                f"The effect {'^'.join(own.names)} has a missing value in {matrix.locate(row)}. "
                'Fill it in, or leave such rows out with missing="drop".'
            )
        return matrix.without(reduce(or_, gaps.values())) if gaps else matrix


def _checked_sizes(groupings: Sequence[Grouping], keys: Sequence[Key], held: int = 0) -> list[int]:
    """The numbers of levels. A fit holds about four tables of their sums."""
    sizes = list(map(len, groupings))
    require_memory(
        2 * held + 4 * 16 * (len(keys) + 3) * sum(sizes),
        f"The sums of {len(keys) - 1:,} columns for {sum(sizes):,} levels, with their "
        "combinations,",
        "Move large factors after the bar, or use coarser effects.",
    )
    return sizes
