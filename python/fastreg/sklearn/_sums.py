"""The sums of validated arrays, dense or sparse, for each target."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import narwhals.stable.v2 as nw
import numpy as np

from fastreg._design.design import Design
from fastreg._design.keys import CONSTANT, Key
from fastreg._design.matrix import Matrix
from fastreg._design.roles import Roles
from fastreg._errors import DataError
from fastreg._estimators.many.responses import Responses, ResponseSums, one_response
from fastreg._estimators.many.sparse import sparse_sums
from fastreg._optional import require
from fastreg._passes.rows import MatrixRows
from fastreg._passes.runner import PassOptions
from fastreg._passes.totals import Totals, Weighting
from fastreg._sources.arrays import array_numbers
from fastreg._sources.batch import Numbers
from fastreg._sources.columns import is_frame, unused_name

if TYPE_CHECKING:
    from sklearn.utils import validation
else:
    validation = require("sklearn.utils.validation", extra="sklearn", purpose="fastreg.sklearn")

_DENSE_CELLS = 1 << 23
"""Sparse rows with many nonzeros are made dense 64 MB at a time."""


def dense_slices(X: Any) -> Iterator[tuple[slice, Any]]:
    if isinstance(X, np.ndarray):
        yield slice(None), X
        return
    step = max(_DENSE_CELLS // X.shape[1], 1)
    for start in range(0, X.shape[0], step):
        rows = slice(start, start + step)
        yield rows, X[rows].toarray()


def float32_positions(X: Any) -> list[int]:
    """Validation widens a mixed frame, but a column's own precision decides what is redundant."""
    if not is_frame(X):
        return []
    types = nw.from_native(X).collect_schema().dtypes()
    return [j for j, each in enumerate(types) if each == nw.Float32]


def _predictors(X: Any, float32s: list[int]) -> list[Numbers]:
    if not float32s or X.dtype == np.float32:
        return [array_numbers(X, "X")]
    return [Numbers(x.astype(np.float32) if j in float32s else x) for j, x in enumerate(X.T)]


def sums_in_parts(
    design: Design, X: Any, Y: Any, weights: Any, float32s: list[int], options: PassOptions
) -> Iterator[list[Totals]]:
    """For each part of the rows, the sums of each target."""
    features = design.required_columns(response=False)
    names = ["y"] if Y.shape[1] == 1 else [f"y{j + 1}" for j in range(Y.shape[1])]
    keys = (CONSTANT, *(Key((name,)) for name in features))
    if not (isinstance(X, np.ndarray) or float32s) and (sums := sparse_sums(X, Y, weights)):
        targets = (Key((unused_name(name, features),)) for name in names)
        totals = Totals(design, (*keys, *targets), sums, Weighting.of(Roles(weights)))
        yield [one_response(totals, len(keys), j) for j in range(len(keys), sums.width)]
        return
    for rows, dense in dense_slices(X):
        responses = Responses(names, list(map(Numbers, Y[rows].T)), [False] * len(names))
        predictors, first = _predictors(dense, float32s), Key((design.response,))
        matrix = Matrix(len(dense), predictors, responses.columns[:1], (*keys, first), design)
        if weights is not None:
            matrix = matrix.with_roles(Roles(weights), {"weights": Numbers(weights[rows])})
        try:
            found = ResponseSums(MatrixRows([matrix]), responses, options)
        except DataError:  # prefer scikit-learn's own message for NaN and infinity
            validation.assert_all_finite(dense, input_name="X")
            raise
        yield list(map(found.totals, range(len(names))))
