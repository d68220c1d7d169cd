"""The matrices of consecutive batches as one."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from fastreg._design.matrix import Cells, Key, Matrix
from fastreg._sources.batch import Numbers
from fastreg._sources.columns import missing_rows
from fastreg._totals import positions


def joined(parts: Sequence[Matrix], used: tuple[Key, ...]) -> Matrix:
    """The last part has the final form. An earlier one differs only if a column was all blank."""
    last = parts[-1]
    dense_keys = last.keys[: last.dense_width]
    parts = [part if _form(part) == _form(last) else _blank_like(last, part.rows) for part in parts]
    cells: list[Cells] = []
    keys = dense_keys
    for term, (variables, _) in enumerate(_cell_keys(last)):
        levels = tuple(key for key in used if key.variables == variables and key.levels)
        codes = []
        for part in parts:
            renumbered = np.array([*positions(_cell_keys(part)[term][1], levels), -1], np.int32)
            codes.append(renumbered[np.maximum(part.cells[term].codes, -1)])
        values = _stacked([part.cells[term].values for part in parts])
        cells.append(Cells(np.concatenate(codes), len(levels), values))
        keys += levels
    dense = [_stacked(pieces) for pieces in zip(*(part.dense for part in parts), strict=True)]
    weights, counts = _stacked([p.weights for p in parts]), _stacked([p.counts for p in parts])
    return Matrix(dense, cells, keys, last.locate, weights, counts)


def _cell_keys(matrix: Matrix) -> list[tuple[tuple[str, ...], tuple[Key, ...]]]:
    """For each term with factors, its variables and its cells' keys."""
    start = matrix.dense_width
    terms = []
    for cells in matrix.cells:
        terms.append((matrix.keys[start].variables, matrix.keys[start : start + cells.size]))
        start += cells.size
    return terms


def _form(matrix: Matrix) -> list[tuple[str, ...]]:
    return [variables for variables, _ in _cell_keys(matrix)]


def _blank_like(matrix: Matrix, rows: int) -> Matrix:
    blank = Numbers(np.full(rows, np.nan))
    return matrix._replace(
        dense=[blank] * len(matrix.dense),
        cells=[Cells(np.full(rows, -1), each.size, each.values and blank) for each in matrix.cells],
        weights=matrix.weights and blank,
        counts=matrix.counts and blank,
    )


def _stacked(pieces: Sequence[Any]) -> Any:
    """One column from its pieces, with dates in their finest unit; or None from Nones."""
    if pieces[0] is None:
        return None
    ticks = max(piece.ticks_per_day for piece in pieces)
    values, masks = [], []
    for piece in pieces:
        each, own_ticks, absent = piece.values, piece.ticks_per_day, missing_rows(piece)
        masks.append(absent)
        if absent.all():  # it must not change the column's type
            values.append(np.zeros(len(each), bool))
        else:
            values.append(each if own_ticks == ticks else each * np.int64(round(ticks / own_ticks)))
    missing = np.concatenate(masks)
    return Numbers(np.concatenate(values), missing if missing.any() else None, ticks)
