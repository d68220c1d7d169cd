"""Two columns, read as the points of a scatter plot."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from fastreg import _core
from fastreg._design.design import Design
from fastreg._design.matrix import Matrix, as_floats, inputs_of
from fastreg._design.roles import NO_ROLES
from fastreg._diagnostics.residual_pass import SLICE_ROWS
from fastreg._errors import DataError
from fastreg._passes.inputs import array_rows, opened
from fastreg._passes.rows import Rows, TableRows
from fastreg._passes.runner import DEFAULTS, each
from fastreg._plots.picture import Pairs
from fastreg._plots.ruler import Quantity


def read_pairs(x: Any, y: Any, data: Any) -> Callable[[], Iterator[Pairs]]:
    is_named = data is not None
    if isinstance(x, str) != is_named or isinstance(y, str) != is_named:
        raise DataError("Pass two vectors, or the names of two columns and their data.")
    rows: Rows = (
        TableRows(Design.from_columns((x,), y, True, None), opened(data, NO_ROLES))
        if is_named
        else array_rows(x, y)
    )
    if (columns := len(rows.design.terms)) != 1:
        raise DataError(f"x must be one column, not {columns}.")
    rows.require_order("A scatter plot")
    rows.require_rereadable("A scatter plot")
    return partial(each, rows, _pairs, DEFAULTS, SLICE_ROWS)


def _pairs(matrix: Matrix) -> Pairs:
    [x], y = matrix.design.required_columns(response=False), matrix.design.response
    terms = (*matrix.predictors, *matrix.responses)
    across, up = columns = [as_floats(term).ravel() for term in terms]
    for j, values in enumerate(columns, 1):
        if (wrong := np.isinf(values)).any():
            raise _core.BadValue("infinite", j, int(wrong.argmax()))
    return Pairs(
        across, up, (Quantity.of(x, inputs_of(terms[0])[0]), Quantity.of(y, inputs_of(terms[1])[0]))
    )
