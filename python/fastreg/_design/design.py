"""A model's terms together with what the data has shown of their columns."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any

from fastreg._cached import cached_property
from fastreg._design import stored
from fastreg._design.blocks import Block, Part, blocks_of, levels_in, numeric_part, parts_of
from fastreg._design.cells import cells_of, check_summed
from fastreg._design.expressions import Calculator
from fastreg._design.layout import Coding, term_names
from fastreg._design.levels import Kind, Order, first_present, in_order, kind_of, order_of
from fastreg._design.matrix import CONSTANT, MAX_COLUMNS, Key, Layout, Matrix
from fastreg._design.parser import parse_formula
from fastreg._design.terms import Formula, Term, Variable, columns_of, term_text
from fastreg._errors import DataError, some_of
from fastreg._sources.batch import Batch, Labels, Level, Numbers, Request, Source
from fastreg._sources.columns import require_numbers, unknown_column


@dataclass(frozen=True)
class Design:
    """Turns batches into columns to sum, and summed columns into a model's coefficients."""

    outcome: Variable
    terms: tuple[Term, ...]
    intercept: bool
    kinds: Mapping[str, Kind] = field(default_factory=dict)
    """Of the columns that have shown a value."""
    orders: Mapping[str, Order] = field(default_factory=dict)
    numeric_only: bool = False
    """Whether text is refused in a column that has yet to show its kind."""
    parent_columns: tuple[str, ...] = ()
    """For a sub-model: the predictor columns of the model that it was taken from."""

    @classmethod
    def from_formula(
        cls, formula: Formula, source: Source, exclude: Collection[str] = ()
    ) -> Design:
        """The dot stands for the source's columns, less the response's and `exclude`."""
        names = source.names(formula.columns) if formula.has_dot else []
        left_out = {*formula.response.expression.columns, *exclude}
        dot = [(Variable.of_column(name),) for name in names if name not in left_out]
        design = cls(formula.response, *formula.expand(dot))._checked()
        # A column that is only subtracted is never read, so nothing else would catch its typo.
        if unread := [name for name in formula.columns if name not in design._columns]:
            available = dict.fromkeys(names or source.names(formula.columns))
            for name in unread:
                if name not in available:
                    raise unknown_column(name, available)
        return design

    @classmethod
    def from_columns(
        cls,
        names: tuple[str, ...],
        response: str,
        intercept: bool,
        dates: Collection[str] | None = (),
    ) -> Design:
        """Plain numeric columns, whose keys are their names. With no `dates`, batches tell."""
        everything = (*names, response)
        kinds = {name: Kind.DATES if name in (dates or ()) else Kind.NUMBERS for name in everything}
        if len(kinds) < len(everything):
            repeated = Counter(everything).most_common(1)[0][0]
            raise DataError(f"Several columns are named {repeated!r}; rename all but one.")
        if len(names) > MAX_COLUMNS:
            raise DataError(f"X has {len(names):,} columns; a model may have {MAX_COLUMNS:,}.")
        terms = tuple((Variable.of_column(name),) for name in names)
        known = {} if dates is None else kinds
        return cls(Variable.of_column(response), terms, intercept, known, numeric_only=True)

    @classmethod
    def from_json(cls, plain: object) -> Design:
        return cls(*stored.decode(plain))._checked()

    def to_json(self) -> dict[str, Any]:
        return stored.encode(*self._fields)

    def __reduce__(self) -> tuple[Any, ...]:
        return Design, self._fields  # without the cached properties

    @property
    def response(self) -> str:
        return self.outcome.name

    @property
    def text(self) -> str:
        right = " + ".join(map(term_text, self.terms)) or "1"
        return f"{self.outcome.text} ~ {right}{'' if self.intercept else ' - 1'}"

    @property
    def bytes_per_row(self) -> int:
        """About what `matrix` allocates: floats for arithmetic, and codes for factors."""
        blocks = [*self._blocks.values(), self._response_block]
        if not all(
            len(block.factors) <= 1 and sum(len(each.steps) for each in block.numeric) <= 1
            for block in blocks
        ):
            return 8 * len(blocks)
        factors = {part.column for block in blocks for part in block.factors}
        return 4 * sum(not self._holds_labels(name) for name in factors)

    def required_columns(self, response: bool = True) -> tuple[str, ...]:
        return tuple(self._columns if response else columns_of(self._variables))

    def request(self, response: bool = True) -> Request:
        columns = self.required_columns(response)
        numeric = frozenset(name for name in columns if self._is_numeric(name))
        undecided = self._bare.difference(self.kinds)
        return Request(columns, numeric, frozenset(columns) - numeric - undecided)

    def observe(self, batch: Batch) -> Design:
        """This design with what `batch` shows of its columns; itself if that is nothing new."""
        kinds, orders = {}, {}
        for name in self._columns:
            column = batch.columns.get(name)
            if column is None or (row := first_present(column)) is None:
                continue
            if name in self._computed:
                require_numbers(column, f"Column {name!r}", batch.locate)
            kinds[name] = kind_of(column, name in self._bare)
            if self._contradicts(name, kinds[name]):
                raise _two_kinds(name, self.kinds[name], kinds[name], f" ({batch.locate(row)})")
            if isinstance(column, Labels) and column.ordered:
                orders[name] = order_of(column.levels)
        return self._with(kinds, orders)

    def merged(self, other: Design) -> Design:
        """What two designs of the same model have seen between them."""
        mine, theirs = ({frozenset(term): term for term in each.terms} for each in (self, other))
        either = mine | theirs
        unshared = [
            term_text(term) for key, term in either.items() if (key in mine) != (key in theirs)
        ]
        if self.intercept != other.intercept:
            unshared.insert(0, "the intercept")
        if self.outcome != other.outcome:
            raise DataError(f"The responses differ: {self.response} and {other.response}.")
        if unshared:
            raise DataError(f"The columns must agree, but only one side has {some_of(unshared)}.")
        for name, kind in other.kinds.items():
            if self._contradicts(name, kind):
                raise _two_kinds(name, self.kinds[name], kind)
        return self._with(other.kinds, other.orders)

    def matrix(self, batch: Batch, response: bool = True) -> Matrix:
        """The batch's columns. To fit, `observe` it first; to predict, do not."""
        for name, kind in self.kinds.items():
            column = batch.columns.get(name)
            is_date = isinstance(column, Numbers) and column.ticks_per_day
            if is_date and kind is Kind.NUMBERS and first_present(batch.columns[name]) is not None:
                raise _two_kinds(name, kind, Kind.DATES)
        dense = [block for block in self._blocks.values() if not block.factors]
        crossed = [block for block in self._blocks.values() if block.factors]
        if response:
            outcome = self._response_block
            dense = [*(block for block in dense if block.variables != outcome.variables), outcome]
        dense_keys = (CONSTANT, *(Key(block.variables) for block in dense))
        cells, keys = cells_of(batch, crossed, self.check_width) if crossed else ([], [])
        calculator = Calculator(batch)
        return Matrix(
            [calculator.product(block.numeric) for block in dense],
            [
                each._replace(values=calculator.product(block.numeric)) if block.numeric else each
                for each, block in zip(cells, crossed, strict=True)
            ],
            (*dense_keys, *keys),
            batch.locate,
        )

    def check_width(self, keys: Sequence[Key]) -> None:
        """Refuse a model whose factors have come to make too many columns."""
        levels = levels_in(keys, self._blocks)
        self._coding.check_width({name: len(found) for name, found in levels.items()})
        dense = sum(not block.factors for block in self._blocks.values())
        check_summed(dense + sum(key.variables in self._blocks for key in keys if key.levels))

    def uses(self, key: Key) -> bool:
        """Whether this model sums that column."""
        return key.variables in self._blocks or key.variables in (
            (),
            self._response_block.variables,
        )

    def layout(self, keys: Sequence[Key]) -> Layout:
        """The coefficients of this model among summed `keys`."""
        known_keys, layout = self._last_layout[0]
        if layout is None or known_keys is not keys:
            layout = self._lay_out(keys)
            if isinstance(keys, tuple):
                self._last_layout[0] = keys, layout
        return layout

    def _lay_out(self, keys: Sequence[Key]) -> Layout:
        self.check_width(keys)
        names, wanted, terms = self._coding.columns(self._levels(keys))
        if not names:
            raise DataError("The model has no terms and no intercept, so there is nothing to fit.")
        index = {key: position for position, key in enumerate(keys)}
        return Layout(
            names,
            tuple(index.get(key, -1) for key in wanted),
            terms,
            self.intercept,
            self.response,
            index.get(Key(self._response_block.variables), -1),
            tuple(
                name
                for name in self._columns
                if self.kinds.get(name) is Kind.DATES and self._is_numeric(name)
            ),
        )

    def submodel(self, formula: str) -> Design:
        """A model of columns that this one sums. The dot stands for this one's terms."""
        parsed = parse_formula(formula)
        for name in parsed.columns:
            if name not in self._columns:
                raise unknown_column(name, self._columns, "The accumulated model")
        left_out = set(
            parsed.response.expression.columns if parsed.response != self.outcome else ()
        )
        dot = [term for term in self.terms if left_out.isdisjoint(columns_of(term))]
        design = self._narrowed(parsed.response, *parsed.expand(dot))._checked()
        summed = {block.identity for block in [*self._blocks.values(), self._response_block]}
        known = {self.outcome, *self._variables, *design._variables}
        absent = [each.name for each in parsed.variables if each not in known] + [
            block.name
            for block in [design._response_block, *design._blocks.values()]
            if block.identity not in summed
        ]
        if absent:
            raise DataError(
                f"{absent[0]} was not summed, so a sub-model cannot use it. Accumulate again with "
                f"it in the formula, which was: {self.text[:200]}"
            )
        return design

    def with_terms(self, names: Sequence[str]) -> Design:
        """The sub-model of the named terms, which keep this model's order."""
        terms = dict(zip(term_names(self.terms), self.terms, strict=True))
        for name in names:
            if name not in terms:
                raise unknown_column(name, terms, "The model")
        chosen = set(names)
        kept = tuple(term for name, term in terms.items() if name in chosen)
        return self._narrowed(self.outcome, kept, self.intercept)

    def trimmed(self, keys: Sequence[Key]) -> Design:
        """The design for a finished fit: it forgets declared levels that `keys` lack."""
        levels = self._levels(keys)
        orders = {
            part.column: order_of(levels[part.key])
            for part, *_ in self._parts.values()
            if part.is_factor and part.column in self.orders
        }
        return replace(self, orders=orders)

    def describe(self, key: Key) -> str:
        """A summed column's name, such as "x:g[b]"."""
        if key == CONSTANT:
            return "Intercept"
        if key.variables == self._response_block.variables:
            return self.response
        return self._blocks[key.variables].describe(key.levels)

    def unseen(self, key: Key, known_keys: Iterable[Key]) -> str:
        """A sentence on why the cell `key` is not among those that were fitted."""
        block = self._blocks[key.variables]
        known = self._levels(known_keys)
        cell = list(zip(block.factors, key.levels, strict=True))
        for factor, level in cell:
            if level not in (levels := known[factor.key]):
                shown = some_of(list(map(repr, levels)))
                return (
                    f"Column {factor.column!r} has the level {level!r}, which the fit never saw; "
                    f"it saw {shown}."
                )
        combination = " and ".join(f"{factor.column} = {level!r}" for factor, level in cell)
        return f"The fit never saw {combination} together, so {block.name} has no estimate there."

    @property
    def _fields(self) -> tuple[Any, ...]:
        return tuple(getattr(self, each.name) for each in fields(self))

    @cached_property
    def _last_layout(self) -> list[tuple[Sequence[Key], Layout | None]]:
        """Small array fits share a design and its keys, and would spend their time laying out."""
        return [((), None)]

    @cached_property
    def _variables(self) -> list[Variable]:
        return list(dict.fromkeys(variable for term in self.terms for variable in term))

    @cached_property
    def _columns(self) -> dict[str, None]:
        return dict.fromkeys(columns_of([self.outcome, *self._variables]))

    @cached_property
    def _bare(self) -> frozenset[str]:
        return frozenset(variable.name for variable in self._variables if variable.is_bare)

    @cached_property
    def _computed(self) -> frozenset[str]:
        """The columns that the formula itself needs to be numeric."""
        if self.numeric_only:
            return frozenset(self._columns)
        calls = (each for each in self._variables if not (each.is_bare or each.categorical))
        return frozenset(columns_of([self.outcome, *calls]))

    @cached_property
    def _parts(self) -> dict[Variable, list[Part]]:
        return {variable: parts_of(variable, self.kinds) for variable in self._variables}

    @cached_property
    def _blocks(self) -> dict[tuple[str, ...], Block]:
        blocks: dict[tuple[str, ...], Block] = {}
        for term in self.terms:
            for block in blocks_of(term, self._parts):
                blocks.setdefault(block.variables, block)
        return blocks

    @cached_property
    def _response_block(self) -> Block:
        return Block((numeric_part(self.outcome.expression, self.response),))

    @cached_property
    def _coding(self) -> Coding:
        return Coding(self.terms, self.intercept, self._parts)

    def _contradicts(self, name: str, kind: Kind) -> bool:
        """Inside C(), a level may be a number in one batch and a word in the next."""
        kinds = {self.kinds.get(name, kind), kind}
        return len(kinds) > 1 and (name in self._bare or Kind.DATES in kinds)

    def _holds_labels(self, name: str) -> bool:
        return self.kinds.get(name) in (Kind.TEXT, Kind.CATEGORIES)

    def _is_numeric(self, name: str) -> bool:
        known = name in self._bare and name in self.kinds
        return name in self._computed or (known and not self._holds_labels(name))

    def _levels(self, keys: Iterable[Key]) -> dict[str, list[Level]]:
        found = levels_in(keys, self._blocks)
        return {
            part.key: in_order(found[part.key], self.orders.get(part.column, frozenset()))
            for part, *_ in self._parts.values()
            if part.is_factor
        }

    def _with(self, kinds: Mapping[str, Kind], orders: Mapping[str, Order]) -> Design:
        news = {
            name: order | known
            for name, order in orders.items()
            if not order <= (known := self.orders.get(name, frozenset()))
        }
        if not news and kinds.keys() <= self.kinds.keys():
            return self
        return replace(self, kinds={**self.kinds, **kinds}, orders={**self.orders, **news})

    def _narrowed(self, outcome: Variable, terms: tuple[Term, ...], intercept: bool) -> Design:
        used = Design(outcome, terms, intercept)._columns
        kinds = {name: kind for name, kind in self.kinds.items() if name in used}
        orders = {name: order for name, order in self.orders.items() if name in used}
        parent = self.parent_columns or self.required_columns(response=False)
        return Design(outcome, terms, intercept, kinds, orders, self.numeric_only, parent)

    def _checked(self) -> Design:
        """Refuse what no data could make a model of."""
        width = sum(math.prod(each.degree or 1 for each in term) for term in self.terms)
        if width > MAX_COLUMNS:
            raise DataError(
                f"The formula makes at least {width:,} columns; a model may have at most "
                f"{MAX_COLUMNS:,}. Use fewer terms or a lower degree."
            )
        parts = [part for each in self._parts.values() for part in each]
        parts += self._response_block.parts
        calls = {part.key for part in parts if part.is_factor or not part.expression.is_column}
        if clashes := calls.intersection(self._columns):
            raise DataError(
                f"The column {min(clashes)!r} has the name of something that the formula computes. "
                "Rename that column or leave it out."
            )
        return self


def _two_kinds(name: str, before: Kind, now: Kind, place: str = "") -> DataError:
    return DataError(
        f"Column {name!r} holds {before.value} in one part of the data and {now.value} in "
        f"another{place}. Give it one type throughout."
    )
