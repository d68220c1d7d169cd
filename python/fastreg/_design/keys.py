"""What each summed column is, and which of them make a model's coefficients."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from fastreg._errors import DataError
from fastreg._formula.terms import MAX_COLUMNS
from fastreg._sources.batch import Level

MAX_SUMMED = 2 * MAX_COLUMNS
"""Predictor columns summed, base levels included: many crossed factors have far more of these."""


def check_predictors(count: int) -> None:
    if count > MAX_COLUMNS:
        raise DataError(f"X has {count:,} columns; a model may have at most {MAX_COLUMNS:,}.")


def check_summed(count: int) -> None:
    if count > MAX_SUMMED:
        raise DataError(
            f"With their base levels, the terms need at least {count:,} columns summed, but a "
            f"model may have at most {MAX_COLUMNS:,} columns and sum at most {MAX_SUMMED:,}. "
            "Cross fewer factors, merge rare levels, or code two-level factors as 0 and 1."
        )


class Key(NamedTuple):
    """Identifies a summed column, whichever batch or process met it first."""

    variables: tuple[str, ...]
    """The variables multiplied, such as ("a", "log(b)"), sorted so that b:a is a:b."""
    levels: tuple[Level, ...] = ()
    """The level of each factor among `variables`, in that order."""


CONSTANT = Key(())


def positions(keys: Iterable[Key | None], among: Sequence[Key]) -> list[int]:
    """Where each key is, or -1."""
    index: dict[Key | None, int] = {key: j for j, key in enumerate(among)}
    return [index.get(key, -1) for key in keys]


class TermColumns(NamedTuple):
    """One term of a model."""

    name: str
    variables: frozenset[str]
    """A term is marginal to those whose variables include all of its own."""
    positions: range
    """Its place in `Layout.names`."""


class Layout(NamedTuple):
    """Which summed columns a model uses, and what they are called."""

    names: tuple[str, ...]
    """The coefficients: "Intercept" first if there is one, then the terms in R's order."""
    columns: tuple[int, ...]
    """Each one's index in the keys, or -1 for a combination of levels that never occurred."""
    terms: tuple[TermColumns, ...]
    """Without the intercept."""
    intercept: bool
    response: str
    response_column: int
    is_whole: bool
    """Whether the model uses all the sums in their order, with no power or product among them."""
    dates: tuple[str, ...] = ()
    """The variables that entered as days since 1970-01-01."""
    order: tuple[int, ...] = ()
    """The coefficients in the order of solving, if that differs. Of some that explain each other,
    the last is the one to go."""

    @property
    def slopes(self) -> range:
        return range(self.intercept, len(self.names))

    @property
    def solved_columns(self) -> list[int]:
        """The sums as the solver takes them: the constant, the other coefficients, the response."""
        columns = [self.columns[j] for j in self.order] if self.order else self.columns
        return [0, *columns[self.intercept :], self.response_column]


def too_wide(cause: str) -> DataError:
    return DataError(
        f"{cause}, but a model may have at most {MAX_COLUMNS:,} columns. Put an id column after a "
        'bar, as in "y ~ x | id", to absorb it as fixed effects; or leave it out, merge rare '
        "levels, or convert numbers that are stored as text."
    )
