"""A model's terms together with what the data has shown of their columns."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import lru_cache
from types import MappingProxyType
from typing import Any

from fastreg._cached import cached_property
from fastreg._design.blocks import Blocks
from fastreg._design.coding import Coding, term_names
from fastreg._design.contrasts import Contrasts
from fastreg._design.keys import Key, Layout, check_predictors, check_summed
from fastreg._design.kinds import Kind, first_present, kind_of
from fastreg._design.levels import Order, in_order, order_of
from fastreg._errors import DataError, some_of
from fastreg._formula.terms import (
    MAX_COLUMNS,
    NO_BARS,
    Bars,
    Formula,
    Model,
    Term,
    Variable,
    columns_of,
    term_text,
)
from fastreg._sources.batch import Batch, Column, Labels, Level, Numbers, Request, Source, Time
from fastreg._sources.columns import require_numbers, unknown_column


@dataclass(frozen=True)
class Design:
    """Says which columns to read and to sum, and which sums make which coefficients."""

    outcome: Variable
    terms: tuple[Term, ...]
    intercept: bool
    """Or effects, which stand for one."""
    kinds: Mapping[str, Kind] = field(default_factory=dict)
    """Of the columns that have shown a value."""
    orders: Mapping[str, Order] = field(default_factory=dict)
    numeric_only: bool = False
    """Whether text is refused in a column that has yet to show its kind."""
    parent_columns: tuple[str, ...] = ()
    """For a sub-model: the predictor columns of the model that it was taken from."""
    contrasts: Contrasts | None = None
    """For a stored fit: the coding that it was solved in, whatever the rule is now."""
    rounds: bool = False
    """For a fit from stored format 1: its terms were computed in float64, and must be again."""
    bars: Bars = NO_BARS
    """Its endogenous predictors and instruments are among `terms`."""

    @classmethod
    def from_formula(
        cls, formula: Formula, source: Source, exclude: Collection[str] = ()
    ) -> Design:
        """The dot stands for the source's columns, less the response's and `exclude`."""
        names = source.names(formula.columns) if formula.has_dot else []
        design, unread = _planned(formula, id(formula), tuple(names), tuple(exclude))
        # A column that is only subtracted is never read, so nothing else would catch its typo.
        if unread:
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
        times: Mapping[str, Time | None] | None = MappingProxyType({}),
    ) -> Design:
        """Plain numeric columns, whose keys are their names. With no `times`, batches tell."""
        everything = (*names, response)
        kinds = {name: Kind.of_time((times or {}).get(name)) for name in everything}
        if len(kinds) < len(everything):
            repeated = Counter(everything).most_common(1)[0][0]
            raise DataError(f"Several columns are named {repeated!r}; rename all but one.")
        check_predictors(len(names))
        terms = tuple((Variable.of_column(name),) for name in names)
        known = {} if times is None else kinds
        return cls(Variable.of_column(response), terms, intercept, known, numeric_only=True)

    def __reduce__(self) -> tuple[Any, ...]:
        """Without the cached properties."""
        return Design, tuple(getattr(self, each.name) for each in fields(self))

    @property
    def response(self) -> str:
        return self.outcome.name

    @property
    def text(self) -> str:
        barred = {*self.bars.endogenous, *self.bars.instruments}
        right = " + ".join(term_text(term) for term in self.terms if term not in barred) or "1"
        return f"{self.outcome.text} ~ {right}{'' if self.intercept else ' - 1'}{self.bars.text}"

    @cached_property
    def blocks(self) -> Blocks:
        blank = dict.fromkeys(self._columns, Kind.NUMBERS) if self.numeric_only else {}
        kinds = {**blank, **self.kinds}
        return Blocks(self.outcome, self.terms, self.intercept, kinds, self.contrasts)

    @cached_property
    def array_keys(self) -> tuple[Key, ...]:
        """The constant's and the predictors', if those are just columns of plain numbers."""
        plan, columns = self.blocks.plans[False], self._predictor_columns
        is_plain = tuple(plan.names) == columns and self._numbers.issuperset(columns)
        return plan.keys if is_plain and not (self.blocks.crossed or self.bars.effects) else ()

    def required_columns(self, response: bool = True) -> tuple[str, ...]:
        own = tuple(self._columns) if response else self._predictor_columns
        return tuple(dict.fromkeys(own + self.bars.effect_columns)) if self.bars.effects else own

    def request(self, response: bool = True) -> Request:
        return self._requests[response]

    def observe(self, batch: Batch) -> Design:
        """This design with what `batch` shows of its columns; itself if that is nothing new."""
        kinds, orders = {}, {}
        for name, column in self._in_doubt(batch):
            is_bare = name in self._bare and not self.numeric_only
            kind = kind_of(column, is_bare) if isinstance(column, Numbers) else None
            if (kind and kind is self.kinds.get(name)) or (row := first_present(column)) is None:
                continue
            if name in self._computed:
                require_numbers(column, f"Column {name!r}", batch.locate)
            kinds[name] = kind_of(column, is_bare)
            if self._contradicts(name, kinds[name]):
                raise _two_kinds(name, self.kinds[name], kinds[name], f" ({batch.locate(row)})")
            if isinstance(column, Labels) and column.ordered:
                orders[name] = order_of(column.levels)
        return self._with(kinds, orders)

    def merged(self, other: Design) -> Design:
        """What two designs of the same model have seen between them."""
        unshared = [] if self.terms == other.terms else _unshared(self.terms, other.terms)
        if self.intercept != other.intercept:
            unshared.insert(0, "the intercept")
        if self.outcome != other.outcome:
            raise DataError(f"The responses differ: {self.response} and {other.response}.")
        if self.bars != other.bars and not self.bars.agree(other.bars):
            mine, theirs = (each.bars.text[1:] or "no bar" for each in (self, other))
            raise DataError(f"The models must agree, but one has {mine} and the other {theirs}.")
        if unshared:
            raise DataError(f"The columns must agree, but only one side has {some_of(unshared)}.")
        if other.kinds and not (self.kinds or self.orders):
            return replace(self, kinds=other.kinds, orders=other.orders)
        kinds = {
            name: kind for name, kind in other.kinds.items() if kind is not self.kinds.get(name)
        }
        for name, kind in kinds.items():
            if self._contradicts(name, kind):
                raise _two_kinds(name, self.kinds[name], kind)
        return self._with(kinds, other.orders)

    def check(self, batch: Batch) -> None:
        """Refuse new rows that hold another kind of number or time than the fit had."""
        for name, column in self._in_doubt(batch):
            if name not in self.kinds or not (isinstance(column, Numbers) or column.time):
                continue
            fitted, found = self.kinds[name], kind_of(column, False)
            must_agree = self._is_numeric(name) or (fitted.is_time and found.is_time)
            if (
                must_agree
                and not fitted.joined(found)
                and (row := first_present(column)) is not None
            ):
                raise DataError(
                    f"Column {name!r} holds {found.value} ({batch.locate(row)}), but the model "
                    f"was fitted to {fitted.value}. Give it the type that it had then."
                )

    def check_width(self, keys: Sequence[Key]) -> None:
        """Refuse a model whose factors have come to make too many columns."""
        at_most = sum(len(keys) ** len(block.factors) for block in self.blocks.crossed)
        if len(self.blocks.dense) + at_most <= MAX_COLUMNS:
            return
        levels = self.blocks.levels_in(keys)
        self._coding.check_width({name: len(found) for name, found in levels.items()})
        cells = sum(key in self.blocks for key in keys if key.levels)
        check_summed(len(self.blocks.dense) + cells)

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
        names, wanted, terms, order = self._coding.columns(self._levels(keys))
        if not (names or self.bars.effects):
            raise DataError("The model has no terms and no intercept, so there is nothing to fit.")
        index = {key: position for position, key in enumerate(keys)}
        columns = tuple(index.get(key, -1) for key in wanted)
        response = index.get(Key(self.blocks.response.variables), -1)
        intercept = self._coding.intercept
        is_in_order = [0, *columns[intercept:], response] == list(range(len(keys)))
        return Layout(
            names,
            columns,
            terms,
            intercept,
            self.response,
            response,
            is_in_order and not self.blocks.has_products,
            tuple(
                name
                for name in self._columns
                if self.kinds.get(name, Kind.NUMBERS).is_time and self._is_numeric(name)
            ),
            order,
        )

    def narrowed(self, outcome: Variable, model: Model) -> Design:
        """A sub-model, which keeps what is known of its columns."""
        terms, intercept, bars = model
        used = Design(outcome, terms, intercept)._columns
        kinds = {name: kind for name, kind in self.kinds.items() if name in used}
        orders = {name: order for name, order in self.orders.items() if name in used}
        parent = self.parent_columns or self.required_columns(response=False)
        return Design(
            outcome, terms, intercept, kinds, orders, self.numeric_only, parent, bars=bars
        )

    def with_only(self, terms: tuple[Term, ...]) -> Design:
        """The least-squares model of some of its terms, with its effects."""
        return self.narrowed(self.outcome, Model(terms, self.intercept, Bars(self.bars.effects)))

    def checked(self) -> Design:
        """Refuse what no data could make a model of."""
        width = sum(math.prod(each.degree or 1 for each in term) for term in self.terms)
        if width > MAX_COLUMNS:
            raise DataError(
                f"The formula makes at least {width:,} columns; a model may have at most "
                f"{MAX_COLUMNS:,}. Use fewer terms or a lower degree."
            )
        parts = [part for block in self.blocks for part in block.parts]
        calls = {part.key for part in parts if part.is_factor or not part.expression.is_column}
        if clashes := calls.intersection(self._columns):
            raise DataError(
                f"The column {min(clashes)!r} has the name of something that the formula computes. "
                "Rename that column or leave it out."
            )
        return self

    def with_terms(self, names: Sequence[str]) -> Design:
        """The sub-model of the named terms, which keep this model's order."""
        terms = dict(zip(term_names(self.terms), self.terms, strict=True))
        for name in names:
            if name not in terms:
                raise unknown_column(name, terms, "The model")
        chosen = set(names)
        kept = tuple(term for name, term in terms.items() if name in chosen)
        return self.with_only(kept)

    def trimmed(self, keys: Sequence[Key]) -> Design:
        """The design for a finished fit: it forgets declared levels that `keys` lack."""
        levels = self._levels(keys)
        orders = {
            part.column: order_of(levels[part.key])
            for part in self.blocks.factors
            if part.column in self.orders
        }
        return replace(self, orders=orders)

    def unseen(self, key: Key, known_keys: Iterable[Key]) -> str:
        """A sentence on why the cell `key` is not among those that were fitted."""
        block = self.blocks.predictors[key.variables]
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
    def _predictor_columns(self) -> tuple[str, ...]:
        return tuple(columns_of(self._variables))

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
    def _coding(self) -> Coding:
        return Coding(self.terms, self.intercept and not self.bars.effects, self.blocks)

    @cached_property
    def _numbers(self) -> frozenset[str]:
        return frozenset(name for name, kind in self.kinds.items() if kind is Kind.NUMBERS)

    @cached_property
    def _requests(self) -> list[Request]:
        """Without the response, and with it."""
        numeric = frozenset(filter(self._is_numeric, self._columns))
        labels = frozenset(self.required_columns()) - numeric - self._bare.difference(self.kinds)
        both = map(self.required_columns, (False, True))
        return [
            Request(each, numeric.intersection(each), labels.intersection(each)) for each in both
        ]

    def _in_doubt(self, batch: Batch) -> list[tuple[str, Column]]:
        """The model's columns in `batch`, but for plain numbers that were plain numbers before."""
        numbers = self._numbers
        return [
            (name, column)
            for name, column in batch.columns.items()
            if not (name in numbers and type(column) is Numbers and column.time is None)
            and name in self._columns
        ]

    def _contradicts(self, name: str, kind: Kind) -> bool:
        """Inside C(), a level may be a number in one batch and a word in the next."""
        known = self.kinds.get(name, kind)
        return not known.joined(kind) and (name in self._bare or known.is_time or kind.is_time)

    def _is_numeric(self, name: str) -> bool:
        holds_numbers = self.kinds.get(name, Kind.TEXT).is_numeric
        return name in self._computed or (name in self._bare and holds_numbers)

    def _levels(self, keys: Iterable[Key]) -> dict[str, list[Level]]:
        found = self.blocks.levels_in(keys)
        return {
            part.key: in_order(found[part.key], self.orders.get(part.column, frozenset()))
            for part in self.blocks.factors
        }

    def _with(self, kinds: Mapping[str, Kind], orders: Mapping[str, Order]) -> Design:
        news = {
            name: order | known
            for name, order in orders.items()
            if not order <= (known := self.orders.get(name, frozenset()))
        }
        changes = {
            name: both
            for name, kind in kinds.items()
            if (both := kind.joined(self.kinds.get(name, kind)))
            and both is not self.kinds.get(name)
        }
        if not (news or changes):
            return self
        return replace(self, kinds={**self.kinds, **changes}, orders={**self.orders, **news})


@lru_cache(maxsize=16)
def _planned(
    formula: Formula, _identity: int, names: tuple[str, ...], exclude: tuple[str, ...]
) -> tuple[Design, list[str]]:
    """With the columns that it never reads. By identity, as equal formulas differ in spelling."""
    left_out = {*formula.response.expression.columns, *exclude}
    dot = [(Variable.of_column(name),) for name in names if name not in left_out]
    terms, intercept, bars = formula.expand(dot)
    design = Design(formula.response, terms, intercept, bars=bars).checked()
    return design, [name for name in formula.columns if name not in design._columns]


def _unshared(first: Sequence[Term], second: Sequence[Term]) -> list[str]:
    mine, theirs = ({frozenset(term): term for term in terms} for terms in (first, second))
    either = mine | theirs
    return [term_text(term) for key, term in either.items() if (key in mine) != (key in theirs)]


def _two_kinds(name: str, before: Kind, now: Kind, place: str = "") -> DataError:
    return DataError(
        f"Column {name!r} holds {before.value} in one part of the data and {now.value} in "
        f"another{place}. Give it one type throughout."
    )
