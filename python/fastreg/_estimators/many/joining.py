"""The matrices of consecutive batches as one."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from fastreg._design.keys import Key, positions
from fastreg._design.matrix import Cells, Matrix, Values, inputs_of, with_inputs
from fastreg._sources.batch import Numbers
from fastreg._sources.columns import missing_rows


def joined(parts: Sequence[Matrix], used: tuple[Key, ...]) -> Matrix:
    """The last part gives the terms. An earlier one lacks some only if a column was all blank."""
    last, all_terms = parts[-1], list(map(_terms, parts))
    keys = last.keys[: last.dense_width]
    dense, cells = [], []
    for variables, term in all_terms[-1].items():
        pieces = [
            own.get(variables) or _blank(term, part.rows)
            for own, part in zip(all_terms, parts, strict=True)
        ]
        values = term.values and _stacked_term([piece.values for piece in pieces])
        if term.codes is None:
            dense.append(values)
            continue
        levels = tuple(key for key in used if key.variables == variables and key.levels)
        codes = [
            np.array([*positions(piece.keys, levels), -1], np.int32)[np.maximum(piece.codes, -1)]
            for piece in pieces
        ]
        cells.append(Cells(np.concatenate(codes), len(levels), values))
        keys += levels
    weights, counts = _stacked([p.weights for p in parts]), _stacked([p.counts for p in parts])
    rows = sum(part.rows for part in parts)
    return Matrix(rows, dense[:-1], dense[-1:], keys, cells=cells, weights=weights, counts=counts)


class _Term(NamedTuple):
    values: Any
    codes: Any = None
    keys: tuple[Key, ...] = ()
    """The keys of its cells, if it has factors."""


def _terms(matrix: Matrix) -> dict[tuple[str, ...], _Term]:
    keys = iter(matrix.keys[1:])
    terms = {
        next(keys).variables: _Term(values) for values in (*matrix.predictors, *matrix.responses)
    }
    for codes, size, values in matrix.cells:
        own = tuple(islice(keys, size))
        terms[own[0].variables] = _Term(values, codes, own)
    return terms


def _blank(like: _Term, rows: int) -> _Term:
    blank = Numbers(np.full(rows, np.nan))
    values = like.values and with_inputs(like.values, [blank] * len(inputs_of(like.values)))
    return _Term(values, np.full(rows, -1))


def _stacked_term(pieces: Sequence[Values]) -> Values:
    return with_inputs(pieces[-1], map(_stacked, zip(*map(inputs_of, pieces), strict=True)))


def _stacked(pieces: Sequence[Any]) -> Any:
    """One column from its pieces, with dates in their finest unit; or None from Nones."""
    if pieces[0] is None:
        return None
    finest = max(pieces, key=lambda piece: piece.ticks_per_day)
    ticks = finest.ticks_per_day
    values, masks = [], []
    for piece in pieces:
        each, own_ticks, absent = piece.values, piece.ticks_per_day, missing_rows(piece)
        masks.append(absent)
        if absent.all():  # it must not change the column's type
            values.append(np.zeros(len(each), bool))
        else:
            values.append(each if own_ticks == ticks else each * np.int64(round(ticks / own_ticks)))
    missing = np.concatenate(masks)
    return Numbers(np.concatenate(values), missing if missing.any() else None, ticks, finest.time)
