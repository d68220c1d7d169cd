"""Faults that users have reported against other regression software, on each way in."""

import math
import pickle
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pytest import approx

import fastreg as fr
from pieces import merged_fit

X = np.array([1.0, 2, 3, 4, 5])
Y = np.array([2.0, 4, 5, 4, 5])


def as_table(X, y, weights, intercept):
    columns = {f"x{j + 1}": x for j, x in enumerate(np.reshape(X, (len(y), -1)).T)}
    formula = f"y ~ {' + '.join(columns)}{'' if intercept else ' - 1'}"
    table = columns | {"y": np.asarray(y), "w": np.ones(len(y)) if weights is None else weights}
    return formula, table, None if weights is None else "w"


def from_data(convert):
    def fit(X, y, *, weights=None, intercept=True):
        formula, table, name = as_table(X, y, weights, intercept)
        return fr.ols(formula, convert(table), weights=name)

    return fit


def row_by_row(table):
    return ({name: [column[i]] for name, column in table.items()} for i in range(len(table["y"])))


def from_frame_and_series(X, y, **options):
    frame = pd.DataFrame(np.reshape(X, (len(y), -1))).rename(columns=lambda j: f"x{j + 1}")
    return fr.ols(frame, pd.Series(y), **options)


def after_pickling(X, y, **options):
    return pickle.loads(pickle.dumps(fr.ols(X, y, **options)))


WAYS = {
    "arrays": fr.ols,
    "merged": merged_fit,
    "frame and series": from_frame_and_series,
    "dict": from_data(dict),
    "pandas": from_data(pd.DataFrame),
    "polars": from_data(pl.LazyFrame),
    "arrow": from_data(pa.table),
    "stream": from_data(row_by_row),
    "pickled": after_pickling,
}


@pytest.fixture(params=[*WAYS, "csv", "parquet"])
def ols(request, tmp_path):
    def written(table):
        path = tmp_path / f"data.{request.param}"
        getattr(pd.DataFrame(table), f"to_{request.param}")(path, index=False)
        return path

    return WAYS.get(request.param) or from_data(written)


def assert_as_base(fit, intercept=2.2):
    assert fit.params[:2] == approx([intercept, 0.6], rel=1e-14)
    assert (fit.bse[1], fit.pvalues[1]) == approx((0.282843, 0.124027), abs=5e-7)
    assert (fit.rsquared, fit.df_resid) == (approx(0.6, rel=1e-14), 3)


def warned_once(match, fit, *data):
    with pytest.warns(fr.FitWarning, match=match) as caught:
        result = fit(*data)
    assert len(caught) == 1
    assert caught[0].filename != fr.__file__
    assert str(caught[0].message) in result.notes
    assert "nan" not in str(result.summary()).lower()
    return result


def test_timestamps_are_not_taken_for_the_intercept(ols):
    assert_as_base(ols(X + 1.7e9, Y), intercept=-1019999997.8)


def test_huge_units_keep_the_intercept(ols):
    assert ols(X * 1e15, Y).params == approx([2.2, 6e-16], rel=1e-14, abs=0)


def test_a_small_column_survives_beside_a_large_one(ols):
    a, b = 1e7 * np.arange(1, 7), np.array([0, 1, 1, 0, 1, 0])
    fit = warned_once("perfect fit", ols, np.column_stack([a, b]), 1 + 1e-7 * a + 3 * b)
    assert fit.params == approx([1, 1e-7, 3], rel=1e-14, abs=0)


@pytest.mark.parametrize("unit", [1e160, 1e-170, 1e307, 1e-307])
def test_squares_neither_overflow_nor_underflow(ols, unit):
    fit = ols(X * unit, Y * unit)
    assert_as_base(fit, intercept=2.2 * unit)
    assert fit.resid_sd == approx(math.sqrt(0.8) * unit, rel=1e-14, abs=0)
    assert fit.llf == approx(fr.ols(X, Y).llf - 5 * math.log(unit))
    assert fit.fvalue == approx(4.5)
    assert "0.6" in str(fit.summary())
    assert fr.corr(X * unit, Y * unit).r == approx(math.sqrt(0.6), rel=1e-15)


@pytest.mark.parametrize("repeats", [1, 7, 100])
def test_a_constant_predictor_has_no_slope(ols, repeats):
    x, y = np.full(3 * repeats, 0.1), np.tile([1.0, 2, 4], repeats)
    fit = warned_once(r"x1 \(constant\)", ols, x, y)
    assert fit.params == approx([7 / 3, np.nan], nan_ok=True)
    with pytest.warns(fr.FitWarning, match="constant column"):
        assert math.isnan(fr.corr(x, y).r)


def test_a_constant_response_has_no_statistics(ols):
    fit = warned_once("is constant", ols, [1, 2, 4], [0.1, 0.1, 0.1])
    assert fit.params.tolist() == [0.1, 0]
    assert np.isnan([fit.rsquared, fit.rsquared_adj, fit.fvalue, fit.f_pvalue, *fit.pvalues]).all()


def test_no_residual_degrees_of_freedom(ols):
    fit = warned_once("no residual degrees", ols, [1, 3], [5, 9])
    assert fit.params.tolist() == [3, 2]
    assert np.isnan([*fit.bse, *fit.pvalues, fit.rsquared_adj, fit.resid_sd, fit.fvalue]).all()


def test_a_perfect_fit_is_not_noise(ols):
    x = np.arange(1.0, 7)
    fit = warned_once("perfect fit", ols, np.column_stack([x, [3, 1, 4, 1, 5, 9]]), 1 + 2 * x)
    assert fit.params.tolist() == [1, 2, 0]
    assert [fit.ss_residual, fit.resid_sd, *fit.bse, fit.f_pvalue] == [0] * 6
    assert (fit.rsquared, fit.fvalue) == (1, math.inf)
    assert np.isnan([*fit.tvalues, *fit.pvalues]).all()


def test_a_column_given_twice(ols):
    fit = warned_once("x2", ols, np.column_stack([X, X]), Y)
    assert_as_base(fit)
    assert fit.aliased == ["x2"]


def test_rows_of_weight_zero_are_no_observations(ols):
    fit = ols(np.r_[X, 6, 7], np.r_[Y, 50, -50], weights=np.r_[np.ones(5), 0, 0])
    assert_as_base(fit)
    assert (fit.nobs, fit.nobs_dropped, fit.llf) == (5, 0, approx(fr.ols(X, Y).llf))


def test_weights_are_neither_squared_nor_ignored(ols):
    assert ols(X, Y, weights=np.array([1, 1, 1, 1, 4])).params == approx([16 / 7, 39 / 70])


def test_one_nan_drops_one_row(ols):
    fit = ols(np.r_[X, 6], np.r_[Y, np.nan])
    assert_as_base(fit)
    assert "1 row dropped" in fit.summary()


def test_a_mask_is_honoured():
    y = np.ma.masked_equal(np.r_[Y, -999], -999)
    assert_as_base(fr.ols(np.r_[X, 6], y))
    assert_as_base(fr.ols(np.ma.masked_equal(np.r_[X, -9].astype(int)[:, None], -9), y.data))
    assert_as_base(fr.ols("y ~ x", {"x": np.r_[X, 6], "y": y}))


def test_r_squared_without_an_intercept_is_labelled(ols):
    fit = ols(X, [10, 11, 10, 11, 10], intercept=False)
    assert (fit.params[0], fit.rsquared) == approx((2.836364, 0.816370), abs=5e-7)
    assert "R-squared (uncentred)" in fit.summary()


@pytest.mark.parametrize("convert", [dict, lambda d: pd.DataFrame(d).astype({"g": "category"})])
@pytest.mark.parametrize("order", [1, -1])
def test_chunks_with_different_levels(convert, order):
    chunks = [{"g": list("aabb"), "y": [1, 3, 7, 9]}, {"g": list("bbcc"), "y": [7, 9, 3, 5]}]
    chunks = [convert(chunk) for chunk in chunks[::order]]
    expected = {"Intercept": 2, "g[T.b]": 6, "g[T.c]": 2}
    assert fr.ols("y ~ g", chunks).coef == approx(expected)
    assert sum(fr.accumulate("y ~ g", chunk) for chunk in chunks).fit().coef == approx(expected)


@pytest.mark.parametrize("size", [1, 2, 5])
def test_tiny_partitions_and_huge_counts(size):
    acc = sum(fr.Accumulator().update(X[i : i + size], Y[i : i + size]) for i in range(0, 5, size))
    assert_as_base(acc.fit())
    for _ in range(30):
        acc.merge(acc)
    assert (acc.fit().nobs, acc.fit().params[1]) == (5 * 2**30, approx(0.6, rel=1e-15))
    assert acc.corr_matrix().r[0, 1] == approx(math.sqrt(0.6), rel=1e-15)


def test_a_tiny_p_value_has_a_logarithm():
    i = np.arange(1000)
    fit = fr.ols(i, i + 100 * (-1) ** i)
    assert fit.tvalues[1] == approx(91.141, abs=5e-4)
    assert fit.log10_pvalues[1] == approx(-485.39, abs=5e-3)
    assert "4.08e-486" in fit.summary()


def test_a_fit_holds_no_rows():
    fits = [fr.ols("y ~ x", {"x": np.arange(n), "y": np.arange(n) % 7}) for n in (10, 10_000)]
    assert len(pickle.dumps(fits[0])) == len(pickle.dumps(fits[1]))
    with pytest.raises(AttributeError, match="diagnose"):
        _ = fits[0].resid


def test_a_warning_points_at_the_callers_line():
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        fr.Accumulator().update([1, 3], [5, 9]).fit()
    assert [warning.filename for warning in caught] == [__file__]
