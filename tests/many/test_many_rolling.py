import numpy as np
import pandas as pd
import pytest
from alike import AWKWARD, assert_same, awkward, ols_of, quiet_ols
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from statsmodels.regression.rolling import RollingOLS

import exact
import fastreg as fr
from kinds import HARD


def window_of(row, window):
    return slice(max(row + 1 - (window or row + 1), 0), row + 1)


@pytest.mark.parametrize("window", [12, 150, 300, None])
@pytest.mark.parametrize("kind", AWKWARD)
def test_each_window_equals_its_own_ols(kernel, kind, window):
    X, y, options = awkward(kind, np.random.default_rng(1), 1100)
    fits = fr.rolling_ols(X, y, window, min_nobs=1, expanding=True, **options)
    for row in range(9, 1100, 53):
        assert_same(fits, row, ols_of(window_of(row, window), X, y, options))


@settings(max_examples=40)
@given(st.integers(1, 900), st.integers(1, 1000), st.booleans())
def test_every_window_has_the_right_rows(rows, window, with_factor):
    y = np.random.default_rng(rows).integers(0, 1000, rows + 1)
    data = {"y": y, "g": np.arange(rows + 1) % 2}
    formula = "y ~ C(g) - 1" if with_factor else "y ~ 1"
    fits = fr.rolling_ols(formula, data, window, min_nobs=1, expanding=True)
    even = pd.Series(np.where(data["g"] * with_factor, np.nan, y))
    assert_allclose(fits.params[:, 0], even.rolling(window, min_periods=1).mean(), rtol=1e-12)
    assert_array_equal(fits.nobs, np.minimum(np.arange(rows + 1) + 1, window))


@pytest.mark.parametrize("kind", HARD)
def test_digits_against_exact_arithmetic(kernel, kind):
    X, y = kind(np.random.default_rng(2), 700)
    fits, truth = fr.rolling_ols(X, y, window=400), exact.solve(X[-400:], y[-400:])
    assert exact.coefficient_digits(fits.params[-1], truth) > 10
    assert exact.digits(fits.bse[-1], truth.bse) > 10


@pytest.mark.parametrize("options", [{}, {"min_nobs": 18}, {"min_nobs": 6, "expanding": True}])
def test_against_statsmodels(options):
    X, y, _ = awkward("plain", np.random.default_rng(3), 200)
    y[30::11] = y[100:103] = np.nan
    truth = RollingOLS(y, np.column_stack([np.ones(200), X]), 20, **options).fit(use_t=True)
    fits = fr.rolling_ols(X, y, window=20, **options)
    for member in ("params", "bse", "tvalues", "rsquared"):
        assert_allclose(getattr(fits, member), getattr(truth, member), rtol=1e-8)
    assert_array_equal(fits.keys, np.arange(200))


@pytest.mark.parametrize("outlier", [1e10, 1e100, -1e308])
def test_an_outlier_leaves_no_trace(kernel, outlier):
    x = [1, 2, outlier, 3, 1, 4, 2, 5, 3, 6, 4, 7]
    y = [2, 1, outlier, 5, 2, 7, 5, 9, 8, 11, 9, 16]
    slopes = fr.rolling_ols(x, y, window=4).params[-6:, 1]
    assert_allclose(slopes, [1.5, 1.6, 1.1, 1.3, 0.9, 1.8], rtol=4e-16)


def test_statuses():
    fits = fr.rolling_ols([1, 2, 3, 3, 3, np.nan, np.nan], [1, 3, 2, 5, 4, 1, 1], window=3)
    expected = ["window not full"] * 2 + ["ok"] * 2 + ["redundant columns"] * 2 + ["too few rows"]
    assert fits.status.tolist() == expected
    assert np.isnan(fr.rolling_ols([1, 2, 3], [1, 3, 2], window=10**30).params).all()
    with pytest.raises(TypeError, match="no whole fits"):
        fits[3]


def test_factors_in_frames_streams_and_files(tmp_path):
    rng = np.random.default_rng(4)
    data = pd.DataFrame(rng.normal(size=(300, 2)), columns=["a", "y"]).assign(w=rng.random(300))
    data["g"] = [None] * 20 + [*rng.choice(list("qr"), 130), *rng.choice(list("pqr"), 150)]
    data.to_csv(tmp_path / "rows.csv", index=False)
    batches = (data[start : start + 20].to_dict("list") for start in range(0, 300, 20))
    for source in (data, batches, tmp_path / "rows.csv"):
        fits = fr.rolling_ols("y ~ a * g", source, window=40, weights="w")
        for row in range(45, 300, 19):
            rows = data[window_of(row, 40)]
            fit, lacks_base = quiet_ols("y ~ a * g", rows, weights="w"), "p" not in set(rows.g)
            assert_same(fits, row, fit, undefined=fits.names * lacks_base)


def test_a_stream_may_reuse_its_buffer_and_change_its_unit():
    y = np.random.default_rng(5).normal(size=40)
    times = np.datetime64("2024-01-01", "s") + np.arange(40)

    def batches():
        buffer = np.empty(20)
        for half, unit in ((slice(20), "M8[s]"), (slice(20, 40), "M8[us]")):
            buffer[:] = y[half]
            yield {"t": times[half].astype(unit), "y": buffer}

    fits = fr.rolling_ols("y ~ t", batches(), window=10)
    assert_allclose(fits.params, fr.rolling_ols(times, y, window=10).params, rtol=1e-13)


def test_bits_do_not_depend_on_threads():
    X, y, _ = awkward("outliers", np.random.default_rng(6), 80_000)
    one, three = (fr.rolling_ols(X, y, window=700, threads=threads) for threads in (1, 3))
    assert_array_equal(one.params, three.params)
    assert_same(three, -1, fr.ols(X[-700:], y[-700:]))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"window": 0}, "window must be"),
        ({"window": 2.5}, "window must be"),
        ({"window": 2, "min_nobs": 3}, "only 2 rows"),
        ({"missing": "raise"}, "'x1' has a missing value in row 1"),
        ({"weights": [1, 1, np.inf]}, "infinite value in row 2"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(fr.DataError, match=message):
        fr.rolling_ols([1, np.nan, 3], [1, 2, 4], **options)


def test_a_result_too_large_to_hold_is_refused():
    column = np.broadcast_to(1.0, 10**12)
    with pytest.raises(fr.DataError, match="would take"):
        fr.rolling_ols(column, column, window=5)


def test_a_window_in_the_place_of_y_is_not_ignored():
    with pytest.raises(fr.DataError, match="name any options"):
        fr.rolling_ols("y ~ x", 2, data={"x": [1, 2, 4], "y": [1, 5, 2]})
