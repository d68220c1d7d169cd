"""Penalised fits and their errors, worked out from the rows."""

import numpy as np


def sample(rows=120, columns=6, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, columns)) + rng.normal(size=(rows, 1))
    return X, 2 + X[:, :3] @ [1.5, -1, 0.5] + rng.normal(size=rows)


def breach(model, X, y, *, weights=None, standardize=True, positive=False, free=()):
    """The largest breach of the optimality conditions, relative to the size of the terms."""
    has_intercept = model.names[0] == "Intercept"
    X, y, b = (np.asarray(each, np.longdouble) for each in (X, y, model.params[has_intercept:]))
    w = np.ones(len(y), np.longdouble) if weights is None else weights.astype(np.longdouble)
    w /= w.sum()
    centred = (X - X[0]) - w @ (X - X[0])
    scales = np.sqrt(w @ centred**2) if standardize else np.ones(len(b))
    scales[list(free)] = 0
    if has_intercept:
        X, y = centred, (y - y[0]) - w @ (y - y[0])
    l1 = model.penalty * model.l1_ratio * scales
    pull = (w * (y - X @ b)) @ X - model.penalty * (1 - model.l1_ratio) * scales**2 * b
    at_zero = np.maximum((pull if positive else abs(pull)) - l1, 0)
    gaps = np.where(b != 0, abs(pull - l1 * np.sign(b)), at_zero)
    lengths = np.sqrt(w @ X**2)
    return float(np.max(gaps / (lengths * (np.sqrt(w @ y**2) + abs(b) @ lengths) + 1e-300)))


def fold_errors(predict, y, labels, weights=None):
    """The mean and its standard error. `predict(training, test)` takes two masks."""
    w = np.ones(len(y)) if weights is None else weights
    tests = [labels == label for label in np.unique(labels)]
    errors = np.array([np.average((y[t] - predict(~t, t)) ** 2, -1, w[t]) for t in tests])
    sizes = [w[test].sum() for test in tests]
    mean = np.average(errors, 0, sizes)
    return mean, np.sqrt(np.average((errors - mean) ** 2, 0, sizes) / (len(tests) - 1))
