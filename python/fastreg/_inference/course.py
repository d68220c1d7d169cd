"""The coefficients of an event study, in the order of their levels."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from fastreg._design.levels import in_order
from fastreg._inference.estimate import Estimate
from fastreg._inference.names import factors_of, names_of, terms_of
from fastreg._sources.batch import Level


class Course(NamedTuple):
    """Coefficients that differ only in the level of one factor, as those of an event study do."""

    column: str
    levels: list[Level]
    places: list[dict[int, int]]
    """For each level, its coefficient's position in the fits that estimate it."""
    bases: list[set[int]]
    """For each level, the fits that measure the others from it."""


def course_of(
    estimates: Sequence[Estimate], shown: Mapping[str, Mapping[int, int]]
) -> Course | None:
    """None unless those that are shown are of that kind."""
    places: dict[Level, dict[int, int]] = {}
    bases: dict[Level, set[int]] = {}
    columns, order = set(), set[tuple[Level, ...]]()
    for i, estimate in enumerate(estimates):
        own, names = {each[i] for each in shown.values() if i in each}, names_of(estimate)
        terms = [(term, span) for _, term, span in terms_of(estimate) if own.intersection(span)]
        parts = estimate.totals.design.blocks.parts
        if (
            len(terms) != 1
            or len(varying := [v for v in terms[0][0] if parts[v][0].is_factor]) != 1
        ):
            return None
        (term, span), [variable] = terms[0], varying
        factor = factors_of(estimate)[variable.expression.columns[0]]._replace(variable=variable)
        skip = len(factor.levels) - len(span)  # 1 where the base has no coefficient
        if skip not in (0, 1) or not own <= set(span) or any(each.degree for each in term):
            return None
        coded = [factor.base, *(each for each in factor.levels if each != factor.base)]
        for level, j in zip(coded, [None] * skip + [*span], strict=True):
            if j is None or (j in names.bases and math.isnan(estimate.solution.params[j])):
                bases.setdefault(level, set()).add(i)
            elif j in own:
                places.setdefault(level, {})[i] = j
        columns.add((factor.column, frozenset(term) - {factor.variable}))
        order.add(tuple(factor.levels))
    if len(columns) != 1 or len(places) < 2:
        return None
    levels = in_order({*places, *bases}, order)
    return Course(
        factor.column,
        levels,
        [places.get(each, {}) for each in levels],
        [bases.get(each, set()) for each in levels],
    )
