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
from fastreg._design.matrix import Matrix
from fastreg._errors import DataError
from fastreg._estimators.many.coefficients import Coefficients, ManyFits
from fastreg._estimators.many.keys import KeyColumn, group_codes, group_labels
from fastreg._memory import require_memory, state_bytes
from fastreg._passes.rows import Rows
from fastreg._passes.runner import PassOptions, Reducer, run
from fastreg._passes.totals import Totals, Weighting, merged_keys, require_rows
from fastreg._sources.native import Native
from fastreg._sources.origin import Origin, row_place


def fit_groups(rows: Rows, names: list[str], options: PassOptions) -> ManyFits:
    """`names` are those of the key columns."""
    state = run(rows, _SummingGroups(options))
    if state is None or not any(seen := state.sums.seen()):
        raise DataError("There are no rows to use: none has both a key and all its values.")
    arrays, natives, ranks = zip(*map(KeyColumn.finished, state.columns, names), strict=True)
    order = np.lexsort(ranks[::-1]).astype(np.int64)
    columns = {name: each[order] for name, each in zip(names, arrays, strict=True)}
    typed = {name: each.take(order) for name, each in zip(names, natives, strict=True) if each}

    coefficients = Coefficients(state.design, state.keys, seen)
    found = state.sums.fit(coefficients, options.threads_for(100 * len(order), len(state.keys)))
    fits = coefficients.checked(each.take(order, 0) for each in found)
    sums_alone = replace(state, columns=[], places={})
    totals_of = partial(_totals_of, sums_alone, Weighting.of(rows.roles), coefficients, order)
    return ManyFits(columns, coefficients.names, fits, totals_of, typed)


@dataclass
class _Groups:
    """The sums of each group seen so far."""

    design: Design
    keys: tuple[Key, ...]
    columns: list[KeyColumn]
    """The groups' keys, in the order of `sums`."""
    sums: _core.many.GroupSums
    places: dict[Any, int] = field(default_factory=dict)
    """Each group's place by its key, once a merge has needed it."""


class _SummingGroups(Reducer[_Groups]):
    keeps_gaps = False
    most_rows = 1 << 23  # sorting them into groups takes 12 bytes each

    def add(self, state: _Groups | None, matrix: Matrix) -> _Groups | None:
        codes, first_rows = group_codes(matrix.group_keys)
        refuses = self.options.refuse_missing
        if refuses and codes.min() < 0:
            raise DataError(
                f"The key is missing in {matrix.locate(int(codes.argmin()))}. Fill it in, or "
                'leave such rows out with missing="drop".'
            )
        if not len(first_rows):
            return state
        _require_room(len(first_rows), len(matrix.keys))
        threads = self.options.threads_for(matrix.rows, len(matrix.keys))
        sums = _core.many.sum_by(matrix, codes, len(first_rows), refuses, threads)
        keys = [
            KeyColumn.of(column, first_rows, _native_keys(by, matrix, first_rows))
            for column, by in zip(matrix.group_keys, matrix.roles.group_keys.values(), strict=True)
        ]
        return self.merged(state, _Groups(matrix.design, matrix.keys, keys, sums))

    def merge(self, first: _Groups, later: _Groups) -> _Groups:
        if later.design is not first.design:
            first.design = first.design.merged(later.design)
        first.keys, _ = merged_keys(first.design, first.keys, later.keys)
        first.places = first.places or {key: j for j, key in enumerate(group_labels(first.columns))}
        place_of, known = first.places, len(first.places)
        places = [place_of.setdefault(key, len(place_of)) for key in group_labels(later.columns)]
        for mine, theirs in zip(first.columns, later.columns, strict=True):
            mine.extend(theirs, np.array(places) >= known)
        _require_room(len(place_of), len(first.keys))
        threads = self.options.threads_for(100 * len(places), len(first.keys))
        first.sums.absorb(later.sums, places, positions(first.keys, later.keys), threads)
        return first


def _native_keys(by: Any, matrix: Matrix, rows: NDArray[np.int64]) -> Native | None:
    """These rows of the key column `by`, a name or a vector, in its own type if it has one."""
    if not isinstance(by, str):
        return Native.taken(by, matrix.start, rows)
    origin = matrix.locate
    if not isinstance(origin, Origin) or by not in origin.vectors:  # a text file has no types
        return None
    native = Native.taken(origin.vectors[by], origin.start, rows)
    is_from_file = origin.place is not row_place
    if native and is_from_file and getattr(native.dtype, "ordered", None) is False:
        return native._replace(dtype=native.dtype.value_type)  # Parquet's text is read as codes
    return native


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
