"""Kinds of data that defeat the usual ways of fitting."""

import numpy as np


def ordinary(rng, n):
    X = rng.normal(size=(n, 4))
    return X, 1 + X @ [2, -1, 0.5, 0] + rng.normal(size=n)


def timestamps(rng, n):
    seconds = np.arange(n) / 1000
    return 1.7e9 + seconds[:, None], 3 + 0.5 * seconds + rng.normal(size=n)


def nearly_equal(rng, n):
    x = rng.normal(size=n)
    X = np.column_stack([x, x + 1e-7 * rng.normal(size=n)])
    return X, 1 + X @ [2, 3] + rng.normal(size=n)


def nearly_perfect(rng, n):
    X = rng.normal(size=(n, 3))
    return X, 1 + X @ [2, -1, 0.5] + 2.3e-9 * rng.normal(size=n)


def polynomial(rng, n):
    X = rng.uniform(-8.8, -3.1, n)[:, None] ** np.arange(1, 11)
    return X, np.sin(X[:, 0]) + 0.01 * rng.normal(size=n)


def mixed_units(rng, n):
    units = 10.0 ** np.array([-9, -3, 3, 9])
    X, y = ordinary(rng, n)
    return X * units, y


HARD = [timestamps, nearly_equal, nearly_perfect, polynomial, mixed_units]
