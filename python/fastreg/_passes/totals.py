"""The sums of some rows, with what their columns mean. Every entry point gathers these."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from fastreg import _core
from fastreg._design.design import Design
from fastreg._design.keys import Key, Layout, check_summed, positions
from fastreg._design.levels import refuse_split_levels
from fastreg._design.matrix import Matrix
from fastreg._design.roles import NO_ROLES, Roles
from fastreg._design.submodel import complements
from fastreg._errors import DataError, some_of
from fastreg._passes.rows import Rows
from fastreg._passes.runner import PassOptions, Reducer, run
from fastreg._sources.batch import Level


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
    """Immutable, so that a merge that fails leaves both sides as they were."""

    design: Design
    keys: tuple[Key, ...]
    """What each column of `moments` is. Only cells that a counted row fell in have one."""
    moments: _core.Moments
    weighting: Weighting = UNWEIGHTED

    def merged(self, other: Totals) -> Totals:
        design = self.design if self.design is other.design else self.design.merged(other.design)
        if not (self.moments.count and other.moments.count):
            weighting = (self if self.moments.count else other).weighting
        else:
            weighting = self.weighting.merged(other.weighting)
        keys, mine, theirs = self.keys, None, None
        if other.keys != keys:
            # Booleans that meet numbers become numbers, which have no column for False.
            keys = tuple(filter(design.blocks.__contains__, dict.fromkeys(keys + other.keys)))
            if keys != self.keys:
                refuse_split_levels(self.keys, other.keys)
                design.check_width(keys)
                mine = positions(keys, self.keys)
            theirs = positions(keys, other.keys)
        try:
            return Totals(design, keys, self.moments.merged(other.moments, mine, theirs), weighting)
        except OverflowError as error:
            raise DataError(str(error)) from None

    def levels(self) -> dict[str, frozenset[Level]]:
        """Of each column that is a factor."""
        blocks = self.design.blocks
        found = blocks.levels_in(self.keys) if blocks.factors else {}
        return {part.column: frozenset(found[part.key]) for part in blocks.factors}

    def extended(self, combinations: Mapping[Key, tuple[Key, Key]], sign: int) -> Totals:
        """With further columns, each the sum or the difference of two before it."""
        if not combinations:
            return self
        index = {key: j for j, key in enumerate((*self.keys, *combinations))}
        check_summed(len(index) - 2)
        pairs = [(index[first], index[second], sign) for first, second in combinations.values()]
        return self._replace(keys=tuple(index), moments=self.moments.extended(pairs))

    def narrowed(self, design: Design) -> Totals:
        """The totals of a sub-model, on the same rows."""
        _, keys, moments, _ = self.extended(complements(self.design, self.keys, design), -1)
        columns = [j for j, key in enumerate(keys) if key in design.blocks]
        return Totals(
            design, tuple(keys[j] for j in columns), moments.select(columns), self.weighting
        )

    def selected(self, columns: list[int]) -> _core.Moments:
        """Some of the sums, for a solver. -1 stands for a column of zeros."""
        monomials = self.design.blocks.monomials(self.keys[j] if j >= 0 else None for j in columns)
        return self.moments.select(columns, monomials)

    def arranged(self, layout: Layout) -> _core.Moments:
        """The sums of the constant, the other coefficients as they are named, and the response."""
        return self.selected([0, *layout.columns[layout.intercept :], layout.response_column])


class Summing(Reducer[Totals]):
    """The pass that every estimator starts with."""

    keeps_gaps = False

    def add(self, state: Totals | None, matrix: Matrix) -> Totals:
        keys, options = matrix.keys, self.options
        threads = options.threads_for(matrix.rows, len(keys))
        moments = _core.accumulate(matrix, options.refuse_missing, threads)
        if matrix.cells:
            dense = matrix.dense_width
            columns = [j for j, seen in enumerate(moments.seen()) if seen or j < dense]
            if len(columns) < len(keys):
                keys, moments = tuple(keys[j] for j in columns), moments.select(columns)
        totals = Totals(matrix.design, keys, moments, Weighting.of(matrix.roles))
        return state.merged(totals) if state else totals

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
        empty = [repr(name) for name in design.required_columns() if name not in design.kinds]
        remedy = f"Leave out what is empty throughout: {some_of(empty)}." if empty else ""
        raise DataError(
            f"There are no rows to use: {totals.moments.dropped:,} have a missing value, and none "
            f"is complete. {remedy or 'Check for a column that is mostly empty.'}"
        )
    is_weighted = totals is not None and totals.weighting != UNWEIGHTED
    raise DataError(f"There are no rows{' with a weight above 0' if is_weighted else ' to use'}.")
