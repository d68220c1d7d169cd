"""Redundant columns are caught, and merely hard ones kept."""

import numpy as np
import pytest

import fastreg as fr
from pieces import merged_fit


def duration(rng, n):
    start = 1.7e9 + rng.uniform(0, 1e6, n)
    length = rng.exponential(100, n)
    return np.column_stack([start, start + length, length])


def duration_in_nanoseconds(rng, n):
    start = 1_700_000_000 * 10**9 + rng.integers(0, 10**17, n)
    length = rng.integers(0, 10**12, n)
    return np.column_stack([start, start + length, length])


def tenth(rng, n):
    x = rng.lognormal(sigma=3, size=n)
    return np.column_stack([x, rng.normal(size=n), 0.1 * x])


def float32_sum(rng, n):
    parts = rng.uniform(0, 100, size=(n, 5)).astype(np.float32)
    return np.column_stack([parts, parts.sum(axis=1)])


def fifteen_digit_export(rng, n):
    parts = rng.uniform(1, 1.2, size=(n, 2)) * [1, 0.01]
    return np.char.mod("%.15g", np.column_stack([parts, parts.sum(axis=1)])).astype(float)


def skewed_whole_sum(rng, n):
    parts = np.round(rng.lognormal(6, 4, size=(n, 3)))
    return np.column_stack([parts, parts @ [1, 3, -7]])


def all_the_dummies(rng, n):
    return (rng.permutation(n)[:, None] % 3 == np.arange(3)).astype(float)


def shares_of_a_whole(rng, n):
    return rng.dirichlet(np.ones(16), n)


def fahrenheit(rng, n):
    celsius = rng.normal(15, 8, n)
    return np.column_stack([celsius, celsius * 9 / 5 + 32])


REDUNDANT = [
    *(duration, duration_in_nanoseconds, tenth, float32_sum, fifteen_digit_export),
    *(skewed_whole_sum, all_the_dummies, shares_of_a_whole, fahrenheit),
]
SIZES = [*[20, 100, 257, 1000] * 8, 5000, 40_000]


@pytest.mark.parametrize("fit", [fr.ols, merged_fit])
@pytest.mark.parametrize("kind", REDUNDANT)
def test_the_last_column_goes_and_the_rest_equal_the_fit_without_it(kernel, fit, kind):
    for seed, rows in enumerate(SIZES):
        rng = np.random.default_rng(seed)
        X, y = kind(rng, rows), rng.normal(size=rows)
        weights = rng.uniform(0.1, 3, rows) if seed % 3 == 0 else None
        with pytest.warns(fr.FitWarning, match="collinear") as caught:
            found = fit(X, y, weights=weights)
        without = fr.ols(X[:, :-1], y, weights=weights)
        assert len(caught) == 1
        assert found.aliased == [f"x{X.shape[1]}"], seed
        assert found.df_resid == without.df_resid
        assert np.isnan([found.params[-1], found.bse[-1], *found.cov_params()[-1]]).all()
        assert (np.abs(found.params[:-1] - without.params) <= 1e-9 * without.bse).all()


def test_a_response_of_a_trillion_give_or_take_a_tenth_is_no_perfect_fit(kernel):
    for seed, rows in enumerate(SIZES):
        rng = np.random.default_rng(seed)
        x, y = rng.normal(size=rows), 1e12 + rng.uniform(-0.1, 0.1, rows)
        assert fr.ols(x, y).resid_sd == pytest.approx(fr.ols(x, y - 1e12).resid_sd, rel=1e-13)


def test_float32_years_and_their_squares_are_kept(kernel):
    for seed, rows in enumerate(SIZES):
        rng = np.random.default_rng(seed)
        year = (2020 + rng.permutation(rows) % 5).astype(np.float32)
        y = rng.normal(size=rows)
        centred = fr.ols(np.column_stack([year - 2022, (year - 2022) ** 2]), y)
        found = fr.ols(np.column_stack([year, year**2]), y)
        assert found.tvalues[2] == pytest.approx(centred.tvalues[2], abs=1e-10)


@pytest.mark.parametrize("columns", [1, 3, 20])
def test_a_perfect_fit_is_recognised_through_rounding(kernel, columns):
    for seed, rows in enumerate(SIZES):
        rng = np.random.default_rng(seed)
        X, slopes = rng.lognormal(size=(rows + 5, columns)), rng.normal(size=columns)
        with pytest.warns(fr.FitWarning, match="perfect fit"):
            found = fr.ols(X, 0.3 + X @ slopes)
        assert found.ss_residual == 0
        np.testing.assert_allclose(found.params, [0.3, *slopes], rtol=0, atol=1e-11)


def test_more_columns_than_rows(kernel):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(4, 9)), rng.normal(size=4)
    with pytest.warns(fr.FitWarning) as caught:
        found = fr.ols(X, y)
    assert len(caught) == 2
    assert found.aliased == [f"x{j}" for j in range(4, 10)]
    expected = np.linalg.solve(np.column_stack([np.ones(4), X[:, :3]]), y)
    np.testing.assert_allclose(found.params[:4], expected, rtol=1e-12)
