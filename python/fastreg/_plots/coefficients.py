"""Estimates with their intervals: a row for each coefficient, or the course of an event study."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from fastreg._arrays import Vector
from fastreg._diagnostics.fit_view import FitView
from fastreg._format.numbers import format_percent
from fastreg._inference.course import Course
from fastreg._plots.look import GREY, PALETTE, label_axis, named_legend, set_ticks
from fastreg._sources.batch import Level
from fastreg._sources.labels import level_text

_MOST_TICKS, _AXIS_CHARACTERS = 36, 60


def draw_coefficients(
    ax: Axes,
    fits: Sequence[FitView],
    heads: Sequence[str],
    shown: Mapping[str, Mapping[int, int]],
    labels: Mapping[str, str],
    course: Course | None,
) -> Axes:
    """`shown` has each coefficient's position in the fits that have it."""
    rows: Sequence[Mapping[int, int]]
    if course:
        at = _level_axis(ax, course.levels)
        label_axis(ax.xaxis, labels.get(course.column, course.column))
        rows = course.places
    else:
        at, rows = np.arange(len(shown), dtype=float), list(shown.values())
        set_ticks(ax.yaxis, at, [labels.get(name, name) for name in shown])
        ax.set_ylim(len(at) - 0.5, -0.5)
    gap = np.diff(np.sort(at)).min() if len(at) > 1 else 1
    shifts = (np.arange(len(fits)) - (len(fits) - 1) / 2) * gap * min(0.2, 0.7 / len(fits))
    handles = []
    for i, fit in enumerate(fits):
        has = [k for k, places in enumerate(rows) if i in places]
        colour, table = PALETTE[i % len(PALETTE)], fit.coefficients
        found = (table[n][[rows[k][i] for k in has]] for n in ("estimate", "ci_lower", "ci_upper"))
        handles.append(_intervals(ax, at[has] + shifts[i], list(found), bool(course), colour))
        if course and (bases := [k for k, base in enumerate(course.bases) if i in base]):
            ax.plot(at[bases] + shifts[i], [0] * len(bases), "o", color=colour, mfc="white", ms=5)
    (ax.axhline if course else ax.axvline)(0, color=GREY, linewidth=1, zorder=1)
    words = f"Estimate, with its {format_percent(1 - fits[0].alpha)} interval"
    label_axis(ax.yaxis if course else ax.xaxis, words)
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(axis="y" if course else "x", color=GREY, alpha=0.15, linewidth=0.6)
    if len(fits) > 1:
        named_legend(ax, handles, heads)
    return ax


def _level_axis(ax: Axes, levels: Sequence[Level]) -> Vector:
    """Where each level lies. Numbers keep their distances, and need not all have a tick."""
    texts = list(map(level_text, levels))
    is_text = any(isinstance(level, str) for level in levels)
    at = np.arange(len(levels), dtype=float) if is_text else np.array(levels, float)
    crowding = len(texts) * (max(map(len, texts)) + 1) / _AXIS_CHARACTERS
    step = math.ceil(len(texts) / _MOST_TICKS if is_text else crowding)
    set_ticks(ax.xaxis, at[::step], texts[::step])
    if is_text and crowding > 1:
        ax.tick_params("x", labelrotation=90)
    return at


def _intervals(ax: Axes, at: Vector, figures: Sequence[Vector], upright: bool, colour: str) -> Any:
    style: dict[str, Any] = {"fmt": "o", "color": colour, "markersize": 5, "elinewidth": 1.5}
    value, lower, upper = figures
    reach = [value - lower, upper - value]
    if upright:
        return ax.errorbar(at, value, yerr=reach, **style)
    return ax.errorbar(value, at, xerr=reach, **style)
