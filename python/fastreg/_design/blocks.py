"""The columns that a model's terms need summed, whatever coding the model then chooses."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, product, starmap
from typing import NamedTuple

from fastreg._design.expressions import Expression
from fastreg._design.kinds import Kind
from fastreg._design.matrix import Key
from fastreg._design.terms import Term, Variable
from fastreg._sources.batch import Level


class Part(NamedTuple):
    """A factor, or one numeric column of a variable."""

    key: str
    """Its entry in `Key.variables`. It is C(g) for a factor g, however that was written."""
    name: str
    expression: Expression
    is_factor: bool = False

    @property
    def column(self) -> str:
        return self.expression.columns[0]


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
    def identity(self) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """Unlike `variables`, this tells log(b) from a column that is named "log(b)"."""
        return tuple(part.key for part in self.factors), tuple(each.text for each in self.numeric)


class Blocks:
    """All that a model sums, besides the constant."""

    def __init__(self, outcome: Variable, terms: Sequence[Term], kinds: Mapping[str, Kind]) -> None:
        self.parts = {each: parts_of(each, kinds) for each in dict.fromkeys(chain(*terms))}
        self.factors = [part for part, *_ in self.parts.values() if part.is_factor]
        self.response = Block.of(_numeric_part(outcome.expression, outcome.name))
        self.predictors: dict[tuple[str, ...], Block] = {}
        for term in terms:
            for block in starmap(Block.of, product(*(self.parts[each] for each in term))):
                self.predictors.setdefault(block.variables, block)
        self.dense = [block for block in self.predictors.values() if not block.factors]
        self.crossed = [block for block in self.predictors.values() if block.factors]
        self.are_columns = all(
            len(block.factors) <= 1 and sum(len(each.steps) for each in block.numeric) <= 1
            for block in self
        )
        """Whether none needs arithmetic or the crossing of factors."""

    def __iter__(self) -> Iterator[Block]:
        return iter([self.response, *self.predictors.values()])

    def __contains__(self, key: Key) -> bool:
        return key.variables in self.predictors or key.variables in ((), self.response.variables)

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
    if variable.categorical or (
        variable.is_bare and kinds.get(variable.name) not in (Kind.NUMBERS, Kind.DATES)
    ):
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
