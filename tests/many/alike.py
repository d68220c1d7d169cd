"""Comparisons of one row of many fits with a single fit."""

import warnings

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose

import fastreg as fr


def quiet_ols(*args, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", fr.FitWarning)
        return fr.ols(*args, **options)


def assert_same(fits, row, fit, rtol=1e-12, undefined=()):
    """Names that the single fit lacks must be NaN, as must those that are `undefined`."""
    assert set(fit.names) <= set(fits.names)
    assert (fits.nobs[row], fits.df_resid[row]) == (fit.nobs, fit.df_resid)

    def spread(values):
        by_name = dict(zip(fit.names, values, strict=True)) | dict.fromkeys(undefined, np.nan)
        return np.array([by_name.get(name, np.nan) for name in fits.names])

    scale = np.fmax(np.abs(spread(fit.params)), spread(fit.bse))
    scale = np.where(scale > 0, scale, 1)
    assert_allclose(fits.params[row] / scale, spread(fit.params) / scale, rtol=0, atol=rtol)
    assert_allclose(fits.bse[row], spread(fit.bse), rtol=rtol)
    assert_allclose(fits.tvalues[row], spread(fit.tvalues), rtol=rtol, atol=rtol)
    assert_allclose(fits.pvalues[row], spread(fit.pvalues), rtol=1e-8)
    assert_allclose(fits.resid_sd[row], fit.resid_sd, rtol=rtol)
    assert_allclose(fits.rsquared[row], fit.rsquared, rtol=rtol, atol=1e-20)
    is_regular = fit.resid_sd > 0 and not fit.aliased and fit.names == fits.names
    assert (fits.status[row] == "ok") == is_regular


def awkward(kind, rng, n):
    """X, y and options that each try one thing that a fit must cope with."""
    X = rng.normal(size=(n, 2))
    y = 1 + X @ [2, -1] + rng.normal(size=n)
    options = {}
    if kind == "seconds":
        X[:, 0] = 1.7e9 + np.arange(n) / 1000
    elif kind in ("nanoseconds", "dates without intercept"):
        X = np.datetime64("2024-01-01", "ns") + np.cumsum(rng.integers(1, 999, n))
        options["intercept"] = kind == "nanoseconds"
    elif kind == "stray date":
        X = np.datetime64("2024-01-01", "ns") + np.cumsum(rng.integers(1, 999, n))
        X[n // 2] = np.datetime64("1971-01-01")
    elif kind == "date response":
        y = np.datetime64("2024-01-01", "ms") + (1000 * y).astype(int)
    elif kind in ("huge", "tiny"):
        X, y = (each * (1e160 if kind == "huge" else 1e-170) for each in (X, y))
    elif kind == "outliers":
        X[n // 3, 0], y[n // 2], X[2 * n // 3, 1] = 1e300, -1e30, 1e12
    elif kind == "weights":
        options["weights"] = rng.uniform(0.1, 5, n) * (rng.random(n) > 0.1) * 1e200
    elif kind == "both weights":
        options = {"weights": rng.uniform(0.1, 5, n), "freq_weights": rng.integers(0, 4, n)}
    elif kind == "missing":
        X[rng.random(n) < 0.1, 1] = np.nan
        y = np.ma.array(y, mask=rng.random(n) < 0.1)
    elif kind == "narrow types":
        X, y = (10 * X).astype(np.int8), y.astype(np.float32)
    elif kind == "no intercept":
        X, options["intercept"] = X + 100, False
    elif kind == "redundant":
        X = np.column_stack([X, 0.1 * X[:, 0]])
    elif kind == "exact":
        y = 1 + X @ [2, -1]
    elif kind == "constant stretches":
        X[n // 5 : n // 2, 0], y[n // 3 : 2 * n // 3] = 0.1, 0.3
    else:
        assert kind == "plain"
    return X, y, options


AWKWARD = [
    *("plain", "seconds", "nanoseconds", "dates without intercept", "stray date", "date response"),
    *("huge", "tiny", "outliers", "weights", "both weights", "missing", "narrow types"),
    *("no intercept", "redundant", "exact", "constant stretches"),
]


def ols_of(rows, X, y, options):
    chosen = {name: each if np.ndim(each) == 0 else each[rows] for name, each in options.items()}
    return quiet_ols(X[rows], y[rows], **chosen)


def panel(seed=0, rows=900, groups=3, days=300):
    """Unsorted, with gaps and ties in time, and some values missing."""
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(rng.normal(size=(rows, 2)), columns=["a", "b"])
    data["k"] = rng.choice([f"s{j}" for j in range(groups)], rows)
    data["t"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, days, rows), "D")
    data["g"] = rng.choice(list("pqr"), rows, p=[0.1, 0.8, 0.1])
    data["rare"] = (rng.random(rows) < 0.03) * 1.0
    data["w"], data["n"] = rng.uniform(0.5, 2, rows), rng.integers(0, 4, rows)
    data["y"] = 1 + 2 * data.a - data.b + rng.normal(size=rows) * (1 + data.a.abs())
    data.loc[rng.random(rows) < 0.03, "b"] = np.nan
    return data


def decayed_fit(X, y, decay, weights=1.0, counts=1.0):
    """The estimates, their errors, s and the degrees of freedom, by their definitions."""
    X = np.column_stack([np.ones(len(y)), X])
    y, mass = np.asarray(y), np.asarray(decay * counts)
    w, squared = np.asarray(mass * weights), mass * np.asarray(decay)
    inverse = np.linalg.inv(X.T * w @ X)
    params, meat = inverse @ (X.T * w @ y), X.T * (w * np.asarray(decay)) @ X
    variance = w @ (y - X @ params) ** 2 / (mass.sum() - np.trace(inverse @ meat))
    errors = np.sqrt(variance * np.diag(inverse @ meat @ inverse))
    return params, errors, np.sqrt(variance), mass.sum() ** 2 / squared.sum() - X.shape[1]
