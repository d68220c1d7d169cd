"""Fixed effects that have been solved for, and how further rows find their levels."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from operator import or_
from typing import Any

import numpy as np

from fastreg import _core
from fastreg._cached import cached_property
from fastreg._design.keys import Key
from fastreg._design.levels import Spellings
from fastreg._design.matrix import Matrix
from fastreg._errors import DataError
from fastreg._formula.terms import Effect
from fastreg._passes.by_level import BatchLevels
from fastreg._sources.batch import Column, Labels, Level
from fastreg._sources.columns import as_labels, levels_at, missing_rows
from fastreg._sources.numbering import Codes, Grouping, Labelled, Numbering
from fastreg._sources.origin import Locate


@dataclass(frozen=True, eq=False)
class Absorbed:
    effects: tuple[Effect, ...]
    keys: tuple[Key, ...]
    """The columns of `table`."""
    levels: tuple[Labelled, ...]
    """Of each effect, those that only dropped rows had included."""
    table: _core.effects.Effects
    singletons: int
    """How many rows were dropped as such."""

    def __reduce__(self) -> tuple[Any, ...]:
        """Without the cached properties."""
        return Absorbed, (self.effects, self.keys, self.levels, self.table, self.singletons)

    @cached_property
    def counts(self) -> list[int]:
        """Of each effect's levels that have rows."""
        return [int(self.table.has_rows(f).sum()) for f in range(len(self.effects))]

    @cached_property
    def texts(self) -> dict[str, frozenset[Level]]:
        """The levels of each column that is not just numbers."""
        return {
            name: frozenset(own.numbers)
            for grouping in self._groupings
            for name, own in zip(grouping.names, grouping.columns, strict=True)
            if isinstance(own.labels(), Labels)
        }

    def find(self, matrix: Matrix, is_lenient: bool = False) -> BatchLevels:
        """Each row's levels: -1 for one that is missing or has no estimate.

        One that the fit never saw is refused, unless `is_lenient`.
        """
        found = []
        for grouping, fitted in zip(self._groupings, self._fitted, strict=True):
            columns = [matrix.inputs[name] for name in grouping.names]
            codes = grouping.number(columns, grow=False)
            if codes.min(initial=0) < 0:
                codes = self._find_again(
                    grouping, columns, codes, None if is_lenient else matrix.locate
                )
            found.append(codes if fitted is None else fitted[codes])
        return BatchLevels(self._groupings, found)

    def _find_again(
        self, grouping: Grouping, columns: Sequence[Column], codes: Codes, locate: Locate | None
    ) -> Codes:
        """By other spellings, as a CSV file has the number 10 for the text "10".

        With `locate`, a level that is still not found is refused.
        """
        is_whole = ~reduce(or_, map(missing_rows, columns))
        if not (is_whole & (codes < 0)).any():
            return codes
        codes = grouping.number(list(map(_as_fitted, grouping.columns, columns)), grow=False)
        if locate and (unseen := np.flatnonzero(is_whole & (codes < 0))[:1]).size:
            cell = zip(grouping.names, columns, strict=True)
            level = " and ".join(f"{name} = {levels_at(each, unseen)[0]!r}" for name, each in cell)
            raise DataError(
                f"The fit never saw {level}, so it has no effect for that level. "
                f'See {locate(int(unseen[0]))}. To predict NaN there, pass unseen="nan".'
            )
        return codes

    @cached_property
    def _groupings(self) -> list[Grouping]:
        return list(map(Grouping.of, self.effects, self.levels))

    @cached_property
    def _fitted(self) -> list[Codes | None]:
        """By level and then for -1: itself, or -1 if it has no rows. None if all have some."""
        flags = map(self.table.has_rows, range(len(self.effects)))
        numbers = (np.where(each, np.arange(len(each)), -1) for each in flags)
        return [np.append(each, -1).astype(np.int32) if -1 in each else None for each in numbers]


def _as_fitted(known: Numbering, column: Column) -> Labels:
    labels = as_labels(column)
    fitted, given = ([Key((), (x,)) for x in each] for each in (known.numbers, labels.levels))
    return labels._replace(levels=[key.levels[0] for key in Spellings(fitted).as_fitted(given)])
