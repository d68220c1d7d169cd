"""The order of factors' levels, and how new rows' levels find a fit's."""

from __future__ import annotations

import heapq
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from itertools import pairwise
from typing import Any

from fastreg._design.matrix import MAX_COLUMNS, Key
from fastreg._sources.batch import Level
from fastreg._sources.labels import is_padded, spelled_level

Order = frozenset[tuple[Level, ...]]
"""Runs of levels that the user put in order. A union, so the order of batches cannot matter."""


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
    has_numbers = not all(isinstance(level, str) for level in levels)

    def by_value(level: Level) -> tuple[bool, Level, str, Level]:
        value = int(level) if has_numbers and is_padded(level) else level  # 09 comes before 10
        return isinstance(value, str), value, type(level).__name__, level

    followers = defaultdict(list)
    waiting: Counter[Level] = Counter()
    for run in order:
        for earlier, later in pairwise(run):
            followers[earlier].append(later)
            waiting[later] += 1
    ready = sorted(by_value(level) for level in {*levels, *followers} if not waiting[level])
    result = []
    while ready:
        result.append(heapq.heappop(ready)[-1])
        for later in followers[result[-1]]:
            waiting[later] -= 1
            if not waiting[later]:
                heapq.heappush(ready, by_value(later))
    if any(waiting.values()):
        return sorted(levels, key=by_value)
    return [level for level in result if level in levels]


class Spellings:
    """Finds a fit's cells in data that types the levels otherwise, as a CSV file does "10"."""

    def __init__(self, keys: Iterable[Key]) -> None:
        self._levels: dict[tuple[Any, int], set[Level]] = defaultdict(set)
        self._texts: dict[tuple[Any, int], dict[Level, set[str]]] = defaultdict(dict)
        for key in keys:
            for at, level in enumerate(key.levels):
                self._levels[key.variables, at].add(level)
                if isinstance(level, str):
                    texts = self._texts[key.variables, at]
                    texts.setdefault(spelled_level(level), set()).add(level)

    def as_fitted(self, keys: Sequence[Key]) -> tuple[Key, ...]:
        """The keys with their levels as the fit has them, unless two would then be one."""
        found = tuple(
            key._replace(
                levels=tuple(self._find((key.variables, at), x) for at, x in enumerate(key.levels))
            )
            for key in keys
        )
        return found if len(set(found)) == len(found) else tuple(keys)

    def _find(self, factor: tuple[Any, int], level: Level) -> Level:
        levels, texts = self._levels[factor], self._texts[factor]
        if level in levels:
            return level
        value: Level = level
        if isinstance(level, str):
            value = int(level) if is_padded(level) and not texts else spelled_level(level)
            if value in levels:
                return value
            if not isinstance(value, str):  # text such as 1.10 is not the fit's text 1.1
                return level
        return min(texts[value]) if len(texts.get(value, ())) == 1 else level
