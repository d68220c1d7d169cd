"""Coefficients and cross-validated error against the penalty."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fastreg._arrays import Vector
from fastreg._estimators.penalties.path import Curves, Path
from fastreg._format.numbers import format_number
from fastreg._plots.look import BLUE, GREY, ORANGE, PALETTE, legend, named_legend, set_title

_COLOURS = [colour for colour in PALETTE if colour != GREY]


def draw_path(figure: Figure, curves: Curves) -> Figure:
    title, path, penalty, names, effects = curves
    heights = [3, 2] if path.folds else [1]
    axes = figure.subplots(len(heights), sharex=True, squeeze=False, height_ratios=heights)[:, 0]
    shown = _moving(effects)
    penalties = path.penalties[shown]
    _coefficients(axes[0], penalties, names, effects[shown])
    set_title(axes[0], title)
    for ax in axes:
        ax.spines[["top", "right"]].set_visible(False)
        if penalties[-1] <= penalty <= penalties[0]:
            ax.axvline(penalty, color=GREY, linewidth=1, linestyle="--", label="This fit")
    if path.folds:
        _errors(axes[1], path, shown)
    if penalties[-1] > 0:
        axes[-1].set_xscale("log")
    elif len(penalties) > 1:
        axes[-1].set_xscale("symlog", linthresh=penalties[-2])
    axes[-1].invert_xaxis()
    axes[-1].set_xlabel("Penalty")
    return figure


def _moving(effects: Vector) -> slice:
    """An extended grid can end in many steps over which no slope visibly moves."""
    least = 1e-3 * np.abs(effects).max(initial=0)
    early, late = (np.abs(effects - effects[end]).max(axis=1, initial=0) > least for end in (0, -1))
    return slice(max(int(early.argmax()) - 5, 0), len(late) - int(late[::-1].argmax()) + 5)


def _coefficients(ax: Axes, penalties: Vector, names: Sequence[str], effects: Vector) -> None:
    sizes = np.abs(effects).sum(axis=0)
    order = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
    named, others = order[: len(_COLOURS)], order[len(_COLOURS) :]
    ax.axhline(0, color=GREY, linewidth=0.6)
    faint = ax.plot(penalties, effects[:, others], color=GREY, alpha=0.35, linewidth=0.8)
    lines = [
        ax.plot(penalties, effects[:, j], color=colour, linewidth=1.6)[0]
        for j, colour in zip(named, _COLOURS, strict=False)
    ]
    if lines:
        rest = [f"{len(others):,} more"] if faint else []
        named_legend(ax, lines + faint[:1], [names[j] for j in named] + rest)
    ax.set_ylabel("Slope per standard deviation")


def _errors(ax: Axes, path: Path, shown: slice) -> None:
    penalties, mse, se = path.penalties[shown], path.mse[shown], path.se[shown]
    band = mse - se, mse + se
    ax.fill_between(penalties, *band, color=BLUE, alpha=0.15, lw=0, label="± 1 standard error")
    ax.plot(penalties, mse, color=BLUE, linewidth=1.6)
    for rule, penalty, fill in (("min", path.penalty_min, ORANGE), ("1se", path.penalty_1se, "w")):
        at = np.abs(penalties - np.clip(penalty, penalties[-1], penalties[0])).argmin()
        marker = "o" if penalties[at] == penalty else ">" if penalties[at] > penalty else "<"
        label = f"{rule}: {format_number(penalty, 3)}"
        ax.plot(penalties[at], mse[at], marker, color=ORANGE, markerfacecolor=fill, label=label)
    ax.set_ylabel("Cross-validated MSE")
    legend(ax, "best")
