"""Colours and text. They are set on the artists, not in rcParams, so they last until saving."""

from __future__ import annotations

import textwrap
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any

from matplotlib import font_manager, rcParams
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.colors import LinearSegmentedColormap

from fastreg._format.text import printable

BLUE, ORANGE, GREY = "#2b6cb0", "#d9581e", "#6b7280"
PALETTE = (
    BLUE,
    ORANGE,
    "#2f9e6e",
    "#8e5ab5",
    "#c99700",
    "#1fa3bd",
    "#d1498c",
    "#7a5c3e",
    GREY,
    "#111827",
)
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


def named_legend(ax: Axes, handles: Sequence[Any], names: Sequence[str], title: str = "") -> None:
    """Beside the axes. Matplotlib would read users' text as markup, or leave some of it out."""
    box = ax.legend(
        handles, ["."] * len(names), loc="upper left", bbox_to_anchor=(1, 1), frameon=False
    )
    box.set_title(title)
    for text, name in zip([box.get_title(), *box.get_texts()], [title, *names], strict=True):
        text.set(text=shortened(name, 50), size="small", **text_style(name))


def set_ticks(axis: Axis, places: Any, names: Sequence[str]) -> None:
    texts = [shortened(name, 50) for name in names]
    axis.set_ticks(places, texts, **text_style("".join(texts)))


def label_axis(axis: Axis, name: str) -> None:
    axis.set_label_text(shortened(name, 50), **text_style(name))
