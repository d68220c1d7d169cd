"""The sums of each fold from one pass, and the training sets that they make."""

from __future__ import annotations

import numbers
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastreg import _core
from fastreg._arrays import Vector
from fastreg._design.dropped import dropped_cells
from fastreg._design.keys import Key, positions
from fastreg._design.levels import in_order
from fastreg._design.matrix import Matrix
from fastreg._design.roles import Roles
from fastreg._errors import DataError
from fastreg._passes.rows import Rows
from fastreg._passes.runner import PassOptions, Reducer, run
from fastreg._passes.totals import Totals, Weighting, require_rows
from fastreg._sources.batch import Level
from fastreg._sources.columns import distinct_rows, levels_at

MAX_FOLDS = 10_000
MAX_FOLD_SUMS = 250_000_000
"""Folds times the square of the columns: 2 GB."""
_MAX_UNNEEDED = 1002
"""Past 1,000 predictors, folds that may never be used would cost several times the fit."""

_ByFold = dict[Level | None, Totals]
"""None has the rows that were dropped for want of a label."""


class Errors(NamedTuple):
    """Cross-validated errors of several models."""

    unit: float
    """The two below are in its square, so that they compare in any units of the response."""
    means: Vector
    standard_errors: Vector

    @property
    def mse(self) -> Vector:
        return self._in_units(self.means)

    @property
    def se(self) -> Vector:
        return self._in_units(self.standard_errors)

    def _in_units(self, squares: Vector) -> Vector:
        with np.errstate(over="ignore"):
            return squares * self.unit * self.unit


class Folds(NamedTuple):
    totals: Totals
    """Of all the rows."""
    labels: list[Level]
    parts: list[_core.Moments]
    """Each fold's sums, with the columns of `totals`."""

    def splits(self) -> Iterator[tuple[Totals, Totals]]:
        """The training and the test rows of each fold in turn."""
        for training, test in _splits(self.parts, None):
            yield self.totals._replace(moments=training), self.totals._replace(moments=test)

    def recoded(self, change: Callable[[Totals], Totals]) -> Folds:
        """With the same change of columns in every fold."""
        parts = [change(self.totals._replace(moments=part)).moments for part in self.parts]
        return Folds(change(self.totals), self.labels, parts)

    def errors(self, roots: Vector) -> Errors:
        """From root mean square errors, a row for each fold. Folds count by their total weight."""
        lengths = np.array(list(map(root_weight, self.parts)))
        sizes = (lengths / lengths.max()) ** 2
        shares = sizes / sizes.sum()
        largest = roots.max(axis=0)
        unit = float(np.ldexp(0.5, np.frexp(largest[largest > 0].min(initial=1e300))[1]))
        with np.errstate(over="ignore", invalid="ignore"):
            squares = (roots / unit) ** 2
            means = (shares[:, None] * squares).sum(axis=0)
            spread = (shares[:, None] * (squares - means) ** 2).sum(axis=0)
        return Errors(unit, means, np.sqrt(spread / (len(shares) - 1)))


def root_weight(moments: _core.Moments) -> float:
    """The root of the total weight, which cannot overflow."""
    return float(_core.selection.Sweep(moments.select([0, 0]), False).lengths()[0])


def _splits(
    parts: Sequence[_core.Moments], outside: _core.Moments | None
) -> Iterator[tuple[_core.Moments, _core.Moments]]:
    """By halves. Subtracting a fold from the total would leave an outlier's rounding behind."""
    if len(parts) == 1 and outside:
        yield outside, parts[0]
        return
    halves = parts[: len(parts) // 2], parts[len(parts) // 2 :]
    for own, other in (halves, halves[::-1]):
        training = (outside or other[0]).select(range(parts[0].width))
        for part in other[outside is None :]:
            _core.merge_into(training, part, None)
        yield from _splits(own, training)


def with_folds(roles: Roles, folds: Any) -> tuple[Roles, int]:
    """The roles with any labels among them, and the number of folds to deal or else 0."""
    if isinstance(folds, str) or (hasattr(folds, "__len__") and getattr(folds, "ndim", 1) > 0):
        return roles._replace(group_keys={"folds": folds}), 0
    if not isinstance(folds, numbers.Integral) or int(folds) < 2:
        raise DataError(
            "folds must be a whole number from 2, or each row's fold as a vector or a column's "
            f"name, not {folds!r}."
        )
    _check_size(int(folds), 1)
    return roles, int(folds)


def sum_folds(rows: Rows, count: int, options: PassOptions, needed: bool) -> Folds:
    """`rows` and `count` are as `with_folds` left them. Unless `needed`, there may be no parts."""
    found = run(rows, _SummingFolds(options, count, needed)) or {}
    labels = in_order([label for label in found if label is not None], ())
    total = None
    for label in [*labels, *found.keys() & {None}]:
        total = total.merged(found[label]) if total else found[label]
    total = require_rows(total)
    empty = [label for label in labels if not found[label].moments.count]
    if not needed and (empty or len(labels) < count or len(total.keys) > _MAX_UNNEEDED):
        return Folds(total, [], [])
    _check_size(len(labels), len(total.keys))
    if empty:
        raise DataError(
            f"{total.moments.count:,} rows leave {len(empty):,} of the {count:,} folds empty. Ask "
            "for fewer folds."
            if count
            else f"The fold {empty[0]!r} has no rows to use: each has a missing value or a weight "
            "of 0. Join it to another fold, or leave its rows out."
        )
    if len(labels) < 2:
        raise DataError(f"Every row is in the fold {labels[0]!r}, but there must be two or more.")
    owns = map(found.pop, labels)
    return Folds(
        total, labels, [own.moments.select(positions(total.keys, own.keys)) for own in owns]
    )


def _check_size(folds: int, width: int) -> None:
    if folds > MAX_FOLDS:
        raise DataError(f"There are {folds:,} folds or more, but the limit is {MAX_FOLDS:,}.")
    if folds * width**2 > MAX_FOLD_SUMS:
        raise DataError(
            f"{folds:,} folds of {width:,} columns pass the limit: folds times the square of the "
            f"columns may be at most {MAX_FOLD_SUMS:,}. Use {MAX_FOLD_SUMS // width**2:,} folds "
            "or fewer, or fewer columns."
        )


@dataclass
class _SummingFolds(Reducer[_ByFold]):
    count: int
    needed: bool

    keeps_gaps = False
    most_rows = 1 << 23  # sorting them into folds takes 12 bytes each

    def add(self, state: _ByFold | None, matrix: Matrix) -> _ByFold:
        count = self.count if self.needed or len(matrix.keys) <= _MAX_UNNEEDED else 1
        labels: Sequence[Level | None] = range(count)
        if count:
            codes = _core.penalties.deal(matrix.start, matrix.rows, count)
        else:
            matrix, codes, labels = self._labelled(matrix)
        state, dense = state or {}, matrix.dense_width
        if self.needed:
            _check_size(len({*state, *labels} - {None}), len(matrix.keys))
        threads = self.options.threads_for(matrix.rows, len(matrix.keys))
        sums = _core.penalties.sum_folds(
            matrix, codes, len(labels), self.options.refuse_missing, threads
        )
        weighting, dropped = Weighting.of(matrix.roles), _dropped_cells(matrix, sums)
        for label in reversed(labels):
            moments, keys = sums.pop(), matrix.keys
            if matrix.cells:
                columns = [j for j, seen in enumerate(moments.seen()) if seen or j < dense]
                keys, moments = tuple(keys[j] for j in columns), moments.select(columns)
            own = Totals(matrix.design, keys, moments, weighting, dropped_cells=dropped)
            state[label] = state[label].merged(own, in_place=True) if label in state else own
        return state

    def merge(self, first: _ByFold, later: _ByFold) -> _ByFold:
        if len(first) == len(later) == self.count:  # each is dealt from its own first row: even out
            rising = sorted(range(self.count), key=lambda fold: first[fold].moments.count)
            falling = sorted(range(self.count), key=lambda fold: -later[fold].moments.count)
            later = {mine: later[theirs] for mine, theirs in zip(rising, falling, strict=True)}
        both = {label: first[label].merged(later[label]) for label in first if label in later}
        return first | later | both

    def _labelled(self, matrix: Matrix) -> tuple[Matrix, NDArray[np.int32], list[Level | None]]:
        [column] = matrix.group_keys
        codes, first_rows = distinct_rows(column)
        _check_size(len(first_rows), 1)
        labels: list[Level | None] = [*levels_at(column, first_rows)]
        if not (unlabelled := codes < 0).any():
            return matrix, codes, labels
        if self.options.refuse_missing:
            raise DataError(
                f"The fold is missing in {matrix.locate(int(unlabelled.argmax()))}. Fill it in, "
                'or leave such rows out with missing="drop".'
            )
        codes = np.where(unlabelled, np.int32(len(labels)), codes)
        return matrix.without(unlabelled), codes, [*labels, None]


def _dropped_cells(matrix: Matrix, sums: Sequence[_core.Moments]) -> frozenset[Key]:
    if matrix.cells and (matrix.weights or matrix.counts or any(each.dropped for each in sums)):
        return dropped_cells(matrix, np.any([each.seen() for each in sums], axis=0).tolist())
    return frozenset()
