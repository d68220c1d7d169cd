"""Rows that note their pandas index while a pass reads them."""

from __future__ import annotations

from collections.abc import Iterator

from fastreg._design.matrix import Matrix
from fastreg._design.rows import Rows
from fastreg._sources.batch import Batch
from fastreg._sources.origin import RowIndex


class IndexedRows(Rows):
    """For one pass in this process, over rows whose design is fitted."""

    def __init__(self, rows: Rows) -> None:
        self.design, self.extras, self.count = rows.design, rows.extras, rows.count
        self.index, self._rows = RowIndex(), rows

    def with_batches(self, keep_gaps: bool = True) -> Iterator[tuple[Batch, Matrix]]:
        for batch, matrix in self._rows.with_batches(keep_gaps):
            self.index.add(batch.locate, batch.rows)
            yield batch, matrix
