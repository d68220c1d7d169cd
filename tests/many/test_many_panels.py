"""Windows by group, by time and with decay."""

import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
from alike import AWKWARD, assert_same, awkward, decayed_fit, ols_of, panel, quiet_ols
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import fastreg as fr

DATA = panel()


def rows_of(data, row, window):
    own = data[data.k == data.k[row]].sort_values("t", kind="stable")
    if isinstance(window, str):
        return own[(own.t <= data.t[row]) & (own.t > data.t[row] - pd.Timedelta(window))]
    return own.loc[:row].tail(window or len(own))


@pytest.mark.parametrize("window", [25, 200, None, "30D", "200D"])
@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ a + b", {}),
        ("y ~ rare + a + b", {"weights": "w", "freq_weights": "n"}),
        ("y ~ a * g", {}),
    ],
)
def test_each_window_equals_its_own_ols(kernel, window, formula, options):
    fits = fr.rolling_ols(formula, DATA, window, by="k", on="t", expanding=True, **options)
    for row in range(0, len(DATA), 61):
        rows = rows_of(DATA, row, window)
        if len(rows) < 20 or rows.g.nunique() < 2:
            continue
        fit = quiet_ols(formula, rows, **options)
        lacks_base = "g" in formula and "p" not in set(rows.g)
        if "g" not in formula or not fit.aliased:
            assert_same(fits, row, fit, undefined=fits.names * lacks_base)
        assert fits.nobs_dropped[row] == fit.nobs_dropped


@settings(max_examples=40)
@given(
    st.integers(1, 1500),
    st.integers(1, 30),
    st.integers(1, 2000),
    st.integers(1, 900),
    st.booleans(),
)
def test_every_window_has_the_right_rows(rows, groups, days, length, is_timed):
    data = panel(rows, rows, groups, days)
    window = f"{length}D" if is_timed else length
    fits = fr.rolling_ols("y ~ 1", data, window, by="k", on="t", expanding=True)
    k, t = pd.factorize(data.k)[0], (data.t - data.t.min()).dt.days.to_numpy()
    if not is_timed:
        t = data.groupby("k").t.rank(method="first").to_numpy()
    inside = (k == k[:, None]) & (t <= t[:, None]) & (t > t[:, None] - length)
    assert_array_equal(fits.nobs, inside.sum(axis=1))
    assert_allclose(fits.params[:, 0], inside @ data.y / fits.nobs, rtol=1e-10, atol=1e-13)


@pytest.mark.parametrize("kind", AWKWARD)
def test_awkward_values_in_shuffled_rows(kind):
    rng = np.random.default_rng(1)
    X, y, options = awkward(kind, rng, 600)
    order, times = rng.permutation(600), np.sort(rng.integers(0, 900, 600)).astype("M8[s]")
    shuffled = {name: each[order] if np.ndim(each) else each for name, each in options.items()}
    fits = fr.rolling_ols(X[order], y[order], "90s", on=times[order], **shuffled)
    for row in np.flatnonzero(order > 20)[::37]:
        age = (times[order[row]] - times).astype(int)
        assert_same(fits, row, ols_of((age >= 0) & (age < 90), X, y, options))


@pytest.mark.parametrize("options", [{"window": 9000}, {}, {"halflife": 3000}, {"halflife": 7}])
def test_long_groups_on_any_threads(options):
    rng = np.random.default_rng(2)
    x, y = rng.normal(size=(2, 70_000))
    by = (rng.random(len(x)) < 0.7).astype(int)
    one, three = (fr.rolling_ols(x, y, by=by, threads=n, **options) for n in (1, 3))
    assert_array_equal(one.bse, three.bse)
    for row in range(35_000, len(x), 4999):
        own = np.flatnonzero(by[: row + 1] == by[row])[-options.get("window", 0) :]
        decay = 0.5 ** (np.arange(len(own))[::-1] / options.get("halflife", np.inf))
        expected = decayed_fit(x[own], y[own], decay)
        assert_allclose([one.params[row], one.bse[row]], expected[:2], rtol=1e-10)


@pytest.mark.parametrize(
    ("halflife", "window"), [(12, None), (2.5, 150), ("10D", None), ("3D", "150D")]
)
@pytest.mark.parametrize("is_weighted", [False, True])
def test_decay_follows_its_definition(kernel, halflife, window, is_weighted):
    options = {"weights": "w", "freq_weights": "n"} if is_weighted else {}
    fits = fr.rolling_ols(
        "y ~ a + b", DATA, window, halflife=halflife, by="k", on="t", expanding=True, **options
    )
    for row in np.flatnonzero((fits.df_resid > 0.5) & (fits.resid_sd > 0))[::41]:
        if isinstance(halflife, str):
            rows = rows_of(DATA, row, window or "999D")
            age = (DATA.t[row] - rows.t) / pd.Timedelta(halflife)
        else:
            rows = rows_of(DATA, row, window)
            age = np.arange(len(rows))[::-1] / halflife
        rows = rows.assign(decay=0.5**age).dropna()
        own = (rows.w, rows.n) if is_weighted else ()
        params, errors, deviation, df = decayed_fit(rows[["a", "b"]], rows.y, rows.decay, *own)
        assert_allclose([fits.params[row], fits.bse[row]], [params, errors], rtol=1e-10)
        assert_allclose([fits.resid_sd[row], fits.df_resid[row]], [deviation, df], rtol=1e-10)
        assert_allclose(fits.pvalues[row], 2 * stats.t.sf(abs(params / errors), df), rtol=1e-8)
    assert (fits.status == "ok").mean() > 0.5


def test_errors_under_decay_match_the_spread_of_the_estimates():
    x, y = np.random.default_rng(3).normal(size=(2, 3000, 60))
    fits = fr.rolling_ols(x.ravel(), y.ravel(), halflife=8, by=np.repeat(np.arange(3000), 60))
    last = slice(59, None, 60)
    spread, errors = fits.params[last].std(axis=0), np.sqrt((fits.bse[last] ** 2).mean(axis=0))
    assert_allclose(errors, spread, rtol=0.04)


@pytest.mark.parametrize("gap", [50, 700, 10**7])
@pytest.mark.parametrize("size", [1, 1e160])
def test_decay_recovers_from_a_gap(kernel, gap, size):
    x, y = np.random.default_rng(4).normal(size=(2, 400))
    hours = np.arange(400) + (np.arange(400) >= 200) * gap * 10
    fits = fr.rolling_ols(x * size, y * size, halflife="10h", on=hours.astype("M8[h]"))
    for row in (199, 206, 260, 399):
        own = slice(row + 1)
        params, errors, *_ = decayed_fit(x[own], y[own], 0.5 ** ((hours[row] - hours[own]) / 10))
        found = np.array([fits.params[row], fits.bse[row]]) / [size, 1]
        assert_allclose(found, [params, errors], rtol=1e-10)


def test_a_level_whose_rows_have_decayed_keeps_its_error():
    y, dummy = np.random.default_rng(5).normal(size=1500), np.arange(1500) < 20
    fits = fr.rolling_ols(dummy, y, halflife=2)
    decay = 0.5 ** (np.arange(20)[::-1] / 2)
    for row in (300, 1499):
        assert_allclose(fits.params[row].sum(), np.average(y[:20], weights=decay), rtol=1e-10)
        share = (fits.bse[row, 1] ** 2 - fits.bse[row, 0] ** 2) / fits.resid_sd[row] ** 2
        assert_allclose(share, (decay**2).sum() / decay.sum() ** 2, rtol=1e-9)


def test_a_column_lost_beside_an_outlier_is_not_redundant(kernel):
    x, y = np.random.default_rng(6).normal(size=(2, 90))
    x *= 1e-200
    x[40] = 1e300
    assert set(fr.rolling_ols(x, y, 10).status[9:]) == {"ok"}


def test_degenerate_groups_stop_nothing():
    data = {
        "k": [1, 1, 1, 2, 2, 2, 3, None, 4, 4, 4, 1],
        "t": [1, 2, 3, 1, 2, 3, 1, 1, 1, 2, 3, None],
        "x": [1, 2, 4, 5, 5, 5, 1, 1, None, None, None, 1],
        "y": [1, 5, 2, 1, 2, 4, 1, 1, 1, 1, 1, 1],
    }
    fits = fr.rolling_ols("y ~ x", data, 3, by="k", on="t")
    expected = ["ok", "redundant columns", "window not full", "missing key", "too few rows"]
    assert fits.status[[2, 5, 6, 7, 10]].tolist() == expected
    assert (fits.nobs_unkeyed, fits.nobs_dropped[10]) == (2, 3)
    with pytest.raises(fr.DataError, match="missing in row 7"):
        fr.rolling_ols("y ~ 1", data, 3, by="k", on="t", missing="raise")


def test_every_kind_of_data_and_of_time_agrees(tmp_path):
    expected = fr.rolling_ols("y ~ a + g", DATA, "40d", by="k", on="t").params
    DATA.to_csv(tmp_path / "rows.csv", index=False)
    DATA.to_parquet(tmp_path / "rows.parquet")
    times = [DATA.t.dt.tz_localize("UTC"), DATA.t.dt.date, DATA.t - DATA.t[0], DATA.t.astype(str)]
    frames = [DATA.assign(t=each) for each in (*times, DATA.t.dt.to_period("D"))]
    batches = (DATA[start : start + 70] for start in range(0, 900, 70))
    others = [pl.from_pandas(DATA).lazy(), DATA.set_index(["k", "t"]), batches]
    for source in (*frames, *others, *tmp_path.iterdir()):
        fits = fr.rolling_ols("y ~ a + g", source, "40d", by="k", on="t")
        assert_allclose(fits.params, expected, rtol=1e-11)
    for window in (
        "5w 5d",
        "960h",
        datetime.timedelta(40),
        pd.Timedelta("39.5D"),
        np.timedelta64(40, "D"),
    ):
        fits = fr.rolling_ols("y ~ a + g", DATA, window, by="k", on="t")
        assert_array_equal(fits.params, expected)


def test_numbers_order_rows_and_index_levels_serve_arrays():
    indexed = DATA.assign(t=(DATA.t - DATA.t.median()).dt.days / 7).set_index(["k", "t"])
    fits = fr.rolling_ols(indexed[["a"]], indexed.y, 20, by="k", on="t")
    assert_array_equal(fits.params, fr.rolling_ols("y ~ a", DATA, 20, by="k", on="t").params)
    assert fits.table().to_pandas().index.equals(indexed.index)
    assert fr.ols_by("y ~ a", indexed, by="k").keys.tolist() == ["s0", "s1", "s2"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"window": "30d"}, "needs on="),
        ({"halflife": "30d", "on": "a"}, "plain numbers"),
        ({"window": "3M", "on": "t"}, "months and years in days"),
        ({"window": "0d", "on": "t"}, "above 0"),
        ({"window": "60", "on": "t"}, "number of rows or a time"),
        ({"halflife": -1}, "halflife must be"),
        ({"window": 5, "on": "k"}, "order is not known"),
        ({"window": 5, "on": "date"}, "no column 'date'"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(fr.DataError, match=message):
        fr.rolling_ols("y ~ a", DATA, **options)
