"""What was stored in an earlier format, as the present one would hold it."""

from __future__ import annotations

from dataclasses import replace

from fastreg import _core
from fastreg._design.contrasts import contrasts_of
from fastreg._design.design import Design
from fastreg._design.keys import Key
from fastreg._design.kinds import Kind
from fastreg._passes.totals import Totals
from fastreg._sources.labels import as_level


def design_from_1(design: Design, is_fit: bool) -> Design:
    """Format 1 called every kind of time "dates". A fit keeps its coding and its arithmetic."""
    kinds = {name: Kind.TIMES if kind.is_time else kind for name, kind in design.kinds.items()}
    if not is_fit:
        return replace(design, kinds=kinds)
    # R's rule, in which all terms are of one family.
    factors = {each: each for each in design.blocks.parts if design.blocks.has_levels(each)}
    contrasts = contrasts_of(design.terms, design.intercept, factors, lambda _: None)
    return replace(design, kinds=kinds, contrasts=contrasts, rounds=True)


def sums_from_1(totals: Totals) -> Totals:
    """For an accumulator, whose next fit follows the present rules."""
    return _with_present_labels(_with_rounding(totals))


def _with_rounding(totals: Totals) -> Totals:
    """Format 1 rounded the terms that it computed, and the times in them to days."""
    design = totals.design
    computed = [block for block in design.blocks if block.numeric and not block.product.is_column]
    inputs = {name for block in computed for name in block.product.columns}
    times = [(name,) for name in inputs if design.kinds.get(name) is Kind.TIMES]
    rounded = {*times, *(block.variables for block in computed)}
    columns = [j for j, key in enumerate(totals.keys) if key.variables in rounded]
    return totals._replace(moments=_core.storage.with_rounded_terms(totals.moments, columns))


def _with_present_labels(totals: Totals) -> Totals:
    """Two spellings of one level become one column."""
    moments, columns = totals.moments, dict[Key, int]()
    for j, key in enumerate(totals.keys):
        key = key._replace(levels=tuple(map(as_level, key.levels)))
        if key in columns:
            moments, j = moments.extended([(columns[key], j, 1)]), moments.width
        columns[key] = j
    orders = {
        name: frozenset(tuple(dict.fromkeys(map(as_level, run))) for run in order)
        for name, order in totals.design.orders.items()
    }
    design = replace(totals.design, orders=orders)
    return Totals(design, tuple(columns), moments.select(list(columns.values())), totals.weighting)
