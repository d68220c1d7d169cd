"""The estimator's solution where columns are redundant."""

import pickle

import mpmath
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import linear_model

from fastreg.sklearn import LinearRegression


@pytest.fixture
def rng():
    return np.random.default_rng(4)


def by_pseudoinverse(X, y, weights=None, intercept=True):
    roots = np.sqrt(np.ones(len(X)) if weights is None else weights)[:, None]
    means, level = (intercept * np.average(each, 0, weights) for each in (X, y))
    slopes = (np.linalg.pinv(roots * (X - means), 1e-11) * roots.T) @ (y - level)
    return slopes.T, level - means @ slopes


def exactly(X, y):
    """The slopes and fitted values of a ridge fit whose penalty is too slight to show."""
    with mpmath.workdps(300):
        centring = mpmath.eye(len(X)) - mpmath.ones(len(X)) / len(X)
        A, b = centring * mpmath.matrix(X.tolist()), mpmath.matrix(y.tolist())
        slopes = mpmath.lu_solve(A.T * A + mpmath.eye(A.cols) * 1e-120, A.T * b)
        fitted = A * slopes + b - centring * b
        return np.array(list(slopes), float), np.array(list(fitted), float)


@settings(max_examples=150)
@given(
    st.integers(0, 2**32),
    st.integers(2, 25),
    st.integers(1, 25),
    st.sampled_from([(), (1,), (3,)]),
    st.sampled_from([np.array, sparse.csr_matrix]),
    st.booleans(),
    st.booleans(),
)
def test_any_rank_gives_the_pseudoinverse(seed, n, p, targets, kind, weighted, intercept):
    rng = np.random.default_rng(seed)
    rank = rng.integers(1, p + 1)
    X = 1.0 * rng.integers(-3, 4, (n, rank)) @ rng.integers(-2, 3, (rank, p))
    X[:, rng.random(p) < 0.1] = rng.integers(0, 3)
    y = rng.normal(size=(n, *targets))
    weights = np.r_[1, rng.integers(0, 4, n - 1)] if weighted else None
    if not np.ptp(X[slice(None) if weights is None else weights > 0], axis=0).any():
        X[0] += 1  # the reference needs a column that varies, or else exact zeros
    model = LinearRegression(fit_intercept=intercept).fit(kind(X), y, weights)
    slopes, level = by_pseudoinverse(X, y, weights, intercept)
    assert model.coef_.shape == slopes.shape
    assert_allclose(model.coef_, slopes, atol=1e-9)
    assert_allclose(model.predict(kind(X + 1)), (X + 1) @ slopes.T + level, atol=1e-8)


def test_an_unseen_category_gets_the_mean_of_the_categories():
    X, y = np.eye(3)[[0, 0, 1, 1, 1, 2]], [1, 3, 4, 5, 6, 50]
    model = LinearRegression().fit(X, y)
    assert_allclose(model.predict(np.r_[np.eye(3), [[0, 0, 0]]]), [2, 5, 50, 19], rtol=1e-14)
    assert_allclose(model.coef_, linear_model.LinearRegression().fit(X, y).coef_, rtol=1e-12)


def test_partial_fits_share_as_one_fit_does(rng):
    X, y = np.c_[np.eye(4)[np.arange(40) // 10], rng.normal(size=40)], rng.normal(size=40)
    model = LinearRegression()
    for stop in range(8, 41, 8):
        model.partial_fit(X[stop - 8 : stop], y[stop - 8 : stop])
        assert_allclose(model.coef_, by_pseudoinverse(X[:stop], y[:stop])[0], atol=1e-13)


def test_constant_columns_get_nothing(rng):
    x, y = rng.normal(size=(2, 30))
    nearly = np.where(x > 0, 1e18, np.nextafter(1e18, 0))
    model = LinearRegression().fit(np.c_[np.full(30, 7), x, nearly, np.zeros(30)], y)
    slope, intercept = np.polyfit(x, y, 1)
    assert_allclose([*model.coef_, model.intercept_], [0, slope, 0, 0, intercept], rtol=1e-12)
    alone = LinearRegression().fit(np.ones((30, 2)), y)
    assert_allclose([*alone.coef_, alone.intercept_], [0, 0, y.mean()], rtol=1e-14)


@pytest.mark.parametrize("seed", range(8))
def test_columns_of_any_scale(seed):
    rng = np.random.default_rng(seed)
    a, b, c = rng.integers(-50, 50, (3, 20))
    X = np.c_[a, b, c, a + b, a, c - b] * 2.0 ** rng.integers(-40, 40, 6)
    X, y = rng.permutation(X, axis=1), a - b + c + rng.normal(size=20)
    model = LinearRegression().fit(X, y)
    slopes, fitted = exactly(X, y)
    assert_allclose(model.predict(X), fitted, atol=1e-12, rtol=0)
    assert_allclose(model.coef_, slopes, atol=1e-13 * abs(slopes).max(), rtol=0)


@pytest.mark.parametrize("order", [[0, 1, 2], [2, 0, 1]])
@pytest.mark.parametrize("kind", [np.array, sparse.coo_matrix])
def test_a_start_an_end_and_their_difference(rng, order, kind):
    start, length = 1.7e9 + rng.integers(0, 3600, 30), rng.integers(1, 600, 30)
    X, y = np.c_[start, start + length, length][:, order], length / 100 + rng.normal(size=30)
    model = pickle.loads(pickle.dumps(LinearRegression().fit(X, y)))
    slopes, fitted = exactly(X, y)
    assert_allclose(model.coef_, slopes, rtol=1e-13)
    assert_allclose(model.predict(kind(X)), fitted, atol=1e-13, rtol=0)
    assert_allclose(X @ model.coef_ + model.intercept_, fitted, atol=1e-7, rtol=0)
    model.coef_[:], model.intercept_ = np.eye(3)[0], 1.0
    assert_allclose(model.predict(kind(X)), X[:, 0] + 1, rtol=0)


def test_one_time_in_two_units_takes_nothing_from_other_columns(rng):
    seconds, z = 1.7e9 + rng.uniform(0, 3e7, 200), rng.normal(size=200)
    y = (seconds - 1.7e9) / 1e7 + 3 * z + rng.normal(size=200)
    X, plain = np.c_[z, seconds, seconds * 1e9], np.c_[np.ones(200), z, (seconds - 1.7e9) / 1e7]
    params = np.linalg.lstsq(plain, y, rcond=None)[0]
    model = LinearRegression().fit(X, y)
    assert_allclose(model.coef_, [params[1], params[2] * 1e-25, params[2] * 1e-16], rtol=1e-11)
    assert_allclose(model.predict(X), plain @ params, atol=1e-12)


@pytest.mark.parametrize("intercept", [True, False])
def test_more_features_than_rows_where_neighbours_are_alike(rng, intercept):
    """As in spectra: the first columns span the rows, but only just."""
    x = np.linspace(0, 1, 12)
    X, y = np.exp(-(((x[:, None] - np.linspace(0, 1, 300)) / 0.15) ** 2)), rng.normal(size=12)
    model = LinearRegression(fit_intercept=intercept).fit(X, y)
    assert_allclose(model.coef_, by_pseudoinverse(X, y, None, intercept)[0], atol=1e-11)
    assert_allclose(model.predict(X), y, atol=1e-12)
    assert model.rank_ == 12 - intercept
