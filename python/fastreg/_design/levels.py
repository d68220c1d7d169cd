"""What the data has shown of its columns: their kinds, and the order of factors' levels."""

from __future__ import annotations

import heapq
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from contextlib import suppress
from enum import Enum
from itertools import pairwise
from typing import Any

from fastreg._design.matrix import MAX_COLUMNS
from fastreg._sources.batch import Column, Labels, Level
from fastreg._sources.columns import missing_rows, slice_column


class Kind(Enum):
    NUMBERS = "numbers"
    DATES = "dates"
    TEXT = "text"
    CATEGORIES = "numbered categories"


Order = frozenset[tuple[Level, ...]]
"""Runs of levels that the user put in order. A union, so the order of batches cannot matter."""


def kind_of(column: Column, bare: bool) -> Kind:
    """For a column that is not blank. Unless it is `bare`, categories are just their values."""
    if not isinstance(column, Labels):
        return Kind.DATES if column.ticks_per_day else Kind.NUMBERS
    if any(isinstance(level, str) for level in column.levels):
        return Kind.TEXT
    return Kind.CATEGORIES if bare else Kind.NUMBERS


def first_present(column: Column) -> int | None:
    """The first row that has a value."""
    for part in (slice_column(column, 0, 64), column):  # the first rows nearly always settle it
        present = ~missing_rows(part)
        if present.any():
            return int(present.argmax())
    return None


def level_text(level: Level) -> str:
    """A level as it appears in names: 4.0 is 4, since a missing value can make integers floats."""
    return repr(level).removesuffix(".0") if isinstance(level, float) else str(level)


def order_of(levels: Sequence[Any]) -> Order:
    """Neighbouring pairs, which overlapping batches share; a very long list stays whole."""
    if len(levels) <= MAX_COLUMNS + 1:
        return frozenset(pairwise(levels))
    with suppress(TypeError):
        if sorted(levels) == list(levels):
            return frozenset()
    return frozenset([tuple(levels)])


def in_order(levels: Collection[Level], order: Order) -> list[Level]:
    """Sort by the user's order; by value where that is silent, or if batches contradict it."""
    if len(order) == 1 and set(levels).issubset(run := next(iter(order))):
        return [level for level in run if level in levels]
    followers = defaultdict(list)
    waiting: Counter[Level] = Counter()
    for run in order:
        for earlier, later in pairwise(run):
            followers[earlier].append(later)
            waiting[later] += 1
    ready = sorted(_by_value(level) for level in {*levels, *followers} if not waiting[level])
    result = []
    while ready:
        result.append(heapq.heappop(ready)[1])
        for later in followers[result[-1]]:
            waiting[later] -= 1
            if not waiting[later]:
                heapq.heappush(ready, _by_value(later))
    if any(waiting.values()):
        return sorted(levels, key=_by_value)
    return [level for level in result if level in levels]


def _by_value(level: Level) -> tuple[bool, Level]:
    return isinstance(level, str), level
