"""The sums of a SciPy sparse matrix with some responses, at the cost of its nonzeros."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import sparse

from fastreg import _core

_DENSE_SPEED = 64
"""About how many products of dense columns take as long as one of two nonzeros."""
_MOST_RESPONSES = 1024


def sparse_sums(X: Any, Y: Any, weights: Any) -> _core.Moments | None:
    """Of the constant, X and Y. None where dense rows are quicker, or must judge the values."""
    rows, responses = Y.shape
    entries = np.diff(X.indptr) + (1.0 + responses)
    if (
        responses > _MOST_RESPONSES
        or _DENSE_SPEED * (entries @ entries) > rows * X.shape[1] * (X.shape[1] + 2 * responses)
        or X.nnz + Y.size >= 2**31
        or any(each.dtype.char in "eg" for each in (X, Y))
    ):
        return None
    parts = [sparse.csr_array(each.astype(np.float64, copy=False)) for each in (X, Y)]
    both = sparse.hstack(parts, format="csr")
    both.sum_duplicates()
    is_float32 = [each.dtype == np.float32 for each in (X, Y) for _ in range(each.shape[1])]
    return _core.many.sum_sparse(
        both.indptr.astype(np.int64),
        both.indices.astype(np.int32, copy=False),
        both.data,
        np.array([] if weights is None else weights, np.float64),
        is_float32,
    )
