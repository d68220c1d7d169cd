"""The estimator that a formula's bars call for."""

from __future__ import annotations

from collections.abc import Sequence

from fastreg._errors import DataError
from fastreg._estimators.least_squares import solve
from fastreg._inference.estimate import Estimate
from fastreg._passes.rows import Rows
from fastreg._passes.runner import PassOptions
from fastreg._passes.totals import Totals


def check_singletons(singletons: str) -> None:
    if singletons not in ("drop", "keep"):
        raise DataError(f'singletons must be "drop" or "keep", not {singletons!r}.')


def within(
    totals: Totals, options: PassOptions, singletons: str, rows: Rows | None = None
) -> Totals:
    """The sums that any effects leave. `rows` are those that were summed, if they are at hand."""
    if not totals.by_level:
        return totals
    from fastreg._estimators.effects import absorb

    return absorb(totals, options, singletons == "keep", rows)


def estimate_of(
    totals: Totals, options: PassOptions, singletons: str, rows: Rows | None = None
) -> tuple[Estimate, Sequence[Estimate]]:
    """With its first stages, if it has instruments."""
    totals = within(totals, options, singletons, rows)
    if not totals.design.bars.endogenous:
        return solve(totals, options), ()
    from fastreg._estimators.instruments import two_stage

    return two_stage(totals, options)
