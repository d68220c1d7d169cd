"""The coefficients that many fits share: those of the fit to all their rows."""

from __future__ import annotations

from collections.abc import Sequence

from fastreg._design.design import Design
from fastreg._design.matrix import Key, Layout
from fastreg._errors import DataError


class Coefficients:
    """The core reads the attributes. `seen` tells which of `keys` any row has."""

    def __init__(self, design: Design, keys: Sequence[Key], seen: Sequence[bool]) -> None:
        self._design, self._keys = design, keys
        layout, self._used = self._laid_out(seen)
        self.names, self.intercept = layout.names, design.intercept
        self.columns = [self._used[j] for j in layout.solved_columns if j >= 0]
        """Among `keys`, in the order of solving."""
        self.places = [j for j in layout.order or range(len(self.names)) if layout.columns[j] >= 0]
        """Where the coefficients of those columns are in `names`."""
        blocks = design.blocks.predictors.values()
        coded = {block.variables for block in blocks if any(p.has_levels for p in block.parts)}
        self.is_level = [key.variables in coded for key in keys]
        self.monomials = design.blocks.monomials(keys)

    def columns_of(self, seen: Sequence[bool]) -> list[int]:
        """The summed columns that a `Fit` of some of the rows keeps."""
        try:
            return self._laid_out(seen)[1]
        except DataError:  # one level of a factor, or not its ref: some columns will be redundant
            return self._used

    def _laid_out(self, seen: Sequence[bool]) -> tuple[Layout, list[int]]:
        used = [j for j, key in enumerate(self._keys) if seen[j] and key in self._design.blocks]
        return self._design.layout([self._keys[j] for j in used]), used
