"""Sparse X in the estimator, which is summed by its nonzeros."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from statsmodels.api import WLS

from fastreg.sklearn import LinearRegression

ROWS = 600


@pytest.fixture(autouse=True)
def never_dense(monkeypatch, request):
    if "falls_back" not in request.node.name:
        monkeypatch.setattr("fastreg.sklearn._sums.dense_slices", None)


def one_hot(rng, *levels):
    return np.hstack([np.eye(count)[rng.permutation(ROWS) % count] for count in levels])


@settings(max_examples=15)
@given(st.integers(0, 999), st.booleans(), st.booleans(), st.sampled_from([0, 1.7e9]))
def test_as_statsmodels(seed, is_weighted, has_two_targets, offset):
    rng = np.random.default_rng(seed)
    time = rng.standard_normal(ROWS) + offset
    X = np.c_[one_hot(rng, 100)[:, 1:] * rng.uniform(1, 2, (ROWS, 1)), time]
    Y = (rng.standard_normal((ROWS, 2)) + offset)[:, : 1 + has_two_targets]
    weights = rng.uniform(0.5, 2, ROWS) * (np.arange(ROWS) > 3) if is_weighted else np.ones(ROWS)
    given_weights = [weights[:250], weights[250:]] if is_weighted else [None, None]
    model = LinearRegression().fit(sparse.csc_array(X[:250]), Y[:250], given_weights[0])
    model.partial_fit(sparse.coo_matrix(X[250:]), Y[250:], given_weights[1])

    used, centred = weights > 0, np.c_[np.ones(ROWS), X[:, :-1], time - offset]
    expected = WLS(Y[used, -1] - offset, centred[used], weights[used]).fit()
    fit = model.result_[-1]
    np.testing.assert_allclose(model.coef_[-1], expected.params[1:], rtol=1e-9, atol=1e-12)
    np.testing.assert_allclose(fit.bse[1:], expected.bse[1:], rtol=1e-11)
    assert (fit.nobs, fit.llf) == (used.sum(), pytest.approx(expected.llf, rel=1e-12))


@pytest.mark.parametrize("dtype", [bool, np.int8, np.float32, np.float64])
@pytest.mark.parametrize("intercept", [True, False])
def test_one_hot_columns_get_the_least_norm(dtype, intercept):
    rng = np.random.default_rng(0)
    X, y = np.c_[one_hot(rng, 90, 7, 2), np.zeros(ROWS)], rng.standard_normal(ROWS)
    model = LinearRegression(fit_intercept=intercept).fit(sparse.csr_array(X.astype(dtype)), y)
    expected = np.linalg.pinv(X - intercept * X.mean(axis=0), 1e-10) @ y
    np.testing.assert_allclose(model.coef_, expected, atol=1e-12)
    assert model.intercept_ == pytest.approx(intercept * (y - X @ expected).mean(), abs=1e-12)


def test_repeated_and_unsorted_entries_add_up_and_stay_as_they_were():
    rng = np.random.default_rng(0)
    columns, y = rng.integers(0, 80, 3 * ROWS), rng.standard_normal(ROWS)
    X = sparse.csr_array((rng.random(3 * ROWS), columns.copy(), np.arange(0, 3 * ROWS + 1, 3)))
    model = LinearRegression(fit_intercept=False).fit(X, y)
    np.testing.assert_array_equal(X.indices, columns)
    np.testing.assert_allclose(
        model.coef_, np.linalg.lstsq(X.toarray(), y, rcond=None)[0], atol=1e-12
    )


def test_it_falls_back_on_dense_rows_for_extreme_and_bad_values():
    rng = np.random.default_rng(0)
    X, y = one_hot(rng, 100), rng.standard_normal(ROWS)
    model = LinearRegression(fit_intercept=False).fit(sparse.csr_array(X * 1e200), y)
    np.testing.assert_allclose(model.coef_ * 1e200, y @ X / X.sum(axis=0), rtol=1e-12)
    X[5, 5] = np.nan
    with pytest.raises(ValueError, match="NaN"):
        model.fit(sparse.csr_array(X), y)
