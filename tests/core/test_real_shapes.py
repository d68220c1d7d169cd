"""Sorted, trending and correlated columns, long and wide enough for plain products."""

import numpy as np
import pytest

import exact
import fastreg as fr
from fastreg import _core

ROWS, WIDTH = 40_003, 14


def common_factors(rng, Z):
    return Z[:, :3] @ rng.normal(size=(3, WIDTH)) + 0.01 * rng.normal(size=Z.shape)


def lags(rng, Z):
    series = 1e4 + rng.normal(size=ROWS + WIDTH).cumsum()
    return np.column_stack([series[lag : lag + ROWS] for lag in range(WIDTH)])


def prices(rng, Z):
    """Random walks that share a market."""
    return 1e3 + (Z + rng.normal(size=(ROWS, 1))).cumsum(axis=0)


def sorted_one_hot(rng, Z):
    return np.eye(WIDTH + 1)[np.sort(rng.integers(0, WIDTH + 1, ROWS))][:, 1:]


def shared_trend(rng, Z):
    return Z + np.linspace(0, 300, ROWS)[:, None] * rng.uniform(0.5, 2, WIDTH)


def parts_and_total(rng, Z):
    return np.c_[Z[:, 1:], Z[:, 1:].sum(axis=1) + 1e-7 * Z[:, 0]]


def repeated_rows(rng, Z):
    """Repeats bias the rounding, so that it does not average out."""
    return np.repeat(common_factors(rng, Z)[:200], ROWS // 200 + 1, axis=0)[:ROWS]


def heavy_tails(rng, Z):
    return np.exp(2.5 * (Z + rng.normal(size=(ROWS, 1))))


SHAPES = [
    common_factors,
    lags,
    prices,
    sorted_one_hot,
    shared_trend,
    parts_and_total,
    repeated_rows,
    heavy_tails,
]


def nothing(X):
    pass


def trend_in_the_last_rows(X):
    X[-20:] += 1e7 * np.arange(20)[:, None]


def outlier_in_two_columns(X):
    X[ROWS // 2 + 1, 2:4] = 1e9


def outliers_in_every_chunk(X):
    X[7::4001, 2:4] = 1e9


def constant_until_late(X):
    X[:-9, 5] = 0.1
    X[-9:, 5] += np.arange(9)


def equal_until_late(X):
    X[:-9, 5] = X[:-9, 4]
    X[-9:, 5] += np.arange(9)


def relation_that_ends(X):
    X[-3000:, 1] = X[:3000, 1]


HARD = [trend_in_the_last_rows, outlier_in_two_columns, outliers_in_every_chunk]
"""They leave a condition number of 1e8 or more."""
SURPRISES = [nothing, constant_until_late, equal_until_late, relation_that_ends, *HARD]


def problem(shape, surprise=nothing):
    rng = np.random.default_rng(SHAPES.index(shape))
    X = np.asfortranarray(shape(rng, rng.normal(size=(ROWS, WIDTH))))
    slopes = rng.normal(size=WIDTH)
    surprise(X)
    return X, X @ slopes + rng.normal(size=ROWS)


def on_each_kernel():
    before = _core.kernel()
    try:
        for name in _core.available_kernels():
            _core.use_kernel(name)
            yield name
    finally:
        _core.use_kernel(before)


def in_short_batches(X, y):
    """Each is too short for anything but the general path."""
    total = fr.Accumulator()
    for start in range(0, len(y), 4000):
        total.update(X[start : start + 4000], y[start : start + 4000])
    return total.fit()


def householder(X, y):
    R = np.linalg.qr(np.c_[np.ones(len(y)), X, y], mode="r")
    return np.linalg.solve(R[:-1, :-1], R[:-1, -1])


@pytest.mark.parametrize("surprise", SURPRISES)
@pytest.mark.parametrize("shape", SHAPES)
def test_digits_whatever_the_sample_missed(shape, surprise):
    X, y = problem(shape, surprise)
    truth = exact.solve(X, y)
    general = in_short_batches(X, y)
    promised = 11 if surprise in HARD else 12
    least = max(promised, exact.coefficient_digits(householder(X, y), truth))
    for _ in on_each_kernel():
        fit = fr.ols(X, y)
        assert exact.coefficient_digits(fit.params, truth) >= least
        assert exact.digits(fit.bse, truth.bse) >= min(12, exact.digits(general.bse, truth.bse) - 1)


@pytest.mark.parametrize("shape", SHAPES)
def test_plain_products_agree_with_the_general_path(kernel, shape):
    X, y = problem(shape)
    general = in_short_batches(X, y)
    for layout in (X, np.ascontiguousarray(X), np.ascontiguousarray(X.repeat(2, 1))[:, ::2]):
        fit = fr.ols(layout, y)
        assert exact.coefficient_digits(fit.params, general) >= 13
        assert exact.digits(fit.bse, general.bse) >= 13


@pytest.mark.parametrize("shape", SHAPES)
def test_weights_gaps_and_rows_that_do_not_count(shape):
    X, y = problem(shape)
    rng = np.random.default_rng(0)
    weights = rng.integers(0, 100, ROWS) / 8
    y[rng.random(ROWS) < 0.1] = np.nan
    X[255::2560, 3] = np.nan
    X[511, :], y[511] = 1e25, np.nan
    X[767 + 512, :], weights[767 + 512] = -1e25, 0
    kept = ~np.isnan(X[:, 3] + y)
    for intercept in (True, False):
        truth = exact.solve(X[kept], y[kept], weights[kept], intercept)
        for _ in on_each_kernel():
            fit = fr.ols(X, y, weights=weights, intercept=intercept)
            assert (fit.nobs, fit.nobs_dropped) == (np.count_nonzero(weights[kept]), sum(~kept))
            assert exact.coefficient_digits(fit.params, truth) >= 12
            assert exact.digits(fit.bse, truth.bse) >= 12


@pytest.mark.parametrize("surprise", [nothing, outlier_in_two_columns])
@pytest.mark.parametrize("shape", [lags, prices, sorted_one_hot])
def test_the_same_bits_for_any_thread_count(shape, surprise):
    X, y = problem(shape, surprise)
    X, y = np.tile(X, (3, 1)), np.tile(y, 3)
    fits = [fr.ols(X, y, threads=threads) for threads in (1, 2, 7)]
    assert len({fit.params.tobytes() + fit.bse.tobytes() for fit in fits}) == 1


@pytest.mark.parametrize("seed", range(6))
def test_heavy_tails_that_the_guess_misses(seed):
    """With slopes of 0 and a weak fit QR is at its best, and the sample tells least."""
    rng = np.random.default_rng(seed)
    X = heavy_tails(rng, rng.normal(size=(ROWS, WIDTH)))
    y = X[:, 0] / X[:, 0].std() + 30 * rng.normal(size=ROWS)
    truth = exact.solve(X, y)
    least = exact.coefficient_digits(householder(X, y), truth)
    for _ in on_each_kernel():
        assert exact.coefficient_digits(fr.ols(X, y).params, truth) >= least


@pytest.mark.parametrize("seed", range(4))
def test_wide_common_factors_keep_fourteen_digits(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(20_000, 3)) @ rng.normal(size=(3, 30))
    X += 0.05 * rng.normal(size=X.shape)
    y = X @ rng.normal(size=30) + rng.normal(size=len(X))
    assert exact.coefficient_digits(fr.ols(X, y).params, exact.solve(X, y)) >= 14
