"""The sum that makes a prediction, and the conditions under which the fit determines it."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction
from functools import cache

import numpy as np

from fastreg import _core
from fastreg._arrays import Vector
from fastreg._design.kinds import Kind
from fastreg._errors import DataError
from fastreg._inference.evaluator import ModelEvaluator
from fastreg._inference.sql.arithmetic import arithmetic, checked_length
from fastreg._inference.sql.centring import Base, Centring, Monomial
from fastreg._inference.sql.dialect import Dialect, number
from fastreg._passes.totals import Totals
from fastreg._sources.batch import Level
from fastreg._sources.columns import levels_at

MAX_LEVELS = 10_000
"""Of all fixed effects together. An engine tries a CASE's branches one by one."""
_LONGEST_SUM = 32
_LARGEST_PROBE = 1e-7  # as in cpp/rows/prediction.cpp

Cell = tuple[Level, ...]
Lookup = dict[Cell, Fraction]
Terms = dict[tuple[tuple[str, ...], Monomial], Lookup]
"""By some factors' columns and a product of numbers: its coefficient at each of their levels."""
_CONSTANT = (), ()


def to_sql(model: ModelEvaluator, dialect: str) -> str:
    totals = model.estimate.totals
    _check(totals)
    writer, absorbed = _Writer(model, Dialect(dialect, _times(totals))), totals.absorbed
    (*relations, response), probes = _core.rows.equations(
        model.solution, absorbed.table if absorbed else None, model.effect_columns
    )
    conditions, length = writer.linked(probes), ""
    for slack, unit, coefficients, effects in relations:
        parts = writer.parts(_without_zeros(writer.terms(coefficients, effects)))
        sizes = _sum([f"ABS({part})" for part in parts])
        allowed = f"{number(slack * unit)} + {number(min(slack, 1e-6))} * {sizes}"
        conditions.append(f"ABS{_sum(parts)} <= {allowed}")
        length = checked_length(length + conditions[-1])
    sql = _sum(writer.parts(writer.terms(-response[2], -response[3])))
    if conditions:
        sql = f"CASE WHEN {_joined(conditions, ' AND ')} THEN {sql} END"
    return checked_length(sql)


class _Writer:
    def __init__(self, model: ModelEvaluator, dialect: Dialect) -> None:
        self._model, self._dialect, self._totals = model, dialect, model.estimate.totals
        self._centring = Centring(self._totals)
        self._arithmetic = cache(lambda base: arithmetic(base, dialect, self._totals.design.rounds))
        self._effects = _effect_levels(self._totals)

    def terms(self, coefficients: Vector, effects: Vector) -> Terms:
        """An equation's, less the response's. Base levels and redundant columns have 0."""
        blocks = self._totals.design.blocks
        by_key = dict(zip(self._model.keys[:-1], coefficients[:-1].tolist(), strict=True))
        terms: Terms = defaultdict(lambda: defaultdict(Fraction))
        terms[_CONSTANT][()] = _exact(coefficients[0])
        for key in self._totals.keys:
            if block := blocks.predictors.get(key.variables):
                columns = tuple(part.column for part in block.factors)
                coefficient = _exact(by_key.get(key, ()))
                for monomial, multiple in self._centring.expanded(key):
                    terms[columns, monomial][key.levels] += coefficient * multiple
        for columns, places in self._effects:
            known = terms[columns, ()]
            terms[columns, ()] = {
                cell: known.get(cell, 0) + _exact(effects[at]) for cell, at in places.items()
            }
        # What stands for the intercept takes the constant, which may nearly cancel it.
        holders = [columns for columns, _ in self._effects] or [c for c, m in terms if c and not m]
        if holders and not self._model.estimate.layout.intercept:
            constant, lookup = terms.pop(_CONSTANT)[()], terms[holders[0], ()]
            lookup.update({cell: value + constant for cell, value in lookup.items()})
        return {key: x for key, x in terms.items() if key != _CONSTANT or x[()]}

    def linked(self, probes: Vector) -> list[str]:
        """The condition that fitted rows link a row's levels, unless they link all."""
        if all(np.ptp(probes[list(x.values())]) < _LARGEST_PROBE / 64 for _, x in self._effects):
            return []
        lookups = (
            self._lookup(columns, {cell: Fraction(probes[at]) for cell, at in places.items()})
            for columns, places in self._effects
        )
        return [f"ABS{_sum(list(lookups))} <= {number(_LARGEST_PROBE)}"]

    def parts(self, terms: Terms) -> list[str]:
        return [
            " * ".join([self._lookup(columns, lookup), *(self._power(*x) for x in monomial)])
            for (columns, monomial), lookup in terms.items()
        ]

    def _power(self, base: Base, degree: int) -> str:
        sql = self._arithmetic(base)
        return sql if degree == 1 else f"POWER({sql}, {degree})"

    def _lookup(self, columns: Sequence[str], values: Mapping[Cell, Fraction]) -> str:
        """With no ELSE, so that any other level gives NULL."""
        if not columns:
            return number(float(values[()]) if abs(values[()]) < 2**1023 else np.inf)
        by_level: dict[Level, Lookup] = defaultdict(dict)
        for cell, value in values.items():
            by_level[cell[0]][cell[1:]] = value
        subject, literals = self._dialect.factor(columns[0], by_level)
        branches = (
            f"WHEN {literal} THEN {self._lookup(columns[1:], by_level[level])}"
            for level in sorted(by_level, key=lambda level: (isinstance(level, str), level))
            for literal in literals[level]
        )
        return checked_length(f"CASE {subject} {' '.join(branches)} END")


def _check(totals: Totals) -> None:
    if totals.absorbed and (levels := sum(totals.absorbed.counts)) > MAX_LEVELS:
        raise DataError(
            f"The effects {', '.join(totals.design.bars.effect_names)} have {levels:,} levels, but "
            f"to_sql takes at most {MAX_LEVELS:,}. Use augment, or join fixed_effects() as a table."
        )
    names = totals.design.required_columns(response=False)
    spellings = Counter(name.casefold() for name in names)
    if twins := [name for name in names if spellings[name.casefold()] > 1]:
        raise DataError(
            f"SQL ignores case, so it cannot tell the column {twins[0]!r} from another. Rename one."
        )


def _times(totals: Totals) -> dict[str, Kind]:
    kinds = dict(totals.design.kinds)
    if absorbed := totals.absorbed:
        for names, levels in zip(absorbed.effects, absorbed.levels, strict=True):
            for name, types in zip(names, levels.types, strict=True):
                for time in filter(None, types.times):
                    kinds[name] = Kind.of_time(time)
    return {name: kind for name, kind in kinds.items() if kind.is_time}


def _effect_levels(totals: Totals) -> list[tuple[tuple[str, ...], dict[Cell, int]]]:
    """Each effect's columns, and where its fitted levels are among those of all."""
    if not (absorbed := totals.absorbed):
        return []
    found, start = [], 0
    for f, (names, levels) in enumerate(zip(absorbed.effects, absorbed.levels, strict=True)):
        rows = np.flatnonzero(absorbed.table.has_rows(f))
        cells = zip(*(levels_at(column, rows) for column in levels.columns), strict=True)
        found.append((tuple(names), dict(zip(cells, (start + rows).tolist(), strict=True))))
        start += absorbed.table.sizes[f]
    return found


def _exact(parts: Iterable[float]) -> Fraction:
    for part in parts:
        number(float(part))  # refuses what is not finite
    return sum(map(Fraction, parts), Fraction())


def _without_zeros(terms: Terms) -> Terms:
    return {key: lookup for key, lookup in terms.items() if any(lookup.values())}


def _sum(parts: Sequence[str]) -> str:
    signed = [f" - {part[1:]}" if part[0] == "-" else f" + {part}" for part in parts[1:]]
    if len(parts) > _LONGEST_SUM:
        return f"({_joined(parts, ' + ')})"
    return f"({''.join([parts[0], *signed]) if parts else '0E0'})"


def _joined(parts: Sequence[str], operator: str) -> str:
    """In groups, since engines limit the depth of an expression."""
    while len(parts) > _LONGEST_SUM:
        starts = range(0, len(parts), _LONGEST_SUM)
        parts = [f"({operator.join(parts[at : at + _LONGEST_SUM])})" for at in starts]
    return operator.join(parts)
