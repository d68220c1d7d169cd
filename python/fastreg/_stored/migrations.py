"""What was stored in an earlier format, as the present one would hold it."""

from __future__ import annotations

import json
import re
from collections.abc import Callable
from dataclasses import replace
from fractions import Fraction
from typing import Any

import numpy as np

from fastreg import _core
from fastreg._design.contrasts import contrasts_of
from fastreg._design.design import Design
from fastreg._design.keys import Key
from fastreg._design.kinds import Kind
from fastreg._design.levels import DURATION, aliases_of
from fastreg._passes.totals import Totals
from fastreg._sources.batch import Level
from fastreg._sources.labels import as_level
from fastreg._stored.container import Sections

_NANOSECONDS_PER_DAY = 86_400 * 10**9
_DAYS = re.compile(r"-?\d+\.\d+")
_DATE = re.compile(r"\d{4}-\d\d-\d\d(T[\d:.]+)?")


def description_of(sections: Sections) -> Any:
    """With the fields that later formats added. What is damaged stays so."""
    description = json.loads(sections.description.decode("ascii"))
    if sections.version >= 3 or not isinstance(description, dict):
        return description
    details, totals = description.get("details"), description.get("totals")
    if isinstance(details, dict) and description.get("type") == "fit":
        details["instrumented"] = None
        details |= {"coding": None, "order": []} if sections.version == 1 else {}
    elif isinstance(details, dict):
        details |= {"singletons": "drop", "by": None, "beside": None}
    if isinstance(totals, dict) and isinstance(totals.get("design"), dict):
        totals |= {"sums": [0, len(sections.sums)], "effects": None, "dropped_cells": []}
        totals["design"] |= {"effects": [], "endogenous": [], "instruments": []}
    return description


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
    return _respelled(_with_rounding(totals), lambda _, level: as_level(level))


def without_doubts(totals: Totals) -> Design:
    """The design of format 1's sums, without the kinds and orders that `settled` may change."""
    design, doubts = totals.design, _other_spellings(totals)
    kinds = {n: k for n, k in design.kinds.items() if n not in doubts or k is not Kind.TEXT}
    orders = {name: order for name, order in design.orders.items() if name not in doubts}
    return replace(design, kinds=kinds, orders=orders)


def settled(totals: Totals, other: Totals) -> Totals:
    """Format 1 spelled categories of times as text, and those of float32 as float64.

    Real text and float64 look the same there, so only further rows can tell which they were.
    """
    kinds, theirs, changes = dict(totals.design.kinds), _levels(other), {}
    for name, spellings in _other_spellings(totals).items():
        kind = other.design.kinds.get(name)
        if kind is None or name not in theirs:
            continue
        if kinds.get(name) is not Kind.TEXT:
            if any(isinstance(x, float) and not _is_float32(x) for x in theirs[name]):
                changes[name] = spellings
        elif kind is Kind.CATEGORIES or (kind.is_time and not _is_bare(name, totals.design)):
            are_dates = all(isinstance(each, str) for each in spellings.values())
            if are_dates == (kind in (Kind.DATES, Kind.ZONED)):
                changes[name], kinds[name] = spellings, kind
    for name, levels in theirs.items():
        if kinds.get(name) is Kind.TIMES:
            texts = (x for x in levels if isinstance(x, str) and _DAYS.fullmatch(x))
            changes[name] = {_rounded_days(x): x for x in texts}
    if not changes:
        return totals
    totals = totals._replace(design=replace(totals.design, kinds=kinds))
    return _respelled(totals, lambda name, level: changes.get(name, {}).get(level, level))


def _other_spellings(totals: Totals) -> dict[str, dict[Level, Level]]:
    """By column, what its levels would be now if they were times or float32."""
    doubts: dict[str, dict[Level, Level]] = {}
    for name, levels in _levels(totals).items():
        if all(isinstance(x, str) and DURATION.fullmatch(x) for x in levels):
            doubts[name] = {x: aliases_of(x).pop() for x in levels}
        elif all(isinstance(x, str) and _DATE.fullmatch(x) for x in levels):
            if not _is_bare(name, totals.design):  # there, categories of dates are text still
                doubts[name] = {x: x for x in levels}
        elif all(not isinstance(x, str) and _is_float32(x) for x in levels):
            doubts[name] = {x: as_level(np.float32(x)) for x in levels if isinstance(x, float)}
    return doubts


def _rounded_days(days: str) -> Level:
    """Format 1's level for a duration with more nanoseconds than a float holds."""
    return float(round(Fraction(days) * _NANOSECONDS_PER_DAY)) / _NANOSECONDS_PER_DAY


def _is_float32(number: float) -> bool:
    return abs(number) < 2**127 and float(np.float32(number)) == number


def _is_bare(name: str, design: Design) -> bool:
    return any(each.is_bare and each.name == name for each in design.blocks.parts)


def _levels(totals: Totals) -> dict[str, set[Level]]:
    """Each factor's levels, summed or only declared, by its column."""
    blocks, orders = totals.design.blocks, totals.design.orders
    summed = blocks.levels_in(totals.keys)
    return {
        part.column: summed[part.key].union(*orders.get(part.column, ())) for part in blocks.factors
    }


def _with_rounding(totals: Totals) -> Totals:
    """Format 1 rounded the terms that it computed, and the times in them to days."""
    design = totals.design
    computed = [block for block in design.blocks if block.numeric and not block.product.is_column]
    inputs = {name for block in computed for name in block.product.columns}
    times = [(name,) for name in inputs if design.kinds.get(name) is Kind.TIMES]
    rounded = {*times, *(block.variables for block in computed)}
    columns = [j for j, key in enumerate(totals.keys) if key.variables in rounded]
    return totals._replace(moments=_core.storage.with_rounded_terms(totals.moments, columns))


def _respelled(totals: Totals, spell: Callable[[str, Level], Level]) -> Totals:
    """`spell` takes a column's name and a level. Two spellings of one level become one column."""
    moments, columns = totals.moments, dict[Key, int]()
    for j, key in enumerate(totals.keys):
        if key.levels:
            names = (part.column for part in totals.design.blocks.predictors[key.variables].factors)
            key = key._replace(levels=tuple(map(spell, names, key.levels)))
        if key in columns:
            moments, j = moments.extended([(columns[key], j, 1)]), moments.width
        columns[key] = j
    orders = {
        name: frozenset(tuple(dict.fromkeys(spell(name, x) for x in run)) for run in order)
        for name, order in totals.design.orders.items()
    }
    design = replace(totals.design, orders=orders)
    return Totals(design, tuple(columns), moments.select(list(columns.values())), totals.weighting)
