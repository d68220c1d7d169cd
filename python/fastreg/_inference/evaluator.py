"""An estimate matched with the columns of further rows, for the passes after a fit."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from fastreg import _core
from fastreg._arrays import Vector
from fastreg._cached import cached_property
from fastreg._design.dropped import cells_in
from fastreg._design.keys import Key, positions
from fastreg._design.levels import Spellings
from fastreg._design.matrix import Matrix
from fastreg._errors import DataError
from fastreg._inference.covariance import Classical
from fastreg._inference.estimate import Estimate
from fastreg._passes.by_level import BatchLevels
from fastreg._passes.runner import PassOptions, Reducer, State


class ModelEvaluator:
    """It pickles without the covariance, which no pass on an engine needs."""

    def __init__(
        self,
        estimate: Estimate,
        options: PassOptions,
        stages: Sequence[ModelEvaluator] = (),
        unseen: str = "raise",
    ) -> None:
        """With first `stages`, the core sees the endogenous columns as those fit them."""
        if not isinstance(unseen, str) or unseen not in ("raise", "nan"):
            raise DataError(f'unseen must be "raise" or "nan", not {unseen!r}.')
        self.is_lenient = unseen == "nan"
        """Whether a level that the fit never saw counts as missing."""
        self.estimate, self.solution, self.options = estimate, estimate.solution, options
        self._stages, self._absorbed = stages, estimate.totals.absorbed
        keys = estimate.totals.keys
        self.keys = [keys[j] if j >= 0 else None for j in estimate.layout.solved_columns]
        """Of the solution's columns; None for a combination of levels that never occurred."""
        self._known = frozenset(keys)
        self._last_sources: tuple[tuple[Key, ...], list[int]] = (), []

    def __reduce__(self) -> tuple[Any, ...]:
        return ModelEvaluator, (
            self.estimate._replace(covariance=Classical(self.solution)),
            self.options,
            self._stages,
            "nan" if self.is_lenient else "raise",
        )

    @cached_property
    def inverse(self) -> Vector:
        """The inverse of the cross-products."""
        return _core.rows.inverse_products(self.solution, self.threads())

    def threads(self, matrix: Matrix | None = None) -> int:
        """For work on these rows, or else on the solution."""
        width = len(self.keys)
        return self.options.threads_for(width if matrix is None else matrix.rows, width)

    def sources(self, matrix: Matrix) -> list[int]:
        """The matrix's column for each of the solution's, or -1."""
        keys, sources = self._last_sources
        if keys != matrix.keys:
            self._last_sources = _, sources = matrix.keys, positions(self.keys, matrix.keys)
        return sources

    def levels(self, matrix: Matrix) -> BatchLevels:
        """Of the fixed effects, if there are any."""
        return (
            self._absorbed.find(matrix, self.is_lenient) if self._absorbed else BatchLevels((), ())
        )

    @contextmanager
    def over(
        self, matrix: Matrix, levels: BatchLevels | None = None
    ) -> Iterator[_core.rows.ModelRows]:
        """The matrix as the core takes it."""
        if self._absorbed:
            levels = levels or self.levels(matrix)
            matrix = levels.complete_rows(matrix)
        first_cell = matrix.dense_width
        if not self._known.issuperset(matrix.keys[first_cell:]):
            matrix = matrix._replace(keys=self._spellings.as_fitted(matrix.keys))
        cells = enumerate(matrix.keys[first_cell:], first_cell)
        blocks = self.estimate.totals.design.blocks  # which lack those of any instruments
        unseen = [j for j, key in cells if key not in self._known and key in blocks]
        if excused := list(filter(partial(self._is_excused, matrix), unseen)):
            matrix = _without_cells(matrix, excused)
        try:
            yield self._held(matrix, unseen, levels)
        except _core.BadValue as bad:
            problem, column, row = bad.args
            if problem != "unseen":
                raise
            design, keys = self.estimate.totals[:2]
            raise DataError(
                f"{design.unseen(matrix.keys[column], keys)} See {matrix.locate(row)}. "
                'To predict NaN there, pass unseen="nan".'
            ) from None

    def _is_excused(self, matrix: Matrix, column: int) -> bool:
        """Whether this cell, which has no estimate, gives NaN and no refusal."""
        if self.is_lenient or not self.estimate.totals.dropped_cells:
            return self.is_lenient
        dropped, spellings = self._dropped
        cells = cells_in(self.estimate.totals.design.blocks, [matrix.keys[column]])
        return not dropped.isdisjoint(spellings.as_fitted(list(cells)))

    @cached_property
    def _dropped(self) -> tuple[frozenset[Key], Spellings]:
        totals = self.estimate.totals
        fitted = frozenset(cells_in(totals.design.blocks, totals.keys))
        return totals.dropped_cells - fitted, Spellings(totals.dropped_cells | fitted)

    def _held(
        self, matrix: Matrix, unseen: list[int], levels: BatchLevels | None
    ) -> _core.rows.ModelRows:
        absorption = None
        if self._absorbed and levels:
            absorption = self._absorbed.table, self.effect_columns, levels.codes
        stages = [
            (self.keys.index(each.keys[-1]), each._held(matrix, unseen, levels))
            for each in self._stages
        ]
        sources = self.sources(matrix)
        return _core.rows.ModelRows(self.solution, matrix, sources, unseen, absorption, stages)

    @cached_property
    def effect_columns(self) -> list[int]:
        """The column of the effects' table for each of the solution's, or -1."""
        return positions(self.keys, self._absorbed.keys if self._absorbed else ())

    @cached_property
    def _spellings(self) -> Spellings:
        return Spellings(self._known, self.estimate.totals.design.rounds)


def _without_cells(matrix: Matrix, columns: Sequence[int]) -> Matrix:
    """With the factor missing in the rows that these cells have."""
    is_kept = np.ones(len(matrix.keys), bool)
    is_kept[columns] = False
    start, terms = matrix.dense_width, []
    for cells in matrix.cells:
        own = is_kept[start : (start := start + cells.size)]
        codes = cells.codes if own.all() else np.where(own[cells.codes], cells.codes, -1)
        terms.append(cells._replace(codes=codes))
    return matrix._replace(cells=terms)


@dataclass
class ModelReducer(Reducer[State]):
    """A pass that applies a fitted model to the rows."""

    model: ModelEvaluator
