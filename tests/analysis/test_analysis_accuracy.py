"""Second passes on hard data, against exact arithmetic, and equalities that must hold."""

import pickle

import mpmath
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import fastreg as fr
import kinds
from exact import digits

LAGS = 3


def robust_options(groups):
    return {
        "HC3": {"cov_type": "HC3"},
        "cluster": {"cov_type": "cluster", "cluster": groups},
        "HAC": {"cov_type": "HAC", "maxlags": LAGS},
    }


def textbook(X, y, groups):
    """Residuals, leverages, and each sandwich's errors of the coefficients and of the means."""
    with mpmath.workdps(120):
        X, y = (np.frompyfunc(mpmath.mpf, 1, 1)(each.astype(object)) for each in (X, y))
        n, k = X.shape
        bread = np.array((mpmath.matrix((X.T @ X).tolist()) ** -1).tolist())
        e, h = y - X @ (bread @ (X.T @ y)), ((X @ bread) * X).sum(axis=1)
        scores = X * e[:, None]
        deleted = scores / (1 - h)[:, None]
        summed = np.array([scores[groups == g].sum(axis=0) for g in np.unique(groups)])
        apart = np.abs(np.subtract.outer(np.arange(n), np.arange(n)))
        meats = {
            "HC3": deleted.T @ deleted,
            "cluster": summed.T @ summed * (len(summed) * (n - 1)) / ((len(summed) - 1) * (n - k)),
            "HAC": scores.T @ np.maximum(LAGS + 1 - apart, 0).astype(object) @ scores / (LAGS + 1),
        }
        errors = {}
        for name, meat in meats.items():
            covariance = bread @ meat @ bread
            variances = covariance.diagonal(), ((X @ covariance) * X).sum(axis=1)
            errors[name] = [np.sqrt(each.astype(float)) for each in variances]
        return e.astype(float), h.astype(float), errors


def check_digits(fit_with, data, design, y, least):
    groups = np.arange(len(y)) % 20
    e, h, errors = textbook(design, y, groups)
    rows = fit_with().diagnose(*data).rows
    assert digits(rows["resid"], e, np.std(e)) > least
    assert digits(rows["leverage"], h) > least
    for name, options in robust_options(groups).items():
        fit = fit_with(**options)
        assert digits(fit.bse, errors[name][0]) > least
        assert digits(fit.predict_interval(data[0])["mean_se"], errors[name][1]) > least


@pytest.mark.parametrize("kind", [kinds.ordinary, *kinds.HARD])
def test_hard_data(kind, kernel):
    X, y = kind(np.random.default_rng(0), 60)
    design = np.column_stack([np.ones(60), X])
    least = 9 if kind is kinds.polynomial else 12
    check_digits(lambda **options: fr.ols(X, y, **options), (X, y), design, y, least)


@pytest.mark.parametrize("formula", ["y ~ t * g", "y ~ g + t - 1"])
def test_timestamps_where_no_shift_helps(formula, kernel):
    rng = np.random.default_rng(0)
    t, b = 1.7e9 + 60 * np.arange(60.0), rng.integers(0, 2, 60)
    data = {"t": t, "g": np.array(["a", "b"])[b], "y": rng.normal(size=60) + b}
    columns = [np.ones(60), t, b, t * b] if "*" in formula else [1 - b, b, t]
    design = np.column_stack(columns)
    check_digits(lambda **options: fr.ols(formula, data, **options), (data,), design, data["y"], 12)


def test_nanoseconds_lose_nothing(kernel):
    steps, y = np.arange(40) * 3, np.random.default_rng(0).normal(size=40)
    for t in (np.datetime64("2024-05-01", "ns") + steps, 2**62 + steps):
        fit, plain = (fr.ols(x[:-1], y[:-1], cov_type="HC3") for x in (t, steps))
        found, truth = fit.predict_interval(t), plain.predict_interval(steps)
        for name in found:
            assert_allclose(found[name], truth[name], rtol=1e-12, atol=1e-13)


def everything(fit, *data, **weights):
    d = fit.diagnose(*data, **weights)
    tests = [*d.reset, *d.breusch_pagan, *d.jarque_bera, d.durbin_watson, d.share_within_2]
    return [*fit.tvalues, fit.fvalue, *fit.anova_terms()["fvalue"], *tests, d.largest_rstudent]


@pytest.mark.parametrize("units", [(1e160, 1e160, 1), (1e-170, 1e-170, 1e200), (1, 1e-170, 1e-250)])
@pytest.mark.parametrize("cov_type", ["HC3", "cluster", "HAC"])
def test_units_do_not_matter(units, cov_type):
    rng = np.random.default_rng(0)
    (X, y), w = kinds.ordinary(rng, 50), rng.uniform(1, 2, 50)
    options = robust_options(np.arange(50) % 9)[cov_type]
    found, means = [], []
    for a, b, c in (units, (1, 1, 1)):
        fit = fr.ols(X * a, y * b, weights=w * c, **options)
        found.append(everything(fit, X * a, y * b, weights=w * c))
        means.append(fit.predict_interval(X * a, weights=w * c)["obs_ci_upper"] / b)
    assert_allclose(*found, rtol=1e-10)
    assert_allclose(*means, rtol=1e-10)


@settings(max_examples=15)
@given(st.integers(0, 10**6), st.sampled_from(["HC1", "HC3", "cluster", "HAC"]))
def test_counts_equal_repeated_rows(seed, cov_type):
    rng, n = np.random.default_rng(seed), 40
    data = {name: rng.normal(size=n) for name in "xy"} | {"w": rng.uniform(1, 2, n)}
    data |= {"g": np.resize(["a", "b", "c"], n), "id": np.arange(n) % 8, "c": rng.integers(0, 8, n)}
    repeated = {name: np.repeat(column, data["c"]) for name, column in data.items()}
    options = robust_options("id").get(cov_type, {"cov_type": cov_type}) | {"weights": "w"}
    short = fr.ols("y ~ x * g", data, freq_weights="c", **options)
    long = fr.ols("y ~ x * g", repeated, **options)
    assert_allclose(everything(short, data), everything(long, repeated), rtol=1e-9)


@pytest.mark.parametrize("cov_type", ["HC3", "cluster", "HAC"])
def test_threads_and_storage_keep_every_bit(cov_type):
    X, y = kinds.ordinary(np.random.default_rng(0), 20_001)
    options = robust_options(np.arange(20_001) % 700)[cov_type]
    first, *others = (fr.ols(X, y, threads=threads, **options) for threads in (1, 3))
    for fit in (*others, pickle.loads(pickle.dumps(first))):
        assert_array_equal(fit.cov_params(), first.cov_params())
        assert (fit.fvalue, fit.notes) == (first.fvalue, first.notes)


def test_rows_beyond_one_slice():
    X, y = kinds.ordinary(np.random.default_rng(0), 600_000)
    y[[5, 300_000]] = np.nan, 9e3
    fit = fr.ols(X, y, cov_type="HC2")
    d, kept = fit.diagnose(X, y), ~np.isnan(y)
    q, r = np.linalg.qr(np.column_stack([np.ones(len(y)), X])[kept])
    e, h = y[kept] - q @ (q.T @ y[kept]), (q * q).sum(axis=1)
    assert_allclose(d.rows["leverage"][kept], h, rtol=1e-10)
    assert_allclose(d.durbin_watson, np.sum(np.diff(e) ** 2) / (e @ e), rtol=1e-11)
    assert_allclose(fit.bse, np.sqrt((np.linalg.inv(r) @ q.T) ** 2 @ (e * e / (1 - h))), rtol=1e-10)
    assert d.influential(1)["row"].tolist() == [300_000]
    assert_array_equal(np.concatenate([chunk.observed for chunk in d.chunks()]), y)


def test_more_lags_than_rows():
    x, y = np.array([1, 2, 3, 4, 5.0]), np.array([2, 4, 5, 4, 5.0])
    scores = (x - 3) * (y - 2.2 - 0.6 * x) / 10
    bartlett = 1 - np.abs(np.subtract.outer(x, x)) / 1001
    fit = fr.ols(x, y, cov_type="HAC", maxlags=1000)
    assert_allclose(fit.bse[1] ** 2, scores @ bartlett @ scores, rtol=1e-10)
