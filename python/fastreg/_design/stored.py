"""A design's parts as plain values, and back, trusting nothing that was read."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

from fastreg._design.levels import Kind, Order
from fastreg._design.parser import parse_variable
from fastreg._design.terms import MAX_INTERACTION, Term, Variable, columns_of
from fastreg._errors import DataError

_T = TypeVar("_T")
_Fields = tuple[Variable, tuple[Term, ...], bool, dict[str, Kind], dict[str, Order]]


def encode(
    response: Variable,
    terms: Sequence[Term],
    intercept: bool,
    kinds: Mapping[str, Kind],
    orders: Mapping[str, Order],
) -> dict[str, Any]:
    return {
        "response": response.text,
        "terms": [[variable.text for variable in term] for term in terms],
        "intercept": intercept,
        "kinds": {name: kinds[name].value for name in sorted(kinds)},
        "orders": {name: sorted(map(list, orders[name]), key=repr) for name in sorted(orders)},
    }


def decode(plain: object) -> _Fields:
    fields = _typed(plain, dict)
    _require(set(fields) == {"response", "terms", "intercept", "kinds", "orders"}, "its fields")
    response = parse_variable(_typed(fields["response"], str))
    _require(not (response.degree or response.categorical), "its response")
    terms = tuple(
        tuple(parse_variable(_typed(text, str)) for text in _typed(term, list))
        for term in _typed(fields["terms"], list)
    )
    sizes = [len(term) for term in terms]
    _require(
        all(0 < len(set(term)) == len(term) <= MAX_INTERACTION for term in terms)
        and len({frozenset(term) for term in [*terms, (response,)]}) == len(terms) + 1
        and sizes == sorted(sizes),
        "its terms",
    )
    kinds, orders = _typed(fields["kinds"], dict), _typed(fields["orders"], dict)
    columns = columns_of([response, *(variable for term in terms for variable in term)])
    _require({*kinds, *orders} <= set(columns), "its columns")
    _require(all(kind in [each.value for each in Kind] for kind in kinds.values()), "its kinds")
    return (
        response,
        terms,
        _typed(fields["intercept"], bool),
        {name: Kind(kind) for name, kind in kinds.items()},
        {name: _order(runs) for name, runs in orders.items()},
    )


def _order(runs: object) -> Order:
    lists = [_typed(run, list) for run in _typed(runs, list)]
    for run in lists:
        plain = all(isinstance(level, str | int | float) and level == level for level in run)
        _require(plain and len(set(run)) == len(run), "its levels")
    return frozenset(map(tuple, lists))


def _typed(value: object, kind: type[_T]) -> _T:
    if not isinstance(value, kind):
        raise DataError(
            f"The stored design is damaged: a {type(value).__name__} stands for a {kind.__name__}."
        )
    return value


def _require(condition: bool, what: str) -> None:
    if not condition:
        raise DataError(f"The stored design is damaged: something is wrong with {what}.")
