"""The columns that a model's terms need summed, whatever coding the model then chooses."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import product
from typing import NamedTuple

from fastreg._design.expressions import Expression
from fastreg._design.levels import Kind, level_text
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

    @property
    def variables(self) -> tuple[str, ...]:
        return tuple(sorted(part.key for part in self.parts))

    @property
    def name(self) -> str:
        return ":".join(part.name for part in self.parts)

    @property
    def factors(self) -> list[Part]:
        """In the order of `Key.levels`."""
        return sorted((part for part in self.parts if part.is_factor), key=lambda part: part.key)

    @property
    def numeric(self) -> list[Expression]:
        """Sorted, so that b:a rounds as a:b does."""
        found = (part.expression for part in self.parts if not part.is_factor)
        return sorted(found, key=lambda expression: expression.text)

    @property
    def identity(self) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """Unlike `variables`, this tells log(b) from a column that is named "log(b)"."""
        return tuple(part.key for part in self.factors), tuple(each.text for each in self.numeric)

    def describe(self, levels: Sequence[Level]) -> str:
        level_of = dict(zip(self.factors, levels, strict=False))
        return ":".join(
            f"{part.name}[{level_text(level_of[part])}]" if part in level_of else part.name
            for part in self.parts
        )


def parts_of(variable: Variable, kinds: Mapping[str, Kind]) -> list[Part]:
    """A bare column that has shown no value yet counts as a factor: it then adds no column."""
    expression = variable.expression
    if variable.categorical or (
        variable.is_bare and kinds.get(variable.name) not in (Kind.NUMBERS, Kind.DATES)
    ):
        return [Part(f"C({expression.text})", variable.name, expression, True)]
    if not variable.degree:
        return [numeric_part(expression, variable.name)]
    return [
        numeric_part(expression.power(power), f"{variable.name}[{power}]")
        for power in range(1, variable.degree + 1)
    ]


def numeric_part(expression: Expression, name: str) -> Part:
    key = expression.columns[0] if expression.is_column else expression.text
    return Part(key, name, expression)


def blocks_of(term: Term, parts: Mapping[Variable, Sequence[Part]]) -> Iterator[Block]:
    return map(Block, product(*(parts[variable] for variable in term)))


def levels_in(
    keys: Iterable[Key], blocks: Mapping[tuple[str, ...], Block]
) -> dict[str, set[Level]]:
    """The levels that `keys` hold for each factor of `blocks`, by the factor's key."""
    factors = {
        variables: [part.key for part in block.factors] for variables, block in blocks.items()
    }
    found: dict[str, set[Level]] = {name: set() for names in factors.values() for name in names}
    for key in keys:
        for name, level in zip(factors.get(key.variables, ()), key.levels, strict=False):
            found[name].add(level)
    return found
