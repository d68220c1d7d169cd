"""Seeded data. Only the last set is kept, since each takes a gigabyte."""

import os
from functools import lru_cache

import numpy as np

SHRINK = int(os.environ.get("BENCHMARK_SHRINK", 1))
FACTOR_LEVELS = 6


def shrunk(rows):
    """The number of rows to use, which a trial run lowers."""
    return max(rows // SHRINK, min(rows, 5000))


@lru_cache(maxsize=1)
def regression(rows, predictors, kind="normal"):
    """Column-major X, and y with unit noise. A factor's indicators follow the predictors."""
    rng, rows = np.random.default_rng(0), shrunk(rows)
    X = rng.standard_normal((predictors, rows)).T
    if kind == "collinear":
        X[:, 1] = X[:, 0] + 1e-6 * X[:, 1]
    elif kind == "common factors":
        X = (rng.standard_normal((predictors, 3)) @ rng.standard_normal((3, rows))).T + 0.1 * X
    elif kind == "lags":
        series = rng.standard_normal(rows + predictors).cumsum()
        X = np.array([series[lag : lag + rows] for lag in range(predictors)]).T
    elif kind == "random walks":
        X = X.T.cumsum(axis=1).T
    elif kind == "sorted one-hot":
        X = indicators(np.sort(rng.integers(0, predictors + 1, rows)))
    elif kind == "factor":  # every pair of numbers has a correlation of 0.8
        X += 2 * rng.standard_normal((rows, 1))
        X = np.vstack([X.T, indicators(rng.integers(0, FACTOR_LEVELS, rows)).T]).T
    y = 1 + X @ rng.standard_normal(X.shape[1]) + rng.standard_normal(rows)
    if kind == "timestamps":
        X[:, 0] += 1.7e9
    return np.asfortranarray(X), y


def indicators(codes):
    """A column for each level but the first."""
    return (codes == np.arange(1, codes.max() + 1)[:, None]).astype(float).T


def columns(X, y):
    return {f"x{j + 1}": column for j, column in enumerate(X.T)} | {"y": y}
