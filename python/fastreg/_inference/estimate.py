"""A fitted linear model, in a form that does not tell which estimator made it."""

from __future__ import annotations

import math
from copy import copy
from typing import TYPE_CHECKING, Any, NamedTuple

from fastreg import _core
from fastreg._arrays import Vector
from fastreg._design.keys import Layout
from fastreg._errors import some_of
from fastreg._inference.covariance import Classical, Covariance
from fastreg._passes.runner import DEFAULTS
from fastreg._passes.totals import Totals

if TYPE_CHECKING:
    from fastreg._inference.instrumented import Instrumented


class About(NamedTuple):
    """Plain facts about an estimate, for showing it, beyond the numbers that a `Fit` has."""

    method: str
    cautions: list[str]
    remarks: tuple[str, ...]
    is_robust: bool
    allows_correlation: bool
    has_counts: bool
    has_effects: bool
    lacks_leverages: str
    has_wide_terms: bool
    """Whether some term has several coefficients."""
    predictors: tuple[str, ...]
    """The data's columns, of which `factors` are factors."""
    factors: frozenset[str]
    magnitudes: list[float]
    """The largest size of each coefficient's column."""
    response_range: float
    typical_weight: float


class Estimate(NamedTuple):
    """All that prediction, tests, tables and reports know of a fit."""

    method: str
    """The estimator's name, for a title."""
    totals: Totals
    """The design, and what the rows showed: their count, levels and ranges."""
    layout: Layout
    """The coefficients' names, and their terms."""
    solution: _core.Solution
    """The coefficients and the residual degrees of freedom, for `layout.solved_columns`."""
    covariance: Covariance
    remarks: tuple[str, ...] = ()
    """Notes on how it came about, which its sums cannot tell."""
    instrumented: Instrumented | None = None

    @classmethod
    def restored(cls, method: str, totals: Totals, layout: Layout, numbers: Vector) -> Estimate:
        """From `_core.storage.estimates`. Its numbers and verdicts are then the same on any CPU."""
        moments, width = totals.selected(layout.solved_columns), len(layout.names)
        solution = _core.storage.restore(
            moments,
            layout.intercept,
            layout.order,
            numbers.tolist(),
            DEFAULTS.threads_for(width, width),
        )
        return cls(method, totals, layout, solution, Classical(solution))

    def __reduce__(self) -> tuple[Any, ...]:
        """For workers and copies. What users store goes through `_stored`."""
        numbers = _core.storage.estimates(self.solution)
        unbound = copy(self.covariance)
        del unbound.solution
        return _unpickled, (unbound, self[5:], *self[:3], numbers)

    @property
    def lacks_leverages(self) -> str:
        """What keeps each row's leverage from being known, or nothing."""
        if self.instrumented:
            return "two-stage least squares"
        return "more than one fixed effect" * (len(self.totals.design.bars.effects) > 1)

    def about(self) -> About:
        design, moments, layout = self.totals.design, self.totals.moments, self.layout
        ranges = moments.ranges()
        low, high = ranges[layout.response_column]
        return About(
            self.method,
            self.cautions(),
            self.remarks,
            self.covariance.is_robust,
            self.covariance.allows_correlation,
            self.totals.weighting.freq_weights is not None,
            bool(design.bars.effects),
            self.lacks_leverages,
            any(len(term.positions) > 1 for term in layout.terms),
            design.required_columns(response=False),
            frozenset(part.column for part in design.blocks.factors),
            [max(map(abs, ranges[j])) for j in layout.columns],
            high - low,
            math.exp(min(moments.log_weight_sum / moments.count, 709)),
        )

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
        elif solution.constant_response and self.totals.absorbed:
            found.append(
                f"The fixed effects leave nothing of the response {self.layout.response}, so the "
                "within R-squared and the tests are undefined."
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
                effects = "the fixed effects or " if self.totals.absorbed else ""
                cause = (
                    f"collinear with {effects}{'other' if self.layout.order else 'earlier'} columns"
                )
            by_cause.setdefault(cause, []).append(name)
        listed = "; ".join(f"{some_of(names)} ({cause})" for cause, names in by_cause.items())
        return f"Redundant columns have no estimate and were left out: {listed}."


def _unpickled(covariance: Covariance, rest: tuple[Any, ...], *parts: Any) -> Estimate:
    estimate = Estimate.restored(*parts)
    covariance.solution = estimate.solution
    return Estimate(*estimate[:4], covariance, *rest)
