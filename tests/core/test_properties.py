"""Seeded properties of the accumulator and solver, against exact arithmetic."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st

import exact
import fastreg as fr

quick = settings(max_examples=60, suppress_health_check=[HealthCheck.function_scoped_fixture])


UNITS = {  # by dtype: scales, then offsets in those units
    "f8": ([1, 1e-3, 1e9, 1e-140, 1e140], [0, 3, -1e4, 1e8]),
    "f4": ([1, 1e-20, 1e20], [0, 100]),
    "f2": ([1, 100], [0, 3]),
    "i8": ([1000], [0, 1e15]),
    "i4": ([1000], [0, -1e6]),
    "u2": ([1000], [30]),
    "i1": ([20], [0]),
    "b1": ([1], [0]),
}
LAYOUTS = [
    np.ascontiguousarray,
    np.asfortranarray,
    lambda values: values.repeat(2, -1)[..., ::2],
    lambda values: values[::-1].copy()[::-1],
    lambda values: values.astype(values.dtype.newbyteorder()),
]


class Problem(NamedTuple):
    X: np.ndarray
    y: np.ndarray
    weights: np.ndarray | None
    freq_weights: np.ndarray | None
    intercept: bool

    def rows(self, chosen):
        return Problem(*(each[chosen] if np.ndim(each) else each for each in self))

    def passed_to(self, function, **options):
        X, y, *_ = self
        return function(X, y, **dict(zip(self._fields[2:], self[2:], strict=True)), **options)

    def solved(self):
        absent = np.ma.getmaskarray(self.X).any(axis=1) | np.isnan(self.y)
        X, y, weights, counts, intercept = self.rows(~absent)
        kept = np.flatnonzero(~np.isnan(X := np.asarray(X)).any(axis=1))
        kept = kept if counts is None else kept.repeat(counts[kept])
        return exact.solve(X[kept], y[kept], None if weights is None else weights[kept], intercept)


@st.composite
def problems(draw, most_rows=700):
    """Noise from a seed keeps a problem regular, while its shape, types and scales are drawn."""

    def one_of(*choices):
        return choices[draw(st.integers(0, len(choices) - 1))]

    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    dtype, columns = one_of("f8", "f8", "f8", *UNITS), one_of(1, 1, 2, 3, 4, 5, 6, 9, 13)
    rows, intercept = draw(st.integers(40 + 6 * columns, most_rows)), one_of(True, True, False)
    noise = rng.normal(size=(rows, columns)).clip(-6, 6)
    scales, offsets = UNITS[dtype]
    offsets = offsets if intercept else offsets[:1]  # or the columns would be nearly equal
    X = np.column_stack([(column + one_of(*offsets)) * one_of(*scales) for column in noise.T])
    X = X > 0 if dtype == "b1" else X.astype(dtype)
    y = noise.sum(axis=1) + rng.normal(size=rows) * one_of(1, 1e-2, 1e3)
    y = (y + one_of(0, 1e6)) * one_of(1, 1e-100, 1e100)
    y[rng.random(rows) < one_of(0, 0.01, 0.3)] = np.nan
    y[: one_of(0, 0, rows // 4)] = np.nan

    gaps, marked_by = rng.random(X.shape) < 0.1 / columns, one_of(None, "NaN", "mask")
    if marked_by == "NaN" and dtype[0] == "f":
        X[gaps] = np.nan
    X = one_of(*LAYOUTS)(X)
    if marked_by == "mask":
        X = np.ma.array(X, mask=gaps)
    weights = rng.lognormal(size=rows) * (rng.random(rows) > 0.1)
    weights = one_of(None, None, weights, weights * 1e-60, weights * 1e60)
    counts = one_of(None, None, rng.integers(0, 5, rows))
    return Problem(X, one_of(*LAYOUTS)(y), weights, counts, intercept)


def assert_exact(fit, truth, row=...):
    params, bse, resid_sd = (np.asarray(each)[row] for each in (fit.params, fit.bse, fit.resid_sd))
    assert exact.coefficient_digits(params, truth) >= 13
    assert exact.digits(bse, truth.bse) >= 13
    assert exact.digits(resid_sd, truth.resid_sd) >= 13


@quick
@given(problems())
def test_any_shape_type_stride_scale_weights_and_missing_pattern(kernel, problem):
    assert_exact(problem.passed_to(fr.ols), problem.solved())


@quick
@given(problems(), st.lists(st.floats(0, 1), max_size=8), st.randoms(use_true_random=False))
def test_any_row_order_split_and_merge_order(kernel, problem, cuts, random):
    order = np.random.default_rng(random.getrandbits(32)).permutation(len(problem.y))
    ends = sorted([0, len(order), *(int(cut * len(order)) for cut in cuts)])
    parts = [
        fr.Accumulator(intercept=problem.intercept).update(*problem.rows(order[start:stop])[:4])
        for start, stop in pairwise(ends)
    ]
    while len(parts) > 1:
        random.shuffle(parts)
        parts.append(parts.pop() + parts.pop())
    assert_exact(parts[0].fit(), problem.solved())


@settings(quick, max_examples=40)
@given(problems(most_rows=300), st.sampled_from([2, 260]))
def test_any_group_window_and_response(kernel, problem, groups):
    truth, rows = problem.solved(), np.arange(len(problem.y))
    shuffled = np.random.default_rng(0).permutation(groups * len(rows))
    fits = problem.rows(shuffled // groups).passed_to(fr.ols_by, by=shuffled % groups)
    assert_exact(fits, truth, groups - 1)
    # Once the window has filled, it holds each row once.
    fits = problem.rows(np.r_[rows, rows]).passed_to(fr.rolling_ols, window=len(rows))
    for row in (len(rows) - 1, len(rows) + 17, -1):
        assert_exact(fits, truth, row)
    both = problem._replace(y=np.column_stack([-problem.y, problem.y, rows % 3]))
    assert_exact(both.passed_to(fr.ols_multi), truth, 1)


@quick
@given(problems(), st.integers(-300, 300), st.integers(-75, 75))
def test_units_change_no_test(problem, x_power, difference):
    assume(problem.X.dtype.str[1:] == "f8")
    rescaled = problem._replace(
        X=problem.X * 2.0**x_power, y=problem.y * 2.0 ** (x_power + difference)
    )
    fit, other = problem.passed_to(fr.ols), rescaled.passed_to(fr.ols)
    np.testing.assert_allclose(other.tvalues, fit.tvalues, rtol=1e-13, atol=1e-13)
    assert other.rsquared == pytest.approx(fit.rsquared, rel=1e-14)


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
