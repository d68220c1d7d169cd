"""The order of factors' levels, and how new rows' levels find a fit's."""

from __future__ import annotations

import heapq
import math
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from itertools import pairwise
from typing import Any

import numpy as np

from fastreg._design.keys import Key
from fastreg._formula.terms import MAX_COLUMNS
from fastreg._sources.batch import Column, Labels, Level
from fastreg._sources.categories import Categories
from fastreg._sources.columns import as_labels
from fastreg._sources.labels import as_level, is_padded, refuse_twins, spelled_level, twin_of

Order = frozenset[tuple[Level, ...]]
"""Runs of levels that the user put in order. A union, so the order of batches cannot matter."""
_MANY_DAYS = r"-?\d{3,}\.\d{9,}"
DURATION = re.compile(r"(?:(-?\d{1,9}) days?,? \+?)?(\d\d?):(\d\d):(\d\d(?:\.\d{1,9})?)")


def order_of(levels: Sequence[Any]) -> Order:
    if not isinstance(levels, Categories):
        return _runs(levels)
    order: Order = _runs(levels) if levels.order is None else levels.order
    levels.order = order
    return order


def _runs(levels: Sequence[Any]) -> Order:
    """Neighbouring pairs, which overlapping batches share; a very long list stays whole."""
    if len(levels) <= MAX_COLUMNS + 1:
        return frozenset(pairwise(levels))
    with suppress(TypeError):
        if sorted(levels) == list(levels):
            return frozenset()
    return frozenset([tuple(levels)])


def in_order(levels: Collection[Level], order: Collection[tuple[Level, ...]]) -> list[Level]:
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


def refuse_split_levels(known: Sequence[Key], new: Sequence[Key]) -> None:
    """Refuse the cells of further rows if they give a factor a known level in another type."""
    if not (cells := set(new).difference(known)):
        return
    before, after = _by_factor(known), _by_factor(cells)
    for factor, levels in after.items():
        if fresh := levels - before[factor]:
            name = ":".join(factor[0])
            refuse_twins(before[factor], name, fresh)
            refuse_twins(fresh, name, before[factor])


def _by_factor(keys: Iterable[Key]) -> dict[tuple[Any, int], set[Level]]:
    levels = defaultdict(set)
    for key in keys:
        for at, level in enumerate(key.levels):
            levels[key.variables, at].add(level)
    return levels


class Spellings:
    """Finds a fit's cells in data that types the levels otherwise, as a CSV file does "10"."""

    def __init__(self, keys: Iterable[Key], rounds: bool = False) -> None:
        """With `rounds`, as in format 1, the days of a long duration may be off in the last bit."""
        self._levels, self._rounds = _by_factor(keys), rounds
        self._aliases: dict[tuple[Any, int], dict[Level, set[Level]]] = defaultdict(dict)
        for factor, levels in self._levels.items():
            for level in levels:
                for alias in aliases_of(level):
                    self._aliases[factor].setdefault(alias, set()).add(level)

    def as_fitted(self, keys: Sequence[Key]) -> tuple[Key, ...]:
        """The keys with their levels as the fit has them, unless two would then be one."""
        found = tuple(
            key._replace(
                levels=tuple(self.find((key.variables, at), x) for at, x in enumerate(key.levels))
            )
            for key in keys
        )
        return found if len(set(found)) == len(found) else tuple(keys)

    def find(self, factor: tuple[Any, int], level: Level) -> Level:
        """`factor` is a key's variables, and a position among its levels."""
        levels, aliases = self._levels[factor], self._aliases[factor]
        if level in levels:
            return level
        value = twin_of(level)
        if isinstance(level, str):
            is_code = is_padded(level) and not any(isinstance(each, str) for each in levels)
            value = int(level) if is_code else spelled_level(level)
        if value in levels:
            return value
        if self._rounds and re.fullmatch(_MANY_DAYS, str(level)):
            days = float(level)
            for near in days, math.nextafter(days, math.inf), math.nextafter(days, -math.inf):
                if near in levels:
                    return near
        # Text such as 1.10 is not the fit's text 1.1.
        found = aliases.get(value if isinstance(value, str) else level, set())
        return next(iter(found)) if len(found) == 1 else level


def only_known(column: Column, known: Collection[Level]) -> Column:
    """The column, with a missing value for each level that is not `known` in any spelling."""
    labels, spellings = as_labels(column), Spellings(Key((), (level,)) for level in known)
    is_new = [spellings.find(((), 0), level) not in known for level in labels.levels]
    if not any(is_new):
        return column
    gaps = np.array([*is_new, True])[np.maximum(labels.codes, -1)]
    if isinstance(column, Labels):
        return column._replace(codes=np.where(gaps, -1, column.codes))
    return column._replace(missing=gaps)


def aliases_of(level: Level) -> set[Level]:
    """What other data may have for a fit's level, which format 1 kept as its data spelled it."""
    if not isinstance(level, str):
        return {twin_of(level)}
    if not (parts := DURATION.fullmatch(level)):
        return {spelled_level(str(as_level(level)))}
    from fractions import Fraction

    days, hours, minutes, seconds = (Fraction(each or 0) for each in parts.groups())
    return {as_level(days + ((seconds / 60 + minutes) / 60 + hours) / 24)}
