"""A fitted line or curve for each level of a factor."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patheffects import withStroke

from fastreg._arrays import Vector
from fastreg._cached import cached_property
from fastreg._design.levels import in_order, order_of
from fastreg._diagnostics.chunk import Chunk
from fastreg._diagnostics.view import ResidualView
from fastreg._errors import DataError
from fastreg._format.numbers import format_percent
from fastreg._format.table import Table
from fastreg._plots.line import Line
from fastreg._plots.look import PALETTE, named_legend
from fastreg._plots.picture import dots, drawable
from fastreg._plots.sample import Sample
from fastreg._sources.batch import Labels, Level
from fastreg._sources.columns import as_labels
from fastreg._sources.labels import level_text

_MOST_LEVELS = 2 * len(PALETTE)


class LinesByLevel(Line):
    """Each line spans its own level's rows, and each point goes with its own line."""

    def __init__(
        self, d: ResidualView, by: str, x: str | None, at: Mapping[str, Any] | None, alpha: float
    ) -> None:
        self._by = by
        self._spans: dict[Level, Sample] = {}
        self._samples: dict[Level, Sample] = {}
        self._order: frozenset[tuple[Level, ...]] = frozenset()
        super().__init__(d, x, at, alpha, by)
        for chunk in d.chunks():
            self._note_times(chunk)
            if isinstance(column := chunk.columns[by], Labels) and column.ordered:
                self._order |= order_of(column.levels)
            for level, rows in self._rows_by_level(chunk):
                points = drawable(chunk.values(self._x)[rows], 0.0, chunk.observations()[rows])
                self._spans.setdefault(level, Sample()).add(points)
                if len(self._spans) > _MOST_LEVELS:
                    raise DataError(
                        f"by= draws up to {_MOST_LEVELS} lines, but {by} has more levels."
                    )

    def _rows_by_level(self, chunk: Chunk) -> list[tuple[Level, Any]]:
        codes, levels, *_ = as_labels(chunk.columns[self._by])
        codes = np.where(chunk.observations() > 0, codes, -1)
        present = np.unique(codes[codes >= 0])[: _MOST_LEVELS + 1]
        return [(levels[code], codes == code) for code in present]

    @cached_property
    def _curves(self) -> dict[Level, tuple[Vector, Table]]:
        levels = in_order(self._spans, self._order)
        return {each: self._curve_along(self._spans[each], {self._by: each}) for each in levels}

    def _points_by_level(self, piece: Chunk) -> dict[Level, Vector]:
        x, counts = piece.values(self._x), piece.observations()
        found = {}
        for level, rows in self._rows_by_level(piece):
            y = self._heights(piece, self._curves[level]) if self._held else piece.observed
            found[level] = drawable(x[rows], y[rows], counts[rows])
        return found

    def points(self, piece: Chunk) -> Vector:
        return np.hstack([np.empty((3, 0)), *self._points_by_level(piece).values()])

    def add(self, piece: Chunk) -> None:
        super().add(piece)
        for level, points in () if self.is_dense else self._points_by_level(piece).items():
            self._samples.setdefault(level, Sample()).add(points)

    def draw_points(self, ax: Axes) -> None:
        if self.is_dense:
            return super().draw_points(ax)
        kept = [self._samples[level].kept for level in self._curves]
        colours = [PALETTE[i % len(PALETTE)] for i, each in enumerate(kept) for _ in each[0]]
        x, y, counts = np.hstack(kept)
        return dots(ax, self.rulers[0].place(x), self.rulers[1].place(y), counts, colours)

    def draw_guides(self, ax: Axes) -> None:
        (across, up), lines = self.rulers, []
        for i, (grid, table) in enumerate(self._curves.values()):
            x, colour = across.place(grid), PALETTE[i % len(PALETTE)]
            style = "-" if i < len(PALETTE) else "--"
            lines += ax.plot(x, up.place(table["mean"]), style, color=colour, lw=1.8, zorder=3)
            if self.is_dense:  # the shading has the first line's colour
                lines[-1].set_path_effects([withStroke(linewidth=3.6, foreground="white")])
            lower, upper = (up.place(table[f"mean_ci_{end}"]) for end in ("lower", "upper"))
            ax.fill_between(x, lower, upper, color=colour, alpha=0.2, linewidth=0)
        title = self._by + f" ({format_percent(1 - self._alpha)} bands)" * (not self._fit.absorbed)
        named_legend(ax, lines, list(map(level_text, self._curves)), title)
