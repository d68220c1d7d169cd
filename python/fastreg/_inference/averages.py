"""The means of some arithmetic over any rows, by the levels of some factors, in one pass."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np

from fastreg import _core
from fastreg._design.blocks import Block, parts_of
from fastreg._design.design import Design
from fastreg._design.keys import CONSTANT, Key
from fastreg._design.kinds import Kind
from fastreg._design.levels import Spellings
from fastreg._design.matrix import Matrix
from fastreg._design.roles import Roles
from fastreg._errors import DataError
from fastreg._formula.calculus import Steps, exactly
from fastreg._formula.expressions import Expression, Operator
from fastreg._formula.terms import Term, Variable, columns_of
from fastreg._passes.matching import rows_to_predict
from fastreg._passes.runner import PassOptions, Reducer, run
from fastreg._passes.totals import Totals
from fastreg._sources.batch import Level

_LOGARITHMS = frozenset([Operator.LOG, Operator.LOG10, Operator.LOG1P])
_Sums = dict[Key, Decimal]
Means = dict[tuple[Level, ...], Decimal]
"""For each combination of levels: the mean over all the rows, with 0 for those in another."""


class Quantity(NamedTuple):
    steps: Steps
    """None at all for the constant 1."""
    factors: tuple[str, ...]
    """Their keys, in order."""


@dataclass
class _Summing(Reducer[_Sums]):
    summed: int
    """How many of the columns without factors. The rest are only checked."""

    keeps_gaps = False

    def add(self, state: _Sums | None, matrix: Matrix) -> _Sums:
        dense = matrix.predictors
        matrix = matrix._replace(predictors=dense[: self.summed], responses=dense[self.summed :])
        threads = self.options.threads_for(matrix.rows, 1)
        found = _core.rows.column_sums(matrix, self.options.refuse_missing, threads)
        if not np.isfinite(found).all():
            raise DataError(
                "A column's sum overflows float64. Give it, or the weights, other units."
            )
        pairs = zip(matrix.keys, *found.tolist(), strict=True)
        with exactly():
            sums = {key: Decimal(high) + Decimal(low) for key, high, low in pairs if high}
        return self.merge(state or {}, sums)

    def merge(self, first: _Sums, later: _Sums) -> _Sums:
        with exactly():
            first.update({key: first.get(key, 0) + value for key, value in later.items()})
        return first


def averages(
    totals: Totals, wanted: dict[Quantity, str], data: Any, roles: Roles, options: PassOptions
) -> dict[Quantity, Means]:
    """Over the rows that have all the model's predictors. Messages call each quantity by name."""
    model = totals.design
    rows, counts = rows_to_predict(totals, data, roles), totals.weighting.freq_weights
    is_open = counts and roles.freq_weights is None
    if is_open and counts in rows.source.names(model.required_columns(False)):
        rows = rows_to_predict(totals, rows.source, roles._replace(freq_weights=counts))
    design, terms = _design_of(model, wanted)
    dense = sum(bool(each.steps) and not each.factors for each in wanted)
    sums = run(rows.with_design(design), _Summing(options, dense))
    if not sums or CONSTANT not in sums:
        raise DataError("There is no complete row with a weight above 0 to average over.")
    means: dict[tuple[str, ...], Means] = defaultdict(lambda: defaultdict(Decimal))
    fitted = _fitted_levels(totals, design, sums)
    for key, value in sums.items():
        factors = design.blocks.predictors[key.variables].factors if key.levels else ()
        levels = (fitted[part.key, level] for part, level in zip(factors, key.levels, strict=True))
        means[key.variables][tuple(levels)] += value / sums[CONSTANT]
    return {
        quantity: means[Block.of(*(parts_of(v, design.kinds)[0] for v in term)).variables]
        for quantity, term in terms.items()
    }


def _design_of(model: Design, wanted: dict[Quantity, str]) -> tuple[Design, dict[Quantity, Term]]:
    """A term for each quantity, and others so that rows are dropped or refused as in the model."""
    own = [(variable, part) for variable, parts in model.blocks.parts.items() for part in parts]
    factors = {part.key: variable for variable, part in own if part.is_factor}
    numbers: dict[Steps, Variable] = {}

    def number(steps: Steps, name: str) -> Variable:
        name = f"{name} ({len(numbers)})" if name in names else name
        if steps not in numbers:
            names.add(name)
            computed = Variable(name, name, Expression(name, steps))
            numbers[steps] = Variable.of_column(str(steps[0])) if len(steps) == 1 else computed
        return numbers[steps]

    names = set(model.required_columns())
    for _, part in own:  # a logarithm's slope has a value where it has none itself
        if not _LOGARITHMS.isdisjoint(part.expression.steps):
            number(tuple(step for step in part.expression.steps if step is not None), part.name)
    checks = [(each,) for each in (*numbers.values(), *factors.values())]
    terms = {
        quantity: (
            *([number(quantity.steps, name)] if quantity.steps else []),
            *(factors[key] for key in quantity.factors),
        )
        for quantity, name in wanted.items()
    }
    read = set(columns_of([*numbers.values(), *factors.values()]))
    unread = (name for name in columns_of(model.blocks.parts) if name not in read)
    checks += [(Variable.of_column(name),) for name in unread]
    kinds = {name: Kind.NUMBERS if k is Kind.BOOLEANS else k for name, k in model.kinds.items()}
    summed = tuple(filter(None, dict.fromkeys([*terms.values(), *checks])))
    return Design(model.outcome, summed, True, kinds, numeric_only=model.numeric_only), terms


def _fitted_levels(totals: Totals, design: Design, sums: _Sums) -> dict[tuple[str, Level], Level]:
    """The fit's own spelling of each factor's level in the rows."""
    levels = totals.design.blocks.levels_in(totals.keys)
    known = {Key((factor,), (level,)) for factor, own in levels.items() for level in own}
    spellings, found = Spellings(known, totals.design.rounds), {}
    for key in sums:
        if len(key.variables) == len(key.levels) == 1:
            [fitted] = spellings.as_fitted([key])
            if fitted not in known:
                raise DataError(design.unseen(key, known))
            found[key.variables[0], key.levels[0]] = fitted.levels[0]
    return found
