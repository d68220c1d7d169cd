"""A solved model: what a `Fit` shows, and what further passes and tests work from."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, NamedTuple

from fastreg import _core
from fastreg._design.blocks import Block
from fastreg._design.matrix import Layout
from fastreg._design.tokens import column_text
from fastreg._errors import DataError, some_of
from fastreg._totals import Options, Totals

if TYPE_CHECKING:
    from fastreg._stats.robust import Robust


class Model(NamedTuple):
    totals: Totals
    layout: Layout
    solution: _core.Solution
    """Of `layout.solved_columns`."""
    robust: Robust | None = None
    remarks: tuple[str, ...] = ()
    """Notes on how the model came about, which its sums cannot tell."""

    @property
    def aliased(self) -> tuple[str, ...]:
        estimates = zip(self.layout.names, self.solution.params.tolist(), strict=True)
        return tuple(name for name, value in estimates if math.isnan(value))

    def cautions(self) -> list[str]:
        """Why some statistics are undefined: a sentence for each cause."""
        solution, found = self.solution, []
        if self.aliased:
            found.append(self._redundancy())
        if solution.df_residual == 0:
            found.append(
                "There are no residual degrees of freedom: the model has as many coefficients as "
                "observations, so standard errors and tests are undefined."
            )
        elif solution.constant_response:
            found.append(
                f"The response {self.layout.response} is constant to within rounding, so R-squared "
                "and the tests are undefined."
            )
        elif solution.exact:
            found.append(
                "This is a perfect fit: the residuals are zero but for rounding, so t tests and "
                "residual diagnostics are undefined."
            )
        return found

    def _redundancy(self) -> str:
        ranges, aliased = self.totals.moments.ranges(), set(self.aliased)
        by_cause: dict[str, list[str]] = {}
        for name, column in zip(self.layout.names, self.layout.columns, strict=True):
            if name not in aliased:
                continue
            if column < 0:
                cause = "no row has that combination of levels"
            elif not self.totals.keys[column].levels and ranges[column][0] == ranges[column][1]:
                cause = "constant"
            else:
                cause = f"collinear with {'other' if self.layout.order else 'earlier'} columns"
            by_cause.setdefault(cause, []).append(name)
        listed = "; ".join(f"{some_of(names)} ({cause})" for cause, names in by_cause.items())
        return f"Redundant columns have no estimate and were left out: {listed}."


def solve(totals: Totals, options: Options) -> Model:
    if totals.design.orders:
        totals = totals._replace(design=totals.design.trimmed(totals.keys))
    layout = totals.design.layout(totals.keys)
    width = len(layout.names)
    moments, threads = totals.selected(layout.solved_columns), options.threads_for(width, width)
    solution = moments.solve(layout.intercept, threads, layout.order)
    if solution.too_high:
        key = totals.keys[layout.solved_columns[solution.too_high]]
        raise needs_centring(totals.design.blocks.predictors[key.variables])
    return Model(totals, layout, solution)


def needs_centring(block: Block) -> DataError:
    column = column_text(block.product.columns[0])
    return DataError(
        f"{block.name} is too close to the model's lower powers and products to be estimated to "
        f"six digits. Centre its variables first: write I({column} - c) for {column}, with c a "
        "number near its middle (in days for dates). If they are centred, lower the degree."
    )
