"""A design and its keys as plain values, and back, trusting nothing that was read."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, compress
from typing import Any, TypeVar

from fastreg._design.design import Design
from fastreg._design.dropped import cells_in
from fastreg._design.keys import CONSTANT, Key
from fastreg._design.kinds import Kind
from fastreg._design.levels import Order
from fastreg._errors import DataError
from fastreg._formula.parser import parse_variable
from fastreg._formula.terms import MAX_EFFECTS, MAX_INTERACTION, Bars, Term, columns_of
from fastreg._sources.batch import Level

_T = TypeVar("_T")


def encode_design(design: Design) -> dict[str, Any]:
    kinds, orders = design.kinds, design.orders
    return {
        "response": design.outcome.text,
        "terms": [[variable.text for variable in term] for term in design.terms],
        "intercept": design.intercept,
        "kinds": {name: kinds[name].value for name in sorted(kinds)},
        "orders": {name: sorted(map(list, orders[name]), key=repr) for name in sorted(orders)},
        "numeric_only": design.numeric_only,
        "parent_columns": list(design.parent_columns),
        "effects": list(map(list, design.bars.effects)),
        "endogenous": list(map(design.terms.index, design.bars.endogenous)),
        "instruments": list(map(design.terms.index, design.bars.instruments)),
    }


def decode_design(plain: object) -> Design:
    outcome, texts, intercept, kinds, orders, numeric_only, parent, *bars = fields(
        plain,
        response=str,
        terms=list,
        intercept=bool,
        kinds=dict,
        orders=dict,
        numeric_only=bool,
        parent_columns=list,
        **dict.fromkeys(Bars._fields, list),
    )
    response = parse_variable(outcome)
    require(not (response.degree or response.categorical), "the response")
    terms = tuple(tuple(map(parse_variable, listed(term, str))) for term in texts)
    sizes = [len(term) for term in terms]
    require(
        all(0 < len(set(term)) == len(term) <= MAX_INTERACTION for term in terms)
        and len({frozenset(term) for term in [*terms, (response,)]}) == len(terms) + 1
        and sizes == sorted(sizes),
        "the terms",
    )
    columns = columns_of([response, *(variable for term in terms for variable in term)])
    require({*kinds, *orders} <= set(columns), "the columns")
    require(all(kind in [each.value for each in Kind] for kind in kinds.values()), "the kinds")
    return Design(
        response,
        terms,
        intercept,
        {name: Kind(kind) for name, kind in kinds.items()},
        {name: _order(runs) for name, runs in orders.items()},
        numeric_only,
        tuple(listed(parent, str)),
        bars=_bars(terms, intercept, *bars),
    ).checked()


def _bars(terms: tuple[Term, ...], intercept: bool, names: object, *places: object) -> Bars:
    effects = tuple(tuple(listed(each, str)) for each in listed(names, list))
    require(len(effects) <= MAX_EFFECTS * intercept and all(effects), "the effects")
    endogenous, instruments = (listed(each, int) for each in places)
    both = {*endogenous, *instruments}.intersection(range(len(terms)))
    is_whole = len(both) == len(endogenous + instruments) and bool(endogenous) == bool(instruments)
    require(is_whole, "the instruments")
    return Bars(effects, *(tuple(terms[j] for j in each) for each in (endogenous, instruments)))


def encode_coding(design: Design) -> dict[str, Any]:
    """A fit's contrasts and rounding, stored so that new coding rules cannot change it."""
    pairs = zip(design.terms, design.blocks.contrasts, strict=True)
    flags = [[variable in contrasts for variable in term] for term, contrasts in pairs]
    return {"contrasts": flags, "rounds": design.rounds}


def with_coding(design: Design, plain: object) -> Design:
    terms, rounds = fields(plain, contrasts=list, rounds=bool)
    flags = [listed(term, bool) for term in terms]
    require(list(map(len, flags)) == list(map(len, design.terms)), "the contrasts")
    contrasts = tuple(map(frozenset, map(compress, design.terms, flags)))
    require(all(map(design.blocks.has_levels, chain(*contrasts))), "the contrasts")
    return replace(design, contrasts=contrasts, rounds=rounds)


def plain_keys(plain: object) -> tuple[Key, ...]:
    pairs = listed(plain, list)
    require(all(len(pair) == 2 for pair in pairs), "the summed columns")
    return tuple(Key(tuple(listed(names, str)), decode_levels(levels)) for names, levels in pairs)


def decode_keys(plain: object, design: Design, has_rows: bool) -> tuple[Key, ...]:
    """Each key must be a column that `design` sums. With any rows, every block must have one."""
    keys = plain_keys(plain)
    shapes = {((), 0), *((block.variables, len(block.factors)) for block in design.blocks)}
    found = {(key.variables, len(key.levels)) for key in keys}
    require(
        keys[:1] == (CONSTANT,)
        and len(set(keys)) == len(keys)
        and (found == shapes if has_rows else found <= shapes),
        "the summed columns",
    )
    design.check_width(keys)
    return keys


def encode_dropped(design: Design, keys: Sequence[Key], dropped: frozenset[Key]) -> list[Key]:
    """The same list however the rows were cut into batches."""
    factors = {part.column for part in design.blocks.factors}
    unfitted = dropped and dropped.difference(cells_in(design.blocks, keys))
    return sorted((key for key in unfitted if factors.issuperset(key.variables)), key=repr)


def decode_dropped(plain: object, design: Design) -> frozenset[Key]:
    keys, factors = plain_keys(plain), {part.column for part in design.blocks.factors}
    is_whole = all(0 < len(levels) == len(columns) for columns, levels in keys)
    require(is_whole and all(factors.issuperset(key.variables) for key in keys), "the levels")
    return frozenset(keys)


def fields(plain: object, **kinds: Any) -> list[Any]:
    """The values of an object that has exactly these fields, of these types."""
    if not isinstance(plain, dict) or plain.keys() != kinds.keys():
        raise DataError(f"An object should have the fields {', '.join(kinds)}.")
    for name, kind in kinds.items():
        require(isinstance(plain[name], kind), f"the type of {name!r}")
    return [plain[name] for name in kinds]


def listed(plain: object, kind: type[_T]) -> list[_T]:
    if not (isinstance(plain, list) and all(isinstance(each, kind) for each in plain)):
        raise DataError(f"A list of {kind.__name__} is missing from the stored model.")
    return plain


def require(condition: bool, what: str) -> None:
    if not condition:
        raise DataError(f"Something is wrong with {what} in the stored model.")


def _order(plain: object) -> Order:
    runs = [decode_levels(run) for run in listed(plain, list)]
    require(all(len(set(run)) == len(run) for run in runs), "the order of levels")
    return frozenset(runs)


def decode_levels(plain: object) -> tuple[Level, ...]:
    levels: list[Any] = listed(plain, object)
    require(all(isinstance(each, Level) and each == each for each in levels), "the levels")
    return tuple(levels)
