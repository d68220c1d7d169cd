"""The rows or the accumulator that a choice among models starts from."""

from __future__ import annotations

from typing import Any

from fastreg._api.accumulator import Accumulator
from fastreg._design.roles import Roles
from fastreg._errors import DataError
from fastreg._estimators.folds import Folds, sum_folds, with_folds
from fastreg._passes.inputs import model_rows
from fastreg._passes.rows import Rows
from fastreg._passes.runner import PassOptions
from fastreg._passes.totals import Totals, require_rows, sum_rows


class Reading:
    """Its design can be checked before any row is read. `folds` may be None."""

    def __init__(
        self, X: Any, y: Any, intercept: bool, roles: Roles, folds: Any, options: PassOptions
    ) -> None:
        self.options = options
        self._count: int | None = None
        self._input: Rows | Totals
        if isinstance(X, Accumulator):
            if y is not None or roles.given() or not intercept or options.refuse_missing:
                raise DataError(
                    "An accumulator has read its rows already, so pass it alone: data, weights, "
                    "intercept and missing are set where it is made."
                )
            if by := X._recipe.by:
                raise DataError(
                    f"This accumulator has sums for each group (by={list(by)}), but one model is "
                    "chosen for all the rows. Pass one without by=, or one for each group in turn."
                )
            if folds is not None:
                raise DataError(
                    "Cross-validation needs the sums of each fold, and an accumulator has only "
                    "their total. Pass the data, or do without folds: give a penalty as a number."
                )
            self._input = require_rows(X._totals)
            self.options = options if options.threads else X._options
        else:
            if folds is not None:
                roles, self._count = with_folds(roles, folds)
            self._input = model_rows(X, y, roles, intercept, takes_bars=True)
        self.design = self._input.design
        if folds is not None:
            self.refuse_bars("Cross-validation")

    @property
    def rows(self) -> Rows | None:
        return None if isinstance(self._input, Totals) else self._input

    def refuse_bars(self, what: str) -> None:
        if any(self.design.bars):
            raise DataError(
                f"{what} takes no fixed effects or instruments, after a bar. Write an effect as a "
                "factor, C(g), and name it in keep= if it must stay in the model."
            )

    def read(self, needs_folds: bool = True) -> tuple[Totals, Folds | None]:
        """Unless it `needs_folds`, too few rows or too many columns give None."""
        if isinstance(self._input, Totals):
            return self._input, None
        if self._count is None:
            return require_rows(sum_rows(self._input, self.options)), None
        folds = sum_folds(self._input, self._count, self.options, needs_folds)
        return folds.totals, folds if folds.parts else None
