"""A fit for each group of rows."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from fastreg import _core
from fastreg._design.design import Design
from fastreg._design.inputs import is_table, model_rows, two_arguments
from fastreg._design.levels import refuse_split_levels
from fastreg._design.matrix import Key, Matrix
from fastreg._design.rows import Extras, Rows
from fastreg._errors import DataError
from fastreg._many.coefficients import Coefficients
from fastreg._many.fits import Estimates, Fits
from fastreg._many.keys import KeyColumn, encode, identities
from fastreg._many.memory import require_memory, state_bytes
from fastreg._sources.columns import slice_column
from fastreg._sources.flow import limited_threads
from fastreg._sources.frames import TableSource
from fastreg._sources.native import Native
from fastreg._sources.origin import Origin, row_place
from fastreg._totals import Options, Totals, Weighting, positions, require_rows

_SORTED_ROWS = 1 << 23
"""The most rows that are sorted into groups at once, at 12 bytes each."""


def ols_by(
    X: Any = None,
    y: Any = None,
    *,
    by: Any,
    formula: str | None = None,
    data: Any = None,
    intercept: bool = True,
    weights: Any = None,
    freq_weights: Any = None,
    missing: Literal["drop", "raise"] = "drop",
    threads: int | None = None,
    progress: bool | None = None,
) -> Fits:
    """Fit one model to each group, as `ols_by(formula, data, by=)` or `ols_by(X, y, by=)`.

    `by` is a column's name or each row's label; or several of either, in a list, dict or frame.
    The rows need not be sorted. One whose key is missing is in no group. The other arguments are
    those of `ols`.

    >>> fits = fr.ols_by("body_mass_g ~ flipper_length_mm", "examples/penguins.csv", by="species")
    >>> fits.keys.tolist(), fits.nobs.tolist()
    (['Adelie', 'Chinstrap', 'Gentoo'], [151, 68, 123])
    >>> round(fits["Gentoo"].coef["flipper_length_mm"], 1)
    54.6
    """
    options = Options.checked(missing, threads, progress)
    X, data = two_arguments(X, y, formula, data)
    key_columns = _key_columns(by, has_names=isinstance(X, str) or is_table(X))
    roles = {f"by ({name!r})": each for name, each in key_columns.items()}
    rows = model_rows(X, data, Extras(weights, freq_weights, roles), intercept, progress)
    try:
        state = rows.reduce(partial(_sum_part, options), partial(_merged, options))
    except OverflowError as error:
        raise DataError(str(error)) from None
    if state is None or not any(seen := state.sums.seen()):
        raise DataError("There are no rows to use: none has both a key and all its values.")

    columns, natives, order = state.sorted_keys(list(key_columns))
    coefficients = Coefficients(state.design, state.keys, seen)
    threads = options.threads_for(100 * len(order), len(state.keys))
    estimates = Estimates._make(
        each.take(order, 0) for each in state.sums.fit(coefficients, threads)
    )
    whole = partial(_totals_of, replace(state, columns=[], places={}), coefficients, order)
    return Fits(columns, coefficients.names, estimates.checked(state.design), whole, natives)


def _key_columns(by: Any, has_names: bool) -> dict[str, Any]:
    """By what the result calls them."""
    if getattr(by, "nlevels", 1) > 1:  # a pandas MultiIndex
        by = list(map(by.get_level_values, range(by.nlevels)))
    elif isinstance(by, np.ndarray) and by.ndim == 2:
        by = list(by.T)
    elif isinstance(by, list) and by and all(isinstance(each, tuple) for each in by):
        if len(set(map(len, by))) > 1:
            raise DataError("The tuples in by differ in length; each must be one row's key.")
        by = list(map(list, zip(*by, strict=True)))
    if is_table(by):
        columns = TableSource(by, "by").vectors()
    else:
        is_list = _lists_columns(by, has_names)
        columns = {}
        for j, each in enumerate(by if is_list else [by]):
            name = each if isinstance(each, str) else getattr(each, "name", None)
            is_named = isinstance(name, str) and name and name not in columns
            columns[str(name) if is_named else f"group{j + 1}" if is_list else "group"] = each
    if by is None or not columns:
        raise DataError("by must be a column's name or a label for each row, or several of them.")
    return columns


def _lists_columns(by: Any, has_names: bool) -> bool:
    """As opposed to labels. Text that repeats, or that comes with bare arrays, names no column."""
    if not isinstance(by, list | tuple) or not all(hasattr(each, "__len__") for each in by):
        return False
    names = [each for each in by if isinstance(each, str)]
    return not names or (has_names and len(set(names)) == len(names))


@dataclass
class _Groups:
    """The sums of each group that some rows have shown."""

    design: Design
    keys: tuple[Key, ...]
    weighting: Weighting
    columns: list[KeyColumn]
    """The groups' keys, in the order of `sums`."""
    sums: _core.many.GroupSums
    places: dict[Any, int] = field(default_factory=dict)
    """Each group's place by its key, once a merge has needed it."""

    def absorb(self, other: _Groups, options: Options) -> None:
        if other.design is not self.design:
            self.design = self.design.merged(other.design)
        if other.keys != self.keys:
            refuse_split_levels(self.keys, other.keys)
            self.keys = tuple(dict.fromkeys(self.keys + other.keys))
            self.design.check_width(self.keys)
        self.places = self.places or {key: j for j, key in enumerate(identities(self.columns))}
        known = len(self.places)
        places = [
            self.places.setdefault(key, len(self.places)) for key in identities(other.columns)
        ]
        for mine, theirs in zip(self.columns, other.columns, strict=True):
            mine.extend(theirs, np.array(places) >= known)
        _require_room(len(self.places), len(self.keys))
        threads = options.threads_for(100 * len(places), len(self.keys))
        self.sums.absorb(other.sums, places, positions(self.keys, other.keys), threads)

    def sorted_keys(
        self, names: list[str]
    ) -> tuple[dict[str, NDArray[Any]], dict[str, Native], NDArray[np.int64]]:
        """The key columns in order, as arrays and as the data had them, and each row's place."""
        arrays, natives, ranks = zip(*map(KeyColumn.finished, self.columns, names), strict=True)
        order = np.lexsort(ranks[::-1]).astype(np.int64)
        return (
            {name: each[order] for name, each in zip(names, arrays, strict=True)},
            {name: each.take(order) for name, each in zip(names, natives, strict=True) if each},
            order,
        )


def _sum_part(options: Options, rows: Rows) -> _Groups | None:
    state, before = None, 0
    with limited_threads(options.threads):
        for matrix in rows.matrices(keep_gaps=False):
            for first in range(0, matrix.rows, _SORTED_ROWS):
                if (more := _sum_slab(rows, matrix, before, first, options)) is None:
                    continue
                if state is None:
                    state = more
                else:
                    state.absorb(more, options)
            before += matrix.rows
    return state


def _sum_slab(
    rows: Rows, matrix: Matrix, before: int, first: int, options: Options
) -> _Groups | None:
    """The matrix follows `before` rows of the data, and the slab starts at its row `first`."""
    columns = [slice_column(column, first, first + _SORTED_ROWS) for column in matrix.groups]
    codes, found = encode(columns)
    if options.refuse_missing and codes.min() < 0:
        raise DataError(
            f"The key is missing in {matrix.locate(first + int(codes.argmin()))}. Fill it in, or "
            'leave such rows out with missing="drop".'
        )
    if not len(found):
        return None
    _require_room(len(found), len(matrix.keys))
    threads = options.threads_for(len(codes), len(matrix.keys))
    try:
        sums = _core.many.sum_by(matrix, first, codes, len(found), options.refuse_missing, threads)
    except _core.BadValue as bad:
        raise rows.refusal(bad, matrix) from None
    keys = [
        KeyColumn.of(column, found, _as_given(by, matrix, before, first, found))
        for column, by in zip(columns, (rows.extras.groups or {}).values(), strict=True)
    ]
    return _Groups(rows.design, matrix.keys, Weighting.of(rows.extras), keys, sums)


def _as_given(
    by: Any, matrix: Matrix, before: int, first: int, rows: NDArray[np.int64]
) -> Native | None:
    """Some rows of a slab's key column, which `by` names or is. A text file has no types."""
    if not isinstance(by, str):
        return Native.taken(by, before + first, rows)
    if isinstance(origin := matrix.locate, Origin) and by in origin.vectors:
        native = Native.taken(origin.vectors[by], origin.start + first, rows)
        if (
            native
            and origin.place is not row_place
            and getattr(native.dtype, "ordered", 1) is False
        ):
            return native._replace(dtype=native.dtype.value_type)  # Parquet's text is read as codes
        return native
    return None


def _merged(options: Options, first: _Groups | None, second: _Groups | None) -> _Groups | None:
    """Leaves both as they were, since a cluster may run a merge again."""
    if first is None or second is None:
        return first or second
    total = replace(
        first, columns=[each.copy() for each in first.columns], places={}, sums=first.sums.copy()
    )
    total.absorb(second, options)
    return total


def _require_room(groups: int, width: int) -> None:
    require_memory(
        groups * state_bytes(width),
        f"The sums of {groups:,} groups with {width:,} columns",
        "Use fewer groups, or factors with fewer levels.",
    )


def _totals_of(
    state: _Groups, coefficients: Coefficients, order: NDArray[np.int64], position: int
) -> Totals:
    moments = state.sums.group(order[position])
    require_rows(Totals(state.design, state.keys, moments, state.weighting))
    columns = coefficients.columns_of(moments.seen())
    keys = tuple(state.keys[j] for j in columns)
    return Totals(state.design, keys, moments.select(columns), state.weighting)
