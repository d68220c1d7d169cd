"""The sums of each group of rows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastreg import _core
from fastreg._arrays import Vector
from fastreg._design.design import Design
from fastreg._design.keys import Key, positions
from fastreg._design.matrix import Matrix
from fastreg._estimators.many.keys import KeyColumn, group_codes, refuse_missing_key
from fastreg._memory import require_memory, state_bytes
from fastreg._passes.runner import PassOptions, Reducer
from fastreg._passes.totals import Totals, Weighting, merged_keys
from fastreg._sources.labels import LabelTypes
from fastreg._sources.native import Native
from fastreg._sources.numbering import Grouping
from fastreg._sources.origin import Origin, row_place


@dataclass
class Groups:
    """`absorb` changes it, so whoever shares one absorbs into a copy."""

    design: Design
    keys: tuple[Key, ...]
    columns: list[KeyColumn]
    """The groups' keys, in the order of `sums`."""
    sums: _core.many.GroupSums
    decay: tuple[_core.many.GroupSums, Vector] | None = None
    """The sums under its square; and for each group, the sums of it and of its square."""
    _grouping: Grouping | None = None

    def __bool__(self) -> bool:
        return True  # without counting the groups

    def __len__(self) -> int:
        return sum(map(len, self.columns[0].pieces))

    @property
    def grouping(self) -> Grouping:
        """Numbers keys as `sums` does."""
        if self._grouping is None:
            grouping = Grouping([""] * len(self.columns))
            grouping.number([each.column() for each in self.columns])
            self._grouping = grouping
        return self._grouping

    def copy(self) -> Groups:
        decay = self.decay and (self.decay[0].copy(), self.decay[1].copy())
        columns = [each.copy() for each in self.columns]
        return Groups(self.design, self.keys, columns, self.sums.copy(), decay)

    def absorb(self, later: Groups, options: PassOptions) -> Groups:
        """In time that goes with the groups of `later`, unless it brings new columns."""
        if later.design is not self.design:
            self.design = self.design.merged(later.design)
        self.keys, _ = merged_keys(self.design, self.keys, later.keys)
        known = len(grouping := self.grouping)
        numbers = grouping.number([each.column() for each in later.columns])
        for mine, theirs in zip(self.columns, later.columns, strict=True):
            mine.extend(theirs, numbers >= known)
        _require_room(len(grouping), len(self.keys))
        threads = options.threads_for(100 * len(numbers), len(self.keys))
        arguments = numbers.tolist(), positions(self.keys, later.keys), threads
        if self.decay or later.decay:
            squares, masses = self.decay or self.copy()._undecayed()
            more_squares, more_masses = later.decay or later._undecayed()
            squares.absorb(more_squares, *arguments)
            masses = np.pad(masses, [(0, len(grouping) - known), (0, 0)])
            masses[numbers] += more_masses
            self.decay = squares, masses
        self.sums.absorb(later.sums, *arguments)
        return self

    def scaled(self, factor: float) -> Groups:
        from fastreg._inference.decay import floored

        squares, masses = self.decay or self._undecayed()
        factors = floored(factor, masses[:, :1]) ** [1, 2]
        decay = _scaled(squares, factors[:, 1], len(self.keys)), masses * factors
        return replace(self, sums=_scaled(self.sums, factors[:, 0], len(self.keys)), decay=decay)

    def pooled(self, weighting: Weighting) -> Totals:
        moments, blocks = self.sums.pooled(), self.design.blocks
        columns = [
            j
            for j, (key, seen) in enumerate(zip(self.keys, moments.seen(), strict=True))
            if key in blocks and (seen or not blocks.is_cell(key))
        ]
        keys = tuple(self.keys[j] for j in columns)
        return Totals(self.design, keys, moments.select(columns), weighting)

    def _undecayed(self) -> tuple[_core.many.GroupSums, Vector]:
        return self.sums, self.sums.counts()[:, [0, 0]].astype(np.float64)


def _scaled(sums: _core.many.GroupSums, factors: Vector, width: int) -> _core.many.GroupSums:
    if (factors == factors[0]).all():
        return sums.scaled(factors[0])
    parts = (_core.many.scaled(sums.group(j), each) for j, each in enumerate(factors.tolist()))
    return _core.many.read_groups(width, b"".join(map(bytes, parts)))


_Summed = tuple[Groups | None, int]


class SummingGroups(Reducer[_Summed]):
    """Gives the groups, if any row had a key, and the number of rows that had none."""

    keeps_gaps = False
    most_rows = 1 << 23  # sorting them into groups takes 12 bytes each

    def add(self, state: _Summed | None, matrix: Matrix) -> _Summed | None:
        codes, first_rows = group_codes(matrix.group_keys)
        if refuses := self.options.refuse_missing:
            refuse_missing_key(codes, matrix.locate)
        unkeyed = int(np.count_nonzero(codes < 0))
        if not len(first_rows):
            return self.merged(state, (None, unkeyed))
        _require_room(len(first_rows), len(matrix.keys))
        threads = self.options.threads_for(matrix.rows, len(matrix.keys))
        sums = _core.many.sum_by(matrix, codes, len(first_rows), refuses, threads)
        keys = [
            KeyColumn.of(column, first_rows, _native_keys(by, matrix, first_rows))
            for column, by in zip(matrix.group_keys, matrix.roles.group_keys.values(), strict=True)
        ]
        return self.merged(state, (Groups(matrix.design, matrix.keys, keys, sums), unkeyed))

    def merge(self, first: _Summed, later: _Summed) -> _Summed:
        mine, theirs = first[0], later[0]
        both = mine.absorb(theirs, self.options) if mine and theirs else mine or theirs
        return both, first[1] + later[1]


def piled(
    pile: Sequence[Groups], more: Sequence[Groups], names: Sequence[str], options: PassOptions
) -> tuple[Groups, ...]:
    """An accumulator's groups, in parts that are never changed.

    Each part is over twice as large as the next. So a small update costs little however many groups
    there are, and all the parts take less than twice the room of one.
    """
    parts = [*pile, *more]
    is_mixed = any(map(_may_clash, zip(*(part.columns for part in parts), strict=True)))
    found: list[Groups] = []
    for part in parts:
        while found and (is_mixed or len(found[-1]) <= 2 * len(part)):
            part = found.pop().copy().absorb(part, options)
        found.append(part)
    for column, name in zip(found[0].columns, names, strict=True) if is_mixed else ():
        column.finished(name)  # labels that clash must be refused before they are kept
    return tuple(found)


def whole(pile: Sequence[Groups], options: PassOptions) -> Groups:
    first, *others = pile
    found = first.copy() if others else first
    for part in others:
        found.absorb(part, options)
    return found


def _may_clash(columns: Sequence[KeyColumn]) -> bool:
    types = reduce(LabelTypes.merged, (each.types for each in columns))
    has_numbers = any(each.has_numbers for each in columns)
    return has_numbers or len(types.dtypes) > 1 or len(types.times) > 1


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
