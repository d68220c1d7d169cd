"""The coefficients that many fits share, and which of them each one has."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress

from fastreg._design.design import Design
from fastreg._design.matrix import Key, Layout
from fastreg._errors import DataError


class Coefficients:
    """Those of the fit to all the rows. `seen` tells which of `keys` any row has."""

    def __init__(self, design: Design, keys: Sequence[Key], seen: Sequence[bool]) -> None:
        self._design, self._keys = design, keys
        self._overall, self._used = self._laid_out(seen)
        self.names, self.intercept = self._overall.names, design.intercept
        self._places = {
            self._used[column]: place
            for place, column in enumerate(self._overall.columns)
            if column >= 0
        }

    def arrange(self, seen: Sequence[bool]) -> tuple[list[int], list[int]]:
        """For some of the rows: the columns to solve, and each coefficient's place in `names`."""
        layout, used = self._laid_out_for_part(seen)
        columns = [used[j] for j in layout.columns if j >= 0 and seen[used[j]]]
        return (
            [0, *columns[self.intercept :], used[layout.response_column]],
            [self._places[column] for column in columns],
        )

    def columns_of(self, seen: Sequence[bool]) -> list[int]:
        """The summed columns that a `Fit` of some of the rows keeps."""
        return self._laid_out_for_part(seen)[1]

    def _laid_out(self, seen: Sequence[bool]) -> tuple[Layout, list[int]]:
        used = [j for j, found in enumerate(seen) if found]
        return self._design.layout([self._keys[j] for j in used]), used

    def _laid_out_for_part(self, seen: Sequence[bool]) -> tuple[Layout, list[int]]:
        # `ols` refuses rows with one level of a factor, or without its named base. Here they keep
        # the overall coding, in which some columns are then redundant.
        with suppress(DataError):
            return self._laid_out(seen)
        return self._overall, self._used
