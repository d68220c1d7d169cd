"""Seeded properties of the accumulator and solver, against exact arithmetic."""

from itertools import pairwise

import numpy as np
import pytest
from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st

import exact
import fastreg as fr

quick = settings(max_examples=120, suppress_health_check=[HealthCheck.function_scoped_fixture])


@st.composite
def problems(draw):
    """Noise from a seed keeps a problem regular, while its shape, types and scales are drawn."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    rows, columns = draw(st.integers(40, 700)), draw(st.integers(1, 6))
    dtype = np.dtype(draw(st.sampled_from(["f8", "f8", "f4", "i4", "i8"])))
    scale, offset = {
        "f8": (st.sampled_from([1, 1e-3, 1e9, 1e-140, 1e140]), st.sampled_from([0, 3, -1e4, 1e8])),
        "f4": (st.sampled_from([1, 1e-20, 1e20]), st.sampled_from([0, 100])),
        "i4": (st.just(1000), st.sampled_from([0, -1e6])),
        "i8": (st.just(1000), st.sampled_from([0, 1e15])),
    }[dtype.str[1:]]
    noise = rng.normal(size=(rows, columns))
    X = np.column_stack([(column + draw(offset)) * draw(scale) for column in noise.T]).astype(dtype)
    X = draw(st.sampled_from([X, np.asfortranarray(X), X.repeat(2, 1)[:, ::2]]))
    y = noise.sum(axis=1) + rng.normal(size=rows) * draw(st.sampled_from([1, 1e-2]))
    y = (y + draw(st.sampled_from([0, 1e6]))) * draw(st.sampled_from([1, 1e-100, 1e100]))
    y[rng.random(rows) < draw(st.sampled_from([0, 0.01, 0.3]))] = np.nan
    weights = rng.lognormal(size=rows) * (rng.random(rows) > 0.1)
    weights = draw(st.sampled_from([None, weights, weights * 1e-60, weights * 1e60]))
    return X, y, weights


def complete(X, y, weights):
    kept = ~np.isnan(y)
    return X[kept], y[kept], None if weights is None else weights[kept]


def assert_exact(fit, truth):
    assert exact.coefficient_digits(fit.params, truth) >= 13
    assert exact.digits(fit.bse, truth.bse) >= 13
    assert exact.digits(fit.resid_sd, truth.resid_sd) >= 13


@quick
@given(problems())
def test_any_shape_type_scale_weights_and_missing_pattern(kernel, problem):
    X, y, weights = problem
    assert_exact(fr.ols(X, y, weights=weights), exact.solve(*complete(*problem)))


@quick
@given(problems(), st.lists(st.floats(0, 1), max_size=8), st.randoms(use_true_random=False))
def test_any_row_order_split_and_merge_order(kernel, problem, cuts, random):
    X, y, weights = problem
    order = np.random.default_rng(random.getrandbits(32)).permutation(len(y))
    ends = sorted([0, len(y), *(int(cut * len(y)) for cut in cuts)])
    parts = [
        fr.Accumulator().update(X[rows], y[rows], None if weights is None else weights[rows])
        for rows in (order[start:stop] for start, stop in pairwise(ends))
    ]
    while len(parts) > 1:
        random.shuffle(parts)
        parts.append(parts.pop() + parts.pop())
    assert_exact(parts[0].fit(), exact.solve(*complete(*problem)))


@quick
@given(problems(), st.integers(-300, 300), st.integers(-300, 300))
def test_units_change_no_test(problem, x_power, y_power):
    X, y, weights = problem
    assume(X.dtype == np.float64 and abs(x_power - y_power) < 150)
    fit = fr.ols(X, y, weights=weights)
    rescaled = fr.ols(np.ldexp(X, x_power), np.ldexp(y, y_power), weights=weights)
    np.testing.assert_allclose(rescaled.tvalues, fit.tvalues, rtol=1e-13, atol=1e-13)
    assert rescaled.rsquared == pytest.approx(fit.rsquared, rel=1e-14)


@settings(quick, max_examples=40)
@given(st.integers(0, 2**32), st.integers(2, 5), st.booleans(), st.sampled_from([0, 1.7e9]))
def test_factors_summed_by_level_equal_dense_dummies(kernel, seed, levels, weighted, offset):
    rng = np.random.default_rng(seed)
    g, h = rng.permutation(600) % levels, rng.permutation(600) % 2
    x, y = offset + 100 * rng.normal(size=600), rng.normal(size=600)
    weights = rng.lognormal(size=600) if weighted else None
    dummies = (g[:, None] == np.arange(1, levels)).astype(float)
    X = np.column_stack([dummies, x, h, dummies * x[:, None], dummies * h[:, None]])
    fit = fr.ols("y ~ C(g) * (x + C(h))", {"y": y, "g": g, "h": h, "x": x}, weights=weights)
    assert_exact(fit, exact.solve(X, y, weights))
