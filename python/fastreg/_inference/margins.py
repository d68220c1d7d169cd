"""Average slopes and adjusted means. Each is the coefficients times the mean of some columns."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from decimal import Decimal
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from fastreg._design.blocks import Block
from fastreg._design.keys import Key
from fastreg._design.roles import Roles
from fastreg._errors import DataError, some_of, warn_fit
from fastreg._format.table import Table
from fastreg._formula.calculus import Steps, constant_factor, derivatives, exactly
from fastreg._formula.expressions import COMPARISONS, Operator
from fastreg._inference import distributions
from fastreg._inference.averages import Means, Quantity, averages
from fastreg._inference.combinations import Rounded, combine, rounded
from fastreg._inference.estimate import Estimate
from fastreg._inference.names import Factor, factors_of
from fastreg._passes.runner import PassOptions
from fastreg._sources.batch import Level
from fastreg._sources.labels import level_text


class _Piece(NamedTuple):
    """What one block's coefficients are multiplied by: a constant times a mean."""

    block: Block
    constant: Decimal
    quantity: Quantity
    held: tuple[tuple[int, Level], ...] = ()
    """The level that every row is set to, with its place among the block's factors."""


def marginal_effects(
    estimate: Estimate, data: Any, alpha: float, roles: Roles, options: PassOptions
) -> Table:
    plan, factors = _Plan(estimate), factors_of(estimate)
    answers: dict[str, list[_Piece]] = {}
    absorbed = [name for name in estimate.totals.design.bars.effect_columns if name in plan.using]
    with exactly():
        for column, blocks in plan.using.items():
            if column in absorbed:  # part of its effect is not among the coefficients
                continue
            if not (factor := factors.get(column)):
                answers[column] = plan.slope(column)
                continue
            base = [p._replace(constant=-p.constant) for p in plan.at(factor, factor.base, blocks)]
            for level in factor.levels:
                if level != factor.base:
                    answers[factor.contrast_name(level)] = plan.at(factor, level, blocks) + base
        columns, reason = plan.answer(list(answers), answers.values(), [], data, roles, options)
    jumps = [
        b.name for b in plan.blocks if b.numeric and {*b.product.steps} & {*COMPARISONS.values()}
    ]
    reason += f". Slopes leave out any jump in {some_of(jumps, 3)}" * bool(jumps)
    reason += f". Left out, as fixed effects: {some_of(absorbed)}" * bool(absorbed)
    title = f"Average marginal effects (covariance: {estimate.covariance.label}){reason}"
    return _table({"term": np.array(list(answers), str)}, columns, estimate, alpha, title)


def adjusted_means(
    estimate: Estimate, name: str, data: Any, alpha: float, roles: Roles, options: PassOptions
) -> Table:
    if estimate.totals.absorbed:
        raise DataError(
            "adjusted_means needs the errors of the absorbed effects, which the fit does not "
            "have. Use marginal_effects for the differences, or fit the effects as C() terms."
        )
    plan, factors = _Plan(estimate), factors_of(estimate)
    factor = next((f for f in factors.values() if isinstance(name, str) and name in f.names), None)
    if factor is None:
        raise DataError(
            f"adjusted_means takes one factor of the model, then the data; not {name!r:.80}. "
            + (f"It has {some_of(list(factors))}." if factors else "Write C(g) to make g a factor.")
        )
    blocks = plan.using.get(factor.column, [])
    own = {block.variables for block in blocks}
    with exactly():
        others = [block for block in plan.blocks if block.variables not in own]
        shared = plan.at(factor, factor.base, [Block.of(), *others])
        answers = [plan.at(factor, level, blocks) for level in factor.levels]
        labels = list(map(level_text, factor.levels))
        columns, reason = plan.answer(labels, answers, shared, data, roles, options)
    is_mixed = len({isinstance(level, str) for level in factor.levels}) > 1
    levels = {"level": np.array(factor.levels, object if is_mixed else None)}
    title = f"Adjusted means of {estimate.layout.response} by {factor.column}"
    title += f" (covariance: {estimate.covariance.label}){reason}"
    table = _table(levels, columns, estimate, alpha, title)
    return Table({name: table[name] for name in table if "value" not in name}, title=title)


def _table(
    labels: dict[str, Any], found: Any, estimate: Estimate, alpha: float, title: str
) -> Table:
    (values, errors), df = found, estimate.covariance.df
    tvalues = values / np.where(errors > 0, errors, np.nan)
    margin = distributions.t_critical(alpha, df) * errors
    columns = {
        "estimate": values,
        "std_error": errors,
        "tvalue": tvalues,
        "pvalue": distributions.t_pvalues(tvalues, float(df)),
        "log10_pvalue": distributions.log10_t_pvalues(tvalues, float(df)),
        "ci_lower": values - margin,
        "ci_upper": values + margin,
    }
    return Table(labels | columns, title=title)


class _Plan:
    """Gathers the means that some answers need, so that one pass can find them all."""

    def __init__(self, estimate: Estimate) -> None:
        self._estimate, keys = estimate, estimate.totals.keys
        self._places = {keys[j]: place for place, j in enumerate(estimate.layout.columns) if j >= 0}
        self._seen = frozenset(keys)
        predictors = estimate.totals.design.blocks.predictors
        self.blocks = list(
            {k.variables: predictors[k.variables] for k in self._places if k.variables}.values()
        )
        self.using: dict[str, list[Block]] = defaultdict(list)
        for block in self.blocks:
            for column in dict.fromkeys(c for part in block.parts for c in part.expression.columns):
                self.using[column].append(block)
        self._slopes: dict[tuple[str, ...], dict[str, Steps]] = {}
        self._wanted: dict[Quantity, str] = {}

    def slope(self, column: str) -> list[_Piece]:
        pieces = []
        for block in self.using[column]:
            if block.variables not in self._slopes:
                self._slopes[block.variables] = derivatives(block.product.steps)
            if steps := self._slopes[block.variables].get(column):
                name = f"The slope of {block.name} in {column}"
                pieces.append(self._piece(block, *constant_factor(steps), (), name))
        return pieces

    def at(self, factor: Factor, level: Level, blocks: Iterable[Block]) -> list[_Piece]:
        """With every row set to `level`, also where the formula computes with that column."""
        pieces = []
        for block in blocks:
            steps: Steps = ()
            name, constant = block.name, Decimal(1)
            for part in block.numeric:
                own: Steps = tuple(step for step in part.steps if step is not None)
                if factor.column in own:
                    name = f"{block.name} at {factor.column} = {level}"
                    own = tuple(factor.number(level) if s == factor.column else s for s in own)
                number, own = constant_factor(own)
                constant *= number
                steps = (*steps, *own, Operator.MULTIPLY) if steps and own else steps or own
            held = ((i, level) for i, p in enumerate(block.factors) if p.column == factor.column)
            pieces.append(self._piece(block, constant, steps, tuple(held), name))
        return pieces

    def _piece(
        self,
        block: Block,
        constant: Decimal,
        steps: Steps,
        held: tuple[tuple[int, Level], ...],
        name: str,
    ) -> _Piece:
        if not constant.is_finite():
            raise DataError(f"{name} is undefined. Change the formula.")
        free = (part.key for i, part in enumerate(block.factors) if i not in dict(held))
        quantity = Quantity(steps, tuple(free))
        self._wanted.setdefault(quantity, name)
        return _Piece(block, constant, quantity, held)

    def answer(
        self,
        labels: Sequence[str],
        answers: Iterable[list[_Piece]],
        shared: list[_Piece],
        data: Any,
        roles: Roles,
        options: PassOptions,
    ) -> tuple[Any, str]:
        """The estimates and their errors, and the reason for any NaN."""
        means = averages(self._estimate.totals, self._wanted, data, roles, options)
        common = self._weights(shared, means)
        rows = [common | self._weights(pieces, means) for pieces in answers]
        is_unseen = [row.pop(-1, None) is not None for row in rows]
        found = combine(self._estimate, rows, (), options)
        is_lost = np.array([each.undetermined >= 0 for each in found], bool) | np.array(
            is_unseen, bool
        )
        columns = np.array([(each.estimate, each.std_error) for each in found]).reshape(-1, 2).T
        if not is_lost.any():
            return columns, ""
        reason = (
            f"The fit cannot determine {some_of(list(compress(labels, is_lost)))}, "
            "which would need a redundant column or a combination of levels that it never saw"
        )
        warn_fit(f"{reason}.")
        return np.where(is_lost, np.nan, columns), f". {reason}"

    def _weights(self, pieces: Iterable[_Piece], means: dict[Quantity, Means]) -> Rounded:
        """By the coefficient's position, with -1 for the cells that the fit never saw."""
        weights: dict[Key, Decimal] = defaultdict(Decimal)
        for block, constant, quantity, held in pieces:
            for free, mean in means[quantity].items():
                levels = list(free)
                for place, level in held:
                    levels.insert(place, level)
                weights[Key(block.variables, tuple(levels))] += constant * mean
        placed = {self._places[key]: each for key, each in weights.items() if key in self._places}
        is_unseen = any(each and key not in self._seen for key, each in weights.items())
        return rounded(placed | {-1: Decimal(is_unseen)})
