"""An accumulator's arguments."""

from __future__ import annotations

from typing import Any, NamedTuple

from fastreg._design.design import Design
from fastreg._errors import DataError
from fastreg._formula.parser import parse_formula
from fastreg._sources.frames import TableSource


class Recipe(NamedTuple):
    """How a batch becomes rows."""

    formula: str | None = None
    intercept: bool = True
    weights: str | None = None
    freq_weights: str | None = None
    singletons: str = "drop"
    by: tuple[str, ...] = ()

    def check(self, design: Design) -> None:
        """Refuse a design that no batch could give."""
        if self.formula is not None:
            formula = parse_formula(self.formula)
            columns = dict.fromkeys([*design.required_columns(), *formula.columns], ())
            Design.from_formula(formula, TableSource(columns)).merged(design)
        elif design.intercept and not self.intercept:
            raise DataError("The columns must agree, but only one side has the intercept.")


def has_bars(formula: str) -> bool:
    parsed = parse_formula(formula)
    return bool(parsed.effects or parsed.stages)


def key_names(by: Any) -> tuple[str, ...]:
    if by is None:
        return ()
    names = tuple(by) if isinstance(by, list | tuple) else (by,)
    if not (
        names and all(isinstance(each, str) for each in names) and len(set(names)) == len(names)
    ):
        raise DataError(
            "An accumulator's by is the name of a column of every batch, or a list of names."
        )
    return names
