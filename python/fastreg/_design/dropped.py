"""Levels that a fit met only in rows that it dropped: they have no estimate, but are known."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastreg._design.blocks import Blocks
from fastreg._design.keys import Key
from fastreg._design.matrix import Matrix
from fastreg._sources.columns import as_labels


def cells_in(blocks: Blocks, keys: Iterable[Key]) -> Iterator[Key]:
    """Each key's levels, together and one by one, under the names of the factors' columns."""
    for key in keys:
        if key.levels and (block := blocks.predictors.get(key.variables)):
            columns = tuple(part.column for part in block.factors)
            yield Key(columns, key.levels)
            if len(columns) > 1:
                yield from (Key((n,), (x,)) for n, x in zip(columns, key.levels, strict=True))


def dropped_cells(matrix: Matrix, is_summed: Sequence[bool]) -> frozenset[Key]:
    """Those that some row of the matrix has, though no row that counts does."""
    blocks, start, met = matrix.design.blocks, matrix.dense_width, list[Key]()
    for cells in matrix.cells:
        own = slice(start, start := start + cells.size)
        if not all(is_summed[own]):
            met += compress(matrix.keys[own], _occurs(cells.codes, cells.size))
    found, summed = (set(cells_in(blocks, x)) for x in (met, compress(matrix.keys, is_summed)))
    # A row that lacks one factor of an interaction is in none of its cells.
    alone = {block.factors[0].column for block in blocks.crossed if len(block.factors) == 1}
    for name in {part.column for part in blocks.factors} - alone if matrix.inputs else ():
        codes, levels, *_ = as_labels(matrix.inputs[name])
        own_cells = [Key((name,), (level,)) for level in levels]
        if not summed.issuperset(own_cells):
            found.update(compress(own_cells, _occurs(codes, len(levels))))
    return frozenset(found - summed)


def _occurs(codes: NDArray[Any], size: int) -> NDArray[np.bool_]:
    flags = np.zeros(size + 1, bool)
    flags[np.maximum(codes, -1)] = True
    return flags[:size]
