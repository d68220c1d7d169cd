"""Pearson's correlation, from the same sums as a fit."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from fastreg._cached import cached_property
from fastreg._sources.columns import find_column
from fastreg._stats import distributions
from fastreg._stats.fit import plain
from fastreg._stats.statistics import Vector, frozen
from fastreg._stats.two_sided import TwoSided
from fastreg._totals import Totals

if TYPE_CHECKING:
    from fastreg._display.document import Summary

_STRENGTHS = ((0.8, "high"), (0.5, "moderate"), (0.3, "low"), (0.0, "negligible"))


@dataclass(frozen=True, repr=False)
class Correlation(TwoSided):
    """The correlation of two variables, with its test.

    >>> result = fr.corr([1, 2, 3, 4, 5], [2, 4, 5, 4, 5])
    >>> round(result.r, 6), result.strength, round(result.pvalue, 6)
    (0.774597, 'moderate', 0.124027)
    """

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

    def __repr__(self) -> str:
        from fastreg._display.summary import correlation_text

        return correlation_text(self)


@dataclass(frozen=True, repr=False, eq=False)
class CorrelationMatrix:
    """The correlations of several variables, on the rows that are complete in all of them.

    >>> matrix = fr.corr_matrix({"a": [1, 2, 3, 4], "b": [1, 3, 2, 4]})
    >>> matrix.names, matrix.r[0].tolist()
    (['a', 'b'], [1.0, 0.8])
    """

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

    def pair(self, first: str | int, second: str | int) -> Correlation:
        """The correlation of two of the variables, given by name or by position.

        >>> round(fr.corr_matrix({"a": [1, 2, 3, 4], "b": [1, 3, 2, 4]}).pair("a", "b").r, 6)
        0.8
        """
        i, j = (
            find_column(each, self.names, "The matrix") if isinstance(each, str) else each
            for each in (first, second)
        )
        names, r, t = (self.names[i], self.names[j]), float(self.r[i, j]), float(self.tvalues[i, j])
        return Correlation(names, r, t, self.nobs, self.nobs_dropped, self.notes)

    def summary(self) -> Summary:
        """The matrix, to print or to show in a notebook.

        >>> "0.800" in fr.corr_matrix({"a": [1, 2, 3, 4], "b": [1, 3, 2, 4]}).summary()
        True
        """
        from fastreg._display.summary import corr_matrix_summary

        return corr_matrix_summary(self)

    def to_dict(self) -> dict[str, Any]:
        """The members as plain values for strict JSON: NaN becomes None.

        >>> fr.corr_matrix({"a": [1, 2, 3, 4], "b": [1, 3, 2, 4]}).to_dict()["nobs"]
        4
        """
        members = ("names", "r", "pvalues", "nobs", "nobs_dropped", "notes")
        return {name: plain(getattr(self, name)) for name in members}

    def __repr__(self) -> str:
        return str(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()


def correlations(totals: Totals) -> CorrelationMatrix:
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
    return CorrelationMatrix(names, frozen(r), moments.count, moments.dropped, notes, unexplained)
