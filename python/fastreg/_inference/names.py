"""The coefficients and the factors that users name."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Any, NamedTuple, TypeAlias

from fastreg._design.levels import in_order
from fastreg._errors import DataError
from fastreg._formula.hypothesis import Names
from fastreg._formula.terms import Term, Variable
from fastreg._inference.estimate import Estimate
from fastreg._sources.batch import Level
from fastreg._sources.labels import level_text

Choice: TypeAlias = str | Iterable[str] | None


class Factor(NamedTuple):
    """A factor or a boolean of a model."""

    variable: Variable
    levels: list[Level]
    """In their own order, wherever the base is."""
    is_boolean: bool

    @property
    def column(self) -> str:
        return self.variable.expression.columns[0]

    @property
    def names(self) -> tuple[str, ...]:
        return self.column, self.variable.name, f"C({self.variable.expression.text})"

    @property
    def base(self) -> Level:
        named = (level for level in self.levels if level_text(level) == self.variable.ref)
        return next(named, self.levels[0])

    def contrast_name(self, level: Level) -> str:
        return self.column if self.is_boolean else f"{self.variable.name}[T.{level_text(level)}]"

    def number(self, level: Level) -> float:
        """A level as arithmetic takes it."""
        if isinstance(level, str):
            raise DataError(
                f"{self.column} is both a factor and a number of days in this model, so its rows "
                "cannot be set to one level. Give the two uses a column each."
            )
        return float(level)


def factors_of(estimate: Estimate) -> dict[str, Factor]:
    """By column."""
    design, found = estimate.totals.design, dict[str, Factor]()
    seen = design.blocks.levels_in(estimate.totals.keys)
    for variable, (part, *_) in design.blocks.parts.items():
        if part.has_levels and part.column not in found:
            levels = [False, True] if part.is_boolean else seen[part.key]
            order = design.orders.get(part.column, frozenset())
            found[part.column] = Factor(variable, in_order(levels, order), part.is_boolean)
    return found


def terms_of(estimate: Estimate) -> list[tuple[str, Term, range]]:
    terms = {frozenset(v.identity for v in term): term for term in estimate.totals.design.terms}
    return [(t.name, terms.get(t.variables, ()), t.positions) for t in estimate.layout.terms]


def names_of(estimate: Estimate) -> Names:
    return Names(estimate.layout.names, terms_of(estimate))


def listed(given: Any, usage: str) -> list[str]:
    """One string or several."""
    is_several = isinstance(given, Iterable) and not isinstance(given, str)
    items = list(given) if is_several else [given]
    for item in items:
        if not isinstance(item, str):
            raise DataError(f"{usage}, not {item!r:.80}.")
    return items


def chosen(estimates: Sequence[Estimate], keep: Choice, drop: Choice) -> dict[str, dict[int, int]]:
    """The coefficients to show, each with its position in every fit that has it, by number.

    They come in the order of `keep`, and then term by term. a:b and b:a are one coefficient.
    """
    if len(estimates) == 1 and keep is None and drop is None:
        return {name: {0: j} for j, name in enumerate(estimates[0].layout.names)}
    models = list(map(names_of, estimates))
    terms: dict[object, dict[str, dict[int, int]]] = {None: {}}
    spellings: dict[object, str] = {}
    shown: dict[tuple[int, int], str] = {}
    for i, (estimate, model) in enumerate(zip(estimates, models, strict=True)):
        identities = {span[0]: key for key, span in model.spelled.items() if len(span) == 1}
        owners = {j: term.variables for term in estimate.layout.terms for j in term.positions}
        for j, name in enumerate(model.names):
            shown[i, j] = spellings.setdefault(identities.get(j, name), name)
            terms.setdefault(owners.get(j), {}).setdefault(shown[i, j], {})[i] = j
    rows: dict[str, dict[int, int]] = {}
    for name, places in (row for term in terms.values() for row in term.items()):
        rows.setdefault(name, {}).update(places)

    def matching(given: Choice, option: str) -> dict[str, None]:
        patterns = listed(given, f"{option} takes names of coefficients or terms")
        found = [{shown[each] for each in _matching(models, pattern)} for pattern in patterns]
        return dict.fromkeys(name for each in found for name in rows if name in each)

    dropped = {} if drop is None else matching(drop, "drop")
    kept = rows if keep is None else matching(keep, "keep")
    return {name: rows[name] for name in kept if name not in dropped}


def relabelled(
    estimates: Sequence[Estimate], shown: Mapping[str, Mapping[int, int]], labels: Mapping[str, Any]
) -> dict[str, str]:
    """With each coefficient's label under the name that is shown, however it was spelt."""
    texts = {str(name): str(label) for name, label in labels.items()}
    rows = {(i, j): name for name, places in shown.items() for i, j in places.items()}
    others = [name for name in texts if name not in shown]
    for i, model in enumerate(map(names_of, estimates) if others else ()):
        for name in others:
            if len(found := model.find(name)) == 1 and (i, found[0]) in rows:
                texts.setdefault(rows[i, found[0]], texts[name])
    return texts


def _matching(models: Sequence[Names], pattern: str) -> list[tuple[int, int]]:
    """A coefficient or a term; else a column, for all its terms; else a name with * in it."""
    glob = pattern.replace("[", "[[]")
    readings: list[Callable[[Names], Iterable[int]]] = [
        lambda model: model.find(pattern),
        lambda model: model.by_column.get(pattern, ()),
        lambda model: (j for j, name in enumerate(model.names) if fnmatchcase(name, glob)),
    ]
    for reading in readings:
        if found := [(i, j) for i, model in enumerate(models) for j in reading(model)]:
            return found
    if pattern == "Intercept":  # the same choice then serves fits with and without one
        return []
    raise DataError(max(models, key=lambda model: len(model.names)).unknown(pattern))
