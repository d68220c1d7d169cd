"""Treatment coding, as a choice among the summed indicator columns."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import product
from typing import NamedTuple

from fastreg._design.blocks import Blocks
from fastreg._design.keys import Key, TermColumns, too_wide
from fastreg._errors import DataError, some_of
from fastreg._formula.terms import MAX_COLUMNS, Term, Variable, term_name, term_text
from fastreg._sources.batch import Level
from fastreg._sources.labels import level_text


class _Choice(NamedTuple):
    """What one variable contributes to one column of a term."""

    name: str
    key: str
    levels: tuple[Level, ...] = ()
    is_ref: bool = False
    """Whether this is the level that ref= names."""


class Columns(NamedTuple):
    """A model's coefficients. The fields are those of `Layout`."""

    names: tuple[str, ...]
    keys: list[Key]
    terms: tuple[TermColumns, ...]
    order: tuple[int, ...]


class Coding:
    """The coefficients of some terms: their names, their summed columns and which may go."""

    def __init__(self, terms: Sequence[Term], intercept: bool, blocks: Blocks) -> None:
        self._terms, self.intercept = terms, intercept
        self._parts, self._contrasts = blocks.parts, blocks.contrasts

    def check_width(self, counts: Mapping[str, int]) -> None:
        """Refuse more than MAX_COLUMNS, given each factor's number of levels."""
        widths = [
            math.prod(
                max(counts[parts[0].key] - (variable in contrasts), 0)
                if (parts := self._parts[variable])[0].is_factor
                else len(parts) + (parts[0].is_boolean and variable not in contrasts)
                for variable in term
            )
            for term, contrasts in zip(self._terms, self._contrasts, strict=True)
        ]
        if sum(widths) > MAX_COLUMNS:
            widest = self._terms[widths.index(max(widths))]
            levels = "".join(
                f"; {part.name} has {counts[part.key]:,} levels"
                for variable in widest
                if (part := self._parts[variable][0]).is_factor
            )
            raise too_wide(
                f"The terms make at least {sum(widths):,} columns "
                f"({term_name(widest)} makes {max(widths):,}{levels})"
            )

    def columns(self, levels: Mapping[str, Sequence[Level]]) -> Columns:
        """Given each factor's levels in order."""
        names, keys = (["Intercept"], [Key(())]) if self.intercept else ([], [])
        spans, ranks = [], [(False, -1, 0)] * self.intercept
        for position, (term, contrasts) in enumerate(
            zip(self._terms, self._contrasts, strict=True)
        ):
            # What levels explain goes before any of them does, and first among levels, the ref.
            has_numbers = not all(self._parts[each][0].is_factor for each in term)
            start = len(names)
            choices = [self._choices(each, each in contrasts, levels) for each in term]
            for backwards in product(*reversed(choices)):  # the first variable varies fastest
                names.append(":".join(choice.name for choice in reversed(backwards)))
                by_key = sorted(backwards, key=lambda choice: choice.key)
                found = tuple(level for choice in by_key for level in choice.levels)
                keys.append(Key(tuple(choice.key for choice in by_key), found))
                ranks.append((has_numbers, position, sum(choice.is_ref for choice in by_key)))
            spans.append(range(start, len(names)))
        terms = tuple(
            TermColumns(name, frozenset(variable.identity for variable in term), span)
            for name, term, span in zip(term_names(self._terms), self._terms, spans, strict=True)
        )
        order = () if ranks == sorted(ranks) else sorted(range(len(ranks)), key=ranks.__getitem__)
        return Columns(self._distinct(names, spans), keys, terms, tuple(order))

    def _choices(
        self, variable: Variable, contrasts: bool, levels: Mapping[str, Sequence[Level]]
    ) -> list[_Choice]:
        parts = self._parts[variable]
        if parts[0].is_boolean and not contrasts:
            true, false = parts[0], parts[0].complement()
            return [
                _Choice(f"{true.name}[False]", false.key),
                _Choice(f"{true.name}[True]", true.key),
            ]
        if not parts[0].is_factor:
            return [_Choice(part.name, part.key) for part in parts]
        key, name, *_ = parts[0]
        found = _base_first(variable, levels[key])
        mark = "T." if contrasts else ""
        return [
            _Choice(
                f"{name}[{mark}{level_text(level)}]",
                key,
                (level,),
                level_text(level) == variable.ref,
            )
            for level in found[contrasts:]
        ]

    def _distinct(self, names: list[str], spans: Sequence[range]) -> tuple[str, ...]:
        """Put a column in backticks if its name, such as "a:b", is another coefficient's too."""
        if len(set(names)) < len(names):
            counts = Counter(names)
            for term, span in zip(self._terms, spans, strict=True):
                if names[span.start] == term_name(term[:1]) and counts[names[span.start]] > 1:
                    names[span.start] = f"`{names[span.start]}`"
            name, count = Counter(names).most_common(1)[0]
            if count > 1:
                raise DataError(
                    f"Two coefficients would be named {name!r}. Rename a column or a level."
                )
        return tuple(names)


def term_names(terms: Sequence[Term]) -> list[str]:
    """Distinct names: backticks appear only where a column's name is another term's too."""
    names = [term_name(term) for term in terms]
    counts = Counter(names)
    return [
        name if counts[name] == 1 else term_text(term)
        for name, term in zip(names, terms, strict=True)
    ]


def _base_first(factor: Variable, levels: Sequence[Level]) -> Sequence[Level]:
    if not levels:
        raise DataError(f"No complete row has a value for {factor.name}, so nothing can be fitted.")
    if len(levels) == 1:
        raise DataError(
            f"The factor {factor.name} has the single level {levels[0]!r} in the rows used, so it "
            "has no effect to estimate. Remove it from the formula."
        )
    texts = [level_text(level) for level in levels]
    if len(set(texts)) < len(texts):
        raise DataError(
            f"{factor.name} has the level {Counter(texts).most_common(1)[0][0]} both as a number "
            "and as text. Give the column one type throughout."
        )
    if factor.ref is None:
        return levels
    if factor.ref not in texts:
        shown = some_of(list(map(repr, levels)), 20)
        raise DataError(
            f"In {factor.name}, the base level {factor.ref!r} does not occur in the rows used. "
            f"Choose one of {shown}."
        )
    base = texts.index(factor.ref)
    return [levels[base], *levels[:base], *levels[base + 1 :]]
