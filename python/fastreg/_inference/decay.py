"""Sums whose rows are being forgotten, and the covariance of their fit.

Decay is no statement of precision, so the errors are the sandwich under equal variances.
"""

from __future__ import annotations

import math
import numbers
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from fastreg import _core
from fastreg._arrays import Vector, frozen
from fastreg._design.design import Design
from fastreg._design.keys import positions
from fastreg._errors import DataError
from fastreg._inference.covariance import Covariance, Hypothesis, Wald
from fastreg._inference.estimate import Estimate
from fastreg._inference.sandwich import Packed
from fastreg._inference.statistics import effective_share
from fastreg._passes.runner import DEFAULTS
from fastreg._passes.totals import Totals

_LEAST_FACTOR = 1e-150
"""Its square is a float."""
_LEAST_MASS = 1e-120
_NOTE = (
    "Under decay, sums of squares are scaled to the effective number of rows, so that the residual "
    "mean square estimates the variance. Decay is no model of the rows' precision, so there is no "
    "likelihood, AIC, BIC or classical F."
)


class Decayed(Packed):
    """`size` is the degrees of freedom, which are not whole."""

    label = "those of decayed rows with equal variances"

    @property
    def df(self) -> int:
        return self.size

    df_resid = df

    def __init__(self, *parts: Any) -> None:
        super().__init__(*parts)
        self.notes = (*self.notes, _NOTE)
        if not self.size:
            self._packed = frozen(self._packed * math.nan)
            self._errors = frozen(self._errors * math.nan)

    def wald(self, hypotheses: Sequence[Hypothesis], by_span: bool = False) -> list[Wald]:
        tests = super().wald(hypotheses, by_span)
        return [each._replace(ss=each.ss * effective_share(self)) for each in tests]

    def stored(self) -> tuple[dict[str, Any], Vector]:
        plain, packed = super().stored()
        return plain, packed if self.size else np.zeros_like(packed)


def checked_factor(factor: float) -> float:
    if not isinstance(factor, numbers.Real) or not _LEAST_FACTOR <= float(factor) <= 1:
        raise DataError(
            f"decay takes a factor from {_LEAST_FACTOR} to 1, such as 0.99, not {factor!r}. To "
            "forget all the rows, start a new accumulator."
        )
    return float(factor)


def floored(factor: float, mass: Any) -> Any:
    """The factor for sums of this mass. Those that are nothing beside any new row decay no further,
    or their squares would underflow, and they would lose their errors."""
    least = np.where(mass > 0, _LEAST_MASS / np.maximum(mass, _LEAST_MASS), 0)
    return np.maximum(factor, least)


def scaled(totals: Totals, factor: float) -> Totals:
    return totals._replace(moments=_core.many.scaled(totals.moments, factor))


class Decay(NamedTuple):
    """What goes beside the sums under a decay w."""

    squares: Totals
    """The same sums under w²."""
    mass: float
    square_mass: float
    """The sums of w and of w² over the observations."""

    @classmethod
    def none_yet(cls, totals: Totals) -> Decay:
        return cls(totals, *[float(totals.moments.count)] * 2)

    def scaled(self, factor: float) -> Decay:
        square = factor * factor
        return Decay(scaled(self.squares, square), self.mass * factor, self.square_mass * square)

    def merged(self, other: Decay) -> Decay:
        squares = self.squares.merged(other.squares)
        return Decay(squares, self.mass + other.mass, self.square_mass + other.square_mass)

    def narrowed(self, design: Design) -> Decay:
        return self._replace(squares=self.squares.narrowed(design))


def sandwich_of(estimate: Estimate, meat: Totals, *factors: float) -> Any:
    """`_core.many.sandwich`, for a meat that has at least the estimate's columns."""
    keys, columns = estimate.totals.keys, estimate.layout.solved_columns
    wanted = positions((keys[j] if j >= 0 else None for j in columns), meat.keys)
    threads = DEFAULTS.threads_for(len(wanted), len(wanted))
    mass, square_mass, scale = factors
    products = meat.moments.select(wanted)
    return _core.many.sandwich(estimate.solution, products, mass, square_mass, scale, threads)


def with_decay(estimate: Estimate, decay: Decay) -> Estimate:
    """The weights are scaled so that the residual variance is s², which all intervals then use."""
    _, errors, deviation, df = sandwich_of(estimate, *decay, 1)
    if df and (classical := estimate.solution.goodness.resid_sd):
        factor = min((deviation / classical) ** 2, 1 / _LEAST_FACTOR)
        with suppress(ValueError):  # sums that overflow, as those of an altered file may
            estimate, decay = _rescaled(estimate, factor, errors), decay.scaled(factor)
    packed = sandwich_of(estimate, *decay, 1)[0]
    remark = (
        "The rows that have not decayed are too few to leave any degrees of freedom, so standard "
        "errors and tests are undefined."
    )
    covariance: Covariance = Decayed(estimate.solution, "decay", packed, df, [remark] * (not df))
    return estimate._replace(covariance=covariance)


def _rescaled(estimate: Estimate, factor: float, errors: Vector) -> Estimate:
    """The solution gets these errors too: beside classical ones, they could pass for rounding."""
    totals, layout = scaled(estimate.totals, factor), estimate.layout
    solution = totals.selected(layout.solved_columns).solve(layout.intercept, 1, layout.order)
    numbers = np.array(_core.storage.estimates(solution))
    own = numbers[-len(errors) :]
    np.copyto(own, errors, where=(own > 0) & (errors > 0))
    return Estimate.restored(estimate.method, totals, layout, numbers)
