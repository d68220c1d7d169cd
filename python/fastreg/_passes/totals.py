"""The sums of some rows, with what their columns mean. Every entry point gathers these."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import count
from typing import TYPE_CHECKING, NamedTuple

from fastreg import _core
from fastreg._design.design import Design
from fastreg._design.dropped import dropped_cells
from fastreg._design.keys import Key, Layout, check_summed
from fastreg._design.levels import refuse_split_levels
from fastreg._design.matrix import Matrix
from fastreg._design.roles import NO_ROLES, Roles
from fastreg._errors import DataError, some_of
from fastreg._passes.rows import Rows
from fastreg._passes.runner import PassOptions, Reducer, run
from fastreg._sources.batch import Level

if TYPE_CHECKING:
    from fastreg._passes.absorbed import Absorbed
    from fastreg._passes.by_level import ByLevel


class Weighting(NamedTuple):
    """Which kinds of weight the rows had: None for none, else the column's name or ""."""

    weights: str | None = None
    freq_weights: str | None = None

    @classmethod
    def of(cls, roles: Roles) -> Weighting:
        if roles is NO_ROLES:
            return UNWEIGHTED
        return cls(*(each if each is None or isinstance(each, str) else "" for each in roles[:2]))

    def merged(self, other: Weighting) -> Weighting:
        """Precision weights have no unit, so a named column goes only with itself or a vector.

        Counts mean the same under any name, and a row without one counts once.
        """
        if self == other:
            return self
        if self.weights != other.weights and "" not in (self.weights, other.weights):
            first, second = (
                "no weights" if name is None else f"weights={name!r}"
                for name in (self.weights, other.weights)
            )
            raise DataError(
                f"The weights must agree, but one side has {first} and the other {second}. Name "
                "the same column for both, or if the two are on one scale, pass them as vectors."
            )
        return Weighting(*(a if a == b else "" for a, b in zip(self, other, strict=True)))


UNWEIGHTED = Weighting()


class Totals(NamedTuple):
    """Immutable once its pass has ended, so a merge that fails leaves both sides as they were."""

    design: Design
    keys: tuple[Key, ...]
    """What each column of `moments` is. Only cells that a counted row fell in have one."""
    moments: _core.Moments
    weighting: Weighting = UNWEIGHTED
    by_level: ByLevel | None = None
    """For a design with effects, until they are absorbed."""
    absorbed: Absorbed | None = None
    """The effects, once `moments` are what they leave."""
    dropped_cells: frozenset[Key] = frozenset()
    """Levels that some batch had only in dropped rows, in the form of `cells_in`."""

    def merged(self, other: Totals, in_place: bool = False) -> Totals:
        """`in_place` uses up these sums, at a cost that goes with the width of `other` alone."""
        design = self.design
        if other.design is not design:
            design = design.merged(other.design)
            self, other = self._within(design), other._within(design)
        if not (self.moments.count and other.moments.count):
            weighting = (self if self.moments.count else other).weighting
        else:
            weighting = self.weighting.merged(other.weighting)
        keys, places = merged_keys(design, self.keys, other.keys)
        moments, added = self.moments, len(keys) - len(self.keys)
        if added or not in_place:
            moments = moments.select([*range(len(self.keys)), *[-1] * added])
        _core.merge_into(moments, other.moments, places)
        by_level = self.by_level
        if by_level and other.by_level:
            by_level = by_level.merged(other.by_level, design.bars, keys, moments)
        dropped = self.dropped_cells | other.dropped_cells
        return Totals(design, keys, moments, weighting, by_level, None, dropped)

    def _within(self, design: Design) -> Totals:
        """Without the columns that `design` lacks, as numbers lack a boolean's one for False."""
        if design is self.design:
            return self
        columns = [j for j, key in enumerate(self.keys) if key in design.blocks]
        if len(columns) == len(self.keys):
            return self._replace(design=design)
        keys = tuple(self.keys[j] for j in columns)
        return self._replace(design=design, keys=keys, moments=self.moments.select(columns))

    def levels(self) -> dict[str, frozenset[Level]]:
        """Of each column that is a factor, or an effect with text."""
        blocks = self.design.blocks
        found = blocks.levels_in(self.keys) if blocks.factors else {}
        levels = {part.column: frozenset(found[part.key]) for part in blocks.factors}
        return self.absorbed.texts | levels if self.absorbed else levels

    def extended(self, combinations: Mapping[Key, tuple[Key, Key]], sign: int) -> Totals:
        """With further columns, each the sum or the difference of two before it."""
        if not combinations:
            return self
        index = {key: j for j, key in enumerate((*self.keys, *combinations))}
        check_summed(len(index) - 2)
        pairs = [(index[first], index[second], sign) for first, second in combinations.values()]
        return self._replace(keys=tuple(index), moments=self.moments.extended(pairs))

    def narrowed(self, design: Design, derive: bool = True) -> Totals:
        """The totals of a sub-model, on the same rows. `derive` finds a boolean's False."""
        from fastreg._design.submodel import complements, not_summed  # which loads the parser

        falses = complements(self.design, self.keys, design)
        if falses and (design.bars.effects or not derive):  # only the moments would have them
            raise not_summed(":".join(next(iter(falses)).variables), self.design)
        totals = self.extended(falses, -1)._within(design)
        return totals if design.bars.effects else totals._replace(by_level=None)

    def selected(self, columns: list[int]) -> _core.Moments:
        """Some of the sums, for a solver. -1 stands for a column of zeros."""
        monomials = self.design.blocks.monomials(self.keys[j] if j >= 0 else None for j in columns)
        return self.moments.select(columns, monomials)

    def arranged(self, layout: Layout) -> _core.Moments:
        """The sums of the constant, the other coefficients as they are named, and the response."""
        return self.selected([0, *layout.columns[layout.intercept :], layout.response_column])


def merged_keys(
    design: Design, known: tuple[Key, ...], new: tuple[Key, ...]
) -> tuple[tuple[Key, ...], list[int] | None]:
    """The keys of both, `known` first, and the places of `new` there: None if the two are equal."""
    if new == known:
        return known, None
    index = dict(zip(known, count()))
    places = [index.setdefault(key, len(index)) for key in new]
    if len(index) > len(known):
        refuse_split_levels(known, new)
        design.check_width(known := tuple(index))
    return known, places


class Summing(Reducer[Totals]):
    """The pass that every estimator starts with."""

    keeps_gaps = False

    def add(self, state: Totals | None, matrix: Matrix) -> Totals:
        keys, options = matrix.keys, self.options
        threads = options.threads_for(matrix.rows, len(keys))
        if has_effects := bool(matrix.design.bars.effects):
            from fastreg._passes.by_level import BatchLevels, ByLevel

            levels = BatchLevels.of(matrix)
            matrix = levels.complete_rows(matrix, options.refuse_missing)
        moments = _core.accumulate(matrix, options.refuse_missing, threads, any(matrix.design.bars))
        dropped: frozenset[Key] = frozenset()
        if matrix.cells:
            dense, is_summed = matrix.dense_width, moments.seen()
            columns = [j for j, seen in enumerate(is_summed) if seen or j < dense]
            if moments.dropped or (len(columns) < len(keys) and (matrix.weights or matrix.counts)):
                dropped = dropped_cells(matrix, is_summed)
            if len(columns) < len(keys):
                keys, moments = tuple(keys[j] for j in columns), moments.select(columns)
        by_level = ByLevel.of(matrix, levels, keys, moments, threads) if has_effects else None
        totals = Totals(
            matrix.design, keys, moments, Weighting.of(matrix.roles), by_level, None, dropped
        )
        return state.merged(totals, in_place=True) if state else totals

    def merge(self, first: Totals, later: Totals) -> Totals:
        return first.merged(later)


def sum_rows(rows: Rows, options: PassOptions) -> Totals | None:
    """None stands for no rows at all."""
    return run(rows, Summing(options))


def require_rows(totals: Totals | None) -> Totals:
    if totals is not None and totals.moments.count:
        return totals
    if totals is not None and totals.moments.dropped:
        design = totals.design
        known = {*design.kinds, *design.bars.effect_columns}
        empty = [repr(name) for name in design.required_columns() if name not in known]
        remedy = f"Leave out what is empty throughout: {some_of(empty)}." if empty else ""
        raise DataError(
            f"There are no rows to use: {totals.moments.dropped:,} have a missing value, and none "
            f"is complete. {remedy or 'Check for a column that is mostly empty.'}"
        )
    is_weighted = totals is not None and totals.weighting != UNWEIGHTED
    raise DataError(f"There are no rows{' with a weight above 0' if is_weighted else ' to use'}.")
