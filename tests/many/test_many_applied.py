"""Many fits back on the rows."""

import pickle
import warnings

import dask.dataframe as dd
import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from alike import AWKWARD, awkward, ols_of, panel, quiet_ols
from numpy.testing import assert_allclose, assert_array_equal

import fastreg as fr

DATA = panel()


def quiet_predict(fit, rows):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", fr.FitWarning)
        return fit.predict(rows)


@pytest.mark.parametrize(
    "formula", ["y ~ a + b", "y ~ a + g + rare", "log(w) ~ t + I(2 * a) + a", "y ~ 0 + g"]
)
def test_each_row_has_its_groups_fit(formula):
    data = panel(groups=40)
    data.loc[::50, "y"] = np.nan
    found = fr.ols_by(formula, data, by="k").augment(data)
    for _, rows in data.dropna().groupby("k"):
        own = data[data.k == rows.k.iloc[0]]
        if rows.g.nunique() > 1:
            expected = quiet_predict(quiet_ols(formula, own), rows)
            assert_allclose(found.fitted[rows.index], expected, rtol=1e-11, atol=1e-13)
    response = np.log(data.w) if "log" in formula else data.y
    assert_allclose(found.resid, response - found.fitted, atol=1e-14)
    assert found.fitted[::50].notna().sum() > 12


@pytest.mark.parametrize("kind", sorted(set(AWKWARD) - {"outliers", "exact"}))
def test_predictions_keep_their_digits(kind):
    X, y, options = awkward(kind, np.random.default_rng(1), 300)
    by = np.arange(300) // 150
    groups, windows = fr.ols_by(X, y, by=by, **options), fr.rolling_ols(X, y, 150, **options)
    expected = quiet_predict(ols_of(by == 1, X, y, options), X[150:])
    assert_allclose(groups.predict(X, by=by)[150:], expected, rtol=1e-11)
    assert_allclose(windows.predict(X)[-1], expected[-1], rtol=1e-11)


def test_what_a_group_does_not_determine_is_nan():
    data = {
        "k": [1] * 4 + [2] * 4,
        "g": list("bbccabcc"),
        "x": [7] * 4 + [1, 2, 3, 5],
        "y": range(8),
    }
    fits = fr.ols_by("y ~ x + g", data, by="k")
    new = {"k": [1, 1, 1, 1, None], "g": list("bcabb"), "x": [7, 7, 7, 8, 7]}
    assert_allclose(fits.predict(new), [0.5, 2.5, np.nan, np.nan, np.nan])
    for change, message in (({"k": 3}, "no fit for k = 3"), ({"g": "z"}, "level 'z'")):
        record = {"k": 2, "g": "a", "x": 1} | change
        with pytest.raises(fr.DataError, match=message):
            fits.predict(record)
        assert np.isnan(fits.predict(record, unseen="nan")).all()


@pytest.mark.parametrize(
    "options", [{"window": 40}, {"window": "40d"}, {"halflife": 9}, {"halflife": "9d"}]
)
@pytest.mark.parametrize("formula", ["y ~ a + b", "y ~ a + g + rare"])
def test_a_forecast_never_sees_its_own_row_or_a_later_one(options, formula):
    def forecasts(data):
        return fr.rolling_ols(formula, data, by="k", on="t", **options).predict(data, lag=1)

    day, before = pd.Timestamp("2024-07-01"), forecasts(DATA)
    after = forecasts(DATA.assign(y=DATA.y.where(DATA.t < day, 1e6 * DATA.a)))
    known = DATA.t <= day
    assert (DATA.t == day).any()
    assert_allclose(after[known], before[known], rtol=1e-12)
    assert np.isfinite(before[known]).mean() > 0.6
    assert (after != before)[DATA.t > day + pd.Timedelta("20D")].all()


@pytest.mark.parametrize("window", [30, "30d"])
@pytest.mark.parametrize("lag", [0, 1, 2])
def test_a_row_gets_the_latest_window(window, lag):
    fits = fr.rolling_ols("y ~ a", DATA, window, by="k", on="t")
    found, expected = fits.predict(DATA, lag=lag), np.full(len(DATA), np.nan)
    for _, rows in DATA.sort_values("t", kind="stable").groupby("k"):
        latest = rows.reset_index().groupby("t")["index"].last().shift(lag)
        fitted = latest[rows.t].to_numpy() if lag else rows.index.to_numpy()
        params = np.vstack([fits.params, [np.nan] * 2])[np.nan_to_num(fitted, nan=-1).astype(int)]
        expected[rows.index] = params[:, 0] + params[:, 1] * rows.a
    assert_allclose(found, expected, rtol=1e-11)
    if lag or window == "30d":
        assert_array_equal(fits.predict(DATA[::-3], lag=lag), found[::-3])


def test_windows_without_times_go_by_row():
    fits = fr.rolling_ols("y ~ a", DATA, 30, by="k")
    earlier = pd.DataFrame(fits.params).groupby(DATA.k).shift()
    assert_allclose(fits.augment(DATA, lag=1).fitted, earlier[0] + earlier[1] * DATA.a, rtol=1e-11)
    for other in (DATA[:100], DATA[::-1], pl.from_pandas(DATA).lazy()):
        with pytest.raises(fr.DataError, match="only to the fitted rows"):
            fits.augment(other, lag=1)
    plain = fr.rolling_ols("y ~ a", DATA, 30)
    with pytest.raises(fr.DataError, match="only to the fitted rows"):
        plain.predict(DATA[::-1])


@pytest.mark.parametrize("is_rolling", [False, True])
def test_every_kind_of_frame(is_rolling):
    if is_rolling:
        fits, lag = fr.rolling_ols("y ~ a + g", DATA, "60d", by="k", on="t"), 1
    else:
        fits, lag = fr.ols_by("y ~ a + g", DATA, by="k"), 0
    expected = DATA.y - fits.predict(DATA, lag=lag)
    for frame, collect in [
        (DATA.set_index(["k", "t"]), lambda found: found),
        (pl.from_pandas(DATA), pl.DataFrame.to_pandas),
        (pl.from_pandas(DATA).lazy(), lambda found: found.collect().to_pandas()),
        (pa.table(DATA), pa.Table.to_pandas),
        *[(duckdb.from_df(DATA), lambda found: found.df())] * (duckdb.__version__[:2] != "1."),
        (dd.from_pandas(DATA, npartitions=2), lambda found: found.compute()),
    ]:
        found = fits.augment(frame, lag=lag)
        assert type(found) is type(frame)
        assert_allclose(collect(found).resid, expected, rtol=1e-11)


def test_responses_have_a_column_each():
    fits = fr.ols_multi("y + b ~ a + g", DATA)
    expected = np.column_stack([fr.ols(f"{each} ~ a + g", DATA).predict(DATA) for each in "yb"])
    assert_allclose(fits.predict(DATA), expected, rtol=1e-12)
    found = fits.augment(DATA.drop(columns="y"))
    assert list(found.columns[-3:]) == ["fitted_y", "fitted_b", "resid_b"]
    assert_allclose(found.resid_b, DATA.b - expected[:, 1], rtol=1e-11)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "pass by="),
        ({"lag": 1}, "for windows"),
        ({"lag": -1}, "lag must"),
        ({"unseen": 0}, "unseen must"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(fr.DataError, match=message):
        fr.ols_by("y ~ a", DATA, by=DATA.t.dt.month).predict(DATA, **options)


def tied(times):
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(2, len(times)))
    return pd.DataFrame({"t": times, "x": x, "y": y})


@pytest.mark.parametrize("parts", [1, 3])
def test_ties_in_a_lazy_frame_do_not_depend_on_its_partitions(parts):
    data = tied(np.arange(30) // 3)
    fits = fr.rolling_ols("y ~ x", data, window=3, on="t")
    found = fits.augment(dd.from_pandas(data, npartitions=parts)).compute(scheduler="sync")
    expected = [np.polyval(np.polyfit(own.x, own.y, 1), own.x) for _, own in data.groupby("t")]
    assert_allclose(found["fitted"], np.concatenate(expected), rtol=1e-10)


@pytest.mark.parametrize(("fitted", "given"), [("f4", "f8"), ("f8", "f4")])
def test_a_forecast_does_not_see_its_own_time_in_another_float_type(fitted, given):
    data = tied(np.arange(20) / 10)
    fits = fr.rolling_ols("y ~ 1", data.astype({"t": fitted}), window=1, on="t")
    assert_allclose(fits.predict(data.astype({"t": given}), lag=1), data.y.shift())


def test_times_that_overflow_a_finer_unit_are_refused():
    early = tied(np.arange(4).astype("M8[D]").astype("M8[ns]"))
    late = tied(np.array(["2400-01-01"], "M8[s]"))
    for call in (
        lambda: fr.rolling_ols("y ~ x", early, on="t").predict(late),
        lambda: fr.rolling_ols("y ~ x", late, on="t").predict(early),
        lambda: fr.rolling_ols("y ~ x", [early, late], on="t"),
    ):
        with pytest.raises(fr.DataError, match="2400-01-01"):
            call()


def test_key_columns_may_be_named_in_another_order():
    data = {"a": [0, 0, 1, 1], "b": [0, 1, 0, 1], "y": [1, 2, 3, 4]}
    assert_allclose(fr.ols_by("y ~ 1", data, by=["a", "b"]).predict(data, by=["b", "a"]), data["y"])


@pytest.mark.parametrize("other", ["p", "r"])
def test_a_level_met_only_in_a_groups_dropped_rows_gives_nan(other):
    data = pd.DataFrame({"k": [0, 0, 0, 0, 1], "f": [*"ppqr", other], "y": [1, 3, 5, None, 7]})
    fit = pickle.loads(pickle.dumps(fr.ols_by("y ~ f", data, by="k")[0]))
    assert_allclose(fit.predict(data[:4]), [2, 2, 5, np.nan])
    with pytest.raises(fr.DataError, match="unseen"):
        fit.predict({"f": ["new"]})


@pytest.mark.parametrize("form", ["%m/%d/%Y", "%d.%m.%Y", "%Y-%m-%d %H:%M:%S%z"])
def test_a_file_orders_windows_by_dates_in_any_spelling(form, tmp_path):
    zone, path = "Europe/Paris" if "%z" in form else None, tmp_path / "rows.csv"
    data = tied(pd.date_range("2024-03-01", periods=40, tz=zone)[::-1])
    data.to_csv(path, index=False, date_format=form)
    for rows in (data, path):
        fits = fr.rolling_ols("y ~ 1", rows, window="12h", on="t")
        assert_allclose(fits.predict(path, lag=1), data.y.shift(-1))
