"""A plot of one point per row, made in two passes that several plots can share."""

from __future__ import annotations

import io
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure

from fastreg._arrays import Vector
from fastreg._cached import cached_property
from fastreg._plots.look import BLUE, DENSITY, GREY, footnote, set_title
from fastreg._plots.ruler import Quantity, Ruler
from fastreg._plots.sample import Sample

Piece = TypeVar("Piece")

MOST_DOTS = 10_000
_COLUMNS, _ROWS = 180, 130
_FEWEST_SHADED = 8
"""A cell is drawn as a dot if it and its neighbours hold fewer points than this."""


class Picture(ABC, Generic[Piece]):
    title = ""
    empty_message = "There are no complete rows to draw."

    def __init__(self) -> None:
        self.sample = Sample()

    @abstractmethod
    def points(self, piece: Piece) -> Vector:
        """The x, y and count of each point, as `drawable` returns them."""

    @abstractmethod
    def quantities(self, piece: Piece) -> tuple[Quantity, Quantity]:
        """What the x and y axes show."""

    def add(self, piece: Piece) -> None:
        """The first pass samples the points."""
        if (points := self.points(piece)).size:
            self.sample.add(points)
            self._quantities = self.quantities(piece)

    @property
    def is_dense(self) -> bool:
        return self.sample.size > MOST_DOTS

    @property
    def needs_tally(self) -> bool:
        return self.is_dense

    def tally(self, points: Vector) -> None:
        """The second pass counts them, once the axes are known."""
        self._histogram.add(points)

    def draw(self, ax: Axes) -> Axes:
        set_title(ax, self.title)
        if not self.sample.size:
            ax.text(0.5, 0.5, self.empty_message, ha="center", color=GREY, transform=ax.transAxes)
            ax.set(xticks=[], yticks=[])
            return ax
        ax.spines[["top", "right"]].set_visible(False)
        ax.grid(color=GREY, alpha=0.15, linewidth=0.6)
        ax.set_axisbelow(True)
        self.draw_points(ax)
        self.rulers[0].apply(ax, "x")
        self.rulers[1].apply(ax, "y")
        self.draw_guides(ax)
        return ax

    def png(self) -> bytes:
        """The plot as an image, drawn without pyplot and its global state."""
        figure, file = Figure((5.4, 3.9), layout="constrained"), io.BytesIO()
        self.draw(figure.add_subplot())
        figure.savefig(file, format="png", dpi=170, metadata={"Software": None})
        return file.getvalue()

    def draw_points(self, ax: Axes) -> None:
        if self.is_dense:
            self._histogram.draw(ax, self.sample.tails)
            footnote(ax, f"Density of {self.sample.size:,} rows, on a log scale")
            return
        x, y, counts = self.sample.kept
        dots(ax, self.rulers[0].place(x), self.rulers[1].place(y), counts)

    def draw_guides(self, ax: Axes) -> None:
        """Reference lines and curves, if the plot has any."""

    @cached_property
    def rulers(self) -> list[Ruler]:
        kept, tails = self.sample.kept, self.sample.tails
        return [Ruler(q, kept[j], tails[j], self.is_dense) for j, q in enumerate(self._quantities)]

    @cached_property
    def _histogram(self) -> _Histogram:
        return _Histogram(self.rulers)


class Pairs(NamedTuple):
    x: Vector
    y: Vector
    quantities: tuple[Quantity, Quantity]


class Scatter(Picture[Pairs]):
    def points(self, piece: Pairs) -> Vector:
        return drawable(piece.x, piece.y)

    def quantities(self, piece: Pairs) -> tuple[Quantity, Quantity]:
        return piece.quantities


def gather(read: Callable[[], Iterable[Piece]], pictures: Sequence[Picture[Piece]]) -> None:
    """Run the passes of all the pictures together. Each call of `read` is one pass."""
    for piece in read():
        for picture in pictures:
            picture.add(piece)
    if unfinished := [picture for picture in pictures if picture.needs_tally]:
        for piece in read():
            for picture in unfinished:
                picture.tally(picture.points(piece))


def drawable(x: Any, y: Any, counts: Any = 1.0) -> Vector:
    """The points that have both coordinates and a count above 0."""
    points = np.array(np.broadcast_arrays(x, y, counts), dtype=np.float64)
    is_drawn = np.isfinite(points[0]) & np.isfinite(points[1]) & (points[2] > 0)
    return points if is_drawn.all() else points.compress(is_drawn, axis=1)


def dots(ax: Axes, x: Vector, y: Vector, counts: Any = 1.0, colours: Any = BLUE) -> None:
    if np.ptp(counts):
        footnote(ax, "Larger dots stand for more observations")
    areas = np.maximum(counts / np.mean(counts), 0.2).clip(max=12)
    size, alpha = (30, 0.85) if len(x) <= 100 else (18, 0.6) if len(x) <= 1000 else (7, 0.45)
    ax.scatter(x, y, size * areas, colours, alpha=alpha, linewidths=0, zorder=2)


class _Histogram:
    """A 2-D histogram that keeps one point of each cell. A margin of cells covers folded ends."""

    def __init__(self, rulers: Sequence[Ruler]) -> None:
        self._rulers = rulers
        self._shape = (_COLUMNS * 3 // 2, _ROWS * 3 // 2)
        self._counts = np.zeros(self._shape[0] * self._shape[1])
        self._members = np.empty((2, len(self._counts)))

    def add(self, points: Vector) -> None:
        cells = self._cells(points)
        self._counts += np.bincount(cells, points[2], len(self._counts))
        self._members[0, cells], self._members[1, cells] = points[:2]

    def _cells(self, points: Vector) -> np.typing.NDArray[np.intp]:
        cells = np.zeros(points.shape[1], np.intp)
        for j, size in enumerate((_COLUMNS, _ROWS)):
            ruler, length = self._rulers[j], self._shape[j]
            share = (ruler.folded(ruler.place(points[j])) - ruler.low) / (ruler.high - ruler.low)
            cells *= length
            cells += (share * (size - 1e-6) + size // 4).astype(np.intp).clip(0, length - 1)
        return cells

    def draw(self, ax: Axes, tails: Vector) -> None:
        counts, (across, up) = self._counts.reshape(self._shape), self._rulers
        bulk = tuple(slice(size // 4, size // 4 + size) for size in (_COLUMNS, _ROWS))
        around = np.lib.stride_tricks.sliding_window_view(np.pad(counts, 1), (3, 3))
        shaded = np.zeros_like(counts)
        shaded[bulk] = np.where(around.sum((2, 3)) >= _FEWEST_SHADED, counts, 0)[bulk]
        mesh = ax.pcolormesh(
            np.linspace(across.low, across.high, _COLUMNS + 1),
            np.linspace(up.low, up.high, _ROWS + 1),
            np.ma.masked_equal(shaded[bulk].T, 0),
            cmap=DENSITY,
            norm=LogNorm(1, max(counts.max(), 2)),
            rasterized=True,
        )
        mesh.sticky_edges.x.clear()
        mesh.sticky_edges.y.clear()
        farthest = tails[:2, np.union1d(tails[:2].argmin(1), tails[:2].argmax(1))]
        x, y = np.hstack([self._members[:, (counts > shaded).ravel()], farthest])
        ax.scatter(across.place(x), up.place(y), 7, BLUE, linewidths=0, zorder=2)
