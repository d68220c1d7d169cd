"""A correlation matrix in colour."""

from __future__ import annotations

import numpy as np
from matplotlib.axes import Axes

from fastreg._errors import counted
from fastreg._estimators.correlation import Correlations
from fastreg._format.numbers import UNDEFINED
from fastreg._plots.look import set_title, shortened, text_style

_MOST_WRITTEN = 12
_MOST_NAMED = 30


def draw_heatmap(matrix: Correlations, ax: Axes) -> Axes:
    size = len(matrix.names)
    image = ax.imshow(matrix.r, cmap="RdBu", vmin=-1, vmax=1)
    ax.figure.colorbar(image, ax=ax, label="Pearson's r", shrink=0.85, ticks=[-1, -0.5, 0, 0.5, 1])
    set_title(ax, f"Correlations of {counted(matrix.nobs, 'observation')}")
    ticks = range(0, size, -(-size // _MOST_NAMED))
    names = [shortened(matrix.names[j], 24) for j in ticks]
    style = text_style("".join(names))
    style["size"] = "small" if size <= _MOST_WRITTEN else "x-small"
    ax.set_xticks(ticks, names, rotation=40, ha="right", rotation_mode="anchor", **style)
    ax.set_yticks(ticks, names, **style)
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    ax.grid(False)
    if size > _MOST_WRITTEN:
        return ax
    for (i, j), r in np.ndenumerate(matrix.r):
        text = UNDEFINED if np.isnan(r) else f"{r:.2f}".replace("-0.00", "0.00")
        colour = "w" if abs(r) > 0.6 else "k"
        ax.text(j, i, text, ha="center", va="center", color=colour, size=min(10, 72 / size))
    return ax
