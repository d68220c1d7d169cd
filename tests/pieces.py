"""A fit merged from uneven pieces, to set beside the fit of the whole."""

from itertools import pairwise

import numpy as np

import fastreg as fr


def merged_fit(X, y, *, weights=None, intercept=True):
    X, y = np.asarray(X), np.asarray(y)
    n = len(y)
    parts = [
        fr.Accumulator(intercept=intercept).update(
            X[start:stop], y[start:stop], None if weights is None else weights[start:stop]
        )
        for start, stop in pairwise(sorted([0, 0, 1, n // 7, n // 2, n - 2, n]))
    ]
    return (sum(parts[1::2]) + sum(reversed(parts[::2]))).fit()
