"""Colours and text. All is set on the artists, so it holds whenever the figure is saved."""

from __future__ import annotations

import textwrap
from contextlib import suppress
from functools import lru_cache
from typing import Any

from matplotlib import font_manager, rcParams
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap

from fastreg._format.text import printable

BLUE, ORANGE, GREY = "#2b6cb0", "#d9581e", "#6b7280"
DENSITY = LinearSegmentedColormap.from_list("density", ["#c9def3", "#5b9bd5", "#0b2f5e"])
GUIDE: dict[str, Any] = {"color": ORANGE, "linewidth": 1, "linestyle": "--"}
_PREFERRED_FONTS = ("Sans CJK SC", "PingFang SC", "YaHei", "Hei", "Sans")


def literal(text: str, most: int = 70) -> tuple[str, dict[str, Any]]:
    """Users' text cut to `most` characters, and the properties that show it as it is."""
    text = printable(text)
    text = text if len(text) <= most else text[: most - 1] + "…"
    return text, plain_style(text)


def plain_style(text: str) -> dict[str, Any]:
    usual = font_manager.get_font(font_manager.findfont(font_manager.FontProperties()))
    lacking = {ord(each) for each in text if not usual.get_char_index(ord(each))}
    others = sorted(set(filter(None, map(_family_with, lacking))), key=_preference)
    return {"parse_math": False, "usetex": False, "family": [*rcParams["font.family"], *others]}


@lru_cache(maxsize=4096)
def _family_with(character: int) -> str | None:
    for entry in sorted(font_manager.fontManager.ttflist, key=lambda each: _preference(each.name)):
        if (entry.style, entry.weight) == ("normal", 400) and "Last" not in entry.name:
            with suppress(OSError, RuntimeError):  # the list may outlive a font
                if font_manager.get_font(entry.fname).get_char_index(character):
                    return entry.name
    return None


def _preference(family: str) -> tuple[list[bool], str]:
    return [part not in family for part in _PREFERRED_FONTS], family


def entitle(ax: Axes, title: str) -> None:
    text, style = literal(title, 150)
    ax.set_title(textwrap.fill(text, 56), fontsize="medium", **style)


def remark(ax: Axes, words: str) -> None:
    """Small print under the axis label, where it hides no point."""
    place: dict[str, Any] = {"xycoords": ax.xaxis.label, "textcoords": "offset points"}
    ax.annotate(words, (0.5, 0), (0, -3), ha="center", va="top", size="small", color=GREY, **place)


def legend(ax: Axes, place: Any) -> None:
    """Over bands, but under the points."""
    ax.legend(loc=place, fontsize="small", edgecolor="none", framealpha=0.7).set_zorder(1.9)


def frame(ax: Axes) -> None:
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(color=GREY, alpha=0.15, linewidth=0.6)
    ax.set_axisbelow(True)
