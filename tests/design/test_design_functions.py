"""Comparisons, asinh, sin and cos in a formula, and names that hold full-width signs."""

import pickle

import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastreg as fr

rng = np.random.default_rng(0)
A, B = rng.integers(-3, 4, (2, 300)).astype(float)
A[5] = np.nan
Y = rng.normal(size=300)


@pytest.mark.parametrize(
    ("term", "column"),
    [
        ("I(a < b)", A < B),
        ("I(a <= 1)", A <= 1),
        ("I(a > b + 1)", A > B + 1),
        ("I(a >= b)", A >= B),
        ("I(a / 10 == 0.3)", A / 10 == 0.3),
        ("I(a != b)", A != B),
        ("I((a > 0) * (a - b))", (A > 0) * (A - B)),
        ("asinh(a)", np.arcsinh(A)),
        ("sin(a / 3)", np.sin(A / 3)),
        ("cos(a)", np.cos(A)),
    ],
)
def test_a_term_is_numpys_column_and_keeps_its_gaps(term, column):
    data = {"y": Y, "a": A, "b": B}
    column = np.where(np.isnan(A), np.nan, column)
    fit = pickle.loads(pickle.dumps(fr.ols(f"y ~ {term}", data)))
    line = np.polyfit(np.delete(column, 5), np.delete(Y, 5), 1)
    assert fit.nobs_dropped == 1
    assert_allclose(fit.predict(data), np.polyval(line, column), rtol=1e-10)


def test_times_compare_to_the_nanosecond_in_any_units():
    start = np.datetime64("2024-01-01", "s") + np.arange(300)
    end = start.astype("M8[ns]") + B.astype(int)
    for sign, truth in [(">", B > 0), ("==", B == 0)]:
        data = {"y": Y, "start": start, "end": end}
        fit = fr.ols(f"y ~ 0 + I(end {sign} start)", data)
        assert_array_equal(fit.predict(data) != 0, truth)


def test_a_wave_over_unix_seconds_keeps_its_phase():
    t = 1.7e9 + np.arange(300)
    with mpmath.workdps(40):
        wave = np.array([mpmath.sin(mpmath.mpf(each) / 7) for each in t], float)
    fit = fr.ols("y ~ sin(t / 7)", {"y": Y, "t": t})
    assert_allclose(fit.params[::-1], np.polyfit(wave, Y, 1), rtol=1e-12)


def test_a_stored_name_keeps_its_full_width_signs():
    data = {"y": Y, "甲＋乙": B}
    fit = pickle.loads(pickle.dumps(fr.ols("y ～ `甲＋乙` ＋ cos（`甲＋乙`）", data)))
    assert fit.names == ["Intercept", "甲＋乙", "cos(甲＋乙)"]
    assert np.isfinite(fit.predict(data)).all()
