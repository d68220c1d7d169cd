"""Pearson's correlation, from the same sums as a fit."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from fastreg._arrays import Vector, frozen
from fastreg._cached import cached_property
from fastreg._inference import distributions
from fastreg._inference.hypotheses import TwoSided
from fastreg._passes.totals import Totals

_STRENGTHS = ((0.8, "high"), (0.5, "moderate"), (0.3, "low"), (0.0, "negligible"))


@dataclass(frozen=True, repr=False)
class CorrelationTest(TwoSided):
    names: tuple[str, str]
    r: float
    tvalue: float
    nobs: int
    nobs_dropped: int
    notes: list[str]

    @property
    def df(self) -> int:
        """The degrees of freedom of the test, n - 2."""
        return max(self.nobs - 2, 0)

    @property
    def strength(self) -> str:
        """High from |r| 0.8, moderate from 0.5, low from 0.3, else negligible (or undefined)."""
        return next((word for least, word in _STRENGTHS if abs(self.r) >= least), "undefined")

    def conf_int(self, alpha: float = 0.05) -> tuple[float, float]:
        """The limits by Fisher's z, which need four observations.

        >>> np.round(fr.corr([1, 2, 3, 4, 5], [2, 4, 5, 4, 5]).conf_int(), 2)
        array([-0.34,  0.98])
        """
        quantile = -float(distributions.special().ndtri(distributions.checked_alpha(alpha) / 2))
        if self.nobs < 4:
            return math.nan, math.nan
        z, margin = (
            math.asinh(self.tvalue / math.sqrt(self.df)),
            quantile / math.sqrt(self.nobs - 3),
        )
        return math.tanh(z - margin), math.tanh(z + margin)


@dataclass(frozen=True, repr=False, eq=False)
class Correlations:
    names: list[str]
    r: Vector
    nobs: int
    nobs_dropped: int
    notes: list[str]
    _unexplained: Vector

    @cached_property
    def tvalues(self) -> Vector:
        """Signed, on n - 2 degrees of freedom."""
        df = self.nobs - 2 if self.nobs > 2 else math.nan
        with np.errstate(divide="ignore"):
            return frozen(self.r * np.sqrt(df / self._unexplained))

    @cached_property
    def pvalues(self) -> Vector:
        """Two-sided, for the hypothesis of no correlation."""
        return frozen(distributions.t_pvalues(self.tvalues, float(self.nobs - 2)))


Result = TypeVar("Result", bound=Correlations)


def correlations(totals: Totals, kind: type[Result]) -> Result:
    """Of the model's columns, then its response."""
    layout = totals.design.layout(totals.keys)
    names = [*layout.names[layout.intercept :], layout.response]
    moments = totals.arranged(layout)
    r, unexplained = moments.correlations()
    notes = []
    if constant := [name for name, own in zip(names, r.diagonal(), strict=True) if np.isnan(own)]:
        notes.append(f"A constant column has no correlation: {', '.join(constant)}.")
    if moments.count < 3:
        notes.append("With fewer than three observations, r cannot be tested.")
    return kind(names, frozen(r), moments.count, moments.dropped, notes, unexplained)
