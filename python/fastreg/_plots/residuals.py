"""The plots of a residual analysis."""

from __future__ import annotations

from abc import abstractmethod
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from fastreg._arrays import Vector
from fastreg._cached import cached_property
from fastreg._diagnostics.chunk import Chunk
from fastreg._diagnostics.view import ResidualView
from fastreg._errors import DataError, counted
from fastreg._inference import distributions
from fastreg._plots.look import (
    GREY,
    GUIDE,
    ORANGE,
    footnote,
    legend,
    set_title,
    shortened,
    text_style,
)
from fastreg._plots.picture import MOST_DOTS, Picture, dots, drawable
from fastreg._plots.ruler import Quantity, Ruler

_KINDS = {
    "resid": "Residual",
    "standardized": "Standardised residual, {e} / s",
    "rstandard": "Leverage-adjusted residual, {e} / (s √(1 − h))",
    "rstudent": "Studentised residual, {e} / (s₍ᵢ₎ √(1 − h))",
}
_NAMED_ROWS = 3
_MOST_QUANTILES = 2000


class ResidualPicture(Picture[Chunk]):
    """One kind of residual, against the `x_values` of a subclass."""

    x_label = ""

    def __init__(self, d: ResidualView, kind: str) -> None:
        super().__init__()
        if kind not in _KINDS:
            raise DataError(f"kind must be one of {', '.join(map(repr, _KINDS))}, not {kind!r}.")
        if kind in ("rstandard", "rstudent") and d.fit.lacks_leverages:
            raise DataError(
                f"This plot needs each row's leverage, which {d.fit.lacks_leverages} does not "
                'give. Plot the residuals with kind="standardized".'
            )
        self._d, self._kind = d, kind
        self._residual = Quantity(_KINDS[kind].format(e="e √w" if d.fit.weighted else "e"))
        self._is_perfect = not d.fit.resid_sd > 0
        self._first_undrawn: int | None = None
        self.empty_message = "There are too few rows for these residuals."
        if self._is_perfect:
            self.empty_message = "A perfect fit leaves no residuals."

    @abstractmethod
    def x_values(self, chunk: Chunk) -> Any: ...

    def points(self, piece: Chunk) -> Vector:
        y, counts = piece.rows[self._kind], piece.observations() * (not self._is_perfect)
        if self._first_undrawn is None and (lost := ~np.isfinite(y) & (counts > 0)).any():
            self._first_undrawn = piece.start + int(lost.argmax())
        return drawable(self.x_values(piece), y, counts)

    def quantities(self, piece: Chunk) -> tuple[Quantity, Quantity]:
        return Quantity(self.x_label), self._residual

    def draw(self, ax: Axes) -> Axes:
        super().draw(ax)
        if self._first_undrawn is not None:
            first = self._d.row_name(self._first_undrawn)
            note = f"rows with no finite value, such as {first}, are left out"
            set_title(ax, f"{self.title} ({note})")
        return ax

    def draw_guides(self, ax: Axes) -> None:
        ax.axhline(float(self.rulers[1].place(0)), color=GREY, linewidth=1)
        for level in () if self._kind == "resid" else (-2, 2):
            ax.axhline(level, **GUIDE)


class Residuals(ResidualPicture):
    """Against a predictor, or else the fitted value."""

    def __init__(self, d: ResidualView, kind: str, x: str | None = None) -> None:
        super().__init__(d, kind)
        if not isinstance(x, str | None):
            raise DataError('x must name a column of the model, such as x="x1".')
        self._x, self.title = x, f"Residuals against {'the fit' if x is None else x}"

    def x_values(self, chunk: Chunk) -> Any:
        return chunk.rows["fitted"] if self._x is None else chunk.values(self._x)

    def quantities(self, piece: Chunk) -> tuple[Quantity, Quantity]:
        name = self._x or self._d.fit.response
        label = self._x or f"Fitted {name}"
        return Quantity.of(label, piece.columns.get(name)), self._residual


class InOrder(ResidualPicture):
    title = "Residuals in row order"
    x_label = "Row"

    def x_values(self, chunk: Chunk) -> Any:
        return chunk.start + np.arange(len(chunk.rows))


class Influence(ResidualPicture):
    title = "Influence"
    x_label = "Leverage, h"

    def __init__(self, d: ResidualView) -> None:
        super().__init__(d, "rstandard")

    def x_values(self, chunk: Chunk) -> Any:
        return chunk.rows["leverage"]

    def draw_guides(self, ax: Axes) -> None:
        ax.axhline(0, color=GREY, linewidth=1)
        top = self._d.influential(_NAMED_ROWS)
        leverages = self.rulers[0].place(top["leverage"])
        middle = np.mean(ax.get_xlim())
        for row, h, r in zip(top["row"], leverages, top["rstandard"], strict=True):
            if np.isfinite(r):
                shift, side = (4, "left") if h < middle else (-4, "right")
                name = shortened(self._d.row_name(row), 30)
                style = text_style(name)
                style.update(ha=side, va="center", size="small")
                ax.annotate(name, (h, r), (shift, 0), textcoords="offset points", **style)
        self._draw_contours(ax)
        if not self.is_dense and not self._d.fit.about.has_counts:
            footnote(ax, f"Numbered: the {counted(len(top), 'row')} of largest Cook's distance")

    def _draw_contours(self, ax: Axes) -> None:
        """Cook's distance is r² h / (rank (1 - h)). Only the contours in view are drawn."""
        fit, limits = self._d.fit, {"xlim": ax.get_xlim(), "ylim": ax.get_ylim()}
        largest = min(1.1 * self.sample.tails[0].max(), 1)
        if not largest > 0:
            return
        h = np.geomspace(largest / 1e4, largest, 300)
        for distance, style in ((0.5, ":"), (1, "--")):
            r = np.sqrt(distance * (fit.nobs - fit.df_resid) * (1 - h) / h)
            if r[-1] < np.abs(limits["ylim"]).max():
                x, y = np.r_[h, np.nan, h], np.r_[r, np.nan, -r]
                label = f"Cook's distance {distance}"
                ax.plot(self.rulers[0].place(x), y, style, color=ORANGE, linewidth=1, label=label)
                legend(ax, "best")
        ax.set(**limits)


class Quantiles(ResidualPicture):
    """The second pass finds the exact ranks of the tails and of a spread of values between."""

    title = "Normal Q–Q"
    x_label = "Normal quantile"
    _ranks: Any = 0
    """For each of `_marks`, how many observations lie below it, and how many at or below."""

    def x_values(self, chunk: Chunk) -> Any:
        return 0.0  # the quantiles are known only after the second pass

    @property
    def needs_tally(self) -> bool:
        return self.sample.size > 0

    @cached_property
    def _marks(self) -> Vector:
        return self.sample.spread(1, _MOST_QUANTILES if self.is_dense else MOST_DOTS + 1)

    def tally(self, points: Vector) -> None:
        _, values, counts = points
        is_plain = (counts == 1).all()
        ranked = np.sort(values)
        passed = np.append(0, np.cumsum(counts if is_plain else counts[np.argsort(values)]))
        places = [ranked.searchsorted(self._marks), ranked.searchsorted(self._marks, "right")]
        self._ranks += passed[np.array(places)]

    @cached_property
    def _curve(self) -> tuple[Vector, Vector]:
        """Normal quantiles, at the plotting positions of R's `ppoints`, and the residuals."""
        below, up_to = self._ranks
        n = up_to[-1]
        if n <= MOST_DOTS:
            ranks, values = np.arange(n) + 1, np.repeat(self._marks, (up_to - below).astype(int))
        else:
            ranks, first = np.unique(np.append(below + 1, up_to), return_index=True)
            values = np.tile(self._marks, 2)[first]
        offset = 3 / 8 if n <= 10 else 1 / 2
        return distributions.special().ndtri((ranks - offset) / (n + 1 - 2 * offset)), values

    @cached_property
    def rulers(self) -> list[Ruler]:
        (across, up), normal = self._quantities, self._curve[0]
        kept, tails = self.sample.kept[1], self.sample.tails[1]
        return [Ruler(across, normal, normal, False), Ruler(up, kept, tails, self.is_dense)]

    def draw_points(self, ax: Axes) -> None:
        dots(ax, self._curve[0], self.rulers[1].place(self._curve[1]))
        if self.is_dense:
            footnote(ax, f"The tails and a spread of quantiles of {self.sample.size:,} rows")

    def draw_guides(self, ax: Axes) -> None:
        """The line through the quartiles."""
        normal, values = self._curve
        quartiles = distributions.special().ndtri([0.25, 0.75])
        lower, upper = np.interp(quartiles, normal, self.rulers[1].place(values))
        x = np.linspace(normal[0], normal[-1], 50)
        ax.plot(x, lower + (x - quartiles[0]) * (upper - lower) / np.ptp(quartiles), **GUIDE)


def panel(d: ResidualView) -> list[Picture[Chunk]]:
    kind = "standardized"
    pictures: list[Picture[Chunk]] = [Residuals(d, "resid"), InOrder(d, kind), Quantiles(d, kind)]
    return pictures if d.fit.lacks_leverages else [*pictures, Influence(d)]
