"""The sums that a textbook works with."""

from __future__ import annotations

from dataclasses import dataclass

from fastreg._arrays import Vector, frozen
from fastreg._passes.totals import Totals


@dataclass(frozen=True, eq=False)
class Sums:
    """Weighted sums over the rows, rounded to float64. For p predictors, x parts have length p.

    >>> sums = fr.Accumulator().update([1, 2, 3, 4, 5], [2, 4, 5, 4, 5]).sums
    >>> sums.n, sums.sum_xy, sums.lxy / sums.lxx[0]
    (5, array([66.]), array([0.6]))
    """

    names: list[str]
    n: int
    sum_weights: float
    sum_x: Vector
    sum_y: float
    sum_xy: Vector
    sum_xx: Vector
    """Of shape (p, p), like `lxx`."""
    sum_yy: float
    lxx: Vector
    """Sums of products about the means, like `lxy` and `lyy`."""
    lxy: Vector
    lyy: float


def textbook_sums(totals: Totals) -> Sums:
    layout = totals.design.layout(totals.keys)
    moments = totals.arranged(layout)
    raw, centred = (frozen(moments.cross_products(about_means)) for about_means in (False, True))
    x = slice(1, -1)
    return Sums(
        names=list(layout.names[layout.intercept :]),
        n=moments.count,
        sum_weights=float(raw[0, 0]),
        sum_x=raw[0, x],
        sum_y=float(raw[0, -1]),
        sum_xy=raw[-1, x],
        sum_xx=raw[x, x],
        sum_yy=float(raw[-1, -1]),
        lxx=centred[x, x],
        lxy=centred[-1, x],
        lyy=float(centred[-1, -1]),
    )
