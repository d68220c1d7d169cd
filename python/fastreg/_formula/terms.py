"""A parsed formula, and R's algebra that turns it into a list of terms."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import NamedTuple

from fastreg._errors import DataError
from fastreg._formula.expressions import Expression
from fastreg._formula.tokens import column_text

MAX_COLUMNS = 4096
"""The most predictor columns that a model may have, once factors are expanded."""
MAX_INTERACTION = 32
"""Variables in one term."""
MAX_EFFECTS = 32
MAX_TERMS = 2 * MAX_COLUMNS
"""Terms along the way, before those that a formula subtracts are gone."""
MAX_STEPS = 1_000_000
"""Terms formed in expanding a formula, repeats included."""


@dataclass(frozen=True, slots=True)
class Variable:
    """What a formula's operators combine: a column or a call."""

    identity: str
    """The same for every spelling of this variable, and for no other."""
    text: str = field(compare=False)
    """Its canonical spelling, which keeps the writer's choice of ^ or **."""
    expression: Expression = field(compare=False)
    degree: int = field(default=0, compare=False)
    """Of a poly()."""
    categorical: bool = field(default=False, compare=False)
    """Whether it is a C()."""
    ref: str | None = field(default=None, compare=False)
    """The base level of a C(), as it appears in names."""

    @classmethod
    def of_column(cls, name: str) -> Variable:
        expression = Expression.of_column(name)
        return cls(expression.text, expression.text, expression)

    @property
    def is_bare(self) -> bool:
        """A column on its own, which is a factor or not as its data decide."""
        return self.expression.is_column and not (self.degree or self.categorical)

    @property
    def name(self) -> str:
        return str(self.expression.steps[0]) if self.is_bare else self.text


Term = tuple[Variable, ...]


class Operation(NamedTuple):
    """A node of the right side. Chains such as a + b + c are flat, so depth means nesting."""

    symbol: str
    """One of + : * ^, or a leaf: "." "0" "1". Inside a sum, "-" marks a subtracted operand."""
    operands: tuple[Variable | Operation, ...] = ()
    exponent: int = 0


Effect = tuple[str, ...]
"""The columns for each combination of whose values there is a fixed effect."""


class Bars(NamedTuple):
    """What stands after a formula's bars."""

    effects: tuple[Effect, ...] = ()
    endogenous: tuple[Term, ...] = ()
    instruments: tuple[Term, ...] = ()
    """Those that are not predictors."""

    @property
    def effect_names(self) -> list[str]:
        return list(map("^".join, self.effects))

    @property
    def effect_columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(chain(*self.effects)))

    @property
    def text(self) -> str:
        effects = " + ".join("^".join(map(column_text, each)) for each in self.effects)
        stages = (" + ".join(map(term_text, terms)) for terms in self[1:] if terms)
        return "".join(f" | {part}" for part in (effects, " ~ ".join(stages)) if part)

    def agree(self, other: Bars) -> bool:
        """Whether these are the same effects in the same order, and the same terms in any."""
        pairs = zip(self[1:], other[1:], strict=True)
        are_same = (set(map(frozenset, a)) == set(map(frozenset, b)) for a, b in pairs)
        return self.effects == other.effects and all(are_same)


NO_BARS = Bars()


class Model(NamedTuple):
    terms: tuple[Term, ...]
    """In R's order, endogenous predictors and instruments included."""
    intercept: bool
    """Or effects, which stand for one."""
    bars: Bars


class Formula(NamedTuple):
    """A formula's syntax, before any data has said what "." means."""

    response: Variable
    right: Variable | Operation
    variables: tuple[Variable, ...]
    """All that the right side spells out, subtracted ones too."""
    has_dot: bool
    effects: tuple[Effect, ...] = ()
    stages: tuple[Variable | Operation, ...] = ()
    """Nothing, or the endogenous predictors and then their instruments."""

    @property
    def columns(self) -> list[str]:
        return columns_of([self.response, *self.variables])

    def expand(self, dot: Sequence[Term] = ()) -> Model:
        """With `dot` for ".", less the columns that stand after a bar."""
        expansion = _Expansion(self.response, ())
        endogenous, instruments = map(expansion.terms, self.stages) if self.stages else ({}, {})
        if barred := {*chain(*self.effects), *columns_of(list(expansion.numbers)[1:])}:
            dot = [term for term in dot if barred.isdisjoint(columns_of(term))]
        stages_keep_intercept, expansion.dot, expansion.intercept = expansion.intercept, dot, True
        exogenous = expansion.terms(self.right)
        if expansion.intercept and not stages_keep_intercept:
            raise DataError('To leave out the intercept, write "- 1" before the bar.')
        exogenous.pop(frozenset([0]), None)  # the response
        variables = list(expansion.numbers)

        def spelled(found: Iterable[frozenset[int]]) -> tuple[Term, ...]:
            return tuple(tuple(variables[i] for i in sorted(t)) for t in sorted(found, key=len))

        if len(every := endogenous | exogenous | instruments) > MAX_COLUMNS:
            raise _too_many(f"{len(every):,}")
        if frozenset([0]) in every:
            raise DataError(f"The response {self.response.name} cannot stand after a bar.")
        for term in spelled(term for term in endogenous if term in exogenous | instruments):
            raise DataError(
                f"{term_name(term)} is endogenous, so it cannot also be an instrument or stand "
                'before the bar. Write it once, as in "y ~ a | price ~ z".'
            )
        excluded = [term for term in instruments if term not in exogenous]
        if self.stages and not (endogenous and excluded):
            raise DataError(
                "Two-stage least squares needs an endogenous predictor, and an instrument that is "
                'not a predictor itself, as in "y ~ a | price ~ z".'
            )
        bars = Bars(self.effects, spelled(endogenous), spelled(excluded))
        return Model(spelled(every), expansion.intercept or bool(self.effects), bars)


def columns_of(variables: Iterable[Variable]) -> list[str]:
    return list(dict.fromkeys(name for each in variables for name in each.expression.columns))


def term_name(term: Term) -> str:
    return ":".join(variable.name for variable in term)


def term_text(term: Term) -> str:
    return ":".join(variable.text for variable in term)


_Terms = dict[frozenset[int], None]
"""An ordered set of terms, each a set of variables by number."""


class _Expansion:
    def __init__(self, response: Variable, dot: Sequence[Term]) -> None:
        self.numbers = {response: 0}  # by first appearance, which orders an interaction's name
        self.intercept = True
        self.dot = dot
        self._steps = 0

    def terms(self, node: Variable | Operation, adding: bool = True) -> _Terms:
        if isinstance(node, Variable):
            return {self._term([node]): None}
        if node.symbol in "01":
            self.intercept = adding == (node.symbol == "1")
            return {}
        if node.symbol == ".":
            return self._extend({}, map(self._term, self.dot))
        if node.symbol == "+":
            return self._sum(node, adding)
        result = base = self.terms(node.operands[0], adding)
        for _ in range(node.exponent - 1):
            result, previous = self._extend({}, (a | b for a in base for b in result)), result
            if list(result) == list(previous):
                break
        for operand in node.operands[1:]:
            right = self.terms(operand, adding)
            products = (a | b for a in result for b in right)
            kept = chain(result, right) if node.symbol == "*" else ()
            result = self._extend({}, chain(kept, products))
        return result

    def _sum(self, node: Operation, adding: bool) -> _Terms:
        result: _Terms = {}
        for operand in node.operands:
            if isinstance(operand, Operation) and operand.symbol == "-":
                for term in self.terms(operand.operands[0], not adding):
                    result.pop(term, None)
            else:
                self._extend(result, self.terms(operand, adding))
        return result

    def _term(self, variables: Iterable[Variable]) -> frozenset[int]:
        return frozenset(self.numbers.setdefault(each, len(self.numbers)) for each in variables)

    def _extend(self, terms: _Terms, more: Iterable[frozenset[int]]) -> _Terms:
        """Add terms one by one, so that a blow-up stops as soon as it passes a limit."""
        for term in more:
            terms[term] = None
            self._steps += 1
            if len(terms) > MAX_TERMS:
                raise _too_many(f"more than {MAX_TERMS:,}")
            if len(term) > MAX_INTERACTION:
                raise DataError(f"An interaction may have at most {MAX_INTERACTION} variables.")
            if self._steps > MAX_STEPS:
                raise DataError(
                    f"Expanding the formula forms more than {MAX_STEPS:,} terms, counting "
                    "repeats, which is the limit. Write each term fewer times."
                )
        return terms


def _too_many(count: str) -> DataError:
    return DataError(
        f"The formula expands to {count} terms; a model may have at most {MAX_COLUMNS:,} columns. "
        "Use fewer columns, or limit the order of interactions, as in (a + b + c)^2."
    )
