"""Rows under their own group's or window's fit."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import reduce
from operator import or_
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastreg import _core
from fastreg._arrays import Vector
from fastreg._cached import cached_property
from fastreg._design.expansion import matrix_of
from fastreg._design.levels import Spellings
from fastreg._design.matrix import Matrix, as_floats
from fastreg._design.roles import Roles
from fastreg._errors import DataError
from fastreg._estimators.many.coefficients import Coefficients, FitArrays, inverse_of
from fastreg._estimators.many.grouped import GroupFits
from fastreg._estimators.many.keys import key_roles, named_keys
from fastreg._estimators.many.timeline import Timeline, other_rows
from fastreg._estimators.many.windows import Times
from fastreg._passes.matching import is_positional, rows_to_predict
from fastreg._passes.runner import PassOptions, each
from fastreg._passes.totals import Totals
from fastreg._sources.batch import Batch, Column, Labels, Level
from fastreg._sources.columns import as_labels, levels_at, missing_rows
from fastreg._sources.labels import level_text, spelled_level
from fastreg._sources.numbering import Codes, Grouping, Numbering
from fastreg._sources.origin import index_of, is_positions


@dataclass
class Predictor:
    """It pickles, for Dask and Spark."""

    coefficients: Coefficients
    arrays: FitArrays
    owners: GroupFits | Timeline
    row_index: Any
    by: Any
    on: Any
    lag: int
    is_lenient: bool
    options: PassOptions
    is_lazy: bool = False
    """The rows then come in parts whose places are not known."""

    def __post_init__(self) -> None:
        own, lag = self.owners, self.lag
        if isinstance(lag, bool) or not hasattr(lag, "__index__") or not 0 <= lag < 2**62:
            raise DataError(f"lag must be a whole number of 0 or more, not {lag!r}.")
        if isinstance(own, GroupFits) and (lag or self.on is not None):
            raise DataError("lag= and on= are for windows. A group's fit has all of its rows.")
        has_times = isinstance(own, Timeline) and own.times is not None
        if (self.by is not None and not own.by) or (self.on is not None and not has_times):
            raise DataError("by= and on= apply only where the fit had them.")

    def roles(self, has_names: bool = True) -> Roles:
        own = self.owners
        keys: Mapping[str, Any] = own.by if self.by is None else named_keys(self.by, has_names)
        if len(keys) != len(own.by):
            raise DataError(f"by has {len(keys)} columns, but the fits have {len(own.by)}.")
        if keys.keys() == own.by.keys():  # the same names, perhaps in another order
            keys = {name: keys[name] for name in own.by}
        if any(each is None for each in keys.values()):
            if isinstance(own, GroupFits):
                raise DataError(
                    "The groups did not come from a named column, so pass by= here too."
                )
            keys = {}
        on = own.on if self.on is None and isinstance(own, Timeline) else self.on
        return Roles(group_keys=key_roles(keys) | ({} if on is None else {"on": on}))

    @property
    def needs_fitted_rows(self) -> bool:
        """Whether a row's window is known by its place alone."""
        roles = self.roles().group_keys
        return isinstance(self.owners, Timeline) and len(roles) <= len(self.owners.by)

    def columns(self, data: Any, with_residuals: bool = False) -> list[Vector]:
        """The predictions, and perhaps the residuals."""
        design, keys = self.coefficients.design, self._fitted_keys
        roles, known = self.roles(not is_positional(data)), Totals(design, keys, None)  # type: ignore[arg-type]
        own = self.owners
        grouping = own.groups.grouping if isinstance(own, GroupFits) else own.grouping
        pairs = zip(roles.group_keys.values(), grouping.columns if grouping else (), strict=False)
        named = [pair for pair in pairs if isinstance(pair[0], str)]
        rows = rows_to_predict(
            known, data, roles, response=with_residuals, is_lenient=self.is_lenient, keys=named
        )
        if self.needs_fitted_rows and not _may_be_same(self.row_index, index_of([data])):
            raise other_rows()
        rows.require_order("Prediction")
        pieces = list(each(rows, self._on_matrix, self.options))
        if self.needs_fitted_rows and sum(len(piece[0]) for piece in pieces) != len(
            self.arrays.params
        ):
            raise other_rows()
        if len(pieces) == 1:
            return pieces[0]
        return [
            np.concatenate([[], *(piece[j] for piece in pieces)]) for j in range(1 + with_residuals)
        ]

    def _on_matrix(self, whole: Matrix) -> list[Vector]:
        matrix, fits = whole, self._fits_of(whole)
        if whole.responses:  # a row that lacks only its response has a prediction
            matrix = matrix_of(whole.design, Batch(whole.inputs, whole.rows, whole.locate), False)
        keys = matrix.keys
        if not set(self.coefficients.keys).issuperset(keys):
            keys = Spellings(self._fitted_keys).as_fitted(keys)
            if not self.is_lenient:
                self._refuse_new_levels(matrix._replace(keys=keys))
        params, _, summaries, notes = self.arrays
        places, threads = (
            self.coefficients.places_of(keys),
            self.options.threads_for(matrix.rows, len(keys)),
        )
        fitted = _core.many.predict(matrix, places, fits, params, summaries, notes, threads)
        return [fitted, *(as_floats(each) - fitted for each in whole.responses)]

    def _fits_of(self, matrix: Matrix) -> NDArray[np.int64]:
        own, columns, times = self.owners, matrix.group_keys, None
        if "on" in matrix.roles.group_keys:
            columns, times = columns[:-1], Times.of(columns[-1])
        if isinstance(own, GroupFits):
            return self._places.take(self._codes(own.groups.grouping, columns, matrix))
        codes = self._codes(own.grouping, columns, matrix) if columns and own.grouping else None
        place = None if self.is_lazy else slice(matrix.start, matrix.start + matrix.rows)
        return own.fits_of(place, codes, times, self.lag)

    def _codes(self, grouping: Grouping, columns: tuple[Column, ...], matrix: Matrix) -> Codes:
        codes = grouping.number(columns, grow=False)
        if codes.min(initial=0) < 0:
            codes = grouping.number(list(map(_respelled, grouping.columns, columns)), grow=False)
        if not self.is_lenient and codes.min(initial=0) < 0:
            is_new = (codes < 0) & ~reduce(or_, map(missing_rows, columns))
            if (row := np.flatnonzero(is_new)[:1]).size:
                pairs = zip(self.owners.by, columns, strict=True)
                key = " and ".join(f"{name} = {levels_at(own, row)[0]!r}" for name, own in pairs)
                raise DataError(
                    f"There is no fit for {key}; see {matrix.locate(int(row[0]))}. To predict NaN "
                    'there, pass unseen="nan".'
                )
        return codes

    def _refuse_new_levels(self, matrix: Matrix) -> None:
        known, start = set(self.coefficients.keys), matrix.dense_width
        for codes, size, _ in matrix.cells:
            keys = matrix.keys[start : (start := start + size)]
            is_new = np.array([*(key not in known for key in keys), False])[np.maximum(codes, -1)]
            if is_new.any():
                row = int(is_new.argmax())
                cause = self.coefficients.design.unseen(keys[codes[row]], self._fitted_keys)
                raise DataError(
                    f'{cause} See {matrix.locate(row)}. To predict NaN there, pass unseen="nan".'
                )

    @cached_property
    def _fitted_keys(self) -> tuple[Any, ...]:
        pairs = zip(self.coefficients.keys, self.coefficients.seen, strict=True)
        return tuple(key for key, is_seen in pairs if is_seen)

    @cached_property
    def _places(self) -> NDArray[np.int64]:
        assert isinstance(self.owners, GroupFits)
        return np.append(inverse_of(self.owners.order), -1)


def _respelled(known: Numbering, column: Column) -> Column:
    """With its keys as the fit has them, where one side has the text "10" and the other 10."""
    if np.dtype(object) not in known.types.dtypes and not isinstance(column, Labels):
        return column
    labels, fitted = as_labels(column), known.numbers

    def find(level: Level) -> Level:
        other = spelled_level(level) if isinstance(level, str) else level_text(level)
        return other if level not in fitted and other in fitted else level

    return labels._replace(levels=list(map(find, labels.levels)))


def _may_be_same(fitted: Any, given: Any) -> bool:
    """Of two pandas indexes, either of which may be None. One that was reset tells nothing."""
    return fitted is None or is_positions(given) or bool(fitted.equals(given))
