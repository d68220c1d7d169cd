"""Slopes for a fold, which may have levels that the other folds lack."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from fastreg._arrays import Vector
from fastreg._passes.totals import Totals

_Cell = tuple[object, ...]
_INDEPENDENT = 1e-8
"""The least singular value of orthonormal columns that is more than rounding."""


def evened(training: Totals, slopes: Vector, free: Vector) -> Vector:
    """Of all the slopes that fit `training` as these do, those whose levels differ least.

    Setting what it cannot estimate to 0 would favour the base. Instead each term, from the last,
    comes as near to its margins as the rows allow: a level that they lack gets the mean of the
    others, and a combination of levels gets no interaction.

    `slopes` has high and low parts for each key but the constant, for one model or a stack of them.
    Only terms with an entry of `free` that is not 0 may change.
    """
    keys, intercept = training.keys, training.design.intercept
    terms = [own for own in _terms(training) if free[list(own)].any()]
    if all(len(own) == 1 for own in terms):
        return slopes
    places = [j for own in terms for j in own]
    response = training.design.layout(keys).response_column
    solution = training.selected([0, *(j + 1 for j in places), response]).solve(intercept, 1)
    # Each of these changes ends at its redundant column, so it leaves the later terms alone.
    changes = solution.redundancies()[:, intercept:]
    ends = np.flatnonzero(np.isnan(solution.params[intercept:]))
    changed = np.array(slopes).reshape(-1, *slopes.shape[-2:])
    before = changed[:, 0, places].T
    total, stop = np.zeros(before.shape), len(places)
    for own in reversed(terms):
        span, stop = slice(stop - len(own), stop), stop - len(own)
        if len(moves := changes[(span.start <= ends) & (ends < span.stop)]):
            values = before[span] + total[span]
            total += moves.T @ _shares(values, moves[:, span].T, list(own.values()))
    after = before + total
    changed[:, 0, places] = after.T
    changed[:, 1, places] += ((before - after) + total).T
    return changed.reshape(slopes.shape)


def _terms(totals: Totals) -> list[dict[int, _Cell]]:
    """For each term, or power of one, the places of its slopes and their levels."""
    blocks = totals.design.blocks
    trues = {part.complement().key: part.key for part in blocks.booleans}

    def term(variables: Sequence[str]) -> frozenset[str]:
        return frozenset(trues.get(name, name) for name in variables)

    falses: dict[frozenset[str], list[str]] = {}  # the booleans that have both columns
    for variables in blocks.predictors:
        own = falses.setdefault(term(variables), [])
        own += [name for name in variables if name in trues and name not in own]
    cells: dict[frozenset[str], dict[int, _Cell]] = {name: {} for name in falses}
    for j, (variables, levels) in enumerate(totals.keys):
        if variables in blocks.predictors:
            name = term(variables)
            cells[name][j - 1] = (*levels, *(false in variables for false in falses[name]))
    return [own for own in cells.values() if own]


def _shares(values: Vector, changes: Vector, cells: Sequence[_Cell]) -> Vector:
    """How much of each column of `changes` to add to each column of one term's slopes."""
    free, triangle = np.linalg.qr(changes)
    basis, move = free, np.zeros(values.shape)
    for margins in _margins(cells):
        both = np.c_[free, values + move]
        both -= margins @ np.linalg.lstsq(margins, both, rcond=None)[0]
        directions, excess = np.hsplit(both, [free.shape[1]])
        left, sizes, right = np.linalg.svd(directions, full_matrices=False)
        used = sizes > _INDEPENDENT
        move -= free @ (right[used].T @ ((left[:, used] / sizes[used]).T @ excess))
        if not (free := free @ right[~used].T).size:
            break
    return np.asarray(np.linalg.solve(triangle, basis.T @ move))


def _margins(cells: Sequence[_Cell]) -> Iterator[Vector]:
    """Ever fewer columns for a term's slopes to come near: its margins, a constant, and none."""
    if (factors := len(cells[0])) > 1:
        margins: dict[_Cell, int] = {}
        codes = [
            [margins.setdefault((i, cell[:i], cell[i + 1 :]), len(margins)) for i in range(factors)]
            for cell in cells
        ]
        indicators = np.zeros((len(cells), len(margins)))
        np.put_along_axis(indicators, np.array(codes), 1, axis=1)
        yield indicators
    yield np.ones((len(cells), 1))
    yield np.zeros((len(cells), 1))
