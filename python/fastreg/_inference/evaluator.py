"""An estimate matched with the columns of further rows, for the passes after a fit."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from fastreg import _core
from fastreg._arrays import Vector
from fastreg._cached import cached_property
from fastreg._design.keys import Key, positions
from fastreg._design.levels import Spellings
from fastreg._design.matrix import Matrix
from fastreg._errors import DataError
from fastreg._inference.covariance import Classical
from fastreg._inference.estimate import Estimate
from fastreg._passes.runner import PassOptions, Reducer, State


class ModelEvaluator:
    """It pickles without the covariance, which no pass on an engine needs."""

    def __init__(self, estimate: Estimate, options: PassOptions) -> None:
        self.estimate, self.solution, self.options = estimate, estimate.solution, options
        keys = estimate.totals.keys
        self.keys = [keys[j] if j >= 0 else None for j in estimate.layout.solved_columns]
        """Of the solution's columns; None for a combination of levels that never occurred."""
        self._known = frozenset(keys)
        self._last_sources: tuple[tuple[Key, ...], list[int]] = (), []

    def __reduce__(self) -> tuple[Any, ...]:
        return ModelEvaluator, (
            self.estimate._replace(covariance=Classical(self.solution)),
            self.options,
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

    @contextmanager
    def over(self, matrix: Matrix) -> Iterator[_core.rows.ModelRows]:
        """The matrix as the core takes it."""
        first_cell = matrix.dense_width
        if not self._known.issuperset(matrix.keys[first_cell:]):
            matrix = matrix._replace(keys=self._spellings.as_fitted(matrix.keys))
        cells = enumerate(matrix.keys[first_cell:], first_cell)
        unseen = [j for j, key in cells if key not in self._known]
        try:
            yield _core.rows.ModelRows(self.solution, matrix, self.sources(matrix), unseen)
        except _core.BadValue as bad:
            problem, column, row = bad.args
            if problem != "unseen":
                raise
            design, keys = self.estimate.totals[:2]
            raise DataError(
                f"{design.unseen(matrix.keys[column], keys)} See {matrix.locate(row)}."
            ) from None

    @cached_property
    def _spellings(self) -> Spellings:
        return Spellings(self._known, self.estimate.totals.design.rounds)


@dataclass
class ModelReducer(Reducer[State]):
    """A pass that applies a fitted model to the rows."""

    model: ModelEvaluator
