"""A batch's rows as cells: one code per combination of a term's factor levels."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastreg._design.blocks import Block
from fastreg._design.keys import MAX_SUMMED, Key, too_wide
from fastreg._design.matrix import Cells
from fastreg._errors import DataError
from fastreg._formula.terms import MAX_COLUMNS
from fastreg._sources.batch import Batch, Level, Numbers
from fastreg._sources.columns import as_labels, first_seen

_FEW_CELLS = 1024
# Three times as quick as Key(), which counts for each level of each batch.
_key_of_pair = partial(tuple.__new__, Key)

Codes = NDArray[np.signedinteger[Any]]


class Combinations(NamedTuple):
    codes: Codes
    """Positions in `levels`; negative where a factor is missing."""
    levels: Sequence[tuple[Level, ...]]


def cells_of(
    batch: Batch, blocks: Sequence[Block], check_width: Callable[[list[Key]], None]
) -> tuple[list[Cells], list[Key]]:
    """Each block's cells, still without values, and all their keys, which pass `check_width`."""

    def attempt(few: int) -> tuple[list[Cells], list[Key]]:
        coder = _Coder(batch, few)
        cells: list[Cells] = []
        keys: list[Key] = []
        for block in blocks:
            codes, levels = coder.combinations(block)
            levels = levels or [()]  # no row has a value, and one empty cell drops them all
            cells.append(Cells(codes, len(levels)))
            keys += map(_key_of_pair, zip(repeat(block.variables), levels))
            if len(keys) > MAX_SUMMED:  # check_width is sure to refuse, so stop allocating
                break
        check_width(keys)
        return cells, keys

    with suppress(DataError):  # it may be too wide only with levels that no row uses
        return attempt(_FEW_CELLS)
    return attempt(0)


class _Coder:
    """Codes the factors of one batch, each of them once. Past `few` cells, unused ones go."""

    def __init__(self, batch: Batch, few: int) -> None:
        self._batch = batch
        self._few = min(few, math.isqrt(batch.rows))  # looking costs more than the cells do
        self._done: dict[tuple[str, ...], Combinations] = {}

    def combinations(self, block: Block) -> Combinations:
        return self._combine(tuple(part.column for part in block.factors), block.name)

    def _combine(self, columns: tuple[str, ...], term: str) -> Combinations:
        if columns not in self._done:
            self._done[columns] = (
                self._single(columns[0], term) if len(columns) == 1 else self._cross(columns, term)
            )
        return self._done[columns]

    def _single(self, name: str, term: str) -> Combinations:
        column = self._batch.columns[name]
        labels = as_labels(column)
        if isinstance(column, Numbers) and not {math.inf, -math.inf}.isdisjoint(labels.levels):
            is_infinite = np.isinf(column.values) & (labels.codes >= 0)
            if is_infinite.any():
                raise infinite(name, self._batch.locate(int(is_infinite.argmax())))
        codes, used = self._compact(labels.codes, len(labels.levels))
        if len(used) > MAX_COLUMNS + 1:
            raise too_wide(f"Column {name!r} in the term {term} has at least {len(used):,} levels")
        return Combinations(codes, list(zip(map(labels.levels.__getitem__, used.tolist()))))

    def _cross(self, columns: tuple[str, ...], term: str) -> Combinations:
        left, right = self._combine(columns[:-1], term), self._combine(columns[-1:], term)
        sizes = len(left.levels), len(right.levels)
        crossed = left.codes.astype(np.int32) * sizes[1] + right.codes
        crossed[(left.codes < 0) | (right.codes < 0)] = -1
        codes, used = self._compact(crossed, math.prod(sizes))
        if len(used) > MAX_COLUMNS + 1:
            raise too_wide(f"The term {term} has at least {len(used):,} combinations of levels")
        pairs = (divmod(code, sizes[1]) for code in used.tolist())
        return Combinations(codes, [left.levels[i] + right.levels[j] for i, j in pairs])

    def _compact(self, codes: Codes, size: int) -> tuple[Codes, NDArray[Any]]:
        """New codes, and the old code that each stands for."""
        if size <= self._few:
            return codes, np.arange(size)
        compacted, first_rows = first_seen(Numbers(codes, codes < 0))
        return compacted, codes[first_rows]


def infinite(name: str, place: str) -> DataError:
    return DataError(
        f"Column {name!r} is infinite ({place}). Correct the value, or mark it as missing."
    )
