"""Where a batch's rows came from: their names in messages, and their pandas index."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

Locate = Callable[[int], str]


def row_place(row: int) -> str:
    return f"row {row}"


@dataclass(eq=False, repr=False)  # each generated method costs import time
class Origin:
    """A `Locate` that also holds the pandas index and the columns that the rows came from."""

    labels: Any
    """The pandas index of their table, or None."""
    vectors: Mapping[str, Any]
    """That table's columns, as their library holds them."""
    start: int = 0
    """The first row's position in the table."""
    before: int = 0
    """The number of rows that the source has before that table."""
    place: Locate = row_place

    def __call__(self, row: int) -> str:
        row += self.start
        if is_positions(self.labels):
            return self.place(self.before + row)
        return f"row {row_name(self.labels[row], self.before + row, self.labels.is_unique)}"


def shifted(locate: Locate, first_row: int) -> Locate:
    if isinstance(locate, Origin):
        return replace(locate, start=locate.start + first_row) if first_row else locate
    return lambda row: locate(first_row + row)


def index_of(values: Iterable[Any]) -> Any:
    """The index of the first pandas Series or frame among `values`, or None."""
    if pandas := sys.modules.get("pandas"):
        for each in values:
            if isinstance(each, (pandas.Series, pandas.DataFrame)):
                return each.index
    return None


def is_positions(index: Any) -> bool:
    """Whether this is no index, or the one that pandas gives by default."""
    is_range = type(index).__name__ == "RangeIndex"
    return index is None or (is_range and (index.start, index.step) == (0, 1))


def row_name(label: Any, position: int, is_unique: bool) -> str:
    return _label_text(label) if is_unique else f"{_label_text(label)} (position {position})"


def _label_text(label: Any) -> str:
    if isinstance(label, tuple):
        return f"({', '.join(map(_label_text, label))})"
    return repr(str(label)) if isinstance(label, str) else str(label).removesuffix(" 00:00:00")


class RowIndex:
    """Gathers the index of consecutive batches. Rows without one count from the source's start."""

    def __init__(self) -> None:
        self._rows = 0
        self._runs: list[tuple[Any, int, int]] = []

    def add(self, locate: Locate, rows: int, restart: bool = False) -> None:
        if restart:
            self._rows, self._runs = 0, []
        index, start = None, self._rows
        if isinstance(locate, Origin) and locate.labels is not None:
            index, start = locate.labels, locate.start
        stop = start + rows
        if self._runs and self._runs[-1][0] is index and self._runs[-1][2] == start:
            start = self._runs.pop()[1]
        self._runs.append((index, start, stop))
        self._rows += rows

    def joined(self) -> Any:
        """None unless some rows came from pandas."""
        if all(index is None for index, _, _ in self._runs):
            return None
        first, *others = (
            sys.modules["pandas"].RangeIndex(start, stop) if index is None else index[start:stop]
            for index, start, stop in self._runs
        )
        return first.append(others) if others else first
