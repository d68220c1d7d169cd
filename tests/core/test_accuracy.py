"""Correct digits against NIST and against exact arithmetic, on every kernel."""

import warnings
from functools import cache

import numpy as np
import pytest
import scipy.linalg

import exact
import fastreg as fr
import kinds
import reference
from pieces import merged_fit

NIST = [
    *("Norris", "Pontius", "NoInt1", "NoInt2", "Filip", "Longley"),
    *(f"Wampler{i}" for i in range(1, 6)),
]
WAYS = pytest.mark.parametrize("fit", [fr.ols, merged_fit], ids=["whole", "merged"])


@WAYS
@pytest.mark.parametrize("name", NIST)
def test_nist_to_within_half_a_digit_of_exact_arithmetic(kernel, fit, name):
    X, y, certified = reference.nist(name)
    best = exact.solve(X, y, intercept=certified["intercept"])
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        found = fit(X, y, intercept=certified["intercept"])
    assert len(caught) == (certified["fvalue"] == "Infinity")
    for member in ("params", "bse", "resid_sd"):
        truth = np.array(certified[member], float)
        possible = exact.digits(getattr(best, member), truth)
        assert exact.digits(getattr(found, member), truth) >= min(possible - 0.5, 13), member


@cache
def problem(kind, rows, weighted, seed):
    rng = np.random.default_rng(seed)
    X, y = kind(rng, rows)
    weights = rng.uniform(0.1, 3, rows) if weighted else None
    return X, y, weights, exact.solve(X, y, weights)


def householder(X, y, weights):
    root = np.ones(len(y)) if weights is None else np.sqrt(weights)
    r = np.linalg.qr(np.column_stack([np.ones(len(y)), X, y]) * root[:, None], mode="r")
    return scipy.linalg.solve_triangular(r[:-1, :-1], r[:-1, -1]), r[-1, -1] ** 2


@WAYS
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(("rows", "seed"), [(200, 0), (200, 1), (3000, 2), (20480, 3), (40000, 4)])
@pytest.mark.parametrize("kind", [kinds.ordinary, *kinds.HARD])
def test_digits_against_exact_arithmetic_and_qr(kernel, fit, kind, rows, seed, weighted):
    X, y, weights, truth = problem(kind, rows, weighted, seed)
    found = fit(X, y, weights=weights)
    qr_params, qr_rss = householder(X, y, weights)
    least = 12 if kind is kinds.ordinary else 11
    for digits, qr_digits in [
        (exact.coefficient_digits(found.params, truth), exact.coefficient_digits(qr_params, truth)),
        (
            exact.digits(found.ss_residual, truth.ss_residual),
            exact.digits(qr_rss, truth.ss_residual),
        ),
    ]:
        assert digits >= least
        assert digits >= qr_digits or qr_digits >= 12
    assert exact.digits(found.bse, truth.bse) >= least


def wide_normal(rng, n):
    return rng.normal(size=(n, 14))


def wide_offset(rng, n):
    return rng.normal(50, 10, size=(n, 14))


def wide_repeated_values(rng, n):
    """Few distinct values round the same way again and again."""
    return rng.choice([0.1, 0.3, 0.7], size=(n, 14))


def wide_trending(rng, n):
    return np.column_stack([1.7e9 + np.arange(n) / 1000, rng.lognormal(size=(n, 13))])


def wide_collinear_after_the_sample(rng, n):
    X = rng.normal(size=(n, 14))
    X[2000:, :2] = 1e7 * X[2000:, :1] + X[2000:, :2]
    return X


def wide_nearly_equal(rng, n):
    X = rng.normal(5, 1, size=(n, 14))
    X[:, 3] = X[:, 1] + 1e-7 * X[:, 3]
    X[:, 9] = X[:, 3] - X[:, 5] + 1e-5 * X[:, 9]
    return X


def wide_with_sorted_dummy(rng, n):
    return np.column_stack([np.arange(n) > 0.7 * n, rng.normal(size=(n, 13))])


@cache
def wide_problem(kind, noise, weighted):
    rng = np.random.default_rng(5)
    X = kind(rng, 40_000)
    y = (X - X[0]) @ (np.arange(14) % 5) + noise * rng.normal(size=len(X))
    weights = rng.uniform(0.1, 3, len(X)) if weighted else None
    return X, y, weights, exact.solve(X, y, weights)


@pytest.mark.parametrize(
    ("kind", "noise", "weighted"),
    [
        (wide_normal, 1, False),
        (wide_normal, 1e-7, True),
        (wide_offset, 0.1, False),
        (wide_repeated_values, 0.01, False),
        (wide_trending, 1, True),
        (wide_collinear_after_the_sample, 1, False),
        (wide_nearly_equal, 1, False),
        (wide_nearly_equal, 1e-3, True),
        (wide_with_sorted_dummy, 1, False),
    ],
)
def test_wide_data_loses_nothing_to_cheaper_products(kernel, kind, noise, weighted):
    X, y, weights, truth = wide_problem(kind, noise, weighted)
    found = fr.ols(X, y, weights=weights)
    assert exact.coefficient_digits(found.params, truth) >= 13
    assert exact.digits(found.bse, truth.bse) >= 13
    assert exact.digits(found.ss_residual, truth.ss_residual) >= 13


@pytest.mark.parametrize("rows", [31, 32, 33, 255, 256, 257, 513])
@pytest.mark.parametrize("columns", [1, 2, 3, 4, 5, 6, 7, 13])
def test_sizes_either_side_of_tile_and_block_edges(kernel, rows, columns):
    X, y, truth = edge_problem(rows, columns)
    for layout in (X, np.asfortranarray(X)):
        assert exact.coefficient_digits(fr.ols(layout, y).params, truth) >= 15


@cache
def edge_problem(rows, columns):
    rng = np.random.default_rng(rows)
    X, y = rng.normal(size=(rows, columns)), rng.normal(size=rows)
    return X, y, exact.solve(X, y)


@pytest.mark.parametrize(("rows", "columns"), [(700, 97), (9000, 130), (900, 330)])
def test_hundreds_of_columns_agree_with_qr(kernel, rows, columns):
    rng = np.random.default_rng(columns)
    X, y = rng.normal(size=(rows, columns)), rng.normal(size=rows)
    params, rss = householder(X, y, None)
    found = fr.ols(X, y)
    np.testing.assert_allclose(found.params, params, rtol=0, atol=1e-13)
    assert found.ss_residual == pytest.approx(rss, rel=1e-13)


@WAYS
@pytest.mark.parametrize("dtype", ["int64", "uint64", "datetime64[ns]"])
def test_nanoseconds_keep_their_last_digit(kernel, fit, dtype):
    rng = np.random.default_rng(0)
    ticks = 1_700_000_000_123_456_789 + rng.integers(0, 1000, 2000)
    y = 0.01 * (ticks - ticks[0]) + rng.normal(size=2000)
    truth = exact.solve(ticks, y)
    per_unit = np.array([1, 86400e9 if dtype.startswith("date") else 1])
    assert exact.coefficient_digits(fit(ticks.astype(dtype), y).params / per_unit, truth) >= 14


@WAYS
def test_weights_that_span_many_decades(kernel, fit):
    rng = np.random.default_rng(0)
    x = 10 ** rng.uniform(-6, 6, 1000)
    X = np.column_stack([x, x * (1 + 1e-6 * rng.normal(size=1000))])
    y = 2 + X.sum(axis=1) + x * rng.normal(size=1000)
    truth = exact.solve(X, y, x**-2)
    assert exact.coefficient_digits(fit(X, y, weights=x**-2).params, truth) >= 13


def test_an_outlier_in_a_dropped_row_costs_nothing(kernel):
    X, y, _, truth = problem(kinds.timestamps, 200, False, 0)
    X, y = np.vstack([[0], X, [1e300]]), np.r_[np.nan, y, 5]
    found = fr.ols(X, y, weights=np.r_[np.ones(201), 0])
    assert exact.coefficient_digits(found.params, truth) >= 15
