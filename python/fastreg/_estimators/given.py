"""An estimate from bare slopes, for estimators whose answer is no least-squares solution."""

from __future__ import annotations

from typing import Any

from fastreg import _core
from fastreg._arrays import Vector
from fastreg._design.keys import Layout
from fastreg._inference.covariance import Classical
from fastreg._inference.estimate import Estimate
from fastreg._passes.totals import Totals


class GivenEstimate(Estimate):
    """It predicts as any other does, but its standard errors are NaN."""

    @property
    def slopes(self) -> Vector:
        return _core.penalties.slopes_of(self.solution)

    def __reduce__(self) -> tuple[Any, ...]:
        return estimate_with, (*self[:3], self.slopes)


def estimate_with(method: str, totals: Totals, layout: Layout, slopes: Vector) -> GivenEstimate:
    """`slopes` has a row of high parts and one of low parts, for `layout.solved_columns` less its
    ends. Any intercept is the one that makes the mean residual 0."""
    moments = totals.moments.select(layout.solved_columns)
    solution = _core.penalties.with_slopes(moments, layout.intercept, slopes, layout.order)
    return GivenEstimate(method, totals, layout, solution, Classical(solution))
