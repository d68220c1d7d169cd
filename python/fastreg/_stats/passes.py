"""What the passes after a fit share: a solved model, matched with the columns of further rows."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from fastreg import _core
from fastreg._cached import cached_property
from fastreg._design.levels import Spellings
from fastreg._design.matrix import Key, Matrix, inputs_of, with_inputs
from fastreg._design.rows import Rows
from fastreg._errors import DataError
from fastreg._sources.columns import slice_column
from fastreg._sources.frames import shifted
from fastreg._stats.fit import Fit
from fastreg._stats.model import Model
from fastreg._stats.statistics import Vector
from fastreg._totals import Options

SLICE_ROWS = 1 << 18
"""So few that what a pass makes of each row takes little memory."""


class Pass:
    """A model on its way over rows. It pickles as a stored fit, whose verdicts hold on any CPU."""

    def __init__(self, model: Model, options: Options) -> None:
        self.model, self.options = model, options
        keys = model.totals.keys
        self.keys = [keys[j] if j >= 0 else None for j in model.layout.solved_columns]
        """Of the solution's columns; None for a combination of levels that never occurred."""
        self._known = frozenset(keys)

    def __reduce__(self) -> tuple[Any, ...]:
        return _of_fit, (Fit(self.model), self.options)

    @cached_property
    def inverse(self) -> Vector:
        """The inverse of the cross-products."""
        return _core.rows.inverse_products(self.model.solution, self.threads())

    def threads(self, rows: int | None = None) -> int:
        """For a pass over so many rows, or else for work on the solution."""
        width = len(self.keys)
        return self.options.threads_for(width if rows is None else rows, width)

    def sources(self, matrix: Matrix) -> list[int]:
        """The matrix's column for each of the solution's, or -1."""
        index: dict[Key | None, int] = {key: j for j, key in enumerate(matrix.keys)}
        return [index.get(key, -1) for key in self.keys]

    @contextmanager
    def over(self, rows: Rows, matrix: Matrix) -> Iterator[_core.rows.ModelRows]:
        """The matrix as the core takes it. What the core then refuses gets its words here."""
        first_cell = matrix.dense_width
        if not self._known.issuperset(matrix.keys[first_cell:]):
            matrix = matrix._replace(keys=self._spellings.as_fitted(matrix.keys))
        cells = enumerate(matrix.keys[first_cell:], first_cell)
        unseen = [j for j, key in cells if key not in self._known]
        try:
            yield _core.rows.ModelRows(self.model.solution, matrix, self.sources(matrix), unseen)
        except _core.BadValue as bad:
            raise self._refusal(rows, matrix, bad) from None

    @cached_property
    def _spellings(self) -> Spellings:
        return Spellings(self._known)

    def _refusal(self, rows: Rows, matrix: Matrix, bad: _core.BadValue) -> DataError:
        problem, column, row = bad.args
        if problem == "unseen":
            design, keys = self.model.totals[:2]
            cause = design.unseen(matrix.keys[column], keys)
            return DataError(f"{cause} See {matrix.locate(row)}.")
        if problem == "unlabelled":
            return DataError(
                f"cluster has a missing value in {matrix.locate(row)}. Give that row a cluster, or "
                "leave it out of the data."
            )
        return rows.refusal(bad, matrix)


def _of_fit(fit: Fit, options: Options) -> Pass:
    return Pass(fit._model, options)


def slices(matrix: Matrix, most: int = SLICE_ROWS) -> Iterator[tuple[slice, Matrix]]:
    def cut(column: Any) -> Any:
        return column and slice_column(column, span.start, span.stop)

    def cut_term(values: Any) -> Any:
        return values and with_inputs(values, map(cut, inputs_of(values)))

    for start in range(0, matrix.rows, most):
        span = slice(start, start + most)
        cells = [c._replace(codes=c.codes[span], values=cut_term(c.values)) for c in matrix.cells]
        piece = matrix._replace(
            dense=list(map(cut_term, matrix.dense)),
            cells=cells,
            locate=shifted(matrix.locate, start),
            weights=cut(matrix.weights),
            counts=cut(matrix.counts),
            groups=tuple(map(cut, matrix.groups)),
        )
        yield span, piece


def require_order(rows: Rows, what: str) -> None:
    if rows.engine:
        raise DataError(
            f"{what} needs the rows in order, which {rows.engine} does not keep. Write them to "
            "Parquet files or collect them first."
        )


def require_rereadable(rows: Rows, what: str) -> None:
    if not rows.rereadable:
        raise DataError(
            f"{what} may read the data more than once, but this stream can be read only once. "
            "Pass a frame, files or a list of batches."
        )
