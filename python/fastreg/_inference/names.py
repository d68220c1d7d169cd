"""The coefficients that users name."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from fnmatch import fnmatchcase
from typing import Any, TypeAlias

from fastreg._errors import DataError
from fastreg._formula.hypothesis import Names
from fastreg._inference.estimate import Estimate

Choice: TypeAlias = str | Iterable[str] | None


def names_of(estimate: Estimate) -> Names:
    terms = {frozenset(v.identity for v in term): term for term in estimate.totals.design.terms}
    spans = (
        (each.name, terms.get(each.variables, ()), each.positions) for each in estimate.layout.terms
    )
    return Names(estimate.layout.names, spans)


def listed(given: Any, usage: str) -> list[str]:
    """One string or several."""
    is_several = isinstance(given, Iterable) and not isinstance(given, str)
    items = list(given) if is_several else [given]
    for item in items:
        if not isinstance(item, str):
            raise DataError(f"{usage}, not {item!r:.80}.")
    return items


def chosen(estimates: Sequence[Estimate], keep: Choice, drop: Choice) -> list[str]:
    """The names to show from some fits: in the order of `keep`, and then term by term."""
    terms: dict[object, dict[str, None]] = {None: {}}
    for estimate in estimates:
        layout = estimate.layout
        terms[None] |= dict.fromkeys(layout.names[: layout.intercept])
        for term in layout.terms:
            own = terms.setdefault(term.variables, {})
            own |= dict.fromkeys(layout.names[j] for j in term.positions)
    names = list(dict.fromkeys(name for own in terms.values() for name in own))
    if keep is None and drop is None:
        return names
    models = list(map(names_of, estimates))

    def matching(given: Choice, option: str) -> dict[str, None]:
        patterns = listed(given, f"{option} takes names of coefficients or terms")
        found = [_matching(models, pattern) for pattern in patterns]
        return dict.fromkeys(name for each in found for name in names if name in each)

    dropped = {} if drop is None else matching(drop, "drop")
    kept = names if keep is None else matching(keep, "keep")
    return [name for name in kept if name not in dropped]


def _matching(models: Sequence[Names], pattern: str) -> set[str]:
    """A coefficient or a term; else a column, for all its terms; else a name with * in it."""
    glob = pattern.replace("[", "[[]")
    readings: list[Callable[[Names], Iterable[int]]] = [
        lambda model: model.find(pattern),
        lambda model: model.by_column.get(pattern, ()),
        lambda model: (j for j, name in enumerate(model.names) if fnmatchcase(name, glob)),
    ]
    for reading in readings:
        if found := {model.names[j] for model in models for j in reading(model)}:
            return found
    raise DataError(max(models, key=lambda model: len(model.names)).unknown(pattern))
