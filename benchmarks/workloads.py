"""Seeded data. Only the last set is kept, since each takes a gigabyte."""

from functools import lru_cache

import numpy as np


@lru_cache(maxsize=1)
def regression(rows, predictors, kind="normal"):
    """Column-major X, and y with unit noise."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((predictors, rows)).T
    if kind == "collinear":
        X[:, 1] = X[:, 0] + 1e-6 * X[:, 1]
    y = 1 + X @ rng.standard_normal(predictors) + rng.standard_normal(rows)
    if kind == "timestamps":
        X[:, 0] += 1.7e9
    return X, y


def columns(X, y):
    return {f"x{j + 1}": column for j, column in enumerate(X.T)} | {"y": y}
