"""Which factors of each term get contrasts, and which get a column for every level."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import reduce
from operator import and_

from fastreg._formula.terms import Term, Variable

Contrasts = tuple[frozenset[Variable], ...]
"""For each term, the factors that leave out their base level."""


def contrasts_of(
    terms: Sequence[Term],
    intercept: bool,
    factors: Mapping[Variable, Hashable],
    family: Callable[[frozenset[Variable]], Hashable] = frozenset,
) -> Contrasts:
    """A factor gets contrasts if an earlier term of its family contains the rest of its term.

    A family is the terms with the same numbers, since only those span each other: x:z contains x,
    but does not span it. `factors` gives the same value to the spellings of one factor.
    """
    found = []
    having: dict[Hashable, int] = defaultdict(int)  # a bit for each earlier term
    constant = intercept
    for position, term in enumerate(terms):
        own = [each for each in term if each in factors]
        relatives = family(frozenset(term).difference(own))
        contrasts = set()
        for factor in own:
            rest = (having[factors.get(each, each)] for each in term if each != factor)
            if len(term) == 1 or reduce(and_, rest, having[relatives]):
                contrasts.add(factor)
        if own and not constant:  # the first factor stands in for the intercept
            contrasts.discard(own[0])
            constant = True
        found.append(frozenset(contrasts))
        for each in (relatives, *(factors.get(each, each) for each in term)):
            having[each] |= 1 << position
    return tuple(found)
