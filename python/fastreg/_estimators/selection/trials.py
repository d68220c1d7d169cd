"""The effect on a model of adding or dropping columns, for many such changes at once."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastreg import _core
from fastreg._arrays import Vector

Change = tuple[Sequence[int], Sequence[int]]
"""The columns to add, and those to drop."""


class Trials(NamedTuple):
    """An entry per change. Sums of squares are shares of the response's own."""

    rank: NDArray[np.int32]
    left: Vector
    """The residual sum of squares."""
    gain: Vector
    """How far `left` fell; negative if it rose."""
    tolerance: Vector
    """1 - R-squared of the added or dropped column on the model's other columns."""
    sign: Vector
    """The sign of that column's coefficient."""

    @classmethod
    def of(cls, sweep: _core.selection.Sweep, changes: Sequence[Change]) -> Trials:
        return cls(*sweep.trials(changes))

    def correlation(self, square: Vector | float) -> Vector:
        """The signed root of the share of `square` that the column accounts for."""
        return self.sign * np.sqrt(quotient(np.abs(self.gain), square))


def quotient(top: NDArray[np.number] | float, bottom: NDArray[np.number] | float, /) -> Vector:
    """Division that gives NaN or infinity without a warning."""
    with np.errstate(all="ignore"):
        return np.asarray(np.divide(top, bottom), dtype=np.float64)
