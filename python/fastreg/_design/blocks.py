"""The columns that a model's terms need summed, whatever coding the model then chooses."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice, product, starmap
from typing import NamedTuple

from fastreg._cached import cached_property
from fastreg._design.contrasts import Contrasts, contrasts_of
from fastreg._design.keys import CONSTANT, MAX_SUMMED, Key, check_summed
from fastreg._design.kinds import Kind
from fastreg._formula.expressions import Expression, Step
from fastreg._formula.terms import Term, Variable
from fastreg._sources.batch import Level

Monomial = list[tuple[int, int]]
"""The numbers of some bases, each with its degree."""


class Part(NamedTuple):
    """A factor, or one numeric column of a variable."""

    key: str
    """Its entry in `Key.variables`. It is C(g) for a factor g, however that was written."""
    name: str
    expression: Expression
    is_factor: bool = False
    is_boolean: bool = False
    """It is coded as a factor is, but summed as the numbers 0 and 1, which is far quicker."""

    @property
    def column(self) -> str:
        return self.expression.columns[0]

    @property
    def has_levels(self) -> bool:
        return self.is_factor or self.is_boolean

    def complement(self) -> Part:
        """For a boolean: the indicator of False."""
        expression = self.expression.complement()
        return self._replace(key=expression.text, expression=expression)


class Block(NamedTuple):
    """A product of parts: one summed column, or with factors, one per combination of levels."""

    parts: tuple[Part, ...]
    """In the order of their names."""
    variables: tuple[str, ...]
    """As in its keys."""
    factors: list[Part]
    """In the order of `Key.levels`."""
    numeric: list[Expression]
    """Sorted, so that b:a rounds as a:b does."""

    @classmethod
    def of(cls, *parts: Part) -> Block:
        by_key = sorted(parts, key=lambda part: part.key)
        numeric = (part.expression for part in parts if not part.is_factor)
        return cls(
            parts,
            tuple(part.key for part in by_key),
            [part for part in by_key if part.is_factor],
            sorted(numeric, key=lambda expression: expression.text),
        )

    @property
    def name(self) -> str:
        return ":".join(part.name for part in self.parts)

    @property
    def product(self) -> Expression:
        """Of its numeric parts, of which it must have one."""
        return self.numeric[0] if len(self.numeric) == 1 else Expression.product(self.numeric)

    @property
    def identity(self) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """Unlike `variables`, this tells log(b) from a column that is named "log(b)"."""
        return tuple(part.key for part in self.factors), tuple(each.text for each in self.numeric)


class Plan(NamedTuple):
    """The columns of a matrix that have no factor."""

    blocks: list[Block]
    names: list[str | None]
    """The data's column, for each block that is just one."""
    keys: tuple[Key, ...]
    """The constant's first."""

    @classmethod
    def of(cls, blocks: list[Block]) -> Plan:
        products = (block.product for block in blocks)
        names = [each.columns[0] if each.is_column else None for each in products]
        return cls(blocks, names, (CONSTANT, *(Key(block.variables) for block in blocks)))


class Blocks:
    """All that a model sums, besides the constant."""

    def __init__(
        self,
        outcome: Variable,
        terms: Sequence[Term],
        intercept: bool,
        kinds: Mapping[str, Kind],
        contrasts: Contrasts | None = None,
    ) -> None:
        self.parts = {each: parts_of(each, kinds) for each in dict.fromkeys(chain(*terms))}
        self.factors = [part for part, *_ in self.parts.values() if part.is_factor]
        self.booleans = [part for part, *_ in self.parts.values() if part.is_boolean]
        coded = {each: part.key for each, (part, *_) in self.parts.items() if part.has_levels}
        self.contrasts = contrasts or contrasts_of(terms, intercept, coded)
        self.response = Block.of(_numeric_part(outcome.expression, outcome.name))
        self.predictors: dict[tuple[str, ...], Block] = {}
        present = {frozenset(), *map(frozenset, terms)}
        for term, contrasted in zip(terms, self.contrasts, strict=True):
            choices = [list(self.parts[each]) for each in term]
            for variable, parts in zip(term, choices, strict=True):
                # False is the rest of the term less True, which any sub-model can work out.
                if parts[0].is_boolean and not (
                    variable in contrasted and frozenset(term) - {variable} in present
                ):
                    parts.append(parts[0].complement())
            for block in islice(starmap(Block.of, product(*choices)), MAX_SUMMED + 1):
                self.predictors.setdefault(block.variables, block)
            check_summed(len(self.predictors))
        self.dense = [block for block in self.predictors.values() if not block.factors]
        self.crossed = [block for block in self.predictors.values() if block.factors]

    @cached_property
    def plans(self) -> tuple[Plan, Plan]:
        """Without the response, and with it. Made once, since a short batch would feel it."""
        others = [block for block in self.dense if block.variables != self.response.variables]
        return Plan.of(self.dense), Plan.of([*others, self.response])

    def has_levels(self, variable: Variable) -> bool:
        return self.parts[variable][0].has_levels

    def monomials(self, keys: Iterable[Key | None]) -> list[Monomial]:
        """Each column as powers of numbered bases; or nothing, if none is a power or a product."""
        known = self._monomials
        return [known.get(key.variables if key else (), []) for key in keys] if known else []

    @property
    def has_products(self) -> bool:
        return bool(self._monomials)

    @property
    def highest_product(self) -> Block:
        numeric = (block for block in self.predictors.values() if block.numeric)
        return max(numeric, key=lambda block: block.product.powers().total())

    @cached_property
    def _monomials(self) -> dict[tuple[str, ...], Monomial]:
        if all(len(block.numeric) == 0 or block.product.is_column for block in self):
            return {}
        powers = {block.variables: block.product.powers() for block in self if block.numeric}
        if all(each.total() < 2 for each in powers.values()):
            return {}
        bases: dict[tuple[Step, ...], int] = {}
        return {
            variables: [(bases.setdefault(base, len(bases)), n) for base, n in each.items()]
            for variables, each in powers.items()
        }

    def __iter__(self) -> Iterator[Block]:
        return iter([self.response, *self.predictors.values()])

    def __contains__(self, key: Key) -> bool:
        return key.variables in self.predictors or key.variables in ((), self.response.variables)

    def is_cell(self, key: Key) -> bool:
        """Whether `key` belongs to a term with a factor."""
        block = self.predictors.get(key.variables)
        return block is not None and bool(block.factors)

    def levels_in(self, keys: Iterable[Key]) -> dict[str, set[Level]]:
        """The levels that `keys` hold for each factor, by the factor's key."""
        found: dict[str, set[Level]] = {part.key: set() for part in self.factors}
        for key in keys:
            if block := self.predictors.get(key.variables):
                for part, level in zip(block.factors, key.levels, strict=False):
                    found[part.key].add(level)
        return found


def parts_of(variable: Variable, kinds: Mapping[str, Kind]) -> list[Part]:
    """A bare column that has shown no value yet counts as a factor: it then adds no column."""
    expression = variable.expression
    kind = kinds.get(variable.name, Kind.TEXT) if variable.is_bare else Kind.NUMBERS
    if kind is Kind.BOOLEANS:
        return [Part(variable.name, variable.name, expression, is_boolean=True)]
    if variable.categorical or not kind.is_numeric:
        return [Part(f"C({expression.text})", variable.name, expression, True)]
    if not variable.degree:
        return [_numeric_part(expression, variable.name)]
    return [
        _numeric_part(expression.power(power), f"{variable.name}[{power}]")
        for power in range(1, variable.degree + 1)
    ]


def _numeric_part(expression: Expression, name: str) -> Part:
    key = expression.columns[0] if expression.is_column else expression.text
    return Part(key, name, expression)
