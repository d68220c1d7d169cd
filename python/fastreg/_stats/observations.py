"""Which rows of the input a fit counted."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from fastreg._stats.diagnostics import Chunk
    from fastreg._stats.statistics import Vector


def observations(chunk: Chunk) -> Vector:
    """How many each row stands for: 0 if the fit left it out."""
    is_used = ~np.isnan(chunk.rows["resid"])
    if chunk.weights is not None:
        is_used &= chunk.weights > 0
    return np.where(is_used, 1.0 if chunk.freq_weights is None else chunk.freq_weights, 0.0)
