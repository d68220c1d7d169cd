"""Two columns, read as the points of a scatter plot."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from fastreg import _core
from fastreg._api.corr import pair_rows
from fastreg._design.matrix import Matrix, as_floats, inputs_of
from fastreg._design.roles import NO_ROLES
from fastreg._diagnostics.residual_pass import SLICE_ROWS
from fastreg._passes.runner import DEFAULTS, each
from fastreg._plots.picture import Pairs
from fastreg._plots.ruler import Quantity


def read_pairs(x: Any, y: Any, data: Any) -> Callable[[], Iterator[Pairs]]:
    rows = pair_rows(x, y, data, NO_ROLES)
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
