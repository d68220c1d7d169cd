"""One column against another."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from fastreg import _core
from fastreg._design.design import Design
from fastreg._design.expansion import as_floats
from fastreg._design.inputs import array_rows, opened
from fastreg._design.matrix import Matrix, inputs_of
from fastreg._design.rows import NO_EXTRAS, Rows, TableRows
from fastreg._errors import DataError
from fastreg._plots.picture import Picture, complete
from fastreg._plots.ruler import Quantity
from fastreg._stats.passes import require_order, require_rereadable, slices
from fastreg._stats.statistics import Vector


class Scatter(Picture[Matrix]):
    def __init__(self, x: Any, y: Any, data: Any) -> None:
        super().__init__()
        is_named = data is not None
        if isinstance(x, str) != is_named or isinstance(y, str) != is_named:
            raise DataError("Pass two vectors, or the names of two columns and their data.")
        self._rows: Rows = (
            TableRows(Design.from_columns((x,), y, True, None), opened(data, NO_EXTRAS))
            if is_named
            else array_rows(x, y)
        )
        if (columns := len(self._rows.design.terms)) != 1:
            raise DataError(f"x must be one column, not {columns}.")
        require_order(self._rows, "A scatter plot")
        require_rereadable(self._rows, "A scatter plot")

    def read(self) -> Iterator[Matrix]:
        return (piece for whole in self._rows.matrices() for _, piece in slices(whole))

    def points(self, piece: Matrix) -> Vector:
        columns = [as_floats(each).ravel() for each in piece.dense]
        for j, values in enumerate(columns, 1):
            if (wrong := np.isinf(values)).any():
                raise self._rows.refusal(_core.BadValue("infinite", j, int(wrong.argmax())), piece)
        return complete(*columns)

    def quantities(self, piece: Matrix) -> tuple[Quantity, Quantity]:
        design = self._rows.design
        [x] = design.required_columns(response=False)
        across, up = (inputs_of(each)[0] for each in piece.dense)
        return Quantity.of(x, across), Quantity.of(design.response, up)
