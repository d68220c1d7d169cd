"""Consecutive rows, with their residuals and their inputs."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from fastreg._arrays import Vector
from fastreg._design.matrix import as_floats
from fastreg._format.table import Table
from fastreg._sources.batch import Column
from fastreg._sources.columns import require_numbers, unknown_column


class Chunk(NamedTuple):
    """Consecutive rows of the input, with their part of `Diagnostics.rows`."""

    start: int
    rows: Table
    observed: Vector
    """The response, as the formula transforms it."""
    weights: Vector | None
    freq_weights: Vector | None
    columns: Mapping[str, Column]
    """Those of the input that the model uses."""

    def observations(self) -> Vector:
        """How many each row stands for: 0 if the fit left it out.

        >>> data = {"x": [1, 2, 3, None], "y": [2, 4, 5, 4], "n": [1, 3, 1, 1]}
        >>> next(fr.ols("y ~ x", data, freq_weights="n").diagnose(data).chunks()).observations()
        array([1., 3., 1., 0.])
        """
        is_used = ~np.isnan(self.rows["resid"])
        if self.weights is not None:
            is_used &= self.weights > 0
        return np.where(is_used, 1.0 if self.freq_weights is None else self.freq_weights, 0.0)

    def values(self, name: str) -> Vector:
        """A numeric column of the input, with NaN for a missing value and dates as days.

        >>> x, y = [1, 2, 3, 4, 5], [2, 4, 5, 4, 5]
        >>> next(fr.ols(x, y).diagnose(x, y).chunks()).values("x1")
        array([1., 2., 3., 4., 5.])
        """
        if name not in self.columns:
            raise unknown_column(name, self.columns, "The model")
        return as_floats(require_numbers(self.columns[name], f"Column {name!r}"))
