"""A fit for each group of rows."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastreg import _core
from fastreg._design.design import Design
from fastreg._design.keys import Key, positions
from fastreg._design.levels import refuse_split_levels
from fastreg._design.matrix import Matrix
from fastreg._errors import DataError
from fastreg._estimators.many.coefficients import Coefficients, ManyFits
from fastreg._estimators.many.keys import KeyColumn, encode, identities
from fastreg._estimators.many.memory import require_memory, state_bytes
from fastreg._passes.rows import Rows
from fastreg._passes.runner import PassOptions, Reducer, run
from fastreg._passes.totals import Totals, Weighting, require_rows
from fastreg._sources.native import Native
from fastreg._sources.origin import Origin, row_place


def fit_groups(rows: Rows, names: list[str], options: PassOptions) -> ManyFits:
    """`names` are those of the key columns."""
    state = run(rows, _SummingGroups(options))
    if state is None or not any(seen := state.sums.seen()):
        raise DataError("There are no rows to use: none has both a key and all its values.")
    columns, natives, order = state.sorted_keys(names)
    coefficients = Coefficients(state.design, state.keys, seen)
    found = state.sums.fit(coefficients, options.threads_for(100 * len(order), len(state.keys)))
    arrays = coefficients.checked(each.take(order, 0) for each in found)
    whole = partial(
        _totals_of,
        replace(state, columns=[], places={}),
        Weighting.of(rows.roles),
        coefficients,
        order,
    )
    return ManyFits(columns, coefficients.names, arrays, whole, natives)


@dataclass
class _Groups:
    """The sums of each group that some rows have shown."""

    design: Design
    keys: tuple[Key, ...]
    columns: list[KeyColumn]
    """The groups' keys, in the order of `sums`."""
    sums: _core.many.GroupSums
    places: dict[Any, int] = field(default_factory=dict)
    """Each group's place by its key, once a merge has needed it."""

    def absorb(self, other: _Groups, options: PassOptions) -> None:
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


class _SummingGroups(Reducer[_Groups]):
    keeps_gaps = False
    most_rows = 1 << 23  # sorting them into groups takes 12 bytes each

    def add(self, state: _Groups | None, matrix: Matrix) -> _Groups | None:
        codes, found = encode(matrix.group_keys)
        refuses = self.options.refuse_missing
        if refuses and codes.min() < 0:
            raise DataError(
                f"The key is missing in {matrix.locate(int(codes.argmin()))}. Fill it in, or "
                'leave such rows out with missing="drop".'
            )
        if not len(found):
            return state
        _require_room(len(found), len(matrix.keys))
        threads = self.options.threads_for(matrix.rows, len(matrix.keys))
        sums = _core.many.sum_by(matrix, codes, len(found), refuses, threads)
        keys = [
            KeyColumn.of(column, found, _as_given(by, matrix, found))
            for column, by in zip(matrix.group_keys, matrix.roles.group_keys.values(), strict=True)
        ]
        return self.merged(state, _Groups(matrix.design, matrix.keys, keys, sums))

    def merge(self, first: _Groups, later: _Groups) -> _Groups:
        first.absorb(later, self.options)
        return first


def _as_given(by: Any, matrix: Matrix, rows: NDArray[np.int64]) -> Native | None:
    """Some rows of a matrix's key column, which `by` names or is. A text file has no types."""
    if not isinstance(by, str):
        return Native.taken(by, matrix.start, rows)
    if isinstance(origin := matrix.locate, Origin) and by in origin.vectors:
        native = Native.taken(origin.vectors[by], origin.start, rows)
        if (
            native
            and origin.place is not row_place
            and getattr(native.dtype, "ordered", 1) is False
        ):
            return native._replace(dtype=native.dtype.value_type)  # Parquet's text is read as codes
        return native
    return None


def _require_room(groups: int, width: int) -> None:
    require_memory(
        groups * state_bytes(width),
        f"The sums of {groups:,} groups with {width:,} columns",
        "Use fewer groups, or factors with fewer levels.",
    )


def _totals_of(
    state: _Groups,
    weighting: Weighting,
    coefficients: Coefficients,
    order: NDArray[np.int64],
    position: int,
) -> Totals:
    moments = state.sums.group(order[position])
    require_rows(Totals(state.design, state.keys, moments, weighting))
    columns = coefficients.columns_of(moments.seen())
    keys = tuple(state.keys[j] for j in columns)
    return Totals(state.design, keys, moments.select(columns), weighting)
