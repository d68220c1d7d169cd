"""What reports and plots get of a residual analysis."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from fastreg._diagnostics.chunk import Chunk
from fastreg._diagnostics.fit_view import FitView
from fastreg._format.table import Table
from fastreg._sources.origin import is_positions, row_name


class ResidualView(NamedTuple):
    fit: FitView
    chunks: Callable[[], Iterator[Chunk]]
    influential: Callable[[int], Table]
    predict_interval: Callable[[Any, float, float], Table]
    """Takes new rows, alpha and a weight."""
    length: int
    """The number of input rows, dropped ones included."""
    index: Any
    """Their pandas index, or None."""
    engine: str | None

    def row_name(self, position: int) -> str:
        """A row's index label, or else its position."""
        if is_positions(self.index):
            return str(position)
        return row_name(self.index[position], position, self.index.is_unique)
