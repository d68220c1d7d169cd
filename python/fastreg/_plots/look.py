"""Colours and text. They are set on the artists, not in rcParams, so they last until saving."""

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


def shortened(text: str, most: int) -> str:
    """Users' text, made printable and cut to `most` characters."""
    text = printable(text)
    return text if len(text) <= most else text[: most - 1] + "…"


def text_style(text: str) -> dict[str, Any]:
    """Properties that show `text` as it is: no TeX, and a font for each of its characters."""
    usual = font_manager.get_font(font_manager.findfont(font_manager.FontProperties()))
    lacking = {ord(each) for each in text if not usual.get_char_index(ord(each))}
    others = sorted(set(filter(None, map(_family_with, lacking))), key=_preference)
    return {"parse_math": False, "usetex": False, "family": [*rcParams["font.family"], *others]}


@lru_cache(maxsize=4096)
def _family_with(character: int) -> str | None:
    """Matplotlib falls back only on the families that it is given, and searches for none."""
    for entry in sorted(font_manager.fontManager.ttflist, key=lambda each: _preference(each.name)):
        if (entry.style, entry.weight) == ("normal", 400) and "Last" not in entry.name:
            with suppress(OSError, RuntimeError):  # the list may outlive a font
                if font_manager.get_font(entry.fname).get_char_index(character):
                    return entry.name
    return None


def _preference(family: str) -> tuple[list[bool], str]:
    return [part not in family for part in _PREFERRED_FONTS], family


def set_title(ax: Axes, title: str) -> None:
    text = shortened(title, 150)
    ax.set_title(textwrap.fill(text, 56), fontsize="medium", **text_style(text))


def footnote(ax: Axes, words: str) -> None:
    """Small print under the axis label, where it hides no point."""
    place: dict[str, Any] = {"xycoords": ax.xaxis.label, "textcoords": "offset points"}
    ax.annotate(words, (0.5, 0), (0, -3), ha="center", va="top", size="small", color=GREY, **place)


def legend(ax: Axes, place: Any) -> None:
    """A legend that lies over the bands, but under the points."""
    ax.legend(loc=place, fontsize="small", edgecolor="none", framealpha=0.7).set_zorder(1.9)
