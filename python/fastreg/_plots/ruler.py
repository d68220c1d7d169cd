"""One axis of a plot: its units, its dates and the part of it where the bulk of the points lie."""

from __future__ import annotations

import math
from typing import Any, Literal, NamedTuple

import matplotlib.dates
import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes

from fastreg._arrays import Vector
from fastreg._plots.look import GREY, shortened, text_style
from fastreg._sources.batch import Column, Numbers, Time

_dates: Any = matplotlib.dates  # it has no annotations
_DAY = 86400
_CALENDAR = (-600_000, 2_500_000)
"""Days since 1970 that Matplotlib can name, with room for margins."""
_OUTSIDE_BULK = 0.002
_FOLD = 0.12
"""The share of the bulk's length into which all that lies far beyond it is folded."""


class Quantity(NamedTuple):
    name: str
    is_date: bool = False

    @classmethod
    def of(cls, name: str, column: Column | None) -> Quantity:
        """`column` is None for values that a formula computed."""
        time = column.time if isinstance(column, Numbers) else None
        if time is Time.DURATIONS:
            return cls(f"{name} (days)")
        return cls(f"{name} (UTC)" if time is Time.ZONED else name, time is not None)


class Ruler:
    """Maps values to an axis, shifted or scaled only where Matplotlib could not resolve them.

    With `fold`, an end far beyond the bulk of the points is compressed, or "folded".
    """

    def __init__(self, quantity: Quantity, values: Vector, tails: Vector, fold: bool) -> None:
        self._label, self._is_date = shortened(quantity.name, 50), quantity.is_date
        self._origin, self._unit = 0.0, 1.0
        ends = np.array([tails.min(), tails.max()])
        bulk = np.quantile(values, [_OUTSIDE_BULK, 1 - _OUTSIDE_BULK], method="nearest")
        choose = self._choose_dates if quantity.is_date else self._choose_units
        choose(*ends.tolist())
        self._ends, bulk = self.place(ends), self.place(bulk)
        span = bulk[1] - bulk[0]
        self._is_folded = (abs(self._ends - bulk) > 4 * span) & (span > 0) & fold
        seen = self.place(np.append(values, tails))
        near = seen[(seen >= bulk[0] - 2 * span) & (seen <= bulk[1] + 2 * span)]
        edges = near.min() - span / 20, near.max() + span / 20
        self.low, self.high = np.where(self._is_folded, edges, self._ends).tolist()
        if self.low == self.high:
            half = 0.5 if self._is_date else abs(self.low) / 100 or 0.5
            self.low, self.high = self.low - half, self.high + half

    def place(self, values: Any) -> Vector:
        """Values of the data as coordinates."""
        return np.asarray((values - self._origin) / self._unit)

    def _choose_units(self, low: float, high: float) -> None:
        size = max(abs(low), abs(high))
        if 0 < high - low < 1e-11 * size:
            self._origin, size = low, high - low
            self._label += f" {'−' if low > 0 else '+'} {abs(low):.17g}"
        if size and not 1e-100 < size < 1e100:
            self._unit = 10.0 ** max(math.floor(math.log10(size)), -307)
            self._label += f" (in units of {self._unit:.0e})"

    def _choose_dates(self, low: float, high: float) -> None:
        if not _CALENDAR[0] < low <= high < _CALENDAR[1]:
            self._label, self._is_date = f"{self._label} (days)", False
        elif 0 < (high - low) * _DAY < 10:
            second = math.floor(low * _DAY)
            self._origin, self._unit, self._is_date = second / _DAY, 1 / _DAY, False
            self._label += f" (seconds after {np.datetime64(second, 's')})"
        else:
            self._origin = -float(_dates.date2num(np.datetime64(0, "D")))

    def folded(self, coordinates: Any) -> Vector:
        """Linear over the bulk, and logarithmic from there to far points."""
        return self._bent(coordinates, lambda excess, rate: np.log1p(excess) * rate)

    def _unfolded(self, positions: Any) -> Vector:
        return self._bent(positions, lambda excess, rate: np.expm1(np.minimum(excess / rate, 400)))

    def _bent(self, values: Any, bend: Any) -> Vector:
        span, bent = self.high - self.low, np.asarray(values, dtype=np.float64)
        for sign, edge, end in self._folds():
            excess = np.maximum(sign * (bent - edge) / span, 0)
            rate = _FOLD / math.log1p(abs(end - edge) / span)
            bent = np.where(excess > 0, edge + sign * span * bend(excess, rate), bent)
        return bent

    def _folds(self) -> list[tuple[int, float, float]]:
        """The direction, the edge of the bulk and the farthest point, for each folded end."""
        sides = zip((-1, 1), (self.low, self.high), self._ends.tolist(), strict=True)
        return [side for side, is_folded in zip(sides, self._is_folded, strict=True) if is_folded]

    def apply(self, ax: Axes, which: Literal["x", "y"]) -> None:
        axis, label = getattr(ax, f"{which}axis"), shortened(self._label, 120)
        axis.set_label_text(label, **text_style(label))
        if self._folds():
            self._fold(ax, which)
        elif self._is_date:
            axis.axis_date()
        if self._is_date:
            locator = _dates.AutoDateLocator(minticks=3, maxticks=8)
            axis.set_major_formatter(_dates.ConciseDateFormatter(locator))
            if self._folds():
                ticks = locator.tick_values(*_dates.num2date([self.low, self.high]))
                locator = self._ticks_in_bulk(ticks)
            axis.set_major_locator(locator)

    def _fold(self, ax: Axes, which: str) -> None:
        """Shade the folded ends, and give each one tick, at its farthest point."""
        axis, ends = getattr(ax, f"{which}axis"), [end for *_, end in self._folds()]
        getattr(ax, f"set_{which}scale")("function", functions=(self.folded, self._unfolded))
        margins = np.array([-0.03, 0.03]) * (self.high - self.low)
        limits = self._unfolded(self.folded(self._ends) + margins)
        getattr(ax, f"set_{which}lim")(*limits)
        ticks = ticker.MaxNLocator(6, steps=[1, 2, 5, 10]).tick_values(self.low, self.high)
        axis.set_major_locator(self._ticks_in_bulk(ticks))
        axis.set_ticks(ends, list(map(self._tick_label, ends)), minor=True, color=GREY)
        axis.remove_overlapping_locs = False
        shade = ax.axvspan if which == "x" else ax.axhspan
        for sign, edge, _ in self._folds():
            shade(edge, limits[int(sign > 0)], color=GREY, alpha=0.1, linewidth=0)

    def _ticks_in_bulk(self, ticks: Any) -> ticker.Locator:
        return ticker.FixedLocator([tick for tick in ticks if self.low <= tick <= self.high])

    def _tick_label(self, coordinate: float) -> str:
        if self._is_date:
            return str(np.datetime64(math.floor(coordinate + self._origin), "D").astype("M8[Y]"))
        shared = math.log10(max(abs(self.low) / (self.high - self.low), 1))  # digits of an offset
        return f"{coordinate:.{3 + math.ceil(shared)}g}".replace("-", "−")
